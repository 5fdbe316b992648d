package dryrun

import (
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// These commands are shown what a condition tests.
const (
	guarding  = "#guard" // that of a lone branch
	comparing = "#compare"
	flagging  = "#flag"  // that of a branch which only tells later steps of a workflow
	matching  = "#match" // what is matched with a pattern such as v0.*
)

// A decision is a condition that is watched: which of those commands is shown it, and the text of its branches.
type decision struct{ shownTo, branches string }

// settingName matches the variables that usually hold a setting of an image.
const settingName = `(?i:(\w+_)?(tags?|platforms?|ldflags|registry|version|image|img|arch|archs|arches|goflags|cgo_enabled|latest))`

// decidesImage matches a branch, of a script or a makefile, that names, compiles or pushes an image.
var decidesImage = regexp.MustCompile(`(?m)^[^#\n]*(:latest|=.?latest|--platform|docker (buildx )?build|` +
	`(docker|podman|crane|skopeo) .*(tag|push|create|copy)|\b(make|ko|goreleaser) .*(push|publish|release|image|docker)|` +
	`\b` + settingName + `\+?=)|^[ \t]*(export +|override +)?` + settingName + ` *[:+?]*=`)

// aboutEarlier matches the variables that hold an earlier release, for its notes.
var aboutEarlier = regexp.MustCompile(`(?i)\b(prev|previous|last|old)_\w+=`)

func decides(branch string) bool {
	return decidesImage.MatchString(aboutEarlier.ReplaceAllString(branch, ""))
}

// namesLine matches a pattern that only some releases' versions fit, such as v0.* or ^v3\.
var namesLine = regexp.MustCompile(`(^|[\^/v"' (])\d+\\?\.[^"' ]*[*+]|\^v?\d+\\?\.|\[0-9\]\\?\.`)

// watch makes an if, a case, an && or an || that decides about an image show the values that it tests.
func (sh *interpreter) watch(node syntax.Node) {
	switch node := node.(type) {
	case *syntax.IfClause:
		if len(node.Cond) == 1 && !strings.Contains(sh.text(node.Pos(), node.ThenPos), "$?") {
			sh.watchCondition(node.Cond[0], sh.text(node.ThenPos, node.FiPos), node.Else == nil)
		}
	case *syntax.BinaryCmd:
		isLogical := node.Op == syntax.AndStmt || node.Op == syntax.OrStmt
		if isLogical && isTest(node.X) && !strings.Contains(sh.text(node.Pos(), node.OpPos), "$?") {
			sh.watchCondition(node.X, sh.text(node.OpPos, node.End()), node.Op == syntax.AndStmt)
		}
	case *syntax.CaseClause:
		if decides(sh.text(node.In, node.Esac)) {
			name := comparing
			if slices.ContainsFunc(node.Items, func(item *syntax.CaseItem) bool {
				return namesLine.MatchString(sh.text(item.Pos(), item.Patterns[0].End()))
			}) {
				name = matching
			}
			shown := show(name, node.Pos(), node.Word, literal("pattern", node.Pos()))
			node.Word = &syntax.Word{Parts: append(slices.Clip(node.Word.Parts), &syntax.CmdSubst{Stmts: []*syntax.Stmt{shown}})}
		}
	}
}

// isTest reports whether a statement ends in a command that is given for its status alone.
func isTest(statement *syntax.Stmt) bool {
	switch command := statement.Cmd.(type) {
	case *syntax.BinaryCmd:
		return isTest(command.Y)
	case *syntax.CallExpr:
		return len(command.Args) > 0 && named("[ test grep")(command.Args[0].Lit())
	}
	_, ok := statement.Cmd.(*syntax.TestClause)
	return ok
}

// watchCondition notes the commands of a condition whose branches matter, and makes its tests show their values.
func (sh *interpreter) watchCondition(condition *syntax.Stmt, branches string, isLone bool) {
	name := comparing
	switch {
	case decides(branches) && isLone && !declines.MatchString(branches) && pushes.MatchString(branches):
		name = guarding
	case decides(branches):
	case setsFlag.MatchString(branches):
		name = flagging
	default:
		return
	}
	var statements []*syntax.Stmt
	syntax.Walk(condition, func(node syntax.Node) bool {
		if statement, ok := node.(*syntax.Stmt); ok {
			statements = append(statements, statement)
		}
		_, givesValue := node.(*syntax.CmdSubst)
		return !givesValue
	})
	for _, statement := range statements {
		if _, isWatched := sh.decisions[statement.Pos()]; isWatched || statement.Cmd == nil {
			continue
		}
		if _, joins := statement.Cmd.(*syntax.BinaryCmd); !joins {
			sh.decisions[statement.Pos()] = decision{name, branches}
			sh.decisions[statement.Cmd.Pos()] = decision{name, branches}
			sh.showTests(statement, name)
		}
	}
}

// showTests makes a statement first show the values of each test in it. If that succeeds, so does the statement.
func (sh *interpreter) showTests(statement *syntax.Stmt, name string) {
	var tests [][]*syntax.Word
	syntax.Walk(statement.Cmd, func(node syntax.Node) bool {
		if tested := operands(node); tested != nil {
			tests = append(tests, tested)
		}
		_, isInner := node.(*syntax.Stmt)
		return !isInner
	})
	for _, tested := range tests {
		pattern, shownTo := tested[len(tested)-1], name
		switch {
		case name != flagging && namesLine.MatchString(sh.text(pattern.Pos(), pattern.End())):
			shownTo = matching
		case name == guarding && len(tests) > 1: // the others may fail
			shownTo = comparing
		}
		inner := *statement
		either := &syntax.BinaryCmd{Op: syntax.OrStmt, X: show(shownTo, inner.Pos(), tested...), Y: &inner}
		*statement = syntax.Stmt{Position: inner.Pos(), Cmd: either}
	}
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

// operands returns the two sides of a comparison, the value of a test for emptiness, or nil for any other node.
func operands(node syntax.Node) []*syntax.Word {
	switch node := node.(type) {
	case *syntax.BinaryTest:
		left, isWord := node.X.(*syntax.Word)
		right, isAlsoWord := node.Y.(*syntax.Word)
		if isWord && isAlsoWord {
			return []*syntax.Word{left, right}
		}
	case *syntax.UnaryTest:
		if value, isWord := node.X.(*syntax.Word); isWord && (node.Op == syntax.TsEmpStr || node.Op == syntax.TsNempStr) {
			return []*syntax.Word{value}
		}
	case *syntax.CallExpr:
		if len(node.Args) < 3 || !named("[ test")(node.Args[0].Lit()) {
			return nil
		}
		if named("-z -n")(node.Args[1].Lit()) {
			return node.Args[2:3]
		}
		if len(node.Args) >= 4 && named("= == != -eq -ne -lt -le -gt -ge")(node.Args[2].Lit()) {
			return []*syntax.Word{node.Args[1], node.Args[3]}
		}
	}
	return nil
}
