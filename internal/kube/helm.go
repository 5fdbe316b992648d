package kube

import (
	"regexp"
	"strings"

	"github.com/multimage-build/multimage/internal/fault"
)

// helmMessage matches a line that Helm or Helmfile prints beside manifests. None
// can be part of an object, whose top-level keys are in lower case.
var helmMessage = regexp.MustCompile(`^(` + strings.Join([]string{
	`(WARNING|Warning|warning|Pulled|Digest|Signed by|Using Key With Fingerprint|Chart Hash Verified): `,
	`(NAME|LAST DEPLOYED|NAMESPACE|STATUS|REVISION|DESCRIPTION|TEST SUITE|CHART|VERSION|APP_VERSION): +\S`,
	`(HOOKS|MANIFEST):\s*$`,
	`Release "[^"]+" (has been upgraded|does not exist)`,

	// Logs.
	`\w+\.go:\d+: `, `\d{4}/\d\d/\d\d \d\d:\d\d:\d\d`, `[IW]\d{4} \d\d:\d\d:\d\d`, `(time=\S+ )?level=(?i:debug|info|warn)`,

	// Fetching dependencies.
	`Getting updates for `, `Hang tight while `, `\.\.\.Successfully got an update `, `Update Complete\.`, `Saving \d+ charts`,
	`(Already downloaded|Downloading) \S+ from repo `, `Deleting outdated charts`, `Dependency \S+ did not declare a repository`,
	`Adding repo `, `"[^"]+" (has been added to your repositories|already exists with the same configuration)`,
	`(Templating|Building dependency) release=`, `Pulling \S+\s*$`,
}, "|") + `)`)

// The parts of helm install --dry-run that are not manifests begin with one of
// helmProse. The values end at the next heading; the notes are free text, and
// end only where more manifests follow.
var (
	helmProse     = regexp.MustCompile(`^(NOTES|USER-SUPPLIED VALUES|COMPUTED VALUES):`)
	afterHelmText = regexp.MustCompile(`^((HOOKS|MANIFEST):|NAME: |---[ \t]*\n(# Source: |apiVersion:|kind:))`)
)

// withoutHelmMessages empties the lines that Helm prints above, between and
// below documents. It refuses the output of a Helm that failed, which is partial.
func withoutHelmMessages(name, content string) (string, error) {
	isRelease := strings.Contains(content, "\nMANIFEST:")
	isChart := isRelease || strings.Contains(content, "# Source: ")
	var kept strings.Builder
	kept.Grow(len(content))
	number, offset, inProse := 0, 0, false
	for line := range strings.Lines(content) {
		if inProse && afterHelmText.MatchString(content[offset:min(len(content), offset+80)]) {
			inProse = false
		}
		number++
		offset += len(line)
		inProse = inProse || isRelease && helmProse.MatchString(line)
		switch {
		case inProse || line[0] > ' ' && helmMessage.MatchString(line):
			kept.WriteByte('\n')
		case isChart && strings.HasPrefix(line, "Error: "):
			return "", fault.Usage.Errorf("%s:%d: Helm reported an error, so its output is not whole", name, number).
				Hintf("mend what that line says, and render the chart again")
		default:
			kept.WriteString(line)
		}
	}
	return kept.String(), nil
}
