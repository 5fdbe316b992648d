package inputs

import (
	"path/filepath"
	"strings"

	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/config/git"
)

// findConfiguration finds the files that describe img, and those that would if
// the work tree had them.
func (r *reader) findConfiguration(img *config.Image) *finding {
	found, p := &finding{}, r.project
	r.addDocument(found, "images", "defaults")
	r.addDocument(found, "images/"+img.Folder, "image")
	for _, name := range img.VersionFiles() {
		r.addWay(found, p.Abs(name))
	}
	switch {
	case img.Defined: // by a magefile, most likely
		for _, f := range r.checkout.Files {
			name := p.Rel(f.Path)
			if strings.HasPrefix(name, "magefile") && strings.HasSuffix(name, ".go") && !isMagesOwn(f) {
				found.addWritten(f)
			}
		}
	case img.Origin.File == "": // it is an image because no image.yaml was found
		for _, folder := range r.list(p.Abs("images")) {
			r.addDocument(found, p.Rel(folder.Path), "image")
		}
	}
	if img.Guessed {
		for _, f := range append(r.list(p.Abs("images/"+img.Folder)), r.list(p.Abs("cmd/"+img.Folder))...) {
			if !f.Present() && isSource(f.Path) {
				found.add(f)
			}
		}
	}
	return found
}

// addDocument adds dir/stem.yaml, however it is spelt.
func (r *reader) addDocument(found *finding, dir, stem string) {
	way, exists := r.checkout.Resolve(r.project.Abs(dir))
	if !exists {
		return
	}
	for _, f := range r.list(way.End().Path) {
		if config.IsDocument(filepath.Base(f.Path), stem) {
			found.addWritten(way...)
			r.addWay(found, f.Path)
		}
	}
}

// addWay adds a file that people write, if there is one, with the links that lead to it.
func (r *reader) addWay(found *finding, path string) {
	way, _ := r.checkout.Resolve(path)
	found.addWritten(way...)
	found.addFlatLinks(way)
}

// addFlatLinks counts a link that was checked out as a plain file for a change,
// where another program reads it and so does not follow it.
func (f *finding) addFlatLinks(way []git.File) {
	for _, file := range way {
		if file.IsLink() && file.Converted {
			f.changes = append(f.changes, file)
		}
	}
}

// list returns what a folder holds, or nothing if there is no such folder.
func (r *reader) list(dir string) []git.File {
	folder, exists := r.checkout.Stat(dir)
	if !exists || !folder.Mode.IsDir() {
		return nil
	}
	files, _ := r.checkout.List(folder)
	return files
}

// isMagesOwn reports whether f is what Mage writes for a moment as it starts.
func isMagesOwn(f git.File) bool { return filepath.Base(f.Path) == "mage_output_file.go" }
