// Package disk reads the files that go into layers and archives. Each is hashed
// once, and whoever reads it afterwards gets those bytes or an error. So what is
// cached under a file's key is never made from another version of the file.
package disk

import (
	"bytes"
	"context"
	"debug/elf"
	"io"
	"os"
	"runtime"
	"sync"
	"syscall"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/sys/parallel"
)

// A File is a regular file. It is safe for concurrent use.
type File struct {
	Path string
	// Fingerprint, if set, is the file's key, and spares hashing it. It is for a
	// file that cannot change during the run.
	Fingerprint string

	mu  sync.Mutex
	sum Sum // zero until it has been read
}

// A Sum describes the content of a file.
type Sum struct {
	Digest v1.Hash
	Size   int64
	IsELF  bool
}

// open spares the calls by which Go makes a file non-blocking and blocking again,
// which take as long as reading a small one.
func open(path string) (*os.File, error) { return os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) }

var buffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// Copy is io.Copy with a shared buffer, since there may be very many small files.
func Copy(w io.Writer, r io.Reader) error {
	buffer := buffers.Get().(*[64 << 10]byte)
	defer buffers.Put(buffer)
	_, err := io.CopyBuffer(w, r, buffer[:])
	return err
}

// A summer computes the Sum of what is written to it.
type summer struct {
	*oci.Digester
	isELF bool
}

func (s *summer) Write(p []byte) (int, error) {
	if s.Size == 0 {
		s.isELF = bytes.HasPrefix(p, []byte(elf.ELFMAG))
	}
	return s.Digester.Write(p)
}

// The limit on open files is the process's, so this one is too.
var hashing = parallel.NewLimit(16)

// SumOf reads the file at path.
func SumOf(ctx context.Context, path string) (Sum, error) {
	s := &summer{Digester: oci.NewDigester()}
	err := hashing.Do(ctx, func() error {
		f, err := open(path)
		if err != nil {
			return err
		}
		defer f.Close()
		return Copy(s, oci.Interruptible(ctx, f))
	})
	if err != nil {
		return Sum{}, err
	}
	return Sum{s.Digest(), s.Size, s.isELF}, nil
}

// Sum describes the file as it was when that was first asked.
func (f *File) Sum(ctx context.Context) (_ Sum, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.sum == (Sum{}) {
		f.sum, err = SumOf(ctx, f.Path)
	}
	return f.sum, err
}

// Keys names the content of each file, and gives "" for a nil one.
func Keys(ctx context.Context, files []*File) ([]string, error) {
	return parallel.MapAtMost(ctx, runtime.GOMAXPROCS(0), files, func(ctx context.Context, f *File) (string, error) {
		switch {
		case f == nil:
			return "", nil
		case f.Fingerprint != "":
			return f.Fingerprint, nil
		}
		sum, err := f.Sum(ctx)
		return sum.Digest.Hex, err
	})
}

// Read calls use with the file's content, and fails if that is not what its key names.
func (f *File) Read(ctx context.Context, use func(size int64, content io.Reader) error) error {
	file, err := open(f.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	if f.Fingerprint != "" {
		info, err := file.Stat()
		if err != nil {
			return err
		}
		return use(info.Size(), oci.Interruptible(ctx, file))
	}
	sum, err := f.Sum(ctx)
	if err != nil {
		return err
	}
	read := oci.NewDigester()
	content := io.TeeReader(io.LimitReader(oci.Interruptible(ctx, file), sum.Size), read)
	err = use(sum.Size, content)
	if _, err := io.Copy(io.Discard, content); err != nil {
		return err
	}
	if read.Digest() != sum.Digest {
		return Changed([]string{f.Path})
	}
	return err
}

// Changed returns the error for inputs that were written while they were being built.
func Changed(names []string) error {
	return fault.Failed.Errorf("no tag is written, since these inputs changed during the build:%s", fault.List(names)).
		Hintf("run the same command again, and leave the checkout alone until it ends")
}

// A Set has one File for each path, so that none is hashed twice. The zero Set is ready for use.
type Set struct{ files sync.Map }

// At returns the file at path. It reads nothing.
func (s *Set) At(path string) *File {
	f, _ := s.files.LoadOrStore(path, &File{Path: path})
	return f.(*File)
}
