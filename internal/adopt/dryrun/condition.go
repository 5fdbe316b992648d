package dryrun

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/multimage-build/multimage/internal/adopt/fact"
)

// These commands are shown what a condition compares: that of a lone branch, and any other.
const guarding, comparing = "#guard", "#compare"

// settingName matches the variables that usually hold a setting of an image.
const settingName = `(?i:(\w+_)?(tags?|platforms?|ldflags|registry|version|image|img|arch|archs|arches|goflags|cgo_enabled|latest))`

// decidesImage matches a branch, of a script or a makefile, that names, compiles or pushes an image.
var decidesImage = regexp.MustCompile(`(?m)^[^#\n]*(:latest|=.?latest|--platform|docker (buildx )?build|` +
	`(docker|podman|crane|skopeo) .*(tag|push|create|copy)|\b(make|ko|goreleaser) .*(push|publish|release|image|docker)|` +
	`\b` + settingName + `\+?=)|^[ \t]*(export +|override +)?` + settingName + ` *[:+?]*=`)

// watch makes an if, a case or an && that decides about an image show the values that it compares.
func watch(node syntax.Node, script string) {
	text := func(from, to syntax.Pos) string {
		end := min(int(to.Offset()), len(script))
		return script[min(int(from.Offset()), end):end]
	}
	switch node := node.(type) {
	case *syntax.IfClause:
		if len(node.Cond) == 1 && !strings.Contains(text(node.Pos(), node.ThenPos), "$?") {
			node.Cond[0] = watched(node.Cond[0], text(node.ThenPos, node.FiPos), node.Else == nil)
		}
	case *syntax.BinaryCmd:
		if node.Op == syntax.AndStmt && !strings.Contains(text(node.Pos(), node.OpPos), "$?") {
			node.X = watched(node.X, text(node.OpPos, node.End()), true)
		}
	case *syntax.CaseClause:
		if decidesImage.MatchString(text(node.In, node.Esac)) {
			shown := show(comparing, node.Pos(), node.Word, literal("pattern", node.Pos()))
			node.Word = &syntax.Word{Parts: append(slices.Clip(node.Word.Parts), &syntax.CmdSubst{Stmts: []*syntax.Stmt{shown}})}
		}
	}
}

// watched returns a condition that first shows what it compares. If that succeeds, the branch is taken.
func watched(condition *syntax.Stmt, branches string, isLone bool) *syntax.Stmt {
	var compared []*syntax.Word
	syntax.Walk(condition, func(node syntax.Node) bool {
		compared = append(compared, operands(node)...)
		return true
	})
	if compared == nil || !decidesImage.MatchString(branches) {
		return condition
	}
	name := comparing
	if isLone && !declines.MatchString(branches) && pushes.MatchString(branches) {
		name = guarding
	}
	either := &syntax.BinaryCmd{Op: syntax.OrStmt, X: show(name, condition.Pos(), compared...), Y: condition}
	return &syntax.Stmt{Position: condition.Pos(), Cmd: either}
}

func show(name string, at syntax.Pos, words ...*syntax.Word) *syntax.Stmt {
	return &syntax.Stmt{Position: at, Cmd: &syntax.CallExpr{Args: append([]*syntax.Word{literal(name, at)}, words...)}}
}

func literal(text string, at syntax.Pos) *syntax.Word {
	return &syntax.Word{Parts: []syntax.WordPart{&syntax.Lit{Value: text, ValuePos: at}}}
}

var (
	declines = regexp.MustCompile(`\b(exit|return|continue)\b|(?i:latest=.?(false|no|0))`)
	pushes   = regexp.MustCompile(`(?i)latest|\b(docker|podman|crane|skopeo|make|ko|goreleaser) `)
)

// operands returns the two sides of a test for equality, or nil for any other node.
func operands(node syntax.Node) []*syntax.Word {
	switch node := node.(type) {
	case *syntax.BinaryTest:
		left, isWord := node.X.(*syntax.Word)
		right, isAlsoWord := node.Y.(*syntax.Word)
		if isWord && isAlsoWord && node.Op != syntax.TsReMatch {
			return []*syntax.Word{left, right}
		}
	case *syntax.CallExpr:
		if len(node.Args) >= 4 && named("[ test")(node.Args[0].Lit()) && named("= == != -eq -ne")(node.Args[2].Lit()) {
			return []*syntax.Word{node.Args[1], node.Args[3]}
		}
	}
	return nil
}

// takesBranch reports whether a branch is taken whatever its condition gives. That is so where a lone branch depends on
// what a registry or git says, which is whether the release is new, or the newest. Any other unknown value is doubted,
// except in a test for emptiness, which needs no more than a marker.
func (sh *interpreter) takesBranch(ctx context.Context, name string, values []string) bool {
	unknown, isUnknown := sh.Unknowns.In(strings.Join(values, " "))
	switch {
	case !isUnknown || isToolVersion.MatchString(unknown.What):
	case len(values) < 2 || slices.Contains(values, "") || slices.Contains(values, "x"):
	case name == guarding && asksAboutReleases.MatchString(unknown.What):
		return true
	default:
		sh.Gaps = append(sh.Gaps, undecided(sh.placeOf(ctx).At, unknown))
	}
	return false
}

var (
	asksAboutReleases = regexp.MustCompile("^`(curl|jq|gh|git|docker|crane|skopeo) ")
	// isToolVersion matches what is compared to decide whether to install a tool.
	isToolVersion = regexp.MustCompile("^`\\S+ -*version( -\\S+)*`$")
)

func undecided(at fact.Origin, unknown fact.Unknown) fact.Doubt {
	return fact.Doubtf(at, "release", "what is published depends on %s; assumed that it equals nothing", unknown.What)
}
