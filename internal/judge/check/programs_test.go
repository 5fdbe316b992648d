package check_test

import (
	"fmt"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/judge/check"
	"github.com/multimage-build/multimage/internal/oci/rootfs"
	"github.com/multimage-build/multimage/internal/test/harness"
)

func programs(dir, content string, n int) (files []file) {
	for i := range n {
		files = append(files, file{Name: fmt.Sprint(dir, "/p", i), Content: content})
	}
	return files
}

// needing returns an image whose /app asks for a library.
func needing(t *testing.T, library string, more ...file) rootfs.FS {
	l := listing(t, append(more, file{Name: "app", Content: harness.ELF("arm64", "/lib/ld.so")}, file{Name: "lib/ld.so", Content: right})...)
	l.Nodes["/app"].Program.Libraries = []string{library}
	return rootfs.FS{rootfs.Known(l)}
}

func TestAnEmulatorServesAWholeForeignSystem(t *testing.T) {
	t.Parallel()
	foreign := rootfs.FS{rootfs.Known(listing(t, programs("sysroot/bin", wrong, 5000)...))}
	want(t, "with none", fmt.Sprint(check.Programs(t.Context(), arm64, v1.Config{}, foreign)), "/sysroot/bin/p0 is built for amd64")
	emulator := rootfs.Known(listing(t, file{Name: "usr/bin/qemu-x86_64-static", Content: right}))
	if err := check.Programs(t.Context(), arm64, v1.Config{}, foreign.With(emulator)); err != nil {
		t.Error(err)
	}
}

func TestADriversLibraryIsNotAssumed(t *testing.T) {
	t.Parallel()
	app := check.Container{Config: cmd("/app")}
	start := harness.Must(check.Process(t.Context(), arm64, app, needing(t, "libcuda.so.1")))
	want(t, "without it", start.Doubt, "/app needs the library libcuda.so.1, which is not in the image, so a GPU runtime must bring it")
	start = harness.Must(check.Process(t.Context(), arm64, app, needing(t, "libcuda.so.1", file{Name: "lib/libcuda.so.1", Content: right})))
	if start.Doubt != "" {
		t.Error(start.Doubt)
	}
}

func TestEachContainerDoesNotIndexItsImageAgain(t *testing.T) {
	allocations := func(n int) float64 {
		files := needing(t, "p0", programs("lib", right, n)...)
		return testing.AllocsPerRun(3, func() { harness.Must(check.Process(t.Context(), arm64, check.Container{Config: cmd("/app")}, files)) })
	}
	if small, large := allocations(10), allocations(2000); large > 2*small {
		t.Errorf("a container takes %v allocations in a large image, and %v in a small one", large, small)
	}
}
