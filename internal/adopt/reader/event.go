package reader

import (
	"path"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/adopt/dryrun"
	"github.com/multimage-build/multimage/internal/adopt/fact"
)

// An event starts one run of a workflow.
type event struct {
	name   string
	action string // of a release
	branch string // that it runs on, or "" for the release's tag
}

// eventsOf returns the events by which a trigger starts a workflow. A release has several.
func eventsOf(m *dryrun.Machine, workflow node, t trigger) (events []event) {
	first := event{name: eventFor(m, workflow, t)}
	switch {
	case t == onRequest && first.name == "push":
		first.branch = releaseBranch(m, workflow)
	case t == onBranch || first.name == "workflow_run" || first.name == "workflow_dispatch" && asksForVersion(workflow):
		first.branch = m.Branch
	}
	if first.name != "release" {
		events = append(events, first)
	}
	if t != onTag {
		return events
	}
	for _, action := range releaseActions(workflow) {
		events = append(events, event{name: "release", action: action})
	}
	return events
}

// releaseActions returns the steps in the making of a final release that start a workflow.
func releaseActions(workflow node) []string {
	all, on := []string{"created", "published", "released"}, workflow.at("on")
	if !on.at("release").exists() && !slices.Contains(on.texts(), "release") {
		return nil
	}
	listed := on.at("release", "types").texts(all...)
	return slices.DeleteFunc(all, func(action string) bool { return !slices.Contains(listed, action) })
}

// partial returns an object whose other fields are unknown.
func partial(texts map[string]string) value {
	v := object(texts)
	v.open = true
	return v
}

// payload returns github.event, given the other fields of github.
func (j *job) payload(e event, github map[string]string) value {
	owner, url := github["repository_owner"], github["server_url"]+"/"+github["repository"]
	repository := partial(map[string]string{
		"name": path.Base(github["repository"]), "full_name": github["repository"], "default_branch": j.Branch, "fork": "false",
		"html_url": url, "clone_url": url + ".git", "private": "false", "visibility": "public", "updated_at": date, "pushed_at": fact.Epoch,
	}).with("owner", partial(map[string]string{"login": owner, "name": owner}))
	payload := object(map[string]string{"ref": github["ref"], "ref_type": github["ref_type"], "action": e.action})
	payload.set("repository", repository)
	switch e.name {
	case "push":
		payload.set("head_commit", partial(map[string]string{"id": fact.Commit, "timestamp": date}))
		payload.set("after", value{text: fact.Commit})
		if e.branch == "" {
			payload.set("base_ref", value{text: "refs/heads/" + j.Branch})
		}
	case "workflow_run":
		run := partial(map[string]string{"conclusion": "success", "head_branch": j.Tag(), "head_sha": fact.Commit, "event": "push"})
		payload.set("workflow_run", run.with("head_repository", repository))
	case "pull_request", "pull_request_target":
		payload.set("pull_request", value{open: true})
	case "release":
		payload.set("release", partial(map[string]string{"tag_name": j.Tag(), "name": j.Tag(), "prerelease": "false", "draft": "false",
			"target_commitish": j.Branch, "published_at": date, "created_at": date}))
	}
	return payload
}

// start sets what GitHub gives to every job.
func (j *job) start(e event, declared node) {
	ref, name, kind := "refs/tags/"+j.Tag(), j.Tag(), "tag"
	if e.branch != "" {
		ref, name, kind = "refs/heads/"+e.branch, e.branch, "branch"
	}
	slug := j.Slug
	if slug == "" {
		slug = j.Unknowns.Mark("the repository's owner", j.place.At) + "/" + path.Base(j.Top)
	}
	owner, _, _ := strings.Cut(slug, "/")
	facts := map[string]string{
		"ref": ref, "ref_name": name, "ref_type": kind, "sha": fact.Commit, "repository": slug, "repository_owner": owner, "head_ref": "",
		"base_ref": "", "event_name": e.name, "workspace": j.Top, "server_url": "https://github.com", "actions": "true",
	}
	for name, text := range facts {
		j.place.Env["GITHUB_"+strings.ToUpper(name)] = text
	}
	for _, name := range []string{"actor", "triggering_actor", "run_id", "run_number", "run_attempt"} {
		j.place.Env["GITHUB_"+strings.ToUpper(name)] = j.Unknowns.Mark("github."+name, j.place.At)
	}
	j.place.Env = j.place.Env.With("CI=true", "GITHUB_OUTPUT=/github/output", "GITHUB_ENV=/github/env")
	inputs := j.inputs(declared, value{})
	payload := j.payload(e, facts).with("inputs", inputs)
	github := partial(facts).with("event", payload)
	j.contexts = object(nil).with("github", github).with("inputs", inputs)
	j.contexts = j.contexts.with("secrets", value{open: true}).with("vars", value{open: true})
	j.setRunner("X64")
}

func (j *job) setRunner(arch string) {
	j.place.Env = j.place.Env.With("RUNNER_OS=Linux", "RUNNER_TEMP=/tmp", "RUNNER_ARCH="+arch)
	j.contexts = j.contexts.with("runner", object(map[string]string{"os": "Linux", "temp": "/tmp", "arch": arch}))
}
