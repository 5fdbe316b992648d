package project

import (
	"context"
	"fmt"
	"slices"

	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/judge/smoke"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/publish"
	"github.com/multimage-build/multimage/internal/session"
	"github.com/multimage-build/multimage/internal/sys/parallel"
)

// A smokeTest is ready to start the images that have the smoke key.
type smokeTest struct {
	session *session.Session
	runner  *smoke.Runner
	targets [][]*config.Target // by image, then by architecture
}

// prepareSmoke fails if an engine or an emulator is missing.
func (r run) prepareSmoke(ctx context.Context, requests []publish.Request) (smokeTest, error) {
	test := smokeTest{session: r.Session, targets: make([][]*config.Target, len(requests))}
	for i, request := range requests {
		for _, arch := range request.Platforms {
			t, err := request.Config.On(arch)
			if err != nil {
				return test, err
			}
			test.targets[i] = append(test.targets[i], t)
		}
	}
	var err error
	test.runner, err = smoke.Prepare(ctx, r.Host, slices.Concat(test.targets...))
	return test, err
}

// run takes one image for each request that the test was prepared for.
func (s smokeTest) run(ctx context.Context, images []publish.Image) error {
	var runs []func(context.Context) error
	for i, img := range images {
		for j, t := range s.targets[i] {
			if t.Smoke != nil {
				runs = append(runs, func(ctx context.Context) error { return s.runOne(ctx, t, img.Archs[j].Artifact) })
			}
		}
	}
	return parallel.Do(ctx, runs...)
}

func (s smokeTest) runOne(ctx context.Context, t *config.Target, a *oci.Artifact) error {
	task := s.session.Task(t.Name, t.Platform)
	task.Step("running the smoke test")
	if err := s.runner.Run(ctx, t, a); err != nil {
		return session.Blame(ctx, task, fmt.Errorf("%s for %s: %w", t.Name, t.Platform.Name, err))
	}
	task.Done("passed the smoke test")
	return nil
}
