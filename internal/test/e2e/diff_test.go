package e2e

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/test/harness"
	"github.com/multimage-build/multimage/project"
)

const diffed = `
-- etc/app.conf --
level = info
-- images/app/image.yaml --
arch: ['${HOSTARCH}']
base: scratch
binaries: [{main: ., path: /app}]
build: {vars: {main.version: "${VERSION}"}}
files: [{from: etc/app.conf, to: /etc/app.conf, owner: "10:10"}]
env: {MODE: fast, AGENT: "app/${VERSION}"}
ports: [8080]
user: "10:10"
`

func diffedProject(t *testing.T) (*harness.Project, *harness.Registry) {
	return hosted(t, harness.App, strings.ReplaceAll(diffed, "${HOSTARCH}", runtime.GOARCH))
}

// compileAsOthersDo uses -trimpath only to share compiled packages with the other tests.
func compileAsOthersDo(p *harness.Project) string {
	p.Write("cmd/old/main.go", emptyMain)
	p.With("CGO_ENABLED=0").Run("go", "build", "-trimpath", "-gcflags=all=-dwarf=false", "-ldflags=-w", "-tags=old", "-o", "../app", "./cmd/old").OK()
	return p.Read("../app")
}

func differencesOf(report project.DiffReport) (lines []string) {
	for _, d := range report.Differences {
		if d.Aspect == "content" {
			d.Published, d.Here = "", ""
		}
		lines = append(lines, strings.Join(strings.Fields(fmt.Sprintln(d.Subject, d.Aspect, d.Published, "->", d.Here)), " "))
	}
	return lines
}

func TestDiffAgainstBuildah(t *testing.T) {
	t.Parallel()
	p, _ := diffedProject(t)
	p = p.WithEngines()
	// As in a Dockerfile's first stage: with the builder's paths, and so with its linker flags on record.
	p.With("CGO_ENABLED=0").Run("go", "build", "-ldflags=-s -w -X main.version=0.9", "-o", "../context/app", ".").OK()
	p.Write("../context/app.conf", p.Read("etc/app.conf"))
	p.Write("../context/Dockerfile", `FROM scratch
COPY --chown=10:10 app.conf /etc/
COPY app /app
ENV AGENT=app/v0.9 MODE=fast
LABEL org.opencontainers.image.created=2020-01-01T00:00:00Z
EXPOSE 8080/tcp
STOPSIGNAL 15
WORKDIR /
USER 10:10
ENTRYPOINT ["/app"]
`)
	p.Run("sh", "-c", "buildah build -t old ../context && buildah push old oci:../old:v0.9").OK()
	p.Multimage("diff", "oci:../old:v0.9").OK().Says("but for version and time", "env AGENT", "-trimpath").Omits("DIFFERENCE", "unchecked")

	p.Write("images/app/image.yaml", strings.Replace(p.Read("images/app/image.yaml"), `vars: {main.version: "${VERSION}"}`, "", 1))
	report := decodeStdout[project.DiffReport](t, p.Run("magefile", "diff", "oci:../old:v0.9", "-json").Exits(1))
	wantEqual(t, "differences", differencesOf(report), []string{"/app variables set with -X main.version ->"})
}

