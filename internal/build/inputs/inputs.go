// Package inputs knows what an image is made from: its configuration, the files
// that the go command reads for it, its files: and its Dockerfile's context.
//
// Whether an image is dirty, what goes into its layers, and whether anything
// changed while it was built are all answered from that one list.
package inputs

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/multimage-build/multimage/internal/build/disk"
	"github.com/multimage-build/multimage/internal/build/dockerbase"
	"github.com/multimage-build/multimage/internal/build/image"
	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/config/git"
	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/store/cache"
	"github.com/multimage-build/multimage/internal/sys/lists"
	"github.com/multimage-build/multimage/internal/sys/parallel"
)

// Inputs are those of a project's images, as they were at one moment.
type Inputs struct {
	// Project is the description that was given to Read, in which each image now
	// knows its changes, and so has its final version.
	Project *config.Project

	reader    *reader
	committed *committed
	found     []*finding
	byFolder  map[string][]*finding // of each image

	sourceFolders []string
	folderTimes   []int64 // of those
}

// Read finds the inputs of every image on every architecture that it lists, so
// that all the machines of one release agree on whether it is dirty. more holds
// whatever else is about to be compiled.
func Read(ctx context.Context, p *config.Project, c *cache.Cache, more []config.Compilation) (*Inputs, error) {
	r, err := newReader(ctx, p, p.Git, more)
	if err != nil {
		return nil, err
	}
	found, err := r.findAll(ctx)
	if err != nil {
		return nil, err
	}
	in := &Inputs{reader: r, committed: &committed{cache: c}, byFolder: map[string][]*finding{}}
	in.sourceFolders = r.sourceFolders()
	in.folderTimes = modificationTimes(in.sourceFolders)
	facts := map[string]config.Inputs{}
	for i, img := range p.Images {
		fingerprint, err := r.fingerprint(ctx, r.compilations[i][0].Target, found[i])
		if err != nil {
			return nil, err
		}
		all := distinct(found[i]...)
		facts[img.Folder] = config.Inputs{Changes: r.describeChanges(all), Fingerprint: fingerprint}
		in.byFolder[img.Folder] = all
		in.found = append(in.found, all...)
	}
	in.Project, err = r.project.WithInputs(facts)
	return in, err
}

// Complete fails if the checkout lacks a file of the commit that an image needs.
func (in *Inputs) Complete() error {
	for _, f := range in.found {
		for _, file := range f.inputs {
			if file.State == git.Withheld {
				return fault.Usage.Errorf("this checkout lacks %s, which the commit has and an image needs", in.Project.Rel(file.Path)).
					Hintf("%s", file.Mend)
			}
		}
	}
	return nil
}

// CheckEmbedded fails if the image's binaries would embed a file that git ignores and nothing names.
func (in *Inputs) CheckEmbedded(img *config.Image) error {
	for _, f := range in.byFolder[img.Folder] {
		if f.stray != nil {
			return f.stray
		}
	}
	return nil
}

// Content is what a target takes from the project, besides its binaries.
type Content struct {
	Trees   []image.Tree       // one for each item of files
	Recipe  *dockerbase.Recipe // if the base is a Dockerfile
	LeftOut []string           // dot files that git ignores
}

// Content returns t's content, or says why t cannot be made from this checkout.
func (in *Inputs) Content(ctx context.Context, t *config.Target) (Content, error) {
	var content Content
	if err := in.CheckEmbedded(t.Image); err != nil {
		return content, err
	}
	for _, item := range t.Files {
		picked := in.reader.pickFrom(ctx, t, item)
		if picked.problem != nil {
			return content, picked.problem
		}
		sources, err := in.committed.sources(ctx, picked)
		if err != nil {
			return content, err
		}
		content.Trees = append(content.Trees, image.Tree{Copy: item, Sources: sources})
		content.LeftOut = append(content.LeftOut, picked.leftOut...)
	}
	if t.Base.Dockerfile == nil {
		return content, nil
	}
	recipe, picked := in.reader.pickContext(ctx, t)
	if picked.problem != nil {
		return content, picked.problem
	}
	sources, err := in.committed.sources(ctx, picked)
	if err != nil {
		return content, err
	}
	recipe.Context = sources[0].Members
	content.Recipe, content.LeftOut = recipe, append(content.LeftOut, picked.leftOut...)
	return content, nil
}

// Overlay maps each source file whose bytes this clone has converted to a file
// that holds the commit's, so that every clone compiles the same binary.
func (in *Inputs) Overlay(ctx context.Context) (map[string]string, error) {
	var converted []git.File
	for _, f := range in.reader.checkout.Files {
		if f.Converted && !f.IsLink() && in.reader.mayBeCompiled(f) {
			converted = append(converted, f)
		}
	}
	return in.committed.store(ctx, converted)
}

