package inputs

import (
	"cmp"
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/build/image"
	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/config/git"
	"github.com/multimage-build/multimage/internal/fault"
)

const maxFiles = 250_000 // in one from:, or one Dockerfile's context

// A pick is what one from:, or one Dockerfile, takes from the checkout.
type pick struct {
	finding
	sources []image.Source
	leftOut []string // dot files that git ignores
	problem error    // why it cannot go into an image
}

// A picker holds the rules for a folder that is copied, which are the same for
// from: and for a Dockerfile. The folder gives what the commit holds, and new
// files that git does not ignore. An ignored file may be a secret or a build's
// product, so it goes in only if it is named, and is an error unless something
// says to leave it out.
type picker struct {
	*reader
	pick
	at       config.Origin
	image    *config.Image
	excludes func(git.File) bool // whether git ignores the file or not
	spares   func(git.File) bool // an ignored file that is not to be complained of
	strays   []string
}

func (p *picker) fail(err error) { p.problem = cmp.Or(p.problem, err) }

// admits reports whether a file in a folder, or a match of a pattern, is taken.
// named says that the folder or the pattern stands for generated files.
func (p *picker) admits(f git.File, named bool) bool {
	switch {
	case p.isOurs(f) || p.excludes(f):
		return false
	case f.State != git.Ignored:
		return true
	case isDotFile(f):
		p.leftOut = append(p.leftOut, p.project.Rel(f.Path))
		return false
	case !named && p.isStray(f):
		p.strays = append(p.strays, p.project.Rel(f.Path))
	}
	return named
}

// isOurs reports whether f changes with every commit or build.
func (p *picker) isOurs(f git.File) bool {
	if f.InCommit() {
		return false
	}
	return filepath.Base(f.Path) == ".git" || isMagesOwn(f) || slices.Contains(p.image.OutputFolders(), f.Path)
}

func isDotFile(f git.File) bool { return strings.HasPrefix(filepath.Base(f.Path), ".") }

// isStray reports whether nothing accounts for an ignored file, or for one in an ignored folder.
func (p *picker) isStray(f git.File) bool {
	if isDotFile(f) || p.excludes(f) || p.spares(f) {
		return false
	}
	return !f.Mode.IsDir() || slices.ContainsFunc(p.list(f.Path), p.isStray)
}

// isGenerated reports whether git ignores a folder, or whatever is put in it. It
// may have a committed placeholder all the same, such as a .gitkeep.
func (r *reader) isGenerated(ctx context.Context, dir git.File) bool {
	if dir.State == git.Ignored {
		return true
	}
	inside := r.list(dir.Path)
	if !onlyGenerated(inside) || !slices.ContainsFunc(inside, func(f git.File) bool { return f.State == git.Ignored }) {
		return false
	}
	anything := filepath.Join(dir.Path, "any name at all")
	rules, _ := r.checkout.Rules(ctx, anything) // with no answer, its files are refused
	return rules[anything].Ignores
}

// namesIgnored reports whether the last part of a pattern stands for the ignored
// files among its matches. A bare * says no more than their folder does.
func (r *reader) namesIgnored(ctx context.Context, part string, matches []git.File) bool {
	if strings.Trim(part, "*.") != "" {
		return onlyGenerated(matches)
	}
	asked := map[string]bool{}
	for _, f := range matches {
		dir, _ := r.checkout.Stat(filepath.Dir(f.Path))
		if f.State == git.Ignored && !asked[dir.Path] && !r.isGenerated(ctx, dir) {
			return false
		}
		asked[dir.Path] = asked[dir.Path] || f.State == git.Ignored
	}
	return true
}

// matches returns what one part of a pattern matches in a folder.
func (p *picker) matches(dir git.File, part string) []git.File {
	return slices.DeleteFunc(p.list(dir.Path), func(f git.File) bool {
		matched, _ := path.Match(part, filepath.Base(f.Path))
		return !matched
	})
}

func isPattern(name string) bool { return strings.ContainsAny(name, `*?[`) }

// onlyGenerated reports whether git ignores all of some files, apart from placeholders such as .gitkeep.
func onlyGenerated(matches []git.File) bool {
	return !slices.ContainsFunc(matches, func(f git.File) bool { return f.State != git.Ignored && !isDotFile(f) })
}

// walk returns what is taken of a folder, with names that start with prefix. Each
// link is passed through follow. A folder that only this clone has is there only
// if something in it is.
func (p *picker) walk(dir git.File, prefix string, named bool, follow func(git.File) git.File) []image.File {
	files, err := p.checkout.List(dir)
	if err != nil {
		p.fail(p.at.Errorf("%w", err).Hintf("make it readable"))
	}
	var members []image.File
	for _, f := range files {
		if len(p.inputs) > maxFiles || !p.admits(f, named) {
			continue
		}
		name := path.Join(prefix, filepath.Base(f.Path))
		if f.IsLink() && f.Present() {
			f = follow(f)
		}
		member, present := p.take(f, name)
		switch {
		case !present:
		case f.Mode.IsDir():
			inside := p.walk(f, name, named, follow)
			if len(inside) > 0 || f.State != git.Added {
				members = append(append(members, member), inside...)
			}
		default:
			members = append(members, member)
		}
	}
	return members
}

// take counts f as an input, and returns it as an image holds it, if it is there.
func (p *picker) take(f git.File, name string) (_ image.File, present bool) {
	p.add(f)
	switch {
	case len(p.inputs) > maxFiles:
		p.fail(p.at.Errorf("it gives more than the limit of %d files", maxFiles).Hintf("copy less, or put them in a base image"))
	case strings.HasPrefix(path.Base(name), ".wh."):
		p.fail(p.at.Errorf("%s has a name that marks a deletion in a layer", p.project.Rel(f.Path)).Hintf("rename it"))
	case !f.Mode.IsRegular() && !f.Mode.IsDir() && !f.IsLink():
		p.fail(p.at.Errorf("%s is not a file, a folder or a link", p.project.Rel(f.Path)).Hintf("move it out of what is copied"))
	case !f.InCommit() && p.project.IsBuilt(f.Path):
		p.fail(p.at.Errorf("%s is what an earlier build left, not what this one makes", p.project.Rel(f.Path)).
			Hintf("to put a program of this project in the image, list its main package under binaries"))
	}
	taken := image.File{Name: name, Mode: f.Mode, Link: f.Link}
	if f.Mode.IsRegular() {
		taken.Content = p.contents.At(f.Path)
	}
	return taken, f.Present()
}

// finish returns the pick. mends says how to add an ignored file, and how to leave it out.
func (p *picker) finish(mends func(stray string) string) *pick {
	if len(p.strays) > 0 {
		p.fail(p.at.Errorf("git ignores these, so each may be a secret or a build's product:%s", fault.List(p.strays)).
			Hintf("%s", mends(p.strays[0])))
	}
	return &p.pick
}
