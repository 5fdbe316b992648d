package dockerbase

import (
	"cmp"
	"regexp"
	"strings"
)

// unknown stands for text that only the engine can work out. Whatever holds it
// is taken to read as much as it possibly could.
const unknown = "\x00"

// Values can double from one line to the next.
const maxValue = 4096

// variables are what ARG and ENV have set.
type variables map[string]string

// A scope is the variables that a word can see. The first that has a name wins.
type scope []variables

const reference = `\$\w+|\$\{[^{}$]*\}`

var wordPart = regexp.MustCompile(`'[^']*'|"[^"]*"|` + reference + "|[\\\\`].?|\\$")

var quotedPart = regexp.MustCompile(reference + "|[\\\\`].?|\\$")

// expand removes a word's quotes and replaces its variables.
func (s scope) expand(word string) string {
	text := wordPart.ReplaceAllStringFunc(word, func(part string) string {
		switch part[0] {
		case '\'':
			return part[1 : len(part)-1]
		case '"':
			return quotedPart.ReplaceAllStringFunc(part[1:len(part)-1], s.value)
		}
		return s.value(part)
	})
	if len(text) > maxValue {
		return unknown
	}
	return text
}

// value works out $NAME, ${NAME} and ${NAME:-DEFAULT}.
func (s scope) value(part string) string {
	name, fallback, _ := strings.Cut(strings.Trim(part, "${}"), ":-")
	if part[0] != '$' || strings.ContainsAny(fallback, "\"'\\`") {
		return unknown
	}
	for _, set := range s {
		if value, ok := set[name]; ok {
			return cmp.Or(value, fallback)
		}
	}
	return unknown
}
