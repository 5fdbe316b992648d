package config

import (
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/oci/platform"
)

func systemCalled(name string) string {
	if strings.EqualFold(name, "macos") {
		return "darwin"
	}
	return strings.ToLower(name)
}

// desktops lists the architectures of the systems that have only a few.
var desktops = map[string][]string{"darwin": {"amd64", "arm64"}, "windows": {"amd64", "arm64", "386"}}

// DistCompilations returns what the dist target builds: the images that have the
// dist key or, if none does, all of them for the usual systems.
func (p *Project) DistCompilations() (list []Compilation, _ error) {
	chosen := slices.ContainsFunc(p.Images, func(i *Image) bool { return len(i.File.Dist) > 0 })
	for _, i := range p.Images {
		pairs := i.File.Dist
		if pairs == nil && !chosen {
			for _, arch := range i.Arch {
				pairs = append(pairs, byDefault("linux/"+arch.Name))
			}
			pairs = append(pairs, byDefault("darwin/amd64 darwin/arm64 windows/amd64 windows/arm64"))
		}
		for _, pair := range splitEach(pairs...) {
			c, err := i.distCompilation(pair)
			if err != nil {
				return nil, err
			}
			if len(c.Binaries) > 0 {
				list = append(list, c)
			}
		}
	}
	return list, nil
}

func (i *Image) distCompilation(pair Text) (Compilation, error) {
	system, name, ok := strings.Cut(strings.ToLower(pair.Value), "/")
	if !ok {
		return Compilation{}, pair.Errorf("dist: %q is not OS/ARCH", pair.Value).
			Hintf("write it like linux/amd64, darwin/arm64 or windows/amd64")
	}
	goos := Text{Value: systemCalled(system), Origin: pair.Origin}
	if err := checkSystem(goos); err != nil {
		return Compilation{}, err
	}
	arch, err := platform.Parse(name)
	if err != nil {
		return Compilation{}, pair.Errorf("dist: %w", err)
	}
	if ports, few := desktops[goos.Value]; few && !slices.Contains(ports, arch.GoArch) {
		return Compilation{}, pair.Errorf("dist: Go has no port to %s/%s", goos.Value, arch.GoArch).
			Hintf("%s has %s", goos.Value, strings.Join(ports, ", "))
	}
	c, err := i.onSystem(goos.Value, arch)
	c.Dist = pair
	return c, err
}

// Distributes reports whether the image says anything of dist.
func (i *Image) Distributes() bool {
	return len(i.File.Dist) > 0 || i.File.DistName.IsSet() || i.File.DistArchive != nil
}
