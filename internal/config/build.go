package config

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/multimage-build/multimage/internal/oci/platform"
	"github.com/multimage-build/multimage/internal/sys/lists"
)

// Build says how to compile a target's binaries.
type Build struct {
	Toolchain string // "" for the one that is installed
	LDFlags   Text
	Tags      []string
	Flags     []string
	Env       []Pair
	Vars      []Pair
}

var toolchainPattern = regexp.MustCompile(`^go1\.\d+(\.\d+|rc\d+)$`)

// platformVariables are set from the architecture alone, so that an image is
// what its platform says.
var platformVariables = []string{"GOOS", "GOARCH", "GOAMD64", "GOARM", "GOARM64", "GOPPC64", "GORISCV64"}

// ownFlags maps a flag of go build that would clash with ours to its key.
var ownFlags = map[string]string{"ldflags": "build.ldflags", "tags": "build.tags", "o": "binaries", "C": "binaries", "n": "the plan target"}

func (i *Image) build(x *substituter, arch platform.Platform) Build {
	keys := i.File.Build
	b := Build{
		LDFlags: x.strict(keys.LDFlags),
		Tags:    Values(i.BuildTags),
		Flags:   Values(lists.Map(keys.Flags, x.strict)),
		Vars:    x.pairs(keys.Vars, x.strict),
	}
	if keys.Go.Value != "" {
		b.Toolchain = "go" + strings.TrimPrefix(strings.ToLower(keys.Go.Value), "go")
		if !toolchainPattern.MatchString(b.Toolchain) {
			x.fail(keys.Go.Errorf("%q is not a Go release", keys.Go.Value).Hintf("give all three numbers, as in go1.26.8"))
		}
	}
	for n, flag := range keys.Flags {
		if !strings.HasPrefix(flag.Value, "-") && (n == 0 || strings.Contains(keys.Flags[n-1].Value, "=")) {
			x.fail(flag.Errorf("%q is not a flag", flag.Value).Hintf("write each as -NAME or -NAME=VALUE"))
		}
		name, _, _ := strings.Cut(strings.TrimLeft(flag.Value, "-"), "=")
		if key, ok := ownFlags[name]; ok && strings.HasPrefix(flag.Value, "-") {
			x.fail(flag.Errorf("build.flags cannot hold -%s", name).Hintf("use %s", key))
		}
	}
	env := TextMap{}
	maps.Copy(env, keys.Env)
	maps.Copy(env, keys.ArchEnv[arch.Name])
	b.Env = x.pairs(env, x.strict)
	for n, pair := range b.Env {
		if pair.Name == "CGO_ENABLED" { // the go command would take any other word for its default
			on, err := strconv.ParseBool(pair.Value)
			switch {
			case err != nil:
				x.fail(pair.Errorf("CGO_ENABLED cannot be %q", pair.Value).Hintf("write 1 or 0"))
			case on:
				b.Env[n].Value = "1"
			default:
				b.Env[n].Value = "0"
			}
		}
		if slices.Contains(platformVariables, pair.Name) {
			x.fail(pair.Errorf("%s would make the binary differ from its image's platform", pair.Name).
				Hintf("choose the level in arch, as in amd64v3 or armv6"))
		}
	}
	return b
}
