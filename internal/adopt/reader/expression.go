package reader

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/multimage-build/multimage/internal/adopt/fact"
)

// A value is that of a workflow's expression: text, a list or an object.
type value struct {
	text   string
	items  []value
	fields map[string]value // by their names in lower case
	test   string           // of an unknown value that is compared: what it must equal, after ! if it must not
	open   bool             // a field that is not listed is unknown, and not empty
}

func truth(b bool) value { return value{text: fmt.Sprint(b)} }

func (v value) isTrue() bool {
	return v.items != nil || v.fields != nil || v.text != "" && v.text != "false"
}

func (v value) isUnknown() bool { return fact.IsMarker(v.text) }

// isPartOf reports whether another value has the same text, and each of v's fields.
func (v value) isPartOf(other value) bool {
	for name, field := range v.fields {
		if !field.isPartOf(other.fields[name]) {
			return false
		}
	}
	return v.text == other.text
}

// join returns the texts of a list's items, with a separator between them.
func (v value) join(separator string) string {
	var texts []string
	for _, item := range v.items {
		texts = append(texts, item.text)
	}
	return strings.Join(texts, separator)
}

func object(texts map[string]string) value {
	v := value{fields: map[string]value{}}
	for name, text := range texts {
		v.set(name, value{text: text})
	}
	return v
}

func (v value) set(name string, field value) { v.fields[strings.ToLower(name)] = field }

// with returns v with one more field.
func (v value) with(name string, field value) value {
	more := value{fields: map[string]value{}, open: v.open}
	for name, field := range v.fields {
		more.set(name, field)
	}
	more.set(name, field)
	return more
}

// valueOf returns a node's value, with each scalar as scalar makes it.
func valueOf(n node, scalar func(node) value) value {
	switch {
	case !n.exists():
		return value{}
	case n.Kind == yaml.MappingNode:
		v := object(nil)
		for _, p := range n.pairs() {
			v.set(p.name, valueOf(p.node, scalar))
		}
		return v
	case n.Kind == yaml.SequenceNode:
		v := value{items: []value{}}
		for _, item := range n.items() {
			v.items = append(v.items, valueOf(item, scalar))
		}
		return v
	}
	return scalar(n)
}

var (
	embedded  = regexp.MustCompile(`(?s)\$\{\{(.*?)\}\}(?:\}*)`)
	namesLine = regexp.MustCompile(`(^|[/v])\d+(\.|$)`)
	token     = regexp.MustCompile(`'(?:[^']|'')*'|[\w-]+|==|!=|&&|\|\||\S`)
)

// An expression is one that is being evaluated.
type expression struct {
	tokens   []string
	contexts value
	unknowns *fact.Unknowns
	at       fact.Origin
	last     string // the version of the last release, or ""
}

func (e *expression) unknown(what string) value { return value{text: e.unknowns.Mark(what, e.at)} }

func (e *expression) isSetting(v value) bool {
	unknown, _ := e.unknowns.In(v.text)
	return unknown.IsSetting()
}

func (e *expression) accept(word string) bool {
	if len(e.tokens) == 0 || e.tokens[0] != word {
		return false
	}
	e.tokens = e.tokens[1:]
	return true
}

func (e *expression) next() string {
	if len(e.tokens) == 0 {
		return ""
	}
	word := e.tokens[0]
	e.tokens = e.tokens[1:]
	return word
}

func (e *expression) or() value {
	v := e.and()
	for e.accept("||") {
		if right := e.and(); !v.isTrue() {
			v = right
		}
	}
	return v
}

func (e *expression) and() value {
	v := e.comparison()
	for e.accept("&&") {
		if right := e.comparison(); v.isTrue() && (!v.isUnknown() || !right.isTrue()) {
			v = right
		}
	}
	return v
}

