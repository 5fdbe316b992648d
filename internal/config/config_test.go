package config

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"pgregory.net/rapid"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/test/harness"
)

func init() { harness.Seeded() }

// load resolves the one image of a project with the given two files.
func load(t *testing.T, defaults, image string, env ...string) (*Target, error) {
	t.Helper()
	root := t.TempDir()
	harness.Must(0, os.CopyFS(root, fstest.MapFS{
		"go.mod":                {Data: []byte("module example.com/app\n")},
		"main.go":               {Data: []byte("package main\n")},
		"images/defaults.yaml":  {Data: []byte(defaults)},
		"images/app/image.yaml": {Data: []byte(image)},
	}))
	p, err := Load(t.Context(), &Host{Env: env}, Options{Dir: root})
	if err != nil {
		return nil, err
	}
	return p.Images[0].On(p.Images[0].Arch[0])
}

func TestPrecedence(t *testing.T) {
	const defaults = "registry: a.io/d\narch: [s390x]\nbuild: {ldflags: -d, tags: [d]}\nenv: {A: d, B: d, C: d}\nsign: {args: [x]}"
	const image = "registry: a.io/i\nbuild: {tags: [i]}\nenv: {B: i, C: null}\nsign: null"
	describe := func(env ...string) string {
		target := harness.Must(load(t, defaults, image, env...))
		return fmt.Sprint(target.Registries[0], target.Arch, target.Build.LDFlags.Value, target.Build.Tags, target.Env, target.File.Sign, target.Base)
	}
	if got, want := describe("REGISTRY=", "LDFLAGS= "), "a.io/i [linux/s390x]-d[i] [A=d B=i] <nil> static"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got, want := describe("REGISTRY=a.io/e", "ALL_ARCH=arm,x86_64", "LDFLAGS=-e", "BUILD_TAGS=e", "BASEIMAGE=alpine"),
		"a.io/e [linux/amd64 linux/arm/v7]-e[i e] [A=d B=i] <nil> docker.io/library/alpine:latest"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestFileAsPeopleSaveIt(t *testing.T) {
	const clean = "arch: [arm64]\nlabels: &shared\n  version: 1.10\nenv:\n  <<: *shared\n  ON: yes\narchNaming: tag\nfiles:\n  - {from: go.mod, to: /x, mode: 0750}\n"
	values := func(text string) (list []string) {
		for _, s := range harness.Must(load(t, "", text)).Settings() {
			list = append(list, s.Name+"="+s.Value)
		}
		return list
	}
	want := values(clean)
	for _, wanted := range []string{"env.version=1.10", "env.ON=yes", "files.mode=0750"} {
		if !slices.Contains(want, wanted) {
			t.Errorf("%q lacks %s", want, wanted)
		}
	}
	for name, text := range map[string]string{
		"CRLF and a mark": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":          "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00",
		"blank lines":     "\n---\n" + strings.ReplaceAll(clean, "\n", "  \n\n") + "---\n",
		"letter case":     strings.NewReplacer("arch: [arm64]", "Arch: ARM64", "archNaming: tag", "archnaming: Tag").Replace(clean),
	} {
		if got := values(text); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestLimitsAreCheapToReach(t *testing.T) {
	bomb := "labels: &a0 {a: b}\nbuild:\n  archEnv:\n"
	for i := 1; i < 40; i++ {
		bomb += fmt.Sprintf("    k%d: &a%[1]d {<<: [*a%d, *a%[2]d, *a%[2]d]}\n", i, i-1)
	}
	for text, want := range map[string]string{
		bomb:                                   "limit of 20000 values",
		"labels: &a {<<: *a}":                  "limit of 200 deep",
		"# " + strings.Repeat("x", 8<<20):      "limit of 1 MiB",
		"cmd: " + strings.Repeat("[", 500_000): "exceeded max depth",
		"binaries: [" + strings.Repeat(".,", 65) + "]":                                                       "limit of 64 binaries",
		"labels: {a: &a " + strings.Repeat("x", 500_000) + "}\ncmd: [" + strings.Repeat("*a,", 10_000) + "]": "limit of 1 MiB",
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := load(t, "", text)
		runtime.ReadMemStats(&after)
		if err == nil || fault.CodeOf(err) != fault.Usage || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: got %.200v, want %s", text, err, want)
		}
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 64<<20 {
			t.Errorf("%.30q took %d MiB", text, allocated>>20)
		}
	}
}

func TestAnyTextIsSettingsOrAUsageError(t *testing.T) {
	var keys []string
	for _, typ := range []reflect.Type{reflect.TypeFor[File](), reflect.TypeFor[BuildKeys[Text]](), reflect.TypeFor[FileKeys[Text]](), reflect.TypeFor[BinaryKeys[Text]]()} {
		for field := range typ.Fields() {
			keys = append(keys, field.Tag.Get("key"))
		}
	}
	var value func(t *rapid.T, depth int) string
	value = func(t *rapid.T, depth int) string {
		switch rapid.IntRange(0, max(0, 2-depth/2*2)).Draw(t, "shape") {
		case 1:
			return "[" + value(t, depth+1) + "]"
		case 2:
			return "{" + rapid.SampledFrom(keys).Draw(t, "key") + ": " + value(t, depth+1) + "}"
		}
		return rapid.SampledFrom([]string{`""`, "null", "[]", "{}", ".", "/", "-1", "arm", `"${ARCH}"`, `"${X}"`, `"a b"`}).Draw(t, "scalar")
	}
	rapid.Check(t, func(r *rapid.T) {
		text := rapid.SampledFrom(keys).Draw(r, "key") + ": " + value(r, 0)
		if _, err := load(t, "", text); err != nil {
			if exit := fault.Final(err); exit.Code != fault.Usage || !strings.Contains(exit.Text, "image.yaml") || !strings.Contains(exit.Text, "Hint: ") {
				r.Fatalf("%s gives %v", text, exit)
			}
		}
	})
}

func TestSubstitutedTextStaysText(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		version := rapid.StringMatching(`v(\$\{(ARCH|TAG|X)\}|[$'"{}\\é:# ])*1`).Draw(r, "version")
		target, err := load(t, "", `labels: {v: "<${VERSION}>"}`, "VERSION="+version, "TAG=t")
		if err != nil || target.Labels[0].Value != "<"+version+">" {
			r.Fatalf("got %v, %v", target, err)
		}
	})
}

