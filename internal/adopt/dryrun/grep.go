package dryrun

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/multimage-build/multimage/internal/adopt/fact"
)

// compilePattern reads a POSIX regular expression, basic unless it is extended.
func compilePattern(pattern string, extended bool) (*regexp.Regexp, error) {
	if !extended {
		pattern = basicSyntax.Replace(pattern)
	}
	return regexp.Compile(pattern)
}

var basicSyntax = strings.NewReplacer(`\\`, `\\`, `\(`, "(", `\)`, ")", `\{`, "{", `\}`, "}", `\+`, "+", `\?`, "?", `\|`, "|",
	"(", `\(`, ")", `\)`, "{", `\{`, "}", `\}`, "+", `\+`, "?", `\?`, "|", `\|`)

var leadingStar = regexp.MustCompile(`^(\^?)\*`)

var lookBehind = regexp.MustCompile(`^\(\?<=([^()]*)\)`)

// cutLookBehind splits a Perl pattern into what must come first, and what is printed.
func cutLookBehind(pattern string) (before, kept string, found bool) {
	return strings.Cut(lookBehind.ReplaceAllString(pattern, `$1\K`), `\K`)
}

func (c *Call) grep() int {
	flags := ShortFlags(c.Args[1:], "e m A B C")
	patterns, files := flags.All("e"), flags.Words
	if patterns == nil && len(files) > 0 {
		patterns, files = files[:1], files[1:]
	}
	var alternatives []string
	for _, pattern := range patterns {
		if flags.Has("F") {
			pattern = regexp.QuoteMeta(pattern)
		} else if !flags.Has("E", "P") && !c.Is("egrep") {
			pattern = leadingStar.ReplaceAllString(basicSyntax.Replace(pattern), `$1\*`)
		}
		alternatives = append(alternatives, pattern)
	}
	pattern := strings.Join(alternatives, "|")
	if flags.Has("x") {
		pattern = "^(?:" + pattern + ")$"
	}
	if flags.Has("i") {
		pattern = "(?i)" + pattern
	}
	if before, kept, ok := cutLookBehind(pattern); ok && flags.Has("P") {
		pattern = "(?:" + before + ")(?P<kept>" + kept + ")"
	}
	compiled, err := regexp.Compile(pattern)
	if err != nil || patterns == nil || flags.Has("A", "B", "C", "c", "l", "r", "R", "n") {
		return c.Println(c.Unknown())
	}
	c.mapLines(files, func(line string) []string {
		tested := line
		if c.LastTag != "" && namesLine.MatchString(patterns[0]) && !flags.Has("o") && !fact.HasStandIn(pattern) {
			tested = strings.ReplaceAll(line, fact.Version, c.LastVersion()) // the next release is of the same line
		}
		switch {
		case compiled.MatchString(tested) == flags.Has("v") || flags.Last("m") == "1" && c.output.Len() > 0:
			return nil
		case flags.Has("o") && compiled.SubexpIndex("kept") > 0:
			return []string{compiled.FindStringSubmatch(line)[compiled.SubexpIndex("kept")]}
		case flags.Has("o"):
			return compiled.FindAllString(line, -1)
		}
		return []string{line}
	})
	if c.output.Len() == 0 {
		return 1
	}
	if flags.Has("q", "quiet") {
		c.output.Reset()
	}
	return 0
}

var (
	awkPrint      = regexp.MustCompile(`^\s*(?:/(.*)/)?\s*\{\s*print\s*((?:\s*(?:` + awkTerm.String() + `))*)\s*;?\s*\}\s*$`)
	awkFirstField = regexp.MustCompile(`^\s*\$1\s*==\s*"([^"]*)"`)
	awkTerm       = regexp.MustCompile(`\$\d+|\$NF|"[^"]*"|,|substr\(\$0, *2\)|tolower\(\$0\)`)
)

// awk follows a program that prints fields of the lines that match.
func (c *Call) awk() int {
	flags := ShortFlags(c.Args[1:], "F v")
	text := append(flags.Words, "")[0]
	if first := awkFirstField.FindStringSubmatch(text); first != nil && !flags.Has("F") {
		text = `/^\s*` + regexp.QuoteMeta(first[1]) + `(\s|$)/` + text[len(first[0]):]
	}
	program := awkPrint.FindStringSubmatch(text)
	if program == nil {
		return c.Println(c.Unknown())
	}
	separator := flags.Last("F")
	if len(separator) == 1 {
		separator = regexp.QuoteMeta(separator)
	}
	selector, err := regexp.Compile(program[1])
	splitter, splitErr := regexp.Compile(separator)
	if err != nil || splitErr != nil {
		return c.Println(c.Unknown())
	}
	return c.mapLines(flags.Words[1:], func(line string) []string {
		if !selector.MatchString(line) {
			return nil
		}
		fields := append([]string{line}, strings.Fields(line)...)
		if strings.TrimSpace(separator) != "" {
			fields = append([]string{line}, splitter.Split(line, -1)...)
		}
		var printed string
		for _, term := range awkTerm.FindAllString(cmp.Or(program[2], "$0"), -1) {
			switch n, _ := strconv.Atoi(term[1:]); {
			case term == ",":
				printed += " "
			case term == "$NF":
				printed += fields[len(fields)-1]
			case strings.HasPrefix(term, "substr"):
				printed += line[min(1, len(line)):]
			case strings.HasPrefix(term, "tolower"):
				printed += strings.ToLower(line)
			case term[0] == '"':
				printed += strings.Trim(term, `"`)
			case n < len(fields):
				printed += fields[n]
			}
		}
		return []string{printed}
	})
}
