package rootfs

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/multimage-build/multimage/internal/cache"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/parallel"
)

// Limits on unpacking one layer.
const (
	maxUnpacked   = 32 << 30
	maxZstdWindow = 128 << 20
)

// A Reader lists other people's layers, each at most once on this machine.
type Reader struct {
	cache    *cache.Cache
	limit    parallel.Limit
	listings parallel.Memo[v1.Hash, *Listing]
}

// NewReader returns a Reader that keeps listings in c.
func NewReader(c *cache.Cache) *Reader {
	return &Reader{cache: c, limit: parallel.NewLimit(max(4, runtime.GOMAXPROCS(0)))}
}

// FS returns the file system of the given layers. None is opened yet.
func (r *Reader) FS(layers []oci.Blob) FS {
	var fs FS
	for _, blob := range layers {
		fs = append(fs, func(ctx context.Context) (*Listing, error) {
			return r.listings.Get(ctx, blob.Digest, func() (*Listing, error) { return r.list(ctx, blob) })
		})
	}
	return fs
}

func (r *Reader) list(ctx context.Context, blob oci.Blob) (*Listing, error) {
	key := "layer listing 1\n" + blob.Digest.String()
	l, ok := cache.Load[*Listing](r.cache, key)
	if ok {
		return l, nil
	}
	err := r.limit.Do(ctx, func() error {
		stream, err := blob.Open(ctx)
		if err != nil {
			return err
		}
		defer stream.Close()
		l, err = Read(ctx, stream)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("layer %s: %w", oci.Short(blob.Digest), err)
	}
	cache.Store(r.cache, key, l)
	return l, nil
}

// Read lists a layer: a tar archive, plain or packed with gzip or zstd. Like
// runtimes, it goes by the content and not by the media type.
func Read(ctx context.Context, layer io.Reader) (*Listing, error) {
	packed := bufio.NewReaderSize(layer, 256<<10)
	unpacked, err := Unpack(packed)
	if err != nil {
		return nil, err
	}
	defer unpacked.Close()
	tooLarge := fmt.Errorf("it unpacks to more than the limit of %d GiB", maxUnpacked>>30)
	limited := &io.LimitedReader{R: oci.Interruptible(ctx, unpacked), N: maxUnpacked}
	l := NewListing()
	for archive, count := tar.NewReader(limited), 0; ; count++ {
		h, err := archive.Next()
		switch {
		case limited.N == 0:
			return nil, tooLarge
		case errors.Is(err, io.EOF):
			_, err = io.Copy(io.Discard, packed) // the digest is checked at the very end
			return l, err
		case err != nil && !errors.Is(err, tar.ErrInsecurePath):
			return nil, err
		case h.Size > limited.N:
			return nil, tooLarge
		case count >= MaxEntries:
			return nil, fmt.Errorf("the layer passes the limit of %d entries", MaxEntries)
		}
		if err := l.Add(h, archive); err != nil {
			return nil, err
		}
	}
}

// Unpack returns the tar archive inside a layer.
func Unpack(packed *bufio.Reader) (io.ReadCloser, error) {
	magic, err := packed.Peek(4)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case bytes.HasPrefix(magic, []byte{0x1f, 0x8b}):
		return gzip.NewReader(packed)
	case bytes.Equal(magic, []byte{0x28, 0xb5, 0x2f, 0xfd}) || len(magic) == 4 && string(magic[1:]) == "\x2a\x4d\x18":
		decoder, err := zstd.NewReader(packed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return io.NopCloser(packed), nil
}
