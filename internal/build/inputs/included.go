package inputs

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/build/gobuild"
	"github.com/multimage-build/multimage/internal/config/git"
	"github.com/multimage-build/multimage/internal/sys/lists"
	"github.com/multimage-build/multimage/internal/sys/paths"
)

// includedExtensions are those of what a C compiler, an assembler or a linker may read, besides source files.
var includedExtensions = strings.Fields(".h .hh .hpp .hxx .inc .inl .ipp .tcc .def .asm .a .o .so")

func isIncluded(path string) bool { return slices.Contains(includedExtensions, filepath.Ext(path)) }

var includeLine = regexp.MustCompile(`(?m)^[ \t/*]*#[ \t]*include[ \t]*["<]([^">\n]+)[">]`)

// included finds the files of the checkout that pkg's C and assembly include, and
// the libraries that it links. The go command does not list them. Every #include
// counts, whatever #if says.
func (r *reader) included(pkg gobuild.Package) []git.File {
	var files []git.File
	seen := map[string]bool{}
	take := func(path string) (isNew bool) {
		way, found := r.checkout.Resolve(path)
		if !found || seen[way.End().Path] || !r.checkout.Holds(way.End().Path) {
			return false
		}
		seen[way.End().Path] = true
		files = append(files, way...)
		return true
	}
	search := append([]string{pkg.Dir}, flagValues(pkg, "-I", pkg.CgoCFLAGS, pkg.CgoCPPFLAGS, pkg.CgoCXXFLAGS)...)
	unread := lists.Map(pkg.OtherLanguages(), func(name string) string { return filepath.Join(pkg.Dir, name) })
	for len(unread) > 0 {
		path := unread[0]
		unread = unread[1:]
		text, _ := os.ReadFile(path)
		for _, match := range includeLine.FindAllStringSubmatch(string(text), -1) {
			for _, dir := range append([]string{filepath.Dir(path)}, search...) {
				name := paths.From(dir, match[1])
				if take(name) {
					unread = append(unread, name)
				}
			}
		}
	}
	for _, flag := range pkg.CgoLDFLAGS {
		name, isLibrary := strings.CutPrefix(flag, "-l")
		if !isLibrary {
			take(paths.From(pkg.Dir, flag))
			continue
		}
		for _, dir := range flagValues(pkg, "-L", pkg.CgoLDFLAGS) {
			take(filepath.Join(dir, "lib"+name+".a"))
			take(filepath.Join(dir, "lib"+name+".so"))
		}
	}
	return files
}

// flagValues returns the folders that a flag such as -I names, in one word or two.
func flagValues(pkg gobuild.Package, flag string, settings ...[]string) []string {
	var dirs []string
	words := slices.Concat(settings...)
	for i, word := range words {
		dir, ok := strings.CutPrefix(word, flag)
		if ok && dir == "" && i+1 < len(words) {
			dir = words[i+1]
		}
		if ok {
			dirs = append(dirs, paths.From(pkg.Dir, dir))
		}
	}
	return dirs
}
