package dryrun

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/multimage-build/multimage/internal/adopt/fact"
)

// filters are the text tools, as far as release scripts use them on names and
// versions. A use that is not understood prints a marker, and never a guess.
var filters = map[string]func(*Call) int{
	"cat": (*Call).cat, "head": (*Call).ends, "tail": (*Call).ends, "sort": (*Call).sort, "uniq": (*Call).sort, "tee": (*Call).tee,
	"cut": (*Call).cut, "tr": (*Call).tr, "grep": (*Call).grep, "egrep": (*Call).grep, "awk": (*Call).awk, "sed": (*Call).sed,
	"gsed": (*Call).sed, "wc": (*Call).count, "paste": (*Call).paste, "envsubst": (*Call).envsubst,
}

// Lines returns those of the files, or of the input if none is named.
func (c *Call) Lines(files []string) (lines []string) {
	var texts []string
	for _, name := range files {
		file, found := c.Disk.Read(c.Abs(name))
		switch {
		case name == "-":
			file.Text = c.input()
		case !found:
			file.Text = c.Unknown()
		}
		texts = append(texts, file.Text)
	}
	if len(files) == 0 {
		texts = []string{c.input()}
	}
	for _, text := range texts {
		for line := range strings.Lines(text) {
			lines = append(lines, strings.TrimSuffix(line, "\n"))
		}
	}
	return lines
}

// mapLines prints what edit makes of each line. What is made of an unknown value is unknown.
func (c *Call) mapLines(files []string, edit func(line string) []string) int {
	for _, line := range c.Lines(files) {
		if fact.IsMarker(line) {
			c.guess = line
			c.Println(line)
		} else {
			c.Println(edit(line)...)
		}
	}
	return 0
}

func (c *Call) cat() int {
	files := ParseFlags(c.Args[1:], "").Words
	if len(files) == 1 && c.InRepository(c.Real(files[0])) && !c.Disk.Exists(c.Abs(files[0])) {
		return 1
	}
	return c.Println(c.Lines(files)...)
}

func (c *Call) tee() int {
	text := c.input()
	for _, name := range ParseFlags(c.Args[1:], "").Words {
		file, _ := c.Disk.Read(c.Abs(name))
		if !slices.Contains(c.Args, "-a") {
			file.Text = ""
		}
		c.Disk.Write(c.Abs(name), fact.File{Text: file.Text + text})
	}
	c.output.WriteString(text)
	return 0
}

func (c *Call) ends() int {
	flags := ShortFlags(c.Args[1:], "n c")
	count := cmp.Or(flags.Last("n", "c"), "10")
	if len(c.Args) > 1 && len(c.Args[1]) == 2 && strings.ContainsAny(c.Args[1][1:], digits) {
		count = c.Args[1][1:]
	}
	n, err := strconv.ParseUint(strings.TrimLeft(count, "+-"), 10, 16)
	lines := c.Lines(flags.Words)
	switch {
	case c.Is("head") && count[0] == '-':
		return c.Println(c.Unknown())
	case err != nil || flags.Has("c") && (!c.Is("head") || len(lines) != 1 || fact.Marker.MatchString(lines[0])):
		return c.Println(c.Unknown())
	case flags.Has("c"):
		return c.Println(lines[0][:min(int(n), len(lines[0]))])
	case c.Is("tail") && count[0] == '+':
		return c.Println(lines[min(max(int(n), 1)-1, len(lines)):]...)
	case c.Is("head"):
		return c.Println(lines[:min(int(n), len(lines))]...)
	}
	return c.Println(lines[max(len(lines)-int(n), 0):]...)
}

func (c *Call) sort() int {
	flags := ShortFlags(c.Args[1:], "k t")
	lines := c.Lines(flags.Words)
	if c.Is("sort") && flags.Has("V", "n", "k", "version-sort") && len(slices.Compact(slices.Clone(lines))) > 1 {
		return c.Println(c.Unknown())
	}
	if c.Is("sort") {
		slices.Sort(lines)
	}
	if c.Is("uniq") || flags.Has("u") {
		lines = slices.Compact(lines)
	}
	if flags.Has("r") {
		slices.Reverse(lines)
	}
	return c.Println(lines...)
}

