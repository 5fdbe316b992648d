package dockerfile

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/adopt/dryrun"
)

var (
	// changesSystem matches a step that may change the files of a stage's own system.
	changesSystem = regexp.MustCompile(`\b(apk|apt|apt-get|dnf|microdnf|yum|add(user|group)|(user|group)add|update-ca-\w+)\b|` +
		`/(etc|usr/share)\b`)
	settingsFile = regexp.MustCompile(`^/(etc|usr/share|usr/local/go)/`)
	// needsNoInput matches the commands that work the same without a stage's other steps.
	needsNoInput = regexp.MustCompile(`^(mkdir|touch|chmod|chown|chgrp|apk|apt-get|add(user|group)|(user|group)add)$`)
)

// compilingSteps returns the steps that a base can do without: all that are about the source,
// if what it takes from the builders is their system's, or is made from nothing.
func (c *converter) compilingSteps() map[*step]bool {
	makers := map[*step]bool{}
	for s, sources := range c.baseSteps() {
		cp, isCopy := asCopy(s.Command)
		if !isCopy && strings.Contains(s.code, "from=") {
			return nil
		}
		if !isCopy || !c.replaced[c.source(cp.From)] {
			continue
		}
		for _, i := range sources {
			steps, ok := c.makersOf(c.source(cp.From), below("/", cp.SourcePaths[i]))
			if !ok {
				return nil
			}
			for _, maker := range steps {
				makers[maker] = true
			}
		}
	}
	dropped := map[*step]bool{}
	for builder := range c.replaced {
		for _, s := range builder.steps {
			_, isCopy := asCopy(s.Command)
			switch {
			case slices.Contains(c.final.lineage(), builder) || !isCopy && !s.isRun() || makers[s]:
			case !changesSystem.MatchString(s.code):
				dropped[s] = true
			case slices.ContainsFunc(s.commands, usesSource) || strings.Contains(s.code, "cp "):
				return nil
			}
		}
	}
	return dropped
}

// baseSteps returns the image's steps that an engine runs, and those of the other stages that they need, builders apart.
// Each COPY has the places of its sources.
func (c *converter) baseSteps() map[*step][]int {
	steps, needed := maps.Clone(c.inBase), map[*stage]bool{}
	for s := range c.inBase {
		c.need(s, needed)
	}
	for other := range needed {
		for _, s := range other.steps {
			if cp, isCopy := asCopy(s.Command); isCopy && !c.replaced[other] {
				for i := range cp.SourcePaths {
					steps[s] = append(steps[s], i)
				}
			}
		}
	}
	return steps
}

// makersOf returns the steps that make what a builder has at name, and whether they can do so without the source.
func (c *converter) makersOf(builder *stage, name string) (makers []*step, ok bool) {
	if settingsFile.MatchString(name) || inStatic.MatchString(name) || builder.installs(name) {
		return nil, true
	}
	name = strings.TrimSuffix(name, "/*")
	if c.machine.NewDisk(nil).Exists(builder.disk.Real(name)) {
		return nil, false
	}
	namesIt := func(command dryrun.Command) bool {
		return slices.ContainsFunc(command.Args[1:], func(word string) bool {
			_, inside := dryrun.Below(name, command.Abs(word))
			return inside
		})
	}
	needsInput := func(command dryrun.Command) bool { return !needsNoInput.MatchString(path.Base(command.Args[0])) }
	for _, s := range builder.history() {
		cp, isCopy := asCopy(s.Command)
		if isCopy && strings.HasPrefix(below(s.dir, cp.DestPath), name) {
			return nil, false
		}
		if !strings.Contains(s.code, name) && !slices.ContainsFunc(s.commands, namesIt) {
			continue
		}
		if !s.isRun() || slices.ContainsFunc(s.commands, needsInput) {
			return nil, false
		}
		makers = append(makers, s)
	}
	return makers, makers != nil
}

func (s *step) isRun() bool { return strings.EqualFold(s.Name(), "run") }

func usesSource(command dryrun.Command) bool {
	return command.Is("go") || command.Is("make") || strings.Contains(command.Args[0], "/")
}
