package git

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/sys/paths"
)

// readUnpacked reads a project that no repository holds, as from an archive of
// its source. The .gitignore files above it count too, unless they hide it whole.
func readUnpacked(ctx context.Context, dir string, env []string) (*Checkout, error) {
	tops := []string{dir}
	for above := dir; above != filepath.Dir(above); {
		above = filepath.Dir(above)
		if paths.Holds(above, ".gitignore") {
			tops = append(tops, above)
		}
	}
	var files []File
	var rulesTop string
	for _, top := range slices.Backward(tops) {
		rulesTop = top
		err := withEmptyRepository(top, env, func(r *repository) (err error) {
			r.only = dir
			files, err = r.compare(ctx, "")
			if err == nil {
				files = append(files, r.emptySubmodules(ctx)...)
			}
			return err
		})
		if errors.Is(err, exec.ErrNotFound) {
			files, err = listWithoutGit(dir)
			rulesTop = ""
		}
		if err != nil {
			return nil, err
		}
		files = slices.DeleteFunc(files, func(f File) bool { return !strings.HasPrefix(f.Path, dir+string(filepath.Separator)) })
		if slices.ContainsFunc(files, func(f File) bool { return f.State != Ignored }) {
			break
		}
	}
	for i, f := range files {
		if f.Mode.IsRegular() && f.stamp.size <= maxPointerSize {
			if text, _ := os.ReadFile(f.Path); lfsPointer.Match(text) {
				files[i].State, files[i].Mend = Withheld, "it is a pointer of Git LFS: build in a clone, after git lfs pull"
			}
		}
	}
	c := newCheckout(dir, files, env)
	c.rulesTop = rulesTop
	return c, nil
}

// emptySubmodules returns those that .gitmodules lists and that hold nothing, as git archive leaves them.
func (r *repository) emptySubmodules(ctx context.Context) []File {
	var files []File
	settings, _ := r.records(ctx, "config", "-z", "--file=.gitmodules", "--get-regexp", `\.path$`) // it fails if there is none
	for _, setting := range settings {
		_, name, _ := strings.Cut(setting, "\n")
		if entries, _ := os.ReadDir(r.path(name)); len(entries) == 0 {
			const mend = "it is a submodule: build in a clone that has it"
			files = append(files, File{Path: r.path(name), Mode: folderMode, State: Withheld, Mend: mend})
		}
	}
	return files
}

// listWithoutGit serves where git is not installed. Only git can say what a
// .gitignore hides, unless that is everything, as in the folders that we make.
func listWithoutGit(top string) ([]File, error) {
	var files []File
	err := filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if !entry.IsDir() {
			f, _ := onDisk(path, Added)
			files = append(files, f)
			return nil
		}
		rules, _ := os.ReadFile(filepath.Join(path, ".gitignore"))
		switch strings.TrimSpace(string(rules)) {
		case "":
			return nil
		case "*":
			files = append(files, File{Path: path, State: Ignored, Mode: folderMode})
			return fs.SkipDir
		}
		return fault.Usage.Errorf("git is not installed, and %s has a .gitignore", path).
			Hintf("install git, which says what may go into an image")
	})
	return files, err
}
