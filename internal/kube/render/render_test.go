package render_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"

	"pgregory.net/rapid"

	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/kube"
	"github.com/multimage-build/multimage/internal/kube/render"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/test/harness"
)

func TestMain(m *testing.M) {
	harness.Seeded()
	m.Run()
}

// load describes app with its variant for Alpine, and tools, which starts neither of its programs.
func load(t testing.TB, only ...string) *config.Project {
	type keys = config.Keys[string]
	root := t.TempDir()
	harness.Must(0, os.WriteFile(filepath.Join(root, "go.mod"), []byte("module example.com/m\n"), 0o666))
	registries, app := []string{"ghcr.io/team", "docker.io/team"}, []config.BinaryKeys[string]{{Main: "./cmd/app"}}
	return harness.Must(config.Load(t.Context(), &config.Host{Env: config.Environ{"VERSION=v1"}}, config.Options{Dir: root, Only: only, Images: map[string]keys{
		"app":    {Registry: registries, Binaries: app, Aliases: []string{"controller:latest", "old.example.com/app"}},
		"alpine": {Registry: registries, Binaries: app, Name: "app", TagSuffix: "-alpine"},
		"tools":  {Registry: registries, Binaries: []config.BinaryKeys[string]{{Main: "./cmd/a"}, {Main: "./cmd/b"}}},
	}}))
}

func digestFor(ref string) string { return oci.DigestOf([]byte(ref)).String() }

func published(tag string) string {
	return "ghcr.io/team/" + tag + "@" + digestFor("ghcr.io/team/"+tag)
}

func run(p *config.Project, texts ...string) (string, error) {
	var files []kube.File
	for _, text := range texts {
		files = append(files, kube.File{Name: "in.yaml", Data: []byte(text)})
	}
	lookup := func(_ context.Context, ref oci.Ref) (*oci.Manifest, error) {
		return &oci.Manifest{Digest: oci.DigestOf([]byte(ref.String()))}, nil
	}
	result, err := render.Run(context.Background(), p, lookup, "in.yaml", files)
	if err != nil {
		return "", err
	}
	return string(result.Manifests), nil
}

func pod(image string) string { return "kind: Pod\nspec:\n  containers:\n  - image: " + image + "\n" }

func TestWhichImageANameMeans(t *testing.T) {
	t.Parallel()
	p, digest := load(t), digestFor("")
	for want, names := range map[string][]string{
		"app:v1": {
			"app", "app:old", "app:1@" + digest, "app:${TAG}", "ghcr.io/team/app:x", "team/app", "index.docker.io/team/app:2",
			"controller", "controller:dev", "old.example.com/app@" + digest, "ko://example.com/m/cmd/app", "ko://./cmd/app", published("app:v1"),
		},
		"app:v1-alpine": {"app:v0-alpine", "app:alpine", "docker.io/team/app:latest-alpine"},
		"tools:v1":      {"tools", "tools@" + digest},
		"": {
			"ghcr.io/other/app", "other/app:v1", "docker.io/library/app", "library/app", "app2", "my-app", "ghcr.io/team/app/sub",
			"ghcr.io/team/controller", "app:5000/base", "alpine", "ko://example.com/mine/cmd/app",
		},
	} {
		for _, name := range names {
			image := published(want)
			if want == "" {
				image = name
			}
			got, err := run(p, pod(name)+"  - image: tools\n")
			if got != pod(image)+"  - image: "+published("tools:v1")+"\n" {
				t.Errorf("%s gives %v\n%s", name, err, got)
			}
		}
	}
	got, err := run(load(t, "alpine"), pod("app:1")+"  - image: app:1-alpine\n")
	if got != pod("app:1")+"  - image: "+published("app:v1-alpine")+"\n" {
		t.Errorf("one variant alone gives %v\n%s", err, got)
	}
}

