package kube

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/multimage-build/multimage/internal/oci/platform"
	"github.com/multimage-build/multimage/internal/sys/lists"
	"github.com/multimage-build/multimage/internal/text/yamltree"
)

// A Placement holds the architectures that a pod keeps off, by GOARCH, each with
// the field that says so.
type Placement map[string]string

// A requirement is a node selector's demand on a label.
type requirement struct {
	key, operator string
	values        []string
}

func placementOf(spec yamltree.Fields) Placement {
	var selector []requirement
	for key, value := range yamltree.FieldsOf(spec.At("nodeSelector")) {
		selector = append(selector, requirement{key, "in", []string{yamltree.Text(value)}})
	}
	var terms [][]requirement
	required := spec.At("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms")
	for _, n := range yamltree.Items(required) {
		term := yamltree.FieldsOf(n)
		expressions := yamltree.Items(term.At("matchExpressions"))
		// An empty term matches no node.
		if len(expressions)+len(yamltree.Items(term.At("matchFields"))) > 0 {
			terms = append(terms, lists.Map(expressions, requirementOf))
		}
	}
	system := spec.Text("os", "name")
	pinned := Placement{}
	for _, arch := range platform.All() {
		admits := func(term []requirement) bool {
			return !slices.ContainsFunc(term, func(r requirement) bool { return r.excludes(arch.GoArch) })
		}
		switch {
		case strings.EqualFold(system, "windows"):
			pinned[arch.GoArch] = "os"
		case !admits(selector):
			pinned[arch.GoArch] = "nodeSelector"
		case len(terms) > 0 && !slices.ContainsFunc(terms, admits):
			pinned[arch.GoArch] = "node affinity"
		}
	}
	return pinned
}

func requirementOf(expression *yaml.Node) requirement {
	fields := yamltree.FieldsOf(expression)
	return requirement{strings.ToLower(fields.Text("key")), strings.ToLower(fields.Text("operator")), yamltree.Texts(fields["values"])}
}

// excludes reports whether r is sure to fail on every Linux node of an
// architecture. Any other label might be there.
func (r requirement) excludes(arch string) bool {
	var label string
	switch strings.TrimPrefix(r.key, "beta.") {
	case "kubernetes.io/arch":
		label = arch
	case "kubernetes.io/os":
		label = "linux"
	default:
		return false
	}
	if slices.ContainsFunc(r.values, HasPlaceholder) {
		return false
	}
	listed := slices.ContainsFunc(r.values, func(value string) bool { return strings.EqualFold(value, label) })
	return r.operator == "in" && !listed || r.operator == "notin" && listed || r.operator == "doesnotexist"
}
