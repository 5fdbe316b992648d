package dryrun

import (
	"cmp"
	"context"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/multimage-build/multimage/internal/adopt/fact"
)

// git answers as in a clean clone, at the tag of the release.
func (c *Call) git(ctx context.Context) int {
	words := leadingFlags(c.Args[1:], "C c git-dir work-tree").Words
	if len(words) == 0 {
		return 0
	}
	flags := ParseFlags(words[1:], "match exclude n points-at")
	if named("describe rev-parse")(words[0]) && slices.ContainsFunc(flags.Words, otherRevision.MatchString) {
		return c.Println(c.Unknown())
	}
	switch words[0] {
	case "describe":
		return c.describe(flags)
	case "rev-parse":
		return c.revParse(flags)
	case "rev-list":
		switch {
		case flags.Has("count"):
			return c.Println(c.Unknown())
		case flags.Has("abbrev-commit"):
			return c.Println(fact.Commit[:7])
		}
		return c.revParse(flags)
	case "log", "show":
		return c.gitLog(flags)
	case "tag":
		if slices.ContainsFunc(flags.Words, namesOtherRelease) {
			return 0
		}
		if len(flags.Words) == 0 || flags.Has("l", "list", "points-at", "contains") {
			return c.Println(c.Tag())
		}
		return 0
	case "branch", "symbolic-ref":
		if flags.Has("r", "rl", "remotes") {
			return c.Println(c.Unknown())
		}
		if len(words) == 1 {
			return c.Println("* " + c.head())
		}
		return c.Println(c.head())
	case "config", "remote":
		if c.Slug != "" && (slices.Contains(words, "remote.origin.url") || slices.Contains(words, "get-url")) {
			return c.Println("https://github.com/" + c.Slug)
		}
	case "status", "diff", "diff-index", "diff-files", "update-index", "fetch", "checkout", "add", "commit", "push", "submodule":
		return 0
	case "ls-files":
		if flags.Has("o", "m", "others", "modified") || strings.Contains(strings.Join(words, " "), ".go") {
			return 0
		}
	case "clone":
		return c.clone(ctx, ParseFlags(words[1:], "b branch depth").Words)
	case "apply":
		return c.foreign(ctx)
	}
	return c.Println(c.Unknown())
}

// otherRevision matches an earlier commit, a tree, and what another clone has.
var otherRevision = regexp.MustCompile(`^origin/|[~:]|\^1?$`)

// clone shows the project's own repository in another folder.
func (c *Call) clone(ctx context.Context, words []string) int {
	url := strings.TrimSuffix(append(words, "")[0], ".git")
	if url != c.Top && (c.Slug == "" || !strings.HasSuffix(strings.ToLower(url), strings.ToLower(c.Slug))) {
		return c.foreign(ctx)
	}
	if to := c.Abs(append(words, path.Base(url))[1]); to != c.Top {
		c.Disk.Mount(c.Top, to)
	}
	return 0
}

// head returns the branch that is checked out.
func (c *Call) head() string { return cmp.Or(c.CheckedOut, fact.Branch) }

var wholeVersion = regexp.MustCompile(`\d+\.\d+\.\d+[\w.-]*$`)

// namesOtherRelease reports whether a tag has a version from a file. A release that asks for it is about to make it.
func namesOtherRelease(word string) bool {
	return wholeVersion.MatchString(word) && !strings.Contains(word, fact.Version)
}

func (c *Call) describe(flags Flags) int {
	seesTag := c.Annotated || flags.Has("tags", "tag", "contains", "all")
	matchesNone := slices.Contains(flags.All("exclude"), "*") || flags.Has("match") && !strings.ContainsAny(flags.Last("match"), "*[")
	switch {
	case flags.Has("always") && (!seesTag || matchesNone):
		return c.Println(shortened(cmp.Or(flags.Last("abbrev"), "7")))
	case flags.Has("all") && flags.Has("long"):
		return c.Println("tags/" + c.Tag() + "-0-g" + fact.Commit[:7])
	case flags.Has("all"):
		return c.Println("tags/" + c.Tag())
	case flags.Has("long"):
		c.Described = true
		return c.Println(c.Tag() + "-0-g" + fact.Commit[:7])
	}
	c.Described = c.Described || !flags.Has("exact-match")
	return c.Println(c.Tag())
}

func shortened(length string) string {
	n, _ := strconv.Atoi(length)
	if n <= 0 {
		return fact.Commit
	}
	return fact.Commit[:min(n, len(fact.Commit))]
}

func (c *Call) revParse(flags Flags) int {
	switch {
	case flags.Has("show-toplevel"):
		return c.Println(c.Top)
	case flags.Has("git-dir", "git-common-dir"):
		return c.Println(c.Top + "/.git")
	case slices.ContainsFunc(flags.Words, namesOtherRelease):
		return 1
	case flags.Has("is-shallow-repository"):
		return c.Println("false")
	case flags.Has("is-inside-work-tree"):
		return c.Println("true")
	case flags.Has("abbrev-ref", "symbolic-full-name"):
		return c.Println(c.head())
	case flags.Has("short"):
		return c.Println(shortened(cmp.Or(flags.Last("short"), "7")))
	}
	return c.Println(fact.Commit)
}

func (c *Call) gitLog(flags Flags) int {
	date := fact.Date.Format(time.RFC3339)
	chosen := date
	if format, ok := strings.CutPrefix(strings.Replace(flags.Last("date"), "-local", "", 1), "format:"); ok {
		chosen = dateFormat.Replace(format)
	}
	text := strings.NewReplacer("tformat:", "", "format:", "", "%H", fact.Commit, "%h", shortened(cmp.Or(flags.Last("abbrev"), "7")),
		"%cI", date, "%aI", date, "%ci", date, "%ai", date, "%cd", chosen, "%ad", chosen, "%ct", fact.Epoch, "%at", fact.Epoch,
	).Replace(flags.Last("format", "pretty"))
	if text == flags.Last("format", "pretty") || strings.Contains(text, "%") {
		text = c.Unknown()
	}
	return c.Println(text)
}
