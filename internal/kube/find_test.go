package kube

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/test/harness"
)

func init() { harness.Seeded() }

func read(text string) (*Inventory, error) {
	inv := &Inventory{}
	return inv, inv.Read(File{Name: "in", Data: []byte(text)})
}

// found returns LINE WORKLOAD CONTAINER IMAGE for each container, or the error.
func found(text string) string {
	inv, err := read(text)
	if err != nil {
		return err.Error()
	}
	var list []string
	for _, c := range inv.Mentions {
		if c.Container != nil && c.Doubt == "" {
			list = append(list, fmt.Sprint(c.Line, " ", c.Workload, " ", c.Container.Name, " ", c.Image))
		}
	}
	return strings.Join(list, "; ")
}

const deployment = `# Source: chart/templates/web.yaml
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  template:
    spec:
      initContainers:
        - {name: setup, image: "oci:setup:1"}
      containers:
        - name: web
          image: oci:web:1
`

const podJSON = `{"kind": "Pod", "spec": {"containers": [{"name": "c", "image": "oci:a"}]}}`

var findings = map[string]string{
	deployment: "9 Deployment/shop/web setup oci:setup:1; 12 Deployment/shop/web web oci:web:1",
	"---\n---\n# empty\n---\nkind: Service\n...\n---\n" + podJSON:                                                                         "8 Pod c oci:a",
	"kind: CronJob\nmetadata: {generateName: j-}\nspec: {jobTemplate: {spec: {template: {spec: {containers: [{image: 'oci:a'}]}}}}}":      "3 CronJob/j-  oci:a",
	"kind: Pod\nspec: {ephemeralContainers: [{name: debug, image: 'oci:a'}]}\nstatus: {containers: [{image: 'oci:b'}]}":                   "2 Pod debug oci:a",
	"kind: Ray\nmetadata: {name: r}\nspec:\n groups:\n - pod: {containers: [{image: 'oci:a'}]}\n - pod: {containers: [{image: 'oci:b'}]}": "5 Ray/r  oci:a; 6 Ray/r  oci:b",
	"kind: Template\nobjects:\n- {kind: Job, metadata: {name: j}, spec: {containers: [{image: 'oci:a'}]}}":                                "3 Job/j  oci:a",
	"kind: List\nitems:\n- " + podJSON + "\n- kind: List\n  items: [" + podJSON + "]":                                                     "3 Pod c oci:a; 5 Pod c oci:a",
	"kind: PodList\nitems:\n- {metadata: {name: p}, spec: {containers: [{image: 'oci:a'}]}}":                                              "3 Pod/p  oci:a",
	"kind: AllowList\nspec: {containers: [{image: 'oci:a'}]}":                                                                             "2 AllowList  oci:a",
	"kind: Pod\nx: &c {name: a, image: 'oci:a'}\nspec:\n containers: [*c, {<<: *c, name: b}, {image: 'oci:b', <<: [*c]}]":                 "2 Pod a oci:a; 2 Pod b oci:a; 4 Pod a oci:b",
	"kind: Pod\nspec:\n containers:\n - image: oci:a\n   image: oci:b":                                                                    "5 Pod  oci:b",
	"Kind: Pod\nSpec: {Containers: [{Image: ' oci:a '}]}":                                                                                 "2 Pod  oci:a",
	"kind: Pod\nspec:\n containers:\n - {name: patch}\n - name: empty\n   image:\n - name: raw\n   image: {{ .Values.image }}":            "6 Pod empty ; 8 Pod raw ",
	"kind: ConfigMap\ndata: {image: 'oci:a', containers: '[{image: oci:a}]'}":                                                             "",
	"kind: CustomResourceDefinition\nspec: {default: {containers: [{image: 'oci:a'}]}}":                                                   "",
	"containers: [{image: 'oci:a'}]": "",

	podJSON + "\n\n" + podJSON + podJSON:      "1 Pod c oci:a; 3 Pod c oci:a; 3 Pod c oci:a",
	"[\n\t" + podJSON + ",\n" + podJSON + "]": "2 Pod c oci:a; 3 Pod c oci:a",
	podJSON + "\n---\n" + podJSON:             "1 Pod c oci:a; 3 Pod c oci:a",
	"{\"kind\"\n:\"Pod\", \"note\": \"\\ud83d\\ude00\", \"n\": 1e999, \"containers\": [{\"image\":\n\"oci:a\\/b\"}]}": "3 Pod  oci:a/b",

	"{\"a\": 1,\n// b\n\"c\": [}": "in:2: invalid character '/' looking for beginning of object key string",
	deployment + deployment:       "in:15: the object has a second kind",
	"kind: Pod\n\tspec: {}":       "in:2: found a tab character that violates indentation",
	"kind: Pod\nspec: &a [*a]":    "in:1: values are nested more than the limit of 200 deep",
	"kind: Pod\nx: &a {<<: *a}":   "in:1: values are nested more than the limit of 200 deep",
}

func TestFindingContainers(t *testing.T) {
	t.Parallel()
	for text, want := range findings {
		if got := found(text); got != want {
			t.Errorf("%s\n got %q\nwant %q", text, got, want)
		}
	}
}

