package config

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/oci/platform"
	"github.com/multimage-build/multimage/internal/text"
	"github.com/multimage-build/multimage/internal/text/yamltree"
)

const (
	maxFileSize = 1 << 20
	maxValues   = 20_000 // in one file, counting an alias's content each time it is used
)

// ReadText returns a file of the project as UTF-8, or refuses one that is too
// large to have been written by hand.
func ReadText(root, name string) (string, error) {
	f, err := os.Open(filepath.Join(root, name))
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := oci.ReadAtMost(f, maxFileSize, name)
	if err != nil {
		return "", fault.Usage.Errorf("%w", err).Hintf("check that %s is the file that you meant", name)
	}
	return string(text.Decode(data)), nil
}

// A document is a parsed YAML file.
type document struct {
	name    string
	root    *yaml.Node // nil if the file is empty
	defined bool       // by a program, so there is no such file
}

func (d document) origin() Origin {
	if d.defined {
		return Origin{Other: d.name}
	}
	return Origin{File: d.name}
}

func parseDocument(name, content string) (document, error) {
	doc := document{name: name}
	roots, err := yamltree.Parse(content)
	if err == nil {
		budget := yamltree.Budget{Values: maxValues, Bytes: maxFileSize}
		err = budget.Spend(roots)
	}
	switch {
	case err != nil:
		const hintSyntax = "the file must be YAML in UTF-8: indent with spaces, and quote a value that has ${...} inside [ ] or { }"
		return doc, fault.Usage.Errorf("%s: %w", err.Where(name), err.Cause).Hintf("%s", cmp.Or(err.Hint, hintSyntax))
	case len(roots) > 1:
		return doc, doc.at(roots[1]).Errorf("a second YAML document starts here").
			Hintf("describe each image in a folder of its own under images/")
	case len(roots) == 1:
		doc.root = roots[0]
	}
	return doc, nil
}

func (d document) at(n *yaml.Node) Text {
	origin := d.origin()
	origin.Line, origin.Column = n.Line, n.Column
	return Text{Value: n.Value, Origin: origin}
}

// decodeOver sets in file the keys that the document has. Mappings add to what
// is there; lists, base, version and sign replace it; null removes it.
func (d document) decodeOver(file *File) error {
	if d.root == nil {
		return nil
	}
	// What this file says of the base or a variable beats what the defaults say, even of one architecture.
	keys := yamltree.FieldsOf(d.root)
	if keys.At("base") != nil {
		file.ArchBase = nil
	}
	for _, variable := range yamltree.Pairs(keys.At("build", "env")) {
		for _, env := range file.Build.ArchEnv {
			delete(env, variable.Name())
		}
	}
	return d.value(d.root, reflect.ValueOf(file).Elem(), "the file")
}

// replacedWhole are the mappings that each stand for one choice, so that half of one means nothing.
var replacedWhole = []reflect.Type{
	reflect.TypeFor[BaseKeys[Text]](), reflect.TypeFor[VersionKeys[Text]](), reflect.TypeFor[SignKeys[Text]](),
}

func (d document) value(n *yaml.Node, v reflect.Value, key string) error {
	n = yamltree.Follow(n)
	switch {
	case yamltree.IsNull(n):
		v.SetZero()
		return nil
	case v.Type() == reflect.TypeFor[Text]():
		if n.Kind != yaml.ScalarNode {
			return d.at(n).Errorf("%s takes one value, not a list or a mapping", key).Hintf("if this is meant as text, put it in quotes")
		}
		if strings.ContainsRune(n.Value, 0) {
			return d.at(n).Errorf("%s holds a NUL character", key).Hintf("remove it")
		}
		v.Set(reflect.ValueOf(d.at(n)))
		return nil
	case v.Kind() == reflect.Pointer:
		if v.IsNil() || slices.Contains(replacedWhole, v.Type().Elem()) {
			v.Set(reflect.New(v.Type().Elem()))
		}
		return d.value(n, v.Elem(), key)
	case v.Kind() == reflect.Slice:
		return d.list(n, v, key)
	case v.Kind() == reflect.Map:
		return d.mapping(n, v, key)
	}
	return d.fields(n, v, key)
}

// neverSplit are the lists in which a lone value with spaces was meant as several items.
var neverSplit = []string{"entrypoint", "cmd", "args", "ports", "volumes", "exclude", "attest", "extraTags", "floatingTags"}

