package render

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/kube"
	"github.com/multimage-build/multimage/internal/oci"
)

// A matcher tells which image a mention means. It knows those that -image leaves
// out too, so that it does not take one variant for another.
type matcher struct {
	project      *config.Project
	module       string
	bare         map[string][]*config.Image
	repositories map[oci.Location][]*config.Image
	packages     map[string][]program // by import path, and by folder
	notes        []string
}

// A program is a main package in an image.
type program struct {
	image  *config.Image
	starts bool // it is what the image runs
}

func newMatcher(p *config.Project) (*matcher, error) {
	m := &matcher{
		project: p, module: config.ImportPath(p.Root),
		bare: map[string][]*config.Image{}, repositories: map[oci.Location][]*config.Image{}, packages: map[string][]program{},
	}
	for _, img := range slices.Concat(p.Images, p.Unchosen()) {
		names, err := img.Names()
		if err != nil {
			return nil, err
		}
		for _, name := range names.Bare {
			m.bare[name] = including(m.bare[name], img)
		}
		for _, repo := range names.Repositories {
			m.repositories[repo] = including(m.repositories[repo], img)
		}
		t, err := img.On(img.Arch[0])
		if err != nil {
			return nil, err
		}
		command := slices.Concat(t.Entrypoint, t.Cmd)
		for _, b := range t.Binaries {
			starts := slices.Contains(command, b.Path) || len(command) > 0 && command[0] == path.Base(b.Path)
			for _, key := range []string{config.ImportPath(b.Dir), b.Dir} {
				m.packages[key] = append(m.packages[key], program{img, starts})
			}
		}
	}
	return m, nil
}

func including(images []*config.Image, img *config.Image) []*config.Image {
	if slices.Contains(images, img) {
		return images
	}
	return append(images, img)
}

// match returns nil for what is not one of the chosen images.
func (m *matcher) match(mention kube.Mention) (*config.Image, error) {
	if main, ok := strings.CutPrefix(mention.Image, kube.KoPrefix); ok {
		return m.matchPackage(mention, main)
	}
	name, tag := split(strings.TrimPrefix(mention.Image, kube.DockerPrefix))
	images := m.bare[name]
	if len(images) > 0 && mention.Guessed() {
		m.leave(mention, "nothing says that it is an image")
		return nil, nil
	}
	if len(images) == 0 {
		ref, err := oci.ParseRef(name)
		if err != nil {
			return nil, nil //nolint:nilerr // what is no reference is none of ours
		}
		images = m.repositories[ref.Repo]
	}
	return m.one(mention, config.Variants(images, tag))
}

// split returns the name and the tag, which may be anything, such as a placeholder. With a digest alone the tag is "".
func split(reference string) (name, tag string) {
	name, _, hasDigest := strings.Cut(reference, "@")
	last := strings.LastIndex(name, "/") + 1
	if colon := strings.Index(name[last:], ":"); colon >= 0 {
		return name[:last+colon], name[last+colon+1:]
	}
	if hasDigest {
		return name, ""
	}
	return name, "latest"
}

// matchPackage wants an image that starts the package, as ko's would, unless the container says what to run.
func (m *matcher) matchPackage(mention kube.Mention, main string) (*config.Image, error) {
	key, isOurs := path.Clean(main), m.module != "" && strings.HasPrefix(main+"/", m.module+"/")
	if strings.HasPrefix(main, ".") {
		key, isOurs = m.project.Abs(main), true
	}
	var holding, starting []*config.Image
	for _, p := range m.packages[key] {
		holding = including(holding, p.image)
		if p.starts {
			starting = including(starting, p.image)
		}
	}
	switch {
	case len(starting) > 0:
		return m.one(mention, config.Variants(starting, "latest"))
	case len(holding) > 0 && mention.Container != nil && len(mention.Container.Command) > 0:
		return m.one(mention, config.Variants(holding, "latest"))
	case len(holding) > 0:
		return nil, fault.Usage.Errorf("%s: %s is in the image %s, which does not start it",
			mention.Where(), mention.Image, holding[0].Name).
			Hintf("give the container a command, or the package an image of its own")
	case isOurs:
		return nil, fault.Usage.Errorf("%s: no image of this project has %s", mention.Where(), mention.Image).
			Hintf("list that package under binaries in an image.yaml")
	}
	m.leave(mention, "it is no package of this project")
	return nil, nil
}

// one returns the only chosen image among images, or nil if there is none.
func (m *matcher) one(mention kube.Mention, images []*config.Image) (*config.Image, error) {
	images = slices.DeleteFunc(images, func(img *config.Image) bool { return !slices.Contains(m.project.Images, img) })
	switch len(images) {
	case 0:
		return nil, nil
	case 1:
		return images[0], nil
	}
	return nil, fault.Usage.Errorf("%s: %s could be any of %s", mention.Where(), mention.Image, config.ImageNames(images)).
		Hintf("give it a tag that ends in the tagSuffix of one, or choose one with -image")
}

func (m *matcher) leave(mention kube.Mention, why string) {
	m.notes = append(m.notes, fmt.Sprintf("%s: %s: %s", mention.Where(), mention.Image, why))
}
