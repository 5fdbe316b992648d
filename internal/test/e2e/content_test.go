package e2e

import (
	"archive/tar"
	"crypto/x509"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/test/harness"
)

func TestSettingsCombineWithTheBaseAsInADockerfile(t *testing.T) {
	t.Parallel()
	p, registry := hosted(t, appWith(`arch: [arm64]
binaries: [{main: ., path: /bin/app, capabilities: [CAP_NET_BIND_SERVICE, cap_bpf]}]
files:
  - {from: conf, to: /home/web/conf}
  - {from: conf/a.txt, to: /tmp, mode: 0600}
  - {from: "conf/*.txt", to: here/}
env: {B: new, C: "${ARCH} ${HOME}"}
user: web:staff
workdir: app
ports: [80-81, 53/UDP]
volumes: [/data]
stopSignal: sigquit
labels: {team: "${MAJOR}.${MINOR}"}
-- conf/a.txt --
a
-- conf/b.txt --
b
-- conf/sub/run --
#!/bin/app`))
	base := harness.Image("linux/arm64", v1.Config{
		Env: []string{"A=1", "B=old", "PATH=/bin"}, Entrypoint: []string{"/old"}, Cmd: []string{"old"}, WorkingDir: "/srv",
		ExposedPorts: map[string]struct{}{"22/tcp": {}},
		Labels:       map[string]string{"vendor": "them", "org.opencontainers.image.title": "the base"},
	}, harness.Layer(
		harness.File{Name: "usr/"}, harness.File{Name: "usr/bin/"}, harness.File{Name: "bin", Symlink: "usr/bin"},
		harness.File{Name: "tmp/", Mode: 0o1777}, harness.File{Name: "home/web/", Mode: 0o750, UID: 33},
		harness.File{Name: "etc/passwd", Content: "web:x:33:33::/home/web:\n"}, harness.File{Name: "etc/group", Content: "staff:x:50:\n"},
	))
	baseDigest := harness.Push(t, registry.Host+"/base:1", base)
	p.With("BASEIMAGE="+registry.Host+"/base:1").Multimage("release", "-yes").OK()

	image := pulled(t, registry.Host+"/team/app-arm64:1.0.0")
	facts := map[string]string{
		"org.opencontainers.image.version":     "1.0.0",
		"org.opencontainers.image.revision":    p.Run("git", "rev-parse", "HEAD").Stdout[:40],
		"org.opencontainers.image.created":     "2026-01-02T03:04:05Z",
		"org.opencontainers.image.source":      "https://example.com/app",
		"org.opencontainers.image.base.name":   registry.Host + "/base:1",
		"org.opencontainers.image.base.digest": baseDigest,
	}
	annotations := maps.Clone(harness.Must(image.Manifest()).Annotations)
	fingerprint := annotations["multimage.inputs"]
	delete(annotations, "multimage.inputs")
	if !maps.Equal(annotations, facts) || !strings.HasPrefix(fingerprint, "sha256:") {
		t.Errorf("annotations are %v and the fingerprint %q, want %v", annotations, fingerprint, facts)
	}
	facts["vendor"], facts["team"] = "them", "1.0"
	want := v1.Config{
		Env: []string{"A=1", "B=new", "PATH=/bin", "C=arm64 ${HOME}"}, Entrypoint: []string{"/bin/app"}, WorkingDir: "/srv/app",
		User: "33:50", StopSignal: "SIGQUIT", Labels: facts, Volumes: map[string]struct{}{"/data": {}},
		ExposedPorts: map[string]struct{}{"22/tcp": {}, "80/tcp": {}, "81/tcp": {}, "53/udp": {}},
	}
	if got := harness.Must(image.ConfigFile()).Config; !reflect.DeepEqual(got, want) {
		t.Errorf("config is\n%+v, want\n%+v", got, want)
	}
	files := harness.Unpack(t, image)
	for path, want := range map[string]string{
		"/bin": "2 755 0", "/usr/bin/app": "0 755 0", "/tmp": "5 1777 0", "/tmp/a.txt": "0 600 0", "/home/web": "5 750 33",
		"/home/web/conf/a.txt": "0 644 0", "/home/web/conf/sub/run": "0 755 0", "/srv/app/here/b.txt": "0 644 0",
	} {
		if f := files[path]; fmt.Sprintf("%c %o %d", f.Typeflag, f.Mode, f.Uid) != want {
			t.Errorf("%s has type, mode and owner %c %o %d, want %s", path, f.Typeflag, f.Mode, f.Uid, want)
		}
	}
	const setcap = "\x01\x00\x00\x02\x00\x04\x00\x00\x00\x00\x00\x00\x80\x00\x00\x00\x00\x00\x00\x00"
	if got := files["/usr/bin/app"].PAXRecords["SCHILY.xattr.security.capability"]; got != setcap {
		t.Errorf("capabilities are %q, want %q", got, setcap)
	}
}

