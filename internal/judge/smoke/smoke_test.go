package smoke

import (
	"context"
	"errors"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/oci/platform"
	"github.com/multimage-build/multimage/internal/store/archive"
	"github.com/multimage-build/multimage/internal/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const obedient = `
-- go.mod --
module example.com/app

go 1.26
-- main.go --
package main

import (
	"os"
	"strconv"
	"time"
)

func main() {
	os.Stdout.WriteString("on stdout\n")
	os.Stderr.WriteString("on stderr\n")
	switch os.Args[1] {
	case "serve":
		time.Sleep(time.Hour)
	case "look":
		routes, _ := os.ReadFile("/proc/net/route")
		println("routes:", len(routes) > 128, "proxy:", os.Getenv("https_proxy") != "")
	default:
		code, _ := strconv.Atoi(os.Args[1])
		os.Exit(code)
	}
}
`

func TestPodmanRunsAnImageAndKeepsNothing(t *testing.T) {
	p := harness.NewProject(t, obedient).WithPodman().With("https_proxy=http://user:secret@127.0.0.1:1")
	p.Multimage("buildArch", runtime.GOARCH).OK()
	native := harness.Must(platform.Parse(runtime.GOARCH))
	image := harness.Must(imageOf(native, []byte(p.Read("_output/app/app-"+runtime.GOARCH))))

	// The user has the very same image, with no name: the easiest to lose.
	f := harness.Must(os.Create(p.Path("own.tar")))
	own := oci.Ref{Repo: oci.Location{Host: "localhost", Path: "own"}, Tag: "1"}
	harness.Must(0, errors.Join(archive.Write(t.Context(), f, own, native.OCI(), image), f.Close()))
	p.Run("sh", "-c", "podman load -i own.tar && podman untag localhost/own:1").OK()
	before := p.PodmanHolds()

	target := func(expect string, args ...string) *config.Target {
		return &config.Target{Image: &config.Image{Name: "app"}, Platform: native, Smoke: &config.Smoke{Args: args, Expect: expect}}
	}
	prepare := func(p *harness.Project) *Runner {
		return harness.Must(Prepare(t.Context(), harness.Must(config.LoadHost(p.Env)), []*config.Target{target("")}))
	}
	want := func(err error, code fault.Code, text string) {
		t.Helper()
		if err == nil || fault.CodeOf(err) != code || !strings.Contains(err.Error(), text) {
			t.Errorf("want exit %d with %q, got %v", code, text, err)
		}
	}
	ctx, runner := t.Context(), prepare(p)
	for _, passing := range []*config.Target{target("on stdout", "0"), target("on stderr", "0"), target("routes: false proxy: false", "look")} {
		if err := runner.Run(ctx, passing, image); err != nil {
			t.Error(err)
		}
	}
	// pushManifest may be given what docker build made.
	configBlob, layer := image.Blobs[0], image.Blobs[1]
	configBlob.MediaType, layer.MediaType = types.DockerConfigJSON, types.DockerLayer
	body := oci.Body{MediaType: types.DockerManifestSchema2, Config: configBlob.Descriptor, Layers: []v1.Descriptor{layer.Descriptor}}
	foreign := &oci.Artifact{Manifest: harness.Must(oci.NewManifest(body)), Blobs: []oci.Blob{configBlob, layer}}
	if err := runner.Run(ctx, target("on stdout", "0"), foreign); err != nil {
		t.Error(err)
	}

	want(runner.Run(ctx, target("1.4.2", "0"), image), fault.Unfit, `did not print "1.4.2"`)
	want(runner.Run(ctx, target("on stdout", "3"), image), fault.Unfit, "on stderr")
	want(runner.Run(ctx, target("", "125"), image), fault.Unfit, "exited with 125")

	// A runtime that cannot make a container is no fault of the image.
	broken := p.WithPrograms(map[string]string{"podman": `[ "$1" != run ] || { shift; set -- run --device=/dev/none "$@"; }
PATH=${PATH#*:} exec podman "$@"`})
	want(prepare(broken).Run(ctx, target("", "0"), image), fault.Failed, "podman failed to start a container")

	interrupted, interrupt := context.WithCancel(ctx)
	go func() {
		for interrupted.Err() == nil {
			if running, _ := p.Command("podman", "ps", "-q").Output(); len(running) > 0 {
				interrupt()
			}
			time.Sleep(100 * time.Millisecond)
		}
	}()
	if err := runner.Run(interrupted, target("", "serve"), image); !errors.Is(err, context.Canceled) {
		t.Errorf("an interrupted run gives %v", err)
	}
	interrupt()

	// On a busy machine, a short limit may pass before the program starts.
	var err error
	for runner.limit = 2 * time.Second; runner.limit < TimeLimit && fault.CodeOf(err) != fault.Unfit; runner.limit *= 2 {
		err = runner.Run(ctx, target("on stdout", "serve"), image)
	}
	want(err, fault.Unfit, "still running after")

	if after := p.PodmanHolds(); after != before || before == "" {
		t.Errorf("Podman had\n%s\nand now has\n%s", before, after)
	}
}