// Unchanged looks at the inputs again, and fails if any has been written, added or
// removed since Read, even if it has been put back.
func (in *Inputs) Unchanged(ctx context.Context) error {
	first := in.reader
	before := make(map[string]git.File, len(first.checkout.Files))
	for _, f := range first.checkout.Files {
		before[f.Path] = f
	}
	listed := len(before)
	for _, f := range in.found {
		for _, file := range f.inputs {
			before[file.Path] = file
		}
	}
	allListed := len(before) == listed // no input lies where git does not look
	if allListed && first.checkout.Untouched(ctx) {
		return nil
	}
	head, err := git.ReadHead(ctx, in.Project.Git.Top, in.Project.Host.Env)
	if err != nil {
		return err
	}
	later, err := newReader(ctx, first.project, head, first.more)
	if err != nil {
		return err
	}
	touched := later.touchedSince(before)
	if len(touched) == 0 && allListed {
		return nil
	}
	later.suspects = append(later.suspects, touched...)
	found, err := later.findAll(ctx)
	if err != nil {
		return err
	}
	changed := map[string]bool{}
	for _, f := range slices.Concat(in.found, distinct(slices.Concat(found...)...)) {
		for _, file := range f.inputs {
			if now, _ := later.checkout.Stat(file.Path); !before[file.Path].Untouched(now) {
				changed[in.Project.Rel(file.Path)] = true
			}
		}
	}
	if len(changed) == 0 {
		return nil
	}
	return disk.Changed(slices.Sorted(maps.Keys(changed)))
}

// touchedSince returns the files that are not as before: as they are now, or as they were if they are gone.
func (r *reader) touchedSince(before map[string]git.File) []git.File {
	var touched []git.File
	for _, f := range r.checkout.Files {
		if _, known := before[f.Path]; !known {
			touched = append(touched, f)
		}
	}
	for path, f := range before {
		if now, _ := r.checkout.Stat(path); !f.Untouched(now) {
			touched = append(touched, cmp.Or(now, f))
		}
	}
	return touched
}

// A reader finds inputs in one reading of the checkout.
type reader struct {
	project      *config.Project
	checkout     *git.Checkout
	more         []config.Compilation
	compilations [][]config.Compilation // of each image
	suspects     []git.File             // all that may make an input differ

	contents disk.Set
	picks    parallel.Memo[string, *pick]
	modules  parallel.Memo[string, modules]
	listings map[string]*listing
	embeds   parallel.Memo[string, []string]
}

func newReader(ctx context.Context, p *config.Project, head git.Head, more []config.Compilation) (*reader, error) {
	checkout, err := git.ReadCheckout(ctx, head, p.Root, p.Host.Env)
	if err != nil {
		return nil, err
	}
	r := &reader{checkout: checkout, more: more, listings: map[string]*listing{}}
	for _, f := range checkout.Files {
		if f.State != git.Same || f.IsLink() && (f.Converted || !r.leadsToSame(f)) {
			r.suspects = append(r.suspects, f)
		}
	}
	r.project = p.WithIgnored(func(path string) bool {
		f, _ := checkout.Stat(path)
		return f.State == git.Ignored
	})
	for _, img := range r.project.Images {
		own, err := img.Compilations(more)
		if err != nil {
			return nil, err
		}
		r.compilations = append(r.compilations, own)
		for _, c := range own {
			r.planListings(c)
		}
	}
	return r, nil
}

func (r *reader) leadsToSame(link git.File) bool {
	way, found := r.checkout.Resolve(link.Path)
	return !found || !slices.ContainsFunc(way, func(f git.File) bool { return f.State != git.Same })
}

// findAll returns the findings by image, and then by compilation.
func (r *reader) findAll(ctx context.Context) ([][][]*finding, error) {
	suspects := lists.Filter(r.suspects, r.mayBeCompiled)
	return parallel.Map(ctx, r.compilations, func(ctx context.Context, own []config.Compilation) ([][]*finding, error) {
		configuration := r.findConfiguration(own[0].Image)
		return parallel.Map(ctx, own, func(ctx context.Context, c config.Compilation) ([]*finding, error) {
			sources, err := r.findSources(ctx, c, suspects)
			found := []*finding{configuration, sources}
			packed := c.ArchiveFiles()
			for _, item := range packed {
				found = append(found, &r.pickForArchive(ctx, c.Target, item, packed).finding)
			}
			if c.GOOS != "linux" || c.DistOnly {
				return found, err
			}
			for _, item := range c.Files {
				found = append(found, &r.pickFrom(ctx, c.Target, item).finding)
			}
			if c.Base.Dockerfile != nil {
				_, picked := r.pickContext(ctx, c.Target)
				found = append(found, &picked.finding)
			}
			return found, cmp.Or(err, context.Cause(ctx))
		})
	})
}
