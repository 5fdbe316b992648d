package release

import (
	"context"
	"fmt"
	"maps"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/parallel"
	"github.com/multimage-build/multimage/internal/registry"
)

// A signature of an attestation of an image is two deep.
const maxReferrerDepth = 4

// A placement is a part in a repository. Referrers belong to a repository, so
// an image that is in two needs them in both.
type placement struct {
	part *part
	repo registry.Repository
}

// placements lists every repository that each part of s has been put in.
func (s *shipment) placements() (list []placement) {
	for _, t := range s.tags {
		parts := []*part{t.part}
		if t.stage == index {
			parts = append(parts, s.parts...)
		}
		for _, p := range parts {
			if !slices.ContainsFunc(list, func(q placement) bool { return q.part == p && q.repo.Location() == t.ref.Repo }) {
				list = append(list, placement{p, t.repo})
			}
		}
	}
	return list
}

// attach brings along the signatures and attestations that the images had.
func (f *published) attach(ctx context.Context) error {
	return parallel.Each(ctx, f.shipments, func(ctx context.Context, s *shipment) error {
		return parallel.Each(ctx, s.placements(), func(ctx context.Context, to placement) error {
			from, ok := f.origins[to.part]
			if !ok || from.repo.Location() == to.repo.Location() {
				return nil
			}
			return f.copyReferrers(ctx, from.repo, to.repo, to.part.artifact.Digest, 0)
		})
	})
}

func (r *Run) copyReferrers(ctx context.Context, from, to registry.Repository, subject v1.Hash, depth int) error {
	list, err := registry.Referrers(ctx, from, subject)
	if err != nil {
		return err
	}
	if len(list) > 0 && depth == maxReferrerDepth {
		return fmt.Errorf("referrers in %s are nested deeper than the limit of %d", from.Location(), maxReferrerDepth)
	}
	referrers, err := parallel.Map(ctx, list, func(ctx context.Context, entry v1.Descriptor) (*oci.Artifact, error) {
		m, err := from.Manifest(ctx, entry.Digest.String())
		if err != nil {
			return nil, err
		}
		return registry.Pull(ctx, from, m)
	})
	if err != nil {
		return err
	}
	if err := r.Registry.Attach(ctx, to, subject, referrers); err != nil {
		return err
	}
	for _, referrer := range referrers {
		if err := r.copyReferrers(ctx, from, to, referrer.Digest, depth+1); err != nil {
			return err
		}
	}
	// cosign 2 keeps what it adds under tags, not as referrers.
	return parallel.Each(ctx, []string{".sig", ".att", ".sbom"}, func(ctx context.Context, suffix string) error {
		return r.copyCosignTag(ctx, from, to, registry.ReferrersTag(subject)+suffix)
	})
}

// copyCosignTag adds the signatures under a tag to those that the destination
// has under it. Each is a layer.
func (r *Run) copyCosignTag(ctx context.Context, from, to registry.Repository, tag string) error {
	m, err := registry.Lookup(ctx, from, tag)
	if m == nil {
		return err
	}
	a, err := registry.Pull(ctx, from, m)
	if err != nil {
		return err
	}
	unlock, err := to.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	held, err := registry.Lookup(ctx, to, tag)
	if err != nil || held != nil && held.Digest == m.Digest {
		return err
	}
	if err := r.Registry.Upload(ctx, to, a); err != nil {
		return err
	}
	if held != nil {
		merged := held.Body
		for _, layer := range m.Layers {
			if !slices.ContainsFunc(held.Layers, func(d v1.Descriptor) bool {
				return d.Digest == layer.Digest && maps.Equal(d.Annotations, layer.Annotations)
			}) {
				merged.Layers = append(merged.Layers, layer)
			}
		}
		if m, err = oci.NewManifest(merged); err != nil || len(merged.Layers) == len(held.Layers) {
			return err
		}
	}
	return to.PutManifest(ctx, tag, m)
}
