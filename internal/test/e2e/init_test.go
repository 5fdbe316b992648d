package e2e

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/mod/modfile"

	"github.com/multimage-build/multimage/internal/test/harness"
)

// oldProject is at go 1.17, and vendors a module of its own.
const oldProject = vendoredApp + `
-- go.mod --
module example.com/old // as it was

go 1.17

require example.com/lib v1.0.0

replace example.com/lib => ./lib
-- internal/about/about.go --
package about

const Name = "old"
`

// initFromCheckout runs init, and wants no committed file but those named to change.
func initFromCheckout(t *testing.T, p *harness.Project, changed ...string) harness.Result {
	t.Helper()
	result := p.Multimage("init", "-from="+harness.Root()).OK()
	if got := strings.Fields(p.Run("git", "diff", "--name-only").OK().Stdout); !slices.Equal(got, changed) {
		t.Errorf("init changed %q, want %q", got, changed)
	}
	return result
}

func isUntouched(t *testing.T, p *harness.Project) {
	t.Helper()
	if left := p.Run("sh", "-c", "git status --porcelain && git clean -nd").OK().Stdout; left != "" {
		t.Errorf("init left behind:\n%s", left)
	}
}

func requirements(text string) map[string]string {
	versions := map[string]string{}
	for _, r := range harness.Must(modfile.Parse("go.mod", []byte(text), nil)).Require {
		versions[r.Mod.Path] = r.Mod.Version
	}
	return versions
}

func TestInitGivesAnOldVendoredProjectPlainMage(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, oldProject).With("ALL_ARCH="+runtime.GOARCH, "REGISTRY=oci:_output/registry")
	initFromCheckout(t, p).Says("wrote magefiles/multimage.go", "wrote magefiles/go.mod", "wrote magefiles/go.sum", "Next:\n  mage build\n")
	p.Commit()
	p.Run("mage", "build").OK()
	p.Run("_output/old/old-" + runtime.GOARCH).OK().Says("patched")
	p.Run("go", "vet", "./...").OK()
	p.Run("mage", "push", "TAG=v1").Exits(2).Says("TAG=v1 mage push")

	if want := string(harness.Must(os.ReadFile(filepath.Join(harness.Root(), "magefiles/multimage.go")))); p.Read("magefiles/multimage.go") != want {
		t.Error("the forwarding file is not this repository's own")
	}
	ours, theirs := requirements(string(harness.Must(os.ReadFile(filepath.Join(harness.Root(), "go.mod"))))), requirements(p.Read("magefiles/go.mod"))
	for _, module := range []string{"github.com/klauspost/compress", "github.com/klauspost/pgzip", "golang.org/x/crypto/x509roots/fallback", "github.com/magefile/mage"} {
		if theirs[module] != ours[module] || ours[module] == "" {
			t.Errorf("the magefiles have %s %q, and we have %q", module, theirs[module], ours[module])
		}
	}
	if byMage, byProgram := p.Run("mage", "release", "-yes").OK().Stdout, p.Clone().With("ALL_ARCH="+runtime.GOARCH, "REGISTRY=oci:_output/registry").Multimage("release", "-yes").OK().Stdout; byMage != byProgram {
		t.Errorf("Mage released\n%s\nand the program released\n%s", byMage, byProgram)
	}

	initFromCheckout(t, p).Says("kept magefiles/multimage.go").Omits("wrote")
	if status := p.Run("git", "status", "--porcelain").OK().Stdout; status != "" {
		t.Errorf("using the magefiles changed the tree:\n%s", status)
	}
}

func TestInitKeepsTheProjectsOwnTargets(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, oldProject, `
-- magefiles/multimage.go --
//go:build mage

package main

import (
	"example.com/lib"
	"example.com/old/internal/about"
)

var Aliases = map[string]interface{}{"plan": Greet}

var targets = "its own"

func Greet() { println("hello from", about.Name, "and", lib.Word) }

func TESTUNIT() { println(targets, "tests") }
-- magefile.go --
//go:build mage

package main

import "github.com/magefile/mage/sh"

func Clean() error { return sh.RunV("ls", "main.go") }
`).With("ALL_ARCH=" + runtime.GOARCH)
	initFromCheckout(t, p).Says("wrote magefiles/multimage_targets.go", "testUnit stays", "plan stays", "magefile.go: clean stays", "  mv magefile.go magefiles/\n")
	p.Run("mv", "magefile.go", "magefiles/").OK()
	p.Run("mage", "plan", "testUnit", "clean", "build").OK().Says("hello from old and upstream", "its own tests", "main.go\n", "_output/old/old-").Omits("WARNING")
}

