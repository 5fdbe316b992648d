package inputs

import (
	"cmp"
	"context"
	"slices"

	"github.com/multimage-build/multimage/internal/build/disk"
	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/config/git"
	"github.com/multimage-build/multimage/internal/sys/lists"
	"github.com/multimage-build/multimage/internal/sys/parallel"
)

// A reader finds inputs in one reading of the checkout.
type reader struct {
	project      *config.Project
	checkout     *git.Checkout
	more         []config.Compilation
	compilations [][]config.Compilation // of each image
	suspects     []git.File             // all that may make an input differ

	contents disk.Set
	picks    parallel.Memo[string, *pick]
	modules  parallel.Memo[string, modules]
	listings map[string]*listing
	embeds   parallel.Memo[string, []string]
}

func newReader(ctx context.Context, p *config.Project, head git.Head, more []config.Compilation) (*reader, error) {
	checkout, err := git.ReadCheckout(ctx, head, p.Root, p.Host.Env)
	if err != nil {
		return nil, err
	}
	r := &reader{checkout: checkout, more: more, listings: map[string]*listing{}}
	for _, f := range checkout.Files {
		if f.State != git.Same || f.IsLink() && (f.Converted || !r.leadsToSame(f)) {
			r.suspects = append(r.suspects, f)
		}
	}
	r.project = p.WithIgnored(func(path string) bool {
		f, _ := checkout.Stat(path)
		return f.State == git.Ignored
	})
	for _, img := range r.project.Images {
		own, err := img.Compilations(more)
		if err != nil {
			return nil, err
		}
		r.compilations = append(r.compilations, own)
		for _, c := range own {
			r.planListings(c)
		}
	}
	return r, nil
}

func (r *reader) leadsToSame(link git.File) bool {
	way, found := r.checkout.Resolve(link.Path)
	return !found || !slices.ContainsFunc(way, func(f git.File) bool { return f.State != git.Same })
}

// findAll returns the findings by image, and then by compilation.
func (r *reader) findAll(ctx context.Context) ([][][]*finding, error) {
	suspects := lists.Filter(r.suspects, r.mayBeCompiled)
	return parallel.Map(ctx, r.compilations, func(ctx context.Context, own []config.Compilation) ([][]*finding, error) {
		configuration := r.findConfiguration(own[0].Image)
		return parallel.Map(ctx, own, func(ctx context.Context, c config.Compilation) ([]*finding, error) {
			sources, err := r.findSources(ctx, c, suspects)
			found := []*finding{configuration, sources}
			packed := c.ArchiveFiles()
			for _, item := range packed {
				found = append(found, &r.pickForArchive(ctx, c.Target, item, packed).finding)
			}
			if c.GOOS != "linux" || c.DistOnly {
				return found, err
			}
			for _, item := range c.Files {
				found = append(found, &r.pickFrom(ctx, c.Target, item).finding)
			}
			if c.Base.Dockerfile != nil {
				_, picked := r.pickContext(ctx, c.Target)
				found = append(found, &picked.finding)
			}
			return found, cmp.Or(err, context.Cause(ctx))
		})
	})
}
