package reader

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/adopt/dryrun"
	"github.com/multimage-build/multimage/internal/adopt/fact"
)

// A trigger is what starts a GitHub workflow.
type trigger int

const (
	onTag      trigger = iota // a release's tag is pushed, or the release is published
	onOtherTag                // a tag of another form is pushed
	onRequest                 // a person, or another workflow, starts one that is named for releasing
	onBranch                  // the default branch is pushed, or merged into
	onDemand                  // a person starts one that is named for images
)

// eventFor returns the event by which a trigger starts a workflow, or "".
func eventFor(m *dryrun.Machine, workflow node, t trigger) string {
	on := workflow.at("on")
	has := func(event string) bool { return on.at(event).exists() || slices.Contains(on.texts(), event) }
	tags, branches := on.at("push", "tags"), on.at("push", "branches")
	noTagFilter := tags.texts() == nil && !on.at("push", "tags-ignore").exists()
	noBranchFilter := branches.texts() == nil && !on.at("push", "branches-ignore").exists()
	title := path.Base(workflow.file) + " " + workflow.at("name").text()
	switch {
	case t == onTag && has("push") && (matchesFilter(tags, m.Tag(), m.LastTag) || noTagFilter && noBranchFilter):
		return "push"
	case t == onOtherTag && tags.texts() != nil && eventFor(m, workflow, onTag) == "":
		return "push"
	case t == onTag && len(releaseActions(workflow)) > 0:
		return "release"
	case t == onTag && has("create"):
		return "create"
	case t == onTag && followsTag(m, on.at("workflow_run")):
		return "workflow_run"
	case t == onBranch && has("push") && (matchesFilter(branches, m.Branch, "main", "master") || branches.texts() == nil && noTagFilter):
		return "push"
	case t == onBranch && !releasing.MatchString(path.Base(workflow.file)):
		return mergeEvent(on)
	case t == onDemand && has("workflow_dispatch") && publishing.MatchString(title) && !releasing.MatchString(title) && !has("push"):
		return "workflow_dispatch"
	case t != onRequest || eventFor(m, workflow, onTag) != "":
	case (releasing.MatchString(title) || publishing.MatchString(title)) && asksForVersion(workflow):
		return "workflow_dispatch"
	case eventFor(m, workflow, onBranch) != "":
	case has("workflow_run") && (releasing.MatchString(workflow.file) || publishing.MatchString(path.Base(workflow.file))):
		return "workflow_run"
	case releaseBranch(m, workflow) != "":
		return "push"
	case has("pull_request_target") && releasing.MatchString(path.Base(workflow.file)): // a release is merged
		return "pull_request_target"
	case mergeEvent(on) != "" && releasing.MatchString(path.Base(workflow.file)):
		return mergeEvent(on)
	case has("workflow_dispatch") && releasing.MatchString(title):
		return "workflow_dispatch"
	}
	return ""
}

// mergeEvent returns the event by which the merging of a pull request starts a workflow, or "".
func mergeEvent(on node) string {
	for _, event := range []string{"pull_request", "pull_request_target"} {
		if slices.Contains(on.at(event, "types").texts(), "closed") {
			return event
		}
	}
	return ""
}

// A workflowFile is one that has been read for a trigger.
type workflowFile struct {
	name     string
	workflow node
	event    string       // by which the trigger starts it, or ""
	gaps     []fact.Doubt // what could not be read of it
}

// inOrderOfEvents reads the workflows' files. Those that wait for the release, or for another workflow, come last.
func inOrderOfEvents(m *dryrun.Machine, t trigger) (files []workflowFile) {
	earlier := m.Gaps
	for _, name := range workflowFiles(m) {
		m.Gaps = nil
		workflow := load(m, m.NewPlace(fact.Origin{File: name}), name)
		files = append(files, workflowFile{name: name, workflow: workflow, event: eventFor(m, workflow, t), gaps: m.Gaps})
	}
	m.Gaps = earlier
	rank := func(file workflowFile) int { return slices.Index([]string{"release", "workflow_run"}, file.event) }
	slices.SortStableFunc(files, func(a, b workflowFile) int { return rank(a) - rank(b) })
	return files
}