func TestInitAddsToAMagefilesModule(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.App, `
-- magefiles/go.mod --
// The project's own tools.
module tools

go 1.21
-- magefiles/own.go --
package main

func Greet() { println("hello") }
`)
	initFromCheckout(t, p, "magefiles/go.mod").Says("updated magefiles/go.mod")
	if mod := p.Read("magefiles/go.mod"); !strings.HasPrefix(mod, "// The project's own tools.\nmodule tools\n") || strings.Contains(mod, "buildkit") {
		t.Errorf("go.mod became:\n%s", mod)
	}
	p.Run("mage", "greet", "buildArch", runtime.GOARCH).OK().Says("hello", "_output/app/app-")
}

func TestInitUnderAWorkspaceWithARelativeCheckout(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.App, "-- go.work --\ngo 1.26\n\nuse .\n")
	harness.Must(0, os.Symlink(harness.Root(), p.Path("../a checkout")))
	p.Multimage("init", "-from", "../a checkout").OK().Says("wrote magefiles/go.work", "every machine that runs mage needs the checkout")
	if mod := p.Read("magefiles/go.mod"); !strings.Contains(mod, `=> "../../a checkout"`) {
		t.Errorf("go.mod does not lead to the checkout:\n%s", mod)
	}
	p.Run("go", "-C", "magefiles", "list", "-deps", "-tags=mage").OK().Says("multimage/targets")
}

func TestMageImportInOneLine(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.App, `
-- magefile.go --
//go:build mage

package main

//mage:import
import _ "github.com/multimage-build/multimage/targets"
`)
	p.Write("go.sum", string(harness.Must(os.ReadFile(filepath.Join(harness.Root(), "go.sum")))))
	p.Run("go", "mod", "edit", "-replace=github.com/multimage-build/multimage="+harness.Root()).OK()
	p.Run("go", "list", "-mod=mod", "-deps", "-tags=mage", "github.com/multimage-build/multimage/targets").OK()
	p.Commit()
	p = p.With("REGISTRY=oci:_output/registry")
	p.Run("mage", "pushArch", runtime.GOARCH).Exits(3).Says("-yes")
	p.Run("mage", "pushArch", runtime.GOARCH, "-yes").OK().Digest("app-" + runtime.GOARCH + ":1.0.0")
	initFromCheckout(t, p).Says("kept magefile.go").Omits("wrote")
}

func TestInitThatFailsWritesNothing(t *testing.T) {
	t.Parallel()
	from := "-from=" + harness.Root()
	p := harness.NewProject(t, oldProject, "-- Dockerfile --\nFROM alpine\nRUN true\n")
	p.Multimage("init").Exits(2).Says("development build", "-from=DIR")
	p.Multimage("init", "-from=.").Exits(2).Says("is not a checkout of multimage")
	p.Multimage("init", "-from=").Exits(2).Says("-from is empty")
	p.With("GOMODCACHE="+t.TempDir()).Multimage("init", from).Exits(1).Says("GOPROXY=off", "nothing was written")
	isUntouched(t, p)

	p.Write("images/zed/Dockerfile", "FROM alpine\n\nCPY a b\n")
	p.Commit()
	p.Multimage("init", from).Exits(2).Says("images/zed/Dockerfile:3", "did you mean COPY")
	isUntouched(t, p)

	harness.NewProject(t).Multimage("init", from).Exits(2).Says("no Go module")
	library := harness.NewProject(t, "-- go.mod --\nmodule example.com/lib\n-- lib.go --\npackage lib\n")
	library.Multimage("init", from).Exits(2).Omits("mage build")
	isUntouched(t, library)
}

const notice = "// Copyright 2024 The Authors.\n// Licensed under the MIT licence.\n\n"

func TestWhatInitWritesCanBeCommittedAndPassesTheProjectsChecks(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, `
-- go.mod --
module example.com/app

go 1.21
-- main.go --
`+notice+`package main

func main() {}
-- .gitignore --
app
*.log
-- web/index.html --
-- Dockerfile --
FROM scratch
COPY app /
COPY web /srv
ENTRYPOINT ["/app"]
`).With("REGISTRY=oci:_output/registry", "ALL_ARCH="+runtime.GOARCH)
	p.Write("web/debug.log", "not for the image\n")
	initFromCheckout(t, p, ".gitignore").Says("to review in images/app/image.yaml", "web/debug.log", "  multimage diff REGISTRY/app:TAG\n")
	p.Commit()
	p.Run("git", "ls-files").OK().Says("images/app/image.yaml")
	p.Run("git", "check-ignore", "app").OK()
	if source := p.Read("magefiles/multimage.go"); !strings.HasPrefix(source, notice) {
		t.Errorf("the magefile begins with %.100q", source)
	}
	p.Multimage("makeImage").OK().Omits("dirty")
	p.Multimage("release", "-yes").Exits(2).Says("nothing is seen to publish this Dockerfile", "Dockerfile:1")
	initFromCheckout(t, p).Says("kept magefiles/multimage.go").Omits("wrote", "updated")
}
