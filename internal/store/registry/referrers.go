package registry

import (
	"cmp"
	"context"
	"errors"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/oci"
)

// ReferrersTag returns the tag under which clients list what refers to subject
// where a repository lacks the referrers API. It is meant to move.
func ReferrersTag(subject v1.Hash) string { return subject.Algorithm + "-" + subject.Hex }

// Referrers lists the signatures and attestations that refer to subject.
func Referrers(ctx context.Context, repo Repository, subject v1.Hash) ([]v1.Descriptor, error) {
	list, _, err := listReferrers(ctx, repo, subject)
	return list, err
}

// listReferrers also reports whether the list is kept under a tag. That is looked
// at whenever the API lists nothing, which some registries answer to everything.
func listReferrers(ctx context.Context, repo Repository, subject v1.Hash) (list []v1.Descriptor, byTag bool, err error) {
	list, err = askReferrersAPI(ctx, repo, subject)
	noAPI := errors.Is(err, ErrAbsent)
	if len(list) > 0 || err != nil && !noAPI {
		return list, false, err
	}
	index, err := Lookup(ctx, repo, ReferrersTag(subject))
	if index == nil || index.Digest == subject { // gitlab.com may take the tag for the digest
		return nil, noAPI, err
	}
	return index.Manifests, true, nil
}

// Attach uploads those of referrers that subject does not have yet. All are
// listed in one write, since a registry with immutable tags allows no second.
func (c *Client) Attach(ctx context.Context, repo Repository, subject v1.Hash, referrers []*oci.Artifact) error {
	if len(referrers) == 0 {
		return nil
	}
	unlock, err := repo.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	list, byTag, err := listReferrers(ctx, repo, subject)
	if err != nil {
		return err
	}
	known := len(list)
	for _, a := range referrers {
		if slices.ContainsFunc(list, func(d v1.Descriptor) bool { return d.Digest == a.Digest }) {
			continue
		}
		if err := c.Upload(ctx, repo, a); err != nil {
			return err
		}
		entry := a.Descriptor()
		entry.ArtifactType = cmp.Or(a.ArtifactType, string(a.Config.MediaType))
		entry.Annotations = a.Annotations
		list = append(list, entry)
	}
	if len(list) == known || !byTag && known > 0 {
		return nil
	}
	if !byTag { // only now can the API show that it works
		if listed, err := askReferrersAPI(ctx, repo, subject); len(listed) > 0 || err != nil && !errors.Is(err, ErrAbsent) {
			return err
		}
	}
	index, err := oci.NewManifest(oci.Body{MediaType: types.OCIImageIndex, Manifests: list})
	if err != nil {
		return err
	}
	err = repo.PutManifest(ctx, ReferrersTag(subject), index)
	if IsRefusal(err) && !IsDenied(err) {
		return fault.Failed.Errorf("%w", err).Hintf("this registry lists referrers under tags that begin with sha256-; let those tags move")
	}
	return err
}
