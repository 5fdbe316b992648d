package image

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/pgzip"

	"github.com/multimage-build/multimage/internal/cache"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/rootfs"
)

// These decide a layer's bytes, whatever the number of CPUs. To change one is
// to change every digest.
const (
	gzipLevel = 3
	gzipBlock = 1 << 20
)

// An entry is one member of a layer. Its time is always zero, so that unchanged
// content keeps its digest from commit to commit.
type entry struct {
	kind         rootfs.Kind
	mode         int64
	uid, gid     int
	link         string
	capabilities uint64
	source       string // the file that holds its content, if data does not
	data         []byte
}

// A plan lists a layer's entries by absolute path.
type plan map[string]entry

// A layer is a packed plan.
type layer struct {
	oci.Blob
	diffID  v1.Hash
	listing *rootfs.Listing
}

// pack returns the layer for p, from the cache if its content is there.
func (a *Assembler) pack(ctx context.Context, p plan) (*layer, error) {
	paths := slices.Sorted(maps.Keys(p))
	identity := oci.NewDigester()
	for _, path := range paths {
		e := p[path]
		_, _ = fmt.Fprintf(identity, "%q %d %o %d:%d %q %x %q %d\n", path, e.kind, e.mode, e.uid, e.gid, e.link, e.capabilities, e.source, len(e.data))
		_, _ = identity.Write(e.data)
	}
	return a.layers.Get(ctx, identity.Digest(), func() (l *layer, err error) {
		err = a.packing.Do(ctx, func() error {
			l, err = a.packOnce(ctx, p, paths)
			return err
		})
		return l, err
	})
}

func (a *Assembler) packOnce(ctx context.Context, p plan, paths []string) (*layer, error) {
	l := &layer{}
	write := func(w io.Writer) (err error) {
		content := oci.NewDigester()
		l.listing, err = writeArchive(ctx, io.MultiWriter(content, w), p, paths)
		l.diffID = content.Digest()
		return err
	}
	// Hashing is many times quicker than compressing, so it pays to look first.
	if err := write(io.Discard); err != nil {
		return nil, err
	}
	desc, ok := cache.Load[v1.Descriptor](a.cache, layerKey(l.diffID))
	if !ok || !a.cache.Has(ctx, desc) {
		var err error
		desc, err = a.cache.Write(func(w io.Writer) error { return compress(w, write) })
		if err != nil {
			return nil, err
		}
		cache.Store(a.cache, layerKey(l.diffID), desc)
	}
	desc.MediaType = types.OCILayer
	l.Blob = a.cache.Blob(desc)
	return l, nil
}

func layerKey(diffID v1.Hash) string {
	return fmt.Sprintf("layer\ncontent %s\ngzip level %d block %d\n%s", diffID, gzipLevel, gzipBlock, compressorVersion())
}

func compress(w io.Writer, fill func(io.Writer) error) error {
	z, err := pgzip.NewWriterLevel(w, gzipLevel)
	if err != nil {
		return err
	}
	if err := z.SetConcurrency(gzipBlock, min(runtime.GOMAXPROCS(0), maxGzipBlocks)); err != nil {
		return err
	}
	if err := fill(z); err != nil {
		_ = z.Close()
		return err
	}
	return z.Close()
}

// writeArchive streams the plan as a tar archive, and lists it on the way.
func writeArchive(ctx context.Context, w io.Writer, p plan, paths []string) (*rootfs.Listing, error) {
	buffered := bufio.NewWriterSize(w, 64<<10)
	archive, listing, buffer := tar.NewWriter(buffered), rootfs.NewListing(), make([]byte, 128<<10)
	for _, path := range paths {
		err := p[path].open(path, func(h *tar.Header, content io.Reader) error {
			if err := archive.WriteHeader(h); err != nil {
				return err
			}
			content = oci.Interruptible(ctx, content)
			if err := listing.Add(h, io.TeeReader(content, archive)); err != nil {
				return err
			}
			if _, err := io.CopyBuffer(archive, content, buffer); err != nil {
				return err
			}
			return archive.Flush() // fails if the file shrank
		})
		if err != nil {
			return nil, fmt.Errorf("adding %s: %w", path, err)
		}
	}
	if err := archive.Close(); err != nil {
		return nil, err
	}
	return listing, buffered.Flush()
}

// open calls use with the entry's header and content.
func (e entry) open(path string, use func(*tar.Header, io.Reader) error) error {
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
		h.PAXRecords = map[string]string{"SCHILY.xattr.security.capability": fileCapabilities(e.capabilities)}
	}
	if e.source == "" {
		return use(h, bytes.NewReader(e.data))
	}
	f, err := os.Open(e.source)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	h.Size = info.Size()
	return use(h, f)
}

// fileCapabilities encodes what setcap writes for NAMES=+ep: revision 2 with
// the effective flag, then permitted and inheritable in two halves.
func fileCapabilities(permitted uint64) string {
	var data []byte
	for _, word := range []uint32{0x02000001, uint32(permitted), 0, uint32(permitted >> 32), 0} {
		data = binary.LittleEndian.AppendUint32(data, word)
	}
	return string(data)
}

// compressorVersion is part of a layer's key: another version may pack the
// same content into other bytes.
var compressorVersion = sync.OnceValue(func() (lines string) {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range info.Deps {
			if strings.HasPrefix(module.Path, "github.com/klauspost/") {
				lines += module.Path + " " + module.Version + "\n"
			}
		}
	}
	return lines
})
