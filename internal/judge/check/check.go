// Package check answers one question: does this image run on this platform?
// The same code guards our own pushes and judges other people's images. Where
// runtimes differ, it sides with the one that refuses.
//
// An error with the code fault.Unfit means no. Any other error means that the
// image could not be read.
package check

import (
	"cmp"
	"context"
	"errors"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/oci/capability"
	"github.com/multimage-build/multimage/internal/oci/platform"
	"github.com/multimage-build/multimage/internal/oci/rootfs"
)

// Config checks that an image's config agrees with the platform that it is
// listed under. A config may leave the variant out.
func Config(listed platform.Platform, stated v1.Platform) error {
	p, ok := platform.FromOCI(stated)
	if ok && p.GoArch == listed.GoArch && (stated.Variant == "" || p == listed || listed.Variant == "" && listed.Runs(p)) {
		return nil
	}
	return fault.Unfit.Errorf("it is listed as %s, but its config says %s", listed.Name, platform.Describe(stated)).
		Hintf("build that image again for %s", listed)
}

// A Start is what was found on the way to starting an image.
type Start struct {
	Program   string         // the real path of what the runtime executes, if that was found
	Processor string         // of the last executable that was looked at
	Needs     capability.Set // what must be added to a container for it to start
	Doubt     string         // why it may not start although nothing is wrong with it
}

type notFound struct{ error }

func (e notFound) Unwrap() error { return e.error }

// IsNotFound reports whether err means only that the image lacks a command.
func IsNotFound(err error) bool {
	_, ok := errors.AsType[notFound](err)
	return ok
}

// Image makes every check: of the config, the manifest and the layers, of the
// program that the image starts, and of the other programs that it holds.
func Image(ctx context.Context, listed platform.Platform, image *oci.Image, files rootfs.FS) error {
	if err := cmp.Or(Config(listed, image.Platform()), Manifest(image)); err != nil {
		return err
	}
	if err := Layers(ctx, image, files); err != nil {
		return err
	}
	if _, err := Process(ctx, listed, Container{Config: image.ConfigFile.Config}, files); err != nil {
		return err
	}
	return Programs(ctx, listed, image.ConfigFile.Config, files)
}

// Process checks the program that a container starts.
func Process(ctx context.Context, listed platform.Platform, c Container, files rootfs.FS) (Start, error) {
	r, err := newRuntime(ctx, listed, c, files)
	if err != nil {
		return Start{}, err
	}
	entrypoint := c.Config.Entrypoint
	if slices.Equal(entrypoint, []string{""}) { // how a Dockerfile clears it
		entrypoint = nil
	}
	argv := slices.Concat(entrypoint, c.Config.Cmd)
	if len(argv) == 0 || len(argv) == 1 && argv[0] == "" {
		return Start{Doubt: "it has neither an entrypoint nor a cmd"}, nil
	}
	err = r.start(ctx, argv)
	if mounted, ok := errors.AsType[inVolume](err); ok {
		r.found.Doubt = mounted.Error()
		return r.found, nil
	}
	return r.found, err
}

// Binary checks that the program at path would start in the image.
func Binary(ctx context.Context, listed platform.Platform, config v1.Config, files rootfs.FS, path string) error {
	_, err := Process(ctx, listed, Container{Config: config}.Starting(path), files)
	return err
}
