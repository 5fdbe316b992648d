package adopt

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/multimage-build/multimage/internal/adopt/dockerfile"
	"github.com/multimage-build/multimage/internal/adopt/dryrun"
	"github.com/multimage-build/multimage/internal/adopt/fact"
	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/oci"
)

// nameFolders gives each recipe a legal name, and a folder of its own.
func nameFolders(m *dryrun.Machine, recipes []*recipe) {
	taken := map[string]bool{}
	for _, r := range recipes {
		if unknown, ok := m.Unknowns.In(r.name); ok || legalName(r.name) == "" || fact.HasStandIn(r.name) {
			source := cmp.Or(unknown.What, "a variable that is not set")
			if fact.HasStandIn(r.name) {
				source = "the version, commit, branch or date"
			}
			r.name = legalName(path.Base(cmp.Or(m.Slug, m.ProgramName("."))))
			r.doubtf(r.refs[0].At, "name", "it comes from %s; assumed %s", source, r.name)
		}
		r.name = legalName(r.name)
		r.folder = r.name
		if tags := r.tags(); len(tags) > 0 && (taken[r.folder] || r.suffix() != "") {
			r.folder = legalName(r.name + "-" + lastingWords(tags[0]))
		}
		for n, stem := 2, r.folder; taken[r.folder]; n++ {
			r.folder = stem + "-" + strconv.Itoa(n)
		}
		taken[r.folder] = true
	}
}

// nameImage sets the keys that say where an image is published.
func (d *description) nameImage() {
	if d.name != d.folder {
		d.keys.Name.Value = d.name
	}
	if len(d.refs) == 0 {
		return
	}
	var registries []string
	for _, image := range d.refs {
		if registry := d.registryOf(image); registry != "" && !slices.Contains(registries, registry) {
			registries = append(registries, registry)
		}
	}
	if registries != nil {
		d.keys.Registry = dockerfile.Texts(registries)
	}
	d.compareRegistries()
	d.nameArchitectures()
	d.nameTags()
	hasName := func(image *fact.Image) bool { return strings.Contains(image.Ref, "/"+d.name+":") }
	if i := slices.IndexFunc(d.release.Besides, hasName); i >= 0 {
		d.notef(d.release.Besides[i].At, "no release writes tags such as %s, so it is not carried over", d.release.Besides[i].Ref)
	}
}

// registryOf returns what stands before an image's name, or "" if REGISTRY must say it.
func (d *description) registryOf(image *fact.Image) string {
	repository, _ := dryrun.SplitRef(image.Ref)
	registry := strings.ToLower(path.Dir(repository))
	host, _, _ := strings.Cut(registry, "/")
	unknown, isUnknown := d.machine.Unknowns.In(registry)
	switch {
	case isUnknown:
		d.doubtf(image.At, "registry", "that of %s comes from %s; left out", dryrun.Brief(repository), unknown.What)
		return ""
	case strings.Contains(repository, "//"):
		d.doubtf(image.At, "registry", "a part of %s comes from a variable that is not set; left out", repository)
		return ""
	case registry == ".":
		if len(d.refs) == 1 {
			d.doubtf(image.At, "name", "%s has no registry, so whoever releases gives another name; assumed that it ends the same",
				repository)
		}
		return ""
	case host == "": // a variable that whoever releases sets
		return ""
	case !strings.ContainsAny(host, ".:"):
		registry = "docker.io/" + registry
	}
	if _, err := oci.ParseLocation(registry); err != nil {
		d.doubtf(image.At, "registry", "%s is not a registry; left out", registry)
		return ""
	}
	return registry
}

// compareRegistries doubts a tag that only some of the registries get.
func (d *description) compareRegistries() {
	for _, image := range d.refs {
		repository, _ := dryrun.SplitRef(image.Ref)
		for _, tag := range d.tags() {
			if !slices.ContainsFunc(d.refs, func(other *fact.Image) bool { return other.Ref == repository+":"+tag }) &&
				len(d.keys.Registry) > 1 {
				d.doubtf(image.At, "registry", "%s does not get the tag %s today; assumed that every registry may have every tag",
					repository, tag)
				return
			}
		}
	}
}

// nameArchitectures finds where each architecture's own image went.
func (d *description) nameArchitectures() {
	first := d.refs[0]
	repository, tag := dryrun.SplitRef(first.Ref)
	var naming config.Naming
	var lost []string
	for _, image := range d.refs {
		if image.Ref != first.Ref {
			continue
		}
		for _, part := range image.Parts {
			partRepository, partTag := dryrun.SplitRef(part)
			arch, inName := strings.CutPrefix(path.Base(partRepository), path.Base(repository)+"-")
			switch {
			case inName && slices.Contains(d.arches(), arch) && partTag == tag:
				naming = config.NamingRepo
			case slices.Contains(d.arches(), strings.TrimPrefix(partTag, tag+"-")) && path.Base(partRepository) == path.Base(repository):
				naming = config.NamingTag
			case part != first.Ref:
				lost = append(lost, part)
			}
		}
	}
	if naming != config.NamingRepo {
		d.keys.ArchNaming.Value = string(cmp.Or(naming, config.NamingNone))
	}
	if lost == nil {
		return
	}
	hasIndex := d.release.Has(first)
	for _, part := range lost {
		if other, _ := dryrun.SplitRef(part); other != repository && (!hasIndex && len(d.builds) == 1 || d.named()[other].File != "") {
			d.doubtf(first.At, "archNaming", "multimage cannot name one architecture's image %s; assumed that users pull the index", part)
			return
		}
	}
	d.notef(first.At, "the index joined images such as %s, which is no longer written", lost[0])
}
