package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/multimage-build/multimage/internal/oci"
)

// A remote is a repository in a registry.
type remote struct {
	client  *Client
	at      oci.Location
	actions string // the rights that it asks for
}

// A tag answers 404 if its type is not accepted, so all of them are.
var acceptManifests = http.Header{"Accept": {strings.Join([]string{
	string(types.OCIImageIndex), string(types.OCIManifestSchema1),
	string(types.DockerManifestList), string(types.DockerManifestSchema2),
}, ", ")}}

func (r *remote) Location() oci.Location { return r.at }

func (r *remote) Lock(context.Context) (func(), error) { return func() {}, nil }

// describe names key in the repository at, for an error.
func describe(at oci.Location, key string) string {
	if strings.Contains(key, ":") {
		return at.String() + "@" + key
	}
	return at.Tag(key).String()
}

// get reads a document. It returns ErrAbsent for a 404 from that very address,
// and never for one from the token service.
func (r *remote) get(ctx context.Context, path string, header http.Header, read func(*http.Response) error) error {
	return r.do(ctx, func(h *host) error {
		resp, err := r.send(ctx, h, request{method: http.MethodGet, path: path, header: header, expect: []int{http.StatusOK, http.StatusNotFound}})
		if err != nil {
			return err
		}
		if resp.StatusCode == http.StatusNotFound {
			discard(resp)
			return ErrAbsent
		}
		defer resp.Body.Close()
		return read(resp)
	})
}

func (r *remote) Manifest(ctx context.Context, key string) (m *oci.Manifest, err error) {
	err = r.get(ctx, "manifests/"+key, acceptManifests, func(resp *http.Response) (err error) {
		m, err = readManifest(resp.Body, key)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", describe(r.at, key), err)
	}
	return m, nil
}

// readManifest hashes what it reads; a digest in a header is only a claim.
func readManifest(body io.Reader, key string) (*oci.Manifest, error) {
	m, err := oci.ReadManifest(body)
	if err == nil && strings.Contains(key, ":") && m.Digest.String() != key {
		return nil, fmt.Errorf("the manifest is damaged: its digest is %s", m.Digest)
	}
	return m, err
}

func (r *remote) PutManifest(ctx context.Context, key string, m *oci.Manifest) error {
	body := oci.NewBlob(m.MediaType, m.Raw)
	err := r.do(ctx, func(h *host) error {
		return h.requests.Do(ctx, func() error {
			_, _, err := r.call(ctx, h, request{
				method: http.MethodPut, path: "manifests/" + key, body: &body,
				header: http.Header{"Content-Type": {string(m.MediaType)}},
				expect: []int{http.StatusCreated, http.StatusOK, http.StatusAccepted},
			})
			return err
		})
	})
	if _, refused := errors.AsType[*Refusal](err); refused && key == m.Digest.String() {
		// A registry with immutable tags may refuse a manifest that it has.
		if _, missing := r.Manifest(ctx, key); missing == nil {
			return nil
		}
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", describe(r.at, key), err)
	}
	return nil
}

const maxPages = 1000

var nextPage = regexp.MustCompile(`<([^>]+)>;\s*rel="?next`)

// pages calls read with each page of a listing.
func (r *remote) pages(ctx context.Context, path string, read func(io.Reader) error) error {
	for range maxPages {
		var next []string
		err := r.get(ctx, path, nil, func(resp *http.Response) error {
			next = nextPage.FindStringSubmatch(resp.Header.Get("Link"))
			return read(resp.Body)
		})
		if err != nil || next == nil {
			return err
		}
		path = next[1]
	}
	return fmt.Errorf("a listing of %s has more than the limit of %d pages", r.at, maxPages)
}

func (r *remote) Tags(ctx context.Context) (tags []string, err error) {
	err = r.pages(ctx, "tags/list", func(body io.Reader) error {
		var page struct{ Tags []string }
		data, err := oci.ReadAtMost(body, oci.MaxConfigSize, "the list of tags")
		if err == nil {
			err = json.Unmarshal(data, &page)
		}
		tags = append(tags, page.Tags...)
		return err
	})
	if err != nil && !errors.Is(err, ErrAbsent) {
		return nil, fmt.Errorf("listing the tags of %s: %w", r.at, err)
	}
	return tags, nil
}

func (r *remote) referrers(ctx context.Context, subject v1.Hash) (list []v1.Descriptor, err error) {
	err = r.pages(ctx, "referrers/"+subject.String(), func(body io.Reader) error {
		page, err := oci.ReadManifest(body)
		if err == nil {
			list = append(list, page.Manifests...)
		}
		return err
	})
	if refusal, ok := errors.AsType[*Refusal](err); ok && !refusal.Denied() {
		return nil, ErrAbsent // some answer 400 or 405 for an API that they lack
	}
	return list, err
}
