package diff

import (
	"archive/tar"
	"bufio"
	"context"
	"debug/elf"
	"fmt"
	"io"
	"path"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/oci/rootfs"
	"github.com/multimage-build/multimage/internal/session"
	"github.com/multimage-build/multimage/internal/sys/atomicfile"
	"github.com/multimage-build/multimage/internal/sys/lists"
)

// A tree is one image's file system. A layer's content is read only if a question needs it.
type tree struct {
	files    rootfs.FS
	entries  map[string]rootfs.Entry
	layers   []oci.Blob
	contents map[int]map[string]content // by layer, then by path
	scratch  string
	release  release
}

// content is what a regular file holds.
type content struct {
	digest  v1.Hash
	size    int64
	program *program // nil unless it is a Go program
}

func (c content) String() string { return fmt.Sprintf("%s, %d bytes", oci.Short(c.digest), c.size) }

func readTree(ctx context.Context, s *session.Session, layers []oci.Blob) (*tree, error) {
	t := &tree{layers: lists.Map(layers, s.Cache.Through), contents: map[int]map[string]content{}, scratch: s.Host.CacheDir}
	t.files = s.Layers.FS(t.layers)
	var err error
	t.entries, err = t.files.All(ctx) // it refuses layers that are past the limits
	return t, err
}

// sameOrigin reports whether two entries are one file of one layer.
func sameOrigin(t *tree, a rootfs.Entry, other *tree, b rootfs.Entry) bool {
	return a.Name == b.Name && t.layers[a.Layer].Digest == other.layers[b.Layer].Digest
}

func (t *tree) contentOf(ctx context.Context, e rootfs.Entry) (content, error) {
	if t.contents[e.Layer] == nil {
		contents, err := t.readLayer(ctx, e.Layer)
		if err != nil {
			return content{}, fmt.Errorf("layer %s: %w", oci.Short(t.layers[e.Layer].Digest), err)
		}
		t.contents[e.Layer] = contents
	}
	return t.contents[e.Layer][e.Name], nil
}

func (t *tree) readLayer(ctx context.Context, layer int) (map[string]content, error) {
	blob, err := t.layers[layer].Open(ctx)
	if err != nil {
		return nil, err
	}
	defer blob.Close()
	contents, buffered := map[string]content{}, bufio.NewReaderSize(nil, 64<<10)
	_, err = rootfs.EachMember(ctx, blob, func(h *tar.Header, member io.Reader) (err error) {
		name := t.nameIn(ctx, layer, h.Name)
		switch h.Typeflag {
		case tar.TypeLink:
			contents[name] = contents[t.nameIn(ctx, layer, h.Linkname)]
		case tar.TypeReg, tar.TypeGNUSparse:
			buffered.Reset(member)
			contents[name], err = t.readContent(buffered)
		}
		return err
	})
	return contents, err
}

// nameIn returns where a member of a layer lands, which may be through one of that layer's links.
func (t *tree) nameIn(ctx context.Context, layer int, member string) string {
	dir, base := path.Split(path.Clean("/" + member))
	if found, err := t.files[layer:layer+1].Resolve(ctx, dir); err == nil {
		dir = found.Path
	}
	return path.Join(dir, base)
}

func (t *tree) readContent(file *bufio.Reader) (content, error) {
	sum := oci.NewDigester()
	if magic, _ := file.Peek(len(elf.ELFMAG)); string(magic) != elf.ELFMAG {
		_, err := file.WriteTo(sum)
		return content{digest: sum.Digest(), size: sum.Size}, err
	}
	copied, err := atomicfile.Create(t.scratch) // a program is read out of order, and may be large
	if err != nil {
		return content{}, err
	}
	defer copied.Discard()
	if _, err := file.WriteTo(io.MultiWriter(sum, copied)); err != nil {
		return content{}, err
	}
	return content{digest: sum.Digest(), size: sum.Size, program: readProgram(copied)}, nil
}
