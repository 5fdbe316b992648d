package dockerfile

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/linter"
	"github.com/moby/buildkit/frontend/dockerfile/parser"
	"github.com/moby/buildkit/frontend/dockerfile/shell"

	"github.com/multimage-build/multimage/internal/adopt/dryrun"
	"github.com/multimage-build/multimage/internal/adopt/fact"
	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/judge/check"
)

const maxInstructions = 2000

// A dockerfile is one that has been parsed, with its variables expanded.
type dockerfile struct {
	name    string
	lines   []string
	lexer   *shell.Lex
	globals []*step // the ARGs above the first FROM
	stages  []*stage
	implied *fact.Origin // where a tool is called, if the text only says what that does
	notes   []Note
	doubts  []fact.Doubt
}

// A Note is a remark that needs no decision.
type Note struct {
	At   fact.Origin
	Text string
}

// A stage is a FROM and what follows it.
type stage struct {
	from    *step
	name    string // "" if it has none
	image   string // what it starts from, as expanded
	pinned  string // its --platform, as written
	parent  *stage // the stage that image names, if any
	steps   []*step
	scope   *scope
	disk    *dryrun.Disk     // what it holds at its end; nil until it is followed
	foreign []dryrun.Command // the commands that the dry run does not know
	dir     string           // the working directory; "" while it is the base image's
}

// A step is an instruction, with what was in force where it stands.
type step struct {
	instructions.Command // nil for FROM
	first, last          int
	code                 string
	dir                  string
	unknown              []string         // variables that it uses and that have no value
	written              []string         // the sources of a COPY or an ADD, then its destination, before expansion
	intoMade             bool             // its destination is a folder that the stage has made
	standIns             []string         // binaries whose owner or mode a RUN sets, for which the base needs empty files
	env                  dryrun.Env       // of a RUN
	commands             []dryrun.Command // of a RUN
}

func newStep(command instructions.Command, at []parser.Range, code string) *step {
	return &step{Command: command, first: at[0].Start.Line, last: at[len(at)-1].End.Line, code: code}
}

func (d *dockerfile) at(s *step) fact.Origin {
	if d.implied != nil {
		return *d.implied
	}
	return fact.Origin{File: d.name, Line: s.first}
}

func (d *dockerfile) notef(s *step, format string, args ...any) {
	d.notes = append(d.notes, Note{d.at(s), dryrun.Brief(s.code) + ": " + fmt.Sprintf(format, args...)})
}

func (d *dockerfile) doubtf(s *step, key, format string, args ...any) {
	d.doubtAtf(d.at(s), key, format, args...)
}

// doubtAtf is doubtf for a line of any file.
func (d *dockerfile) doubtAtf(at fact.Origin, key, format string, args ...any) {
	d.doubts = append(d.doubts, fact.Doubtf(at, key, format, args...))
}

var parseErrorLine = regexp.MustCompile(`^dockerfile parse error on line \d+: `)

func (d *dockerfile) errorAt(line int, err error) error {
	if located, ok := errors.AsType[*parser.LocationError](err); ok && len(located.Locations) > 0 && len(located.Locations[0]) > 0 {
		line = located.Locations[0][0].Start.Line
	}
	return config.Text{Origin: config.Origin{File: d.name, Line: line}}.Errorf("%.300s", parseErrorLine.ReplaceAllString(err.Error(), "")).
		Hintf("mend the Dockerfile, or move it aside and write image.yaml by hand")
}

// parse reads a Dockerfile as a build would.
func parse(b *fact.Build) (*dockerfile, error) {
	text := b.Dockerfile.Text
	d := &dockerfile{name: b.Dockerfile.Name, lines: strings.Split(text, "\n")}
	if b.Dockerfile.Implied {
		d.implied = &b.At
	}
	tree, err := parser.Parse(strings.NewReader(text))
	if err != nil {
		return nil, d.errorAt(0, err)
	}
	if len(tree.AST.Children) > maxInstructions {
		return nil, d.errorAt(0, fmt.Errorf("there are more than the limit of %d instructions", maxInstructions))
	}
	stages, args, err := instructions.Parse(tree.AST, linter.New(&linter.Config{})) // a check= comment needs one
	if err == nil && len(stages) == 0 {
		err = errors.New("there is no FROM")
	}
	if err != nil {
		return nil, d.errorAt(0, err)
	}
	d.lexer = shell.NewLex(tree.EscapeToken)
	top := &stage{scope: newScope(b)}
	for i := range args {
		if err := d.add(top, &args[i], top.scope); err != nil {
			return nil, err
		}
	}
	d.globals = top.steps
	for _, parsed := range stages {
		s := &stage{from: newStep(nil, parsed.Location, parsed.SourceCode), name: parsed.Name, pinned: parsed.Platform}
		s.image, err = d.expand(s.from, top.scope, parsed.BaseName)
		if err != nil {
			return nil, d.errorAt(s.from.first, err)
		}
		s.parent = d.named(s.image)
		s.start(top.scope)
		for _, command := range parsed.Commands {
			if err := d.add(s, command, top.scope); err != nil {
				return nil, err
			}
		}
		d.stages = append(d.stages, s)
	}
	return d, nil
}

