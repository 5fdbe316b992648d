package registry

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/multimage-build/multimage/internal/oci"
)

// Limits on a list of tags or of referrers.
const (
	maxPages       = 1000
	maxListingSize = 16 << 20 // of all pages together
)

var nextPage = regexp.MustCompile(`<([^>]+)>;\s*rel="?next`)

// A listing is the transport for one list. It keeps the limits, which the library lacks.
type listing struct {
	repo        *remoteRepo
	onePage     bool
	pages, size int64
	next        *url.URL // nil after the last page
}

func (l *listing) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := l.repo.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	l.pages++
	l.size += resp.ContentLength
	refused := l.repo.explain(req.Context(), transport.CheckError(resp, http.StatusOK))
	switch {
	case resp.StatusCode == http.StatusNotFound && l.pages > 1:
		return nil, fmt.Errorf("page %d of the listing is missing", l.pages)
	case resp.StatusCode == http.StatusNotFound:
		return nil, fmt.Errorf("%w: %w", ErrAbsent, refused)
	case refused != nil:
		return nil, refused
	case l.pages > maxPages:
		return nil, fmt.Errorf("the listing has more than the limit of %d pages", maxPages)
	case l.size > maxListingSize:
		return nil, fmt.Errorf("the listing is larger than the limit of %d MiB", maxListingSize>>20)
	}
	// The library follows a link only with the scheme that it has guessed from the host's name.
	link := nextPage.FindStringSubmatch(resp.Header.Get("Link"))
	resp.Header.Del("Link")
	resp.Request, l.next = req, nil
	if link != nil && !l.onePage {
		l.next, err = req.URL.Parse(link[1])
		if err != nil {
			return nil, err
		}
		l.next.Scheme, l.next.Host = req.URL.Scheme, req.URL.Host
		resp.Header.Set("Link", "<"+l.next.String()+">")
	}
	return resp, nil
}

func (r *remoteRepo) Tags(ctx context.Context) ([]string, error) {
	tags, err := r.listTags(ctx)
	if err != nil && !errors.Is(err, ErrAbsent) {
		return nil, fmt.Errorf("listing the tags of %s: %w", r.at, err)
	}
	return tags, nil
}

// listTags leaves the size of a page to the registry.
func (r *remoteRepo) listTags(ctx context.Context) ([]string, error) {
	tags, err := remote.List(r.repository(), append(through(ctx, &listing{repo: r}), remote.WithPageSize(0))...)
	return tags, withoutURL(err)
}

// lacksTag wants proof: a list without the tag, or the word that there is no such repository.
// Those who may not read may be told that too, so it counts only if other manifests are not denied.
func (r *remoteRepo) lacksTag(ctx context.Context, tag string) bool {
	tags, err := r.listTags(ctx)
	if errors.Is(err, ErrAbsent) && refusedAs(err, transport.NameUnknownErrorCode) {
		_, err := r.manifest(ctx, markerIndex().Digest.String())
		return err == nil || errors.Is(err, ErrAbsent)
	}
	return err == nil && len(tags) > 0 && !slices.Contains(tags, tag)
}

// anyTag returns one of the tags, or "".
func (r *remoteRepo) anyTag(ctx context.Context) (string, error) {
	tags, err := remote.List(r.repository(), append(through(ctx, &listing{repo: r, onePage: true}), remote.WithPageSize(1))...)
	if errors.Is(err, ErrAbsent) {
		return "", nil
	}
	return cmp.Or(tags...), withoutURL(err)
}

// askReferrersAPI returns ErrAbsent if repo has no such API.
func askReferrersAPI(ctx context.Context, repo Repository, subject v1.Hash) (list []v1.Descriptor, _ error) {
	r, hosted := repo.(*remoteRepo)
	if !hosted {
		return nil, ErrAbsent
	}
	pages := &listing{repo: r}
	for {
		isFirst := pages.next == nil
		page, err := pages.nextReferrers(ctx, subject)
		list = append(list, page...)
		if len(list) > oci.MaxEntries {
			err = fmt.Errorf("there are more than the limit of %d", oci.MaxEntries)
		}
		switch {
		case isFirst && IsRefusal(err): // registries answer 400, 401 and more if they lack it; a true denial shows again at the tag
			return nil, ErrAbsent
		case err != nil:
			return nil, fmt.Errorf("listing the referrers of %s: %w", r.at.Name(subject.String()), err)
		case pages.next == nil:
			return list, nil
		}
	}
}

// nextReferrers reads one page. The library knows only of the first.
func (l *listing) nextReferrers(ctx context.Context, subject v1.Hash) ([]v1.Descriptor, error) {
	next := roundTripper(func(req *http.Request) (*http.Response, error) {
		req = req.Clone(req.Context())
		req.URL = cmp.Or(l.next, req.URL)
		resp, err := l.RoundTrip(req)
		if err != nil {
			return nil, err
		}
		if strings.HasPrefix(resp.Header.Get("Content-Type"), "text/html") {
			return nil, ErrAbsent // a web front end, which answers for any address
		}
		resp.Header.Set("Content-Type", string(types.OCIImageIndex)) // the library takes no other spelling
		return resp, nil
	})
	index, err := remote.Referrers(l.repo.repository().Digest(subject.String()), through(ctx, next)...)
	if err != nil {
		return nil, withoutURL(err)
	}
	raw, _ := index.RawManifest() // it is in memory
	page, err := oci.ReadManifest(bytes.NewReader(raw))
	if err != nil {
		return nil, err
	}
	return page.Manifests, nil
}
