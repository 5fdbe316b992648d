package config

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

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

// A Compilation is a target's binaries for one system.
type Compilation struct {
	*Target
	GOOS string
	Dist bool // they are for people to download
}

// Compilations returns one for each of the image's Listed architectures, then for
// each other that is wanted, and then those of more that are the image's.
func (i *Image) Compilations(more []Compilation) ([]Compilation, error) {
	var list []Compilation
	add := func(arch platform.Platform, goos string) error {
		if slices.ContainsFunc(list, func(c Compilation) bool { return c.Platform == arch && c.GOOS == goos }) {
			return nil
		}
		t, err := i.On(arch)
		dist := slices.ContainsFunc(more, func(c Compilation) bool {
			return c.Dist && c.Folder == i.Folder && c.Platform == arch && c.GOOS == goos
		})
		list = append(list, Compilation{Target: t, GOOS: goos, Dist: dist})
		return err
	}
	for _, arch := range slices.Concat(i.Listed, i.Arch) {
		if err := add(arch, "linux"); err != nil {
			return nil, err
		}
	}
	for _, c := range more {
		if c.Folder != i.Folder {
			continue
		}
		if err := add(c.Platform, c.GOOS); err != nil {
			return nil, err
		}
	}
	return list, nil
}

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

// OutputFolders lists the folders that releasing the image writes to.
func (i *Image) OutputFolders() []string {
	folders := []string{i.Project.Output()}
	for _, at := range append(slices.Clip(i.Registries), i.Project.CacheRepo) {
		if at.Dir != "" {
			folders = append(folders, i.Project.Abs(at.Dir))
		}
	}
	return folders
}

// IsBuilt reports whether path is where one of our targets leaves a result. Other
// tools may keep files of their own in the output directory.
func (p *Project) IsBuilt(path string) bool {
	rest, inside := strings.CutPrefix(path, p.Output()+string(filepath.Separator))
	if !inside {
		return false
	}
	parts := strings.Split(filepath.ToSlash(rest), "/")
	isForArch := func(name string) bool {
		return slices.ContainsFunc(platform.All(), func(arch platform.Platform) bool {
			return strings.HasSuffix(strings.TrimSuffix(name, ".exe"), "-"+arch.Name)
		})
	}
	isImage := slices.ContainsFunc(p.all, func(i *Image) bool { return strings.HasPrefix(parts[0]+"-", strings.ToLower(i.Folder)+"-") })
	switch {
	case len(parts) < 2:
		return false
	case parts[0] == "dist":
		made, _ := fs.Glob(os.DirFS(p.Output(".dist")), "*/*/"+parts[1]) // distName can give any name
		return isForArch(parts[1]) || parts[1] == ChecksumFile || len(made) > 0
	}
	return parts[0] == ".dist" || isImage && (parts[1] == "oci" || len(parts) == 2 && isForArch(parts[1]))
}
