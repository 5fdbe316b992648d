package dockerfile

import (
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/adopt/dryrun"
	"github.com/multimage-build/multimage/internal/adopt/fact"
	"github.com/multimage-build/multimage/internal/config"
)

// A source is what the packages of a program's own module ask for. Paths are absolute.
type source struct {
	packages   []string // their folders
	embedded   []string // patterns
	absent     []string // packages and embedded files that the commit lacks
	needsCgo   bool     // a package calls C
	usesOthers bool     // a package imports one of another module
}

// readSource follows a program's imports through its module.
func (c *converter) readSource(ctx context.Context, p *fact.Program) (s source) {
	main := path.Join(c.machine.Root, p.Main)
	moduleDir, modulePath := config.Module(filepath.FromSlash(main))
	linux := config.BuildContext("linux", "amd64", p.Tags)
	linux.CgoEnabled = true
	s.packages = []string{main}
	for i := 0; i < len(s.packages); i++ {
		dir := s.packages[i]
		pkg, _ := linux.ImportDir(filepath.FromSlash(dir), 0) // the compiler reports what is wrong in it
		if pkg.Name == "" && len(pkg.IgnoredGoFiles) == 0 && !c.mayImport(filepath.ToSlash(moduleDir), dryrun.ImportPath(dir)) {
			s.absent = append(s.absent, dir)
		}
		for _, imported := range pkg.Imports {
			rest, isOwn := dryrun.Below(modulePath, imported)
			if folder := path.Join(filepath.ToSlash(moduleDir), rest); isOwn && !slices.Contains(s.packages, folder) {
				s.packages = append(s.packages, folder)
			}
			s.usesOthers = s.usesOthers || !isOwn && strings.Contains(imported, ".")
			s.needsCgo = s.needsCgo || bindsC.MatchString(imported)
		}
		s.needsCgo = s.needsCgo || len(pkg.CgoFiles) > 0
		for _, pattern := range pkg.EmbedPatterns {
			s.embedded = append(s.embedded, path.Join(dir, strings.TrimPrefix(pattern, "all:")))
		}
	}
	for _, pattern := range s.embedded {
		if c.isAbsent(ctx, pattern) {
			s.absent = append(s.absent, pattern)
		}
	}
	return s
}

func (c *converter) ignores(ctx context.Context, name string) bool {
	return c.project.Ignores(ctx, c.machine.Rel(name))
}

// isAbsent reports whether the commit has nothing for a pattern of go:embed, or only a stand-in for what git ignores.
func (c *converter) isAbsent(ctx context.Context, pattern string) bool {
	committed := c.machine.NewDisk(nil)
	pattern = strings.TrimSuffix(strings.TrimRight(pattern, "*"), "/")
	matches := committed.Glob(pattern)
	if matches == nil {
		return committed.Glob(pattern+"*") == nil
	}
	return committed.IsDir(matches[0]) && len(committed.List(matches[0])) <= 2 && c.ignores(ctx, matches[0]+"/generated.js")
}
