package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/multimage-build/multimage/internal/test/harness"
)

var startsApp = v1.Config{Entrypoint: []string{"/app"}}

func appLayer(programArch string) v1.Layer {
	return harness.Layer(harness.File{Name: "app", Content: harness.ELF(programArch, "")})
}

// starting returns an image whose config says arch, and whose program is for programArch.
func starting(arch, programArch string) v1.Image {
	return harness.Image("linux/"+arch, startsApp, appLayer(programArch))
}

func soundIndex(archs ...string) v1.ImageIndex {
	var entries []mutate.IndexAddendum
	for _, arch := range archs {
		entries = append(entries, harness.Entry("linux/"+arch, starting(arch, arch)))
	}
	return harness.Index(entries...)
}

// asOCI gives an image's manifest and config the OCI media types.
func asOCI(image v1.Image) v1.Image {
	return mutate.ConfigMediaType(mutate.MediaType(image, types.OCIManifestSchema1), types.OCIConfigJSON)
}

// inLayout saves an image in the project, and returns its reference.
func inLayout(p *harness.Project, name string, image v1.Image) string {
	harness.Must(0, harness.Must(layout.Write(p.Path(name), harness.Index())).AppendImage(image))
	return "oci:" + name
}

// wantJSON compares a document, field names and all, with what is documented.
func wantJSON(t *testing.T, got harness.Result, want string) {
	t.Helper()
	var a, b bytes.Buffer
	harness.Must(0, json.Compact(&b, []byte(want)))
	if err := json.Compact(&a, []byte(got.Stdout)); err != nil || a.String() != b.String() {
		t.Errorf("the document is\n%s\nwant\n%s", &a, &b)
	}
}

func TestInspectListsEveryPlatform(t *testing.T) {
	t.Parallel()
	p, registry := hosted(t, "-- images/broken/image.yaml --\nnot: [read")
	ref, arm64 := registry.Host+"/tool:1", starting("arm64", "arm64")
	windows := harness.Image("windows/amd64", startsApp, appLayer("amd64"))
	digest := harness.Push(t, ref, harness.Index(
		harness.Entry("linux/arm64/v8", arm64), harness.Entry("windows/amd64", windows),
		harness.Entry("unknown/unknown", harness.Image("unknown/unknown", v1.Config{})),
	))
	size := func(image v1.Image) int64 {
		m := harness.Must(image.Manifest())
		return m.Config.Size + m.Layers[0].Size
	}
	wantJSON(t, p.Run("magefile", "inspect", ref, "-arch=aarch64,amd64", "-json").Exits(5).Says("has no amd64 image (it has arm64, windows/amd64)"), fmt.Sprintf(`{
		"reference": %q, "digest": %q, "mediaType": "application/vnd.oci.image.index.v1+json", "status": "broken",
		"platforms": [
			{"platform": "linux/arm64/v8", "arch": "arm64", "digest": "%s", "size": %d, "config": "linux/arm64", "status": "ok", "program": "/app", "programArch": "arm64"},
			{"platform": "windows/amd64", "arch": "windows/amd64", "digest": "%s", "size": %d, "config": "windows/amd64", "status": "unchecked",
			 "reason": "only Linux images for the processors that Go supports are judged"}],
		"missing": ["amd64"]}`, ref, digest, harness.Must(arm64.Digest()), size(arm64), harness.Must(windows.Digest()), size(windows)))
	p.Multimage("inspect", ref).OK().Says(ref+"@"+digest, "linux/arm64/v8", "/app (arm64)  ok", "unchecked: ").Omits("unknown")
	p.Multimage("inspect", registry.Host+"/tool@"+digest, "--arch", "arm64").OK()
	p.Multimage("inspect", ref, "-arch=,").Exits(2)
	p.Multimage("inspect", ref, "-arch=arm65").Exits(2).Says("-arch: unknown architecture")
	p.Multimage("inspect", registry.Host+"/tool:2").Exits(1).Says("tool:2: not found")
	p.Multimage("inspect", "oci:nowhere").Exits(1).Says("not found")
}

