package rootfs

import (
	"context"
	"strings"
)

// A View answers a series of questions about an FS, within one limit on the
// work. It is not for concurrent use.
type View struct {
	layers FS
	opened []*Listing // from the top
	bulk   Bulk
	effort effort
}

// View returns a new view of f.
func (f FS) View() *View { return &View{layers: f} }

// Resolve follows name from the root as the kernel would, so no symlink leads
// out of the image. If a part is missing, the rest is appended as it stands.
func (v *View) Resolve(ctx context.Context, name string) (File, error) {
	return v.Walk(ctx, root, name, nil)
}

// Find is Resolve for a caller to whom a path that leads nowhere is just not there: it gives the zero File.
func (v *View) Find(ctx context.Context, name string) (File, error) {
	file, err := v.Resolve(ctx, name)
	if LeadsNowhere(err) {
		return File{}, nil
	}
	return file, err
}

// Walk is Resolve for a name that may be relative to dir. It calls enter with
// each directory in which it looks something up, and stops at its error.
func (v *View) Walk(ctx context.Context, dir File, name string, enter func(File) error) (File, error) {
	w := walker{effort: &v.effort, enter: enter, lookup: func(p string) (*Node, error) { return v.lookup(ctx, p) }}
	return w.walk(dir, name)
}

// dirOf is path.Dir for a clean absolute path.
func dirOf(name string) string { return name[:max(1, strings.LastIndexByte(name, '/'))] }

// lookup returns the node at a clean path whose parents are all directories,
// or nil. It follows no symlink.
func (v *View) lookup(ctx context.Context, name string) (*Node, error) {
	linked := false
	var implied *Node // it has the owner and mode of a directory below it
	for depth := range v.layers {
		l, err := v.open(ctx, depth)
		if err != nil {
			return nil, err
		}
		if err := v.effort.spend(strings.Count(name, "/") * (stepEffort + len(name))); err != nil {
			return nil, err
		}
		node := l.Nodes[name]
		switch {
		case node != nil && implied != nil && node.Kind != Directory:
			return implied, nil
		case node != nil && node.Kind == hardLink:
			name, linked = node.Link, true
			continue
		case node != nil && linked && node.Kind == Directory:
			return nil, nil
		case node != nil && node.Implied:
			implied = node
		case node != nil:
			return node, nil
		}
		if l.hides(name) {
			break
		}
	}
	return implied, nil
}

// open returns the layer at a depth from the top. Those above it are open.
func (v *View) open(ctx context.Context, depth int) (*Listing, error) {
	if depth == len(v.opened) {
		l, err := v.layers[len(v.layers)-1-depth](ctx)
		if err != nil {
			return nil, err
		}
		v.opened = append(v.opened, l)
		v.bulk.add(l.Bulk)
	}
	return v.opened[depth], v.bulk.check("the image", 2)
}

// hides reports whether the layer makes name in lower layers invisible.
func (l *Listing) hides(name string) bool {
	for name != "/" {
		if l.Removed[name] {
			return true
		}
		name = dirOf(name)
		node := l.Nodes[name]
		if l.Emptied[name] || node != nil && node.Kind != Directory {
			return true
		}
	}
	return false
}
