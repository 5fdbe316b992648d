package reader

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/adopt/dryrun"
	"github.com/multimage-build/multimage/internal/adopt/fact"
)

// circleCI follows the jobs of each workflow, in the order that they are listed in. They share one workspace.
func (p *pipeline) circleCI(ctx context.Context) {
	p.load()
	p.place.Disk.Mount(p.Root, p.place.Env["HOME"]+"/project")
	jobs := []node{scalar("build", p.file)}
	if p.file.at("workflows").exists() {
		jobs = nil
	}
	for _, workflow := range p.file.at("workflows").pairs() {
		if !workflow.at("triggers").exists() { // it is not scheduled
			jobs = append(jobs, workflow.at("jobs").items()...)
		}
	}
	for _, entry := range jobs {
		job := named(entry)
		filter, ref := job.at("filters", "branches"), p.Branch
		if p.tag != "" {
			filter, ref = job.at("filters", "tags"), p.tag
		}
		isLeftOut := filter.at("only").exists() && !matchesRef(filter.at("only"), ref) || matchesRef(filter.at("ignore"), ref)
		if isLeftOut || p.tag != "" && !filter.exists() {
			continue
		}
		p.place.Disk.Write(p.place.Env["BASH_ENV"], fact.File{})
		p.circleCall(ctx, circleScope{place: p.place}, job, p.file.at("jobs", job.name))
	}
}

// named returns an entry that is written as NAME, or as NAME: SETTINGS.
func named(entry node) pair {
	if pairs := entry.pairs(); len(pairs) > 0 {
		return pairs[0]
	}
	return pair{entry.text(), node{file: entry.file}}
}

// A circleScope is the place and the parameters of a job, or of a command that it calls.
type circleScope struct {
	place      dryrun.Place
	parameters dryrun.Env
	depth      int
}

var circleParameter = regexp.MustCompile(`<<\s*((?:parameters|pipeline|matrix)\.[\w.-]+)\s*>>`)

func (p *pipeline) circleText(in circleScope, n node) node {
	known := in.parameters.With("pipeline.git.tag="+p.tag, "pipeline.git.revision="+fact.Commit)
	for _, declared := range p.file.at("parameters").pairs() {
		known["pipeline.parameters."+declared.name] = declared.at("default").text()
	}
	return scalar(circleParameter.ReplaceAllStringFunc(n.text(), func(match string) string {
		if text, ok := known[strings.Trim(match, "<> ")]; ok {
			return text
		}
		return p.Unknowns.Mark(match, n.origin())
	}), n)
}

// circleCall follows a job or a command. One that the file does not define is built in, or an orb's.
func (p *pipeline) circleCall(ctx context.Context, outer circleScope, call pair, definition node) {
	if !definition.exists() || outer.depth > maxNesting {
		p.circleOrb(ctx, outer, call)
		return
	}
	in := circleScope{place: outer.place, parameters: dryrun.Env{}, depth: outer.depth + 1}
	for _, declared := range definition.at("parameters").pairs() {
		in.parameters["parameters."+declared.name] = p.circleText(outer, call.at(declared.name).or(declared.at("default"))).text()
	}
	if strings.Contains(definition.at("resource_class").text(), "arm") {
		in.place.Arch = "arm64"
	}
	executor := p.file.at("executors", definition.at("executor", "name").or(definition.at("executor")).text())
	for _, holder := range slices.Concat([]node{executor}, executor.at("docker").or(definition.at("docker")).items(), []node{definition}) {
		in.place = p.circleVariables(ctx, in, holder.at("environment"))
	}
	for _, run := range circleMatrix(in, call.at("matrix", "parameters")) {
		p.circleSteps(ctx, run, definition.at("steps"))
	}
}

func (p *pipeline) circleOrb(ctx context.Context, in circleScope, call pair) {
	alias, part, isOrbs := strings.Cut(call.name, "/")
	orb, _, _ := strings.Cut(p.file.at("orbs", alias).text(), "@")
	in.place.At = call.origin()
	switch {
	case knownActions()[orb+"/"+part] != "":
		given := dryrun.Env{}
		for _, parameter := range call.pairs() {
			given[parameter.name] = p.circleText(in, parameter.node).text()
		}
		followKnown(ctx, p.Machine, in.place, orb+"/"+part, given)
	case isOrbs && !aboutOthers.MatchString(part) && (publishing.MatchString(call.name) || releasing.MatchString(part)):
		p.Opaquef(call.origin(), "the orb's %s is not read", call.name)
	}
}

func circleMatrix(in circleScope, axes node) []circleScope {
	runs := []circleScope{in}
	for _, axis := range axes.pairs() {
		var product []circleScope
		for _, run := range runs {
			for _, choice := range axis.texts() {
				run.parameters = run.parameters.With("parameters." + axis.name + "=" + choice)
				product = append(product, run)
			}
		}
		runs = product[:min(len(product), maxMatrix)]
	}
	return runs
}

func (p *pipeline) circleVariables(ctx context.Context, in circleScope, variables node) dryrun.Place {
	place := p.withVariables(ctx, in.place, variables)
	place.Env = maps.Clone(place.Env)
	for _, variable := range variables.pairs() {
		place.Env[variable.name] = p.circleText(in, variable.node).text()
	}
	return place
}

func (p *pipeline) circleSteps(ctx context.Context, in circleScope, steps node) {
	for _, entry := range steps.items() {
		switch step := named(entry); step.name {
		case "run", "deploy":
			command := p.circleText(in, step.at("command").or(step.node))
			place := p.circleVariables(ctx, in, step.at("environment"))
			if dir := place.Abs(step.at("working_directory").text()); place.Disk.IsDir(dir) {
				place.Dir = dir
			}
			p.runLines(ctx, place, scalar(`source "$BASH_ENV"`, command), command)
		case "when", "unless":
			condition := p.circleText(in, step.at("condition")).text()
			if step.at("condition").pairs() != nil || (cmp.Or(condition, "false") != "false") == (step.name == "when") {
				p.circleSteps(ctx, in, step.at("steps"))
			}
		default:
			p.circleCall(ctx, in, step, p.file.at("commands", step.name))
		}
	}
}
