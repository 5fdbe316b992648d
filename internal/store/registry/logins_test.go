package registry_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/store/registry"
	"github.com/multimage-build/multimage/internal/test/harness"
)

// Nothing in this file opens a socket, and PATH holds only stand-ins.

const (
	ecr       = "123456789012.dkr.ecr.eu-west-1.amazonaws.com"
	artifacts = "europe-west4-docker.pkg.dev"
	acr       = "team.azurecr.io"
)

var (
	clis = map[string]string{
		"aws":    "echo aws-secret",
		"gcloud": "echo gcloud-secret",
		"az":     `echo '{"accessToken":"az-secret","loginServer":"` + acr + `"}'`,
	}
	jobVariables = []string{
		"GITHUB_TOKEN=github-secret", "GITHUB_ACTOR=octo",
		"CI_REGISTRY=gitlab.test:5050", "CI_REGISTRY_USER=job", "CI_REGISTRY_PASSWORD=gitlab-secret",
		`DOCKER_AUTH_CONFIG={"auths":{"quay.test":{"username":"robot","password":"quay-secret"}}}`,
	}
)

func basic(pair string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(pair)) }

// inCI returns a client with these programs and variables, and a function that tells how the programs were started.
func inCI(t *testing.T, n *network, programs map[string]string, variables ...string) (*registry.Client, func() string) {
	t.Helper()
	harness.Need(t, "sh")
	dir := t.TempDir()
	for name, script := range programs {
		text := fmt.Sprintf("#!/bin/sh\nread -r input\necho %s \"$@\" $input >>started\n%s\n", name, script)
		harness.Must(0, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o777))
	}
	writeFiles(dir, map[string]string{"config.json": `{"auths":{"other.azurecr.io":{"username":"me","password":"file-secret"}}}`})
	options := registry.Options{Dir: dir, Env: append([]string{"PATH=" + dir}, variables...), AuthFiles: []string{"config.json"}, Transport: n}
	return registry.New(options), func() string { return strings.TrimSpace(readFiles(dir)["started"]) }
}

func TestEachLoginGoesToItsOwnHost(t *testing.T) {
	for _, c := range []struct{ host, sent, source, started string }{
		{"ghcr.io", "octo:github-secret", "GITHUB_TOKEN", ""},
		{"gitlab.test:5050", "job:gitlab-secret", "CI_REGISTRY_PASSWORD", ""},
		{"quay.test", "robot:quay-secret", "DOCKER_AUTH_CONFIG", ""},
		{"other.azurecr.io", "me:file-secret", "config.json", ""},
		{ecr, "AWS:aws-secret", "aws on PATH", "aws ecr get-login-password --region eu-west-1"},
		{"123456789012.dkr.ecr-fips.us-gov-west-1.amazonaws.com", "AWS:aws-secret", "aws on PATH", "aws ecr get-login-password --region us-gov-west-1"},
		{"123456789012.dkr.ecr.cn-north-1.amazonaws.com.cn", "AWS:aws-secret", "aws on PATH", "aws ecr get-login-password --region cn-north-1"},
		{"public.ecr.aws", "AWS:aws-secret", "aws on PATH", "aws ecr-public get-login-password --region us-east-1"},
		{artifacts, "oauth2accesstoken:gcloud-secret", "gcloud on PATH", "gcloud auth print-access-token"},
		{"eu.gcr.io", "oauth2accesstoken:gcloud-secret", "gcloud on PATH", "gcloud auth print-access-token"},
		{acr, "00000000-0000-0000-0000-000000000000:az-secret", "az on PATH", "az acr login --expose-token --output json --name team"},
	} {
		n := &network{answer: guarded("Basic")}
		client, started := inCI(t, n, clis, jobVariables...)
		if source := client.LoginSource(t.Context(), at(c.host)); source != c.source || started() != "" {
			t.Errorf("%s: the source is %q, after starting %q", c.host, source, started())
		}
		for _, repo := range []registry.Repository{client.Reader(at(c.host)), client.Writer(at(c.host).Join("more"))} {
			_, err := repo.Manifest(t.Context(), "1")
			wantError(t, err)
		}
		if n.count(basic(c.sent)) != 2 || n.count("Basic") != 2 || started() != c.started {
			t.Errorf("%s: started %q, and sent %q", c.host, started(), n.seen)
		}
		forCosign := harness.Must(client.Route(t.Context(), at(c.host))).Login
		if forCosign.Username+":"+forCosign.Password != c.sent || client.Redact(forCosign.Password) != "REDACTED" {
			t.Errorf("%s: other programs get %v", c.host, forCosign)
		}
	}
}

