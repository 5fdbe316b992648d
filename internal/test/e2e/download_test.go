package e2e

import (
	"debug/buildinfo"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/multimage-build/multimage/internal/test/harness"
	"github.com/multimage-build/multimage/project"
)

// kind's downloads have no version in their names, and the one for Windows has no .exe.
func TestFlowOfKindsDownloads(t *testing.T) {
	t.Parallel()
	harness.Need(t, "sha256sum")
	p := harness.NewProject(t, "-- go.mod --\nmodule sigs.k8s.io/kind\n-- main.go --\n"+emptyMain+`
-- images/kind/image.yaml --
arch: []
dist: [linux/amd64, linux/arm64, darwin/arm64, windows/amd64]
distName: ${NAME}-${OS}-${ARCH}
`)
	p.Multimage("plan").OK().Says("image kind", "_output/dist/kind-windows-amd64 ").Omits("no registry", "static")
	p.Multimage("dist").OK()
	wantDist(t, p, "SHA256SUMS kind-darwin-arm64 kind-linux-amd64 kind-linux-arm64 kind-windows-amd64")
	if !strings.HasPrefix(p.Read("_output/dist/kind-windows-amd64"), "MZ") {
		t.Error("the download for Windows is no Windows program")
	}
	built := strings.Fields(p.Multimage("build").OK().Stdout)
	wantEqual(t, "what build gives", built, []string{"_output/kind/kind-" + runtime.GOARCH})
	p.Run(built[0]).OK()
	p.Multimage("makeImage").Exits(2).Says("kind is no image")
	p.Multimage("clean").OK()
	if p.Exists(built[0]) || p.Exists("_output/dist") {
		t.Error("clean left files behind")
	}
}

const archived = `
-- go.mod --
module example.com/app

go 1.26
-- VERSION --
v1.2.3
-- main.go --
` + emptyMain + `
-- cmd/ctl/main.go --
` + emptyMain + `
-- .gitignore --
*.key
.env
-- .gitattributes --
LICENSE text eol=crlf
-- LICENSE --
free
-- docs/guide/use.md --
use it
-- docs/run.sh --
#!/bin/sh
-- images/app/image.yaml --
binaries: [., ./cmd/ctl]
arch: [amd64]
dist: [linux/amd64, windows/amd64]
distName: ${NAME}_${BARE_VERSION}_${OS}_${ARCH}
distSpelling: {linux: Linux, windows: Windows, amd64: x86_64}
distArchive: {files: [LICENSE, docs, "docs/*/*.md"]}
`

func TestArchivesUnpackWithTarAndUnzip(t *testing.T) {
	t.Parallel()
	harness.Need(t, "sha256sum", "tar", "unzip", "find")
	p := harness.NewProject(t, archived)
	harness.Must(0, os.Symlink("guide/use.md", p.Path("docs/index.md")))
	p.Commit()
	p.Write("docs/.env", "secret")
	result := decodeStdout[project.Distribution](t, p.Multimage("dist", "-json").OK())
	wantEqual(t, "members", result.Files[0].Members, strings.Fields("LICENSE app ctl docs docs/guide docs/guide/use.md docs/index.md docs/run.sh"))
	p.Run("sh", "-c", "cd _output/dist && sha256sum --strict -c SHA256SUMS").OK().
		Says("app_1.2.3_Linux_x86_64.tar.gz: OK\napp_1.2.3_Windows_x86_64.zip: OK\n")

	for exe, unpack := range map[string]string{"": "tar -xpzf $D/*.tar.gz", ".exe": "unzip -q $D/*.zip"} {
		q := harness.NewFolder(t).With("D=" + p.Path("_output/dist"))
		listed := q.Run("sh", "-c", unpack+` && find . -mindepth 1 -printf '%P %M\n' | LC_ALL=C sort`).OK().Stdout
		wantEqual(t, unpack, listed, "LICENSE -rw-r--r--\napp"+exe+" -rwxr-xr-x\nctl"+exe+" -rwxr-xr-x\ndocs drwxr-xr-x\ndocs/guide drwxr-xr-x\n"+
			"docs/guide/use.md -rw-r--r--\ndocs/index.md lrwxrwxrwx\ndocs/run.sh -rwxr-xr-x\n")
		wantEqual(t, "content", q.Read("LICENSE")+q.Read("docs/index.md"), "free\nuse it\n")
		wantEqual(t, "program", harness.Must(buildinfo.ReadFile(q.Path("ctl"+exe))).Path, "example.com/app/cmd/ctl")
	}

	other := p.Clone().With("TZ=Asia/Tokyo")
	wantEqual(t, "the clone's licence", other.Read("LICENSE"), "free\r\n")
	other.Run("magefile", "dist").OK()
	wantEqual(t, "another machine's checksums", other.Read(result.Checksums), p.Read(result.Checksums))

	// The files are inputs of the archives, and not of the image.
	p.Write("LICENSE", "dear\n")
	p.Multimage("dist").OK().Says("LICENSE (edited)", "app_1.2.3-dirty_Linux_x86_64.tar.gz")
	if p.Exists(result.Files[0].Path) {
		t.Error("the archive of another version is still there")
	}
	p.Multimage("build").OK().Omits("dirty")
	p.Write("docs/tls.key", "secret")
	p.Multimage("dist").Exits(2).Says("docs/tls.key", "image.yaml:6", "exclude")
	p.Write("images/app/image.yaml", strings.Replace(p.Read("images/app/image.yaml"), "{files", `{exclude: ["*.key"], files`, 1))
	p.Multimage("plan", "-json").OK().Says("docs/run.sh").Omits("docs/tls.key")
}

