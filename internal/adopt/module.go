package adopt

import (
	"cmp"
	"context"
	"errors"
	"go/version"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/semver"

	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/sys/paths"
	"github.com/multimage-build/multimage/internal/sys/proc"
)

// A module is a go.mod with its go.sum.
type module struct {
	*modfile.File
	sums []string
}

func readModule(files fs.FS, name string) (module, error) {
	data, err := fs.ReadFile(files, "go.mod")
	if err != nil {
		return module{}, err
	}
	file, err := modfile.Parse(name, data, nil)
	if err != nil {
		return module{}, fault.Usage.Errorf("%w", err).Hintf("mend %s, then run init again", name)
	}
	sums, _ := fs.ReadFile(files, "go.sum")
	return module{file, strings.FieldsFunc(string(sums), func(r rune) bool { return r == '\n' || r == '\r' })}, nil
}

// required returns the version of a module that m requires, or "".
func (m module) required(path string) string {
	if i := slices.IndexFunc(m.Require, func(r *modfile.Require) bool { return r.Mod.Path == path }); i >= 0 {
		return m.Require[i].Mod.Version
	}
	return ""
}

// inherit makes m require at least what other does.
func (m *module) inherit(other module) error {
	m.sums = append(m.sums, other.sums...)
	for _, r := range other.Require {
		if have := m.required(r.Mod.Path); have == "" {
			m.AddNewRequire(r.Mod.Path, r.Mod.Version, true)
		} else if semver.Compare(have, r.Mod.Version) < 0 {
			if err := m.AddRequire(r.Mod.Path, r.Mod.Version); err != nil {
				return err
			}
		}
	}
	return m.needGo(other)
}

func (m module) needGo(other module) error {
	if other.Go != nil && (m.Go == nil || version.Compare("go"+m.Go.Version, "go"+other.Go.Version) < 0) {
		return m.AddGoStmt(other.Go.Version)
	}
	return nil
}

// writeModule makes the magefiles folder a module that requires the library.
// A new one starts from the library's own requirements and checksums, so that
// nothing is looked up and the versions are those that the program has.
func (p *project) writeModule(ctx context.Context, library Library, own *magefiles) error {
	ours, err := readModule(library.files, "multimage's go.mod")
	if err != nil {
		return err
	}
	m, err := readModule(os.DirFS(p.path(mageDir)), mageDir+"/go.mod")
	isNew := errors.Is(err, fs.ErrNotExist)
	if isNew {
		m, err = p.newModule(ours, own)
	}
	if err != nil {
		return err
	}
	m.sums = append(m.sums, ours.sums...)
	err = errors.Join(m.needGo(ours), m.AddRequire(modulePath, library.version), m.DropReplace(modulePath, ""))
	if library.dir != "" {
		err = errors.Join(err, m.AddReplace(modulePath, "", fromMageDir(library.dir), ""))
		if !filepath.IsLocal(library.dir) {
			p.notef("%s/go.mod: it imports multimage from %s, so every machine that runs mage needs the checkout there", mageDir,
				library.dir)
		}
	}
	m.Cleanup()
	m.SetRequireSeparateIndirect(m.Require)
	m.Cleanup()
	slices.Sort(m.sums)
	if err := errors.Join(err,
		p.write(mageDir+"/go.mod", modfile.Format(m.Syntax)),
		p.write(mageDir+"/go.sum", []byte(strings.Join(slices.Compact(m.sums), "\n")+"\n")),
	); err != nil {
		return err
	}
	if err := p.resolve(ctx, ours, own, isNew && len(own.declared) == 0); err != nil {
		return fault.Failed.Errorf("the go command cannot find what the magefiles import:\n%w", err).
			Hintf("nothing was written. Check GOPROXY, or give a checkout of multimage with -from=DIR after go mod download there")
	}
	if strings.Contains(p.host.Env.Get("GOFLAGS"), "-mod=vendor") {
		p.notef("GOFLAGS: -mod=vendor would apply to %s too. Leave it out, since Go finds a vendor folder by itself, or run go "+
			"-C %[1]s mod vendor", mageDir)
	}
	if paths.FindUp(p.root, "go.work") == "" || !isNew {
		return nil
	}
	// A module cannot be built under a workspace that does not use it.
	return p.create(mageDir+"/go.work", []byte("go "+m.Go.Version+"\n\nuse .\n"))
}

