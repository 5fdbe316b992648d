package gobuild

import (
	"context"
	"errors"
	"fmt"
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/parallel"
)

// sources answers questions about Go packages by reading their files, which
// is much quicker than asking the go command.
type sources struct {
	packages parallel.Memo[string, *build.Package]
	folders  parallel.Memo[string, string]
}

// check finds the mistakes in a request that the go command would report late
// or not at all, and returns the command for each binary.
func (s *sources) check(ctx context.Context, r Request) ([]Command, error) {
	t := r.Target
	var commands []Command
	for _, b := range t.Binaries {
		if !isDir(b.Dir) {
			return nil, b.Main.Errorf("main package %s: there is no such folder", b.Main.Value).
				Hintf("give the package's folder, relative to the project root, as in ./cmd/%s", strings.TrimSuffix(b.Name, ".go"))
		}
		moduleDir, _ := config.Module(b.Dir)
		if moduleDir == "" {
			return nil, b.Main.Errorf("main package %s is in no Go module", b.Main.Value).Hintf("run go mod init at the project root")
		}
		command, err := NewCommand(t, r.GOOS, moduleDir)
		if err != nil {
			return nil, err
		}
		if pkg := s.load(ctx, command, t, b.Dir); pkg.Name != "main" && len(pkg.InvalidGoFiles) == 0 {
			return nil, b.Main.Errorf("%s holds no main package for %s/%s", b.Main.Value, r.GOOS, t.Platform.GoArch).
				Hintf("check the path, the files' build constraints, and CGO_ENABLED in build.env if they import C")
		}
		if err := checkCompiler(t, command); err != nil {
			return nil, err
		}
		commands = append(commands, command)
	}
	if len(commands) == 0 {
		return nil, nil
	}
	if err := checkLDFlags(t.Build.LDFlags); err != nil {
		return nil, err
	}
	for _, v := range t.Build.Vars {
		if err := s.checkVar(ctx, t, commands, v); err != nil {
			return nil, err
		}
	}
	return commands, nil
}

func (s *sources) load(ctx context.Context, c Command, t *config.Target, dir string) *build.Package {
	view := build.Default
	view.GOOS, view.GOARCH, view.BuildTags = c.Settings.Get("GOOS"), t.Platform.GoArch, t.Build.Tags
	view.CgoEnabled = c.Settings.Get("CGO_ENABLED") == "1"
	key := fmt.Sprint(dir, view.GOOS, view.GOARCH, view.BuildTags, view.CgoEnabled)
	pkg, _ := s.packages.Get(context.WithoutCancel(ctx), key, func() (*build.Package, error) { return view.ImportDir(dir, 0) })
	return pkg
}

func checkCompiler(t *config.Target, c Command) error {
	for _, pair := range t.Build.Env {
		words := strings.Fields(pair.Value)
		if pair.Name != "CC" || len(words) == 0 || c.Settings.Get("CGO_ENABLED") != "1" {
			continue
		}
		if _, err := exec.LookPath(words[0]); errors.Is(err, exec.ErrNotFound) || errors.Is(err, os.ErrNotExist) && filepath.IsAbs(words[0]) {
			return pair.Errorf("the C compiler for %s, %s, is not installed", t.Platform.Name, words[0]).Hintf("install it, or name another as CC")
		}
	}
	return nil
}

// checkLDFlags recognises a C linker's flags, which toolchains such as conda's
// and Homebrew's leave in the variable of the same name.
func checkLDFlags(ldflags config.Text) error {
	if strings.Contains(ldflags.Value, "-extldflags") {
		return nil
	}
	for flag := range strings.FieldsSeq(ldflags.Value) {
		if strings.HasPrefix(flag, "-Wl,") || strings.HasPrefix(flag, "-L/") {
			return ldflags.Errorf("%s is a flag for a C linker, not for Go's", flag).Hintf("%s", ldflagsHint(ldflags))
		}
	}
	return nil
}

