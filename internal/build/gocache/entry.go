package gocache

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"time"
)

// An entry is a file of the go command's cache: HASH-a says what an action
// gave, and HASH-d holds the output of that hash.
type entry struct {
	name string
	size int64
	used time.Time
	// apart says that its export data, if it has any, may travel in another pack.
	apart bool
}

var entryName = regexp.MustCompile(`^[0-9a-f]{64}-[ad]$`)

func (e entry) path(dir string) string { return filepath.Join(dir, e.name[:2], e.name) }

// folders returns those that a cache directory spreads its entries over.
func folders(dir string) (all []string) {
	for i := range 256 {
		all = append(all, filepath.Join(dir, fmt.Sprintf("%02x", i)))
	}
	return all
}

func makeFolders(dir string) error {
	for _, folder := range folders(dir) {
		if err := os.MkdirAll(folder, 0o777); err != nil {
			return err
		}
	}
	return nil
}

// list returns the entries in a cache directory, sorted by name.
func list(dir string) (entries []entry) {
	for _, folder := range folders(dir) {
		files, _ := os.ReadDir(folder)
		for _, file := range files {
			if info, err := file.Info(); err == nil && info.Mode().IsRegular() && entryName.MatchString(file.Name()) {
				entries = append(entries, entry{name: file.Name(), size: info.Size(), used: info.ModTime()})
			}
		}
	}
	return entries
}

func sizeOf(entries []entry) (size int64) {
	for _, e := range entries {
		size += e.size
	}
	return size
}

// markUnused sets a file's time back. The go command brings it forward when it
// uses an entry that is over an hour old, and trims one that is over five days.
func markUnused(path string) { _ = os.Chtimes(path, time.Time{}, time.Now().Add(-2*time.Hour)) }
