package build

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/multimage-build/multimage/internal/build/gobuild"
	"github.com/multimage-build/multimage/internal/build/gocache"
	"github.com/multimage-build/multimage/internal/build/inputs"
	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/console"
	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/session"
	"github.com/multimage-build/multimage/internal/sys/parallel"
)

// A compilation is the runs of go build that a list of targets needs.
type compilation struct {
	compiled []compiledTarget
	jobs     []*gobuild.Job
}

// A compiledTarget is a target, with where its binaries go and its line of progress.
type compiledTarget struct {
	*config.Target
	request gobuild.Request
	task    *console.Task
}

func (t compiledTarget) files() (names []string) {
	for _, binary := range t.Binaries {
		names = append(names, t.request.Output(binary))
	}
	return names
}

// blame marks t as the one that failed, and names it if it does not fit its architecture.
func (t compiledTarget) blame(ctx context.Context, err error) error {
	if err != nil && fault.CodeOf(err) == fault.Unfit {
		err = fmt.Errorf("%s for %s: %w", t.Name, t.Platform.Name, err)
	}
	return session.Blame(ctx, t.task, err)
}

// newCompilation has the sources checked, and says which images are dirty.
func (b *Builder) newCompilation(ctx context.Context, list []compiledTarget) (compilation, error) {
	if err := b.inputs.Complete(); err != nil {
		return compilation{}, err
	}
	overlay, err := b.inputs.Overlay(ctx)
	if err != nil {
		return compilation{}, err
	}
	var requests []gobuild.Request
	for i, t := range list {
		if t.Dirty() && (i == 0 || list[i-1].Image != t.Image) {
			b.session.Console.Notef("%s is dirty, since these inputs are not the commit's:%s", t.Name, fault.List(t.Changes))
		}
		for _, file := range t.files() {
			if err := b.output.CheckBinary(file); err != nil {
				return compilation{}, err
			}
		}
		list[i].request.Overlay = overlay
		requests = append(requests, list[i].request)
	}
	jobs, err := gobuild.Plan(ctx, requests)
	return compilation{compiled: list, jobs: jobs}, err
}

// compile is the one scheduler. It runs the jobs of c and, beside them, use,
// which can wait for each target. No other run can change a binary until use returns.
func (b *Builder) compile(ctx context.Context, c compilation, use func(context.Context, *running) error) error {
	return b.output.WithScratch(ctx, func(scratch string) error {
		budget := gobuild.NewBudget(b.session.Host, len(c.jobs))
		r := newRunning(c, b.inputs, gobuild.Runner{Budget: budget, Cache: b.session.Cache, Scratch: scratch})
		group, groupCtx := errgroup.WithContext(ctx)
		for _, jobs := range byStandardLibrary(c.jobs) {
			group.Go(func() error {
				kept := b.restoreGoCache(groupCtx, jobs)
				run := func(ctx context.Context, job *gobuild.Job) error { return r.run(ctx, job, kept) }
				// The first job goes alone, or each would compile the standard library.
				if err := run(groupCtx, jobs[0]); err != nil {
					return err
				}
				if err := parallel.Each(groupCtx, jobs[1:], run); err != nil {
					return err
				}
				b.saving.Go(func() { kept.Save(ctx, jobs) })
				return nil
			})
		}
		group.Go(func() error { return use(groupCtx, r) })
		return group.Wait()
	})
}

// byStandardLibrary groups the jobs that can share compiled packages.
func byStandardLibrary(jobs []*gobuild.Job) map[string][]*gobuild.Job {
	groups := map[string][]*gobuild.Job{}
	for _, job := range jobs {
		key := job.Settings.Get("GOOS") + "/" + job.Platform.Name + " " + job.Targets[0].Build.Toolchain
		groups[key] = append(groups[key], job)
	}
	return groups
}

// running is a compilation under way.
type running struct {
	inputs *inputs.Inputs
	runner gobuild.Runner
	turns  parallel.Limit
	tasks  map[*config.Target]*console.Task
	jobs   map[*config.Target][]*gobuild.Job
	done   map[*gobuild.Job]chan struct{} // closed when the job has succeeded
}

func newRunning(c compilation, in *inputs.Inputs, runner gobuild.Runner) *running {
	r := &running{
		inputs: in,
		runner: runner,
		turns:  parallel.NewLimit(runner.Budget.Jobs),
		tasks:  map[*config.Target]*console.Task{},
		jobs:   map[*config.Target][]*gobuild.Job{},
		done:   map[*gobuild.Job]chan struct{}{},
	}
	for _, t := range c.compiled {
		r.tasks[t.Target] = t.task
	}
	for _, job := range c.jobs {
		r.done[job] = make(chan struct{})
		for _, t := range job.Targets {
			r.jobs[t] = append(r.jobs[t], job)
		}
	}
	return r
}

func (r *running) run(ctx context.Context, job *gobuild.Job, kept *gocache.Cache) error {
	err := r.turns.Do(ctx, func() error {
		for _, t := range job.Targets {
			r.tasks[t].Step("compiling")
		}
		report := func(done, total int) { r.tasks[job.Targets[0]].Count(done, total, "packages") }
		return r.inputs.Compile(ctx, func() error { return r.runner.Run(ctx, job, kept.Build, report) })
	})
	if err == nil {
		close(r.done[job])
	}
	for _, t := range job.Targets {
		err = session.Blame(ctx, r.tasks[t], err)
	}
	return err
}

// wait returns once all of t's binaries are in place.
func (r *running) wait(ctx context.Context, t *config.Target) error {
	for _, job := range r.jobs[t] {
		select {
		case <-r.done[job]:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

func (c compilation) waitForAll(ctx context.Context, r *running) error {
	return parallel.Each(ctx, c.compiled, func(ctx context.Context, t compiledTarget) error {
		if err := r.wait(ctx, t.Target); err != nil {
			return err
		}
		t.task.Done("compiled")
		return nil
	})
}
