package config

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/mod/semver"

	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/sys/lists"
)

// A Release is what a built image says of itself. Tags follow that, and not the
// checkout: pushManifest and promote may run in another.
type Release struct {
	Version, Revision string
	Date              time.Time
}

// Release returns what the image will say of itself if it is built here.
func (i *Image) Release() Release { return Release{i.Version.Value, i.Revision(), i.Project.Date} }

// Dirty reports whether the image differs from its commit.
func (r Release) Dirty() bool { return strings.HasSuffix(r.Revision, DirtySuffix) }

func (i *Image) resolveTag() error {
	env := i.Project.Host.Env
	if extra := env.text("EXTRA_TAGS"); extra.IsSet() {
		i.File.ExtraTags = splitEach(extra)
	}
	tag := env.text("TAG")
	tag.Value = strings.TrimSuffix(tag.Value, i.File.TagSuffix.Value) // it may be copied from a published reference
	if !tag.IsSet() {
		var err error
		tag, err = i.defaultTag(i.Release())
		if err != nil {
			return err
		}
	}
	i.Tag = Text{Value: i.withSuffix(tag.Value), Origin: tag.Origin}
	if err := oci.CheckTag(tag.Value); err != nil {
		return tag.Errorf("%w", err)
	}
	if err := oci.CheckTag(i.Tag.Value); err != nil {
		return i.File.TagSuffix.Errorf("%w", err)
	}
	if _, err := i.FloatingTags(i.Release()); err != nil {
		return err
	}
	if _, err := i.ExtraTags(i.Release()); err != nil && !errors.Is(err, errUnset) { // only publishing needs the variable
		return err
	}
	return nil
}

// defaultTag returns the tag of a release when TAG is not given, less the suffix.
func (i *Image) defaultTag(r Release) (Text, error) {
	pattern := i.File.Tag
	if !pattern.IsSet() {
		return Text{Value: tagOfVersion(r.Version), Origin: i.Version.Origin}, nil
	}
	x := i.tagSubstituter(r)
	delete(x.values, "TAG")
	tag, empty := x.tag(pattern)
	switch {
	case x.err != nil:
		return Text{}, x.err
	case empty != "":
		return Text{}, pattern.Errorf("%s is empty here, so there is no tag", empty).
			Hintf("set TAG, or build from a branch of a git repository")
	case strings.HasSuffix(r.Version, DirtySuffix) && !strings.Contains(tag, DirtySuffix):
		tag += DirtySuffix
	}
	return Text{Value: tag, Origin: pattern.Origin}, nil
}

func tagOfVersion(version string) string { return strings.ReplaceAll(version, "+", "_") }

func (i *Image) withSuffix(tag string) string { return tag + i.File.TagSuffix.Value }

// plainTag returns the image's tag less its suffix.
func (i *Image) plainTag() string { return strings.TrimSuffix(i.Tag.Value, i.File.TagSuffix.Value) }

// TagVersion returns the version that a tag of the image's repository spells,
// or "" if it is another variant's.
func (i *Image) TagVersion(tag string) string {
	tag, ours := strings.CutSuffix(tag, i.File.TagSuffix.Value)
	if !ours {
		return ""
	}
	if before, after, ok := strings.Cut(i.File.Tag.Value, "${VERSION}"); ok && strings.HasPrefix(tag, before) {
		tag = strings.TrimSuffix(tag[len(before):], after)
	}
	return VersionOfTag(tag)
}

// IsOwnTag reports whether a release of that version has the tag as its own, for
// its index or for an architecture, as this image or as a variant of it. A
// commit or a branch that stands in for a version makes no release.
func (i *Image) IsOwnTag(tag string, r Release) bool {
	if !versionLike.MatchString(r.Version) || strings.HasPrefix(r.Revision, r.Version) || strings.HasSuffix(r.Version, DirtySuffix) {
		return false
	}
	plain := func(version string) string { return strings.TrimPrefix(version, "v") }
	return slices.ContainsFunc(i.Project.all, func(variant *Image) bool {
		if variant.Repository != i.Repository {
			return false
		}
		forms := []string{tag}
		for _, arch := range variant.Listed {
			forms = append(forms, strings.TrimSuffix(tag, "-"+arch.Name))
		}
		version := plain(VersionOfTag(r.Version))
		return slices.ContainsFunc(forms, func(form string) bool { return plain(variant.TagVersion(form)) == version })
	})
}

func isFinal(r Release) bool {
	v := Semver(r.Version)
	return v != "" && semver.Prerelease(v) == "" && !strings.HasSuffix(v, DirtySuffix) && !r.Dirty()
}

