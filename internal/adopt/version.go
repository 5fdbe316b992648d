package adopt

import (
	"cmp"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/multimage-build/multimage/internal/adopt/dryrun"
	"github.com/multimage-build/multimage/internal/adopt/fact"
	"github.com/multimage-build/multimage/internal/config"
)

var (
	bareVersion  = regexp.MustCompile(`(^|[^v])` + regexp.QuoteMeta(fact.Version))
	anyCommit    = regexp.MustCompile(fact.Commit[:6] + `[0-9a-f]*`)
	anyDate      = regexp.MustCompile(`2091[-./]?11[-./]?23([T _-]?04[:.-]?56([:.-]?07)?(Z|\+00:?00| ?UTC| \+0000 UTC)?)?`)
	namesVersion = regexp.MustCompile(`(?i)\.\w*(ver|tag|release|rev|build)\w*$`)
	// aboutMachine matches the variables that say who or what compiled, which a reproducible build leaves out.
	aboutMachine = regexp.MustCompile(`(?i)\.(build_?)?(user|host(name)?|builder|builtby|goversion)$`)
)

// chooseVersion sets version and tagPrefix, so that ${VERSION} is what the old
// tags and stamps hold.
func (d *description) chooseVersion(content config.File) {
	m := d.machine
	values := format(encode(reflect.ValueOf(content))) + " " + strings.Join(d.tags(), " ")
	written := literalVersion.FindString(append(d.tags(), "")[0])
	stamp := writtenStamp(content.Build.Vars)
	last := strings.TrimPrefix(m.LastTag, m.TagPrefix)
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

// findVersionFile takes the version from the first of some files that has it written out.
func (d *description) findVersionFile(written string, candidates []string) bool {
	for _, name := range candidates {
		file, _ := d.machine.NewDisk(nil).Read(path.Join(d.machine.Root, name))
		line := lineWith(written).FindStringSubmatch(file.Text)
		if line == nil {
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
	if d.written == "" {
		return tag
	}
	numbers := strings.Split(d.written, ".")
	tag = regexp.MustCompile(`^(v?)`+numbers[0]+`\.`+numbers[1]+`(-|$)`).ReplaceAllString(tag, "${1}"+fact.Major+"."+fact.Minor+"$2")
	return regexp.MustCompile(`^(v?)`+numbers[0]+`(-|$)`).ReplaceAllString(tag, "${1}"+fact.Major+"$2")
}

// spell writes, for each marker of the release in text, the substitution that stands for it.
func (d *description) spell(text string) string {
	if d.written != "" {
		text = strings.ReplaceAll(text, d.written, fact.Version)
	}
	text = anyCommit.ReplaceAllStringFunc(text, func(commit string) string {
		if commit == fact.Commit {
			return "${COMMIT}"
		}
		return "${SHORT_COMMIT}"
	})
	text = anyDate.ReplaceAllStringFunc(text, func(date string) string {
		if date == fact.Day {
			return "${DAY}"
		}
		return "${DATE}"
	})
	return strings.NewReplacer(d.version, "${VERSION}", fact.Major, "${MAJOR}", fact.Minor, "${MINOR}", fact.Branch,
		"${BRANCH}").Replace(text)
}

// spellAll spells every value under a node. It takes out those that are not
// known, and reports whether the node itself is one.
func (d *description) spellAll(n *yaml.Node, key, name string) (unknown bool) {
	switch n.Kind {
	case yaml.MappingNode:
		var kept []*yaml.Node
		for pair := range slices.Chunk(n.Content, 2) {
			inner := strings.TrimPrefix(key+"."+pair[0].Value, ".")
			if key == "archBase" {
				inner = "base"
			}
			if slices.Contains([]string{"build.vars", "build.env", "labels", "env", "base.args"}, key) {
				inner = key
			}
			if !d.spellAll(pair[0], inner, "") && !d.spellAll(pair[1], inner, pair[0].Value) {
				kept = append(kept, pair...)
			}
		}
		n.Content = kept
		return len(kept) == 0
	case yaml.SequenceNode:
		before := len(n.Content)
		n.Content = slices.DeleteFunc(n.Content, func(item *yaml.Node) bool { return d.spellAll(item, key, name) })
		return before > 0 && len(n.Content) == 0
	}
	at := d.builds[0].At
	if source, ok := d.machine.Unknowns.In(n.Value); ok {
		if key == "labels" || key == "build.vars" && aboutMachine.MatchString(name) {
			d.notef(at, "%s is left out of %s, since it comes from %s and would differ between builds", name, key, source.What)
		} else {
			d.doubtf(source.At, key, "%s comes from %s; left out", cmp.Or(name, "a name"), source.What)
		}
		return true
	}
	if isUnexpanded(key, n.Value) {
		d.doubtf(at, key, "the release leaves a variable unexpanded in %s; left out", dryrun.Brief(name+" "+n.Value))
		return true
	}
	isTag := strings.Contains(strings.ToLower(key), "tag")
	if commit := anyCommit.FindString(n.Value); isTag && !slices.Contains([]int{0, 7, len(fact.Commit)}, len(commit)) {
		d.doubtf(at, key, "a tag has %d characters of the commit; assumed 7", len(commit))
	}
	if date := anyDate.FindString(n.Value); date != "" && date != fact.Day && date != fact.Date.Format("2006-01-02T15:04:05Z") {
		if isTag {
			d.doubtf(at, key, "a tag has the date in a form of its own; assumed the commit's day, as in 20270102")
			n.Value = strings.ReplaceAll(n.Value, date, fact.Day)
		} else {
			d.notef(at, "%s now has the commit's date, as in 2027-01-02T15:04:05Z", name)
		}
	}
	if key == "build.vars" && !namesVersion.MatchString(name) && d.written != "" && strings.Contains(n.Value, d.written) {
		return false // it is the version of something else, and only happens to be the same
	}
	n.Value = d.spell(n.Value)
	if strings.Contains(n.Value, strconv.FormatInt(fact.Date.Unix(), 10)) && name != "SOURCE_DATE_EPOCH" ||
		strings.Contains(n.Value, path.Ext(fact.Version)[1:]) || strings.Contains(n.Value, d.machine.Top+"/") {
		d.doubtf(at, key, "no substitution gives %s (a time in seconds, a patch number or this machine's path); left out", name)
		return true
	}
	return false
}

var (
	// likeOurs matches what image.yaml would take for a substitution, or for one that is misspelt.
	likeOurs     = regexp.MustCompile(`\$\{.*\}|(?i)(\$\(?|\{\{[ .]*)(version|tag|commit|short_?commit|branch|date|day|arch|major|minor)\b`)
	onlyVariable = regexp.MustCompile(`^(\$\w+|\$\(.*\)|\{\{.*\}\})$`)
)

// isUnexpanded reports whether a key's value has a variable of another tool, which image.yaml refuses there.
func isUnexpanded(key, value string) bool {
	if slices.Contains([]string{"entrypoint", "cmd", "env", "before"}, key) {
		return false
	}
	return likeOurs.MatchString(strings.ReplaceAll(value, anyArch, "")) || key != "labels" && onlyVariable.MatchString(value)
}

// lastPublished returns the reference of the last release, as far as that can be told.
func (d *description) lastPublished() string {
	if len(d.refs) == 0 || len(d.keys.Registry) == 0 {
		return "REGISTRY/" + d.name + ":TAG"
	}
	last := strings.TrimPrefix(d.machine.LastTag, d.machine.TagPrefix)
	chosen := "TAG"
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
