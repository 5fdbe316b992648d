package registry_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/types"
	"pgregory.net/rapid"

	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/store/registry"
	"github.com/multimage-build/multimage/internal/test/harness"
)

func silent(_ http.ResponseWriter, r *http.Request) error {
	<-r.Context().Done()
	return r.Context().Err()
}

func refused(http.ResponseWriter, *http.Request) error {
	return &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
}

func status(code int, delay time.Duration, retryAfter string) func(http.ResponseWriter, *http.Request) error {
	return func(w http.ResponseWriter, _ *http.Request) error {
		time.Sleep(delay)
		w.Header().Set("Retry-After", retryAfter)
		w.WriteHeader(code)
		return nil
	}
}

// A dead registry is an error within 70 seconds, here on a clock that is not real.
func TestTimeUntilGivingUp(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		network     *network
		least, most time.Duration
		says        string
	}{
		"nothing listens":   {&network{answer: refused}, time.Second, 3 * time.Second, "refused"},
		"never a word":      {&network{answer: silent}, 40 * time.Second, 41 * time.Second, "silent for 20s"},
		"goes down":         {greeted(refused), 25 * time.Second, 30 * time.Second, "refused"},
		"goes silent":       {greeted(silent), 60 * time.Second, 61 * time.Second, "silent for 20s"},
		"fails at once":     {greeted(status(503, 0, "")), 25 * time.Second, 30 * time.Second, "503"},
		"fails slowly":      {greeted(status(504, 14*time.Second, "")), 30 * time.Second, 70 * time.Second, "504"},
		"asks for hours":    {greeted(status(429, 0, "21600")), 5 * time.Minute, 5 * time.Minute, "higher limit"},
		"asks for aeons":    {greeted(status(429, 0, strings.Repeat("9", 30))), 5 * time.Minute, 5 * time.Minute, "429"},
		"asks for 8s":       {greeted(status(429, 0, "8")), 88 * time.Second, 88 * time.Second, "12 attempts"},
		"asks for nonsense": {greeted(status(429, 0, "-1")), 25 * time.Second, 30 * time.Second, "429"},
		"has no such name": {&network{answer: func(http.ResponseWriter, *http.Request) error {
			return &net.DNSError{Err: "no such host", IsNotFound: true}
		}}, 0, 0, "spelling"},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			_, err := registry.Lookup(t.Context(), c.network.open("registry.test", registry.Options{}), "1")
			wantError(t, err, c.says)
			if took := time.Since(start); took < c.least || took > c.most {
				t.Errorf("%s: gave up after %v, want %v to %v", name, took, c.least, c.most)
			}
		})
	}
}

func TestSilenceAtAMountIsWaitedForOnce(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		start, blob := time.Now(), oci.NewBlob(types.OCILayer, []byte("layer"))
		blob.Origin = at("registry.test").Join("other")
		wantError(t, greeted(silent).open("registry.test", registry.Options{}).PutBlob(t.Context(), blob), "gave up")
		if took := time.Since(start); took > 70*time.Second {
			t.Errorf("gave up after %v", took)
		}
	})
}

func TestAWaitCanBeCancelled(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		start, note := time.Now(), ""
		repo := greeted(status(429, 0, "3600")).open("registry.test", registry.Options{Notef: func(format string, args ...any) {
			note = fmt.Sprintf(format, args...)
			time.AfterFunc(time.Second, cancel)
		}})
		_, err := repo.Manifest(ctx, "1")
		if !errors.Is(err, context.Canceled) || time.Since(start) != time.Second || !strings.Contains(note, "waiting 60.0s") {
			t.Errorf("after %v, the error is %v and the note %q", time.Since(start), err, note)
		}
	})
}

