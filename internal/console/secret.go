package console

import (
	"context"
	"io"
	"os"

	"golang.org/x/term"
)

// Attended reports whether a person is there to see a question and answer it.
func (c *Console) Attended() bool {
	return isTerminal(c.in) && isTerminal(c.err) && !c.options.Unattended
}

// Lend lets use talk to the person at the terminal, and then puts the terminal
// back as it was: a password prompt that is interrupted leaves the echo off.
func (c *Console) Lend(use func(in, err *os.File) error) error {
	c.Settle()
	state, err := term.GetState(int(c.in.Fd()))
	if err != nil {
		return err
	}
	defer func() { _ = term.Restore(int(c.in.Fd()), state) }()
	return use(c.in, c.err)
}

// Secret asks for a line that is not shown as it is typed.
func (c *Console) Secret(ctx context.Context, question string) (secret string, _ error) {
	err := c.Lend(func(in, err *os.File) error {
		_, _ = io.WriteString(err, oneLine(question)+" ")
		defer func() { _, _ = io.WriteString(err, "\n") }()
		var line []byte
		done := make(chan error, 1)
		go func() {
			var err error
			line, err = term.ReadPassword(int(in.Fd()))
			done <- err
		}()
		select {
		case err := <-done:
			secret = string(line)
			return err
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	})
	return secret, err
}
