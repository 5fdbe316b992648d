package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/multimage-build/multimage/internal/oci"
)

// ErrExposed means that content must stay out of a repository, since anybody could read it there.
var ErrExposed = errors.New("can be read by anybody")

// A visibility is what a repository shows to a request with no login.
type visibility int

const (
	unknown visibility = iota
	hidden             // refused, and it has no tag: most registries answer alike for private and for absent
	vacant             // not refused, and there is nothing to show
	private            // what it holds is not shown
	public
)

// WillPublish says that the user has agreed to publish the image whose
// repository this is. Only then may CheckBeside create it.
func (c *Client) WillPublish(image oci.Location) { c.publishing.Store(image, true) }

// CheckBeside returns nil if side may hold content of the image whose own repository is
// image: that is public, or side is private. Otherwise it fails, with ErrExposed if side is public.
//
// What a new repository will be shows only once it exists: Docker Hub makes it public
// unless the account says otherwise. So one that has no tag may be given a marker.
func (c *Client) CheckBeside(ctx context.Context, side, image oci.Location) error {
	if side.Dir != "" || image.Dir != "" || side == image {
		return nil
	}
	sideRepo, imageRepo := c.remote(side, pullAndPush), c.remote(image, pullOnly)
	if _, publishing := c.publishing.Load(image); publishing {
		imageRepo.actions = pullAndPush
	}
	var sideIs, imageIs visibility
	var sideErr, imageErr error
	for _, learn := range []func(*remoteRepo, context.Context) (visibility, error){(*remoteRepo).look, (*remoteRepo).settle} {
		var both sync.WaitGroup
		both.Go(func() { sideIs, sideErr = learn(sideRepo, ctx) })
		both.Go(func() { imageIs, imageErr = learn(imageRepo, ctx) })
		both.Wait()
		// With no token service, access goes by name, whether or not a repository exists.
		alike := side.Host == image.Host && !sideRepo.host.hasTokens() && sideIs == imageIs && sideIs != unknown
		if imageIs == public || sideIs == private || alike {
			return nil
		}
	}
	switch {
	case sideErr != nil:
		return fmt.Errorf("finding out whether %s is private: %w", side, sideErr)
	case imageErr != nil:
		return fmt.Errorf("%s %w, and %s may be private: %w", side, ErrExposed, image, imageErr)
	case imageIs == private:
		return fmt.Errorf("%s %w, and %s is private", side, ErrExposed, image)
	}
	return fmt.Errorf("%s %w, and %s is private or not published yet", side, ErrExposed, image)
}

// HasLogins reports whether a repository's registry asks anybody to log in. It is true if that is not known.
func (c *Client) HasLogins(ctx context.Context, at oci.Location) bool {
	if at.Dir != "" {
		return false
	}
	h := c.host(at.Host)
	return h.greet(ctx) != nil || h.challenge.Load() != nil
}

// CheckPrivate returns nil if nobody can read the repository with no login. It may give it a marker.
func (c *Client) CheckPrivate(ctx context.Context, at oci.Location) error {
	if at.Dir != "" {
		return nil
	}
	seen, err := c.remote(at, pullAndPush).settle(ctx)
	switch {
	case err != nil:
		return fmt.Errorf("finding out whether %s is private: %w", at, err)
	case seen == public:
		return fmt.Errorf("%s %w", at, ErrExposed)
	}
	return nil
}

// look asks, with no login, for a tag that we know to be there. If there is none and the
// registry has a token service, nothing but a marker can tell, so that is stored at once.
func (r *remoteRepo) look(ctx context.Context) (visibility, error) {
	return r.client.looked.Get(ctx, *r, func() (visibility, error) {
		if err := r.host.greet(ctx); err != nil {
			return unknown, err
		}
		stranger := r.stranger(ctx)
		tag, err := r.anyTag(ctx)
		switch {
		case err != nil && !IsRefusal(err):
			return unknown, err
		case err == nil && r.host.challenge.Load() == nil: // that was asked with no login
			return public, nil
		case tag == "" && r.host.hasTokens() && r.actions == pullAndPush:
			return r.mark(ctx)
		case tag == "":
			return r.ask(ctx, stranger, markerIndex().Digest.String())
		}
		seen, err := r.ask(ctx, stranger, tag)
		switch seen {
		case hidden:
			return private, nil
		case vacant: // it may deny that the tag exists, or the tag may just have gone
			return unknown, nil
		}
		return seen, err
	})
}

