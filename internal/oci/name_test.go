package oci_test

import (
	"io"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"pgregory.net/rapid"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/test/harness"
)

func init() { harness.Seeded() }

func TestParseLocation(t *testing.T) {
	for written, want := range map[string]string{
		"https://GHCR.io/Team/": "ghcr.io/team", "localhost": "localhost", "[::1]:5000/a/b": "[::1]:5000/a/b",
		"index.docker.io/me": "docker.io/me", "OCI:./Out/": "oci:Out", "oci:///srv/x": "oci:/srv/x",
		"myteam": "", "myteam/sub": "", "docker.io": "", "ghcr.io/team:v1": "", "ghcr.io//team": "", "ghcr.io/a b": "", "oci:": "", "oci:~/x": "",
	} {
		got, err := oci.ParseLocation(written)
		if (err != nil) != (want == "") || err == nil && got.String() != want {
			t.Errorf("ParseLocation(%q) = %s, %v; want %q", written, got, err, want)
		}
	}
}

func TestFolderAndRegistryAreNotTakenForEachOther(t *testing.T) {
	for written, hint := range map[string]string{
		"oci://ghcr.io/team": "host/path for a registry", "OCI://me:secret@localhost:5000/a": "",
		"../trial": "oci:../trial", "./out/app": "oci:./out/app", "/srv/images": "oci:/srv/images",
	} {
		_, asLocation := oci.ParseLocation(written)
		_, asRef := oci.ParseRef(written)
		for _, err := range []error{asLocation, asRef} {
			if err == nil || !strings.Contains(fault.Final(err).Hint, hint) || strings.Contains(fault.Final(err).Error(), "secret") {
				t.Errorf("%s: got %v, want a hint with %q and no password", written, err, hint)
			}
		}
	}
}

func TestParseRefAgreesWithGoContainerregistry(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		written := rapid.StringMatching(`((localhost|[a-z]{1,5}\.io|docker\.io)(:[1-9][0-9]{2})?/)?[a-z]{2,4}([._-][a-z0-9]{1,3})?(/[a-z]{2,4}){0,2}(:\w[\w.-]{0,5}|@sha256:[0-9a-f]{64})?`).Draw(t, "reference")
		ours, err := oci.ParseRef(written)
		theirs := harness.Must(name.ParseReference(written))
		if err != nil || ours.Repo.String() != strings.TrimPrefix(theirs.Context().Name(), "index.") || ours.Key() != theirs.Identifier() {
			t.Fatalf("got %s, %v; want %s", ours, err, theirs.Name())
		}
		if again, err := oci.ParseRef(ours.String()); err != nil || again != ours {
			t.Fatalf("%s comes back as %s, %v", ours, again, err)
		}
	})
}

func TestVerifiedPassesOnlyTheExactContent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`[ab]{0,3}`)
		want, served := text.Draw(t, "want"), text.Draw(t, "served")
		_, err := io.ReadAll(oci.Verified(io.NopCloser(strings.NewReader(served)), oci.NewBlob("", []byte(want)).Descriptor))
		if (err == nil) != (want == served) {
			t.Fatalf("error: %v", err)
		}
	})
}
