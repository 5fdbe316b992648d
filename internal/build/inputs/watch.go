package inputs

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/multimage-build/multimage/internal/build/disk"
	"github.com/multimage-build/multimage/internal/config/git"
	"github.com/multimage-build/multimage/internal/fault"
)

// Unchanged looks at the inputs again, and fails if any has been written, added or
// removed since Read, even if it has been put back.
func (in *Inputs) Unchanged(ctx context.Context) error {
	first := in.reader
	before := make(map[string]git.File, len(first.checkout.Files))
	for _, f := range first.checkout.Files {
		before[f.Path] = f
	}
	listed := len(before)
	for _, f := range in.found {
		for _, file := range f.inputs {
			before[file.Path] = file
		}
	}
	allListed := len(before) == listed // no input lies where git does not look
	if allListed && first.checkout.Untouched(ctx) {
		return nil
	}
	head, err := git.ReadHead(ctx, in.Project.Git.Top, in.Project.Host.Env)
	if err != nil {
		return err
	}
	later, err := newReader(ctx, first.project, head, first.more)
	if err != nil {
		return err
	}
	touched := later.touchedSince(before)
	later.suspects = slices.AppendSeq(later.suspects, maps.Values(touched))
	found, err := later.findAll(ctx)
	if err != nil {
		return err
	}
	changed := map[string]bool{}
	for _, f := range slices.Concat(in.found, distinct(slices.Concat(found...)...)) {
		for _, file := range f.inputs {
			if _, isTouched := touched[file.Path]; isTouched || !before[file.Path].Untouched(file) {
				changed[in.Project.Rel(file.Path)] = true
			}
		}
	}
	if len(changed) == 0 {
		return nil
	}
	return disk.Changed(slices.Sorted(maps.Keys(changed)))
}

// touchedSince returns the files that are not as before: as they are now, or as they were if they are gone.
func (r *reader) touchedSince(before map[string]git.File) map[string]git.File {
	touched := map[string]git.File{}
	for _, f := range r.checkout.Files {
		if _, known := before[f.Path]; !known {
			touched[f.Path] = f
		}
	}
	for path, f := range before {
		if now, _ := r.checkout.Stat(path); !f.Untouched(now) {
			touched[path] = cmp.Or(now, f)
		}
	}
	return touched
}

const maxCompiles = 3

// Compile runs compile until no file has come or gone beside the source meanwhile.
// One that is there for a moment, as when a branch is switched and switched back,
// would be in the binary and in neither look at the inputs.
func (in *Inputs) Compile(ctx context.Context, compile func() error) error {
	for range maxCompiles {
		before := modificationTimes(in.sourceFolders)
		if !slices.Equal(before, in.folderTimes) {
			check := func() (struct{}, error) { return struct{}{}, in.Unchanged(ctx) }
			if _, err := in.checked.Get(ctx, fmt.Sprint(before), check); err != nil {
				return err
			}
		}
		if err := compile(); err != nil || slices.Equal(before, modificationTimes(in.sourceFolders)) {
			return err
		}
	}
	return fault.Failed.Errorf("files kept coming and going beside the source during the build").
		Hintf("stop whatever writes there, or have it write to a folder of its own")
}

// sourceFolders returns the folders that hold Go files or embedded ones.
func (r *reader) sourceFolders() []string {
	var folders []string
	known := map[string]bool{}
	for _, f := range r.checkout.Files {
		dir := filepath.Dir(f.Path)
		isSourceFolder, asked := known[dir]
		if isSourceFolder || asked && !isSource(f.Path) {
			continue
		}
		known[dir] = isSource(f.Path) || r.mayBeEmbedded(dir)
		if known[dir] {
			folders = append(folders, dir)
		}
	}
	return folders
}

func modificationTimes(folders []string) []int64 {
	times := make([]int64, len(folders))
	for i, dir := range folders {
		if info, err := os.Stat(dir); err == nil {
			times[i] = info.ModTime().UnixNano()
		}
	}
	return times
}
