package dockerfile

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"

	"github.com/multimage-build/multimage/internal/adopt/dryrun"
	"github.com/multimage-build/multimage/internal/config"
)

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

// isLeftOutOfContext reports whether the patterns of .dockerignore keep a file of the commit from the engine.
func (c *converter) isLeftOutOfContext(name string, patterns []string) bool {
	inContext, _ := dryrun.Below(c.build.Context, name)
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
