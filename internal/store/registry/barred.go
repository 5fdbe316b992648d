package registry

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/oci"
)

// IsWithheld reports whether a registry would not say what a tag holds, to somebody
// who may be allowed to write it. Harbor does so until an image is scanned or signed,
// and Artifactory for a tag that it lacks.
func IsWithheld(err error) bool {
	return refusedWith(err, http.StatusPreconditionFailed, http.StatusForbidden)
}

// Identify is Lookup for those to whom a digest may be enough. Where a policy bars
// reading the tag, the manifest has its digest and nothing else: Raw is nil.
func Identify(ctx context.Context, repo Repository, tag string) (*oci.Manifest, error) {
	m, err := Lookup(ctx, repo, tag)
	r, hosted := repo.(*remoteRepo)
	if !hosted || !refusedWith(err, http.StatusPreconditionFailed) {
		return m, err
	}
	digest, _ := r.claimedDigest(ctx, tag)
	if digest.Hex == "" {
		digest = r.harborDigest(ctx, tag)
	}
	if digest.Hex == "" {
		return nil, err
	}
	return &oci.Manifest{Digest: digest}, nil
}

// harborDigest asks Harbor's own API, since its policies bar a HEAD too. It gives zero if that does not tell.
func (r *remoteRepo) harborDigest(ctx context.Context, tag string) (none v1.Hash) {
	h := r.host
	project, name, _ := strings.Cut(r.at.Path, "/")
	name = url.PathEscape(url.PathEscape(name)) // twice, as that API wants
	address := h.scheme + "://" + h.address + "/api/v2.0/projects/" + project + "/repositories/" + name + "/artifacts/" + tag
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return none
	}
	if found := r.login(ctx); found.Password != "" && h.challenge.Load() != nil {
		req.SetBasicAuth(found.Username, found.Password)
	}
	resp, err := h.RoundTrip(req)
	if err != nil {
		return none
	}
	defer resp.Body.Close()
	var artifact struct{ Digest v1.Hash }
	if resp.StatusCode != http.StatusOK || json.NewDecoder(resp.Body).Decode(&artifact) != nil {
		return none
	}
	return artifact.Digest
}
