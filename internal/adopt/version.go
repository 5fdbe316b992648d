package adopt

import (
	"cmp"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/adopt/fact"
	"github.com/multimage-build/multimage/internal/config"
)

var bareVersion = regexp.MustCompile(`(^|[^v])` + regexp.QuoteMeta(fact.Version))

// chooseVersion sets version and tagPrefix, so that ${VERSION} is what the old
// tags and stamps hold.
func (d *description) chooseVersion(content config.File) {
	m := d.machine
	values := format(encode(reflect.ValueOf(content))) + " " + strings.Join(d.tags(), " ")
	written := versionIn(append(d.tags(), "")[0])
	stamp := writtenStamp(content.Build.Vars)
	last := m.LastVersion()
	switch {
	case written != "" && written != fact.Version:
		if !d.findVersionFile(written, append([]string{"VERSION"}, d.read...)) {
			d.doubtf(d.builds[0].At, "version", "where %s comes from was not found; assumed that it stays so", written)
		}
		return
	case stamp == "":
	case d.findVersionFile(stamp, []string{"VERSION"}):
		return
	case stamp == last || d.wasInStep(stamp, last): // the project keeps a file in step with its tags
		d.written, values = stamp, strings.ReplaceAll(values, stamp, fact.Version)
	case last == "" || strings.Split(stamp, ".")[0] == strings.Split(last, ".")[0]:
		d.doubtf(d.builds[0].At, "build.vars", "a version is written out as %s; assumed that it stays so, and is not ${VERSION}", stamp)
	}
	prefix, hasV := strings.CutSuffix(m.TagPrefix, "v")
	if hasV && !bareVersion.MatchString(values) {
		d.version = "v" + fact.Version
	} else {
		prefix = m.TagPrefix
	}
	d.keys.TagPrefix.Value = prefix
	if strings.Contains(values, fact.Version) && (d.described || m.NewDisk(nil).Exists(m.Root+"/VERSION")) {
		d.keys.Version = &config.VersionKeys[config.Text]{From: config.Text{Value: "describe"}}
	}
}

// versionIn returns the version that a tag has, with three numbers or with two, or "".
func versionIn(tag string) string {
	if line := literalLine.FindStringSubmatch(tag); line != nil {
		return line[1]
	}
	return literalVersion.FindString(tag)
}

// writtenStamp returns a version that a variable is given as plain text, or "". Beside the release's own, it is something else's.
func writtenStamp(vars config.TextMap) (written string) {
	for name, value := range vars {
		switch {
		case !strings.HasSuffix(strings.ToLower(name), "version"):
		case strings.Contains(value.Value, fact.Version):
			return ""
		default:
			written = max(written, literalVersion.FindString(value.Value))
		}
	}
	return written
}

// lineWith matches a line that has a version written out, and captures what stands before that.
func lineWith(version string) *regexp.Regexp {
	return regexp.MustCompile(`(?m)^([^#\n]*?[\s"'=:]|)v?` + regexp.QuoteMeta(version) + `(["'\s]|$)`)
}

// wasInStep reports whether the line that has a version written out had that of the last release at its tag.
func (d *description) wasInStep(written, last string) bool {
	for _, name := range d.read {
		file, _ := d.machine.NewDisk(nil).Read(path.Join(d.machine.Root, name))
		now := lineWith(written).FindStringSubmatch(file.Text)
		if now == nil || last == "" {
			continue
		}
		then := lineWith(last).FindStringSubmatch(strings.Join(d.git("cat-file", "blob", d.machine.LastTag+":./"+name), "\n"))
		return then != nil && then[1] == now[1]
	}
	return false
}

// maxVersionFile is the size above which a file that has the version is taken to be generated.
const maxVersionFile = 256 << 10

// findVersionFile takes the version from the first of some files that has it written out.
func (d *description) findVersionFile(written string, candidates []string) bool {
	for _, name := range candidates {
		file, _ := d.machine.NewDisk(nil).Read(path.Join(d.machine.Root, name))
		line := lineWith(written).FindStringSubmatch(file.Text)
		if line == nil || len(file.Text) > maxVersionFile {
			continue
		}
		d.written = written
		keys := &config.VersionKeys[config.Text]{File: config.Text{Value: name}}
		if strings.TrimSpace(file.Text) != written {
			keys.Pattern.Value = "^" + regexp.QuoteMeta(line[1]) + `v?(\d[\w.+-]*)`
		}
		if name != "VERSION" || keys.Pattern.Value != "" {
			d.keys.Version = keys
		}
		return true
	}
	return false
}

// withLevels returns a tag such as v1 or 1.4-alpine, which is cut from a version that is written out, with markers for its numbers.
func (d *description) withLevels(tag string) string {
	if strings.Count(d.written, ".") < 2 {
		return tag
	}
	numbers := strings.Split(d.written, ".")
	tag = regexp.MustCompile(`^(v?)`+numbers[0]+`\.`+numbers[1]+`(-|$)`).ReplaceAllString(tag, "${1}"+fact.Major+"."+fact.Minor+"$2")
	return regexp.MustCompile(`^(v?)`+numbers[0]+`(-|$)`).ReplaceAllString(tag, "${1}"+fact.Major+"$2")
}

// lastPublished returns the reference of the last release, as far as that can be told.
func (d *description) lastPublished() string {
	if len(d.refs) == 0 || len(d.keys.Registry) == 0 {
		return "REGISTRY/" + d.name + ":TAG"
	}
	last := d.machine.LastVersion()
	chosen := "TAG" + d.suffix()
	for _, tag := range slices.Backward(d.tags()) {
		if last != "" {
			tag = strings.ReplaceAll(strings.ReplaceAll(tag, cmp.Or(d.written, fact.Version), last), fact.Version, last)
		}
		plain := strings.ReplaceAll(tag, cmp.Or(d.written, fact.Version), "")
		if d.spell(plain) == plain && !fact.Marker.MatchString(tag) &&
			!strings.Contains(tag, fact.Version) {
			chosen = tag
		}
	}
	return d.keys.Registry[0].Value + "/" + d.name + ":" + chosen
}
