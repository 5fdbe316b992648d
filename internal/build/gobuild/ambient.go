package gobuild

import (
	"cmp"
	"go/version"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/oci/platform"
	"github.com/multimage-build/multimage/internal/sys/lists"
)

// This file decides what becomes of the variables, in the shell or stored by
// go env -w, that could change a binary. None reaches the go command. One that
// asks for another program than image.yaml describes is an error.

// A variable is a setting of the go command, with the value that asks for nothing.
type variable struct{ name, usual string }

var (
	// These choose what program is made.
	programVariables = []variable{{"CGO_ENABLED", "0"}, {"GOEXPERIMENT", ""}, {"GOFIPS140", "off"}}
	// These do so only with cgo. CC and its like are not among them: as PATH does,
	// they say where this machine has the C toolchain, which no commit can hold.
	cgoVariables = []variable{
		{"CGO_CPPFLAGS", ""},
		{"CGO_CFLAGS", "-O2 -g"}, {"CGO_CXXFLAGS", "-O2 -g"}, {"CGO_FFLAGS", "-O2 -g"}, {"CGO_LDFLAGS", "-O2 -g"},
	}
	// These do so only for their own architecture.
	levelVariables = strings.Fields("GO386 GOAMD64 GOARM GOARM64 GOMIPS GOMIPS64 GOPPC64 GORISCV64")
	// These are for work on the toolchain itself. They change a binary's bytes, and not what it does.
	toolchainVariables = strings.Fields("GO_EXTLINK_ENABLED GOCOMPILEDEBUG GOCLOBBERDEADHASH GOSSAFUNC GOSSADIR")

	// programFlags are the flags of go build that choose what program is made, each with the values that ask for nothing.
	programFlags = map[string][]string{
		"asan": {"false"}, "msan": {"false"}, "race": {"false"}, "cover": {"false"}, "linkshared": {"false"},
		"buildmode": {"default", "exe"}, "compiler": {"gc"}, "pgo": {"auto"},
		"asmflags": nil, "gcflags": nil, "ldflags": nil, "tags": nil,
		"covermode": nil, "coverpkg": nil, "modfile": nil, "overlay": nil, "toolexec": nil,
	}
)

// neutralEnv returns the host's environment with all those variables unset.
func neutralEnv(host *config.Host) config.Environ {
	env := host.GoEnv()
	for _, v := range slices.Concat(programVariables, cgoVariables) {
		env = append(env, v.name+"=")
	}
	for _, name := range slices.Concat(levelVariables, toolchainVariables) {
		env = append(env, name+"=")
	}
	return env
}

// A goFlag is one flag of the go command.
type goFlag struct{ name, value string }

func splitGOFLAGS(text string) []goFlag {
	return parseFlags(lists.Map(config.GoWords(text), config.Unquote))
}

// parseFlags reads -NAME, -NAME=VALUE and -NAME VALUE.
func parseFlags(words []string) (flags []goFlag) {
	for _, word := range words {
		name, value, hasValue := strings.Cut(strings.TrimLeft(word, "-"), "=")
		switch {
		case !strings.HasPrefix(word, "-") && len(flags) > 0:
			flags[len(flags)-1].value = word
		case hasValue:
			flags = append(flags, goFlag{name, value})
		default:
			flags = append(flags, goFlag{name, "true"})
		}
	}
	return flags
}

// flag returns the value that c gives one of the go command's flags, or "".
func (c Command) flag(name string) (value string) {
	for _, f := range slices.Concat(splitGOFLAGS(c.Settings.Get("GOFLAGS")), parseFlags(c.Flags)) {
		if f.name == name {
			value = f.value
		}
	}
	return value
}