// settle is look, and then a marker if that leaves it open and r may be written. Such a repository is public or private.
func (r *remoteRepo) settle(ctx context.Context) (visibility, error) {
	seen, err := r.look(ctx)
	if err != nil || seen == private || seen == public || r.actions == pullOnly {
		return seen, err
	}
	return r.mark(ctx)
}

// mark stores a marker, by digest, and asks for that with no login.
func (r *remoteRepo) mark(ctx context.Context) (visibility, error) {
	return r.client.marked.Get(ctx, *r, func() (seen visibility, _ error) {
		marker := markerIndex()
		err := r.client.Upload(ctx, r, marker)
		if IsRefusal(err) {
			marker = markerImage()
			err = r.client.Upload(ctx, r, marker)
		}
		if err != nil {
			return unknown, err
		}
		err = r.host.retry(ctx, func() error {
			stranger := r.stranger(ctx)
			ours, err := r.ask(ctx, r, marker.Digest.String())
			if err != nil {
				return err
			}
			seen, err = r.ask(ctx, stranger, marker.Digest.String())
			if seen == vacant && ours == vacant { // that means private only once we have seen it ourselves
				return &passingError{error: fmt.Errorf("%s was accepted, but cannot be read back", r.at.Name(marker.Digest.String()))}
			}
			return err
		})
		switch {
		case err != nil:
			return unknown, err
		case seen == public:
			return public, nil
		}
		return private, nil
	})
}

// markerIndex holds nothing, is the same for everybody, and takes one request.
func markerIndex() *oci.Artifact {
	index, _ := oci.ReadManifest(strings.NewReader(`{"schemaVersion":2,"mediaType":"` + string(types.OCIImageIndex) + `","manifests":[]}`))
	return &oci.Artifact{Manifest: index}
}

// markerImage is for registries that refuse an empty index.
func markerImage() *oci.Artifact {
	layer := oci.NewBlob(types.OCIUncompressedLayer, make([]byte, 1024))
	config := fmt.Appendf(nil, `{"architecture":"unknown","os":"unknown","rootfs":{"type":"layers","diff_ids":[%q]}}`, layer.Digest)
	image, _ := oci.NewArtifact(oci.Body{}, oci.NewBlob(types.OCIConfigJSON, config), []oci.Blob{layer})
	return image
}

// ask gives public if a manifest is shown to who, and else vacant or hidden. It is a HEAD, which Docker Hub does not count as a pull.
func (r *remoteRepo) ask(ctx context.Context, who http.RoundTripper, key string) (visibility, error) {
	status, isPage := 0, false // the library fails an answer that lacks a header, where the status is enough
	_, err := remote.Head(r.reference(key), through(ctx, roundTripper(func(req *http.Request) (*http.Response, error) {
		resp, err := who.RoundTrip(req)
		if err == nil {
			status, isPage = resp.StatusCode, strings.HasPrefix(resp.Header.Get("Content-Type"), "text/html")
		}
		return resp, err
	}))...)
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden || status == http.StatusOK && isPage: // at which to log in
		return hidden, nil
	case status == http.StatusOK || status == http.StatusPreconditionFailed: // Harbor's policies apply after its access rules
		return public, nil
	case status == http.StatusNotFound:
		return vacant, nil
	}
	return unknown, r.explain(ctx, err)
}

// stranger returns the transport of somebody with no login, whose token is asked for now.
func (r *remoteRepo) stranger(ctx context.Context) http.RoundTripper {
	h := r.host
	token := sync.OnceValues(func() (string, error) { return h.logIn(ctx, grant{at: r.at, actions: pullOnly}, authn.AuthConfig{}) })
	if h.hasTokens() {
		r.client.background.Go(func() { _, _ = token() })
	}
	return roundTripper(func(req *http.Request) (*http.Response, error) {
		header, err := token()
		if err != nil && statusOf(err) == 0 { // GHCR and ACR refuse the token itself, and a stranger goes on without
			return nil, err
		}
		resp, err := (&http.Client{Transport: h}).Do(authorized(h.withScheme(req), header))
		return resp, withoutURL(err)
	})
}
