package adopt

import (
	"cmp"
	"maps"
	"path"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/multimage-build/multimage/internal/adopt/dockerfile"
	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/oci/platform"
)

const anyArch = "${ARCH}"

// uniteArchitectures returns one document for all the architectures, with
// ${ARCH} where they differ in its name. A base that differs in more goes into
// archBase, and anything else is doubted.
func (d *description) uniteArchitectures(results []*dockerfile.Result) *yaml.Node {
	arches := d.arches()
	shareArchEnv(results)
	united := &yaml.Node{Kind: yaml.MappingNode}
	for field, own := range reflect.ValueOf(&d.keys).Elem().Fields() {
		key := field.Tag.Get("key")
		values := make([]*yaml.Node, len(results))
		for i, result := range results {
			if value := reflect.ValueOf(result.Keys).FieldByIndex(field.Index); !value.IsZero() {
				values[i] = encode(value)
			}
		}
		value, differing := generalise(values, arches)
		switch {
		case !own.IsZero():
			value = encode(own)
		case key == "base" && differing != nil:
			d.keys.ArchBase = map[string]*config.BaseKeys[config.Text]{} // the next field
			for _, i := range differing {
				d.keys.ArchBase[arches[i]] = cmp.Or(results[i].Keys.Base,
					&config.BaseKeys[config.Text]{Ref: config.Text{Value: config.BaseStatic}})
			}
		case differing != nil && (key == "labels" || key == "build") && isRespelled(values, arches):
			value = respell(values[0], arches[0])
			d.notef(d.builds[0].At, "%s spells each architecture as ${ARCH} does", key)
		case differing != nil:
			other := d.builds[differing[0]]
			d.doubtf(other.At, key, "it differs on %s in more than the architecture's name; assumed as on %s", other.Arch, arches[0])
		}
		if value != nil {
			united.Content = append(united.Content, scalar(key), value)
		}
	}
	return united
}

// shareArchEnv gives each result the compiler's environments of all.
func shareArchEnv(results []*dockerfile.Result) {
	all := map[string]map[string]config.Text{}
	for _, result := range results {
		maps.Copy(all, result.Keys.Build.ArchEnv)
	}
	for _, result := range results {
		if len(all) > 0 {
			result.Keys.Build.ArchEnv = all
		}
	}
}

// isRespelled reports whether values differ only in how they name their architectures.
func isRespelled(values []*yaml.Node, arches []string) bool {
	for i, value := range values {
		if value == nil || format(respell(value, arches[i])) != format(respell(values[0], arches[0])) {
			return false
		}
	}
	return true
}

// respell returns a value with ${ARCH} for each name of an architecture.
func respell(n *yaml.Node, arch string) *yaml.Node {
	p, _ := platform.Parse(arch)
	var pairs []string
	level := strings.TrimPrefix(p.Variant, "v")
	for _, name := range []string{path.Join(p.GoArch, p.Variant), p.GoArch + p.Variant, p.GoArch + level, p.GoArch} {
		pairs = append(pairs, name, anyArch)
	}
	return replaced(n, strings.NewReplacer(pairs...))
}

// generalise returns the first value, with ${ARCH} in each text where that suits
// more of the others, and the places of those that it does not stand for.
func generalise(values []*yaml.Node, arches []string) (general *yaml.Node, differing []int) {
	general = values[0]
	if general != nil {
		general = withArch(values, arches)
	}
	for i, value := range values {
		if format(replaced(general, strings.NewReplacer(anyArch, arches[i]))) != format(value) {
			differing = append(differing, i)
		}
	}
	return general, differing
}

func withArch(nodes []*yaml.Node, arches []string) *yaml.Node {
	first := *nodes[0]
	pattern := strings.ReplaceAll(first.Value, arches[0], anyArch)
	votes := 0
	for i, n := range nodes {
		if n != nil && i > 0 && n.Value == strings.ReplaceAll(pattern, anyArch, arches[i]) {
			votes++
		}
		if n != nil && i > 0 && n.Value == first.Value {
			votes--
		}
	}
	if votes > 0 {
		first.Value = pattern
	}
	first.Content = nil
	for at := range nodes[0].Content {
		children := make([]*yaml.Node, len(nodes))
		for i, n := range nodes {
			if n != nil && at < len(n.Content) {
				children[i] = n.Content[at]
			}
		}
		first.Content = append(first.Content, withArch(children, arches))
	}
	return &first
}

func replaced(n *yaml.Node, replacer *strings.Replacer) *yaml.Node {
	if n == nil {
		return nil
	}
	one := *n
	one.Value, one.Content = replacer.Replace(n.Value), nil
	for _, child := range n.Content {
		one.Content = append(one.Content, replaced(child, replacer))
	}
	return &one
}
