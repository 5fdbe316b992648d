package build

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/build/dockerbase"
	"github.com/multimage-build/multimage/internal/build/gobuild"
	"github.com/multimage-build/multimage/internal/build/image"
	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/oci/platform"
	"github.com/multimage-build/multimage/internal/store/cache"
	"github.com/multimage-build/multimage/internal/store/registry"
	"github.com/multimage-build/multimage/internal/sys/lists"
	"github.com/multimage-build/multimage/internal/sys/parallel"
)

// A pendingBase is a Dockerfile's base that the cache lacks.
type pendingBase struct {
	key    string
	engine dockerbase.Engine
}

// The engine may have a mirror or a copy, so a silent registry is not waited for.
const fromPatience = 15 * time.Second

// findDockerfileBase finds t's base in the cache, or else an engine that can build it.
func (b *Builder) findDockerfileBase(ctx context.Context, t plannedTarget) (preparedTarget, error) {
	pin := func(ctx context.Context, from *dockerbase.From) error { return b.pinFrom(ctx, t.Target, from) }
	if err := parallel.Each(ctx, t.Recipe.Images, pin); err != nil {
		return preparedTarget{}, err
	}
	key, err := t.Recipe.Key(ctx)
	if err != nil {
		return preparedTarget{}, err
	}
	if stored, ok := b.cachedBase(ctx, key); ok {
		return b.onStoredBase(ctx, t, stored)
	}
	chosen, err := b.engines.For(ctx, t.Recipe)
	return preparedTarget{plannedTarget: t, pending: &pendingBase{key: key, engine: chosen}}, err
}

// cachedBase returns the base that was built for key, if all of it is undamaged.
func (b *Builder) cachedBase(ctx context.Context, key string) (*image.Stored, bool) {
	if b.session.Host.RefreshBases {
		return nil, false
	}
	stored, ok := cache.Load[*image.Stored](b.session.Cache, key)
	isLost := func(layer v1.Descriptor) bool { return !b.session.Cache.Has(ctx, layer) }
	return stored, ok && !slices.ContainsFunc(stored.Layers, isLost)
}

func (b *Builder) pinFrom(ctx context.Context, t *config.Target, from *dockerbase.From) error {
	if from.Ref.Repo.IsZero() {
		return nil
	}
	lookUp := func() (dockerbase.Offer, error) { return b.lookUpFrom(ctx, from), context.Cause(ctx) }
	offer, err := b.offers.Get(ctx, from.Ref, lookUp)
	if err != nil {
		return err
	}
	from.Plain = from.Ref.Repo.Dir != "" || b.session.Registry.AllowsPlain(from.Ref.Repo.Host)
	from.Digest = offer.Digest
	if from.Foreign || offer.Digest.Hex == "" {
		return nil
	}
	chosen := t.Platform.Choose(offer.Entries)
	switch {
	case chosen >= 0:
		from.Digest = offer.Entries[chosen].Digest
	case from.IsBase(): // files, on the other hand, can be copied from any image
		return platform.Missing(fmt.Sprintf("%s: %s", from.Origin, from.Name), t.Platform, offer.Entries).
			Hintf("remove %s from %s, or choose another image for FROM", t.Platform.Name, t.ArchSetting())
	}
	return nil
}

// lookUpFrom falls back on the last answer, so that a cached base works offline.
func (b *Builder) lookUpFrom(ctx context.Context, from *dockerbase.From) dockerbase.Offer {
	if from.IsLocal() {
		return b.engines.Local(ctx, from.Name)
	}
	key := "dockerfile image\n" + from.Ref.String()
	offer, err := b.readOffer(ctx, from.Ref)
	if err == nil {
		cache.Store(b.session.Cache, key, offer)
		return offer
	}
	offer, known := cache.Load[dockerbase.Offer](b.session.Cache, key)
	switch {
	case ctx.Err() != nil:
	case known && !errors.Is(err, registry.ErrAbsent):
		b.session.Console.Notef("%s: taking %s to be %s still: %v", from.Origin, from.Name, oci.Short(offer.Digest), err)
		return offer
	default:
		b.session.Console.Notef("%s: leaving %s to the engine, so a change to it will go unnoticed: %v", from.Origin, from.Name, err)
	}
	return dockerbase.Offer{}
}

