package e2e

import (
	"archive/zip"
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/multimage-build/multimage/internal/test/harness"
)

// Two modules, of which the path of one begins the other's.
const servedModules = `
-- lib/go.mod --
module example.com/lib

go 1.26
-- lib/LICENSE --
of lib
-- lib/README.md --
never read
-- lib/used/NOTICE --
of used
-- lib/used/used.go --
package used

import (
	"embed"

	_ "example.com/lib/indirect"
)

//go:embed pages
var Pages embed.FS

var Version = "unset"
-- lib/used/pages/a.txt --
a
-- lib/used/pages/deep/b.txt --
b
-- lib/indirect/indirect.go --
package indirect

func Twice(n int) int { return 2 * n }
-- lib/later/later.go --
package later
-- lib/only/arm/arm.go --
package arm
-- libinner/go.mod --
module example.com/lib/inner

go 1.26
-- libinner/COPYING --
of inner
-- libinner/inner.go --
package inner
`

const importingApp = `
-- go.mod --
module example.com/app

go 1.26

require (
	example.com/lib v1.0.0
	example.com/lib/inner v1.0.0
)
-- main.go --
package main

import (
	_ "example.com/lib/inner"
	"example.com/lib/used"
)

func main() {
	page, _ := used.Pages.ReadFile("pages/deep/b.txt")
	println(string(page), used.Version)
}
-- main_arm64.go --
package main

import _ "example.com/lib/only/arm"
-- images/app/image.yaml --
arch: amd64
base: scratch
licenses: /licenses
build:
  vars: {example.com/lib/used.Version: "${VERSION}"}
`

// moduleProxy serves servedModules from a folder, at two versions.
func moduleProxy(t *testing.T) string {
	t.Helper()
	proxy := harness.NewFolder(t)
	for folder, module := range map[string]string{"lib/": "example.com/lib", "libinner/": "example.com/lib/inner"} {
		for _, version := range []string{"v1.0.0", "v1.1.0"} {
			var packed bytes.Buffer
			w, at := zip.NewWriter(&packed), module+"/@v/"+version
			for _, file := range txtar.Parse([]byte(servedModules)).Files {
				name, ok := strings.CutPrefix(file.Name, folder)
				if ok {
					harness.Must(harness.Must(w.Create(module + "@" + version + "/" + name)).Write(file.Data))
				}
				if ok && name == "go.mod" {
					proxy.Write(at+".mod", string(file.Data))
				}
			}
			harness.Must(0, w.Close())
			proxy.Write(at+".zip", packed.String())
			proxy.Write(at+".info", `{"Version":"`+version+`"}`)
		}
	}
	return "GOPROXY=file://" + proxy.Dir
}

func TestCacheRepoSparesTheModuleProxy(t *testing.T) {
	t.Parallel()
	online, offline := moduleProxy(t), "GOPROXY=off"
	p, registry := harness.NewProject(t, harness.App, importingApp), harness.NewRegistry(t)
	repo := "CACHE_REPO=" + registry.Host + "/cache"
	bare := func(p *harness.Project, env ...string) *harness.Project {
		return p.With("GOSUMDB=off", "GOFLAGS=-modcacherw", "GOMODCACHE="+t.TempDir()).With(env...)
	}
	tidy := func() {
		bare(p, online).Run("go", "mod", "tidy").OK()
		p.Commit()
	}
	// same builds on a bare runner, and compares the image with one that had no cache.
	same := func(runner *harness.Project, proxy string) harness.Result {
		t.Helper()
		got := bare(runner, repo, proxy).Multimage("makeImage").OK()
		if want := bare(p, online).Multimage("makeImage").OK(); got.Stdout != want.Stdout {
			t.Errorf("with the cache: %swithout: %s", got.Stdout, want.Stdout)
		}
		return got
	}
	const saved, restored = "modules] saved", "modules] restored"
	tidy()
	bare(p.Clone(), repo, offline).Multimage("makeImage").Exits(1).Says("GOPROXY=off")
	same(p.Clone(), online).Says(saved)

	runner := p.Clone()
	same(runner, offline).Says(restored).Omits(saved, "v1.0.0 has no licence")
	kept := harness.Must(filepath.Glob(filepath.Join(runner.Home, "*", "multimage", "go", "modules-*", "example.com", "lib@v1.0.0")))
	if len(kept) != 1 {
		t.Fatalf("the restored modules are in %q", kept)
	}
	for _, unread := range []string{"README.md", "later", "only"} {
		if _, err := os.Stat(filepath.Join(kept[0], unread)); err == nil {
			t.Errorf("%s was stored", unread)
		}
	}

	// A file that is lost on the runner would have been embedded.
	harness.Must(0, os.Remove(filepath.Join(kept[0], "used", "pages", "a.txt")))
	same(runner, offline).Says(restored)

	// Only go list can say that a stray file is no input, and that another is one.
	runner.Write("tools/stray.go", "package tools\n")
	same(runner, offline).Omits("dirty")
	runner.Write("more.go", "package main\n\nvar _ int = \"text\"\n")
	bare(runner, repo, offline).Multimage("makeImage").Exits(1).Says("dirty", "more.go", "cannot use").Omits("GOPROXY", "tools/stray.go")

	// A new import needs the proxy once.
	p.Write("later.go", "package main\n\nimport _ \"example.com/lib/later\"\n")
	p.Commit()
	bare(p.Clone(), repo, offline).Multimage("makeImage").Exits(1).Says("GOPROXY=off")
	same(p.Clone(), online).Says(saved)
	same(p.Clone(), offline).Omits(saved)

	// So does another version.
	p.Write("go.mod", strings.Replace(p.Read("go.mod"), "lib v1.0.0", "lib v1.1.0", 1))
	tidy()
	same(p.Clone(), online).Says(saved)
	same(p.Clone(), offline).Omits(saved)

	// A damaged pack is a miss, and is replaced.
	for _, tag := range registry.Tags() {
		if strings.HasSuffix(tag, "-modules") {
			file := registry.BlobFile(harness.Must(pulled(t, registry.Host+"/"+tag).Manifest()).Layers[0].Digest.String())
			data := harness.Must(os.ReadFile(file))
			data[len(data)/2] ^= 1
			harness.Must(0, os.WriteFile(file, data, 0o666))
		}
	}
	same(p.Clone(), online).Says("damaged", saved)
	same(p.Clone(), offline).Omits("damaged")

	// The go command still holds the restored files to go.sum.
	runner = p.Clone()
	sums := strings.Split(runner.Read("go.sum"), "\n")
	sums[0] = "example.com/lib v1.1.0 h1:" + strings.Repeat("A", 43) + "="
	runner.Write("go.sum", strings.Join(sums, "\n"))
	bare(runner, repo, online).Multimage("makeImage").Exits(1).Says("checksum mismatch")
}

