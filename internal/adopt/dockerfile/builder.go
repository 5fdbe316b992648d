package dockerfile

import (
	"cmp"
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

func asMain(folder string) string {
	if folder == "." || strings.HasPrefix(folder, "../") {
		return folder
	}
	return "./" + folder
}

func (c *converter) addBinary(s *step, cp *instructions.CopyCommand, file fact.File, to string) {
	binary := config.BinaryKeys[config.Text]{Main: config.Text{Value: asMain(file.Program.Main)}, Path: config.Text{Value: to}}
	granted := file.Capabilities
	if last := c.final.disk.Files[c.final.disk.Real(to)]; last.Capabilities != nil {
		granted = last.Capabilities
	}
	if granted != nil {
		binary.Capabilities = Texts(granted)
	}
	c.file.Binaries = slices.DeleteFunc(c.file.Binaries, func(b config.BinaryKeys[config.Text]) bool { return b.Path.Value == to })
	c.file.Binaries = append(c.file.Binaries, binary)
	if !rootOwner.MatchString(cp.Chown) || strings.TrimPrefix(cmp.Or(cp.Chmod, "755"), "0") != "755" {
		c.notef(s, "its owner and mode are not carried over: a binary belongs to root, with mode 0755")
	}
	c.checkRelative(s, cp.DestPath)
	c.programAt[to] = file.Program
	for _, builder := range c.source(cp.From).lineage() {
		c.replaced[builder] = true
	}
}

// takeSettings moves a program's compiler settings into the image's build key.
func (c *converter) takeSettings(p *fact.Program) {
	c.doubts = append(c.doubts, p.Doubts...)
	doubtf := func(key, format string, args ...any) { c.doubtAtf(p.At, key, format, args...) }
	flags, vars := splitLinkerFlags(p.LDFlags)
	keys := &c.file.Build
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		switch old, taken := keys.Vars[name]; {
		case c.hasNoEffect(p, name):
			c.notes = append(c.notes, Note{p.At, "-X " + name + " is left out, since " + fact.PlainName(p.Name) + " has no such variable"})
		case vars[name] == "" && (!c.project.InCI || namesRelease.MatchString(name) && !c.isLeftEmpty(p)):
			doubtf("build.vars", "%s is given no value that could be found; left out", name)
		case vars[name] == fact.Branch && namesRelease.MatchString(name):
			doubtf("build.vars", "%s is given the branch, which a release's tag is not on; left out", name)
		case taken && old.Value != vars[name]:
			doubtf("build.vars", "%s differs between the image's programs; assumed as at %s", name, c.compiled.At)
		default:
			keys.Vars = with(keys.Vars, name, vars[name])
		}
	}
	if first := c.compiled; first != nil {
		if p.Arch != first.Arch && p.Arch != "" && first.Arch != "" {
			doubtf("binaries", "the image holds programs for several architectures; assumed that each may be for the image's own")
		}
		firstFlags, _ := splitLinkerFlags(first.LDFlags)
		if effective(flags, p) != effective(firstFlags, first) || !slices.Equal(p.Tags, first.Tags) ||
			!slices.Equal(p.Flags, first.Flags) ||
			!maps.Equal(goSettings(p), goSettings(first)) {
			doubtf("build", "%s has flags or tags of its own, and an image has one set; assumed those at %s", p.Name, first.At)
		}
		return
	}
	c.compiled = p
	if flags != "-s -w" && flags != "-w -s" {
		keys.LDFlags = config.Text{Value: flags, Origin: p.At} // with an origin, it is written even if it is empty
	}
	if tags := slices.DeleteFunc(slices.Clone(p.Tags), fact.HasStandIn); len(tags) > 0 { // no file can ask for a release's own
		keys.Tags = Texts(tags)
	}
	if c.build.Arch == "amd64" && strings.HasPrefix(p.Arch, "amd64v") {
		c.notes = append(c.notes, Note{p.At, "the image for amd64 had a program for " + p.Arch + ", and now has a plain one"})
	}
	if len(p.Flags) > 0 {
		keys.Flags = Texts(p.Flags)
	}
	keys.Env = goSettings(p)
	if p.Env["CGO_ENABLED"] == "1" {
		c.takeCompiler(p)
	}
}

