package registry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/multimage-build/multimage/internal/oci"
)

// A remoteRepo is a repository in a registry.
type remoteRepo struct {
	client  *Client
	host    *host
	at      oci.Location
	actions string // the rights that it asks for
}

func (r *remoteRepo) Location() oci.Location { return r.at }

func (r *remoteRepo) Lock(context.Context) (func(), error) { return func() {}, nil }

func isDigest(key string) bool { return strings.Contains(key, ":") }

func (r *remoteRepo) repository() name.Repository {
	registry, _ := name.NewRegistry(r.host.address) // oci's grammar is the stricter
	return registry.Repo(r.at.Path)
}

func (r *remoteRepo) reference(key string) name.Reference {
	if isDigest(key) {
		return r.repository().Digest(key)
	}
	return r.repository().Tag(key)
}

// ready returns next as a transport that the library takes to be logged in, and so adds nothing to.
func ready(next http.RoundTripper) http.RoundTripper {
	wrapper, _ := transport.FromToken(name.Registry{}, authn.Anonymous, next, &transport.Challenge{}, nil) // it fails only for bearer
	return wrapper
}

// through has the library send its requests through next, and never repeat one.
func through(ctx context.Context, next http.RoundTripper) []remote.Option {
	return []remote.Option{
		remote.WithContext(ctx),
		remote.WithTransport(ready(next)),
		remote.WithRetryBackoff(remote.Backoff{Steps: 1}),
		remote.WithRetryPredicate(func(error) bool { return false }),
	}
}

// statusOf returns the status in an error of the library, or 0. Above RoundTrip it
// is the repository's own: an error of the token service is a refusal by then.
func statusOf(err error) int {
	if said, ok := errors.AsType[*transport.Error](err); ok {
		return said.StatusCode
	}
	return 0
}

func (r *remoteRepo) Manifest(ctx context.Context, key string) (*oci.Manifest, error) {
	m, err := r.manifest(ctx, key)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", r.at.Name(key), err)
	}
	return m, nil
}

func (r *remoteRepo) manifest(ctx context.Context, key string) (*oci.Manifest, error) {
	got, err := remote.Get(r.reference(key), through(ctx, r)...)
	switch {
	case err == nil:
		return oci.ReadManifest(bytes.NewReader(got.Manifest))
	case statusOf(err) == http.StatusNotFound:
		return nil, ErrAbsent
	case statusOf(err) == http.StatusForbidden && !isDigest(key):
		if r.lacksTag(ctx, key) { // Artifactory answers so for a tag that it lacks
			return nil, ErrAbsent
		}
	}
	return nil, r.explain(ctx, err)
}

// claimedDigest returns what the registry says that a tag holds.
func (r *remoteRepo) claimedDigest(ctx context.Context, tag string) (v1.Hash, error) {
	desc, err := remote.Head(r.reference(tag), through(ctx, r)...)
	if err != nil {
		return v1.Hash{}, r.explain(ctx, err)
	}
	return desc.Digest, nil
}

func (r *remoteRepo) putManifest(ctx context.Context, key string, m *oci.Manifest) error {
	next := roundTripper(func(req *http.Request) (*http.Response, error) {
		if endpointOf(req) == referrersEndpoint { // or the library would list a referrer by itself, where Attach lists all at once
			return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody, Request: req}, nil
		}
		return r.RoundTrip(req)
	})
	return r.explain(ctx, remote.Put(r.reference(key), taggable{m}, through(ctx, next)...))
}

// A taggable gives the library a manifest's exact bytes.
type taggable struct{ m *oci.Manifest }

func (t taggable) RawManifest() ([]byte, error)        { return t.m.Raw, nil }
func (t taggable) MediaType() (types.MediaType, error) { return t.m.MediaType, nil }

func (r *remoteRepo) PutManifest(ctx context.Context, key string, m *oci.Manifest) error {
	err := r.host.retry(ctx, func() error { return r.putManifest(ctx, key, m) })
	if IsRefusal(err) && isDigest(key) {
		// A registry with immutable tags may refuse a manifest that it has.
		if _, missing := r.manifest(ctx, key); missing == nil {
			return nil
		}
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", r.at.Name(key), err)
	}
	return nil
}

func (r *remoteRepo) MoveTag(ctx context.Context, tag string, from, to *oci.Manifest) (*oci.Manifest, error) {
	var held *oci.Manifest
	err := r.writeTag(ctx, tag, from, to)
	if err == nil {
		held, err = r.readBack(ctx, tag, from, to)
	}
	if err != nil {
		return nil, fmt.Errorf("writing %s: %w", r.at.Tag(tag), err)
	}
	return held, nil
}

// writeTag looks at the tag before each attempt but the first, since the wait
// may have been a long one.
func (r *remoteRepo) writeTag(ctx context.Context, tag string, from, to *oci.Manifest) error {
	tried := false
	return r.host.retry(ctx, func() error {
		if tried {
			held, err := Identify(ctx, r, tag)
			if err != nil || sameManifest(held, to) {
				return err
			}
			if !sameManifest(held, from) {
				return ErrMoved
			}
		}
		tried = true
		return r.putManifest(ctx, tag, to)
	})
}

// readBack waits for a tag that was written to show a change.
func (r *remoteRepo) readBack(ctx context.Context, tag string, from, to *oci.Manifest) (held *oci.Manifest, err error) {
	err = r.host.retry(ctx, func() (err error) {
		held, err = Identify(ctx, r, tag)
		if err == nil && !sameManifest(held, to) && (held == nil || sameManifest(held, from)) {
			return &passingError{error: fmt.Errorf("%s was accepted, but cannot be read back", r.at.Tag(tag))}
		}
		return err
	})
	if IsWithheld(err) {
		return to, nil // its acceptance is all there is
	}
	return held, err
}

// sameManifest takes nil for an absent tag.
func sameManifest(a, b *oci.Manifest) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Digest == b.Digest
}
