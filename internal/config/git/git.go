// Package git asks git what a commit holds, and how a checkout differs from it.
//
// Git gives every answer. This package only words the questions so that no
// setting of a clone or of the shell can hide a difference.
package git

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/sys/lists"
	"github.com/multimage-build/multimage/internal/sys/paths"
	"github.com/multimage-build/multimage/internal/sys/proc"
)

// Head is the commit that is checked out. Outside a repository it is zero.
type Head struct {
	Top    string // the work tree's root
	Commit string // "" before the first one
	Time   time.Time
	Tags   []string
	Branch string // "" on a detached HEAD
}

// ReadHead describes the repository whose work tree starts at top, which may be
// "". It fails if git cannot read that: to carry on as "dev" would publish a
// release under the wrong name.
func ReadHead(ctx context.Context, top string, env []string) (Head, error) {
	head := Head{Top: top}
	if top == "" {
		return head, nil
	}
	said, err := newRepository(top, env).output(ctx, "", "-c", "log.showSignature=false", "log", "-1", "--ignore-missing",
		"--no-color", "--encoding=UTF-8", "--decorate=full",
		"--decorate-refs=refs/tags", "--decorate-refs=refs/heads", "--decorate-refs=HEAD", "--format=%H %ct %D", "HEAD", "--")
	words := strings.Fields(said)
	if err != nil || len(words) < 2 {
		return head, err
	}
	seconds, _ := strconv.ParseInt(words[1], 10, 64)
	head.Commit, head.Time = words[0], time.Unix(seconds, 0).UTC()
	for name := range strings.SplitSeq(strings.Join(words[2:], " "), ", ") {
		if tag, ok := strings.CutPrefix(name, "tag: refs/tags/"); ok {
			head.Tags = append(head.Tags, tag)
		}
		if branch, ok := strings.CutPrefix(name, "HEAD -> refs/heads/"); ok {
			head.Branch = branch
		}
	}
	return head, nil
}

// A repository is a work tree that git can be asked about.
type repository struct {
	top       string
	env       []string
	only      string // the folder that git status is to keep to, if any
	elsewhere bool   // a submodule whose HEAD is not the commit that it is compared with

	readings []reading // of this work tree and those inside it, by compare
}

// redirections would have git answer for another repository, index or set of
// paths. Hooks run with some of them set.
var redirections = []string{
	"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_NAMESPACE", "GIT_ATTR_SOURCE",
	"GIT_LITERAL_PATHSPECS", "GIT_GLOB_PATHSPECS", "GIT_NOGLOB_PATHSPECS", "GIT_ICASE_PATHSPECS",
}

func newRepository(top string, env []string) *repository {
	env = lists.Filter(env, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !slices.Contains(redirections, name)
	})
	return &repository{top: top, env: append(env,
		"GIT_WORK_TREE="+top,
		"GIT_CEILING_DIRECTORIES="+filepath.Dir(top), // a damaged repository is not passed over for the one around it
		"GIT_NO_REPLACE_OBJECTS=1",
		"GIT_OPTIONAL_LOCKS=0",
	)}
}

// withEmptyRepository calls use with a repository that has no commit, and whose
// work tree is top. That is how git reads .gitignore files where there is no .git.
func withEmptyRepository(top string, env []string, use func(*repository) error) error {
	dir, err := os.MkdirTemp(proc.Getenv(env, "TMPDIR"), "multimage-git-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	for _, folder := range []string{"objects", "refs"} {
		if err := os.Mkdir(filepath.Join(dir, folder), 0o777); err != nil {
			return err
		}
	}
	if err := os.WriteFile(filepath.Join(dir, "HEAD"), []byte("ref: refs/heads/main\n"), 0o666); err != nil {
		return err
	}
	r := newRepository(top, env)
	r.env = append(r.env, "GIT_DIR="+dir)
	return use(r)
}

func (r *repository) command(ctx context.Context, input string, args ...string) *exec.Cmd {
	// Each of these lets git take a changed file for an unchanged one.
	settings := []string{
		"-c", "core.fsmonitor=", "-c", "core.untrackedCache=false", "-c", "core.trustctime=true", "-c", "core.checkStat=default",
	}
	if runtime.GOOS == "linux" {
		settings = append(settings, "-c", "core.ignoreCase=false")
	}
	cmd := proc.Command(ctx, r.top, r.env, "git", append(settings, args...)...)
	if input != "" {
		cmd.Stdin = strings.NewReader(input)
	}
	return cmd
}

func (r *repository) output(ctx context.Context, input string, args ...string) (string, error) {
	said, err := proc.Output(ctx, r.command(ctx, input, args...))
	if err != nil {
		return "", fault.Failed.Errorf("git cannot read the repository at %s: %w", r.top, err).
			Hintf("the version and the commit come from git; make git status work here")
	}
	return said, nil
}

// records runs a command that ends each record with a NUL.
func (r *repository) records(ctx context.Context, args ...string) ([]string, error) {
	said, err := r.output(ctx, "", args...)
	return strings.FieldsFunc(said, func(c rune) bool { return c == 0 }), err
}

// answers runs a command that answers each line of its input with one line.
func (r *repository) answers(ctx context.Context, questions []string, args ...string) ([]string, error) {
	if len(questions) == 0 {
		return nil, nil
	}
	said, err := r.output(ctx, strings.Join(questions, "\n")+"\n", args...)
	return strings.Split(strings.TrimSuffix(said, "\n"), "\n"), err
}

func (r *repository) path(name string) string { return filepath.Join(r.top, filepath.FromSlash(name)) }

func isRepository(dir string) bool { return paths.Holds(dir, ".git") }
