package config

import (
	"cmp"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/multimage-build/multimage/internal/fault"
)

var placeholder = regexp.MustCompile(`\$\{((?:env\.)?\w+)\}`)

// A substituter replaces ${NAME} in one pass, so that a value is never read as
// a placeholder. It keeps the first error.
type substituter struct {
	values map[string]string
	env    Environ
	err    error
}

// shortCommit is the same in every clone, where git's own abbreviation grows with the repository.
func shortCommit(commit string) string { return commit[:min(len(commit), 7)] }

// Substitutions holds the names of all that a value may have, with | between them.
const Substitutions = "ARCH|BRANCH|COMMIT|DATE|DAY|EPOCH|MAJOR|MINOR|PATCH|SHORT_COMMIT|TAG|VERSION"

// substituter returns the one for an architecture, or with "" for what is the same on all.
func (i *Image) substituter(arch string) *substituter {
	x := i.substituterOf(i.Release())
	if arch != "" {
		x.values["ARCH"] = arch
	}
	return x
}

func (i *Image) substituterOf(r Release) *substituter {
	major, minor, patch := firstNumbers(r.Version)
	commit := strings.TrimSuffix(r.Revision, DirtySuffix)
	return &substituter{env: i.Project.Host.Env, values: map[string]string{
		"VERSION":      r.Version,
		"TAG":          i.Tag.Value,
		"COMMIT":       commit,
		"SHORT_COMMIT": shortCommit(commit),
		"BRANCH":       i.Project.Branch(),
		"DATE":         r.Date.Format(time.RFC3339),
		"DAY":          r.Date.Format("20060102"),
		"EPOCH":        strconv.FormatInt(max(r.Date.Unix(), 0), 10),
		"MAJOR":        major,
		"MINOR":        minor,
		"PATCH":        patch,
	}}
}

var errUnset = errors.New("is not set")

func (x *substituter) fail(err error) { x.err = cmp.Or(x.err, err) }

// loose leaves an unknown name as it is, for a shell in the container.
func (x *substituter) loose(t Text) Text {
	t.Value = placeholder.ReplaceAllStringFunc(t.Value, func(match string) string {
		name := match[2 : len(match)-1]
		if variable, ok := strings.CutPrefix(name, "env."); ok {
			value, set := x.env.Lookup(variable)
			if !set {
				x.fail(t.Errorf("the variable %s %w", variable, errUnset).Hintf("set it, to nothing if that is meant"))
			}
			return value
		}
		if value, ok := x.values[name]; ok {
			return value
		}
		return match
	})
	return t
}

var (
	// anyPlaceholder matches ours, and those of a shell, Make, GoReleaser, ko and GitHub Actions.
	anyPlaceholder = regexp.MustCompile(`\$?\{\{[^{}]*\}\}|\$\{[^}]*\}|\$\([^$()]*\)|\$[A-Za-z]\w*`)
	fromEnv        = regexp.MustCompile(`^\$\{env\.\w+\}$`)
	linkerVariable = regexp.MustCompile(`-X[ =]\S+=$`)
)

// label takes an unknown name for a mistake, and one of ours in another tool's
// spelling too. Other placeholders stay, for whatever reads the label.
func (x *substituter) label(t Text) Text {
	for _, written := range anyPlaceholder.FindAllString(t.Value, -1) {
		name := nameIn(written)
		if _, ok := x.values[name]; ok && written == "${"+name+"}" || fromEnv.MatchString(written) {
			continue
		}
		isOurs := func(ours string) bool { // GoReleaser writes .ShortCommit
			return name == ours || strings.EqualFold(name, strings.ReplaceAll(ours, "_", ""))
		}
		if strings.HasPrefix(written, "${") || slices.ContainsFunc(x.names(), isOurs) {
			x.refuse(t, written)
		}
	}
	return x.loose(t)
}

// strict also refuses any other tool's placeholder that is a whole value, or that
// of a -X. So $ORIGIN in an rpath stays.
func (x *substituter) strict(t Text) Text {
	for _, at := range anyPlaceholder.FindAllStringIndex(t.Value, -1) {
		written := t.Value[at[0]:at[1]]
		if !placeholder.MatchString(written) && (written == t.Value || linkerVariable.MatchString(t.Value[:at[0]])) {
			x.refuse(t, written)
		}
	}
	return x.label(t)
}

func (x *substituter) refuse(t Text, written string) {
	x.fail(t.Errorf("%.80s is not a substitution here", written).
		Hintf("did you mean ${%s}? There are only %s and env.NAME", fault.Nearest(nameIn(written), x.names()), strings.Join(x.names(), ", ")))
}

func (x *substituter) names() []string { return slices.Sorted(maps.Keys(x.values)) }

func nameIn(written string) string { return strings.Trim(written, "${}(). ") }

// pairs returns m sorted by name, with f applied to each value.
func (x *substituter) pairs(m TextMap, f func(Text) Text) []Pair {
	var list []Pair
	for _, name := range slices.Sorted(maps.Keys(m)) {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			x.fail(m[name].Errorf("%q cannot be a name", name).Hintf("write NAME: VALUE"))
		}
		list = append(list, Pair{name, f(m[name])})
	}
	return list
}
