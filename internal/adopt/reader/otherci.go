package reader

import (
	"cmp"
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/adopt/dryrun"
	"github.com/multimage-build/multimage/internal/adopt/fact"
)

// A pipeline is one run of a CI system other than GitHub's, for a release's tag or for the default branch.
type pipeline struct {
	*dryrun.Machine
	place dryrun.Place
	file  node
	tag   string // "" for the branch
}

// ciSystems holds the reader for each file, and a pattern for the lines that it does not follow.
var ciSystems = []struct {
	patterns string
	read     func(*pipeline, context.Context)
	unread   *regexp.Regexp
}{
	{".circleci/config.yml", (*pipeline).circleCI,
		regexp.MustCompile(`\(\?!|^[\s-]*((pre|post)-steps|equal|matches):|^    (when|unless):`)},
	{".gitlab-ci.yml", (*pipeline).gitLab,
		regexp.MustCompile(`!reference|^\s*(dotenv|matrix):|^\s+- \$\w+ *[=!]|local:.*\*|REF_PROTECTED`)},
	{".travis.yml", (*pipeline).travis, regexp.MustCompile(`^[\s-]*(if:.*branch|condition:|arch:)`)},
	{".drone.yml .woodpecker.y*ml .woodpecker/*.y*ml", (*pipeline).drone, regexp.MustCompile(`plugins/(gcr|gar|ecr|acr)`)},
	{".prow.yaml .prow/*.y*ml Jenkinsfile azure-pipelines.yml .buildkite/*.y*ml .tekton/*.y*ml .semaphore/*.yml .cirrus.yml",
		(*pipeline).skim, nil},
}

func readOtherCI(ctx context.Context, m *dryrun.Machine, wanted trigger) {
	for _, system := range ciSystems {
		for _, name := range find(m, strings.Fields(system.patterns)...) {
			p := &pipeline{Machine: m, place: m.NewPlace(fact.Origin{File: name})}
			if wanted == onTag {
				p.tag = m.Tag()
			}
			p.setVariables()
			images := len(m.Images)
			system.read(p, ctx)
			if len(m.Images) > images && system.unread != nil {
				p.doubtUnread(name, system.unread)
			}
		}
	}
}

// doubtUnread doubts the first line of a file that matches a pattern.
func (p *pipeline) doubtUnread(name string, unread *regexp.Regexp) {
	file, _ := p.place.Disk.Read(path.Join(p.Root, name))
	lines := strings.Split(file.Text, "\n")
	if i := slices.IndexFunc(lines, unread.MatchString); i >= 0 {
		p.Gapf(fact.Origin{File: name, Line: i + 1}, "`%s` is not read; assumed that it does nothing to the image", dryrun.Brief(lines[i]))
	}
}

// setVariables sets what the systems give to every job, under each one's names.
func (p *pipeline) setVariables() {
	branch := p.Branch
	if p.tag != "" {
		branch = ""
	}
	for names, text := range map[string]string{
		"CI": "true", "BASH_ENV": "/ci/env", "CI_DEFAULT_BRANCH": p.Branch, "TRAVIS_PULL_REQUEST": "false", "TRAVIS_OS_NAME": "linux",
		"CI_PIPELINE_SOURCE TRAVIS_EVENT_TYPE":                                  "push",
		"CIRCLE_PULL_REQUEST CIRCLE_PR_NUMBER CI_MERGE_REQUEST_ID":              "",
		"CIRCLE_TAG CI_COMMIT_TAG TRAVIS_TAG DRONE_TAG BUILDKITE_TAG TAG_NAME":  p.tag,
		"CIRCLE_BRANCH CI_COMMIT_BRANCH DRONE_BRANCH":                           branch,
		"CI_COMMIT_REF_NAME TRAVIS_BRANCH PULL_BASE_REF":                        p.tag + branch,
		"CIRCLE_SHA1 CI_COMMIT_SHA TRAVIS_COMMIT DRONE_COMMIT DRONE_COMMIT_SHA": fact.Commit,
		"CI_COMMIT_SHORT_SHA": fact.Commit[:8],
		"CI_PROJECT_DIR TRAVIS_BUILD_DIR CIRCLE_WORKING_DIRECTORY DRONE_WORKSPACE": p.Root,
	} {
		for name := range strings.FieldsSeq(names) {
			p.place.Env[name] = text
		}
	}
	if owner, name, known := strings.Cut(p.Slug, "/"); known {
		p.place.Env = p.place.Env.With("CIRCLE_PROJECT_USERNAME="+owner, "CIRCLE_PROJECT_REPONAME="+name,
			"TRAVIS_REPO_SLUG="+p.Slug, "DRONE_REPO="+p.Slug)
	}
}

