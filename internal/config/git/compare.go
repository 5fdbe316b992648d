package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/multimage-build/multimage/internal/sys/lists"
)

// compare returns every file of the work tree and of commit, which may be "",
// each with its state. An ignored folder stands for all that it holds.
func (r *repository) compare(ctx context.Context, commit string) ([]File, error) {
	s, err := r.readStatus(ctx, commit)
	if err != nil {
		return nil, err
	}
	files, err := r.committedFiles(ctx, s)
	if err != nil {
		return nil, err
	}
	known := make(map[string]bool, len(s.committed))
	for _, e := range s.committed {
		known[e.name] = true
	}
	add := func(name string, state State) error {
		name = strings.TrimSuffix(name, "/")
		f, exists := onDisk(r.path(name), state)
		if !exists || known[name] {
			return nil
		}
		known[name] = true
		files = append(files, f)
		if state == Ignored || !isRepository(f.Path) {
			return nil
		}
		inside, err := r.compareInner(ctx, newRepository(f.Path, r.env), "")
		files = append(files, inside...)
		return err
	}
	for name := range s.indexed {
		if !known[name] {
			err = errors.Join(err, add(name, Added))
		}
	}
	for _, name := range s.untracked {
		err = errors.Join(err, add(name, Added))
	}
	for _, name := range s.ignored {
		err = errors.Join(err, add(name, Ignored))
	}
	return files, err
}

func (r *repository) compareInner(ctx context.Context, inner *repository, commit string) ([]File, error) {
	files, err := inner.compare(ctx, commit)
	r.readings = append(r.readings, inner.readings...)
	return files, err
}

// committedFiles returns the files of the commit, each with its state.
func (r *repository) committedFiles(ctx context.Context, s *status) ([]File, error) {
	files := make([]File, 0, len(s.committed))
	var submodules []File
	var present []*candidate
	for _, e := range s.committed {
		if e.mode == submoduleMode {
			inside, err := r.submodule(ctx, e)
			if err != nil {
				return nil, err
			}
			submodules = append(submodules, inside...)
			continue
		}
		files = append(files, r.locate(s, e))
		f := &files[len(files)-1] // files has room for all, so it does not move
		if f.State == Same {
			present = append(present, &candidate{File: f, name: e.name, vouched: s.vouchesFor(e.name), filtered: s.filtered[e.name]})
		}
	}
	for _, step := range []func(context.Context, []*candidate) error{r.measure, r.findEdits, r.findConversions} {
		if err := step(ctx, present); err != nil {
			return nil, err
		}
	}
	return append(files, submodules...), nil
}

// locate describes a file of the commit as far as its name, type and mode go.
func (r *repository) locate(s *status, e entry) File {
	f, exists := onDisk(r.path(e.name), Same)
	committed := modes[e.mode]
	now, listed := s.changed[e.name]
	switch {
	case !exists && s.isSkipped(e.name):
		f = File{Path: r.path(e.name), Mode: committed, State: Withheld}
		f.Mend = "add it to the sparse checkout, or run git sparse-checkout disable"
	case !exists || f.Mode.IsDir():
		f = File{Path: r.path(e.name), Mode: committed, State: Deleted}
	case listed && now != 0 && now != committed: // git has judged the mode, by core.fileMode
		f.State, f.Mode = Edited, f.Mode.Type()|now.Perm()
	case committed.Type() == fs.ModeSymlink && f.Mode.IsRegular() && s.vouchesFor(e.name):
		target, _ := os.ReadFile(f.Path) // as core.symlinks=false leaves a link
		f.Mode, f.Link, f.Converted = committed, string(target), true
	case f.Mode.Type() != committed.Type():
		f.State = Edited
	default:
		f.Mode = committed
	}
	f.object, f.repository = e.object, r
	return f
}

