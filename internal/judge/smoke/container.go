package smoke

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/oci/platform"
	"github.com/multimage-build/multimage/internal/store/archive"
	"github.com/multimage-build/multimage/internal/store/engine"
)

// loadGrace is how long a load may go on after an interruption. A daemon would
// finish one that was cut short, after we had looked for its image to remove it.
const loadGrace = 15 * time.Second

// A trial is one run of an image.
type trial struct {
	config.Smoke
	image    *oci.Artifact
	platform platform.Platform
}

// An outcome is how a trial ended.
type outcome struct {
	started, timedOut bool
	code              int
	output            *output
}

// try loads the image, runs it, and removes both the container and the image.
func (r *Runner) try(ctx context.Context, t trial) (result outcome, _ error) {
	name := "multimage-smoke-" + strings.ToLower(rand.Text())
	ref := oci.Ref{Repo: oci.Location{Host: "localhost", Path: name}, Tag: "latest"}
	err := r.turns.Do(ctx, func() (err error) {
		if err := r.load(ctx, t, ref); err != nil {
			_ = r.removeImage(ctx, ref) // it may never have arrived
			return err
		}
		result, err = r.run(ctx, t, name, ref)
		_, _ = r.engine.Ask(context.WithoutCancel(ctx), "rm", "--force", "--volumes", name) // if it stays, so does its image
		return errors.Join(err, r.removeImage(ctx, ref))
	})
	return result, err
}

func (r *Runner) load(ctx context.Context, t trial, ref oci.Ref) error {
	image, err := labelled(ctx, t.image, ref.String())
	if err != nil {
		return err
	}
	file, err := archive.WriteTemp(ctx, "", ref, t.platform.OCI(), image)
	if err != nil {
		return err
	}
	defer os.Remove(file)
	patient, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(loadGrace, cancel) })
	defer stop()
	return r.engine.Load(patient, file)
}

// labelled returns image with one more label, and so with an ID of its own.
// Removing that cannot touch a copy of the image that the user has loaded.
func labelled(ctx context.Context, image *oci.Artifact, label string) (*oci.Artifact, error) {
	var data bytes.Buffer
	if err := image.Blobs[0].CopyTo(ctx, &data); err != nil {
		return nil, err
	}
	file, err := v1.ParseConfigFile(&data)
	if err != nil {
		return nil, err
	}
	if file.Config.Labels == nil {
		file.Config.Labels = map[string]string{}
	}
	file.Config.Labels["multimage.smoke"] = label
	text, err := json.Marshal(file)
	if err != nil {
		return nil, err
	}
	configBlob := oci.NewBlob(image.Config.MediaType, text)
	manifest, err := oci.NewManifest(oci.Body{MediaType: image.MediaType, Config: configBlob.Descriptor, Layers: image.Layers})
	return &oci.Artifact{Manifest: manifest, Blobs: slices.Concat([]oci.Blob{configBlob}, image.Blobs[1:])}, err
}

func (r *Runner) run(ctx context.Context, t trial, name string, ref oci.Ref) (outcome, error) {
	args := []string{
		"run", "--name=" + name, "--platform=" + t.platform.String(),
		"--pull=never", "--network=none", "--no-healthcheck", "--stop-timeout=0",
	}
	if r.engine.Program == engine.Podman {
		// It would pass on proxy settings, with their passwords. Its own limit holds even if we are killed.
		args = append(args, "--http-proxy=false", "--timeout="+strconv.Itoa(int(2*TimeLimit.Seconds())))
	}
	limited, cancel := context.WithTimeout(ctx, r.limit)
	defer cancel()
	result := outcome{started: true, output: newOutput(t.Expect)}
	cmd := r.engine.Command(limited, slices.Concat(args, []string{ref.String()}, t.Args)...)
	cmd.Stdout, cmd.Stderr = result.output.stream(), result.output.stream()
	err := cmd.Run()
	if ctx.Err() != nil {
		return result, context.Cause(ctx)
	}
	if err == nil {
		return result, nil
	}
	if cmd.ProcessState == nil {
		return result, err
	}
	result.timedOut = limited.Err() != nil
	result.code = cmd.ProcessState.ExitCode()
	// The engine's own exit codes are ones that a program may use too.
	if result.timedOut || result.code >= 125 && result.code <= 127 {
		since, err := r.engine.Ask(ctx, "container", "inspect", "--format={{.State.StartedAt}}", name)
		result.started = err == nil && since != "" && !strings.HasPrefix(since, "0001-")
	}
	return result, context.Cause(ctx)
}

func (r *Runner) removeImage(ctx context.Context, ref oci.Ref) error {
	ctx = context.WithoutCancel(ctx)
	// Pruning would take an untagged image of the user's that shares the lower layers.
	_, err := r.engine.Ask(ctx, "rmi", "--no-prune", ref.String())
	if err != nil && strings.Contains(err.Error(), "--no-prune") { // an older Podman lacks the flag
		_, err = r.engine.Ask(ctx, "rmi", ref.String())
	}
	if err != nil {
		return fmt.Errorf("%s rmi %s: %w", r.engine, ref, err)
	}
	return nil
}
