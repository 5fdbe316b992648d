package project

import (
	"context"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/kube"
	"github.com/multimage-build/multimage/internal/kube/render"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/store/registry"
)

// Render returns Kubernetes manifests with the project's images as REF:TAG@DIGEST,
// as published in the first registry. path is a file or a folder, starting from
// Dir, or "-" for Stdin.
func (p *Project) Render(ctx context.Context, path string, options Select) (*Rendering, error) {
	return call(ctx, p, needs{only: options.Only, inputs: true}, func(ctx context.Context, r run) (*Rendering, error) {
		files, err := kube.LoadFiles(ctx, p.dir, path, p.stdin)
		if err != nil {
			return nil, err
		}
		lookup := func(ctx context.Context, ref oci.Ref) (*oci.Manifest, error) {
			return registry.Lookup(ctx, r.Registry.Reader(ref.Repo), ref.Tag)
		}
		result, err := render.Run(ctx, r.project, lookup, path, files)
		if err != nil {
			return nil, err
		}
		if len(result.Notes) > 0 {
			r.Console.Notef("these are left as they are:%s", fault.List(result.Notes))
		}
		return result, nil
	})
}