func TestDownloadNames(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, archived)
	const top = "dist: [linux/arm, windows/amd64]\nname: tool\n"
	for keys, want := range map[string]string{
		"":                               "app-linux-arm app-windows-amd64.exe",
		"distName: ${NAME}.${OS}${EXT}":  "tool.linux tool.windows.exe",
		"distArchive: {}":                "tool-linux-arm.tar.gz:app tool-windows-amd64.zip:app.exe",
		"distSpelling: {armv7: armhf}":   "app-linux-armhf app-windows-amd64.exe",
		"distName: x-${VERSION}-${ARCH}": "x-v1.2.3-amd64 x-v1.2.3-arm",

		"binaries: [., ./cmd/ctl]\ndistName: ${NAME}_${OS}":  "app_linux app_windows ctl_linux ctl_windows",
		"distArchive: {format: tgz, folder: 'top/${ARCH}/'}": "tool-linux-arm.tgz:top,top/arm,top/arm/app tool-windows-amd64.tgz:top,top/amd64,top/amd64/app.exe",
	} {
		if !strings.Contains(keys, "binaries") {
			keys += "\nbinaries: [.]"
		}
		p.Write("images/app/image.yaml", top+keys)
		p.Commit()
		names := map[string]bool{}
		for _, file := range decodeStdout[project.Plan](t, p.Multimage("plan", "-json").OK()).Images[0].Downloads {
			names[strings.TrimSuffix(strings.TrimPrefix(file.Path, "_output/dist/")+":"+strings.Join(file.Members, ","), ":")] = true
		}
		wantEqual(t, keys, slices.Sorted(maps.Keys(names)), strings.Fields(want))
	}
	p.Write("app/config", "")
	for keys, want := range map[string]string{
		"distName: ${NAME}":               "both app for linux/arm and app for windows/amd64 would be written to _output/dist/tool",
		"distName: ${OS}/${NAME}":         "has a slash",
		"distName: sha256sums":            "cannot be called",
		"distName: ''":                    "cannot be called",
		"distName: ${GOOS}":               "did you mean ${OS}?",
		"distSpelling: {linx: Linux}":     "did you mean linux?",
		"distArchive: {files: [NOTICE]}":  "there is no file or folder NOTICE",
		"distArchive: {files: [app]}":     "two things in the archive would be called app",
		"distArchive: {folder: ../above}": "not a folder inside",
		"distArchive: {format: rar}":      "format cannot be",
	} {
		p.Write("images/app/image.yaml", top+keys+"\nbinaries: [.]")
		p.Multimage("dist").Exits(2).Says(want, "images/app/image.yaml:3").Omits("compiling")
	}
}

func TestADownloadHoldsNoIgnoredFile(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, archived, "-- web.go --\npackage main\n\nimport \"embed\"\n\n//go:embed web\nvar web embed.FS\n-- web/index.html --\n")
	p.Write("web/tls.key", "secret")
	p.Multimage("dist").Exits(2).Says("embeds files that git ignores", "web/tls.key").Omits("compiling")
}

func TestAnArchiveIsPackedAgainOnlyIfItWouldDiffer(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, archived).With("VERSION=1.2.3")
	const archive = "_output/dist/app_1.2.3_Linux_x86_64.tar.gz"
	pack := func() (os.FileInfo, string) {
		p.Multimage("dist").OK()
		return harness.Must(os.Stat(p.Path(archive))), p.Read(archive)
	}
	first, content := pack()
	if again, _ := pack(); !os.SameFile(first, again) {
		t.Error("an unchanged archive was packed again")
	}
	p.Write(archive, "damaged")
	if _, mended := pack(); mended != content {
		t.Error("a damaged archive was kept")
	}
	for _, edit := range [][2]string{{"LICENSE", "dear\n"}, {"cmd/ctl/main.go", "package main\n\nfunc main() { println() }\n"}} {
		p.Write(edit[0], edit[1])
		_, edited := pack()
		if edited == content {
			t.Errorf("the archive does not follow %s", edit[0])
		}
		content = edited
	}
}

func TestADownloadWithoutCgoHasItsOwnInputs(t *testing.T) {
	t.Parallel()
	const pure = "//go:build !cgo\n\npackage main\n"
	p := harness.NewProject(t, appWith("  env: {CGO_ENABLED: 1}\ndist: [darwin/arm64]"), "-- pure.go --\n"+pure)
	p.Write("pure.go", pure+"\nfunc init() { println() }\n")
	p.Multimage("dist").OK().Says("pure.go (edited)")
}
