package adopt

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/multimage-build/multimage/internal/config"
)

// encode returns part of a config.File as YAML, or nil if it says nothing. An
// empty list that is not nil says "none".
func encode(v reflect.Value) *yaml.Node {
	if !v.IsValid() {
		return nil
	}
	if t, ok := reflect.TypeAssert[config.Text](v); ok {
		return scalar(t.Value)
	}
	node := &yaml.Node{Kind: yaml.MappingNode}
	switch v.Kind() {
	case reflect.Pointer:
		return encode(v.Elem())
	case reflect.Slice:
		node.Kind, node.Style = yaml.SequenceNode, yaml.FlowStyle
		for _, item := range v.Seq2() {
			node.Content = append(node.Content, encode(item))
			if item.Type() != reflect.TypeFor[config.Text]() || len(node.Content[len(node.Content)-1].Value) > 60 {
				node.Style = 0
			}
		}
		return node
	case reflect.Map:
		keys := v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return cmp.Compare(a.String(), b.String()) })
		for _, key := range keys {
			node.Content = append(node.Content, scalar(key.String()), encode(v.MapIndex(key)))
		}
	default:
		for field, value := range v.Fields() {
			if value.IsZero() {
				continue
			}
			if field.Tag.Get("short") == "only" {
				return encode(value)
			}
			if child := encode(value); child != nil {
				node.Content = append(node.Content, scalar(field.Tag.Get("key")), child)
			}
		}
	}
	if len(node.Content) == 0 {
		return nil
	}
	return node
}

func scalar(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: strings.ToValidUTF8(text, "\uFFFD")}
	if text == "<<" || strings.ContainsAny(text, "\n\t") {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}

func format(node *yaml.Node) string {
	var b strings.Builder
	if node != nil {
		encoder := yaml.NewEncoder(&b)
		encoder.SetIndent(2)
		_ = encoder.Encode(node) // it holds only valid text
	}
	return b.String()
}