func TestFilesAsTheyAreSaved(t *testing.T) {
	t.Parallel()
	for _, text := range []string{deployment + "---\n" + deployment, strings.ReplaceAll(podJSON, ", ", ",\n\t")} {
		for name, saved := range map[string]string{
			"CRLF":    strings.ReplaceAll(text, "\n", "\r\n"),
			"CR":      strings.ReplaceAll(text, "\n", "\r"),
			"BOMs":    "\ufeff" + strings.ReplaceAll(text, "---", "\ufeff---"),
			"UTF-16":  harness.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)),
			"Latin-1": strings.ReplaceAll(text, "Source", "caf\xe9"),
		} {
			if got, want := found(saved), found(text); got != want {
				t.Errorf("%s gives %q, want %q", name, got, want)
			}
		}
	}
}

func TestPlacement(t *testing.T) {
	t.Parallel()
	required := func(terms ...string) string {
		return "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [" + strings.Join(terms, ",") + "]}}}"
	}
	term := func(expressions ...string) string {
		return "{matchExpressions: [" + strings.Join(expressions, ",") + "]}"
	}
	arch := func(operator, values string) string {
		return fmt.Sprintf("{key: kubernetes.io/arch, operator: %s, values: [%s]}", operator, values)
	}
	const all, zone = "amd64 arm64 s390x", "{key: zone, operator: In, values: [a]}"
	for spec, want := range map[string]string{
		"nodeSelector: {}": all,
		"nodeSelector: {kubernetes.io/os: linux, pool: amd64}":      all,
		"nodeSelector: {kubernetes.io/arch: amd64}":                 "amd64",
		"nodeSelector: {beta.kubernetes.io/arch: arm64}":            "arm64",
		"nodeSelector: {kubernetes.io/os: windows}":                 "",
		"os: {name: windows}":                                       "",
		required(term(arch("In", "amd64, s390x"), zone)):            "amd64 s390x",
		required(term(arch("NotIn", "arm64"))):                      "amd64 s390x",
		required(term(arch("Exists", ""))):                          all,
		required(term(arch("In", "amd64")), term(zone)):             all,
		required(term(arch("In", "amd64")), "{}"):                   "amd64",
		required(term(arch("In", "amd64")), "{matchFields: [{}]}"):  all,
		required(term(arch("In", "amd64"), arch("NotIn", "amd64"))): "",

		required(term(arch("In", "amd64")), term(arch("In", "arm64"))):                               "amd64 arm64",
		required(term(arch("In", "amd64, arm64"))) + "\n nodeSelector: {kubernetes.io/arch: arm64}":  "arm64",
		strings.Replace(required(term(arch("In", "amd64"))), "requiredDuring", "preferredDuring", 1): all,
	} {
		pinned := harness.Must(read("kind: Pod\nspec:\n containers: [{image: 'oci:a'}]\n " + spec)).Mentions[0].Placement
		if got := slices.DeleteFunc(strings.Fields(all), func(arch string) bool { return pinned[arch] != "" }); strings.Join(got, " ") != want {
			t.Errorf("%s\nruns on %q, want %q", spec, got, want)
		}
	}
}

// Wherever pod specs are buried, and in either language, each image is found
// once, on the line that holds it.
func TestEveryImageIsFoundOnItsLine(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		planted := 0
		var draw func(depth int) any
		draw = func(depth int) any {
			switch kind := rapid.IntRange(0, 3).Draw(t, "kind"); {
			case kind == 0 || depth == 4:
				planted++
				list := rapid.SampledFrom([]string{"containers", "initContainers"}).Draw(t, "list")
				return map[string]any{list: []any{map[string]any{"image": fmt.Sprintf("oci:i%d.", planted)}}}
			case kind == 1:
				return rapid.StringMatching(`[a-k:,"\\{#é😀 -]*`).Draw(t, "noise")
			case kind == 2:
				return []any{draw(depth + 1), draw(depth + 1)}
			}
			return map[string]any{"a": draw(depth + 1), "b": draw(depth + 1)}
		}
		object := map[string]any{"kind": "Thing", "spec": draw(0)}
		for _, data := range [][]byte{harness.Must(yaml.Marshal(object)), harness.Must(json.MarshalIndent(object, "", "\t"))} {
			lines, images := strings.Split(string(data), "\n"), map[string]bool{}
			containers := harness.Must(read(string(data))).Mentions
			for _, c := range containers {
				if images[c.Image] = true; !strings.Contains(lines[c.Line-1], c.Image) {
					t.Fatalf("%s is not on line %d of\n%s", c.Image, c.Line, data)
				}
			}
			if len(images) != planted || len(containers) != planted {
				t.Fatalf("found %v, want %d images in\n%s", images, planted, data)
			}
		}
	})
}

// FuzzRead wants either containers on real lines or an explained refusal, and
// the count that guards memory to be a bound on what the parser makes.
func FuzzRead(f *testing.F) {
	for _, text := range slices.Sorted(maps.Keys(findings)) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		inv, err := read(text)
		if err != nil && (fault.CodeOf(err) != fault.Usage || fault.HintOf(err) == "" || !strings.HasPrefix(err.Error(), "in")) {
			t.Fatalf("%v is not an explained refusal", err)
		}
		for _, c := range inv.Mentions {
			if c.Line < 1 || c.Line > len(text) {
				t.Fatalf("found %+v", c)
			}
		}
		var count func(nodes []*yaml.Node) int
		count = func(nodes []*yaml.Node) int {
			n := len(nodes)
			for _, node := range nodes {
				n += count(node.Content)
			}
			return n
		}
		if docs, err := parse("in", text); err == nil && !strings.HasPrefix(text, "\xff") && !strings.HasPrefix(text, "\xfe") && count(docs) > 3*countValues(text)+2 {
			t.Fatalf("%d nodes from %d values", count(docs), countValues(text))
		}
	})
}
