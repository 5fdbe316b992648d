package dryrun

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/multimage-build/multimage/internal/adopt/fact"
	"github.com/multimage-build/multimage/internal/text"
)

// maxFile is the size above which a file is no script or list of settings.
const maxFile = 4 << 20

// A Disk is the repository, read only, under the files that a release has made.
// In a container, parts of it are seen at other paths.
type Disk struct {
	Files   fact.Files
	machine *Machine
	mounts  []mount
}

type mount struct{ from, to string }

// NewDisk returns a disk that starts with a copy of files.
func (m *Machine) NewDisk(files fact.Files) *Disk {
	d := &Disk{Files: fact.Files{}, machine: m}
	maps.Copy(d.Files, files)
	return d
}

// Clone returns a disk that starts as d is.
func (d *Disk) Clone() *Disk { return &Disk{maps.Clone(d.Files), d.machine, slices.Clone(d.mounts)} }

// Mount shows a file or a folder at another path.
func (d *Disk) Mount(from, to string) {
	d.mounts = append(d.mounts, mount{from, to})
	if base := path.Base(from); base == path.Base(to) && (base == "go.mod" || path.Ext(base) == ".go") { // copied one by one
		d.mounts = append(d.mounts, mount{path.Dir(from), path.Dir(to)})
	}
}

func isAbs(name string) bool { return path.IsAbs(name) || filepath.IsAbs(name) }

// Below returns the path of name from dir, if it is dir or inside it.
func Below(dir, name string) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(name+"/", strings.TrimSuffix(dir, "/")+"/")
	return path.Clean("./" + rest), ok
}

// Rel returns a real path from the project root.
func (m *Machine) Rel(name string) string {
	rel, err := filepath.Rel(m.Root, name)
	if err != nil {
		return name
	}
	return filepath.ToSlash(rel)
}

// InRepository reports whether a real path is one of the repository.
func (m *Machine) InRepository(name string) bool {
	_, inside := Below(m.Top, name)
	return inside
}

// Inside is Below for real paths. A container's folder, such as /tmp, does not hold the repository, wherever that is.
func (m *Machine) Inside(dir, name string) (rest string, ok bool) {
	rest, ok = Below(dir, name)
	return rest, ok && m.InRepository(dir) == m.InRepository(name)
}

// Real returns the path that an absolute name has outside the container.
func (d *Disk) Real(name string) string {
	name = path.Clean(filepath.ToSlash(name))
	if file, made := d.Files[name]; made && !file.IsDir {
		return name
	}
	best, longest := name, -1
	for _, m := range slices.Backward(d.mounts) {
		rest, ok := Below(m.to, name)
		if !ok || m.to == "/" && d.machine.InRepository(name) {
			continue
		}
		mapped := path.Join(m.from, rest)
		if _, err := d.statReal(mapped); err == nil {
			return mapped
		}
		if len(m.to) > longest {
			best, longest = mapped, len(m.to)
		}
	}
	if _, err := d.statReal(name); err == nil && d.machine.InRepository(name) {
		return name
	}
	return best
}

// Stat describes what is at an absolute path.
func (d *Disk) Stat(name string) (fs.FileInfo, error) {
	info, err := d.statReal(d.Real(name))
	leadsToMount := func(m mount) bool {
		_, ok := Below(name, m.to)
		return ok && m.to != name
	}
	if err != nil && slices.ContainsFunc(d.mounts, leadsToMount) {
		return madeInfo{name, fact.File{IsDir: true}}, nil
	}
	return info, err
}

func (d *Disk) statReal(name string) (fs.FileInfo, error) {
	if file, ok := d.Files[name]; ok {
		return madeInfo{name, file}, nil
	}
	if d.machine.InRepository(name) {
		if info, err := os.Stat(name); err == nil {
			return info, nil
		}
	}
	if _, above := Below(name, d.machine.Top); above {
		return madeInfo{name, fact.File{IsDir: true}}, nil
	}
	return nil, &fs.PathError{Op: "stat", Path: name, Err: fs.ErrNotExist}
}

// IsDir reports whether there is a folder at an absolute path.
func (d *Disk) IsDir(name string) bool {
	info, err := d.Stat(name)
	return err == nil && info.IsDir()
}

// Exists reports whether there is anything at an absolute path.
func (d *Disk) Exists(name string) bool {
	_, err := d.Stat(name)
	return err == nil
}

