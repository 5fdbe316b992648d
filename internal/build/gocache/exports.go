package gocache

import (
	"bytes"
	"errors"
	"io"
	"os"
)

// A compiled package has two members: export data, which the compiler reads when
// it compiles a direct importer, and an object, which the linker reads. Export
// data is two fifths of a cache, and an edit needs little of it. So the rest travels
// in packs of its own, and an entry is restored hollow: with zeros in its place.
//
// The go command and the linker take a hollow entry as it is. The compiler refuses
// it, because the first of the zeros names no format. That byte is filled in last.

// headSize holds the lines before the export data. The go command looks no further for the build ID.
const headSize = 1024

// exportRange returns where the export data lies in a compiled package that begins with head.
func exportRange(head []byte) (start, end int, ok bool) {
	const firstMember, marker = "!<arch>\n__.PKGDEF ", "\n$$B\n"
	head = head[:min(len(head), headSize)]
	at := bytes.Index(head, []byte(marker))
	if at < 0 || !bytes.HasPrefix(head, []byte(firstMember)) {
		return 0, 0, false
	}
	size, ok := memberSize(head[len(archiveMagic):])
	start, end = at+len(marker), len(archiveMagic)+memberHeaderSize+size
	return start, end, ok && start < end && end <= maxTransformed
}

// isHollow reports whether the file at path is a compiled package without its export data.
func isHollow(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	head := make([]byte, headSize+1)
	n, _ := io.ReadFull(f, head)
	start, _, ok := exportRange(head[:n])
	return ok && start < n && head[start] == 0
}

// split returns a compiled package without its export data, and without what
// follows that. Each begins with the package's head. ok is false for any other file.
func split(archive []byte) (object, exports []byte, ok bool) {
	start, end, ok := exportRange(archive)
	if !ok || end >= len(archive) {
		return nil, nil, false
	}
	return append(bytes.Clone(archive[:start]), archive[end:]...), archive[:end], true
}

var errNotCompiled = errors.New("it is not part of a compiled package")

// writeHollow writes an object from split to the empty file f, and leaves a hole for the export data.
func writeHollow(f *os.File, object []byte) error {
	start, end, ok := exportRange(object)
	if !ok {
		return errNotCompiled
	}
	if _, err := f.Write(object[:start]); err != nil {
		return err
	}
	_, err := f.WriteAt(object[start:], int64(end))
	return err
}

// fill writes the exports from split into the hollow entry at path. A compiler
// that reads it meanwhile finds it either hollow or whole.
func fill(path string, exports []byte) (err error) {
	start, end, ok := exportRange(exports)
	if !ok || end != len(exports) {
		return errNotCompiled
	}
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	if _, err := f.WriteAt(exports[start+1:], int64(start+1)); err != nil {
		return err
	}
	_, err = f.WriteAt(exports[start:start+1], int64(start))
	return err
}