func TestStaticBase(t *testing.T) {
	t.Parallel()
	p, registry := hosted(t, appWith("arch: [amd64]\nuser: nonroot"))
	p.Multimage("release", "-yes").OK()
	image := pulled(t, registry.Host+"/team/app:1.0.0")
	if user := harness.Must(image.ConfigFile()).Config.User; user != "65532" {
		t.Errorf("user is %q, want a number that runAsNonRoot accepts", user)
	}
	files := harness.Unpack(t, image)
	if !x509.NewCertPool().AppendCertsFromPEM([]byte(files["/etc/ssl/certs/ca-certificates.crt"].Content)) {
		t.Error("there are no CA certificates")
	}
	tokyo := harness.Must(time.LoadLocationFromTZData("", []byte(files["/usr/share/zoneinfo/Asia/Tokyo"].Content)))
	if _, offset := time.Unix(1e9, 0).In(tokyo).Zone(); offset != 9*3600 || files["/tmp"].Mode != 0o1777 {
		t.Errorf("Tokyo is %d s ahead, and /tmp has mode %o", offset, files["/tmp"].Mode)
	}

	p.With("BASEIMAGE=scratch", "TAG=bare").Multimage("release", "-yes").Exits(2).Says(`has no "nonroot"`)
	p.Write("images/app/image.yaml", "arch: amd64\nbase: scratch\nbinaries: [{main: ., path: /app}]")
	p.With("TAG=bare").Multimage("release", "-yes").OK()
	if paths := slices.Collect(maps.Keys(harness.Unpack(t, pulled(t, registry.Host+"/team/app:bare")))); !slices.Equal(paths, []string{"/app"}) {
		t.Errorf("an image on scratch holds %q", paths)
	}
}

func TestLinksAndTheRepositorysEdge(t *testing.T) {
	t.Parallel()
	p, registry := hosted(t, appWith("arch: amd64\nfiles: [{from: doc/COPYING, to: /LICENSE}, {from: ., to: /src}, {from: doc, to: /doc}]\n-- LICENSE --\nterms\n-- doc/guide --\ntext"))
	link := func(target, name string) { harness.Must(0, os.Symlink(target, p.Path(name))) }
	link("../LICENSE", "doc/COPYING")
	link("guide", "doc/latest")
	for name, text := range map[string]string{".gitignore": ".env\n*.html\n", "doc/.env": "TOKEN=secret"} {
		p.Write(name, text)
	}
	p.With("TAG=dev").Multimage("build", "release", "-yes").OK().Says("leaving out doc/.env")
	files := harness.Unpack(t, pulled(t, registry.Host+"/team/app:dev"))
	if files["/LICENSE"].Content != "terms\n" || files["/doc/COPYING"].Content != "terms\n" || files["/doc/latest"].Typeflag != tar.TypeSymlink {
		t.Errorf("got %+v, %+v and %+v", files["/LICENSE"], files["/doc/COPYING"], files["/doc/latest"])
	}
	for path, want := range map[string]bool{"/src/main.go": true, "/src/.git": false, "/src/_output": false, "/doc/.env": false} {
		if _, got := files[path]; got != want {
			t.Errorf("%s in the image: %v", path, got)
		}
	}

	p.Write("../secret", "password")
	link("../../secret", "doc/escape")
	for _, from := range []string{"doc/escape", "doc", "../secret", "doc/e*"} {
		p.Write("images/app/image.yaml", fmt.Sprintf("binaries: [.]\nfiles: [{from: %q, to: /x}]", from))
		p.Multimage("makeImage").Exits(2).Says("image.yaml:2", "leads out of the repository")
	}
}

