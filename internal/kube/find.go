package kube

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/text/yamltree"
)

// Limits on what is kept from all the files of one run.
const (
	maxMentions     = 100_000
	maxCommandBytes = 64 << 20
)

var errTooMany = fault.Usage.Errorf("there are more than the limit of %d containers and other mentions, or %d MiB of their commands",
	maxMentions, maxCommandBytes>>20).Hintf(HintSmaller)

// Read adds the mentions in one file.
func (inv *Inventory) Read(name string, r io.Reader) error {
	content, err := readText(name, r)
	if err != nil {
		return err
	}
	return newFinder(inv, name).read(content)
}

func newFinder(inv *Inventory, file string) *finder {
	return &finder{inventory: inv, file: file, budget: yamltree.Budget{Values: maxAddedValues, Bytes: maxAddedBytes}}
}

func (f *finder) read(content string) error {
	for content != "" && f.err == nil {
		var batch string
		batch, content = cutBatch(content)
		f.batch(batch)
		f.linesAbove += strings.Count(batch, "\n")
		f.bytesAbove += len(batch)
	}
	return f.err
}

// A finder walks one file. After its first error it adds nothing.
type finder struct {
	inventory *Inventory
	file      string
	budget    yamltree.Budget
	err       error

	linesAbove int // of the batch, from whose top nodes count their lines
	bytesAbove int

	replace Replacer     // nil unless the file is being rewritten
	edits   map[int]edit // by their starts
}

func (f *finder) batch(content string) {
	f.budget.Values += countValues(content)
	roots, err := parse(f.file, content)
	if err == nil {
		err = f.budget.Spend(roots)
	}
	if err != nil {
		f.refuse(err)
		return
	}
	top := place{source: &source{content: content, roots: roots}}
	for _, root := range roots {
		f.document(root, "", top)
	}
}

const hintSyntax = "it must be YAML, indented with spaces, or JSON; render a chart first, as in helm template CHART | multimage audit -"

func (f *finder) refuse(err *yamltree.Error) {
	if err.Line > 0 {
		err.Line += f.linesAbove
	}
	if f.err == nil {
		f.err = fault.Usage.Errorf("%s: %w", err.Where(f.file), err.Cause).Hintf("%s", cmp.Or(err.Hint, hintSyntax))
	}
}

// A place is where a value stands, with what it inherits from those around it.
type place struct {
	source   *source
	path     []byte
	workload Workload
	key      string // the nearest key above it, in lower case
	name     string // what it is called: its key, or the variable or flag whose value it is
	doubt    string // of every mention here
	pod      *pod   // the nearest settings for pods
	inSecret bool
	// custom means that something other than Kubernetes reads it first, and may
	// fill in a placeholder.
	custom bool
}

// A path is cut at this length. No place keeps its bytes while a sibling is
// read, so they can share them.
const maxPathLength = 1024

func (p place) below(key string) place {
	if len(p.path) > 0 {
		p.path = append(p.path, '.')
	}
	p.name = clip(key)
	p.path = append(p.path, p.name...)
	p.key = strings.ToLower(p.name)
	return p
}

func (p place) item(index int) place {
	p.path = fmt.Appendf(p.path, "[%d]", index)
	return p
}

// clip cuts text at a length that no valid name or image reference reaches.
func clip(s string) string {
	s = strings.TrimSpace(s)
	return strings.ToValidUTF8(s[:min(len(s), maxWordLength)], "")
}

// add notes a mention that starts at offset in the place's source, which is a value.
func (f *finder) add(m Mention, at position, offset int, p place) {
	inv := f.inventory
	if m.Container != nil {
		for _, word := range slices.Concat(m.Container.Command, m.Container.Args) {
			inv.commandBytes += len(word) + 1
		}
	}
	if len(inv.Mentions) == maxMentions || inv.commandBytes > maxCommandBytes {
		f.err = errTooMany
	}
	// What is not surely an image may be a password there.
	if f.err != nil || p.inSecret && m.Role == RoleSetting && !shapeOf(m.Image).hosted {
		return
	}
	at = p.source.inFile(at)
	m.File, m.Line, m.Column = f.file, f.linesAbove+at.line, at.column
	m.Path = string(p.path[:min(len(p.path), maxPathLength)])
	m.Workload = p.workload
	m.Indirect = m.Indirect || p.source.encoded
	m.Doubt = cmp.Or(m.Doubt, p.doubt)
	if m.Doubt == "" && m.Role == RoleSetting && mayBeOutput(p) {
		m.Doubt = doubtOutput
	}
	inv.Mentions = append(inv.Mentions, m)
	if f.replace != nil {
		f.err = f.offer(m, offset, p)
	}
}
