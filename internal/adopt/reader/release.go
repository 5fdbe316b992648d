// Package reader finds out how a project is released today. Each reader takes
// one kind of file: a CI system's, a release tool's, or a Makefile. They report
// to a dry run, which holds the images that the release would publish.
package reader

import (
	"context"
	"path"
	"regexp"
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
	ByHand     []*fact.Image   // those of other names that a workflow publishes when a person starts it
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

// A standing says how surely a source is a part of the release.
type standing int

const (
	startedByTag  standing = iota // a release's tag starts it
	startedApart                  // a person or another kind of tag starts it
	startedOften                  // the default branch starts it
	startedByHand                 // a person starts it, who need not be releasing
	outsideCI                     // nothing is seen to start it
)

// A source is one kind of place where a release may be written down.
type source struct {
	standing standing
	read     func(context.Context, *dryrun.Machine)
}

// sources has the best evidence first. folders are those that hold a Dockerfile.
func sources(folders []string) []source {
	workflows := func(t trigger) func(context.Context, *dryrun.Machine) {
		return func(ctx context.Context, m *dryrun.Machine) { readWorkflows(ctx, m, t) }
	}
	return []source{
		{startedByTag, workflows(onTag)},
		{startedByTag, func(ctx context.Context, m *dryrun.Machine) { readCloudBuilds(ctx, m, folders) }},
		{startedByTag, func(ctx context.Context, m *dryrun.Machine) { readOtherCI(ctx, m, onTag) }},
		{startedApart, workflows(onRequest)},
		{startedApart, workflows(onOtherTag)},
		{startedOften, workflows(onBranch)},
		{startedOften, func(ctx context.Context, m *dryrun.Machine) { readOtherCI(ctx, m, onBranch) }},
		{startedByHand, workflows(onDemand)},
		{outsideCI, readGoReleaser},
		{outsideCI, readReleaseScripts},
		{outsideCI, func(ctx context.Context, m *dryrun.Machine) { readMakefiles(ctx, m, folders) }},
		{outsideCI, readKo},
	}
}

func isVersioned(image *fact.Image) bool {
	_, tag := dryrun.SplitRef(image.Ref)
	return strings.Contains(tag, fact.Version) || fact.Marker.MatchString(tag)
}

func mayHaveVersion(image *fact.Image) bool {
	return isVersioned(image) || onlyVersion.MatchString(image.Ref)
}

// A finding is what one source was seen to do.
type finding struct {
	dryrun.Record
	standing  standing
	published []*fact.Image
}

// Read returns the release of the first source that publishes an image. Every CI
// system is read, and what another source may add to that release is doubted.
func Read(ctx context.Context, m *dryrun.Machine, folders []string) Release {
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

// readSources returns what each source does, and the place of the first that publishes an image, or -1.
func readSources(ctx context.Context, m *dryrun.Machine, folders []string) (findings []finding, chosen int) {
	chosen = -1
	for i, s := range sources(folders) {
		if s.standing == outsideCI && chosen >= 0 {
			break
		}
		m.Record = dryrun.Record{}
		if s.standing != startedByTag && s.standing != outsideCI {
			m.CheckedOut = m.Branch
		}
		s.read(ctx, m)
		m.CheckedOut = ""
		if s.standing == startedByHand && chosen < 0 && !slices.ContainsFunc(m.Images, isVersioned) { // it is no release
			m.Record = dryrun.Record{}
		}
		findings = append(findings, finding{m.Record, s.standing, published(m, s.standing != outsideCI)})
		isBetter := chosen >= 0 && findings[chosen].standing == startedApart && s.standing <= startedOften &&
			findings[i].writesVersion() && !slices.ContainsFunc(findings[chosen].published, isVersioned)
		if chosen < 0 && len(findings[i].published) > 0 || isBetter {
			chosen = i
		}
	}
	return findings, chosen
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
		sharesRepository := func(ours *fact.Image) bool { return strings.HasPrefix(ours.Ref, repository+":") }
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
		case other.standing != startedOften && !slices.ContainsFunc(r.Images, sharesName):
			r.ByHand = append(r.ByHand, image)
		default:
			r.Besides = append(r.Besides, image)
		}
	}
}

var onlyVersion = regexp.MustCompile(`:v?\d+\.\d+\.\d+$`)

// writesVersion reports whether a tag is the release's version, and not what git describes on any commit.
func (f finding) writesVersion() bool {
	return !f.Described && slices.ContainsFunc(f.published, func(image *fact.Image) bool { return onlyVersion.MatchString(image.Ref) })
}

