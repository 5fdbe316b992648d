// Package console holds the rules for all output.
//
// Standard output carries results only. Progress, notes and the prompt go to
// standard error: as live lines on a terminal, and as whole plain lines
// anywhere else. Text is stripped of control characters on its way out, since
// much of it comes from registries and other people's images.
package console

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/fatih/color"
	"golang.org/x/term"
)

// Options say what the environment asks of the output.
type Options struct {
	NoColor    bool
	Plain      bool // no live lines, even on a terminal
	Unattended bool // nobody is expected at the terminal
}

// A Console is the user's three streams.
type Console struct {
	in, out, err *os.File
	options      Options
	live         bool
	start        time.Time

	mu     sync.Mutex
	tasks  []*Task
	drawn  int         // live lines now on the screen
	redraw *time.Timer // pending while there are live lines
	frame  int
}

// New returns a console on the given streams. The caller defers Settle.
func New(in, out, err *os.File, options Options) *Console {
	return &Console{in: in, out: out, err: err, options: options, live: isTerminal(err) && !options.Plain, start: time.Now()}
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// Streams returns the streams themselves, for a program that the user talks to
// directly. It ends the live lines first.
func (c *Console) Streams() (in, out, err *os.File) {
	c.Settle()
	return c.in, c.out, c.err
}

// Notef tells the user something that is neither a result nor an error.
func (c *Console) Notef(format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.print(c.paint(color.FgYellow, Clean(fmt.Sprintf(format, args...))) + "\n")
}

// print writes whole lines to standard error in one call, above any live lines.
func (c *Console) print(lines string) {
	if c.live {
		lines = c.erase() + lines + c.render()
	}
	_, _ = io.WriteString(c.err, lines)
}

func (c *Console) paint(attribute color.Attribute, text string) string {
	if !c.live || c.options.NoColor {
		return text
	}
	pen := color.New(attribute)
	pen.EnableColor()
	return pen.Sprint(text)
}

// Lines writes results to standard output, one to a line.
func (c *Console) Lines(lines ...string) error {
	c.Settle()
	var b strings.Builder
	for _, line := range lines {
		b.WriteString(Clean(line) + "\n")
	}
	_, err := io.WriteString(c.out, b.String())
	return err
}

// JSON writes the one document of a -json run to standard output.
func JSON[T any](c *Console, document T) error {
	c.Settle()
	encoder := json.NewEncoder(c.out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(document)
}

// Summary closes a run on standard error with a table and the time taken.
func (c *Console) Summary(rows [][]string) {
	c.Settle()
	c.mu.Lock()
	defer c.mu.Unlock()
	lines := Table(rows)
	lines[0] = c.paint(color.Bold, lines[0])
	c.print("\n" + strings.Join(lines, "\n") + "\n" + c.paint(color.FgGreen, "Done in "+Seconds(time.Since(c.start))) + "\n")
}

// Table lays rows out in columns, and returns one line for each.
func Table(rows [][]string) []string {
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for _, cell := range row {
			_, _ = io.WriteString(w, oneLine(cell)+"\t")
		}
		_, _ = io.WriteString(w, "\n")
	}
	_ = w.Flush()
	var lines []string
	for line := range strings.Lines(b.String()) {
		lines = append(lines, strings.TrimRight(line, " \n"))
	}
	return lines
}

// Clean replaces the characters that a terminal would obey.
func Clean(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}

func oneLine(text string) string {
	return strings.NewReplacer("\n", " ", "\t", " ").Replace(Clean(text))
}

// Size formats a number of bytes.
func Size(bytes int64) string {
	switch n := float64(bytes); {
	case n >= 1e9:
		return fmt.Sprintf("%.2f GB", n/1e9)
	case n >= 1e6:
		return fmt.Sprintf("%.1f MB", n/1e6)
	case n >= 1e3:
		return fmt.Sprintf("%.0f kB", n/1e3)
	}
	return fmt.Sprintf("%d B", bytes)
}

// Seconds formats a duration.
func Seconds(d time.Duration) string { return fmt.Sprintf("%.1fs", d.Seconds()) }
