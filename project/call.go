package project

import (
	"cmp"
	"context"
	"os"
	"time"

	"github.com/multimage-build/multimage/internal/build"
	"github.com/multimage-build/multimage/internal/build/gocache"
	"github.com/multimage-build/multimage/internal/build/inputs"
	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/oci/platform"
	"github.com/multimage-build/multimage/internal/session"
	"github.com/multimage-build/multimage/internal/sys/lists"
)

// needs says what a method needs before it can start.
type needs struct {
	only      []string
	distOnly  bool // the entries that only dist builds count too
	optional  bool // a project with no image will do
	inputs    bool // the images' versions, which depend on whether they are dirty
	publishes bool // each image must have a registry, and no review key
	// arch is set for a method that may work on one architecture alone.
	arch archChoice
	// compiles is set for a method that compiles, and lists what. It implies before and inputs.
	compiles func(described *config.Project, arch string) ([]config.Compilation, error)
}

// A run is what one call works with. It never changes.
type run struct {
	*session.Session
	project *config.Project
	inputs  *inputs.Inputs // nil unless needed
	builder *build.Builder // nil if inputs is
	arch    string         // the one to work on, or "" for all
}

// call is the frame of every method that needs the project: it describes the
// checkout as it is now, does the work, and gives any error its final form.
func call[R any](ctx context.Context, p *Project, n needs, work func(context.Context, run) (R, error)) (result R, err error) {
	defer func() { err = session.Final(ctx, err) }()
	described, done, err := p.describe(ctx, n)
	defer done()
	if err != nil {
		return result, err
	}
	arch, err := n.chooseArch(described)
	if err != nil {
		return result, err
	}
	if n.publishes {
		if err := checkPublishable(described.Images); err != nil {
			return result, err
		}
	}
	r := run{Session: session.New(p.host, described.Root, p.stdin, p.log), project: described, arch: arch}
	defer r.Close()
	ctx, saveModules := gocache.WithModules(ctx, r.Session, described)
	if n.inputs || n.compiles != nil {
		r.inputs, err = readInputs(ctx, r, n)
		if err != nil {
			return result, err
		}
		r.project, r.builder = r.inputs.Project, build.New(r.Session, r.inputs)
	}
	result, err = work(ctx, r)
	if r.builder != nil {
		r.builder.Close()
	}
	if err == nil && n.compiles != nil {
		saveModules()
	}
	return result, err
}

// checkPublishable reports review items first, since one of them may be the registry.
func checkPublishable(images []*config.Image) error {
	unreviewed, unplaced := lists.Map(images, (*config.Image).NeedReviewed), lists.Map(images, (*config.Image).NeedRegistry)
	return cmp.Or(append(unreviewed, unplaced...)...)
}

// describe returns the description, after before has run if n compiles. The caller defers done, even after an error.
func (p *Project) describe(ctx context.Context, n needs) (_ *config.Project, done func(), err error) {
	done = func() {}
	options := config.Options{Only: n.only, BeforePending: n.compiles == nil}
	described, err := p.load(ctx, options)
	if n.compiles != nil && (err != nil || hasBefore(described, n)) { // the commands may mend the error, or change the description
		options.BeforeStarted = time.Now()
		done, err = p.runBefore(ctx, n)
		if err != nil {
			return nil, done, err
		}
		described, err = p.load(ctx, options)
	}
	if err != nil || n.optional {
		return described, done, err
	}
	if err := described.NeedImages(); err != nil || n.distOnly {
		return described, done, err
	}
	described, err = described.WithoutDistOnly()
	return described, done, err
}

func (p *Project) load(ctx context.Context, options config.Options) (*config.Project, error) {
	if info, err := os.Stat(p.dir); err != nil || !info.IsDir() {
		return nil, fault.Usage.Errorf("there is no folder %s", p.dir).Hintf("name the project's root")
	}
	options.Dir, options.Images = p.dir, p.images
	return config.Load(ctx, p.host, options)
}

func readInputs(ctx context.Context, r run, n needs) (*inputs.Inputs, error) {
	if n.compiles == nil {
		return inputs.Read(ctx, r.project, r.Cache, nil)
	}
	more, err := n.compiles(r.project, r.arch)
	if err != nil {
		return nil, err
	}
	return inputs.Read(ctx, r.project, r.Cache, more)
}

// An archChoice returns the one architecture that a method works on, or "" for all.
type archChoice func(*config.Project) (string, error)

func allArchs(*config.Project) (string, error) { return "", nil }

// byGOARCH is the choice of the targets that GOARCH narrows.
var byGOARCH archChoice = (*config.Project).Narrowed

func oneArch(name string) archChoice {
	return func(*config.Project) (string, error) {
		_, err := platform.Parse(name)
		return name, err
	}
}

// images returns the needs of a method that builds images.
func (choose archChoice) images(only []string) needs {
	return needs{only: only, arch: choose, compiles: (*config.Project).ImageCompilations}
}

func (n needs) chooseArch(described *config.Project) (string, error) {
	if n.arch == nil {
		return "", nil
	}
	return n.arch(described)
}
