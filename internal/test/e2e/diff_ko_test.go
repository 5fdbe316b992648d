package e2e

import (
	"runtime"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/test/harness"
	"github.com/multimage-build/multimage/project"
)

// ko gives everything that it adds to root, with the mode 0555.
func TestDiffAgainstKosLayout(t *testing.T) {
	t.Parallel()
	p, registry := hosted(t, harness.App)
	p.Write("images/app/image.yaml", "arch: ["+runtime.GOARCH+"]\nbase: scratch\nuser: 65532:65532\nbinaries: [{main: ., path: /ko-app/app}]\n")
	differences := func(mode int64, flags ...string) []string {
		build := append([]string{"build", "-trimpath", "-gcflags=all=-dwarf=false", "-o", "../app"}, flags...)
		p.With("CGO_ENABLED=0").Run("go", build...).OK()
		layer := harness.Layer(harness.File{Name: "ko-app/", Mode: mode}, harness.File{Name: "ko-app/app", Mode: mode, Content: p.Read("../app")})
		ref := registry.Host + "/ko/app:0.9"
		harness.Push(t, ref, harness.Image("linux/"+runtime.GOARCH, v1.Config{Entrypoint: []string{"/ko-app/app"}, User: "65532:65532"}, layer))
		return differencesOf(decodeStdout[project.DiffReport](t, p.Multimage("diff", ref, "-json")))
	}
	wantEqual(t, "as ko has it", differences(0o555, "-ldflags=-s -w"), []string(nil))
	wantEqual(t, "open to the group", differences(0o775, "-ldflags=-s -w"), []string{"/ko-app mode 0775 -> 0755", "/ko-app/app mode 0775 -> 0755"})
	// With -trimpath, nothing in the build information shows it.
	wantEqual(t, "with a loader", differences(0o555, "-ldflags=-s -w -I /lib/ld.so -linkmode=internal -buildmode=pie"),
		[]string{"/ko-app/app linking dynamic -> static"})
}
