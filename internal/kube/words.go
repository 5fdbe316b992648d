package kube

import (
	"iter"
	"strings"
)

// separators end a word in a script, a list or a file of settings.
const separators = " \t\r\n\"'`,;=<>()[]{}|\\"

// A word is part of some text.
type word struct {
	text         string
	after        string // the word before it, by which it is called
	line, offset int
	endsLine     bool
}

func wordsIn(content string) iter.Seq[word] {
	return func(yield func(word) bool) {
		line, previous := 1, ""
		for rest := content; rest != ""; {
			end := strings.IndexAny(rest, separators)
			if end < 0 {
				end = len(rest)
			}
			if end > 0 && end <= maxWordLength {
				next := strings.TrimLeft(rest[end:], `"' `)
				w := word{text: strings.TrimRight(rest[:end], ".:"), after: previous, line: line, offset: len(content) - len(rest)}
				w.endsLine = next == "" || next[0] == '\n'
				if !yield(w) {
					return
				}
				previous = rest[:end]
			}
			if strings.HasPrefix(rest[end:], "\n") {
				line++
			}
			rest = rest[min(end+1, len(rest)):]
		}
	}
}

// words searches text that has no known form.
func (f *finder) words(p place) {
	listsImages := namesImage(p.name) // as in IMAGES: "1.0=REF,2.0=REF"
	for w := range wordsIn(p.source.content) {
		doubt, ok := judgeWord(w.after, w.text, false)
		switch {
		case listsImages && strings.Contains(w.text, ":") && shapeOf(w.text).telling:
			doubt, ok = settingDoubt(p.name+" "+w.after, w.text), true
		case !ok && w.after == "image:" && w.endsLine && shapeOf(w.text).valid && !notAName.MatchString(w.text):
			doubt, ok = doubtInText, true
		}
		if ok {
			f.add(Mention{Image: w.text, Doubt: doubt, Role: RoleSetting}, w.line, w.offset, p)
		}
	}
}
