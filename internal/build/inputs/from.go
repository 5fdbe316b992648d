package inputs

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/moby/patternmatcher"

	"github.com/multimage-build/multimage/internal/build/image"
	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/config/git"
	"github.com/multimage-build/multimage/internal/sys/paths"
)

// pickFrom finds what an item of files names, and reads none of it.
func (r *reader) pickFrom(ctx context.Context, t *config.Target, item config.Copy) *pick {
	if !item.From.IsSet() {
		return &pick{}
	}
	return r.pickItem(ctx, t, item, fromRules{
		of:     "image",
		froms:  t.Froms,
		nameOf: filepath.Base,
		mends: func(stray string) string {
			return fmt.Sprintf("to add one, give it an item of its own, as in {from: %s, to: ...}; "+
				"to leave it out, write exclude: [%q] here", stray, path.Base(stray))
		},
	})
}

// fromRules are what differs between the files of an image and those of an archive.
type fromRules struct {
	of     string                    // "image" or "archive"
	froms  func() []string           // of all the items
	nameOf func(match string) string // the name of its Source
	mends  func(stray string) string
}

func (r *reader) pickItem(ctx context.Context, t *config.Target, item config.Copy, rules fromRules) *pick {
	key := fmt.Sprintf("%s %q %#v %q %q", rules.of, t.Folder, item.From.Origin, item.From.Value, config.Values(item.Exclude))
	picked, err := r.picks.Get(ctx, key, func() (*pick, error) {
		p := &fromPicker{picker: picker{reader: r, at: item.From.Origin, image: t.Image}, rules: rules}
		p.run(ctx, item)
		return p.finish(rules.mends), nil
	})
	if err != nil {
		return &pick{problem: err}
	}
	return picked
}

// A fromPicker reads one from:.
type fromPicker struct {
	picker
	rules        fromRules
	dockerignore func() *patternmatcher.PatternMatcher // an input only where git ignores something
}

func (p *fromPicker) run(ctx context.Context, item config.Copy) {
	folder := p.folderOf(item.From.Value)
	excluded, err := excludeMatcher(item.Exclude, folder)
	if err != nil {
		p.fail(err)
		return
	}
	p.dockerignore = sync.OnceValue(func() *patternmatcher.PatternMatcher { return p.readIgnoreFile(".dockerignore") })
	start := p.project.Abs(folder)
	if way, found := p.checkout.Resolve(start); found {
		start = way.End().Path
	}
	p.excludes = func(f git.File) bool { return matchesBelow(excluded, start, f) }
	others := slices.DeleteFunc(p.rules.froms(), func(from string) bool { return from == item.From.Value })
	p.spares = func(f git.File) bool {
		return p.isNamedBy(others, f) || p.dockerIgnores(f)
	}
	for _, match := range p.findMatches(ctx, item.From.Value) {
		source := p.follow(match)
		taken, present := p.take(source, p.rules.nameOf(match.Path))
		if !present {
			continue
		}
		var members []image.File
		if source.Mode.IsDir() {
			members = p.walkSource(source, p.isGenerated(ctx, source))
		}
		p.sources = append(p.sources, image.Source{File: taken, Members: members})
	}
	if len(p.sources) == 0 && len(p.strays) == 0 {
		p.fail(p.at.Errorf("there is no file or folder %s", item.From.Value).
			Hintf("paths are relative to the project root; if a command makes it, list that under before"))
	}
}

func (p *fromPicker) dockerIgnores(f git.File) bool {
	return matchesBelow(p.dockerignore(), p.project.Root, f) && paths.Within(p.project.Root, f.Path)
}

// folderOf returns from, less whatever it has from its first wildcard's name on.
func (p *fromPicker) folderOf(from string) string {
	folder := path.Clean(from)
	if _, literal := p.checkout.Resolve(p.project.Abs(from)); literal {
		return folder
	}
	for isPattern(folder) {
		folder = path.Dir(folder)
	}
	return folder
}