func TestDiffShowsWhatAContainerWouldMeet(t *testing.T) {
	t.Parallel()
	p, registry := diffedProject(t)
	host, ref := "linux/"+runtime.GOARCH, registry.Host+"/old/app:0.9"
	var zones []harness.File
	for i := range 500 {
		zones = append(zones, harness.File{Name: fmt.Sprint("usr/share/zoneinfo/zone", i)})
	}
	old := harness.Image(host, v1.Config{Entrypoint: []string{"/ko-app/app"}, User: "10:10", Env: []string{"MODE=slow", "AGENT=app/0.9"}},
		harness.Layer(harness.File{Name: "gone"}, harness.File{Name: "etc/hosts"}, harness.File{Name: "etc/first", Content: "level = debug\n"}),
		harness.Layer(harness.File{Name: ".wh.gone"}, harness.File{Name: "etc/app.conf", HardLink: "etc/first"}),
		harness.Layer(harness.File{Name: "etc/.wh.first"}, harness.File{Name: "ko-app/app", Content: compileAsOthersDo(p)}),
		harness.Layer(zones...))
	harness.Push(t, ref, harness.Index(harness.Entry(host, old), harness.Entry("linux/s390x", old), harness.Entry("unknown/unknown", old)))

	report := decodeStdout[project.DiffReport](t, p.Multimage("diff", ref, "-json").Exits(1))
	all := differencesOf(report)
	wantEqual(t, "differences", all[:len(all)-503], []string{
		"platforms " + runtime.GOARCH + ", s390x -> " + runtime.GOARCH,
		`entrypoint ["/ko-app/app"] -> ["/app"]`, "env MODE slow -> fast", "ports -> 8080",
		"/app -> Go program example.com/app", "/app main package example.com/app/cmd/old -> example.com/app",
		"/app symbols symbol table only -> stripped", "/app -tags old ->", "/ko-app/app Go program example.com/app/cmd/old ->",
		"/etc owner 0:0 -> 10:10",
		"/etc/app.conf mode 0755 -> 0644", "/etc/app.conf owner 0:0 -> 10:10", "/etc/app.conf content ->", "/ko-app directory ->",
	})
	p.Multimage("diff", ref).Exits(1).Says("/usr/share/zoneinfo/ paths", "500 that differ", "unchecked: /app").Omits("zone499")

	p.Write("images/other/image.yaml", "binaries: [.]\narch: [s390x]")
	p.Multimage("diff", ref).Exits(1).Says("app:1.0.0 differs").Omits("other")
	p.Multimage("diff", registry.Host+"/old/third:1").Exits(2).Says("choose one of app, other with -image")
	p.Multimage("diff", registry.Host+"/old/third:1", "-image=app").Exits(1).Says("check its name").Omits("compiling")
}

func TestDiffShowsCapabilitiesThatAreOnlyPermitted(t *testing.T) {
	t.Parallel()
	p, registry := diffedProject(t)
	const netRaw = "\x00\x00\x00\x02" + "\x00\x20\x00\x00" + "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00" // cap_net_raw=p
	ref, app := registry.Host+"/old/app:0.9", harness.File{Name: "app", Content: compileAsOthersDo(p), Capabilities: netRaw}
	harness.Push(t, ref, harness.Image("linux/"+runtime.GOARCH, startsApp, harness.Layer(app)))
	p.Multimage("diff", ref).Exits(1).Says("NET_RAW (permitted only)")
}

func TestARefusalNamesTheFilesThatDiffer(t *testing.T) {
	t.Parallel()
	p, registry := diffedProject(t)
	p.Write(".gitignore", "/generated/\n")
	p.Write("images/app/image.yaml", strings.Replace(p.Read("images/app/image.yaml"), "files: [", "files: [{from: generated, to: /srv}, ", 1))
	p.Commit()
	p.Write("generated/index.html", "one")
	p.Multimage("release", "-yes").OK()
	ref := registry.Host + "/team/app:1.0.0"
	p.With("VERSION=2.0.0").Multimage("diff", ref).OK().Says("label org.opencontainers.image.version")

	p.Write("generated/index.html", "two")
	p.Multimage("release", "-yes").Exits(4).Says("/srv/index.html content: published").Omits("app.conf")
	for i := range 40 {
		p.Write(fmt.Sprintf("generated/%d/a/b", i), "")
	}
	if refusal := p.Multimage("release", "-yes").Exits(4).Says("more; diff lists them"); strings.Count(refusal.Stderr, "published") > 20 {
		t.Errorf("the refusal is too long:\n%s", refusal.Stderr)
	}

	layers := harness.Must(harness.Must(harness.Get(t, registry.Host+"/team/app-"+runtime.GOARCH+":1.0.0").Image()).Manifest()).Layers
	harness.Must(0, os.Remove(registry.BlobFile(layers[0].Digest.String())))
	fresh := p.Clone().With("REGISTRY=" + registry.Host + "/team")
	fresh.Write("generated/index.html", "two")
	fresh.Multimage("release", "-yes").Exits(4).Says("already holds another image", "its files could not be compared")
}