func TestInspectFindsDisagreement(t *testing.T) {
	t.Parallel()
	p, registry := hosted(t)
	harness.Push(t, registry.Host+"/app-amd64:1", starting("amd64", "arm64"))
	p.Multimage("inspect", registry.Host+"/app-amd64:1").Exits(5).Says("/app is built for arm64, not for amd64")

	for i, c := range []struct {
		listed string
		image  v1.Image
		code   int
		says   string
	}{
		{"linux/arm64", starting("amd64", "amd64"), 5, "it is listed as arm64, but its config says amd64"},
		{"linux/arm64", starting("arm64", "amd64"), 5, "/app is built for amd64, not for arm64"},
		{"linux/amd64", starting("amd64/v3", "amd64"), 5, "its config says amd64v3"},
		{"linux/amd64/v3", starting("amd64/v2", "amd64"), 0, "unchecked: amd64v3 is listed without amd64, so containerd 1.7"},
		{"windows/amd64", starting("amd64", "amd64"), 5, "it is listed as windows/amd64"},
		{"linux/arm64", harness.Image("linux/arm64", v1.Config{}, appLayer("arm64")), 0, "unchecked: it has neither an entrypoint nor a cmd"},
		{"linux/arm64", harness.Image("linux/arm64", v1.Config{}, appLayer("amd64")), 5, "/app is built for amd64, not for arm64"},
		{"linux/arm64", asOCI(harness.Image("linux/arm64", startsApp, static.NewLayer([]byte("secret"), "application/vnd.oci.image.layer.v1.tar+encrypted"))), 0, "unchecked: layer"},
		{"linux/arm64", harness.Image("linux/arm64", v1.Config{Cmd: []string{"/\x1b[2J"}}, appLayer("arm64")), 5, "not in the image"},
	} {
		ref := fmt.Sprint(registry.Host, "/app:", i)
		harness.Push(t, ref, harness.Index(harness.Entry("linux/s390x", starting("s390x", "s390x")), harness.Entry(c.listed, c.image)))
		p.Multimage("inspect", ref).Exits(c.code).Says(c.says, "/app (s390x)").Omits("\x1b")
	}
}

func TestInspectComparesAnEntrysSize(t *testing.T) {
	t.Parallel()
	p, image := harness.NewFolder(t), starting("arm64", "arm64")
	entry := harness.Entry("linux/arm64", image)
	entry.Size = harness.Must(image.Size()) + 1
	harness.Must(0, harness.Must(layout.Write(p.Path("app"), harness.Index())).AppendIndex(harness.Index(entry)))
	p.Multimage("inspect", "oci:app").Exits(5).Says(fmt.Sprintf("it is listed with %d bytes", entry.Size))
}

func TestInspectReadsEachLayerOnce(t *testing.T) {
	t.Parallel()
	p, registry, proxy := proxied(t)
	base, top := harness.Layer(harness.File{Name: "lib/ld.so", Content: harness.ELF("arm64", "")}), appLayer("arm64")
	dynamic := harness.Layer(harness.File{Name: "app", Content: harness.ELF("arm64", "/lib/ld.so")})
	harness.Push(t, registry.Host+"/app:static", harness.Image("linux/arm64", startsApp, base, top))
	harness.Push(t, registry.Host+"/app:dynamic", harness.Image("linux/arm64", startsApp, base, dynamic))
	downloads := func(l v1.Layer) int { return len(proxy.Requests(harness.Must(l.Digest()).Hex)) }

	p.Multimage("inspect", proxy.Host+"/app:static").OK()
	p.Multimage("inspect", proxy.Host+"/app:static").OK()
	if downloads(top) != 1 || downloads(base) != 1 || len(proxy.Requests("/manifests/")) != 2 {
		t.Errorf("two runs asked for %q", proxy.Requests(""))
	}
	harness.Must(0, os.Remove(registry.BlobFile(harness.Must(dynamic.Digest()).String())))
	p.Multimage("inspect", proxy.Host+"/app:dynamic").Exits(1).Says("unknown: layer")
}

