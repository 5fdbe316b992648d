package reader

import (
	"cmp"
	"context"
	"path"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/multimage-build/multimage/internal/adopt/dryrun"
)

// A taskfile is one of Task's files, with the variables in force.
type taskfile struct {
	templates
	file  node
	given dryrun.Env // on the command line
	dir   string
}

// taskFunctions take the text last, where GoReleaser's take it first.
var taskFunctions = template.FuncMap{
	"replace":   func(old, with, text string) string { return strings.ReplaceAll(text, old, with) },
	"contains":  func(part, text string) bool { return strings.Contains(text, part) },
	"hasPrefix": func(prefix, text string) bool { return strings.HasPrefix(text, prefix) },
	"lower":     strings.ToLower,
}

// task follows a run of Task.
func task(ctx context.Context, c *dryrun.Call) int {
	args, passed := c.Args[1:], []string{}
	if i := slices.Index(args, "--"); i >= 0 {
		args, passed = args[:i], args[i+1:]
	}
	line := dryrun.ParseFlags(args, "t taskfile d dir o output C concurrency")
	if line.Has("l", "list", "a", "list-all", "version") {
		return c.Println(c.Unknown())
	}
	t := taskfile{templates: newTemplates(c), given: dryrun.Env{}.With(line.Words...), dir: c.Abs(cmp.Or(line.Last("d", "dir"), "."))}
	t.fields = map[string]any{"CLI_ARGS": strings.Join(passed, " "), "ROOT_DIR": t.dir, "USER_WORKING_DIR": c.Dir}
	t.own = taskFunctions
	for name, text := range c.Env.With(t.given.List()...) {
		t.fields[name] = text
	}
	t = t.open(ctx, cmp.Or(line.Last("t", "taskfile"), "."))
	names := slices.DeleteFunc(line.Words, func(word string) bool { return strings.Contains(word, "=") })
	if len(names) == 0 {
		names = []string{"default"}
	}
	for _, name := range names {
		t.run(ctx, name, 0)
	}
	return 0
}

// open returns t in the file that is at name, or in that folder.
func (t taskfile) open(ctx context.Context, name string) taskfile {
	c := t.call
	t.file = node{}
	for _, base := range []string{"", "Taskfile.yml", "taskfile.yml", "Taskfile.yaml", "taskfile.yaml", "Taskfile.dist.yml"} {
		t.file = t.file.or(load(c.Machine, c.Place, path.Join(t.dir, name, base)))
	}
	t.templates = t.with("TASKFILE_DIR", path.Dir(path.Join(c.Root, t.file.file)))
	for _, entry := range t.file.at("dotenv").items() {
		file, _ := c.Disk.Read(path.Join(t.dir, t.fill(entry)))
		for name, text := range (dryrun.Env{}).With(strings.Split(file.Text, "\n")...) {
			if _, set := t.env[name]; !set {
				t.env = t.env.With(name + "=" + strings.Trim(text, `"'`))
				t.templates = t.with(name, t.env[name])
			}
		}
	}
	return t.withVariables(ctx, t.file.at("vars"), t.file.at("env"))
}

var onLinux = regexp.MustCompile(`^(linux|amd64)`)

var taskField = regexp.MustCompile(`[\s({]\.([A-Za-z_]\w*)`)

// fill fills in a template, in which a variable that is not set is empty.
func (t taskfile) fill(n node) string {
	for _, match := range taskField.FindAllStringSubmatch(n.text(), -1) {
		if t.fields[match[1]] == nil {
			t.templates = t.with(match[1], "")
		}
	}
	return t.templates.fill(n)
}

func (t taskfile) withVariables(ctx context.Context, vars, env node) taskfile {
	evaluate := func(p pair) string {
		if text, given := t.given[p.name]; given {
			return text
		}
		if command := p.at("sh"); command.exists() {
			return strings.TrimSpace(t.call.Capture(ctx, t.place(command), t.fill(command)))
		}
		if p.Content != nil {
			return t.call.Unknowns.Mark("the variable "+p.name, p.origin())
		}
		return t.fill(p.node)
	}
	for _, p := range vars.pairs() {
		t.templates = t.with(p.name, evaluate(p))
	}
	for _, p := range env.pairs() {
		if _, set := t.call.Env[p.name]; set {
			continue
		}
		t.env = t.env.With(p.name + "=" + evaluate(p))
		if t.fields[p.name] == nil {
			t.templates = t.with(p.name, t.env[p.name])
		}
	}
	return t
}

func (t taskfile) place(n node) dryrun.Place {
	p := t.placeAt(n)
	p.Dir = t.dir
	return p
}

func (t taskfile) run(ctx context.Context, name string, depth int) {
	var spec node
	for _, p := range t.file.at("tasks").pairs() {
		if p.name == name || slices.Contains(p.at("aliases").texts(), name) {
			spec = p.node
		}
	}
	namespace, inner, _ := strings.Cut(name, ":")
	included := t.file.at("includes", namespace)
	switch {
	case depth > maxNesting:
		t.call.Opaquef(t.call.At, "the task %s is nested deeper than the limit of %d", name, maxNesting)
	case spec.exists():
		t.templates = t.with("TASK", name)
		t.runCommands(ctx, spec, depth)
	case included.exists():
		t = t.open(ctx, t.fill(included.at("taskfile").or(included))).withVariables(ctx, included.at("vars"), node{})
		t.dir = path.Join(t.dir, t.fill(included.at("dir")))
		t.run(ctx, cmp.Or(inner, "default"), depth+1)
	case !aboutOthers.MatchString(name):
		t.call.Opaquef(t.call.At, "the task %s was not found", dryrun.Brief(name))
	}
}

func (t taskfile) runCommands(ctx context.Context, spec node, depth int) {
	if platforms := spec.at("platforms").texts("linux"); !slices.ContainsFunc(platforms, onLinux.MatchString) {
		return
	}
	own := t
	own.given = nil // a task's own variables win
	own.dir = dryrun.Place{Dir: t.dir}.Abs(t.fill(spec.at("dir")))
	own = own.withVariables(ctx, spec.at("vars"), spec.at("env"))
	call := func(from taskfile, entry node) {
		called := from.withVariables(ctx, entry.at("vars"), node{})
		called.dir, called.env = t.dir, t.env
		called.run(ctx, strings.TrimPrefix(from.fill(entry.at("task").or(entry)), ":"), depth+1)
	}
	for _, entry := range spec.at("deps").items() {
		for _, each := range own.repeat(entry.at("for")) {
			call(each, entry)
		}
	}
	for _, entry := range spec.at("cmds").or(spec.at("cmd")).or(spec).items() {
		for _, each := range own.repeat(entry.at("for")) {
			if entry.at("task").exists() {
				call(each, entry)
			} else {
				t.call.Shell(ctx, each.place(entry), each.fill(entry.at("cmd").or(entry)))
			}
		}
	}
}

// repeat returns t for each item of a loop, or once if there is none.
func (t taskfile) repeat(loop node) (each []taskfile) {
	if !loop.exists() {
		return []taskfile{t}
	}
	var items []string
	for _, item := range loop.items() {
		items = append(items, t.fill(item))
	}
	if text, ok := t.fields[loop.at("var").text()].(string); ok {
		items = dryrun.Split(text)
	} else if loop.pairs() != nil {
		items = []string{t.call.Unknowns.Mark("a loop", loop.origin())}
	}
	for _, item := range items {
		t.templates = t.with(cmp.Or(loop.at("as").text(), "ITEM"), item)
		each = append(each, t)
	}
	return each
}
