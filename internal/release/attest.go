package release

import (
	"context"

	"github.com/multimage-build/multimage/internal/parallel"
)

// describe makes u's attestations, while its binaries cannot change.
func (b *build) describe(context.Context, *unit) error { return nil }

// attach uploads each image's attestations to every repository that has it.
func (b *build) attach(ctx context.Context) error {
	units := map[*part]*unit{}
	for _, u := range b.units {
		units[u.part] = u
	}
	return parallel.Each(ctx, b.shipments, func(ctx context.Context, s *shipment) error {
		return parallel.Each(ctx, s.placements(), func(ctx context.Context, to placement) error {
			if u, ok := units[to.part]; ok {
				return b.Registry.Attach(ctx, to.repo, u.artifact.Digest, u.notes)
			}
			return nil
		})
	})
}
