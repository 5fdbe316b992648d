package kube

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/multimage-build/multimage/internal/text/yamltree"
)

// A jsonStream reads JSON into YAML's nodes, with their lines and columns.
type jsonStream struct {
	decoder *json.Decoder
	content string

	offset, line, column int // of the last token's start
}

func parseJSON(content string) ([]*yaml.Node, *yamltree.Error) {
	s := &jsonStream{decoder: json.NewDecoder(strings.NewReader(content)), content: content, line: 1, column: 1}
	s.decoder.UseNumber()
	var roots []*yaml.Node
	for strings.TrimLeft(content[s.decoder.InputOffset():], " \t\r\n") != "" {
		root, err := s.value(0)
		if err == nil && root.Kind == yaml.ScalarNode {
			err = errors.New("a document is neither an object nor an array")
		}
		if err != nil {
			return nil, &yamltree.Error{Line: s.line, Cause: err, Hint: "it must be valid JSON, with no comments"}
		}
		roots = append(roots, root)
	}
	return roots, nil
}

func (s *jsonStream) next() (json.Token, error) {
	rest := strings.TrimLeft(s.content[s.decoder.InputOffset():], " \t\r\n,:")
	start := len(s.content) - len(rest)
	for _, r := range s.content[s.offset:start] {
		s.column++
		if endsLine(r) {
			s.line++
			s.column = 1
		}
	}
	s.offset = start
	token, err := s.decoder.Token()
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return token, err
}

func (s *jsonStream) value(depth int) (*yaml.Node, error) {
	if depth > yamltree.MaxDepth {
		return nil, yamltree.ErrTooDeep
	}
	token, err := s.next()
	if err != nil {
		return nil, err
	}
	n := &yaml.Node{Kind: yaml.ScalarNode, Line: s.line, Column: s.column}
	switch token {
	case json.Delim('{'):
		n.Kind = yaml.MappingNode
	case json.Delim('['):
		n.Kind = yaml.SequenceNode
	case nil:
		n.Tag = yamltree.NullTag
		return n, nil
	default:
		n.Value = fmt.Sprint(token)
		return n, nil
	}
	for s.decoder.More() {
		child, err := s.value(depth + 1)
		if err != nil {
			return nil, err
		}
		n.Content = append(n.Content, child)
	}
	_, err = s.next()
	return n, err
}