// isOutdoneBy reports whether the default branch's jobs make releases too, and may be what users get. They write a version
// that git does not describe, in a repository of ours, and either no tag starts ours or it has fewer architectures.
func (r *Release) isOutdoneBy(other finding, ours standing) bool {
	for _, image := range other.published {
		repository, _ := dryrun.SplitRef(image.Ref)
		isLesser := func(own *fact.Image) bool {
			return strings.HasPrefix(own.Ref, repository+":") && onlyVersion.MatchString(own.Ref) &&
				(ours != startedByTag || len(own.Builds) < len(image.Builds))
		}
		if other.standing == startedOften && !other.Described && onlyVersion.MatchString(image.Ref) && slices.ContainsFunc(r.Images, isLesser) {
			return true
		}
	}
	return false
}

// unread returns the steps that may publish an image, and were not followed.
// A login is one of them if the source is in doubt as a whole.
func (f finding) unread(withLogins bool) []fact.Doubt {
	doubts := slices.Clone(f.Opaque)
	if f.standing == outsideCI {
		return doubts
	}
	for _, image := range f.unbuilt() {
		doubts = append(doubts, fact.Doubtf(image.At, "release", "what builds %s was not found", dryrun.Brief(image.Ref)))
	}
	if logins := f.idleLogins(); withLogins && logins != nil {
		doubts = append(doubts, fact.Doubtf(logins[0].At, "release", "a job logs in to a registry, and is not seen to push"))
	}
	return doubts
}

// unbuilt returns the references that are pushed, and that nothing is seen to build.
func (f finding) unbuilt() (images []*fact.Image) {
	for _, image := range f.Images {
		if image.Pushed && len(image.Builds) == 0 && !image.Unsupported && !notAProduct.MatchString(image.Ref) {
			images = append(images, image)
		}
	}
	return images
}

// idleLogins returns the logins to registries that get no image, unless a chart or the like is pushed.
func (f finding) idleLogins() (logins []fact.Login) {
	pushesArtifact := func(c dryrun.Command) bool {
		return c.Is("helm", "push") || c.Is("oras", "push") || c.Is("flux", "push")
	}
	if slices.ContainsFunc(f.Commands, pushesArtifact) {
		return nil
	}
	for _, login := range f.Logins {
		isThere := func(image *fact.Image) bool {
			host := dryrun.HostOf(image.Ref)
			return host == login.Host || fact.Marker.MatchString(host)
		}
		if !slices.ContainsFunc(f.published, isThere) {
			logins = append(logins, login)
		}
	}
	return logins
}

// notAProduct matches the places that hold images only for a test or on this machine, an operator's metadata, and charts.
var notAProduct = regexp.MustCompile(`^(localhost[:/]|127\.0\.0\.1|ttl\.sh/|k[io]n?d?\.local/|kind-registry|` +
	`(oci|ocidir|dir|\w+-(archive|daemon|storage)):)|[-/](bundle|catalog|index):|/charts/`)

// published returns the images that are pushed. Outside CI, where pushing may be
// left to a person, those that are only built stand in for them.
func published(m *dryrun.Machine, inCI bool) []*fact.Image {
	all := slices.DeleteFunc(slices.Clone(m.Images), func(image *fact.Image) bool {
		if len(image.Builds) == 0 || notAProduct.MatchString(image.Ref) {
			return true
		}
		_, ours := dryrun.Below(m.Root, image.Builds[0].Context)
		return !ours && strings.HasPrefix(image.Builds[0].Dockerfile.Name, "../") // it is another project's, in this repository
	})
	pushed := slices.DeleteFunc(slices.Clone(all), func(image *fact.Image) bool { return !image.Pushed })
	if len(pushed) > 0 || inCI {
		return pushed
	}
	return all
}

// readReleaseScripts follows the scripts with which a person pushes images, unless a makefile calls them.
func readReleaseScripts(ctx context.Context, m *dryrun.Machine) {
	p, makefile := makefileAt(m, ".")
	for _, name := range find(m, "*.sh", "*/*.sh") {
		script, _ := p.Disk.Read(p.Abs(name))
		isNamed := releasing.MatchString(path.Base(name)) && !notForUsers.MatchString(name)
		if isNamed && pushesImage.MatchString(script.Text) && !strings.Contains(makefile, path.Base(name)) {
			p.At = fact.Origin{File: name}
			m.Exec(ctx, p, "sh", name, m.Tag())
		}
	}
	m.Images = slices.DeleteFunc(m.Images, func(image *fact.Image) bool { return !image.Pushed })
}

var pushesImage = regexp.MustCompile(`(?s)docker (buildx )?build\b.*(docker |--)push\b`)

// find returns the files that match patterns, from the project root.
func find(m *dryrun.Machine, patterns ...string) (names []string) {
	disk := m.NewDisk(nil)
	for _, pattern := range patterns {
		for _, name := range disk.Glob(path.Join(m.Root, pattern)) {
			if !disk.IsDir(name) && !slices.Contains(names, m.Rel(name)) {
				names = append(names, m.Rel(name))
			}
		}
	}
	return names
}
