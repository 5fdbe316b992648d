package attest

import (
	"cmp"
	"context"
	"debug/buildinfo"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/build/disk"
)

// A Program is a Go binary in the image.
type Program struct {
	Path   string // in the image
	Digest v1.Hash
	Info   *debug.BuildInfo
}

// ReadProgram reads the binary in file, which the image has at path.
func ReadProgram(ctx context.Context, file, path string) (Program, error) {
	info, err := buildinfo.ReadFile(file)
	if err != nil {
		return Program{}, fmt.Errorf("reading the build information of %s: %w", path, err)
	}
	sum, err := disk.SumOf(ctx, file)
	return Program{Path: path, Digest: sum.Digest, Info: info}, err
}

// A module is code that was linked in. One from a folder has no version.
type module struct{ path, version, sum string }

const stdlib = "stdlib"

func compareModules(a, b module) int {
	return cmp.Or(cmp.Compare(a.path, b.path), cmp.Compare(a.version, b.version), cmp.Compare(b.sum, a.sum))
}

// dependencies returns what p links besides its own module. A replaced module
// is listed as its replacement, which is the code that runs; if that is a
// folder, whose path is the machine's, it keeps its name and loses its version.
func (p Program) dependencies() []module {
	release, _, _ := strings.Cut(strings.Replace(p.Info.GoVersion, "-X:", " ", 1), " ") // experiments follow
	list := []module{{path: stdlib, version: release}}
	for _, dep := range p.Info.Deps {
		used := cmp.Or(dep.Replace, dep)
		if !hasVersion(used) {
			list = append(list, module{path: dep.Path})
		} else {
			list = append(list, module{used.Path, used.Version, used.Sum})
		}
	}
	return distinct(list)
}

func hasVersion(m *debug.Module) bool { return m.Version != "" && m.Version != "(devel)" }

// distinct sorts list and keeps each version once. A vendored copy has no sum,
// so it gives way to one that has.
func distinct(list []module) []module {
	slices.SortFunc(list, compareModules)
	return slices.CompactFunc(list, func(a, b module) bool { return a.purl() == b.purl() })
}

// dependencies returns what any of the programs links.
func (s Subject) dependencies() (list []module) {
	for _, p := range s.Programs {
		list = append(list, p.dependencies()...)
	}
	return distinct(list)
}

// plainSettings are the build settings that are words or numbers. The others,
// such as -ldflags and CGO_CFLAGS, are free text that may hold a path or a secret.
var plainSettings = strings.Fields(`-asan -buildmode -compiler -cover -msan -race -tags -trimpath CGO_ENABLED DefaultGODEBUG
	GO386 GOAMD64 GOARCH GOARM GOARM64 GOEXPERIMENT GOFIPS140 GOMIPS GOMIPS64 GOOS GOPPC64 GORISCV64`)

func (p Program) settings() map[string]string {
	settings := map[string]string{}
	for _, s := range p.Info.Settings {
		if slices.Contains(plainSettings, s.Key) {
			settings[s.Key] = s.Value
		}
	}
	return settings
}
