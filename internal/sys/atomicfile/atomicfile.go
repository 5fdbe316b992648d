// Package atomicfile changes files so that other processes, and a run that
// follows a killed one, see the old content or the new and nothing between.
package atomicfile

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// TempPrefix begins the name of every unfinished file.
const TempPrefix = ".tmp-"

// A File is written under a temporary name until Commit.
type File struct{ *os.File }

// Create starts a file in dir, which it makes if need be. The caller defers
// Discard.
func Create(dir string) (File, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return File{}, err
	}
	f, err := os.OpenFile(tempName(dir), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
	return File{f}, err
}

func tempName(dir string) string { return filepath.Join(dir, TempPrefix+rand.Text()) }

// Commit gives the file its final name. To outlast a power cut too, call Sync
// first.
func (f File) Commit(path string) error {
	if err := f.Close(); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}

// Discard removes the file, unless it was committed.
func (f File) Discard() {
	_ = f.Close()
	_ = os.Remove(f.Name())
}

// Write replaces path with what fill writes, durably, keeping its permissions.
func Write(path string, fill func(io.Writer) error) error {
	f, err := Create(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer f.Discard()
	if old, err := os.Stat(path); err == nil {
		_ = f.Chmod(old.Mode().Perm())
	}
	if err := fill(f); err != nil {
		return err
	}
	if err := f.Sync(); err != nil {
		return err
	}
	return f.Commit(path)
}

// WriteFile is Write for content that is already in memory.
func WriteFile(path string, data []byte) error {
	return Write(path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// Link makes path hold the content of source: as a hard link where the file
// system allows, and otherwise as a copy.
func Link(source, path string) error {
	info, err := os.Stat(source)
	if err != nil {
		return err
	}
	if Linked(source, path) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	temp := tempName(filepath.Dir(path))
	if os.Link(source, temp) == nil {
		defer os.Remove(temp)
		return os.Rename(temp, path)
	}
	from, err := os.Open(source)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := Create(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer to.Discard()
	if _, err := io.Copy(to.File, from); err != nil {
		return err
	}
	_ = to.Chmod(info.Mode().Perm())
	return to.Commit(path)
}

// Linked reports whether both paths exist and are one file, as Link leaves them where it can.
func Linked(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

// IgnoreInGit makes dir, and has git overlook everything in it.
func IgnoreInGit(dir string) error {
	path := filepath.Join(dir, ".gitignore")
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return WriteFile(path, []byte("*\n"))
}

// Lock takes the lock on path, which the system frees if the process dies. It
// calls waiting first if another process has it.
func Lock(ctx context.Context, path string, waiting func()) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	lock := flock.New(path, flock.SetPermissions(0o666))
	locked, err := lock.TryLock()
	if err == nil && !locked {
		waiting()
		_, err = lock.TryLockContext(ctx, 10*time.Millisecond)
	}
	return func() { _ = lock.Unlock() }, err
}
