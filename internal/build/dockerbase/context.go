package dockerbase

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/multimage-build/multimage/internal/build/disk"
	"github.com/multimage-build/multimage/internal/build/image"
)

// knownPart returns a source as a pattern in the context. Where only the engine
// could work out the rest, that is the whole folder in front of it.
func knownPart(source string) string {
	for _, mark := range []string{unknown, "**"} {
		if before, _, cut := strings.Cut(source, mark); cut {
			source, _ = path.Split(before)
		}
	}
	return path.Clean("/" + source)[1:]
}

// copyContext makes the folder dir, and copies files into it with fixed modes and times.
func copyContext(ctx context.Context, files []image.File, dir string) error {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	for _, f := range files {
		if err := copyFile(ctx, f, filepath.Join(dir, filepath.FromSlash(f.Name))); err != nil {
			return err
		}
	}
	for _, f := range files { // last, since a new member changes a folder's time
		if f.Mode.Type() == fs.ModeSymlink {
			continue
		}
		to := filepath.Join(dir, filepath.FromSlash(f.Name))
		if err := errors.Join(os.Chmod(to, f.Mode.Perm()), os.Chtimes(to, time.Time{}, time.Unix(0, 0))); err != nil {
			return err
		}
	}
	return nil
}

func copyFile(ctx context.Context, f image.File, to string) error {
	switch f.Mode.Type() {
	case fs.ModeDir:
		return os.Mkdir(to, 0o755)
	case fs.ModeSymlink:
		return os.Symlink(f.Link, to)
	}
	copied, err := os.Create(to)
	if err != nil {
		return err
	}
	err = f.Content.Read(ctx, func(_ int64, content io.Reader) error { return disk.Copy(copied, content) })
	return errors.Join(err, copied.Close())
}
