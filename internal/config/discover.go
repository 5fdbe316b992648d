package config

import (
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/fault"
)

// A source is an image's keys before variables and git have their say.
type source struct {
	folder  string
	origin  Origin
	file    File
	defined bool // by a program
	guessed bool // it lists no binaries
}

// findImages reads images/*/image.yaml, and the images that a program defines.
// If there are none, each main package at the root or under cmd/ is an image.
func findImages(root string, options Options, buildTags Text) ([]source, error) {
	defaults, err := findDocument(root, "images", "defaults")
	if err != nil {
		return nil, err
	}
	documents := map[string]document{}
	for name, keys := range options.Images {
		documents[name] = definedDocument(name, keys)
	}
	for _, folder := range folders(root, "images") {
		doc, err := findDocument(root, path.Join("images", folder), "image")
		if err != nil {
			return nil, err
		}
		if doc.name == "" {
			continue
		}
		if _, both := options.Images[folder]; both {
			return nil, fault.Usage.Errorf("%s is defined both in %s and in Options.Images", folder, doc.name).Hintf("keep one")
		}
		documents[folder] = doc
	}
	var sources []source
	for _, folder := range slices.Sorted(maps.Keys(documents)) {
		doc := documents[folder]
		s := source{folder: folder, origin: doc.origin(), defined: doc.defined}
		for _, d := range []document{defaults, doc} {
			if err := d.decodeOver(&s.file); err != nil {
				return nil, err
			}
		}
		s.guessed = s.file.Binaries == nil
		if s.guessed {
			s.file.Binaries, err = s.guessBinaries(root, buildTags)
			switch {
			case s.file.Binaries == nil && options.BeforePending && len(s.file.Before) > 0:
				s.file.Binaries = []BinaryKeys[Text]{}
			case err != nil:
				return nil, err
			}
		}
		sources = append(sources, s)
	}
	if len(sources) > 0 {
		return sources, checkRootProgram(root, sources, buildTags)
	}
	return mainPackages(root, defaults, buildTags)
}

// mainPackages returns an image for each main package at the root or under cmd/.
func mainPackages(root string, defaults document, buildTags Text) (sources []source, _ error) {
	dirs := []string{"."}
	for _, folder := range folders(root, "cmd") {
		dirs = append(dirs, "./cmd/"+folder)
	}
	for _, dir := range dirs {
		s := source{folder: ProgramName(filepath.Join(root, dir)), origin: Origin{Other: "main package " + dir}}
		if err := defaults.decodeOver(&s.file); err != nil {
			return nil, err
		}
		if !s.isMain(root, dir, buildTags) {
			continue
		}
		isOwn := func(b BinaryKeys[Text]) bool { return path.Clean(b.Main.Value) == path.Clean(dir) }
		if len(s.file.Binaries) == 0 {
			s.file.Binaries = []BinaryKeys[Text]{{Main: byDefault(dir)}}
		} else if !slices.ContainsFunc(s.file.Binaries, isOwn) {
			return nil, defaults.origin().Errorf("binaries would leave %s out of its own image", dir).
				Hintf("move binaries to images/NAME/image.yaml")
		}
		sources = append(sources, s)
	}
	return sources, nil
}

// guessBinaries finds the program of an image.yaml that lists none.
func (s source) guessBinaries(root string, buildTags Text) ([]BinaryKeys[Text], error) {
	dirs := []string{"./images/" + s.folder, "./cmd/" + s.folder}
	content := s.content()
	// What defaults.yaml gives to every image says nothing of this one.
	ownContent := slices.ContainsFunc(content, func(t Text) bool { return t.Origin.File == s.origin.File })
	if !ownContent || strings.EqualFold(ProgramName(root), s.folder) {
		dirs = append(dirs, ".")
	}
	for _, dir := range dirs {
		if s.isMain(root, dir, buildTags) {
			return []BinaryKeys[Text]{{Main: byDefault(dir)}}, nil
		}
	}
	if len(content) > 0 {
		return nil, nil
	}
	return nil, s.origin.Errorf("no binaries are listed, and none of %s is a main package", strings.Join(dirs, ", ")).
		Hintf("add binaries: [{main: ./PATH}]")
}

// content returns the settings by which an image can do without a binary.
func (s source) content() []Text {
	var content []Text
	for _, item := range s.file.Files {
		if item.From.IsSet() {
			content = append(content, item.From)
		}
	}
	if s.file.Base != nil && s.file.Base.Dockerfile.IsSet() {
		content = append(content, s.file.Base.Dockerfile)
	}
	return content
}

// checkRootProgram refuses to guess whether an image with files, and with nothing to
// start, was meant to hold the main package at the root, if no other image does.
func checkRootProgram(root string, sources []source, buildTags Text) error {
	isRoot := func(b BinaryKeys[Text]) bool { return path.Clean(b.Main.Value) == "." }
	if slices.ContainsFunc(sources, func(s source) bool { return slices.ContainsFunc(s.file.Binaries, isRoot) }) {
		return nil
	}
	for _, s := range sources {
		if s.file.Binaries == nil && s.file.Entrypoint == nil && s.file.Cmd == nil && s.isMain(root, ".", buildTags) {
			return s.origin.Errorf("%s lists no binaries, and may or may not want the main package at the root", s.folder).
				Hintf("write binaries: [.] to add it, or binaries: [] for an image without it")
		}
	}
	return nil
}

func (s source) isMain(root, dir string, buildTags Text) bool {
	return IsMain(root, dir, Values(append(splitEach(s.file.Build.Tags...), splitEach(buildTags)...))...)
}

func folders(root, dir string) []string {
	entries, _ := os.ReadDir(filepath.Join(root, dir))
	var names []string
	for _, entry := range entries {
		info, err := os.Stat(filepath.Join(root, dir, entry.Name()))
		if err == nil && info.IsDir() && !strings.ContainsAny(entry.Name()[:1], "._") {
			names = append(names, entry.Name())
		}
	}
	return names
}

// IsDocument reports whether a file is called stem.yaml or stem.yml, in any letter case.
func IsDocument(name, stem string) bool {
	return strings.EqualFold(name, stem+".yaml") || strings.EqualFold(name, stem+".yml")
}

// findDocument parses dir/stem.yaml, however it is spelt. The document
// has no name if there is no such file.
func findDocument(root, dir, stem string) (document, error) {
	entries, _ := os.ReadDir(filepath.Join(root, dir))
	var name string
	for _, entry := range entries {
		if !IsDocument(entry.Name(), stem) {
			continue
		}
		if name != "" {
			return document{}, fault.Usage.Errorf("there is both %s and %s", name, path.Join(dir, entry.Name())).Hintf("keep one")
		}
		name = path.Join(dir, entry.Name())
	}
	if name == "" {
		return document{}, nil
	}
	return readDocument(root, name)
}

func readDocument(root, name string) (document, error) {
	text, err := ReadText(root, name)
	if err != nil {
		return document{}, err
	}
	return parseDocument(name, text)
}
