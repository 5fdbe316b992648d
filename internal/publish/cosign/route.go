package cosign

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"github.com/docker/cli/cli/config/configfile"
	"github.com/docker/cli/cli/config/types"

	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/store/login"
)

// route lets cosign reach repo as we do. Left to itself it reads only one of
// the files that may hold a login, and no certs.d. So it gets a Docker config in
// dir with just the logins that it needs, and the flags that are returned.
func (s *Signer) route(ctx context.Context, dir string, repo oci.Location) (flags []string, _ error) {
	logins := configfile.ConfigFile{AuthConfigs: map[string]types.AuthConfig{}}
	var trusted []byte
	for _, at := range []oci.Location{s.store, repo} {
		if at.IsZero() {
			continue
		}
		route, err := s.session.Registry.Route(ctx, at)
		if err != nil {
			return nil, err
		}
		entry := types.AuthConfig{
			Username: route.Login.Username, Password: route.Login.Password,
			IdentityToken: route.Login.IdentityToken, RegistryToken: route.Login.RegistryToken,
		}
		logins.AuthConfigs[login.Key(at.Host)], logins.AuthConfigs[at.String()] = entry, entry
		if route.PlainHTTP {
			flags = append(flags, "--allow-http-registry")
		}
		for _, file := range route.Certificates {
			if stem, ok := strings.CutSuffix(file, ".cert"); ok {
				flags = append(flags, "--registry-client-cert="+file, "--registry-client-key="+stem+".key")
			} else if strings.HasSuffix(file, ".crt") {
				pem, err := os.ReadFile(file)
				if err != nil {
					return nil, err
				}
				trusted = append(append(trusted, pem...), '\n')
			}
		}
	}
	if trusted != nil {
		file := filepath.Join(dir, "ca.crt")
		if err := os.WriteFile(file, trusted, 0o600); err != nil {
			return nil, err
		}
		flags = append(flags, "--registry-cacert="+file)
	}
	config, err := json.Marshal(logins)
	if err != nil {
		return nil, err
	}
	return flags, os.WriteFile(filepath.Join(dir, "config.json"), config, 0o600)
}
