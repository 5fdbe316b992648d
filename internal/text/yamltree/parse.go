// Package yamltree parses YAML into nodes that know their lines, holds them to
// limits, and reads them through their aliases and merges.
package yamltree

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// MaxDepth is how deep values may be nested.
const MaxDepth = 200

// ErrTooDeep is the cause of an Error for nesting past MaxDepth.
var ErrTooDeep = fmt.Errorf("values are nested more than the limit of %d deep", MaxDepth)

// An Error is a fault in the text.
type Error struct {
	Line  int // 0 if it is not known
	Cause error
	Hint  string // empty where the mend depends on the kind of file
}

// Where returns the file's name, with the line if that is known.
func (e *Error) Where(file string) string {
	if e.Line == 0 {
		return file
	}
	return fmt.Sprintf("%s:%d", file, e.Line)
}

var parserPrefix = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

// Parse returns the root of each document that is not empty. Nothing may read
// them before a Budget has accepted them, since an alias can hold itself.
func Parse(text string) ([]*yaml.Node, *Error) {
	if hasTagDirective(text) {
		return nil, &Error{Cause: errors.New("it has a %TAG directive"), Hint: "remove it; tags have no use here"}
	}
	var roots []*yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return roots, nil
		}
		if err != nil {
			return nil, syntaxError(err.Error(), text)
		}
		if root := document.Content[0]; !IsNull(root) {
			roots = append(roots, root)
		}
	}
}

// slips are what pasting leaves in YAML, and the parser's messages do not name.
var slips = []struct {
	pattern *regexp.Regexp
	hint    string
}{
	{regexp.MustCompile(`^ *\t`), "has a tab in its indentation; use spaces"},
	{regexp.MustCompile(`(^ *|[:-])\x{a0}`), "has a no-break space; type a plain one"},
	{regexp.MustCompile("^```"), "is a Markdown fence; remove it"},
}

func syntaxError(message, text string) *Error {
	e := &Error{Cause: fmt.Errorf("%.300s", parserPrefix.ReplaceAllString(message, ""))}
	if match := parserPrefix.FindStringSubmatch(message); match != nil {
		e.Line, _ = strconv.Atoi(match[1])
	}
	// The parser may notice a line early or late.
	number := 0
	for line := range strings.Lines(text) {
		number++
		for _, slip := range slips {
			if number >= e.Line-1 && number <= e.Line+1 && slip.pattern.MatchString(line) {
				e.Line, e.Hint = number, "that line "+slip.hint
				return e
			}
		}
	}
	return e
}

// hasTagDirective looks after each of YAML's line breaks. The parser copies a
// directive into every value that uses it, with no limit.
func hasTagDirective(text string) bool {
	follows := func(lineBreak string) bool { return strings.Contains(text, lineBreak+"%TAG") }
	return strings.HasPrefix(text, "%TAG") || slices.ContainsFunc([]string{"\n", "\r", "\u0085", "\u2028", "\u2029"}, follows)
}

// A Budget bounds documents as if their aliases were written out, so that what
// reads them afterwards needs no limit of its own.
type Budget struct {
	Values, Bytes int

	values, bytes int
}

// Spend counts documents against the budget. It also refuses a << that merges
// anything but mappings.
func (b *Budget) Spend(roots []*yaml.Node) *Error {
	for _, root := range roots {
		if err := b.spend(root, 0); err != nil {
			err.Line = cmp.Or(err.Line, root.Line)
			return err
		}
	}
	return nil
}

const hintAliases = "use fewer aliases and less nesting; an alias may not be inside its own anchor"

func (b *Budget) spend(n *yaml.Node, depth int) *Error {
	n = Follow(n)
	b.values++
	b.bytes += len(n.Value)
	if depth > MaxDepth {
		return &Error{Cause: ErrTooDeep, Hint: hintAliases}
	}
	if b.values > b.Values || b.bytes > b.Bytes {
		cause := fmt.Errorf("its values and aliases expand to more than the limit of %d values or the limit of %d MiB",
			b.Values, b.Bytes>>20)
		return &Error{Cause: cause, Hint: hintAliases}
	}
	for i, child := range n.Content {
		if n.Kind == yaml.MappingNode && i%2 == 0 {
			b.values-- // a key and its value are one
			if child.Tag == mergeTag && slices.ContainsFunc(merged(n.Content[i+1]), isNotMapping) {
				const hint = "merge a mapping or a list of them, as in <<: *NAME"
				return &Error{Line: child.Line, Cause: errors.New("<< must be a mapping"), Hint: hint}
			}
		}
		if err := b.spend(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func isNotMapping(n *yaml.Node) bool { return !Is(n, yaml.MappingNode) }
