package image

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/multimage-build/multimage/internal/build/disk"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/oci/capability"
	"github.com/multimage-build/multimage/internal/oci/rootfs"
)

// An entry is one member of a layer. Its time is always zero, so that unchanged
// content keeps its digest from commit to commit.
type entry struct {
	kind         rootfs.Kind
	mode         int64
	uid, gid     int
	link         string
	capabilities uint64
	source       *disk.File // holds its content, if data does not
	data         []byte
}

// A plan lists a layer's entries by absolute path.
type plan map[string]entry

func (p plan) paths() []string { return slices.Sorted(maps.Keys(p)) }

// writeArchive streams the plan as a tar archive, and lists it on the way.
func writeArchive(ctx context.Context, w io.Writer, p plan) (*rootfs.Listing, error) {
	whole := oci.NewDigester()
	buffered := bufio.NewWriterSize(io.MultiWriter(whole, w), 64<<10)
	archive, listing := tar.NewWriter(buffered), rootfs.NewListing()
	for _, path := range p.paths() {
		err := p[path].open(ctx, path, func(h *tar.Header, content io.Reader) error {
			if err := archive.WriteHeader(h); err != nil {
				return err
			}
			if err := listing.Add(h, io.TeeReader(content, archive)); err != nil {
				return err
			}
			return disk.Copy(archive, content)
		})
		if err != nil {
			return nil, fmt.Errorf("adding %s: %w", path, err)
		}
	}
	if err := cmp.Or(archive.Close(), buffered.Flush()); err != nil {
		return nil, err
	}
	listing.Finish(whole.Digest())
	return listing, nil
}

// open calls use with the entry's header and content.
func (e entry) open(ctx context.Context, path string, use func(*tar.Header, io.Reader) error) error {
	h := &tar.Header{
		Typeflag: tar.TypeReg, Name: strings.TrimPrefix(path, "/"), Mode: e.mode, Uid: e.uid, Gid: e.gid,
		Size: int64(len(e.data)), ModTime: time.Unix(0, 0), Format: tar.FormatPAX,
	}
	switch e.kind {
	case rootfs.Directory:
		h.Typeflag, h.Name = tar.TypeDir, h.Name+"/"
	case rootfs.Symlink:
		h.Typeflag, h.Linkname = tar.TypeSymlink, e.link
	}
	if e.capabilities != 0 {
		h.PAXRecords = map[string]string{capability.PAXRecord: capability.Set(e.capabilities).Attribute()}
	}
	if e.source == nil {
		return use(h, bytes.NewReader(e.data))
	}
	return e.source.Read(ctx, func(size int64, content io.Reader) error {
		h.Size = size
		return use(h, content)
	})
}
