package rootfs

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/store/cache"
	"github.com/multimage-build/multimage/internal/sys/parallel"
)

// ErrClosed means that a layer is sound, as far as is known, but not ours to
// read: it is encrypted, or kept outside the registry.
var ErrClosed = errors.New("cannot be opened")

// A Reader lists other people's layers, each at most once on this machine.
type Reader struct {
	cache   *cache.Cache
	limit   parallel.Limit
	reading parallel.Memo[v1.Hash, *Listing] // only while that lasts
}

// NewReader returns a Reader that keeps listings in c. If c is nil, each file
// system reads its layers afresh.
func NewReader(c *cache.Cache) *Reader {
	return &Reader{cache: c, limit: parallel.NewLimit(max(4, runtime.GOMAXPROCS(0)))}
}

// FS returns the file system of the given layers. None is opened yet, and their
// listings stay in memory only as long as it does.
func (r *Reader) FS(layers []oci.Blob) FS {
	var fs FS
	var listings parallel.Memo[v1.Hash, *Listing]
	for _, blob := range layers {
		fs = append(fs, func(ctx context.Context) (*Listing, error) {
			return listings.Get(ctx, blob.Digest, func() (*Listing, error) { return r.share(ctx, blob) })
		})
	}
	return fs
}

// share joins in if the layer is being read for another image. That one's
// failure is not passed on, since it may be reading from another repository.
func (r *Reader) share(ctx context.Context, blob oci.Blob) (*Listing, error) {
	mine := false
	l, err := r.reading.Get(ctx, blob.Digest, func() (*Listing, error) {
		mine = true
		defer r.reading.Forget(blob.Digest)
		return r.list(ctx, blob)
	})
	if err != nil && !mine {
		l, err = r.list(ctx, blob)
	}
	if err != nil {
		return nil, fmt.Errorf("layer %s: %w", oci.Short(blob.Digest), err)
	}
	return l, nil
}

func (r *Reader) list(ctx context.Context, blob oci.Blob) (l *Listing, err error) {
	if strings.HasSuffix(string(blob.MediaType), "+encrypted") {
		return nil, fmt.Errorf("it is encrypted, and %w", ErrClosed)
	}
	key := "layer listing 6\n" + blob.Digest.String()
	if r.cache != nil {
		if record, ok := cache.Load[Record](r.cache, key); ok {
			return record.Listing(), nil
		}
	}
	err = r.limit.Do(ctx, func() error {
		stream, err := blob.Open(ctx)
		if err != nil && len(blob.URLs) > 0 && ctx.Err() == nil {
			return fmt.Errorf("it is kept outside the registry, and %w", ErrClosed)
		}
		if err != nil {
			return err
		}
		defer stream.Close()
		l, err = Read(ctx, stream)
		if err == nil && r.cache != nil {
			cache.Store(r.cache, key, l.Record())
		}
		return err
	})
	return l, err
}
