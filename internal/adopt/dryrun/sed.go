package dryrun

import (
	"regexp"
	"strings"

	"github.com/multimage-build/multimage/internal/adopt/fact"
)

// A sedCommand is s, d or p, for the lines that its address matches.
type sedCommand struct {
	address, pattern *regexp.Regexp
	verb             byte
	replacement      string
	flags            string
}

func (c *Call) sed() int {
	flags := ShortFlags(c.Args[1:], "e")
	scripts, files := flags.All("e", "expression"), flags.Words
	if scripts == nil && len(files) > 0 {
		scripts, files = files[:1], files[1:]
	}
	commands, understood := parseSed(strings.Join(scripts, "\n"), flags.Has("E", "r"))
	if !understood && strings.Contains(strings.Join(scripts, ""), "FROM --platform=") { // it only says where a stage runs
		commands, understood = nil, true
	}
	edit := func(line string) []string { return applySed(commands, line, flags.Has("n")) }
	if !flags.Has("i", "in-place") {
		if understood {
			return c.mapLines(files, edit)
		}
		return c.Println(c.Unknown())
	}
	for _, name := range files {
		file, found := c.Disk.Read(c.Abs(name))
		if !found {
			continue
		}
		c.mapLines([]string{name}, edit)
		if !understood {
			c.output.Reset()
			c.Println(c.Unknown())
		}
		c.Disk.Write(c.Abs(name), fact.File{Text: c.output.String(), Source: file.Source, Edited: true})
		c.output.Reset()
	}
	return 0
}

func parseSed(text string, extended bool) (commands []sedCommand, understood bool) {
	for {
		text = strings.TrimLeft(text, "; \t\n")
		if text == "" {
			return commands, true
		}
		var command sedCommand
		var address, pattern string
		if text[0] == '/' {
			address, text = cutAt(text[1:], '/')
			text = strings.TrimLeft(text, " ")
		}
		if text == "" || !strings.ContainsAny(text[:1], "sdp") || text == "s" {
			return nil, false
		}
		command.verb, text = text[0], text[1:]
		if command.verb == 's' {
			delimiter := text[0]
			pattern, text = cutAt(text[1:], delimiter)
			command.replacement, text = cutAt(text, delimiter)
			rest := strings.TrimLeft(text, "gp")
			command.flags, text = text[:len(text)-len(rest)], rest
		}
		var addressErr, patternErr error
		command.address, addressErr = compilePattern(address, extended)
		command.pattern, patternErr = compilePattern(pattern, extended)
		if addressErr != nil || patternErr != nil {
			return nil, false
		}
		commands = append(commands, command)
	}
}

// cutAt splits text at the first delimiter that has no backslash before it.
func cutAt(text string, delimiter byte) (before, after string) {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case delimiter:
			return text[:i], text[i+1:]
		}
	}
	return text, ""
}

var sedReference = regexp.MustCompile(`\\.|&|\$`)

func applySed(commands []sedCommand, line string, quiet bool) (printed []string) {
	for _, command := range commands {
		if !command.address.MatchString(line) || !command.pattern.MatchString(line) {
			continue
		}
		switch command.verb {
		case 'd':
			return printed
		case 's':
			line = command.substitute(line)
		}
		if command.verb == 'p' || strings.Contains(command.flags, "p") {
			printed = append(printed, line)
		}
	}
	if quiet {
		return printed
	}
	return append(printed, line)
}

func (s sedCommand) substitute(line string) string {
	template := sedReference.ReplaceAllStringFunc(s.replacement, func(reference string) string {
		switch last := reference[len(reference)-1:]; {
		case reference == "&":
			return "${0}"
		case reference == `\n`:
			return "\n"
		case last == "$":
			return "$$"
		case strings.Contains(digits, last):
			return "${" + last + "}"
		default:
			return last
		}
	})
	if strings.Contains(s.flags, "g") {
		return s.pattern.ReplaceAllString(line, template)
	}
	at := s.pattern.FindStringSubmatchIndex(line)
	return line[:at[0]] + string(s.pattern.ExpandString(nil, template, line, at)) + line[at[1]:]
}
