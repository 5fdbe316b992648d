package diff

import (
	"debug/buildinfo"
	"debug/elf"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/sys/lists"
)

// A program is a Go binary.
type program struct {
	*buildinfo.BuildInfo
	symbols string // what a debugger would find
	linking string
}

// readProgram returns nil for any other file.
func readProgram(file io.ReaderAt) *program {
	info, err := buildinfo.Read(file)
	if err != nil {
		return nil
	}
	sections, err := elf.NewFile(file)
	if err != nil {
		return nil
	}
	p := &program{BuildInfo: info, symbols: "stripped", linking: "static"}
	if sections.Section(".interp") != nil {
		p.linking = "dynamic"
	}
	switch {
	case sections.Section(".debug_info") != nil || sections.Section(".zdebug_info") != nil:
		p.symbols = "with debug information"
	case sections.Section(".symtab") != nil:
		p.symbols = "symbol table only"
	}
	return p
}

// settings returns the build settings, each in one spelling.
func (p *program) settings() map[string]string {
	settings := map[string]string{}
	for _, s := range p.Settings {
		settings[s.Key] = s.Value
	}
	settings["-tags"] = asSet(config.Words(settings["-tags"]))
	if profile := settings["-pgo"]; profile != "" {
		settings["-pgo"] = path.Base(profile)
	}
	if settings["-gcflags"] == "all=-dwarf=false" { // it only saves work where the linker strips
		delete(settings, "-gcflags")
	}
	return settings
}

// unnamedPackage is the main package of a program that was built from a list of files.
const unnamedPackage = "command-line-arguments"

// programs compares how two programs were built. name is the path of ours.
func (c *comparison) programs(name string, theirs, ours *program) {
	if theirs.Path == unnamedPackage || theirs.Path == "" {
		c.uncheck(name + ": the published program does not record its main package")
	} else {
		c.differ(Programs, name, "main package", theirs.Path, ours.Path)
	}
	c.differ(Programs, name, "symbols", theirs.symbols, ours.symbols)
	c.differ(Programs, name, "linking", theirs.linking, ours.linking)
	c.expect(Programs, name, "Go", theirs.GoVersion, ours.GoVersion)
	c.expect(Programs, name, "module version", theirs.Main.Version, ours.Main.Version)
	if len(theirs.Settings) == 0 {
		c.uncheck(name + ": the published program does not record its build settings")
		return
	}
	theirSettings, ourSettings := theirs.settings(), ours.settings()
	for _, key := range keysOf(theirSettings, ourSettings) {
		their, our := theirSettings[key], ourSettings[key]
		switch {
		case key == "-ldflags" || strings.HasPrefix(key, "vcs"):
		case key == "-trimpath" || key == "DefaultGODEBUG": // the one hides the builder's paths; the other follows the version of Go
			c.expect(Programs, name, key, their, our)
		case (their == "" || our == "") && isSometimesRecorded(key):
		default:
			c.differ(Programs, name, key, their, our)
		}
	}
	ourFlags, known := c.linkerFlags[name]
	switch {
	case !known:
	case theirSettings["-trimpath"] != "" && theirSettings["-ldflags"] == "":
		c.uncheck(name + ": the published program does not record its linker flags, so what -X sets is not compared")
	default:
		c.differ(Programs, name, "variables set with -X", stamped(theirSettings["-ldflags"]), stamped(ourFlags))
	}
}

// isSometimesRecorded reports whether -trimpath, or an older go command, leaves a setting out.
func isSometimesRecorded(key string) bool {
	return strings.HasPrefix(key, "CGO_") && key != "CGO_ENABLED" ||
		slices.Contains([]string{"-buildmode", "GOAMD64", "GOARM64", "GOPPC64", "GORISCV64"}, key)
}

var stamp = regexp.MustCompile(`(?:^|[\s'"])--?X[=\s]+['"]?([^=\s]+)=`)

// stamped names the variables that linker flags set. Their values are versions and times, or secrets.
func stamped(ldflags string) string {
	return asSet(lists.Map(stamp.FindAllStringSubmatch(ldflags, -1), func(match []string) string { return match[1] }))
}
