package project

import (
	"github.com/multimage-build/multimage/internal/build"
	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/oci/platform"
	"github.com/multimage-build/multimage/internal/publish"
	"github.com/multimage-build/multimage/internal/sys/lists"
)

// A Result is what a call made and published. It is also the -json document.
// Its paths start from the project's root.
type Result struct {
	Images []ImageResult `json:"images"`
}

// An ImageResult is one image.
type ImageResult struct {
	Name      string           `json:"name"`   // as it is published
	Folder    string           `json:"folder"` // under _output; it tells variants of one name apart
	Version   string           `json:"version"`
	Tag       string           `json:"tag"`
	Reference string           `json:"reference,omitempty"` // of the index in the first registry, if published
	Digest    string           `json:"digest,omitempty"`    // of the index, if published or saved by MakeImage
	Layout    string           `json:"layout,omitempty"`
	Platforms []PlatformResult `json:"platforms"`
	Tags      []TagResult      `json:"tags,omitempty"`
}

// A PlatformResult is an image on one architecture.
type PlatformResult struct {
	Arch     string   `json:"arch"`
	Digest   string   `json:"digest,omitempty"`
	Size     int64    `json:"size,omitempty"` // of the config and the packed layers
	Binaries []string `json:"binaries,omitempty"`
	Seconds  float64  `json:"seconds"`
}

// A TagResult is one tag, with the digest that it holds now.
type TagResult struct {
	Reference string `json:"reference"`
	Digest    string `json:"digest"`
	Action    Action `json:"action"`
}

func newImageResult(img *config.Image, version string) ImageResult {
	return ImageResult{Name: img.Repository, Folder: img.Name, Version: version, Tag: img.Tag.Value}
}

func (r run) platformResult(img *config.Image, arch platform.Platform) PlatformResult {
	return PlatformResult{Arch: arch.Name, Seconds: float64(r.Task(img.Name, arch).Elapsed().Milliseconds()) / 1000}
}

func (r run) binariesResult(compiled []build.Binaries) *Result {
	result := &Result{}
	for i, c := range compiled {
		t := c.Target
		if i == 0 || compiled[i-1].Target.Image != t.Image {
			result.Images = append(result.Images, newImageResult(t.Image, t.Version.Value))
		}
		arch := r.platformResult(t.Image, t.Platform)
		arch.Binaries = lists.Map(c.Files, r.project.Rel)
		last := &result.Images[len(result.Images)-1]
		last.Platforms = append(last.Platforms, arch)
	}
	return result
}

func (r run) imageResult(request publish.Request, content publish.Image) ImageResult {
	img := newImageResult(request.Config, request.Version)
	for _, c := range content.Archs {
		arch := r.platformResult(request.Config, c.Platform)
		arch.Digest, arch.Size = c.Digest.String(), c.BlobSize()
		img.Platforms = append(img.Platforms, arch)
	}
	return img
}

func (r run) withBinaries(img ImageResult, built build.Image) ImageResult {
	for i, arch := range built.Archs {
		img.Platforms[i].Binaries = lists.Map(arch.Binaries, r.project.Rel)
	}
	return img
}

func (r run) publishedResult(requests []publish.Request, published []publish.Published, policy publish.Policy) *Result {
	result := &Result{}
	for i, request := range requests {
		img := r.imageResult(request, published[i].Image)
		if policy.IndexTags {
			img.Reference = request.Config.IndexRef(request.Destinations[0]).String()
			img.Digest = published[i].Index.Digest.String()
		}
		for _, tag := range published[i].Tags {
			img.Tags = append(img.Tags, TagResult{Reference: tag.Ref.String(), Digest: tag.Digest.String(), Action: tag.Action})
		}
		result.Images = append(result.Images, img)
	}
	return result
}
