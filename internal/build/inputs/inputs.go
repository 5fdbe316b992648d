// Package inputs knows what an image is made from: its configuration, the files
// that the go command reads for it, its files: and its Dockerfile's context.
//
// Whether an image is dirty, what goes into its layers, and whether anything
// changed while it was built are all answered from that one list.
package inputs

import (
	"context"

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
	folderTimes   []int64                         // of those
	checked       parallel.Memo[string, struct{}] // by later times, which all compilations see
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
	converted := lists.Filter(in.reader.checkout.Files, isConverted)
	return in.committed.store(ctx, lists.Filter(converted, in.reader.mayBeCompiled))
}
