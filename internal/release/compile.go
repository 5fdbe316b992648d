package release

import (
	"context"
	"os"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/multimage-build/multimage/internal/atomicfile"
	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/gobuild"
	"github.com/multimage-build/multimage/internal/parallel"
)

// compile runs the jobs, and calls next on each unit as soon as its binaries are
// ready. The binaries cannot change until next has returned for all of them.
func (b *build) compile(ctx context.Context, next func(context.Context, *unit) error) error {
	return b.WithRunner(ctx, len(b.jobs), func(runner gobuild.Runner) error {
		g, ctx := errgroup.WithContext(ctx)
		units, waitsFor := map[*config.Target]*unit{}, map[*config.Target]*atomic.Int32{}
		proceed := func(u *unit) { g.Go(func() error { return u.blame(ctx, next(ctx, u)) }) }
		for _, u := range b.units {
			units[u.target], waitsFor[u.target] = u, new(atomic.Int32)
			if len(u.binaries) == 0 {
				proceed(u)
			}
		}
		for _, job := range b.jobs {
			for _, t := range job.Targets {
				waitsFor[t].Add(1)
			}
		}
		turns := parallel.NewLimit(runner.Budget.Jobs)
		for _, job := range b.jobs {
			g.Go(func() error {
				err := turns.Do(ctx, func() error {
					for _, t := range job.Targets {
						units[t].task.Step("compiling")
					}
					return runner.Run(ctx, job)
				})
				for _, t := range job.Targets {
					if blame(ctx, units[t].task, err) == nil && waitsFor[t].Add(-1) == 0 {
						proceed(units[t])
					}
				}
				return err
			})
		}
		return g.Wait()
	})
}

// WithRunner calls use with a runner for that many jobs, while no other run
// can touch the output directory.
func (r *Run) WithRunner(ctx context.Context, jobs int, use func(gobuild.Runner) error) error {
	return r.withOutput(ctx, func() error {
		scratch := r.Project.Output(".tmp")
		_ = os.RemoveAll(scratch) // a killed run leaves its files behind
		if err := os.MkdirAll(scratch, 0o777); err != nil {
			return err
		}
		defer os.RemoveAll(scratch)
		return use(gobuild.Runner{Budget: gobuild.NewBudget(r.Host, jobs), Cache: r.Cache, Scratch: scratch})
	})
}

// withOutput makes the output directory, and holds its lock while use runs.
func (r *Run) withOutput(ctx context.Context, use func() error) error {
	if err := atomicfile.IgnoreInGit(r.Project.Output()); err != nil {
		return err
	}
	unlock, err := atomicfile.Lock(ctx, r.Project.Output(".lock"), func() { r.Console.Notef("waiting for another run in this checkout") })
	if err != nil {
		return err
	}
	defer unlock()
	return use()
}
