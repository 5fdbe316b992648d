// Package dockerfile turns one build of a Dockerfile into image.yaml's keys. Only
// the multimage program may import it, since it brings BuildKit's parser along.
package dockerfile

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"

	"github.com/multimage-build/multimage/internal/adopt/dryrun"
	"github.com/multimage-build/multimage/internal/adopt/fact"
	"github.com/multimage-build/multimage/internal/config"
)

// A Project is what a conversion may ask about the project.
type Project struct {
	Machine *dryrun.Machine
	// Compiled returns what the project's own files compile for a program that the release was not seen to make.
	Compiled func(ctx context.Context, name string) []*fact.Program
	// Ignored returns what git ignores at a path or inside it, from the project root.
	Ignored func(ctx context.Context, name string) []string
	// Ignores reports whether git would ignore a new file.
	Ignores func(ctx context.Context, name string) bool
	// Programs are those that the release's other jobs compile.
	Programs []*fact.Program
	// InCI is set if the release is a whole one, which would have shown how each program is compiled.
	InCI bool
}

// A Result holds each instruction in the keys, in the base's Dockerfile, in a doubt or in a note.
type Result struct {
	Keys   config.File // with no name for the base's Dockerfile
	Base   string      // the Dockerfile of the base, if an engine must build it
	Doubts []fact.Doubt
	Notes  []Note
}

type converter struct {
	*dockerfile
	project Project
	machine *dryrun.Machine
	build   *fact.Build
	host    *dryrun.Disk // where the context is
	final   *stage

	replaced    map[*stage]bool          // the image takes a Go program from it
	programAt   map[string]*fact.Program // by its path in the image
	compiled    *fact.Program            // what the build key comes from
	inBase      map[*step][]int          // steps that an engine runs, with the sources of a COPY
	dropped     map[*step]bool           // builders' steps that the base does without
	static      bool                     // base: static has all that an engine would have added
	exportSteps []fact.Step              // of the builds whose output is in the context
	shell       []string
	workdirs    []*step

	file config.File
	base string
}

// Convert reads the Dockerfile of a build, whose architecture must be set.
func Convert(ctx context.Context, p Project, b *fact.Build) (*Result, error) {
	c, err := newConverter(p, b)
	if err != nil {
		return nil, err
	}
	c.file.Binaries = []config.BinaryKeys[config.Text]{} // left out, they would be guessed
	c.follow(ctx, c.final)
	c.readSteps(ctx)
	if len(c.file.Binaries) > 0 && flattening.MatchString(b.Dockerfile.Text) {
		return convertFlattened(ctx, p, *b)
	}
	for _, binary := range c.file.Binaries {
		program := c.programAt[binary.Path.Value]
		source := c.readSource(ctx, program)
		c.takeSettings(c.withCgo(program, source))
		c.explainSource(program, source)
	}
	c.readBase()
	c.explainDefaults()
	for name, value := range b.Labels {
		c.file.Labels = with(c.file.Labels, name, value)
	}
	return &Result{c.file, c.base, c.doubts, c.notes}, nil
}

func newConverter(p Project, b *fact.Build) (*converter, error) {
	d, err := parse(b)
	if err != nil {
		return nil, err
	}
	c := &converter{
		dockerfile: d, project: p, machine: p.Machine, build: b, host: p.Machine.NewDisk(b.Files), final: d.stages[len(d.stages)-1],
		shell: []string{"/bin/sh", "-c"}, replaced: map[*stage]bool{}, inBase: map[*step][]int{},
		programAt: map[string]*fact.Program{},
	}
	if chosen := d.named(b.Target); chosen != nil {
		c.final = chosen
	} else if b.Target != "" {
		c.doubtf(c.final.from, "base", "the release builds the stage %s, and there is none; assumed the last", dryrun.Brief(b.Target))
	}
	return c, nil
}

// readSteps divides the image's instructions. Up to the last one that needs an
// engine, they stay in the base, where a RUN can see them; Go programs and what
// only describes the image always move to image.yaml.
func (c *converter) readSteps(ctx context.Context) {
	var steps []*step
	copies, cut := map[*step]copying{}, 0
	for _, s := range c.final.history() {
		needsEngine := false
		if cp, ok := asCopy(s.Command); ok {
			copies[s] = c.readCopy(ctx, s, cp)
			needsEngine = copies[s].needsEngine
		} else if _, ok := s.Command.(*instructions.RunCommand); ok {
			if c.adjustsBinaries(s) {
				continue
			}
			needsEngine = true
			c.explainRun(s)
		}
		steps = append(steps, s)
		if needsEngine {
			cut = len(steps)
		}
	}
	c.static = cut > 0 && c.staticWillDo(steps[:cut], copies)
	if c.static {
		cut = 0
	}
	for i, s := range steps {
		cp, isCopy := asCopy(s.Command)
		if shell, ok := s.Command.(*instructions.ShellCommand); ok {
			c.shell = shell.Shell
		}
		switch {
		case isCopy && len(copies[s].sources) == 0 && !copies[s].needsEngine:
		case isCopy && copies[s].needsEngine && c.static:
			c.notef(s, "base: static takes the place of scratch and of this. It has certificates, time zones, passwd, group and /tmp")
		case i < cut && !describesImage(s):
			c.inBase[s] = copies[s].sources
			continue
		case isCopy:
			c.addFiles(ctx, s, cp, copies[s].files)
		default:
			c.carry(s)
		}
		if !plainBase.MatchString(c.final.lineage()[0].image) && !strings.EqualFold(s.Name(), "label") { // such a base sets only PATH
			c.doubtUnknown(s, strings.ToLower(s.Name()))
		}
	}
}

func describesImage(s *step) bool {
	names := strings.Fields("label maintainer entrypoint cmd expose volume stopsignal healthcheck onbuild")
	return slices.Contains(names, strings.ToLower(s.Name()))
}

// takesNames matches the commands that do not read the files which their words might name.
var takesNames = regexp.MustCompile(`(^|/)(ln|add(user|group)|(user|group)(add|mod))$`)

func (c *converter) explainRun(s *step) {
	for _, command := range s.commands {
		if compiles(command) && len(c.machine.Mains) > 0 && !strings.Contains(command.Args[len(command.Args)-1], "@") {
			c.doubtf(s, "binaries", "the image's own stage compiles Go; left in the base, which an engine builds for each architecture")
		}
		for _, b := range c.file.Binaries {
			isIt := func(word string) bool { return command.Abs(word) == b.Path.Value }
			switch {
			case !slices.ContainsFunc(command.Args, isIt) && command.Args[0] != path.Base(b.Path.Value):
			case takesNames.MatchString(command.Args[0]):
			case command.Is("chmod") || command.Is("chown") || command.Is("setcap") && b.Capabilities != nil:
				s.standIns = append(s.standIns, b.Path.Value)
			default:
				c.doubtf(s, "base", "`%s` now runs before %s is added; assumed that it does not need that file", command, b.Path.Value)
			}
		}
	}
}

// Texts returns a list of values for a key.
func Texts(values []string) []config.Text {
	list := make([]config.Text, len(values))
	for i, value := range values {
		list[i].Value = value
	}
	return list
}

func with(m config.TextMap, name, value string) config.TextMap {
	if m == nil {
		m = config.TextMap{}
	}
	m[name] = config.Text{Value: value}
	return m
}
