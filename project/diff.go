package project

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/build/gobuild"
	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/judge/diff"
	"github.com/multimage-build/multimage/internal/judge/inspect"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/session"
)

// Diff builds one image, and compares it with a published one. Among several it
// takes the one that the reference names. It publishes and saves nothing. If
// they differ in more than version and time, it returns the report and an error.
func (p *Project) Diff(ctx context.Context, reference string, options Select) (*DiffReport, error) {
	ref, err := oci.ParseRef(reference)
	if err != nil {
		return nil, session.Final(ctx, err)
	}
	chosen, err := call(ctx, p, needs{only: options.Only}, func(_ context.Context, r run) (string, error) {
		return imageFor(r.project, ref)
	})
	if err != nil {
		return nil, err
	}
	return call(ctx, p, archChoice(allArchs).images([]string{chosen}), func(ctx context.Context, r run) (*DiffReport, error) {
		published, err := inspect.NewJudge(r.Registry, r.Layers, r.Console).Open(ctx, ref)
		if err != nil {
			return nil, err
		}
		built, err := r.buildForDiff(ctx)
		if err != nil {
			return nil, err
		}
		img := r.project.Images[0]
		report, err := diff.Compare(ctx, r.Session, published, img.Repository+":"+img.Tag.Value, built)
		if err != nil {
			return nil, err
		}
		return report, report.Err()
	})
}

// imageFor returns the image that ref is another build of: the only one, the one
// that has its repository, or the one whose name that repository ends in.
func imageFor(described *config.Project, ref oci.Ref) (string, error) {
	var exact, alike []*config.Image
	for _, img := range described.Images {
		names, err := img.Names()
		if err != nil {
			return "", err
		}
		if slices.Contains(names.Repositories, ref.Repo) {
			exact = append(exact, img)
		}
		last := path.Base(strings.TrimPrefix(ref.Repo.String(), "oci:"))
		if slices.ContainsFunc(names.Bare, func(name string) bool { return path.Base(name) == last }) {
			alike = append(alike, img)
		}
	}
	for _, images := range [][]*config.Image{config.Variants(exact, ref.Tag), config.Variants(alike, ref.Tag), described.Images} {
		if len(images) == 1 {
			return images[0].Name, nil
		}
	}
	return "", fault.Usage.Errorf("%s does not say which image to compare it with", ref).
		Hintf("choose one of %s with -image", config.ImageNames(described.Images))
}

func (r run) buildForDiff(ctx context.Context) ([]diff.Built, error) {
	images, err := r.buildUntried(ctx)
	if err != nil {
		return nil, err
	}
	var built []diff.Built
	for _, arch := range images[0].Archs {
		t, err := images[0].Config.On(arch.Platform)
		if err != nil {
			return nil, err
		}
		one := diff.Built{Image: arch.Image, Platform: arch.Platform, LinkerFlags: map[string]string{}}
		for _, binary := range t.Binaries {
			command, err := gobuild.NewCommand(t, "linux", binary.Dir)
			if err != nil {
				return nil, err
			}
			one.LinkerFlags[binary.Path] = strings.ReplaceAll(strings.Join(command.Flags, " "), "-ldflags=", "")
		}
		built = append(built, one)
	}
	return built, nil
}
