package dryrun

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/multimage-build/multimage/internal/adopt/fact"
	"github.com/multimage-build/multimage/internal/sys/proc"
)

// stub is make's SHELL. It runs nothing: it sends each command here with its
// variables, and prints the answer. All its own commands are built into sh.
const stub = `for command; do :; done
{ printf '\0%s\0' "$command"; export -p; printf '\0'; } >&3
while IFS= read -r line <&4 && [ "$line" != . ]; do printf '%s\n' "${line#?}"; done
`

const (
	stubShell    = "/bin/sh"
	makeTimeout  = time.Minute
	makeValued   = "C f I o W directory file makefile include-dir"
	shellRequest = "#shell "
)

var (
	// steersMake matches the variables that would change what make, or the stub, does.
	steersMake = regexp.MustCompile(`^(SHELL|MAKE\w*|GNUMAKEFLAGS|MFLAGS|ENV|BASH_\w+|SHELLOPTS|PS4|LD_(PRELOAD|AUDIT|` +
		`LIBRARY_PATH)|DYLD_\w+)$`)
	traceLine  = regexp.MustCompile(`(?m)^(/.+?):(\d+): (?:update )?target '`)
	makeFailed = regexp.MustCompile(`(?m)^(?:(/.+?):(\d+)|\S*make\S*): \*\*\* (.*)`)
	makeWord   = regexp.MustCompile(`(?:\\.|\S)+`)
	escaped    = regexp.MustCompile(`\\(.)`)
)

// A makeRun is one make, and the folder that holds its stub and its makefiles.
type makeRun struct {
	*Call
	place   Place
	scratch string
	answers map[string]string // to $(shell ...), which make asks again and again

	undecided []fact.Doubt // the conditions on unknown values, which matter if this make builds anything
}

// FindMakefile returns the makefile that make would read in a folder, or "".
func (d *Disk) FindMakefile(dir string) string {
	entries := d.List(dir)
	for _, name := range []string{"GNUmakefile", "makefile", "Makefile"} {
		if slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return entry.Name() == name && !entry.IsDir() }) {
			return path.Join(dir, name)
		}
	}
	return ""
}

// make has the real make read copies of the makefiles, and follows each command
// that it would have given to the shell.
func (c *Call) make(ctx context.Context) int {
	flags := ShortFlags(c.Args[1:], makeValued)
	p := c.Place
	for _, dir := range flags.All("C", "directory") {
		p.Dir = p.Abs(dir)
	}
	p.Dir = p.Real(".")
	names := flags.All("f", "file", "makefile")
	if names == nil {
		names = []string{c.Disk.FindMakefile(p.Dir)}
	}
	if _, ok := c.Disk.Read(p.Abs(names[0])); !ok || !c.InRepository(p.Dir) {
		return c.foreign(ctx)
	}
	p.At = fact.Origin{File: c.Rel(p.Real(names[0]))}
	scratch, err := os.MkdirTemp("", "multimage-make-")
	if err == nil {
		defer os.RemoveAll(scratch)
		run := &makeRun{Call: c, place: p, scratch: scratch, answers: map[string]string{}}
		gaps, made, compiled := c.Gaps, len(c.Images), len(c.Programs)
		err = run.start(ctx, names, flags.Words)
		if len(c.Images) > made || len(c.Programs) > compiled {
			c.Gaps = append(c.Gaps, run.undecided...)
		}
		if made == len(c.Images) && areAside(flags.Words) {
			c.Gaps = gaps
		}
	}
	if err != nil {
		c.Gapf(p.At, "the makefile was not read, since %v; assumed that it has no part in the image", err)
	}
	return 0
}

var asideGoal = regexp.MustCompile(`(?i)(^|[-_./])(tests?|e2e|lint|verify|check|fmt|vet|docs?|helm|charts?|bundle|catalog|` +
	`changelog|notes|packages|rpm|deb|sign|sbom|scan|clean)([-_./]|$)`)

// areAside reports whether a make is asked only for what has no part in an image, so that it need not be understood.
func areAside(words []string) bool {
	goals := slices.DeleteFunc(slices.Clone(words), assignment.MatchString)
	return len(goals) > 0 && !slices.ContainsFunc(goals, func(goal string) bool { return !asideGoal.MatchString(goal) })
}

func (r *makeRun) start(ctx context.Context, makefiles, words []string) error {
	program, err := proc.LookPath(r.Host, "make")
	if err != nil || runtime.GOOS == "windows" {
		return fmt.Errorf("that needs GNU make and %s", stubShell)
	}
	ctx, cancel := context.WithTimeout(ctx, makeTimeout)
	defer cancel()
	if r.makeVersion == "" {
		r.makeVersion, _ = proc.Output(ctx, proc.Command(ctx, r.scratch, nil, program, "--version"))
	}
	if !strings.HasPrefix(r.makeVersion, "GNU Make") {
		return fmt.Errorf("%s is not GNU make", program)
	}
	if err := os.WriteFile(filepath.Join(r.scratch, "stub"), []byte(stub), 0o600); err != nil {
		return err
	}
	args := []string{"--always-make", "--keep-going", "--no-builtin-rules"}
	shell := []string{"SHELL=" + stubShell + " " + r.scratch + "/stub"}
	if !strings.HasPrefix(r.makeVersion, "GNU Make 3") {
		args = append(args, "--trace")
		shell = []string{"SHELL=" + stubShell, ".SHELLFLAGS=" + r.scratch + "/stub"} // under .ONESHELL, SHELL is one word
	}
	for _, name := range r.copyMakefiles(makefiles) {
		args = append(args, "-f", name)
	}
	args = slices.Concat(args, []string{"--"}, r.arguments(words), []string{"MAKE=make"}, shell)
	env := Env{renamed("SHELL"): stubShell, "LC_ALL": "C"}
	for name, value := range r.Env {
		if !steersMake.MatchString(name) {
			env[name] = disarm(value, r.scratch)
		}
	}
	env["PWD"] = r.Dir
	return r.converse(ctx, program, args, env)
}