func (b *Builder) readOffer(ctx context.Context, ref oci.Ref) (dockerbase.Offer, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, fromPatience, errors.New("its registry does not answer"))
	defer cancel()
	repo := b.cachedRepository(ref.Repo)
	m, err := repo.Manifest(ctx, ref.Key())
	if err != nil {
		return dockerbase.Offer{}, err
	}
	entries, err := registry.Entries(ctx, repo, m)
	return dockerbase.Offer{Digest: m.Digest, Entries: entries}, err
}

// buildBases runs the engine for each base that the cache lacks. Every target that it returns has a base.
func (b *Builder) buildBases(ctx context.Context, all []preparedTarget) (ready []preparedTarget, _ error) {
	pending := lists.Filter(all, func(t preparedTarget) bool { return t.pending != nil })
	if len(pending) == 0 {
		return all, nil
	}
	atOnce := len(pending)
	if slices.ContainsFunc(pending, func(t preparedTarget) bool { return !t.Recipe.Pinned() }) {
		atOnce = 1
	}
	turns := parallel.NewLimit(gobuild.NewBudget(b.session.Host, atOnce).Jobs)
	var built parallel.Memo[string, *image.Stored]
	err := b.output.WithScratch(ctx, func(scratch string) (err error) {
		ready, err = mapTargets(ctx, all, func(ctx context.Context, t preparedTarget) (preparedTarget, error) {
			if t.pending == nil {
				return t, nil
			}
			stored, err := built.Get(ctx, t.pending.key, func() (*image.Stored, error) { return b.buildBase(ctx, t, turns, scratch) })
			if err != nil {
				return t, err
			}
			return b.onStoredBase(ctx, t.plannedTarget, stored)
		})
		return err
	})
	return ready, err
}

func (b *Builder) buildBase(ctx context.Context, t preparedTarget, turns parallel.Limit, scratch string) (*image.Stored, error) {
	stored, ok := b.cachedBase(ctx, t.pending.key)
	if ok { // by the run that held the lock
		return stored, nil
	}
	builder := dockerbase.Builder{
		Registry: b.session.Registry, Assembler: b.assembler, Scratch: scratch, Fresh: b.session.Host.RefreshBases,
	}
	err := turns.Do(ctx, func() (err error) {
		t.task.Step("building " + t.Base.String() + " with " + t.pending.engine.String())
		stored, err = builder.Build(ctx, t.pending.engine, t.Recipe, b.countLayers(ctx, t.Recipe.Base))
		return err
	})
	if err == nil {
		cache.Store(b.session.Cache, t.pending.key, stored)
	}
	return stored, err
}

// countLayers returns how many layers a Dockerfile inherits from an image, which is nil for scratch.
func (b *Builder) countLayers(ctx context.Context, from *dockerbase.From) int {
	if from == nil {
		return 0
	}
	if from.IsLoose() {
		return dockerbase.AllLayers
	}
	ctx, cancel := context.WithTimeout(ctx, fromPatience)
	defer cancel()
	m, err := b.cachedRepository(from.Ref.Repo).Manifest(ctx, from.Digest.String())
	if err != nil || m.MediaType.IsIndex() {
		return dockerbase.AllLayers
	}
	return len(m.Layers)
}

func (b *Builder) onStoredBase(ctx context.Context, t plannedTarget, stored *image.Stored) (preparedTarget, error) {
	base := &image.Base{Config: stored.Config, Layers: lists.Map(stored.Layers, b.session.Cache.Blob)}
	from := t.Recipe.Base
	if from != nil && !from.IsLoose() && from.Ref.Repo.Dir == "" {
		base.Name, base.Digest = from.Ref.At(v1.Hash{}).String(), from.Digest
	}
	base.Files = b.session.Layers.FS(base.Layers)
	return preparedTarget{plannedTarget: t, base: base}, dockerbase.CheckShell(ctx, base, t.Base.String(), t.Platform)
}
