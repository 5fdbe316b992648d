package reader

import (
	"cmp"
	"context"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/multimage-build/multimage/internal/adopt/fact"
	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/sys/paths"
	"github.com/multimage-build/multimage/internal/sys/proc"
)

var (
	releaseTag = regexp.MustCompile(`^(.*?)(\d+\.\d+(?:\.\d+)?)$`)
	onGitHub   = regexp.MustCompile(`github\.com[:/]([\w.-]+/[\w.-]+)`)
)

// Repository asks git about the project in root. It works without git too.
func Repository(ctx context.Context, env []string, root string) fact.Repository {
	if resolved, err := filepath.EvalSymlinks(root); err == nil {
		root = resolved
	}
	git := func(args ...string) string {
		said, _ := proc.Output(ctx, proc.Command(ctx, root, env, "git", args...))
		return strings.TrimSpace(said)
	}
	r := fact.Repository{Root: filepath.ToSlash(root), TagPrefix: "v", Annotated: true}
	r.Top = filepath.ToSlash(cmp.Or(paths.FindUp(root, ".git"), root))
	r.Branch = cmp.Or(strings.TrimPrefix(git("symbolic-ref", "--short", "refs/remotes/origin/HEAD"), "origin/"), "main")
	_, modulePath := config.Module(root)
	if match := onGitHub.FindStringSubmatch(git("config", "remote.origin.url") + " " + modulePath); match != nil {
		r.Slug = strings.TrimSuffix(match[1], ".git")
	}

	// A project that shares its repository has tags that begin with its own name. The newest has the form of the next.
	const own, plain = 2, 1
	best, highest := 0, ""
	for line := range strings.Lines(git("for-each-ref", "--sort=-creatordate", "--format=%(objecttype) %(refname:strip=2)", "refs/tags")) {
		kind, tag, _ := strings.Cut(strings.TrimSpace(line), " ")
		match := releaseTag.FindStringSubmatch(tag)
		if match == nil {
			continue
		}
		rank := 0
		switch prefix := strings.TrimRight(strings.TrimSuffix(match[1], "v"), "-/_"); {
		case prefix == "":
			rank = plain
		case r.Root != r.Top && path.Base(prefix) == path.Base(r.Root):
			rank = own
		}
		isTwin := rank == best && match[2] == highest && len(match[1]) < len(r.TagPrefix) // the other is for the go command
		if rank > best || isTwin || rank == best && rank > 0 && match[1] == r.TagPrefix && config.CompareVersions(match[2], highest) > 0 {
			best, highest = rank, match[2]
			r.LastTag, r.TagPrefix, r.Annotated = tag, match[1], kind == "tag"
		}
	}
	return r
}
