package inputs

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/build/dockerbase"
	"github.com/multimage-build/multimage/internal/build/image"
	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/config/git"
	"github.com/multimage-build/multimage/internal/sys/paths"
)

// pickContext reads t's Dockerfile, and finds the files that it can read. They
// are the members of the pick's one source, sorted by name.
func (r *reader) pickContext(ctx context.Context, t *config.Target) (*dockerbase.Recipe, *pick) {
	file := t.Base.Dockerfile
	recipe, err := dockerbase.Read(t)
	if err != nil {
		failed := &pick{problem: err}
		r.addWay(&failed.finding, r.project.Abs(file.Path))
		return nil, failed
	}
	picked, err := r.picks.Get(ctx, fmt.Sprintf("context %q %q %q", file.Path, file.Context, recipe.Sources), func() (*pick, error) {
		p := &contextPicker{picker: picker{reader: r, at: t.Base.Origin, image: t.Image}}
		p.run(ctx, file, recipe.Sources)
		return p.finish(func(stray string) string {
			return fmt.Sprintf("to add %s, name it in a COPY of its own; to leave it out, list it in .dockerignore", stray)
		}), nil
	})
	if err != nil {
		return nil, &pick{problem: err}
	}
	return recipe, picked
}

// A contextPicker reads the sources of one Dockerfile.
type contextPicker struct {
	picker
	root  git.File
	files map[string]image.File
	seen  map[[2]string]bool // a folder and a pattern, which links may lead to many times
}

func (p *contextPicker) run(ctx context.Context, file *config.Dockerfile, sources []string) {
	p.addWay(&p.finding, p.project.Abs(file.Path))
	way, found := p.checkout.Resolve(p.project.Abs(file.Context))
	if !found || !way.End().Mode.IsDir() {
		p.fail(p.at.Errorf("the context %s is not a folder", file.Context).Hintf("paths are relative to the project root"))
		return
	}
	p.root = way.End()
	if !p.checkout.Holds(p.root.Path) {
		p.fail(p.at.Errorf("the context %s is outside the repository", file.Context).Hintf("an image holds only what its commit holds"))
		return
	}
	p.add(way...)
	ignored := p.readIgnoreFile(file.Path+".containerignore", file.Path+".dockerignore",
		path.Join(file.Context, ".containerignore"), path.Join(file.Context, ".dockerignore"))
	p.excludes = func(f git.File) bool { return matchesBelow(ignored, p.root.Path, f) }
	p.spares = func(f git.File) bool {
		return slices.ContainsFunc(sources, func(source string) bool {
			matched, _ := path.Match(source, p.nameOf(f))
			return matched && path.Base(source) != "*"
		})
	}
	p.files, p.seen = map[string]image.File{}, map[[2]string]bool{}
	for _, source := range sources {
		p.match(ctx, p.root, split(source), 0)
	}
	members := slices.SortedFunc(maps.Values(p.files), func(a, b image.File) int { return strings.Compare(a.Name, b.Name) })
	p.sources = []image.Source{{Members: members}}
}

func (p *contextPicker) nameOf(f git.File) string {
	name, _ := filepath.Rel(p.root.Path, f.Path)
	return filepath.ToSlash(name)
}

// match takes what the parts of a pattern name below dir. Like an engine, it
// follows links, and takes the context for the root.
func (p *contextPicker) match(ctx context.Context, f git.File, parts []string, links int) {
	visit := [2]string{f.Path, strings.Join(parts, "/")}
	if p.seen[visit] || p.excludes(f) {
		return
	}
	p.seen[visit] = true
	switch {
	case f.IsLink() && f.Present():
		p.keep(f)
		target := f.Link
		if !path.IsAbs(target) {
			target = path.Join(path.Dir(p.nameOf(f)), target)
		}
		if links < paths.MaxLinks {
			p.match(ctx, p.root, append(split(target), parts...), links+1)
		}
	case len(parts) == 0 || !f.Present():
		p.keep(f)
		if f.Mode.IsDir() {
			for _, member := range p.walk(f, p.nameOf(f), p.isGenerated(ctx, f), func(link git.File) git.File { return link }) {
				p.files[member.Name] = member
			}
		}
	case isPattern(parts[0]):
		matches := p.matches(f, parts[0])
		named := p.namesIgnored(ctx, parts[0], matches)
		for _, match := range matches {
			if len(parts) > 1 && !p.isOurs(match) && match.State != git.Ignored || p.admits(match, named) {
				p.match(ctx, match, parts[1:], links)
			}
		}
	default: // the engine says whether a missing file matters
		if next, exists := p.checkout.Stat(filepath.Join(f.Path, parts[0])); exists {
			p.match(ctx, next, parts[1:], links)
		}
	}
}

// keep takes a file, and the folders above it.
func (p *contextPicker) keep(f git.File) {
	member, present := p.take(f, p.nameOf(f))
	for present && member.Name != "." {
		p.files[member.Name] = member
		member = image.File{Name: path.Dir(member.Name), Mode: os.ModeDir | 0o755}
	}
}

func split(pattern string) []string {
	return strings.FieldsFunc(path.Clean("/"+pattern), func(r rune) bool { return r == '/' })
}
