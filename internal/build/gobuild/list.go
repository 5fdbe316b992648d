package gobuild

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/config"
)

// A Package is one that go list describes.
type Package struct {
	ImportPath, Dir string
	Standard        bool
	Module          *Module
	Imports         []string
	Export          string // the compiled package's file, if that was asked for
	Error           *struct{ Err string }

	GoFiles, CgoFiles, SysoFiles                     []string
	CFiles, CXXFiles, MFiles, HFiles, FFiles, SFiles []string
	SwigFiles, SwigCXXFiles                          []string
	CgoCFLAGS, CgoCPPFLAGS, CgoCXXFLAGS, CgoLDFLAGS  []string
	EmbedPatterns, EmbedFiles                        []string
}

// A Module is what go list says of a package's module. A vendored one has no Dir.
type Module struct {
	Path, Version, Dir string
	Replace            *Module
}

const listedFields = "ImportPath,Dir,Standard,Module,Imports,Error,GoFiles,CgoFiles,SysoFiles," +
	"CFiles,CXXFiles,MFiles,HFiles,FFiles,SFiles,SwigFiles,SwigCXXFiles,EmbedPatterns,EmbedFiles," +
	"CgoCFLAGS,CgoCPPFLAGS,CgoCXXFLAGS,CgoLDFLAGS"

// Sources returns the names of the files that are compiled or linked.
func (p Package) Sources() []string { return slices.Concat(p.GoFiles, p.SysoFiles, p.OtherLanguages()) }

// OtherLanguages returns the names of those with C or assembly, which may include files that go list does not name.
func (p Package) OtherLanguages() []string {
	return slices.Concat(p.CgoFiles, p.CFiles, p.CXXFiles, p.MFiles, p.HFiles, p.FFiles, p.SFiles, p.SwigFiles, p.SwigCXXFiles)
}

// isDownloaded reports whether p is in the module cache, where go.sum vouches for it.
func (p Package) isDownloaded() bool {
	return p.Module != nil && p.Module.Dir != "" && cmp.Or(p.Module.Replace, p.Module).Version != ""
}

// Packages are the result of one List.
type Packages []Package

// List describes the main packages in dirs, and all that they import. One that
// cannot be loaded has an Error.
func (c Command) List(ctx context.Context, dirs []string) (Packages, error) {
	var mains []string
	for _, dir := range dirs {
		mains = append(mains, c.Package(config.Binary{Dir: dir}))
	}
	return c.ListMains(ctx, mains)
}

// ListMains is List for main packages as Package spells them.
func (c Command) ListMains(ctx context.Context, mains []string) (Packages, error) {
	said, err := c.list(ctx, mains, "-e", "-deps", "-json="+listedFields)
	if err != nil {
		return nil, err
	}
	return decodePackages(said)
}

func decodePackages(said string) (packages Packages, err error) {
	for stream := json.NewDecoder(strings.NewReader(said)); err == nil && stream.More(); {
		var p Package
		err = stream.Decode(&p)
		packages = append(packages, p)
	}
	return packages, err
}

// LinkedInto returns the local packages of the program in dir: neither Go's own
// nor downloaded ones. complete is false if one of its packages cannot be loaded.
func (packages Packages) LinkedInto(dir string) (local []Package, complete bool) {
	wanted := map[string]bool{}
	found, broken := false, false
	for _, p := range slices.Backward(packages) { // go list puts a package after those that it imports
		if p.Dir != dir && !wanted[p.ImportPath] {
			continue
		}
		found, broken = true, broken || p.Error != nil
		for _, path := range p.Imports {
			wanted[path] = true
		}
		if p.Dir != "" && !p.Standard && !p.isDownloaded() {
			local = append(local, p)
		}
	}
	return local, found && !broken
}