// FloatingTags returns the floating tags that follow r: none unless it is a
// final version that is published under its own name. TAG=test must not move latest.
func (i *Image) FloatingTags(r Release) ([]string, error) {
	if isFinal(r) && CompareVersions(r.Version, i.TagVersion(i.Tag.Value)) == 0 {
		return i.expandTags(i.File.FloatingTags, r)
	}
	_, err := i.expandTags(i.File.FloatingTags, Release{Version: "0.0.0"}) // the patterns are checked all the same
	return nil, err
}

// Follows reports whether tag is among the floating tags of r, wherever that was published.
func (i *Image) Follows(tag string, r Release) bool {
	tags, _ := i.expandAll(i.File.FloatingTags, r)
	return isFinal(r) && slices.Contains(tags, tag)
}

// ExtraTags returns the extra tags of r, less the image's own. The checkout's
// branch names only the checkout's commit, so promoting another leaves that tag alone.
func (i *Image) ExtraTags(r Release) ([]string, error) {
	patterns := i.File.ExtraTags
	if r.Revision != "" && !strings.HasPrefix(r.Revision, i.Project.Git.Commit) {
		patterns = lists.Filter(patterns, func(t Text) bool { return !strings.Contains(t.Value, "${BRANCH}") })
	}
	return i.expandTags(patterns, r)
}

func (i *Image) expandTags(patterns []Text, r Release) ([]string, error) {
	tags, err := i.expandAll(patterns, r)
	return slices.DeleteFunc(tags, func(tag string) bool { return tag == i.Tag.Value }), err
}

// expandAll skips a pattern with an empty substitution. A tag that names the
// commit says so if the image is dirty.
func (i *Image) expandAll(patterns []Text, r Release) ([]string, error) {
	x := i.tagSubstituter(r)
	var tags []string
	for _, pattern := range patterns {
		tag, empty := x.tag(pattern)
		if x.err != nil {
			return nil, x.err
		}
		if empty != "" {
			continue
		}
		if r.Dirty() && strings.Contains(pattern.Value, "COMMIT}") && !strings.Contains(tag, DirtySuffix) {
			tag += DirtySuffix
		}
		tag = i.withSuffix(tag)
		if err := oci.CheckTag(tag); err != nil {
			return nil, pattern.Errorf("%w", err)
		}
		if !slices.Contains(tags, tag) {
			tags = append(tags, tag)
		}
	}
	return tags, nil
}

// TagIsExtra reports whether the image's own tag is also one of its extra tags, and so may move.
func (i *Image) TagIsExtra(r Release) bool {
	tags, _ := i.expandAll(i.File.ExtraTags, r)
	return slices.Contains(tags, i.Tag.Value)
}

// Movable reports whether the image's tag may be given to any other content.
func (i *Image) Movable() bool {
	return IsMovable(i.plainTag()) || strings.Contains(i.plainTag(), DirtySuffix) && strings.HasSuffix(i.Version.Value, DirtySuffix)
}

// IsMovable reports whether a tag of that name may be given to any other content.
func IsMovable(tag string) bool {
	return tag == "dev" || tag == "latest" || strings.HasSuffix(tag, DirtySuffix)
}

var notInTag = regexp.MustCompile(`[^\w.-]+`)

// A branch's name leaves room in a tag for what stands around it.
const maxBranchInTag = 100

// tagSubstituter is the substituter for tags: a branch's name is made legal.
func (i *Image) tagSubstituter(r Release) *substituter {
	x := i.substituterOf(r)
	branch := strings.TrimLeft(notInTag.ReplaceAllString(x.values["BRANCH"], "-"), ".-")
	x.values["BRANCH"] = branch[:min(len(branch), maxBranchInTag)]
	x.values["TAG"] = i.plainTag()
	if numbers, _ := numbersOf(r.Version); numbers == nil {
		x.values["MAJOR"], x.values["MINOR"], x.values["PATCH"] = "", "", ""
	}
	return x
}

var ownV = regexp.MustCompile(`(^|[-_.])v(\$\{VERSION\})`)

// tag expands a pattern. empty is a substitution in it that has no value, if there is one.
func (x *substituter) tag(pattern Text) (tag, empty string) {
	for _, match := range placeholder.FindAllString(pattern.Value, -1) {
		if x.strict(Text{Value: match, Origin: pattern.Origin}).Value == "" {
			empty = match
		}
	}
	if strings.HasPrefix(x.values["VERSION"], "v") { // from a git tag; nobody means vv1.0.0
		pattern.Value = ownV.ReplaceAllString(pattern.Value, "$1$2")
	}
	return tagOfVersion(x.strict(pattern).Value), empty
}
