package kube

import (
	"go.yaml.in/yaml/v3"

	"github.com/multimage-build/multimage/internal/text/yamltree"
)

// A source is a batch of a file's documents, or the text of a value in another source.
type source struct {
	content string
	roots   []*yaml.Node // its documents, if it has been parsed

	// Of a batch. Its nodes count their lines from its top.
	linesAbove, bytesAbove int

	// Of a value.
	outer   *source
	holder  *yaml.Node // the value, in outer
	depth   int
	encoded bool // it, or a source around it, is base64

	// These are made when a rewrite first needs them.
	characters []int32             // the offset of each
	lines      []int               // the first character of each
	spelt      []span              // where outer spells each byte
	shared     map[*yaml.Node]bool // the anchored values that are more than images
}

// valueOf returns the text of one of the source's scalars.
func (s *source) valueOf(n *yaml.Node) *source {
	return &source{content: yamltree.Text(n), outer: s, holder: yamltree.Follow(n), depth: s.depth + 1, encoded: s.encoded}
}

// lineInFile returns where a line of s is in the file. Only a literal block keeps
// its lines, so for any other value that is the value's first.
func (s *source) lineInFile(line int) int {
	switch {
	case s.outer == nil:
		return s.linesAbove + line
	case s.holder.Style&yaml.LiteralStyle == 0 || s.encoded && !s.outer.encoded:
		return s.outer.lineInFile(s.holder.Line)
	}
	return s.outer.lineInFile(s.holder.Line + line)
}
