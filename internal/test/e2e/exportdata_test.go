package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/multimage-build/multimage/internal/test/harness"
)

func TestExportDataIsRestoredOnlyWhenItIsNeeded(t *testing.T) {
	t.Parallel()
	// fmt makes the first build large enough to be split.
	p := harness.NewProject(t, harness.App, importingApp, "-- large.go --\npackage main\n\nimport _ \"fmt\"")
	env := []string{moduleProxy(t), "GOSUMDB=off", "GOFLAGS=-modcacherw", "GOMODCACHE=" + t.TempDir()}
	p = p.With(env...)
	p.Run("go", "mod", "tidy").OK()
	p.Commit()
	registry := harness.NewRegistry(t)
	edit := func(code string) {
		p.Write("edit.go", "package main\n\n"+code+"\n")
		p.Commit()
	}
	// fresh builds on a new runner, compares the image with one that had no cache, and returns what was compiled.
	fresh := func(repo string) (result harness.Result, compiled []string) {
		t.Helper()
		runner, _ := watchGo(t, p.Clone().With(env...), `"$go" "$@" 2>../said; status=$?; tee -a ../compiled <../said >&2; (exit $status)`)
		result = runner.With("CACHE_REPO=" + registry.Host + repo).Multimage("makeImage").OK()
		wantEqual(t, "the image", result.Stdout, p.Multimage("makeImage").OK().Stdout)
		return result, strings.Split(runner.Read("../compiled"), "\n")
	}
	const needed, indirect = "of export data", "example.com/lib/indirect"
	importIndirect := func(n string) { edit(`import "` + indirect + `"; func init() { println(indirect.Twice(` + n + `)) }`) }

	fresh("/cache")
	for _, tag := range registry.Tags() {
		copied := harness.Must(name.ParseReference(registry.Host + "/" + strings.Replace(tag, "cache", "damaged", 1)))
		harness.Must(0, remote.Write(copied, pulled(t, registry.Host+"/"+tag)))
	}
	edit(`import "io/fs"; func init() { println(fs.ValidPath("a")) }`)
	edited, _ := fresh("/cache")
	edited.Omits(needed)

	importIndirect("1")
	imported, compiled := fresh("/cache")
	imported.Says(needed).Omits("damaged")
	if slices.Contains(compiled, indirect) {
		t.Errorf("a new import compiled %q", compiled)
	}
	importIndirect("2")
	again, _ := fresh("/cache")
	again.Omits(needed)

	// Export data that is lost costs its packages' compilation once.
	for _, tag := range registry.Tags() {
		for _, layer := range harness.Must(pulled(t, registry.Host+"/"+tag).Manifest()).Layers {
			if layer.Annotations["build.multimage.gocache.exports"] != "" {
				harness.Must(0, os.WriteFile(registry.BlobFile(layer.Digest.String()), make([]byte, layer.Size), 0o666))
			}
		}
	}
	damaged, compiled := fresh("/damaged")
	damaged.Says("is damaged")
	if !slices.Contains(compiled, indirect) {
		t.Errorf("without its export data, only %q were compiled", compiled)
	}
	importIndirect("3")
	mended, compiled := fresh("/damaged")
	mended.Omits("is damaged", needed)
	wantEqual(t, "what was compiled", compiled, []string{"example.com/app", ""})

	edit("func init() { missing() }")
	p.Clone().With("CACHE_REPO=" + registry.Host + "/cache").Multimage("makeImage").Exits(1).Says("undefined: missing").Omits("could not import")
}
