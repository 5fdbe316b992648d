package dockerbase

import (
	"archive/tar"
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/multimage-build/multimage/internal/build/disk"
	"github.com/multimage-build/multimage/internal/build/image"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/oci/rootfs"
	"github.com/multimage-build/multimage/internal/store/archive"
)

// store packs an engine's layers as our own are packed, so that their digests depend
// on their content alone. In those above the inherited ones it dates every file to 1970,
// as buildah does: BuildKit leaves the time of the build on what a step writes.
func (b Builder) store(ctx context.Context, saved *archive.Saved, inherited int) (*image.Stored, error) {
	stored, diffIDs := &image.Stored{Config: saved.Config}, saved.Config.RootFS.DiffIDs
	if len(saved.Layers) != len(diffIDs) {
		return nil, fmt.Errorf("it has %d layers, and its config lists %d", len(saved.Layers), len(diffIDs))
	}
	delete(stored.Config.Config.Labels, "io.buildah.version")
	for i, layer := range saved.Layers {
		copyLayer := copyUndated
		if i < inherited {
			copyLayer = copyUnpacked
		}
		content := oci.NewDigester()
		packed, err := b.Assembler.StoreLayer(ctx, func(w io.Writer) error { return copyLayer(ctx, io.MultiWriter(w, content), layer) })
		if err != nil {
			return nil, err
		}
		if i < inherited && content.Digest() != diffIDs[i] {
			return nil, fmt.Errorf("layer %d is not the one that its config lists", i+1)
		}
		diffIDs[i] = content.Digest()
		stored.Layers = append(stored.Layers, packed)
	}
	return stored, nil
}

func copyUnpacked(ctx context.Context, to io.Writer, layer io.Reader) error {
	unpacked, err := rootfs.Unpack(layer)
	if err != nil {
		return err
	}
	defer unpacked.Close()
	return disk.Copy(to, oci.Interruptible(ctx, unpacked))
}

func copyUndated(ctx context.Context, to io.Writer, layer io.Reader) error {
	w := tar.NewWriter(to)
	_, err := rootfs.EachMember(ctx, layer, func(h *tar.Header, content io.Reader) error {
		h.ModTime = time.Unix(0, 0)
		h.Format = tar.FormatUnknown // which also leaves out the times of access and change
		return cmp.Or(w.WriteHeader(h), disk.Copy(w, content))
	})
	return cmp.Or(err, w.Close())
}
