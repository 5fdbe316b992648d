package audit

import (
	"cmp"
	"context"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/judge/check"
	"github.com/multimage-build/multimage/internal/judge/inspect"
	"github.com/multimage-build/multimage/internal/kube"
	"github.com/multimage-build/multimage/internal/sys/lists"
)

// start judges the program that each of uses starts in the image. A volume
// starts none, but its layers must unpack all the same.
func start(ctx context.Context, candidate *inspect.Candidate, uses []*Finding) []inspect.Verdict {
	config := candidate.Image.ConfigFile.Config
	containers := lists.Map(uses, func(f *Finding) check.Container { return asStarted(config, f.mention.Container) })
	verdicts, err := candidate.Start(ctx, containers)
	if err != nil {
		return slices.Repeat([]inspect.Verdict{inspect.Failure(err)}, len(uses))
	}
	for i, f := range uses {
		verdicts[i] = withDoubt(verdicts[i], f.mention.Container)
		if f.mention.Role == kube.RoleVolume {
			verdicts[i] = candidate.Verdict
		}
	}
	return verdicts
}

// asStarted changes an image's config as the kubelet does. With no container,
// nothing is known but the image.
func asStarted(config v1.Config, c *kube.Container) check.Container {
	if c == nil {
		return check.Container{Config: config}
	}
	if len(c.Command) > 0 {
		config.Entrypoint, config.Cmd = c.Command, nil
	}
	if len(c.Args) > 0 {
		config.Cmd = c.Args
	}
	config.Env = slices.Concat(config.Env, c.Env)
	config.WorkingDir = cmp.Or(c.WorkingDir, config.WorkingDir)
	return check.Container{Config: config, Pod: &c.Pod}
}

// withDoubt takes back a verdict on a command that may not be the one that runs.
func withDoubt(v inspect.Verdict, c *kube.Container) inspect.Verdict {
	switch {
	case !v.NotFound:
		return v
	case c == nil:
		v.Reason += ", unless it is given another command"
	case c.Variable || kube.HasPlaceholder(v.Reason): // the reason quotes the command
		v.Reason += ", unless a variable brings it"
	default:
		return v
	}
	v.Status, v.Hint = inspect.Unchecked, ""
	return v
}
