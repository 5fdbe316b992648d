package image

import (
	"cmp"
	"io"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"

	"github.com/klauspost/pgzip"
)

// These decide a layer's bytes, whatever the number of CPUs. To change one is
// to change every digest.
const (
	gzipLevel = 3
	gzipBlock = 1 << 20
)

// Each compressor holds megabytes of buffers, which outlive it by a collection
// or two. With one for each layer, memory would grow with the number of images.
var compressors = sync.Pool{New: func() any {
	z, _ := pgzip.NewWriterLevel(nil, gzipLevel) // the level is valid
	return z
}}

func compress(w io.Writer, fill func(io.Writer) error) error {
	z := compressors.Get().(*pgzip.Writer)
	z.Reset(w)
	if err := z.SetConcurrency(gzipBlock, min(runtime.GOMAXPROCS(0), maxGzipBlocks)); err != nil {
		return err
	}
	if err := cmp.Or(fill(z), z.Close()); err != nil {
		return err
	}
	compressors.Put(z)
	return nil
}

// CompressorVersion is part of the key of whatever is packed: another
// version may pack the same content into other bytes.
var CompressorVersion = sync.OnceValue(func() (lines string) {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range info.Deps {
			if strings.HasPrefix(module.Path, "github.com/klauspost/") {
				lines += module.Path + " " + module.Version + "\n"
			}
		}
	}
	return lines
})
