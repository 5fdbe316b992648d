package adopt

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/multimage-build/multimage/internal/adopt/dryrun"
	"github.com/multimage-build/multimage/internal/adopt/fact"
	"github.com/multimage-build/multimage/internal/config"
)

var (
	anyCommit    = regexp.MustCompile(fact.Commit[:6] + `[0-9a-f]*`)
	namesVersion = regexp.MustCompile(`(?i)\.\w*(ver|tag|release|rev|build)\w*$`)
	// aboutMachine matches the variables that say who or what compiled, which a reproducible build leaves out.
	aboutMachine = regexp.MustCompile(`(?i)\.(buil[dt]_?)?(user(name)?|host(name)?|machine|builder|by|go_?version)$`)
)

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
	text = fact.AnyDate.ReplaceAllStringFunc(text, func(date string) string {
		if date == fact.Day {
			return "${DAY}"
		}
		return "${DATE}"
	})
	return strings.NewReplacer(d.version, "${VERSION}", fact.Major, "${MAJOR}", fact.Minor, "${MINOR}", fact.Patch, "${PATCH}",
		fact.Epoch, "${EPOCH}", fact.Branch, "${BRANCH}").Replace(text)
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
	return d.spellValue(n, key, name)
}

// spellValue spells one value, and reports whether it must be left out. No part of a stand-in gets past it.
func (d *description) spellValue(n *yaml.Node, key, name string) (unknown bool) {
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
	if date := fact.AnyDate.FindString(n.Value); date != "" && date != fact.Day && date != fact.Date.Format("2006-01-02T15:04:05Z") {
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
	switch isLeft := fact.HasStandIn(n.Value) && key != "ports" || strings.Contains(n.Value, d.machine.Top+"/"); {
	case !isLeft:
		return false
	case key == "labels":
		d.notef(at, "%s is left out of labels, since no substitution gives it", name)
	default:
		d.doubtf(at, key, "%s has this machine's path, or a part of the version, commit or date that no substitution gives; left out",
			cmp.Or(name, "a value"))
	}
	return true
}

var (
	// likeOurs matches what image.yaml would take for a substitution, or for one that is misspelt.
	likeOurs = regexp.MustCompile(`\$\{.*\}|(?i)(\$\(?|\{\{[ .]*)` +
		`(` + strings.ReplaceAll(config.Substitutions, "_", "_?") + `)\b`)
	onlyVariable = regexp.MustCompile(`^(\$\w+|\$\(.*\)|\{\{.*\}\})$`)
)

// isUnexpanded reports whether a key's value has a variable of another tool, which image.yaml refuses there.
func isUnexpanded(key, value string) bool {
	if slices.Contains([]string{"entrypoint", "cmd", "env", "before"}, key) {
		return false
	}
	return likeOurs.MatchString(strings.ReplaceAll(value, anyArch, "")) || key != "labels" && onlyVariable.MatchString(value)
}
