package registry_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/store/registry"
	"github.com/multimage-build/multimage/internal/test/harness"
)

// This file shows that what go-containerregistry lacks is made up for beneath it.

// accepting takes every upload, at address.
func accepting(address string) func(http.ResponseWriter, *http.Request) error {
	return func(w http.ResponseWriter, r *http.Request) error {
		w.Header().Set("Location", address)
		w.WriteHeader(map[string]int{http.MethodHead: 404, http.MethodPost: 202, http.MethodPatch: 202, http.MethodPut: 201}[r.Method])
		return nil
	}
}

func TestAReaderThatStopsAtTheSizeLearnsOfDamage(t *testing.T) {
	t.Parallel()
	desc := oci.NewBlob(types.OCILayer, []byte("layer")).Descriptor
	for served, fails := range map[string][]string{"layer": nil, "later": {"is damaged"}, "lay": {"is damaged"}, "a layer": {"is damaged"}} {
		repo := greeted(func(w http.ResponseWriter, _ *http.Request) error {
			_, err := io.WriteString(w, served)
			return err
		}).open("registry.test", registry.Options{})
		content := harness.Must(repo.OpenBlob(t.Context(), desc))
		_, err := io.ReadFull(content, make([]byte, desc.Size))
		wantError(t, errors.Join(err, content.Close()), fails...)
	}
}

func TestABlobMayComeFromStorageAtAPrivateAddress(t *testing.T) {
	t.Parallel()
	repo := greeted(func(w http.ResponseWriter, r *http.Request) (err error) {
		if r.URL.Host == "registry.test" {
			http.Redirect(w, r, "https://10.0.0.7:9000/bucket/layer", http.StatusTemporaryRedirect)
		} else {
			_, err = io.WriteString(w, "layer")
		}
		return err
	}).open("registry.test", registry.Options{})
	wantError(t, registry.Blob(repo, oci.NewBlob(types.OCILayer, []byte("layer")).Descriptor).CopyTo(t.Context(), io.Discard))
}

func TestAnUploadNeverFallsBackToPlainHTTP(t *testing.T) {
	t.Parallel()
	for host, fails := range map[string][]string{"registry.test": nil, "storage.test": {"plain HTTP"}} {
		n := greeted(accepting("http://" + host + "/upload"))
		err := n.open("registry.test", registry.Options{}).PutBlob(t.Context(), oci.NewBlob(types.OCILayer, []byte("layer")))
		if wantError(t, err, fails...); n.count("http://") > 0 {
			t.Errorf("plain requests among %q", n.seen)
		}
	}
}

func TestAForeignLayerIsUploadedToo(t *testing.T) {
	t.Parallel()
	n := greeted(accepting("/upload"))
	err := n.open("registry.test", registry.Options{}).PutBlob(t.Context(), oci.NewBlob(types.DockerForeignLayer, []byte("layer")))
	if wantError(t, err); n.count("PATCH") != 1 {
		t.Errorf("the requests are %q", n.seen)
	}
}

func TestASilentMountIsNotFollowedByAnUpload(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		start, blob := time.Now(), oci.NewBlob(types.OCILayer, []byte("layer"))
		blob.Origin = at("registry.test").Join("other")
		n := greeted(func(w http.ResponseWriter, r *http.Request) error {
			if r.Method == http.MethodPost {
				return silent(w, r)
			}
			return accepting("/upload")(w, r)
		})
		wantError(t, n.open("registry.test", registry.Options{}).PutBlob(t.Context(), blob), "gave up")
		if took := time.Since(start); took > 70*time.Second || n.count("POST") != n.count("mount=") {
			t.Errorf("gave up after %v, and %q", took, n.seen)
		}
	})
}

// From such names the library guesses that there is no TLS.
func TestTagsArePagedWithTLSAtAPrivateAddress(t *testing.T) {
	t.Parallel()
	for _, host := range []string{"10.0.0.1:5000", "localhost:5000"} {
		tags, err := greeted(func(w http.ResponseWriter, r *http.Request) error {
			if r.URL.RawQuery == "" {
				w.Header().Set("Link", `<https://`+host+`/v2/team/app/tags/list?last=a>; rel="next"`)
			}
			_, err := fmt.Fprintf(w, `{"tags":["%sa"]}`, r.FormValue("last"))
			return err
		}).open(host, registry.Options{}).Tags(t.Context())
		if wantError(t, err); !slices.Equal(tags, []string{"a", "aa"}) {
			t.Errorf("%s: the tags are %q", host, tags)
		}
	}
}

func TestAFailedRequestKeepsItsToken(t *testing.T) {
	t.Parallel()
	n := &network{answer: func(w http.ResponseWriter, r *http.Request) error {
		if strings.HasSuffix(r.URL.Path, "/broken") {
			return io.EOF
		}
		return guarded(`Bearer realm="https://auth.test/token"`)(w, r)
	}}
	synctest.Test(t, func(t *testing.T) {
		repo := n.open("registry.test", registry.Options{})
		_, err := repo.Manifest(t.Context(), "broken")
		wantError(t, err, "gave up")
		_, err = repo.Manifest(t.Context(), "1")
		if wantError(t, err); n.count("/token") != 1 {
			t.Errorf("the requests are %q", n.seen)
		}
	})
}
