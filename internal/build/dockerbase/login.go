package dockerbase

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/multimage-build/multimage/internal/store/login"
	"github.com/multimage-build/multimage/internal/text"
)

// Logins are those with which we read a Dockerfile's images, by host. An engine
// reads fewer places than we do, so it gets a copy of its settings that has them.
type Logins map[string]login.Login

const dockerConfigName = "config.json"

func (b buildah) withLogins(dir string, logins Logins) (Engine, error) {
	file := filepath.Join(dir, dockerConfigName)
	from, variable := b.env.Get("REGISTRY_AUTH_FILE"), "REGISTRY_AUTH_FILE="+file
	if from == "" { // then it reads Podman's files, and Docker's after them
		from, variable = filepath.Join(b.env.DockerConfig(), dockerConfigName), "DOCKER_CONFIG="+dir
	}
	b.env = b.env.With(variable)
	return b, logins.write(file, from, false)
}

func (b buildx) withLogins(dir string, logins Logins) (Engine, error) {
	own := b.env.DockerConfig()
	from := filepath.Join(own, dockerConfigName)
	if !slices.ContainsFunc(slices.Collect(maps.Values(logins)), func(l login.Login) bool { return l.File != from }) {
		return b, nil
	}
	if !linkAllButConfig(own, dir) {
		return b, nil // Windows may not allow links; Docker's own logins are all there is then
	}
	b.env = b.env.With("DOCKER_CONFIG=" + dir)
	return b, logins.write(filepath.Join(dir, dockerConfigName), from, true)
}

// linkAllButConfig gives dir the plug-ins, contexts and builders that Docker keeps in own.
func linkAllButConfig(own, dir string) (ok bool) {
	entries, _ := os.ReadDir(own)
	for _, entry := range entries {
		target, err := filepath.Abs(filepath.Join(own, entry.Name()))
		if entry.Name() != dockerConfigName && (err != nil || os.Symlink(target, filepath.Join(dir, entry.Name())) != nil) {
			return false
		}
	}
	return true
}

type authEntry struct {
	Auth          []byte `json:"auth,omitempty"`
	IdentityToken string `json:"identitytoken,omitempty"`
	RegistryToken string `json:"registrytoken,omitempty"`
}

// write copies the settings in from to file, with the logins. To Docker, a helper with
// no name says that the login is in the file, whatever credsStore says. Buildah would start it.
func (l Logins) write(file, from string, forDocker bool) error {
	settings, auths, helpers := map[string]json.RawMessage{}, map[string]json.RawMessage{}, map[string]string{}
	data, _ := os.ReadFile(from)
	_ = json.Unmarshal(text.Decode(data), &settings) // what cannot be read is left out
	_ = json.Unmarshal(settings["auths"], &auths)
	_ = json.Unmarshal(settings["credHelpers"], &helpers)
	settings, auths, helpers = orEmpty(settings), orEmpty(auths), orEmpty(helpers)
	for host, found := range l {
		key := login.Key(host)
		auths[key], _ = json.Marshal(authEntry{[]byte(found.Username + ":" + found.Password), found.IdentityToken, found.RegistryToken})
		delete(helpers, key)
		if forDocker {
			helpers[key] = ""
		}
	}
	settings["auths"], _ = json.Marshal(auths)
	settings["credHelpers"], _ = json.Marshal(helpers)
	data, err := json.Marshal(settings)
	return errors.Join(err, os.WriteFile(file, data, 0o600))
}

// orEmpty undoes a null.
func orEmpty[V any](m map[string]V) map[string]V {
	if m == nil {
		return map[string]V{}
	}
	return m
}

// runEngine keeps the logins in a folder outside the project, and only while the engine runs.
func (b Builder) runEngine(ctx context.Context, engine Engine, r *Recipe, dir string) error {
	logins := Logins{}
	for _, from := range r.Images {
		if from.Ref.Repo.Host == "" || from.IsLocal() {
			continue
		}
		if found := b.Registry.PullLogin(ctx, from.Ref); !found.IsEmpty() {
			logins[from.Ref.Repo.Host] = found
		}
	}
	if len(logins) == 0 {
		return engine.build(ctx, r, dir, b.Fresh)
	}
	private, err := os.MkdirTemp(r.target.Project.Host.Env.Get("TMPDIR"), "multimage-login-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(private)
	engine, err = engine.withLogins(private, logins)
	if err != nil {
		return err
	}
	err = engine.build(ctx, r, dir, b.Fresh)
	if err != nil && ctx.Err() == nil {
		return errors.New(b.Registry.Redact(err.Error()))
	}
	return err
}
