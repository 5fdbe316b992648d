package e2e

import (
	"os"
	"testing"

	"github.com/multimage-build/multimage/internal/test/harness"
)

func TestDistSparesOtherPeoplesFiles(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"SHA256SUMS", "app-linux-amd64"} {
		p, file := harness.NewProject(t, appWith("dist: [linux/amd64]")), "_output/dist/"+name
		const theirs = "0123  their-tool.tar.gz\n"
		for range 2 { // before our first run, and in the place of ours
			_ = os.Remove(p.Path(file))
			p.Write(file, theirs)
			p.Multimage("dist").Exits(2).Says(file, "move that file").Omits("compiling")
			p.Multimage("cleanArch", "arm64", "clean").OK()
			wantEqual(t, file, p.Read(file), theirs)
			harness.Must(0, os.Remove(p.Path(file)))
			p.Multimage("dist").OK()
		}
	}
}

// 0.1.0 kept no record of what it placed, and a copied folder has lost its hard links.
func TestDistKnowsItsFilesWithoutARecord(t *testing.T) {
	t.Parallel()
	harness.Need(t, "sha256sum")
	p := harness.NewProject(t, appWith("dist: [linux/amd64]"))
	p.Multimage("dist").OK()
	for _, step := range []struct{ target, leaves string }{{"dist", "SHA256SUMS app-linux-amd64"}, {"clean", ""}} {
		p.Run("sh", "-c", "cd _output && rm .dist/placed && cp -R dist copy && rm -r dist && mv copy dist").OK()
		p.With("VERSION=2").Multimage(step.target).OK()
		wantDist(t, p, step.leaves)
	}
}

func TestDistUsesCacheRepo(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, appWith("  flags: [-v]\ndist: [linux/amd64]"))
	repo := "CACHE_REPO=oci:" + t.TempDir()
	p.With(repo).Multimage("dist").OK().Says("saved")
	runner, _ := watchGo(t, p.Clone(), `"$go" "$@" 2>>../compiled`)
	runner.With(repo, "GOCACHE="+t.TempDir()).Multimage("dist").OK().Says("restored")
	wantEqual(t, "compiled on a fresh runner", runner.Read("../compiled"), "")
}

func TestImagesNamedAsFoldersOfTheOutput(t *testing.T) {
	t.Parallel()
	const program = "package main\n\nfunc main() {}\n"
	p := harness.NewProject(t, "-- go.mod --\nmodule m\n-- cmd/registry/main.go --\n"+program+"-- cmd/dist/main.go --\n"+program,
		"-- images/defaults.yaml --\narch: amd64\nbase: scratch\ndist: [linux/amd64]\n")
	const mend = "oci:_output/_registry"
	p.With("REGISTRY=oci:_output/registry").Multimage("release", "-yes").Exits(2).Says("_output/registry/registry-amd64", mend).Omits("compiling")
	p.With("REGISTRY=oci:_output/dist").Multimage("release", "-yes").Exits(2).Says("_output/dist/dist-amd64", mend).Omits("compiling")

	p = p.With("REGISTRY=" + mend)
	p.Multimage("release", "-yes", "dist", "makeImage", "dist", "verify").OK().Says("_output/dist/dist-linux-amd64", "oci:_output/dist/oci")
	p.Multimage("promote", "oci:_output/registry", "-yes").Exits(2).Says("_output/registry/registry-amd64")
	if p.Multimage("clean", "verify").OK(); p.Exists("_output/dist") || p.Exists("_output/registry") {
		t.Error("clean left a folder")
	}
	p.Write("_output/registry/registry-amd64/index.json", "{}")
	p.Multimage("clean", "build").Exits(2).Says("which is a folder").Omits("compiling")
}

// 0.1.0 may run between two runs of ours, as on another branch, and leaves the record behind.
func TestDistKnowsItsFilesDespiteAStaleRecord(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, appWith("dist: [linux/amd64]"))
	p.Multimage("dist").OK()
	record := p.Read("_output/.dist/placed")
	p.With("VERSION=2").Multimage("dist").OK()
	p.Write("_output/.dist/placed", record)
	p.With("VERSION=3").Multimage("dist").OK()
}

func TestALayoutJoinsOnlyImagesOfOneBuild(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.App)
	source := p.Read("main.go")
	p.Write("main.go", source+"\nvar one int\n")
	p.Multimage("makeImageArch", "amd64").OK()
	p.Write("main.go", source+"\nvar two int\n")
	p.Multimage("makeImageArch", "arm64").OK()
	p.Multimage("inspect", "oci:_output/app/oci").OK().Omits("amd64")
	p.Multimage("makeImageArch", "amd64").OK()
	p.Multimage("inspect", "oci:_output/app/oci", "-arch=amd64,arm64").OK()
}
