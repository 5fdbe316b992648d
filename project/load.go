package project

import (
	"context"
	"os"
	"runtime"

	"github.com/multimage-build/multimage/internal/build"
	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/session"
	"github.com/multimage-build/multimage/internal/store/archive"
	"github.com/multimage-build/multimage/internal/store/engine"
)

// LoadInto holds the options of [Project.Load].
type LoadInto struct {
	Only []string // the names of the images; none means all
	Into string   // docker, podman, kind or kind:CLUSTER; "" is Docker if that answers, else Podman
}

// A Loading is what [Project.Load] did. It is also the -json document.
type Loading struct {
	Into   string        `json:"into"`
	Images []LoadedImage `json:"images"`
}

// A LoadedImage is one image, under the name that it was given.
type LoadedImage struct {
	Name      string `json:"name"`
	Reference string `json:"reference"`
	Arch      string `json:"arch"`
	Digest    string `json:"digest"`
}

func thisMachine(described *config.Project) (string, error) {
	return described.ArchFor(runtime.GOARCH), nil
}

// Load makes the images for this machine's architecture, and gives them to Docker, Podman or kind.
func (p *Project) Load(ctx context.Context, options LoadInto) (*Loading, error) {
	candidates, err := engine.Parse(options.Into, p.host)
	if err != nil {
		return nil, session.Final(ctx, err)
	}
	return call(ctx, p, archChoice(thisMachine).images(options.Only), func(ctx context.Context, r run) (*Loading, error) {
		var into engine.Engine
		built, err := r.buildUntried(ctx, func(ctx context.Context) (err error) {
			into, err = engine.Choose(ctx, candidates)
			return err
		})
		if err != nil {
			return nil, err
		}
		if err := r.inputs.Unchanged(ctx); err != nil {
			return nil, err
		}
		return r.loadAll(ctx, into, built)
	})
}

func (r run) loadAll(ctx context.Context, into engine.Engine, built []build.Image) (*Loading, error) {
	result := &Loading{Into: into.String()}
	err := r.output().WithScratch(ctx, func(scratch string) error {
		for _, img := range built {
			at := oci.Location{Host: "localhost"} // a bare name would mean Docker Hub
			if registries := img.Config.Registries; len(registries) > 0 && registries[0].Host != "" {
				at = registries[0]
			}
			name, arch := img.Config.IndexRef(at), img.Archs[0]
			task := r.Task(img.Config.Name, arch.Platform)
			task.Step("loading into " + into.String())
			if err := loadOne(ctx, into, name, arch, scratch); err != nil {
				return session.Blame(ctx, task, err)
			}
			task.Done("loaded into " + into.String())
			result.Images = append(result.Images, LoadedImage{
				Name: img.Config.Repository, Reference: name.String(), Arch: arch.Platform.Name, Digest: arch.Digest.String(),
			})
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return result, nil
}

func loadOne(ctx context.Context, into engine.Engine, name oci.Ref, img build.ArchImage, scratch string) error {
	file, err := archive.WriteTemp(ctx, scratch, name, img.Platform.OCI(), img.Artifact)
	if err != nil {
		return err
	}
	defer os.Remove(file)
	return into.Load(ctx, file)
}
