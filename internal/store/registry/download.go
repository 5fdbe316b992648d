package registry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

func (r *remoteRepo) HasBlob(ctx context.Context, desc v1.Descriptor) (bool, error) {
	layer, err := remote.Layer(r.repository().Digest(desc.Digest.String()), through(ctx, r)...)
	if err != nil {
		return false, err
	}
	has, err := partial.Exists(layer)
	return has, r.explain(ctx, err)
}

func (r *remoteRepo) OpenBlob(ctx context.Context, desc v1.Descriptor) (io.ReadCloser, error) {
	d := &download{repo: r, desc: desc}
	layer, err := remote.Layer(r.repository().Digest(desc.Digest.String()), through(ctx, d)...)
	if err != nil {
		return nil, err
	}
	content, err := layer.Compressed()
	switch {
	case statusOf(err) == http.StatusNotFound:
		return nil, d.explain(ErrAbsent)
	case err != nil:
		return nil, d.explain(r.explain(ctx, err))
	}
	return verified{content, d}, nil
}

// verified has the library compare the digest before the last bytes are handed
// on. By itself it does so only for those who read past the end.
type verified struct {
	io.ReadCloser
	download *download
}

func (v verified) Read(p []byte) (int, error) {
	d := v.download
	n, err := v.ReadCloser.Read(p)
	if err == nil && d.offset >= d.desc.Size {
		_, err = v.ReadCloser.Read(nil)
	}
	switch {
	case err == nil || err == io.EOF:
		return n, err
	case d.failure != nil:
		return 0, d.explain(d.failure)
	}
	return 0, fmt.Errorf("blob %s is damaged: its content does not match its digest and size", d.desc.Digest)
}

// A download is the transport for one blob, and the body of its answer. It carries on from where a broken connection left it.
type download struct {
	repo    *remoteRepo
	desc    v1.Descriptor
	request *http.Request
	body    io.ReadCloser // nil between connections
	offset  int64
	failure error
}

func (d *download) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := d.repo.RoundTrip(req)
	if err == nil && resp.StatusCode == http.StatusOK {
		d.request, d.body = req, resp.Body
		resp.Body, resp.ContentLength = d, max(0, d.desc.Size) // the library takes that much, and no more or less
	}
	return resp, err
}

func (d *download) Read(p []byte) (n int, err error) {
	err = d.repo.host.retry(d.request.Context(), func() (err error) {
		if d.body == nil {
			if err := d.resume(); err != nil {
				return err
			}
		}
		n, err = d.body.Read(p)
		d.offset += int64(n)
		if n > 0 {
			return nil // an error will come again with the next read
		}
		if err != nil {
			_ = d.Close()
		}
		return err
	})
	if !errors.Is(err, io.EOF) {
		d.failure = err
	}
	return n, err
}

func (d *download) resume() error {
	req := d.request.Clone(d.request.Context())
	req.Header.Set("Range", fmt.Sprintf("bytes=%d-", d.offset))
	resp, err := d.repo.RoundTrip(req) //nolint:bodyclose // Close does
	if err != nil {
		return err
	}
	d.body = resp.Body
	if resp.StatusCode == http.StatusOK { // the whole blob, whatever was asked
		_, err = io.CopyN(io.Discard, d.body, d.offset)
	} else {
		err = d.repo.explain(req.Context(), transport.CheckError(resp, http.StatusPartialContent))
	}
	if err != nil {
		_ = d.Close()
	}
	return err
}

func (d *download) explain(err error) error {
	return fmt.Errorf("downloading %s: %w", d.repo.at.Name(d.desc.Digest.String()), err)
}

func (d *download) Close() error {
	body := d.body
	d.body = nil
	if body == nil {
		return nil
	}
	return body.Close()
}