// What is known of common bases without looking them up.
var (
	plainBase = regexp.MustCompile(`(^|/)(scratch|alpine|busybox|debian|ubuntu|ubi\d*(-\w+)?|static|wolfi-base|` +
		`distroless/[\w-]+)([:@]|$)`)
	nonrootBase = regexp.MustCompile(`distroless/.*nonroot`)
	goBase      = regexp.MustCompile(`(^|/)golang([:@]|$)`)
)

// start gives a stage the variables and the working directory of what it is built on.
func (s *stage) start(global *scope) {
	s.scope = global.empty()
	switch {
	case s.parent != nil:
		s.scope, s.dir = s.parent.scope.clone(), s.parent.dir
	case goBase.MatchString(s.image):
		s.dir, s.scope.variables["GOPATH"] = "/go", variable{value: "/go", isEnv: true}
		s.scope.variables["PATH"] = variable{value: "/go/bin:/usr/local/go/bin:" + check.DefaultPath, isEnv: true}
	case plainBase.MatchString(s.image):
		s.dir, s.scope.variables["PATH"] = "/", variable{value: check.DefaultPath, isEnv: true}
	}
	if nonrootBase.MatchString(s.image) {
		s.dir = "/home/nonroot"
	}
}

func (d *dockerfile) doubtUnknown(s *step, key string) {
	for _, name := range s.unknown {
		if d.implied == nil {
			d.doubtf(s, key, "$%s has no value in the Dockerfile, and may have one in the base; assumed %s", name,
				cmp.Or(assumed[name], "empty"))
		}
	}
}

// add expands a command, and applies it to the stage's variables.
func (d *dockerfile) add(to *stage, command instructions.Command, global *scope) (err error) {
	s := newStep(command, command.Location(), fmt.Sprint(command))
	to.steps, s.dir = append(to.steps, s), to.dir
	if c, ok := asCopy(command); ok {
		s.written = append(slices.Clone(c.SourcePaths), c.DestPath)
	}
	if c, ok := command.(instructions.SupportsSingleWordExpansion); ok {
		err = c.Expand(func(word string) (string, error) { return d.expand(s, to.scope, word) })
	}
	switch c := command.(type) {
	case *instructions.ArgCommand:
		for _, arg := range c.Args {
			to.scope.declare(arg, global)
		}
	case *instructions.EnvCommand:
		for _, pair := range c.Env {
			to.scope.variables[pair.Key] = variable{value: pair.Value, isEnv: true}
		}
	case *instructions.WorkdirCommand:
		to.dir = below(to.dir, c.Path)
	case *instructions.ExposeCommand:
		var ports string
		ports, err = d.expand(s, to.scope, strings.Join(c.Ports, " "))
		c.Ports = strings.Fields(ports)
	case *instructions.RunCommand:
		s.env = to.scope.env()
	}
	if err := cmp.Or(err, to.scope.overspent()); err != nil {
		return d.errorAt(s.first, err)
	}
	return nil
}

func (d *dockerfile) expand(s *step, in *scope, word string) (string, error) {
	result, err := d.lexer.ProcessWordWithMatches(word, in)
	s.unknown = append(s.unknown, in.unknown(word, result)...)
	return result.Result, err
}

// named returns the stage of that name, or nil.
func (d *dockerfile) named(name string) *stage {
	if i := slices.IndexFunc(d.stages, func(s *stage) bool { return s.name != "" && strings.EqualFold(s.name, name) }); i >= 0 {
		return d.stages[i]
	}
	return nil
}

// source returns the stage that a --from names, or nil if it names an image.
func (d *dockerfile) source(from string) *stage {
	if i, err := strconv.Atoi(from); err == nil && i >= 0 && i < len(d.stages) {
		return d.stages[i]
	}
	return d.named(from)
}

// lineage returns the stages that s is built on, oldest first, and then s.
func (s *stage) lineage() (stages []*stage) {
	for ; s != nil; s = s.parent {
		stages = append(stages, s)
	}
	slices.Reverse(stages)
	return stages
}

// history returns the steps of s's lineage.
func (s *stage) history() (steps []*step) {
	for _, ancestor := range s.lineage() {
		steps = append(steps, ancestor.steps...)
	}
	return steps
}

// asCopy returns a COPY, or the COPY that an ADD of plain files amounts to.
func asCopy(command instructions.Command) (*instructions.CopyCommand, bool) {
	if add, ok := command.(*instructions.AddCommand); ok {
		return &instructions.CopyCommand{SourcesAndDest: add.SourcesAndDest, Chown: add.Chown, Chmod: add.Chmod,
			ExcludePatterns: add.ExcludePatterns}, true
	}
	c, ok := command.(*instructions.CopyCommand)
	return c, ok
}

// below returns the absolute path that name has when dir is the working directory.
func below(dir, name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join("/", dir, name)
}
