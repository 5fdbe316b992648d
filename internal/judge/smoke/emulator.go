package smoke

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"runtime"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/oci/platform"
	"github.com/multimage-build/multimage/internal/store/engine"
	"github.com/multimage-build/multimage/internal/sys/parallel"
)

// The second is an emulator that is registered, but that containers cannot reach.
var noEmulator = regexp.MustCompile(`(?i)exec format error|no such file or directory`)

// checkEmulators asks the engine itself, whose kernel may not be ours. It offers
// each foreign architecture a bare ELF header: an emulator starts and rejects
// that, and with none the kernel refuses it.
func (r *Runner) checkEmulators(ctx context.Context, platforms []platform.Platform) error {
	args := []string{"version", "--format={{.Server.Arch}}"}
	if r.engine.Program == engine.Podman {
		args = []string{"info", "--format={{.Host.Arch}}"}
	}
	native, err := r.engine.Ask(ctx, args...)
	if err != nil {
		return err
	}
	missing, err := parallel.Map(ctx, platforms, func(ctx context.Context, p platform.Platform) (string, error) {
		if p.NativeOn(cmp.Or(native, runtime.GOARCH)) {
			return "", nil
		}
		image, err := imageOf(p, p.ELF.Header())
		if err != nil {
			return "", err
		}
		result, err := r.try(ctx, trial{image: image, platform: p})
		switch {
		case err != nil:
			return "", err
		case !result.started:
			return "", r.engineFailure(result)
		case noEmulator.MatchString(result.output.String()):
			return p.Name, nil
		}
		return "", nil
	})
	missing = slices.DeleteFunc(missing, func(name string) bool { return name == "" })
	if err != nil || len(missing) == 0 {
		return err
	}
	return fault.Failed.Errorf("there is no emulator for %s", strings.Join(missing, ", ")).
		Hintf("install QEMU's (the package qemu-user-static, or docker/setup-qemu-action on GitHub), or remove the smoke key")
}

// imageOf returns an image that holds one program, and starts it.
func imageOf(p platform.Platform, program []byte) (*oci.Artifact, error) {
	var files bytes.Buffer
	w := tar.NewWriter(&files)
	if err := w.WriteHeader(&tar.Header{Name: "probe", Mode: 0o755, Size: int64(len(program))}); err != nil {
		return nil, err
	}
	_, err := w.Write(program)
	if err := errors.Join(err, w.Close()); err != nil {
		return nil, err
	}
	layer := oci.NewBlob(types.OCIUncompressedLayer, files.Bytes())
	settings, err := json.Marshal(v1.ConfigFile{
		OS: "linux", Architecture: p.GoArch, Variant: p.Variant,
		RootFS: v1.RootFS{Type: "layers", DiffIDs: []v1.Hash{layer.Digest}},
		Config: v1.Config{Entrypoint: []string{"/probe"}},
	})
	if err != nil {
		return nil, err
	}
	return oci.NewArtifact(oci.Body{}, oci.NewBlob(types.OCIConfigJSON, settings), []oci.Blob{layer})
}
