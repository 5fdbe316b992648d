package git

import (
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// A State is how a file stands to the commit.
type State uint8

// The states. A folder is Same if the commit has it, whatever became of its files.
const (
	Same     State = iota
	Edited         // in content, mode or type
	Deleted        // from the work tree
	Added          // not in the commit, and not ignored
	Ignored        // not in the commit, and overlooked by git
	Withheld       // in the commit, and never checked out: see File.Mend
)

// A File is a file, a link or a folder of the checkout or of its commit.
type File struct {
	Path      string // absolute
	State     State
	Mode      fs.FileMode // the type, with 0644 or 0755, as git records them
	Link      string      // where a link leads, with slashes
	Converted bool        // it is Same, but the work tree holds other bytes than the commit: see Committed
	Mend      string      // how to get a Withheld file

	object     string      // in the commit, if it is there
	repository *repository // that has the object
	stamp      stamp
}

// A stamp changes whenever a file is written, even if its content is put back.
type stamp struct{ size, modified, changed int64 }

// IsLink reports whether f is a symbolic link.
func (f File) IsLink() bool { return f.Mode.Type() == fs.ModeSymlink }

// InCommit reports whether the commit has something at f's path.
func (f File) InCommit() bool { return f.State != Added && f.State != Ignored }

// Present reports whether the work tree has f's content.
func (f File) Present() bool { return f.State != Deleted && f.State != Withheld }

// Untouched reports whether nothing has happened to a file between two readings.
func (f File) Untouched(later File) bool {
	return f.State == later.State && f.Mode == later.Mode && f.object == later.object && f.stamp == later.stamp
}

// WrittenSince reports whether f was written at or after a time, as far as the file system's coarser clock shows.
func (f File) WrittenSince(t time.Time) bool {
	return max(f.stamp.modified, f.stamp.changed) >= t.Add(-10*time.Millisecond).UnixNano()
}

// onDisk describes what is at path now, as a file in the given state.
func onDisk(path string, state State) (File, bool) {
	info, err := os.Lstat(path)
	if err != nil {
		return File{}, false
	}
	f := File{Path: path, State: state, Mode: info.Mode().Type() | 0o644}
	if info.IsDir() || info.Mode().IsRegular() && info.Mode()&0o100 != 0 {
		f.Mode |= 0o755
	}
	if f.IsLink() {
		target, _ := os.Readlink(path)
		f.Link = filepath.ToSlash(target)
	}
	if !info.IsDir() {
		f.stamp = stamp{info.Size(), info.ModTime().UnixNano(), changeTime(info)}
	}
	return f, true
}

// modes are git's, for all but submodules.
var modes = map[string]fs.FileMode{"100644": 0o644, "100755": 0o755, "120000": fs.ModeSymlink | 0o644}

const folderMode = fs.ModeDir | 0o755
