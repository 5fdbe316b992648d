package dryrun

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/multimage-build/multimage/internal/adopt/fact"
)

// comparing is the command that is shown what a condition compares.
const comparing = "#compare"

// decidesTags matches the branch of an if that names or pushes an image.
var decidesTags = regexp.MustCompile(`(?m)^[^#\n]*(:latest|=.?latest|--platform|(docker|podman|crane|skopeo) .*(tag|push|create|copy))`)

// watchCondition makes an if that decides about tags show the values that it compares, before it does so.
func watchCondition(clause *syntax.IfClause, script string) {
	if len(clause.Cond) == 0 || !decidesTags.MatchString(script[clause.ThenPos.Offset():min(int(clause.FiPos.Offset()), len(script))]) {
		return
	}
	var compared []*syntax.Word
	for _, statement := range clause.Cond {
		syntax.Walk(statement, func(node syntax.Node) bool {
			compared = append(compared, operands(node)...)
			return true
		})
	}
	name := &syntax.Word{Parts: []syntax.WordPart{&syntax.Lit{Value: comparing, ValuePos: clause.Pos()}}}
	shown := &syntax.Stmt{Cmd: &syntax.CallExpr{Args: append([]*syntax.Word{name}, compared...)}}
	if compared != nil && !strings.Contains(script[clause.Pos().Offset():clause.ThenPos.Offset()], "$?") {
		clause.Cond = slices.Insert(clause.Cond, 0, shown)
	}
}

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

// doubtComparison records that a branch is chosen by a value that is not known. A test for emptiness needs no more than a marker.
func (sh *interpreter) doubtComparison(ctx context.Context, values []string) {
	unknown, isUnknown := sh.Unknowns.In(strings.Join(values, " "))
	if isUnknown && len(values) > 1 && !slices.Contains(values, "") && !slices.Contains(values, "x") {
		sh.Gaps = append(sh.Gaps, fact.Doubtf(sh.placeOf(ctx).At, "tag", "what is published depends on %s; assumed that it equals nothing", unknown.What))
	}
}
