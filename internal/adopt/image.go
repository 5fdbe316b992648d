package adopt

import (
	"context"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/multimage-build/multimage/internal/adopt/dockerfile"
	"github.com/multimage-build/multimage/internal/adopt/dryrun"
	"github.com/multimage-build/multimage/internal/adopt/fact"
	"github.com/multimage-build/multimage/internal/adopt/reader"
	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/console"
)

// A description is a recipe on its way to being an image.yaml.
type description struct {
	*recipe
	machine *dryrun.Machine
	release reader.Release
	named   func() mentions
	git     func(args ...string) []string
	keys    config.File // those that the release gives, and no Dockerfile
	version string      // the text that ${VERSION} stands for
	written string      // the version as a file has it now, or ""
}

// writeImages describes each image that the project publishes and that has no image.yaml.
func (p *project) writeImages(ctx context.Context, found survey) error {
	m := &dryrun.Machine{
		Repository: reader.Repository(ctx, p.host.Env, p.root), Unknowns: &fact.Unknowns{},
		Mains: found.mains, Tools: reader.Tools(), Host: p.host.Env,
	}
	var folders []string
	for _, file := range found.dockerfiles {
		folders = append(folders, path.Dir(file))
	}
	release := reader.Read(ctx, m, slices.Compact(slices.Sorted(slices.Values(folders))))
	named := sync.OnceValue(func() mentions { return p.readMentions(found.pages) })
	p.settleRepositories(m, release, named)
	release.Doubts = append(release.Doubts, missedRegistries(release, named)...)
	recipes, err := p.findRecipes(ctx, m, release, found)
	if err != nil {
		return err
	}
	release.Doubts = append(release.Doubts, p.doubtOthers(ctx, m, release, recipes)...)
	release.Doubts = append(release.Doubts, doubtOutsideCI(release, named)...)
	p.accountFor(found, recipes, release)
	git := func(args ...string) []string { return p.git(ctx, args...) }
	for _, r := range recipes {
		if kept := p.alreadyDescribed(r, found); kept != "" {
			p.keep(kept)
			continue
		}
		d := &description{recipe: r, machine: m, release: release, named: named, git: git, version: fact.Version}
		if err := p.writeImage(d); err != nil {
			return err
		}
	}
	var defaults config.File
	if len(recipes)+len(found.described) == 0 { // each main package will be an image
		d := &description{version: fact.Version}
		defaults.Review = d.items(slices.Concat(release.Doubts, missedImage(m, named()), unusedSettings(ctx, m)))
	}
	if flags := reader.TestFlags(ctx, m); flags != nil {
		defaults.Test.Flags = dockerfile.Texts(flags)
	}
	return p.writeDefaults(defaults)
}

// findRecipes returns the images, converted and named. Beside the project's own, one that holds
// none of its programs and whose name or content is in doubt is left to the old release.
func (p *project) findRecipes(ctx context.Context, m *dryrun.Machine, release reader.Release, found survey) ([]*recipe, error) {
	recipes := recipesOf(release.Images)
	if len(recipes) == 0 {
		guessed, err := guessRecipes(m, found.dockerfiles)
		if err != nil {
			return nil, err
		}
		recipes = guessed
	}
	for _, r := range recipes {
		if err := p.convert(ctx, m, release, r); err != nil {
			return nil, err
		}
	}
	if slices.ContainsFunc(recipes, (*recipe).hasPrograms) {
		recipes = slices.DeleteFunc(recipes, (*recipe).isAside)
	} else if len(recipes) > 0 && len(recipes[0].doubts) == 0 && len(m.Mains) > 0 {
		recipes[0].doubtf(recipes[0].builds[0].At, "binaries",
			"no image is seen to get a program of the project, such as %s; assumed that none is published", m.ProgramName(m.Mains[0]))
	}
	nameFolders(m, recipes)
	return recipes, nil
}

// doubtOthers doubts each further image of the project's programs that is published apart from the release.
func (p *project) doubtOthers(ctx context.Context, m *dryrun.Machine, release reader.Release, ours []*recipe) (doubts []fact.Doubt) {
	for _, r := range recipesOf(release.Others) {
		b := r.builds[0]
		isCopy := func(other *recipe) bool {
			return other.builds[0].Dockerfile == b.Dockerfile && other.builds[0].Target == b.Target
		}
		if slices.ContainsFunc(ours, isCopy) || notForRelease.MatchString(b.Dockerfile.Name) || notForRelease.MatchString(r.name) {
			continue
		}
		if err := p.convert(ctx, m, release, r); err != nil || r.hasPrograms() {
			doubts = append(doubts, fact.Doubtf(r.refs[0].At, "release",
				"another workflow also publishes %s; assumed that it is no part of a release", r.refs[0].Ref))
		}
	}
	return doubts
}

