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
