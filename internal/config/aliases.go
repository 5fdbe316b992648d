package config

import (
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/sys/lists"
)

// Names are those by which manifests and people know an image, each with no tag.
type Names struct {
	Bare         []string       // as they are written, with no registry
	Repositories []oci.Location // in full
}

// Names returns the image's name, its repository in each registry, and its
// aliases. A registry in image.yaml counts even where REGISTRY replaces it.
func (i *Image) Names() (Names, error) {
	x := i.substituter("")
	aliases := lists.Map(i.File.Aliases, x.strict)
	if x.err != nil {
		return Names{}, x.err
	}
	names, registries := Names{Bare: []string{i.Repository}}, slices.Clone(i.Registries)
	for _, list := range lists.Map(i.source.file.Registry, x.loose) {
		written, _ := i.Project.ParseRegistries(list) // one that was replaced need not be valid
		registries = append(registries, written...)
	}
	for _, registry := range registries {
		names.Repositories = append(names.Repositories, registry.Join(i.Repository))
	}
	for _, alias := range aliases {
		ref, err := oci.ParseRef(alias.Value)
		if err != nil {
			return Names{}, alias.Errorf("aliases: %w", err)
		}
		if name, _, _ := strings.Cut(alias.Value, ":"); strings.Contains(alias.Value, "/") {
			names.Repositories = append(names.Repositories, ref.Repo)
		} else {
			names.Bare = append(names.Bare, name)
		}
	}
	return names, nil
}

// Variants returns those of images, which share a name, that a tag may mean. The
// longest tagSuffix that fits decides. An empty tag says nothing.
func Variants(images []*Image, tag string) []*Image {
	fit := func(i *Image) int {
		suffix := i.File.TagSuffix.Value
		switch {
		case tag == "":
			return 0
		case tag == i.Tag.Value:
			return len(tag) + 2
		case strings.HasSuffix(tag, suffix) || tag == strings.TrimLeft(suffix, "-_."):
			return len(suffix) + 1
		}
		return 0
	}
	best := 0
	for _, i := range images {
		best = max(best, fit(i))
	}
	return lists.Filter(images, func(i *Image) bool { return fit(i) >= best })
}
