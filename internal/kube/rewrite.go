package kube

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/text"
	"github.com/multimage-build/multimage/internal/text/yamltree"
)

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
	content, err := file.content()
	if err != nil {
		return file, err
	}
	edits := map[int]edit{} // by their starts, since aliases lead to one place
	_, err = find(file.Name, content, func(m located) error {
		reference, err := replace(m.Mention)
		if err != nil || reference == m.Image {
			return err
		}
		at, err := m.span()
		edits[at.start] = edit{at, reference}
		return err
	})
	if err != nil {
		return file, err
	}
	written, encode := asUTF8(file.Data)
	var out bytes.Buffer
	out.Grow(len(written))
	cursor, copied := fileCursor{written: written, read: content}, 0
	for _, start := range slices.Sorted(maps.Keys(edits)) {
		e := edits[start]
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

// span returns where the mention is written in the file's content, if it can be replaced there.
func (m located) span() (span, error) {
	if why, mend := m.obstacle(); why != "" {
		return span{}, fault.Usage.Errorf("%s: %s cannot be rewritten: %s", m.Where(), m.Image, why).Hintf("%s", mend)
	}
	at, found := m.source.spanInFile(span{m.offset, m.offset + len(m.Image)})
	if !found {
		return span{}, fault.Usage.Errorf("%s: %s cannot be found in the text of the file", m.Where(), m.Image).Hintf(hintWhole)
	}
	return at, nil
}

const hintWhole = "write the whole reference as one plain value, as in image: NAME"

// obstacle says why a mention cannot be replaced where it stands, or returns "".
func (m located) obstacle() (why, mend string) {
	switch {
	case m.source.encoded:
		return "it is in base64", "give it under stringData"
	case m.inParts:
		return "its name and its tag are values of their own", hintWhole + "; of a chart or a kustomization, render the output"
	case m.unpulled != "":
		return m.unpulled, "keep that document out of what is rendered"
	case m.Doubt == doubtInText && !shapeOf(m.Image).tagged && !strings.HasPrefix(m.Image, KoPrefix):
		return "it is in a script or a template, which may add a tag", "give it a tag there"
	case !strings.ContainsAny(m.Image, ":/") && m.source.outer.servesOtherKeys(m.source.holder):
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
