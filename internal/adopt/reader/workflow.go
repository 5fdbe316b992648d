package reader

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/adopt/dryrun"
	"github.com/multimage-build/multimage/internal/adopt/fact"
)

// Workflows and actions may call each other this deep, and a job may run this often.
const maxNesting, maxMatrix = 6, 256

var (
	releasing   = regexp.MustCompile(`(?i)release|publish`)
	publishing  = regexp.MustCompile(`(?i)publish|docker|container|image|\boci\b|kaniko|buildx|buildah|buildpack|build-?push|push-?build`)
	notForUsers = regexp.MustCompile(`(?i)nightly|snapshot|e2e|\btests?\b|preview|devcontainer|helm|chart|docs?\b`)
	// asksForStatus matches the condition of a job that may run after one that was skipped.
	asksForStatus = regexp.MustCompile(`(always|cancelled|failure)\(\)`)
	processor     = regexp.MustCompile(`arm|aarch64|s390x|ppc64le|riscv64`)
	versionName   = regexp.MustCompile(`(?i)^(release[-_]?|git[-_]?|image[-_]?)?(tag|version|release|ref)([-_]?name)?$`)
)

// A job is the state of one run of a job, or of a composite action.
type job struct {
	*dryrun.Machine
	name       string
	place      dryrun.Place
	contexts   value
	relied     map[string]string // the test of each unknown value that a workflow is taken to pass
	exported   dryrun.Env        // what its steps have set for those that follow
	artifacts  *dryrun.Disk      // what the workflow's jobs hand to each other
	onBranches bool              // the workflow also runs for branches
	onWindows  bool
	nesting    int
}

func workflowFiles(m *dryrun.Machine) []string {
	return find(m, m.Rel(m.Top)+"/.github/workflows/*.y*ml")
}

func readWorkflows(ctx context.Context, m *dryrun.Machine, wanted trigger) {
	unversioned := map[*fact.Image]fact.Origin{} // those of the workflows that write no version; another may write one again
	for _, file := range inOrderOfEvents(m, wanted) {
		name, workflow := file.name, file.workflow
		gaps, opaque, isAside := m.Gaps, m.Opaque, notForUsers.MatchString(path.Base(name)) && !releasing.MatchString(path.Base(name))
		if !isAside {
			m.Gaps = append(m.Gaps, file.gaps...)
		}
		if file.event == "" || isAside && wanted != onTag {
			continue
		}
		p := m.NewPlace(fact.Origin{File: name})
		p.Dir = m.Top
		images, logins := len(m.Images), len(m.Logins)
		for _, e := range eventsOf(m, workflow, wanted) {
			j := job{Machine: m, place: p, relied: map[string]string{}, artifacts: m.NewDisk(nil)}
			j.onBranches = eventFor(m, workflow, onBranch) != ""
			j.start(e, workflow.at("on", e.name, "inputs"))
			j.runWorkflow(ctx, workflow)
		}
		if isAside && images == len(m.Images) && logins == len(m.Logins) {
			m.Gaps = gaps
			m.Opaque = slices.DeleteFunc(m.Opaque, func(doubt fact.Doubt) bool {
				return !slices.Contains(opaque, doubt) && !publishing.MatchString(doubt.Text)
			})
		}
		if !slices.ContainsFunc(m.Images[images:], mayHaveVersion) {
			for _, image := range m.Images[images:] {
				unversioned[image] = image.At
			}
		}
	}
	makesRelease := func(image *fact.Image) bool {
		return image.Pushed && (strings.Contains(image.Ref, fact.Version) || onlyVersion.MatchString(image.Ref))
	}
	if wanted == onBranch && slices.ContainsFunc(m.Images, makesRelease) { // then the others are for every commit
		m.Images = slices.DeleteFunc(m.Images, func(image *fact.Image) bool { return unversioned[image] == image.At })
	}
}

func (j *job) expression(text string, at fact.Origin) value {
	env := object(j.place.Env)
	env.open = j.place.Env[envIsOpen] != ""
	e := expression{tokens: token.FindAllString(text, 2000), contexts: j.contexts.with("env", env), unknowns: j.Unknowns, at: at}
	e.last = j.LastVersion()
	return e.or()
}

// evaluate returns a node's value, with its expressions replaced.
func (j *job) evaluate(n node) value {
	return valueOf(n, func(scalar node) value {
		text := scalar.text()
		if match := embedded.FindStringSubmatch(text); match != nil && match[0] == strings.TrimSpace(text) {
			return j.expression(match[1], scalar.origin())
		}
		return value{text: embedded.ReplaceAllStringFunc(text, func(match string) string {
			inner, after, _ := strings.Cut(match[3:], "}}")
			return j.expression(inner, scalar.origin()).text + after
		})}
	})
}

// condition returns the value of an if.
func (j *job) condition(n node) value {
	switch {
	case !n.exists():
		return truth(true)
	case strings.Contains(n.text(), "${{"):
		return j.evaluate(n)
	}
	return j.expression(n.text(), n.origin())
}

// rely records that images or their settings came from a step or a job whose condition is not known. That is taken for
// a guard which a release passes, unless others came from the opposite case, or it adds to the images that were there before,
// by a switch in the repository's settings or under a tag that need not be a release's.
func (j *job) rely(condition value, at fact.Origin, before int) {
	unknown, isUnknown := j.Unknowns.In(condition.text)
	earlier, isTested := j.relied[condition.text]
	switch {
	case isUnknown && isTested && earlier != condition.test:
		j.Gaps = append(j.Gaps, fact.Doubtf(at, "tag", "what is published depends on %s; assumed that both cases run", unknown.What))
	case isUnknown && before > 0 && (strings.HasPrefix(unknown.What, "vars.") || slices.ContainsFunc(j.Images[before:], hasOwnTag)):
		j.Gapf(at, "what is published depends on %s; assumed that this runs", unknown.What)
	}
	j.relied[condition.text] = condition.test
}

