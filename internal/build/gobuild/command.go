package gobuild

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/sys/paths"
	"github.com/multimage-build/multimage/internal/sys/proc"
)

// A Command is how the go command is run for a binary, apart from running it.
type Command struct {
	Dir      string         // the module's root
	Settings config.Environ // the variables that decide the result
	Flags    []string       // for go build and go list
	ambient  config.Environ
}

// NewCommand returns the command that compiles t's packages in the module at
// dir. Whatever would change the binary is set here, so that nothing left in a
// shell can make one machine's digests differ from another's.
func NewCommand(t *config.Target, goos, dir string) (Command, error) {
	c := Command{Dir: dir, ambient: neutralEnv(t.Project.Host), Settings: config.Environ{
		"GOOS=" + goos, "GOARCH=" + t.Platform.GoArch, "CGO_ENABLED=0", "GO111MODULE=on", "GOWORK=" + Workspace(t.Project, dir),
		"GOFIPS140=off", "GOFLAGS=-buildvcs=false", // not empty, or a packager's default in GOROOT would apply
	}}
	if slices.Contains(splitGOFLAGS(t.Project.Host.GoSetting("GOFLAGS").Value), goFlag{"modcacherw", "true"}) {
		c.Settings = append(c.Settings, "GOFLAGS=-buildvcs=false -modcacherw") // it says only how downloads are stored
	}
	if t.Platform.GoLevel != "" {
		c.Settings = append(c.Settings, t.Platform.GoLevel)
	}
	if t.Build.Toolchain != "" {
		c.Settings = append(c.Settings, "GOTOOLCHAIN="+t.Build.Toolchain)
	}
	c.Settings = append(c.Settings, config.Strings(t.Build.Env)...)
	if !c.hasCgo() { // the go command would refuse a relative path even so
		c.ambient = c.ambient.With("CC=", "CXX=", "FC=", "PKG_CONFIG=")
	}

	ldflags, err := linkerFlags(t.Build)
	c.Flags = []string{"-trimpath", "-buildvcs=false", "-ldflags=" + ldflags}
	if len(t.Build.Tags) > 0 {
		c.Flags = append(c.Flags, "-tags="+strings.Join(t.Build.Tags, ","))
	}
	if slices.Contains(strings.Fields(t.Build.LDFlags.Value), "-w") {
		// The linker would drop the debug information, so it is never made.
		c.Flags = append(c.Flags, "-gcflags=all=-dwarf=false")
	}
	c.Flags = append(c.Flags, t.Build.Flags...)
	return c, err
}

// command returns the go command with c's directory and environment, plus extra variables.
func (c Command) command(ctx context.Context, extra []string, args ...string) *exec.Cmd {
	// PWD keeps the go command from seeing the module through a symlink.
	env := c.ambient.With(c.Settings...).With("PWD=" + c.Dir).With(extra...)
	return proc.Command(ctx, c.Dir, env, "go", args...)
}

// linkerFlags adds vars to ldflags. The go command splits the result at
// spaces, and knows quotes but no escapes.
func linkerFlags(b config.Build) (string, error) {
	flags := b.LDFlags.Value
	for _, v := range b.Vars {
		quote := "'"
		text := v.String()
		switch {
		case !strings.ContainsAny(text, " \t\r\n"):
			quote = ""
		case strings.Contains(text, "'") && strings.Contains(text, `"`):
			return "", v.Errorf("the value of %s has spaces and both kinds of quote", v.Name).
				Hintf("the go command cannot pass that to the linker; use one kind")
		case strings.Contains(text, "'"):
			quote = `"`
		}
		flags += " -X " + quote + text + quote
	}
	return strings.TrimSpace(flags), nil
}

// Workspace returns the value of GOWORK for the module at dir. A go.work counts
// only if it is part of the commit, and uses the module.
func Workspace(p *config.Project, dir string) string {
	if chosen := p.Host.Env.Get("GOWORK"); chosen != "" && chosen != "auto" {
		return chosen
	}
	top := paths.FindUp(dir, "go.work")
	path := filepath.Join(top, "go.work")
	if top == "" || len(top) < len(p.Git.Top) || p.Ignores(path) {
		return "off"
	}
	data, _ := os.ReadFile(path)
	work, err := modfile.ParseWork(path, data, nil)
	isModule := func(u *modfile.Use) bool { return u.Path == dir || filepath.Join(top, u.Path) == dir }
	if err != nil || slices.ContainsFunc(work.Use, isModule) {
		return path // the go command explains a broken file
	}
	return "off"
}