// walkSource returns the members of a folder that from: names.
func (p *fromPicker) walkSource(dir git.File, named bool) []image.File {
	outer := p.excludes
	defer func() { p.excludes = outer }()
	// .dockerignore often lists a generated folder whole, which does not outweigh naming it.
	trimmed := named && !p.dockerIgnores(dir)
	p.excludes = func(f git.File) bool {
		return outer(f) || trimmed && f.State == git.Ignored && p.dockerIgnores(f)
	}
	if _, err := os.Stat(dir.Path); err != nil {
		p.fail(p.at.Errorf("there is no folder %s", p.project.Rel(dir.Path)).Hintf("restore it, or remove this item"))
	}
	if dir.State == git.Added && len(p.list(dir.Path)) == 0 {
		p.fail(p.at.Errorf("%s is empty, so it is in no commit", p.project.Rel(dir.Path)).
			Hintf("for an empty directory, write only to: and no from:"))
	}
	return p.walk(dir, "", named, func(link git.File) git.File { return p.followInside(dir, link) })
}

// findMatches returns the file that from names, or else those that it matches.
func (p *fromPicker) findMatches(ctx context.Context, from string) []git.File {
	full := p.project.Abs(from)
	if way, found := p.checkout.Resolve(full); found || len(way) > 0 && !isPattern(from) {
		return []git.File{{Path: full}}
	}
	if !isPattern(from) {
		return nil
	}
	matches := []git.File{{Path: p.project.Root}}
	for part := range strings.SplitSeq(path.Clean(from), "/") {
		matches = p.descend(matches, part)
	}
	named := p.namesIgnored(ctx, path.Base(from), matches)
	return slices.DeleteFunc(matches, func(f git.File) bool { return !p.admits(f, named) })
}

// descend returns what one part of a pattern matches in each of some folders.
func (p *fromPicker) descend(dirs []git.File, part string) []git.File {
	var matches []git.File
	for _, dir := range dirs {
		way, found := p.checkout.Resolve(dir.Path)
		if !found || !way.End().Mode.IsDir() {
			continue
		}
		p.add(way...)
		dir = way.End()
		if isPattern(part) {
			matches = append(matches, slices.DeleteFunc(p.matches(dir, part), p.isOurs)...)
		} else if f, exists := p.checkout.Stat(filepath.Join(dir.Path, part)); exists {
			matches = append(matches, f)
		}
	}
	return matches
}

// follow returns what a path leads to, which must be in the repository.
func (p *fromPicker) follow(f git.File) git.File {
	way, found := p.checkout.Resolve(f.Path)
	name, nothing := p.project.Rel(f.Path), git.File{Path: f.Path, State: git.Deleted}
	switch {
	case !found:
		p.fail(p.at.Errorf("%s is a link to nothing", name).Hintf("mend or remove the link"))
		return nothing
	case !p.checkout.Holds(way.End().Path):
		p.fail(p.at.Errorf("%s leads out of the repository", name).
			Hintf("an image holds only what its commit holds; copy the file into the repository"))
		return nothing
	}
	p.add(way[:len(way)-1]...)
	return way.End()
}

// followInside keeps a link in a folder as it is, as COPY does. One that climbs
// out of the folder to a file would dangle, so that file takes its place.
func (p *fromPicker) followInside(root, link git.File) git.File {
	if path.IsAbs(link.Link) || paths.Within(root.Path, filepath.Join(filepath.Dir(link.Path), link.Link)) {
		return link
	}
	way, found := p.checkout.Resolve(link.Path)
	if !found {
		return link // it may lead somewhere in the image
	}
	target := p.follow(link)
	switch {
	case target.Mode.IsDir() && target.Present():
		return link
	case slices.ContainsFunc(way[1:], func(f git.File) bool { return f.State == git.Ignored }):
		p.strays = append(p.strays, p.project.Rel(link.Path))
	}
	return target
}

// isNamedBy reports whether another item names an ignored file, and so says where it goes.
func (p *fromPicker) isNamedBy(froms []string, f git.File) bool {
	return slices.ContainsFunc(froms, func(from string) bool {
		matched, _ := path.Match(path.Clean(from), p.project.Rel(f.Path))
		return matched || p.project.Abs(from) == f.Path
	})
}
