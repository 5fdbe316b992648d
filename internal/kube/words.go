package kube

import (
	"iter"
	"regexp"
	"strings"
)

// separators end a word in a script, a list or a file of settings.
const separators = " \t\r\n\"'`,;=<>()[]{}|\\"

// A word is part of some text.
type word struct {
	text         string
	line, offset int
	after        string // the word before it, by which it is called
	gap          string // what stands between the two
	rest         string // of the text
}

func wordsIn(content string) iter.Seq[word] {
	return func(yield func(word) bool) {
		var last word
		for line, offset := 1, 0; offset < len(content); offset++ {
			length := strings.IndexAny(content[offset:], separators)
			if length < 0 {
				length = len(content) - offset
			}
			text, _, _ := strings.Cut(content[offset:offset+length], ":$") // a variable gives the tag
			text = strings.TrimRight(text, ".:")
			if text != "" && length <= maxWordLength {
				gap := content[last.offset+len(last.text) : offset]
				last = word{text: text, line: line, offset: offset, after: last.text, gap: gap, rest: content[offset+length:]}
				if !yield(last) {
					return
				}
			}
			offset += length
			if strings.HasPrefix(content[offset:], "\n") {
				line++
			}
		}
	}
}

var (
	equalsSign = regexp.MustCompile(`^(=["']?| += +["'])$`)
	colon      = regexp.MustCompile(`^["']?: *["']?$`)
	valueEnd   = regexp.MustCompile(`^["', ]*(\r?\n|}|$)`)
)

// isAssigned reports whether the word is the value of the one before it, and not prose that follows it.
func (w word) isAssigned() bool {
	return equalsSign.MatchString(w.gap) || colon.MatchString(w.gap) && valueEnd.MatchString(w.rest)
}

// words searches text that has no known form.
func (f *finder) words(p place) {
	listsImages := namesImage(p.name) // as in IMAGES: "1.0=REF,2.0=REF"
	for w := range wordsIn(p.source.content) {
		doubt, ok := judgeWord(w.after, w.text, false)
		switch {
		case listsImages && strings.Contains(w.text, ":") && shapeOf(w.text).telling:
			doubt, ok = settingDoubt(p.name+" "+w.after, w.text), true
		case !ok && namesImage(w.after) && w.isAssigned() && shapeOf(w.text).valid && !notAName.MatchString(w.text):
			doubt, ok = doubtInText, true
		}
		if ok {
			f.add(Mention{Image: w.text, Doubt: doubt, Role: RoleSetting}, w.line, w.offset, p)
		}
	}
}
