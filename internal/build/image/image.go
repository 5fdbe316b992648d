// Package image assembles images. Its results depend only on its inputs,
// and it opens no connection itself.
package image

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/multimage-build/multimage/internal/build/disk"
	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/judge/check"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/oci/rootfs"
	"github.com/multimage-build/multimage/internal/store/cache"
	"github.com/multimage-build/multimage/internal/sys/parallel"
)

const (
	maxLayers = 125 // runtimes cannot mount more
	// Together these bound the memory that compressing takes on a large machine.
	maxPacking    = 4
	maxGzipBlocks = 4
)

// An Assembler makes the images of one run, and packs what they share once.
type Assembler struct {
	cache   *cache.Cache
	packing parallel.Limit
	layers  parallel.Memo[string, *layer]
	statics parallel.Memo[string, *Base]
}

// NewAssembler returns an Assembler that keeps its layers in c.
func NewAssembler(c *cache.Cache) *Assembler {
	return &Assembler{cache: c, packing: parallel.NewLimit(min(runtime.GOMAXPROCS(0), maxPacking))}
}

// A Draft is an image that lacks only its binaries. Making one takes no
// compiler, so its mistakes show early.
type Draft struct {
	assembler *Assembler
	target    *config.Target
	base      *Base
	config    v1.ConfigFile
	layers    []oci.Blob
	files     rootfs.FS
}

// Draft puts trees on top of base, and applies t's settings.
func (a *Assembler) Draft(ctx context.Context, t *config.Target, base *Base, trees []Tree) (*Draft, error) {
	d := &Draft{assembler: a, target: t, base: base, config: configure(t, base), files: base.Files}
	for _, blob := range base.Layers {
		mediaType, ok := ociLayerTypes[blob.MediaType]
		if !ok {
			return nil, t.Base.Origin.Errorf("base %s has a layer of type %s", t.Base, blob.MediaType).
				Hintf("choose an ordinary Linux image")
		}
		blob.Descriptor = v1.Descriptor{MediaType: mediaType, Digest: blob.Digest, Size: blob.Size, Annotations: blob.Annotations}
		d.layers = append(d.layers, blob)
	}
	if err := base.Files.Load(ctx); err != nil {
		return nil, fmt.Errorf("base %s: %w", t.Base, err)
	}
	if err := d.addFiles(ctx, trees); err != nil {
		return nil, err
	}
	return d, nil
}

// ociLayerTypes relabels Docker's layers, whose bytes are the same: Podman and
// Quay refuse a manifest that mixes the two families.
var ociLayerTypes = map[types.MediaType]types.MediaType{
	types.OCILayer:                types.OCILayer,
	types.OCILayerZStd:            types.OCILayerZStd,
	types.OCIUncompressedLayer:    types.OCIUncompressedLayer,
	types.DockerLayer:             types.OCILayer,
	types.DockerUncompressedLayer: types.OCIUncompressedLayer,
}

// locate says which line a mistake in the settings comes from.
func locate(at config.Origin, err error) error {
	if fault.CodeOf(err) == fault.Usage {
		return at.Errorf("%w", err)
	}
	return err
}

// add packs and checks a layer.
func (d *Draft) add(ctx context.Context, what string, p plan) error {
	l, err := d.assembler.pack(ctx, p)
	if err != nil {
		return err
	}
	d.layers, d.files = append(d.layers, l.Blob), d.files.With(rootfs.Known(l.Listing))
	d.config.RootFS.DiffIDs = append(d.config.RootFS.DiffIDs, l.Listing.DiffID)
	d.config.History = append(d.config.History, v1.History{Created: d.config.Created, CreatedBy: "multimage: " + what})
	return check.Added(d.target.Platform, l.Listing)
}

// A Document is a file that is made for an image, not copied from the project.
type Document struct {
	Path string // in the image
	Data []byte
}

// AddDocuments adds a layer of documents, which what describes.
func (d *Draft) AddDocuments(ctx context.Context, what string, documents []Document) error {
	p := newPlacer(d.files)
	for _, doc := range documents {
		if err := p.put(ctx, doc.Path, entry{kind: rootfs.Regular, mode: 0o644, data: doc.Data}); err != nil {
			return err
		}
	}
	return d.add(ctx, what, p.plan)
}

// Finish adds each binary, from the file that compiled gives, as a layer of its
// own. It returns the image only if that runs on its platform.
func (d *Draft) Finish(ctx context.Context, compiled func(config.Binary) *disk.File) (*oci.Image, error) {
	t := d.target
	for _, b := range t.Binaries {
		p := newPlacer(d.files)
		e := entry{kind: rootfs.Regular, mode: 0o755, capabilities: b.Capabilities, source: compiled(b)}
		if err := p.put(ctx, b.Path, e); err != nil {
			return nil, locate(b.Main.Origin, err)
		}
		if err := d.add(ctx, b.Path, p.plan); err != nil {
			return nil, err
		}
	}
	if len(d.layers) == 0 || len(d.layers) > maxLayers {
		return nil, t.Origin.Errorf("the image would have %d layers, and runtimes take 1 to %d", len(d.layers), maxLayers).
			Hintf("change its base, its binaries or its files")
	}
	raw, err := json.Marshal(d.config)
	if err != nil {
		return nil, fmt.Errorf("encoding the image's config: %w", err)
	}
	body := oci.Body{Annotations: annotations(t, d.base)}
	body.Annotations[oci.KeyInputs] = t.Fingerprint
	artifact, err := oci.NewArtifact(body, oci.NewBlob(types.OCIConfigJSON, raw), slices.Clone(d.layers))
	if err != nil {
		return nil, err
	}
	image := &oci.Image{Artifact: artifact, ConfigFile: &d.config}
	return image, d.check(ctx, image)
}

// check wants the image to start, and each of its binaries too.
func (d *Draft) check(ctx context.Context, image *oci.Image) error {
	t := d.target
	for _, b := range t.Binaries {
		if err := check.Binary(ctx, t.Platform, d.config.Config, d.files, b.Path); err != nil {
			return err
		}
	}
	err := check.Image(ctx, t.Platform, image, d.files)
	if !check.IsNotFound(err) || len(t.Binaries) != 1 {
		return err
	}
	failed, binary := fault.Unfit.Errorf("%w", err), t.Binaries[0].Path
	if t.Entrypoint == nil {
		return failed.Hintf("with cmd given, the binary is not the entrypoint by default; add entrypoint: [%s]", binary)
	}
	return failed.Hintf("the binary is at %s; start that, or move it with path under binaries", binary)
}
