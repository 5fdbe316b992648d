package dockerfile

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/adopt/dryrun"
	"github.com/multimage-build/multimage/internal/adopt/fact"
)

// An ignoreRule is a line of a .gitignore.
type ignoreRule struct {
	pattern  string // an absolute path if it is anchored, and else a file's name
	anchored bool
}

// ignoreRules returns the rules of the .gitignore files in a folder and above it.
func (c *converter) ignoreRules(dir string, seen map[string]bool) (rules []ignoreRule) {
	for ; c.machine.InRepository(dir) && !seen[dir]; dir = path.Dir(dir) {
		seen[dir] = true
		file, _ := c.machine.NewDisk(nil).Read(dir + "/.gitignore")
		for line := range strings.Lines(file.Text) {
			line = strings.TrimPrefix(strings.TrimSuffix(strings.TrimSpace(line), "/"), "**/")
			switch {
			case line == "" || line[0] == '#' || line[0] == '!':
			case strings.Contains(line, "/"):
				rules = append(rules, ignoreRule{path.Join(dir, line), true})
			default:
				rules = append(rules, ignoreRule{line, false})
			}
		}
	}
	return rules
}

var (
	// generates matches a step that may write Go files.
	generates = regexp.MustCompile(`(?i)gen|proto|bindata|statik|\b(buf|templ|wire|qtc|bpf2go|sqlc|swag|go run|go tool)\b`)
	// ofGenerator matches the names that generators give to their files.
	ofGenerator = regexp.MustCompile(`(?i)(gen|\.pb|templ|qtpl|bpf|bindata|statik|vfsdata|asset|_string|\.sql).*\.go$`)
)

// uncommitted returns what the earlier steps may make, and the commit lacks, among a program's Go files and what it embeds.
func (c *converter) uncommitted(s source, steps []fact.Step) (names []string) {
	makesNothing := func(step fact.Step) bool { return step.Args[0] != "cp" && isHarmless(dryrun.Command{Args: step.Args}) }
	steps = slices.DeleteFunc(slices.Clone(steps), makesNothing)
	if len(steps) == 0 {
		return nil
	}
	mayGenerate := slices.ContainsFunc(steps, func(step fact.Step) bool { return generates.MatchString(step.Line()) })
	seen := map[string]bool{}
	for _, dir := range s.packages {
		for _, rule := range c.ignoreRules(dir, seen) {
			isNamed := ofGenerator.MatchString(path.Base(rule.pattern))
			isGo := path.Ext(rule.pattern) == ".go" && path.Base(rule.pattern) != ".go" && !strings.HasSuffix(rule.pattern, "_test.go")
			switch {
			case c.isCommitted(rule.pattern):
			case rule.anchored && s.embeds(rule.pattern),
				rule.anchored && isGo && (isNamed || mayGenerate) && slices.Contains(s.packages, path.Dir(rule.pattern)):
				names = append(names, rule.pattern)
			case !rule.anchored && isGo && isNamed && mayGenerate:
				names = append(names, path.Join(s.packages[0], rule.pattern))
			}
		}
	}
	for _, step := range steps {
		for i, word := range step.Args[1:] {
			name := dryrun.Place{Dir: step.Dir}.Abs(word[strings.LastIndex(word, "=")+1:])
			isCopied := step.Args[0] == "cp" && i == 1 && step.Args[1] != name
			if strings.Contains(word, "/") && s.embeds(name) && (isCopied || !c.isCommitted(name)) {
				names = append(names, name)
			}
		}
	}
	return names
}

// isCommitted reports whether the commit has a file that a pattern names, or one inside it but for dot files.
func (c *converter) isCommitted(pattern string) bool {
	disk := c.machine.NewDisk(nil)
	pattern = strings.TrimSuffix(pattern, "/*")
	isFile := func(name string) bool { return !disk.IsDir(name) }
	return path.IsAbs(pattern) && (slices.ContainsFunc(disk.Glob(pattern), isFile) || disk.Glob(pattern+"/[^.]*") != nil)
}

// embeds reports whether a path is one that the program embeds, or is inside one.
func (s source) embeds(name string) bool {
	return path.Base(name) != "node_modules" && slices.ContainsFunc(s.embedded, func(pattern string) bool {
		depth := strings.Count(pattern, "/")
		parts := strings.SplitN(name, "/", depth+2)
		matches, _ := path.Match(pattern, strings.Join(parts[:min(depth+1, len(parts))], "/"))
		return matches || strings.Contains(pattern, "*") && name == path.Dir(pattern)+"/*"
	})
}

// doubtBuiltFiles doubts a folder that goes into the image, where git ignores a part of it and a front end is built.
func (c *converter) doubtBuiltFiles(s *step, folder string) {
	isFrontEnd := func(step fact.Step) bool { return folderFlags[path.Base(step.Args[0])] != "" }
	if folder == c.machine.Root || !slices.ContainsFunc(c.earlierSteps(), isFrontEnd) {
		return
	}
	for _, rule := range c.ignoreRules(folder, map[string]bool{}) {
		if _, inside := dryrun.Below(folder, rule.pattern); inside && rule.anchored && !c.isCommitted(rule.pattern) {
			c.doubtf(s, "files", "%s is not committed, and the release may make it; left out", c.machine.Rel(rule.pattern))
			return
		}
	}
}
