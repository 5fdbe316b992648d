package registry

import (
	"context"

	"github.com/google/go-containerregistry/pkg/authn"

	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/store/login"
)

// A Route is what another program needs to reach a repository as we do.
type Route struct {
	Login        authn.AuthConfig // zero if there is none
	PlainHTTP    bool
	Certificates []string // the host's files: *.crt to trust, *.cert and *.key to present
}

// Route returns the way to push to a repository in a registry.
func (c *Client) Route(ctx context.Context, at oci.Location) (Route, error) {
	h := c.host(at.Host)
	if err := h.greet(ctx); err != nil {
		return Route{}, err
	}
	return Route{
		Login:        c.keychain.Find(ctx, at, login.Search{Ambient: true}).AuthConfig,
		PlainHTTP:    h.scheme == "http",
		Certificates: filesIn(c.options.CertDirs, at.Host),
	}, nil
}

// PullLogin returns the login with which we would read ref, in a registry.
func (c *Client) PullLogin(ctx context.Context, ref oci.Ref) login.Login {
	r := c.remote(ref.Repo, pullOnly)
	if c.keychain.HasAmbient(ref.Repo.Host) {
		_, _ = r.claimedDigest(ctx, ref.Key()) // a refusal shows that it is needed
	}
	return r.login(ctx)
}

// LoginSource says where the login for pushing to a repository comes from, or gives "". It starts no program.
func (c *Client) LoginSource(ctx context.Context, at oci.Location) string {
	return c.keychain.Source(ctx, at)
}

// AllowsPlain reports whether host may be reached without TLS.
func (c *Client) AllowsPlain(host string) bool { return c.options.allowsHTTP(host) }

// Redact removes from text every credential that this run has looked up.
func (c *Client) Redact(text string) string { return c.keychain.Redact(text) }
