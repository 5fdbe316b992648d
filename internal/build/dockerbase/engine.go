package dockerbase

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/oci/platform"
	"github.com/multimage-build/multimage/internal/sys/parallel"
	"github.com/multimage-build/multimage/internal/sys/proc"
)

// An Engine is a program that builds Dockerfiles.
type Engine interface {
	fmt.Stringer
	// runs reports whether RUN steps for p can work.
	runs(ctx context.Context, p platform.Platform) bool
	// build leaves the image in dir, as an archive in the format of docker save.
	build(ctx context.Context, r *Recipe, dir string, fresh bool) error
	// withLogins returns the engine with settings, written to dir, that have the logins.
	withLogins(dir string, logins Logins) (Engine, error)
}

// What an engine's folder holds.
const (
	dockerfileName = "Dockerfile"
	ignoreName     = dockerfileName + ".dockerignore"
	contextName    = "context"
	archiveName    = "base.tar"
)

// Starting a builder may pull its image first.
const probeTime = 2 * time.Minute

// Engines tries each engine at most once.
type Engines struct {
	Host  *config.Host
	tried parallel.Memo[string, Engine]
}

// For returns the first engine that works here and can run r's steps.
func (e *Engines) For(ctx context.Context, r *Recipe) (Engine, error) {
	order := []string{"buildah", "docker buildx"}
	if e.Host.Builder != "" {
		order = order[1:]
	}
	t, working := r.target, false
	var reasons []string
	hint := "install buildah, or Docker with buildx"
	for _, name := range order {
		engine, err := e.tried.Get(ctx, name, func() (Engine, error) { return e.try(ctx, name) })
		switch {
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case errors.Is(err, exec.ErrNotFound):
			reasons = append(reasons, name+" is not installed")
		case err != nil:
			said, _, _ := strings.Cut(err.Error(), "\n")
			reasons = append(reasons, name+" does not work: "+said)
			hint = cmp.Or(fault.HintOf(err), hint)
		case r.emulated && !engine.runs(ctx, t.Platform):
			reasons = append(reasons, name+" has no emulator for "+t.Platform.Name)
			working = true
		default:
			return engine, nil
		}
	}
	why := "\n    " + strings.Join(reasons, "\n    ")
	if working {
		return nil, fault.Failed.Errorf("%s has RUN steps, and nothing here can run them for %s:%s", t.Base, t.Platform, why).
			Hintf("install qemu-user-static and register it with binfmt_misc, or set BUILDX_BUILDER to a builder that has %s", t.Platform)
	}
	return nil, fault.Failed.Errorf("%s needs an engine to build it:%s", t.Base, why).Hintf("%s", hint)
}

func (e *Engines) try(ctx context.Context, name string) (Engine, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, probeTime, fmt.Errorf("no answer in %v", probeTime))
	defer cancel()
	if name == "buildah" {
		b := buildah{program{"buildah", e.Host.Env}}
		_, err := b.run(ctx, "", "info")
		return b, err
	}
	return findBuildx(ctx, e.Host)
}

type program struct {
	name string
	env  config.Environ
}

func (p program) run(ctx context.Context, dir string, args ...string) (string, error) {
	return proc.Output(ctx, proc.Command(ctx, dir, p.env, p.name, args...))
}

// flags are those that both engines take.
func (r *Recipe) flags(fresh bool) []string {
	file := r.target.Base.Dockerfile
	flags := []string{"--file=" + dockerfileName, "--platform=" + r.target.Platform.String()}
	if file.Target != "" {
		flags = append(flags, "--target="+r.stage)
	}
	if fresh {
		flags = append(flags, "--no-cache")
	}
	for _, arg := range file.Args {
		flags = append(flags, "--build-arg="+arg.String())
	}
	return flags
}

type buildah struct{ program }

func (buildah) String() string { return "buildah" }

func (b buildah) build(ctx context.Context, r *Recipe, dir string, fresh bool) error {
	// Docker's format keeps HEALTHCHECK and SHELL.
	args := append([]string{"build", "--format=docker", "--timestamp=0", "--tag=docker-archive:" + archiveName}, r.flags(fresh)...)
	args = append(args, "--ignorefile="+ignoreName)
	if !slices.ContainsFunc(r.Images, func(from *From) bool { return !from.IsLocal() }) {
		args = append(args, "--pull-never") // or it would look for a registry on localhost
	}
	// The flag covers all that the build fetches, so all of that must allow it.
	if len(r.Images) > 0 && !r.download && !slices.ContainsFunc(r.Images, func(from *From) bool { return !from.Plain }) {
		args = append(args, "--tls-verify=false")
	}
	return b.logged(ctx, dir, append(args, contextName)...)
}
