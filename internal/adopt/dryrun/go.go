package dryrun

import (
	"cmp"
	"context"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/adopt/fact"
	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/oci/platform"
	"github.com/multimage-build/multimage/internal/sys/lists"
	"github.com/multimage-build/multimage/internal/sys/paths"
)

// GoFlags are the flags of go build and go test that take a value.
const GoFlags = "C o p asmflags buildmode compiler covermode coverpkg gccgoflags gcflags installsuffix ldflags mod modfile overlay " +
	"pgo pkgdir tags toolexec coverprofile timeout count run skip parallel vet shuffle cpu bench"

var (
	compilerVariable = regexp.MustCompile(`^(CGO_\w+|CC|CXX|GOEXPERIMENT|GOFIPS140)$`)
	majorVersion     = regexp.MustCompile(`(/v\d+)?(@.*)?$`)
)

func (c *Call) goCommand(ctx context.Context) int {
	outer := leadingFlags(c.Args[1:], "C")
	if len(outer.Words) == 0 {
		return 0
	}
	c.Dir = c.Abs(cmp.Or(outer.Last("C"), "."))
	c.Env = c.savedGoEnv().With(c.Env.List()...)
	verb, args := outer.Words[0], outer.Words[1:]
	preset := lists.Map(config.GoWords(c.Env["GOFLAGS"]), config.Unquote)
	flags := leadingFlags(append(preset, args...), GoFlags+" f")
	switch verb {
	case "build", "install":
		c.compile(verb, ParseFlags(append(preset, args...), GoFlags))
	case "test":
		c.Tests = append(c.Tests, args)
	case "env":
		c.goEnv(leadingFlags(args, ""))
	case "list":
		return c.goList(flags)
	case "version":
		return c.Println(c.Unknown())
	case "run", "tool":
		if len(flags.Words) == 0 {
			return 0
		}
		tool := path.Base(majorVersion.ReplaceAllString(flags.Words[0], ""))
		if c.Tools[tool] != nil || named("go-licenses gotestsum gox crane mage")(tool) {
			return c.Run(ctx, c.Place, append([]string{tool}, flags.Words[1:]...)...)
		}
		return c.foreign(ctx)
	case "generate", "get", "mod":
		c.Foreign = append(c.Foreign, c.Command)
	}
	return 0
}

// gox follows the cross-compiler as one go build for each platform of Linux that it is told.
func (c *Call) gox(ctx context.Context) int {
	flags := ParseFlags(c.Args[1:], "os arch osarch output parallel ldflags gcflags tags mod")
	arches := Split(flags.Last("arch"))
	for _, name := range Split(flags.Last("osarch")) {
		if arch, ok := strings.CutPrefix(name, "linux/"); ok {
			arches = append(arches, arch)
		}
	}
	for _, arch := range arches {
		for _, main := range c.MainPackages(c.Place, append(flags.Words, ".")[0]) {
			names := strings.NewReplacer("{{.OS}}", "linux", "{{.Arch}}", arch, "{{.Dir}}", c.ProgramName(main))
			p := c.Place
			p.Env = p.Env.With("GOOS=linux", "GOARCH="+arch)
			c.Run(ctx, p, "go", "build", "-o", names.Replace(cmp.Or(flags.Last("output"), "{{.Dir}}_{{.OS}}_{{.Arch}}")),
				"-ldflags="+flags.Last("ldflags"), "-tags="+flags.Last("tags"), path.Join(c.Root, main))
		}
	}
	return 0
}

// ImportPath returns that of the package in a folder.
func ImportPath(dir string) string {
	moduleDir, modulePath := config.Module(filepath.FromSlash(dir))
	rest, _ := Below(filepath.ToSlash(moduleDir), dir)
	return path.Join(modulePath, rest)
}

// ProgramName returns the name that go build gives a main package of the project.
func (m *Machine) ProgramName(main string) string {
	return config.ProgramName(filepath.Join(m.Root, main))
}

// MainPackages returns the project's main packages that a word of go build names.
func (m *Machine) MainPackages(p Place, word string, tags ...string) (mains []string) {
	word, recursive := strings.CutSuffix(word, "...")
	word = cmp.Or(strings.TrimSuffix(word, "/"), ".")
	if path.Ext(word) == ".go" {
		word = path.Dir(word)
	}
	folder := p.Real(word)
	if !recursive && m.InRepository(folder) && config.IsMain(folder, ".", tags...) {
		return []string{m.Rel(folder)}
	}
	for _, main := range m.Mains {
		dir := path.Join(m.Root, main)
		_, inFolder := Below(folder, dir)
		rest, inPath := Below(word, ImportPath(dir))
		sameModule := paths.FindUp(dir, "go.mod") == paths.FindUp(folder, "go.mod")
		if inPath && rest == "." || recursive && (inPath || inFolder && sameModule) {
			mains = append(mains, main)
		}
	}
	return mains
}

