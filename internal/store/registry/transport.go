package registry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"sync/atomic"
	"time"

	"github.com/multimage-build/multimage/internal/oci"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

const (
	blobsEndpoint     = "blobs"
	manifestsEndpoint = "manifests"
	referrersEndpoint = "referrers"
)

var apiPath = regexp.MustCompile(`^/v2/(.+)/(blobs|manifests|referrers|tags)/[^/]+$`)

// endpointOf says what a request asked for before any redirect, or gives "".
func endpointOf(req *http.Request) string {
	for req.Response != nil {
		req = req.Response.Request
	}
	if parts := apiPath.FindStringSubmatch(req.URL.Path); parts != nil {
		return parts[2]
	}
	return ""
}

// RoundTrip sits under every request, redirects and token requests included. It
// refuses plain HTTP where that is not allowed, and repeats a request that may
// pass. A PATCH or a PUT is left to its caller: an upload has to start over, and
// a tag must be looked at first.
func (h *host) RoundTrip(req *http.Request) (resp *http.Response, err error) {
	network := h.plain
	if req.URL.Scheme == "https" {
		network, err = h.secure()
		if err != nil {
			return nil, err
		}
	} else if !h.allowsHTTP(req.URL.Host) {
		return nil, plainHTTPError(req.URL.Host)
	}
	attempt := func() error {
		return h.requests.Do(req.Context(), func() (err error) {
			resp, err = h.exchange(req, network) //nolint:bodyclose // returned to the caller
			return err
		})
	}
	switch req.Method {
	case http.MethodPatch: // a blob has a limit of its own, and its source may need a turn at this one
		return h.exchange(req, network)
	case http.MethodPut:
		err = attempt()
	default:
		err = h.retry(req.Context(), attempt)
	}
	return resp, err
}

// exchange makes one attempt, and marks the failures that may pass. It reads every
// answer but a blob to its end, so that a broken one is such a failure too.
func (h *host) exchange(req *http.Request, network http.RoundTripper) (*http.Response, error) {
	resp, waited, err := h.watch(req, network)
	if err != nil {
		return nil, err
	}
	h.answered.Store(true)
	endpoint, succeeded := endpointOf(req), resp.StatusCode < http.StatusMultipleChoices
	if succeeded && endpoint == blobsEndpoint && req.Method == http.MethodGet {
		return resp, nil
	}
	defer resp.Body.Close()
	var body []byte
	switch {
	case !succeeded: // the status is the answer
		body, _ = io.ReadAll(io.LimitReader(resp.Body, 32<<10))
	case endpoint == manifestsEndpoint: // the library would take 100 MiB, and decode it
		body, err = oci.ReadManifestBytes(resp.Body)
	default:
		body, err = oci.ReadAtMost(resp.Body, maxListingSize, "the answer")
	}
	if err != nil {
		return nil, err
	}
	resp.Body, resp.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	if err := h.busy(req, resp); err != nil {
		err.idle = waited
		return nil, err
	}
	return resp, nil
}

// commitTimeKey gives a request's context the time that a registry may take, on
// top of Patience.Silence, once it has been sent everything.
type commitTimeKey struct{}

// watch sends req, and ends the exchange if it goes silent. It also returns how
// long the answer was waited for.
func (h *host) watch(req *http.Request, network http.RoundTripper) (_ *http.Response, waited time.Duration, err error) {
	content := req.Body
	if req.GetBody != nil && req.ContentLength > 0 { // an earlier attempt may have read some of it
		_ = content.Close()
		content, err = req.GetBody()
		if err != nil {
			return nil, 0, err
		}
	}
	silence := h.options.Patience.Silence
	commitTime, _ := req.Context().Value(commitTimeKey{}).(time.Duration)
	left := req.ContentLength
	allowance := func() time.Duration {
		if left > 0 {
			return silence
		}
		return silence + commitTime
	}
	ctx, cancel := context.WithCancelCause(req.Context())
	timer := time.AfterFunc(allowance(), func() { cancel(fmt.Errorf("silent for %v", silence)) })
	body := &watchedBody{ctx: ctx, timer: timer, silence: silence, cancel: cancel}
	body.moved.Store(new(time.Now()))

	req = req.Clone(ctx)
	req.Header.Set("User-Agent", "multimage")
	if left > 0 {
		req.Body = oci.Watched(content, func(n int) {
			body.moved.Store(new(time.Now()))
			left -= int64(n)
			timer.Reset(allowance())
		})
	}
	resp, err := network.RoundTrip(req)
	timer.Stop()
	if err != nil {
		defer cancel(nil)
		switch {
		case isTLSRefusal(err):
			return nil, 0, h.certificateError(req.URL.Host, err)
		case errors.Is(err, io.EOF):
			err = errors.New("the connection was closed")
		}
		return nil, 0, body.explain(err)
	}
	body.ReadCloser = resp.Body
	resp.Body = body
	return resp, time.Since(*body.moved.Load()), nil
}

// A watchedBody fails a read that gets nothing for too long.
type watchedBody struct {
	io.ReadCloser
	ctx     context.Context
	cancel  context.CancelCauseFunc
	timer   *time.Timer
	silence time.Duration
	moved   atomic.Pointer[time.Time] // when we last had no reason to wait
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.moved.Store(new(time.Now()))
	b.timer.Reset(b.silence)
	n, err := b.ReadCloser.Read(p)
	b.timer.Stop()
	if err != nil {
		err = b.explain(err)
	}
	return n, err
}

func (b *watchedBody) explain(err error) error {
	if b.ctx.Err() != nil && !errors.Is(err, io.EOF) {
		err = context.Cause(b.ctx)
	}
	return networkError(err, time.Since(*b.moved.Load()))
}

func (b *watchedBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}