func TestWhatCannotBeRewrittenIsRefused(t *testing.T) {
	t.Parallel()
	p := load(t)
	for text, want := range map[string]string{
		pod("app@" + digestFor("")):        "could be any of alpine, app",
		pod("ko://example.com/m/cmd/a"):    "does not start it",
		pod("ko://example.com/m/cmd/gone"): "no image of this project has",

		"kind: X\nspec: {image: {repository: ghcr.io/team/app, tag: v0}}":                 "values of their own",
		"kind: X\nspec: {image: {repository: ghcr.io/team/app}}":                          "values of their own",
		"kind: Kustomization\nimages: [{name: controller, newName: app, newTag: v0}]":     "values of their own",
		"kind: Secret\ndata: {image: Z2hjci5pby90ZWFtL2FwcDp2MA==}":                       "base64",
		"kind: Pod\nmetadata: {name: &n app}\nspec: {containers: [{image: *n}]}":          "an anchor shares it",
		"kind: Pod\nspec: {containers: [{image: &n app, name: *n}]}":                      "an anchor shares it",
		"kind: ConfigMap\ndata: {s: \"#!/bin/sh\\nIMAGE=ghcr.io/team/app\\nrun $IMAGE\"}": "may add a tag",
		"kind: BuildConfig\nspec: {output: {image: 'ghcr.io/team/app:v0'}}":               "yet to be built",
		"kind: Policy\napiVersion: kyverno.io/v1\nspec: {image: 'ghcr.io/team/app:v0'}":   "a policy names it",
	} {
		_, err := run(p, pod("app")+"---\n"+text)
		if fault.CodeOf(err) != fault.Usage || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "in.yaml:") {
			t.Errorf("%s\ngives %v, want %q", text, err, want)
		}
	}
}

func TestFilesAreJoinedIntoOneStream(t *testing.T) {
	t.Parallel()
	p := load(t)
	const object = `{"kind": "Pod", "spec": {"containers": [{"image": "<>"}]}}`
	for _, c := range []struct {
		files []string
		want  string
	}{
		{[]string{object, object + "\n"}, object + "\n" + object + "\n"},
		{[]string{object + "\n" + object, "", "\ufeffkind: X"}, "---\n" + object + "\n---\n" + object + "\n---\nkind: X\n"},
		{[]string{pod("<>"), "---\r\nkind: X\r\n", inUTF16("kind: Y\n")}, pod("<>") + "---\r\nkind: X\r\n---\nkind: Y\n"},
	} {
		for i, file := range c.files {
			c.files[i] = strings.ReplaceAll(file, "<>", "app")
		}
		if got, err := run(p, c.files...); got != strings.ReplaceAll(c.want, "<>", published("app:v1")) {
			t.Errorf("%q gives %v\n%s", c.files, err, got)
		}
	}
}

func inUTF16(text string) string {
	data := []byte{0xff, 0xfe}
	for _, code := range utf16.Encode([]rune(text)) {
		data = append(data, byte(code), byte(code>>8))
	}
	return string(data)
}

// In these documents <> stands where our image does. Every other app must stay.
var documents = []string{
	"kind: Pod # app\nmetadata: {name: app, labels: {image: app}}\nspec:\n  containers:\n  - {name: é😀app, image: \"<>\"} # image: app\n",
	"kind: Pod\nspec:\n  containers:\n  - image:   '<>'\n    name: app\n    args: [app, '--helper-image=<>', --image, \"<>\", 'app:1.0']\n",
	"kind: Pod\nspec:\n  containers:\n  - image: &app !!str # app\n      <>\n  - image: *app\n  - image: >- # app\n      <>\n",
	"kind: Job\nx: &pod\n  containers:\n  - image: <>\nspec: {<<: *pod, template: {spec: *pod}}\n",
	"kind: Pod\nspec:\n  containers:\n  - image: other/app\n    env:\n    - name: RELATED_IMAGE_APP\n      value: <>\n    - {name: APP, value: app}\n",
	"kind: Database\nmetadata: {name: \"app\u2028app\"}\nspec:\n  image: <>\nstatus: {image: app}\n",
	"kind: ConfigMap\ndata:\n  pod: |\n    name: app\n\n    image: <>\n  other: 'a: ''app''\n\n    image: ''<>'''\n",
	"kind: ConfigMap\ndata:\n  pod: \"name: \\\"app\\x41\\u00e9\\\"\\nfirstImage: <>\\nna\\\n    \\x6de2: app\\nimage: \\\"<>\\\"\\n\"\n",
	"WARNING: app is odd\n# app\nkind: Pod\nspec:\n  initContainers:\n  - image: <>\n",
	`{"kind":"Pod","metadata":{"name":"app"},"spec":{"containers":[{"name":"app","image":"<>"},{"image":"<>"}]}}` + "\n",
	"kind: Service\nmetadata: {name: app}\n# caf\xe9 \xff\xfe app\n",
	"kind: Filler\n# " + strings.Repeat("app ", 20_000) + "\n",
}

