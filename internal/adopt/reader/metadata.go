package reader

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/multimage-build/multimage/internal/adopt/dryrun"
	"github.com/multimage-build/multimage/internal/adopt/fact"
	"github.com/multimage-build/multimage/internal/oci"
)

// attributes reads a line such as type=semver,pattern={{version}}. A bare word belongs to key.
func attributes(line, key string) dryrun.Env {
	fields, _ := csv.NewReader(strings.NewReader(line)).Read()
	if fields == nil {
		fields = strings.Split(line, ",")
	}
	found := dryrun.Env{}
	for _, field := range fields {
		name, text, named := strings.Cut(field, "=")
		if !named {
			name, text = key, field
		}
		found[strings.TrimSpace(name)] = strings.TrimSpace(text)
	}
	return found
}

var handlebars = regexp.MustCompile(`\{\{.*?\}\}`)

// metadata works out the outputs of docker/metadata-action, in the version that uses names.
func (j *job) metadata(in inputs, uses string) value {
	if strings.Contains(uses, "@v1") {
		in = fromFirstVersion(in)
	}
	tags, version := j.metadataTags(in)
	var images []string
	for _, line := range in.lines("images") {
		switch image := attributes(strings.ToLower(line), "name"); {
		case !strings.Contains(line, "="):
			images = append(images, dryrun.Split(strings.ToLower(line))...)
		case image["enable"] != "false":
			images = append(images, image["name"])
		}
	}
	refs := references(images, tags)
	if images == nil {
		refs = tags
	}
	list := `["` + strings.Join(refs, `","`) + `"]`
	described := fmt.Sprintf(`{"tags":%s,"labels":{"%[2]screated":%[3]q,"%[2]srevision":%[4]q,"%[2]sversion":%[5]q}}`,
		list, oci.KeyPrefix, date, fact.Commit, version)
	target := cmp.Or(in.text("bake-target"), "docker-metadata-action")
	bakeTags, bakeOthers := "/github/"+target+".hcl", "/github/empty.hcl"
	j.place.Disk.Write(bakeOthers, fact.File{})
	j.place.Disk.Write(bakeTags, fact.File{
		Text: fmt.Sprintf("target %q {\ntags = %s\nargs = {DOCKER_META_VERSION = %q}\n}\n", target, list, version),
	})
	outputs := map[string]string{
		"tags": strings.Join(refs, cmp.Or(in.fields["sep-tags"].text, "\n")), "tag-names": strings.Join(tags, "\n"), "version": version,
		"labels": strings.Join(in.lines("labels"), "\n"), "json": described, "annotations": "",
		"bake-file": bakeTags, "bake-file-tags": bakeTags, "bake-file-labels": bakeOthers, "bake-file-annotations": bakeOthers,
	}
	for name, text := range outputs {
		j.exported["DOCKER_METADATA_OUTPUT_"+strings.ToUpper(strings.ReplaceAll(name, "-", "_"))] = text
	}
	return object(outputs)
}

// fromFirstVersion turns the inputs of version 1 into those of the later ones.
func fromFirstVersion(in inputs) inputs {
	rules := []string{"type=ref,event=branch"}
	for _, pattern := range dryrun.Split(in.lines("tag-semver")...) {
		rules = append(rules, "type=semver,pattern="+pattern)
	}
	switch {
	case in.has("tag-match"):
		rules = append(rules, "type=match,pattern="+in.text("tag-match")+",group="+in.text("tag-match-group"))
	case !in.has("tag-semver"):
		rules = append(rules, "type=ref,event=tag")
	}
	if in.text("tag-sha") == "true" {
		rules = append(rules, "type=sha")
	}
	if in.text("tag-custom-only") == "true" {
		rules = nil
	}
	rules = append(rules, dryrun.Split(in.text("tag-custom"))...)
	in.set("tags", value{text: strings.Join(rules, "\n")})
	if in.text("tag-latest") == "false" {
		in.set("flavor", value{text: "latest=false"})
	}
	return in
}

