package reader

import (
	"regexp"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/adopt/dryrun"
	"github.com/multimage-build/multimage/internal/adopt/fact"
)

func isVersioned(image *fact.Image) bool {
	_, tag := dryrun.SplitRef(image.Ref)
	return strings.Contains(tag, fact.Version) || fact.Marker.MatchString(tag)
}

func mayHaveVersion(image *fact.Image) bool {
	return isVersioned(image) || onlyVersion.MatchString(image.Ref)
}

// A finding is what one source was seen to do.
type finding struct {
	dryrun.Record
	standing  standing
	published []*fact.Image
}

var onlyVersion = regexp.MustCompile(`:v?\d+\.\d+\.\d+$`)

// writesVersion reports whether a tag is the release's version, and not what git describes on any commit.
func (f finding) writesVersion() bool {
	return !f.Described && slices.ContainsFunc(f.published, func(image *fact.Image) bool { return onlyVersion.MatchString(image.Ref) })
}

// unread returns the steps that may publish an image, and were not followed.
// A login is one of them if the source is in doubt as a whole.
func (f finding) unread(withLogins bool) []fact.Doubt {
	doubts := slices.Clone(f.Opaque)
	if f.standing == outsideCI {
		return doubts
	}
	for _, image := range f.unbuilt() {
		doubts = append(doubts, fact.Doubtf(image.At, "release", "what builds %s was not found", dryrun.Brief(image.Ref)))
	}
	if logins := f.idleLogins(); withLogins && logins != nil {
		doubts = append(doubts, fact.Doubtf(logins[0].At, "release", "a job logs in to a registry, and is not seen to push"))
	}
	return doubts
}

// unbuilt returns the references that are pushed, and that nothing is seen to build.
func (f finding) unbuilt() (images []*fact.Image) {
	for _, image := range f.Images {
		if image.Pushed && len(image.Builds) == 0 && !image.Unsupported && !notAProduct.MatchString(image.Ref) {
			images = append(images, image)
		}
	}
	return images
}

// idleLogins returns the logins to registries that get no image, unless a chart or the like is pushed.
func (f finding) idleLogins() (logins []fact.Login) {
	pushesArtifact := func(c dryrun.Command) bool {
		return c.Is("helm", "push") || c.Is("oras", "push") || c.Is("flux", "push")
	}
	if slices.ContainsFunc(f.Commands, pushesArtifact) {
		return nil
	}
	for _, login := range f.Logins {
		isThere := func(image *fact.Image) bool {
			host := dryrun.HostOf(image.Ref)
			return host == login.Host || fact.Marker.MatchString(host)
		}
		if !slices.ContainsFunc(f.published, isThere) {
			logins = append(logins, login)
		}
	}
	return logins
}

// notAProduct matches the places that hold images only for a while, an operator's metadata, charts, and the image of one run of tests.
var notAProduct = regexp.MustCompile(fact.Transient.String() + `|[-/](bundle|catalog|index):|/charts/|` +
	`[-/](test|e2e)(-build|-image)?:.*` + fact.Marker.String())

// published returns the images that are pushed. Outside CI, where pushing may be
// left to a person, those that are only built stand in for them.
func published(m *dryrun.Machine, inCI bool) []*fact.Image {
	all := slices.DeleteFunc(slices.Clone(m.Images), func(image *fact.Image) bool {
		if len(image.Builds) == 0 || notAProduct.MatchString(image.Ref) {
			return true
		}
		_, ours := dryrun.Below(m.Root, image.Builds[0].Context)
		return !ours && strings.HasPrefix(image.Builds[0].Dockerfile.Name, "../") // it is another project's, in this repository
	})
	pushed := slices.DeleteFunc(slices.Clone(all), func(image *fact.Image) bool { return !image.Pushed })
	if len(pushed) > 0 || inCI {
		return pushed
	}
	return all
}
