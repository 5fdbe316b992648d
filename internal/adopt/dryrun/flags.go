package dryrun

import (
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/config"
)

// Flags is a command line, split into its flags and its other words.
type Flags struct {
	List  []Flag
	Words []string
}

// A Flag has its name without dashes, and "" as its value if it has none.
type Flag struct{ Name, Value string }

// ParseFlags reads flags wherever they stand. Those named in valued take a value.
func ParseFlags(args []string, valued string) Flags {
	return parseFlags(args, named(valued), false)
}

// leadingFlags is ParseFlags for a command whose flags end at its first other word.
func leadingFlags(args []string, valued string) Flags { return parseFlags(args, named(valued), true) }

func named(names string) func(string) bool {
	list := strings.Fields(names)
	return func(name string) bool { return slices.Contains(list, name) }
}

func parseFlags(args []string, takesValue func(string) bool, leading bool) (f Flags) {
	for i := 0; i < len(args); i++ {
		word := args[i]
		isFlag := len(word) > 1 && word[0] == '-'
		switch {
		case word == "--":
			f.Words = append(f.Words, args[i+1:]...)
			return f
		case !isFlag && leading:
			f.Words = args[i:]
			return f
		case !isFlag:
			f.Words = append(f.Words, word)
			continue
		}
		name, value, hasValue := strings.Cut(strings.TrimLeft(word, "-"), "=")
		if takesValue(name) && !hasValue && i+1 < len(args) {
			i++
			value = args[i]
		}
		f.List = append(f.List, Flag{name, value})
	}
	return f
}

// ShortFlags is ParseFlags for a command that joins its letters, as in -nE and -d. or -f1.
func ShortFlags(args []string, valued string) Flags {
	var apart []string
	for i := 0; i < len(args); i++ {
		word := args[i]
		if len(word) < 2 || word[0] != '-' || word[1] == '-' {
			apart = append(apart, word)
			continue
		}
		for at, letter := range word[1:] {
			apart = append(apart, "-"+string(letter))
			if !named(valued)(string(letter)) {
				continue
			}
			if at+2 < len(word) {
				apart = append(apart, word[at+2:])
			} else if i+1 < len(args) {
				i++
				apart = append(apart, args[i])
			}
			break
		}
	}
	return ParseFlags(apart, valued)
}

// All returns the value of each flag that has one of the names.
func (f Flags) All(names ...string) (values []string) {
	for _, flag := range f.List {
		if slices.Contains(names, flag.Name) {
			values = append(values, flag.Value)
		}
	}
	return values
}

// Last returns the value of the last flag that has one of the names, or "".
func (f Flags) Last(names ...string) string {
	values := f.All(names...)
	if len(values) == 0 {
		return ""
	}
	return values[len(values)-1]
}

// Has reports whether such a flag is given, and not as false.
func (f Flags) Has(names ...string) bool {
	return f.All(names...) != nil && f.Last(names...) != "false"
}

// Split returns the items of lists that have commas, spaces or line ends between them. With none, it returns nil.
func Split(lists ...string) (items []string) {
	for _, list := range lists {
		items = append(items, config.Words(list)...)
	}
	return items
}
