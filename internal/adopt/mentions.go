package adopt

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/adopt/dryrun"
	"github.com/multimage-build/multimage/internal/adopt/fact"
	"github.com/multimage-build/multimage/internal/adopt/reader"
	"github.com/multimage-build/multimage/internal/config"
)

// mentions holds the repositories that the project's pages and manifests tell users to pull,
// without docker.io, and the first line that names each. One that is named with a version is also there as
// NAME:VERSION. It is a witness apart from the release's own files.
type mentions map[string]fact.Origin

const withVersion = ":VERSION"

var (
	aboutImage = regexp.MustCompile(`(?i)docker|podman|image|repository:|newName:|^\s*FROM |ghcr\.io|quay\.io|gcr\.io|\\$|:latest`)
	hubPage    = regexp.MustCompile(`https?://(hub\.docker\.com/r(epository/docker)?|img\.shields\.io/docker/[\w-]+)/`)
	repository = regexp.MustCompile(`(?:^|[\s"'(=\x60\[])([a-z0-9][\w.-]*(?:/[a-z0-9][\w.-]*)+)(:v?\d+\.\d+)?`)
)

func (p *project) readMentions(pages []string) mentions {
	found := mentions{}
	for _, page := range pages {
		text, _ := config.ReadText(p.root, page)
		continues := false
		for i, line := range strings.Split(text, "\n") {
			isAbout := continues || strings.Contains(line, "/") && aboutImage.MatchString(line)
			continues = strings.HasSuffix(strings.TrimSpace(line), `\`)
			if !isAbout {
				continue
			}
			for _, match := range repository.FindAllStringSubmatch(hubPage.ReplaceAllString(line, " "), -1) {
				name, _ := dryrun.SplitRef(dryrun.FullRef(strings.TrimSuffix(strings.TrimRight(match[1], "."), ".svg")))
				if strings.HasPrefix(name, "github.com/") || p.exists(name) {
					continue
				}
				found[name] = cmp.Or(found[name], fact.Origin{File: page, Line: i + 1})
				if match[2] != "" {
					found[name+withVersion] = fact.Origin{File: page, Line: i + 1}
				}
			}
		}
	}
	return found
}

// settleRepositories gives values to the unknown parts of the release's repositories, where the
// pages name exactly one that fits and that the release has no other way to reach.
func (p *project) settleRepositories(m *dryrun.Machine, release reader.Release, named func() mentions) {
	for _, image := range slices.Concat(release.Images, release.Images) { // one that is settled may settle an earlier one
		name, _ := dryrun.SplitRef(image.Ref)
		unknown, isUnknown := m.Unknowns.In(name)
		if !isUnknown {
			continue
		}
		values, evidence := onlyFit(m, name, release.Images, named())
		owner, _, _ := strings.Cut(strings.ToLower(m.Slug), "/")
		if owner != "" && strings.HasPrefix(name, "ghcr.io/") && unknown.What == "github.actor" {
			values, evidence = []string{owner}, image.At // nobody else's token may push there
		}
		for i, marker := range fact.Marker.FindAllString(name, len(values)) {
			unknown, _ := m.Unknowns.In(marker)
			p.notef("%s: %s is taken to be %s", evidence, unknown.What, values[i])
			replaceInRefs(release.Images, marker, values[i])
		}
	}
}

// onlyFit returns a value for each marker in a name, if one repository among those named gives them.
func onlyFit(m *dryrun.Machine, name string, images []*fact.Image, named mentions) (values []string, at fact.Origin) {
	pattern := fact.Marker.ReplaceAllLiteralString(regexp.QuoteMeta(name), `([^/]+)`)
	if unknown, _ := m.Unknowns.In(name); strings.HasPrefix(pattern, "(") {
		first := `(.+)`
		if isAccount.MatchString(unknown.What) && strings.Contains(name, "/") {
			first = `([^/.]+)`
		}
		pattern = strings.Replace(pattern, `([^/]+)`, first, 1)
	}
	fits := regexp.MustCompile("^" + pattern + "$")
	project := strings.ToLower(path.Base(cmp.Or(m.Slug, m.Root)))
	for other := range named {
		match := fits.FindStringSubmatch(other)
		if match == nil && dryrun.HostOf(other) == "docker.io" {
			match = fits.FindStringSubmatch("docker.io/" + other)
		}
		isKnown := slices.ContainsFunc(images, func(image *fact.Image) bool { return strings.HasPrefix(image.Ref, other+":") })
		isOthers := fact.Marker.MatchString(path.Base(name)) && path.Base(other) != project
		switch {
		case match == nil || isKnown || isOthers || strings.HasSuffix(other, withVersion):
		case values != nil:
			return nil, at
		default:
			values, at = match[1:], named[other]
		}
	}
	return values, at
}

var isAccount = regexp.MustCompile(`(?i)user|login|actor|hub_?(org|account)`)

func replaceInRefs(images []*fact.Image, marker, value string) {
	replace := func(ref string) string {
		repository, tag := dryrun.SplitRef(ref)
		return dryrun.FullRef(strings.ReplaceAll(repository, marker, value) + ":" + tag)
	}
	for _, image := range images {
		image.Ref = replace(image.Ref)
		for i, part := range image.Parts {
			image.Parts[i] = replace(part)
		}
	}
}

// missedImage doubts a project with no image, if its pages name one that is called as it is.
func missedImage(m *dryrun.Machine, named mentions) []fact.Doubt {
	owner, project := path.Split(strings.ToLower(m.Slug))
	for _, name := range slices.Sorted(maps.Keys(named)) {
		if owner != "" && strings.HasPrefix(path.Base(name), project) {
			return []fact.Doubt{fact.Doubtf(named[name], "release", "nothing is seen to build %s; assumed an image for each main package",
				name)}
		}
	}
	return nil
}

// doubtOutsideCI doubts a release that a person makes, where the pages send users to another registry, or nothing states a platform.
func doubtOutsideCI(release reader.Release, named func() mentions) []fact.Doubt {
	if release.InCI || len(release.Images) == 0 || len(release.Doubts) > 0 {
		return nil
	}
	first := release.Images[0]
	if !release.StatesArch {
		return []fact.Doubt{fact.Doubtf(first.At, "arch",
			"no CI system releases this, and it builds for the machine that it runs on; assumed amd64")}
	}
	var elsewhere string
	for _, name := range slices.Sorted(maps.Keys(named())) {
		isOurs := func(image *fact.Image) bool { return strings.Contains("/"+image.Ref, "/"+name+":") } // a chart has the host apart
		if slices.ContainsFunc(release.Images, isOurs) {
			return nil
		}
		if strings.Contains(first.Ref, "/"+path.Base(name)+":") && !strings.Contains(first.Ref, "staging") {
			elsewhere = name
		}
	}
	if elsewhere == "" {
		return nil
	}
	return []fact.Doubt{fact.Doubtf(named()[elsewhere], "registry", "this names %s, which nothing is seen to publish; assumed that of %s",
		elsewhere, first.At)}
}

// missedRegistries doubts a registry that the release logs in to and the pages send users to, and that got no image.
func missedRegistries(release reader.Release, named func() mentions) []fact.Doubt {
	for _, login := range release.Logins {
		for _, name := range slices.Sorted(maps.Keys(named())) {
			isSibling := func(image *fact.Image) bool { return strings.Contains(image.Ref, "/"+path.Base(name)+":") }
			if dryrun.HostOf(name) == login.Host && slices.ContainsFunc(release.Images, isSibling) {
				return []fact.Doubt{fact.Doubtf(login.At, "registry",
					"%s names %s, and this logs in there and is not seen to push; left out",
					named()[name], name)}
			}
		}
	}
	return nil
}
