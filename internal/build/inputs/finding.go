package inputs

import (
	"context"
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/config/git"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/sys/parallel"
	"github.com/multimage-build/multimage/internal/sys/paths"
)

// A finding is some of an image's inputs.
type finding struct {
	inputs  []git.File
	changes []git.File // those that differ from the commit, or are not in it and not generated
	stray   error      // an ignored file that the compiler would put in the binary
}

// add takes a file that git ignores to be generated.
func (f *finding) add(files ...git.File) {
	for _, file := range files {
		if file.Mode.IsDir() && file.State != git.Withheld {
			continue
		}
		f.inputs = append(f.inputs, file)
		if file.State == git.Edited || file.State == git.Deleted || file.State == git.Added {
			f.changes = append(f.changes, file)
		}
	}
}

// addWritten is add for files that people write, which belong in the commit
// even if git ignores them.
func (f *finding) addWritten(files ...git.File) {
	f.add(files...)
	for _, file := range files {
		if file.State == git.Ignored && !file.Mode.IsDir() {
			f.changes = append(f.changes, file)
		}
	}
}

// distinct joins lists of findings, many of which architectures share.
func distinct(lists ...[]*finding) []*finding {
	var all []*finding
	seen := map[*finding]bool{}
	for _, f := range slices.Concat(lists...) {
		if !seen[f] {
			seen[f] = true
			all = append(all, f)
		}
	}
	return all
}

var stateWords = map[git.State]string{
	git.Edited:  "edited",
	git.Deleted: "deleted",
	git.Added:   "not committed",
	git.Ignored: "ignored by git",
}

// describeChanges returns nothing outside a repository, where no commit is claimed.
func (r *reader) describeChanges(found []*finding) []string {
	if r.project.Git.Top == "" {
		return nil
	}
	lines := map[string]bool{}
	for _, f := range found {
		for _, file := range f.changes {
			why := stateWords[file.State]
			switch {
			case !paths.Within(r.project.Git.Top, file.Path):
				why = "outside the repository"
			case file.State == git.Same:
				why = "a link that was checked out as a plain file"
			}
			lines[fmt.Sprintf("%s (%s)", r.project.Rel(file.Path), why)] = true
		}
	}
	return slices.Sorted(maps.Keys(lines))
}

// fingerprint names a build: the commit, the settings that the shell can change,
// and each input that the commit does not account for. Images with one
// fingerprint may be joined in an index.
//
// A machine that builds one architecture need not have what only another needs.
// So only files that all listed architectures read count, and a generated program
// counts by its name alone.
func (r *reader) fingerprint(ctx context.Context, first *config.Target, found [][]*finding) (string, error) {
	listed := max(1, len(first.Listed))
	files, readers := map[string]git.File{}, map[string]int{}
	for _, findings := range found[:listed] {
		own := map[string]git.File{}
		for _, f := range findings {
			for _, file := range f.inputs {
				if file.State != git.Same {
					own[file.Path] = file
				}
			}
		}
		for path, file := range own {
			files[path] = file
			readers[path]++
		}
	}
	maps.DeleteFunc(files, func(path string, _ git.File) bool { return readers[path] < listed })
	paths := slices.Sorted(maps.Keys(files))
	lines, err := parallel.MapAtMost(ctx, runtime.GOMAXPROCS(0), paths, func(ctx context.Context, path string) (string, error) {
		content, err := r.contentDigest(ctx, files[path])
		return fmt.Sprintf("%q %s %q %s\n", r.project.Rel(path), files[path].Mode, files[path].Link, content), err
	})
	sum := oci.NewDigester()
	build := first.Build
	_, _ = fmt.Fprintf(sum, "commit %s\nversion %q\nldflags %q\ntags %q\nflags %q\nvars %q\nenv %q\n", r.project.Git.Commit,
		first.Version.Value, build.LDFlags.Value, build.Tags, build.Flags, config.Strings(build.Vars), config.Strings(first.Env))
	_, _ = io.WriteString(sum, strings.Join(lines, ""))
	return sum.Digest().String(), err
}

func (r *reader) contentDigest(ctx context.Context, f git.File) (string, error) {
	if !f.Present() || !f.Mode.IsRegular() {
		return "none", nil
	}
	sum, err := r.contents.At(f.Path).Sum(ctx)
	if sum.IsELF && !f.InCommit() {
		return "program", err
	}
	return sum.Digest.Hex, err
}
