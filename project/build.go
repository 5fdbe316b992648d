package project

import (
	"context"

	"github.com/multimage-build/multimage/internal/build"
	"github.com/multimage-build/multimage/internal/build/output"
	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/sys/parallel"
)

// Build compiles every binary for every architecture, or for the one that GOARCH names.
// Those of an entry with no image are for this machine.
func (p *Project) Build(ctx context.Context, options Select) (*Result, error) {
	return p.build(ctx, byGOARCH, options)
}

// BuildArch compiles every binary for one architecture.
func (p *Project) BuildArch(ctx context.Context, arch string, options Select) (*Result, error) {
	return p.build(ctx, oneArch(arch), options)
}

func (p *Project) build(ctx context.Context, choose archChoice, options Select) (*Result, error) {
	n := needs{only: options.Only, distOnly: true, arch: choose, compiles: (*config.Project).BuildCompilations}
	return call(ctx, p, n, func(ctx context.Context, r run) (*Result, error) {
		compiled, err := r.builder.Binaries(ctx, r.arch)
		if err != nil {
			return nil, err
		}
		return r.binariesResult(compiled), nil
	})
}

// MakeImage compiles, assembles and checks every image, and saves each as the
// layout _output/IMAGE/oci. GOARCH narrows it to one architecture.
func (p *Project) MakeImage(ctx context.Context, options Select) (*Result, error) {
	return p.makeImage(ctx, byGOARCH, options)
}

// MakeImageArch is MakeImage for one architecture.
func (p *Project) MakeImageArch(ctx context.Context, arch string, options Select) (*Result, error) {
	return p.makeImage(ctx, oneArch(arch), options)
}

func (p *Project) makeImage(ctx context.Context, choose archChoice, options Select) (*Result, error) {
	return call(ctx, p, choose.images(options.Only), func(ctx context.Context, r run) (*Result, error) {
		plan, err := r.builder.Plan(ctx, r.arch)
		if err != nil {
			return nil, err
		}
		if err := r.output().CheckLayouts(); err != nil {
			return nil, err
		}
		ready, err := r.prepare(ctx, plan)
		if err != nil {
			return nil, err
		}
		built, err := ready.images(ctx)
		if err != nil {
			return nil, err
		}
		if err := r.inputs.Unchanged(ctx); err != nil {
			return nil, err
		}
		return r.saveImages(ctx, plan, built)
	})
}

func (r run) output() output.Dir { return output.New(r.Session, r.project) }

func (r run) saveImages(ctx context.Context, plan *build.Plan, built []build.Image) (*Result, error) {
	requests, images := requestsOf(plan.Images), contentsOf(built)
	saved, err := r.saveLayouts(ctx, requests, images)
	if err != nil {
		return nil, err
	}
	result := &Result{}
	for i, request := range requests {
		img := r.imageResult(request, images[i])
		img.Layout, img.Digest = saved[i].Dir, saved[i].Index.String()
		result.Images = append(result.Images, r.withBinaries(img, built[i]))
	}
	return result, nil
}

// A readyBuild has found all that building and trying its images needs.
type readyBuild struct {
	builder  *build.Builder
	prepared *build.Prepared
	smoke    smokeTest
}

func (r run) prepare(ctx context.Context, plan *build.Plan) (readyBuild, error) {
	ready := readyBuild{builder: r.builder}
	findBases := func(ctx context.Context) (err error) {
		ready.prepared, err = r.builder.Prepare(ctx, plan)
		return err
	}
	findEngine := func(ctx context.Context) (err error) {
		ready.smoke, err = r.prepareSmoke(ctx, requestsOf(plan.Images))
		return err
	}
	err := parallel.Do(ctx, findBases, findEngine)
	return ready, err
}

// images builds the images, and runs their smoke tests.
func (b readyBuild) images(ctx context.Context) ([]build.Image, error) {
	built, err := b.builder.Images(ctx, b.prepared)
	if err != nil {
		return nil, err
	}
	return built, b.smoke.run(ctx, contentsOf(built))
}

// buildUntried builds images and runs no smoke test. The checks run before the compile, beside the reading of the bases.
func (r run) buildUntried(ctx context.Context, checks ...func(context.Context) error) ([]build.Image, error) {
	plan, err := r.builder.Plan(ctx, r.arch)
	if err != nil {
		return nil, err
	}
	var prepared *build.Prepared
	findBases := func(ctx context.Context) (err error) {
		prepared, err = r.builder.Prepare(ctx, plan)
		return err
	}
	if err := parallel.Do(ctx, append(checks, findBases)...); err != nil {
		return nil, err
	}
	return r.builder.Images(ctx, prepared)
}

// A Distribution is what Dist made. It is also the -json document.
type Distribution struct {
	Checksums string     `json:"checksums"` // from the project's root
	Files     []DistFile `json:"files"`
}

// Dist makes binaries or archives for people to download, and writes their checksums.
func (p *Project) Dist(ctx context.Context, options Select) (*Distribution, error) {
	n := needs{only: options.Only, distOnly: true, compiles: distCompilations}
	return call(ctx, p, n, func(ctx context.Context, r run) (*Distribution, error) {
		files, err := r.builder.Dist(ctx)
		if err != nil {
			return nil, err
		}
		return &Distribution{Checksums: r.project.Rel(r.output().DistPath(config.ChecksumFile)), Files: files}, nil
	})
}

func distCompilations(described *config.Project, _ string) ([]config.Compilation, error) {
	return described.DistCompilations()
}
