package login

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/docker/cli/cli/config/configfile"
	"github.com/docker/cli/cli/config/types"
	"github.com/google/go-containerregistry/pkg/authn"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/sys/paths"
	"github.com/multimage-build/multimage/internal/sys/proc"
	"github.com/multimage-build/multimage/internal/text"
)

// configVariable holds what Docker's config.json would. It comes after the files,
// since GitLab jobs often have one that may only pull, and log in to push.
const configVariable = "DOCKER_AUTH_CONFIG"

func (k *Keychain) configured(ctx context.Context, at oci.Location) (sources []source) {
	for _, place := range append(slices.Clip(k.Files), configVariable) {
		config, err := k.configs.Get(ctx, place, func() (*configfile.ConfigFile, error) { return k.readConfig(place) })
		s := source{Login: Login{Problem: err}}
		if err == nil {
			s = k.sourceIn(config, at)
		}
		if place != configVariable {
			s.File = place
		}
		sources = append(sources, s)
	}
	return sources
}

func (k *Keychain) readConfig(place string) (*configfile.ConfigFile, error) {
	config := configfile.New(place)
	if place == configVariable {
		if config.LoadFromReader(strings.NewReader(proc.Getenv(k.Env, place))) != nil { // the error may quote a secret
			return nil, fault.Failed.Errorf("%s cannot be read", place).Hintf("give it the JSON of Docker's config.json, or unset it")
		}
		return config, nil
	}
	file := paths.From(k.Dir, place)
	data, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err := config.LoadFromReader(bytes.NewReader(text.Decode(data))); err != nil {
		return nil, fault.Failed.Errorf("%s cannot be read: %w", file, err).Hintf("mend its JSON, or remove it and log in again")
	}
	return config, nil
}

func (k *Keychain) sourceIn(config *configfile.ConfigFile, at oci.Location) source {
	stored := func(auth types.AuthConfig) source {
		return source{Login: Login{Source: config.Filename, AuthConfig: authn.AuthConfig{
			Username: auth.Username, Password: auth.Password, IdentityToken: auth.IdentityToken, RegistryToken: auth.RegistryToken,
		}}}
	}
	// Podman can hold a login for a part of a registry; the longest one wins.
	for part := at.String(); part != at.Host; part = path.Dir(part) {
		if s := stored(config.AuthConfigs[part]); !s.IsEmpty() {
			return s
		}
	}
	store, server := config.CredentialsStore, Key(at.Host)
	if key, ok := keyFor(config.CredentialHelpers, at.Host); ok {
		store, server = config.CredentialHelpers[key], key
	}
	if store == "" {
		key, _ := keyFor(config.AuthConfigs, at.Host)
		return stored(config.AuthConfigs[key])
	}
	q := helperQuestion(store, server)
	if !k.isInstalled(q.program) {
		err := fault.Failed.Errorf("%s names the credential helper %s, which is not installed", config.Filename, q.program).
			Hintf("put %s on PATH, or take it out of there and log in again", q.program)
		return source{Login: Login{Problem: err}}
	}
	return source{Login: Login{Source: q.program + ", which " + config.Filename + " names"}, question: &q}
}

// Key returns the name under which Docker keeps the login for a host.
func Key(host string) string {
	if host == oci.DockerHub {
		return authn.DefaultAuthKey
	}
	return host
}

// keyFor finds the entry for the whole of a host, which may be written as a URL.
func keyFor[V any](entries map[string]V, host string) (string, bool) {
	if _, ok := entries[host]; ok {
		return host, true
	}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		name, isURL := strings.ToLower(key), strings.Contains(key, "://")
		if isURL {
			_, name, _ = strings.Cut(name, "://")
		}
		name, rest, _ := strings.Cut(name, "/")
		whole := isURL || slices.Contains([]string{"", "v1", "v2"}, strings.Trim(rest, "/"))
		if whole && (name == host || host == oci.DockerHub && (name == "index.docker.io" || name == "registry-1.docker.io")) {
			return key, true
		}
	}
	return "", false
}
