// Package fact is what init's readers find out about a project's release. Each
// fact knows the line that it comes from.
package fact

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/oci/platform"
)

// An Origin is a file of the project, and a line of it.
type Origin = config.Origin

// A Doubt is a setting that could not be established, and what was assumed.
type Doubt struct {
	Key, Text string
	At        Origin
}

// Doubtf returns a doubt about a key of image.yaml.
func Doubtf(at Origin, key, format string, args ...any) Doubt {
	return Doubt{Key: key, Text: fmt.Sprintf(format, args...), At: at}
}

// String returns the doubt as an item of review.
func (d Doubt) String() string { return fmt.Sprintf("%s: %s (%s)", d.Key, d.Text, d.At) }

// A Program is a main package of the project, compiled for Linux.
type Program struct {
	Main     string // its folder, from the project root
	Name     string // of the file that the compiler wrote
	Arch     string // "" for that of the machine
	LDFlags  string
	Tags     []string
	Flags    []string
	Env      map[string]string
	Edited   []string // the files of the project that the release has written to by then
	Rewrites []Step   // the unknown commands that are given the compiled file to work on
	Doubts   []Doubt
	At       Origin
}

// IsCalled reports whether a file of that name is the program, whatever platform either name ends in.
func (p *Program) IsCalled(name string) bool { return PlainName(p.Name) == PlainName(name) }

// kind spells the settings that make one variant of a program.
func (p *Program) kind() string {
	return fmt.Sprint(p.Main, p.Tags, p.Env["CGO_ENABLED"] == "1", p.Env["GOEXPERIMENT"], p.Env["GOFIPS140"])
}

var lastPart = regexp.MustCompile(`^(.+)[-_.]([^-_.]+)$`)

// PlainName returns app for a name such as app-linux-arm64.
func PlainName(name string) string {
	for {
		match := lastPart.FindStringSubmatch(name)
		if match == nil {
			return name
		}
		if _, err := platform.Parse(match[2]); err != nil && !slices.Contains([]string{"linux", "v6", "v7", "v8"}, match[2]) {
			return name
		}
		name = match[1]
	}
}

// A File is something that a release makes on its way. It exists only in memory.
type File struct {
	Text         string
	IsDir        bool
	Source       string // the project's file that it is a copy or an edit of, as an absolute path
	Edited       bool
	Executable   bool // chmod has made it so
	Program      *Program
	Capabilities []string
	Images       []Image // what docker save put in it
	Licenses     bool    // a folder that go-licenses fills
}

// Files holds files by their absolute paths, with slashes.
type Files map[string]File

// A Build is one image for one architecture.
type Build struct {
	Arch       string // "" if nothing states it
	Dockerfile Dockerfile
	Context    string // an absolute path
	Target     string
	Args       map[string]string
	Labels     map[string]string
	Files      Files      // what the release has made by then
	Programs   []*Program // what it has compiled by then
	Steps      []Step     // what else it has run by then
	Exports    []*Build   // its builds by then that wrote files in place of an image
	Doubts     []Doubt
	At         Origin
}

// A Dockerfile is the text that an image is built from.
type Dockerfile struct {
	Name    string // the project's file, or the template that it was made from
	Text    string
	Implied bool // there is no such file: it says what a tool such as ko does
}

// SameSource reports whether two builds start from one Dockerfile and one stage,
// and differ in no argument and no text, except by architecture or version.
func (b *Build) SameSource(other *Build) bool {
	differ := func(ours, theirs string) bool {
		return ours != theirs && b.Arch == other.Arch && !strings.Contains(theirs, Version)
	}
	for name, value := range b.Args {
		if theirs, given := other.Args[name]; given && differ(value, theirs) {
			return false
		}
	}
	for name, file := range b.Files {
		if ours, theirs := file.Program, other.Files[name].Program; ours != nil && theirs != nil && differ(ours.kind(), theirs.kind()) {
			return false
		}
	}
	if differ(b.Dockerfile.Text, other.Dockerfile.Text) {
		return false
	}
	return b.Dockerfile.Name == other.Dockerfile.Name && b.Target == other.Target && b.Context == other.Context
}

// SameImage reports whether two builds give the same image, but for its labels.
func (b *Build) SameImage(other *Build) bool {
	return b.SameSource(other) && b.Dockerfile == other.Dockerfile && maps.Equal(b.Args, other.Args)
}

// An Image is a reference, and the builds behind it.
type Image struct {
	Ref         string
	Builds      []*Build
	Parts       []string // the references that its index joins
	Pushed      bool
	Unsupported bool // it is built only for platforms that multimage lacks, which a doubt says
	At          Origin
}

// IsIn reports whether the reference is a tag of a repository.
func (i *Image) IsIn(repository string) bool { return strings.HasPrefix(i.Ref, repository+":") }

// Transient matches the references of images that are kept only for a test, or on one machine.
var Transient = regexp.MustCompile(`^(localhost[:/]|127\.0\.0\.1|ttl\.sh/|k[io]n?d?\.local/|kind-registry|` +
	`(oci|ocidir|dir|\w+-(archive|daemon|storage)):)`)

// A Login is one to a registry.
type Login struct {
	Host string
	At   Origin
}

// A Step is a command whose effect is not known.
type Step struct {
	Args []string
	Dir  string   // an absolute path, outside any container
	Env  []string // as NAME=VALUE, the variables that a front end's build puts into its files
	At   Origin
}

// Line returns the command's words, with spaces between them.
func (s Step) Line() string { return strings.Join(s.Args, " ") }
