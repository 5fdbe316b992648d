package build

import (
	"context"
	"errors"
	"fmt"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/build/gobuild"
	"github.com/multimage-build/multimage/internal/build/image"
	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/judge/check"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/oci/platform"
	"github.com/multimage-build/multimage/internal/store/registry"
	"github.com/multimage-build/multimage/internal/sys/lists"
	"github.com/multimage-build/multimage/internal/sys/parallel"
)

// Prepared is a plan whose toolchains and bases are known to exist.
type Prepared struct {
	*Plan
	targets []preparedTarget
}

// A preparedTarget has either a base, or a Dockerfile that has yet to be built.
type preparedTarget struct {
	plannedTarget
	base    *image.Base
	pending *pendingBase
}

// Prepare does the checks that are quick but need the network. It fails if a
// base lacks an architecture, and downloads no layer.
func (b *Builder) Prepare(ctx context.Context, plan *Plan) (*Prepared, error) {
	prepared := &Prepared{Plan: plan}
	findToolchains := func(ctx context.Context) error { return b.findToolchains(ctx, plan.compilation) }
	findBases := func(ctx context.Context) (err error) {
		prepared.targets, err = parallel.Map(ctx, plan.planned, func(ctx context.Context, t plannedTarget) (preparedTarget, error) {
			found, err := b.findBase(ctx, t)
			return found, t.blame(ctx, err)
		})
		return err
	}
	return prepared, parallel.Do(ctx, findToolchains, findBases)
}

func (b *Builder) toolchain(ctx context.Context, t *config.Target) (gobuild.Toolchain, error) {
	return b.toolchains.Get(ctx, t.Build.Toolchain, func() (gobuild.Toolchain, error) { return gobuild.FindToolchain(ctx, t) })
}

func (b *Builder) findToolchains(ctx context.Context, c compilation) error {
	return parallel.Each(ctx, c.jobs, func(ctx context.Context, job *gobuild.Job) error {
		_, err := b.toolchain(ctx, job.Targets[0])
		return err
	})
}

func (b *Builder) findBase(ctx context.Context, t plannedTarget) (preparedTarget, error) {
	found := preparedTarget{plannedTarget: t}
	var err error
	switch {
	case t.Recipe != nil:
		return b.findDockerfileBase(ctx, t)
	case t.Base.BuiltIn == config.BaseScratch:
		found.base = image.Scratch()
	case t.Base.BuiltIn == config.BaseStatic:
		found.base, err = b.staticBase(ctx, t.Target)
	default:
		found.base, err = b.pullBase(ctx, t.Target)
	}
	return found, err
}

func (b *Builder) staticBase(ctx context.Context, t *config.Target) (*image.Base, error) {
	tools, err := b.toolchain(ctx, t)
	if err != nil {
		return nil, err
	}
	return b.assembler.Static(ctx, tools.Root)
}

func (b *Builder) cachedRepository(at oci.Location) registry.Repository {
	return registry.Cached(b.session.Registry.Reader(at), b.session.Cache)
}

func (b *Builder) pullBase(ctx context.Context, t *config.Target) (*image.Base, error) {
	ref := t.Base.Ref
	repo := b.cachedRepository(ref.Repo)
	entries, err := b.bases.Get(ctx, ref, func() ([]v1.Descriptor, error) {
		m, err := readBase(ctx, repo, t.Base, ref)
		if err != nil {
			return nil, err
		}
		return registry.Entries(ctx, repo, m)
	})
	if err != nil {
		return nil, err
	}
	chosen := t.Platform.Choose(entries)
	if chosen < 0 {
		return nil, platform.Missing("base "+t.Base.String(), t.Platform, entries).
			Hintf("remove %s from %s, or choose another base", t.Platform.Name, t.ArchSetting())
	}
	pulled, err := registry.Image(ctx, repo, entries[chosen])
	if err != nil {
		return nil, err
	}
	listed, _ := platform.FromOCI(*entries[chosen].Platform)
	if err := check.Config(listed, pulled.Platform()); err != nil {
		return nil, fault.Unfit.Errorf("base %s: %w", t.Base, err).Hintf("choose another base")
	}
	if len(pulled.Layers) != len(pulled.ConfigFile.RootFS.DiffIDs) {
		return nil, fmt.Errorf("base %s is damaged: its manifest and its config disagree on the number of layers", t.Base)
	}
	base := &image.Base{Digest: pulled.Digest, Config: *pulled.ConfigFile, Layers: lists.Map(pulled.LayerBlobs(), b.session.Cache.Through)}
	if ref.Repo.Dir == "" { // a path would differ from one machine to the next
		base.Name = ref.At(v1.Hash{}).String()
	}
	base.Files = b.session.Layers.FS(base.Layers)
	return base, nil
}

func readBase(ctx context.Context, repo registry.Repository, base config.Base, ref oci.Ref) (*oci.Manifest, error) {
	m, err := repo.Manifest(ctx, ref.Key())
	switch {
	case errors.Is(err, registry.ErrAbsent):
		return nil, base.Origin.Errorf("base %s does not exist", ref).Hintf("check its name and its tag")
	case err != nil:
		return nil, fmt.Errorf("base: %w", err)
	}
	return m, nil
}
