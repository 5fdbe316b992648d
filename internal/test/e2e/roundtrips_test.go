package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/oci/platform"
	"github.com/multimage-build/multimage/internal/publish"
	"github.com/multimage-build/multimage/internal/session"
	"github.com/multimage-build/multimage/internal/store/registry"
	"github.com/multimage-build/multimage/internal/test/harness"
)

// A lockstep holds requests until the client can do nothing more without an answer, and then lets
// them all go. That is one round trip. It works under synctest, where a sleep ends at just that point.
type lockstep struct {
	start time.Time

	mu   sync.Mutex
	seen []string
}

func (l *lockstep) rounds() int { return int(time.Since(l.start) / time.Millisecond) }

func (l *lockstep) RoundTrip(req *http.Request) (*http.Response, error) {
	time.Sleep(time.Millisecond)
	l.mu.Lock()
	l.seen = append(l.seen, fmt.Sprint(l.rounds(), " ", req.Method, " ", req.URL.Path))
	l.mu.Unlock()
	return (&http.Transport{DisableKeepAlives: true}).RoundTrip(req) // an idle connection would keep the clock from moving
}

// tinyImage returns an image whose layers differ by version and architecture.
func tinyImage(version string, archs []platform.Platform) (image publish.Image) {
	children := map[platform.Platform]*oci.Artifact{}
	for _, arch := range archs {
		settings := oci.NewBlob(types.OCIConfigJSON, fmt.Appendf(nil, `{"os":"linux","architecture":%q,"author":%q}`, arch.Name, version))
		children[arch] = harness.Must(oci.NewArtifact(oci.Body{}, settings, []oci.Blob{oci.NewBlob(types.OCILayer, []byte(version+arch.Name))}))
		image.Archs = append(image.Archs, publish.Content{Artifact: children[arch], Platform: arch})
	}
	image.Index.Artifact = harness.Must(platform.Index(children))
	return image
}

// wantRoundTrips releases a made-up image with p's settings, and counts its longest chain of requests.
func wantRoundTrips(t *testing.T, p *harness.Project, want int) {
	t.Helper()
	host := harness.Must(config.LoadHost(p.Env))
	img := harness.Must(config.Load(t.Context(), host, config.Options{Dir: p.Dir})).Images[0]
	request := publish.Request{Config: img, Destinations: img.Registries, Platforms: img.Arch, Version: img.Version.Value}
	synctest.Test(t, func(t *testing.T) {
		link := &lockstep{start: time.Now()}
		s := session.New(host, p.Dir, nil, nil)
		s.Registry = registry.New(registry.Options{AuthFiles: host.AuthFiles, Transport: link, Notef: t.Errorf})
		publisher := publish.New(s, publish.Policy{ArchTags: true, IndexTags: true, Confirmed: true})
		approved := harness.Must(publisher.Approve(t.Context(), harness.Must(publisher.Plan([]publish.Request{request}))))
		harness.Must(publisher.Publish(t.Context(), approved, []publish.Image{tinyImage(request.Version, img.Arch)}))
		s.Close()
		if link.rounds() != want {
			t.Errorf("%s on %s takes %d round trips, want %d:\n%s", request.Version, img.Arch, link.rounds(), want, strings.Join(link.seen, "\n"))
		}
	})
}

// 0.1.0 took 15 with no login or a password, and 17 with tokens. A release may take two more, but for two rare markers:
// that of a new architecture where there is a password, and that of every release where strangers are told 404.
func TestRoundTripsOfARelease(t *testing.T) {
	t.Parallel()
	pass := func(w http.ResponseWriter, r *http.Request, next http.Handler) { next.ServeHTTP(w, r) }
	for name, c := range map[string]struct {
		hub                           *hub
		guard                         harness.Interceptor // in the place of the hub's
		first, next, wider, unchanged int
	}{
		"no login":       {&hub{}, pass, 15, 15, 15, 2},
		"password":       {&hub{}, demandBasic, 16, 16, 19, 2},
		"public":         {&hub{createsPublic: true}, nil, 19, 17, 19, 3},
		"private":        {&hub{}, nil, 19, 17, 19, 3},
		"refused token":  {&hub{refusesToken: true}, nil, 19, 17, 19, 3},
		"denied by 404s": {&hub{deniesWith404: true}, nil, 19, 20, 20, 3},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, _, proxy := onHub(t, c.hub, "")
			if c.guard != nil {
				proxy.Intercept(c.guard)
			}
			p = p.With("ALL_ARCH=amd64,arm64")
			wantRoundTrips(t, p, c.first)
			wantRoundTrips(t, p, c.unchanged)
			wantRoundTrips(t, p.With("VERSION=1.1.0"), c.next)
			wantRoundTrips(t, p.With("VERSION=1.2.0", "ALL_ARCH=amd64,arm64,s390x"), c.wider)
		})
	}
}
