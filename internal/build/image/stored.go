package image

import (
	"context"
	"fmt"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/oci/rootfs"
)

// A Stored is another program's image, with its layers in the cache.
type Stored struct {
	Config v1.ConfigFile
	Layers []v1.Descriptor
}

// Store packs layers as our own are packed, so that their digests depend on
// their content and not on the program that made them.
func (a *Assembler) Store(ctx context.Context, config v1.ConfigFile, layers []io.Reader) (*Stored, error) {
	if len(layers) != len(config.RootFS.DiffIDs) {
		return nil, fmt.Errorf("it has %d layers, and its config lists %d", len(layers), len(config.RootFS.DiffIDs))
	}
	stored := &Stored{Config: config}
	for i, layer := range layers {
		fill := func(w io.Writer) error {
			unpacked, err := rootfs.Unpack(layer)
			if err != nil {
				return err
			}
			defer unpacked.Close()
			content := oci.NewDigester()
			if _, err := io.Copy(io.MultiWriter(content, w), oci.Interruptible(ctx, unpacked)); err != nil {
				return err
			}
			if content.Digest() != config.RootFS.DiffIDs[i] {
				return fmt.Errorf("layer %d is not the one that its config lists", i+1)
			}
			return nil
		}
		packed, err := a.storeLayer(ctx, fill)
		if err != nil {
			return nil, err
		}
		stored.Layers = append(stored.Layers, packed)
	}
	return stored, nil
}
