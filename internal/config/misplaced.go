package config

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/fault"
)

// likelyPlaces are where people put an image's keys by mistake.
var likelyPlaces = []string{"image.y*ml", "cmd/*/image.y*ml", "images/*.y*ml", "images/*/*.y*ml", "images/*/*/image.y*ml"}

// checkMisplaced refuses a file of our keys that is not read, since the images would
// be built without its settings. A file with any other key is some other tool's.
func checkMisplaced(root string, sources []source) error {
	for _, pattern := range likelyPlaces {
		names, _ := fs.Glob(os.DirFS(root), pattern)
		for _, name := range names {
			if !isAccountedFor(name, sources) && holdsOurKeys(root, name) && !isLinkedTo(root, name) {
				return fault.Usage.Errorf("%s holds an image's settings, but is not where they are read", name).
					Hintf("move it to images/NAME/image.yaml, or to images/defaults.yaml for all images")
			}
		}
	}
	return nil
}

// isAccountedFor reports whether a file is read, is set aside by a name that
// starts with . or _, or lies in the folder of an image that is described.
func isAccountedFor(name string, sources []source) bool {
	if strings.Contains(name, "/.") || strings.Contains(name, "/_") {
		return true
	}
	if IsDocument(path.Base(name), "defaults") {
		return path.Dir(name) == "images"
	}
	return slices.ContainsFunc(sources, func(s source) bool {
		return s.origin.File != "" && strings.HasPrefix(name, path.Dir(s.origin.File)+"/")
	})
}

// isLinkedTo reports whether a file is read through a link, as one that several images share is.
func isLinkedTo(root, name string) bool {
	files := os.DirFS(root)
	file, _ := fs.Stat(files, name)
	links, _ := fs.Glob(files, "images/*/*")
	defaults, _ := fs.Glob(files, "images/*")
	return slices.ContainsFunc(append(links, defaults...), func(link string) bool {
		target, err := fs.Stat(files, link)
		return err == nil && link != name && os.SameFile(file, target)
	})
}

func holdsOurKeys(root, name string) bool {
	doc, err := readDocument(root, name)
	return err == nil && doc.root != nil && len(doc.root.Content) > 0 && doc.decodeOver(&File{}) == nil
}