// followsTag reports whether a workflow_run waits for a workflow that a release's tag starts.
func followsTag(m *dryrun.Machine, run node) bool {
	if !run.exists() || run.at("branches").exists() && !matchesFilter(run.at("branches"), m.Tag(), m.LastTag) {
		return false
	}
	return slices.ContainsFunc(run.at("workflows").texts(), func(name string) bool { return slices.Contains(m.TagStarts, name) })
}

// startedByTheTag returns the names of the workflows that a release's tag starts by itself.
func startedByTheTag(m *dryrun.Machine) (names []string) {
	for _, file := range workflowFiles(m) {
		if workflow := load(m, m.NewPlace(fact.Origin{}), file); eventFor(m, workflow, onTag) != "" {
			names = append(names, workflow.at("name").text())
		}
	}
	return names
}

func asksForVersion(workflow node) bool {
	return slices.ContainsFunc(workflow.at("on", "workflow_dispatch", "inputs").pairs(), func(input pair) bool {
		return isVersionInput(input) && input.name != "ref"
	})
}

// releaseBranch returns the branch whose push starts a workflow that is named for releasing, or "".
func releaseBranch(m *dryrun.Machine, workflow node) string {
	for _, name := range []string{"release/" + m.Tag(), "release-" + m.Tag(), "release/" + fact.Version, "release-" + fact.Version,
		"release"} {
		if releasing.MatchString(path.Base(workflow.file)) && matchesFilter(workflow.at("on", "push", "branches"), name) {
			return name
		}
	}
	return ""
}

// matchesFilter reports whether a list of patterns takes one of the names. The last that matches decides, and one with ! refuses.
func matchesFilter(filter node, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		taken := false
		for _, line := range filter.texts() {
			pattern, refuses := strings.CutPrefix(line, "!")
			matches, _ := regexp.MatchString("^"+strings.NewReplacer("**", ".*", "*", "[^/]*", ".", `\.`).Replace(pattern)+"$", name)
			if matches && name != "" {
				taken = !refuses
			}
		}
		return taken
	})
}

// inputs gives each declared input what the caller passes, or else its default.
func (j *job) inputs(declared node, given value) value {
	inputs := object(nil)
	for _, input := range declared.pairs() {
		v, passed := given.fields[strings.ToLower(input.name)]
		switch {
		case passed:
		case given.fields == nil && isVersionInput(input):
			v.text = j.versionInput(input)
		case given.fields == nil && isSwitch(input) && pushSwitch.MatchString(input.name): // whoever releases turns it on
			v = truth(!strings.Contains(strings.ToLower(input.name), "dry"))
		case !input.at("default").exists() && input.at("required").text() == "true":
			v.text = j.Unknowns.Mark("the input "+input.name, input.origin())
		default:
			v = j.evaluate(input.at("default"))
		}
		inputs.set(input.name, v)
	}
	return inputs
}

var pushSwitch = regexp.MustCompile(`(?i)^(push|publish)([-_](to.*|images?|docker))?$|^dry[-_]?run`)

func isSwitch(input pair) bool {
	return input.at("default").text() == "true" || input.at("default").text() == "false"
}

// isVersionInput reports whether an input is for the version, and not for a tag such as dev.
func isVersionInput(input pair) bool {
	preset := input.at("default").text()
	return versionName.MatchString(input.name) && !isSwitch(input) &&
		(preset == "" || exampleVersion.MatchString(preset) || releasing.MatchString(input.name))
}

var exampleVersion = regexp.MustCompile(`(?i)\b(v?)(\d+|x|major)}?\.{?(\d+|y|x|minor)\b`)

// versionInput returns the version as the person who starts a release types it.
// The input's example, or the workflow's use of it, tells whether it has the v.
func (j *job) versionInput(input pair) string {
	workflow, _ := j.place.Disk.Read(path.Join(j.Root, input.file))
	addsV := regexp.MustCompile(`\bv\$\{\{\s*(github\.event\.)?inputs\.` + regexp.QuoteMeta(input.name) + `\b`)
	example := exampleVersion.FindStringSubmatch(input.at("description").text() + " " + input.at("default").text())
	if addsV.MatchString(workflow.Text) || example != nil && example[1] == "" {
		return fact.Version
	}
	return j.Tag()
}
