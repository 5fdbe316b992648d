package rootfs

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
)

const (
	maxSymlinks     = 40 // as in Linux
	maxImageEntries = 2 * MaxEntries
)

// The ways in which a path can lead nowhere, besides not existing.
var (
	ErrLoop   = errors.New("too many levels of symbolic links")
	ErrNotDir = errors.New("a part of the path is not a directory")
)

// A Layer returns its listing. It is called only if the layers above it leave
// a question open, and should remember its answer.
type Layer func(context.Context) (*Listing, error)

// Known returns the layer with a listing that is already at hand.
func Known(l *Listing) Layer { return func(context.Context) (*Listing, error) { return l, nil } }

// An FS is a stack of layers, lowest first.
type FS []Layer

// With returns f with another layer on top.
func (f FS) With(top Layer) FS { return append(slices.Clip(f), top) }

// A File is where a path leads.
type File struct {
	Path  string // with no symlink in it
	*Node        // nil if nothing is there
}

// Is reports whether the file exists and is of the given kind.
func (f File) Is(kind Kind) bool { return f.Node != nil && f.Kind == kind }

// Resolve follows name from the root as the kernel would, so no symlink leads
// out of the image. If a part is missing, the rest is appended as it stands.
func (f FS) Resolve(ctx context.Context, name string) (File, error) {
	return resolve(name, func(p string) (*Node, error) { return f.Lookup(ctx, p) })
}

func resolve(name string, lookup func(string) (*Node, error)) (File, error) {
	at := File{"/", impliedDir}
	parts := strings.Split(name, "/")
	for links := 0; len(parts) > 0; {
		part := parts[0]
		parts = parts[1:]
		if at.Kind != Directory {
			return File{}, ErrNotDir
		}
		next := path.Join(at.Path, part)
		if next == at.Path || next == "/" {
			if next == "/" {
				at = File{"/", impliedDir}
			}
			continue
		}
		if len(next) > maxPath {
			return File{}, ErrLoop
		}
		node, err := lookup(next)
		switch {
		case err != nil:
			return File{}, err
		case node == nil || node.Kind == Symlink && node.Link == "":
			return File{Path: path.Join(next, path.Join(parts...))}, nil
		case node.Kind != Symlink:
			at = File{next, node}
		case links == maxSymlinks:
			return File{}, ErrLoop
		default:
			links++
			parts = append(strings.Split(node.Link, "/"), parts...)
			if path.IsAbs(node.Link) {
				at = File{"/", impliedDir}
			}
		}
	}
	return at, nil
}

// Lookup returns the node at a clean path whose parents are all directories,
// or nil. It follows no symlink.
func (f FS) Lookup(ctx context.Context, name string) (*Node, error) {
	entries := 0
	for _, layer := range slices.Backward(f) {
		l, err := layer(ctx)
		if err != nil {
			return nil, err
		}
		if entries += l.entries(); entries > maxImageEntries {
			return nil, fmt.Errorf("the image passes the limit of %d entries", maxImageEntries)
		}
		switch node := l.Nodes[name]; {
		case node != nil && node.Kind == hardLink:
			name = node.Link
		case node != nil:
			return node, nil
		case l.hides(name):
			return nil, nil
		}
	}
	return nil, nil
}

// hides reports whether the layer makes name in lower layers invisible.
func (l *Listing) hides(name string) bool {
	for name != "/" {
		if l.Removed[name] {
			return true
		}
		name = name[:max(1, strings.LastIndexByte(name, '/'))]
		if node := l.Nodes[name]; l.Emptied[name] || node != nil && node.Kind != Directory {
			return true
		}
	}
	return false
}

// Account returns the fields of the first line of /etc/passwd or /etc/group
// whose given column holds value, or nil.
func (f FS) Account(ctx context.Context, file string, column int, value string) ([]string, error) {
	found, err := f.Resolve(ctx, file)
	if err != nil || found.Node == nil {
		return nil, err
	}
	for line := range strings.Lines(found.Text) {
		if fields := strings.Split(strings.TrimSpace(line), ":"); len(fields) >= 3 && fields[column] == value {
			return fields, nil
		}
	}
	return nil, nil
}
