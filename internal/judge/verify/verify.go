// Package verify checks a project's published tag against its description.
// Everything is asked of the registry: no cache has a say.
package verify

import (
	"context"
	"errors"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/judge/inspect"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/oci/platform"
	"github.com/multimage-build/multimage/internal/oci/rootfs"
	"github.com/multimage-build/multimage/internal/session"
	"github.com/multimage-build/multimage/internal/store/registry"
	"github.com/multimage-build/multimage/internal/sys/parallel"
)

// Run checks each image. What is wrong with one is in the report, not the error.
func Run(ctx context.Context, s *session.Session, images []*config.Image) (*Report, error) {
	for _, img := range images {
		if err := img.NeedRegistry(); err != nil {
			return nil, err
		}
	}
	v := &verifier{judge: inspect.NewJudge(s.Registry, rootfs.NewReader(nil), s.Console)}
	results, err := parallel.Map(ctx, images, v.everywhere)
	if err != nil {
		return nil, err
	}
	return &Report{Images: results}, context.Cause(ctx)
}

type verifier struct {
	judge *inspect.Judge
	blobs parallel.Memo[oci.Ref, bool] // each repository is asked about each once
}

// everywhere returns the result for img's first registry, with the tags and the problems of the others added.
func (v *verifier) everywhere(ctx context.Context, img *config.Image) (*Image, error) {
	all, err := parallel.Map(ctx, img.Registries, func(ctx context.Context, at oci.Location) (*Image, error) {
		return v.image(ctx, img, at)
	})
	if err != nil {
		return nil, err
	}
	first := all[0]
	for _, other := range all[1:] {
		first.Copies = append(first.Copies, Copy{Reference: other.Reference, Digest: other.Digest})
		first.Tags = append(first.Tags, other.Tags...)
		first.Problems = append(first.Problems, other.Problems...)
		first.Status = first.Status.Worse(other.Status)
		if other.Digest != first.Digest && other.Digest != "" && first.Digest != "" {
			first.note(CheckIndex, fault.TagTaken.Errorf("%s holds %s, but %s holds %s",
				other.Reference, other.Digest, first.Reference, first.Digest).
				Hintf("one of them was replaced: run release -force from the released commit"))
		}
	}
	return first, nil
}

func (v *verifier) image(ctx context.Context, img *config.Image, at oci.Location) (*Image, error) {
	ref := img.IndexRef(at)
	result := &Image{
		Name: img.Repository, Reference: ref.String(), Status: inspect.OK,
		Platforms: []inspect.Row{}, Tags: []Tag{}, Problems: []Problem{},
	}
	binaries, err := binariesOf(img)
	if err != nil {
		return nil, err
	}
	index, err := v.judge.Open(ctx, ref)
	if err != nil {
		result.note(CheckIndex, unpublished(err, "release"))
		return result, nil
	}
	result.Digest = index.Manifest.Digest.String()
	var absent, tagProblems []error
	err = parallel.Do(ctx,
		func(ctx context.Context) (err error) {
			result.Platforms, err = index.Rows(ctx, binaries)
			return err
		},
		func(ctx context.Context) error {
			absent = v.absent(ctx, index)
			return nil
		},
		func(ctx context.Context) error {
			result.Tags, tagProblems = v.archTags(ctx, img, at, index)
			return nil
		},
	)
	result.note(CheckArchitectures, architectures(img, index)...)
	result.note(CheckBlobs, absent...)
	result.note(CheckTags, tagProblems...)
	for _, row := range result.Platforms {
		result.Status = result.Status.Worse(row.Status)
		result.note(CheckProgram, row.Err(result.Reference+" on "+row.Arch))
	}
	return result, err
}

// binariesOf lists where the project puts its programs. An image may hold
// several, and start none.
func binariesOf(img *config.Image) (map[platform.Platform][]string, error) {
	paths := map[platform.Platform][]string{}
	for _, p := range img.Arch {
		target, err := img.On(p)
		if err != nil {
			return nil, err
		}
		for _, b := range target.Binaries {
			paths[p] = append(paths[p], b.Path)
		}
	}
	return paths, nil
}

func unpublished(err error, target string) error {
	if errors.Is(err, registry.ErrAbsent) {
		return fault.Failed.Errorf("%w", err).Hintf("check REGISTRY and TAG, or run %s", target)
	}
	return err
}

func isFor(p platform.Platform) func(v1.Descriptor) bool {
	return func(entry v1.Descriptor) bool {
		listed, _ := platform.FromOCI(*entry.Platform)
		return listed == p
	}
}

// architectures wants one entry for each of img's architectures, and no other.
func architectures(img *config.Image, index *inspect.Published) (problems []error) {
	const hint = "set arch or ALL_ARCH to what this tag was released with, or release under a new version"
	others := slices.Clone(index.Entries)
	for _, p := range img.Arch {
		if at := slices.IndexFunc(others, isFor(p)); at >= 0 {
			others = slices.Delete(others, at, at+1)
			continue
		}
		problems = append(problems, platform.Missing(index.Ref.String(), p, index.Entries).Hintf(hint))
	}
	if len(others) > 0 {
		extra := fault.Unfit.Errorf("%s has more than is wanted: %s", index.Ref, platform.DescribeAll(others))
		problems = append(problems, extra.Hintf(hint))
	}
	return problems
}

// archTags compares each architecture's own tag with the index.
func (v *verifier) archTags(ctx context.Context, img *config.Image, in oci.Location, index *inspect.Published) ([]Tag, []error) {
	if img.Naming == config.NamingNone {
		return []Tag{}, nil
	}
	tags := make([]Tag, len(img.Arch))
	problems := gather(ctx, img.Arch, func(ctx context.Context, p platform.Platform) []error {
		tag, problems := v.archTag(ctx, img.ArchRef(in, p), p, index)
		tags[slices.Index(img.Arch, p)] = tag
		return problems
	})
	return tags, problems
}

func (v *verifier) archTag(ctx context.Context, ref oci.Ref, p platform.Platform, index *inspect.Published) (Tag, []error) {
	tag := Tag{Reference: ref.String(), Arch: p.Name}
	own, err := v.judge.Open(ctx, ref)
	if err != nil {
		return tag, []error{unpublished(err, "pushArch "+p.Name)}
	}
	tag.Digest = own.Manifest.Digest.String()
	at := slices.IndexFunc(index.Entries, isFor(p))
	if at < 0 {
		return tag, nil // reported with the architectures
	}
	// With buildx's provenance, the tag is an index around the image.
	want := index.Entries[at].Digest
	tag.Matches = slices.ContainsFunc(own.Entries, func(e v1.Descriptor) bool { return e.Digest == want })
	if !tag.Matches {
		return tag, []error{fault.TagTaken.Errorf("%s holds %s, but the index lists %s", ref, tag.Digest, want).
			Hintf("one of them was replaced: run pushArch %s -force from the released commit", p.Name)}
	}
	return tag, v.absent(ctx, own)
}

// gather is parallel.Map for checks whose failures do not stop one another.
func gather[T any](ctx context.Context, items []T, f func(context.Context, T) []error) []error {
	lists, _ := parallel.Map(ctx, items, func(ctx context.Context, item T) ([]error, error) { return f(ctx, item), nil })
	return slices.Concat(lists...)
}
