package registry

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/store/login"
)

// RoundTrip follows redirects. The library would refuse blob storage at a private
// address, there or as the address of an upload, and never gives another host its login.
func (r *remoteRepo) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := r.host.greet(req.Context()); err != nil {
		return nil, err
	}
	client := http.Client{Transport: roundTripper(func(req *http.Request) (*http.Response, error) {
		if r.host.owns(req.URL) {
			return r.sendWithLogin(req)
		}
		return r.sendElsewhere(req)
	})}
	resp, err := client.Do(r.host.withScheme(req))
	if err != nil {
		return nil, withoutURL(err)
	}
	if next, err := resp.Location(); err == nil { // the library takes any address on the host that has answered
		resp.Header.Set("Location", next.String())
		resp.Request = &http.Request{Method: req.Method, URL: next}
	}
	return resp, nil
}

// sendElsewhere keeps the registry's login from another host. If that is a
// registry too and asks, it gets its own.
func (r *remoteRepo) sendElsewhere(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	resp, err := r.host.RoundTrip(req)
	if challengeIn(ctx, resp) == nil {
		return resp, err
	}
	path := r.at.Path
	if parts := apiPath.FindStringSubmatch(req.URL.Path); parts != nil {
		path = parts[1]
	}
	_ = resp.Body.Close()
	at, err := oci.ParseLocation(req.URL.Host + "/" + path)
	if err != nil {
		return nil, err
	}
	other := r.client.remote(at, pullOnly)
	if err := other.host.greet(ctx); err != nil {
		return nil, err
	}
	resp, err = other.sendWithLogin(req)
	if err == nil && resp.StatusCode == http.StatusUnauthorized {
		defer resp.Body.Close()
		return nil, other.explain(ctx, transport.CheckError(resp))
	}
	return resp, err
}

// sendWithLogin answers a refusal with a new token, and a second one with a new login.
func (r *remoteRepo) sendWithLogin(req *http.Request) (*http.Response, error) {
	ctx, h, wanted := req.Context(), r.host, r.grantFor(req)
	lacksLogin := !wanted.ambient && r.client.keychain.HasAmbient(r.at.Host)
	send := func() (resp *http.Response, refused bool, _ error) {
		header, err := r.authorization(ctx, wanted)
		hasGrant := err == nil
		if hasGrant {
			resp, err = h.RoundTrip(authorized(req, header))
		}
		status := statusOf(err)
		if err == nil {
			status = resp.StatusCode
		}
		refused = status == http.StatusUnauthorized || status == http.StatusForbidden && lacksLogin
		if refused || !hasGrant {
			h.grants.Forget(wanted)
		}
		if asked := challengeIn(ctx, resp); asked != nil {
			h.challenge.CompareAndSwap(nil, asked)
			wanted.askedScope = asked.Parameters["scope"]
		}
		return resp, refused, err
	}
	resp, refused, err := send() // a refusal is in memory, and needs no closing
	if refused && err == nil && !lacksLogin && h.hasTokens() {
		resp, refused, err = send()
	}
	if refused {
		r.client.keychain.Find(ctx, r.at, login.Search{Ambient: wanted.ambient, Renew: true})
		if lacksLogin {
			r.client.needLogin.Store(r.at, true)
			wanted.ambient = true
		}
		resp, _, err = send()
	}
	return resp, r.explain(ctx, err)
}

func (r *remoteRepo) grantFor(req *http.Request) grant {
	return grant{at: r.at, actions: r.actions, mountFrom: req.URL.Query().Get("from"), ambient: r.takesAmbient()}
}

// authorization returns the header for a grant. It gives nobody a login unasked.
func (r *remoteRepo) authorization(ctx context.Context, wanted grant) (string, error) {
	if r.host.challenge.Load() == nil {
		return "", nil
	}
	return r.host.grants.Get(ctx, wanted, func() (string, error) {
		found := r.client.keychain.Find(ctx, r.at, login.Search{Ambient: wanted.ambient})
		if ctx.Err() != nil {
			return "", context.Cause(ctx)
		}
		return r.host.logIn(ctx, wanted, found.AuthConfig)
	})
}

func authorized(req *http.Request, header string) *http.Request {
	req = req.Clone(req.Context())
	if header != "" {
		req.Header.Set("Authorization", header)
	}
	return req
}

// takesAmbient keeps a reader from an ambient login until it has been refused. So
// a public base starts no cloud's CLI, and works with a token that has run out.
func (r *remoteRepo) takesAmbient() bool {
	_, refused := r.client.needLogin.Load(r.at)
	return refused || r.actions != pullOnly
}

func (r *remoteRepo) login(ctx context.Context) login.Login {
	return r.client.keychain.Find(ctx, r.at, login.Search{Ambient: r.takesAmbient()})
}

// withoutURL drops the address from a client's error. That of an upload or of
// blob storage carries a signature.
func withoutURL(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}
