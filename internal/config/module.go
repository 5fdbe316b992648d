package config

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/multimage-build/multimage/internal/sys/paths"
)

// Module returns the directory and the path of the module that holds dir. Both
// are empty if there is none.
func Module(dir string) (moduleDir, modulePath string) {
	moduleDir = paths.FindUp(dir, "go.mod")
	if moduleDir == "" {
		return "", ""
	}
	data, _ := os.ReadFile(filepath.Join(moduleDir, "go.mod"))
	return moduleDir, modfile.ModulePath(data)
}

// ImportPath returns the path of the package in dir, or "" outside a module.
func ImportPath(dir string) string {
	moduleDir, modulePath := Module(dir)
	rel, err := filepath.Rel(moduleDir, dir)
	if err != nil || modulePath == "" {
		return ""
	}
	return path.Join(modulePath, filepath.ToSlash(rel))
}

var majorSuffix = regexp.MustCompile(`/v([2-9]|[1-9]\d+)$`)

// ProgramName returns the name that go build gives the main package in dir.
func ProgramName(dir string) string {
	importPath := ImportPath(dir)
	if importPath == "" {
		return filepath.Base(dir)
	}
	return path.Base(majorSuffix.ReplaceAllString(importPath, ""))
}

// sourceURL derives the source label from the module path. A git remote would
// differ between clones of one commit, and the digests with it.
func sourceURL(root string) string {
	_, modulePath := Module(root)
	parts := strings.Split(majorSuffix.ReplaceAllString(modulePath, ""), "/")
	switch parts[0] {
	case "github.com", "bitbucket.org", "codeberg.org":
		parts = parts[:min(len(parts), 3)]
	}
	if !strings.Contains(parts[0], ".") {
		return ""
	}
	return "https://" + strings.Join(parts, "/")
}
