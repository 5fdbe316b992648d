package gobuild

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/store/cache"
	"github.com/multimage-build/multimage/internal/test/harness"
)

const embeddingApp = `
-- go.mod --
module example.com/app

go 1.26
-- main.go --
package main

import _ "embed"

//go:embed page.txt
var page string

func main() { println(page) }
-- empty.s --
// Assembly is compiled by another tool.
-- page.txt --
one
two
`

func TestOverlayGivesTheBinaryOfItsBytes(t *testing.T) {
	write := func(lineEnd string) string {
		dir := harness.Must(filepath.EvalSymlinks(t.TempDir()))
		for _, file := range txtar.Parse([]byte(embeddingApp)).Files {
			harness.Must(0, os.WriteFile(filepath.Join(dir, file.Name), bytes.ReplaceAll(file.Data, []byte("\n"), []byte(lineEnd)), 0o666))
		}
		return dir
	}
	compile := func(dir string, overlay map[string]string) []byte {
		env := config.Environ{"VERSION=1.0.0"}
		for _, name := range []string{"PATH", "HOME", "GOCACHE", "XDG_CACHE_HOME", "LocalAppData"} {
			env = append(env, name+"="+os.Getenv(name))
		}
		host := harness.Must(config.LoadHost(env.With("GOENV=off")))
		project := harness.Must(config.Load(t.Context(), host, config.Options{Dir: dir}))
		request := ForImage(harness.Must(project.Targets(runtime.GOARCH))[0], "linux")
		request.Overlay = overlay
		jobs := harness.Must(Plan(t.Context(), []Request{request}))
		runner := Runner{Budget: NewBudget(host, 1), Cache: cache.Open(t.TempDir()), Scratch: t.TempDir()}
		usualCache := func(_ context.Context, build func([]string) error) error { return build(nil) }
		harness.Must(0, runner.Run(t.Context(), jobs[0], usualCache, func(int, int) {}))
		return harness.Must(os.ReadFile(request.Output(request.Target.Binaries[0])))
	}
	committed, converted := write("\n"), write("\r\n")
	overlay := map[string]string{}
	for _, file := range txtar.Parse([]byte(embeddingApp)).Files {
		copied := filepath.Join(t.TempDir(), "blob")
		harness.Must(0, os.WriteFile(copied, file.Data, 0o666))
		overlay[filepath.Join(converted, file.Name)] = copied
	}
	want := compile(committed, nil)
	if !bytes.Equal(compile(converted, overlay), want) {
		t.Error("the overlay gives another binary than its files do in place")
	}
	if bytes.Equal(compile(converted, nil), want) {
		t.Error("line endings make no difference, so this shows nothing")
	}
}

func TestOffsetsFindsAPatternAcrossReads(t *testing.T) {
	const edge = 256 << 10
	for at := edge - 5; at <= edge+1; at++ {
		for _, after := range []string{"", strings.Repeat(".", edge)} {
			got := harness.Must(offsets(strings.NewReader("mark"+strings.Repeat(".", at-4)+"mark"+after), []byte("mark")))
			if !slices.Equal(got, []int64{0, int64(at)}) {
				t.Errorf("a pattern at 0 and %d is found at %v", at, got)
			}
		}
	}
}
