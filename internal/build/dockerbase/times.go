package dockerbase

import (
	"archive/tar"
	"cmp"
	"context"
	"io"
	"os"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/build/disk"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/oci/rootfs"
	"github.com/multimage-build/multimage/internal/store/archive"
)

// resetTimes dates every file to 1970 in the layers above the inherited ones,
// as buildah does. BuildKit leaves the time of the build on what a step writes,
// so a release could never be repeated. The new layers are kept in scratch.
func resetTimes(ctx context.Context, saved *archive.Saved, inherited int, scratch *os.File) error {
	diffIDs := saved.Config.RootFS.DiffIDs
	var start int64
	for i := inherited; i < min(len(saved.Layers), len(diffIDs)); i++ {
		diffID, err := copyUndated(ctx, scratch, saved.Layers[i])
		if err != nil {
			return err
		}
		end, err := scratch.Seek(0, io.SeekCurrent)
		if err != nil {
			return err
		}
		saved.Layers[i], diffIDs[i] = io.NewSectionReader(scratch, start, end-start), diffID
		start = end
	}
	return nil
}

// copyUndated writes a layer unpacked, and returns the digest of what it wrote.
func copyUndated(ctx context.Context, to io.Writer, layer io.Reader) (v1.Hash, error) {
	sum := oci.NewDigester()
	w := tar.NewWriter(io.MultiWriter(to, sum))
	_, err := rootfs.EachMember(ctx, layer, func(h *tar.Header, content io.Reader) error {
		h.ModTime = time.Unix(0, 0)
		h.Format = tar.FormatUnknown // which also leaves out the times of access and change
		return cmp.Or(w.WriteHeader(h), disk.Copy(w, content))
	})
	err = cmp.Or(err, w.Close())
	return sum.Digest(), err
}
