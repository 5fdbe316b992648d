package project

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/judge/audit"
	"github.com/multimage-build/multimage/internal/judge/inspect"
	"github.com/multimage-build/multimage/internal/judge/verify"
	"github.com/multimage-build/multimage/internal/kube"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/oci/platform"
	"github.com/multimage-build/multimage/internal/session"
)

// Verify checks the project's published tags. If it finds a problem, it returns the report and an error.
func (p *Project) Verify(ctx context.Context, options Select) (*VerifyReport, error) {
	return call(ctx, p, needs{only: options.Only, inputs: true}, func(ctx context.Context, r run) (*VerifyReport, error) {
		report, err := verify.Run(ctx, r.Session, r.project.Images)
		if err != nil {
			return nil, err
		}
		return report, report.Err()
	})
}

// Inspect holds the options of [Project.Inspect].
type Inspect struct {
	Arch []string // architectures that the image must have
}

// Inspect lists and checks the platforms of anybody's image. It needs no project
// in Dir. If the image is not ok, it returns the report and an error.
func (p *Project) Inspect(ctx context.Context, reference string, options Inspect) (*InspectReport, error) {
	return judge(ctx, p, func(j *inspect.Judge) (*InspectReport, error) {
		ref, err := oci.ParseRef(reference)
		if err != nil {
			return nil, err
		}
		wanted, err := architectures("-arch", options.Arch)
		if err != nil {
			return nil, err
		}
		report, err := j.Inspect(ctx, ref, wanted)
		if err != nil {
			return nil, err
		}
		return report, report.Err()
	})
}

// Audit holds the options of [Project.Audit].
type Audit struct {
	Arch []string // the nodes' architectures; none means ALL_ARCH, else amd64 and arm64
	Deep bool     // also open layers, to check the programs that start
}

// Audit finds the images in Kubernetes manifests that will not run. path is a
// file or a folder, starting from Dir, or "-" for Stdin. It needs no project in
// Dir. If an image is not ok, it returns the report and an error.
func (p *Project) Audit(ctx context.Context, path string, options Audit) (*AuditReport, error) {
	return judge(ctx, p, func(j *inspect.Judge) (*AuditReport, error) {
		origin, names := "-arch", options.Arch
		if len(names) == 0 {
			origin, names = "ALL_ARCH", []string{cmp.Or(p.host.Env.Get("ALL_ARCH"), config.DefaultArch)}
		}
		wanted, err := architectures(origin, names)
		if err != nil {
			return nil, err
		}
		inventory, err := kube.Load(ctx, p.dir, path, p.stdin)
		if err != nil {
			return nil, err
		}
		report, err := audit.Audit{Judge: j, Arch: wanted, Deep: options.Deep}.Run(ctx, inventory)
		if err != nil {
			return nil, err
		}
		return report, report.Err()
	})
}

// judge is the frame of the methods that read no project.
func judge[R any](ctx context.Context, p *Project, work func(*inspect.Judge) (R, error)) (R, error) {
	s := session.New(p.host, p.dir, p.stdin, p.log)
	defer s.Close()
	report, err := work(inspect.NewJudge(s.Registry, s.Layers, s.Console))
	return report, session.Final(ctx, err)
}

// architectures refuses a list of nothing but commas, which every image would pass.
func architectures(origin string, names []string) ([]platform.Platform, error) {
	wanted, err := platform.ParseList(strings.Join(names, ","))
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", origin, err)
	case len(names) > 0 && len(wanted) == 0:
		return nil, fault.Usage.Errorf("%s lists no architecture", origin).Hintf("write one or more, as in amd64,arm64")
	}
	return wanted, nil
}
