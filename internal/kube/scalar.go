package kube

import (
	"encoding/base64"
	"iter"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// Documents inside the text of others are parsed this deep, and below that
// searched word by word.
const maxEmbedding = 3

// scalar reads a value: an image, a flag with one, a document, or any text.
func (f *finder) scalar(n *yaml.Node, p place) {
	inner := p.source.valueOf(n)
	if p.inSecret && !inner.encoded {
		if data, err := base64.StdEncoding.DecodeString(inner.content); err == nil && utf8.Valid(data) {
			inner.content, inner.encoded = string(data), true
		}
	}
	p.source = inner
	if f.wholeValue(p) || !strings.ContainsAny(inner.content, ":/") || f.embedded(p) {
		return
	}
	f.words(p)
}

var assignment = regexp.MustCompile(`^([\w.-]+)=`)

// wholeValue reads a value that is one word, or NAME=WORD.
func (f *finder) wholeValue(p place) bool {
	word := strings.TrimSpace(p.source.content)
	if len(word) > maxWordLength || strings.Contains(word, "\n") {
		return false
	}
	if match := assignment.FindStringSubmatch(word); match != nil {
		p.name, word = match[1], word[len(match[0]):]
	}
	doubt, ok := judgeWord(p.name, word, true)
	if ok {
		offset := strings.LastIndex(p.source.content, word)
		m := Mention{Image: word, Doubt: doubt, Role: RoleSetting, Placement: p.pod.placementOfField(p)}
		f.add(m, position{1, offset + 1}, offset, p)
	}
	return ok
}

// embedded reads a value that holds YAML or JSON, and reports whether it does.
func (f *finder) embedded(p place) bool {
	content := strings.TrimSpace(p.source.content)
	isDocument := strings.Contains(content, ": ") || strings.Contains(content, ":\n") || strings.Contains(content, `":`)
	if !isDocument || p.source.depth > maxEmbedding || strings.HasPrefix(content, "#!") || slices.Contains(scriptKeys, p.key) {
		return false
	}
	roots, err := parse("", p.source.content)
	if err != nil || slices.ContainsFunc(roots, isNotData) || f.budget.Spend(roots) != nil {
		return false
	}
	p.source.roots = roots
	p.custom, p.pod = true, nil
	p.name, p.key = "", ""
	for _, root := range roots {
		f.value(root, p)
	}
	return true
}

// scriptKeys hold programs, which may happen to parse as YAML.
var scriptKeys = []string{"script", "source"}

// isNotData finds text that only parses as YAML by chance. Its keys are whole
// phrases, in which an image would be missed, or it is a template.
func isNotData(n *yaml.Node) bool {
	if n.Kind != yaml.MappingNode {
		return n.Kind != yaml.SequenceNode
	}
	return hasOddKey(n)
}

func hasOddKey(n *yaml.Node) bool {
	for i, child := range n.Content {
		isKey := n.Kind == yaml.MappingNode && i%2 == 0
		if isKey && (child.Kind != yaml.ScalarNode || child.Style == 0 && strings.ContainsAny(child.Value, "= ")) || hasOddKey(child) {
			return true
		}
	}
	return false
}

// separators end a word in a script, a list or a file of settings.
const separators = " \t\r\n\"'`,;=<>()[]{}|\\"

// A word is part of some text.
type word struct {
	text     string
	after    string // the word before it, by which it is called
	at       position
	offset   int
	endsLine bool
}

func wordsIn(content string) iter.Seq[word] {
	return func(yield func(word) bool) {
		at, previous := position{1, 1}, ""
		for rest := content; rest != ""; {
			end := strings.IndexAny(rest, separators)
			if end < 0 {
				end = len(rest)
			}
			if end > 0 && end <= maxWordLength {
				next := strings.TrimLeft(rest[end:], `"' `)
				w := word{text: strings.TrimRight(rest[:end], ".:"), after: previous, at: at, offset: len(content) - len(rest)}
				w.endsLine = next == "" || next[0] == '\n'
				if !yield(w) {
					return
				}
				previous = rest[:end]
			}
			at.column += utf8.RuneCountInString(rest[:end]) + 1
			if strings.HasPrefix(rest[end:], "\n") {
				at = position{at.line + 1, 1}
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
			f.add(Mention{Image: w.text, Doubt: doubt, Role: RoleSetting}, w.at, w.offset, p)
		}
	}
}
