package console

import (
	"context"
	"io"
	"strings"
	"time"

	"github.com/fatih/color"

	"github.com/multimage-build/multimage/internal/fault"
)

// answerTime is how long an answer may take when no person is there to give it.
const answerTime = 3 * time.Second

// Confirm shows what is about to happen and asks once. Only y or yes agrees.
func (c *Console) Confirm(ctx context.Context, heading string, rows [][]string) error {
	c.Settle()
	question := heading + "\n"
	for _, line := range Table(rows) {
		question += "  " + line + "\n"
	}
	_, _ = io.WriteString(c.err, question+c.paint(color.Bold, "Are you sure? [y/N]")+" ")

	var timeout <-chan time.Time
	if !isTerminal(c.in) || c.options.Unattended {
		timeout = time.After(answerTime)
	}
	answers := make(chan string, 1)
	go func() { answers <- readLine(c.in) }()
	var answer string
	select {
	case answer = <-answers:
	case <-timeout:
	case <-ctx.Done():
	}
	if !isTerminal(c.in) || !strings.HasSuffix(answer, "\n") {
		_, _ = io.WriteString(c.err, "\n")
	}
	if word := strings.ToLower(strings.TrimSpace(answer)); word == "y" || word == "yes" {
		return nil
	}
	return fault.NotConfirmed.Errorf("not confirmed; nothing was published").
		Hintf("answer y, or pass -yes or set CONFIRM=yes to publish without being asked")
}

// readLine takes one line and no more, which leaves the next answer in a pipe
// for the next target.
func readLine(r io.Reader) string {
	var line []byte
	for b := make([]byte, 1); len(line) < 256 && b[0] != '\n'; line = append(line, b[0]) {
		if _, err := io.ReadFull(r, b); err != nil {
			break
		}
	}
	return string(line)
}
