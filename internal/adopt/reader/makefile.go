package reader

import (
	"cmp"
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/adopt/dryrun"
	"github.com/multimage-build/multimage/internal/adopt/fact"
)

// Where no CI system says what a release runs, the names of the rules do.
var (
	ruleLine     = regexp.MustCompile(`(?m)^(\w[\w./ -]*)::?(?:[^=]|$)`)
	includedFile = regexp.MustCompile(`(?m)^-?include\s+(?:\$\S*\)/)?([\w./-]+)\s*$`)
	imageRule    = regexp.MustCompile(`(?i)release|push|publish|image|docker|container|manifest-list|buildx|\bko\b|\boci\b`)
	otherRule    = regexp.MustCompile(`(?i)test|e2e|\bdev|local|kind|debug|clean|lint|bundle|catalog|helm|chart|doc(s|\b)|run|` +
		`login|notes|` +
		`shell|builder|tool|scan|sign|verify|check|deploy|load|install|snapshot|nightly|manifests|compose|pull|gen|windows|name|` +
		`print|in-docker`)
	// placeholder matches a version that whoever releases is meant to give.
	placeholder = regexp.MustCompile(`(?m)^(?:export +)?((?:(?:IMAGE|IMG|DOCKER|DOCKER_IMAGE|RELEASE)_?)?(?:TAG|VERSION))\s*\?=\s*` +
		`(dev|devel|latest|unknown|none|local|master|main|snapshot|v?0\.0\.0\S*|.*--abbrev-ref.*|)\s*$`)
)

const maxRules = 24

// makefileAt returns a place at a folder's makefile, and that file's text with
// what it includes. The text is "" if there is none.
func makefileAt(m *dryrun.Machine, folder string) (dryrun.Place, string) {
	p := m.NewPlace(fact.Origin{})
	p.Dir = p.Abs(folder)
	name := p.Disk.FindMakefile(p.Dir)
	file, _ := p.Disk.Read(name)
	p.At.File = m.Rel(name)
	text := file.Text
	for _, match := range includedFile.FindAllStringSubmatch(file.Text, -1) {
		included, _ := p.Disk.Read(p.Abs(match[1]))
		text += "\n" + included.Text
	}
	for _, match := range placeholder.FindAllStringSubmatch(text, -1) {
		p.Env[match[1]] = m.Tag()
	}
	for _, name := range []string{"VERSION", "TAG"} {
		if !regexp.MustCompile(`(?m)^\s*(export |override )?`+name+`\s*[:?!]*=`).MatchString(text) && !strings.Contains(text, "include ") {
			p.Env[name] = m.Tag() // nothing sets it, so whoever releases does
		}
	}
	return p, text
}

func rules(text string) (names []string) {
	for _, match := range ruleLine.FindAllStringSubmatch(text, -1) {
		for name := range strings.FieldsSeq(match[1]) {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

var stages = []*regexp.Regexp{
	regexp.MustCompile(`push|publish`), regexp.MustCompile(`buildx|multi|all|release`), regexp.MustCompile(`manifest`),
}

// stage orders rules as a release would run them: build, push, then join.
func stage(rule string) (n int) {
	for i, words := range stages {
		if words.MatchString(rule) {
			n = i + 1
		}
	}
	return n
}

// readMakefiles follows the rules for images at the root, and else beside each Dockerfile.
func readMakefiles(ctx context.Context, m *dryrun.Machine, folders []string) {
	for i, folder := range slices.Compact(append([]string{"."}, folders...)) {
		p, text := makefileAt(m, folder)
		chosen := slices.DeleteFunc(rules(text), func(name string) bool {
			return !imageRule.MatchString(name) ||
				otherRule.MatchString(name)
		})
		slices.SortStableFunc(chosen, func(a, b string) int { return cmp.Compare(stage(a), stage(b)) })
		runRules(ctx, m, p, chosen[:min(len(chosen), maxRules)])
		if i == 0 && len(m.Images) > 0 {
			return
		}
	}
}

// runRules runs each rule, and doubts a reference that two of them push from different Dockerfiles.
func runRules(ctx context.Context, m *dryrun.Machine, p dryrun.Place, names []string) {
	pushed := map[string]*fact.Build{}
	for _, rule := range names {
		m.Exec(ctx, p, "make", rule)
		for _, image := range m.Images {
			if !image.Pushed || len(image.Builds) == 0 {
				continue
			}
			b, earlier := image.Builds[0], pushed[image.Ref]
			if earlier != nil && earlier.Dockerfile.Name != b.Dockerfile.Name {
				m.Gapf(earlier.At, "two rules push %s, built in different ways; assumed that of %s", dryrun.Brief(image.Ref), b.At)
			}
			pushed[image.Ref] = b
		}
	}
}

// Compiled returns what the project's own files compile when they are asked for
// a program of that name, or for any if that is "", with the best evidence first.
func Compiled(ctx context.Context, m *dryrun.Machine, name string) []*fact.Program {
	p, text := makefileAt(m, ".")
	var commands [][]string
	if len(find(m, goreleaserNames...)) > 0 {
		commands = append(commands, []string{"goreleaser", "build"})
	}
	commands = append(commands, []string{"promu", "build"})
	for _, rule := range []string{name, "build-" + name, "bin/" + name, "build", "binary", "compile", "all"} {
		if slices.Contains(rules(text), rule) {
			commands = append(commands, []string{"make", rule})
		}
	}
	if text != "" {
		commands = append(commands, []string{"make"})
	}
	for _, command := range commands {
		m.Programs = nil
		m.Exec(ctx, p, command...)
		if slices.ContainsFunc(m.Programs, func(program *fact.Program) bool { return name == "" || program.IsCalled(name) }) {
			return m.Programs
		}
	}
	return nil
}

// TestFlags returns the flags of the Makefile's unit tests that bear on their result.
func TestFlags(ctx context.Context, m *dryrun.Machine) (kept []string) {
	p, text := makefileAt(m, ".")
	m.Tests = nil
	for _, rule := range []string{"test-unit", "unit-test", "unit-tests", "unittest", "test.unit", "unit", "test", "tests"} {
		if len(m.Tests) == 0 && slices.Contains(rules(text), rule) {
			m.Exec(ctx, p, "make", rule)
		}
	}
	if len(m.Tests) == 0 {
		return nil
	}
	chosen := slices.IndexFunc(m.Tests, func(args []string) bool { return !strings.Contains(path.Join(args...), "e2e") })
	for _, flag := range dryrun.ParseFlags(m.Tests[max(chosen, 0)], dryrun.GoFlags).List {
		name := strings.TrimPrefix(flag.Name, "test.")
		bears := slices.Contains(strings.Fields("race short tags timeout count vet p parallel shuffle failfast skip gcflags"), name)
		if bears && !fact.Marker.MatchString(flag.Value) && (flag.Value != "" || !slices.Contains(strings.Fields(dryrun.GoFlags), name)) {
			kept = append(kept, strings.TrimSuffix("-"+name+"="+flag.Value, "="))
		}
	}
	return kept
}
