package reader

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"strings"
	"text/template"
	"time"

	"github.com/multimage-build/multimage/internal/adopt/dryrun"
	"github.com/multimage-build/multimage/internal/adopt/fact"
)

// templates fills in the Go templates of GoReleaser, ko and promu, which have
// most of their fields in common. What cannot be filled in is unknown.
type templates struct {
	call   *dryrun.Call
	env    dryrun.Env
	fields map[string]any
	own    template.FuncMap // the functions that one tool has otherwise than the rest
}

func newTemplates(c *dryrun.Call) templates {
	fields := map[string]any{
		"Version": fact.Version, "RawVersion": fact.Version, "Tag": c.Tag(), "Summary": c.Tag(), "Branch": fact.Branch,
		"Major": fact.Major, "Minor": fact.Minor, "Patch": fact.Patch, "Prerelease": "",
		"Commit": fact.Commit, "FullCommit": fact.Commit, "ShortCommit": fact.Commit[:7], "Revision": fact.Commit,
		"Date": date, "CommitDate": date, "Timestamp": fact.Epoch, "CommitTimestamp": fact.Epoch, "Now": fact.Date,
		"IsSnapshot": false, "IsNightly": false, "IsDraft": false, "IsGitDirty": false, "IsGitClean": true, "IsDirty": false,
		"IsClean":      true,
		"GitTreeState": "clean", "TreeState": "clean", "ModulePath": dryrun.ImportPath(c.Real(".")), "Os": "linux",
	}
	if c.Slug != "" {
		fields["GitURL"] = "https://github.com/" + c.Slug
	}
	fields["Git"] = maps.Clone(fields)
	return templates{call: c, env: c.Env, fields: fields}
}

// with returns t with one more field.
func (t templates) with(name string, field any) templates {
	t.fields = maps.Clone(t.fields)
	t.fields[name] = field
	return t
}

var (
	envField = regexp.MustCompile(`\.Env\.(\w+)`)
	action   = regexp.MustCompile(`(?s)\{\{.*?\}\}`)
)

func (t templates) fill(n node) string {
	text, ok := t.execute(n.text(), n)
	if ok {
		return text
	}
	return action.ReplaceAllStringFunc(n.text(), func(one string) string {
		if text, ok := t.execute(one, n); ok {
			return text
		}
		return t.call.Unknowns.Mark(one, n.origin())
	})
}

func (t templates) execute(text string, n node) (string, bool) {
	env := t.env.With()
	for _, match := range envField.FindAllStringSubmatch(text, -1) {
		if _, set := env[match[1]]; !set && !strings.Contains(text, `"`+match[1]+`"`) { // else it asks whether that is set
			env[match[1]] = t.call.Unknowns.Mark("$"+match[1], n.origin())
			if regexp.MustCompile(`\b(eq|ne) [^{}]*\.Env\.` + match[1] + `\b`).MatchString(text) { // either branch may be taken
				return env[match[1]], true
			}
		}
	}
	parsed, err := template.New("").Option("missingkey=error").Funcs(template.FuncMap{
		"tolower": strings.ToLower, "toupper": strings.ToUpper, "trim": strings.TrimSpace, "trimprefix": strings.TrimPrefix,
		"trimsuffix": strings.TrimSuffix, "replace": strings.ReplaceAll, "split": strings.Split, "contains": strings.Contains,
		"base": path.Base, "dir": path.Dir, "time": fact.Date.Format,
		"date":         func(layout string, _ ...time.Time) string { return fact.Date.Format(layout) },
		"now":          func() time.Time { return fact.Date },
		"envOrDefault": func(name, otherwise string) string { return cmp.Or(t.env[name], otherwise) },
		"isEnvSet":     func(name string) bool { return t.env[name] != "" },
		"index":        func(env dryrun.Env, name string) string { return env[name] },
		"default":      func(otherwise, text string) string { return cmp.Or(text, otherwise) },
		"trimPrefix":   func(prefix, text string) string { return strings.TrimPrefix(text, prefix) },
		"OS":           func() string { return "linux" },
		"ARCH":         func() string { return "amd64" },
		"exeExt":       func() string { return "" },
		"user":         func() string { return t.call.Unknowns.Mark("the user's name", n.origin()) },
		"host":         func() string { return t.call.Unknowns.Mark("the machine's name", n.origin()) },
	}).Funcs(t.own).Parse(text)
	if err != nil || strings.Contains(text, "range") { // a loop may have no end
		return "", false
	}
	var filled strings.Builder
	err = parsed.Execute(&filled, t.with("Env", env).fields)
	return strings.TrimSpace(filled.String()), err == nil
}

// each fills in every item of a list, and leaves out those that become empty.
func (t templates) each(list node, defaults ...string) (texts []string) {
	items := list.items()
	if items == nil {
		for _, text := range defaults {
			items = append(items, scalar(text, list))
		}
	}
	for _, item := range items {
		if text := t.fill(item); text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}

// pairs fills in a mapping, and returns each entry as NAME=VALUE.
func (t templates) pairs(mapping node) (pairs []string) {
	for _, p := range mapping.pairs() {
		pairs = append(pairs, p.name+"="+t.fill(p.node))
	}
	return pairs
}

// withEnv returns t with the variables of a list, each of which may use those before it.
func (t templates) withEnv(list node) templates {
	for _, item := range list.items() {
		t.env = t.env.With(t.fill(item))
	}
	return t
}
