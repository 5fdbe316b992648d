// Package paths holds what the standard package filepath lacks.
package paths

import (
	"os"
	"path/filepath"
)

// MaxLinks is how many symbolic links are followed in one path, as in Linux.
const MaxLinks = 40

// Within reports whether name is dir, or lies below it. It follows no link.
func Within(dir, name string) bool {
	rel, err := filepath.Rel(dir, name)
	return err == nil && filepath.IsLocal(rel)
}

// From returns where path leads from dir.
func From(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// Holds reports whether dir has a file or a folder of that name.
func Holds(dir, name string) bool {
	_, err := os.Stat(filepath.Join(dir, name))
	return err == nil
}

// FindUp returns the nearest of dir and its parents that holds name, or "".
func FindUp(dir, name string) string {
	for !Holds(dir, name) {
		parent := filepath.Dir(dir)
		if parent == dir {
			return ""
		}
		dir = parent
	}
	return dir
}
