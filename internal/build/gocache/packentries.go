package gocache

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/klauspost/compress/zstd"

	"github.com/multimage-build/multimage/internal/oci"
)

// A pack names an entry that it holds whole as the cache does. One that was split has these after its name.
const (
	objectSuffix  = ".object"
	exportsSuffix = ".exports"
)

// maxTransformed bounds the memory that an entry takes. A larger one is packed as it is.
const maxTransformed = 128 << 20

// contents are the names of the entries in a pack.
type contents struct{ Whole, Hollow []string }

func (c contents) names() []string { return slices.Concat(c.Whole, c.Hollow) }

// packed is what packEntries makes. exports is of use only if some entries are hollow.
type packed struct {
	contents
	entries, exports oci.Blob
}

// packEntries packs entries of dir into new files in scratch.
func packEntries(ctx context.Context, dir, scratch string, entries []entry) (packed, error) {
	// A large pack is fetched by many runners. An edit's is soon stale, and its release is waiting.
	level := zstd.SpeedBestCompression
	if sizeOf(entries) < smallPack {
		level = zstd.SpeedDefault
	}
	var p entryPacker
	var err error
	p.entries, err = newPackWriter(ctx, scratch, level)
	if err != nil {
		return packed{}, err
	}
	defer p.entries.file.Close()
	p.exports, err = newPackWriter(ctx, scratch, min(level, zstd.SpeedBetterCompression)) // few runners fetch it
	if err != nil {
		return packed{}, err
	}
	defer p.exports.file.Close()
	for _, e := range entries {
		if err := p.add(e, dir); err != nil {
			if ctx.Err() == nil {
				_ = os.Remove(e.path(dir))
			}
			return packed{}, err
		}
	}
	entriesBlob, entriesErr := p.entries.finish()
	exportsBlob, exportsErr := p.exports.finish()
	return packed{p.contents, entriesBlob, exportsBlob}, errors.Join(entriesErr, exportsErr)
}

type entryPacker struct {
	contents
	entries, exports *packWriter
	buffer           buffer
}

// add checks an output against its name, which the go command does not do:
// one runner's bad disk must not reach the others.
func (p *entryPacker) add(e entry, dir string) error {
	f, err := os.Open(e.path(dir))
	if err != nil {
		return err
	}
	defer f.Close()
	var content io.Reader = f
	if hex, ok := strings.CutSuffix(e.name, "-d"); ok {
		content = oci.Verified(f, v1.Descriptor{Digest: v1.Hash{Algorithm: "sha256", Hex: hex}, Size: e.size})
	}
	if e.size > maxTransformed {
		p.Whole = append(p.Whole, e.name)
		return p.entries.addStream(e.name, e.size, content)
	}
	data, err := p.buffer.read(content, e.size)
	if err != nil {
		return err
	}
	if e.apart {
		if object, exports, ok := split(data); ok {
			p.Hollow = append(p.Hollow, e.name)
			subtract(objectTables(object))
			subtract(exportTables(exports))
			return errors.Join(p.entries.add(e.name+objectSuffix, object), p.exports.add(e.name+exportsSuffix, exports))
		}
	}
	p.Whole = append(p.Whole, e.name)
	subtract(tablesOf(data))
	return p.entries.add(e.name, data)
}
