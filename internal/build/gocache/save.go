package gocache

import (
	"context"
	"os"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/build/gobuild"
	"github.com/multimage-build/multimage/internal/console"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/store/cache"
	"github.com/multimage-build/multimage/internal/store/registry"
	"github.com/multimage-build/multimage/internal/sys/atomicfile"
	"github.com/multimage-build/multimage/internal/sys/parallel"
)

// Save uploads the entries that were used since Restore and are in no pack yet.
// If there are none, it writes nothing. jobs are those that have used c; with none, new entries are saved whole.
func (c *Cache) Save(ctx context.Context, jobs []*gobuild.Job) {
	if c == nil {
		return
	}
	apart := c.heldApart()
	keep, add := c.plan(apart)
	if c.completed || sizeOf(slices.Concat(add...)) >= smallPack { // otherwise asking costs more than it saves
		if linkedOnly, err := gobuild.LinkedOnly(ctx, jobs, c.env()); err == nil {
			apart = linkedOnly
			keep, add = c.plan(apart)
		}
	}
	if slices.ContainsFunc(slices.Concat(add...), func(e entry) bool { return isHollow(e.path(c.dir)) }) {
		c.complete(ctx, slices.Concat(add...))
		keep, add = c.plan(apart)
	}
	if len(add) == 0 {
		return
	}
	size, err := c.save(ctx, keep, add)
	if err != nil {
		c.session.Console.Notef("the compiler's cache for %s was not saved: %v", c.label, err)
		return
	}
	c.task.Done("saved " + console.Size(size))
}

// heldApart returns the names of the entries that c's packs hold hollow, and none of them whole.
func (c *Cache) heldApart() map[string]bool {
	apart := map[string]bool{}
	for _, p := range c.packs {
		for _, name := range p.Hollow {
			apart[name] = true
		}
	}
	for _, p := range c.packs {
		for _, name := range p.Whole {
			delete(apart, name)
		}
	}
	return apart
}

func (c *Cache) plan(apart map[string]bool) (keep []v1.Descriptor, add [][]entry) {
	entries := list(c.dir)
	for i, e := range entries {
		entries[i].apart = apart[e.name]
	}
	return plan(c.packs, entries, c.since)
}

func (c *Cache) save(ctx context.Context, keep []v1.Descriptor, add [][]entry) (uploaded int64, _ error) {
	repo, err := c.writer(ctx) // before the work of packing
	if err != nil {
		return 0, err
	}
	scratch, err := os.MkdirTemp(c.dir, atomicfile.TempPrefix)
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(scratch)

	added, err := parallel.MapAtMost(ctx, maxTransfers, add, func(ctx context.Context, entries []entry) ([]v1.Descriptor, error) {
		return c.upload(ctx, repo, scratch, entries)
	})
	if err != nil {
		return 0, err
	}
	var layers []v1.Descriptor
	for _, kept := range keep {
		layers = append(layers, kept)
		if exports, ok := c.exportsOf(kept); ok {
			layers = append(layers, exports)
		}
	}
	for _, layer := range slices.Concat(added...) {
		layers = append(layers, layer)
		uploaded += layer.Size
	}
	body := oci.Body{Layers: layers, Annotations: map[string]string{imagesKey: strings.Join(c.images, " ")}}
	return uploaded, point(ctx, repo, c.tag(), c.held, body)
}

// upload returns the layers that hold entries: a pack, and any export data that was split from it.
func (c *Cache) upload(ctx context.Context, repo registry.Repository, scratch string, entries []entry) ([]v1.Descriptor, error) {
	p, err := packEntries(ctx, c.dir, scratch, entries)
	if err != nil {
		return nil, err
	}
	cache.Store(c.session.Cache, contentsKey(p.entries.Descriptor), p.contents)
	if err := repo.PutBlob(ctx, p.entries); err != nil || len(p.Hollow) == 0 {
		return []v1.Descriptor{p.entries.Descriptor}, err
	}
	exports := p.exports.Descriptor
	exports.Annotations = map[string]string{exportsKey: p.entries.Digest.String()}
	return []v1.Descriptor{p.entries.Descriptor, exports}, repo.PutBlob(ctx, p.exports)
}
