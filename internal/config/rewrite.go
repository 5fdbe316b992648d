package config

import (
	"os"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/multimage-build/multimage/internal/sys/atomicfile"
)

// anchorOrTag may stand between a value's position and its text. A byte-order
// mark makes the first line's position one short.
var anchorOrTag = regexp.MustCompile(`^\s?([&!]\S*\s+)*`)

// Rewrite replaces one value in the file that it came from, and leaves every
// other byte as it is: comments, quotes and line endings.
func (p *Project) Rewrite(old Text, value string) error {
	path := p.Abs(old.Origin.File)
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	lines := strings.SplitAfter(string(data), "\n")
	if utf8.Valid(data) && old.Origin.Line <= len(lines) {
		line := []rune(lines[old.Origin.Line-1])
		column := min(old.Origin.Column-1, len(line))
		column += utf8.RuneCountInString(anchorOrTag.FindString(string(line[column:])))
		if before, after, ok := strings.Cut(string(line[column:]), old.Value); ok {
			lines[old.Origin.Line-1] = string(line[:column]) + before + value + after
			return atomicfile.WriteFile(path, []byte(strings.Join(lines, "")))
		}
	}
	return old.Errorf("cannot rewrite this value in place").
		Hintf("save the file as UTF-8 with the value on one line, or write %s yourself", value)
}