// submodule compares a submodule with the commit that its parent records.
func (r *repository) submodule(ctx context.Context, e entry) ([]File, error) {
	dir := r.path(e.name)
	absent := []File{{Path: dir, Mode: folderMode, State: Withheld, Mend: "run git submodule update --init --recursive"}}
	if !isRepository(dir) {
		return absent, nil
	}
	inner := newRepository(dir, r.env)
	found, err := inner.answers(ctx, []string{"HEAD", e.object}, "cat-file", "--batch-check=%(objectname)")
	if err != nil || found[1] != e.object {
		return absent, err
	}
	inner.elsewhere = found[0] != e.object
	return r.compareInner(ctx, inner, e.object)
}

// A candidate is a file that may yet turn out to differ from the commit's.
type candidate struct {
	*File
	name     string
	vouched  bool // git status says that it does not
	filtered bool
	size     int64 // in the commit
}

func (r *repository) measure(ctx context.Context, files []*candidate) error {
	objects := lists.Map(files, func(f *candidate) string { return f.object })
	sizes, err := r.answers(ctx, objects, "cat-file", "--batch-check=%(objectsize)", "--buffer")
	if err != nil {
		return err
	}
	for i, f := range files {
		f.size, _ = strconv.ParseInt(sizes[i], 10, 64)
	}
	return nil
}

// findEdits has git hash the files that it has not vouched for. One is the
// commit's if that holds of its bytes as they are, or as git add would store them.
func (r *repository) findEdits(ctx context.Context, files []*candidate) error {
	var doubtful []*candidate
	var links []File
	for _, f := range files {
		switch {
		case f.vouched && !r.elsewhere:
		case f.IsLink():
			links = append(links, *f.File)
		default:
			doubtful = append(doubtful, f)
		}
	}
	for _, how := range [][]string{{"--no-filters"}, nil} {
		names := lists.Map(doubtful, func(f *candidate) string { return quote(f.name) })
		objects, err := r.answers(ctx, names, append([]string{"hash-object", "--stdin-paths"}, how...)...)
		if err != nil {
			return err
		}
		var differing []*candidate
		for i, f := range doubtful {
			if objects[i] != f.object {
				differing = append(differing, f)
			}
		}
		doubtful = differing
	}
	for _, f := range doubtful {
		f.State = Edited
	}
	targets, err := r.readSmall(ctx, links)
	for _, f := range files {
		if target, ok := targets[f.Path]; ok && target != f.Link {
			f.State = Edited
		}
	}
	return err
}

// quote writes a name as git reads it from a line.
func quote(name string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`).Replace(name) + `"`
}

const maxPointerSize = 1024

var lfsPointer = regexp.MustCompile(`^version https://git-lfs\.github\.com/spec/v1\n(?s:.*)\nsize (\d+)\n`)

// findConversions marks the unedited files whose bytes are not the commit's. The
// size gives away every conversion of git's own, even one whose setting is gone.
// What Git LFS keeps outside the commit counts as part of it.
func (r *repository) findConversions(ctx context.Context, files []*candidate) error {
	var small []File
	for _, f := range files {
		if f.State == Same && !f.IsLink() && (f.filtered || f.size != f.stamp.size) {
			f.Converted = true
			if f.filtered && f.size <= maxPointerSize {
				small = append(small, *f.File)
			}
		}
	}
	contents, err := r.readSmall(ctx, small)
	for _, f := range files {
		pointer := lfsPointer.FindStringSubmatch(contents[f.Path])
		if pointer == nil {
			continue
		}
		f.Converted = false
		if pointer[1] != fmt.Sprint(f.stamp.size) || holds(f.Path, f.stamp.size, contents[f.Path]) {
			f.State, f.Mend = Withheld, "install Git LFS, and run git lfs pull"
		}
	}
	return err
}

func holds(path string, size int64, text string) bool {
	if size != int64(len(text)) {
		return false
	}
	data, _ := os.ReadFile(path)
	return string(data) == text
}

// readSmall returns what the commit holds for each of files, by path.
func (r *repository) readSmall(ctx context.Context, files []File) (map[string]string, error) {
	contents := map[string]string{}
	return contents, r.read(ctx, files, func(f File, content io.Reader) error {
		data, err := io.ReadAll(content)
		contents[f.Path] = string(data)
		return err
	})
}
