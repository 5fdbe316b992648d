package config

import (
	"cmp"
	"runtime"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/oci/platform"
	"github.com/multimage-build/multimage/internal/sys/lists"
)

// A Compilation is a target's binaries for one system.
type Compilation struct {
	*Target
	GOOS string
	Dist Text // the entry of dist that asks for them, if they are for people to download
}

// System returns OS/ARCH.
func (c Compilation) System() string { return c.GOOS + "/" + c.Platform.Name }

var systems = strings.Fields("aix android darwin dragonfly freebsd illumos linux netbsd openbsd plan9 solaris windows")

func checkSystem(goos Text) error {
	if slices.Contains(systems, goos.Value) {
		return nil
	}
	return goos.Errorf("unknown system %q", goos.Value).Hintf("did you mean %s?", fault.Nearest(goos.Value, systems))
}

func (i *Image) onSystem(goos string, arch platform.Platform) (Compilation, error) {
	t, err := i.On(arch)
	if goos != "linux" { // the image's C compiler makes Linux programs
		t.Build.Env = slices.DeleteFunc(t.Build.Env, func(v Pair) bool {
			return v.Name == "CC" || v.Name == "CXX" || strings.HasPrefix(v.Name, "CGO_")
		})
	}
	return Compilation{Target: t, GOOS: goos}, err
}

// ImageCompilations returns what building the images takes, on every architecture or only on arch.
func (p *Project) ImageCompilations(arch string) ([]Compilation, error) {
	return p.compilations(arch, "linux")
}

func (p *Project) compilations(arch, goos string) ([]Compilation, error) {
	targets, err := p.Targets(arch)
	return lists.Map(targets, func(t *Target) Compilation { return Compilation{Target: t, GOOS: goos} }), err
}

// BuildCompilations returns what the build target compiles. An entry with no
// image is compiled for this machine, unless GOOS or arch says otherwise.
func (p *Project) BuildCompilations(arch string) ([]Compilation, error) {
	if err := checkSystem(p.GOOS); err != nil {
		return nil, err
	}
	list, err := p.compilations(arch, p.GOOS.Value)
	if err != nil {
		return nil, err
	}
	for _, i := range p.Images {
		if !i.DistOnly {
			continue
		}
		own, err := platform.Parse(cmp.Or(arch, runtime.GOARCH))
		if err != nil {
			return nil, err
		}
		c, err := i.onSystem(cmp.Or(p.Host.Env.Get("GOOS"), runtime.GOOS), own)
		if err != nil {
			return nil, err
		}
		list = append(list, c)
	}
	return list, nil
}

// Compilations returns one for each of the image's Listed architectures, then for
// each other that is wanted, and then those of more that are the image's.
func (i *Image) Compilations(more []Compilation) ([]Compilation, error) {
	var wanted []Compilation
	for _, arch := range slices.Concat(i.Listed, i.Arch) {
		t, err := i.On(arch)
		if err != nil {
			return nil, err
		}
		wanted = append(wanted, Compilation{Target: t, GOOS: "linux"})
	}
	for _, c := range more {
		if c.Folder == i.Folder {
			t := *c.Target // it keeps its settings, which differ from system to system
			t.Image, c.Target = i, &t
			wanted = append(wanted, c)
		}
	}
	var list []Compilation
	for _, c := range wanted {
		at := slices.IndexFunc(list, func(other Compilation) bool { return other.System() == c.System() })
		if at < 0 {
			list = append(list, c)
		} else {
			list[at].Dist = c.Dist
		}
	}
	return list, nil
}
