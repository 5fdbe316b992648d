package build

import (
	"context"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/build/gobuild"
	"github.com/multimage-build/multimage/internal/build/image"
	"github.com/multimage-build/multimage/internal/build/inputs"
	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/oci/platform"
	"github.com/multimage-build/multimage/internal/sys/lists"
)

// A Plan is the images to build, with their settings and sources checked.
type Plan struct {
	Images []PlannedImage
	compilation
	planned []plannedTarget // image by image
}

// A PlannedImage is what is known of an image before it is built.
type PlannedImage struct {
	Config    *config.Image
	Platforms []platform.Platform
	Revision  string
}

// A plannedTarget is a target, with the files that go into it.
type plannedTarget struct {
	compiledTarget
	inputs.Content
}

// Plan plans every architecture, or only arch. It does not touch the network.
func (b *Builder) Plan(ctx context.Context, arch string) (*Plan, error) {
	all, err := b.project.ImageCompilations(arch)
	if err != nil {
		return nil, err
	}
	c, err := b.planCompilation(ctx, arch, all)
	if err != nil {
		return nil, err
	}
	plan := &Plan{compilation: c}
	var leftOut []string
	for _, t := range c.compiled {
		content, err := b.inputs.Content(ctx, t.Target)
		if err != nil {
			return nil, err
		}
		leftOut = append(leftOut, content.LeftOut...)
		plan.planned = append(plan.planned, plannedTarget{compiledTarget: t, Content: content})
	}
	if len(leftOut) > 0 {
		slices.Sort(leftOut)
		b.session.Console.Notef("leaving out %.200s: git ignores it; to add it, name it in a from: of its own",
			strings.Join(slices.Compact(leftOut), ", "))
	}
	plan.Images, err = Outline(b.project, arch)
	return plan, err
}

// Outline returns the images that Plan would plan, from the description alone.
func Outline(p *config.Project, arch string) ([]PlannedImage, error) {
	all, err := p.Targets(arch)
	var images []PlannedImage
	for i, t := range all {
		if i == 0 || all[i-1].Image != t.Image {
			images = append(images, PlannedImage{Config: t.Image, Revision: image.Revision(t)})
		}
		last := &images[len(images)-1]
		last.Platforms = append(last.Platforms, t.Platform)
	}
	return images, err
}

// planCompilation plans the given binaries, which are those of every architecture or only of arch.
func (b *Builder) planCompilation(ctx context.Context, arch string, all []config.Compilation) (compilation, error) {
	var list []compiledTarget
	for _, img := range b.project.Images {
		before := len(list)
		for _, t := range all {
			if t.Image == img {
				task := b.session.Task(img.Name, t.Platform)
				list = append(list, compiledTarget{Target: t.Target, request: gobuild.ForImage(t.Target, t.GOOS), task: task})
			}
		}
		if len(list) == before && !img.DistOnly {
			b.session.Console.Notef("skipping %s, which does not list %s", img.Name, arch)
		}
		b.session.Task(img.Name, platform.Platform{}) // the index's line follows those of its images
	}
	return b.newCompilation(ctx, list)
}

// Binaries is what was compiled for one image on one architecture.
type Binaries struct {
	Target *config.Target
	Files  []string
}

// Binaries compiles for the system that GOOS names, for every architecture or only for arch.
func (b *Builder) Binaries(ctx context.Context, arch string) ([]Binaries, error) {
	all, err := b.project.BuildCompilations(arch)
	if err != nil {
		return nil, err
	}
	c, err := b.planCompilation(ctx, arch, all)
	if err != nil {
		return nil, err
	}
	if err := b.findToolchains(ctx, c); err != nil {
		return nil, err
	}
	if err := b.compile(ctx, c, c.waitForAll); err != nil {
		return nil, err
	}
	return lists.Map(c.compiled, func(t compiledTarget) Binaries { return Binaries{Target: t.Target, Files: t.files()} }), nil
}
