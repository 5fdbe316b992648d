package kube

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"

	"github.com/multimage-build/multimage/internal/judge/check"
	"github.com/multimage-build/multimage/internal/test/harness"
)

// mentioned lists the images in text, with a ? after each that is in doubt.
func mentioned(text string) string {
	inv, err := read(text)
	if err != nil {
		return err.Error()
	}
	var list []string
	for _, m := range inv.Mentions {
		if m.Doubt != "" {
			m.Image += "?"
		}
		list = append(list, m.Image)
	}
	return strings.Join(list, " ")
}

func wantMentions(t *testing.T, cases [][2]string) {
	t.Helper()
	for _, c := range cases {
		if got := mentioned(c[0]); got != c[1] {
			t.Errorf("%s\n got %q\nwant %q", c[0], got, c[1])
		}
	}
}

func resource(spec string) string  { return "kind: Thing\nspec: " + spec }
func container(keys string) string { return "kind: Pod\nspec: {containers: [{" + keys + "}]}" }
func configMap(text string) string {
	return "kind: ConfigMap\ndata:\n  file: |\n    " + strings.ReplaceAll(text, "\n", "\n    ")
}

var digest = "sha256:" + strings.Repeat("a", 64)

func TestImagesOutsideContainers(t *testing.T) {
	t.Parallel()
	secret := base64.StdEncoding.EncodeToString([]byte("image: r.test/a:1\nboot_image: hunter:two"))
	wantMentions(t, [][2]string{
		{resource("{image: r.test/a:1, version: '2'}"), "r.test/a:1"},
		{resource("{backup: {sidecarDBImage: postgres:16}, imageName: r.test/a@" + digest + "}"), "postgres:16 r.test/a@" + digest},
		{resource("{images: [r.test/a:1], more: {images: {proxy: r.test/b:1}}}"), "r.test/a:1 r.test/b:1"},
		{resource("{image: ubuntu-22.04, baseImage: r.test/a}"), "ubuntu-22.04? r.test/a?"},
		{resource("{image: r.test/Team/a:1}"), "r.test/Team/a:1?"},
		{resource("{plugin: r.test/a:1, tool: team/b:v2, go: golang:1.26}"), "r.test/a:1? team/b:v2? golang:1.26?"},
		{resource("{build: {output: {image: r.test/new:1}}}"), "r.test/new:1?"},
		{resource("{extraContainers: [{image: busybox}], containers: [{image: ''}]}"), "busybox ?"},

		{resource("{image: {repository: r.test/a, tag: 1.10}}"), "r.test/a:1.10"},
		{resource("{image: {registry: r.test, repository: team/a, tag: v1, digest: '" + digest + "'}}"), "r.test/team/a:v1@" + digest},
		{resource("{image: {repository: team/a, tag: v1}}"), "team/a:v1?"},
		{resource("{image: {repository: r.test/a, tag: ''}}"), "r.test/a?"},
		{resource("{image: {repository: nginx}}"), "nginx?"},
		{resource("{image: {name: nginx:alpine}}"), "nginx:alpine"},
		{resource("{registry: r.test, image: team/a:1}"), "r.test/team/a:1"},
		{resource("{driver: {repository: r.test/team, image: a, version: v1}}"), "r.test/team/a:v1?"},
		{resource("{source: {repository: team/a, tag: v1}}"), "team/a:v1?"},
		{"kind: Kustomization\nimages: [{name: a, newName: r.test/a, newTag: v1}]", "r.test/a:v1"},
		{"image: {repository: r.test/a, tag: v1}", "r.test/a:v1?"},

		{container("env: [{name: RELATED_IMAGE_DB, value: r.test/a:1}, {name: HELPER, value: r.test/b:1}]"), "r.test/a:1 r.test/b:1?"},
		{container("env: [{name: DB_IMAGES, value: '1=r.test/a:1,2=r.test/a:2'}]"), "r.test/a:1 r.test/a:2"},
		{container("env: [{name: RELATED_IMAGE_DB_S390X, value: r.test/a:1}, {name: WINDOWS_IMAGE, value: r.test/b:1}]"), "r.test/a:1? r.test/b:1?"},
		{container("args: [--helper-image=r.test/a:1, --init-image, r.test/b:1, --reloader=r.test/c:1]"), "r.test/a:1 r.test/b:1 r.test/c:1?"},
		{container("args: [-c, 'exec run --image=r.test/a:1 && run r.test/b:1', ko://example.com/app]"), "r.test/a:1? r.test/b:1? ko://example.com/app?"},
		{container("image: auto"), "auto?"},
		{container("image: '$(IMAGE)'"), "$(IMAGE)"},
		{"kind: Pod\nspec: {volumes: [{name: v, image: {reference: r.test/a:1, pullPolicy: Always}}]}", "r.test/a:1"},
		{"kind: Pod\nmetadata: {annotations: {mesh.test/proxyImage: r.test/a:1}}", "r.test/a:1?"},

		{"kind: Task\nspec: {params: [{name: image, default: r.test/a:1}], steps: [{image: alpine}, {image: $(params.image)}]}",
			"r.test/a:1? alpine $(params.image)?"},
		{"kind: Workflow\nspec: {templates: [{container: {image: a}}, {script: {image: b}, sidecars: [{image: '{{item}}'}]}]}", "a b {{item}}?"},
		{"apiVersion: kyverno.io/v1\nkind: Policy\nspec: {pattern: {containers: [{image: '!*:latest'}]}}", "!*:latest?"},
		{"kind: CustomResourceDefinition\nspec: {properties: {image: {default: r.test/a:1, example: r.test/b:1}}}", "r.test/a:1?"},

		{configMap("kind: Pod\nspec: {containers: [{image: busybox}]}"), "busybox"},
		{configMap(`{"sidecar": {"image": "r.test/a:1"}}`), "r.test/a:1"},
		{configMap("{{ if .On }}\nimage: busybox\ninit: r.test/a:1\n{{ end }}"), "busybox? r.test/a:1?"},
		{configMap("<<: ${BASE}\nimage: r.test/a:1"), "r.test/a:1?"},
		{configMap("[runner]\nimage = \"ubuntu:24.04\""), "ubuntu:24.04?"},
		{configMap("#!/bin/sh\nimage2=\"ubuntu\"\nimage3='r.test/a'\nrun --image=busybox --rm"), "ubuntu? r.test/a? busybox?"},
		{configMap("a\nIMAGE=r.test/a:${TAG}\nHELPER_IMAGE=busybox:$V"), "r.test/a? busybox?"},
		{configMap(`{{ if .On }}{"image": "nginx:alpine", "a": {"initImage": "busybox"}}{{ end }}`), "nginx:alpine? busybox?"},
		{configMap("image = load(path)\nimage == other\nimages=3\nimage:\n  name:\n{{ end }}"), ""},
		{resource("{image2: nginx:alpine, env: [{name: DB_IMAGE_16, value: r.test/a:1}]}"), "nginx:alpine r.test/a:1"},
		{configMap("docker pull r.test/a:1\necho done: yes"), "r.test/a:1?"},
		{"kind: Secret\ndata: {file: " + secret + "}\nstringData: {image: hunter2}", "r.test/a:1"},
	})
}