var usedVariable = regexp.MustCompile(`\$([A-Z]\w*)|\$\{([A-Z]\w*)\}`)

// withSecrets returns a place where each variable that text uses has a value.
// One that the file does not set comes from the system's settings, and is unknown.
func (p *pipeline) withSecrets(place dryrun.Place, text string) dryrun.Place {
	place.Env = place.Env.With()
	for _, match := range usedVariable.FindAllStringSubmatch(text, -1) {
		name := match[1] + match[2]
		if _, set := place.Env[name]; !set {
			place.Env[name] = p.Unknowns.Mark("$"+name, place.At)
		}
	}
	return place
}

// withVariables returns a place with the variables of a mapping, or of a list of assignments.
func (p *pipeline) withVariables(ctx context.Context, place dryrun.Place, variables node) dryrun.Place {
	for _, item := range variables.items() {
		if item.pairs() == nil {
			printed := p.Line(ctx, p.withSecrets(place, item.text()), "printf '%s\\n' "+item.text())
			place.Env = place.Env.With(strings.Split(printed, "\n")...)
		}
		for _, variable := range item.pairs() {
			text := p.expand(ctx, place, variable.at("value").or(variable.node))
			place.Env = place.Env.With(variable.name + "=" + text)
		}
	}
	return place
}

// expand returns a value with its variables replaced.
func (p *pipeline) expand(ctx context.Context, place dryrun.Place, n node) string {
	switch {
	case n.pairs() != nil:
		return p.Unknowns.Mark(cmp.Or(n.at("from_secret").text(), "a secret"), n.origin())
	case !strings.Contains(n.text(), "$"):
		return n.text()
	}
	return strings.TrimSpace(p.Line(ctx, p.withSecrets(place, n.text()), "cat <<END_OF_VALUE\n"+n.text()+"\nEND_OF_VALUE"))
}

// runLines follows commands that share one shell.
func (p *pipeline) runLines(ctx context.Context, place dryrun.Place, lists ...node) {
	var script strings.Builder
	var add func(list node)
	add = func(list node) {
		for _, line := range list.items() {
			if line.text() == "" && line.Node != list.Node {
				add(line)
				continue
			}
			if script.Len() == 0 {
				place.At = line.textOrigin()
			}
			script.WriteString(strings.ReplaceAll(strings.TrimSpace(line.text()), "$${", "${") + "\n") // so Drone leaves it to the shell
		}
	}
	for _, list := range lists {
		add(list)
	}
	p.Line(ctx, p.withSecrets(place, script.String()), script.String())
}

var (
	makeCall      = regexp.MustCompile(`^[\s-]*(?:(?:run|command|script):\s*)?((?:\w+=\S+\s+)*make\s[^#]*(?:push|publish|release)[^#]*)$`)
	namesBuilder  = regexp.MustCompile(`(?i)docker (buildx )?(build|push)\b|buildah|kaniko|docker\.build|\bko (build|publish)|@Library`)
	prose         = regexp.MustCompile(`^[\s-]*(#|(name|description|label|displayName):)`)
	plainVariable = regexp.MustCompile(`(?m)^\s*(?:- )?([A-Z][A-Z_]+)(?:: +|=)["']?([\w./:,-]+)["']?$`)
)

// skim follows the calls of make in a file whose form is not known. Any other step about images is unread.
func (p *pipeline) skim(ctx context.Context) {
	if p.tag == "" {
		return
	}
	place := p.place
	file, _ := place.Disk.Read(place.Abs(place.At.File))
	for _, match := range plainVariable.FindAllStringSubmatch(file.Text, -1) {
		place.Env[match[1]] = match[2]
	}
	for i, line := range strings.Split(file.Text, "\n") {
		place.At.Line = i + 1
		if call := makeCall.FindStringSubmatch(line); call != nil {
			p.Line(ctx, p.withSecrets(place, line), call[1])
		} else if namesBuilder.MatchString(line) && !prose.MatchString(line) {
			p.Opaquef(place.At, "this CI system's steps are not read")
		}
	}
}

func (p *pipeline) load() { p.file = load(p.Machine, p.place, p.place.At.File) }

// matchesRef reports whether a name is in a list of names, patterns and /regular expressions/.
func matchesRef(filter node, name string) bool {
	return slices.ContainsFunc(filter.texts(), func(pattern string) bool {
		if expression, ok := strings.CutPrefix(pattern, "/"); ok {
			matches, err := regexp.MatchString(strings.TrimSuffix(expression, "/"), name)
			return matches || err != nil
		}
		matches, _ := path.Match(pattern, name)
		return matches
	})
}
