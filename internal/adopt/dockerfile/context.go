package dockerfile

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"

	"github.com/multimage-build/multimage/internal/adopt/dryrun"
	"github.com/multimage-build/multimage/internal/adopt/fact"
)

// ChooseContext returns the context for a Dockerfile that nothing is seen to
// build: its folder or the project root, whichever has more of what is copied.
func ChooseContext(m *dryrun.Machine, b *fact.Build) (string, error) {
	d, err := parse(b)
	if err != nil {
		return "", err
	}
	disk := m.NewDisk(nil)
	found := func(context string) (n int) {
		for _, stage := range d.stages {
			for _, s := range stage.steps {
				if cp, ok := asCopy(s.Command); ok && cp.From == "" {
					n += len(slices.DeleteFunc(slices.Clone(cp.SourcePaths),
						func(source string) bool { return disk.Glob(path.Join(context, source)) == nil }))
				}
			}
			if goBase.MatchString(stage.image) && disk.Exists(context+"/go.mod") {
				n++
			}
		}
		return n
	}
	if dir := path.Dir(path.Join(m.Root, d.name)); found(dir) >= found(m.Root) {
		return dir, nil
	}
	return m.Root, nil
}

// exported returns the programs that earlier builds wrote into the context, with --output.
func (c *converter) exported(ctx context.Context) (programs []*fact.Program) {
	for _, export := range c.build.Exports {
		if export.Arch != "" && export.Arch != c.build.Arch {
			continue
		}
		b := *export
		b.Arch, b.Exports = cmp.Or(b.Arch, "amd64"), nil
		earlier, err := newConverter(c.project, &b)
		if err != nil {
			continue // its programs are then doubted, as those that nothing compiles
		}
		programs = append(programs, earlier.programs(ctx)...)
		c.exportSteps = append(c.exportSteps, earlier.earlierSteps()...)
	}
	return programs
}

// programs returns those in the last stage, each with the doubts about how they were made.
func (c *converter) programs(ctx context.Context) (programs []*fact.Program) {
	disk := c.follow(ctx, c.final)
	for _, name := range slices.Sorted(maps.Keys(disk.Files)) {
		if file := disk.Files[name]; file.Program != nil {
			program := *file.Program
			program.Name, program.Doubts = path.Base(name), slices.Concat(program.Doubts, c.doubts)
			programs = append(programs, &program)
		}
	}
	return programs
}
