// Package cli turns the words of a command line into calls of package project,
// and prints their results. It serves both the program and package targets.
package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/console"
	"github.com/multimage-build/multimage/internal/session"
	"github.com/multimage-build/multimage/project"
)

// A Request is one target with its argument and flags. A flag that was not
// given is nil, as Mage passes it.
type Request struct {
	Target                  string
	Arg                     string
	Yes, Force, JSON, Deep  *bool
	Image, Arch, Into, From *string
}

// Value returns a flag's value, or the zero value if it was not given.
func Value[T bool | string](flag *T) (value T) {
	if flag != nil {
		value = *flag
	}
	return value
}

// A Call is a request being served.
type Call struct {
	Request
	Project *project.Project
	Env     config.Environ
	Console *console.Console // for what is said beside the result
}

// Execute runs one request until it ends or the process is told to stop. With
// live, progress is redrawn on a terminal. Its error is a *project.Error.
func Execute(ctx context.Context, command Command, request Request, live bool) error {
	return untilSignal(ctx, func(ctx context.Context) error {
		if err := command.check(request); err != nil {
			return err
		}
		options := withProcess(project.Options{Live: live})
		env := config.Environ(options.Env)
		if request.Yes != nil && !*request.Yes {
			options.Env = append(options.Env, "CONFIRM=no")
		}
		p, err := project.New(options)
		if err != nil {
			return err
		}
		return command.Run(ctx, &Call{Request: request, Project: p, Env: env, Console: console.New(nil, os.Stderr, env.Console())})
	})
}

// withProcess gives the options that are not set the process's own.
func withProcess(options project.Options) project.Options {
	if options.Env == nil {
		options.Env = os.Environ()
	}
	if options.Stdin == nil {
		options.Stdin = os.Stdin
	}
	if options.Stdout == nil {
		options.Stdout = os.Stdout
	}
	if options.Log == nil {
		options.Log = os.Stderr
	}
	return options
}

// untilSignal ends the context of work on Ctrl-C or SIGTERM, and gives its error the final form.
func untilSignal(ctx context.Context, work func(context.Context) error) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	return session.Final(ctx, work(ctx))
}
