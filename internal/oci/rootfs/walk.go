package rootfs

import (
	"path"
	"strings"

	"github.com/multimage-build/multimage/internal/sys/paths"
)

var root = File{"/", impliedDir}

// A walker follows paths as the kernel does.
type walker struct {
	effort *effort
	lookup func(path string) (*Node, error) // follows no symlink
	enter  func(dir File) error             // may be nil
}

func (w walker) walk(at File, name string) (File, error) {
	if path.IsAbs(name) {
		at = root
	}
	links, more := 0, true
	for more {
		var part string
		part, name, more = strings.Cut(name, "/")
		next, err := w.step(at, part)
		switch {
		case err != nil:
			return File{}, err
		case next.Node == nil || next.Kind == Symlink && next.Link == "":
			return File{Path: path.Join(next.Path, name)}, w.effort.spend(len(name))
		case next.Kind != Symlink:
			at = next
			continue
		case links == paths.MaxLinks:
			return File{}, ErrLoop
		case more:
			name = next.Link + "/" + name
		default:
			name, more = next.Link, true
		}
		if err := w.effort.spend(len(name)); err != nil {
			return File{}, err
		}
		links++
		if path.IsAbs(next.Link) {
			at = root
		}
	}
	return at, nil
}

// step looks up one part of a path in dir.
func (w walker) step(dir File, part string) (File, error) {
	if dir.Kind != Directory {
		return File{}, ErrNotDir
	}
	if err := w.effort.spend(len(dir.Path) + len(part)); err != nil {
		return File{}, err
	}
	if part != "" && w.enter != nil {
		if err := w.enter(dir); err != nil {
			return File{}, err
		}
	}
	next := strings.TrimSuffix(dir.Path, "/") + "/" + part
	switch {
	case part == "" || part == ".":
		return dir, nil
	case part == "..":
		next = dirOf(dir.Path)
	case len(next) > maxPath:
		return File{}, ErrLoop
	}
	if next == "/" {
		return root, nil
	}
	node, err := w.lookup(next)
	return File{next, node}, err
}
