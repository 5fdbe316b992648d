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

var (
	substitution     = regexp.MustCompile(`\$\$|\$\{\w+\}|\$\w+`)
	substitutionName = regexp.MustCompile(`\$\{?(\w+)`)
)

// readCloudBuilds follows the cloudbuild.yaml at the root, or else at the top of the repository, and those beside Dockerfiles.
func readCloudBuilds(ctx context.Context, m *dryrun.Machine, folders []string) {
	patterns := []string{"cloudbuild.y*ml"}
	for _, folder := range folders {
		patterns = append(patterns, path.Join(folder, "cloudbuild.y*ml"))
	}
	names, workspace := find(m, patterns...), m.Root
	if names == nil {
		names, workspace = find(m, m.Rel(m.Top)+"/"+patterns[0]), m.Top
	}
	for _, name := range names {
		p := m.NewPlace(fact.Origin{File: name})
		file := load(m, p, name)
		p.Dir = workspace
		p.Disk.Mount(workspace, "/workspace")
		fill := substituter(ctx, m, file)
		for _, step := range file.at("steps").items() {
			p := p
			p.At, p.Dir = step.origin(), p.Abs(cmp.Or(step.at("dir").text(), "."))
			p.Env = p.Env.With(fill(file.at("options", "env"))...).With(fill(step.at("env"))...)
			if script := step.at("script"); script.exists() {
				p.At = script.textOrigin()
				m.Script(ctx, p, script.text())
				continue
			}
			builder, _ := dryrun.SplitRef(step.at("name").text())
			args := slices.Concat(fill(step.at("entrypoint")), fill(step.at("args")))
			if !step.at("entrypoint").exists() && (m.Tools[path.Base(builder)] != nil || len(args) > 0 && !isProgram(args[0])) {
				args = slices.Insert(args, 0, path.Base(builder))
			}
			m.Exec(ctx, p, args...)
		}
		for _, image := range fill(file.at("images")) {
			m.Exec(ctx, p, "docker", "push", image)
		}
		if len(m.Images) == 0 {
			m.Opaquef(file.origin(), "Cloud Build is not seen to build an image")
		}
	}
}

func isProgram(word string) bool {
	return slices.Contains([]string{"make", "bash", "sh"}, word) || strings.Contains(word, "/") && word[0] != '-'
}

// substituter returns what replaces a file's substitutions in a list. Those of a
// trigger have the values that Cloud Build, or Prow's image builder, gives them.
func substituter(ctx context.Context, m *dryrun.Machine, file node) func(node) []string {
	given := map[string]string{
		"TAG_NAME": m.Tag(), "REF_NAME": m.Tag(), "BRANCH_NAME": fact.Branch, "COMMIT_SHA": fact.Commit, "REVISION_ID": fact.Commit,
		"SHORT_SHA": fact.Commit[:7], "_PULL_BASE_REF": m.Tag(), "_PULL_BASE_SHA": fact.Commit, "_GIT_TAG": "v" + fact.Day + "-" + m.Tag(),
	}
	for _, declared := range file.at("substitutions").pairs() {
		if text := declared.text(); strings.Contains(text, "${") && given[declared.name] == "" { // as bash would expand it
			p := m.NewPlace(declared.origin())
			for _, match := range substitutionName.FindAllStringSubmatch(text, -1) {
				p.Env[match[1]] = cmp.Or(given[match[1]], file.at("substitutions", match[1]).text(), m.Unknowns.Mark("$"+match[1], p.At))
			}
			given[declared.name] = strings.TrimSpace(m.Line(ctx, p, `echo "`+text+`"`))
		}
	}
	return func(list node) []string {
		texts := list.texts()
		for i, text := range texts {
			texts[i] = substitution.ReplaceAllStringFunc(text, func(match string) string {
				name := strings.Trim(match, "${}")
				m.Described = m.Described || name == "_GIT_TAG"
				switch declared := file.at("substitutions", name); {
				case match == "$$":
					return "$"
				case given[name] != "":
					return given[name]
				case declared.exists() && !strings.Contains(declared.text(), "$") && !versionName.MatchString(name[1:]):
					return declared.text()
				case name[0] == '_' || strings.HasSuffix(name, "_ID") || name == "LOCATION" || name == "REPO_NAME":
					return m.Unknowns.Mark(match, list.origin())
				}
				return match
			})
		}
		return texts
	}
}
