package config

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/sys/lists"
)

// A Text is one value, with where it came from. Every scalar is read as the
// text that was typed, so 1.10 and 0755 keep their digits.
type Text struct {
	Value  string
	Origin Origin
}

// A TextMap is a mapping whose keys the user chooses.
type TextMap = map[string]Text

// IsSet reports whether the value was given, even as "".
func (t Text) IsSet() bool { return t.Origin != Origin{} }

// Errorf returns a usage error that begins with where t came from.
func (t Text) Errorf(format string, args ...any) *fault.Error {
	return t.Origin.Errorf(format, args...)
}

// or returns t if it is set, and otherwise other.
func (t Text) or(other Text) Text {
	if t.IsSet() {
		return t
	}
	return other
}

// Values returns the text of each item. It keeps nil apart from empty.
func Values(list []Text) []string { return lists.Map(list, func(t Text) string { return t.Value }) }

// An Origin is a line of a file, a variable, or some other source.
type Origin struct {
	File         string
	Line, Column int
	Variable     string
	Other        string
}

func (o Origin) String() string {
	switch {
	case o.Line > 0:
		return fmt.Sprintf("%s:%d", o.File, o.Line)
	case o.File != "":
		return o.File
	case o.Variable != "":
		return o.Variable + " in the environment"
	case o.Other != "":
		return o.Other
	}
	return "default"
}

// Errorf returns a usage error that begins with o.
func (o Origin) Errorf(format string, args ...any) *fault.Error {
	return fault.Usage.Errorf("%s: %w", o, fmt.Errorf(format, args...))
}

func byDefault(value string) Text { return Text{Value: value, Origin: Origin{Other: "default"}} }

// A Pair is one entry of a mapping.
type Pair struct {
	Name string
	Text
}

// String returns NAME=VALUE.
func (p Pair) String() string { return p.Name + "=" + p.Value }

// Strings returns each pair as NAME=VALUE.
func Strings(pairs []Pair) []string { return lists.Map(pairs, Pair.String) }

func splitEach(list ...Text) (split []Text) {
	for _, t := range list {
		for _, word := range Words(t.Value) {
			split = append(split, Text{Value: word, Origin: t.Origin})
		}
	}
	return split
}

var goWord = regexp.MustCompile(`'[^']*'|"[^"]*"|\S+`)

// GoWords splits as the go command does GOFLAGS and -ldflags: a quote counts only at the start of a word. Words keep their quotes.
func GoWords(flags string) []string { return goWord.FindAllString(flags, -1) }

// Unquote returns what one of GoWords stands for.
func Unquote(word string) string {
	if len(word) > 1 && strings.ContainsAny(word[:1], `'"`) && word[len(word)-1] == word[0] {
		return word[1 : len(word)-1]
	}
	return word
}

// Words splits a list written with spaces or commas.
func Words(list string) []string { return strings.Fields(strings.ReplaceAll(list, ",", " ")) }
