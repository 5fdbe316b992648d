package release

// An Action is what a run did with a tag.
type Action string

// The actions.
const (
	Written   Action = "written"
	Unchanged Action = "unchanged" // it held this digest already
	Kept      Action = "kept"      // a floating tag that holds a newer version
)

// A Result is what a run made and published. It is also the -json document.
type Result struct {
	Images []ImageResult `json:"images"`
}

// An ImageResult is one image.
type ImageResult struct {
	Name      string           `json:"name"`
	Version   string           `json:"version"`
	Tag       string           `json:"tag"`
	Reference string           `json:"reference,omitempty"` // of the index, if published
	Digest    string           `json:"digest,omitempty"`    // of the index, if published or saved by makeImage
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

func resultOf(shipments []*shipment) *Result {
	result := &Result{}
	for _, s := range shipments {
		img := ImageResult{Name: s.image.Name, Version: s.version, Tag: s.image.Tag.Value, Layout: s.layout}
		if t := s.tagOf(&s.index); t != nil {
			img.Reference = t.ref.String()
		}
		if img.Reference != "" || len(s.tags) == 0 && s.layout != "" {
			img.Digest = s.index.artifact.Digest.String()
		}
		for _, p := range s.parts {
			part := PlatformResult{Arch: p.platform.Name, Binaries: p.binaries, Seconds: float64(p.task.Elapsed().Milliseconds()) / 1000}
			if p.artifact != nil {
				part.Digest, part.Size = p.artifact.Digest.String(), p.artifact.BlobSize()
			}
			img.Platforms = append(img.Platforms, part)
		}
		for _, t := range s.tags {
			digest := t.part.artifact.Digest
			if t.action == Kept {
				digest = t.held.Digest
			}
			img.Tags = append(img.Tags, TagResult{Reference: t.ref.String(), Digest: digest.String(), Action: t.action})
		}
		result.Images = append(result.Images, img)
	}
	return result
}
