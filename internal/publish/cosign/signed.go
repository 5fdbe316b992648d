package cosign

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/rsa"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/store/registry"
	"github.com/multimage-build/multimage/internal/sys/lists"
	"github.com/multimage-build/multimage/internal/sys/proc"
)

// cosign 3 stores a signature as a bundle that refers to the image. cosign 2
// stores it as a layer, usually under a tag.
const (
	bundleType    = "application/vnd.dev.sigstore.bundle"
	predicateKey  = "dev.sigstore.bundle.predicateType"
	signPredicate = "https://sigstore.dev/cosign/sign/v1" // a bundle may also be an attestation
	legacyType    = "application/vnd.dev.cosign.simplesigning.v1+json"
	legacyCertKey = "dev.sigstore.cosign/certificate"
	legacySigKey  = "dev.cosignproject.cosign/signature"
	maxBundleSize = 1 << 20
)

// Signed reports whether a manifest has the signature that Sign would add: one
// of the same format, and by the same key. No two signatures are alike, so
// only this keeps a repeated release from adding more. It is no verification.
func (s *Signer) Signed(ctx context.Context, repo registry.Repository, digest v1.Hash) (bool, error) {
	if !s.store.IsZero() {
		repo = s.session.Registry.Writer(s.store)
	}
	referrers, err := registry.Referrers(ctx, repo, digest)
	if err != nil {
		return false, err
	}
	// An entry's artifactType is often wrong, so each is read.
	keys := lists.Map(referrers, func(entry v1.Descriptor) string { return entry.Digest.String() })
	for _, key := range append(keys, s.legacyTag(digest)) {
		m, err := registry.Lookup(ctx, repo, key)
		if err != nil {
			return false, err
		}
		if m == nil {
			continue
		}
		ours, err := s.made(ctx, repo, m)
		if ours || err != nil {
			return ours, err
		}
	}
	return false, nil
}

func (s *Signer) legacyTag(digest v1.Hash) string {
	return s.setting("--attachment-tag-prefix") + registry.ReferrersTag(digest) + ".sig"
}

// dropLost takes the signatures that have lost their content from under a tag.
// cosign adds none that is like one already listed there.
func dropLost(ctx context.Context, repo registry.Repository, tag string) error {
	m, err := registry.Lookup(ctx, repo, tag)
	if m == nil {
		return err
	}
	whole := m.Body
	whole.Layers = []v1.Descriptor{}
	for _, layer := range m.Layers {
		has, err := repo.HasBlob(ctx, layer)
		if err != nil {
			return err
		}
		if has {
			whole.Layers = append(whole.Layers, layer)
		}
	}
	if len(whole.Layers) == len(m.Layers) {
		return nil
	}
	mended, err := oci.NewManifest(whole)
	if err != nil {
		return err
	}
	return repo.PutManifest(ctx, tag, mended)
}

// made reports whether m is a signature such as s makes, and still has its content.
func (s *Signer) made(ctx context.Context, repo registry.Repository, m *oci.Manifest) (bool, error) {
	isBundle := len(m.Layers) == 1 && strings.HasPrefix(string(m.Layers[0].MediaType), bundleType) &&
		m.Annotations[predicateKey] == signPredicate
	legacy := slices.IndexFunc(m.Layers, s.madeLayer)
	if !isBundle && legacy < 0 {
		return false, nil
	}
	bundles, err := s.makesBundles(ctx)
	switch {
	case err != nil:
		return false, err
	case bundles && isBundle:
		return s.madeBundle(ctx, repo, m.Layers[0])
	case !bundles && legacy >= 0:
		return repo.HasBlob(ctx, m.Layers[legacy])
	}
	return false, nil
}

// madeLayer reports whether a layer is a signature in cosign 2's format by s's
// key. That format names no key, so the key is tried on the layer's digest. A
// key of another kind is left to cosign, which adds no second signature by it.
func (s *Signer) madeLayer(layer v1.Descriptor) bool {
	if layer.MediaType != legacyType {
		return false
	}
	if s.isKeyless() {
		return layer.Annotations[legacyCertKey] != ""
	}
	sum, _ := hex.DecodeString(layer.Digest.Hex)
	signature, _ := base64.StdEncoding.DecodeString(layer.Annotations[legacySigKey])
	switch key := s.key.public.(type) {
	case *ecdsa.PublicKey:
		return ecdsa.VerifyASN1(key, sum, signature)
	case *rsa.PublicKey:
		return rsa.VerifyPKCS1v15(key, crypto.SHA256, sum, signature) == nil
	}
	return false
}

func (s *Signer) madeBundle(ctx context.Context, repo registry.Repository, layer v1.Descriptor) (bool, error) {
	r, err := repo.OpenBlob(ctx, layer)
	if errors.Is(err, registry.ErrAbsent) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	defer r.Close()
	data, err := oci.ReadAtMost(r, maxBundleSize, "a signature in "+repo.Location().String())
	if err != nil {
		return false, err
	}
	var bundle struct {
		VerificationMaterial struct{ PublicKey struct{ Hint string } }
	}
	if json.Unmarshal(data, &bundle) != nil {
		return false, nil // whatever it is, it is not ours
	}
	// One with a certificate has no hint.
	hint := bundle.VerificationMaterial.PublicKey.Hint
	switch {
	case s.isKeyless() || s.isSet("--issue-certificate") || s.setting("--certificate") != "" && hint == "":
		return hint == "", nil
	case s.key.hint == "":
		return hint != "", nil
	}
	return hint == s.key.hint, nil
}

func (s *Signer) isSet(flag string) bool {
	set, _ := strconv.ParseBool(s.setting(flag))
	return set
}

func (s *Signer) isKeyless() bool { return s.setting("--key") == "" && !s.isSet("--sk") }

var beforeBundles = regexp.MustCompile(`GitVersion:\s+v?[12]\.`)

func (s *Signer) makesBundles(ctx context.Context) (bool, error) {
	if chosen, err := strconv.ParseBool(s.setting("--new-bundle-format")); err == nil {
		return chosen, nil
	}
	version, err := s.version.Get(ctx, struct{}{}, func() (string, error) {
		return proc.Output(ctx, proc.Command(ctx, s.dir, s.session.Host.Env, s.path, "version"))
	})
	return !beforeBundles.MatchString(version), err
}
