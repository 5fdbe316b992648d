package kube

import (
	"encoding/base64"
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
	if f.wholeValue(p) || !strings.ContainsAny(inner.content, ":/=") || f.embedded(p) {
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
		f.add(m, 1, offset, p)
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
