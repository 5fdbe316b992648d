package dryrun

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/adopt/fact"
	"github.com/multimage-build/multimage/internal/oci/platform"
)

// SplitRef returns the repository and the tag of a reference.
func SplitRef(ref string) (repository, tag string) {
	ref, _, _ = strings.Cut(strings.TrimPrefix(ref, "docker://"), "@")
	if colon := strings.LastIndex(ref, ":"); colon > strings.LastIndex(ref, "/") {
		return ref[:colon], ref[colon+1:]
	}
	return ref, "latest"
}

// FullRef returns a reference in one spelling, with its tag.
func FullRef(ref string) string {
	repository, tag := SplitRef(ref)
	return strings.TrimPrefix(strings.TrimPrefix(repository, "index."), "docker.io/") + ":" + tag
}

// HostOf returns the host of a reference's registry.
func HostOf(ref string) string {
	host, _, _ := strings.Cut(ref, "/")
	if !strings.ContainsAny(host, ".:") && !fact.Marker.MatchString(host) || strings.HasSuffix(host, "docker.io") {
		return "docker.io"
	}
	return host
}

func (m *Machine) image(ref string) *fact.Image {
	if i := slices.IndexFunc(m.Images, func(image *fact.Image) bool { return image.Ref == FullRef(ref) }); i >= 0 {
		return m.Images[i]
	}
	return nil
}

// Publish gives a reference to an image. A plainer build of the same Dockerfile,
// such as one for a test, does not replace one that is for more architectures.
func (m *Machine) Publish(image fact.Image) {
	image.Ref = FullRef(image.Ref)
	old := m.image(image.Ref)
	switch {
	case old == nil:
		m.Images = append(m.Images, &image)
	case old.Pushed && !image.Pushed && len(old.Builds) > 0 || len(old.Builds) > len(image.Builds) && old.Pushed:
	default:
		*old = image
	}
}

// source returns the image that a copy starts from: one of this release, or one that the commit already has.
func (m *Machine) source(ref string) *fact.Image {
	ref = strings.TrimPrefix(strings.TrimPrefix(ref, "containers-storage:"), "docker-daemon:")
	if i := slices.IndexFunc(m.Earlier, func(image *fact.Image) bool { return image.Ref == FullRef(ref) }); i >= 0 {
		return cmp.Or(m.image(ref), m.Earlier[i])
	}
	return m.image(ref)
}

// isMirror reports whether a copy is of somebody else's image, at a version that is written out, under the same name.
func isMirror(from, to string) bool {
	return from != to && path.Base(from) == path.Base(to) && namesOtherRelease(from) && !fact.Marker.MatchString(from)
}

func (c *Call) copyImage(from, to string, pushed bool) {
	switch source := c.source(from); {
	case strings.Contains(from, "@"):
		c.Join(to, []string{from}, pushed)
	case source != nil:
		c.Publish(fact.Image{Ref: to, Builds: source.Builds, Parts: source.Parts, Pushed: pushed, Unsupported: source.Unsupported,
			At: c.At})
	case pushed && !isMirror(from, to):
		c.Publish(fact.Image{Ref: to, Pushed: true, At: c.At})
	}
}

// save keeps images in a file, since another job may build others under the same names.
func (c *Call) save(flags Flags) {
	var archive fact.File
	for _, ref := range flags.Words {
		if image := c.image(ref); image != nil {
			archive.Images = append(archive.Images, *image)
		}
	}
	if flags.Has("o", "output") {
		c.Disk.Write(c.Abs(flags.Last("o", "output")), archive)
	}
}

func (c *Call) push(flags Flags) {
	if len(flags.Words) == 0 {
		return
	}
	if !flags.Has("a", "all-tags") {
		c.copyImage(flags.Words[0], flags.Words[len(flags.Words)-1], true)
		return
	}
	for _, image := range c.Images {
		repository, _ := SplitRef(image.Ref)
		image.Pushed = image.Pushed || FullRef(repository) == FullRef(flags.Words[0])
	}
}

// Join makes an index of other references. A digest stands for all that was
// pushed to its repository by digest, or else for the newest image there.
func (c *Call) Join(ref string, parts []string, pushed bool) {
	index := fact.Image{Ref: ref, Pushed: pushed, At: c.At}
	for _, part := range parts {
		source := c.source(part)
		if repository, _ := SplitRef(part); source == nil || strings.Contains(part, repository+"@") {
			index.Builds = append(index.Builds, c.buildsByDigest(part, ref)...)
			continue
		}
		index.Builds = append(index.Builds, source.Builds...)
		if len(parts) == 1 && (len(source.Builds) > 1 || archIn(source.Ref) == "") { // a copy
			index.Parts = source.Parts
		} else {
			index.Parts = append(index.Parts, source.Ref)
			stateArch(source, archIn(source.Ref))
		}
	}
	c.Publish(index)
}

func (c *Call) buildsByDigest(part, index string) (builds []*fact.Build) {
	if !strings.Contains(part, "@") && !fact.Marker.MatchString(part) {
		c.Gaps = append(c.Gaps, fact.Doubtf(c.At, "arch", "an index joins %s, and what builds that was not found; left out", Brief(part)))
		return nil
	}
	if fact.IsMarker(part) {
		part = index
	}
	sameRepository := func(image *fact.Image) bool {
		theirs, _ := SplitRef(FullRef(image.Ref))
		ours, _ := SplitRef(FullRef(part))
		return theirs == ours
	}
	for _, image := range c.byDigest {
		if sameRepository(image) {
			builds = append(builds, image.Builds...)
		}
	}
	for _, image := range slices.Backward(c.Images) {
		if builds == nil && sameRepository(image) {
			return image.Builds
		}
	}
	return builds
}

// archIn returns the architecture that a reference names, or "".
func archIn(ref string) string {
	for _, word := range slices.Backward(strings.FieldsFunc(ref, func(r rune) bool { return strings.ContainsRune("/:-_.", r) })) {
		if arch, err := platform.Parse(word); err == nil {
			return arch.Name
		}
	}
	return ""
}

func stateArch(image *fact.Image, arch string) {
	if image != nil && len(image.Builds) == 1 && image.Builds[0].Arch == "" {
		image.Builds[0].Arch = arch
	}
}

func (c *Call) manifest(flags Flags) int {
	if len(flags.Words) < 2 {
		return 0
	}
	verb, refs := flags.Words[0], flags.Words[1:]
	switch index := c.image(refs[0]); {
	case flags.Has("dry-run"):
	case verb == "create" && flags.Has("t", "tag"):
		for _, tag := range flags.All("t", "tag") {
			if flags.Has("append") && c.image(tag) != nil {
				c.Join(tag, append([]string{tag}, refs...), true)
			} else {
				c.Join(tag, refs, true)
			}
		}
	case verb == "create" && index != nil && !index.Pushed && flags.Has("a", "amend"):
		more := slices.DeleteFunc(refs[1:], func(part string) bool { return slices.Contains(index.Parts, FullRef(part)) })
		c.Join(refs[0], slices.Concat(index.Parts, more), false)
	case verb == "create":
		c.Join(refs[0], refs[1:], false)
	case verb == "add" && index != nil:
		c.Join(refs[0], slices.Concat(index.Parts, refs[1:]), false)
	case verb == "push":
		c.push(Flags{Words: refs})
	case verb == "inspect" && index == nil:
		return 1
	case verb == "inspect":
		return c.Println(c.Unknown())
	}
	return 0
}