func TestLookAlikeHostsGetNoLogin(t *testing.T) {
	for _, host := range []string{
		"ghcr.io.test", "xghcr.io", "x.ghcr.io", "ghcr.io:5000", "ghcrxio.test", "gitlab.test", "gitlab.test:505", "x.gitlab.test:5050",
		"quay.test.test", "quay.test:5000", ecr + ".test", "x." + ecr, ecr + ":5000", "123456789012.dkr.ecr.s3.amazonaws.com",
		"123456789012.dkr.ecr.s3-eu-west-1.amazonaws.com", "123456789012.dkr.ecr.eu-west-1.xamazonaws.com", "public.ecr.aws.test",
		"xgcr.io", "gcr.io.test", "eu-docker.xpkg.dev", artifacts + ".test", "xazurecr.io", "team.xazurecr.io", acr + ".test",
	} {
		n := &network{answer: guarded("Basic")}
		client, started := inCI(t, n, clis, jobVariables...)
		_, err := client.Writer(at(host)).Manifest(t.Context(), "1")
		if wantError(t, err, "no credentials"); n.count("Basic") > 0 || started() != "" {
			t.Errorf("%s: started %q, and sent %q", host, started(), n.seen)
		}
	}
}

func TestWhichOfSeveralLoginsIsTaken(t *testing.T) {
	const helper, lacking = `echo '{"Username":"helper","Secret":"helper-secret"}'`, "echo credentials not found in native keychain; exit 1"
	for _, c := range []struct {
		host      string
		programs  map[string]string
		variables []string
		sent      string
		fails     string
	}{
		{host: ecr, programs: map[string]string{"docker-credential-ecr-login": helper, "aws": "exit 1"}, sent: "helper:helper-secret"},
		{host: ecr, programs: map[string]string{"docker-credential-ecr-login": lacking, "aws": clis["aws"]}, sent: "AWS:aws-secret"},
		{host: artifacts, programs: map[string]string{"docker-credential-gcloud": helper}, sent: "helper:helper-secret"},
		{host: acr, programs: map[string]string{"docker-credential-acr-env": helper}, sent: "helper:helper-secret"},
		{host: ecr, programs: map[string]string{"aws": "echo aws-secret; echo session expired >&2; exit 1"}, fails: "session expired"},
		{host: ecr, programs: map[string]string{"aws": "echo usage: aws-secret"}, fails: "not a token"},
		{host: "team-1a2b.azurecr.io", programs: clis, fails: `its token is for "` + acr},
		{host: "ghcr.io", fails: "set GITHUB_TOKEN"},
		{host: "ghcr.io", variables: []string{"GITHUB_TOKEN=github-secret", "GITHUB_SERVER_URL=https://git.test"}, fails: "no credentials"},
		{host: "gitlab.test", variables: []string{"CI_REGISTRY=gitlab.test:443", "CI_JOB_TOKEN=job-secret"}, sent: "gitlab-ci-token:job-secret"},
		{host: "ghcr.io", sent: "me:own-secret", variables: []string{
			"GITHUB_TOKEN=github-secret", `DOCKER_AUTH_CONFIG={"auths":{"ghcr.io":{"username":"me","password":"own-secret"}}}`,
		}},
		{host: "other.azurecr.io", sent: "me:file-secret", variables: []string{
			`DOCKER_AUTH_CONFIG={"auths":{"other.azurecr.io":{"username":"me","password":"own-secret"}}}`,
		}},
		{host: ecr, programs: clis, variables: []string{`DOCKER_AUTH_CONFIG={"credHelpers":{"` + ecr + `":"gone"}}`}, fails: "not installed"},
		{host: "quay.test", variables: []string{"DOCKER_AUTH_CONFIG=me:own-secret"}, fails: "DOCKER_AUTH_CONFIG cannot be read"},
	} {
		n := &network{answer: guarded("Basic")}
		client, _ := inCI(t, n, c.programs, c.variables...)
		_, err := client.Writer(at(c.host)).Manifest(t.Context(), "1")
		if c.fails == "" {
			if wantError(t, err); n.count(basic(c.sent)) != 1 {
				t.Errorf("%s: want %s among %q", c.host, c.sent, n.seen)
			}
		} else if wantError(t, err, c.fails); n.count("Basic") > 0 || strings.Contains(fault.Final(err).Text, "-secret") {
			t.Errorf("%s: sent %q, and failed with %v", c.host, n.seen, err)
		}
	}
}

