package dockerfile

import (
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/adopt/dryrun"
	"github.com/multimage-build/multimage/internal/adopt/fact"
	"github.com/multimage-build/multimage/internal/config"
)

// folderFlags holds the flag that tells each package manager where to work.
var folderFlags = map[string]string{"npm": "--prefix", "yarn": "--cwd", "pnpm": "--dir", "bun": "--cwd"}

var (
	// onlyChecks matches the scripts and commands of a package manager that make no asset.
	onlyChecks = regexp.MustCompile(`^(run )?([\w:-]*(lint|test|check|format)|audit|config|cache|version|publish|release( |$))|` +
		`(^| )(-g|--global|--version)\b`)
	onlyInstalls = regexp.MustCompile(`^(--?\S+ *)*((ci|i|install|fetch)( .*)?)?$`)
	// editsSource matches a step whose effect the compiler would not miss: a patch, or assets that register themselves.
	editsSource = regexp.MustCompile(`^(patch|git apply|go get .*@v|go mod edit .*-replace)|^(perl|python3?|ed) .*\.go\b|` +
		`^(\S*/|go run \S*)?` + packers)
	// changesProgram matches a directive that has such an effect, or writes the version into the source.
	changesProgram = regexp.MustCompile(`(?im)^//go:generate .*(git (describe|rev-parse)|version\S*\.(sh|txt)|` + packers + `)`)
)

const packers = `\b(pkger|packr2?|rice)\b`

// explainSource accounts for the difference between the commit and the source that the release compiled.
// The steps that came before the compiler matter only if there is one.
func (c *converter) explainSource(p *fact.Program, s source) {
	for _, name := range p.Edited {
		if s.includes(path.Join(c.machine.Root, name)) {
			c.doubtAtf(p.At, "before", "%s is rewritten before this compiles it; assumed as committed", name)
		}
	}
	steps := c.earlierSteps()
	for _, step := range steps {
		line := step.Line()
		if editsSource.MatchString(line) && step.Dir == c.machine.Root || strings.HasPrefix(line, "go generate") &&
			c.isChangedByGenerate(s) {
			c.doubtAtf(step.At, "before", "`%s` changes the source; assumed that the programs do not need that", c.machine.Excerpt(line))
		}
	}
	for _, step := range p.Rewrites {
		c.doubtAtf(step.At, "binaries", "`%s` may change the program after it is compiled; assumed that it does not",
			c.machine.Excerpt(step.Line()))
	}
	s.absent = append(s.absent, c.uncommitted(s, steps)...)
	if len(s.absent) == 0 {
		return
	}
	made := c.addBefore(steps, s.absent)
	for _, name := range s.absent {
		if path.Ext(name) == ".go" || !slices.ContainsFunc(made, func(folder string) bool { return c.mayMake(folder, name) }) {
			c.doubtAtf(p.At, "before", "%s is compiled in and is not committed; assumed that it is made before the compiler runs",
				c.machine.Rel(name))
			return
		}
	}
}

// mayMake reports whether a path is in a folder that steps fill, or is named as the output in that folder's settings.
func (c *converter) mayMake(folder, name string) bool {
	name = strings.TrimSuffix(strings.TrimRight(name, "*"), "/")
	if _, inside := dryrun.Below(folder, name); inside {
		return true
	}
	relative, _ := filepath.Rel(folder, name)
	files := slices.Concat(c.host.Glob(folder+"/package.json"), c.host.Glob(folder+"/*.config.*"))
	return slices.ContainsFunc(files, func(settings string) bool {
		file, _ := c.host.Read(settings)
		return strings.Contains(file.Text, filepath.ToSlash(relative))
	})
}

func (s source) includes(name string) bool {
	return path.Ext(name) == ".go" && slices.Contains(s.packages, path.Dir(name)) || s.embeds(name)
}

func (c *converter) isChangedByGenerate(s source) bool {
	for _, dir := range s.packages {
		for _, name := range c.host.Glob(dir + "/*.go") {
			if file, _ := c.host.Read(name); changesProgram.MatchString(file.Text) {
				return true
			}
		}
	}
	return false
}

// earlierSteps returns the unknown commands of the release, and of the stages that the image does not keep.
func (c *converter) earlierSteps() []fact.Step {
	steps := slices.Concat(c.build.Steps, c.exportSteps)
	for _, s := range c.stages {
		if !slices.Contains(c.final.lineage(), s) {
			steps = append(steps, dryrun.Steps(s.foreign)...)
		}
	}
	return steps
}

// addBefore carries over the steps that generate code or assets, or copy those to where some are absent.
// It returns the folders that they fill.
func (c *converter) addBefore(steps []fact.Step, absent []string) (folders []string) {
	rel := c.machine.Rel
	for _, step := range steps {
		tool, line := path.Base(step.Args[0]), step.Line()
		var command []string
		switch {
		case fact.Marker.MatchString(line):
		case strings.HasPrefix(line, "go generate") && c.machine.InRepository(step.Dir):
			command = slices.Concat([]string{"go", "-C", rel(step.Dir)}, step.Args[1:])
		case tool == "cp" && len(step.Args) == 3 && step.Args[1] != step.Args[2]:
			from, to := step.Args[1], step.Args[2]
			isMade := slices.ContainsFunc(folders, func(folder string) bool { return c.mayMake(folder, from) })
			if isMade && path.Dir(from) == path.Dir(to) && path.Ext(from) != "" {
				c.doubtAtf(step.At, "before", "%s becomes %s, which is not carried over", rel(from), path.Base(to))
			}
			if isMade && slices.ContainsFunc(absent, func(name string) bool { return c.mayMake(to, name) }) {
				command, folders = []string{"cp", "-R", rel(from) + "/.", rel(to)}, append(folders, to)
			}
		case tool == "npx" && strings.Contains(line, "build"):
			c.doubtAtf(step.At, "before", "`%s` is not carried over; assumed that it makes no asset", c.machine.Excerpt(line))
		case folderFlags[tool] != "":
			dir, args := takeFolder(step)
			if !c.machine.InRepository(dir) || !c.host.Exists(dir+"/package.json") || onlyChecks.MatchString(strings.Join(args, " ")) {
				continue
			}
			command = slices.Concat([]string{tool, folderFlags[tool] + "=" + rel(dir)}, args)
			if onlyInstalls.MatchString(strings.Join(args, " ")) {
				break
			}
			folders = append(folders, dir)
			if len(step.Env) > 0 {
				command = slices.Concat([]string{"env"}, step.Env, command)
			}
		}
		isThere := func(old []config.Text) bool { return slices.Equal(old, Texts(command)) }
		if command != nil && !slices.ContainsFunc(c.file.Before, isThere) {
			c.file.Before = append(c.file.Before, Texts(command))
		}
	}
	return folders
}

var folderFlag = regexp.MustCompile(`(^|\x00)(?:--prefix|--cwd|--dir|-C)[=\x00]([^\x00]+)`)

// takeFolder returns where a package manager works, and its other arguments.
func takeFolder(step fact.Step) (dir string, args []string) {
	joined := strings.Join(step.Args[1:], "\x00")
	dir = step.Dir
	if match := folderFlag.FindStringSubmatch(joined); match != nil {
		dir = path.Join(dir, match[2])
	}
	return dir, strings.FieldsFunc(folderFlag.ReplaceAllString(joined, ""), func(r rune) bool { return r == 0 })
}
