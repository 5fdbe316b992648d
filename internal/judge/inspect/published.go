// Package inspect judges published images, whoever made them, with the check
// that guards our own pushes. Manifests and configs always come from the
// repository itself, so what has gone from it is missed.
package inspect

import (
	"context"
	"errors"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/console"
	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/oci/rootfs"
	"github.com/multimage-build/multimage/internal/store/registry"
	"github.com/multimage-build/multimage/internal/sys/parallel"
)

// How many images are in memory at once: their configs, and their file systems.
const (
	maxConfigs     = 16
	maxFileSystems = 4
)

// A Judge opens images for one run.
type Judge struct {
	registry *registry.Client
	layers   *rootfs.Reader
	console  *console.Console
	deep     parallel.Limit
}

// NewJudge returns a Judge that shows its progress on c.
func NewJudge(client *registry.Client, layers *rootfs.Reader, c *console.Console) *Judge {
	return &Judge{registry: client, layers: layers, console: c, deep: parallel.NewLimit(maxFileSystems)}
}

// Published is what a reference holds.
type Published struct {
	Ref      oci.Ref
	Repo     registry.Repository
	Manifest *oci.Manifest
	Entries  []v1.Descriptor // its images, each with a platform

	judge *Judge
	lone  *oci.Image // if Manifest is not an index
}

// Open reads the manifest of ref, and lists its images.
func (j *Judge) Open(ctx context.Context, ref oci.Ref) (*Published, error) {
	repo := j.registry.Reader(ref.Repo)
	m, err := repo.Manifest(ctx, ref.Key())
	if errors.Is(err, registry.ErrAbsent) {
		return nil, fault.Failed.Errorf("%s: %w", ref, registry.ErrAbsent).
			Hintf("check its name and its tag; an OCI layout is written oci:DIR")
	}
	if err != nil {
		return nil, err
	}
	pub := &Published{Ref: ref, Repo: repo, Manifest: m, judge: j}
	if !m.IsIndex() {
		pub.lone, err = registry.ReadImage(ctx, repo, m)
		if err != nil {
			return nil, err
		}
		entry := m.Descriptor()
		entry.Platform = new(pub.lone.Platform())
		pub.Entries = []v1.Descriptor{entry}
		return pub, nil
	}
	pub.Entries, err = registry.Entries(ctx, repo, m)
	if err == nil && len(pub.Entries) == 0 {
		err = fault.Failed.Errorf("%s lists no container image", ref).Hintf("name an image, not a signature or another kind of artifact")
	}
	return pub, err
}

// Image reads the manifest and the config of one of the entries.
func (pub *Published) Image(ctx context.Context, entry v1.Descriptor) (*oci.Image, error) {
	if pub.lone != nil {
		return pub.lone, nil
	}
	return registry.Image(ctx, pub.Repo, entry)
}
