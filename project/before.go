package project

import (
	"context"
	"runtime"

	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/console"
	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/sys/parallel"
	"github.com/multimage-build/multimage/internal/sys/proc"
)

// checkouts has a turn for each root with before commands. A call keeps it to the
// end, since another's commands would rewrite the files that this one is reading.
var checkouts parallel.Memo[string, parallel.Limit]

func hasBefore(described *config.Project, n needs) bool {
	commands, err := described.Before(n.only, n.distOnly)
	return err != nil || len(commands) > 0
}

// runBefore runs the commands of the before key. The caller defers done, even after an error.
func (p *Project) runBefore(ctx context.Context, n needs) (done func(), _ error) {
	done = func() {}
	described, err := p.load(ctx, config.Options{BeforePending: true})
	if err != nil {
		return done, err
	}
	commands, err := described.Before(n.only, n.distOnly)
	if err != nil || len(commands) == 0 {
		return done, err
	}
	turn, err := checkouts.Get(ctx, described.Root, func() (parallel.Limit, error) { return parallel.NewLimit(1), nil })
	if err != nil {
		return done, err
	}
	select {
	case turn <- struct{}{}:
		done = func() { <-turn }
	case <-ctx.Done():
		return done, context.Cause(ctx)
	}
	for _, command := range commands {
		if err := p.runCommand(ctx, described.Root, command); err != nil {
			return done, err
		}
	}
	return done, nil
}

func (p *Project) runCommand(ctx context.Context, root string, command config.Command) error {
	words, line := command.Words, command.Line.Value
	console.New(nil, p.log, p.host.Console).Notef("before: %s", line)
	// What it builds, it builds to run here, whatever the images are for.
	env := p.host.Env.With("GOOS="+runtime.GOOS, "GOARCH="+runtime.GOARCH, "PWD="+root)
	cmd := proc.Command(ctx, root, env, words[0], words[1:]...)
	cmd.Stdout, cmd.Stderr = p.log, p.log
	err := proc.Run(ctx, cmd)
	switch {
	case err == nil:
		return nil
	case cmd.Process == nil:
		return command.Line.Errorf("before cannot start %q: %w", words[0], err).
			Hintf("install it, and write each command as a list of words, as in [[go, generate, ./...]]; no shell reads them")
	}
	return fault.Failed.Errorf("%s: before: %s: %w", command.Line.Origin, line, err).Hintf("run it in %s, and mend what it reports", root)
}
