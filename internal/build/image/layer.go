package image

import (
	"context"
	"fmt"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/multimage-build/multimage/internal/build/disk"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/oci/rootfs"
	"github.com/multimage-build/multimage/internal/store/cache"
	"github.com/multimage-build/multimage/internal/sys/lists"
)

// A layer is a packed plan.
type layer struct {
	oci.Blob
	Listing *rootfs.Listing
}

// A summary is what the cache keeps of a layer besides its bytes.
type summary struct {
	Packed  v1.Descriptor
	Listing rootfs.Record
}

// key names everything that decides the plan's layer. It begins with a number to
// raise whenever writeArchive or the listing changes.
func (p plan) key(ctx context.Context) (string, error) {
	paths := p.paths()
	contents, err := disk.Keys(ctx, lists.Map(paths, func(path string) *disk.File { return p[path].source }))
	if err != nil {
		return "", err
	}
	sum := oci.NewDigester()
	for i, path := range paths { // no path or link holds a NUL
		e := p[path]
		_, _ = fmt.Fprintf(sum, "%s\x00%d %o %d:%d %s\x00%x %s %d\n%s",
			path, e.kind, e.mode, e.uid, e.gid, e.link, e.capabilities, contents[i], len(e.data), e.data)
	}
	return fmt.Sprintf("layer 4\nplan %s\ngzip level %d block %d\n%s", sum.Digest(), gzipLevel, gzipBlock, CompressorVersion()), nil
}

// pack returns the layer for p, from the cache if it is there.
func (a *Assembler) pack(ctx context.Context, p plan) (*layer, error) {
	key, err := p.key(ctx)
	if err != nil {
		return nil, err
	}
	return a.layers.Get(ctx, key, func() (*layer, error) {
		if kept, ok := cache.Load[summary](a.cache, key); ok && a.cache.Has(ctx, kept.Packed) {
			return &layer{a.cache.Blob(kept.Packed), kept.Listing.Listing()}, nil
		}
		var listing *rootfs.Listing
		packed, err := a.StoreLayer(ctx, func(w io.Writer) (err error) {
			listing, err = writeArchive(ctx, w, p)
			return err
		})
		if err != nil {
			return nil, err
		}
		cache.Store(a.cache, key, summary{packed, listing.Record()})
		return &layer{a.cache.Blob(packed), listing}, nil
	})
}

// StoreLayer waits for its turn, and compresses the archive that fill writes into the cache.
func (a *Assembler) StoreLayer(ctx context.Context, fill func(io.Writer) error) (packed v1.Descriptor, _ error) {
	err := a.packing.Do(ctx, func() (err error) {
		packed, err = a.cache.Write(func(w io.Writer) error { return compress(w, fill) })
		return err
	})
	packed.MediaType = types.OCILayer
	return packed, err
}
