// Package console holds the rules for all output.
//
// A Console shows progress, notes and the prompt: as live lines on a terminal,
// and as whole plain lines anywhere else. Results do not pass through it;
// package cli writes them with WriteLines or WriteJSON. Text is stripped of
// control characters on its way out, since much of it comes from registries and
// other people's images.
package console

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/fatih/color"
	"golang.org/x/term"
)

// Options say what the environment asks of the output.
type Options struct {
	NoColor    bool
	Plain      bool // no live lines, even on a terminal
	Unattended bool // nobody is expected at the terminal
}

// A Console is where a run talks to its user.
type Console struct {
	in      io.Reader // nil if nobody can answer
	log     io.Writer
	options Options
	live    bool
	start   time.Time

	mu     sync.Mutex
	tasks  []*Task
	drawn  int         // live lines now on the screen
	redraw *time.Timer // pending while there are live lines
	frame  int
}

// New returns a console that reads answers from in and writes to log. With a
// nil in every question is refused, and with a nil log nothing is shown. The
// caller defers Settle.
func New(in io.Reader, log io.Writer, options Options) *Console {
	if log == nil {
		log = io.Discard
	}
	return &Console{in: in, log: log, options: options, live: terminal(log) != nil && !options.Plain, start: time.Now()}
}

// terminal returns stream as a file if it is a terminal, and otherwise nil.
func terminal(stream any) *os.File {
	if f, ok := stream.(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		return f
	}
	return nil
}

// Log returns the console's writer, for a program whose output is shown as it
// is. It ends the live lines first, and nothing else may print meanwhile.
func (c *Console) Log() io.Writer {
	c.Settle()
	return c.log
}

// Notef tells the user something that is neither a result nor an error.
func (c *Console) Notef(format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.print(c.paint(color.FgYellow, Clean(fmt.Sprintf(format, args...))) + "\n")
}

// print writes whole lines in one call, above any live lines.
func (c *Console) print(lines string) {
	if c.live {
		lines = c.erase() + lines + c.render()
	}
	_, _ = io.WriteString(c.log, lines)
}

func (c *Console) paint(attribute color.Attribute, text string) string {
	if !c.live || c.options.NoColor {
		return text
	}
	pen := color.New(attribute)
	pen.EnableColor()
	return pen.Sprint(text)
}

// Summary closes a run with a table and the time taken.
func (c *Console) Summary(rows [][]string) {
	c.Settle()
	c.mu.Lock()
	defer c.mu.Unlock()
	lines := Table(rows)
	lines[0] = c.paint(color.Bold, lines[0])
	lines = append(lines, c.paint(color.FgGreen, "Done in "+Seconds(time.Since(c.start))))
	c.print("\n" + strings.Join(lines, "\n") + "\n")
}
