// Package registry reads and writes repositories, in registries and on disk,
// through one interface. It owns retries, and which login goes where.
//
// go-containerregistry speaks the protocol, with its own retries off: they ignore
// Retry-After and cannot be cancelled. A request passes through, in this order:
//
//	remote                       the library, which makes the request and reads the answer
//	upload, download, listing    what it lacks there: turns, resuming, limits
//	remoteRepo                   redirects, which login goes to which host, and tokens from the library
//	host                         the plain-HTTP rule, retries and silence
package registry

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/store/layout"
	"github.com/multimage-build/multimage/internal/store/login"
	"github.com/multimage-build/multimage/internal/sys/parallel"
	"github.com/multimage-build/multimage/internal/sys/paths"
)

// ErrAbsent means that a repository has said that it holds no such thing. No
// other failure may be taken for that.
var ErrAbsent = layout.ErrAbsent

// ErrMoved means that somebody else wrote a tag while we waited to.
var ErrMoved = errors.New("the tag has changed")

// A Repository holds manifests and blobs. A key is a tag or a digest.
type Repository interface {
	Location() oci.Location
	Manifest(ctx context.Context, key string) (*oci.Manifest, error)
	// PutManifest needs all that m points to in place. To write a tag, hold Lock.
	PutManifest(ctx context.Context, key string, m *oci.Manifest) error
	// MoveTag is PutManifest for a tag that was just seen to hold from, or nothing
	// if that is nil. It returns what the tag holds afterwards. A write that has to
	// be tried again looks at the tag first, and may fail with ErrMoved.
	MoveTag(ctx context.Context, tag string, from, to *oci.Manifest) (*oci.Manifest, error)
	// OpenBlob returns a reader that fails unless the content matches desc, or ErrAbsent.
	OpenBlob(ctx context.Context, desc v1.Descriptor) (io.ReadCloser, error)
	HasBlob(ctx context.Context, desc v1.Descriptor) (bool, error)
	// PutBlob reads blob only if the repository cannot get it any other way.
	PutBlob(ctx context.Context, blob oci.Blob) error
	Tags(ctx context.Context) ([]string, error)
	// CheckPush finds out whether writing is allowed, and stores nothing.
	CheckPush(ctx context.Context) error
	// Lock keeps other runs from writing tags, where that can be done: on disk.
	Lock(ctx context.Context) (unlock func(), err error)
}

// Options configure a Client.
type Options struct {
	Dir       string   // what a relative path, such as that of oci:DIR, starts from
	Env       []string // for logins, proxies, SSL_CERT_FILE and SSL_CERT_DIR
	Insecure  []string // hosts, besides loopback, that may be reached over plain HTTP
	AuthFiles []string
	CertDirs  []string
	Notef     func(format string, args ...any) // hears about waits
	Patience  Patience                         // DefaultPatience if zero
	Transport http.RoundTripper                // the network if nil
}

// A Client shares connections, tokens and uploaded blobs between repositories.
// It serves one run.
type Client struct {
	options    Options
	hosts      sync.Map // of *host, by name
	keychain   *login.Keychain
	uploaded   parallel.Memo[oci.Ref, struct{}] // by repository and digest
	holders    sync.Map                         // of oci.Location, by host and digest
	needLogin  sync.Map                         // the repositories that refused a reader who had no login
	folders    layout.Folders
	background sync.WaitGroup

	publishing     sync.Map // the repositories given to WillPublish
	looked, marked parallel.Memo[remoteRepo, visibility]
}

// New returns a client. The caller defers Close.
func New(options Options) *Client {
	if options.Patience == (Patience{}) {
		options.Patience = DefaultPatience
	}
	if options.Notef == nil {
		options.Notef = func(string, ...any) {}
	}
	return &Client{options: options, keychain: &login.Keychain{
		Dir: options.Dir, Env: options.Env, Files: options.AuthFiles, Patience: options.Patience.Helper, Notef: options.Notef,
	}}
}

// Close waits for the client to end what it does in the background.
func (c *Client) Close() { c.background.Wait() }

const (
	pullOnly    = "pull"
	pullAndPush = "pull,push"
)

// Reader returns a repository that asks only for the right to pull. Some
// registries create a repository as soon as the right to push is asked for.
func (c *Client) Reader(at oci.Location) Repository { return c.open(at, pullOnly) }

// Writer returns a repository that asks for the right to push as well. That
// also gets a straight answer about a repository that does not exist yet.
func (c *Client) Writer(at oci.Location) Repository { return c.open(at, pullAndPush) }

func (c *Client) open(at oci.Location, actions string) Repository {
	if at.Dir != "" {
		return c.folders.Open(paths.From(c.options.Dir, at.Dir), at)
	}
	return c.remote(at, actions)
}

func (c *Client) remote(at oci.Location, actions string) *remoteRepo {
	return &remoteRepo{client: c, host: c.host(at.Host), at: at, actions: actions}
}

// Lookup returns what a tag holds, or nil if it is certain to be absent. In a
// layout, another tool's REPOSITORY:TAG is not that tag.
func Lookup(ctx context.Context, repo Repository, tag string) (m *oci.Manifest, err error) {
	if folder, ok := repo.(*layout.Layout); ok && tag != "" {
		m, err = folder.Named(ctx, tag)
	} else {
		m, err = repo.Manifest(ctx, tag)
	}
	if errors.Is(err, ErrAbsent) {
		return nil, nil
	}
	return m, err
}

// Upload stores a, and all that it points to, by digest. Whatever a manifest
// points to goes first, so an interrupted upload leaves nothing incomplete.
func (c *Client) Upload(ctx context.Context, repo Repository, a *oci.Artifact) error {
	return c.once(ctx, repo, a.Digest, func() error {
		err := parallel.Each(ctx, a.Blobs, func(ctx context.Context, blob oci.Blob) error { return c.uploadBlob(ctx, repo, blob) })
		if err != nil {
			return err
		}
		err = parallel.Each(ctx, a.Children, func(ctx context.Context, child *oci.Artifact) error { return c.Upload(ctx, repo, child) })
		if err != nil {
			return err
		}
		return repo.PutManifest(ctx, a.Digest.String(), a.Manifest)
	})
}

func (c *Client) uploadBlob(ctx context.Context, repo Repository, blob oci.Blob) error {
	return c.once(ctx, repo, blob.Digest, func() error { return repo.PutBlob(ctx, blob) })
}

func (c *Client) once(ctx context.Context, repo Repository, digest v1.Hash, upload func() error) error {
	key := oci.Ref{Repo: repo.Location(), Digest: digest}
	_, err := c.uploaded.Get(ctx, key, func() (struct{}, error) { return struct{}{}, upload() })
	return err
}
