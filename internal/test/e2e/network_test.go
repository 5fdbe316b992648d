package e2e

import (
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/test/harness"
)

func resetMidUpload(w http.ResponseWriter, r *http.Request, next http.Handler) {
	_, _ = io.CopyN(io.Discard, r.Body, r.ContentLength/2)
	resetConnection(w, r, next)
}

// loseAnswer lets the registry act, and keeps that from the client.
func loseAnswer(w http.ResponseWriter, r *http.Request, next http.Handler) {
	next.ServeHTTP(httptest.NewRecorder(), r)
	resetConnection(w, r, next)
}

func breakMidDownload(w http.ResponseWriter, r *http.Request, next http.Handler) {
	whole := httptest.NewRecorder()
	next.ServeHTTP(whole, r)
	maps.Copy(w.Header(), whole.Header())
	w.Header().Set("Content-Length", strconv.Itoa(whole.Body.Len()))
	w.WriteHeader(whole.Code)
	_, _ = w.Write(whole.Body.Bytes()[:whole.Body.Len()/2])
	_ = http.NewResponseController(w).Flush()
	panic(http.ErrAbortHandler)
}

func TestReleaseComesThroughNetworkFaults(t *testing.T) {
	t.Parallel()
	p, registry, proxy := proxied(t, bareApp)
	want := p.Multimage("release", "-yes").OK().Omits("waiting").Digest("/app:1.0.0")
	const uploads, mounts = `^PUT .*/blobs/uploads/`, `^POST .*mount=`
	for name, c := range map[string]struct {
		fault harness.Interceptor
		says  string
	}{
		"throttled":       {spoilFirst(2, uploads, refuseWith(429, "TOO_MANY_REQUEST", "slow down")), "slow down); waiting"},
		"greeting-502":    {spoilFirst(2, `^GET /v2/$`, refuseWith(502, "", "")), "502 Bad Gateway"},
		"lookup-503":      {spoilFirst(2, `^GET .*/manifests/`, refuseWith(503, "UNAVAILABLE", "")), "503"},
		"tag-500":         {spoilFirst(2, tagWrites, refuseWith(500, "UNKNOWN", "")), "500"},
		"reset-upload":    {spoilFirst(4, uploads, resetMidUpload), "waiting"},
		"reset-content":   {spoilFirst(4, `^PATCH `, resetMidUpload), "waiting"},
		"throttled-patch": {spoilFirst(2, `^PATCH `, refuseWith(429, "TOO_MANY_REQUEST", "slow down")), "slow down); waiting"},
		"lost-upload":     {spoilFirst(1, uploads, refuseWith(404, "BLOB_UPLOAD_UNKNOWN", "")), "BLOB_UPLOAD_UNKNOWN"},
		"lost-answer":     {spoilFirst(3, tagWrites, loseAnswer), "waiting"},
		"lagging-storage": {spoilFirst(1, `^PUT .*/manifests/`, refuseWith(400, "MANIFEST_BLOB_UNKNOWN", "")), "waiting"},
		"mount-denied":    {spoilAll(mounts, refuseWith(403, "DENIED", "")), "published"},
		"mount-500":       {spoilAll(mounts, refuseWith(500, "UNKNOWN", "")), "published"},
		"mount-ignored": {spoilAll(mounts, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			r.URL.RawQuery = ""
			next.ServeHTTP(w, r)
		}), "published"},
	} {
		proxy.Intercept(c.fault)
		p.With("REGISTRY="+proxy.Host+"/"+name).Multimage("release", "-yes").OK().Says(c.says)
		if len(proxy.Requests(mounts)) == 0 {
			t.Errorf("%s: no mount was tried", name)
		}
		wantHeld(t, registry.Host+"/"+name+"/app:1.0.0", want)
		if tags := wantWhole(t, registry, name+"/"); len(tags) != 3 {
			t.Errorf("%s: the tags are %q", name, tags)
		}
	}
}

func TestOneRequestInFiveFails(t *testing.T) {
	t.Parallel()
	p, registry, proxy := proxied(t, appWith("floatingTags: [latest]"))
	want := p.With("REGISTRY="+registry.Host+"/calm").Multimage("release", "-yes").OK().Digest("/app:1.0.0")
	faults := []harness.Interceptor{
		refuseWith(500, "UNKNOWN", ""), resetMidUpload, refuseWith(429, "TOOMANYREQUESTS", ""), loseAnswer, refuseWith(503, "", ""), breakMidDownload,
	}
	var count atomic.Int64
	proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if n := int(count.Add(1)); n%5 == 0 {
			faults[n/5%len(faults)](w, r, next)
		} else {
			next.ServeHTTP(w, r)
		}
	})
	p.Multimage("release", "-yes").OK().Says("waiting")
	p.Clone().With("REGISTRY="+proxy.Host+"/team").Multimage("promote", proxy.Host+"/prod", "-yes").OK().Says("waiting")
	for _, ref := range []string{"team/app:1.0.0", "team/app:latest", "prod/app:1.0.0", "prod/app:latest"} {
		wantHeld(t, registry.Host+"/"+ref, want)
	}
	wantWhole(t, registry, "")
}

