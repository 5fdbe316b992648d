package reader

import (
	"cmp"
	"context"
	_ "embed"
	"path"
	"sync"

	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/multimage-build/multimage/internal/adopt/dryrun"
	"github.com/multimage-build/multimage/internal/adopt/fact"
)

var date = fact.Date.Format(time.RFC3339)

// inputs are those of an action.
type inputs struct{ value }

func (in inputs) text(name string) string { return strings.TrimSpace(in.fields[name].text) }

func (in inputs) has(name string) bool { return in.text(name) != "" }

func (in inputs) lines(name string) (lines []string) {
	for line := range strings.Lines(in.text(name)) {
		line = strings.TrimSpace(line)
		if line != "" && line[0] != '#' {
			lines = append(lines, line)
		}
	}
	return lines
}

// flags returns a flag of the command line for each value.
func flags(name string, values ...string) (args []string) {
	for _, value := range values {
		if value != "" {
			args = append(args, "--"+name+"="+value)
		}
	}
	return args
}

//go:embed known.yaml
var knownYAML []byte

// knownActions returns the script of each action in known.yaml.
var knownActions = sync.OnceValue(func() map[string]string {
	var file map[string]string
	_ = yaml.Unmarshal(knownYAML, &file) // a test reads it
	scripts := map[string]string{}
	for names, script := range file {
		for name := range strings.FieldsSeq(names) {
			scripts[name] = script
		}
	}
	return scripts
})

// runAction follows a step that uses an action, or a job that uses another
// repository's workflow. It returns the outputs.
func (j job) runAction(ctx context.Context, spec node) value {
	uses := spec.at("uses")
	in := inputs{j.evaluate(spec.at("with")).with("", value{})}
	name, _, _ := strings.Cut(strings.TrimPrefix(strings.ToLower(uses.text()), "docker://"), "@")
	name, _, _ = strings.Cut(name, ":")
	action := j.local(uses.text(), "action.yml", "action.yaml")
	switch {
	case action.at("runs", "steps").exists():
		j.nesting++
		j.place.Env = j.place.Env.With("GITHUB_ACTION_PATH=" + path.Dir(path.Join(j.Root, action.file)))
		github := j.contexts.fields["github"].with("action_path", value{text: j.place.Env["GITHUB_ACTION_PATH"]})
		j.contexts = j.contexts.with("inputs", j.inputs(action.at("inputs"), in.value)).with("github", github)
		j.runSteps(ctx, action.at("runs", "steps"), node{})
		return j.outputs(action.at("outputs"))
	case name == "actions/upload-artifact":
		j.upload(in)
	case name == "actions/download-artifact":
		j.download(in)
	case knownActions()[name] != "":
		return j.runKnown(ctx, name, in)
	case name == "docker/metadata-action" || name == "crazy-max/ghaction-docker-meta":
		return j.metadata(in, uses.text())
	case name == "docker/build-push-action" && in.has("repository"):
		return j.runKnown(ctx, name+"@v1", in)
	case strings.HasSuffix(name, "/build-push-action"):
		j.buildAndPush(ctx, in)
	case strings.HasPrefix(name, "docker/github-builder/"):
		return j.dockerBuilder(ctx, name, in)
	case strings.Contains(name, "/workflows/") && !aboutOthers.MatchString(path.Base(name)) &&
		strings.Contains(path.Base(name), "releaser") && find(j.Machine, goreleaserNames...) != nil:
		j.Exec(ctx, j.place, "goreleaser", "release")
	default:
		j.accountForUnknown(spec, in)
		return j.versionOutputs(name, in)
	}
	return value{open: true}
}

func (j *job) runKnown(ctx context.Context, name string, in inputs) value {
	given := dryrun.Env{}
	for input := range in.fields {
		given[input] = strings.Join(in.lines(input), "\n")
	}
	outputs := object(followKnown(ctx, j.Machine, j.place, name, given))
	outputs.open = true
	return outputs
}

// followKnown follows the script that known.yaml has for a name, and returns its outputs.
func followKnown(ctx context.Context, m *dryrun.Machine, p dryrun.Place, name string, inputs dryrun.Env) dryrun.Env {
	p.Env = p.Env.With("INPUT_GIT_TAG="+m.Tag(), "INPUT_SEMVER="+fact.Version)
	for input, text := range inputs {
		p.Env["INPUT_"+strings.ToUpper(strings.ReplaceAll(input, "-", "_"))] = text
	}
	return dryrun.Env{}.With(strings.Split(m.Line(ctx, p, knownActions()[name]), "\n")...)
}

// dockerBuilder follows Docker's reusable workflows, which join its metadata action to a build or to Bake.
func (j *job) dockerBuilder(ctx context.Context, name string, in inputs) value {
	settings := object(nil)
	for _, input := range []string{"images", "tags", "flavor", "labels", "bake-target"} {
		settings.set(input, in.fields["meta-"+input])
	}
	meta := inputs{j.metadata(inputs{settings}, name)}
	switch {
	case in.text("output") != "image":
	case strings.HasPrefix(path.Base(name), "bake"):
		j.place.Env = j.place.Env.With(in.lines("vars")...)
		j.place.Dir = j.place.Abs(in.text("context"))
		in.set("files", value{text: cmp.Or(in.text("files"), "docker-bake.hcl") + "\n" + meta.text("bake-file")})
		in.set("targets", in.fields["target"])
		j.runKnown(ctx, "docker/bake-action", in)
	default:
		in.set("tags", meta.fields["tags"])
		j.buildAndPush(ctx, in)
	}
	return value{open: true}
}

func (j *job) buildAndPush(ctx context.Context, in inputs) {
	var buildArgs []string
	for _, line := range in.lines("build-args") {
		if len(line) > 1 && line[0] == '"' && line[len(line)-1] == '"' {
			line = line[1 : len(line)-1]
		}
		buildArgs = append(buildArgs, line)
	}
	args := slices.Concat([]string{"docker", "build"}, flags("file", in.text("file")), flags("target", in.text("target")),
		flags("platform", dryrun.Split(in.text("platforms"))...), flags("tag", dryrun.Split(in.lines("tags")...)...),
		flags("build-arg", buildArgs...), flags("label", in.lines("labels")...), flags("output", in.lines("outputs")...),
		flags("build-context", in.lines("build-contexts")...))
	if in.fields["push"].isTrue() {
		args = append(args, "--push")
	}
	context := strings.TrimPrefix(strings.TrimPrefix(in.text("context"), "{{defaultContext}}"), ":")
	j.Exec(ctx, j.place, append(args, cmp.Or(context, "."))...)
}
