package config

import (
	"os"
	"strings"
	"unicode/utf8"

	"github.com/multimage-build/multimage/internal/atomicfile"
)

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
		if before, after, ok := strings.Cut(string(line[column:]), old.Value); ok {
			lines[old.Origin.Line-1] = string(line[:column]) + before + value + after
			return atomicfile.WriteFile(path, []byte(strings.Join(lines, "")))
		}
	}
	return old.Errorf("cannot rewrite this value in place").Hintf("save the file as UTF-8 with the value on one line, or write %s yourself", value)
}
