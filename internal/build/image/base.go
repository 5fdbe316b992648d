package image

import (
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/judge/check"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/oci/rootfs"
)

// A Base is what an image is built on.
type Base struct {
	Name   string  // the reference, if it has one that means something elsewhere
	Digest v1.Hash // of its manifest, if it has one
	Config v1.ConfigFile
	Layers []oci.Blob
	Files  rootfs.FS
}

// Scratch returns the empty base.
func Scratch() *Base {
	return &Base{Config: v1.ConfigFile{Config: v1.Config{Env: []string{"PATH=" + check.DefaultPath}}}}
}

// A Stored is another program's image, with its layers in the cache.
type Stored struct {
	Config v1.ConfigFile
	Layers []v1.Descriptor
}
