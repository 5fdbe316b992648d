package audit

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	memory "github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/console"
	"github.com/multimage-build/multimage/internal/judge/inspect"
	"github.com/multimage-build/multimage/internal/kube"
	"github.com/multimage-build/multimage/internal/oci/platform"
	"github.com/multimage-build/multimage/internal/oci/rootfs"
	"github.com/multimage-build/multimage/internal/store/registry"
	"github.com/multimage-build/multimage/internal/test/harness"
)

// BenchmarkAudit200Images reads a manifest of 200 images, each an index of two
// architectures in a repository of its own. As public registries do, the server
// wants a token for each repository. Every answer takes 50 ms.
func BenchmarkAudit200Images(b *testing.B) {
	const images, roundTrip = 200, 50 * time.Millisecond
	store := memory.New(memory.Logger(log.New(io.Discard, "", 0)))
	var requests atomic.Int64
	near := httptest.NewServer(store)
	defer near.Close()
	far := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		switch time.Sleep(roundTrip); {
		case r.URL.Path == "/token":
			_, _ = io.WriteString(w, `{"token": "anybody"}`)
		case r.Header.Get("Authorization") == "":
			w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm="http://%s/token"`, r.Host))
			w.WriteHeader(http.StatusUnauthorized)
		default:
			store.ServeHTTP(w, r)
		}
	}))
	defer far.Close()

	manifest, layer := "", harness.Layer(harness.File{Name: "app"})
	for i := range images {
		name, config := fmt.Sprintf("/team/app%d:1", i), v1.Config{Cmd: []string{fmt.Sprint(i)}}
		harness.Push(b, near.Listener.Addr().String()+name, harness.Index(
			harness.Entry("linux/amd64", harness.Image("linux/amd64", config, layer)),
			harness.Entry("linux/arm64", harness.Image("linux/arm64", config, layer))))
		manifest += fmt.Sprintf("---\nkind: Pod\nspec: {initContainers: [{image: %q}], containers: [{image: %[1]q}]}\n", far.Listener.Addr().String()+name)
	}
	for b.Loop() {
		client := registry.New(registry.Options{Notef: b.Logf})
		judge := inspect.NewJudge(client, rootfs.NewReader(nil), console.New(nil, os.Stderr, console.Options{}))
		inventory := harness.Must(kube.Load(b.Context(), ".", "-", strings.NewReader(manifest)))
		report := harness.Must(Audit{Judge: judge, Arch: harness.Must(platform.ParseList("amd64 arm64"))}.Run(b.Context(), inventory))
		if want := (Summary{Images: images, OK: 2 * images}); report.Summary != want {
			b.Fatal(strings.Join(report.Lines(), "\n"))
		}
		client.Close()
	}
	b.ReportMetric(float64(requests.Load())/float64(b.N), "requests/op")
}
