package kube

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/multimage-build/multimage/internal/text/yamltree"
)

// document reads a document or an item of a list. In a PodList and its like, the
// items have no kind of their own.
func (f *finder) document(n *yaml.Node, impliedKind string, p place) *yamltree.Error {
	if line := secondKind(n); line > 0 {
		return &yamltree.Error{Line: line, Cause: errors.New("the object has a second kind"), Hint: "put a line with --- between objects"}
	}
	fields := yamltree.FieldsOf(n)
	kind := cmp.Or(clip(fields.Text("kind")), impliedKind)
	switch {
	case yamltree.Is(n, yaml.SequenceNode):
		for i, item := range yamltree.Items(n) {
			if err := f.document(item, impliedKind, p.item(i)); err != nil {
				return err
			}
		}
	case strings.HasSuffix(strings.ToLower(kind), "list") && yamltree.Is(fields["items"], yaml.SequenceNode):
		f.objects++
		return f.document(fields["items"], kind[:len(kind)-len("list")], p.below("items"))
	case kind != "":
		f.objects++
		f.object(n, fields, kind, p)
	default:
		p.doubt, p.custom = "its document has no kind, so is not a Kubernetes object", true
		f.value(n, p)
	}
	return nil
}

// secondKind finds objects that have run together, of which only the last
// would be seen.
func secondKind(n *yaml.Node) (line int) {
	seen := false
	for _, pair := range yamltree.Pairs(n) {
		if pair.Mapping == yamltree.Follow(n) && strings.EqualFold(pair.Name(), "kind") {
			if seen {
				return pair.Key.Line
			}
			seen = true
		}
	}
	return 0
}

// podKinds are the kinds whose pods Kubernetes makes as they are written.
var podKinds = []string{
	"pod", "podtemplate", "deployment", "replicaset", "replicationcontroller", "statefulset", "daemonset", "job", "cronjob",
}

// object reads an object, less the parts that describe no wish to run anything.
func (f *finder) object(n *yaml.Node, fields yamltree.Fields, kind string, p place) {
	metadata := yamltree.FieldsOf(fields["metadata"])
	p.workload = Workload{kind, clip(metadata.Text("namespace")), clip(cmp.Or(metadata.Text("name"), metadata.Text("generateName")))}
	p.pod = nil
	kind = strings.ToLower(kind)
	p.custom = p.custom || !slices.Contains(podKinds, kind)
	p.inSecret = p.inSecret || kind == "secret"
	if kind == "customresourcedefinition" {
		f.schema(fields["spec"], p.below("spec"))
		return
	}
	if group, _, _ := strings.Cut(fields.Text("apiVersion"), "/"); isPolicy(group) {
		p.doubt = doubtPolicy
	}
	delete(fields, "status")
	f.mapping(n, fields, p)
}

func isPolicy(group string) bool {
	return strings.HasSuffix(group, "kyverno.io") || strings.HasSuffix(group, "constraints.gatekeeper.sh")
}

// schema reads the defaults that a schema gives. The rest only describes.
func (f *finder) schema(n *yaml.Node, p place) {
	for i, item := range yamltree.Items(n) {
		f.schema(item, p.item(i))
	}
	for _, pair := range yamltree.Pairs(n) {
		below := p.below(pair.Name())
		if below.key != "default" || p.key == "properties" {
			f.schema(pair.Value, below)
			continue
		}
		below.name = p.name
		below.doubt = "it is a schema's default, which a resource may replace"
		f.value(pair.Value, below)
	}
}

func (f *finder) value(n *yaml.Node, p place) {
	n = yamltree.Follow(n)
	switch n.Kind {
	case yaml.ScalarNode:
		f.scalar(n, p)
	case yaml.SequenceNode:
		f.sequence(n, p)
	default:
		fields := yamltree.FieldsOf(n)
		kind := clip(fields.Text("kind"))
		if kind != "" && (fields.Text("metadata", "name") != "" || fields["apiversion"] != nil && fields["spec"] != nil) {
			f.object(n, fields, kind, p) // as in an OpenShift Template
		} else {
			f.mapping(n, fields, p)
		}
	}
}

func (f *finder) sequence(n *yaml.Node, p place) {
	previous := ""
	for i, item := range n.Content {
		at := p.item(i)
		if strings.HasPrefix(previous, "-") && !strings.ContainsAny(previous, "= ") {
			at.name = clip(previous)
		}
		f.value(item, at)
		previous = yamltree.Text(item)
	}
}

// ignoredKeys hold text for people, a copy of the object, or words to match.
var ignoredKeys = []string{
	"description", "labels", "matchlabels", "matchexpressions", "nodeselector", "tolerations", "taints",
	"managedfields", "kubectl.kubernetes.io/last-applied-configuration",
}

func (f *finder) mapping(n *yaml.Node, fields yamltree.Fields, p place) {
	p.pod = podAt(fields, p)
	image := imageIn(fields, p)
	for _, pair := range distinct(yamltree.Pairs(n)) {
		below := p.below(pair.Name())
		if fields[strings.ToLower(pair.Name())] == nil || slices.Contains(ignoredKeys, below.key) {
			continue
		}
		switch {
		case image != nil && below.key == image.key:
			below.source = p.source.valueOf(pair.Value)
			f.add(image.mention, 1, max(0, strings.Index(below.source.content, image.mention.Image)), below)
			continue
		case below.key == "openapiv3schema":
			f.schema(pair.Value, below)
			continue
		case below.key == "annotations":
			below.doubt = cmp.Or(p.doubt, "it is in an annotation, which nothing need act on")
		case below.key == "value" || below.key == "default":
			below.name = clip(cmp.Or(fields.Text("name"), fields.Text("key"), p.name))
		case p.key == "images" && yamltree.Is(pair.Value, yaml.ScalarNode) && shapeOf(yamltree.Text(pair.Value)).tagged:
			below.name += " image" // as in images: {proxy: REF}
		}
		f.value(pair.Value, below)
	}
}

// distinct keeps the last pair of each key, as kubectl does.
func distinct(pairs []yamltree.Pair) []yamltree.Pair {
	last := make(map[string]int, len(pairs))
	for i, pair := range pairs {
		last[pair.Name()] = i
	}
	var kept []yamltree.Pair
	for i, pair := range pairs {
		if last[pair.Name()] == i {
			kept = append(kept, pair)
		}
	}
	return kept
}