// comparison is unknown if either side is, though a secret or a variable of the repository is taken not to be empty.
func (e *expression) comparison() value {
	left := e.operand()
	equal := e.accept("==")
	if !equal && !e.accept("!=") {
		return left
	}
	isFalse := len(e.tokens) > 0 && e.tokens[0] == "false"
	right := e.operand()
	if right.isUnknown() {
		left, right = right, left
	}
	switch {
	case left.isUnknown() && (right.text != "" || !e.isSetting(left)):
		left.test = strings.NewReplacer("true", "", "false", "!").Replace(cmp.Or(right.text, "false"))
		if !equal {
			return left.negated()
		}
		return left
	case isFalse && left.text == "": // both are 0 as numbers
		return truth(equal)
	}
	return truth(strings.EqualFold(left.text, right.text) == equal)
}

func (v value) negated() value {
	if !v.isUnknown() {
		return truth(!v.isTrue())
	}
	v.test = strings.TrimPrefix("!"+v.test, "!!")
	return v
}

func (e *expression) operand() value {
	word := e.next()
	switch {
	case word == "!":
		return e.operand().negated()
	case word == "(":
		v := e.or()
		e.accept(")")
		return e.index(v, "")
	case strings.HasPrefix(word, "'"):
		return value{text: strings.ReplaceAll(strings.TrimSuffix(word[1:], "'"), "''", "'")}
	case word == "null" || word == "":
		return value{}
	case word == "true" || word == "false" || word[0] >= '0' && word[0] <= '9':
		return value{text: word}
	case e.accept("("):
		var args []value
		for len(e.tokens) > 0 && !e.accept(")") {
			args = append(args, e.or())
			e.accept(",")
		}
		return e.index(e.call(strings.ToLower(word), args), word)
	}
	return e.index(e.contexts.fields[strings.ToLower(word)], word)
}

// index follows the fields that are written after a value.
func (e *expression) index(v value, written string) value {
	missing := false
	for {
		var name string
		switch {
		case e.accept("."):
			name = e.next()
		case e.accept("["):
			name = e.or().text
			e.accept("]")
		case missing:
			return e.unknown(written)
		default:
			return v
		}
		written += "." + name
		field, listed := v.fields[strings.ToLower(name)]
		if name == "0" && len(v.items) > 0 {
			field, listed = v.items[0], true
		}
		missing = missing || !listed && (v.open || v.isUnknown() || fact.Marker.MatchString(name))
		v = field
	}
}

func (e *expression) call(name string, args []value) value {
	if i := slices.IndexFunc(args, value.isUnknown); i >= 0 && name != "format" {
		return args[i]
	}
	args = append(args, value{}, value{})
	first, second := strings.ToLower(args[0].text), strings.ToLower(args[1].text)
	if e.last != "" && namesLine.MatchString(second) { // the next release is of the same line
		first = strings.ReplaceAll(first, fact.Version, e.last)
	}
	switch name {
	case "success", "always":
		return truth(true)
	case "failure", "cancelled":
		return truth(false)
	case "startswith":
		return truth(strings.HasPrefix(first, second))
	case "endswith":
		return truth(strings.HasSuffix(first, second))
	case "contains":
		isIt := func(item value) bool { return strings.EqualFold(item.text, second) }
		return truth(slices.ContainsFunc(args[0].items, isIt) || args[0].items == nil && strings.Contains(first, second))
	case "format":
		text := args[0].text
		for i, arg := range args[1:] {
			text = strings.ReplaceAll(text, fmt.Sprintf("{%d}", i), arg.text)
		}
		return value{text: strings.NewReplacer("{{", "{", "}}", "}").Replace(text)}
	case "join":
		if len(args) == 3 {
			args[1].text = ","
		}
		return value{text: args[0].text + args[0].join(args[1].text)}
	case "fromjson":
		if document, ok := parseDocument(args[0].text); ok {
			return valueOf(document, func(n node) value { return value{text: n.text()} })
		}
	case "tojson":
		if args[0].items == nil && args[0].fields == nil && !args[0].open {
			return value{text: strconv.Quote(args[0].text)}
		}
	}
	return e.unknown(name + "(...)")
}
