package dockerfile

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"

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
			matches = slices.DeleteFunc(matches, c.isLeftOutOfContext)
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
		rest.sources, rest.files = append(rest.sources, i), append(rest.files, copied{file, path.Base(pattern), disk.Files[disk.Real(pattern)].Executable})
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

// changedInside returns a file in a folder of the project that the release has written, and that is no program, or "".
func (c *converter) changedInside(disk *dryrun.Disk, folder string) string {
	for _, name := range slices.Sorted(maps.Keys(disk.Files)) {
		file := disk.Files[name]
		rest, inside := c.machine.Inside(folder, name)
		if inside && rest != "." && folder != c.machine.Root && !file.IsDir && (file.Edited || file.Source != "" && file.Source != name) {
			return name
		}
	}
	return ""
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

// addFiles carries over a COPY of the project's own files.
func (c *converter) addFiles(ctx context.Context, s *step, cp *instructions.CopyCommand, files []copied) {
	var keys config.FileKeys[config.Text]
	keys.To.Value, keys.Mode.Value = below(s.dir, cp.DestPath), cp.Chmod
	if intoFolder(s, cp) {
		keys.To.Value = strings.TrimSuffix(keys.To.Value, "/") + "/"
	}
	if len(cp.Chmod) == 3 {
		keys.Mode.Value = "0" + cp.Chmod
	}
	if !rootOwner.MatchString(cp.Chown) {
		keys.Owner.Value = cp.Chown
	}
	committed := c.machine.NewDisk(nil)
	for _, one := range files {
		file, keys := one.path, keys
		full := path.Join(c.machine.Root, file)
		excluded := slices.Clone(cp.ExcludePatterns)
		switch ignored := c.project.Ignored(ctx, file); {
		case committed.Glob(full) == nil || slices.Contains(ignored, file) || c.host.Files[full].Edited:
			c.doubtf(s, "files", "%s is not in the commit as the image has it; assumed that it is made before mage runs", file)
		case committed.IsDir(full):
			excluded = append(excluded, c.exclusions(s, file, ignored)...)
			c.doubtBuiltFiles(s, full)
			if changed := c.changedInside(c.host, full); changed != "" && cp.From == "" {
				c.doubtf(s, "files", "the release writes %s; assumed as committed", c.machine.Rel(changed))
			}
		case one.name != path.Base(file):
			keys.To.Value = destination(s, cp, one.name)
		}
		if one.executable && cp.Chmod == "" {
			keys.Mode.Value = "0755"
		}
		if len(committed.Glob(full)) > 1 {
			keys.To.Value = strings.TrimSuffix(keys.To.Value, "/") + "/"
		}
		keys.From.Value = strings.ReplaceAll(file, "**", "*") // COPY reads both alike
		if excluded != nil {
			keys.Exclude = Texts(excluded)
		}
		c.file.Files = append(c.file.Files, keys)
	}
	c.checkRelative(s, cp.DestPath)
}

// dockerignore returns the patterns of the context's .dockerignore.
func (c *converter) dockerignore() []string {
	file, isItsOwn := c.host.Read(path.Join(c.machine.Root, c.name+".dockerignore"))
	if !isItsOwn {
		file, _ = c.host.Read(c.build.Context + "/.dockerignore")
	}
	patterns, _ := ignorefile.ReadAll(strings.NewReader(file.Text))
	return patterns
}

// isLeftOutOfContext reports whether a file of the commit is kept from the engine.
func (c *converter) isLeftOutOfContext(name string) bool {
	inContext, _ := dryrun.Below(c.build.Context, name)
	patterns := c.dockerignore()
	ignored, _ := patternmatcher.MatchesOrParentMatches(inContext, patterns)
	_, made := c.host.Files[name]
	return path.Base(name) == ".dockerignore" || ignored && (!made || c.host.IsDir(name)) && !hasException(patterns, inContext)
}

// hasException reports whether patterns take back a part of a folder that they leave out.
func hasException(patterns []string, folder string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return strings.HasPrefix(pattern, "!"+folder+"/") })
}

// exclusions returns what to leave out of a folder: what .dockerignore kept from
// the engine, and what git ignores.
func (c *converter) exclusions(s *step, folder string, ignored []string) (excluded []string) {
	full := path.Join(c.machine.Root, folder)
	patterns := c.dockerignore()
	matcher, err := patternmatcher.New(patterns)
	if err != nil {
		c.doubtf(s, "files", ".dockerignore cannot be read (%v); assumed that all of %s belongs in the image", err, folder)
		return nil
	}
	_ = fs.WalkDir(os.DirFS(full), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return nil //nolint:nilerr // building reports a folder that cannot be read
		}
		inContext, _ := dryrun.Below(c.build.Context, path.Join(full, name))
		kept, _ := matcher.MatchesOrParentMatches(inContext)
		switch {
		case name == ".git":
		case kept && !hasException(patterns, inContext):
			excluded = append(excluded, name)
		case !slices.Contains(ignored, path.Join(folder, name)):
			return nil
		case !strings.HasPrefix(entry.Name(), "."):
			excluded = append(excluded, name)
			c.doubtf(s, "files", "git ignores %s, which may be a build's product; left out", path.Join(folder, name))
		}
		if entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
	return excluded
}
