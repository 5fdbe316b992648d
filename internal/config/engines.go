package config

import (
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/platform"
)

// Builder returns the buildx builder that the user has chosen, or "".
func (h *Host) Builder() string { return h.Env.Get("BUILDX_BUILDER") }

// KindCluster returns the cluster that kind has been told to use, or "".
func (h *Host) KindCluster() string { return h.Env.Get("KIND_CLUSTER_NAME") }

// RefreshBases reports whether Dockerfile bases are to be built again, whatever
// is cached.
func (h *Host) RefreshBases() (bool, error) {
	switch refresh := h.Env.text("REFRESH_BASES"); strings.ToLower(refresh.Value) {
	case "yes", "y", "true", "1":
		return true, nil
	case "", "no", "n", "false", "0":
		return false, nil
	default:
		return false, refresh.Errorf("%q is neither yes nor no", refresh.Value).Hintf("set REFRESH_BASES=yes, or unset it")
	}
}

// ReadText returns the file that a path in image.yaml names, as UTF-8.
func (p *Project) ReadText(path string) (string, error) { return readText(p.Root, p.Rel(p.Abs(path))) }

// ArchFor returns the least demanding level of goarch that an image lists, or
// else goarch itself.
func (p *Project) ArchFor(goarch string) string {
	for _, arch := range platform.All() {
		if arch.GoArch == goarch && slices.ContainsFunc(p.Images, func(i *Image) bool { return slices.Contains(i.Arch, arch) }) {
			return arch.Name
		}
	}
	return goarch
}