func ldflagsHint(ldflags config.Text) string {
	if ldflags.Origin.Variable != "" {
		return "LDFLAGS came from the environment, where a C toolchain may have left it; unset it"
	}
	return "see go tool link -help; flags for a C linker go in -extldflags"
}

// checkVar makes sure that the linker will set v in at least one binary. The
// linker itself passes over a name that it does not find.
func (s *sources) checkVar(ctx context.Context, t *config.Target, commands []Command, v config.Pair) error {
	dot := strings.LastIndex(v.Name, ".")
	if dot <= 0 {
		return v.Errorf("vars: %s names no package", v.Name).Hintf("write main.%s, or IMPORT/PATH.%[1]s", v.Name)
	}
	importPath, name := v.Name[:dot], v.Name[dot+1:]
	problem := fmt.Sprintf("there is no package %s", importPath)
	for i, b := range t.Binaries {
		dir := b.Dir
		if importPath != "main" {
			dir = s.folder(ctx, commands[i], importPath)
		}
		if dir == "" {
			continue
		}
		pkg := s.load(ctx, commands[i], t, dir)
		if pkg.Name == "main" && importPath != "main" {
			return v.Errorf("vars: the linker knows package %s as main", importPath).Hintf("write main.%s", name)
		}
		if problem = settable(pkg, name); problem == "" {
			return nil
		}
	}
	return v.Errorf("vars: %s cannot be set: %s", v.Name, problem).Hintf("declare var %s string at the top level of that package, or correct the name", name)
}

// folder returns where a package is, or "".
func (s *sources) folder(ctx context.Context, c Command, importPath string) string {
	dir, _ := s.folders.Get(ctx, c.Dir+" "+importPath, func() (string, error) {
		_, modulePath := config.Module(c.Dir)
		if rest, ok := strings.CutPrefix(importPath+"/", modulePath+"/"); ok && isDir(filepath.Join(c.Dir, rest)) {
			return filepath.Join(c.Dir, rest), nil
		}
		return c.Go(ctx, nil, "list", "-e", "-find", "-f={{.Dir}}", "--", importPath)
	})
	return strings.TrimSpace(dir)
}

// settable returns why the linker cannot set the named variable, or "".
func settable(pkg *build.Package, name string) (problem string) {
	for _, file := range slices.Concat(pkg.GoFiles, pkg.CgoFiles) {
		text, _ := os.ReadFile(filepath.Join(pkg.Dir, file))
		if !strings.Contains(string(text), name) {
			continue
		}
		syntax, err := parser.ParseFile(token.NewFileSet(), file, text, parser.SkipObjectResolution)
		if err != nil {
			return "" // the compiler says it better
		}
		for _, decl := range syntax.Decls {
			group, ok := decl.(*ast.GenDecl)
			if !ok {
				continue
			}
			for _, spec := range group.Specs {
				if value, ok := spec.(*ast.ValueSpec); ok {
					if i := slices.IndexFunc(value.Names, func(n *ast.Ident) bool { return n.Name == name }); i >= 0 {
						return whyNotSettable(group.Tok, value, i)
					}
				}
			}
		}
	}
	return fmt.Sprintf("package %s has no variable %s", pkg.Name, name)
}

func whyNotSettable(kind token.Token, spec *ast.ValueSpec, i int) string {
	if kind == token.CONST {
		return "it is a constant"
	}
	if typ, _ := spec.Type.(*ast.Ident); spec.Type != nil && (typ == nil || typ.Name != "string") {
		return "it is not a string"
	}
	if len(spec.Values) == 0 {
		return ""
	}
	problem := ""
	ast.Inspect(spec.Values[min(i, len(spec.Values)-1)], func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.CallExpr:
			problem = "a function call gives it its value at start-up"
		case *ast.BasicLit:
			if n.Kind != token.STRING {
				problem = "it is not a string"
			}
		}
		return problem == ""
	})
	return problem
}