// metadataTags returns the tags that the rules give, and the one of the highest priority.
func (j *job) metadataTags(in inputs) (tags []string, version string) {
	flavor := attributes(j.fillHandlebars(strings.Join(in.lines("flavor"), ",")), "latest")
	lines := in.lines("tags")
	if lines == nil {
		lines = []string{"type=ref,event=branch", "type=ref,event=tag"}
	}
	var rules []dryrun.Env
	for _, line := range lines {
		rules = append(rules, attributes(j.fillHandlebars(line), "value"))
	}
	slices.SortStableFunc(rules, func(a, b dryrun.Env) int { return j.priority(b) - j.priority(a) })
	latest := flavor["latest"] == "true"
	for _, rule := range rules {
		tag, isRelease := j.tagOfRule(rule)
		if tag == "" || rule["enable"] == "false" {
			continue
		}
		if unknown, ok := j.Unknowns.In(rule["enable"]); ok && !strings.Contains(tag, fact.Major) && !marksRelease.MatchString(tag) {
			j.Gaps = append(j.Gaps, fact.Doubtf(j.place.At, "tag", "%s depends on %s; assumed that a release writes it", tag, unknown.What))
		}
		affixes := flavor.With(rule.List()...)
		tags = append(tags, illegalInTag.ReplaceAllString(affixes["prefix"]+tag+affixes["suffix"], "-"))
		latest = latest || isRelease && flavor["latest"] != "false"
	}
	if latest && flavor["onlatest"] == "true" {
		tags = append(tags, flavor["prefix"]+"latest"+flavor["suffix"])
	} else if latest {
		tags = append(tags, "latest")
	}
	return tags, append(tags, "")[0]
}

var (
	illegalInTag = regexp.MustCompile(`[^\w.-]+`)
	// oneDigit matches a pattern for a number below ten, which a stand-in is not.
	oneDigit       = regexp.MustCompile(`(\\d|\[0-9\])([^+*{?]|$)`)
	writtenVersion = regexp.MustCompile(`^v?((\d+)\.(\d+)\.(\d+))$`)
	marksRelease   = regexp.MustCompile(`^(latest|stable)\b`)
)

func (j *job) priority(rule dryrun.Env) int {
	if rule["event"] == "branch" && j.place.Env["GITHUB_REF_TYPE"] == "tag" { // it is kept only for builds of branches
		return 0
	}
	given, _ := strconv.Atoi(rule["priority"])
	return cmp.Or(given, map[string]int{"semver": 900, "pep440": 900, "match": 800, "edge": 700, "ref": 600, "sha": 100}[rule["type"]], 200)
}

func (j *job) fillHandlebars(line string) string {
	name, tagged := j.place.Env["GITHUB_REF_NAME"], j.place.Env["GITHUB_REF_TYPE"] == "tag"
	known := map[string]string{
		"version": fact.Version, "raw": j.Tag(), "major": fact.Major, "minor": fact.Minor, "patch": fact.Patch,
		"sha": fact.Commit[:7], "is_default_branch": strconv.FormatBool(!tagged), "is_not_default_branch": strconv.FormatBool(tagged),
		"date 'YYYYMMDD'": fact.Day, "commit_date 'YYYYMMDD'": fact.Day, "tag": "", "branch": "",
	}
	known[j.place.Env["GITHUB_REF_TYPE"]] = name
	return handlebars.ReplaceAllStringFunc(line, func(match string) string {
		if text, ok := known[strings.Trim(match, "{} ")]; ok {
			return text
		}
		return j.Unknowns.Mark(match, j.place.At)
	})
}

// tagOfRule returns the tag that one rule gives here, or "".
func (j *job) tagOfRule(rule dryrun.Env) (tag string, isRelease bool) {
	tagged := j.place.Env["GITHUB_REF_TYPE"] == "tag" || strings.Contains(rule["value"], fact.Version) ||
		writtenVersion.MatchString(rule["value"]) ||
		fact.Marker.MatchString(rule["value"])
	switch kind := cmp.Or(rule["type"], "raw"); {
	case kind == "raw":
		return rule["value"], false
	case kind == "sha":
		if _, own := rule["prefix"]; !own {
			rule["prefix"] = "sha-"
		}
		if rule["format"] == "long" {
			return fact.Commit, false
		}
		return fact.Commit[:7], false
	case kind == "ref" && rule["event"] == "branch" && (j.onBranches || !tagged):
		return fact.Branch, false
	case kind == "edge" && !tagged:
		return "edge", false
	case !tagged:
	case kind == "ref" && rule["event"] == "tag":
		return j.Tag(), true
	case kind == "semver" || kind == "pep440":
		if own := writtenVersion.FindStringSubmatch(rule["value"]); own != nil && own[1] != fact.Version {
			numbers := strings.NewReplacer(j.Tag(), own[0], fact.Major, own[2], fact.Minor, own[3], fact.Patch, own[4])
			return numbers.Replace(rule["pattern"]), true
		}
		return rule["pattern"], true
	case kind == "match":
		pattern, err := regexp.Compile(oneDigit.ReplaceAllString(rule["pattern"], "$1+$2"))
		if err != nil {
			return j.Unknowns.Mark("the pattern "+rule["pattern"], j.place.At), true
		}
		group, _ := strconv.ParseUint(rule["group"], 10, 8)
		if match := pattern.FindStringSubmatch(j.Tag()); int(group) < len(match) {
			return match[group], true
		}
	}
	return "", false
}
