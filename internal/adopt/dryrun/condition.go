package dryrun

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/multimage-build/multimage/internal/adopt/fact"
)

// These commands are shown what a condition compares: that of an if with one branch, and any other.
const guarding, comparing = "#guard", "#compare"

// decidesTags matches the branch of an if that names or pushes an image.
var decidesTags = regexp.MustCompile(`(?m)^[^#\n]*(:latest|=.?latest|--platform|docker (buildx )?build|` +
	`(docker|podman|crane|skopeo) .*(tag|push|create|copy)|` +
	`\b(make|ko|goreleaser) .*(push|publish|release|image|docker)|\b(?i:(\w+_)?(tags?|platforms?|ldflags|registry))\+?=)`)

// watchCondition makes an if that decides about tags show the values that it compares. If that succeeds, the branch is taken.
func watchCondition(clause *syntax.IfClause, script string) {
	if len(clause.Cond) != 1 {
		return
	}
	branches := script[clause.ThenPos.Offset():min(int(clause.FiPos.Offset()), len(script))]
	if !decidesTags.MatchString(branches) {
		return
	}
	var compared []*syntax.Word
	syntax.Walk(clause.Cond[0], func(node syntax.Node) bool {
		compared = append(compared, operands(node)...)
		return true
	})
	if compared == nil || strings.Contains(script[clause.Pos().Offset():clause.ThenPos.Offset()], "$?") {
		return
	}
	name := comparing
	if clause.Else == nil && !leavesScript.MatchString(branches) && pushes.MatchString(branches) {
		name = guarding
	}
	word := &syntax.Word{Parts: []syntax.WordPart{&syntax.Lit{Value: name, ValuePos: clause.Pos()}}}
	shown := &syntax.Stmt{Cmd: &syntax.CallExpr{Args: append([]*syntax.Word{word}, compared...)}}
	clause.Cond[0] = &syntax.Stmt{Cmd: &syntax.BinaryCmd{Op: syntax.OrStmt, X: shown, Y: clause.Cond[0]}}
}

var (
	leavesScript = regexp.MustCompile(`\b(exit|return|continue)\b`)
	pushes       = regexp.MustCompile(`(?i)latest|\b(docker|podman|crane|skopeo|make|ko|goreleaser) `)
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
	case !isUnknown || len(values) < 2 || slices.Contains(values, "") || slices.Contains(values, "x"):
	case name == guarding && asksAboutReleases.MatchString(unknown.What):
		return true
	default:
		sh.Gaps = append(sh.Gaps,
			fact.Doubtf(sh.placeOf(ctx).At, "tag", "what is published depends on %s; assumed that it equals nothing", unknown.What))
	}
	return false
}

var asksAboutReleases = regexp.MustCompile("^`(curl|jq|gh|git|docker|crane|skopeo) ")
