package inputs

import (
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"

	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/config/git"
)

// excludeMatcher reads exclude as .gitignore is read: a pattern with no slash
// matches at any depth, and any other starts at the folder. It may also start
// with the folder's own path.
func excludeMatcher(exclude []config.Text, folder string) (*patternmatcher.PatternMatcher, error) {
	var patterns []string
	for _, text := range exclude {
		pattern, negated := strings.CutPrefix(strings.TrimSuffix(strings.TrimSpace(text.Value), "/"), "!")
		if _, err := path.Match(pattern, ""); err != nil || pattern == "" {
			return nil, text.Errorf("%q is not a pattern", text.Value).Hintf(`write it like "*.map", drafts or docs/*.md`)
		}
		forms := []string{"**/" + pattern}
		if strings.Contains(pattern, "/") {
			pattern = path.Clean("/" + pattern)[1:]
			forms = []string{pattern, strings.TrimPrefix(pattern, folder+"/")}
		}
		for _, form := range forms {
			if negated {
				form = "!" + form
			}
			patterns = append(patterns, form)
		}
	}
	return patternmatcher.New(patterns)
}

// matchesBelow applies patterns to a file's path below dir. A folder does not
// match while a ! pattern could bring back part of it.
func matchesBelow(patterns *patternmatcher.PatternMatcher, dir string, f git.File) bool {
	if patterns == nil || len(patterns.Patterns()) == 0 {
		return false
	}
	name, _ := filepath.Rel(dir, f.Path)
	name = path.Clean("/" + filepath.ToSlash(name))[1:] // a link may have led above dir
	matched, _ := patterns.MatchesOrParentMatches(name)
	return matched && name != "" && (!f.Mode.IsDir() || !mayBeExcepted(patterns, name))
}

func mayBeExcepted(patterns *patternmatcher.PatternMatcher, dir string) bool {
	return slices.ContainsFunc(patterns.Patterns(), func(p *patternmatcher.Pattern) bool {
		literal := filepath.ToSlash(p.String())
		if wild := strings.IndexAny(literal, `*?[\`); wild >= 0 {
			literal = literal[:wild]
		}
		return p.Exclusion() && (strings.HasPrefix(literal, dir+"/") || strings.HasPrefix(dir, literal))
	})
}

// readIgnoreFile reads the first of some files in .dockerignore's format that
// exists. It returns nil if none does.
func (p *picker) readIgnoreFile(names ...string) *patternmatcher.PatternMatcher {
	for _, name := range names {
		p.addWay(&p.finding, p.project.Abs(name))
		text, err := p.project.ReadText(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		p.fail(err)
		patterns, err := ignorefile.ReadAll(strings.NewReader(text))
		p.fail(err)
		matcher, err := patternmatcher.New(patterns)
		if err != nil {
			p.fail(config.Origin{File: name}.Errorf("%w", err).Hintf("correct the pattern"))
		}
		return matcher
	}
	return nil
}
