package git

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/sys/paths"
)

// A Checkout is a work tree as it was at one moment, beside its commit. What is
// inside an ignored folder is read when it is asked for.
type Checkout struct {
	Top   string
	Files []File // sorted by path; the only folders among them are ignored or withheld ones

	env     []string
	folders map[string]*folder
	index   map[string]int // of Files

	rulesTop string    // with no repository, the highest folder whose .gitignore counts
	readings []reading // none if git cannot be asked again
}

type folder struct {
	inCommit bool
	names    []string
}

// ReadCheckout compares the work tree around the project at dir with head's
// commit. A project that is in no repository, or that its repository ignores
// whole, is a work tree of its own in which every file is new.
func ReadCheckout(ctx context.Context, head Head, dir string, env []string) (*Checkout, error) {
	if head.Top != "" {
		r := newRepository(head.Top, env)
		files, err := r.compare(ctx, head.Commit)
		if err != nil {
			return nil, err
		}
		c := newCheckout(head.Top, files, env)
		if slices.Contains(r.readings[0].records, "# branch.oid "+head.Commit) { // else HEAD has moved already
			c.readings = r.readings
		}
		if project, _ := c.Stat(dir); project.State != Ignored {
			return c, nil
		}
	}
	return readUnpacked(ctx, dir, env)
}

func newCheckout(top string, files []File, env []string) *Checkout {
	files = slices.DeleteFunc(files, func(f File) bool { return f.Mode.IsDir() && f.State == Added })
	slices.SortFunc(files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	c := &Checkout{Top: top, Files: files, env: env, folders: map[string]*folder{top: {}}, index: make(map[string]int, len(files))}
	for i, f := range files {
		c.index[f.Path] = i
		c.enter(f.Path, f.InCommit(), true)
	}
	return c
}

// enter lists path in its folder if it is new there, and that folder in its own.
func (c *Checkout) enter(path string, inCommit, isNew bool) {
	if path == c.Top {
		return
	}
	dir := filepath.Dir(path)
	parent, known := c.folders[dir]
	if !known {
		parent = &folder{}
		c.folders[dir] = parent
	}
	if isNew {
		parent.names = append(parent.names, filepath.Base(path))
	}
	if !known || inCommit && !parent.inCommit {
		parent.inCommit = inCommit
		c.enter(dir, inCommit, !known)
	}
}

// Stat describes a clean absolute path, and follows no link in it. A file outside
// the work tree counts as Added.
func (c *Checkout) Stat(path string) (File, bool) {
	if dir, ok := c.folders[path]; ok {
		if dir.inCommit {
			return File{Path: path, State: Same, Mode: folderMode}, true
		}
		return File{Path: path, State: Added, Mode: folderMode}, true
	}
	if i, ok := c.index[path]; ok {
		return c.Files[i], true
	}
	for dir := path; c.Holds(dir) && dir != c.Top; dir = filepath.Dir(dir) {
		i, listed := c.index[dir]
		switch {
		case listed && c.Files[i].State == Withheld: // a submodule
			return c.Files[i], true
		case listed && c.Files[i].State == Ignored, filepath.Base(dir) == ".git":
			return onDisk(path, Ignored)
		}
	}
	return onDisk(path, Added)
}

// Holds reports whether path is in the work tree. It follows no link.
func (c *Checkout) Holds(path string) bool { return paths.Within(c.Top, path) }

// List returns what a folder holds or should hold, sorted by name. Outside an
// ignored folder it lists no empty one, since git knows none.
func (c *Checkout) List(dir File) ([]File, error) {
	var files []File
	if dir.State == Ignored {
		entries, err := os.ReadDir(dir.Path)
		for _, entry := range entries {
			if f, exists := onDisk(filepath.Join(dir.Path, entry.Name()), Ignored); exists {
				files = append(files, f)
			}
		}
		return files, err
	}
	if known, ok := c.folders[dir.Path]; ok {
		// A deleted file and the folder in its place have one name.
		for _, name := range slices.Compact(slices.Sorted(slices.Values(known.names))) {
			f, _ := c.Stat(filepath.Join(dir.Path, name))
			files = append(files, f)
		}
	}
	return files, nil
}

// A Way is the links in a path, in the order in which they are followed, and then the file that they lead to.
type Way []File

// End returns the file that a way leads to.
func (w Way) End() File { return w[len(w)-1] }

// Resolve follows the links in an absolute path. Unless found says that the checkout
// or its commit has a file there, the way holds only links.
func (c *Checkout) Resolve(path string) (way Way, found bool) {
	at, rest := c.split(path)
	for len(rest) > 0 {
		next := filepath.Join(at, rest[0])
		rest = rest[1:]
		f, exists := c.Stat(next)
		switch {
		case !exists || len(way) == paths.MaxLinks:
			return way, false
		case !f.Present():
			return append(way, f), true
		case f.IsLink():
			way = append(way, f)
			target := filepath.FromSlash(f.Link)
			if !filepath.IsAbs(target) {
				target = at + string(filepath.Separator) + target
			}
			var parts []string
			at, parts = c.split(target)
			rest = append(parts, rest...)
		default:
			at = next
		}
	}
	f, exists := c.Stat(at)
	if !exists {
		return way, false
	}
	return append(way, f), true
}

// split returns a folder with no link in its path, and the names that follow it in path.
func (c *Checkout) split(path string) (start string, names []string) {
	const separator = string(filepath.Separator)
	start = filepath.VolumeName(path) + separator
	if strings.HasPrefix(path+separator, c.Top+separator) {
		start = c.Top
	}
	return start, strings.Split(strings.TrimPrefix(path, start), separator)
}