func (p *project) newModule(ours module, own *magefiles) (module, error) {
	m := module{File: &modfile.File{}}
	outerDir, outerPath := config.Module(p.root)
	down, _ := filepath.Rel(cmp.Or(outerDir, p.root), p.root)
	err := errors.Join(m.AddModuleStmt(path.Join(outerPath, filepath.ToSlash(down), mageDir)), m.needGo(ours), m.AddTool(mageModule),
		m.inherit(ours))
	inOuter := func(imported string) bool { return strings.HasPrefix(imported+"/", outerPath+"/") }
	needsOuter := slices.ContainsFunc(own.imports, func(imported string) bool {
		host, _, _ := strings.Cut(imported, "/")
		return inOuter(imported) || strings.Contains(host, ".") && !strings.HasPrefix(imported, mageModule+"/") && imported != targetsPath
	})
	if err != nil || outerDir == "" || !needsOuter {
		return m, err
	}

	// Until now the magefiles found their imports through the project's module.
	outer, err := readModule(os.DirFS(outerDir), "go.mod")
	if err != nil {
		return m, err
	}
	up, _ := filepath.Rel(p.root, outerDir)
	err = m.inherit(outer)
	for _, r := range outer.Replace {
		to := r.New
		if to.Version == "" && !filepath.IsAbs(to.Path) {
			to.Path = fromMageDir(filepath.Join(up, to.Path))
		}
		err = errors.Join(err, m.AddReplace(r.Old.Path, r.Old.Version, to.Path, to.Version))
	}
	if slices.ContainsFunc(own.imports, inOuter) { // the go command adds the requirement
		err = errors.Join(err, m.AddReplace(outerPath, "", fromMageDir(up)+"/", ""))
	}
	return m, err
}

// resolve has the go command complete the module, and proves that every import
// can be found.
func (p *project) resolve(ctx context.Context, ours module, own *magefiles, tidy bool) error {
	env := p.host.Env.With("GOWORK=off", "GOFLAGS="+p.host.Env.Get("GOFLAGS")+" -mod=mod", "GOOS=", "GOARCH=", "PWD="+p.path(mageDir))
	goCommand := func(args ...string) (string, error) {
		return proc.Output(ctx, proc.Command(ctx, p.path(mageDir), env, "go", args...))
	}
	used, err := goCommand(append([]string{"list", "-buildvcs=false", "-tags=mage", "-deps",
		"-f={{with .Module}}{{.Path}} {{.Version}}{{end}}", "--", "."}, own.imports...)...)
	if err != nil {
		return err
	}
	for _, line := range slices.Compact(slices.Sorted(strings.Lines(used))) {
		if path, have, _ := strings.Cut(strings.TrimSpace(line), " "); decidesDigests(path) && have != ours.required(path) {
			p.notef("%s/go.mod: the magefiles need %s %s, and multimage has %s. mage and multimage may then give different digests",
				mageDir, path, have, ours.required(path))
		}
	}
	if tidy {
		// Tidying needs the modules of the libraries' tests, which an offline
		// machine may lack. Without it go.mod is longer, and works the same.
		_, _ = goCommand("mod", "tidy")
	}
	if p.exists(mageDir + "/vendor") {
		p.Next = append(p.Next, "go -C "+mageDir+" mod vendor")
	}
	return nil
}

// decidesDigests reports whether a module's version shows in an image's bytes.
func decidesDigests(path string) bool {
	return strings.HasPrefix(path, "github.com/klauspost/") || path == "golang.org/x/crypto/x509roots/fallback"
}
