// Package reader finds out how a project is released today. Each reader takes
// one kind of file: a CI system's, a release tool's, or a Makefile. They report
// to a dry run, which holds the images that the release would publish.
package reader

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/adopt/dryrun"
	"github.com/multimage-build/multimage/internal/adopt/fact"
)

// A Release is what a project publishes.
type Release struct {
	Images     []*fact.Image
	Doubts     []fact.Doubt    // about all of them
	Programs   []*fact.Program // what the CI jobs of a release compile, whichever of them publishes
	Logins     []fact.Login    // to registries that nothing is seen to be pushed to
	Besides    []*fact.Image   // what the default branch's jobs publish, and a release does not
	Others     []*fact.Image   // those of other names that a person's workflow publishes, or a branch's under a version
	InCI       bool            // a CI system's file says so; otherwise it is what a person could run
	StatesArch bool            // a build is told its platform
	Described  bool            // the version is that of git describe
	Read       []string        // the files that it reads
}

// Tools returns the commands that are answered from their own kinds of file.
func Tools() map[string]dryrun.Tool {
	return map[string]dryrun.Tool{
		"goreleaser": goreleaser, "ko": ko, "promu": promu, "jq": jq, "yq": jq, "bake": bake, "task": task, "kustomize": kustomize,
	}
}

// Read returns the release of the first source that publishes an image. Every CI
// system is read, and what another source may add to that release is doubted.
func Read(ctx context.Context, m *dryrun.Machine, folders []string) Release {
	m.TagStarts = startedByTheTag(m)
	findings, chosen := readSources(ctx, m, folders)
	mayPromote := func(f finding) bool { return f.standing <= startedApart && f.unbuilt() != nil }
	if slices.ContainsFunc(findings, mayPromote) { // it may give new tags to what the default branch has published
		for _, f := range findings {
			if f.standing == startedOften {
				m.Earlier = append(m.Earlier, f.published...)
			}
		}
	}
	if m.Earlier != nil {
		findings, chosen = readSources(ctx, m, folders)
	}
	if chosen < 0 {
		return unpublished(findings)
	}
	return releaseOf(findings, chosen)
}

func releaseOf(findings []finding, chosen int) Release {
	first := findings[chosen]
	r := Release{Images: first.published, Doubts: first.Gaps, InCI: first.standing != outsideCI, Described: first.Described,
		Read: first.Read}
	r.StatesArch = slices.ContainsFunc(r.Images, func(image *fact.Image) bool { return image.Builds[0].Arch != "" })
	for i, other := range findings {
		if other.standing <= startedApart {
			r.Programs = append(r.Programs, other.Programs...)
		}
		switch {
		case i < chosen && other.standing != first.standing:
			r.doubtFirst(other.unread(true), "assumed that it publishes the names, tags and architectures of "+r.Images[0].At.String())
			if len(r.Doubts) == 0 && len(other.Gaps) > 0 && other.standing <= startedApart {
				r.Doubts = other.Gaps[:1:1] // it may be why the better source is not seen to publish
			}
		case i <= chosen || other.standing == startedByTag:
			for _, doubt := range other.unread(false) {
				r.doubtFirst([]fact.Doubt{doubt}, "assumed that this adds no image")
			}
		}
		if i > chosen {
			r.compare(other, first.standing)
		}
	}
	for _, image := range first.NotLinux {
		if r.Has(image) {
			r.doubtFirst([]fact.Doubt{fact.Doubtf(image.At, "arch", "a job that is not on Linux adds to %s", image.Ref)},
				"assumed that this is not needed")
		}
	}
	r.Logins = first.idleLogins()
	if !r.Images[0].Pushed && len(r.Doubts) == len(first.Gaps) { // no unread step may be what pushes
		r.doubtFirst([]fact.Doubt{fact.Doubtf(r.Images[0].At, "release", "nothing is seen to push an image")},
			"assumed the name, tag and architectures that this builds")
	}
	return r
}

// unpublished returns a release with no image, and what may have hidden one.
func unpublished(findings []finding) (r Release) {
	var unread, gaps []fact.Doubt
	for _, f := range findings {
		unread, gaps = append(unread, f.unread(true)...), append(gaps, f.Gaps...)
	}
	r.doubtFirst(unread, "assumed that it builds the Dockerfile as it stands")
	r.Doubts = append(r.Doubts, gaps...)
	return r
}

// doubtFirst adds the first of some doubts, with what was assumed. The rest mostly follow from it.
func (r *Release) doubtFirst(doubts []fact.Doubt, assumption string) {
	if len(doubts) > 0 && !slices.ContainsFunc(r.Doubts, func(said fact.Doubt) bool { return said.At == doubts[0].At }) {
		doubts[0].Text += "; " + assumption
		r.Doubts = append(r.Doubts, doubts[0])
	}
}

// Has reports whether the release publishes an image's reference.
func (r *Release) Has(image *fact.Image) bool {
	return slices.ContainsFunc(r.Images, func(ours *fact.Image) bool { return ours.Ref == image.Ref })
}

// compare accounts for what a second source publishes. What is started apart from
// a release may publish its repositories under other tags.
func (r *Release) compare(other finding, ours standing) {
	isOutdone := r.isOutdoneBy(other, ours)
	for _, image := range other.published {
		repository, _ := dryrun.SplitRef(image.Ref)
		sharesRepository := func(ours *fact.Image) bool { return ours.IsIn(repository) }
		sharesName := func(ours *fact.Image) bool { return strings.Contains(ours.Ref, "/"+path.Base(repository)+":") }
		isAlike := func(ours *fact.Image) bool {
			return sharesName(ours) || ours.Builds[0].Dockerfile == image.Builds[0].Dockerfile
		}
		isAnother := isVersioned(image) && !slices.ContainsFunc(r.Images, sharesRepository) && slices.ContainsFunc(r.Images, isAlike)
		switch {
		case r.Has(image):
		case isOutdone || other.standing == startedByTag || other.standing == startedApart && isAnother:
			r.Doubts = append(r.Doubts, fact.Doubtf(image.At, "registry", "another release also publishes %s; left out", image.Ref))
			return
		case (other.standing != startedOften || other.writesVersion()) && !slices.ContainsFunc(r.Images, sharesName):
			r.Others = append(r.Others, image)
		default:
			r.Besides = append(r.Besides, image)
		}
	}
}

// isOutdoneBy reports whether the default branch's jobs make releases too, and may be what users get. They write a version
// that git does not describe, in a repository of ours, and either no tag starts ours or it has fewer architectures.
func (r *Release) isOutdoneBy(other finding, ours standing) bool {
	if other.standing != startedOften || other.Described {
		return false
	}
	for _, image := range other.published {
		repository, _ := dryrun.SplitRef(image.Ref)
		isLesser := func(own *fact.Image) bool {
			return own.IsIn(repository) && onlyVersion.MatchString(own.Ref) &&
				(ours != startedByTag || len(own.Builds) < len(image.Builds))
		}
		if onlyVersion.MatchString(image.Ref) && slices.ContainsFunc(r.Images, isLesser) {
			return true
		}
	}
	return false
}
