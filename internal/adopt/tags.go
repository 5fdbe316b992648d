package adopt

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/adopt/dryrun"
	"github.com/multimage-build/multimage/internal/adopt/fact"
	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/oci"
)

var (
	literalVersion = regexp.MustCompile(`\d+\.\d+\.\d+(-(alpha|beta|rc|dev|pre)[\w.]*)?`)
	// writtenOut matches a tag that has a date or a version of its own kind.
	writtenOut = regexp.MustCompile(`\d{6}|\d\.\d`)
	// literalLine captures the two numbers that a tag begins with, which are fewer than any stand-in has.
	literalLine = regexp.MustCompile(`^v?(\d{1,4}\.\d{1,4})(-|$)`)
)

// commitRank is that of a tag which has the commit. Those before it have, or may have, a version.
const commitRank = 4

// tagRank orders references by how well their tags tell one release from another.
func tagRank(ref string) int {
	switch _, tag := dryrun.SplitRef(ref); {
	case strings.Contains(tag, fact.Version):
		return 0
	case literalVersion.MatchString(tag):
		return 1
	case fact.Marker.MatchString(tag):
		return 2
	case literalLine.MatchString(tag):
		return 3
	case strings.Contains(tag, fact.Commit[:6]):
		return commitRank
	}
	return commitRank + 1
}

// afterVersion returns how much a reference has after its version.
func afterVersion(ref string) int {
	_, rest, _ := strings.Cut(ref, fact.Version)
	return len(rest)
}

func (r *recipe) tags() (tags []string) {
	for _, image := range r.refs {
		if _, tag := dryrun.SplitRef(image.Ref); !slices.Contains(tags, tag) {
			tags = append(tags, tag)
		}
	}
	return tags
}

// suffix returns what all of a variant's tags end in, such as -alpine.
func (r *recipe) suffix() string {
	tags := r.tags()
	if len(tags) == 0 {
		return ""
	}
	_, suffix, isVersioned := strings.Cut(tags[0], fact.Version)
	if commit := anyCommit.FindStringIndex(tags[0]); !isVersioned && commit != nil {
		suffix = tags[0][commit[1]:]
	}
	lacksIt := func(tag string) bool { return !strings.HasSuffix(tag, suffix) }
	if slices.ContainsFunc(tags, lacksIt) || fact.HasStandIn(suffix) || fact.Marker.MatchString(suffix) {
		return ""
	}
	return suffix
}

// lastingWords returns those of a tag that are the same in every release.
func lastingWords(tag string) string {
	words := strings.FieldsFunc(fact.AnyDate.ReplaceAllString(tag, fact.Day), func(r rune) bool { return r == '-' || r == '_' })
	return strings.Join(slices.DeleteFunc(words, func(word string) bool {
		return fact.HasStandIn(word) || fact.Marker.MatchString(word) || literalVersion.MatchString(word)
	}), "-")
}

