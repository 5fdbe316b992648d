package dockerbase

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"

	"github.com/multimage-build/multimage/internal/build/image"
	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/oci/platform"
	"github.com/multimage-build/multimage/internal/store/archive"
	"github.com/multimage-build/multimage/internal/store/registry"
	"github.com/multimage-build/multimage/internal/sys/proc"
)

// A Builder runs engines, and packs what they make.
type Builder struct {
	Assembler *image.Assembler
	Registry  *registry.Client
	Scratch   string
	Fresh     bool // the engine must not use its own cache
}

// AllLayers is the number of inherited layers to give where that is not known.
const AllLayers = math.MaxInt

// Build runs the engine on r. The lowest layers, which are inherited from r.Base, stay as they are.
func (b Builder) Build(ctx context.Context, engine Engine, r *Recipe, inherited int) (*image.Stored, error) {
	dir, err := os.MkdirTemp(b.Scratch, "")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if err := copyContext(ctx, r.Context, filepath.Join(dir, contextName)); err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(dir, dockerfileName), []byte(r.pinned()), 0o666); err != nil {
		return nil, err
	}
	// The engine reads this in place of any ignore file among the copies. Buildah
	// would pass over an empty one.
	if err := os.WriteFile(filepath.Join(dir, ignoreName), []byte(".multimage-ignores-nothing\n"), 0o666); err != nil {
		return nil, err
	}
	if err := b.runEngine(ctx, engine, r, dir); err != nil {
		return nil, r.explain(engine, err)
	}
	saved, err := archive.Open(filepath.Join(dir, archiveName))
	if err != nil {
		return nil, fmt.Errorf("reading what %s made of %s: %w", engine, r.target.Base, err)
	}
	defer saved.Close()
	// Buildah states arm/v7 for every arm, so the variant proves nothing.
	made, t := saved.Config, r.target
	if made.OS != "linux" || made.Architecture != t.Platform.GoArch {
		return nil, fault.Unfit.Errorf("%s made an image for %s/%s of %s", engine, made.OS, made.Architecture, t.Base).
			Hintf(fromHint, t.Platform)
	}
	if _, isBuildah := engine.(buildah); isBuildah { // it has reset the times itself
		inherited = AllLayers
	}
	stored, err := b.store(ctx, saved, inherited)
	if err != nil {
		return nil, fmt.Errorf("reading what %s made of %s: %w", engine, r.target.Base, err)
	}
	return stored, nil
}

const fromHint = "its FROM must name an image that has %s, with no other --platform"

// CheckShell refuses a base whose shell is for another processor. Engines label
// their result as they were asked to, whatever FROM gave them.
func CheckShell(ctx context.Context, base *image.Base, name string, p platform.Platform) error {
	shell, err := base.Files.Resolve(ctx, "/bin/sh")
	if err == nil && shell.Node != nil && shell.Program != nil && !shell.Program.Script && shell.Program.ELF != p.ELF {
		return fault.Unfit.Errorf("the base from %s has a /bin/sh that is built for %s", name, shell.Program.ELF).Hintf(fromHint, p)
	}
	return context.Cause(ctx)
}

// How much of an engine's output an error shows.
const (
	tailBytes = 16 << 10
	tailLines = 40
)

// logged runs the program. An error holds the end of both of its streams.
func (p program) logged(ctx context.Context, dir string, args ...string) error {
	cmd, log := proc.Command(ctx, dir, p.env, p.name, args...), &proc.Tail{Bytes: tailBytes, Lines: tailLines}
	cmd.Stdout, cmd.Stderr = log, log
	err := proc.Run(ctx, cmd)
	if err == nil || ctx.Err() != nil {
		return err
	}
	return fmt.Errorf("%w%s", err, log.Quote())
}

var (
	lacksPlatform = regexp.MustCompile(`no image found in (manifest list|image index)|no match for platform|no matching manifest for|` +
		`does not match the expected platform`)
	lacksEmulator = regexp.MustCompile(`(?i)exec format error`)
	lacksRuntime  = regexp.MustCompile(`error running container|(runc|crun) create failed|setup network`)
	lacksFile     = regexp.MustCompile(`checking on sources under|failed to (calculate|compute) (checksum|cache key)`)
)

func (r *Recipe) explain(engine Engine, err error) error {
	t, code, hint := r.target, fault.Failed, "mend the step that failed, and run the same command again"
	said := err.Error()
	switch {
	case errors.Is(err, context.Canceled):
		return err
	case lacksPlatform.MatchString(said):
		code, hint = fault.Unfit, fmt.Sprintf(fromHint, t.Platform)
	case lacksEmulator.MatchString(said):
		hint = "a step runs a program for another processor, or the emulator is not registered with binfmt_misc's F flag"
	case lacksRuntime.MatchString(said):
		hint = "where buildah cannot start a container, as inside another one, set BUILDAH_ISOLATION=chroot"
	case lacksFile.MatchString(said):
		hint = fmt.Sprintf("COPY and ADD read from %q, less what .dockerignore lists; base.context chooses another folder",
			t.Base.Dockerfile.Context)
	}
	return code.Errorf("%s could not build %s for %s: %w", engine, t.Base, t.Platform, err).Hintf("%s", hint)
}