func (c *Call) compile(verb string, flags Flags) {
	c.Dir = c.Abs(cmp.Or(flags.Last("C"), "."))
	if system := cmp.Or(c.Env["GOOS"], "linux"); system != "linux" && !fact.Marker.MatchString(system) {
		return
	}
	output := flags.Last("o")
	if verb == "install" {
		output = cmp.Or(c.Env["GOBIN"], cmp.Or(c.Env["GOPATH"], "/go")+"/bin") + "/"
	}
	doubts := c.doubtWords(flags.Words, "build")
	flags.Words = slices.DeleteFunc(flags.Words, fact.IsMarker)
	if len(flags.Words) == 0 {
		flags.Words = []string{"."}
	}
	for _, word := range flags.Words {
		word = strings.TrimSuffix(word, "@"+c.Tag()) // this release, by way of the module proxy
		if own, isLatest := strings.CutSuffix(word, "@latest"); isLatest && c.MainPackages(c.Place, own) != nil {
			word = own
		}
		if verb == "install" && strings.Contains(word, "@") { // somebody else's
			c.Disk.Write(c.Abs(output+path.Base(majorVersion.ReplaceAllString(word, ""))), fact.File{})
		}
		for _, main := range c.MainPackages(c.Place, word, buildTags(flags)...) {
			to := c.Abs(output)
			name := c.ProgramName(main)
			if path.Ext(word) == ".go" {
				name = strings.TrimSuffix(path.Base(flags.Words[0]), ".go")
			}
			if output == "" || strings.HasSuffix(output, "/") || c.Disk.IsDir(to) && c.Real(to) != path.Join(c.Root, main) ||
				output == "." {
				to = path.Join(to, name)
			}
			if named("plugin c-shared c-archive")(flags.Last("buildmode")) { // it is no program
				c.Disk.Write(to, fact.File{})
				continue
			}
			program := c.program(main, flags)
			program.Name, program.Doubts = path.Base(to), doubts
			if old := c.Disk.Files[c.Real(to)].Program; old != nil && old.At == program.At && old.Arch == program.Arch &&
				strings.Contains(old.LDFlags, fact.Version) && !strings.Contains(program.LDFlags, fact.Version) {
				program.Doubts = append(slices.Clip(doubts), fact.Doubtf(c.At, "build.vars",
					"%s is compiled with the version, and then without, unless make finds it up to date; assumed without", program.Name))
			}
			c.Programs = append(c.Programs, program)
			c.Disk.Write(to, fact.File{Program: program})
		}
	}
}

func (c *Call) program(main string, flags Flags) *fact.Program {
	p := &fact.Program{Main: main, LDFlags: flags.Last("ldflags"), Tags: buildTags(flags), Env: map[string]string{}, At: c.At}
	p.Arch = ArchOf(c.Env["GOARCH"], c.Env["GOARM"], c.Env["GOAMD64"])
	for _, flag := range flags.List {
		isOurs := named("C o a v x p i mod modcacherw trimpath buildvcs installsuffix ldflags tags")(flag.Name)
		trimsPaths := !strings.Contains(flag.Value, " ") && strings.Contains(flag.Value, "-trimpath")
		if !isOurs && !trimsPaths && (flag.Value != "" || !named(GoFlags)(flag.Name)) {
			p.Flags = append(p.Flags, strings.TrimSuffix("-"+flag.Name+"="+flag.Value, "="))
		}
	}
	for name, value := range c.Env {
		if value != "" && compilerVariable.MatchString(name) {
			p.Env[name] = value
		}
	}
	for name, file := range c.Disk.Files {
		isReplaced := file.Source != "" && file.Source != name && !file.IsDir && path.Ext(name) != ".go"
		if (file.Edited || isReplaced) && c.InRepository(name) {
			p.Edited = append(p.Edited, c.Rel(name))
		}
	}
	slices.Sort(p.Edited)
	return p
}

func buildTags(flags Flags) []string { return Split(strings.Trim(flags.Last("tags"), `"'`)) }

// ArchOf returns the architecture that the go command's variables choose, or "".
func ArchOf(goarch, goarm, goamd64 string) string {
	level := map[string]string{"arm": goarm, "amd64": goamd64}[goarch]
	if arch, err := platform.Parse(goarch + level); err == nil {
		return arch.Name
	}
	return ""
}

func (c *Call) saveLicenses() int {
	if folder := ParseFlags(c.Args[1:], "save_path").Last("save_path"); folder != "" {
		c.Disk.Write(c.Abs(folder), fact.File{IsDir: true, Licenses: true})
	}
	return 0
}
