package project

import (
	"cmp"
	"context"
	"regexp"
	"strings"

	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/fault"
)

// A Validation is the git tag that an image's version stands on.
type Validation struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	GitTag  string `json:"gitTag"`
	Commit  string `json:"commit"`
}

// ReleaseValidate fails unless each image is what the commit holds, and HEAD is
// tagged with its version. A leading v makes no difference.
func (p *Project) ReleaseValidate(ctx context.Context, options Select) ([]Validation, error) {
	return call(ctx, p, needs{only: options.Only, distOnly: true, inputs: true}, func(_ context.Context, r run) ([]Validation, error) {
		if r.project.Git.Commit == "" {
			return nil, fault.Failed.Errorf("there is no git commit here").Hintf("a release is made from a tagged commit")
		}
		if err := r.inputs.Complete(); err != nil {
			return nil, err
		}
		var list []Validation
		for _, img := range r.project.Images {
			valid, err := validate(img)
			if err != nil {
				return nil, err
			}
			list = append(list, valid)
		}
		return list, nil
	})
}

func validate(img *config.Image) (Validation, error) {
	if img.Dirty() {
		return Validation{}, fault.Failed.Errorf("%s is not what the commit holds, since the tree has changes:%s",
			img.Name, fault.List(img.Changes)).
			Hintf("commit them, or put them back; a file that git ignores takes git add -f, or a narrower rule in .gitignore")
	}
	if img.Tag.Origin.Variable != "" { // the tag key, on the other hand, is the project's own rule
		if _, err := gitTagOf(img, config.Text{Value: img.TagVersion(img.Tag.Value), Origin: img.Tag.Origin}); err != nil {
			return Validation{}, err
		}
	}
	gitTag, err := gitTagOf(img, img.Version)
	return Validation{Name: img.Repository, Version: img.Version.Value, GitTag: gitTag, Commit: img.Project.Git.Commit}, err
}

// gitTagOf returns the tag at HEAD that matches name.
func gitTagOf(img *config.Image, name config.Text) (string, error) {
	plain := func(version string) string { return config.VersionOfTag(strings.TrimPrefix(version, "v")) }
	prefix, tags := img.File.TagPrefix.Value, img.Project.Git.Tags
	for _, tag := range tags {
		if rest, ok := strings.CutPrefix(tag, prefix); ok && plain(rest) == plain(name.Value) {
			return tag, nil
		}
	}
	failed := fault.Failed.Errorf("%s is at %s (from %s), and no git tag at HEAD matches; HEAD has %s",
		img.Name, name.Value, name.Origin, cmp.Or(strings.Join(tags, ", "), "no tag"))
	for _, tag := range tags { // such as chart-1.4.0, or api/v1.4.0
		parts := prefixedVersion.FindStringSubmatch(tag)
		if parts != nil && parts[1] != prefix && (plain(parts[2]) == plain(name.Value) || name.Origin.File+name.Origin.Variable == "") {
			return "", failed.Hintf("if %s is this image's tag, set tagPrefix: %s", tag, parts[1])
		}
	}
	return "", failed.Hintf("tag the commit with %s followed by the version; a shallow clone must fetch tags",
		strings.TrimSpace("git tag "+prefix))
}

var prefixedVersion = regexp.MustCompile(`^(.*?[-/_@])(v?\d+\.\d+.*)$`)
