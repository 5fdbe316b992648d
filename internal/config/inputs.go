package config

import (
	"slices"

	"github.com/multimage-build/multimage/internal/oci/platform"
)

// Inputs says how the files that an image is made from stand to the commit.
type Inputs struct {
	Changes     []string // each names a file, and how it differs
	Fingerprint string   // the same for all architectures of one build, on any machine
}

// Dirty reports whether an input differs from the commit, or is not in it.
func (i Inputs) Dirty() bool { return len(i.Changes) > 0 }

// Revision returns the commit, marked if the image is dirty.
func (i *Image) Revision() string {
	if i.Dirty() && i.Project.Git.Commit != "" {
		return i.Project.Git.Commit + DirtySuffix
	}
	return i.Project.Git.Commit
}

// WithInputs returns p with the inputs of each image, by folder, and with the
// versions and tags that follow from them.
func (p *Project) WithInputs(inputs map[string]Inputs) (*Project, error) {
	q := *p
	q.Images = nil
	for _, old := range p.Images {
		image, err := q.resolve(old.source, inputs[old.Folder])
		if err != nil {
			return nil, err
		}
		if image.noVersion != nil {
			return nil, image.noVersion
		}
		q.Images = append(q.Images, image)
	}
	return &q, nil
}

// WithIgnored returns p with the means to tell whether git ignores a file.
func (p *Project) WithIgnored(ignores func(path string) bool) *Project {
	q := *p
	q.ignores, q.Images = ignores, nil
	for _, old := range p.Images {
		image := *old
		image.Project = &q
		q.Images = append(q.Images, &image)
	}
	return &q
}

// Ignores reports whether git ignores a file. Nothing is ignored before WithIgnored.
func (p *Project) Ignores(path string) bool { return p.ignores != nil && p.ignores(path) }

// Froms returns every from: of the image, as it is on each architecture.
func (i *Image) Froms() []string {
	var froms []string
	for _, item := range i.File.Files {
		for _, arch := range platform.All() {
			froms = append(froms, i.substituter(arch.Name).loose(item.From).Value)
		}
	}
	return slices.Compact(froms)
}
