package verify

import (
	"context"
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/judge/inspect"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/store/registry"
)

// absent lists what the repository lacks of what is published, and of the signatures and
// attestations that refer to it.
func (v *verifier) absent(ctx context.Context, published *inspect.Published) []error {
	subjects := []v1.Hash{published.Manifest.Digest}
	for _, entry := range published.Entries {
		if !slices.Contains(subjects, entry.Digest) {
			subjects = append(subjects, entry.Digest)
		}
	}
	ofImages := v.absentBelow(ctx, published.Repo, published.Manifest)
	ofReferrers := gather(ctx, subjects, func(ctx context.Context, subject v1.Hash) []error {
		referrers, err := registry.Referrers(ctx, published.Repo, subject)
		if err != nil {
			return []error{fmt.Errorf("listing what refers to %s: %w", published.Ref.At(subject), err)}
		}
		return gather(ctx, referrers, func(ctx context.Context, referrer v1.Descriptor) []error {
			m, err := published.Repo.Manifest(ctx, referrer.Digest.String())
			if err != nil {
				return []error{fmt.Errorf("a signature or attestation of %s: %w", published.Ref, err)}
			}
			return v.absentBelow(ctx, published.Repo, m)
		})
	})
	return append(ofImages, ofReferrers...)
}

// absentBelow looks for every manifest and blob below m.
func (v *verifier) absentBelow(ctx context.Context, repo registry.Repository, m *oci.Manifest) []error {
	whole, err := registry.Pull(ctx, repo, m)
	if err != nil {
		return []error{err}
	}
	return gather(ctx, blobsOf(whole), func(ctx context.Context, blob v1.Descriptor) []error {
		ref := oci.Ref{Repo: repo.Location(), Digest: blob.Digest}
		has, err := v.blobs.Get(ctx, ref, func() (bool, error) { return repo.HasBlob(ctx, blob) })
		switch {
		case err != nil:
			return []error{fmt.Errorf("looking for blob %s in %s: %w", blob.Digest, repo.Location(), err)}
		case !has:
			return []error{fault.Failed.Errorf("%s lacks blob %s", repo.Location(), blob.Digest).
				Hintf("check the registry's clean-up rules; then run release -force at the same commit, which uploads what is missing")}
		}
		return nil
	})
}

// blobsOf leaves out layers that are meant to be kept outside the registry.
func blobsOf(a *oci.Artifact) []v1.Descriptor {
	blobs := slices.DeleteFunc(a.BlobDescriptors(), func(d v1.Descriptor) bool { return len(d.URLs) > 0 })
	for _, child := range a.Children {
		blobs = append(blobs, blobsOf(child)...)
	}
	return blobs
}
