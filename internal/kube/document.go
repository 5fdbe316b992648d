package kube

import (
	"errors"
	"fmt"
	"iter"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/multimage-build/multimage/internal/text"
	"github.com/multimage-build/multimage/internal/text/yamltree"
)

const (
	maxFileSize = 64 << 20
	maxValues   = 1_000_000 // in one batch, so in any one document
	batchSize   = 64 << 10

	// What aliases and embedded documents may add to a file.
	maxAddedValues = 3 * maxValues
	maxAddedBytes  = 2 * maxFileSize
)

// HintSmaller is the mend for input that is past a limit.
const HintSmaller = "give it in parts, such as one namespace or one chart at a time"

// tidy gives lines one ending. Files joined with cat have several byte-order marks.
var tidy = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "")

// content returns the YAML or JSON in a file, each line where it was.
func (file File) content() (string, error) {
	return withoutHelmMessages(file.Name, tidy.Replace(strings.ToValidUTF8(string(text.Decode(file.Data)), "\ufffd")))
}

// batches cuts content between documents, so that a long file is never in memory as nodes all at once.
func batches(content string) iter.Seq[*source] {
	return func(yield func(*source) bool) {
		for lines, start := 0, 0; start < len(content); {
			batch := firstBatch(content[start:])
			if !yield(&source{content: batch, linesAbove: lines, bytesAbove: start}) {
				return
			}
			lines += strings.Count(batch, "\n")
			start += len(batch)
		}
	}
}

var documentStart = regexp.MustCompile(`(?m)^(%.*\n)*---([ \t]|$)`)

func firstBatch(content string) string {
	lineLength := strings.IndexByte(content[min(batchSize, len(content)):], '\n')
	if lineLength < 0 {
		return content
	}
	from := batchSize + lineLength + 1
	match := documentStart.FindStringIndex(content[from:])
	if match == nil {
		return content
	}
	return content[:from+match[0]]
}

// countValues counts the punctuation that brings a value or a comment with it.
// The YAML parser has no limit of its own, and takes hundreds of bytes for each.
func countValues(content string) (n int) {
	for i := range len(content) {
		switch content[i] {
		case ':', ',', '[', '{', '?', '#':
			n++
		case '-':
			if i+1 < len(content) && (content[i+1] <= ' ' || content[i+1] > '~') {
				n++
			}
		}
	}
	return n
}

var jsonStart = regexp.MustCompile(`^[\[\s]*\{\s*["/]`)

// parse tries JSON first, as kubectl does. YAML refuses some JSON: escaped
// surrogate pairs, and objects that follow one another.
func parse(name, content string) ([]*yaml.Node, *yamltree.Error) {
	if countValues(content) > maxValues {
		return nil, &yamltree.Error{Cause: fmt.Errorf("a document has more than the limit of %d values", maxValues), Hint: HintSmaller}
	}
	roots, jsonErr := parseJSON(content)
	if jsonErr == nil {
		return roots, nil
	}
	roots, yamlErr := yamltree.Parse(content)
	if yamlErr == nil {
		return roots, nil
	}
	startsAsJSON := jsonStart.MatchString(content) && !strings.Contains(content, "\n---")
	if startsAsJSON || strings.HasSuffix(strings.ToLower(name), ".json") || errors.Is(jsonErr.Cause, yamltree.ErrTooDeep) {
		return nil, jsonErr
	}
	return nil, yamlErr
}
