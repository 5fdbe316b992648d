package image

import (
	"context"
	"path"
	"strings"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/oci/rootfs"
)

// A placer plans one layer on top of others, as COPY would. A directory entry
// replaces whatever is below it, so each must repeat the owner and mode that it
// has there, and a symlink such as /bin -> usr/bin must be followed.
type placer struct {
	files   rootfs.FS // the layers below, and planned
	plan    plan
	planned *rootfs.Listing   // the plan, as the top of the file system
	dirs    map[string]string // directories that are in the plan, by the name asked for
	created []string          // the paths that were planned and were not directories already, in order
}

func newPlacer(below rootfs.FS) *placer {
	planned := rootfs.NewListing()
	return &placer{files: below.With(rootfs.Known(planned)), plan: plan{}, planned: planned, dirs: map[string]string{"/": "/"}}
}

func (p *placer) resolve(ctx context.Context, name string) (rootfs.File, error) {
	file, err := p.files.Resolve(ctx, name)
	if rootfs.LeadsNowhere(err) {
		err = fault.Usage.Errorf("nothing can be put at %s: %w", name, err).Hintf("choose another path")
	}
	return file, err
}

// set plans e at a real path.
func (p *placer) set(ctx context.Context, name string, e entry) error {
	p.plan[name] = e
	switch {
	case e.kind != rootfs.Regular:
		p.planned.Nodes[name] = &rootfs.Node{Kind: e.kind, Link: e.link}
	case rootfs.ListsAccounts(name): // names of owners are looked up in it
		return e.open(ctx, name, p.planned.Add)
	default:
		p.planned.Nodes[name] = someFile
	}
	return nil
}

// own gives a planned path to a user and a group.
func (p *placer) own(name string, id rootfs.Identity) {
	e := p.plan[name]
	e.uid, e.gid = id.UID, id.GID
	p.plan[name] = e
}

// someFile stands for every planned file, of which there may be very many.
var someFile = &rootfs.Node{Kind: rootfs.Regular}

// dir puts a directory and its parents in the plan, and returns its real path.
func (p *placer) dir(ctx context.Context, name string) (string, error) {
	if resolved, ok := p.dirs[name]; ok {
		return resolved, nil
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
	if _, planned := p.plan[file.Path]; !planned && file.Path != "/" {
		if _, err := p.dir(ctx, path.Dir(file.Path)); err != nil {
			return "", err
		}
		if err := p.set(ctx, file.Path, e); err != nil {
			return "", err
		}
		if file.Node == nil {
			p.created = append(p.created, file.Path)
		}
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
	resolved := path.Join(dir, path.Base(name))
	old, err := p.files.View().Find(ctx, resolved)
	if err != nil {
		return err
	}
	// Only another link may replace a link to a directory.
	if old.Is(rootfs.Directory) && (old.Path == resolved || e.kind != rootfs.Symlink) {
		return fault.Usage.Errorf("%s is a directory in the image, so it cannot be a file", name).
			Hintf("end the path with / to put the file inside it")
	}
	p.created = append(p.created, resolved)
	return p.set(ctx, resolved, e)
}

// copy plans a tree at the absolute path to.
func (p *placer) copy(ctx context.Context, tree Tree, to string) error {
	withMode := func(e entry) entry {
		if tree.Copy.HasMode && e.kind == rootfs.Regular {
			e.mode = tree.Copy.Mode
		}
		return e
	}
	for _, s := range tree.Sources {
		name := to
		if !s.Mode.IsDir() {
			file, err := p.resolve(ctx, to)
			if err != nil {
				return err
			}
			namesDirectory := strings.HasSuffix(tree.Copy.To, "/") || path.Base(tree.Copy.To) == "."
			if len(tree.Sources) > 1 || namesDirectory || file.Is(rootfs.Directory) {
				name = path.Join(to, s.Name)
			}
		}
		if err := p.put(ctx, name, withMode(s.entry())); err != nil {
			return err
		}
		for _, m := range s.Members {
			if err := p.put(ctx, path.Join(to, m.Name), withMode(m.entry())); err != nil {
				return err
			}
		}
	}
	return nil
}
