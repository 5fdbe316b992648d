// Package render puts a project's published images into Kubernetes manifests.
package render

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/kube"
	"github.com/multimage-build/multimage/internal/oci"
)

// A Result is manifests that name the images as they are published.
type Result struct {
	Manifests []byte
	Images    []Image  // those that the manifests name, in the order of their first mention
	Notes     []string // on words that may be ours, and were left alone
}

// An Image is one of the project's.
type Image struct {
	Name      string // as it is published
	Folder    string
	Reference string // REPOSITORY:TAG@DIGEST
}

// A Lookup returns what a tag holds, or nil if it is absent.
type Lookup func(context.Context, oci.Ref) (*oci.Manifest, error)

// A renderer serves one run.
type renderer struct {
	matcher   *matcher
	lookup    Lookup
	published map[*config.Image]string
	result    Result
}

// Run rewrites the files, and joins them. It looks up only the images that they name.
func Run(ctx context.Context, p *config.Project, lookup Lookup, path string, files []kube.File) (*Result, error) {
	m, err := newMatcher(p)
	if err != nil {
		return nil, err
	}
	r := &renderer{matcher: m, lookup: lookup, published: map[*config.Image]string{}}
	var rewritten []kube.File
	for _, file := range files {
		file, err := file.Rewrite(func(mention kube.Mention) (string, error) { return r.replace(ctx, mention) })
		if err != nil {
			return nil, err
		}
		rewritten = append(rewritten, file)
	}
	r.result.Manifests, r.result.Notes = kube.Join(rewritten), m.notes
	return &r.result, r.check(ctx, path)
}

// check reads the output as audit would, and wants each of our images there as published.
func (r *renderer) check(ctx context.Context, path string) error {
	var inventory kube.Inventory
	err := inventory.Read(kube.File{Name: "the output", Data: r.result.Manifests})
	switch {
	case err != nil:
		return err
	case inventory.Objects == 0:
		return kube.NoObject(path)
	case len(r.result.Images) == 0:
		return fault.Failed.Errorf("no image of this project is in the manifests%s", others(inventory.Mentions)).
			Hintf("write image: %s there, or list their name for it under aliases", r.matcher.project.Images[0].Repository)
	}
	for _, mention := range inventory.Mentions {
		reference, err := r.replace(ctx, mention)
		if err != nil {
			return err
		}
		if reference != mention.Image {
			return fault.Failed.Errorf("%s: %s was not rewritten", mention.Where(), mention.Image).Hintf("write it as one plain value")
		}
	}
	return nil
}

func others(mentions []kube.Mention) string {
	names := map[string]bool{}
	for _, m := range mentions {
		if m.Role == kube.RoleContainer {
			names[m.Image] = true
		}
	}
	if len(names) == 0 {
		return ""
	}
	return "; their containers have" + fault.List(slices.Sorted(maps.Keys(names)))
}

func (r *renderer) replace(ctx context.Context, mention kube.Mention) (string, error) {
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	img, err := r.matcher.match(mention)
	if err != nil || img == nil {
		return mention.Image, err
	}
	if r.published[img] == "" {
		r.published[img], err = r.lookUp(ctx, img)
		if err != nil {
			return "", err
		}
		r.result.Images = append(r.result.Images, Image{Name: img.Repository, Folder: img.Name, Reference: r.published[img]})
	}
	if strings.HasPrefix(mention.Image, kube.DockerPrefix) {
		return kube.DockerPrefix + r.published[img], nil
	}
	return r.published[img], nil
}

func (r *renderer) lookUp(ctx context.Context, img *config.Image) (string, error) {
	if err := img.NeedRegistry(); err != nil {
		return "", err
	}
	ref := img.IndexRef(img.Registries[0])
	held, err := r.lookup(ctx, ref)
	switch {
	case err != nil:
		return "", err
	case held == nil && img.Dirty():
		return "", fault.Failed.Errorf("%s is not published, and these inputs are not the commit's:%s", ref, fault.List(img.Changes)).
			Hintf("run release first, or set TAG to a tag that is published")
	case held == nil:
		return "", fault.Failed.Errorf("%s is not published", ref).Hintf("run release first, or set TAG to a tag that is published")
	}
	return ref.At(held.Digest).String(), nil
}