// Read returns the file at an absolute path.
func (d *Disk) Read(name string) (fact.File, bool) {
	name = d.Real(name)
	file, made := d.Files[name]
	if made && (file.Source == "" || file.Edited) {
		return file, !file.IsDir
	}
	if made {
		name = file.Source
	}
	target, err := filepath.EvalSymlinks(name)
	if err != nil || !d.machine.InRepository(filepath.ToSlash(target)) {
		return fact.File{}, false
	}
	info, err := os.Stat(target)
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxFile {
		return fact.File{}, false
	}
	data, err := os.ReadFile(target)
	if rel := d.machine.Rel(name); !slices.Contains(d.machine.Read, rel) {
		d.machine.Read = append(d.machine.Read, rel)
	}
	content := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text.Decode(data)))
	return fact.File{Text: content, Source: name}, err == nil
}

// Write puts a file at an absolute path, and makes the folders above it.
func (d *Disk) Write(name string, file fact.File) {
	name = d.Real(name)
	d.Files[name] = file
	for dir := path.Dir(name); dir != path.Dir(dir); dir = path.Dir(dir) {
		if _, err := d.statReal(dir); err == nil {
			break
		}
		d.Files[dir] = fact.File{IsDir: true}
	}
}

// MakeDir makes a folder, unless there is one.
func (d *Disk) MakeDir(name string) {
	if !d.IsDir(name) {
		d.Write(name, fact.File{IsDir: true})
	}
}

// Copy puts what another disk has at from, and inside it, at to.
func (d *Disk) Copy(source *Disk, from, to string) {
	from = source.Real(from)
	files := maps.Clone(source.Files)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		file := files[name]
		if rest, ok := d.machine.Inside(from, name); ok && (!file.IsDir || file.Licenses) {
			d.Write(path.Join(to, rest), file)
		}
	}
	if _, made := source.Files[from]; made || !d.machine.InRepository(from) {
		return
	}
	if info, err := os.Stat(from); err == nil {
		d.Write(to, fact.File{Source: from, IsDir: info.IsDir()})
	}
}

// remove takes away what the release has made at a path or inside it. The commit's files stay.
func (d *Disk) remove(name string) {
	name = d.Real(name)
	maps.DeleteFunc(d.Files, func(made string, _ fact.File) bool {
		_, inside := d.machine.Inside(name, made)
		return inside
	})
}

// List returns what a folder holds.
func (d *Disk) List(dir string) (entries []fs.DirEntry) {
	names := map[string]bool{}
	folder := d.Real(dir)
	if d.machine.InRepository(folder) {
		found, _ := os.ReadDir(folder)
		for _, entry := range found {
			names[entry.Name()] = true
		}
	}
	for name := range d.Files {
		if path.Dir(name) == folder {
			names[path.Base(name)] = true
		}
	}
	for _, m := range d.mounts {
		if path.Dir(m.to) == dir && m.to != dir {
			names[path.Base(m.to)] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if info, err := d.Stat(path.Join(dir, name)); err == nil {
			entries = append(entries, fs.FileInfoToDirEntry(madeInfo{name, fact.File{IsDir: info.IsDir()}}))
		}
	}
	return entries
}

// Glob returns the paths that an absolute pattern matches.
func (d *Disk) Glob(pattern string) (names []string) {
	if d.Exists(pattern) {
		return []string{pattern}
	}
	if !strings.ContainsAny(pattern, "*?[") {
		return nil
	}
	for _, dir := range d.Glob(path.Dir(pattern)) {
		for _, entry := range d.List(dir) {
			if ok, _ := path.Match(path.Base(pattern), entry.Name()); ok {
				names = append(names, path.Join(dir, entry.Name()))
			}
		}
	}
	return names
}

// madeInfo describes a file that is only in memory.
type madeInfo struct {
	path string
	file fact.File
}

func (i madeInfo) Name() string       { return path.Base(i.path) }
func (i madeInfo) Size() int64        { return int64(len(i.file.Text)) + 1 }
func (i madeInfo) ModTime() time.Time { return fact.Date }
func (i madeInfo) IsDir() bool        { return i.file.IsDir }
func (i madeInfo) Sys() any           { return nil }

func (i madeInfo) Mode() fs.FileMode {
	if i.file.IsDir {
		return fs.ModeDir | 0o755
	}
	return 0o755
}
