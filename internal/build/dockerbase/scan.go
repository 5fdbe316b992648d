package dockerbase

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// An instruction is one step of a Dockerfile, with its continuation lines
// joined. Only what a step reads matters here; the engine judges the syntax.
// BuildKit's parser would add its modules to every magefile.
type instruction struct {
	first, last int // its lines, counted from 0, without any here-documents
	verb        string
	flags       []string // each NAME=VALUE, without the dashes
	words       []string // as written, quotes included
}

func (in instruction) flag(name string) (values []string) {
	for _, flag := range in.flags {
		if value, ok := strings.CutPrefix(flag, name+"="); ok {
			values = append(values, value)
		}
	}
	return values
}

var (
	directive    = regexp.MustCompile(`^\s*#\s*(\w+)\s*=\s*(\S.*?)\s*$`)
	hereDocument = regexp.MustCompile(`^\d*<<(-?)\s*([^<]+)$`)
)

// escapeOf returns the character that continues a line.
func escapeOf(lines []string) string {
	for _, line := range lines {
		match := directive.FindStringSubmatch(line)
		if match == nil {
			break
		}
		if strings.EqualFold(match[1], "escape") {
			return match[2]
		}
	}
	return `\`
}

// An ending is a line that could close a here-document.
type ending struct {
	text     string
	indented bool // tabs may come before it
}

func scan(lines []string) (list []instruction) {
	escape, endings := escapeOf(lines), map[ending][]int{}
	for at, line := range lines {
		for _, e := range []ending{{line, false}, {strings.TrimLeft(line, "\t"), true}} {
			endings[e] = append(endings[e], at)
		}
	}
	for at := 0; at < len(lines); at++ {
		if isBlank(lines[at]) {
			continue
		}
		first, text := at, strings.Builder{}
		for ; at < len(lines); at++ {
			if isBlank(lines[at]) {
				continue
			}
			part, more := strings.CutSuffix(strings.TrimRight(lines[at], " \t"), escape)
			text.WriteString(part)
			if !more {
				break
			}
		}
		in, documents := parse(text.String(), escape)
		in.first, in.last = first, min(at, len(lines)-1)
		for _, match := range documents {
			name := strings.NewReplacer(`"`, "", "'", "", `\`, "").Replace(match[2])
			// With no line to end it, this was the shell's << operator.
			ends := endings[ending{name, match[1] == "-"}]
			next, _ := slices.BinarySearch(ends, at+1)
			if next < len(ends) {
				at = ends[next]
			}
		}
		list = append(list, in)
	}
	return list
}

func isBlank(line string) bool {
	line = strings.TrimSpace(line)
	return line == "" || line[0] == '#'
}

// parse also returns the here-documents that follow the instruction.
func parse(text, escape string) (in instruction, documents [][]string) {
	take := func() (word string) {
		word, text = cutWord(text, escape)
		return word
	}
	in.verb = strings.ToUpper(take())
	if in.verb == "ONBUILD" { // a later stage may set it off
		in.verb = strings.ToUpper(take())
	}
	for strings.HasPrefix(text, "--") {
		in.flags = append(in.flags, take()[2:])
	}
	if strings.HasPrefix(text, "[") && json.Unmarshal([]byte(text), &in.words) == nil {
		return in, nil
	}
	in.words = nil
	for text != "" {
		word := take()
		if strings.HasSuffix(word, "<<") || strings.HasSuffix(word, "<<-") {
			word += take()
		}
		match := hereDocument.FindStringSubmatch(word)
		if match != nil && slices.Contains([]string{"RUN", "COPY", "ADD"}, in.verb) {
			documents = append(documents, match)
		} else {
			in.words = append(in.words, word)
		}
	}
	return in, documents
}

// cutWord splits text at the first space that is neither quoted nor escaped.
func cutWord(text, escape string) (word, rest string) {
	text = strings.TrimSpace(text)
	quote, escaped := rune(0), false
	for i, r := range text {
		switch {
		case escaped:
			escaped = false
		case string(r) == escape && quote != '\'':
			escaped = true
		case r == quote:
			quote = 0
		case quote == 0 && (r == '"' || r == '\''):
			quote = r
		case quote == 0 && unicode.IsSpace(r):
			return text[:i], strings.TrimSpace(text[i:])
		}
	}
	return text, ""
}