func TestWhatIsNoImage(t *testing.T) {
	t.Parallel()
	var cases [][2]string
	for _, value := range []string{
		"https://example.com/a:1", "http://db:8080/x", "redis:6379", "db.shop.svc:5432", "db.shop.svc:5432/name", "10.0.0.1:80", "0.0.0.0:8080/metrics",
		"kube-system/dns:53", "apps/v1", "cert-manager.io/v1", "example.com/team/module", "/var/run/a.sock:ro", "12:30", "*/5 * * * *", "image/png",
		"node-role.kubernetes.io/master:NoSchedule", "example.com/dedicated:NoExecute", "system:serviceaccount:a:b", "job:requests:rate5m",
		"git@example.com:team/a.git", "user:secret@db.test/name", "arn:aws:iam::1:role/a", "version:1.2", "pkg/a/main.go:12", "Pull the image: now or later",
	} {
		cases = append(cases, [2]string{container(fmt.Sprintf("args: [%q], env: [{name: A, value: %[1]q}]", value)), ""})
	}
	wantMentions(t, append(cases, [][2]string{
		{resource("{image: 'https://example.com/logo', iconImage: a/logo.png, pullImage: true, diskImage: /a/b}"), ""},
		{resource("{imagePullPolicy: Always, imagePullSecrets: [{name: login}], imageRegistry: r.test:5000, imageTag: v1, imageFormat: '2'}"), ""},
		{resource("{image: {pullPolicy: Always}, git: {repository: 'https://example.com/a', tag: v1}, chart: {name: a, version: 1.0.0}}"), ""},
		{resource("{description: 'Defaults to r.test/a:1', openAPIV3Schema: {properties: {image: {type: string, example: r.test/a:1}}}}"), ""},
		{"kind: Thing\nstatus: {image: r.test/a:1}", ""},
		{"kind: Thing\nmetadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: '{\"image\": \"r.test/a:1\"}'}}", ""},
	}...))
}

