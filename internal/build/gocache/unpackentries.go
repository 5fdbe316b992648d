package gocache

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/sys/atomicfile"
)

// unpackEntries adds a pack's entries to dir. None is put in place until the whole pack has matched its digest.
func unpackEntries(ctx context.Context, blob oci.Blob, dir string) (held contents, _ error) {
	stage, err := os.MkdirTemp(dir, atomicfile.TempPrefix)
	if err != nil {
		return contents{}, err
	}
	defer os.RemoveAll(stage)
	err = readPack(ctx, blob, func(h *tar.Header, content io.Reader, buffer *buffer) error {
		name, hollow := strings.CutSuffix(h.Name, objectSuffix)
		switch {
		case !entryName.MatchString(name) || hollow && h.Size > maxTransformed:
			return notAnEntry(h)
		case hollow:
			held.Hollow = append(held.Hollow, name)
		default:
			held.Whole = append(held.Whole, name)
		}
		return create(filepath.Join(stage, name), func(f *os.File) error { return writeEntry(f, h, content, buffer) })
	})
	if err != nil {
		return contents{}, err
	}
	for i, name := range held.names() {
		path := entry{name: name}.path(dir)
		if i >= len(held.Whole) && sameSize(filepath.Join(stage, name), path) { // what is there may be whole
			continue
		}
		if err := os.Rename(filepath.Join(stage, name), path); err != nil {
			return contents{}, err
		}
	}
	return held, nil
}

func notAnEntry(h *tar.Header) error {
	return fmt.Errorf("%.80q is not an entry of the Go cache", h.Name)
}

func sameSize(path, other string) bool {
	second, err := os.Stat(other)
	if err != nil {
		return false
	}
	first, err := os.Stat(path)
	return err == nil && first.Size() == second.Size()
}

func create(path string, write func(*os.File) error) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	err = errors.Join(write(f), f.Close())
	markUnused(path)
	return err
}

func writeEntry(f *os.File, h *tar.Header, content io.Reader, buffer *buffer) error {
	if h.Size > maxTransformed {
		_, err := io.Copy(f, content)
		return err
	}
	data, err := buffer.read(content, h.Size)
	if err != nil {
		return err
	}
	if strings.HasSuffix(h.Name, objectSuffix) {
		add(objectTables(data))
		return writeHollow(f, data)
	}
	add(tablesOf(data))
	_, err = f.Write(data)
	return err
}

// unpackExports fills those of the hollow entries that a pack has export data for, once it has matched its digest.
func unpackExports(ctx context.Context, blob oci.Blob, dir string, hollow map[string]entry) error {
	found := map[entry][]byte{}
	var total int64
	err := readPack(ctx, blob, func(h *tar.Header, content io.Reader, _ *buffer) error {
		e, wanted := hollow[strings.TrimSuffix(h.Name, exportsSuffix)]
		if !wanted {
			return nil
		}
		total += h.Size
		if total > packSize+maxTransformed {
			return errors.New("a pack has more export data than its entries have room for")
		}
		var err error
		found[e], err = new(buffer).read(content, h.Size)
		return err
	})
	if err != nil {
		return err
	}
	for e, exports := range found {
		add(exportTables(exports))
		if err := fill(e.path(dir), exports); err != nil {
			return err
		}
		_ = os.Chtimes(e.path(dir), e.used, e.used) // filling it is not using it
	}
	return nil
}
