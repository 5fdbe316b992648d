package check

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/oci/rootfs"
)

// A Container is what a runtime is asked to start.
type Container struct {
	Config v1.Config
	Pod    *Pod // nil if nothing is known of where it will run
}

// Starting returns c with another program as its whole command.
func (c Container) Starting(path string) Container {
	c.Config.Entrypoint, c.Config.Cmd = []string{path}, nil
	return c
}

// validate refuses settings that a runtime does not accept.
func (c Container) validate() error {
	for _, entry := range c.Config.Env {
		if strings.HasPrefix(entry, "=") || strings.Contains(entry, "\x00") {
			name, _, _ := strings.Cut(entry, "=")
			return fault.Unfit.Errorf("its variable %.100q has no name, or holds a NUL byte", name).Hintf("mend or remove that variable")
		}
	}
	if signal := c.Config.StopSignal; signal != "" && !oci.IsSignal(signal) {
		return fault.Unfit.Errorf("its stop signal %.100q is not a signal", signal).Hintf("set stopSignal to a name such as SIGTERM")
	}
	return nil
}

// identity returns whom the process runs as.
func (c Container) identity(ctx context.Context, files *rootfs.View) (rootfs.Identity, error) {
	pod := cmp.Or(c.Pod, &Pod{})
	if err := pod.admit(c.Config.User); err != nil {
		return rootfs.Identity{}, err
	}
	user := c.Config.User
	if pod.RunAsUser != nil {
		user = strconv.Itoa(*pod.RunAsUser)
	}
	id, err := files.Identity(ctx, user)
	if _, unknown := errors.AsType[rootfs.UnknownName](err); unknown {
		return id, fault.Unfit.Errorf("it runs as %.100q, but %w", user, err).
			Hintf("give user a number, such as 65532, or a name that the image has")
	}
	if pod.RunAsGroup != nil {
		id.GID = *pod.RunAsGroup
	}
	id.Groups = append(id.Groups, pod.Groups...)
	return id, err
}
