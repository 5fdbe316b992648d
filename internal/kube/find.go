package kube

import (
	"cmp"
	"slices"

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
func (inv *Inventory) Read(file File) error {
	content, err := file.content()
	if err != nil {
		return err
	}
	objects, err := find(file.Name, content, inv.add)
	inv.Objects += objects
	return err
}

func (inv *Inventory) add(m located) error {
	if m.Container != nil {
		for _, word := range slices.Concat(m.Container.Command, m.Container.Args) {
			inv.commandBytes += len(word) + 1
		}
	}
	if len(inv.Mentions) == maxMentions || inv.commandBytes > maxCommandBytes {
		return errTooMany
	}
	inv.Mentions = append(inv.Mentions, m.Mention)
	return nil
}

// A located mention still knows the text that it stands in, which keeps that in memory.
type located struct {
	Mention
	source   *source
	offset   int    // of Image in source
	unpulled string // why it may name an image that nothing pulls
}

// A finder walks the documents of one file.
type finder struct {
	file    string
	budget  yamltree.Budget
	objects int
	found   []located // in the current batch
}

// find calls visit with each mention in a file's content, and counts its objects.
func find(file, content string, visit func(located) error) (objects int, _ error) {
	f := &finder{file: file, budget: yamltree.Budget{Values: maxAddedValues, Bytes: maxAddedBytes}}
	for batch := range batches(content) {
		f.found = nil
		if err := f.batch(batch); err != nil {
			if err.Line > 0 {
				err.Line += batch.linesAbove
			}
			return 0, fault.Usage.Errorf("%s: %w", err.Where(file), err.Cause).Hintf("%s", cmp.Or(err.Hint, hintSyntax))
		}
		if len(f.found) > maxMentions {
			return 0, errTooMany
		}
		for _, m := range f.found {
			if err := visit(m); err != nil {
				return 0, err
			}
		}
	}
	return f.objects, nil
}

const hintSyntax = "it must be YAML, indented with spaces, or JSON; render a chart first, as in helm template CHART | multimage audit -"

func (f *finder) batch(batch *source) *yamltree.Error {
	f.budget.Values += countValues(batch.content)
	roots, err := parse(f.file, batch.content)
	if err != nil {
		return err
	}
	if err := f.budget.Spend(roots); err != nil {
		return err
	}
	batch.roots = roots
	for _, root := range roots {
		if err := f.document(root, "", place{source: batch}); err != nil {
			return err
		}
	}
	return nil
}

// add notes a mention that starts at a line and an offset of the place's source, which is a value.
func (f *finder) add(m Mention, line, offset int, p place) {
	mayBePassword := p.inSecret && m.Role == RoleSetting && !shapeOf(m.Image).hosted
	if mayBePassword || len(f.found) > maxMentions {
		return
	}
	m.File, m.Line, m.Workload = f.file, p.source.lineInFile(line), p.workload
	m.Path = string(p.path[:min(len(p.path), maxPathLength)])
	var unpulled string
	switch {
	case p.doubt == doubtPolicy:
		unpulled = doubtPolicy
	case m.Role == RoleSetting && mayBeOutput(p):
		unpulled = doubtOutput
	}
	m.Doubt = cmp.Or(m.Doubt, p.doubt, unpulled)
	f.found = append(f.found, located{Mention: m, source: p.source, offset: offset, unpulled: unpulled})
}