// arguments returns the goals and the variables, with those of an outer make first.
func (r *makeRun) arguments(words []string) (args []string) {
	_, inherited, _ := strings.Cut(" "+r.Env["MAKEFLAGS"], " -- ")
	for _, word := range makeWord.FindAllString(inherited, -1) {
		if word := strings.ReplaceAll(escaped.ReplaceAllString(word, "$1"), "$$", "$"); strings.Contains(word, "=") {
			args = append(args, word)
		}
	}
	args = slices.DeleteFunc(append(args, words...), func(word string) bool {
		name, _, _ := strings.Cut(word, "=")
		_, err := strconv.Atoi(word) // the number after -j
		return word == "" || err == nil || steersMake.MatchString(strings.TrimRight(name, ":+?! "))
	})
	for i, arg := range args {
		args[i] = disarm(arg, r.scratch)
	}
	return args
}

// converse starts make, and answers the stub until make ends.
func (r *makeRun) converse(ctx context.Context, program string, args []string, env Env) error {
	requests, requestEnd, err := os.Pipe()
	if err != nil {
		return err
	}
	defer requests.Close()
	answerEnd, answers, err := os.Pipe()
	if err != nil {
		return err
	}
	defer answers.Close()
	cmd := proc.Command(ctx, r.place.Dir, env.List(), program, args...)
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = requestEnd, requestEnd, []*os.File{requestEnd, answerEnd}
	ended, err := startConfined(cmd, stubShell)
	_, _ = requestEnd.Close(), answerEnd.Close()
	if err != nil {
		return err
	}
	in := bufio.NewReader(requests)
	field := func() (string, error) {
		text, err := in.ReadString(0)
		return strings.TrimSuffix(text, "\x00"), err
	}
	for {
		said, err := field()
		r.readMessages(said)
		if err != nil {
			break
		}
		command, _ := field()
		exports, _ := field()
		var answer strings.Builder
		for line := range strings.Lines(r.reply(ctx, command, exports)) {
			answer.WriteString(">" + strings.TrimSuffix(line, "\n") + "\n")
		}
		_, _ = io.WriteString(answers, answer.String()+".\n") // if make has ended, so has the next read
	}
	<-ended
	if ctx.Err() != nil {
		return fmt.Errorf("make took longer than the limit of %v", makeTimeout)
	}
	return nil
}

// readMessages finds, in what make itself printed, the rule that it has come to.
func (r *makeRun) readMessages(said string) {
	origin := func(match []string) fact.Origin {
		if match[1] == "" || match[1] == r.scratch+"/prelude" {
			return r.place.At
		}
		line, _ := strconv.Atoi(match[2])
		return fact.Origin{File: r.Rel(r.place.Abs(strings.TrimPrefix(match[1], r.scratch))), Line: line}
	}
	for _, match := range traceLine.FindAllStringSubmatch(said, -1) {
		r.place.At = origin(match)
	}
	if match := makeFailed.FindStringSubmatch(said); match != nil {
		r.Gapf(origin(match), "make stops here (%s); assumed that the rest has no part in the image",
			Brief(strings.ReplaceAll(match[3], r.scratch, "")))
	}
}

// reply follows a command. Only $(shell ...) and include get an answer.
func (r *makeRun) reply(ctx context.Context, command, exports string) string {
	if names, ok := strings.CutPrefix(command, includeRequest); ok {
		copies := strings.Join(r.included(strings.Fields(names)), "\n")
		return strings.ReplaceAll(copies, " ", `\ `)
	}
	if report, ok := strings.CutPrefix(command, compareRequest); ok {
		r.noteComparison(report)
		return ""
	}
	isFunction := strings.HasPrefix(command, shellRequest)
	command = strings.ReplaceAll(command, shellRequest, "")
	if answer, ok := r.answers[command]; ok && isFunction {
		return answer
	}
	p := r.place
	p.Env = readExports(exports)
	if p.At.Line == 0 {
		p.At = r.findLine(command)
	}
	inner := &Call{Command: Command{Place: p}, Machine: r.Machine, input: r.input, captured: r.captured || isFunction, depth: r.depth}
	inner.shell(ctx, p, script{text: command})
	if isFunction {
		r.answers[command] = inner.output.String()
		return r.answers[command]
	}
	r.output.WriteString(inner.output.String())
	return ""
}

// findLine looks for the start of a command in the makefile, where make does not say.
func (r *makeRun) findLine(command string) fact.Origin {
	at := r.place.At
	file, _ := r.Disk.Read(path.Join(r.Root, at.File))
	words := strings.Fields(command)
	for n := min(3, len(words)); n > 0 && at.Line == r.place.At.Line; n-- {
		if before, _, found := strings.Cut(file.Text, strings.Join(words[:n], " ")); found {
			at.Line = strings.Count(before, "\n") + 1
		}
	}
	return at
}

// readExports reads what export -p prints.
func readExports(text string) Env {
	env := Env{}
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		return env
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		if assign, ok := node.(*syntax.Assign); ok && assign.Name != nil {
			value, _ := expand.Literal(nil, cmp.Or(assign.Value, &syntax.Word{}))
			env[assign.Name.Value] = value
		}
		return true
	})
	maps.DeleteFunc(env, func(name, _ string) bool { return name == "PWD" || name == "OLDPWD" })
	return env
}
