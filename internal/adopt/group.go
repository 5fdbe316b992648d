package adopt

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/adopt/dryrun"
	"github.com/multimage-build/multimage/internal/adopt/fact"
	"github.com/multimage-build/multimage/internal/oci/platform"
)

// recipesOf groups a release's references by the image that they name.
func recipesOf(images []*fact.Image) (recipes []*recipe) {
	var tops, left []*fact.Image
	for _, image := range images {
		switch {
		case slices.ContainsFunc(images, func(index *fact.Image) bool { return isPart(image, index) }):
		case slices.ContainsFunc(images, func(index *fact.Image) bool { return isLikePart(image, index) }):
			left = append(left, image)
		default:
			tops = append(tops, withoutArch(image))
		}
	}
	// A tag with the version founds an image; the others join the one that they match best.
	slices.SortStableFunc(tops, func(a, b *fact.Image) int {
		return cmp.Or(cmp.Compare(tagRank(a.Ref), tagRank(b.Ref)), cmp.Compare(afterVersion(a.Ref), afterVersion(b.Ref)))
	})
	for _, image := range tops {
		image.Builds[0].Arch = cmp.Or(image.Builds[0].Arch, "amd64")
		repository, _ := dryrun.SplitRef(image.Ref)
		r := bestMatch(recipes, path.Base(repository), image)
		if r == nil {
			r = &recipe{name: path.Base(repository)}
			recipes = append(recipes, r)
		}
		r.add(image.Builds)
		r.refs = append(r.refs, image)
	}
	for _, r := range recipes {
		r.accountForParts(left)
	}
	return recipes
}

// isPart reports whether an index joins an image, which is pushed only for that.
func isPart(image, index *fact.Image) bool {
	return index != image && slices.Contains(index.Parts, image.Ref) &&
		(len(image.Builds) < len(index.Builds) || namesArch.MatchString(image.Ref))
}

// namesArch matches a reference that says its architecture, in any spelling.
var namesArch = regexp.MustCompile(`[-_.:/](amd64|x86|i?386|arm(32|64|hf|el)?(v\d)?|aarch64|ppc64(le)?|s390x|riscv64|loong64|mips\w*)` +
	`(v\d)?([-_.:/]|$)`)

// isLikePart reports whether an image is for one architecture, and made as the parts of an index are.
func isLikePart(image, index *fact.Image) bool {
	b := image.Builds[0]
	return len(image.Builds) == 1 && len(index.Builds) > 1 && namesArch.MatchString(image.Ref) &&
		(slices.Contains(index.Builds, b) || len(index.Parts) > 1 && b.Arch != "" && b.At == index.Builds[0].At)
}

// accountForParts says what becomes of the images of one architecture that no index joins.
func (r *recipe) accountForParts(left []*fact.Image) {
	noted := false
	for _, image := range left {
		switch b := image.Builds[0]; {
		case b.At == r.builds[0].At && !slices.Contains(r.arches(), b.Arch):
			r.notef(image.At, "no index joins the image for %s, so arch leaves it out", b.Arch)
		case slices.Contains(r.builds, b) && !noted:
			r.notef(image.At, "no index joins tags such as %s, which is no longer written", image.Ref)
			noted = true
		}
	}
}

// bestMatch returns the recipe of that name which an image belongs to, or nil.
func bestMatch(recipes []*recipe, name string, image *fact.Image) *recipe {
	b := image.Builds[0]
	_, tag := dryrun.SplitRef(image.Ref)
	isSameRef := func(other *fact.Image) bool { return other.Ref == image.Ref }
	hasSameBuild := func(other *fact.Image) bool { return slices.Contains(other.Builds, b) }
	isRival := func(other *fact.Build) bool { return other.Arch == b.Arch && !other.SameSource(b) }
	for _, matches := range []func(*recipe) bool{
		func(r *recipe) bool { return slices.ContainsFunc(r.refs, hasSameBuild) },
		func(r *recipe) bool { return slices.ContainsFunc(r.refs, isSameRef) },
		func(r *recipe) bool { return slices.Contains(r.tags(), tag) && !slices.ContainsFunc(r.builds, isRival) },
		func(r *recipe) bool {
			return slices.ContainsFunc(r.builds, b.SameImage) && !slices.ContainsFunc(r.builds, isRival)
		},
		func(r *recipe) bool {
			return tagRank(image.Ref) > 0 && r.builds[0].SameSource(b) && !slices.ContainsFunc(r.builds, isRival)
		},
	} {
		for _, r := range recipes {
			if (r.name == name || fact.IsMarker(r.name) && fact.IsMarker(name)) && matches(r) {
				return r
			}
		}
	}
	return nil
}

// withoutArch returns an image of one architecture as a part of the reference
// that its own is made from, as app-arm64:v1 is of app:v1.
func withoutArch(image *fact.Image) *fact.Image {
	if len(image.Builds) != 1 || image.Parts != nil {
		return image
	}
	repository, tag := dryrun.SplitRef(image.Ref)
	cut := func(text string) string {
		before, word := text, ""
		if dash := strings.LastIndexAny(text, "-_"); dash > 0 {
			before, word = text[:dash], text[dash+1:]
		}
		arch, err := platform.Parse(word)
		if err != nil {
			return text
		}
		image.Builds[0].Arch = cmp.Or(image.Builds[0].Arch, arch.Name)
		return strings.TrimRight(strings.TrimSuffix(before, "linux"), "-_")
	}
	whole := *image
	whole.Ref = cut(repository) + ":" + cut(tag)
	if whole.Ref != image.Ref {
		whole.Parts = []string{image.Ref}
	}
	return &whole
}
