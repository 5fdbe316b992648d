package dryrun

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
)

// Make reads copies of the makefiles, from which its own ways to run a program
// or write a file are taken out. What is left of them goes through the stub.

const includeRequest = "#include "

func renamed(variable string) string { return "PROJECT_" + variable }

var (
	ownVariable = regexp.MustCompile(`\b(SHELL(FLAGS)?|MAKESHELL|(GNU)?MAKEFLAGS|MAKEFILES|BASH_ENV|` +
		`LD_(PRELOAD|AUDIT|LIBRARY_PATH)|DYLD_\w+)\b`)
	includeLine = regexp.MustCompile(`(?m)^[ \t]*(-|s)?include[ \t]+((?:\\\n|[^\s:=?+!#])(?:\\\n|[^\n#])*)`)
	fileList    = regexp.MustCompile(`\$[({]MAKEFILE_LIST[)}]`)

	rewrites = []struct {
		find *regexp.Regexp
		with string
	}{
		{regexp.MustCompile(`(\$[({])file\s+<`), "${1}shell cat "},
		{regexp.MustCompile(`(\$[({])(file|guile|error|eval\s+[-s]?include|eval\s+-?load)\s`), "${1}and ,"},
		{regexp.MustCompile(`(\$[({])call\s+(file|guile|eval)\s*,`), "${1}and ,"},
		{regexp.MustCompile(`(\$[({])shell([ \t]|\\\n)`), "${1}shell $$(project-shell) $2"},
		{regexp.MustCompile(`(?m)^( *(?:export +|override +)*[\w.-]+ *)!=`), "${1}!= $$(project-shell) "},
		{regexp.MustCompile(`(?m)^[ \t]*-?load[ \t]+[^\s:=?+!]`), "# "},
		{regexp.MustCompile(`\boverride\s+((?:define\s+)?[^\s:=]*\$)`), "$1"}, // a computed name may be SHELL
	}
)

// disarm rewrites the text of a makefile, and keeps the numbers of its lines.
func disarm(text, scratch string) string {
	text = ownVariable.ReplaceAllStringFunc(text, renamed)
	for _, rewrite := range rewrites {
		text = rewrite.find.ReplaceAllString(text, rewrite.with)
	}
	text = fileList.ReplaceAllLiteralString(text, "$(patsubst "+scratch+"%,%,$(filter-out "+scratch+"/prelude,$(MAKEFILE_LIST)))")
	return includeLine.ReplaceAllString(text, "include $$(shell $$(project-include) $1 $2)")
}

// prelude defines what disarm puts in. Its rule is for the prerequisites that only
// the real release has, without which make would pass over what needs them.
const prelude = `project-shell := \#shell
project-include := \#include
project-ifeq := \#ifeq
project-watch = $(if $(findstring marker,$2),$(shell $(project-ifeq) $1 $2))
.DEFAULT: ; $(if $(filter $@,$(MAKECMDGOALS)),$(error there is no rule for $@))
`

// copyMakefiles returns the prelude, and the copy of each file. The prelude has an empty
// rule for the copies, so that a rule for any target is not used to remake them.
func (r *makeRun) copyMakefiles(names []string) []string {
	first := filepath.Join(r.scratch, "prelude")
	_ = os.WriteFile(first, []byte(prelude+r.scratch+"/%: ;\n"), 0o600) // make says so if it is missing
	return append([]string{first}, r.included(names)...)
}

// included returns the copies of the files that an include names. One that is
// missing is left out, so that make has no rule to remake it by.
func (r *makeRun) included(names []string) (copies []string) {
	optional := len(names) > 0 && (names[0] == "-" || names[0] == "s")
	if optional {
		names = names[1:]
	}
	for _, pattern := range names {
		matches := r.Disk.Glob(r.place.Abs(pattern))
		if len(matches) == 0 && !optional {
			r.Gapf(r.findLine("include "+pattern), "%s is included and is not there; assumed that it has no part in the image",
				Brief(r.Rel(r.place.Abs(pattern))))
		}
		for _, name := range matches {
			file, found := r.Disk.Read(name)
			copied := path.Join(r.scratch, r.Disk.Real(name))
			if found && os.MkdirAll(path.Dir(copied), 0o700) == nil {
				text := disarm(watchMakefile(r.Rel(r.Disk.Real(name)), file.Text), r.scratch)
				_ = os.WriteFile(copied, []byte(text), 0o600) // make says so if it is missing
				copies = append(copies, copied)
			}
		}
	}
	return copies
}
