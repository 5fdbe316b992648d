package kube

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/text"
	"github.com/multimage-build/multimage/internal/text/yamltree"
)

// Where names the file, the line and the place in the document.
func (m Mention) Where() string { return fmt.Sprintf("%s:%d (%s)", m.File, m.Line, m.Path) }

// A Replacer returns the reference that a mention is to have. Its own Image leaves it alone.
type Replacer func(Mention) (string, error)

// An edit puts text in the place of a span.
type edit struct {
	span
	text string
}

// Rewrite returns the file with the references that replace gives, and every other
// byte as it was. It fails if a mention that is to change cannot.
func (file File) Rewrite(replace Replacer) (File, error) {
	written, encode := asUTF8(file.Data)
	content, err := readText(file.Name, strings.NewReader(written))
	if err != nil {
		return file, err
	}
	f := newFinder(&Inventory{}, file.Name)
	f.replace, f.edits = replace, map[int]edit{}
	if err := f.read(content); err != nil {
		return file, err
	}
	var out bytes.Buffer
	out.Grow(len(written))
	cursor, copied := fileCursor{written: written, read: content}, 0
	for _, start := range slices.Sorted(maps.Keys(f.edits)) {
		e := f.edits[start]
		at := cursor.find(e.span)
		out.WriteString(written[copied:at.start])
		out.WriteString(e.text)
		copied = at.end
	}
	out.WriteString(written[copied:])
	data, err := encode(out.Bytes())
	return File{Name: file.Name, Data: data}, err
}

// asUTF8 returns data as UTF-8, and the way back.
func asUTF8(data []byte) (written string, encode func([]byte) ([]byte, error)) {
	switch {
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}):
		return string(text.Decode(data)), unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}):
		return string(text.Decode(data)), unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().Bytes
	}
	return string(data), func(same []byte) ([]byte, error) { return same, nil }
}

// offer asks what a mention is to become. It starts at offset in the place's source.
func (f *finder) offer(m Mention, offset int, p place) error {
	reference, err := f.replace(m)
	if err != nil || reference == m.Image {
		return err
	}
	if why, mend := obstacle(m, p); why != "" {
		return fault.Usage.Errorf("%s: %s cannot be rewritten: %s", m.Where(), m.Image, why).Hintf("%s", mend)
	}
	at, found := p.source.spanInBatch(span{offset, offset + len(m.Image)})
	if !found {
		return fault.Usage.Errorf("%s: %s cannot be found in the text of the file", m.Where(), m.Image).Hintf(hintWhole)
	}
	at = span{f.bytesAbove + at.start, f.bytesAbove + at.end}
	f.edits[at.start] = edit{at, reference} // aliases lead to one place
	return nil
}

const hintWhole = "write the whole reference as one plain value, as in image: NAME"

// obstacle says why a mention cannot be replaced where it stands, or returns "".
func obstacle(m Mention, p place) (why, mend string) {
	const hintApart = "keep that document out of what is rendered"
	switch {
	case p.source.encoded:
		return "it is in base64", "give it under stringData"
	case m.Indirect || m.partial:
		return "its name and its tag are values of their own", hintWhole + "; of a chart or a kustomization, render the output"
	case p.doubt == doubtPolicy:
		return doubtPolicy, hintApart
	case m.Role == RoleSetting && mayBeOutput(p):
		return doubtOutput, hintApart
	case m.Doubt == doubtInText && !shapeOf(m.Image).tagged && !strings.HasPrefix(m.Image, "ko://"):
		return "it is in a script or a template, which may add a tag", "give it a tag there"
	case !strings.ContainsAny(m.Image, ":/") && p.source.outer.servesOtherKeys(p.source.holder):
		return "an anchor shares it with a value that is no image", "write the name out in place of the alias"
	}
	return "", ""
}

// servesOtherKeys reports whether a scalar has an anchor, and stands anywhere but under a key that says image.
func (s *source) servesOtherKeys(scalar *yaml.Node) bool {
	if scalar.Anchor == "" {
		return false
	}
	if s.shared == nil {
		s.shared = map[*yaml.Node]bool{}
		for _, root := range s.roots {
			s.noteShared(root)
		}
	}
	return s.shared[scalar]
}

func (s *source) noteShared(n *yaml.Node) {
	for i, child := range n.Content {
		value := yamltree.Follow(child)
		isValue := n.Kind == yaml.MappingNode && i%2 == 1
		if value.Anchor != "" && (!isValue || !namesImage(nameOfValue(n, i))) {
			s.shared[value] = true
		}
		s.noteShared(child)
	}
}

// nameOfValue returns the key of the value at i in a mapping, or the name of the variable whose value it is.
func nameOfValue(mapping *yaml.Node, i int) string {
	if key := mapping.Content[i-1].Value; key != "value" {
		return key
	}
	return yamltree.FieldsOf(mapping).Text("name")
}
