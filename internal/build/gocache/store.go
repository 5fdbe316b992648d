package gocache

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/session"
	"github.com/multimage-build/multimage/internal/store/layout"
	"github.com/multimage-build/multimage/internal/store/registry"
	"github.com/multimage-build/multimage/internal/sys/atomicfile"
	"github.com/multimage-build/multimage/internal/sys/parallel"
)

const (
	artifactType = "application/vnd.multimage.gocache.v2"
	// plainKey stands in for artifactType where a registry refuses types that it does not know.
	plainKey, plainValue = "build.multimage.gocache", "v2"
)

func isCache(m *oci.Manifest) bool {
	return m != nil && (m.ArtifactType == artifactType || m.Annotations[plainKey] == plainValue)
}

// shortHash names text in a tag.
func shortHash(text string) string { return oci.DigestOf([]byte(text)).Hex[:12] }

// A store is the repository that CACHE_REPO names, and the folder that its packs are unpacked in.
type store struct {
	session *session.Session
	project *config.Project
}

func (s store) folder(name string) string { return filepath.Join(s.session.Host.CacheDir, "go", name) }

// lookup returns the cache that a tag holds, or nil, and a repository to read it from.
func (s store) lookup(ctx context.Context, tag string) (*oci.Manifest, registry.Repository, error) {
	repo := s.session.Registry.Reader(s.project.CacheRepo)
	m, err := registry.Lookup(ctx, repo, tag)
	if registry.IsDenied(err) {
		// Some registries admit only to a writer that a repository is not there yet.
		repo = s.session.Registry.Writer(s.project.CacheRepo)
		m, err = registry.Lookup(ctx, repo, tag)
	}
	if !isCache(m) {
		m = nil
	}
	return m, repo, err
}

// writer returns the repository if this run may save to it. Every save starts here.
func (s store) writer(ctx context.Context) (registry.Repository, error) {
	repo := s.session.Registry.Writer(s.project.CacheRepo)
	if err := repo.CheckPush(ctx); err != nil {
		return nil, err
	}
	return repo, s.checkPrivacy(ctx)
}

// checkPrivacy keeps a private image's code out of a repository that anybody can read.
func (s store) checkPrivacy(ctx context.Context) error {
	err := parallel.Each(ctx, s.project.Images, func(ctx context.Context, img *config.Image) error {
		return parallel.Each(ctx, img.Registries, func(ctx context.Context, to oci.Location) error {
			return s.session.Registry.CheckBeside(ctx, s.project.CacheRepo, img.IndexRef(to).Repo)
		})
	})
	if errors.Is(err, registry.ErrExposed) {
		return fmt.Errorf("%w; make %s private, or unset CACHE_REPO", err, s.project.CacheRepo)
	}
	return err
}

// point moves a tag from the cache that it held, if any, to the given packs. Of
// two jobs that save at once, the later wins, and either manifest is complete.
func point(ctx context.Context, repo registry.Repository, tag string, held *oci.Manifest, body oci.Body) error {
	empty := oci.NewBlob(types.OCIEmptyJSON, []byte("{}"))
	if held == nil || held.Config.Digest != empty.Digest {
		if err := repo.PutBlob(ctx, empty); err != nil {
			return err
		}
	}
	body.MediaType, body.ArtifactType, body.Config = types.OCIManifestSchema1, artifactType, empty.Descriptor
	err := put(ctx, repo, tag, body, packType)
	if !registry.IsRefusal(err) || registry.IsDenied(err) {
		return err
	}
	// gitlab.com takes only the media types that it knows.
	plain := map[string]string{plainKey: plainValue}
	maps.Copy(plain, body.Annotations)
	body.ArtifactType, body.Config.MediaType, body.Annotations = "", types.OCIConfigJSON, plain
	return put(ctx, repo, tag, body, types.OCILayerZStd)
}

func put(ctx context.Context, repo registry.Repository, tag string, body oci.Body, layerType types.MediaType) error {
	for i := range body.Layers {
		body.Layers[i].MediaType = layerType
	}
	m, err := oci.NewManifest(body)
	if err != nil {
		return err
	}
	if folder, onDisk := repo.(*layout.Layout); onDisk {
		return replaceOnDisk(ctx, folder, tag, m)
	}
	return repo.PutManifest(ctx, tag, m)
}

// replaceOnDisk also deletes the packs that lose their last tag. A registry
// collects those; a folder has nobody to do that.
func replaceOnDisk(ctx context.Context, folder *layout.Layout, tag string, m *oci.Manifest) error {
	// Layout.Lock takes the folder above, which is not ours.
	unlock, err := atomicfile.Lock(ctx, filepath.Join(folder.Dir, ".lock"), func() {})
	if err != nil {
		return err
	}
	defer unlock()
	old, _ := registry.Lookup(ctx, folder, tag)
	if err := folder.PutManifest(ctx, tag, m); err != nil || !isCache(old) {
		return err
	}
	tags, err := folder.Tags(ctx)
	if err != nil {
		return err
	}
	unused := append(slices.Clone(old.Layers), old.Descriptor())
	for _, tag := range tags {
		other, err := folder.Manifest(ctx, tag)
		if err != nil {
			return err
		}
		for _, used := range append(other.Layers, other.Descriptor()) {
			unused = slices.DeleteFunc(unused, func(d v1.Descriptor) bool { return d.Digest == used.Digest })
		}
	}
	for _, d := range unused {
		_ = os.Remove(folder.BlobPath(d.Digest))
	}
	return nil
}

// tidy marks the folder dir as in use. It removes those beside it that nothing has used
// for as long as the go command keeps its own entries, and what killed runs left in it.
func tidy(dir string) {
	removeOld := func(dir, pattern string, age time.Duration) {
		names, _ := fs.Glob(os.DirFS(dir), pattern)
		for _, name := range names {
			if info, err := os.Stat(filepath.Join(dir, name)); err == nil && time.Since(info.ModTime()) > age {
				_ = os.RemoveAll(filepath.Join(dir, name))
			}
		}
	}
	_ = os.Chtimes(dir, time.Time{}, time.Now())
	removeOld(filepath.Dir(dir), "*", 5*24*time.Hour)
	removeOld(dir, atomicfile.TempPrefix+"*", time.Hour)
}
