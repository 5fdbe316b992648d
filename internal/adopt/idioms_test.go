package adopt

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/multimage-build/multimage/internal/test/harness"
)

// usual is the project that each idiom adds to, or replaces files of.
var usual = map[string]string{
	"go.mod":  "module github.com/team/app\n",
	"main.go": "package main\n\nvar version string\n",
	"Dockerfile": "FROM golang AS build\nWORKDIR /src\nCOPY . .\nARG VERSION=dev\n" +
		"RUN go build -ldflags \"-X main.version=$VERSION\" -o /app .\nFROM scratch\nCOPY --from=build /app /app\nENTRYPOINT [\"/app\"]\n",
}

// onTags is a workflow, up to its steps. $PUSH publishes the usual image as $REF.
const onTags = `on: {push: {tags: [v*]}}
env:
  REF: example.com/team/app:${{ github.ref_name }}
  PUSH: docker build --push --build-arg VERSION=${{ github.ref_name }} -t example.com/team/app:${{ github.ref_name }} .
jobs:
  image:
    steps:
`

// An archive in testdata/idioms has a folder for each idiom, with its files and these:
//
//	steps  the steps of a workflow that a tag starts; a line that is no step is a command
//	tags   git's tags, oldest first
//	want   text that the result has, a line each; after !, text that it lacks
//
// An idiom has no item unless want says "review".
func TestIdioms(t *testing.T) {
	t.Parallel()
	for _, name := range harness.Must(filepath.Glob("testdata/idioms/*.txtar")) {
		idioms := map[string]map[string]string{}
		for _, file := range harness.Must(txtar.ParseFile(name)).Files {
			idiom, inner, _ := strings.Cut(file.Name, "/")
			if idioms[idiom] == nil {
				idioms[idiom] = maps.Clone(usual)
			}
			idioms[idiom][inner] = string(file.Data)
		}
		for idiom, files := range idioms {
			t.Run(filepath.Base(name)+"/"+idiom, func(t *testing.T) { testIdiom(t, files) })
		}
	}
}

func testIdiom(t *testing.T, files map[string]string) {
	t.Parallel()
	if files["Makefile"] != "" {
		harness.Need(t, "make")
	}
	if files["steps"] != "" {
		files[".github/workflows/release.yml"] = workflowOf(files["steps"])
	}
	var archive []txtar.File
	for _, name := range slices.Sorted(maps.Keys(files)) {
		archive = append(archive, txtar.File{Name: name, Data: []byte(files[name])})
	}
	tags := strings.Fields(files["tags"])
	got := describeTagged(t, archive, tags)
	if diff := cmp.Diff(got, describeTagged(t, savedOnWindows(archive), tags)); diff != "" {
		t.Errorf("with CRLF and a byte-order mark:\n%s", diff)
	}
	want := files["want"]
	if want == "" {
		t.Fatal("the idiom has no file called want")
	}
	if !strings.Contains(want, "review") {
		want += "!review:"
	}
	for line := range strings.Lines(want) {
		text, lacks := strings.CutPrefix(strings.TrimSpace(line), "!")
		if strings.Contains(got, text) == lacks {
			t.Errorf("want %s in\n%s", line, got)
		}
	}
}

func describeTagged(t *testing.T, files []txtar.File, tags []string) string {
	p := newProject(t.TempDir(), files)
	if len(tags) > 0 {
		addTags(t, p.root, tags)
	}
	got, err := describe(p)
	if err != nil {
		t.Fatal(err)
	}
	return got
}

func workflowOf(steps string) string {
	workflow := onTags
	for line := range strings.Lines(steps) {
		if !strings.HasPrefix(line, "- ") && !strings.HasPrefix(line, "  ") {
			line = "- run: |\n          " + line
		}
		workflow += "      " + line
	}
	return workflow
}

// addTags makes a repository with a commit for each tag, a day apart.
func addTags(t *testing.T, dir string, tags []string) {
	harness.Need(t, "git")
	for i, tag := range tags {
		for _, command := range []string{"init", "commit --allow-empty -m " + tag, "tag " + tag} {
			git := exec.CommandContext(t.Context(), "git", strings.Fields("-c user.name=test -c user.email=test@example.com "+command)...)
			git.Dir = dir
			git.Env = []string{"PATH=" + os.Getenv("PATH"), fmt.Sprintf("GIT_COMMITTER_DATE=2026-01-%02dT00:00:00Z", i+1)}
			if said, err := git.CombinedOutput(); err != nil {
				t.Fatalf("git %s: %v\n%s", command, err, said)
			}
		}
	}
}
