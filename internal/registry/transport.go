package registry

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/oci"
)

// A guard sits under every request, redirects and token requests included. It
// refuses plain HTTP where that is not allowed, ends exchanges that go silent,
// and marks the failures that may pass.
type guard struct {
	host *host
	next http.RoundTripper
}

// A registry checks a large blob before it answers, at no less than this rate.
const commitBytesPerSecond = 10 << 20

func (g guard) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Scheme != "https" && !g.host.options.allowsHTTP(req.URL.Host) {
		return nil, plainHTTPError(req.URL.Host)
	}
	silence := g.host.options.Patience.Silence
	ctx, cancel := context.WithCancelCause(req.Context())
	timer := time.AfterFunc(silence, func() { cancel(fmt.Errorf("silent for %v", silence)) })
	body := &watchedBody{ctx: ctx, timer: timer, silence: silence, cancel: cancel}

	req = req.Clone(ctx)
	req.Header.Set("User-Agent", "multimage")
	if req.Body != nil && req.Body != http.NoBody {
		left := req.ContentLength
		req.Body = oci.Watched(req.Body, func(n int) {
			if left -= int64(n); left > 0 {
				timer.Reset(silence)
			} else {
				timer.Reset(silence + time.Duration(req.ContentLength/commitBytesPerSecond)*time.Second)
			}
		})
	}
	resp, err := g.next.RoundTrip(req)
	timer.Stop()
	if err != nil {
		defer cancel(nil)
		if errors.Is(err, io.EOF) {
			err = errors.New("the connection was closed")
		}
		return nil, body.explain(err)
	}
	g.host.answered.Store(true)
	body.ReadCloser, resp.Body = resp.Body, body
	if err := busy(resp, time.Now()); err != nil {
		discard(resp)
		return nil, err
	}
	return resp, nil
}

// A watchedBody fails a read that gets nothing for too long.
type watchedBody struct {
	io.ReadCloser
	ctx     context.Context
	cancel  context.CancelCauseFunc
	timer   *time.Timer
	silence time.Duration
}

func (b *watchedBody) Read(p []byte) (int, error) {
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
	return networkError(err)
}

func (b *watchedBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}

// discard reads a short body to its end, which lets the connection be reused.
func discard(resp *http.Response) {
	_, _ = io.CopyN(io.Discard, resp.Body, 64<<10)
	_ = resp.Body.Close()
}

func (o Options) allowsHTTP(host string) bool {
	name := oci.Hostname(host)
	ip, err := netip.ParseAddr(name)
	return name == "localhost" || err == nil && ip.IsLoopback() || slices.Contains(o.Insecure, host) || slices.Contains(o.Insecure, name)
}

func plainHTTPError(host string) error {
	return fault.Failed.Errorf("%s would be reached over plain HTTP, where anyone on the way can read credentials and change images", host).
		Hintf("give it TLS, or accept that with INSECURE_REGISTRIES=%s", host)
}

func speaksPlainHTTP(err error) bool {
	_, ok := errors.AsType[tls.RecordHeaderError](err)
	return ok || errors.Is(err, http.ErrSchemeMismatch)
}

// isTLSRefusal reports whether one side did not accept the other's certificate.
func isTLSRefusal(err error) bool {
	_, ours := errors.AsType[*tls.CertificateVerificationError](err)
	op, theirs := errors.AsType[*net.OpError](err)
	return ours || theirs && op.Op == "remote error" && strings.Contains(op.Err.Error(), "certificate")
}

// newTransport trusts the system's certificates, and those that Docker and
// Podman keep for the host: *.crt to trust, *.cert and *.key to present.
func newTransport(host string, certDirs []string) (http.RoundTripper, error) {
	settings := &tls.Config{MinVersion: tls.VersionTLS12}
	for _, dir := range certDirs {
		entries, _ := os.ReadDir(filepath.Join(dir, host))
		for _, entry := range entries {
			path := filepath.Join(dir, host, entry.Name())
			if err := addCertificate(settings, path); err != nil {
				return nil, fault.Usage.Errorf("%s: %w", path, err).Hintf("it must be a readable PEM file")
			}
		}
	}
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		TLSClientConfig:     settings,
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 10 * time.Second, PingTimeout: 5 * time.Second},
		MaxIdleConnsPerHost: maxRequests,
		IdleConnTimeout:     90 * time.Second,
		WriteBufferSize:     64 << 10,
		DisableCompression:  true,
	}, nil
}

func addCertificate(settings *tls.Config, path string) error {
	switch filepath.Ext(path) {
	case ".crt":
		pem, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if settings.RootCAs == nil {
			if settings.RootCAs, err = x509.SystemCertPool(); err != nil {
				return err
			}
		}
		if !settings.RootCAs.AppendCertsFromPEM(pem) {
			return errors.New("it holds no certificate")
		}
	case ".cert":
		pair, err := tls.LoadX509KeyPair(path, strings.TrimSuffix(path, ".cert")+".key")
		settings.Certificates = append(settings.Certificates, pair)
		return err
	}
	return nil
}
