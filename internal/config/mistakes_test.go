package config

import (
	"io/fs"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/test/harness"
)

func wantUsageError(t *testing.T, input string, err error, want string) {
	t.Helper()
	if err == nil || fault.CodeOf(err) != fault.Usage || !strings.Contains(err.Error()+"\n"+fault.HintOf(err), want) {
		t.Errorf("%s: got %v (%s), want %s", input, err, fault.HintOf(err), want)
	}
}

func TestHabitsFromOtherToolsGetTheirMend(t *testing.T) {
	for text, want := range map[string]string{
		"platforms: [linux/amd64]":     "did you mean arch?",
		"files: [{from: a, dst: /a}]":  "did you mean to?",
		"ldflags: -s":                  "ldflags goes under build",
		"main: ./cmd/app":              "main goes under binaries",
		"args: [x]":                    "args goes under base, or under sign, or under smoke",
		"build: {entrypoint: [/app]}":  "entrypoint goes at the top level",
		"smoke: {timeout: 5}":          "The keys here are args, expect",
		"smoke: true":                  "its keys are args, expect",
		"base: ./go.mod":               "write base: {dockerfile: ./go.mod}",
		"volumes: ['/srv/data:/data']": "write only the path in the image",

		"volumes: /a /b":             "write a list, as in volumes: [/a, /b]",
		"ports: 80, 443":             "write a list, as in ports: [80, 443]",
		"sign: {args: --key secret}": "write a list, as in args: [--flag, value]",

		"files: [{from: 'web/**/*.html', to: /srv}]": "** does not reach into folders",

		"build: {vars: {main.v: $VERSION}}":                     "$VERSION is not a substitution here\ndid you mean ${VERSION}?",
		"build: {vars: {main.v: 'v$(VERSION)'}}":                "$(VERSION) is not a substitution here\ndid you mean ${VERSION}?",
		"build: {vars: {main.v: 'g{{ .ShortCommit }}'}}":        "did you mean ${SHORT_COMMIT}?",
		"build: {vars: {main.v: '$(git rev-parse HEAD)'}}":      "$(git rev-parse HEAD) is not a substitution",
		"build: {ldflags: '-s -X main.v=$GIT_SHA -w'}":          "$GIT_SHA is not a substitution",
		"build: {ldflags: \"-X 'main.v={{.Env.BUILD}}' -w\"}":   "{{.Env.BUILD}} is not a substitution",
		"labels: {a: 'at ${{ github.sha }}'}":                   "${{ github.sha }} is not a substitution",
		"labels: {a: 'is ${VERSION:-dev}'}":                     "${VERSION:-dev} is not a substitution",
		"labels: {a: 'run $(cat ${RELEASE})'}":                  "${RELEASE} is not a substitution",
		"tag: v$VERSION":                                        "did you mean ${VERSION}?",
		"floatingTags: ['{{.Major}}']":                          "did you mean ${MAJOR}?",
		"registry: $REGISTRY":                                   "$REGISTRY is not a substitution",
		"smoke: {args: [--version], expect: 'version $TAG ok'}": "did you mean ${TAG}?",
	} {
		_, err := load(t, "", text)
		wantUsageError(t, text, err, want)
	}
}

func TestTextThatOnlyLooksLikeAPlaceholderStays(t *testing.T) {
	target := harness.Must(load(t, "", `
build: {ldflags: "-r $ORIGIN/lib -X main.v=${VERSION}"}
labels: {json: '{"a":{"v":"${VERSION}"}}', home: $HOME, run: "podman run -v $(pwd):/w $IMAGE", rule: "Host({{ .Name }})"}
cmd: [sh, -c, "echo $VERSION ${HOME:-/}"]
`))
	got := strings.Join(append(Strings(target.Labels), target.Build.LDFlags.Value, target.Cmd[2]), "\n")
	const want = `home=$HOME
json={"a":{"v":"dev"}}
rule=Host({{ .Name }})
run=podman run -v $(pwd):/w $IMAGE
-r $ORIGIN/lib -X main.v=dev
echo $VERSION ${HOME:-/}`
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestSettingsInTheWrongPlaceAreNotPassedOver(t *testing.T) {
	loadWith := func(name, content string) error {
		root := t.TempDir()
		harness.Must(0, os.CopyFS(root, fstest.MapFS{
			"go.mod":                {Data: []byte("module example.com/app\n")},
			"main.go":               {Data: []byte("package main\n")},
			"images/web/image.yaml": {},
			name:                    {Data: []byte(content)},
		}))
		_, err := Load(t.Context(), &Host{}, Options{Dir: root})
		return err
	}
	const ours = "arch: [s390x]\n"
	for _, name := range []string{
		"image.yaml", "cmd/app/image.yml", "images/app.yaml", "images/image.yaml", "images/default.yaml",
		"images/app/images.yaml", "images/web/defaults.yaml", "images/team/app/image.yaml",
	} {
		wantUsageError(t, name, loadWith(name, ours), name+" holds an image's settings")
		for _, others := range []string{ours + "steps: []\n", "{{ template }}: [", ""} {
			if err := loadWith(name, others); err != nil {
				t.Errorf("%s with %q: %v", name, others, err)
			}
		}
	}
	for _, name := range []string{"images/Defaults.yml", "images/_old/image.yaml", "images/web/config.yaml", "images/web/testdata/image.yaml"} {
		if err := loadWith(name, ours); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestImagesMayShareAFileThroughLinks(t *testing.T) {
	root := t.TempDir()
	link := &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte("../shared.yaml")}
	harness.Must(0, os.CopyFS(root, fstest.MapFS{
		"go.mod":                {Data: []byte("module example.com/app\n")},
		"main.go":               {Data: []byte("package main\n")},
		"images/shared.yaml":    {Data: []byte("binaries: [.]\n")},
		"images/web/image.yaml": link,
		"images/api/image.yaml": link,
	}))
	p, err := Load(t.Context(), &Host{}, Options{Dir: root})
	if err != nil || len(p.Images) != 2 {
		t.Fatalf("got %v, %v; want two images", p, err)
	}
}

func TestAnArchiveGetsOneExtension(t *testing.T) {
	const text = "distName: app.tar.gz\ndistArchive: {}"
	_, err := Compilation{Target: harness.Must(load(t, "", text)), GOOS: "linux"}.Downloads()
	wantUsageError(t, text, err, "app.tar.gz would get a second extension")
}