var (
	onlyStrips = regexp.MustCompile(`^-(s|w|buildid=)$`)
	forCLinker = regexp.MustCompile(`--?extldflags[ =]('[^']*'|"[^"]*"|\S+)`)
)

// effective returns the linker's flags that change what a program does.
func effective(flags string, p *fact.Program) string {
	if p.Env["CGO_ENABLED"] != "1" {
		flags = forCLinker.ReplaceAllString(flags, "")
	}
	return strings.Join(slices.DeleteFunc(strings.Fields(flags), onlyStrips.MatchString), " ")
}

// goSettings returns the go command's variables that differ from multimage's.
func goSettings(p *fact.Program) (env config.TextMap) {
	for name, value := range p.Env {
		if strings.HasPrefix(name, "GO") && value != "off" && value != "none" || name == "CGO_ENABLED" && value == "1" {
			env = with(env, name, value)
		}
	}
	return env
}

var namesRelease = regexp.MustCompile(`(?i)\.\w*(version|commit|revision)$`)

// isLeftEmpty reports whether a stamp is empty because the release gives the Dockerfile
// no value for it, and not because a value was lost on its way there.
func (c *converter) isLeftEmpty(p *fact.Program) bool {
	return !slices.Contains(c.build.Programs, p) && !slices.Contains(slices.Collect(maps.Values(c.build.Args)), "")
}

// splitLinkerFlags takes each -X out of the linker's flags.
func splitLinkerFlags(flags string) (rest string, vars map[string]string) {
	words := config.GoWords(strings.TrimPrefix(flags, "all="))
	vars = map[string]string{}
	var kept []string
	for i := 0; i < len(words); i++ {
		setting, isVar := strings.CutPrefix(config.Unquote(words[i]), "-X=")
		if (words[i] == "-X" || words[i] == "--X") && i+1 < len(words) {
			i++
			setting, isVar = config.Unquote(words[i]), true
		}
		if name, value, _ := strings.Cut(setting, "="); isVar {
			vars[name] = value
		} else if !slices.Contains(kept, words[i]) || len(words[i]) > 2 {
			kept = append(kept, words[i])
		}
	}
	return strings.Join(kept, " "), vars
}

var harmless = regexp.MustCompile(`^(cp|xx-.*|add(user|group)|(user|group)add|file|ldd|stat|du|df|tree|upx|strip|\w+sum|gimme|` +
	`whoami|hostname|` +
	`golangci-lint|gofmt|staticcheck|printenv|ssh-keyscan|gcc|clang|dpkg.*|getcap|apt-\w+|unknown\d+marker)$`)

// isHarmless reports whether a command leaves Go source as it is.
func isHarmless(command dryrun.Command) bool {
	return harmless.MatchString(path.Base(command.Args[0])) || command.Is("go", "mod") || command.Is("go", "get")
}

var onlyAsks = regexp.MustCompile(`^-*(version|help|[hvV])$`)

// adjustsBinaries reports whether a RUN only makes our binaries executable, gives
// them the capabilities that they now have, or shows that they start.
func (c *converter) adjustsBinaries(s *step) bool {
	for _, command := range s.commands {
		binary := func(name string) int {
			isThere := func(b config.BinaryKeys[config.Text]) bool { return b.Path.Value == command.Abs(name) }
			return slices.IndexFunc(c.file.Binaries, isThere)
		}
		isOther := func(name string) bool { return binary(name) < 0 }
		args := command.Args
		isRun := func(b config.BinaryKeys[config.Text]) bool { return path.Base(b.Path.Value) == path.Base(args[0]) }
		switch {
		case len(args) == 2 && slices.ContainsFunc(c.file.Binaries, isRun) && onlyAsks.MatchString(args[1]):
		case len(args) < 3 || slices.ContainsFunc(args[2:], isOther):
			return false
		case command.Is("setcap") && c.file.Binaries[binary(args[2])].Capabilities != nil:
		case !command.Is("chmod") || !slices.Contains([]string{"+x", "a+x", "u+x", "755", "0755"}, args[1]):
			return false
		}
	}
	return len(s.commands) > 0 && !strings.Contains(s.code, ">")
}
