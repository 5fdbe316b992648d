package config

import (
	"regexp"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/oci/platform"
)

// DefaultArch is wanted where nothing says otherwise.
const DefaultArch = "amd64 arm64"

// An Image is what is the same on all architectures of one image.
type Image struct {
	Project    *Project
	Folder     string // its name as written
	Name       string // in messages and in the output directory: lower case, with BUILD_TAGS
	Repository string // the same for the name key: as it is published. Variants share it
	Origin     Origin
	Version    Text
	Tag        Text // with its suffix
	Registries []oci.Location
	Arch       []platform.Platform // those that are wanted
	Listed     []platform.Platform // those that would be, without ALL_ARCH
	ArchOrigin Origin
	DistOnly   bool // arch: [] with dist: binaries to download, and no image
	Naming     Naming
	BuildTags  []Text
	File       File // the keys, with variables applied but nothing substituted
	Defined    bool // by a program, not by a file
	Guessed    bool // its binaries were found, not listed
	Inputs          // zero before Project.WithInputs

	source    source
	noVersion error // why Version is not the real one; it matters only to what calls Project.WithInputs
}

var buildTag = regexp.MustCompile(`^[\w.]+$`)

func (p *Project) resolve(s source, inputs Inputs) (*Image, error) {
	env := p.Host.Env
	i := &Image{Project: p, Folder: s.folder, Origin: s.origin, File: s.file, Defined: s.defined, Guessed: s.guessed, source: s}
	i.Inputs = inputs
	f := &i.File
	f.ArchNaming = f.ArchNaming.or(byDefault(string(NamingRepo)))
	f.Build.LDFlags = env.text("LDFLAGS").or(f.Build.LDFlags).or(byDefault("-s -w"))
	if base := env.text("BASEIMAGE"); base.IsSet() || f.Base == nil {
		f.Base = &BaseKeys[Text]{Ref: base.or(byDefault(BaseStatic))}
	}
	if env.text("BASEIMAGE").IsSet() {
		f.ArchBase = nil
	}
	i.Naming = Naming(f.ArchNaming.Value)
	for _, step := range []func() error{i.resolveName, i.resolveArch, i.resolveVersion, i.resolveTag, i.resolveRegistries} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	if _, err := i.before(); err != nil {
		return nil, err
	}
	for n, arch := range i.Arch { // every target reports bad keys, even one that builds nothing
		if n > 0 && f.ArchBase[arch.Name] == nil {
			continue
		}
		if _, err := i.On(arch); err != nil {
			return nil, err
		}
	}
	return i, nil
}

func splitEach(list ...Text) (split []Text) {
	for _, t := range list {
		for _, word := range Words(t.Value) {
			split = append(split, Text{Value: word, Origin: t.Origin})
		}
	}
	return split
}

func (i *Image) resolveArch() (err error) {
	f := &i.File
	i.DistOnly = f.Arch != nil && len(f.Arch) == 0 && len(f.Dist) > 0
	if f.Arch == nil || i.DistOnly {
		f.Arch = []Text{byDefault(DefaultArch)}
	}
	i.Listed, err = parseArch(f.Arch)
	if err != nil {
		return err
	}
	if all := i.Project.Host.Env.text("ALL_ARCH"); all.IsSet() {
		f.Arch = []Text{all}
	}
	i.Arch, err = parseArch(f.Arch)
	if err != nil {
		return err
	}
	if len(i.Arch) == 0 {
		at := append(f.Arch, Text{Origin: i.Origin})[0]
		return at.Errorf("no architecture is listed").
			Hintf("list one or more, such as amd64 and arm64; for binaries with no image, add dist")
	}
	i.ArchOrigin = f.Arch[0].Origin
	return nil
}

func parseArch(lists []Text) ([]platform.Platform, error) {
	var all []platform.Platform
	for _, name := range splitEach(lists...) {
		arch, err := platform.Parse(name.Value)
		if err != nil {
			return nil, name.Errorf("%w", err)
		}
		all = append(all, arch)
	}
	return platform.Sorted(all), nil
}

// ArchSetting names the setting that gave Arch, for a hint that asks to shorten it.
func (i *Image) ArchSetting() string {
	switch {
	case i.ArchOrigin.Line > 0:
		return "arch in " + i.ArchOrigin.String()
	case i.ArchOrigin.Variable != "":
		return i.ArchOrigin.Variable
	}
	return "the default architectures by setting arch: or ALL_ARCH"
}

// Attests reports whether attest lists kind.
func (i *Image) Attests(kind string) bool { return slices.Contains(Values(i.File.Attest), kind) }

// NeedReviewed fails while the image has a review key.
func (i *Image) NeedReviewed() error {
	items := i.File.Review
	if len(items) == 0 {
		return nil
	}
	return items[0].Errorf("%s is not published until these are settled:\n  %s", i.Name, strings.Join(Values(items), "\n  ")).
		Hintf("check each one, correct the key that it names if need be, and delete it from review")
}
