package config

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/oci/platform"
	"github.com/multimage-build/multimage/internal/sys/lists"
)

// Naming says where each architecture's image is published.
type Naming string

// The values of archNaming.
const (
	NamingRepo Naming = "repo" // NAME-ARCH:TAG
	NamingTag  Naming = "tag"  // NAME:TAG-ARCH
	NamingNone Naming = "none" // only inside the index
)

var buildTag = regexp.MustCompile(`^[\w.]+$`)

func (i *Image) resolveName() error {
	added := splitEach(i.Project.Host.Env.text("BUILD_TAGS"))
	i.BuildTags = append(splitEach(i.File.Build.Tags...), added...)
	for _, tag := range i.BuildTags {
		if !buildTag.MatchString(tag.Value) {
			return tag.Errorf("%q is not a build tag", tag.Value).Hintf("a build tag has only letters, digits, _ and .")
		}
	}
	withTags := func(name string) string {
		return strings.ToLower(strings.Join(append([]string{name}, Values(added)...), "-"))
	}
	published := i.File.Name.or(Text{Value: i.Folder, Origin: i.Origin})
	i.Name, i.Repository = withTags(i.Folder), withTags(strings.TrimSpace(published.Value))
	if err := oci.CheckName(i.Name); err != nil {
		return i.Origin.Errorf("%w", err)
	}
	for part := range strings.SplitSeq(i.Repository, "/") {
		if err := oci.CheckName(part); err != nil {
			return published.Errorf("%w", err)
		}
	}
	return nil
}

func (i *Image) resolveRegistries() error {
	if registry := i.Project.Host.Env.text("REGISTRY"); registry.IsSet() {
		i.File.Registry = []Text{registry}
	}
	x := i.substituter("")
	registries, err := i.Project.ParseRegistries(lists.Map(i.File.Registry, x.strict)...)
	i.Registries = registries
	return cmp.Or(x.err, err)
}

// ParseRegistries reads lists of registries with commas, and refuses one that is there twice.
func (p *Project) ParseRegistries(written ...Text) ([]oci.Location, error) {
	var registries []oci.Location
	for _, list := range written {
		for name := range strings.SplitSeq(list.Value, ",") {
			if strings.TrimSpace(name) == "" {
				continue
			}
			registry, err := oci.ParseLocation(name)
			if err != nil {
				return nil, list.Errorf("%w", err)
			}
			if slices.ContainsFunc(registries, func(other oci.Location) bool { return p.SamePlace(other, registry) }) {
				return nil, list.Errorf("%s is listed twice", registry).Hintf("name each registry once")
			}
			registries = append(registries, registry)
		}
	}
	return registries, nil
}

// SamePlace reports whether two locations are one, however a folder is spelt.
func (p *Project) SamePlace(a, b oci.Location) bool {
	return a == b || a.Dir != "" && b.Dir != "" && p.Abs(a.Dir) == p.Abs(b.Dir)
}

// NeedRegistry fails if the image has nowhere to be published.
func (i *Image) NeedRegistry() error {
	if len(i.Registries) == 0 {
		return i.Origin.Errorf("no registry is set for %s", i.Name).
			Hintf("set REGISTRY=host/path, or registry: in images/defaults.yaml; oci:DIR publishes to a folder")
	}
	return nil
}

// IndexRef returns where the index goes in registry.
func (i *Image) IndexRef(registry oci.Location) oci.Ref {
	return registry.Join(i.Repository).Tag(i.Tag.Value)
}

// ArchRef returns where one architecture's image goes in registry. With
// NamingNone it has no tag.
func (i *Image) ArchRef(registry oci.Location, arch platform.Platform) oci.Ref {
	switch i.Naming {
	case NamingRepo:
		return registry.Join(i.Repository + "-" + arch.Name).Tag(i.Tag.Value)
	case NamingTag:
		return registry.Join(i.Repository).Tag(i.Tag.Value + "-" + arch.Name)
	}
	return registry.Join(i.Repository).Tag("")
}

// checkNames refuses two images that would write one tag, or one folder of the
// output. It sees them all, where publishing sees only those of one run.
func (p *Project) checkNames() error {
	owners := map[string]*Image{}
	for _, image := range p.Images {
		for _, place := range image.places() {
			if other, taken := owners[place]; taken && other != image {
				return fault.Usage.Errorf("%s and %s would both write %s", other.Origin, image.Origin, place).
					Hintf("give one of them another folder under images/, another name or a tagSuffix")
			}
			owners[place] = image
		}
	}
	return nil
}

func (i *Image) places() []string {
	var places []string
	registries := i.Registries
	if len(registries) == 0 {
		registries = []oci.Location{{Host: "REGISTRY"}}
	}
	floating, _ := i.FloatingTags(i.Release())
	extra, _ := i.ExtraTags(i.Release())
	for _, registry := range registries {
		if i.DistOnly {
			break
		}
		index := i.IndexRef(registry)
		places = append(places, index.String())
		for _, arch := range i.Arch {
			if i.Naming != NamingNone {
				places = append(places, i.ArchRef(registry, arch).String())
			}
		}
		for _, tag := range slices.Concat(floating, extra) {
			places = append(places, index.Repo.Tag(tag).String())
		}
	}
	return append(places, OutputDir+"/"+i.Name)
}