func TestAReaderTakesAnAmbientLoginOnlyWhereItMust(t *testing.T) {
	n := &network{answer: func(w http.ResponseWriter, r *http.Request) error {
		if r.URL.Path == "/token" && strings.Contains(r.FormValue("scope"), "private") && r.Header.Get("Authorization") == "" {
			w.WriteHeader(http.StatusForbidden)
			return nil
		}
		w.Header().Set("Content-Type", string(types.OCIImageIndex))
		return guarded(`Bearer realm="https://`+r.URL.Host+`/token"`)(w, r)
	}}
	client, started := inCI(t, n, clis, jobVariables...)
	for _, host := range []string{"gcr.io", "ghcr.io"} {
		_, err := client.Reader(at(host)).Manifest(t.Context(), "1")
		if wantError(t, err); !client.PullLogin(t.Context(), at(host).Tag("1")).IsEmpty() || n.count("Basic") > 0 || started() != "" {
			t.Errorf("%s: started %q, and sent %q", host, started(), n.seen)
		}
	}
	private := at("ghcr.io").Join("private")
	if found := client.PullLogin(t.Context(), private.Tag("1")); found.Password != "github-secret" {
		t.Errorf("an engine would get the login from %q", found.Source)
	}
	_, err := client.Reader(private).Manifest(t.Context(), "1")
	wantError(t, err)
}

func TestABlobMayGoToStorageAtAPrivateAddress(t *testing.T) {
	t.Parallel()
	stored := ""
	n := &network{answer: func(w http.ResponseWriter, r *http.Request) error {
		switch {
		case r.URL.Host == "10.0.0.7:9000" && r.FormValue("signature") == "a b" && r.Header.Get("Authorization") == "":
			if r.Method == http.MethodPatch {
				stored = string(harness.Must(io.ReadAll(r.Body)))
			}
			w.Header().Set("Location", r.URL.RequestURI())
			w.WriteHeader(http.StatusCreated)
		case r.Method == http.MethodHead:
			w.WriteHeader(http.StatusNotFound)
		case r.Method == http.MethodPost:
			w.Header().Set("Location", "https://10.0.0.7:9000/bucket/upload?signature=a%20b")
			w.WriteHeader(http.StatusAccepted)
		default:
			return guarded("Basic")(w, r)
		}
		return nil
	}}
	err := n.open("registry.test", loggedIn(t, "registry.test")).PutBlob(t.Context(), oci.NewBlob(types.OCILayer, []byte("layer")))
	if wantError(t, err); stored != "layer" {
		t.Errorf("the storage got %q by %q", stored, n.seen)
	}
}
