package config

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/multimage-build/multimage/internal/test/harness"
)

func TestTheImageWinsTheCompilersEnvironment(t *testing.T) {
	for _, c := range []struct{ defaults, image, want string }{
		{"archEnv: {x86_64: {CC: d, CXX: d}}", "archEnv: {amd64: {CC: i}}", "[CC=i CXX=d]"},
		{"archEnv: {amd64: {CC: d}}", "archEnv: {X86_64: {CC: i}}", "[CC=i]"},
		{"archEnv: {x86_64: {CC: d, CXX: d}}", "archEnv: {amd64: {CC: null}}", "[CXX=d]"},
		{"archEnv: {x86_64: {CC: d}}", "archEnv: {amd64: null}", "[]"},
		{"archEnv: {amd64: {CC: d, CXX: d}}", "env: {CC: i}", "[CC=i CXX=d]"},
		{"archEnv: {amd64: {CC: d}}", "env: {CC: null}", "[]"},
		{"archEnv: {amd64: {CC: d}}", "archEnv: {amd64: {CC: arch}}, env: {CC: i}", "[CC=arch]"},
		{"archEnv: {amd64: {CC: arch}}, env: {CC: d}", "", "[CC=arch]"},
		{"env: {CC: d}", "archEnv: {aarch64: {CC: i}}", "[CC=d]"},
		{"", "archEnv: {<<: {x86_64: {CC: merged}}, amd64: {CC: i}}", "[CC=i]"},
		{"", "archEnv: {amd64: {CC: a},\n x86_64: {CC: b}}", "image.yaml:2: amd64 is given twice, here and on line 1"},
		{"archEnv: {vax: {}}", "", "defaults.yaml:1: archEnv: "},
	} {
		target, err := load(t, "build: {"+c.defaults+"}", "build: {"+c.image+"}")
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(target.Build.Env)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s under %s: got %s, want %s", c.defaults, c.image, got, c.want)
		}
	}
}

func TestWhatAnImageKeepsOfTheDefaults(t *testing.T) {
	const defaults = `
archBase: {amd64: a.io/default}
smoke: {args: [--version], expect: d}
distArchive: {files: [LICENSE]}
sign: {args: [--key, k]}
version: {file: go.mod, pattern: 'module (\w+)'}
`
	for image, want := range map[string]string{
		"":                           "a.io/default:latest {[--version] d} [LICENSE] [--key k] example []",
		"base: scratch":              "scratch {[--version] d} [LICENSE] [--key k] example []",
		"smoke: {expect: i}":         "a.io/default:latest {[--version] i} [LICENSE] [--key k] example []",
		"smoke: {args: null}":        "a.io/default:latest {[] d} [LICENSE] [--key k] example []",
		"sign: {}":                   "a.io/default:latest {[--version] d} [LICENSE] [] example []",
		"version: 2.0.0":             "a.io/default:latest {[--version] d} [LICENSE] [--key k] 2.0.0 []",
		"ports: ${env.PORT}":         "a.io/default:latest {[--version] d} [LICENSE] [--key k] example [80/tcp]",
		"distArchive: {format: zip}": "a.io/default:latest {[--version] d} [LICENSE] [--key k] example []",
		"archBase: {amd64: a.io/image}\nbase: scratch": "a.io/image:latest {[--version] d} [LICENSE] [--key k] example []",
	} {
		got, err := load(t, defaults, image, "PORT=80")
		if err != nil {
			t.Errorf("%s: %v", image, err)
			continue
		}
		said := fmt.Sprintln(got.Base, *got.Smoke, Values(got.File.DistArchive.Files), Values(got.File.Sign.Args), got.Version.Value, got.Ports)
		if said != want+"\n" {
			t.Errorf("%s: got %swant %s", image, said, want)
		}
	}
}

func TestDefaultBinariesApplyWithoutAnImageFile(t *testing.T) {
	for binaries, want := range map[string]string{"{main: ., path: /app}": "/app", "./tools/probe": "would leave . out of its own image"} {
		root := t.TempDir()
		harness.Must(0, os.CopyFS(root, fstest.MapFS{
			"go.mod":               {Data: []byte("module example.com/app\n")},
			"main.go":              {Data: []byte("package main\n")},
			"images/defaults.yaml": {Data: []byte("binaries: [" + binaries + "]")},
		}))
		p, err := Load(t.Context(), &Host{}, Options{Dir: root})
		if err != nil && !strings.Contains(err.Error(), want) || err == nil && harness.Must(p.Targets(""))[0].Binaries[0].Path != want {
			t.Errorf("%s: got %v, want %s", binaries, err, want)
		}
	}
}
