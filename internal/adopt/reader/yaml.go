package reader

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/multimage-build/multimage/internal/adopt/dryrun"
	"github.com/multimage-build/multimage/internal/adopt/fact"
	"github.com/multimage-build/multimage/internal/text/yamltree"
)

// A node is a value in a YAML file. The zero node is one that is absent.
type node struct {
	*yaml.Node
	file string
}

// load reads a YAML file. One that cannot be read is a gap, and an absent node.
func load(m *dryrun.Machine, p dryrun.Place, name string) node {
	return append(loadAll(m, p, name), node{})[0]
}

// loadAll returns each document of a file.
func loadAll(m *dryrun.Machine, p dryrun.Place, name string) (documents []node) {
	file, found := p.Disk.Read(p.Abs(name))
	if !found {
		return nil
	}
	name = m.Rel(p.Real(name))
	if unknown, ok := m.Unknowns.In(file.Text); ok && fact.IsMarker(strings.TrimSpace(file.Text)) {
		m.Gapf(unknown.At, "%s comes from %s; assumed that it sets nothing", name, unknown.What)
	}
	roots, err := yamltree.Parse(file.Text)
	if err == nil {
		budget := yamltree.Budget{Values: 200_000, Bytes: 16 << 20}
		err = budget.Spend(roots)
	}
	if err != nil {
		m.Gapf(fact.Origin{File: name, Line: err.Line}, "the file cannot be read (%v); assumed that it has no part in the image", err.Cause)
		return nil
	}
	for _, root := range roots {
		documents = append(documents, node{root, name})
	}
	return documents
}

// parseDocument reads JSON or YAML that a step makes, and reports whether it is one document.
func parseDocument(text string) (node, bool) {
	roots, err := yamltree.Parse(text)
	budget := yamltree.Budget{Values: 10_000, Bytes: 1 << 20}
	if err != nil || len(roots) != 1 || budget.Spend(roots) != nil {
		return node{}, false
	}
	return node{Node: roots[0]}, true
}

func (n node) exists() bool { return n.Node != nil }

func (n node) origin() fact.Origin {
	if !n.exists() {
		return fact.Origin{File: n.file}
	}
	return fact.Origin{File: n.file, Line: n.Line}
}

// textOrigin returns where a scalar's text begins.
func (n node) textOrigin() fact.Origin {
	at := n.origin()
	if n.exists() && n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
		at.Line++
	}
	return at
}

// at returns the value at the end of a path of keys.
func (n node) at(keys ...string) node {
	for _, key := range keys {
		var value *yaml.Node
		for _, pair := range n.pairs() {
			if pair.name == key {
				value = pair.Node
			}
		}
		n.Node = value
	}
	return n
}

type pair struct {
	name string
	node
}

func (n node) pairs() (pairs []pair) {
	if n.exists() && yamltree.Is(n.Node, yaml.MappingNode) {
		for _, p := range yamltree.Pairs(n.Node) {
			pairs = append(pairs, pair{p.Name(), node{yamltree.Follow(p.Value), n.file}})
		}
	}
	return pairs
}

// items returns those of a list. Any other value is a list of one.
func (n node) items() (items []node) {
	if !n.exists() || yamltree.IsNull(n.Node) {
		return nil
	}
	if !yamltree.Is(n.Node, yaml.SequenceNode) {
		return []node{n}
	}
	for _, item := range yamltree.Items(n.Node) {
		items = append(items, node{yamltree.Follow(item), n.file})
	}
	return items
}

func (n node) text() string {
	if !n.exists() || yamltree.IsNull(n.Node) {
		return ""
	}
	if n.ShortTag() == "!!bool" {
		return strings.ToLower(n.Value)
	}
	return n.Value
}

// texts returns the text of each item, or else the defaults.
func (n node) texts(defaults ...string) (texts []string) {
	for _, item := range n.items() {
		texts = append(texts, item.text())
	}
	if texts == nil {
		return defaults
	}
	return texts
}

// or returns n if it is there, and otherwise other.
func (n node) or(other node) node {
	if n.exists() {
		return n
	}
	return other
}

// over is like or, but of two mappings it keeps the keys that only the other has.
func (n node) over(other node) node {
	if n.pairs() == nil || other.pairs() == nil {
		return n.or(other)
	}
	merged := *n.Node
	merged.Content = slices.Clone(n.Content)
	for _, p := range other.pairs() {
		if !n.at(p.name).exists() {
			merged.Content = append(merged.Content, scalar(p.name, n).Node, p.Node)
		}
	}
	return node{&merged, n.file}
}

// scalar returns a default as if it were written where near is.
func scalar(text string, near node) node {
	return node{&yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text, Line: near.origin().Line}, near.file}
}
