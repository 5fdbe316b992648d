// Package smoke gives an image a trial run with Podman or Docker.
//
// The run has no network and a time limit. However it ends, short of SIGKILL,
// the engine is left with the containers, images and volumes that it had.
package smoke

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"time"

	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/oci/platform"
	"github.com/multimage-build/multimage/internal/store/engine"
	"github.com/multimage-build/multimage/internal/sys/parallel"
)

// TimeLimit leaves a large program time to start under an emulator.
const TimeLimit = time.Minute

// A Runner runs images on one engine. It is safe for concurrent use.
type Runner struct {
	engine engine.Engine
	limit  time.Duration
	turns  parallel.Limit // so that no run misses its limit for want of a processor
}

// Prepare finds an engine that can run all the targets that have a smoke test.
// If none has one, it starts no program.
func Prepare(ctx context.Context, host *config.Host, targets []*config.Target) (*Runner, error) {
	r := &Runner{limit: TimeLimit, turns: parallel.NewLimit(host.CPUs)}
	var name string
	var platforms []platform.Platform
	for _, t := range targets {
		if t.Smoke != nil {
			name = cmp.Or(name, t.Name)
			platforms = append(platforms, t.Platform)
		}
	}
	if len(platforms) == 0 {
		return r, nil
	}
	candidates := []engine.Engine{{Program: engine.Podman, Env: host.Env}, {Program: engine.Docker, Env: host.Env}}
	_, err := engine.First(ctx, candidates, func(ctx context.Context, e engine.Engine) error {
		r.engine = e
		return r.checkEmulators(ctx, platform.Sorted(platforms))
	})
	if err != nil {
		return nil, fault.Failed.Errorf("the smoke test of %s needs Podman or Docker, able to run each architecture:%w", name, err).
			Hintf("%s", cmp.Or(fault.HintOf(err), "install or start one of them, or remove the smoke key"))
	}
	return r, nil
}

// Run runs t's smoke test, if it has one, on image. An image that fails is
// fault.Unfit; an engine that fails is not.
func (r *Runner) Run(ctx context.Context, t *config.Target, image *oci.Artifact) error {
	if t.Smoke == nil {
		return nil
	}
	result, err := r.try(ctx, trial{image: image, platform: t.Platform, Smoke: *t.Smoke})
	if err != nil {
		return fmt.Errorf("the smoke test could not be run: %w", err)
	}
	return r.judge(t, result)
}

var (
	// What runc, crun and the engines say when the image keeps a container from starting.
	imageAtFault = regexp.MustCompile(`exec: "|executable file|unable to find (user|group)|chdir to cwd|(?i:no command)`)
	// What the kernel and Go's runtime say of a processor that lacks something.
	machineAtFault = regexp.MustCompile(`^(exec \S+: exec format error|This program can only be run on .* processors)`)
)

func (r *Runner) judge(t *config.Target, result outcome) error {
	said := result.output.String()
	failed := func(format string, args ...any) *fault.Error {
		return fault.Unfit.Errorf("the smoke test failed: %s%s", fmt.Sprintf(format, args...), result.output.quote())
	}
	switch {
	case !result.started && imageAtFault.MatchString(said):
		return failed("the image does not start").
			Hintf("smoke.args replace the image's cmd; with no entrypoint, the first names the program")
	case !result.started:
		return r.engineFailure(result)
	case result.timedOut:
		return failed("it was still running after %v", r.limit).Hintf("give smoke.args that make the program exit, such as --version")
	case result.code != 0 && machineAtFault.MatchString(said):
		return fault.Failed.Errorf("the smoke test cannot be run on this processor%s", result.output.quote()).
			Hintf("run it on a machine that has %s, or an emulator for it", t.Platform.Name)
	case result.code != 0:
		return failed("it exited with %d", result.code).Hintf("mend the program, or the smoke key; it runs with no network")
	case !result.output.found:
		return failed("it did not print %q", t.Smoke.Expect).Hintf("mend the program, or smoke.expect")
	}
	return nil
}

func (r *Runner) engineFailure(result outcome) error {
	how := "failed"
	if result.timedOut {
		how = fmt.Sprintf("took more than %v", r.limit)
	}
	return fault.Failed.Errorf("%s %s to start a container%s", r.engine, how, result.output.quote()).
		Hintf("the image is not at fault; see whether %s run works here", r.engine)
}
