package console

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/fatih/color"
	"golang.org/x/term"

	"github.com/multimage-build/multimage/internal/sys/lists"
)

const (
	frameTime = 100 * time.Millisecond
	countTime = 10 * time.Second // between the lines that a count adds to a log
)

// A Task is the progress of one image on one architecture.
type Task struct {
	console     *Console
	label, step string
	state       state
	start, end  time.Time
	sent, total int64
	counted     string    // what total counts, if not bytes
	logged      time.Time // the step's latest line in a log
}

type state int

const (
	running state = iota
	done
	failed
)

// Task returns a new task. Tasks are shown in the order of their making, from
// their first step on.
func (c *Console) Task(image, arch string) *Task {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := &Task{console: c, label: oneLine(image + " " + arch)}
	c.tasks = append(c.tasks, t)
	return t
}

// Step says what the task is doing now.
func (t *Task) Step(step string) { t.set(running, step) }

// Done says how the task ended.
func (t *Task) Done(outcome string) { t.set(done, outcome) }

// Fail marks the task as the one at fault.
func (t *Task) Fail() { t.set(failed, "failed") }

func (t *Task) set(s state, step string) {
	c := t.console
	c.mu.Lock()
	defer c.mu.Unlock()
	if t.start.IsZero() {
		t.start = time.Now()
	}
	t.state, t.step, t.end = s, oneLine(step), time.Now()
	t.sent, t.total, t.counted, t.logged = 0, 0, "", t.end
	if !c.live {
		c.print(fmt.Sprintf("[%s] %s\n", t.label, t.step))
		return
	}
	if !slices.Contains(c.tasks, t) { // it goes on after a Settle
		c.tasks = append(c.tasks, t)
	}
	if c.redraw == nil {
		c.print("")
		c.redraw = time.AfterFunc(frameTime, c.tick)
	}
}

// Progress adds to the bytes that the current step has sent, and has to send.
func (t *Task) Progress(sent, total int64) {
	t.console.mu.Lock()
	defer t.console.mu.Unlock()
	t.sent += sent
	t.total += total
}

// Count says how many of its things, such as "packages", the current step has
// done. A log gets a line of that now and then.
func (t *Task) Count(done, total int, things string) {
	c := t.console
	c.mu.Lock()
	defer c.mu.Unlock()
	t.sent, t.total, t.counted = int64(done), int64(total), things
	if !c.live && time.Since(t.logged) >= countTime {
		t.logged = time.Now()
		c.print(fmt.Sprintf("[%s] %s: %s\n", t.label, t.step, t.amount()))
	}
}

func (t *Task) amount() string {
	if t.counted != "" {
		return fmt.Sprintf("%d of %d %s", t.sent, t.total, t.counted)
	}
	return Size(min(t.sent, t.total)) + " / " + Size(t.total)
}

// Elapsed returns the time from the task's first step to its latest.
func (t *Task) Elapsed() time.Duration {
	t.console.mu.Lock()
	defer t.console.mu.Unlock()
	return t.end.Sub(t.start)
}

func (c *Console) tick() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.redraw != nil {
		c.frame++
		c.print("")
		c.redraw.Reset(frameTime)
	}
}

// Settle draws the live lines one last time and leaves them on the screen.
func (c *Console) Settle() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.redraw == nil {
		return
	}
	c.redraw.Stop()
	c.redraw = nil
	for _, t := range c.tasks {
		if t.state == running && t.step != "" {
			t.step += " (stopped)"
		}
	}
	_, _ = io.WriteString(c.log, c.erase()+c.render())
	c.tasks, c.drawn = nil, 0
}

func (c *Console) erase() string {
	if c.drawn == 0 {
		return ""
	}
	return fmt.Sprintf("\x1b[%dA\x1b[J", c.drawn)
}

// render returns the live lines. They must fit the window, or erase could not
// reach them all; tasks that are done give way first.
func (c *Console) render() string {
	width, height, err := term.GetSize(int(terminal(c.log).Fd()))
	if err != nil || width < 10 || height < 4 {
		width, height = 80, 24
	}
	shown := lists.Filter(c.tasks, func(t *Task) bool { return t.step != "" })
	all := len(shown)
	if all > height-2 {
		open := lists.Filter(shown, func(t *Task) bool { return t.state != done })
		finished := lists.Filter(shown, func(t *Task) bool { return t.state == done })
		shown = slices.Concat(open, finished)[:height-3]
	}
	labelWidth := 0
	for _, t := range shown {
		labelWidth = max(labelWidth, len(t.label))
	}
	var b strings.Builder
	for _, t := range shown {
		mark, pen, text := t.look(c.frame)
		fmt.Fprintf(&b, "%s %.*s\n", c.paint(pen, mark), width-3, fmt.Sprintf("%-*s  %s", labelWidth, t.label, text))
	}
	c.drawn = len(shown)
	if all > len(shown) {
		fmt.Fprintf(&b, "  +%d more\n", all-len(shown))
		c.drawn++
	}
	return b.String()
}

func (t *Task) look(frame int) (mark string, pen color.Attribute, text string) {
	switch t.state {
	case done:
		return "✓", color.FgGreen, t.step + "  " + Seconds(t.end.Sub(t.start))
	case failed:
		return "✗", color.FgRed, t.step
	}
	text = t.step
	if t.total > 0 {
		const cells = 16
		full := int(min(t.sent, t.total) * cells / t.total)
		text += fmt.Sprintf(" %s%s %s", strings.Repeat("█", full), strings.Repeat("░", cells-full), t.amount())
	}
	spinner := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	return string(spinner[frame%len(spinner)]), color.FgCyan, text + "  " + Seconds(time.Since(t.start))
}