func TestInspectReadsWhatSkopeoWrites(t *testing.T) {
	t.Parallel()
	harness.Need(t, "skopeo")
	p, registry := hosted(t)
	harness.Push(t, registry.Host+"/app:1", harness.Index(harness.Entry("linux/amd64", starting("amd64", "amd64")), harness.Entry("linux/arm64", starting("arm64", "amd64"))))
	for _, c := range [][2]string{
		{"--dest-compress-format=zstd", "oci:zstd:1"},
		{"--dest-compress-format=zstd:chunked", "oci:chunked:1"},
		{"--format=v2s2", "docker://" + registry.Host + "/docker:1"},
	} {
		p.Run("skopeo", strings.Fields("--insecure-policy copy -q --all --src-tls-verify=false --dest-tls-verify=false "+c[0]+" docker://"+registry.Host+"/app:1 "+c[1])...).OK()
		p.Multimage("inspect", c[1]).Exits(5).Says("/app (amd64)  ok", "/app is built for amd64, not for arm64")
	}
	p.Run("grep", "-rq", "tar+zstd", "zstd").OK()
}

// Each image either prints "ran" under Podman, or cannot start at all.
func TestInspectAgreesWithPodman(t *testing.T) {
	t.Parallel()
	harness.Need(t, "busybox")
	type files = []harness.File
	p := harness.NewProject(t)
	engine := podman(t, p)
	busybox := string(harness.Must(os.ReadFile(strings.TrimSpace(p.Run("sh", "-c", "command -v busybox").OK().Stdout))))
	base := harness.Layer(files{
		{Name: "usr/"}, {Name: "usr/bin/"}, {Name: "bin", Symlink: "usr/bin"}, {Name: "usr/bin/busybox", Content: busybox},
		{Name: "usr/bin/sh", HardLink: "usr/bin/busybox"}, {Name: "usr/bin/env", Symlink: "/bin/busybox"},
		{Name: "opt/"}, {Name: "opt/app", Content: "#!/bin/sh\necho ran\n"},
	}...)
	script := func(line string) files { return files{{Name: "opt/app", Content: line + "\necho ran\n"}} }
	scripts := func(n int) files {
		list := script("#!/s1")
		for i := 1; i < n; i++ {
			list = append(list, harness.File{Name: fmt.Sprint("s", i), Content: fmt.Sprintf("#!/s%d\necho ran\n", i+1)})
		}
		list[n-1].Content = "#!/bin/sh\necho ran\n"
		return list
	}
	for name, c := range map[string]struct {
		top     files
		command string
		runs    bool
	}{
		"on-path":       {files{{Name: "usr/bin/app", Mode: 0o644}}, "app", true},
		"relative":      {nil, "../../opt/app", true},
		"hard-link":     {files{{Name: "a", Content: "#!/bin/sh\necho ran\n"}, {Name: "b", HardLink: "a"}}, "/b", true},
		"whiteout":      {files{{Name: "opt/.wh.app"}}, "app", false},
		"opaque":        {files{{Name: "opt/"}, {Name: "opt/.wh..wh..opq"}}, "app", false},
		"link-replaced": {files{{Name: "bin/"}}, "app", false},
		"env":           {script("#!/usr/bin/env sh"), "app", true},
		"env-arguments": {script("#!/usr/bin/env sh -e"), "app", false},
		"crlf":          {script("#!/bin/sh\r"), "app", false},
		"no-shebang":    {script(""), "app", false},
		"five-scripts":  {scripts(5), "app", true},
		"six-scripts":   {scripts(6), "app", false},
		"no-loader":     {files{{Name: "opt/app", Content: harness.ELF(runtime.GOARCH, "/lib/ld.so")}}, "app", false},
	} {
		config := v1.Config{Cmd: []string{c.command}, Env: []string{"PATH=/bin:/opt"}, WorkingDir: "/bin"}
		ref := inLayout(p, name, asOCI(harness.Image("linux/"+runtime.GOARCH, config, base, harness.Layer(c.top...))))
		run := engine("run -q --rm --network none --ulimit nofile=1024:1024 --ulimit nproc=1024:1024 " + ref)
		if ran := run.Stdout == "ran\n"; ran != c.runs || run.Code == 125 { // that is Podman's own failure
			t.Errorf("%s: Podman exits %d: %s%s", name, run.Code, run.Stdout, run.Stderr)
		}
		p.Multimage("inspect", ref).Exits(map[bool]int{true: 0, false: 5}[c.runs]).Omits("unchecked")
	}
}
