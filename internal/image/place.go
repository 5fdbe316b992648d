package image

import (
	"context"
	"errors"
	"path"
	"strings"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/rootfs"
)

// A placer plans one layer on top of others, as COPY would. A directory entry
// replaces whatever is below it, so each must repeat the owner and mode that it
// has there, and a symlink such as /bin -> usr/bin must be followed.
type placer struct {
	below   rootfs.FS
	plan    plan
	planned *rootfs.Listing   // the plan, as the top of the file system
	dirs    map[string]string // directories that are in the plan, by the name asked for
}

func newPlacer(below rootfs.FS) *placer {
	return &placer{below: below, plan: plan{}, planned: rootfs.NewListing(), dirs: map[string]string{"/": "/"}}
}

func (p *placer) resolve(ctx context.Context, name string) (rootfs.File, error) {
	file, err := p.below.With(rootfs.Known(p.planned)).Resolve(ctx, name)
	if errors.Is(err, rootfs.ErrLoop) || errors.Is(err, rootfs.ErrNotDir) {
		err = fault.Usage.Errorf("nothing can be put at %s: %w", name, err).Hintf("choose another path")
	}
	return file, err
}

func (p *placer) set(name string, e entry) {
	p.plan[name] = e
	if e.kind != rootfs.Regular || p.planned.Nodes[name] != nil {
		p.planned.Nodes[name] = &rootfs.Node{Kind: e.kind, Mode: e.mode, UID: e.uid, GID: e.gid, Link: e.link}
	} else {
		p.planned.Nodes[name] = someFile
	}
}

// someFile stands for every planned file, of which there may be very many.
var someFile = &rootfs.Node{Kind: rootfs.Regular}

// dir puts a directory and its parents in the plan, and returns its real path.
func (p *placer) dir(ctx context.Context, name string) (string, error) {
	if real, ok := p.dirs[name]; ok {
		return real, nil
	}
	file, err := p.resolve(ctx, name)
	if err != nil {
		return "", err
	}
	e := entry{kind: rootfs.Directory, mode: 0o755}
	if file.Node != nil {
		if file.Kind != rootfs.Directory {
			return "", fault.Usage.Errorf("%s is a file in the image, so it cannot be a directory", name).Hintf("choose another path")
		}
		e.mode, e.uid, e.gid = file.Mode, file.UID, file.GID
	}
	if file.Path != "/" {
		if _, err := p.dir(ctx, path.Dir(file.Path)); err != nil {
			return "", err
		}
		p.set(file.Path, e)
	}
	p.dirs[name] = file.Path
	return file.Path, nil
}

// put plans e at name, in place of any file or link that is there.
func (p *placer) put(ctx context.Context, name string, e entry) error {
	if e.kind == rootfs.Directory {
		_, err := p.dir(ctx, name)
		return err
	}
	dir, err := p.dir(ctx, path.Dir(name))
	if err != nil {
		return err
	}
	real := path.Join(dir, path.Base(name))
	if old := p.planned.Nodes[real]; real == "/" || old != nil && old.Kind == rootfs.Directory {
		return fault.Usage.Errorf("%s is a directory in the image, so it cannot be a file", name).Hintf("end the path with / to put the file inside it")
	}
	p.set(real, e)
	return nil
}

// copy plans a tree. A relative destination starts at workdir.
func (p *placer) copy(ctx context.Context, tree Tree, workdir string) error {
	to := path.Clean(tree.copy.To)
	if !path.IsAbs(to) {
		to = path.Join("/", workdir, to)
	}
	withMode := func(e entry) entry {
		if tree.copy.HasMode && e.kind == rootfs.Regular {
			e.mode = tree.copy.Mode
		}
		return e
	}
	for _, s := range tree.sources {
		name := to
		if s.kind != rootfs.Directory {
			file, err := p.resolve(ctx, to)
			if err != nil {
				return err
			}
			if len(tree.sources) > 1 || strings.HasSuffix(tree.copy.To, "/") || path.Base(tree.copy.To) == "." || file.Is(rootfs.Directory) {
				name = path.Join(to, s.name)
			}
		}
		if err := p.put(ctx, name, withMode(s.entry)); err != nil {
			return err
		}
		for _, m := range s.members {
			if err := p.put(ctx, path.Join(to, m.name), withMode(m.entry)); err != nil {
				return err
			}
		}
	}
	return nil
}
