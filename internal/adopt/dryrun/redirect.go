package dryrun

import (
	"context"
	"io"
	"io/fs"
	"net"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"

	"github.com/multimage-build/multimage/internal/adopt/fact"
)

func (sh *interpreter) stat(_ context.Context, name string, _ bool) (fs.FileInfo, error) {
	sh.lock.Lock()
	defer sh.lock.Unlock()
	return sh.place.Disk.Stat(name)
}

func (sh *interpreter) access(ctx context.Context, name string, _ interp.AccessMode) error {
	_, err := sh.stat(ctx, name, true)
	return err
}

func (sh *interpreter) readDir(_ context.Context, name string) ([]fs.DirEntry, error) {
	sh.lock.Lock()
	defer sh.lock.Unlock()
	if !sh.place.Disk.Exists(name) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	if !sh.place.Disk.IsDir(name) { // by this the interpreter finds the file in */NAME
		return nil, &fs.PathError{Op: "open", Path: name, Err: syscall.ENOTDIR}
	}
	return sh.place.Disk.List(filepath.ToSlash(name)), nil
}

func (sh *interpreter) open(ctx context.Context, name string, flag int, _ fs.FileMode) (io.ReadWriteCloser, error) {
	sh.lock.Lock()
	defer sh.lock.Unlock()
	name = sh.placeOf(ctx).Abs(name)
	file, found := sh.place.Disk.Read(name)
	switch {
	case path.Dir(name) == "/dev":
		return &openFile{Reader: strings.NewReader("")}, nil
	case flag&(os.O_WRONLY|os.O_RDWR) == 0 && !found:
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	case flag&(os.O_WRONLY|os.O_RDWR) == 0:
		return &openFile{Reader: strings.NewReader(file.Text)}, nil
	case flag&os.O_APPEND == 0:
		file = fact.File{}
	}
	file.Edited = true
	sh.place.Disk.Write(name, file)
	return &openFile{Reader: strings.NewReader(""), shell: sh, name: name}, nil
}

// substitute joins <(COMMAND) to its reader in memory.
func (sh *interpreter) substitute(context.Context, syntax.ProcOperator) (*interp.ProcSubstFile, error) {
	sh.lock.Lock()
	defer sh.lock.Unlock()
	sh.pipes++
	inner, outer := net.Pipe()
	return &interp.ProcSubstFile{
		Path: "/dev/fd/" + strconv.Itoa(100+sh.pipes),
		OpenSubshell: func(ctx context.Context) (io.ReadWriteCloser, error) {
			context.AfterFunc(ctx, func() { _ = outer.Close() })
			return inner, nil
		},
		OpenConsumer: func(context.Context, int) (io.ReadWriteCloser, error) { return outer, nil },
	}, nil
}

// An openFile is the target of a redirection.
type openFile struct {
	io.Reader
	shell *interpreter // nil if what is written is lost
	name  string
}

func (f *openFile) Write(data []byte) (int, error) {
	if f.shell == nil {
		return len(data), nil
	}
	f.shell.lock.Lock()
	defer f.shell.lock.Unlock()
	disk := f.shell.place.Disk
	file, _ := disk.Read(f.name)
	if len(file.Text) > maxFile {
		return 0, io.ErrShortWrite
	}
	file.Text += string(data)
	disk.Write(f.name, file)
	return len(data), nil
}

func (f *openFile) Close() error { return nil }

type lockedBuffer struct {
	lock sync.Mutex
	strings.Builder
}

func (b *lockedBuffer) Write(data []byte) (int, error) { return b.WriteString(string(data)) }

func (b *lockedBuffer) WriteString(text string) (int, error) {
	b.lock.Lock()
	defer b.lock.Unlock()
	if b.Len() > maxFile {
		return 0, io.ErrShortWrite
	}
	return b.Builder.WriteString(text)
}
