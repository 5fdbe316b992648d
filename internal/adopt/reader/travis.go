package reader

import (
	"cmp"
	"context"
	"strings"
)

// travis runs a job for each row of variables, then those that are included, which take the first row if they have none.
func (p *pipeline) travis(ctx context.Context) {
	p.load()
	if only := p.file.at("branches", "only"); only.exists() && !matchesRef(only, cmp.Or(p.tag, p.Branch)) {
		return
	}
	env := p.file.at("env")
	rows := env.at("jobs").or(env.at("matrix")).items()
	if rows == nil && !env.at("global").exists() {
		rows = env.items()
	}
	if rows == nil {
		rows = []node{{}}
	}
	for _, row := range rows {
		p.travisJob(ctx, node{}, row)
	}
	for _, job := range p.file.at("jobs").or(p.file.at("matrix")).at("include").items() {
		p.travisJob(ctx, job, job.at("env").or(rows[0]))
	}
}

func (p *pipeline) travisJob(ctx context.Context, job, variables node) {
	if strings.Contains(job.at("if").text(), "tag IS present") && p.tag == "" {
		return
	}
	place := p.withVariables(ctx, p.place, p.file.at("env", "global"))
	place = p.withVariables(ctx, place, variables)
	setting := func(key string) node { return job.at(key).or(p.file.at(key)) }
	lists := []node{setting("before_install"), setting("install"), setting("before_script"), setting("script"), setting("after_success")}
	for _, deploy := range setting("deploy").items() {
		if (deploy.at("on", "tags").text() == "true") == (p.tag != "") || deploy.at("on", "all_branches").exists() {
			lists = append(lists, setting("before_deploy"), deploy.at("script"), setting("after_deploy"))
		}
	}
	p.runLines(ctx, place, append(lists, setting("after_script"))...)
}
