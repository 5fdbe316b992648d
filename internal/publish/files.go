package publish

import (
	"context"
	"fmt"
	"slices"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/judge/diff"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/store/registry"
	"github.com/multimage-build/multimage/internal/sys/lists"
)

// These keep the explanation of a refusal from delaying it, or burying it.
const (
	maxExplaining = 30 * time.Second
	maxFileLines  = 10
)

// fileDifferences says which files differ between two images whose layers do. It
// never fails: the refusal is what matters.
func (p *Publisher) fileDifferences(ctx context.Context, repo registry.Repository, held *oci.Manifest, want *oci.Artifact) []string {
	same := func(a, b v1.Descriptor) bool { return a.Digest == b.Digest }
	if held.IsIndex() || want.IsIndex() || slices.EqualFunc(held.Layers, want.Layers, same) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, maxExplaining)
	defer cancel()
	theirs := lists.Map(held.Layers, func(layer v1.Descriptor) oci.Blob { return registry.Blob(repo, layer) })
	lines, err := diff.Files(ctx, p.session, theirs, want.Blobs[1:])
	switch {
	case err != nil:
		return []string{fmt.Sprintf("its files could not be compared: %v", err)}
	case len(lines) > maxFileLines:
		return append(lines[:maxFileLines], fmt.Sprintf("and %d more; diff lists them", len(lines)-maxFileLines))
	}
	return lines
}
