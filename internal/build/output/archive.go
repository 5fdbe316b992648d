package output

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"time"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"

	"github.com/multimage-build/multimage/internal/build/disk"
	"github.com/multimage-build/multimage/internal/build/image"
	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/store/cache"
	"github.com/multimage-build/multimage/internal/sys/atomicfile"
)

// An Archive is a download that holds several files. Its bytes depend on these
// fields and the members' content alone: the compressor is that of go.mod, not the toolchain's.
type Archive struct {
	Format  string
	Time    time.Time
	Members []image.File // each after its folder
}

// key names everything that decides the archive's bytes.
func (a Archive) key(ctx context.Context) (string, error) {
	members, err := image.DigestOf(ctx, a.Members)
	return fmt.Sprintf("archive 1\n%s at %d\nmembers %s\n%s", a.Format, a.Time.Unix(), members, image.CompressorVersion()), err
}

func (a Archive) write(ctx context.Context, file string) error {
	return atomicfile.Write(file, func(w io.Writer) error {
		buffered, write := bufio.NewWriter(w), a.writeTar
		if a.Format == config.FormatZip {
			write = a.writeZip
		}
		return cmp.Or(write(ctx, buffered), buffered.Flush())
	})
}

func (a Archive) writeTar(ctx context.Context, w io.Writer) error {
	packed := gzip.NewWriter(w)
	archive := tar.NewWriter(packed)
	for _, member := range a.Members {
		h := &tar.Header{Name: nameOf(member), Mode: int64(modeOf(member).Perm()), ModTime: a.Time}
		switch member.Mode.Type() {
		case fs.ModeDir:
			h.Typeflag = tar.TypeDir
		case fs.ModeSymlink:
			h.Typeflag, h.Linkname = tar.TypeSymlink, member.Link
		}
		err := readMember(ctx, member, "", func(size int64, content io.Reader) error {
			h.Size = size
			return cmp.Or(archive.WriteHeader(h), disk.Copy(archive, content))
		})
		if err != nil {
			return err
		}
	}
	return cmp.Or(archive.Close(), packed.Close())
}

// zipEpoch is the first day that a zip file can state in every time zone.
var zipEpoch = time.Date(1980, time.January, 2, 0, 0, 0, 0, time.UTC)

func (a Archive) writeZip(ctx context.Context, w io.Writer) error {
	archive := zip.NewWriter(w)
	archive.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) {
		return flate.NewWriter(w, flate.DefaultCompression)
	})
	modified := time.Unix(max(a.Time.Unix(), zipEpoch.Unix()), 0).UTC()
	for _, member := range a.Members {
		h := &zip.FileHeader{Name: nameOf(member), Method: zip.Deflate, Modified: modified}
		h.SetMode(modeOf(member))
		w, err := archive.CreateHeader(h)
		if err != nil {
			return err
		}
		err = readMember(ctx, member, member.Link, func(_ int64, content io.Reader) error { return disk.Copy(w, content) })
		if err != nil {
			return err
		}
	}
	return archive.Close()
}

func nameOf(member image.File) string {
	if member.Mode.IsDir() {
		return member.Name + "/"
	}
	return member.Name
}

func modeOf(member image.File) fs.FileMode {
	switch member.Mode.Type() {
	case fs.ModeDir:
		return fs.ModeDir | 0o755
	case fs.ModeSymlink:
		return fs.ModeSymlink | 0o777
	}
	return member.Mode.Perm()
}

// readMember calls use with the content of a regular file, and with otherwise for any other member.
func readMember(ctx context.Context, member image.File, otherwise string, use func(size int64, content io.Reader) error) error {
	if member.Content == nil {
		return use(int64(len(otherwise)), strings.NewReader(otherwise))
	}
	return member.Content.Read(ctx, use)
}

// Pack leaves the archive at file. One that is there already, to the last byte, is kept.
func (d Dir) Pack(ctx context.Context, a Archive, file string) error {
	key, err := a.key(ctx)
	if err != nil {
		return err
	}
	if packed, ok := cache.Load[string](d.session.Cache, key); ok {
		if sum, _ := d.checksumOf(ctx, file); sum.SHA256 == packed {
			return nil
		}
	}
	if err := a.write(ctx, file); err != nil {
		return err
	}
	sum, err := d.checksumOf(ctx, file)
	if err == nil {
		cache.Store(d.session.Cache, key, sum.SHA256)
	}
	return err
}