func TestWhatCannotRunIsNotUploaded(t *testing.T) {
	t.Parallel()
	p, _, proxy := proxied(t, harness.App)
	p.Write("helper", harness.ELF("amd64", ""))
	p.Write("script", "#!/bin/sh\n")
	p.Write("data", "text\n")
	for keys, want := range map[string]string{
		"files: [{from: helper, to: /usr/bin/helper}]":                      "app for arm64: /usr/bin/helper is built for amd64, not for arm64",
		"entrypoint: [/usr/bin/app]":                                        `it starts "/usr/bin/app", which is not in the image`,
		"cmd: [--verbose]":                                                  "add entrypoint: [/usr/local/bin/app]",
		"cmd: [serve]":                                                      "add entrypoint: [/usr/local/bin/app]",
		"entrypoint: [/app]":                                                "the binary is at /usr/local/bin/app",
		"files: [{from: script, to: /run.sh}]\ncmd: /run.sh":                "needs the interpreter /bin/sh",
		"files: [{from: data, to: /data}]\nentrypoint: /data":               "is not an executable file",
		"files: [{from: data, to: /data, mode: '0755'}]\nentrypoint: /data": "neither a Linux executable nor a #! script",
	} {
		p.Write("images/app/image.yaml", keys)
		p.Multimage("release", "-yes").Exits(5).Says(want, "Hint: ")
	}
	if sent := proxy.Requests(`^(PUT|PATCH)`); len(sent) != 0 {
		t.Errorf("uploaded %q", sent)
	}
}

func TestCgoWithACompilerForEachArchitecture(t *testing.T) {
	t.Parallel()
	harness.Need(t, "aarch64-linux-gnu-gcc", "x86_64-linux-gnu-gcc")
	const keys = `
build:
  env: {CGO_ENABLED: true}
  archEnv: {aarch64: {CC: aarch64-linux-gnu-gcc}, amd64: {CC: x86_64-linux-gnu-gcc}}
`
	p, registry := hosted(t, harness.App, "-- images/app/image.yaml --"+keys+`-- main.go --
package main

// static int answer(void) { return 42; }
import "C"

func main() { println("C says", C.answer()) }
`)
	p.Multimage("pushArch", "arm64", "-yes").Exits(5).Says("needs the loader /lib/ld-linux-aarch64.so.1")
	for _, name := range []string{"ld-linux-aarch64.so.1", "libc.so.6"} {
		p.Write("lib/"+name, string(harness.Must(os.ReadFile(strings.TrimSpace(p.Run("aarch64-linux-gnu-gcc", "-print-file-name="+name).Stdout)))))
	}
	p.Write("images/app/image.yaml", keys+"files: [{from: lib/ld-*, to: /lib/}]")
	p.Multimage("pushArch", "arm64", "-yes").Exits(5).Says("needs the library libc.so.6")
	p.Write("images/app/image.yaml", keys+"files: [{from: lib, to: /lib}]")
	p.With("TAG=dynamic").Multimage("pushArch", "arm64", "-yes").OK()
	emulate(t, p, pulled(t, registry.Host+"/team/app-arm64:dynamic"), "arm64", "/usr/local/bin/app", "-L", p.Dir).OK().Says("C says 42")

	p.Write("images/app/image.yaml", "build: {env: {CGO_ENABLED: 1}}")
	p.With("CC=aarch64-linux-gnu-gcc").Multimage("buildArch", "arm64").OK()

	p.Write("images/app/image.yaml", keys+"  ldflags: -s -w -linkmode external -extldflags -static\n")
	p.With("TAG=static").Multimage("release", "-yes").OK()
	for _, arch := range []string{"amd64", "arm64"} {
		emulate(t, p, pulled(t, registry.Host+"/team/app-"+arch+":static"), arch, "/usr/local/bin/app").OK().Says("C says 42")
	}
}

func TestUnchangedContentKeepsItsLayer(t *testing.T) {
	t.Parallel()
	p, registry := hosted(t, harness.App, "-- images/app/image.yaml --\narch: amd64\nfiles: [{from: data, to: /data}]\n-- data --\none")
	layers := func(tag string, env ...string) (digests []v1.Hash) {
		p.Commit()
		p.Clone().With(append(env, "TAG="+tag, "REGISTRY="+registry.Host+"/team")...).Multimage("release", "-yes").OK()
		for _, layer := range harness.Must(pulled(t, registry.Host+"/team/app:"+tag).Manifest()).Layers {
			digests = append(digests, layer.Digest)
		}
		return digests
	}
	first := layers("a")
	if again := layers("b", "SOURCE_DATE_EPOCH=1900000000", "GOMAXPROCS=7"); !slices.Equal(first, again) {
		t.Errorf("another commit changed layers from %v to %v", first, again)
	}
	if created := harness.Must(pulled(t, registry.Host+"/team/app:b").ConfigFile()).Created; created.Unix() != 1900000000 {
		t.Errorf("created is %v, want SOURCE_DATE_EPOCH", created)
	}
	p.Write("data", "two\n")
	if edited := layers("c"); edited[0] != first[0] || edited[1] == first[1] || edited[2] != first[2] {
		t.Errorf("editing a file changed layers from %v to %v", first, edited)
	}
}
