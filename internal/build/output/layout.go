package output

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/oci/platform"
	"github.com/multimage-build/multimage/internal/store/layout"
	"github.com/multimage-build/multimage/internal/store/registry"
	"github.com/multimage-build/multimage/internal/sys/atomicfile"
	"github.com/multimage-build/multimage/internal/sys/parallel"
)

// Images is one image on each of some architectures.
type Images = map[platform.Platform]*oci.Artifact

// A Layout is what to save of one image.
type Layout struct {
	Config *config.Image
	Images Images
}

// Saved is a layout that was saved.
type Saved struct {
	Dir   string // from the project's root
	Index v1.Hash
}

func (d Dir) layoutOf(img *config.Image) *layout.Layout {
	return &layout.Layout{Dir: d.project.Output(img.Name, "oci")}
}

// CheckLayouts refuses to build an image whose layout would replace somebody else's files.
func (d Dir) CheckLayouts() error {
	for _, img := range d.project.Images {
		if err := d.layoutOf(img).CheckReplace(); err != nil {
			return err
		}
	}
	return nil
}

// SaveLayouts leaves each image as an index under its tag. With keepOthers, the
// other architectures of the same build stay, as Make's images would.
func (d Dir) SaveLayouts(ctx context.Context, layouts []Layout, keepOthers bool) (saved []Saved, _ error) {
	err := d.withLock(ctx, func() (err error) {
		saved, err = parallel.Map(ctx, layouts, func(ctx context.Context, l Layout) (Saved, error) {
			return d.saveLayout(ctx, l, keepOthers)
		})
		return err
	})
	return saved, err
}

func (d Dir) saveLayout(ctx context.Context, l Layout, keepOthers bool) (Saved, error) {
	store := d.layoutOf(l.Config)
	if err := store.CheckReplace(); err != nil {
		return Saved{}, err
	}
	all := Images{}
	if keepOthers {
		_, all = readLayout(ctx, store)
	}
	for _, ours := range l.Images {
		if err := d.saveBlobs(ctx, store, ours); err != nil {
			return Saved{}, err
		}
		maps.DeleteFunc(all, func(_ platform.Platform, earlier *oci.Artifact) bool { return !sameBuild(earlier, ours) })
	}
	maps.Copy(all, l.Images)
	index, err := replaceLayout(ctx, store, l.Config.Tag.Value, all)
	return Saved{Dir: d.project.Rel(store.Dir), Index: index}, err
}

func sameBuild(a, b *oci.Artifact) bool {
	differs := func(key string) bool { return a.Annotations[key] != b.Annotations[key] }
	return !slices.ContainsFunc([]string{oci.KeyVersion, oci.KeyRevision, oci.KeyInputs}, differs)
}

// saveBlobs links the layers from the cache, so that they take no more space.
func (d Dir) saveBlobs(ctx context.Context, store *layout.Layout, a *oci.Artifact) error {
	err := parallel.Each(ctx, a.Blobs[1:], func(ctx context.Context, layer oci.Blob) error {
		if err := d.session.Cache.Fetch(ctx, layer); err != nil {
			return err
		}
		return atomicfile.Link(d.session.Cache.BlobPath(layer.Digest), store.BlobPath(layer.Digest))
	})
	if err != nil {
		return err
	}
	return store.PutBlob(ctx, a.Blobs[0])
}

func (d Dir) cleanLayout(ctx context.Context, img *config.Image, platforms []platform.Platform) error {
	store := d.layoutOf(img)
	tag, kept := readLayout(ctx, store)
	for _, p := range platforms {
		delete(kept, p)
	}
	if len(kept) > 0 {
		_, err := replaceLayout(ctx, store, tag, kept)
		return err
	}
	err := store.Remove(ctx)
	_ = os.Remove(filepath.Dir(store.Dir)) // only if that left it empty
	return err
}

func replaceLayout(ctx context.Context, store *layout.Layout, tag string, images Images) (v1.Hash, error) {
	index, err := platform.Index(images)
	if err != nil {
		return v1.Hash{}, err
	}
	return index.Digest, store.Replace(ctx, tag, index)
}

// readLayout returns what SaveLayouts left. A damaged layout holds nothing.
func readLayout(ctx context.Context, store *layout.Layout) (tag string, _ Images) {
	images := Images{}
	tags, err := store.Tags(ctx)
	if err != nil || len(tags) != 1 {
		return "", images
	}
	m, err := store.Manifest(ctx, tags[0])
	if err != nil {
		return "", images
	}
	saved, err := registry.Pull(ctx, store, m)
	if err != nil {
		return "", images
	}
	for _, p := range platform.All() {
		for i, entry := range m.Manifests {
			if entry.Platform != nil && entry.Platform.Equals(p.OCI()) {
				images[p] = saved.Children[i]
			}
		}
	}
	return tags[0], images
}
