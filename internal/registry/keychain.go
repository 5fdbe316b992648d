package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/docker/cli/cli/config/configfile"
	"github.com/docker/cli/cli/config/types"
	"github.com/google/go-containerregistry/pkg/authn"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/parallel"
)

// helperTime leaves a person time to unlock a key store.
const helperTime = time.Minute

// A keychain finds credentials in Docker's and Podman's files. It reads all of
// them: a machine with a Docker config may still have logged in with Podman.
type keychain struct {
	files   []string
	found   parallel.Memo[oci.Location, credentials]
	helpers parallel.Memo[helperQuestion, types.AuthConfig]
	secrets sync.Map
}

type helperQuestion struct{ file, host string }

// credentials may be empty. Whatever went wrong in looking for them matters
// only if the registry then refuses.
type credentials struct {
	authn.AuthConfig
	source  string
	problem error
}

func (c credentials) isEmpty() bool { return c.Password+c.IdentityToken+c.RegistryToken == "" }

func (k *keychain) find(ctx context.Context, at oci.Location) (credentials, error) {
	return k.found.Get(ctx, at, func() (credentials, error) {
		var problem error
		for _, file := range k.files {
			auth, err := k.read(ctx, file, at)
			found := credentials{source: file, AuthConfig: authn.AuthConfig{
				Username: auth.Username, Password: auth.Password, IdentityToken: auth.IdentityToken, RegistryToken: auth.RegistryToken,
			}}
			if !found.isEmpty() {
				k.keepSecret(auth.Password, auth.IdentityToken, auth.RegistryToken, basic(found.AuthConfig))
				return found, nil
			}
			problem = cmp.Or(problem, err)
		}
		return credentials{problem: problem}, context.Cause(ctx)
	})
}

func (k *keychain) forget(at oci.Location) {
	for _, file := range k.files {
		k.helpers.Forget(helperQuestion{file, at.Host})
	}
	k.found.Forget(at)
}

func (k *keychain) read(ctx context.Context, file string, at oci.Location) (none types.AuthConfig, _ error) {
	f, err := os.Open(file)
	if errors.Is(err, fs.ErrNotExist) {
		return none, nil
	} else if err != nil {
		return none, err
	}
	defer f.Close()
	config := configfile.New(file)
	if err := config.LoadFromReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop))); err != nil {
		return none, fmt.Errorf("%s cannot be read: %w", file, err)
	}
	// Podman can hold a login for a part of a registry; the longest one wins.
	for part := at.String(); part != at.Host; part = path.Dir(part) {
		if auth, ok := config.AuthConfigs[part]; ok && auth.Password+auth.IdentityToken != "" {
			return auth, nil
		}
	}
	key := at.Host
	if _, podmans := config.AuthConfigs[key]; key == oci.DockerHub && !podmans {
		key = authn.DefaultAuthKey
	}
	for name := range config.AuthConfigs {
		if strings.HasPrefix(name, at.Host+"/") { // a login for some other part
			delete(config.AuthConfigs, name)
		}
	}
	helper := cmp.Or(config.CredentialHelpers[key], config.CredentialsStore)
	if helper == "" {
		return config.GetAuthConfig(key)
	}
	helper = "docker-credential-" + helper
	if _, err := exec.LookPath(helper); err != nil {
		return none, fault.Failed.Errorf("%s names the credential helper %s, which is not installed", file, helper).
			Hintf("put %s on PATH, or take it out of that file and log in again", helper)
	}
	return k.helpers.Get(ctx, helperQuestion{file, at.Host}, func() (types.AuthConfig, error) { return askHelper(ctx, config, key, helper) })
}

func askHelper(ctx context.Context, config *configfile.ConfigFile, key, helper string) (types.AuthConfig, error) {
	var auth types.AuthConfig
	done := make(chan error, 1)
	go func() {
		var err error
		auth, err = config.GetAuthConfig(key)
		done <- err
	}()
	var err error
	select {
	case err = <-done:
		if err == nil {
			return auth, nil
		}
	case <-time.After(helperTime):
		err = fmt.Errorf("no answer in %v", helperTime)
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	return types.AuthConfig{}, fault.Failed.Errorf("the credential helper %s failed: %w", helper, err).Hintf("log in to its service again")
}

func (k *keychain) keepSecret(secrets ...string) {
	for _, secret := range secrets {
		if len(secret) >= 4 { // anything shorter would blank out ordinary words
			k.secrets.Store(secret, true)
		}
	}
}

// redact removes the credentials that a server repeated in text.
func (k *keychain) redact(text string) string {
	for secret := range k.secrets.Range {
		text = strings.ReplaceAll(text, fmt.Sprint(secret), "REDACTED")
	}
	return text
}