func (c *Call) count() int {
	flags := ShortFlags(c.Args[1:], "")
	lines := c.Lines(flags.Words)
	if !flags.Has("l") || slices.ContainsFunc(lines, fact.IsMarker) {
		return c.Println(c.Unknown())
	}
	return c.Println(strconv.Itoa(len(lines)))
}

func (c *Call) paste() int {
	flags := ShortFlags(c.Args[1:], "d")
	return c.Println(strings.Join(c.Lines(flags.Words), cmp.Or(flags.Last("d"), "\t")))
}

var envReference = regexp.MustCompile(`\$\w+|\$\{\w+\}`)

func (c *Call) envsubst() int {
	c.output.WriteString(envReference.ReplaceAllStringFunc(c.input(), func(reference string) string {
		name := strings.Trim(reference, "${}")
		if len(c.Args) > 1 && !strings.Contains(c.Args[1], name) {
			return reference
		}
		return c.Env[name]
	}))
	return 0
}

func (c *Call) cut() int {
	flags := ShortFlags(c.Args[1:], "d f c b")
	separator := ""
	if flags.Has("f", "fields") {
		separator = cmp.Or(flags.Last("d", "delimiter"), "\t")
	}
	return c.mapLines(flags.Words, func(line string) []string {
		if !strings.Contains(line, separator) {
			return []string{line}
		}
		parts := strings.Split(line, separator)
		var kept []string
		for _, span := range Split(flags.Last("f", "c", "b", "fields", "characters")) {
			from, to, isRange := strings.Cut(span, "-")
			if !isRange {
				to = from
			}
			first, _ := strconv.Atoi(from)
			last, _ := strconv.Atoi(cmp.Or(to, strconv.Itoa(len(parts))))
			last = max(min(last, len(parts)), 0)
			kept = append(kept, parts[min(max(first-1, 0), last):last]...)
		}
		return []string{strings.Join(kept, separator)}
	})
}

var characterSets = strings.NewReplacer(`\n`, "\n", `\t`, "\t", `\r`, "\r", "[:space:]", " \t\r\n", "[:blank:]", " \t",
	"[:upper:]", upper, "A-Z", upper, "[:lower:]", strings.ToLower(upper), "a-z", strings.ToLower(upper),
	"[:alnum:]", upper+strings.ToLower(upper)+digits, "0-9", digits, "[:digit:]", digits)

// otherSet matches a class or a range that is not among those.
var otherSet = regexp.MustCompile(`\[:\w+:\]|[[:alnum:]]-[[:alnum:]]`)

const upper, digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZ", "0123456789"

func (c *Call) tr() int {
	flags := ShortFlags(c.Args[1:], "")
	sets := slices.Concat(flags.Words, []string{"", ""})
	from, to := characterSets.Replace(sets[0]), characterSets.Replace(sets[1])
	input := c.input()
	if flags.Has("s") && !flags.Has("c") && to == "" && len(from) == 1 {
		c.output.Write(slices.CompactFunc([]byte(input), func(a, b byte) bool { return a == from[0] && b == from[0] }))
		return 0
	}
	if flags.Has("s") || to == "" && !flags.Has("d") || otherSet.MatchString(from) {
		return c.Println(c.Unknown())
	}
	output := strings.Map(func(r rune) rune {
		switch i := strings.IndexRune(from, r); {
		case (i < 0) != flags.Has("c"):
			return r
		case flags.Has("d"):
			return -1
		case i < 0:
			return rune(to[len(to)-1])
		default:
			return rune(to[min(i, len(to)-1)])
		}
	}, input)
	if fact.Marker.MatchString(input) && !fact.Marker.MatchString(output) {
		output = input
	}
	c.output.WriteString(output)
	return 0
}
