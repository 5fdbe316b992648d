package config

import (
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/oci/platform"
)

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
