package config

import (
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/oci/platform"
	"github.com/multimage-build/multimage/internal/sys/lists"
)

// DefaultArch is wanted where nothing says otherwise.
const DefaultArch = "amd64 arm64"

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

// ArchFor returns the least demanding level of goarch that an image lists, or
// else goarch itself.
func (p *Project) ArchFor(goarch string) string {
	for _, arch := range platform.All() {
		if arch.GoArch == goarch && slices.ContainsFunc(p.Images, func(i *Image) bool { return slices.Contains(i.Arch, arch) }) {
			return arch.Name
		}
	}
	return goarch
}

// Narrowed returns the architecture that GOARCH names, or "" for all.
func (p *Project) Narrowed() (string, error) {
	goarch := p.Host.Env.text("GOARCH")
	if !goarch.IsSet() {
		return "", nil
	}
	arch, err := platform.Parse(goarch.Value)
	if err != nil {
		return "", goarch.Errorf("%w", err)
	}
	// GOARCH=arm means armv6 in a project that has no other arm.
	var levels []platform.Platform
	for _, image := range p.Images {
		levels = append(levels, lists.Filter(image.Arch, func(a platform.Platform) bool { return a.GoArch == arch.Name })...)
	}
	for _, level := range levels { // GOARM=6 chooses among them
		if name, value, _ := strings.Cut(level.GoLevel, "="); value != "" && p.Host.GoSetting(name).Value == value {
			return level.Name, nil
		}
	}
	if len(levels) > 0 && !slices.Contains(levels, arch) {
		arch = platform.Sorted(levels)[0]
	}
	return arch.Name, nil
}

// Targets returns each image on each of its architectures. Given one
// architecture, it returns the images that list it; if none does, all of them,
// as Make's pattern rules would.
func (p *Project) Targets(arch string) ([]*Target, error) {
	images := lists.Filter(p.Images, func(i *Image) bool { return !i.DistOnly })
	wanted := func(i *Image) []platform.Platform { return i.Arch }
	if arch != "" {
		one, err := platform.Parse(arch)
		if err != nil {
			return nil, err
		}
		if listing := lists.Filter(images, func(i *Image) bool { return slices.Contains(i.Arch, one) }); len(listing) > 0 {
			images = listing
		}
		wanted = func(*Image) []platform.Platform { return []platform.Platform{one} }
	}
	var targets []*Target
	for _, image := range images {
		for _, arch := range wanted(image) {
			target, err := image.On(arch)
			if err != nil {
				return nil, err
			}
			targets = append(targets, target)
		}
	}
	return targets, nil
}
