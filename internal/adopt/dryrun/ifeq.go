package dryrun

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/multimage-build/multimage/internal/adopt/fact"
)

const compareRequest = "#ifeq "

var (
	// equalityTest captures the start of ifeq (A,B) or ifeq "A" "B", and then what is compared.
	equalityTest = regexp.MustCompile(`^(\s*(?:else\s+)?ifn?eq\s*[("])(?:([^#]*)\)|([^#"]*)"\s+"([^#"]*)")\s*(?:#.*)?$`)
	search       = regexp.MustCompile(`(\$[({])(?:findstring|filter|filter-out) `)
	opensBlock   = regexp.MustCompile(`^\s*ifn?(eq|def)\b`)
	closesBlock  = regexp.MustCompile(`^\s*endif\b`)
)

// watchMakefile makes each ifeq that decides about an image report an unknown value that it compares.
func watchMakefile(name, text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		match := equalityTest.FindStringSubmatch(line)
		if match == nil || !decides(restOfBlock(lines[i+1:])) {
			continue
		}
		compared := match[2]
		if compared == "" {
			compared = match[3] + "," + match[4]
		}
		if search.MatchString(compared) { // what it looks for and what it looks in take the place of what it finds
			compared = "x" + search.ReplaceAllString(compared, "${1}strip ") + "x"
		}
		lines[i] = fmt.Sprintf("%s$(call project-watch,%d %s,$(strip %s))%s", match[1], i+1, inMakefile.ReplaceAllString(name, "_"),
			compared, line[len(match[1]):])
	}
	return strings.Join(lines, "\n")
}

// inMakefile matches what a file's name cannot have where make reads it as an argument.
var inMakefile = regexp.MustCompile(`[^\w./-]`)

// restOfBlock returns the lines up to the endif of the block that they begin in.
func restOfBlock(lines []string) string {
	depth := 1
	for i, line := range lines {
		if opensBlock.MatchString(line) {
			depth++
		}
		if closesBlock.MatchString(line) {
			depth--
		}
		if depth == 0 {
			return strings.Join(lines[:i], "\n")
		}
	}
	return ""
}

// noteComparison takes a report of the form LINE FILE A,B. A test for emptiness needs no more than a marker.
func (r *makeRun) noteComparison(report string) {
	number, rest, _ := strings.Cut(strings.TrimSpace(report), " ")
	name, compared, _ := strings.Cut(rest, " ")
	line, _ := strconv.Atoi(number)
	compared = strings.Trim(compared, `"' `)
	unknown, isUnknown := r.Unknowns.In(compared)
	if isUnknown && !isAboutTool.MatchString(unknown.What) && strings.Trim(compared, ",") == compared {
		r.undecided = append(r.undecided, undecided(fact.Origin{File: name, Line: line}, unknown))
	}
}
