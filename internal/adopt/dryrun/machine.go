// Package dryrun follows a project's scripts and Makefiles without running
// anything of the project's. A shell interpreter reads them, every command is
// answered from here, and what they write stays in memory. What remains is a
// record of the programs that they compile and the images that they publish.
package dryrun

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/multimage-build/multimage/internal/adopt/fact"
)

// A Machine is where a release is followed. Its methods are for one goroutine.
type Machine struct {
	fact.Repository
	Record
	Unknowns   *fact.Unknowns
	CheckedOut string        // the branch that a CI job runs on, or "" if that may be any
	TagStarts  []string      // the names of the workflows that a release's tag starts
	Earlier    []*fact.Image // what the default branch's jobs have published for the commit
	// Undecided holds, for GITHUB_OUTPUT and GITHUB_ENV, each variable that a branch on an unknown value may set, as NAME=MARKER.
	Undecided map[string][]string
	Mains     []string        // the folders of the project's main packages
	Tools     map[string]Tool // commands that other packages answer
	Host      []string        // the environment in which make is looked for

	// The interpreter runs the parts of a pipeline at once. Everything here runs
	// with the lock held, and lets go of it only while it waits for the interpreter.
	lock  sync.Mutex
	calls int

	makeVersion string
}

// A Record is what a machine has seen so far.
type Record struct {
	Images    []*fact.Image
	NotLinux  []*fact.Image // those that jobs on other systems push
	Programs  []*fact.Program
	Tests     [][]string   // the arguments of each go test
	Gaps      []fact.Doubt // what could not be followed
	Opaque    []fact.Doubt // tools that may publish images in ways that are not read
	Logins    []fact.Login
	Foreign   []Command     // the commands whose effect is not known
	Commands  []Command     // all that are not built into the shell
	Read      []string      // the project's files that were read, from its root
	Described bool          // whether git describe was asked for the version
	exports   []*fact.Build // those that write files, and make no image
	byDigest  []*fact.Image // pushed with no tag, for an index to join
}

// A Tool answers a command, and returns its exit status.
type Tool func(ctx context.Context, c *Call) int

// Env is a set of environment variables.
type Env map[string]string

// With returns a copy of e with more variables, each as NAME=VALUE.
func (e Env) With(pairs ...string) Env {
	more := Env{}
	maps.Copy(more, e)
	for _, pair := range pairs {
		if name, value, ok := strings.Cut(pair, "="); ok {
			more[name] = value
		}
	}
	return more
}

// List returns each variable as NAME=VALUE, in order.
func (e Env) List() (pairs []string) {
	for _, name := range slices.Sorted(maps.Keys(e)) {
		pairs = append(pairs, name+"="+e[name])
	}
	return pairs
}

// A Place is where a command runs, and where it is written.
type Place struct {
	Disk *Disk
	Dir  string
	Env  Env
	Arch string // of the processor; "" for amd64
	At   fact.Origin
}

// Abs returns the absolute path of a name.
func (p Place) Abs(name string) string {
	if isAbs(name) {
		return path.Clean(name)
	}
	return path.Join(p.Dir, name)
}

// Real returns the path that a name has outside any container.
func (p Place) Real(name string) string { return p.Disk.Real(p.Abs(name)) }

// A Command is one that a script gives, with its words expanded.
type Command struct {
	Place
	Args []string
}

// Is reports whether the command begins with the words.
func (c Command) Is(words ...string) bool {
	return len(c.Args) >= len(words) && path.Base(c.Args[0]) == words[0] && slices.Equal(c.Args[1:len(words)], words[1:])
}

func (c Command) String() string { return c.Disk.machine.Excerpt(strings.Join(c.Args, " ")) }

// Excerpt returns the start of a command line, with the project's paths from its root.
func (m *Machine) Excerpt(line string) string {
	return Brief(strings.NewReplacer(m.Root+"/", "", m.Root, ".").Replace(line))
}

// Brief returns the start of text, on one line.
func Brief(text string) string {
	line := []rune(strings.Join(strings.Fields(fact.Marker.ReplaceAllString(text, "...")), " "))
	if len(line) > 70 {
		return strings.TrimRight(string(line[:67]), digits+".") + "..." // a part of a marker would not be recognised
	}
	return string(line)
}

// A Call is a command that is being answered.
type Call struct {
	Command
	*Machine
	input    func() string
	output   strings.Builder
	depth    int    // how many commands it is a part of
	guess    string // the marker of an unknown value that it printed or was given to read
	captured bool   // its output becomes a value, so it is asked for that and not for an effect
}

// Println adds lines to the command's output.
func (c *Call) Println(lines ...string) int {
	for _, line := range lines {
		c.output.WriteString(line + "\n")
	}
	return 0
}

// Unknown returns a marker for what the command would print.
func (c *Call) Unknown() string {
	c.guess = c.Unknowns.Mark("`"+c.String()+"`", c.At)
	return c.guess
}

// doubtWords doubts a command that is given a whole word which is not known, and may be any flags.
func (c *Call) doubtWords(words []string, key string) (doubts []fact.Doubt) {
	for _, word := range words {
		if unknown, ok := c.Unknowns.In(word); ok && fact.IsMarker(word) {
			doubts = append(doubts, fact.Doubtf(c.At, key, "%s is given arguments from %s; assumed none", path.Base(c.Args[0]),
				unknown.What))
		}
	}
	return doubts
}

// NewPlace returns the project root of a fresh checkout.
func (m *Machine) NewPlace(at fact.Origin) Place {
	env := Env{"HOME": "/home/user", "PATH": "/usr/bin:/bin", "USER": m.Unknowns.Mark("the user's name", at)}
	return Place{Disk: m.NewDisk(nil), Dir: m.Root, Env: env, At: at}
}

// Script follows a script whose first line is at p.At, and returns what it prints.
func (m *Machine) Script(ctx context.Context, p Place, text string) string {
	return m.enter(p, func(c *Call) { c.shell(ctx, p, script{text: text, numbered: true}) })
}

// Line is Script for text that has no lines of its own in a file.
func (m *Machine) Line(ctx context.Context, p Place, text string) string {
	return m.enter(p, func(c *Call) { c.shell(ctx, p, script{text: text}) })
}

// Exec follows one command.
func (m *Machine) Exec(ctx context.Context, p Place, args ...string) string {
	return m.enter(p, func(c *Call) { c.Run(ctx, p, args...) })
}

func (m *Machine) enter(p Place, follow func(*Call)) string {
	m.lock.Lock()
	defer m.lock.Unlock()
	m.calls = 0
	c := &Call{Command: Command{Place: p}, Machine: m, input: func() string { return "" }}
	follow(c)
	return c.output.String()
}

// Gapf records something that could not be followed.
func (m *Machine) Gapf(at fact.Origin, format string, args ...any) {
	m.Gaps = append(m.Gaps, fact.Doubtf(at, "release", format, args...))
}

// Opaquef records a step that may publish images, and is not read.
func (m *Machine) Opaquef(at fact.Origin, format string, args ...any) {
	m.Opaque = append(m.Opaque, fact.Doubtf(at, "release", format, args...))
}
