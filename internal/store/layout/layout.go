// Package layout keeps a repository on disk, in the OCI image layout.
// go-containerregistry's own package writes in place and without a lock.
package layout

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/sys/atomicfile"
	"github.com/multimage-build/multimage/internal/sys/lists"
	"github.com/multimage-build/multimage/internal/sys/parallel"
)

// ErrAbsent means that there is no such tag, manifest or blob.
var ErrAbsent = errors.New("not found")

// A Layout is one repository. Every file appears atomically, and index.json,
// which holds the tags, changes last.
type Layout struct {
	Dir string

	named   oci.Location // as the user wrote it, if Folders opened it
	folders *Folders
}

// The limit on open files is the process's, so these are too. A copy may have to
// read, so the two cannot be one.
var (
	reads  = parallel.NewLimit(16)
	copies = parallel.NewLimit(16)
)

// Location returns the directory.
func (l *Layout) Location() oci.Location {
	if l.named.IsZero() {
		return oci.Location{Dir: l.Dir}
	}
	return l.named
}

// BlobPath returns the file that holds a blob or a manifest.
func (l *Layout) BlobPath(digest v1.Hash) string {
	return filepath.Join(l.Dir, "blobs", digest.Algorithm, digest.Hex)
}

// Manifest also takes an empty key, for the layout's only image. A tag that no
// entry has as its name finds one that is named REPOSITORY:TAG.
func (l *Layout) Manifest(ctx context.Context, key string) (*oci.Manifest, error) {
	return l.find(ctx, key, (*layoutIndex).matching)
}

// Named is Manifest for the tag of exactly that name.
func (l *Layout) Named(ctx context.Context, tag string) (*oci.Manifest, error) {
	return l.find(ctx, tag, (*layoutIndex).named)
}

func (l *Layout) find(ctx context.Context, key string, choose func(*layoutIndex, string) []v1.Descriptor) (*oci.Manifest, error) {
	m, err := l.manifest(ctx, key, choose)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", l.Location().Name(key), err)
	}
	return m, nil
}

func (l *Layout) manifest(ctx context.Context, key string, choose func(*layoutIndex, string) []v1.Descriptor) (*oci.Manifest, error) {
	if digest, err := v1.NewHash(key); err == nil {
		m, err := l.readManifest(ctx, digest)
		if errors.Is(err, fs.ErrNotExist) {
			err = ErrAbsent
		}
		return m, err
	}
	index, err := l.index(ctx)
	if err != nil {
		return nil, err
	}
	entries := choose(index, key)
	switch {
	case len(entries) == 0:
		return nil, ErrAbsent
	case !slices.ContainsFunc(entries, func(e v1.Descriptor) bool { return e.Digest != entries[0].Digest }):
		return l.readManifest(ctx, entries[0].Digest)
	case !slices.ContainsFunc(entries, func(e v1.Descriptor) bool { return e.Platform == nil || nameOf(e) != nameOf(entries[0]) }):
		// index.json itself is the multi-architecture index.
		return oci.NewManifest(oci.Body{MediaType: types.OCIImageIndex, Manifests: entries})
	}
	choices := lists.Map(entries, func(e v1.Descriptor) string { return strings.TrimSpace(nameOf(e) + " " + oci.Short(e.Digest)) })
	return nil, fault.Usage.Errorf("it holds several images").Hintf("add :TAG or @DIGEST; it has %.600s", strings.Join(choices, ", "))
}

func (l *Layout) readManifest(ctx context.Context, digest v1.Hash) (m *oci.Manifest, err error) {
	err = reads.Do(ctx, func() error {
		f, err := os.Open(l.BlobPath(digest))
		if err != nil {
			return err
		}
		defer f.Close()
		m, err = oci.ReadManifest(f)
		if err == nil && m.Digest != digest {
			return fmt.Errorf("the manifest is damaged: its digest is %s", m.Digest)
		}
		return err
	})
	return m, err
}