func TestCacheRepoStartsFromTheNearestCache(t *testing.T) {
	t.Parallel()
	const image = "arch: amd64\nbase: scratch\nbinaries: [{main: %s}]\n"
	p := harness.NewProject(t, harness.App, "-- images/app/image.yaml --\n"+strings.Replace(image, "%s", ".", 1))
	repo := "CACHE_REPO=oci:" + t.TempDir()
	compiles := func(want string, args ...string) {
		t.Helper()
		runner, _ := watchGo(t, p.Clone(), `"$go" "$@" 2>>../compiled`)
		runner.With(repo).Multimage(append([]string{"build"}, args...)...).OK().Omits("damaged")
		if got := strings.TrimSpace(runner.Read("../compiled")); got != want {
			t.Errorf("build %q compiled %q, want %q", args, got, want)
		}
	}
	p.With(repo).Multimage("build").OK().Says("saved")
	p.Write("cmd/other/main.go", "package main\n\nfunc main() {}\n")
	p.Write("images/other/image.yaml", strings.Replace(image, "%s", "./cmd/other", 1))
	p.Commit()
	compiles("example.com/app/cmd/other")
	compiles("", "-image=other")

	// The packs that one tag drops stay for the others that hold them.
	for _, word := range []string{"a", "b", "c", "d"} {
		p.Write("cmd/other/main.go", "package main\n\nfunc main() { println(\""+word+"\") }\n")
		p.Commit()
		compiles("example.com/app/cmd/other")
	}
	compiles("", "-image=app")
}

func TestModulesOfAnOwnProxyStayOutOfAPublicCache(t *testing.T) {
	t.Parallel()
	h := &hub{createsPublic: true}
	p, registry, proxy := onHub(t, h, "archNaming: none")
	p.Write("go.mod", "module example.com/app\n\ngo 1.26\n\nrequire example.com/lib v1.0.0\n")
	p.Write("import.go", "package main\n\nimport _ \"example.com/lib/later\"\n")
	p = p.With(moduleProxy(t), "GOSUMDB=off", "GOFLAGS=-modcacherw", "GOMODCACHE="+t.TempDir(), "CACHE_REPO="+proxy.Host+"/team/cache")
	p.Run("go", "mod", "tidy").OK()
	p.Commit()
	p.Multimage("release", "-yes").OK().Says("amd64] saved", "GOPROXY may serve private modules")
	if tags := strings.Join(registry.Tags(), " "); strings.Contains(tags, "-modules") {
		t.Errorf("the tags are %s", tags)
	}
	h.set("team/cache", false)
	p.Multimage("build").OK().Says("modules] saved")
}

// The go command keeps a toolchain that it has downloaded in its own module cache.
func TestCacheRepoWithADownloadedToolchain(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.App, importingApp).With("GOSUMDB=off", "GOFLAGS=-modcacherw", "CACHE_REPO=oci:"+t.TempDir())
	online := p.With(moduleProxy(t), "GOMODCACHE="+t.TempDir())
	online.Run("go", "mod", "tidy").OK()
	p.Commit()
	online.Multimage("build").OK().Says("modules] saved")

	// This go stands in for an older one, which hands over to the toolchain on PATH or in the module cache.
	modules, root := t.TempDir(), strings.TrimSpace(p.Run("go", "env", "GOROOT").OK().Stdout)
	harness.Must(0, os.Symlink(root, filepath.Join(modules, "toolchain")))
	p.WithPrograms(map[string]string{"go": `export GOROOT=$GOMODCACHE/toolchain
		[ ! -d "$GOROOT" ] || exec "$GOROOT/bin/go" "$@"
		unset GOROOT; exec ` + runtime.Version() + ` "$@"`}).
		With("GOMODCACHE="+modules, "GOPROXY=off").Multimage("build").OK().Says("modules] restored")
}
