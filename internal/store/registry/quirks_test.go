package registry_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/store/cache"
	"github.com/multimage-build/multimage/internal/store/registry"
	"github.com/multimage-build/multimage/internal/test/harness"
)

// This file gives the reported answers of hosted registries in front of a real one.

// published returns a registry whose team/app:1 holds an image, behind a proxy.
func published(t *testing.T) (*harness.Registry, *harness.Proxy, *oci.Artifact) {
	t.Helper()
	server, image := harness.NewRegistry(t), artifact("{}")
	client := registry.New(registry.Options{})
	repo := client.Writer(at(server.Host))
	wantError(t, client.Upload(t.Context(), repo, image))
	wantError(t, repo.PutManifest(t.Context(), "1", image.Manifest))
	return server, server.Proxy(t), image
}

// answering lets answer handle the requests whose "METHOD /path" holds text.
func answering(text string, answer harness.Interceptor) harness.Interceptor {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.Contains(r.Method+" "+r.URL.Path, text) {
			answer(w, r, next)
		} else {
			next.ServeHTTP(w, r)
		}
	}
}

func withStatus(code int) harness.Interceptor {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(code) }
}

func TestATagThatPolicyBarsReadingIsWritten(t *testing.T) {
	t.Parallel()
	server, proxy, image := published(t)
	proxy.Intercept(answering("GET /v2/team/app/manifests/", withStatus(http.StatusPreconditionFailed)))
	repo := registry.New(registry.Options{}).Writer(at(proxy.Host))
	held := harness.Must(repo.MoveTag(t.Context(), "2", nil, image.Manifest))
	if held.Digest != harness.Get(t, server.Host+"/team/app:2").Digest {
		t.Errorf("the tag is said to hold %s", held.Digest)
	}
	_, err := registry.Lookup(t.Context(), repo, "2")
	wantError(t, err, "412", "policy")
}

func TestAForbiddenTagIsAbsentOnlyIfTheListLacksIt(t *testing.T) {
	t.Parallel()
	_, proxy, _ := published(t)
	proxy.Intercept(answering("/manifests/", withStatus(http.StatusForbidden)))
	client := registry.New(registry.Options{})
	if _, err := client.Writer(at(proxy.Host)).Manifest(t.Context(), "2"); !errors.Is(err, registry.ErrAbsent) {
		t.Errorf("an unlisted tag gives %v", err)
	}
	_, err := registry.Lookup(t.Context(), client.Writer(at(proxy.Host).Join("new")), "1")
	wantError(t, err, "403") // to one who may read no manifest, a repository may only seem absent
	proxy.Intercept(answering("/manifests/1", withStatus(http.StatusForbidden)))
	if m, err := registry.Lookup(t.Context(), client.Writer(at(proxy.Host).Join("new")), "1"); m != nil || err != nil {
		t.Errorf("a tag of a repository that does not exist gives %v", err)
	}
	proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/unlisted/tags/list") {
			http.NotFound(w, r) // as any proxy may answer
		} else {
			answering("/manifests/", withStatus(http.StatusForbidden))(w, r, next)
		}
	})
	for _, ref := range []oci.Ref{at(proxy.Host).Tag("1"), at(proxy.Host).Join("unlisted").Tag("1")} {
		_, err := registry.Lookup(t.Context(), client.Writer(ref.Repo), ref.Tag)
		wantError(t, err, "403")
	}
}

func TestReferrersAreListedWhateverTheAPIDoes(t *testing.T) {
	t.Parallel()
	limited := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) }))
	defer limited.Close()
	for name, quirk := range map[string]harness.Interceptor{
		"401": answering("/referrers/", withStatus(http.StatusUnauthorized)),
		"429 after a redirect": answering("/referrers/", func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
			http.Redirect(w, r, limited.URL, http.StatusSeeOther)
		}),
		"always empty": answering("/referrers/", func(w http.ResponseWriter, r *http.Request, _ http.Handler) { serveEmptyIndex(w, r) }),
	} {
		server, proxy, image := published(t)
		proxy.Intercept(quirk)
		client := registry.New(registry.Options{Notef: t.Errorf})
		repo := client.Writer(at(proxy.Host))
		for _, content := range []string{"first", "second", "first"} {
			referrer := harness.Must(oci.NewArtifact(oci.Body{Subject: new(image.Descriptor())}, artifact(content).Blobs[0], nil))
			wantError(t, client.Attach(t.Context(), repo, image.Digest, []*oci.Artifact{referrer}))
		}
		index := harness.Must(harness.Get(t, server.Host+"/team/app:"+registry.ReferrersTag(image.Digest)).ImageIndex())
		ours, theirs := harness.Must(registry.Referrers(t.Context(), repo, image.Digest)), harness.Must(index.IndexManifest()).Manifests
		if writes := proxy.Requests("^PUT .*/sha256-"); len(ours) != 2 || len(theirs) != 2 || len(writes) != 2 {
			t.Errorf("%s: we list %d referrers and another client %d, after %q", name, len(ours), len(theirs), writes)
		}
	}
}

