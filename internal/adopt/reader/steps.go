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

var setOutput = regexp.MustCompile(`(?m)^(?:::|##\[)set-output name=([\w-]+)(?:::|;?\])(.*)$`)

var namesSetting = regexp.MustCompile(`(?i)(tag|version|platform|image|registry)\w*(=|::)`)

var otherLanguage = regexp.MustCompile(`^(python|pwsh|powershell|cmd|node|ruby|perl)`)

func (j *job) runSteps(ctx context.Context, steps, directory node) {
	results := value{fields: map[string]value{}}
	j.contexts = j.contexts.with("steps", results)
	for _, spec := range steps.items() {
		condition, images := j.condition(spec.at("if")), len(j.Images)
		if !condition.isTrue() {
			continue
		}
		step := *j
		step.setEnv(spec.at("env"))
		step.place.At = spec.origin()
		outputs := value{open: true}
		script := spec.at("run")
		switch {
		case !script.exists():
			outputs = step.runAction(ctx, spec)
		case j.onWindows && spec.at("shell").text() != "bash": // of PowerShell, the lines that call programs read as shell
			for line := range strings.Lines(step.evaluate(script).text) {
				j.Line(ctx, step.place, line)
			}
		case otherLanguage.MatchString(spec.at("shell").text()):
			j.Unread(step.place.At, "a step in "+spec.at("shell").text(), script.text())
		default:
			step.place.Dir = step.place.Abs(cmp.Or(step.evaluate(spec.at("working-directory").or(directory)).text, "."))
			step.place.At = script.textOrigin()
			step.place.Disk.MakeDir(step.place.Dir) // an action may have made it
			printed := j.Script(ctx, step.place, step.evaluate(script).text)
			outputs = object(j.takeVariables("GITHUB_OUTPUT"))
			outputs.open = len(outputs.fields) == 0
			for _, match := range setOutput.FindAllStringSubmatch(printed, -1) {
				outputs.set(match[1], value{text: match[2]})
			}
		}
		exported := j.takeVariables("GITHUB_ENV")
		if len(j.Images) > images || len(exported)+len(outputs.fields) > 0 && namesSetting.MatchString(script.text()) {
			j.rely(condition, spec.at("if").origin(), images)
		}
		maps.Copy(j.exported, exported)
		j.place.Env = j.place.Env.With(j.exported.List()...)
		results.set(spec.at("id").text(), object(map[string]string{"outcome": "success", "conclusion": "success"}).with("outputs", outputs))
	}
}

// takeVariables reads and empties a file in which a step leaves NAME=VALUE and NAME<<END.
func (j *job) takeVariables(fileVariable string) dryrun.Env {
	name := j.place.Env[fileVariable]
	file, _ := j.place.Disk.Read(name)
	j.place.Disk.Write(name, fact.File{})
	variables := dryrun.Env{}
	for rest := file.Text; rest != ""; {
		var line string
		line, rest, _ = strings.Cut(rest, "\n")
		if name, end, ok := strings.Cut(line, "<<"); ok && !strings.Contains(name, "=") {
			variables[name], rest, _ = strings.Cut(rest, "\n"+end+"\n")
		} else {
			variables = variables.With(line)
		}
	}
	for _, line := range j.Undecided[fileVariable] {
		variables = variables.With(line)
	}
	delete(j.Undecided, fileVariable)
	return variables
}

// matrix returns the values that each run of a job has.
func (j *job) matrix(spec node) []value {
	matrix := j.evaluate(spec)
	if matrix.isUnknown() {
		return []value{matrix}
	}
	runs := []value{object(nil)}
	axes := slices.DeleteFunc(slices.Sorted(maps.Keys(matrix.fields)),
		func(name string) bool { return name == "include" || name == "exclude" })
	for _, name := range axes {
		var product []value
		choices := matrix.fields[name].items
		if choices == nil {
			choices = []value{matrix.fields[name]}
		}
		for _, run := range runs {
			for _, choice := range choices {
				product = append(product, run.with(name, choice))
			}
		}
		runs = product[:min(len(product), maxMatrix)]
	}
	agrees := func(run, entry value) bool {
		return !slices.ContainsFunc(axes, func(name string) bool {
			wanted, given := entry.fields[name]
			return given && !wanted.isPartOf(run.fields[name])
		})
	}
	for _, entry := range matrix.fields["exclude"].items {
		runs = slices.DeleteFunc(runs, func(run value) bool { return entry.fields != nil && agrees(run, entry) })
	}
	var added []value
	if len(axes) == 0 && matrix.fields["include"].isTrue() {
		runs = nil
	}
	for _, entry := range matrix.fields["include"].items {
		if !slices.ContainsFunc(runs, func(run value) bool { return agrees(run, entry) }) {
			added = append(added, entry)
		}
		for _, run := range runs {
			if agrees(run, entry) {
				maps.Copy(run.fields, entry.fields)
			}
		}
	}
	runs = append(runs, added...)
	if len(runs) == 0 {
		return []value{{open: true}}
	}
	return runs
}
