// Package proc starts other programs so that they end when we do.
package proc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
)

// Command returns a command that runs in dir with exactly env, on whose PATH a
// bare name is looked up. When ctx ends, it is stopped together with every
// process that it started. It cannot read from the terminal.
func Command(ctx context.Context, dir string, env []string, name string, args ...string) *exec.Cmd {
	cmd := Foreground(ctx, dir, env, name, args...)
	isolate(cmd)
	return cmd
}

// Foreground is Command for a program that may ask a question at the terminal.
// When ctx ends, the processes that it started are not stopped with it.
func Foreground(ctx context.Context, dir string, env []string, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "", args...) // given the name, it would search this process's PATH
	cmd.Path, cmd.Args[0], cmd.Err = name, name, nil
	if filepath.Base(name) == name {
		cmd.Path, cmd.Err = LookPath(env, name)
	}
	cmd.Dir = dir
	cmd.Env = append([]string{}, env...) // nil would mean this process's
	cmd.WaitDelay = 2 * time.Second
	return cmd
}

// LookPath returns the path of the named program on env's PATH, or an error
// that is exec.ErrNotFound. Relative folders on PATH are passed over.
func LookPath(env []string, name string) (string, error) {
	for _, dir := range filepath.SplitList(Getenv(env, "PATH")) {
		if !filepath.IsAbs(dir) {
			continue
		}
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path, nil
		}
	}
	return "", &exec.Error{Name: name, Err: exec.ErrNotFound}
}

// Getenv returns the value that a program started with env sees for a variable.
func Getenv(env []string, name string) string {
	value, _ := LookupEnv(env, name)
	return value
}

// LookupEnv is Getenv that tells an empty variable from one that is not there.
func LookupEnv(env []string, name string) (value string, set bool) {
	for _, entry := range slices.Backward(env) {
		key, value, _ := strings.Cut(entry, "=")
		if key == name || runtime.GOOS == "windows" && strings.EqualFold(key, name) {
			return value, true
		}
	}
	return "", false
}

// Run runs cmd, which was made with ctx. If ctx stopped it, the error is the cause of that.
func Run(ctx context.Context, cmd *exec.Cmd) error {
	err := cmd.Run()
	switch {
	case err == nil || errors.Is(err, exec.ErrWaitDelay): // a program that it left running holds the pipe
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return err
}

// Output runs cmd and returns its standard output. An error holds what the
// program said on standard error.
func Output(ctx context.Context, cmd *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := Run(ctx, cmd)
	said := strings.TrimSpace(stderr.String())
	switch {
	case err == nil:
		return stdout.String(), nil
	case ctx.Err() != nil:
		return "", err
	case said != "":
		return "", &Failure{Said: said, err: err}
	default:
		return "", fmt.Errorf("%s: %w", filepath.Base(cmd.Args[0]), err)
	}
}

// A Failure is a program that failed and said why.
type Failure struct {
	Said string
	err  error
}

func (f *Failure) Error() string { return f.Said }
func (f *Failure) Unwrap() error { return f.err }