func TestRetryAfterIsObeyed(t *testing.T) {
	t.Parallel()
	p, _, proxy := proxied(t, bareApp+"archNaming: none\n")
	theirClock := time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, after := range []string{"1", theirClock.Add(time.Second).Format(http.TimeFormat)} {
		var mu sync.Mutex
		var times []time.Time
		proxy.Intercept(spoilAll(`/manifests/`, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			mu.Lock()
			defer mu.Unlock()
			if times = append(times, time.Now()); len(times) > 1 {
				next.ServeHTTP(w, r)
				return
			}
			w.Header().Set("Date", theirClock.Format(http.TimeFormat))
			w.Header().Set("Retry-After", after)
			w.WriteHeader(http.StatusTooManyRequests)
		}))
		p.Multimage("plan").OK().Says("429 Too Many Requests; waiting 1.0s")
		mu.Lock()
		if len(times) != 2 || times[1].Sub(times[0]) < time.Second {
			t.Errorf("Retry-After: %s gave requests at %v", after, times)
		}
		mu.Unlock()
	}
}

func TestBrokenDownloadCarriesOn(t *testing.T) {
	t.Parallel()
	p, registry, proxy := proxied(t, harness.App)
	noise := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	layer := harness.Layer(harness.File{Name: "noise", Content: string(noise)})
	harness.Push(t, registry.Host+"/base:1", harness.Image("linux/amd64", v1.Config{}, layer))
	download := "^GET .*/blobs/" + harness.Must(layer.Digest()).String()
	for _, knowsRanges := range []bool{true, false} {
		var resumed atomic.Bool
		proxy.Intercept(inFrontOf(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if strings.HasPrefix(r.Header.Get("Range"), "bytes=") {
				resumed.Store(true)
			}
			if !knowsRanges {
				r.Header.Del("Range")
			}
			next.ServeHTTP(w, r)
		}, spoilFirst(2, download, breakMidDownload)))
		fresh := p.Clone().With("ALL_ARCH=amd64", "BASEIMAGE="+proxy.Host+"/base:1")
		fresh.Multimage("makeImage").OK().Says("waiting")
		if got := fresh.Read("_output/app/oci/blobs/sha256/" + harness.Must(layer.Digest()).Hex); got != string(harness.Must(io.ReadAll(harness.Must(layer.Compressed())))) {
			t.Error("the layer arrived damaged")
		}
		if !resumed.Load() {
			t.Error("the download started over")
		}
	}
}

func TestDeadRegistryFailsBeforeTheCompile(t *testing.T) {
	t.Parallel()
	// The near end of a connection is a port that is ours, and where nothing listens.
	listener := harness.Must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	conn := harness.Must(net.Dial("tcp", listener.Addr().String()))
	t.Cleanup(func() { _ = conn.Close() })
	dead := conn.LocalAddr().String()
	harness.NewProject(t, bareApp).With("REGISTRY="+dead+"/team").Multimage("release", "-yes").
		Exits(1).Says("waiting", "gave up on "+dead, "refused", "Hint:").Omits("compiling")
}

func TestFailedLookupIsNotAbsence(t *testing.T) {
	t.Parallel()
	p, _, proxy := proxied(t, bareApp)
	for _, status := range []int{400, 401, 403, 405, 406, 410, 501} {
		proxy.Intercept(spoilAll(`^GET .*/manifests/`, refuseWith(status, "MANIFEST_UNKNOWN", "not found")))
		p.Multimage("release", "-yes").Exits(1).Says("answered "+strconv.Itoa(status), "Hint:").Omits("compiling")
		wantNoRequest(t, proxy, `^PUT`)
	}
}

func TestLayerTooLargeForAProxy(t *testing.T) {
	t.Parallel()
	p, registry, proxy := proxied(t, bareApp)
	proxy.Intercept(spoilAll(`^PUT .*/blobs/`, func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		_, _ = io.Copy(io.Discard, r.Body)
		http.Error(w, "<html>too large</html>", http.StatusRequestEntityTooLarge)
	}))
	p.Multimage("release", "-yes").Exits(1).Says("413", "raise the limit").Omits("_state=")
	if tags := registry.Tags(); len(tags) > 0 {
		t.Errorf("a failed upload left %q", tags)
	}
}
