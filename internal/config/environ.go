package config

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/console"
	"github.com/multimage-build/multimage/internal/sys/proc"
)

// An Environ is a list of NAME=VALUE, as os.Environ gives it.
type Environ []string

// Get returns a variable's value. An empty variable is unset.
func (e Environ) Get(name string) string {
	value, _ := e.Lookup(name)
	return value
}

// Lookup is Get that tells an empty variable from one that is not there.
func (e Environ) Lookup(name string) (value string, set bool) {
	value, set = proc.LookupEnv(e, name)
	return strings.TrimSpace(value), set
}

// With returns a copy of e in which entries win.
func (e Environ) With(entries ...string) Environ { return slices.Concat(e, entries) }

func (e Environ) text(name string) Text {
	if value := e.Get(name); value != "" {
		return Text{Value: value, Origin: Origin{Variable: name}}
	}
	return Text{}
}

func (e Environ) yes(name string) (bool, error) {
	t := e.text(name)
	switch strings.ToLower(t.Value) {
	case "yes", "y", "true", "1":
		return true, nil
	case "", "no", "n", "false", "0":
		return false, nil
	default:
		return false, t.Errorf("%q is neither yes nor no", t.Value).Hintf("set %s=yes, or unset it", name)
	}
}

// Console returns what the environment asks of the output.
func (e Environ) Console() console.Options {
	ci := !slices.Contains([]string{"", "0", "false"}, strings.ToLower(e.Get("CI")))
	return console.Options{NoColor: e.Get("NO_COLOR") != "", Plain: ci || e.Get("TERM") == "dumb", Unattended: ci}
}

func (e Environ) home() string { return cmp.Or(e.Get("HOME"), e.Get("USERPROFILE")) }

// DockerConfig returns the folder of Docker's settings, or "" if there is no home.
func (e Environ) DockerConfig() string {
	return cmp.Or(e.Get("DOCKER_CONFIG"), under(e.home(), ".docker"))
}

// A userFolder says where each system keeps one kind of a user's files.
type userFolder struct{ windowsVariable, belowLibrary, xdgVariable, belowHome string }

var (
	userSettings = userFolder{"AppData", "Application Support", "XDG_CONFIG_HOME", ".config"}
	userCaches   = userFolder{"LocalAppData", "Caches", "XDG_CACHE_HOME", ".cache"}
)

// folder is os.UserConfigDir or os.UserCacheDir for e, on the system goos.
func (e Environ) folder(goos string, f userFolder) string {
	switch goos {
	case "windows":
		return e.Get(f.windowsVariable)
	case "darwin":
		return under(e.home(), "Library", f.belowLibrary)
	}
	return cmp.Or(e.Get(f.xdgVariable), under(e.home(), f.belowHome))
}

// under returns a path below dir, or "" if dir is unknown.
func under(dir string, parts ...string) string {
	if dir == "" {
		return ""
	}
	return filepath.Join(append([]string{dir}, parts...)...)
}