func TestOnlyReferencesChange(t *testing.T) {
	t.Parallel()
	p := load(t)
	names := rapid.SampledFrom([]string{"app", "app:v0", "ghcr.io/team/app", "controller:latest", "ko://example.com/m/cmd/app", published("app:v1")})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(documents), 0, 6).Draw(t, "documents"), "---\n") + "---\n" + pod("<>")
		for range rapid.IntRange(0, 2).Draw(t, "embeddings") {
			if !strings.Contains(text, "WARNING") && !strings.Contains(text, "\xff") && !strings.Contains(text, "ConfigMap") {
				quoted := strings.ReplaceAll(string(harness.Must(json.Marshal(text))), `\u003c\u003e`, "<>")
				text = `{"kind": "Bundle", "data": {"all": ` + quoted + "}}\n"
			}
		}
		text = strings.ReplaceAll(text, "\n", rapid.SampledFrom([]string{"\n", "\r\n", "\r"}).Draw(t, "line ending"))
		want := strings.ReplaceAll(text, "<>", published("app:v1"))
		for strings.Contains(text, "<>") {
			text = strings.Replace(text, "<>", names.Draw(t, "name"), 1)
		}
		switch rapid.IntRange(0, 2).Draw(t, "encoding") {
		case 1:
			text, want = "\ufeff"+text, "\ufeff"+want
		case 2:
			text, want = inUTF16(text), inUTF16(want)
		}
		if got, err := run(p, text); got != want {
			t.Fatalf("%v\n got %.2000q\nwant %.2000q", err, got, want)
		}
	})
}

func TestAnEscapedReferenceIsReplacedWhole(t *testing.T) {
	t.Parallel()
	got, err := run(load(t), pod(`"ghcr.io/team\u002fa\`+"\n      pp:v\\x30\""))
	if got != pod(`"`+published("app:v1")+`"`) {
		t.Errorf("%v\n%s", err, got)
	}
}

func BenchmarkRender(b *testing.B) {
	const deployment = `{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "app"}, "spec": {"template": {"spec": ` +
		`{"containers": [{"name": "app", "image": "app", "args": ["--helper-image=tools:1"]}, {"name": "proxy", "image": "envoy:1.30"}]}}}}`
	const inYAML = "---\napiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: app\nspec:\n  template:\n    spec:\n      containers:\n" +
		"      - name: app\n        image: app\n        args: [--helper-image=tools:1]\n      - name: proxy\n        image: envoy:1.30\n"
	p := load(b)
	for _, count := range []int{1_000, 10_000} {
		for _, form := range []struct{ name, text string }{
			{"yaml", strings.Repeat(inYAML, count)},
			{"in one quoted value", "kind: ConfigMap\ndata:\n  all: " + strconv.Quote(strings.Repeat(inYAML, count))},
			{"json on one line", strings.Repeat(deployment, count)},
		} {
			b.Run(fmt.Sprintf("%s/%d", form.name, count), func(b *testing.B) {
				b.SetBytes(int64(len(form.text)))
				for b.Loop() {
					if got, err := run(p, form.text); strings.Count(got, "@sha256:") != 2*count {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