func TestLongUploadsAreTriedAgain(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		failures := 3
		n := greeted(func(w http.ResponseWriter, r *http.Request) error {
			switch r.Method {
			case http.MethodHead:
				w.WriteHeader(http.StatusNotFound)
			case http.MethodPost:
				w.Header().Set("Location", "https://registry.test:443/upload")
				w.WriteHeader(http.StatusAccepted)
			case http.MethodPut:
				w.WriteHeader(http.StatusCreated)
			default:
				w.Header().Set("Location", r.URL.String())
				for range 20 {
					time.Sleep(15 * time.Second)
					_, _ = r.Body.Read(make([]byte, 1))
				}
				if failures--; failures >= 0 || r.Context().Err() != nil {
					return syscall.ECONNRESET
				}
				w.WriteHeader(http.StatusCreated)
			}
			return nil
		})
		wantError(t, n.open("registry.test", registry.Options{}).PutBlob(t.Context(), oci.NewBlob(types.OCILayer, make([]byte, 20))))
	})
}

func TestATagThatIsNeverStoredIsAnError(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		n := greeted(func(w http.ResponseWriter, r *http.Request) error {
			w.WriteHeader(map[string]int{http.MethodPut: 201, http.MethodGet: 404}[r.Method])
			return nil
		})
		_, err := n.open("registry.test", registry.Options{}).MoveTag(t.Context(), "1", nil, harness.Must(oci.ReadManifest(strings.NewReader(emptyIndex))))
		wantError(t, err, "cannot be read back")
	})
}

// The proxy goes silent once before an answer, once in an upload and once in a download.
func TestSilenceOfARealConnection(t *testing.T) {
	t.Parallel()
	proxy := harness.NewRegistry(t).Proxy(t)
	var head, upload, download, notes atomic.Int32
	proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		switch {
		case r.Method == http.MethodHead && head.Add(1) == 1:
		case r.Method == http.MethodPatch && upload.Add(1) == 1:
		case r.Method == http.MethodGet && strings.Contains(r.URL.Path, "/blobs/") && download.Add(1) == 1:
			_, _ = w.Write(make([]byte, 1<<20))
		default:
			next.ServeHTTP(w, r)
			return
		}
		<-t.Context().Done()
	})
	repo := registry.New(registry.Options{Patience: brief(time.Second), Notef: func(format string, args ...any) {
		if strings.Contains(fmt.Sprintf(format, args...), "silent for 1s") {
			notes.Add(1)
		}
	}}).Writer(oci.Location{Host: proxy.Host, Path: "app"})
	blob := oci.NewBlob(types.OCILayer, append(make([]byte, 8<<20), 1))
	wantError(t, repo.PutBlob(t.Context(), blob))
	wantError(t, registry.Blob(repo, blob.Descriptor).CopyTo(t.Context(), io.Discard))
	if notes.Load() < 3 {
		t.Errorf("%d silences were noted, want 3", notes.Load())
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

type brokenReader struct{}

func (brokenReader) Read([]byte) (int, error) { return 0, io.ErrUnexpectedEOF }

func TestADownloadSurvivesAnyBreaks(t *testing.T) {
	t.Parallel()
	patience := registry.DefaultPatience
	patience.FirstWait = time.Nanosecond
	rapid.Check(t, func(t *rapid.T) {
		content := rapid.StringN(1, 200, -1).Draw(t, "content")
		breaks := rapid.SliceOfN(rapid.IntRange(0, len(content)), 0, 8).Draw(t, "breaks")
		knowsRanges := rapid.Bool().Draw(t, "knowsRanges")
		transport := roundTripper(func(r *http.Request) (*http.Response, error) {
			resp, rest := &http.Response{StatusCode: http.StatusOK, Request: r}, content
			var offset int
			if _, err := fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-", &offset); err == nil && knowsRanges {
				resp.StatusCode, rest = http.StatusPartialContent, content[offset:]
			}
			body := io.Reader(strings.NewReader(rest))
			if len(breaks) > 0 && r.URL.Path != "/v2/" {
				body, breaks = io.MultiReader(io.LimitReader(body, int64(breaks[0])), brokenReader{}), breaks[1:]
			}
			resp.Body = io.NopCloser(body)
			return resp, nil
		})
		repo := registry.New(registry.Options{Transport: transport, Patience: patience}).Reader(oci.Location{Host: "registry.test", Path: "app"})
		var got strings.Builder
		if err := registry.Blob(repo, oci.NewBlob(types.OCILayer, []byte(content)).Descriptor).CopyTo(t.Context(), &got); err != nil || got.String() != content {
			t.Fatalf("got %q, %v", got.String(), err)
		}
	})
}
