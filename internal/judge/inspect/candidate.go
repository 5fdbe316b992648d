package inspect

import (
	"context"
	"fmt"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/judge/check"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/oci/platform"
	"github.com/multimage-build/multimage/internal/oci/rootfs"
)

// A Candidate is one image of a reference, judged by its manifest and its config.
type Candidate struct {
	Verdict
	Image *oci.Image // nil if it could not be read

	published *Published
	platform  platform.Platform
}

// Read compares an entry with its config. It opens no layer.
func (pub *Published) Read(ctx context.Context, entry v1.Descriptor) *Candidate {
	image, err := pub.Image(ctx, entry)
	if err != nil {
		return &Candidate{Verdict: Failure(err)}
	}
	if listed, size := entry.Size, image.Descriptor().Size; listed != size { // a runtime must not trust such a manifest
		reason := fmt.Sprintf("it is listed with %d bytes, but its manifest has %d", listed, size)
		return &Candidate{Verdict: Verdict{Status: Broken, Reason: reason}}
	}
	c := &Candidate{Image: image, published: pub}
	c.Verdict = c.compare(*entry.Platform)
	return c
}

func (c *Candidate) compare(listed v1.Platform) Verdict {
	stated := c.Image.Platform()
	var known bool
	c.platform, known = platform.FromOCI(listed)
	if !known {
		if !strings.EqualFold(listed.OS, stated.OS) || !strings.EqualFold(listed.Architecture, stated.Architecture) {
			reason := fmt.Sprintf("it is listed as %s, but its config says %s", platform.Describe(listed), platform.Describe(stated))
			return Verdict{Status: Broken, Reason: reason}
		}
		return Verdict{Status: Unchecked, Reason: "only Linux images for the processors that Go supports are judged"}
	}
	// A config may ask less of the processor than its entry does.
	if p, ok := platform.FromOCI(stated); !ok || !c.platform.Runs(p) {
		if err := check.Config(c.platform, stated); err != nil {
			return Failure(err)
		}
	}
	if err := check.Manifest(c.Image); err != nil {
		return Failure(err)
	}
	return Verdict{Status: OK}
}

// Start judges the program that each container would start in an image that is OK
// so far, reading each layer at most once. An error is a fault of the layers.
func (c *Candidate) Start(ctx context.Context, containers []check.Container) ([]Verdict, error) {
	var verdicts []Verdict
	err := c.withFiles(ctx, func(files rootfs.FS) {
		for _, container := range containers {
			verdicts = append(verdicts, outcome(check.Process(ctx, c.platform, container, files)))
		}
	})
	return verdicts, err
}

// judgeAll judges the image as it is, and the programs at the paths.
func (c *Candidate) judgeAll(ctx context.Context, paths []string) Verdict {
	if c.Status != OK {
		return c.Verdict
	}
	var worst Verdict
	err := c.withFiles(ctx, func(files rootfs.FS) {
		container := check.Container{Config: c.Image.ConfigFile.Config}
		worst = outcome(check.Process(ctx, c.platform, container, files))
		for _, path := range paths {
			v := outcome(check.Process(ctx, c.platform, container.Starting(path), files))
			if v.NotFound { // another tool may have made the image, with its program elsewhere
				v = worst
				v.Status, v.Reason = Unchecked, "it lacks the project's "+path
			}
			if worst.Status.Worse(v.Status) != worst.Status {
				worst = v
			}
		}
		if err := check.Programs(ctx, c.platform, container.Config, files); err != nil && worst.Status != Broken {
			worst = Failure(err)
		}
	})
	if err != nil {
		return Failure(err)
	}
	return worst
}

// withFiles calls use with the image's file system, if its layers can be unpacked.
func (c *Candidate) withFiles(ctx context.Context, use func(rootfs.FS)) error {
	j := c.published.judge
	return j.deep.Do(ctx, func() error {
		task := j.console.Task(c.published.Ref.String(), c.platform.Name)
		task.Step("reading layers")
		defer task.Done("read")
		files := j.layers.FS(c.Image.LayerBlobs())
		if err := check.Layers(ctx, c.Image, files); err != nil {
			return err
		}
		use(files)
		return nil
	})
}
