package gobuild

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/multimage-build/multimage/internal/sys/proc"
)

// LinkedOnly returns the names of the files in the compiler's cache that hold
// packages of the finished jobs which an edit is unlikely to compile against: those
// of other modules that no package of the project imports. env says where that cache is.
func LinkedOnly(ctx context.Context, jobs []*Job, env []string) (map[string]bool, error) {
	linkedOnly, needed := map[string]bool{}, map[string]bool{}
	for _, job := range jobs {
		packages, err := job.listCompiled(ctx, env)
		if err != nil {
			return nil, err
		}
		imported := map[string]bool{}
		for _, p := range slices.Backward(packages) { // go list puts a package after those that it imports
			own := p.Module != nil && cmp.Or(p.Module.Replace, p.Module).Version == ""
			if own {
				for _, path := range p.Imports {
					imported[path] = true
				}
			}
			name := filepath.Base(p.Export)
			needed[name] = needed[name] || own || p.Standard || imported[p.ImportPath]
			linkedOnly[name] = !needed[name]
		}
	}
	return linkedOnly, nil
}

// listCompiled describes the packages of a finished job, each with its file in the compiler's cache.
func (j *Job) listCompiled(ctx context.Context, env []string) (packages Packages, _ error) {
	scratch, err := os.MkdirTemp("", "multimage-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	flags, err := j.flags(filepath.Join(scratch, "overlay.json"))
	if err != nil {
		return nil, err
	}
	line := slices.Concat([]string{"list", "-deps", "-export", "-json=ImportPath,Standard,Module,Imports,Export"}, flags, j.mains())
	err = j.withModules(ctx, nil, func(keptEnv []string) error {
		said, err := proc.Output(ctx, j.command(ctx, slices.Concat(env, keptEnv), line...))
		if err == nil {
			packages, err = decodePackages(said)
		}
		return err
	})
	return packages, err
}
