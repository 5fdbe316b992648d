package kube

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// This file follows a word back from a value to the bytes that spell it. A
// reference has only visible ASCII, which no quoting, folding or indentation
// adds or drops, so a value and its spelling have those characters in one order.

// A span is the bytes from start up to end.
type span struct{ start, end int }

// spanInFile returns where a span of s is in the file's content.
func (s *source) spanInFile(at span) (_ span, found bool) {
	if s.outer == nil {
		return span{s.bytesAbove + at.start, s.bytesAbove + at.end}, true
	}
	if s.spelt == nil {
		s.spelt = spelling(s.outer.content, s.outer.offsetOf(s.holder), s.content)
	}
	if at.start >= at.end || at.end > len(s.spelt) {
		return span{}, false
	}
	return s.outer.spanInFile(span{s.spelt[at.start].start, s.spelt[at.end-1].end})
}

// endsLine reports whether YAML counts a new line after r.
func endsLine(r rune) bool { return r == '\n' || r == '\u0085' || r == '\u2028' || r == '\u2029' }

// offsetOf returns where one of its nodes starts. The parser counts lines and characters.
func (s *source) offsetOf(n *yaml.Node) int {
	if s.lines == nil {
		s.lines = []int{0}
		for offset, r := range s.content {
			s.characters = append(s.characters, int32(offset))
			if endsLine(r) || r == '\r' && !strings.HasPrefix(s.content[offset:], "\r\n") {
				s.lines = append(s.lines, len(s.characters))
			}
		}
	}
	index := s.lines[min(n.Line, len(s.lines))-1] + n.Column - 1
	return int(s.characters[min(index, len(s.characters)-1)])
}

// beforeValue matches a scalar's anchor and tag, and then its quote or the first line of its block.
var beforeValue = regexp.MustCompile(`^(?:[&!]\S*\s+(?:#.*\s+)*)*(?:(["'])|[|>].*)?`)

// spelling returns, for each byte of a scalar's value, the bytes of written that
// spell it. The scalar starts at offset. The result is short if they do not agree.
func spelling(written string, offset int, value string) []span {
	opening := beforeValue.FindStringSubmatch(written[offset:])
	offset += len(opening[0])
	spans := make([]span, len(value))
	for i := range len(value) {
		if !isVisible(value[i]) {
			continue
		}
		var c byte
		for !isVisible(c) && offset < len(written) {
			var size int
			c, size = unquote(written[offset:], opening[1])
			spans[i] = span{offset, offset + size}
			offset += size
		}
		if c != value[i] {
			return spans[:i]
		}
	}
	return spans
}

func isVisible(c byte) bool { return c > ' ' && c <= '~' }

var escapeDigits = map[byte]int{'x': 2, 'u': 4, 'U': 8}

// unquote reads one byte or one escape. What stands for anything but ASCII reads as a space.
func unquote(written, quote string) (c byte, size int) {
	switch {
	case quote == "'" && strings.HasPrefix(written, "''"):
		return '\'', 2
	case quote != `"` || written[0] != '\\' || len(written) == 1:
		return written[0], 1
	case strings.IndexByte(`"'\/`, written[1]) >= 0:
		return written[1], 2
	}
	size = min(2+escapeDigits[written[1]], len(written))
	code, err := strconv.ParseUint(written[2:size], 16, 7)
	if err != nil {
		return ' ', size
	}
	return byte(code), size
}

// A fileCursor finds the text that was read in the file as it is written, from
// the top down. Reading changed line endings, and left out marks and whole lines.
type fileCursor struct {
	written, read     string
	inWritten, inRead int
}

func (c *fileCursor) find(at span) span {
	c.advance(at.start + 1)
	start := c.inWritten - 1
	c.advance(at.end)
	return span{start, c.inWritten}
}

// advance moves past the characters that were read up to offset.
func (c *fileCursor) advance(offset int) {
	for c.inRead < offset {
		want, size := utf8.DecodeRuneInString(c.read[c.inRead:])
		c.inRead += size
		for got := rune(-1); got != want && c.inWritten < len(c.written); {
			got, size = utf8.DecodeRuneInString(c.written[c.inWritten:])
			c.inWritten += size
			if got == '\r' && !strings.HasPrefix(c.written[c.inWritten:], "\n") {
				got = '\n'
			}
		}
	}
}