// list reads a sequence. Anything else is a list of one.
func (d document) list(n *yaml.Node, v reflect.Value, key string) error {
	items := n.Content
	if n.Kind != yaml.SequenceNode {
		if slices.Contains(neverSplit, key) && strings.ContainsAny(n.Value, " \t") {
			example := strings.Join(strings.Fields(strings.ReplaceAll(n.Value, ", ", " ")), ", ")
			if key == "args" { // cosign's may hold secrets
				example = "--flag, value"
			}
			return d.at(n).Errorf("%s is one string with spaces in it, and no shell will split it", key).
				Hintf("write a list, as in %s: [%s]", key, example)
		}
		if strings.HasSuffix(key, "before") {
			return d.at(n).Errorf("before is a list of commands, each a list of words, and no shell will split one").
				Hintf("write it as in before: [[go, generate, ./...]], or [[sh, -c, COMMAND]]")
		}
		items = []*yaml.Node{n}
	}
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		if yamltree.IsNull(item) {
			return d.at(item).Errorf("%s has an empty item", key).Hintf(`remove it, or write "" for empty text`)
		}
		if err := d.value(item, v.Index(i), "an item of "+key); err != nil {
			return err
		}
	}
	return nil
}

func (d document) mapping(n *yaml.Node, v reflect.Value, key string) error {
	if v.IsNil() {
		v.Set(reflect.MakeMap(v.Type()))
	}
	return d.pairs(n, key, func(pair yamltree.Pair) (string, error) {
		name := pair.Name()
		if key == "archEnv" || key == "archBase" {
			arch, err := platform.Parse(name)
			if err != nil {
				return "", d.at(pair.Key).Errorf("%s: %w", key, err)
			}
			name = arch.Name // one entry, however each file spells it
		}
		item := reflect.New(v.Type().Elem()).Elem()
		if old := v.MapIndex(reflect.ValueOf(name)); old.IsValid() {
			item.Set(old)
		}
		err := d.value(pair.Value, item, name)
		if item.IsZero() {
			item = reflect.Value{} // deletes the key
		}
		v.SetMapIndex(reflect.ValueOf(name), item)
		return name, err
	})
}

func (d document) fields(n *yaml.Node, v reflect.Value, key string) error {
	for field := range v.Type().Fields() {
		if n.Kind == yaml.ScalarNode && field.Tag.Get("short") != "" {
			return d.value(n, v.FieldByIndex(field.Index), key)
		}
	}
	known := keysOf(v.Type())
	if n.Kind != yaml.MappingNode && v.Type() != reflect.TypeFor[File]() {
		return d.at(n).Errorf("%s must be a mapping", key).
			Hintf("write it as {KEY: VALUE}; its keys are %s", strings.Join(slices.Sorted(maps.Keys(known)), ", "))
	}
	return d.pairs(n, key, func(pair yamltree.Pair) (string, error) {
		for k, field := range known {
			if strings.EqualFold(k, pair.Name()) {
				if err := d.value(pair.Value, v.FieldByIndex(field.Index), k); err != nil {
					return k, err
				}
				return k, checkEnum(field, v.FieldByIndex(field.Index))
			}
		}
		return "", d.at(pair.Key).Errorf("unknown key %.80q", pair.Name()).Hintf("%s", hintForKey(pair.Name(), slices.Sorted(maps.Keys(known))))
	})
}

// pairs calls set for each key of a mapping, merged ones first. set returns
// the key's proper spelling, by which repeats are found.
func (d document) pairs(n *yaml.Node, key string, set func(yamltree.Pair) (string, error)) error {
	if n.Kind != yaml.MappingNode {
		return d.at(n).Errorf("%s must be a mapping", key).Hintf("write it as KEY: VALUE lines, or as {KEY: VALUE}")
	}
	type entry struct {
		mapping *yaml.Node
		name    string
	}
	seen := map[entry]*yaml.Node{}
	for _, pair := range yamltree.Pairs(n) {
		name, err := set(pair)
		if err != nil {
			return err
		}
		if first, ok := seen[entry{pair.Mapping, name}]; ok && first != pair.Key {
			return d.at(pair.Key).Errorf("%s is given twice, here and on line %d", name, first.Line).Hintf("keep one")
		}
		seen[entry{pair.Mapping, name}] = pair.Key
	}
	return nil
}

// checkEnum holds a field to the words in its enum tag, in any letter case.
func checkEnum(field reflect.StructField, v reflect.Value) error {
	words := field.Tag.Get("enum")
	if words == "" || v.IsZero() {
		return nil
	}
	if v.Kind() == reflect.Slice {
		for i := range v.Len() {
			if err := checkEnum(field, v.Index(i)); err != nil {
				return err
			}
		}
		return nil
	}
	t, _ := reflect.TypeAssert[*Text](v.Addr())
	t.Value = strings.ToLower(t.Value)
	if !slices.Contains(strings.Split(words, ","), t.Value) {
		return t.Errorf("%s cannot be %q", field.Tag.Get("key"), t.Value).Hintf("use one of %s", strings.ReplaceAll(words, ",", ", "))
	}
	return nil
}
