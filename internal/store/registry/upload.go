package registry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/multimage-build/multimage/internal/oci"
)

// A blob this small costs round trips, not bandwidth.
const smallBlob = 256 << 10

// A registry checks a large blob before it answers, at no less than this rate.
const commitBytesPerSecond = 10 << 20

// holderOf returns the one repository of at's host that a blob is sent to: the first to ask. The others mount it from there.
func (c *Client) holderOf(blob v1.Hash, at oci.Location) oci.Location {
	first, _ := c.holders.LoadOrStore(at.Host+"@"+blob.String(), at)
	return first.(oci.Location)
}

// WillUpload says that a is about to be uploaded to at, so that other repositories mount its blobs from there.
func (c *Client) WillUpload(at oci.Location, a *oci.Artifact) {
	for _, blob := range a.Blobs {
		c.holderOf(blob.Digest, at)
	}
	for _, child := range a.Children {
		c.WillUpload(at, child)
	}
}

// PutBlob starts over after a failure.
func (r *remoteRepo) PutBlob(ctx context.Context, blob oci.Blob) error {
	u := &upload{repo: r, blob: blob, holder: r.client.holderOf(blob.Digest, r.at)}
	from := u.holder
	if from == r.at {
		from = blob.Origin
	}
	layer, _ := partial.CompressedToLayer(u) // it cannot fail
	if from.Host == r.at.Host && from != r.at {
		// With no registry in the name, the library adds no origin parameter, which Docker Hub may refuse.
		layer = &remote.MountableLayer{Layer: layer, Reference: name.Registry{}.Repo(from.Path).Digest(blob.Digest.String())}
	}
	options := append(through(ctx, u), remote.WithNondistributable)
	err := r.host.retry(ctx, func() error { return r.explain(ctx, remote.WriteLayer(r.repository(), layer, options...)) })
	if err != nil {
		return fmt.Errorf("uploading to %s: %w", r.at, err)
	}
	return nil
}

// An upload is a blob as the library takes it, and the transport for the requests about it.
type upload struct {
	repo   *remoteRepo
	blob   oci.Blob
	holder oci.Location
	gaveUp error
}

func (u *upload) Digest() (v1.Hash, error)            { return u.blob.Digest, nil }
func (u *upload) Size() (int64, error)                { return u.blob.Size, nil }
func (u *upload) MediaType() (types.MediaType, error) { return u.blob.MediaType, nil }

// Compressed opens nothing, or every upload that waits for its turn would hold a file. send does.
func (u *upload) Compressed() (io.ReadCloser, error) { return http.NoBody, nil }

func (u *upload) RoundTrip(req *http.Request) (*http.Response, error) {
	commitTime := time.Duration(u.blob.Size/commitBytesPerSecond) * time.Second
	committing := req.WithContext(context.WithValue(req.Context(), commitTimeKey{}, commitTime))
	switch req.Method {
	case http.MethodPost:
		return u.begin(req)
	case http.MethodPatch:
		return u.send(committing)
	case http.MethodPut:
		return u.repo.RoundTrip(committing)
	}
	return u.repo.RoundTrip(req)
}

// begin holds a mount back until there is something to mount, and gets its token meanwhile.
func (u *upload) begin(req *http.Request) (*http.Response, error) {
	if u.gaveUp != nil { // the library follows any failed mount with an upload, which would take as long again
		return nil, u.gaveUp
	}
	if u.holder != u.repo.at { // if either fails, so does the mount, and an upload follows
		ctx, client := req.Context(), u.repo.client
		_, _ = u.repo.authorization(ctx, u.repo.grantFor(req))
		_ = client.uploadBlob(ctx, client.Writer(u.holder), u.blob)
	}
	resp, err := u.repo.RoundTrip(req)
	if errors.Is(err, errGaveUp) {
		u.gaveUp = err
	}
	return resp, err
}

func (u *upload) send(req *http.Request) (resp *http.Response, err error) {
	req.GetBody = func() (io.ReadCloser, error) {
		source, err := u.blob.Open(req.Context())
		return sourceReader{source}, err
	}
	turns := u.repo.host.largeUploads
	if u.blob.Size <= smallBlob {
		turns = u.repo.host.smallUploads
	}
	err = turns.Do(req.Context(), func() (err error) {
		resp, err = u.repo.RoundTrip(req) //nolint:bodyclose // returned to the caller
		return err
	})
	return resp, err
}

type sourceReader struct{ io.ReadCloser }

func (s sourceReader) Read(p []byte) (int, error) {
	n, err := s.ReadCloser.Read(p)
	if err != nil && err != io.EOF {
		err = &sourceError{err}
	}
	return n, err
}

// CheckPush opens an upload. A token proves nothing, since token services quietly grant less than was asked for.
func (r *remoteRepo) CheckPush(ctx context.Context) error {
	// The library takes no context here, and closes the upload in the background.
	closing, closed := context.WithCancel(context.WithoutCancel(ctx))
	next := roundTripper(func(req *http.Request) (*http.Response, error) {
		if req.Method != http.MethodDelete {
			return r.RoundTrip(req.WithContext(ctx))
		}
		defer closed()
		return r.RoundTrip(req.WithContext(closing))
	})
	if err := remote.CheckPushPermission(r.reference("any"), authn.NewMultiKeychain(), ready(next)); err != nil {
		closed()
		return fmt.Errorf("cannot push to %s: %w", r.at, r.explain(ctx, err))
	}
	r.client.background.Go(func() { // a courtesy: registries expire uploads anyway
		defer time.AfterFunc(time.Second, closed).Stop()
		<-closing.Done()
	})
	return nil
}
