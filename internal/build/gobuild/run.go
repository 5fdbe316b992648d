package gobuild

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/store/cache"
	"github.com/multimage-build/multimage/internal/sys/atomicfile"
	"github.com/multimage-build/multimage/internal/sys/proc"
)

// A Runner runs jobs within the machine's means. The caller holds the lock on
// the output directory.
type Runner struct {
	Budget  Budget
	Cache   *cache.Cache
	Scratch string // an empty directory on the outputs' file system
}

// WithCache calls build, perhaps more than once, with the variables that say where the compiler's cache is.
type WithCache func(ctx context.Context, build func(env []string) error) error

// Run compiles job's binaries and puts each in place atomically. A long compile
// calls report with how many of its packages are done.
func (r Runner) Run(ctx context.Context, job *Job, withCache WithCache, report func(done, total int)) error {
	stage, err := os.MkdirTemp(r.Scratch, "")
	if err != nil {
		return err
	}
	defer os.RemoveAll(stage)

	flags, err := job.flags(stage + ".overlay.json")
	if err != nil {
		return err
	}
	for _, p := range job.programs {
		// go build reads the build ID of a file that is already at its output
		// path, and does not link again if that is current.
		if linked, ok := cache.Load[string](r.Cache, fingerprintKey(p)); ok && linked == fingerprint(p.outputs[0]) {
			p.fingerprint = linked
			_ = atomicfile.Link(p.outputs[0], filepath.Join(stage, p.name))
		}
	}
	env := append(r.Budget.variables(job.ambient), "GOTMPDIR="+r.Scratch)
	err = job.withModules(ctx, job.mains(), func(keptEnv []string) error {
		return withCache(ctx, func(cacheEnv []string) error {
			return r.build(ctx, job, stage, slices.Concat(env, cacheEnv, keptEnv), slices.Concat(flags, job.mains()), report)
		})
	})
	if err != nil {
		return job.explain(err)
	}
	for _, p := range job.programs {
		built := filepath.Join(stage, p.name)
		if !atomicfile.Linked(built, p.outputs[0]) {
			if err := writeVersion(built, job.version); err != nil {
				return fmt.Errorf("writing the version into %s: %w", p.name, err)
			}
			p.fingerprint = fingerprint(built)
			cache.Store(r.Cache, fingerprintKey(p), p.fingerprint)
		}
		for _, output := range p.outputs {
			if err := atomicfile.Link(built, output); err != nil {
				return err
			}
		}
	}
	return nil
}

// build runs go build, which leaves the binaries in stage.
func (r Runner) build(ctx context.Context, job *Job, stage string, env, flagsAndMains []string, report func(done, total int)) error {
	listCtx, stopListing := context.WithCancel(ctx)
	p := &progress{report: report, started: map[string]bool{}}
	p.listPackages = func() map[string]bool { return job.listPackages(listCtx, env, flagsAndMains) }
	defer p.listing.Wait()
	defer stopListing()

	args := []string{"build", "-p=" + strconv.Itoa(r.Budget.Processes), "-o", stage + string(filepath.Separator), "-v"}
	cmd := job.command(ctx, env, append(args, flagsAndMains...)...)
	cmd.Stderr = p
	err := proc.Run(ctx, cmd)
	switch {
	case err == nil || ctx.Err() != nil:
		return err
	case p.rest() == "":
		return fmt.Errorf("go: %w", err)
	}
	return &proc.Failure{Said: p.rest()}
}

// flags returns the flags for go build. It may write the file overlayPath.
func (j *Job) flags(overlayPath string) ([]string, error) {
	flags := slices.Clone(j.Flags)
	if j.version != "" {
		tags := append(config.Words(j.flag("tags")), versionTag(j.version))
		flags = append(flags, "-tags="+strings.Join(tags, ","))
	}
	if len(j.overlay) == 0 {
		return flags, nil
	}
	overlay := struct{ Replace map[string]string }{maps.Clone(j.overlay)}
	if own := j.flag("overlay"); own != "" { // the go command takes only one, so the image's own is merged in
		if !filepath.IsAbs(own) {
			own = filepath.Join(j.Dir, own)
		}
		var theirs struct{ Replace map[string]string }
		text, err := os.ReadFile(own)
		if err := cmp.Or(err, json.Unmarshal(text, &theirs)); err != nil {
			return nil, fmt.Errorf("reading -overlay: %w", err)
		}
		for source, replacement := range theirs.Replace {
			if !filepath.IsAbs(source) {
				source = filepath.Join(j.Dir, source)
			}
			overlay.Replace[source] = replacement
		}
	}
	text, err := json.Marshal(overlay)
	if err != nil {
		return nil, err
	}
	return append(flags, "-overlay="+overlayPath), os.WriteFile(overlayPath, text, 0o666)
}

// explain puts the compiler's words under the architecture's name.
func (j *Job) explain(err error) error {
	failure, ok := errors.AsType[*proc.Failure](err)
	if !ok {
		return err
	}
	said, ldflags := failure.Said, j.Targets[0].Build.LDFlags
	if usage := strings.Index(said, "\nusage: link"); usage >= 0 {
		return ldflags.Errorf("the linker refuses these flags:\n%s", indent(said[:usage])).Hintf("%s", ldflagsHint(ldflags))
	}
	if strings.Contains(said, "cannot set with -X") {
		return fault.Usage.Errorf("vars: a variable cannot be set:\n%s", indent(said)).Hintf("declare it with the type string")
	}
	var names []string
	for _, t := range j.Targets {
		names = append(names, t.Name)
	}
	system := j.Settings.Get("GOOS") + "/" + j.Platform.Name
	failed := fault.Failed.Errorf("compiling %s for %s failed:\n%s", strings.Join(names, ", "), system, indent(said))
	switch {
	case strings.Contains(said, "no space left on device"):
		return failed.Hintf("free some disk space and run the same command again")
	case strings.Contains(said, "inconsistent vendoring"):
		return failed.Hintf("run go mod vendor, or put -mod=mod under build.flags in image.yaml to pass the folder over")
	case strings.Contains(said, "# runtime/cgo"):
		return failed.Hintf("cgo needs a C compiler for %s; name it in build.archEnv as %[1]s: {CC: ...}", j.Platform.Name)
	case strings.Contains(said, "/link: ") && ldflags.Origin.Variable != "":
		return failed.Hintf("%s", ldflagsHint(ldflags))
	}
	return failed
}

func indent(text string) string { return "    " + strings.ReplaceAll(text, "\n", "\n    ") }