func (d *description) nameTags() {
	suffix := d.suffix()
	d.keys.TagSuffix.Value = suffix
	var tags []string
	for _, tag := range d.tags() {
		if unknown, ok := d.machine.Unknowns.In(tag); ok {
			d.doubtf(unknown.At, "tag", "a tag comes from %s; left out, so the version is the tag unless there is another", unknown.What)
		} else if isMalformed(tag) || d.isCutShort(tag) {
			d.doubtf(d.refs[0].At, "tag", "the tag `%s` lacks a part, or has one too many; left out", tag)
		} else {
			tags = append(tags, strings.TrimSuffix(d.withLevels(tag), suffix))
		}
	}
	if len(tags) == 0 {
		return
	}
	main := tags[0]
	isRelease := strings.Contains(d.spell(main), "${VERSION}")
	movable := !isRelease && !strings.Contains(main, fact.Commit[:6]) && !strings.Contains(main, fact.Patch)
	if movable && !d.release.InCI {
		d.doubtf(d.refs[0].At, "tag", "it is %s unless whoever releases gives another; assumed the version", d.spell(main))
		d.keys.TagSuffix.Value = cmp.Or(suffix, strings.TrimPrefix(d.folder, d.name))
		return
	}
	if movable && writtenOut.MatchString(d.spell(main)) && d.written == "" {
		d.doubtf(d.refs[0].At, "tag", "where %s comes from was not found; assumed that it stays so", main)
	}
	if !isRelease && !d.isStaged() && !d.hasVersionedVariant() {
		d.doubtUnversioned(main)
	}
	isFrozen := func(tag string) bool {
		return literalLine.MatchString(d.spell(tag)) || literalVersion.MatchString(d.spell(tag))
	}
	if i := slices.IndexFunc(tags[1:], isFrozen); i >= 0 && !isFrozen(main) {
		d.doubtf(d.refs[0].At, "tag", "%s has a version written out; assumed that every release writes it so", tags[i+1])
	}
	if d.spell(main) != "${VERSION}" {
		d.keys.Tag.Value = main
	}
	for i, tag := range tags {
		follows := strings.Contains(tag, fact.Commit[:6]) || strings.Contains(tag, fact.Branch) || fact.AnyDate.MatchString(tag) ||
			strings.Contains(tag, fact.Patch) || strings.Contains(tag, fact.Epoch)
		switch text := (config.Text{Value: tag}); {
		case i == 0 && (!movable || config.IsMovable(tag)):
		case isRelease && !follows:
			d.keys.FloatingTags = append(d.keys.FloatingTags, text)
		default:
			d.keys.ExtraTags = append(d.keys.ExtraTags, text)
		}
	}
}

func isMalformed(tag string) bool {
	return tag == "v" || strings.Trim(tag, ".-_") != tag || oci.CheckTag(tag) != nil || strings.Contains(tag, "vv"+fact.Version)
}

// isCutShort reports whether a tag is the first characters of the version, which a real one has fewer of.
func (d *description) isCutShort(tag string) bool {
	digits := strings.TrimPrefix(tag, "v")
	return len(digits) < len(fact.Major) && fact.Major[:len(digits)] == digits && !strings.HasPrefix(d.machine.LastVersion(), digits+".")
}

// isStaged reports whether Cloud Build pushes the image to a staging registry, from where another system promotes and names it.
func (d *description) isStaged() bool {
	isCloudBuild := func(name string) bool { return strings.HasPrefix(path.Base(name), "cloudbuild.") }
	return strings.Contains(path.Dir(d.refs[0].Ref), "staging") && slices.ContainsFunc(d.release.Read, isCloudBuild)
}

// hasVersionedVariant reports whether the release writes its version to the image's repository.
func (d *description) hasVersionedVariant() bool {
	repository, _ := dryrun.SplitRef(d.refs[0].Ref)
	return slices.ContainsFunc(d.release.Images, func(image *fact.Image) bool {
		return image.IsIn(repository) && tagRank(image.Ref) == 0
	})
}

// doubtUnversioned doubts an image with no version in its tags, if the pages name one of that name that has,
// or if the project tags its releases and nothing that is published has their version.
func (d *description) doubtUnversioned(tag string) {
	for _, name := range slices.Sorted(maps.Keys(d.named())) {
		if strings.HasSuffix(name, "/"+d.name+withVersion) {
			d.doubtf(d.named()[name], "tag", "this names a version's tag, which nothing is seen to write; assumed only %s", tag)
			return
		}
	}
	hasVersion := func(image *fact.Image) bool {
		return tagRank(image.Ref) < commitRank || strings.Contains(image.Ref, fact.Major)
	}
	if last := d.machine.LastTag; last != "" && !slices.ContainsFunc(d.release.Images, hasVersion) {
		d.doubtf(d.refs[0].At, "tag", "the project has releases such as %s, and nothing is seen to tag an image so; assumed only %s",
			last, tag)
	}
}
