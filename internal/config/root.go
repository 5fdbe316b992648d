package config

import (
	"path/filepath"
	"slices"

	"github.com/multimage-build/multimage/internal/sys/paths"
)

// findProject returns the root of the project that dir belongs to, and its
// images. That is dir itself, unless dir describes no image and holds the folder
// or the program of one that a project above describes. Then only such images
// are named in own: a run from there must not make another image of that name.
func findProject(dir string, options Options, buildTags Text) (root string, sources []source, own []string, err error) {
	sources, err = findImages(dir, options, buildTags)
	if err != nil || slices.ContainsFunc(sources, func(s source) bool { return s.origin.File != "" || s.defined }) {
		return dir, sources, nil, err
	}
	root = dir
	for !paths.Holds(root, ".git") && root != filepath.Dir(root) {
		root = filepath.Dir(root)
		if !paths.Holds(root, "images") && !paths.Holds(root, "go.mod") {
			continue
		}
		theirs, err := findImages(root, Options{BeforePending: options.BeforePending}, buildTags)
		if err != nil && paths.Within(filepath.Join(root, "images"), dir) {
			return "", nil, nil, err
		}
		for _, s := range theirs {
			if s.livesIn(root, dir) {
				own = append(own, s.folder)
			}
		}
		if len(own) > 0 {
			return root, theirs, own, nil
		}
	}
	return dir, sources, nil, nil
}

// livesIn reports whether dir is in the image's folder, or holds one of its main packages.
func (s source) livesIn(root, dir string) bool {
	isInside := func(b BinaryKeys[Text]) bool { return paths.Within(dir, paths.From(root, b.Main.Value)) }
	return paths.Within(filepath.Join(root, "images", s.folder), dir) || slices.ContainsFunc(s.file.Binaries, isInside)
}
