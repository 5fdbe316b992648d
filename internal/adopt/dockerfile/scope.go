package dockerfile

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/shell"

	"github.com/multimage-build/multimage/internal/adopt/dryrun"
	"github.com/multimage-build/multimage/internal/adopt/fact"
	"github.com/multimage-build/multimage/internal/judge/check"
	"github.com/multimage-build/multimage/internal/oci/platform"
)

// maxExpansion bounds the text that a Dockerfile's variables may stand for, all
// told. A variable that doubles itself on every line would fill the memory.
const maxExpansion = 16 << 20

// assumed holds what a base image is taken to set.
var assumed = map[string]string{"PATH": check.DefaultPath}

// A scope is the ARG and ENV values at one place in a Dockerfile.
type scope struct {
	variables map[string]variable
	given     map[string]string // the build's arguments
	spent     *int
}

type variable struct {
	value string
	isEnv bool
}

func newScope(b *fact.Build) *scope {
	s := &scope{given: b.Args, spent: new(int), variables: map[string]variable{}}
	arch, _ := platform.Parse(b.Arch)
	for name, value := range map[string]string{
		"TARGETOS": "linux", "TARGETARCH": arch.GoArch, "TARGETVARIANT": arch.Variant,
		"TARGETPLATFORM": path.Join("linux", arch.GoArch, arch.Variant),
		"BUILDOS":        "linux", "BUILDARCH": "amd64", "BUILDVARIANT": "", "BUILDPLATFORM": "linux/amd64",
	} {
		s.variables[name] = variable{value: value}
	}
	return s
}

func (s *scope) empty() *scope { return &scope{map[string]variable{}, s.given, s.spent} }
func (s *scope) clone() *scope { return &scope{maps.Clone(s.variables), s.given, s.spent} }

// env returns what a RUN sees.
func (s *scope) env() dryrun.Env {
	env := dryrun.Env{"PATH": check.DefaultPath, "HOME": "/root"}
	for name, v := range s.variables {
		if v.value != "" || v.isEnv {
			env[name] = v.value
		}
	}
	return env
}

// Get and Keys make a scope an environment for BuildKit's lexer.
func (s *scope) Get(name string) (string, bool) {
	v, ok := s.variables[name]
	if !ok {
		v.value, ok = assumed[name]
	}
	*s.spent += len(v.value)
	if *s.spent > maxExpansion {
		return "", ok
	}
	return v.value, ok
}

func (s *scope) Keys() []string { return slices.Sorted(maps.Keys(s.variables)) }

// unknown returns the variables that text used, that have no value, and that it
// gives no default.
func (s *scope) unknown(text string, used shell.ProcessWordResult) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(used.Matched)), maps.Keys(used.Unmatched))
	slices.Sort(names)
	return slices.DeleteFunc(names, func(name string) bool {
		_, known := s.variables[name]
		return known || strings.Contains(text, "${"+name+":-") || strings.Contains(text, "${"+name+"-")
	})
}

func (s *scope) overspent() error {
	if *s.spent > maxExpansion {
		return fmt.Errorf("its variables expand to more than the limit of %d MiB", maxExpansion>>20)
	}
	return nil
}

func (s *scope) declare(arg instructions.KeyValuePairOptional, global *scope) {
	outer, inherited := global.variables[arg.Key]
	given, isGiven := s.given[arg.Key]
	switch {
	case s.variables[arg.Key].isEnv:
	case isGiven:
		s.variables[arg.Key] = variable{value: given}
	case arg.Value == nil && inherited:
		s.variables[arg.Key] = outer
	case arg.Value != nil || s.variables[arg.Key].value == "":
		s.variables[arg.Key] = variable{value: arg.ValueString()}
	}
}
