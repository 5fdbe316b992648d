package reader

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/adopt/dryrun"
)

var (
	jqPath   = regexp.MustCompile(`^\.([\w.]*)(\[0?\])?$`)
	jqPrefix = regexp.MustCompile(`^"([^"\\]*)(?:" *\+ *\.|\\\(\.\)")$`)
	jqBefore = regexp.MustCompile(`^\(?"([^"\\]*)" *, *\.\)?$`)
	jqSelect = regexp.MustCompile(`^select\((startswith|contains)\("([^"\\]*)"\)\)$`)
	jqJoin   = regexp.MustCompile(`^join\("([^"\\]*)"\)$`)
	jqMap    = regexp.MustCompile(`^map\((.*)\)$`)
)

// jq follows the programs, of jq or yq, that read a value or turn a list of tags into flags. Any other prints a marker.
func jq(_ context.Context, c *dryrun.Call) int {
	line := dryrun.ParseFlags(c.Args[1:], "")
	isYQ := strings.HasPrefix(path.Base(c.Args[0]), "yq")
	line.Words = slices.DeleteFunc(line.Words, func(word string) bool { return isYQ && (word == "e" || word == "eval") })
	raw := line.Has("r", "cr", "rc", "raw-output") || isYQ && line.List == nil
	if len(line.Words) == 0 || len(line.Words) > 2 || !raw {
		return c.Println(c.Unknown())
	}
	file, _ := c.Disk.Read(c.Abs(line.Words[len(line.Words)-1]))
	if len(line.Words) == 1 {
		file.Text = c.Input()
	}
	input, ok := parseJSON(file.Text)
	if !ok || input.isUnknown() {
		return c.Println(c.Unknown())
	}
	results, ok := jqRun(line.Words[0], []value{input})
	var texts []string
	for _, result := range results {
		ok = ok && result.text != ""
		texts = append(texts, result.text)
	}
	if !ok {
		return c.Println(c.Unknown())
	}
	return c.Println(texts...)
}

// jqRun gives each value to a program, and reports whether all of that is understood.
func jqRun(program string, values []value) ([]value, bool) {
	for _, stage := range jqStages(program) {
		var next []value
		for _, v := range values {
			results, ok := jqApply(strings.TrimSpace(stage), v)
			if !ok {
				return nil, false
			}
			next = append(next, results...)
		}
		values = next
	}
	return values, true
}

// jqStages cuts a program at the pipes that are outside brackets and quotes.
func jqStages(program string) (stages []string) {
	start, depth, quoted := 0, 0, false
	for i, r := range program {
		switch {
		case r == '"':
			quoted = !quoted
		case quoted:
		case r == '(':
			depth++
		case r == ')':
			depth--
		case r == '|' && depth == 0:
			stages = append(stages, program[start:i])
			start = i + 1
		}
	}
	return append(stages, program[start:])
}

func jqApply(stage string, v value) ([]value, bool) {
	if match := jqPath.FindStringSubmatch(stage); match != nil {
		for _, name := range strings.Fields(strings.ReplaceAll(match[1], ".", " ")) {
			v = v.fields[strings.ToLower(name)]
		}
		switch match[2] {
		case "[]":
			return v.items, v.items != nil
		case "[0]":
			return v.items[:min(len(v.items), 1)], len(v.items) > 0
		}
		return []value{v}, true
	}
	if match := jqPrefix.FindStringSubmatch(stage); match != nil {
		return []value{{text: match[1] + v.text}}, v.text != ""
	}
	if match := jqBefore.FindStringSubmatch(stage); match != nil {
		return []value{{text: match[1]}, v}, true
	}
	if match := jqSelect.FindStringSubmatch(stage); match != nil {
		if strings.HasPrefix(v.text, match[2]) || match[1] == "contains" && strings.Contains(v.text, match[2]) {
			return []value{v}, true
		}
		return nil, true
	}
	if match := jqJoin.FindStringSubmatch(stage); match != nil {
		return []value{{text: v.join(match[1])}}, v.items != nil
	}
	if match := jqMap.FindStringSubmatch(stage); match != nil {
		items, ok := jqRun(match[1], v.items)
		return []value{{items: items}}, ok && v.items != nil
	}
	return nil, false
}
