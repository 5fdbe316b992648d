package inputs

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/multimage-build/multimage/internal/build/gobuild"
	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/config/git"
	"github.com/multimage-build/multimage/internal/sys/paths"
)

// modules are the local ones that a command can take packages from.
type modules struct {
	dirs     []string
	files    []string // that say which, and that configure the build; some may not exist
	vendored string   // modules.txt, if it exists
	leave    bool     // one of dirs is outside the work tree
}

func (m modules) hold(path string) bool {
	return slices.ContainsFunc(m.dirs, func(dir string) bool { return paths.Within(dir, path) || paths.Within(path, dir) })
}

// findModules reads go.work and go.mod for their local folders. The go command
// explains a file that is broken.
func (r *reader) findModules(ctx context.Context, command gobuild.Command) modules {
	workFile := command.Settings.Get("GOWORK")
	m, _ := r.modules.Get(context.WithoutCancel(ctx), command.Dir+"\n"+workFile, func() (modules, error) {
		var m modules
		mains, vendorIn := []string{command.Dir}, command.Dir
		if workFile != "off" {
			vendorIn = filepath.Dir(workFile)
			m.files = append(m.files, workFile)
			data, _ := os.ReadFile(workFile)
			if work, err := modfile.ParseWork(workFile, data, nil); err == nil {
				for _, use := range work.Use {
					mains = append(mains, paths.From(vendorIn, use.Path))
				}
				m.dirs = localReplacements(vendorIn, work.Replace)
			}
		}
		for _, dir := range mains {
			m.dirs = append(m.dirs, dir)
			m.files = append(m.files, filepath.Join(dir, "go.sum"))
			data, _ := os.ReadFile(filepath.Join(dir, "go.mod"))
			if mod, err := modfile.Parse("go.mod", data, nil); err == nil {
				m.dirs = append(m.dirs, localReplacements(dir, mod.Replace)...)
			}
		}
		m.vendored = filepath.Join(vendorIn, "vendor", "modules.txt")
		for _, dir := range m.dirs {
			real, err := filepath.EvalSymlinks(dir)
			if err == nil && !r.checkout.Holds(real) {
				m.leave = true // its go.mod counts if a package of it is linked, which is dirty as it is
			} else {
				m.files = append(m.files, filepath.Join(dir, "go.mod"))
			}
		}
		return m, nil
	})
	return m
}

func localReplacements(dir string, replacements []*modfile.Replace) []string {
	var dirs []string
	for _, replace := range replacements {
		if replace.New.Version == "" {
			dirs = append(dirs, paths.From(dir, replace.New.Path))
		}
	}
	return dirs
}

// besideMain names the files that affect one binary without being source: its
// profile, what a flag names, and a go.mod that would put it in another module.
func besideMain(c config.Compilation, b config.Binary, moduleDir string) []string {
	files := []string{filepath.Join(b.Dir, "default.pgo")}
	for dir := b.Dir; len(dir) > len(moduleDir); dir = filepath.Dir(dir) {
		files = append(files, filepath.Join(dir, "go.mod"))
	}
	for _, flag := range c.Build.Flags {
		name, value, _ := strings.Cut(strings.TrimLeft(flag, "-"), "=")
		if slices.Contains([]string{"pgo", "modfile", "overlay"}, name) {
			files = append(files, paths.From(moduleDir, value))
		}
	}
	return files
}

// addLostWorkspaces adds each go.work of the commit above a module that might
// have used it, were it as the commit has it.
func (r *reader) addLostWorkspaces(found *finding, dir string) {
	for ; r.checkout.Holds(dir); dir = filepath.Dir(dir) {
		if work, exists := r.checkout.Stat(filepath.Join(dir, "go.work")); exists && work.State != git.Ignored {
			found.add(work) // a new one hides those above it
			return
		}
		if dir == r.checkout.Top {
			return
		}
	}
}
