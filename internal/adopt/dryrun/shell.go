package dryrun

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"

	"github.com/multimage-build/multimage/internal/adopt/fact"
	"github.com/multimage-build/multimage/internal/sys/lists"
)

// These end a script that waits for something, or calls itself.
const (
	maxCalls   = 200_000 // commands, for one step of a release
	maxRepeats = 2_000   // of one command of a script
	maxDepth   = 24      // of scripts and makes inside each other
)

// The interpreter would split the quoted part of ${X:+-flag "$X"}. It gets quotes
// of its own, and a mark by which it is taken out again if it is empty.
var optionalFlag = regexp.MustCompile(`[ \t]\$\{(\w+):\+(-[^"{}\n]*)"([^"\n]*)"\}`)

// fewDigits matches a pattern such as [0-9]{1,3}. It loses its upper bound, since the stand-ins have more digits.
var fewDigits = regexp.MustCompile(`((?:\[0-9\]|\[\[:digit:\]\]|\\d)\\?\{[01],)[1-4](\\?\})`)

const wordStart = "\x01"

var errEndless = errors.New("it does not come to an end")

// A script is shell code, with its name and arguments.
type script struct {
	text     string
	args     []string // $0 first
	numbered bool     // its lines are those of a file
}

// An interpreter is one shell. All its contact with the world is in its methods.
type interpreter struct {
	*Call
	place     Place
	script    script
	repeats   map[syntax.Pos]int
	pipes     int
	decisions map[syntax.Pos]decision // by the place of each command in their conditions
}

// shell follows a script, and adds what that prints to c's output.
func (c *Call) shell(ctx context.Context, p Place, s script) int {
	name := "sh"
	if len(s.args) > 0 {
		name, s.args = s.args[0], s.args[1:]
	}
	s.text = optionalFlag.ReplaceAllString(s.text, ` $${$1:+$2}"`+wordStart+`$${$1:+$3}"`)
	s.text = fewDigits.ReplaceAllString(s.text, "$1$2")
	file, err := syntax.NewParser().Parse(strings.NewReader(s.text), name)
	if err != nil {
		c.scriptGapf(p.At, s, "a script cannot be read (%v); assumed that it does nothing to the image", err)
		return 0
	}
	sh := &interpreter{Call: c, place: p, script: s, repeats: map[syntax.Pos]int{}, decisions: map[syntax.Pos]decision{}}
	syntax.Walk(file, func(node syntax.Node) bool {
		if statement, ok := node.(*syntax.Stmt); ok {
			statement.Background = false // the order of facts must not be left to chance
		}
		if loop, ok := node.(*syntax.WhileClause); ok && sh.waits(loop) {
			end := &syntax.BinaryCmd{Op: syntax.OrStmt, X: show(tryAgain, loop.DonePos), Y: show("break", loop.DonePos)}
			loop.Do = append(loop.Do, &syntax.Stmt{Position: loop.DonePos, Cmd: end})
		}
		sh.watch(node)
		return true
	})
	env := Env{"HOSTNAME": c.Unknowns.Mark("the machine's name", p.At)}.With(p.Env.List()...).With("PWD="+p.Dir, "BASH_SOURCE="+name)
	var output lockedBuffer
	runner, err := interp.New(
		interp.Dir(c.Root), interp.Env(expand.ListEnviron(env.List()...)),
		interp.Params(append([]string{"--"}, s.args...)...), interp.StdIO(nil, &output, io.Discard),
		interp.CallHandler(sh.call), interp.ExecHandlers(func(interp.ExecHandlerFunc) interp.ExecHandlerFunc { return sh.exec }),
		interp.OpenHandler(sh.open), interp.StatHandler(sh.stat), interp.AccessHandler(sh.access),
		interp.ReadDirHandler2(sh.readDir), interp.ProcSubstHandler(sh.substitute))
	if err == nil {
		runner.Dir = p.Dir
		c.unlocked(func() { err = runner.Run(ctx, file) })
	}
	c.output.WriteString(output.String())
	if status, ok := errors.AsType[interp.ExitStatus](err); ok {
		return int(status)
	}
	if err != nil {
		c.scriptGapf(p.At, s, "a script was followed only in part (%v); assumed that the rest does nothing to the image", err)
	}
	return 0
}

var sleeps, takesItems = regexp.MustCompile(`\bsleep `), regexp.MustCompile(`\b(read|getopts) `)

// tryAgain is a command that fails once a loop has waited for maxTries rounds.
const tryAgain, maxTries = "#again", 30

// waits reports whether a loop may try something until it works.
func (sh *interpreter) waits(loop *syntax.WhileClause) bool {
	return sleeps.MatchString(sh.text(loop.DoPos, loop.DonePos)) && !takesItems.MatchString(sh.text(loop.Pos(), loop.DoPos))
}

