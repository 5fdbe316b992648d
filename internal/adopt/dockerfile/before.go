package dockerfile

import (
	"context"
	"maps"
	"path"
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
	makesAssets = regexp.MustCompile(`^\S+( --?\S+)*( (ci|i|install|(run )?(build|compile|generate|export|prod\w*|release|dist)\S*)( .*)?)?$`)
	// editsSource matches a step whose effect the compiler would not miss: a patch, or assets that register themselves.
	editsSource = regexp.MustCompile(`^(patch|git apply|go get .*@v|go mod edit .*-replace)|^(perl|python3?|ed) .*\.go\b|` +
		`^(\S*/|go run \S*)?` + packers)
	// changesProgram matches a directive that has such an effect, or writes the version into the source.
	changesProgram = regexp.MustCompile(`(?im)^//go:generate .*(git (describe|rev-parse)|version\S*\.(sh|txt)|` + packers + `)`)
)

const packers = `\b(pkger|packr2?|rice)\b`

// explainSource accounts for the difference between the commit and the source that the release compiled.
// The steps that came before the compiler matter only if there is one.
func (c *converter) explainSource(ctx context.Context, p *fact.Program) {
	s := c.readSource(ctx, p)
	doubtf := func(at fact.Origin, key, format string, args ...any) {
		c.doubts = append(c.doubts, fact.Doubtf(at, key, format, args...))
	}
	if s.needsCgo != "" && p.Env["CGO_ENABLED"] == "" && !c.compilerLacksC() {
		doubtf(p.At, "build.env", "cgo is left to its default, and %s needs it; assumed off", s.needsCgo)
	}
	for _, name := range p.Edited {
		if s.includes(path.Join(c.machine.Root, name)) {
			doubtf(p.At, "before", "%s is rewritten before this compiles it; assumed as committed", name)
		}
	}
	steps := c.earlierSteps()
	for _, step := range steps {
		line := strings.Join(step.Args, " ")
		if editsSource.MatchString(line) && step.Dir == c.machine.Root || strings.HasPrefix(line, "go generate") && c.isChangedByGenerate(s) {
			doubtf(step.At, "before", "`%s` changes the source; assumed that the programs do not need that", dryrun.Brief(line))
		}
	}
	s.absent = append(s.absent, c.ignoredOutput(ctx, p, steps)...)
	if len(s.absent) == 0 {
		return
	}
	folders := c.addBefore(steps)
	for _, name := range s.absent {
		isMadeThere := func(folder string) bool {
			_, inside := dryrun.Below(folder, name)
			return inside
		}
		if !slices.ContainsFunc(folders, isMadeThere) {
			doubtf(p.At, "before", "%s is compiled in and is not committed; assumed that it is made before the compiler runs",
				c.machine.Rel(name))
			return
		}
	}
}

// generated holds, for each common generator, a name such as it gives to its files.
var generated = map[string]string{
	"protoc": "*.pb.go", "buf": "*.pb.go", "templ": "*_templ.go", "go-bindata": "bindata.go", "wire": "wire_gen.go", "qtc": "*.qtpl.go",
	"controller-gen": "zz_generated.deepcopy.go", "statik": "statik.go",
}

// ignoredOutput returns the files of the generators that run, where git ignores such files.
func (c *converter) ignoredOutput(ctx context.Context, p *fact.Program, steps []fact.Step) (names []string) {
	for _, tool := range slices.Sorted(maps.Keys(generated)) {
		mayRun := func(step fact.Step) bool {
			return strings.Contains(strings.Join(step.Args, " "), tool) || slices.Contains(step.Args, "generate")
		}
		name := path.Join(c.machine.Root, p.Main, generated[tool])
		if slices.ContainsFunc(steps, mayRun) && c.ignores(ctx, name) {
			names = append(names, name)
		}
	}
	return names
}

func (s source) includes(name string) bool {
	return path.Ext(name) == ".go" && slices.Contains(s.packages, path.Dir(name)) || slices.Contains(s.embedded, name)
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

// compilerLacksC reports whether the programs are compiled on Alpine with no C compiler, where cgo is off.
func (c *converter) compilerLacksC() bool {
	isAlpine := func(s *stage) bool { return goBase.MatchString(s.image) && strings.Contains(s.image, "alpine") }
	return slices.ContainsFunc(c.stages, isAlpine) && !installsC.MatchString(c.build.Dockerfile.Text)
}

var installsC = regexp.MustCompile(`gcc|g\+\+|clang|build-base|alpine-sdk`)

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

// addBefore carries over the steps that generate code or assets, and returns the folders that are known to get them.
func (c *converter) addBefore(steps []fact.Step) (folders []string) {
	var commands [][]string
	for _, step := range steps {
		tool, line := path.Base(step.Args[0]), strings.Join(step.Args, " ")
		dir := c.machine.Rel(step.Dir)
		switch {
		case !c.machine.InRepository(step.Dir) || fact.Marker.MatchString(line):
		case strings.HasPrefix(line, "go generate"):
			commands = append(commands, slices.Concat([]string{"go", "-C", dir}, step.Args[1:]))
		case folderFlags[tool] != "" && makesAssets.MatchString(line) && c.host.Exists(step.Dir+"/package.json"):
			if slices.Contains(step.Args, "-g") || slices.Contains(step.Args, "--global") {
				continue
			}
			commands = append(commands, slices.Concat([]string{tool, folderFlags[tool] + "=" + dir}, step.Args[1:]))
			folders = append(folders, step.Dir)
		}
	}
	for _, command := range commands {
		if words := Texts(command); !slices.ContainsFunc(c.file.Before, func(old []config.Text) bool { return slices.Equal(old, words) }) {
			c.file.Before = append(c.file.Before, words)
		}
	}
	return folders
}
