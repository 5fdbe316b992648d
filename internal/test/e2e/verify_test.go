package e2e

import (
	"encoding/json"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/multimage-build/multimage/internal/test/harness"
)

func TestVerifyAcceptsEveryKindOfRelease(t *testing.T) {
	t.Parallel()
	for naming, tags := range map[string]int{"repo": 2, "tag": 2, "none": 0} {
		p, _ := hosted(t, appWith("archNaming: "+naming))
		if naming == "tag" {
			p = p.With("REGISTRY=oci:_output/registry")
		}
		p.Multimage("verify").Exits(1).Says("app:1.0.0: not found", "run release")
		digest := p.Multimage("release", "-yes").OK().Digest("/app:1.0.0")
		var report struct {
			Images []struct {
				Name, Digest, Status string
				Platforms            []struct{ Arch, Status, ProgramArch string }
				Tags                 []struct{ Matches bool }
				Problems             []struct{}
			}
		}
		harness.Must(0, json.Unmarshal([]byte(p.With("GOARCH=amd64").Run("magefile", "verify", "-json").OK().Stdout), &report))
		img := report.Images[0]
		if img.Name != "app" || img.Digest != digest || img.Status != "ok" || len(img.Platforms) != 2 || img.Platforms[1].ProgramArch != "arm64" ||
			len(img.Tags) != tags || tags > 0 && !img.Tags[1].Matches || img.Problems == nil || len(img.Problems) > 0 {
			t.Errorf("archNaming %s: the report is %+v", naming, img)
		}
	}
}

func TestVerifyFindsWhatHasGoneWrong(t *testing.T) {
	t.Parallel()
	p, registry, proxy := proxied(t, appWith("attest: [sbom]"))
	team := registry.Host + "/team/"
	p.Multimage("release", "-yes").OK()
	p.Multimage("inspect", proxy.Host+"/team/app:1.0.0").OK() // fills the cache
	p.Multimage("verify").OK().Says("app-arm64:1.0.0  matches the index", "app: ok")
	blobs := proxy.Requests("^HEAD .*/blobs/")
	p.With("ALL_ARCH=amd64").Multimage("verify").Exits(5).Says("has more than is wanted: arm64")
	p.With("ALL_ARCH=amd64 arm64 s390x").Multimage("verify").Exits(5).Says("has no linux/s390x image", "app-s390x:1.0.0: not found")
	p.With("REGISTRY=").Multimage("verify").Exits(2)

	// Every blob that was ever looked for, in either repository, is missed.
	slices.Sort(blobs)
	if blobs = slices.Compact(blobs); len(blobs) < 16 {
		t.Fatalf("only %q were looked for", blobs)
	}
	proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodHead {
			http.NotFound(w, r)
			return
		}
		next.ServeHTTP(w, r)
	})
	lost := p.Multimage("verify").Exits(1)
	for _, request := range blobs {
		lost.Says(strings.Replace(strings.TrimPrefix(request, "HEAD /v2"), "/blobs/", " lacks blob ", 1))
	}
	proxy.Intercept(nil)

	layers := harness.Must(harness.Must(harness.Get(t, team+"app-arm64:1.0.0").Image()).Manifest()).Layers
	file := registry.BlobFile(layers[len(layers)-1].Digest.String())
	sound := harness.Must(os.ReadFile(file))
	harness.Must(0, os.WriteFile(file, make([]byte, len(sound)), 0o666))
	p.Multimage("verify").Exits(1).Says("problem (program)", "is damaged")
	harness.Must(0, os.WriteFile(file, sound, 0o666))

	harness.Push(t, team+"app-arm64:1.0.0", starting("arm64", "arm64"))
	p.Multimage("verify").Exits(4).Says("problem (tags)", "but the index lists", "pushArch arm64 -force")
}

func TestVerifyOpensTheImages(t *testing.T) {
	t.Parallel()
	p, registry := hosted(t, appWith("archNaming: none\narch: [arm64]"))
	ref := registry.Host + "/team/app:1.0.0"
	harness.Push(t, ref, harness.Index(harness.Entry("linux/arm64", starting("arm64", "amd64"))))
	p.Multimage("verify").Exits(5).Says("problem (program)", "/app is built for amd64")

	harness.Push(t, ref, soundIndex("arm64"))
	p.Multimage("verify").OK().Says("it lacks the project's /usr/local/bin/app", "app: unchecked")

	second := harness.Layer(harness.File{Name: "usr/local/bin/app", Content: harness.ELF("s390x", "")})
	harness.Push(t, ref, harness.Index(harness.Entry("linux/arm64", harness.Image("linux/arm64", startsApp, appLayer("arm64"), second))))
	p.Multimage("verify").Exits(5).Says("/usr/local/bin/app is built for s390x")

	harness.Push(t, ref, soundIndex("arm64", "arm64"))
	p.Multimage("verify").Exits(5).Says("more than is wanted: arm64")
}