// text returns a part of the script.
func (sh *interpreter) text(from, to syntax.Pos) string {
	end := min(int(to.Offset()), len(sh.script.text))
	return sh.script.text[min(int(from.Offset()), end):end]
}

// bearsOnImages matches a script that may build, name or push an image, by itself or through another.
var bearsOnImages = regexp.MustCompile(`(?im)^[^#\n]*(docker|podman|buildah|crane|skopeo|goreleaser|` +
	`\b(ko|go|make|git|task) |\.sh\b|GITHUB_)`)

// scriptGapf records a script that could not be followed, if anything may depend on it.
func (c *Call) scriptGapf(at fact.Origin, s script, format string, args ...any) {
	if c.captured || bearsOnImages.MatchString(s.text) {
		c.Gapf(at, format, args...)
	}
}

func (m *Machine) unlocked(wait func()) {
	m.lock.Unlock()
	defer m.lock.Lock()
	wait()
}

// call sees every command first. The release that is followed succeeds, so a
// check that fails here, for want of a tool or a secret, stops nothing.
func (sh *interpreter) call(ctx context.Context, args []string) ([]string, error) {
	sh.lock.Lock()
	defer sh.lock.Unlock()
	at := interp.HandlerCtx(ctx).Pos
	sh.calls++
	sh.repeats[at]++
	if sh.calls > maxCalls || sh.repeats[at] > maxRepeats {
		return nil, errEndless
	}
	args = slices.DeleteFunc(args, func(word string) bool { return word == wordStart && args[0] != word })
	args = lists.Map(args, func(word string) string { return strings.ReplaceAll(word, wordStart, "") })
	last := args[len(args)-1]
	switch args[0] {
	case "set":
		if len(args) > 1 && args[1] != "--" && strings.ContainsAny(args[1], "-+") && args[1] != "-a" && args[1] != "+a" &&
			last != "allexport" {
			return []string{"true"}, nil
		}
	case "exit":
		if len(args) > 1 && last != "0" {
			return []string{"false"}, nil
		}
	case "trap", "hash", "type", "umask", "ulimit", "kill":
		return []string{"true"}, nil
	case "command":
		if slices.Contains(args, "-v") {
			return []string{"which", last}, nil
		}
	case guarding, comparing, matching:
		return []string{strconv.FormatBool(sh.takesBranch(sh.placeOf(ctx).At, args[0], args[1:]))}, nil
	case flagging:
		sh.leaveUndecided(at, args[1:])
		return []string{"false"}, nil
	case tryAgain:
		return []string{strconv.FormatBool(sh.repeats[at]%maxTries != 0)}, nil
	case "pwd":
		return args[:1], nil
	case "cd", "pushd":
		if len(args) > 1 && last != "-" {
			sh.place.Disk.MakeDir(sh.placeOf(ctx).Abs(last))
			return []string{args[0], last}, nil
		}
	}
	return args, nil
}

func (sh *interpreter) placeOf(ctx context.Context) Place {
	handler := interp.HandlerCtx(ctx)
	p := sh.place
	p.Dir, p.Env = filepath.ToSlash(handler.Dir), Env{}
	for name, v := range handler.Env.Each {
		delete(p.Env, name) // an inner scope comes later, and may unset it
		if v.Exported && v.IsSet() {
			p.Env[name] = v.String()
		}
	}
	if line := int(handler.Pos.Line()); sh.script.numbered && line > 0 && line <= strings.Count(sh.script.text, "\n")+1 {
		p.At.Line += line - 1
	}
	return p
}

func (sh *interpreter) answerAt(ctx context.Context, c *Call, at syntax.Pos) int {
	sh.lock.Lock()
	defer sh.lock.Unlock()
	status := c.answer(ctx)
	sh.doubtStatus(c, at)
	return status
}

func (sh *interpreter) exec(ctx context.Context, args []string) error {
	handler := interp.HandlerCtx(ctx)
	c := &Call{Command: Command{sh.placeOf(ctx), args}, Machine: sh.Machine, depth: sh.depth}
	c.input = func() string {
		var data []byte
		if handler.Stdin != nil {
			c.unlocked(func() { data, _ = io.ReadAll(io.LimitReader(handler.Stdin, maxFile)) })
		}
		return string(data)
	}
	_, toFile := handler.Stdout.(*openFile)
	_, toOutput := handler.Stdout.(*lockedBuffer)
	c.captured = sh.captured || !toFile && !toOutput
	status := sh.answerAt(ctx, c, handler.Pos)
	_, _ = io.WriteString(handler.Stdout, c.output.String()) // the rest of the pipeline may have ended
	if status != 0 {
		return interp.ExitStatus(status)
	}
	return nil
}
