package inputs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/multimage-build/multimage/internal/build/gobuild"
	"github.com/multimage-build/multimage/internal/build/licenses"
	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/config/git"
	"github.com/multimage-build/multimage/internal/sys/paths"
)

var sourceExtensions = strings.Fields(".go .syso .s .S .sx .c .cc .cpp .cxx .m .f .F .for .f90 .swig .swigcxx")

func isSource(path string) bool {
	return slices.Contains(sourceExtensions, filepath.Ext(path)) && !strings.HasSuffix(path, "_test.go")
}

// mayBeCompiled rules out, without the go command, most of what lies about in a
// checkout. Where it rules out everything, that command need not be asked.
func (r *reader) mayBeCompiled(f git.File) bool {
	switch {
	case isMagesOwn(f) || f.State == git.Ignored && paths.Within(r.project.Output(), f.Path) && !r.mayBeEmbedded(f.Path):
		return false
	case isSource(f.Path) || isIncluded(f.Path) || r.mayBeEmbedded(f.Path) || r.wantsLicenses() && licenses.IsDocument(f.Path):
		return true
	case f.IsLink():
		way, found := r.checkout.Resolve(f.Path)
		return found && way.End().Mode.IsDir() || f.Converted
	case f.Mode.IsDir():
		return f.State == git.Withheld || holdsGo(f.Path)
	}
	return false
}

func (r *reader) wantsLicenses() bool {
	return slices.ContainsFunc(r.project.Images, func(img *config.Image) bool { return img.File.Licenses.Value != "" })
}

func holdsGo(dir string) (found bool) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		if filepath.Ext(path) != ".go" {
			return nil
		}
		found = true
		return fs.SkipAll
	})
	return found
}

// A listing is one run of go list, for all the binaries that share its settings.
type listing struct {
	command  gobuild.Command
	dirs     []string
	once     sync.Once
	packages gobuild.Packages
	err      error
}

func (r *reader) planListings(c config.Compilation) {
	for _, b := range c.Binaries {
		if l := r.listingFor(c, b); l != nil && !slices.Contains(l.dirs, b.Dir) {
			l.dirs = append(l.dirs, b.Dir)
		}
	}
}

// listingFor returns nil where there can be no compiling, which whoever tries
// that will be told. It adds to r only when planListings calls it.
func (r *reader) listingFor(c config.Compilation, b config.Binary) *listing {
	moduleDir, _ := config.Module(b.Dir)
	if moduleDir == "" {
		return nil
	}
	command, _ := gobuild.NewCommand(c.Target, c.GOOS, moduleDir) // what it refuses has no part in choosing files
	key := fmt.Sprintf("%q %q %q %q", command.Dir, command.Settings, c.Build.Tags, c.Build.Flags)
	if r.listings[key] == nil {
		r.listings[key] = &listing{command: command}
	}
	return r.listings[key]
}

// findSources finds what the go command reads for c. Among files that are the
// commit's, it need not find all: only suspects can make a difference.
func (r *reader) findSources(ctx context.Context, c config.Compilation, suspects []git.File) (*finding, error) {
	found := &finding{}
	for _, b := range c.Binaries {
		l := r.listingFor(c, b)
		if l == nil {
			continue
		}
		modules := r.findModules(ctx, l.command)
		for _, path := range slices.Concat(modules.files, besideMain(c, b, l.command.Dir)) {
			r.addWay(found, path)
		}
		if vendored, _ := r.checkout.Stat(modules.vendored); vendored.State == git.Ignored && madeByBefore(c, vendored, true) {
			found.add(vendored)
		} else {
			r.addWay(found, modules.vendored)
		}
		r.addLostWorkspaces(found, l.command.Dir)
		if len(suspects) == 0 && !modules.leave {
			continue
		}
		l.once.Do(func() { l.packages, l.err = l.command.List(ctx, l.dirs) })
		linked, complete := l.packages.LinkedInto(b.Dir)
		for _, f := range suspects { // the compiler will say what is wrong, unless what is missing is withheld
			if (l.err != nil || !complete && !f.Present()) && modules.hold(f.Path) {
				found.add(f)
			}
		}
		if err := r.addPackages(ctx, found, c, linked, suspects); err != nil {
			return nil, err
		}
	}
	return found, context.Cause(ctx)
}

// addPackages adds the files of the local packages that one binary is linked from.
func (r *reader) addPackages(ctx context.Context, found *finding, c config.Compilation, linked []gobuild.Package,
	suspects []git.File) error {
	var compiled []git.File
	read, dirs := map[string]bool{}, map[string]bool{}
	for _, pkg := range linked {
		way, exists := r.checkout.Resolve(pkg.Dir)
		if !exists {
			continue
		}
		found.add(way...)
		pkg.Dir = way.End().Path
		dirs[pkg.Dir] = true
		found.add(r.included(pkg)...)
		for _, name := range pkg.Sources() {
			way, _ := r.checkout.Resolve(filepath.Join(pkg.Dir, name))
			found.addFlatLinks(way)
			compiled = append(compiled, way...)
			read[filepath.Join(pkg.Dir, name)] = true
		}
		r.addEmbedded(ctx, found, pkg, suspects)
	}
	var lost []git.File
	for _, f := range suspects {
		switch {
		case read[f.Path]:
		case c.Licenses != "" && f.State != git.Ignored && licenses.IsDocument(f.Path) && covers(licenses.FolderOf(f.Path), dirs):
			r.addWay(found, f.Path)
		case dirs[filepath.Dir(f.Path)] && isSource(f.Path) && f.InCommit():
			lost = append(lost, f)
		}
	}
	return errors.Join(r.addCompiled(ctx, found, c, compiled), addLost(ctx, found, c, lost))
}

// covers reports whether dir is one of dirs, or lies above one.
func covers(dir string, dirs map[string]bool) bool {
	for other := range dirs {
		if paths.Within(dir, other) {
			return true
		}
	}
	return false
}

// addLost adds those files of a linked package that the compiler does not read
// here, but would in a checkout of the commit: they are deleted, or their build
// constraints are edited.
func addLost(ctx context.Context, found *finding, c config.Compilation, files []git.File) error {
	view := config.BuildContext(c.GOOS, c.Platform.GoArch, c.Build.Tags)
	view.CgoEnabled = config.Environ(config.Strings(c.Build.Env)).Get("CGO_ENABLED") == "1"
	var committed []git.File
	for _, f := range files {
		if f.State == git.Withheld { // a partial clone would have to fetch it
			found.add(f)
		} else {
			committed = append(committed, f)
		}
	}
	return git.Committed(ctx, committed, func(f git.File, content io.Reader) error {
		text, err := io.ReadAll(content)
		if err != nil {
			return err
		}
		view.OpenFile = func(string) (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(string(text))), nil }
		matches, err := view.MatchFile(filepath.Split(f.Path))
		if matches || err != nil || f.IsLink() || dependsOnToolchain(string(text)) {
			found.add(f)
		}
		return nil
	})
}

// dependsOnToolchain reports whether a file's constraint has a tag such as
// amd64.v3, which only the go command could decide.
func dependsOnToolchain(text string) bool {
	_, rest, _ := strings.Cut(text, "//go:build ")
	line, _, _ := strings.Cut(rest, "\n")
	tags := strings.FieldsFunc(line, func(c rune) bool { return strings.ContainsRune(" !&|()\r", c) })
	return slices.ContainsFunc(tags, config.IsToolchainTag)
}
