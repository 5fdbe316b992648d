package adopt

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/config"
)

// A survey is what a walk through the project finds. Paths are relative to its
// root, with slashes.
type survey struct {
	dockerfiles []string
	mains       []string          // the folders of main packages
	sources     []string          // Go files
	pages       []string          // documents and manifests
	described   map[string]string // image.yaml files, by their folders' names
}

// maxPages bounds the search for the names under which users pull an image.
const maxPages = 2000

var (
	dockerfileName = regexp.MustCompile(`(?i)^(?:(?:docker|container)file(?:[._-](.+))?|(.+)\.(?:docker|container)file)$`)
	pageName       = regexp.MustCompile(`\.(mdx?|rst|adoc|ya?ml)$`)
	aboutThePast   = regexp.MustCompile(`(?i)change|releases|release.?notes|history|migrat|upgrad|test|e2e|contribut|develop|^\.`)
	imageYAML      = regexp.MustCompile(`^images/([^/]+)/(?i:image\.ya?ml)$`)
)

func (p *project) survey() (survey, error) {
	s := survey{described: map[string]string{}}
	err := fs.WalkDir(os.DirFS(p.root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch base := path.Base(name); {
		case err != nil && name == ".":
			return err
		case err != nil:
			p.notef("%s: not searched: %v", name, err)
		case entry.IsDir():
			skipped := strings.ContainsAny(base[:1], "._") ||
				slices.Contains([]string{"vendor", "testdata", "fixtures", "node_modules", mageDir}, base)
			if name != "." && (skipped || isCheckout(p.path(name))) {
				return fs.SkipDir
			}
			if config.IsMain(p.root, name) {
				s.mains = append(s.mains, name)
			}
		case imageYAML.MatchString(name):
			s.described[path.Base(path.Dir(name))] = name
		case path.Ext(base) == ".go":
			s.sources = append(s.sources, name)
		case pageName.MatchString(name) && !aboutThePast.MatchString(name) && len(s.pages) < maxPages:
			s.pages = append(s.pages, name)
		case dockerfileName.MatchString(base) && !slices.Contains([]string{".md", ".dockerignore", ".sh", ".txt"}, path.Ext(base)):
			s.dockerfiles = append(s.dockerfiles, name)
		}
		return nil
	})
	return s, err
}

// madeFrom begins an image.yaml, before the names of the files that it describes.
const madeFrom = "multimage init made this from "

// describing returns the image.yaml that says it was made from file, or "".
func (p *project) describing(file string, s survey) string {
	for _, name := range slices.Sorted(maps.Values(s.described)) {
		text, _ := config.ReadText(p.root, name)
		first, _, _ := strings.Cut(text, "\n")
		if files, ok := strings.CutPrefix(first, "# "+madeFrom); ok && slices.Contains(strings.Fields(files), file) {
			return name
		}
	}
	return ""
}
