package reader

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/adopt/dryrun"
)

// gitLab follows the jobs of .gitlab-ci.yml and of the local files that it includes, stage by stage.
func (p *pipeline) gitLab(ctx context.Context) {
	p.load()
	for _, entry := range p.file.at("include").items() {
		name := entry.at("local").or(entry).text()
		if included := load(p.Machine, p.place, "./"+name); included.exists() {
			p.file = p.file.over(included)
		} else if remote := strings.Join(entry.at("file").or(named(entry).node).texts(name), " "); publishing.MatchString(remote) {
			p.Opaquef(entry.origin(), "what GitLab includes from outside the project is not read")
		}
	}
	stages := p.file.at("stages").texts("build", "test", "deploy")
	stageOf := func(job pair) int {
		return slices.Index(stages, cmp.Or(p.gitLabSetting(job.node, "stage", 0).text(), "test"))
	}
	jobs := p.file.pairs()
	slices.SortStableFunc(jobs, func(a, b pair) int { return stageOf(a) - stageOf(b) })
	for _, job := range jobs {
		setting := func(key string) node { return p.gitLabSetting(job.node, key, 0) }
		if strings.HasPrefix(job.name, ".") || !setting("script").exists() {
			continue
		}
		place := p.withVariables(ctx, p.withVariables(ctx, p.place, p.file.at("variables")), setting("variables"))
		if rule := p.gitLabRule(ctx, place, setting("rules")); p.gitLabRuns(rule, setting) {
			place = p.withVariables(ctx, place, p.gitLabRule(ctx, place, p.file.at("workflow", "rules")).at("variables"))
			place = p.withVariables(ctx, place, rule.at("variables"))
			before := setting("before_script").or(p.file.at("default", "before_script")).or(p.file.at("before_script"))
			p.runLines(ctx, place, before, setting("script"), setting("after_script"))
		}
	}
}

// gitLabSetting returns a job's key, with what the jobs that it extends have there.
func (p *pipeline) gitLabSetting(job node, key string, depth int) node {
	setting := job.at(key)
	for _, parent := range slices.Backward(job.at("extends").texts()) {
		if depth < maxNesting {
			setting = setting.over(p.gitLabSetting(p.file.at(parent), key, depth+1))
		}
	}
	return setting
}

var gitLabMatch = regexp.MustCompile(`(\$\w+) *(?:=|(!))~ */((?:\\.|[^/])*)/i?`)

// asBashMatch spells $NAME =~ /PATTERN/ for bash, whose tests are otherwise written as GitLab's rules are.
func asBashMatch(match string) string {
	return strings.ReplaceAll(gitLabMatch.ReplaceAllString(match, "$2 $1 =~ $3"), `\d`, "[0-9]")
}

// gitLabRule returns the first rule that holds, if one does.
func (p *pipeline) gitLabRule(ctx context.Context, place dryrun.Place, rules node) node {
	for _, rule := range rules.items() {
		condition := gitLabMatch.ReplaceAllStringFunc(cmp.Or(rule.at("if").text(), "true"), asBashMatch)
		condition = strings.ReplaceAll(condition, "null", `""`)
		if p.Line(ctx, place, "[[ "+condition+" ]] && echo holds") != "" {
			return rule
		}
	}
	return node{}
}

func (p *pipeline) gitLabRuns(rule node, setting func(string) node) bool {
	if rule.exists() {
		return rule.at("when").text() != "never"
	}
	kind := map[bool]string{true: "tags", false: "branches"}[p.tag != ""]
	lists := func(filter node) bool {
		filter = filter.at("refs").or(filter)
		return slices.Contains(filter.texts(), kind) || matchesRef(filter, cmp.Or(p.tag, p.Branch))
	}
	return !setting("rules").exists() && (!setting("only").exists() || lists(setting("only"))) && !lists(setting("except"))
}
