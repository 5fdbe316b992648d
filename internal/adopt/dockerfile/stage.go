package dockerfile

import (
	"cmp"
	"context"
	"debug/elf"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"

	"github.com/multimage-build/multimage/internal/adopt/dryrun"
	"github.com/multimage-build/multimage/internal/adopt/fact"
)

// follow returns what a stage holds at its end: the project's files that it
// copies, and the programs that it compiles.
func (c *converter) follow(ctx context.Context, s *stage) *dryrun.Disk {
	if s.disk != nil {
		return s.disk
	}
	s.disk = c.machine.NewDisk(nil)
	if s.parent != nil {
		s.disk = c.follow(ctx, s.parent).Clone()
		s.foreign = slices.Clone(s.parent.foreign)
	}
	for _, step := range s.steps {
		if cp, ok := asCopy(step.Command); ok {
			step.intoMade = s.disk.IsDir(below(step.dir, cp.DestPath))
			c.followCopy(ctx, s, step, cp)
		}
		switch command := step.Command.(type) {
		case *instructions.WorkdirCommand:
			s.disk.MakeDir(below(step.dir, command.Path))
		case *instructions.RunCommand:
			c.followRun(ctx, s, step, command)
		}
	}
	return s.disk
}

// sourceOf returns the disk that a --from names, and the folder that paths start at.
func (c *converter) sourceOf(ctx context.Context, from string) (*dryrun.Disk, string) {
	if from == "" {
		return c.host, c.build.Context
	}
	if s := c.source(from); s != nil {
		return c.follow(ctx, s), "/"
	}
	return c.machine.NewDisk(nil), "/image"
}

func (c *converter) followCopy(ctx context.Context, to *stage, s *step, cp *instructions.CopyCommand) {
	disk, start := c.sourceOf(ctx, cp.From)
	for _, source := range cp.SourcePaths {
		pattern := path.Join(start, below("/", source))
		if !fetchesOrUnpacks(s) {
			c.findProgram(ctx, s, cp, disk, pattern)
		}
		if disk.Glob(pattern) == nil && c.source(cp.From) != nil { // what a step that is not known has made
			place := dryrun.Place{Disk: to.disk, Dir: "/", At: c.at(s)}
			to.foreign = append(to.foreign, dryrun.CopyOf(place, disk.Real(pattern), below(s.dir, cp.DestPath)))
		}
		for _, name := range disk.Glob(pattern) {
			target := below(s.dir, cp.DestPath)
			if cp.Parents {
				target = path.Join(target, strings.TrimPrefix(name, start))
			} else if !disk.IsDir(name) {
				target = destination(s, cp, path.Base(name))
			}
			if path.Base(name) == ".git" && path.Base(target) != ".git" { // it would hide the source in that folder
				continue
			}
			if _, made := disk.Files[disk.Real(name)]; !made && c.machine.InRepository(disk.Real(name)) {
				to.disk.Mount(disk.Real(name), target)
			}
			to.disk.Copy(disk, name, target)
		}
	}
	for _, content := range cp.SourceContents {
		to.disk.Write(destination(s, cp, content.Path), fact.File{Text: content.Data})
	}
}

// onlyHeredoc matches a RUN whose whole script is a here-document.
var onlyHeredoc = regexp.MustCompile(`^<<\S+$`)

func (c *converter) followRun(ctx context.Context, in *stage, s *step, run *instructions.RunCommand) {
	m := c.machine
	place := dryrun.Place{Disk: in.disk, Dir: cmp.Or(s.dir, "/"), Env: s.env, Arch: c.build.Arch, At: c.at(s)}
	for _, mount := range instructions.GetMounts(run) {
		if mount.Type == instructions.MountTypeBind {
			disk, start := c.sourceOf(ctx, mount.From)
			from := path.Join(start, mount.Source)
			in.disk.Mount(disk.Real(from), place.Abs(mount.Target))
			in.disk.Copy(disk, from, place.Abs(mount.Target))
		}
	}
	m.Record = dryrun.Record{Described: m.Described, Read: m.Read}
	script := strings.Join(run.CmdLine, " ")
	switch {
	case !run.PrependShell:
		m.Exec(ctx, place, run.CmdLine...)
	case len(run.Files) == 1 && onlyHeredoc.MatchString(script):
		m.Line(ctx, place, run.Files[0].Data)
	default:
		for _, file := range run.Files {
			script += "\n" + file.Data + file.Name
		}
		m.Line(ctx, place, script)
	}
	s.commands, in.foreign = m.Commands, append(in.foreign, m.Foreign...)
	if !slices.Contains(c.final.lineage(), in) { // the image's own commands are left to an engine
		c.doubts = append(c.doubts, m.Gaps...)
	}
}

