package layout

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/sys/atomicfile"
	"github.com/multimage-build/multimage/internal/sys/lists"
)

// outputKey marks the entry that Replace wrote.
const outputKey = "multimage.output"

// CheckReplace refuses a folder that Replace and Remove would refuse.
func (l *Layout) CheckReplace() error {
	_, _, err := l.othersIndex(context.Background())
	return err
}

// othersIndex returns the index without the entry that Replace wrote, and that
// entry. A layout that is damaged counts as empty: a build can write it again.
func (l *Layout) othersIndex(ctx context.Context) (_ *layoutIndex, ours []v1.Descriptor, _ error) {
	index, err := l.index(ctx)
	if err != nil {
		wasLayout := exists(filepath.Join(l.Dir, markerFile)) && exists(filepath.Join(l.Dir, "blobs", "sha256"))
		if !wasLayout || errors.Is(err, errNotALayout) || ctx.Err() != nil {
			return nil, nil, err
		}
		return emptyIndex(), nil, nil
	}
	alone := len(index.entries) == 1 && index.fields["annotations"] == nil
	isOurs := func(e v1.Descriptor) bool {
		unmarked := alone && e.MediaType.IsIndex() && len(e.Annotations) == 1 && oci.CheckTag(nameOf(e)) == nil // as 0.1.0 left it
		return e.Annotations[outputKey] != "" || unmarked
	}
	ours = index.where(isOurs)
	index.remove(isOurs)
	return index, ours, nil
}

// Replace puts a, under tag, in the place of what it wrote before. The blobs of a
// must be there already, and the caller must keep other writers out.
func (l *Layout) Replace(ctx context.Context, tag string, a *oci.Artifact) error {
	index, old, err := l.othersIndex(ctx)
	if err != nil {
		return err
	}
	for _, part := range append(slices.Clone(a.Children), a) {
		if err := l.PutManifest(ctx, part.Digest.String(), part.Manifest); err != nil {
			return err
		}
	}
	index.remove(func(e v1.Descriptor) bool { return nameOf(e) == tag })
	index.add(a.Descriptor(), map[string]string{oci.KeyRefName: tag, outputKey: "true"})
	if len(old) != 1 || old[0].Digest != a.Digest || nameOf(old[0]) != tag {
		if err := l.writeIndex(ctx, index); err != nil {
			return err
		}
	}
	return l.removeBlobs(ctx, index.entries)
}

// Remove takes away what Replace wrote, and the folder if that was all it held.
func (l *Layout) Remove(ctx context.Context) error {
	index, ours, err := l.othersIndex(ctx)
	if err != nil {
		return err
	}
	if len(index.entries) > 0 {
		if len(ours) == 0 {
			return nil
		}
		if err := l.writeIndex(ctx, index); err != nil {
			return err
		}
		return l.removeBlobs(ctx, index.entries)
	}
	if err := os.Remove(filepath.Join(l.Dir, indexFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := l.removeBlobs(ctx, nil); err != nil {
		return err
	}
	names, _ := fs.Glob(os.DirFS(l.Dir), atomicfile.TempPrefix+"*")
	if ignored, _ := os.ReadFile(filepath.Join(l.Dir, ".gitignore")); string(ignored) == "*\n" {
		names = append(names, ".gitignore")
	}
	for _, name := range append(names, markerFile, "blobs/sha256", "blobs", "") {
		_ = os.Remove(filepath.Join(l.Dir, name)) // a folder goes only if it is empty
	}
	return nil
}

// removeBlobs removes the blobs that none of entries needs. If what an entry needs cannot be read, all stay.
func (l *Layout) removeBlobs(ctx context.Context, entries []layoutEntry) error {
	manifests := lists.Map(entries, func(e layoutEntry) v1.Descriptor { return e.Descriptor })
	needed, read := map[string]bool{}, map[v1.Hash]bool{}
	for i := 0; i < len(manifests); i++ {
		digest := manifests[i].Digest
		if read[digest] {
			continue
		}
		m, err := l.readManifest(ctx, digest)
		if err != nil {
			return context.Cause(ctx)
		}
		read[digest] = true
		manifests = append(manifests, m.Manifests...)
		for _, desc := range append(m.BlobDescriptors(), m.Descriptor()) {
			needed[desc.Digest.Hex] = true
		}
	}
	dir := filepath.Join(l.Dir, "blobs", "sha256")
	files, _ := os.ReadDir(dir)
	var failures []error
	for _, file := range files {
		_, err := v1.NewHash("sha256:" + file.Name())
		if err == nil && !needed[file.Name()] || strings.HasPrefix(file.Name(), atomicfile.TempPrefix) {
			failures = append(failures, os.Remove(filepath.Join(dir, file.Name())))
		}
	}
	return errors.Join(failures...)
}