// PutManifest stores m, and then points the tag at it if key is one.
func (l *Layout) PutManifest(ctx context.Context, key string, m *oci.Manifest) error {
	blob := oci.NewBlob(m.MediaType, m.Raw)
	if key == m.Digest.String() {
		return l.PutBlob(ctx, blob)
	}
	index, err := l.index(ctx)
	if err != nil {
		return err
	}
	if err := l.PutBlob(ctx, blob); err != nil {
		return err
	}
	index.remove(func(e v1.Descriptor) bool { return nameOf(e) == key })
	if isReferrersTag(key) { // oras pulls by digest only what index.json lists
		for _, referrer := range m.Manifests {
			if !slices.ContainsFunc(index.entries, func(e layoutEntry) bool { return e.Digest == referrer.Digest }) {
				index.add(referrer, map[string]string{referrerKey: key})
			}
		}
	}
	index.add(m.Descriptor(), map[string]string{oci.KeyRefName: key})
	return l.writeIndex(ctx, index)
}

// MoveTag writes a tag. The lock keeps anybody else from doing so meanwhile.
func (l *Layout) MoveTag(ctx context.Context, tag string, _, to *oci.Manifest) (*oci.Manifest, error) {
	if err := l.PutManifest(ctx, tag, to); err != nil {
		return nil, err
	}
	return l.Manifest(ctx, tag)
}

// OpenBlob reads a blob.
func (l *Layout) OpenBlob(_ context.Context, desc v1.Descriptor) (io.ReadCloser, error) {
	f, err := os.Open(l.BlobPath(desc.Digest))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("reading %s: %w", l.Location().Name(desc.Digest.String()), ErrAbsent)
	} else if err != nil {
		return nil, err
	}
	return oci.Verified(f, desc), nil
}

// HasBlob reads the blob, so a damaged one counts as missing.
func (l *Layout) HasBlob(ctx context.Context, desc v1.Descriptor) (bool, error) {
	stored := oci.Blob{Descriptor: desc, Open: func(ctx context.Context) (io.ReadCloser, error) { return l.OpenBlob(ctx, desc) }}
	err := reads.Do(ctx, func() error { return stored.CopyTo(ctx, io.Discard) })
	return err == nil, context.Cause(ctx)
}

// PutBlob copies a blob in.
func (l *Layout) PutBlob(ctx context.Context, blob oci.Blob) error {
	if has, err := l.HasBlob(ctx, blob.Descriptor); has || err != nil {
		return err
	}
	return copies.Do(ctx, func() error {
		if err := l.create(); err != nil {
			return err
		}
		return atomicfile.Write(l.BlobPath(blob.Digest), func(w io.Writer) error { return blob.CopyTo(ctx, w) })
	})
}

// create makes the directory. Git overlooks a new one: publishing into the
// work tree must not change the version from one target to the next.
func (l *Layout) create() error {
	entries, _ := os.ReadDir(l.Dir)
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !strings.HasPrefix(e.Name(), atomicfile.TempPrefix) }) {
		return nil
	}
	return atomicfile.IgnoreInGit(l.Dir)
}

// Tags lists the names that are tags.
func (l *Layout) Tags(ctx context.Context) (tags []string, _ error) {
	index, err := l.index(ctx)
	if err != nil {
		return nil, err
	}
	for _, entry := range index.entries {
		if name := nameOf(entry.Descriptor); oci.CheckTag(name) == nil {
			tags = append(tags, name)
		}
	}
	return tags, nil
}

// CheckPush refuses a folder that cannot be written, or that is not a layout.
func (l *Layout) CheckPush(ctx context.Context) error {
	if err := atomicfile.CanWrite(l.Dir); err != nil {
		return fault.Failed.Errorf("cannot write to %s: %w", l.Location(), err).Hintf("choose a folder that you may write to")
	}
	_, err := l.index(ctx)
	return err
}
