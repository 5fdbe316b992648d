package dryrun

import (
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/multimage-build/multimage/internal/adopt/fact"
)

// takesBranch reports whether a branch is taken whatever its condition gives. That is so where a lone branch depends on
// what a registry or git says, which is whether the release is new, or the newest. Any other unknown value is doubted,
// but a secret or a setting of the CI system is taken not to be empty.
func (sh *interpreter) takesBranch(at fact.Origin, name string, values []string) bool {
	unknown, isUnknown := sh.Unknowns.In(strings.Join(values, " "))
	asksIfEmpty := len(values) < 2 || slices.Contains(values, "") || slices.Contains(values, "x")
	switch {
	case name == matching && !isUnknown && strings.Contains(strings.Join(values, " "), fact.Major):
		sh.Gapf(at, "what is published depends on the version's numbers; assumed that they are not those named here")
	case !isUnknown || isAboutTool.MatchString(unknown.What):
	case asksIfEmpty && (unknown.IsSetting() || !slices.ContainsFunc(values, fact.IsMarker)):
	case name == guarding && asksAboutReleases.MatchString(unknown.What):
		return true
	case asksIfEmpty:
		sh.Gapf(at, "what is published depends on %s; assumed that it is not empty", unknown.What)
	default:
		sh.Gaps = append(sh.Gaps, undecided(at, unknown))
	}
	return false
}

// setsFlag captures the name of a variable that a step sets to true or false for later ones, and where it goes.
var setsFlag = regexp.MustCompile(`([\w-]+)=["']?(?:true|false)\b.*(GITHUB_(?:OUTPUT|ENV))`)

// leaveUndecided makes the flags that a branch sets unknown, if a value that it depends on is.
func (sh *interpreter) leaveUndecided(at syntax.Pos, values []string) {
	marker := fact.Marker.FindString(strings.Join(values, " "))
	if unknown, ok := sh.Unknowns.In(marker); !ok || unknown.IsSetting() && (len(values) < 2 || slices.Contains(values, "")) {
		return
	}
	if sh.Undecided == nil {
		sh.Undecided = map[string][]string{}
	}
	for _, match := range setsFlag.FindAllStringSubmatch(sh.decisions[at].branches, -1) {
		sh.Undecided[match[2]] = append(sh.Undecided[match[2]], match[1]+"="+marker)
	}
}

// doubtStatus doubts a command that decides about an image, and whose status is not known.
func (sh *interpreter) doubtStatus(c *Call, at syntax.Pos) {
	unknown, isUnknown := sh.Unknowns.In(c.guess)
	switch name := sh.decisions[at].shownTo; {
	case name == "" || !isUnknown || isAboutTool.MatchString(unknown.What):
	case name == flagging:
		sh.leaveUndecided(at, []string{c.guess})
	case name != guarding || !asksAboutReleases.MatchString(unknown.What):
		sh.Gapf(c.At, "what is published depends on %s; assumed that the test on it succeeds", unknown.What)
	}
}

var (
	asksAboutReleases = regexp.MustCompile("^`(curl|jq|gh|git|docker|crane|skopeo) ")
	// isAboutTool matches what is asked to decide whether to install a tool, or to set one up.
	isAboutTool = regexp.MustCompile("^`(\\S+ -*version( -\\S+)*`$|docker (version|buildx (ls|inspect|version)))")
)

func undecided(at fact.Origin, unknown fact.Unknown) fact.Doubt {
	return fact.Doubtf(at, "release", "what is published depends on %s; assumed that it equals nothing", unknown.What)
}
