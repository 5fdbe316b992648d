// Package check answers one question: does this image run on this platform?
// The same code guards our own pushes and judges other people's images.
//
// An error with the code fault.Unfit means no. Any other error means that the
// image could not be read.
package check

import (
	"context"
	"maps"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/platform"
	"github.com/multimage-build/multimage/internal/rootfs"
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

// Image checks the config, and the program that the image starts. It returns
// that program's path, or "" if the image starts nothing by itself.
func Image(ctx context.Context, listed platform.Platform, image *oci.Image, files rootfs.FS) (program string, err error) {
	if err := Config(listed, image.Platform()); err != nil {
		return "", err
	}
	config := image.ConfigFile.Config
	argv := slices.Concat(config.Entrypoint, config.Cmd)
	if len(argv) == 0 || len(argv) == 1 && argv[0] == "" {
		return "", nil
	}
	return newMachine(listed, config, files).start(ctx, argv)
}

// Binary checks that the program at path would start in the image.
func Binary(ctx context.Context, listed platform.Platform, image *oci.Image, files rootfs.FS, path string) error {
	_, err := newMachine(listed, image.ConfigFile.Config, files).start(ctx, []string{path})
	return err
}

// Added checks every program and library in a layer that we add. Code for
// processors that Linux images never run on, such as firmware, is data.
func Added(listed platform.Platform, layer *rootfs.Listing) error {
	for _, path := range slices.Sorted(maps.Keys(layer.Nodes)) {
		if p := layer.Nodes[path].Program; p != nil && p.ELF.Known() && p.ELF != listed.ELF {
			return wrongProcessor(path, p, listed).Hintf("add the file that was built for %s; from: can hold ${ARCH}", listed.Name)
		}
	}
	return nil
}

func wrongProcessor(path string, p *rootfs.Program, listed platform.Platform) *fault.Error {
	return fault.Unfit.Errorf("%s is built for %s, not for %s", path, p.ELF, listed.Name)
}
