package dockerfile

import (
	"context"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"

	"github.com/multimage-build/multimage/internal/adopt/dryrun"
	"github.com/multimage-build/multimage/internal/adopt/fact"
	"github.com/multimage-build/multimage/internal/config"
)

var (
	archiveOrURL = regexp.MustCompile(`://|^git@|\.(tar(\.\w+)?|tgz|tbz2?|txz)$`)
	octalMode    = regexp.MustCompile(`^([0-7]{3,4})?$`)
	rootOwner    = regexp.MustCompile(`^((0|root)(:(0|root))?)?$`)
)

func fetchesOrUnpacks(s *step) bool {
	add, ok := s.Command.(*instructions.AddCommand)
	return ok && slices.ContainsFunc(add.SourcePaths, archiveOrURL.MatchString)
}

// intoFolder reports whether a COPY's destination is a folder, as far as that
// can be told without the base.
func intoFolder(s *step, cp *instructions.CopyCommand) bool {
	return len(cp.SourcePaths) > 1 || strings.HasSuffix(cp.DestPath, "/") || path.Base(cp.DestPath) == "." || s.intoMade ||
		dryrun.CommonFolder.MatchString(below(s.dir, cp.DestPath))
}

func destination(s *step, cp *instructions.CopyCommand, name string) string {
	if intoFolder(s, cp) {
		return path.Join(below(s.dir, cp.DestPath), name)
	}
	return below(s.dir, cp.DestPath)
}

// A copying is what is left of a COPY once its Go programs are taken out.
type copying struct {
	sources     []int // which of its sources remain
	files       []copied
	needsEngine bool
}

// A copied is a file or a folder of the project that a COPY takes.
type copied struct {
	path       string // in the project
	name       string // what it is called by then
	executable bool   // the release has made it so
}

// readCopy takes the Go programs and the licences out of a COPY.
func (c *converter) readCopy(ctx context.Context, s *step, cp *instructions.CopyCommand) (rest copying) {
	rest.needsEngine = len(cp.SourceContents) > 0
	disk, start := c.sourceOf(ctx, cp.From)
	for i, source := range cp.SourcePaths {
		pattern := path.Join(start, below("/", source))
		if disk.Files[disk.Real(strings.TrimSuffix(pattern, "/*"))].Licenses && (cp.From == "" || c.hasSource(c.source(cp.From))) {
			c.file.Licenses.Value = below(s.dir, cp.DestPath)
			c.notef(s, "licenses gathers the licence files in place of go-licenses, in a folder for each module")
			continue
		}
		matches := disk.Glob(pattern)
		if disk == c.host && len(matches) > 1 {
			patterns := c.dockerignore()
			matches = slices.DeleteFunc(matches, func(name string) bool { return c.isLeftOutOfContext(name, patterns) })
		}
		others := slices.DeleteFunc(slices.Clone(matches), func(name string) bool { return c.takePrograms(s, cp, disk, name) })
		if len(others) == 0 && len(matches) > 0 {
			continue
		}
		if len(others) == 1 && !strings.Contains(source, "*") || len(others) < len(matches) && len(others) == 1 {
			pattern = others[0]
		}
		file := c.origin(c.source(cp.From), disk, pattern)
		if builder := c.source(cp.From); file == "" && builder != nil && c.mayBeOurs(builder, pattern) {
			c.doubtf(s, "binaries", "how %s is made was not found; assumed that it is no Go program of this project, and left "+
				"to the engine", source)
		}
		rest.sources = append(rest.sources, i)
		rest.files = append(rest.files, copied{file, path.Base(pattern), disk.Files[disk.Real(pattern)].Executable})
		rest.needsEngine = rest.needsEngine || file == "" || fetchesOrUnpacks(s) || cp.Parents || !octalMode.MatchString(cp.Chmod)
	}
	return rest
}

var systemFile = regexp.MustCompile(`^/(etc|lib\w*|usr/(lib\w*|share|local/go)|tmp|var|home)(/|$)`)

// mayBeOurs reports whether what a stage has at name could be a program of the project that was not seen to be compiled.
func (c *converter) mayBeOurs(builder *stage, name string) bool {
	_, made := builder.disk.Files[builder.disk.Real(name)]
	isSourceFolder := c.machine.NewDisk(nil).IsDir(builder.disk.Real(name))
	if made || isSourceFolder || systemFile.MatchString(name) || builder.installs(name) || !c.hasSource(builder) {
		return false
	}
	isProgram := func(file fact.File) bool { return file.Program != nil }
	seenToCompile := slices.ContainsFunc(slices.Collect(maps.Values(builder.disk.Files)), isProgram)
	return c.mainCalled(path.Base(name)) != "" || !seenToCompile && !otherToolchain.MatchString(builder.lineage()[0].image)
}

