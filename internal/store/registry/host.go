package registry

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/store/login"
	"github.com/multimage-build/multimage/internal/sys/parallel"
)

// How much is asked of one host at once.
const (
	maxRequests     = 32
	maxSmallUploads = 32
	maxLargeUploads = 8
)

// A host is one registry, as this run has come to know it.
type host struct {
	name      string
	address   string // of its API
	options   Options
	keychain  *login.Keychain
	plain     http.RoundTripper
	secure    func() (http.RoundTripper, error) // reading the certificates takes time
	greeting  parallel.Memo[struct{}, struct{}]
	scheme    string // once it has been greeted
	answered  atomic.Bool
	challenge atomic.Pointer[transport.Challenge] // its first; nil while it has asked for no login
	grants    parallel.Memo[grant, string]        // Authorization headers

	requests, smallUploads, largeUploads parallel.Limit
}

func (c *Client) host(name string) *host {
	if known, ok := c.hosts.Load(name); ok {
		return known.(*host)
	}
	h := &host{
		name:     name,
		address:  name,
		options:  c.options,
		keychain: c.keychain,
		plain:    c.options.newTransport(nil),
		secure: sync.OnceValues(func() (http.RoundTripper, error) {
			if c.options.Transport != nil {
				return c.options.Transport, nil
			}
			settings, err := c.options.tlsSettings(name)
			return c.options.newTransport(settings), err
		}),
		requests:     parallel.NewLimit(maxRequests),
		smallUploads: parallel.NewLimit(maxSmallUploads),
		largeUploads: parallel.NewLimit(maxLargeUploads),
	}
	if name == oci.DockerHub {
		h.address = "registry-1.docker.io"
	}
	first, _ := c.hosts.LoadOrStore(name, h)
	return first.(*host)
}

var usualPorts = map[string]string{"https": "443", "http": "80"}

func (h *host) owns(u *url.URL) bool {
	usual := ":" + usualPorts[u.Scheme]
	return u.Scheme == h.scheme && strings.EqualFold(strings.TrimSuffix(u.Host, usual), strings.TrimSuffix(h.address, usual))
}

// withScheme gives a request to h the scheme that greet has settled. The library guesses one
// from the name, and a registry behind a proxy for TLS may give its own address with http.
func (h *host) withScheme(req *http.Request) *http.Request {
	req = req.Clone(req.Context())
	if req.URL.Host == h.address {
		req.URL.Scheme = h.scheme
	}
	return req
}

// greet makes first contact, once: it settles the scheme, and learns the challenge.
func (h *host) greet(ctx context.Context) error {
	_, err := h.greeting.Get(ctx, struct{}{}, func() (none struct{}, _ error) {
		return none, h.retry(ctx, func() error {
			scheme, challenge, err := h.trySchemes(ctx)
			h.scheme = scheme
			h.challenge.Store(challenge)
			return err
		})
	})
	return err
}

// trySchemes takes plain HTTP only where it is allowed and there is no TLS at all. Left
// to choose, the library also takes it after a bad certificate, and for any private address.
func (h *host) trySchemes(ctx context.Context) (scheme string, _ *transport.Challenge, _ error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if h.allowsHTTP(h.name) {
		plain := sync.OnceValues(func() (*transport.Challenge, error) { return h.ping(ctx, "http", h.plain) })
		go plain() //nolint:errcheck // its result is read below
		_, err := h.ping(ctx, "https", h.plain)
		if lacksTLS(err) {
			challenge, err := plain()
			return "http", challenge, err
		} else if err != nil && !isTLSRefusal(err) {
			return "", nil, err
		}
	}
	secure, err := h.secure()
	if err != nil {
		return "", nil, err
	}
	challenge, err := h.ping(ctx, "https", secure)
	if speaksPlainHTTP(err) {
		err = plainHTTPError(h.name)
	}
	return "https", challenge, err
}

func (h *host) ping(ctx context.Context, scheme string, network http.RoundTripper) (*transport.Challenge, error) {
	return challengeFrom(ctx, func(req *http.Request) (*http.Response, error) {
		req = req.Clone(ctx)
		req.URL.Scheme, req.URL.Host = scheme, h.address
		return h.exchange(req, network)
	})
}

func lacksTLS(err error) bool {
	op, isNetwork := errors.AsType[*net.OpError](err)
	_, noTunnel := errors.AsType[*tunnelError](err)
	return speaksPlainHTTP(err) || noTunnel || isNetwork && op.Op == "dial"
}

func speaksPlainHTTP(err error) bool {
	_, ok := errors.AsType[tls.RecordHeaderError](err)
	return ok
}

func (o Options) allowsHTTP(host string) bool { return isLoopback(host) || o.namesInsecure(host) }

func (o Options) namesInsecure(host string) bool {
	return slices.Contains(o.Insecure, host) || slices.Contains(o.Insecure, oci.Hostname(host))
}

// allowsHTTP reports whether h, or a host that it sends us to, may be reached
// without TLS. A registry elsewhere cannot send us to this machine's own ports.
func (h *host) allowsHTTP(target string) bool {
	return isLoopback(target) && isLoopback(h.name) || h.options.namesInsecure(target)
}

func isLoopback(host string) bool {
	name := oci.Hostname(host)
	ip, err := netip.ParseAddr(name)
	return name == "localhost" || err == nil && ip.IsLoopback()
}

func plainHTTPError(host string) error {
	return fault.Failed.Errorf("%s would be reached over plain HTTP, where anyone on the way can read credentials and change images", host).
		Hintf("give it TLS, or accept that with INSECURE_REGISTRIES=%s", host)
}