func TestHelmsMessages(t *testing.T) {
	t.Parallel()
	const pod = "---\n# Source: a/templates/pod.yaml\nkind: Pod\nspec: {containers: [{image: a}]}\n"
	const release = "NAME: a\nLAST DEPLOYED: Sat Jan  2 15:00:00 2027\nSTATUS: pending-install\nCOMPUTED VALUES:\nkind: Job\nimage: r.test/b:1\n\nHOOKS:\n" +
		pod + "MANIFEST:\n" + pod + "\nNOTES:\n1. Run: this: {\n---\n\tor that\n"
	wantMentions(t, [][2]string{
		{"WARNING: Kubernetes configuration file is group-readable. This is insecure. Location: /a\n" + pod, "a"},
		{"Pulled: r.test/chart:1.0.0\nDigest: " + digest + "\n" + pod + "coalesce.go:237: warning: skipped value for a: Not a table.\n" + pod, "a a"},
		{"level=WARN msg=\"a: b: c\"\nSaving 1 charts\n" + `{"kind": "Pod", "spec": {"containers": [{"image": "a"}]}}`, "a"},
		{release, "a a"},
		{"Release \"a\" has been upgraded. Happy Helming!\n" + release + release + pod, "a a a a a"},
		{"WARNING: a: b\n" + pod + "a: b: c\n", "in:6: mapping values are not allowed in this context"},
		{pod + "Error: YAML parse error on a/templates/b.yaml\n", "in:5: Helm reported an error, so its output is not whole"},
	})
}

func TestWhatAMentionInherits(t *testing.T) {
	t.Parallel()
	const onAMD = "nodeSelector: {kubernetes.io/arch: amd64}"
	for spec, want := range map[string]bool{
		"{image: r.test/a:1, " + onAMD + "}":                                             true,
		"{image: {repository: r.test/a, tag: v1}, " + onAMD + "}":                        true,
		"{templates: [{container: {image: a}}], " + onAMD + "}":                          true,
		"{taskSpec: {steps: [{image: a}]}, podTemplate: {" + onAMD + "}}":                true,
		"{templates: [{container: {image: a}, nodeSelector: {a: b}}], " + onAMD + "}":    false,
		"{agent: {image: r.test/a:1}, " + onAMD + "}":                                    false,
		"{pod: {containers: [{image: a}]}, " + onAMD + "}":                               false,
		"{containers: [{args: [--image=r.test/a:1]}], " + onAMD + "}":                    false,
		"{container: {image: a}, nodeSelector: {kubernetes.io/arch: '{{inputs.arch}}'}}": false,
	} {
		if got := harness.Must(read(resource(spec))).Mentions[0].Placement["arm64"] != ""; got != want {
			t.Errorf("%s: pinned is %v", spec, got)
		}
	}

	mentions := harness.Must(read(`kind: Pod
spec:
  securityContext: {runAsUser: 7, runAsGroup: 8, runAsNonRoot: yes, fsGroup: 9, supplementalGroups: [10]}
  containers:
  - image: a
    securityContext: {runAsUser: 0, runAsNonRoot: false, allowPrivilegeEscalation: false, capabilities: {add: [NET_RAW], drop: [ALL]}}
    volumeMounts: [{mountPath: /data}]
  - image: b`)).Mentions
	for i, want := range []check.Pod{
		{RunAsUser: new(0), RunAsGroup: new(8), Groups: []int{10, 9}, NoEscalation: true, Add: []string{"NET_RAW"}, Drop: []string{"ALL"}, Mounts: []string{"/data"}},
		{RunAsUser: new(7), RunAsGroup: new(8), Groups: []int{10, 9}, RunAsNonRoot: true},
	} {
		if diff := cmp.Diff(want, mentions[i].Container.Pod); diff != "" {
			t.Error(diff)
		}
	}
}