// findProgram looks for the program that a COPY means, where the release was not
// seen to put a file there.
func (c *converter) findProgram(ctx context.Context, s *step, cp *instructions.CopyCommand, disk *dryrun.Disk, pattern string) {
	isThere := func(name string) bool {
		file, made := disk.Files[disk.Real(name)]
		return made && !file.IsDir || disk.IsDir(name) || !made && !isExecutable(disk.Real(name))
	}
	builder := c.source(cp.From)
	if slices.ContainsFunc(disk.Glob(pattern), isThere) || cp.From != "" &&
		(builder == nil || !c.hasSource(builder) || builder.installs(pattern)) {
		return
	}
	name := strings.Trim(path.Base(pattern), "*-_")
	pattern = path.Join(path.Dir(pattern), name)
	if cp.From == "" {
		own := c.choose(slices.Concat(c.exported(ctx), c.build.Programs), name)
		if program := cmp.Or(own, c.choose(c.project.Programs, name)); program != nil {
			disk.Write(pattern, fact.File{Program: program})
			return
		}
	}
	names := []string{name}
	if name == path.Base(path.Dir(pattern)) {
		names = append(names, path.Base(c.machine.Root))
	}
	if program := builder.unplaced(names...); program != nil {
		disk.Write(pattern, fact.File{Program: program})
		return
	}
	main := c.mainCalled(name)
	if main == "" && c.starts(destination(s, cp, name), name) && path.Ext(name) == "" {
		if beside := path.Dir(c.name); slices.Contains(c.machine.Mains, beside) {
			main = beside
		} else if len(c.machine.Mains) == 1 {
			main = c.machine.Mains[0]
		}
	}
	if path.Ext(name) != "" && main == "" {
		return
	}
	var program fact.Program
	switch found := c.choose(c.project.Compiled(ctx, name), name); {
	case found != nil && !c.project.InCI && cp.From == "":
		program = *found
	case found != nil:
		program = *found
		program.Doubts = append(slices.Clip(found.Doubts),
			fact.Doubtf(c.at(s), "build", "the release is not seen to compile %s; assumed to be as at %s", name, found.At))
	case main != "":
		program = fact.Program{Main: main, LDFlags: "-s -w", At: c.at(s)}
		program.Doubts = []fact.Doubt{fact.Doubtf(c.at(s), "build",
			"nothing is seen to compile %s; assumed the main package in %s, stripped, with no vars and no tags", name, asMain(main))}
	default:
		return
	}
	disk.Write(pattern, fact.File{Program: &program})
}

// unplaced returns the only program anywhere in a stage that has one of the names, or nil. The stage's base may choose
// the folder, and a makefile may name it after its own folder, which here is the checkout's.
func (s *stage) unplaced(names ...string) (found *fact.Program) {
	if s == nil {
		return nil
	}
	for at, file := range s.disk.Files {
		if file.Program != nil && slices.Contains(names, path.Base(at)) {
			if found != nil && found != file.Program {
				return nil
			}
			found = file.Program
		}
	}
	return found
}

// choose returns the last program of that name, for this architecture if there is one.
func (c *converter) choose(programs []*fact.Program, name string) (chosen *fact.Program) {
	for _, p := range programs {
		if p.IsCalled(name) && (chosen == nil || p.Arch == c.build.Arch || chosen.Arch != c.build.Arch) {
			chosen = p
		}
	}
	return chosen
}

func isExecutable(name string) bool {
	file, err := elf.Open(name)
	if err == nil {
		_ = file.Close()
	}
	return err == nil
}

// hasSource reports whether a stage is given Go code of the project. One that is
// not compiles somebody else's.
func (c *converter) hasSource(s *stage) bool {
	return slices.ContainsFunc(s.history(), func(step *step) bool {
		cp, ok := asCopy(step.Command)
		return s.disk.Exists(step.dir+"/go.mod") || ok && s.disk.Exists(below(step.dir, cp.DestPath)+"/go.mod")
	})
}

// mainCalled returns the main package that a file is named after, or "". Of
// several, it prefers one beside the Dockerfile, then one under cmd.
func (c *converter) mainCalled(name string) string {
	name = fact.PlainName(name)
	mains := slices.DeleteFunc(slices.Clone(c.machine.Mains), func(main string) bool { return c.machine.ProgramName(main) != name })
	for _, folder := range []string{path.Dir(c.name), "cmd/" + name, path.Join(path.Dir(c.name), "cmd", name)} {
		if slices.Contains(mains, folder) {
			return folder
		}
	}
	return append(mains, "")[0]
}

// starts reports whether the image's ENTRYPOINT or CMD begins with one of the programs.
func (c *converter) starts(programs ...string) bool {
	return slices.ContainsFunc(c.final.history(), func(s *step) bool {
		words := strings.Fields(strings.Join(commandLine(s).CmdLine, " "))
		return len(words) > 0 && slices.ContainsFunc(programs,
			func(program string) bool { return path.Base(words[0]) == path.Base(program) })
	})
}
