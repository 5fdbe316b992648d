package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/multimage-build/multimage/internal/config"
)

func TestDistTargets(t *testing.T) {
	t.Parallel()
	const usual = "a:linux/s390x a:darwin/amd64 a:darwin/arm64 a:windows/amd64 a:windows/arm64"
	for _, c := range []struct{ b, only, want string }{
		{"dist: []", "", usual},
		{"dist: [freebsd/amd64]", "", "b:freebsd/amd64"},
		{"dist: [freebsd/amd64]", "a", usual},
	} {
		root := t.TempDir()
		for name, keys := range map[string]string{"a": "arch: [s390x]", "b": c.b} {
			dir := filepath.Join(root, "images", name)
			if err := os.MkdirAll(dir, 0o777); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(filepath.Join(dir, "image.yaml"), []byte("binaries: [./"+name+"]\n"+keys), 0o666); err != nil {
				t.Fatal(err)
			}
		}
		project, err := config.Load(t.Context(), &config.Host{}, config.Options{Dir: root, Only: config.Words(c.only)})
		if err != nil {
			t.Fatal(err)
		}
		targets, err := project.DistCompilations()
		var got []string
		for _, target := range targets {
			got = append(got, target.Name+":"+target.System())
		}
		if strings.Join(got, " ") != c.want || err != nil {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}