// unusedSettings doubts the stamps and tags of a project that has no image yet.
func unusedSettings(ctx context.Context, m *dryrun.Machine) []fact.Doubt {
	if len(m.Mains) == 0 {
		return nil
	}
	for _, program := range reader.Compiled(ctx, m, "") {
		if strings.Contains(program.LDFlags, "-X") || len(program.Tags) > 0 {
			return []fact.Doubt{fact.Doubtf(program.At, "build", "%s is compiled with -X or with tags; assumed that images need neither",
				program.Name)}
		}
	}
	return nil
}

func (p *project) writeDefaults(keys config.File) error {
	const name = "images/defaults.yaml"
	text := format(encode(reflect.ValueOf(keys)))
	if text == "" || p.exists(name) || p.exists("images/defaults.yml") {
		return nil
	}
	for _, item := range keys.Review {
		p.Review = append(p.Review, name+": "+item.Value)
	}
	return p.write(name, []byte(text))
}

// alreadyDescribed returns the image.yaml that stands for a recipe, or "". The
// image of a Dockerfile at the root may have been given any name.
func (p *project) alreadyDescribed(r *recipe, found survey) string {
	file := r.builds[0].Dockerfile.Name
	if name := found.described[r.folder]; name != "" {
		return name
	}
	if name := p.describing(file, found); name != "" || path.Dir(file) != "." {
		return name
	}
	return append(slices.Sorted(maps.Values(found.described)), "")[0]
}

// accountFor tells the user about the Dockerfiles that no image comes from, and the tags that no release writes.
func (p *project) accountFor(found survey, recipes []*recipe, release reader.Release) {
	for _, file := range found.dockerfiles {
		isOurs := strings.HasPrefix(path.Base(file), "base.") && found.described[path.Base(path.Dir(file))] != ""
		isPublished := func(image *fact.Image) bool { return image.Builds[0].Dockerfile.Name == file }
		switch {
		case isOurs || slices.ContainsFunc(recipes, func(r *recipe) bool { return slices.Contains(r.files(), file) }):
		case slices.ContainsFunc(release.Images, isPublished):
			p.notef("%s: it holds no program of the project, so it has no image.yaml and is left to the old release", file)
		default:
			p.notef("%s: the release is not seen to publish it, so it has no image.yaml", file)
		}
	}
}

// writeImage writes the image.yaml of a recipe, and its base's Dockerfile.
func (p *project) writeImage(d *description) error {
	results := d.results
	for _, doubt := range d.release.Doubts {
		d.doubtf(doubt.At, doubt.Key, "%s", doubt.Text)
	}
	if err := p.writeBases(d, results); err != nil {
		return err
	}
	d.chooseVersion(results[0].Keys)
	d.nameImage()
	d.keys.Arch = dockerfile.Texts(d.arches())
	document := d.uniteArchitectures(results)
	d.spellAll(document, "", "")

	name := path.Join("images", d.folder, "image.yaml")
	var review config.File
	review.Review = d.items(d.doubts)
	for _, item := range review.Review {
		p.Review = append(p.Review, name+": "+item.Value)
	}
	for _, note := range d.notes {
		p.notef("%s: %s", note.At, d.readable(note.Text))
	}
	if command := "multimage diff " + d.lastPublished(); !slices.Contains(p.Diffs, command) {
		p.Diffs = append(p.Diffs, command)
	}
	head := "# " + strings.Join(strings.Fields(console.Clean(madeFrom+strings.Join(d.files(), " "))), " ") + "\n"
	return p.write(name, []byte(head+format(document)+format(encode(reflect.ValueOf(review)))))
}

// items returns doubts as review holds them, each once.
func (d *description) items(doubts []fact.Doubt) (items []config.Text) {
	for _, doubt := range doubts {
		if item := (config.Text{Value: console.Clean(d.readable(doubt.String()))}); !slices.Contains(items, item) {
			items = append(items, item)
		}
	}
	return items
}

// readable takes the markers out of a message.
func (d *description) readable(text string) string {
	return fact.Marker.ReplaceAllString(d.spell(text), "...")
}

// writeBases saves the Dockerfile of the base: one, or one for each architecture if they differ.
func (p *project) writeBases(d *description, results []*dockerfile.Result) error {
	same := !slices.ContainsFunc(results, func(r *dockerfile.Result) bool { return r.Base != results[0].Base })
	for i, result := range results {
		stem := path.Join("images", d.folder, "base.")
		if !same {
			stem += d.builds[i].Arch + "."
		}
		if result.Base == "" {
			continue
		}
		if same && i > 0 {
			result.Keys.Base.Dockerfile = results[0].Keys.Base.Dockerfile
			continue
		}
		for p.exists(stem + "Dockerfile") {
			stem += "new."
		}
		if fact.Marker.MatchString(result.Base) || fact.HasStandIn(result.Base) || d.spell(result.Base) != result.Base {
			d.doubtf(d.builds[i].At, "base", "the release writes values of its own into the Dockerfile; %sDockerfile has "+
				"stand-ins for them", stem)
		}
		result.Keys.Base.Dockerfile.Value = stem + "Dockerfile"
		if err := p.write(stem+"Dockerfile", []byte(result.Base)); err != nil {
			return err
		}
	}
	return nil
}