func TestHighestTagIsTheVersion(t *testing.T) {
	ascending := []string{"2024.06.01", "v1.9.0", "1.10.0", "v2.0.0-rc.2", "v2.0.0-rc.10", "v2.0.0"}
	rapid.Check(t, func(t *rapid.T) {
		highest := rapid.IntRange(0, len(ascending)-1).Draw(t, "highest")
		tags := rapid.Permutation(slices.Concat(ascending[:highest+1], []string{"chart-9.0.0", "api/v9.0.0", "nightly"})).Draw(t, "tags")
		if got := taggedVersion(tags, "").Value; got != ascending[highest] {
			t.Fatalf("got %s", got)
		}
	})
}

func TestMemoryLimitIsTheTightest(t *testing.T) {
	for want, files := range map[int64]map[string]string{
		8 << 30: {"proc/self/cgroup": "0::/", "sys/fs/cgroup/memory.max": "max"},
		1 << 30: {"proc/self/cgroup": "0::/ci/job", "sys/fs/cgroup/ci/memory.max": strconv.Itoa(1 << 30), "sys/fs/cgroup/ci/job/memory.max": "max"},
		1 << 29: {"proc/self/cgroup": "5:cpu:/x\n4:memory:/docker/1", "sys/fs/cgroup/memory/memory.limit_in_bytes": strconv.Itoa(1<<29) + "\n"},
	} {
		root := fstest.MapFS{"proc/meminfo": {Data: []byte("MemTotal:  8388608 kB\n")}}
		for name, text := range files {
			root[filepath.ToSlash(name)] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := memoryLimit(root); got != want {
			t.Errorf("%v: got %d, want %d", files, got, want)
		}
	}
}

func TestPatchAndEpoch(t *testing.T) {
	for version, want := range map[string]string{"v1.2.34-rc.1": "34", "2026.02.07": "07", "v1.2": "0", "main": "0"} {
		target, err := load(t, "", `labels: {v: "${PATCH} ${EPOCH}"}`, "VERSION="+version, "SOURCE_DATE_EPOCH=1798848000")
		if err != nil {
			t.Fatal(err)
		}
		if got := target.Labels[0].Value; got != want+" 1798848000" {
			t.Errorf("%s gives %q, want %s and the time", version, got, want)
		}
	}
}