var otherToolchain = regexp.MustCompile(`(^|/)(node|bun|rust|python)([:@]|$)`)

// installs reports whether a stage installs a package that is named as a file is.
func (s *stage) installs(name string) bool {
	for _, step := range s.history() {
		for _, command := range step.commands {
			if changesSystem.MatchString(command.Args[0]) &&
				slices.Contains(command.Args[1:], strings.TrimSuffix(path.Base(name), "-static")) {
				return true
			}
		}
	}
	return false
}

// origin returns the path in the project of what a disk has at name, or "" if a stage made it.
func (c *converter) origin(builder *stage, disk *dryrun.Disk, name string) string {
	real := disk.Real(name)
	file, made := disk.Files[real]
	if file.Source != "" && !file.Edited {
		real, made = file.Source, false
	}
	if disk == c.host {
		return c.machine.Rel(real)
	}
	mayChange := func(command dryrun.Command) bool {
		return disk.IsDir(name) && !isHarmless(command) || strings.Contains(strings.Join(command.Args, " "), path.Base(name))
	}
	if made || builder == nil || c.changedInside(disk, real) != "" || !c.machine.InRepository(real) || disk.Glob(name) == nil ||
		slices.ContainsFunc(builder.foreign, mayChange) {
		return ""
	}
	return c.machine.Rel(real)
}

// takePrograms adds the programs at name or inside it, and reports whether there is nothing else.
func (c *converter) takePrograms(s *step, cp *instructions.CopyCommand, disk *dryrun.Disk, name string) (all bool) {
	real := disk.Real(name)
	isSource := disk.IsDir(name) && c.machine.NewDisk(nil).Exists(real+"/go.mod")
	taken, others := false, c.source(cp.From).mayHoldMore(name)
	for _, made := range slices.Sorted(maps.Keys(disk.Files)) {
		file := disk.Files[made]
		switch rest, inside := c.machine.Inside(real, made); {
		case !inside || file.IsDir && file.Source == "" && len(disk.List(made)) > 0:
		case file.Program == nil:
			others = true
		case rest == ".":
			c.addBinary(s, cp, file, destination(s, cp, path.Base(name)))
			taken = true
		default:
			c.addBinary(s, cp, file, path.Join(below(s.dir, cp.DestPath), rest))
			taken = true
		}
	}
	for _, entry := range disk.List(name) { // files that were copied there one by one are elsewhere on the disk
		others = others || !entry.IsDir() && disk.Files[disk.Real(path.Join(name, entry.Name()))].Program == nil
	}
	switch {
	case !taken || !disk.IsDir(name):
	case others && !isSource && disk != c.host: // the engine copies the rest
		return false
	case others || isSource:
		c.doubtf(s, "files", "%s holds more than Go programs; assumed that the image needs only those", path.Base(name))
	}
	return taken
}

// mayHoldMore reports whether a stage's folder may have files that the dry run does not: its base's, or an unknown command's.
func (s *stage) mayHoldMore(folder string) bool {
	if s == nil {
		return false
	}
	fills := func(command dryrun.Command) bool {
		isUnknown := func(word string) bool {
			_, inside := dryrun.Below(folder, command.Abs(word))
			return inside && strings.Contains(word, "/") && s.disk.Files[command.Real(word)].Program == nil
		}
		return putsFiles.MatchString(path.Base(command.Args[0])) && slices.ContainsFunc(command.Args[1:], isUnknown)
	}
	commands := slices.Clone(s.foreign)
	for _, step := range s.history() {
		commands = append(commands, slices.DeleteFunc(slices.Clone(step.commands), isFollowed)...)
	}
	return folder == "/" && s.lineage()[0].image != config.BaseScratch || slices.ContainsFunc(commands, fills)
}

var putsFiles = regexp.MustCompile(`^(cp|curl|wget|rsync|tar|unzip|dpkg|dnf|yum|apk|gcc|clang|cc)$`)

// isFollowed reports whether the dry run knows what a command does to files. A copy of what it lacks is among the foreign ones.
func isFollowed(command dryrun.Command) bool { return command.Is("cp") }

func (c *converter) checkRelative(s *step, name string) {
	if s.dir == "" && !path.IsAbs(name) {
		c.doubtf(s, "workdir", "%s is relative to the base's working directory; assumed /", name)
	}
}
