// Package diff says how an image that was just built differs from a published one.
//
// It compares what a container would see, whichever tool made the image. How
// files are divided between layers, their times, the history, the media types and
// the attestations are no part of that.
package diff

import (
	"context"
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/judge/inspect"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/oci/platform"
	"github.com/multimage-build/multimage/internal/session"
	"github.com/multimage-build/multimage/internal/sys/lists"
)

// Built is this project's image on one architecture.
type Built struct {
	*oci.Image
	Platform platform.Platform
	// LinkerFlags are those of each binary, by its path. With -trimpath a binary does not record them.
	LinkerFlags map[string]string
}

// Compare compares each platform that both have. name is what the report calls ours.
func Compare(ctx context.Context, s *session.Session, published *inspect.Published, name string, ours []Built) (*Report, error) {
	found := &findings{}
	report := &Report{Image: name, Reference: published.Ref.At(published.Manifest.Digest).String(), Compared: []string{}}
	for _, built := range ours {
		chosen := built.Platform.Choose(published.Entries)
		if chosen < 0 {
			continue
		}
		theirs, err := published.Image(ctx, published.Entries[chosen])
		if err != nil {
			return nil, err
		}
		found.platform = built.Platform.Name
		if err := compareImages(ctx, s, found, theirs, published.Ref.Tag, built); err != nil {
			return nil, fmt.Errorf("comparing %s: %w", built.Platform.Name, err)
		}
		report.Compared = append(report.Compared, built.Platform.Name)
	}
	theirNames := lists.Map(published.Entries, func(entry v1.Descriptor) string { return platform.Describe(*entry.Platform) })
	ourNames := lists.Map(ours, func(built Built) string { return built.Platform.Name })
	found.platform = ""
	found.differ(Platforms, "platforms", "", asSet(theirNames), asSet(ourNames))
	return found.into(report), nil
}

func compareImages(ctx context.Context, s *session.Session, found *findings, theirs *oci.Image, theirTag string, ours Built) error {
	c, err := newComparison(ctx, s, found, theirs.LayerBlobs(), ours.LayerBlobs())
	if err != nil {
		return err
	}
	c.linkerFlags = ours.LinkerFlags
	c.theirs.release, c.ours.release = releaseOf(theirs, theirTag), releaseOf(ours.Image, "")
	c.settings(ctx, theirs.ConfigFile.Config, ours.ConfigFile.Config)
	return c.paths(ctx)
}

// A comparison is that of one platform.
type comparison struct {
	*findings
	theirs, ours *tree
	linkerFlags  map[string]string
}

func newComparison(ctx context.Context, s *session.Session, found *findings, theirs, ours []oci.Blob) (*comparison, error) {
	theirTree, err := readTree(ctx, s, theirs)
	if err != nil {
		return nil, err
	}
	ourTree, err := readTree(ctx, s, ours)
	return &comparison{findings: found, theirs: theirTree, ours: ourTree}, err
}

// Files returns a line for each path that differs at all between two stacks of layers, in order.
func Files(ctx context.Context, s *session.Session, theirs, ours []oci.Blob) ([]string, error) {
	c, err := newComparison(ctx, s, &findings{}, theirs, ours)
	if err != nil {
		return nil, err
	}
	if err := c.paths(ctx); err != nil {
		return nil, err
	}
	return lists.Map(grouped(slices.Concat(c.differences.list, c.expected.list)), Difference.line), nil
}
