package platform

import (
	"maps"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/multimage-build/multimage/internal/oci"
)

// Index joins one image for each platform. It depends on nothing but those
// images, so it is the same whether they were just built or were published by
// other machines.
func Index(images map[Platform]*oci.Artifact) (*oci.Artifact, error) {
	index := &oci.Artifact{}
	body := oci.Body{MediaType: types.DockerManifestList}
	for i, p := range Sorted(slices.Collect(maps.Keys(images))) {
		child := images[p]
		entry := child.Descriptor()
		entry.Platform = new(p.OCI())
		body.Manifests = append(body.Manifests, entry)
		index.Children = append(index.Children, child)
		// A Docker list may hold only Docker images; an OCI index may hold both.
		if child.MediaType != types.DockerManifestSchema2 {
			body.MediaType = types.OCIImageIndex
		}
		if i == 0 {
			body.Annotations = maps.Clone(child.Annotations)
		}
		maps.DeleteFunc(body.Annotations, func(key, value string) bool {
			return child.Annotations[key] != value || !strings.HasPrefix(key, oci.KeyPrefix) || key == oci.KeyBaseDigest
		})
	}
	var err error
	index.Manifest, err = oci.NewManifest(body)
	return index, err
}