func TestAnImageIsNotItsOwnListOfReferrers(t *testing.T) {
	t.Parallel()
	_, proxy, image := published(t)
	repo := registry.New(registry.Options{}).Writer(at(proxy.Host))
	index := harness.Must(oci.ReadManifest(strings.NewReader(fmt.Sprintf(`{"schemaVersion":2,"manifests":[{"mediaType":%q,"digest":%q,"size":%d}]}`,
		image.MediaType, image.Digest, len(image.Raw)))))
	wantError(t, repo.PutManifest(t.Context(), "index", index))
	proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		r.URL.Path = strings.Replace(r.URL.Path, "sha256-", "sha256:", 1)
		next.ServeHTTP(w, r)
	})
	if list := harness.Must(registry.Referrers(t.Context(), repo, index.Digest)); len(list) > 0 {
		t.Errorf("the referrers are %v", list)
	}
}

func TestAChallengeMayNameAnotherScope(t *testing.T) {
	t.Parallel()
	_, proxy, _ := published(t)
	proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		const scope = "repository:team/app:metadata_read"
		switch {
		case r.URL.Path == "/token":
			_, _ = fmt.Fprintf(w, `{"token":%q}`, strings.Join(r.URL.Query()["scope"], "+"))
		case strings.Contains(r.Header.Get("Authorization"), scope):
			next.ServeHTTP(w, r)
		default:
			w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm="%s/token",scope=%q`, proxy.Server.URL, scope))
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	if tags, err := registry.New(registry.Options{}).Reader(at(proxy.Host)).Tags(t.Context()); len(tags) != 1 {
		t.Errorf("the tags are %q, %v", tags, err)
	}
}

func TestAHostThatARedirectLeadsToGetsItsOwnLogin(t *testing.T) {
	t.Parallel()
	server, front, _ := published(t)
	back := server.Proxy(t)
	front.Intercept(answering("/manifests/", func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		http.Redirect(w, r, back.Server.URL+r.URL.Path, http.StatusTemporaryRedirect)
	}))
	back.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Header.Get("Authorization") == login {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", "Basic")
		w.WriteHeader(http.StatusUnauthorized)
	})
	for host, fails := range map[string][]string{back.Host: nil, front.Host: {"docker login " + back.Host}} {
		_, err := registry.New(loggedIn(t, host)).Reader(at(front.Host)).Manifest(t.Context(), "1")
		wantError(t, err, fails...)
	}
}

func TestACachedTagCostsNoPullUntilItMoves(t *testing.T) {
	t.Parallel()
	server, proxy, image := published(t)
	dir, client := t.TempDir(), registry.New(registry.Options{})
	for _, c := range []struct {
		image *oci.Artifact
		pulls int
	}{{image, 1}, {image, 0}, {artifact("moved"), 1}, {image, 0}} {
		direct := client.Writer(at(server.Host))
		wantError(t, client.Upload(t.Context(), direct, c.image))
		wantError(t, direct.PutManifest(t.Context(), "1", c.image.Manifest))
		proxy.Intercept(nil)
		got := harness.Must(registry.Cached(client.Reader(at(proxy.Host)), cache.Open(dir)).Manifest(t.Context(), "1"))
		if pulls := proxy.Requests("^GET .*/manifests/"); got.Digest != c.image.Digest || len(pulls) != c.pulls {
			t.Errorf("got %s by %q, want %s by %d pulls", got.Digest, pulls, c.image.Digest, c.pulls)
		}
	}
}

// The proxy is the registry's own front, so registry.test is never looked up.
func TestAProxyThatRefusesTunnels(t *testing.T) {
	t.Parallel()
	_, proxy, _ := published(t)
	proxy.Intercept(answering(http.MethodConnect, withStatus(http.StatusForbidden)))
	env := []string{"HTTPS_PROXY=" + proxy.Server.URL, "http_proxy=" + proxy.Server.URL, "NO_PROXY=other.test"}
	for insecure, fails := range map[string][]string{"registry.test": nil, "": {"the proxy " + proxy.Host, "403", "NO_PROXY"}} {
		client := registry.New(registry.Options{Env: env, Insecure: []string{insecure}, Notef: t.Errorf})
		_, err := client.Reader(at("registry.test")).Manifest(t.Context(), "1")
		wantError(t, err, fails...)
	}
}

func TestALostBlobIsAbsent(t *testing.T) {
	t.Parallel()
	_, proxy, _ := published(t)
	repo, lost := registry.New(registry.Options{}).Reader(at(proxy.Host)), artifact("lost").Config
	if _, err := repo.OpenBlob(t.Context(), lost); !errors.Is(err, registry.ErrAbsent) {
		t.Errorf("opening it gives %v", err)
	}
	wantError(t, registry.Blob(repo, lost).CopyTo(t.Context(), io.Discard), "lacks blob "+lost.Digest.String())
}
