// Package cosign signs images by running the cosign program, which alone sees
// the private key. Its arguments may hold secrets, so they are never printed.
package cosign

import (
	"cmp"
	"context"
	"crypto"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"os"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/session"
	"github.com/multimage-build/multimage/internal/sys/parallel"
	"github.com/multimage-build/multimage/internal/sys/proc"
)

// Enough to hide the wait for a transparency log, and few enough for a small
// runner: opening a key takes 64 MiB.
const maxProcesses = 4

// A Program is the installed cosign, for the length of one run.
type Program struct {
	session   *session.Session
	path, dir string
	store     oci.Location // COSIGN_REPOSITORY: where all signatures go, if set
	turns     parallel.Limit
	keys      parallel.Memo[string, openKey]
	version   parallel.Memo[struct{}, string]
}

// Find looks for cosign, which img needs. It runs nothing.
func Find(s *session.Session, img *config.Image) (*Program, error) {
	path, err := proc.LookPath(s.Host.Env, "cosign")
	if err != nil {
		return nil, img.Origin.Errorf("%s is to be signed, and cosign is not installed", img.Name).
			Hintf("put cosign on PATH, or remove the sign key")
	}
	p := &Program{session: s, path: path, dir: img.Project.Root, turns: parallel.NewLimit(maxProcesses)}
	if store := s.Host.Env.Get("COSIGN_REPOSITORY"); store != "" {
		ref, err := oci.ParseRef(store)
		if err != nil || ref.Repo.Dir != "" {
			return nil, fault.Usage.Errorf("COSIGN_REPOSITORY does not name a repository in a registry").
				Hintf("write host/path, or unset it")
		}
		p.store = ref.Repo
	}
	if s.Console.Attended() || !p.store.IsZero() { // there is one terminal, and one list of signatures
		p.turns = parallel.NewLimit(1)
	}
	return p, nil
}

// A Signer is cosign with one image's arguments.
type Signer struct {
	*Program
	args arguments
	key  openKey
}

// Signer checks img's arguments.
func (p *Program) Signer(img *config.Image) (*Signer, error) {
	texts, err := img.SignArgs()
	if err != nil {
		return nil, err
	}
	args, err := parseArguments(texts)
	return &Signer{Program: p, args: args}, err
}

// setting returns the value that cosign will take for a flag.
func (s *Signer) setting(flag string) string {
	variable := "COSIGN_" + strings.ToUpper(strings.ReplaceAll(strings.TrimLeft(flag, "-"), "-", "_"))
	return cmp.Or(s.args.value(flag), s.session.Host.Env.Get(variable))
}

// An openKey is a key that cosign has shown that it can use.
type openKey struct {
	hint   string           // by which a bundle names it; "" if it is not known
	public crypto.PublicKey // nil if it is not known
	env    []string         // the password, if the user typed one
}

// hasPassword reports whether the key is one of cosign's own, which needs a
// password and nothing else from the user.
func (s *Signer) hasPassword() bool {
	key := s.setting("--key")
	return strings.HasPrefix(key, "env://") || key != "" && !strings.Contains(key, "://") && !strings.HasPrefix(key, "pkcs11:")
}

// OpenKey has cosign read the key, if there is one, so that a wrong path or
// password shows before anything is built. It asks for a password once, where
// cosign would ask at every signature.
func (s *Signer) OpenKey(ctx context.Context) (err error) {
	key := s.setting("--key")
	if key == "" {
		return nil
	}
	s.key, err = s.keys.Get(ctx, key, func() (open openKey, _ error) {
		// An empty password counts.
		given := slices.ContainsFunc(s.session.Host.Env, func(entry string) bool { return strings.HasPrefix(entry, "COSIGN_PASSWORD=") })
		if s.hasPassword() && !given && s.session.Console.Attended() {
			password, err := s.session.Console.Secret(ctx, "Password for the signing key:")
			if err != nil {
				return open, err
			}
			open.env = []string{"COSIGN_PASSWORD=" + password}
		}
		var public strings.Builder
		if err := s.run(ctx, &public, open.env, "public-key", "--key="+key); err != nil {
			return open, fault.Usage.Errorf("cosign cannot use the signing key: %w", err).
				Hintf("check --key in sign.args, and the password in COSIGN_PASSWORD; a path is relative to the project root")
		}
		if block, _ := pem.Decode([]byte(public.String())); block != nil {
			sum := sha256.Sum256(block.Bytes)
			open.hint = base64.StdEncoding.EncodeToString(sum[:])
			open.public, _ = x509.ParsePKIXPublicKey(block.Bytes)
		}
		return open, nil
	})
	return err
}

// NeedsTerminal reports whether Sign will hand the terminal to cosign, for a
// login or a PIN.
func (s *Signer) NeedsTerminal() bool { return s.session.Console.Attended() && !s.hasPassword() }

// Sign signs manifests of one repository.
func (s *Signer) Sign(ctx context.Context, repo oci.Location, digests []v1.Hash) error {
	store := s.session.Registry.Writer(cmp.Or(s.store, repo))
	err := parallel.Each(ctx, digests, func(ctx context.Context, digest v1.Hash) error { return dropLost(ctx, store, s.legacyTag(digest)) })
	if err != nil {
		return err
	}
	return s.turns.Do(ctx, func() error {
		private, err := os.MkdirTemp(s.session.Host.Env.Get("TMPDIR"), "multimage-cosign-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(private)
		flags, err := s.route(ctx, private, repo)
		if err != nil {
			return err
		}
		// The user has agreed to publish already. Of two flags, the later counts.
		args := slices.Concat([]string{"sign", "--yes"}, flags, s.args.words, []string{"--recursive=false"})
		for _, digest := range digests {
			args = append(args, oci.Ref{Repo: repo, Digest: digest}.String())
		}
		env := append([]string{"DOCKER_CONFIG=" + private, "DOCKER_AUTH_CONFIG="}, s.key.env...) // cosign would prefer that to the file
		if err := s.run(ctx, nil, env, args...); err != nil {
			return fault.Failed.Errorf("cosign could not sign in %s, so no tag was written: %w", repo, err).
				Hintf("mend that and run the same command again; " +
					"a registry without the referrers API must let tags that begin with sha256- move")
		}
		return nil
	})
}
