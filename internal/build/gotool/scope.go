package gotool

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/sys/paths"
	"github.com/multimage-build/multimage/internal/sys/proc"
)

// A scope is a directory tree inside one module, with one set of build tags and flags.
type scope struct {
	dir         string
	tags, flags []string
}

func (s scope) tagsFlag() string { return "-tags=" + strings.Join(s.tags, ",") }

// args has the flags last, since whatever follows -args is the test's.
func (s scope) args(verb string) []string {
	if len(s.tags) == 0 {
		return append([]string{verb, "./..."}, s.flags...)
	}
	return append([]string{verb, s.tagsFlag(), "./..."}, s.flags...)
}

// withFlags adds the tags among flags to the scope's, which a second -tags would replace.
func (s scope) withFlags(flags []string) scope {
	for i := 0; i < len(flags); i++ {
		name, value, hasValue := strings.Cut(flags[i], "=")
		switch {
		case name != "-tags" && name != "--tags" || slices.Contains(s.flags, "-args"):
			s.flags = append(s.flags, flags[i])
			continue
		case !hasValue && i+1 < len(flags):
			i++
			value = flags[i]
		}
		s.tags = slices.Concat(s.tags, config.Words(value))
	}
	return s
}

func including(scopes []scope, s scope) []scope {
	same := func(other scope) bool { return other.dir == s.dir && slices.Equal(other.args(""), s.args("")) }
	if slices.ContainsFunc(scopes, same) {
		return scopes
	}
	return append(scopes, s)
}

// imageScopes returns the project's root, if it is in a module, and the modules that hold binaries.
func imageScopes(p *config.Project, forTests bool) (scopes []scope, _ error) {
	images, err := p.ImagesOrDefaults()
	if err != nil {
		return nil, err
	}
	rootModule, _ := config.Module(p.Root)
	var atRoot []scope // for a root that holds no binary
	for _, img := range images {
		t, err := img.On(img.Arch[0])
		if err != nil {
			return nil, err
		}
		var flags []string
		if forTests {
			flags, err = img.TestFlags()
			if err != nil {
				return nil, err
			}
		}
		atRoot = including(atRoot, scope{dir: p.Root, tags: config.Words(p.Host.Env.Get("BUILD_TAGS"))}.withFlags(flags))
		for _, binary := range t.Binaries {
			dir, _ := config.Module(binary.Dir)
			if dir == rootModule {
				dir = p.Root
			}
			if dir != "" {
				scopes = including(scopes, scope{dir: dir, tags: t.Build.Tags}.withFlags(flags))
			}
		}
	}
	if len(scopes) == 0 || rootModule != "" && !hasDir(scopes, p.Root) {
		scopes = append(atRoot, scopes...)
	}
	return scopes, nil
}

func hasDir(scopes []scope, dir string) bool {
	return slices.ContainsFunc(scopes, func(s scope) bool { return s.dir == dir })
}

// otherScopes returns the modules with tests that scopes lack. Each takes the settings of the first scope's folder.
func (t Tool) otherScopes(ctx context.Context, scopes []scope) (others []scope, _ error) {
	modules, err := modulesWithTests(t.Project.Root)
	if err != nil {
		return nil, err
	}
	for _, dir := range modules {
		if hasDir(scopes, dir) {
			continue
		}
		for _, s := range scopes {
			if s.dir != scopes[0].dir {
				continue
			}
			s.dir = dir
			if filepath.Base(dir) == "magefiles" {
				s.tags = slices.Concat(s.tags, []string{"mage"})
			}
			if t.hasPackages(ctx, s) {
				others = append(others, s)
			}
		}
	}
	return others, nil
}

// hasPackages is false if build tags leave out every file, which go test takes for a failure.
func (t Tool) hasPackages(ctx context.Context, s scope) bool {
	listed, err := proc.Output(ctx, proc.Command(ctx, s.dir, t.env(s), "go", "list", "-find", s.tagsFlag(), "./..."))
	return err != nil || strings.TrimSpace(listed) != "" // go test explains an error
}

// modulesWithTests returns the roots of those below root.
func modulesWithTests(root string) (modules []string, _ error) {
	err := filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil: // a folder that cannot be read is no part of the project
			return filepath.SkipDir
		case entry.IsDir() && name != root && isForeign(name):
			return filepath.SkipDir
		case strings.HasSuffix(name, "_test.go"):
			module := paths.FindUp(filepath.Dir(name), "go.mod")
			if module != root && paths.Within(root, module) && !slices.Contains(modules, module) {
				modules = append(modules, module)
			}
		}
		return nil
	})
	return modules, err
}

var foreignFolders = []string{"vendor", "testdata", "node_modules"}

// isForeign reports whether a folder is one that the go command passes over, or holds
// other people's code: a package manager's, a module cache's or another repository's.
func isForeign(dir string) bool {
	name := filepath.Base(dir)
	if name[0] == '.' || name[0] == '_' || strings.Contains(name, "@v") || slices.Contains(foreignFolders, name) {
		return true
	}
	_, err := os.Lstat(filepath.Join(dir, ".git"))
	return err == nil
}
