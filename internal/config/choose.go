package config

import (
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/sys/lists"
)

func (p *Project) keepOnly(names []string) error {
	if len(names) == 0 {
		return nil
	}
	folders := lists.Map(p.Images, func(i *Image) string { return i.Folder })
	for _, name := range names {
		if !slices.ContainsFunc(p.Images, func(i *Image) bool { return i.chosenBy([]string{name}) }) {
			return fault.Usage.Errorf("there is no image %q", name).Hintf("the images are %s", strings.Join(folders, ", "))
		}
	}
	p.Images = lists.Filter(p.Images, func(i *Image) bool { return i.chosenBy(names) })
	return nil
}

func (i *Image) isCalled(name string) bool {
	return strings.EqualFold(name, i.Name) || strings.EqualFold(name, i.Folder)
}

// chosenBy reports whether one of the names given with -image means i. A
// published name means all its variants, unless it is also a folder's.
func (i *Image) chosenBy(names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		isFolder := slices.ContainsFunc(i.Project.all, func(other *Image) bool { return other.isCalled(name) })
		return i.isCalled(name) || !isFolder && strings.EqualFold(name, i.Repository)
	})
}

// Unchosen returns the images that -image leaves out.
func (p *Project) Unchosen() []*Image {
	return lists.Filter(p.all, func(other *Image) bool {
		return !other.DistOnly && !slices.ContainsFunc(p.Images, func(i *Image) bool { return i.Folder == other.Folder })
	})
}

// ImageNames lists images as -image takes them.
func ImageNames(images []*Image) string {
	return strings.Join(lists.Map(images, func(i *Image) string { return i.Name }), ", ")
}

// NeedImages fails if the project describes no image.
func (p *Project) NeedImages() error {
	if len(p.Images) > 0 {
		return nil
	}
	return fault.Usage.Errorf("there is nothing to build in %s", p.Root).
		Hintf("run this at the root of a project with images/NAME/image.yaml, or with a main package there or under cmd/")
}

// WithoutDistOnly returns the project as the targets that make images see it.
func (p *Project) WithoutDistOnly() (*Project, error) {
	rest := *p
	rest.Images = lists.Filter(p.Images, func(i *Image) bool { return !i.DistOnly })
	if len(rest.Images) == 0 {
		return nil, p.Images[0].Origin.Errorf("arch is empty, so %s is no image", p.Images[0].Name).
			Hintf("run dist for its binaries, or list architectures")
	}
	return &rest, nil
}

// ImagesOrDefaults returns the images or, where there is none, one that has only the keys of images/defaults.yaml.
func (p *Project) ImagesOrDefaults() ([]*Image, error) {
	if len(p.Images) > 0 {
		return p.Images, nil
	}
	common, err := p.defaultsAsImage()
	return []*Image{common}, err
}

func (p *Project) defaultsAsImage() (*Image, error) {
	defaults, err := findDocument(p.Root, "images", "defaults")
	if err != nil {
		return nil, err
	}
	s := source{folder: "defaults", origin: defaults.origin()}
	if err := defaults.decodeOver(&s.file); err != nil {
		return nil, err
	}
	return p.resolve(s, Inputs{})
}
