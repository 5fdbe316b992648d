package config

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// DirtySuffix marks a version or a revision whose inputs are not those of the commit.
const DirtySuffix = "-dirty"

func (i *Image) resolveVersion() error {
	version := i.Project.Host.Env.text("VERSION")
	if !version.IsSet() {
		var err error
		version, err = i.findVersion()
		if err != nil {
			return err
		}
		if i.Dirty() {
			version.Value += DirtySuffix
		}
	}
	if strings.ContainsFunc(version.Value, unicode.IsControl) {
		return version.Errorf("version %.40q holds a control character", version.Value).Hintf("write it as plain text on one line")
	}
	i.Version = version
	return nil
}

// findVersion applies the rules for a version that no variable gives.
func (i *Image) findVersion() (Text, error) {
	p, keys := i.Project, i.File.Version
	tagged := taggedVersion(p.Git.Tags, i.File.TagPrefix.Value)
	switch {
	case keys == nil && isFile(p.Abs("VERSION")): // where letter case is ignored, a package called version is found too
		return i.readVersion(VersionKeys[Text]{File: byDefault("VERSION")})
	case keys == nil && !tagged.IsSet() && p.Git.Commit != "":
		return Text{Value: p.Git.Commit, Origin: Origin{Other: "the commit"}}, nil
	case keys == nil:
		return tagged.or(byDefault("dev")), nil
	case !keys.From.IsSet():
		return i.readVersion(*keys)
	case isDescribe(keys):
		described := p.described[i.File.TagPrefix.Value]
		if described.err != nil {
			i.noVersion = keys.From.Errorf("%w", described.err)
		}
		return tagged.or(Text{Value: cmp.Or(described.version, "dev"), Origin: Origin{Other: "git describe"}}), nil
	case versionLike.MatchString(keys.From.Value):
		return keys.From, nil
	}
	return Text{}, keys.From.Errorf("%.40q is not a version, or a way to find one", keys.From.Value).
		Hintf("write version: describe, a version such as 1.0.0, or {file: PATH, pattern: REGEXP}")
}

// VersionFiles names the files that give the image its version, or would if they existed.
func (i *Image) VersionFiles() []string {
	switch {
	case i.Version.Origin.Variable != "":
		return nil
	case i.File.Version == nil:
		return []string{"VERSION"}
	case i.File.Version.File.IsSet():
		return []string{i.File.Version.File.Value}
	}
	return nil
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}

func (i *Image) readVersion(keys VersionKeys[Text]) (Text, error) {
	p, name := i.Project, keys.File.Value
	if !isFile(p.Abs(name)) {
		return Text{}, keys.File.or(keys.Pattern).or(Text{Origin: i.Origin}).Errorf("version: there is no file %q", name).
			Hintf("give file: the path of one, relative to the project root")
	}
	text, err := p.ReadText(name)
	if err != nil {
		return Text{}, err
	}
	if keys.Pattern.IsSet() {
		return matchVersion(name, strings.ReplaceAll(text, "\r\n", "\n"), keys.Pattern)
	}
	return onlyLine(name, text)
}

// matchVersion returns what a pattern's one group matches, wherever it does.
func matchVersion(name, text string, pattern Text) (Text, error) {
	compiled, err := regexp.Compile("(?m)" + pattern.Value)
	if err != nil || compiled.NumSubexp() != 1 {
		return Text{}, pattern.Errorf("version: %q is not a regular expression with one group", pattern.Value).
			Hintf(`put the version in brackets, as in 'Version = "(.+)"'`)
	}
	var version Text
	for _, at := range compiled.FindAllStringSubmatchIndex(text, -1) {
		if at[2] == at[3] {
			continue
		}
		found := strings.TrimSpace(text[at[2]:at[3]])
		if found == version.Value {
			continue
		}
		origin := Origin{File: name, Line: 1 + strings.Count(text[:at[2]], "\n")}
		if version.IsSet() {
			return Text{}, pattern.Errorf("version: the pattern gives both %.40q at %s and %.40q at %s",
				version.Value, version.Origin, found, origin).
				Hintf("put more of the line in the pattern")
		}
		version = Text{Value: found, Origin: origin}
	}
	if !version.IsSet() {
		return Text{}, pattern.Errorf("version: %q matches nothing in %s", pattern.Value, name).Hintf("correct the pattern or the file")
	}
	return version, nil
}

// onlyLine returns the one line that is not blank or a comment.
func onlyLine(name, text string) (Text, error) {
	var version Text
	for i, line := range strings.Split(text, "\n") {
		line := Text{Value: strings.TrimSpace(line), Origin: Origin{File: name, Line: i + 1}}
		switch {
		case line.Value == "" || line.Value[0] == '#':
		case version.IsSet():
			return Text{}, line.Errorf("a second version follows %.40q", version.Value).Hintf("keep one line in the file")
		default:
			version = line
		}
	}
	if !version.IsSet() {
		return Text{}, Origin{File: name}.Errorf("the file holds no version").
			Hintf("write one in it, such as 1.0.0, or remove the file")
	}
	return version, nil
}

// versionLike admits tags such as 2024.06.01 or r12, and keeps out those of
// other parts of the repository, such as chart-9.0.0.
var versionLike = regexp.MustCompile(`^[A-Za-z]?\d[^/]*$`)

// taggedVersion returns the highest version among the tags at HEAD.
func taggedVersion(tags []string, prefix string) Text {
	var versions []string
	for _, tag := range tags {
		if rest, ok := strings.CutPrefix(tag, prefix); ok && versionLike.MatchString(rest) {
			versions = append(versions, rest)
		}
	}
	if len(versions) == 0 {
		return Text{}
	}
	best := slices.MaxFunc(versions, func(a, b string) int {
		return cmp.Or(compareAtOneCommit(a, b), cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
	})
	return Text{Value: best, Origin: Origin{Other: "git tag " + prefix + best}}
}
