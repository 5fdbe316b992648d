package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/multimage-build/multimage/internal/test/harness"
)

// A hub gives each repository a visibility of its own, and creates one when it
// first gets a manifest. To a stranger, a private one and an absent one look alike.
type hub struct {
	createsPublic bool
	refusesToken  bool // as GHCR does; others give a token that is good for nothing
	deniesWith404 bool
	noEmptyIndex  bool

	registry *harness.Registry
	mu       sync.Mutex
	isPublic map[string]bool // of those that exist
	received map[string]int64
}

func (h *hub) set(repository string, public bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.isPublic[repository] = public
}

func (h *hub) shows(repository string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.isPublic[repository]
}

func (h *hub) answer(w http.ResponseWriter, r *http.Request, next http.Handler) {
	repository, token := repositoryOf(r), r.Header.Get("Authorization")
	switch _, password, _ := r.BasicAuth(); {
	case r.URL.Path == "/token" && password == loginPassword:
		_, _ = io.WriteString(w, `{"token":"owner"}`)
	case r.URL.Path == "/token" && h.refusesToken && !h.shows(strings.Split(r.FormValue("scope"), ":")[1]):
		refuseWith(403, "DENIED", "")(w, r, next)
	case r.URL.Path == "/token":
		_, _ = io.WriteString(w, `{"token":"stranger"}`)
	case token == "Bearer owner":
		h.serveOwner(w, r, next)
	case token != "" && h.shows(repository) && requestIs(r, `^(GET|HEAD) `):
		next.ServeHTTP(w, r)
	case token != "" && h.deniesWith404:
		refuseWith(404, "NAME_UNKNOWN", "")(w, r, next)
	default:
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm="http://%s/token"`, r.Host))
		refuseWith(401, "UNAUTHORIZED", "")(w, r, next)
	}
}

func (h *hub) serveOwner(w http.ResponseWriter, r *http.Request, next http.Handler) {
	repository, isManifest := repositoryOf(r), requestIs(r, `^PUT .*/manifests/`)
	if isManifest && h.noEmptyIndex && r.ContentLength < 100 {
		refuseWith(400, "MANIFEST_INVALID", "")(w, r, next)
		return
	}
	h.mu.Lock()
	if _, exists := h.isPublic[repository]; isManifest && !exists {
		h.isPublic[repository] = h.createsPublic
	}
	h.received[repository] += r.ContentLength
	if digest := r.URL.Query().Get("mount"); digest != "" {
		h.received[repository] += harness.Must(os.Stat(h.registry.BlobFile(digest))).Size()
	}
	h.mu.Unlock()
	next.ServeHTTP(w, r)
}

// wantNoContent allows a public repository no more than the markers.
func (h *hub) wantNoContent(t *testing.T) {
	t.Helper()
	h.mu.Lock()
	defer h.mu.Unlock()
	for repository, size := range h.received {
		public, exists := h.isPublic[repository]
		if (public || !exists && h.createsPublic) && size > 5000 {
			t.Errorf("%s is public, and got %d bytes", repository, size)
		}
	}
}

func onHub(t *testing.T, h *hub, keys string) (*harness.Project, *harness.Registry, *harness.Proxy) {
	p, registry, proxy := proxied(t, appWith("base: scratch\narch: amd64\n"+keys))
	h.registry, h.isPublic, h.received = registry, map[string]bool{}, map[string]int64{}
	proxy.Intercept(h.answer)
	writeAtHome(p, ".docker/config.json", authsFile(proxy.Host, "writer", loginPassword))
	return p, registry, proxy
}

func TestAPrivateImageGetsNoPublicCopy(t *testing.T) {
	t.Parallel()
	for name, h := range map[string]*hub{
		"useless token":  {createsPublic: true},
		"refused token":  {createsPublic: true, refusesToken: true, noEmptyIndex: true},
		"denied by 404s": {createsPublic: true, deniesWith404: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, registry, proxy := onHub(t, h, "")
			p.With("REGISTRY=oci:../staging").Multimage("release", "-yes").OK()
			h.set("team/app", false)
			if h.deniesWith404 { // with a tag; TestAnEmptyRepositoryThatHidesBehind404IsPrivate has none
				p.With("REGISTRY="+registry.Host+"/team", "VERSION=0.1.0").Multimage("release", "-yes").OK()
			}
			before := registry.Tags()
			for _, args := range [][]string{{"release"}, {"release", "-force"}, {"push"}, {"pushArch", "amd64"}} {
				p.Multimage(append(args, "-yes")...).Exits(1).
					Says("/team/app-amd64 can be read by anybody", "/team/app is private", "archNaming").Omits("compiling")
			}
			p.With("REGISTRY=oci:../staging").Multimage("promote", proxy.Host+"/team", "-yes").Exits(1).Says("can be read by anybody")
			h.wantNoContent(t)
			wantEqual(t, "the tags", registry.Tags(), before)

			h.set("team/app-amd64", false)
			p.Multimage("release", "-yes").OK()
			proxy.Intercept(h.answer)
			p.Multimage("release", "-yes").OK().Says("already published")
			wantNoRequest(t, proxy, `^(HEAD|PUT|POST) |/tags/`)
		})
	}
}

func TestAnEmptyRepositoryThatHidesBehind404IsPrivate(t *testing.T) {
	t.Parallel()
	h := &hub{createsPublic: true, deniesWith404: true}
	p, _, _ := onHub(t, h, "")
	h.set("team/app", false)
	p.Multimage("release", "-yes").Exits(1).Says("/team/app-amd64 can be read by anybody", "/team/app is private").Omits("compiling")
	h.wantNoContent(t)
}

func TestAMovingTagIsCheckedOnlyWhenItMoves(t *testing.T) {
	t.Parallel()
	h := &hub{}
	p, _, proxy := onHub(t, h, "")
	p = p.With("TAG=dev")
	p.Multimage("release", "-yes").OK()
	h.set("team/app-amd64", true)
	clear(h.received)
	proxy.Intercept(h.answer)
	p.Multimage("release", "-yes").OK().Says("already published")
	wantNoRequest(t, proxy, `^HEAD |/tags/`)
	p.With("VERSION=2.0.0").Multimage("release", "-yes").Exits(1).Says("can be read by anybody")
	h.wantNoContent(t)

	p.Write("images/app/image.yaml", p.Read("images/app/image.yaml")+"archNaming: tag\n")
	p.Multimage("release", "-yes").OK()
	h.wantNoContent(t)
}

func TestAFirstReleaseNeedsNoSetting(t *testing.T) {
	t.Parallel()
	for _, h := range []*hub{{createsPublic: true}, {refusesToken: true}} {
		p, registry, proxy := onHub(t, h, "")
		p.Multimage("release", "-yes").OK()
		split := p.With("REGISTRY=" + proxy.Host + "/split")
		split.Multimage("pushArch", "amd64", "-yes").OK()
		split.Multimage("pushManifest").OK()
		wantEqual(t, "the tags", wantWhole(t, registry, ""),
			[]string{"split/app-amd64:1.0.0", "split/app:1.0.0", "team/app-amd64:1.0.0", "team/app:1.0.0"})

		proxy.Intercept(h.answer)
		p.With("VERSION=1.1.0").Multimage("release", "-yes").OK()
		if writes := proxy.Requests(`^PUT .*/manifests/sha256:`); len(writes) != 3 {
			t.Errorf("a second release needs no marker, but wrote %q", writes)
		}
	}
	for _, guard := range []harness.Interceptor{nil, demandBasic} {
		p, _, proxy := onHub(t, &hub{}, "")
		proxy.Intercept(guard)
		p.Multimage("release", "-yes").OK()
		if writes := proxy.Requests(`^PUT .*/manifests/sha256:`); len(writes) != 3 {
			t.Errorf("one rule for all repositories needs no marker, but these were written: %q", writes)
		}
	}
}

func TestAPrivateImagesCodeStaysOutOfAPublicCache(t *testing.T) {
	t.Parallel()
	h := &hub{createsPublic: true}
	p, registry, proxy := onHub(t, h, "archNaming: none")
	p = p.With("CACHE_REPO=" + proxy.Host + "/team/cache")
	p.Multimage("build").OK().Says("was not saved", "private or not published yet", "/team/cache private")
	wantNoRequest(t, proxy, `^(PUT|POST) /v2/team/app/`)
	h.set("team/app", false)
	p.Multimage("release", "-yes").OK().Says("was not saved", "/team/app is private")
	p.With("CACHE_REPO="+registry.Host+"/open").Multimage("build").OK().Says("was not saved", "/open can be read by anybody")
	h.wantNoContent(t)
	wantEqual(t, "the tags", registry.Tags(), []string{"team/app:1.0.0"})

	h.set("team/cache", false)
	p.Multimage("build").OK().Says("saved").Omits("not saved")
}

func TestAPrivateModulesSourceStaysOutOfAPublicCache(t *testing.T) {
	t.Parallel()
	h := &hub{createsPublic: true}
	_, _, proxy := onHub(t, h, "")
	p := harness.NewProject(t, harness.App, importingApp)
	writeAtHome(p, ".docker/config.json", authsFile(proxy.Host, "writer", loginPassword))
	p = p.With(moduleProxy(t), "GONOSUMDB=example.com", "GOFLAGS=-modcacherw", "GOMODCACHE="+t.TempDir())
	p = p.With("REGISTRY="+proxy.Host+"/team", "CACHE_REPO="+proxy.Host+"/team/cache")
	p.Run("go", "mod", "tidy").OK()
	p.Commit()
	p.Multimage("release", "-yes").OK().Says("modules were not saved", "example.com/lib", "is a private module")
	wantNoRequest(t, proxy, `^PUT .*-modules`)

	h.set("team/cache", false)
	p.Multimage("build").OK().Says("modules] saved")
}
