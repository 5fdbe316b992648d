// Package audit says which of the images in Kubernetes manifests will not run on
// the wanted architectures.
package audit

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/judge/inspect"
	"github.com/multimage-build/multimage/internal/kube"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/oci/platform"
	"github.com/multimage-build/multimage/internal/sys/lists"
	"github.com/multimage-build/multimage/internal/sys/parallel"
)

const (
	maxImages = 5000 // distinct ones in one run
	atOnce    = 64
)

// An Audit says what is asked of the images.
type Audit struct {
	Judge *inspect.Judge
	Arch  []platform.Platform
	Deep  bool // open layers, to check the programs that start
}

// Run checks each distinct image once. What is wrong with one is in the report,
// not the error.
func (a Audit) Run(ctx context.Context, inv *kube.Inventory) (*Report, error) {
	r := &Report{
		Arch: platform.Names(a.Arch), Deep: a.Deep,
		Containers: []*Finding{}, Unreadable: append([]kube.Unreadable{}, inv.Unreadable...),
	}
	uses := map[oci.Ref][]*Finding{} // of each distinct image
	for _, mention := range inv.Mentions {
		f := a.newFinding(mention)
		r.Containers = append(r.Containers, f)
		if mention.Doubt != "" {
			const hint = "if it is an image, give it in full to inspect"
			f.settle(inspect.Verdict{Status: inspect.Unchecked, Reason: mention.Doubt, Hint: hint})
			continue
		}
		ref, err := parseImage(mention.Image)
		if err != nil {
			f.settle(inspect.Failure(err))
			continue
		}
		uses[ref] = append(uses[ref], f)
	}
	r.Summary.Images = len(uses)
	if len(uses) > maxImages {
		return nil, fault.Usage.Errorf("there are more than the limit of %d distinct images", maxImages).Hintf(kube.HintSmaller)
	}
	err := parallel.EachAtMost(ctx, atOnce, slices.Collect(maps.Keys(uses)), func(ctx context.Context, ref oci.Ref) error {
		return a.check(ctx, ref, uses[ref])
	})
	if err != nil {
		return nil, err
	}
	r.sum()
	return r, nil
}

// newFinding settles the architectures that m keeps off, and leaves the rest open.
func (a Audit) newFinding(m kube.Mention) *Finding {
	f := &Finding{File: m.File, Line: m.Line, Workload: m.Workload, Image: withoutPassword(m.Image), mention: m}
	if m.Container != nil {
		f.Name = m.Container.Name
	} else {
		f.Path = m.Path
	}
	for _, p := range a.Arch {
		result := Result{Arch: p.Name}
		if by := m.Placement[p.GoArch]; by != "" {
			result.Verdict = inspect.Verdict{Status: inspect.Pinned, Reason: "its " + by + " keeps it off these nodes"}
		}
		f.Results = append(f.Results, result)
	}
	return f
}

// withoutPassword drops what stands before an @ in text that is no reference.
func withoutPassword(image string) string {
	at := strings.LastIndex(image, "@")
	if _, err := oci.ParseRef(image); err != nil && at >= 0 {
		return "..." + image[at:]
	}
	return image
}

func parseImage(image string) (oci.Ref, error) {
	if image == "" {
		return oci.Ref{}, fault.Failed.Errorf("the image is empty, or is not text").
			Hintf("render templates first, with a value for each image")
	}
	return oci.ParseRef(image)
}

// check settles every open result of an image's uses. If all are pinned, the
// registry is not asked.
func (a Audit) check(ctx context.Context, ref oci.Ref, uses []*Finding) error {
	uses = lists.Filter(uses, func(f *Finding) bool { return slices.ContainsFunc(f.Results, Result.isOpen) })
	if len(uses) == 0 {
		return nil
	}
	published, err := a.Judge.Open(ctx, ref)
	if err != nil {
		for _, f := range uses {
			f.settle(inspect.Failure(err))
		}
		return context.Cause(ctx)
	}
	return parallel.Each(ctx, a.Arch, func(ctx context.Context, p platform.Platform) error {
		i := slices.Index(a.Arch, p)
		open := lists.Filter(uses, func(f *Finding) bool { return f.Results[i].isOpen() })
		if len(open) == 0 {
			return nil
		}
		digest, verdicts := a.judge(ctx, published, p, open)
		for n, f := range open {
			f.Results[i].Digest, f.Results[i].Verdict = digest, verdicts[n]
		}
		return context.Cause(ctx)
	})
}

// judge checks the image that a node of platform p would pull, as each of uses
// would start it.
func (a Audit) judge(ctx context.Context, published *inspect.Published, p platform.Platform, uses []*Finding) (string, []inspect.Verdict) {
	chosen := p.Choose(published.Entries)
	if chosen < 0 {
		return "", lacking(published, uses)
	}
	digest := published.Entries[chosen].Digest.String()
	candidate := published.Read(ctx, published.Entries[chosen])
	if !a.Deep || candidate.Status != inspect.OK {
		return digest, slices.Repeat([]inspect.Verdict{candidate.Verdict}, len(uses))
	}
	return digest, start(ctx, candidate, uses)
}

// lacking judges the uses of an image that has nothing for the node.
func lacking(published *inspect.Published, uses []*Finding) []inspect.Verdict {
	reason := fmt.Sprintf("the image has only %.300s", platform.DescribeAll(published.Entries))
	verdicts := slices.Repeat([]inspect.Verdict{{Status: inspect.Broken, Reason: reason}}, len(uses))
	for i, f := range uses {
		// With no index to choose from, a node takes the image that there is.
		if f.mention.Role == kube.RoleVolume && !published.Manifest.IsIndex() {
			verdicts[i].Status = inspect.Unchecked
			verdicts[i].Reason += ", which will do for a volume if it holds no programs"
		}
	}
	return verdicts
}