// hasOwnTag reports whether an image is pushed under a word, such as beta, that says nothing of the release.
func hasOwnTag(image *fact.Image) bool {
	_, tag := dryrun.SplitRef(image.Ref)
	return image.Pushed && !marksRelease.MatchString(tag) && !fact.HasStandIn(tag) && !strings.ContainsAny(tag, "0123456789")
}

func (j *job) setEnv(env node) {
	j.place.Env = j.place.Env.With()
	for _, variable := range env.pairs() {
		j.place.Env[variable.name] = j.evaluate(variable.node).text
	}
}

// runWorkflow follows each job after those that it needs, and returns the workflow's outputs.
func (j job) runWorkflow(ctx context.Context, workflow node) value {
	j.setEnv(workflow.at("env"))
	needs := object(nil)
	j.contexts = j.contexts.with("needs", needs).with("jobs", needs)
	var run func(name string)
	run = func(name string) {
		if _, started := needs.fields[strings.ToLower(name)]; started {
			return
		}
		needs.set(name, object(map[string]string{"result": "skipped"}))
		spec := workflow.at("jobs", name)
		isReady := true
		for _, needed := range spec.at("needs").texts() {
			run(needed)
			isReady = isReady && needs.fields[strings.ToLower(needed)].fields["result"].text == "success"
		}
		condition, images := j.condition(spec.at("if")), len(j.Images)
		if !condition.isTrue() || !isReady && !asksForStatus.MatchString(spec.at("if").text()) {
			return
		}
		for _, matrix := range j.matrix(spec.at("strategy", "matrix")) {
			one := j
			one.name = strings.ReplaceAll(name, "_", " ")
			one.contexts = j.contexts.with("matrix", matrix)
			needs.set(name, object(map[string]string{"result": "success"}).with("outputs", one.runJob(ctx, workflow, spec)))
		}
		if len(j.Images) > images {
			j.rely(condition, spec.at("if").origin(), images)
		}
	}
	for _, spec := range workflow.at("jobs").pairs() {
		run(spec.name)
	}
	return j.outputs(workflow.at("on", "workflow_call", "outputs"))
}

func (j *job) outputs(declared node) value {
	outputs := object(nil)
	for _, output := range declared.pairs() {
		outputs.set(output.name, j.evaluate(output.at("value").or(output.node)))
	}
	return outputs
}

func (j job) runJob(ctx context.Context, workflow, spec node) value {
	if uses := spec.at("uses"); uses.exists() {
		called := j.local(uses.text())
		if !called.exists() {
			j.place.At, j.exported = uses.origin(), dryrun.Env{}
			return j.runAction(ctx, spec)
		}
		j.nesting++
		given := j.evaluate(spec.at("with")).with("", value{})
		j.contexts = j.contexts.with("inputs", j.inputs(called.at("on", "workflow_call", "inputs"), given))
		return j.runWorkflow(ctx, called)
	}
	machine := j.evaluate(spec.at("runs-on"))
	for _, label := range append(machine.items, machine) {
		if strings.HasPrefix(label.text, "windows") || strings.HasPrefix(label.text, "macos") {
			defer j.keepOnlyPushes(j.Record)
			j.Record, j.onWindows = dryrun.Record{}, strings.HasPrefix(label.text, "windows")
		}
		if word := processor.FindString(strings.ToLower(label.text)); word != "" {
			j.place.Arch = strings.NewReplacer("aarch64", "arm64", "arm", "arm64").Replace(word)
			j.setRunner(strings.ToUpper(j.place.Arch))
		}
	}
	j.place.Disk, j.exported = j.place.Disk.Clone(), dryrun.Env{}
	j.setEnv(spec.at("env"))
	directory := spec.at("defaults", "run", "working-directory").or(workflow.at("defaults", "run", "working-directory"))
	gaps, seen := j.Gaps, len(j.Images)+len(j.Logins)
	j.runSteps(ctx, spec.at("steps"), directory)
	isAside := notForUsers.MatchString(path.Base(spec.file) + " " + j.name + " " + spec.at("name").text())
	if isAside && seen == len(j.Images)+len(j.Logins) && !spec.at("outputs").exists() {
		j.Gaps = gaps // tests and documents need not be understood
	}
	return j.outputs(spec.at("outputs"))
}

// keepOnlyPushes goes back to what was recorded before a job on another system, and adds the references that the job pushed.
func (j job) keepOnlyPushes(before dryrun.Record) {
	pushed := slices.DeleteFunc(j.Images, func(image *fact.Image) bool { return !image.Pushed })
	j.Record = before
	j.NotLinux = append(j.NotLinux, pushed...)
}

// local returns the file of this repository that uses names, among some candidates.
func (j *job) local(uses string, candidates ...string) node {
	name, _, _ := strings.Cut(uses, "@")
	if rest, ok := strings.CutPrefix(name, j.Slug+"/"); ok && j.Slug != "" {
		name = "./" + rest
	}
	var file node
	for _, candidate := range append(candidates, "") {
		if strings.HasPrefix(name, "./") && j.nesting < maxNesting {
			file = file.or(load(j.Machine, j.place, path.Join(j.Top, name, candidate)))
		}
	}
	return file
}
