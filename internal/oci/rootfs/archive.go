package rootfs

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/multimage-build/multimage/internal/oci"
)

// Read lists a layer.
func Read(ctx context.Context, layer io.Reader) (*Listing, error) {
	l := NewListing()
	archive, err := EachMember(ctx, layer, l.Add)
	if err != nil {
		return nil, err
	}
	l.Bulk.Content = max(l.Bulk.Content, archive.Size) // headers count too
	l.Finish(archive.Digest())
	return l, nil
}

// EachMember calls visit with each member of a layer, and returns the size and
// the digest of its archive. It reads the layer to its end, where a blob's own
// digest is checked.
func EachMember(ctx context.Context, layer io.Reader, visit func(*tar.Header, io.Reader) error) (*oci.Digester, error) {
	packed := bufio.NewReaderSize(layer, 256<<10)
	unpacked, err := Unpack(packed)
	if err != nil {
		return nil, err
	}
	defer unpacked.Close()
	sum := oci.NewDigester()
	limited := io.TeeReader(io.LimitReader(oci.Interruptible(ctx, unpacked), maxUnpacked+1), sum)
	err = visitAll(limited, visit)
	switch {
	case sum.Size > maxUnpacked:
		return nil, Bulk{Content: sum.Size}.check("the layer", 1)
	case errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return nil, fmt.Errorf("its zstd window is larger than the limit of %d MiB", maxZstdWindow>>20)
	case err != nil:
		return nil, err
	}
	_, err = io.Copy(io.Discard, oci.Interruptible(ctx, packed))
	return sum, err
}

func visitAll(r io.Reader, visit func(*tar.Header, io.Reader) error) error {
	archive := tar.NewReader(r)
	for {
		h, err := archive.Next()
		if err == io.EOF { // a wrapped one is a failed download
			_, err := io.Copy(io.Discard, r) // the padding counts in the digest
			return err
		}
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return err
		}
		if err := visit(h, archive); err != nil {
			return err
		}
	}
}

// Unpack returns the tar archive inside a layer, which is plain or packed with
// gzip or zstd. Like runtimes, it goes by the content and not by the media type.
func Unpack(layer io.Reader) (io.ReadCloser, error) {
	packed := bufio.NewReader(layer)
	magic, err := packed.Peek(4)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case bytes.HasPrefix(magic, []byte{0x1f, 0x8b}):
		return gzip.NewReader(packed)
	case bytes.Equal(magic, []byte{0x28, 0xb5, 0x2f, 0xfd}) || len(magic) == 4 && string(magic[1:]) == "\x2a\x4d\x18":
		decoder, err := zstd.NewReader(packed,
			zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow), zstd.WithDecoderMaxMemory(maxZstdWindow))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return io.NopCloser(packed), nil
}
