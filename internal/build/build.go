// Package build turns a description into binaries and images, which it returns
// as values. Images take three calls: Plan checks what it can with no network,
// Prepare finds the toolchains and the bases, and Images does the costly work.
package build

import (
	"context"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/build/disk"
	"github.com/multimage-build/multimage/internal/build/dockerbase"
	"github.com/multimage-build/multimage/internal/build/gobuild"
	"github.com/multimage-build/multimage/internal/build/image"
	"github.com/multimage-build/multimage/internal/build/inputs"
	"github.com/multimage-build/multimage/internal/build/output"
	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/oci/platform"
	"github.com/multimage-build/multimage/internal/session"
	"github.com/multimage-build/multimage/internal/sys/lists"
	"github.com/multimage-build/multimage/internal/sys/parallel"
)

// A Builder builds one project for one run. It only remembers answers, so that
// nothing is asked or packed twice.
type Builder struct {
	session   *session.Session
	project   *config.Project
	inputs    *inputs.Inputs
	output    output.Dir
	assembler *image.Assembler
	engines   dockerbase.Engines

	toolchains parallel.Memo[string, gobuild.Toolchain]
	bases      parallel.Memo[oci.Ref, []v1.Descriptor]  // so that all architectures see a tag at the same moment
	offers     parallel.Memo[oci.Ref, dockerbase.Offer] // the same, for the images that Dockerfiles name
	unlicensed sync.Map                                 // modules that the user has been told of
	saving     sync.WaitGroup                           // uploads to CACHE_REPO, which publishing need not wait for
}

// New returns a Builder. The caller calls Close when its work is done.
func New(s *session.Session, in *inputs.Inputs) *Builder {
	return &Builder{
		session:   s,
		project:   in.Project,
		inputs:    in,
		output:    output.New(s, in.Project),
		assembler: image.NewAssembler(s.Cache),
		engines:   dockerbase.Engines{Host: s.Host},
	}
}

// Close waits until the compiler's cache is saved.
func (b *Builder) Close() { b.saving.Wait() }

// An Image is one image on all the architectures that were built.
type Image struct {
	Config *config.Image
	Index  *oci.Artifact
	Archs  []ArchImage
}

// An ArchImage is an image on one architecture. It has passed the check.
type ArchImage struct {
	*oci.Image
	Platform     platform.Platform
	Binaries     []string // the files that were compiled for it
	Attestations []*oci.Artifact
	// EngineLayers counts the lowest layers, which an engine built from a
	// Dockerfile. Building them again may give other digests.
	EngineLayers int
}

// Images compiles, assembles and checks the images, in the order of the plan.
func (b *Builder) Images(ctx context.Context, prepared *Prepared) ([]Image, error) {
	targets, err := b.buildBases(ctx, prepared.targets)
	if err != nil {
		return nil, err
	}
	// A draft shows a wrong file or user, so it comes before the compile unless it must wait for a download.
	var drafts parallel.Memo[*config.Target, *image.Draft]
	draft := func(ctx context.Context, t preparedTarget) (*image.Draft, error) {
		return drafts.Get(ctx, t.Target, func() (*image.Draft, error) { return b.assembler.Draft(ctx, t.Target, t.base, t.Trees) })
	}
	local := lists.Filter(targets, func(t preparedTarget) bool { return t.Base.Ref.Repo.Host == "" })
	if _, err := mapTargets(ctx, local, draft); err != nil {
		return nil, err
	}
	var archs []ArchImage
	err = b.compile(ctx, prepared.compilation, func(ctx context.Context, running *running) (err error) {
		archs, err = mapTargets(ctx, targets, func(ctx context.Context, t preparedTarget) (ArchImage, error) {
			drafted, err := draft(ctx, t)
			if err != nil {
				return ArchImage{}, err
			}
			if err := running.wait(ctx, t.Target); err != nil {
				return ArchImage{}, err
			}
			return b.assemble(ctx, t, drafted, prepared.jobs)
		})
		return err
	})
	if err != nil {
		return nil, err
	}
	return join(prepared.Images, archs)
}

// assemble finishes a draft whose binaries are compiled, and cannot change meanwhile.
func (b *Builder) assemble(ctx context.Context, t preparedTarget, draft *image.Draft, jobs []*gobuild.Job) (ArchImage, error) {
	t.task.Step("assembling")
	if err := b.addLicenses(ctx, t, draft); err != nil {
		return ArchImage{}, err
	}
	finished, err := draft.Finish(ctx, func(binary config.Binary) *disk.File { return compiledFile(jobs, t.request.Output(binary)) })
	if err != nil {
		return ArchImage{}, err
	}
	t.task.Done("assembled " + oci.Short(finished.Digest))
	built := ArchImage{Image: finished, Platform: t.Platform, Binaries: t.files()}
	if t.Recipe != nil {
		built.EngineLayers = len(t.base.Layers)
	}
	built.Attestations, err = attestations(ctx, t, finished)
	return built, err
}

// compiledFile returns a binary that one of jobs has made. The lock on the output directory keeps it as it is.
func compiledFile(jobs []*gobuild.Job, path string) *disk.File {
	return &disk.File{Path: path, Fingerprint: gobuild.Fingerprint(jobs, path)}
}

// join gives each planned image its own among archs, which are in the same order, and their index.
func join(planned []PlannedImage, archs []ArchImage) ([]Image, error) {
	var images []Image
	for _, p := range planned {
		own := archs[:len(p.Platforms)]
		archs = archs[len(own):]
		children := map[platform.Platform]*oci.Artifact{}
		for _, arch := range own {
			children[arch.Platform] = arch.Artifact
		}
		index, err := platform.Index(children)
		if err != nil {
			return nil, err
		}
		images = append(images, Image{Config: p.Config, Index: index, Archs: own})
	}
	return images, nil
}

// mapTargets calls f on all targets at once, and names the one that fails.
func mapTargets[R any](ctx context.Context, list []preparedTarget, f func(context.Context, preparedTarget) (R, error)) ([]R, error) {
	return parallel.Map(ctx, list, func(ctx context.Context, t preparedTarget) (R, error) {
		result, err := f(ctx, t)
		return result, t.blame(ctx, err)
	})
}
