package registry

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/oci"
)

// challengeFrom has the library ping, and returns how the answer says to log in, or nil. Given no
// registry, it tries only one scheme. It sees no redirect, since another host's challenge is not this one's.
func challengeFrom(ctx context.Context, send roundTripper) (*transport.Challenge, error) {
	var failure error // an http.Client would reword it
	challenge, err := transport.Ping(ctx, name.Registry{}, roundTripper(func(req *http.Request) (*http.Response, error) {
		resp, err := send(req)
		if err != nil {
			failure = err
			return nil, err
		}
		if resp.StatusCode != http.StatusUnauthorized {
			return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
		}
		return &http.Response{StatusCode: resp.StatusCode, Header: resp.Header, Body: http.NoBody}, nil
	}))
	if err != nil || challenge.Scheme != "bearer" && challenge.Scheme != "basic" {
		return nil, cmp.Or(failure, err)
	}
	return challenge, nil
}

// challengeIn is challengeFrom for an answer that has come already, or nil.
func challengeIn(ctx context.Context, resp *http.Response) *transport.Challenge {
	if resp == nil || resp.StatusCode != http.StatusUnauthorized {
		return nil
	}
	challenge, _ := challengeFrom(ctx, func(*http.Request) (*http.Response, error) { return resp, nil })
	return challenge
}

func (h *host) hasTokens() bool {
	challenge := h.challenge.Load()
	return challenge != nil && challenge.Scheme == "bearer"
}

// A grant is what a token is good for.
type grant struct {
	at         oci.Location
	actions    string
	mountFrom  string
	askedScope string // by a refusal, such as ACR's metadata_read
	ambient    bool
}

func (g grant) scopes() []string {
	scopes := []string{"repository:" + g.at.Path + ":" + g.actions}
	if g.mountFrom != "" {
		scopes = append(scopes, "repository:"+g.mountFrom+":"+pullOnly)
	}
	if g.askedScope != "" && !slices.Contains(scopes, g.askedScope) {
		return append([]string{g.askedScope}, scopes...) // some registries read only the first
	}
	return scopes
}

// logIn returns the Authorization header for a login, which may be empty.
func (h *host) logIn(ctx context.Context, wanted grant, login authn.AuthConfig) (string, error) {
	basic := ""
	if login.Password != "" {
		basic = base64.StdEncoding.EncodeToString([]byte(login.Username + ":" + login.Password))
		h.keychain.KeepSecret(basic)
	}
	switch {
	case login.RegistryToken != "":
		return "Bearer " + login.RegistryToken, nil
	case !h.hasTokens() && basic != "":
		return "Basic " + basic, nil
	case !h.hasTokens():
		return "", nil
	}
	challenge, trusted := *h.challenge.Load(), h.address
	challenge.Insecure = h.scheme == "http"
	// The library takes a token service at a private address only on the registry's own port. GitLab has it on another.
	if realm, err := url.Parse(challenge.Parameters["realm"]); err == nil && realm.Hostname() == oci.Hostname(h.address) {
		trusted = realm.Host
	}
	registry, _ := name.NewRegistry(trusted)
	answer, err := transport.Exchange(ctx, registry, authn.FromConfig(login), h, wanted.scopes(), &challenge)
	if err != nil {
		return "", tokenError(h, err)
	}
	token := cmp.Or(answer.AccessToken, answer.Token)
	h.keychain.KeepSecret(token)
	return "Bearer " + token, nil
}

// tokenError goes by the library's wording, since these errors have no types.
func tokenError(h *host, err error) error {
	failed := func(err error) *fault.Error { return fault.Failed.Errorf("the token service of %s: %w", h.name, err) }
	_, notJSON := errors.AsType[*json.SyntaxError](err)
	switch said := err.Error(); {
	case notJSON || strings.HasPrefix(said, "no token in"): // it goes on to repeat the answer, secrets and all
		return failed(errors.New("its answer holds no token")).Hintf("log in again, and check the registry's status")
	case strings.HasPrefix(said, "invalid realm"):
		return failed(err).
			Hintf("have the registry give its token service by a name, not a private address, and with TLS if it has TLS itself")
	}
	if _, ok := errors.AsType[*url.Error](err); ok {
		return failed(withoutURL(err))
	}
	return err
}