// However documents are wrapped in one another, an image is on the line that is given for it.
func TestLinesLeadToTheImage(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		const image = "r.test/a:1"
		text := rapid.SampledFrom([]string{"é: 1\nimage: " + image, "#!/bin/sh\n  é " + image + " é\n", "--image=" + image, image}).Draw(t, "text")
		for range rapid.IntRange(1, maxEmbedding).Draw(t, "depth") {
			object := map[string]any{"kind": "Thing", "a": "é", "data": []any{"é", text}}
			text = string(harness.Must(yaml.Marshal(object)))
			if rapid.Bool().Draw(t, "JSON") {
				text = string(harness.Must(json.Marshal(object)))
			}
		}
		mentions := harness.Must(read(text)).Mentions
		if len(mentions) != 1 || !strings.HasPrefix(mentions[0].Path, "data[1]") {
			t.Fatalf("found %+v in\n%s", mentions, text)
		}
		if line := mentions[0].Line; !strings.Contains(strings.Split(text, "\n")[line-1], image) {
			t.Fatalf("it is not on line %d of\n%s", line, text)
		}
	})
}

func TestWorkGrowsInStepWithTheInput(t *testing.T) {
	for name, input := range map[string]func(n int) string{
		"documents": func(n int) string { return strings.Repeat("---\n"+deployment, n) },
		"one line":  func(n int) string { return strings.Repeat(podJSON, n) },
		"one text":  func(n int) string { return configMap(strings.Repeat("- image: r.test/a:1\n", n)) },
	} {
		allocated := func(n int) uint64 {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			if found := len(harness.Must(read(input(n))).Mentions); found < n {
				t.Fatalf("%s: found %d of %d", name, found, n)
			}
			runtime.ReadMemStats(&after)
			return after.TotalAlloc - before.TotalAlloc
		}
		if small, large := allocated(200), allocated(2000); large > 15*small {
			t.Errorf("%s: ten times the input takes %d bytes, against %d", name, large, small)
		}
	}
}

func TestALongFileKeepsItsLines(t *testing.T) {
	t.Parallel()
	document := "---\n" + deployment + "# " + strings.Repeat(",", 1000) + "\n"
	const documents = 2 * maxValues / 1000
	text, lines := strings.Repeat(document, documents), strings.Count(document, "\n")
	mentions := harness.Must(read(text)).Mentions
	if len(mentions) != 2*documents {
		t.Fatalf("found %d", len(mentions))
	}
	for i := range documents {
		if m := mentions[2*i+1]; m.Line != i*lines+13 {
			t.Fatalf("document %d has its image on line %d", i, m.Line)
		}
	}
	if got, want := mentioned(text+"a: b: c"), fmt.Sprintf("in:%d: ", documents*lines+1); !strings.HasPrefix(got, want) {
		t.Errorf("got %.80q, want %q", got, want)
	}
}

func TestFoldersAreFollowedOnce(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	for _, name := range []string{"shared/a.yaml", "deploy/.tekton/b.yaml", "deploy/.git/c.yaml"} {
		harness.Must(0, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
		harness.Must(0, os.WriteFile(filepath.Join(root, name), []byte(podJSON), 0o644))
	}
	for link, target := range map[string]string{"base": "../shared", "again": "../shared", "self": "."} {
		harness.Must(0, os.Symlink(target, filepath.Join(root, "deploy", link)))
	}
	inv := harness.Must(Load(t.Context(), root, "deploy", nil))
	if len(inv.Mentions) != 2 || len(inv.Unreadable) != 0 || inv.Mentions[1].File != filepath.FromSlash("deploy/again/a.yaml") {
		t.Errorf("got %+v", inv)
	}
}