// checkAmbient refuses what the host asks for and none of an image's commands gives.
func checkAmbient(img *config.Image, commands []Command) error {
	host := img.Project.Host
	for _, v := range programVariables {
		asked := host.GoSetting(v.name)
		given := func(c Command) bool { return includes(c.Settings.Get(v.name), asked.Value) }
		if asked.IsSet() && asked.Value != v.usual && !slices.ContainsFunc(commands, given) {
			return refuse(img, v.name, asked, "set "+v.name+" under build.env in image.yaml")
		}
	}
	for _, c := range commands {
		if err := cmp.Or(c.checkCgo(img), c.checkLevel(img, commands), c.checkGOFLAGS(img)); err != nil {
			return err
		}
	}
	return nil
}

// includes reports whether a list has each word of another.
func includes(list, other string) bool {
	words := config.Words(list)
	return !slices.ContainsFunc(config.Words(other), func(word string) bool { return !slices.Contains(words, word) })
}

// checkCgo lets image.yaml overrule a shell, whose flags are for the machine itself.
func (c Command) checkCgo(img *config.Image) error {
	if !c.hasCgo() {
		return nil
	}
	for _, v := range cgoVariables {
		asked := img.Project.Host.GoSetting(v.name)
		given := slices.ContainsFunc(c.Settings, func(entry string) bool { return strings.HasPrefix(entry, v.name+"=") })
		if asked.IsSet() && asked.Value != v.usual && !given {
			return refuse(img, v.name, asked, "set "+v.name+" under build.env or build.archEnv in image.yaml")
		}
	}
	return nil
}

// These spellings state the floating point that the level has anyway.
var plainLevels = map[string]string{"5,softfloat": "5", "6,hardfloat": "6", "7,hardfloat": "7"}

func (c Command) checkLevel(img *config.Image, commands []Command) error {
	for _, name := range levelVariables {
		asked := img.Project.Host.GoSetting(name)
		level := cmp.Or(plainLevels[asked.Value], asked.Value)
		given := func(c Command) bool { return c.Settings.Get(name) == level }
		if !asked.IsSet() || c.Settings.Get(name) == "" || slices.ContainsFunc(commands, given) {
			continue
		}
		mend := "choose an architecture that has a level, as in amd64v3 or armv6"
		if name == "GO386" || strings.HasPrefix(name, "GOMIPS") {
			mend = "set " + name + " under build.archEnv in image.yaml"
		}
		for _, p := range platform.All() {
			if p.GoLevel == name+"="+level && p.GoArch == c.Settings.Get("GOARCH") {
				mend = "the architecture " + p.Name + " gives it: name that, or list it under arch in image.yaml"
			}
		}
		return refuse(img, name, asked, mend)
	}
	return nil
}

func (c Command) checkGOFLAGS(img *config.Image) error {
	asked := img.Project.Host.GoSetting("GOFLAGS")
	for _, f := range splitGOFLAGS(asked.Value) {
		usual, matters := programFlags[f.name]
		if f == (goFlag{"mod", "vendor"}) {
			matters = passesOverVendor(c.Dir)
		}
		if !matters || slices.Contains(usual, f.value) || includes(c.flag(f.name), f.value) {
			continue
		}
		key := "build.flags"
		if f.name == "tags" || f.name == "ldflags" {
			key = "build." + f.name
		}
		asked.Value = strings.TrimSuffix("-"+f.name+"="+f.value, "=true")
		return refuse(img, "GOFLAGS", asked, "put it under "+key+" in image.yaml")
	}
	return nil
}

// passesOverVendor reports whether the module in dir is too old for the go
// command to use its vendor folder unasked.
func passesOverVendor(dir string) bool {
	if !isDir(filepath.Join(dir, "vendor")) {
		return false
	}
	data, _ := os.ReadFile(filepath.Join(dir, "go.mod"))
	file, err := modfile.ParseLax("go.mod", data, nil)
	return err == nil && (file.Go == nil || version.Compare("go"+file.Go.Version, "go1.14") < 0)
}

func refuse(img *config.Image, name string, asked config.Text, mend string) error {
	undo := "unset " + name
	if asked.Origin.Variable == "" {
		undo = "run go env -u " + name
	}
	return asked.Errorf("%s=%s asks for another binary than the settings of %s give on every machine", name, asked.Value, img.Name).
		Hintf("%s; or %s", mend, undo)
}
