package gocache

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/klauspost/compress/zstd"

	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/sys/parallel"
)

const (
	packType     = "application/vnd.multimage.gocache.pack.v2.tar+zstd"
	window       = 16 << 20
	maxTransfers = 4 // packs at once, for each cache
	// What a pack may unpack to.
	maxPackBytes   = 4 << 30
	maxPackEntries = 200_000
)

// A packWriter makes a pack, as a file.
type packWriter struct {
	ctx      context.Context
	file     *os.File
	digester *oci.Digester
	encoder  *zstd.Encoder
	archive  *tar.Writer
	started  time.Time
}

// newPackWriter creates a file in scratch, which the caller closes.
func newPackWriter(ctx context.Context, scratch string, level zstd.EncoderLevel) (*packWriter, error) {
	encoder, err := zstd.NewWriter(nil,
		zstd.WithEncoderLevel(level), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(window), zstd.WithEncoderCRC(false))
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(scratch, "")
	if err != nil {
		return nil, err
	}
	digester := oci.NewDigester()
	encoder.Reset(io.MultiWriter(file, digester))
	return &packWriter{ctx, file, digester, encoder, tar.NewWriter(encoder), time.Now()}, nil
}

func (w *packWriter) add(name string, data []byte) error {
	return w.addStream(name, int64(len(data)), bytes.NewReader(data))
}

func (w *packWriter) addStream(name string, size int64, content io.Reader) error {
	// With the time in it, no pack has the digest of a damaged one that a registry still holds.
	header := &tar.Header{Name: name, Size: size, Mode: 0o644, ModTime: w.started, Format: tar.FormatPAX}
	if err := w.archive.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.Copy(w.archive, oci.Interruptible(w.ctx, content))
	return err
}

// finish returns the pack.
func (w *packWriter) finish() (oci.Blob, error) {
	err := errors.Join(w.archive.Close(), w.encoder.Close(), w.file.Close())
	return oci.Blob{
		Descriptor: v1.Descriptor{MediaType: packType, Digest: w.digester.Digest(), Size: w.digester.Size},
		Open:       func(context.Context) (io.ReadCloser, error) { return os.Open(w.file.Name()) },
	}, err
}

// A buffer holds one file of a pack at a time.
type buffer struct{ bytes.Buffer }

// read returns all of content, which is expected to have the given size. The next call overwrites it.
func (b *buffer) read(content io.Reader, size int64) ([]byte, error) {
	b.Reset()
	b.Grow(int(size) + bytes.MinRead)
	_, err := b.ReadFrom(content)
	return b.Bytes(), err
}

// A packReader is the memory that reading a pack takes. It is used again, since fresh memory is slow to touch.
type packReader struct {
	decoder *zstd.Decoder
	buffer  buffer
}

var (
	packReaders = sync.Pool{New: func() any {
		z, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(window), zstd.WithDecoderLowmem(false))
		return &packReader{decoder: z}
	}}
	// More decoders than CPUs would only push each other's windows out of the CPUs' caches.
	decoding = parallel.NewLimit(runtime.GOMAXPROCS(0))
)

// readPack calls use with each file of a pack, and a buffer that it may read it into.
// Only once it has returned nil is the pack known to match its digest.
func readPack(ctx context.Context, blob oci.Blob, use func(*tar.Header, io.Reader, *buffer) error) error {
	stream, err := blob.Open(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()
	// Nearly every pack fits, so none holds a decoder while it waits for the network.
	packed := bufio.NewReaderSize(oci.Interruptible(ctx, stream), int(min(blob.Size, window)))
	if _, err := packed.Peek(packed.Size()); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	return decoding.Do(ctx, func() error {
		r := packReaders.Get().(*packReader)
		defer packReaders.Put(r)
		if err := r.read(ctx, packed, use); err != nil {
			return err
		}
		_, err := io.Copy(io.Discard, packed)
		return err
	})
}

func (r *packReader) read(ctx context.Context, packed io.Reader, use func(*tar.Header, io.Reader, *buffer) error) error {
	if err := r.decoder.Reset(oci.Interruptible(ctx, packed)); err != nil {
		return err
	}
	archive := tar.NewReader(r.decoder)
	for files, total := 0, int64(0); ; files++ {
		h, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case h.Typeflag != tar.TypeReg:
			return fmt.Errorf("%.80q is not a plain file", h.Name)
		case h.Size > maxPackBytes-total || files == maxPackEntries:
			return fmt.Errorf("a pack passes the limit of %d GiB or %d files", maxPackBytes>>30, maxPackEntries)
		}
		total += h.Size
		if err := use(h, archive, &r.buffer); err != nil {
			return err
		}
	}
}
