package reader

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	// aboutOthers matches the actions and workflows that only check, sign or describe images, or publish something else.
	aboutOthers = regexp.MustCompile(`(?i)^(actions|github|sigstore|slsa-framework|anchore|aquasecurity|snyk)/|` +
		`setup|login|install|lint|scan|scout|test|check|codeql|secur|vuln|sbom|sign|attest|provenance|description|readme|` +
		`clean|delete|retention|cache|helm|chart|snap|npm|pypi|brew|winget|choco|krew|docs?\b|pages|notif|slack|label|changelog|` +
		`notes|metadata|draft|dispatch|upload|gh-release|dive|digest|cov|sonar|scorecard|depend|subaction|qemu|binar|asset|artifact`)
	namesImage    = regexp.MustCompile(`(?i)\b(docker|container|image|registry|repo)`)
	setsVariables = regexp.MustCompile(`(?i)dotenv|\benv\b|export|variables|vault`)
	asksToPush    = regexp.MustCompile(`(?i)dockerfile|platforms|\btags?\b|push|password`)
	opensRegistry = regexp.MustCompile(`(?i)inherit|docker|registry|quay|ghcr|ecr|gcr|acr|harbor`)
)

// envIsOpen is set in a job once an action may have set variables that are not known.
const envIsOpen = "ANY_VARIABLE_MAY_BE_SET"

// accountForUnknown records an action or a workflow that is not read, if it may publish an image: its name says so,
// its inputs are about pushing one, or it is a workflow that is given a registry's credentials.
func (j *job) accountForUnknown(spec node, in inputs) {
	uses := spec.at("uses")
	name, _, _ := strings.Cut(uses.text(), "@")
	given := strings.ReplaceAll(strings.Join(slices.Collect(maps.Keys(in.fields)), " "), "_", " ")
	secrets := spec.at("secrets").text()
	for _, secret := range spec.at("secrets").pairs() {
		secrets += " " + secret.name
	}
	_, repository, _ := strings.Cut(name, "/")
	mayPush := publishing.MatchString(repository) || namesImage.MatchString(given) && asksToPush.MatchString(given) &&
		!aboutVersions.MatchString(name)
	if strings.Contains(name, "/workflows/") {
		mayPush = mayPush || releasing.MatchString(path.Base(name)) || opensRegistry.MatchString(secrets) ||
			spec.at("permissions", "packages").text() == "write"
	}
	if setsVariables.MatchString(repository) {
		j.exported[envIsOpen] = "true"
	}
	startsAnother := strings.Contains(name, "dispatch") && publishing.MatchString(in.text("event-type")+in.text("workflow"))
	if mayPush && !aboutOthers.MatchString(name) || startsAnother || strings.Contains(name, "retag") {
		j.Opaquef(uses.origin(), "%s is not read", name)
	}
}

var aboutVersions = regexp.MustCompile(`tag|version|release|semver`)

// versionOutputs answers for an unknown action that makes or finds the release's git tag. How it spells a version is not known.
func (j *job) versionOutputs(name string, in inputs) value {
	outputs := value{open: true}
	if !aboutVersions.MatchString(path.Base(name)) || publishing.MatchString(name) || in.has("strip_v") {
		return outputs
	}
	for _, output := range []string{"tag", "new_tag", "tag_name", "git_tag"} {
		outputs = outputs.with(output, value{text: j.Tag()})
	}
	return outputs
}
