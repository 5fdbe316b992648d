package kube

import (
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/multimage-build/multimage/internal/text/yamltree"
)

// A position counts lines and characters from 1.
type position struct{ line, column int }

func startOf(n *yaml.Node) position {
	n = yamltree.Follow(n)
	return position{n.Line, n.Column}
}

// A source is a file, or the text of a value in another source.
type source struct {
	content string
	outer   *source    // nil for a file
	holder  *yaml.Node // the value, in outer
	depth   int
	encoded bool // it, or a source around it, is base64

	roots []*yaml.Node // its documents, if it has been parsed

	// These are made when they are first needed.
	widths     []int               // of each line
	characters []int32             // the offset of each
	lines      []int               // the first character of each
	spelt      []span              // where outer spells each byte
	shared     map[*yaml.Node]bool // the anchored values that are more than images
}

// valueOf returns the text of one of the source's scalars.
func (s *source) valueOf(n *yaml.Node) *source {
	return &source{content: yamltree.Text(n), outer: s, holder: n, depth: s.depth + 1, encoded: s.encoded}
}

// inFile returns where a position in s is in the file. Only a literal block keeps
// its lines, so for any other value that is the value's start.
func (s *source) inFile(at position) position {
	if s.outer == nil {
		return at
	}
	if s.holder.Style&yaml.LiteralStyle == 0 || s.encoded && !s.outer.encoded {
		return s.outer.inFile(startOf(s.holder))
	}
	line := s.holder.Line + at.line
	indent := s.outer.width(line) - s.width(at.line)
	return s.outer.inFile(position{line, max(indent, 0) + at.column})
}

func (s *source) width(line int) int {
	if s.widths == nil {
		for text := range strings.SplitSeq(s.content, "\n") {
			s.widths = append(s.widths, utf8.RuneCountInString(text))
		}
	}
	return s.widths[min(line, len(s.widths))-1]
}
