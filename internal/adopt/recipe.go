package adopt

import (
	"cmp"
	"fmt"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/adopt/dockerfile"
	"github.com/multimage-build/multimage/internal/adopt/dryrun"
	"github.com/multimage-build/multimage/internal/adopt/fact"
	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/oci/platform"
)

// A recipe is all that the readers say of one image.
type recipe struct {
	name   string
	folder string        // under images
	builds []*fact.Build // one for each architecture
	refs   []*fact.Image // the references that it is published under
	doubts []fact.Doubt
	notes  []dockerfile.Note

	results   []*dockerfile.Result // one for each build
	described bool                 // the version is that of git describe
	read      []string             // the files that its release reads
}

func (r *recipe) doubtf(at fact.Origin, key, format string, args ...any) {
	doubt := fact.Doubtf(at, key, format, args...)
	if !slices.ContainsFunc(r.doubts, func(other fact.Doubt) bool { return other.Key == key && other.Text == doubt.Text }) {
		r.doubts = append(r.doubts, doubt)
	}
}

func (r *recipe) notef(at fact.Origin, format string, args ...any) {
	r.notes = append(r.notes, dockerfile.Note{At: at, Text: fmt.Sprintf(format, args...)})
}

// add takes in the builds for architectures that the recipe lacks.
func (r *recipe) add(builds []*fact.Build) {
	for _, b := range builds {
		b.Arch = cmp.Or(b.Arch, "amd64")
		if !slices.ContainsFunc(r.builds, func(old *fact.Build) bool { return old.Arch == b.Arch }) {
			r.builds = append(r.builds, b)
		}
	}
	order := platform.Names(platform.All())
	slices.SortFunc(r.builds, func(a, b *fact.Build) int { return slices.Index(order, a.Arch) - slices.Index(order, b.Arch) })
}

func (r *recipe) hasPrograms() bool { return len(r.results[0].Keys.Binaries) > 0 }

// isAside reports whether an image is surely without the project's programs, and could not be described in full.
func (r *recipe) isAside() bool {
	isOnOurs := strings.Contains(format(encode(reflect.ValueOf(r.results[0].Keys.Base)))+r.results[0].Base, fact.Version)
	hasUnknownName := slices.ContainsFunc(r.refs, func(image *fact.Image) bool { return fact.Marker.MatchString(image.Ref) })
	mayHaveOne := slices.ContainsFunc(r.doubts, func(doubt fact.Doubt) bool { return doubt.Key == "binaries" })
	isAmongImages := len(r.refs) == 0 && strings.HasPrefix(r.builds[0].Dockerfile.Name, "images/")
	return !r.hasPrograms() && !isAmongImages && !isOnOurs && !mayHaveOne && (hasUnknownName || len(r.doubts) > 0)
}

func (r *recipe) arches() (names []string) {
	for _, b := range r.builds {
		names = append(names, b.Arch)
	}
	return names
}

// files returns the names of its Dockerfiles.
func (r *recipe) files() (names []string) {
	for _, b := range r.builds {
		if !slices.Contains(names, b.Dockerfile.Name) {
			names = append(names, b.Dockerfile.Name)
		}
	}
	return names
}

// notForRelease matches the Dockerfiles that are for working on the project.
var (
	notForRelease = regexp.MustCompile(`(?i)(^|[/._-])(hack|tests?|testing|e2e|examples?|samples?|docs?|site|dev|debug|` +
		`devcontainer|tools?|` +
		`lint|ci|travis|fuzz|builder|bundle|windows|contrib|scripts|third_party|tilt|local|action)([/._-]|$)`)
	anyFolder = regexp.MustCompile(`^(\.|build|docker|deploy|package|packaging|container|dockerfiles)$`)
	notInName = regexp.MustCompile(`[^a-z0-9]+`)
)

func legalName(name string) string {
	name = strings.ToLower(name)
	if oci.CheckName(name) != nil {
		return strings.Trim(notInName.ReplaceAllString(name, "-"), "-")
	}
	return name
}

// guessRecipes makes an image of each Dockerfile, where no release is found.
// Beside Dockerfile.arm64, a plain Dockerfile is the one for amd64.
func guessRecipes(m *dryrun.Machine, dockerfiles []string) (recipes []*recipe, _ error) {
	general := map[*recipe]*fact.Build{}
	for _, file := range dockerfiles {
		match := dockerfileName.FindStringSubmatch(path.Base(file))
		variant, name := match[1]+match[2], path.Base(path.Dir(file))
		arch, err := platform.Parse(variant)
		if anyFolder.MatchString(name) {
			name = m.ProgramName(".")
		}
		if err != nil && !slices.Contains([]string{"", "in", "tmpl", "template", "release", "goreleaser"}, variant) {
			name = variant
		}
		if notForRelease.MatchString(file) && !strings.HasPrefix(file, "images/") || legalName(name) == "" {
			continue
		}
		i := slices.IndexFunc(recipes, func(r *recipe) bool { return r.name == legalName(name) })
		if i < 0 {
			i, recipes = len(recipes), append(recipes, &recipe{name: legalName(name)})
		}
		content, _ := m.NewDisk(nil).Read(path.Join(m.Root, file))
		b := &fact.Build{Arch: cmp.Or(arch.Name, "amd64"), Dockerfile: fact.Dockerfile{Name: file, Text: content.Text},
			At: fact.Origin{File: file, Line: 1}}
		b.Context, err = dockerfile.ChooseContext(m, b)
		if err != nil {
			return nil, err
		}
		if arch.Name != "" {
			recipes[i].add([]*fact.Build{b})
		} else if general[recipes[i]] == nil {
			general[recipes[i]] = b
		}
	}
	for _, r := range recipes {
		arches := config.Words(config.DefaultArch)
		if len(r.builds) > 0 {
			arches = arches[:1]
		}
		for _, arch := range arches {
			if general[r] != nil {
				b := *general[r]
				b.Arch, b.Args = arch, map[string]string{"ARCH": arch, "GOARCH": arch}
				r.add([]*fact.Build{&b})
			}
		}
		r.doubtf(r.builds[0].At, "name", "nothing is seen to publish this Dockerfile; assumed the name %s, %s, the version as the tag, "+
			"and the defaults of its ARGs", r.name, strings.Join(r.arches(), " and "))
	}
	return recipes, nil
}
