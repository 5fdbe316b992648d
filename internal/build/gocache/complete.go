package gocache

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/console"
	"github.com/multimage-build/multimage/internal/store/registry"
	"github.com/multimage-build/multimage/internal/sys/parallel"
	"github.com/multimage-build/multimage/internal/sys/proc"
)

// exportsKey marks a layer as the export data of the pack with the given digest.
const exportsKey = "build.multimage.gocache.exports"

func (c *Cache) exportsOf(pack v1.Descriptor) (v1.Descriptor, bool) {
	i := slices.IndexFunc(c.held.Layers, func(layer v1.Descriptor) bool { return layer.Annotations[exportsKey] == pack.Digest.String() })
	if i < 0 {
		return v1.Descriptor{}, false
	}
	return c.held.Layers[i], true
}

// Build calls build with the variables that make the go command use c. If the
// go command fails it may have met a hollow entry, so it runs again with none.
func (c *Cache) Build(ctx context.Context, build func(env []string) error) error {
	err := build(c.env())
	if _, failed := errors.AsType[*proc.Failure](err); !failed || c == nil {
		return err
	}
	c.mu.Lock()
	c.complete(ctx, list(c.dir))
	again := c.completed // perhaps by a job that ran beside this one
	c.mu.Unlock()
	if !again {
		return err
	}
	return build(c.env())
}

// complete leaves none of entries hollow. It removes those that it cannot fill, and the go command compiles them again.
func (c *Cache) complete(ctx context.Context, entries []entry) {
	hollow := map[string]entry{}
	for _, e := range entries {
		if isHollow(e.path(c.dir)) {
			hollow[e.name] = e
		}
	}
	if len(hollow) == 0 {
		return
	}
	c.completed = true
	c.task.Step("restoring export data")
	type outcome struct {
		size int64
		err  error
	}
	outcomes, err := parallel.MapAtMost(ctx, maxTransfers, c.packs, func(ctx context.Context, p pack) (outcome, error) {
		size, err := c.fillFrom(ctx, p, hollow)
		return outcome{size, err}, ctx.Err()
	})
	if err != nil {
		return
	}
	var downloaded int64
	var sound []pack
	for i, o := range outcomes {
		if o.err != nil {
			err = o.err
			continue
		}
		downloaded += o.size
		sound = append(sound, c.packs[i])
	}
	c.packs = sound // Save replaces the others
	if err != nil {
		c.noteDamage(fmt.Errorf("%w: %w", errDamaged, err))
	}
	for _, e := range hollow {
		if isHollow(e.path(c.dir)) {
			_ = os.Remove(e.path(c.dir))
		}
	}
	c.task.Done("restored " + console.Size(downloaded) + " of export data")
}

// fillFrom fetches p's export data if a hollow entry needs it, and returns how many bytes that took.
func (c *Cache) fillFrom(ctx context.Context, p pack, hollow map[string]entry) (int64, error) {
	own := map[string]entry{}
	for _, name := range p.Hollow {
		if e, ok := hollow[name]; ok {
			own[name] = e
		}
	}
	if len(own) == 0 {
		return 0, nil
	}
	layer, ok := c.exportsOf(p.Descriptor)
	if !ok {
		return 0, errors.New("a pack has lost its export data")
	}
	return layer.Size, unpackExports(ctx, registry.Blob(c.repo, layer), c.dir, own)
}
