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
	sources     []int    // which of its sources remain
	files       []string // their paths in the project
	needsEngine bool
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
		rest.sources, rest.files = append(rest.sources, i), append(rest.files, file)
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
	if made || builder == nil || !c.machine.InRepository(real) || disk.Glob(name) == nil ||
		slices.ContainsFunc(builder.foreign, mayChange) {
		return ""
	}
	return c.machine.Rel(real)
}

// takePrograms adds the programs at name or inside it, and reports whether there is nothing else.
func (c *converter) takePrograms(s *step, cp *instructions.CopyCommand, disk *dryrun.Disk, name string) (all bool) {
	real := disk.Real(name)
	isSource := disk.IsDir(name) && c.machine.NewDisk(nil).Exists(real+"/go.mod")
	taken, others := false, false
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
	switch {
	case !taken || !disk.IsDir(name):
	case others && !isSource && disk != c.host: // the engine copies the rest
		return false
	case others || isSource:
		c.doubtf(s, "files", "%s holds more than Go programs; assumed that the image needs only those", path.Base(name))
	}
	return taken
}

func (c *converter) checkRelative(s *step, name string) {
	if s.dir == "" && !path.IsAbs(name) {
		c.doubtf(s, "workdir", "%s is relative to the base's working directory; assumed /", name)
	}
}

// addFiles carries over a COPY of the project's own files.
func (c *converter) addFiles(ctx context.Context, s *step, cp *instructions.CopyCommand, files []string) {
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
	for _, file := range files {
		full := path.Join(c.machine.Root, file)
		excluded := slices.Clone(cp.ExcludePatterns)
		switch ignored := c.project.Ignored(ctx, file); {
		case committed.Glob(full) == nil || slices.Contains(ignored, file) || c.host.Files[full].Edited:
			c.doubtf(s, "files", "%s is not in the commit as the image has it; assumed that it is made before mage runs", file)
		case committed.IsDir(full):
			excluded = append(excluded, c.exclusions(s, file, ignored)...)
		}
		if len(committed.Glob(full)) > 1 {
			keys.To.Value = strings.TrimSuffix(keys.To.Value, "/") + "/"
		}
		keys.From.Value, keys.Exclude = strings.ReplaceAll(file, "**", "*"), nil // COPY reads both alike
		if excluded != nil {
			keys.Exclude = Texts(excluded)
		}
		c.file.Files = append(c.file.Files, keys)
	}
	c.checkRelative(s, cp.DestPath)
}

// exclusions returns what to leave out of a folder: what .dockerignore kept from
// the engine, and what git ignores.
func (c *converter) exclusions(s *step, folder string, ignored []string) (excluded []string) {
	full := path.Join(c.machine.Root, folder)
	file, _ := c.host.Read(c.build.Context + "/.dockerignore")
	patterns, _ := ignorefile.ReadAll(strings.NewReader(file.Text))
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
		hasException := func(pattern string) bool { return strings.HasPrefix(pattern, "!"+inContext+"/") }
		switch {
		case name == ".git":
		case kept && !slices.ContainsFunc(patterns, hasException):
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
