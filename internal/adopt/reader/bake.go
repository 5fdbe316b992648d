package reader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/multimage-build/multimage/internal/adopt/dryrun"
)

const maxBakeFile = 256 << 10

// A bakeTarget holds each attribute as the values of docker build's flag for it.
// One that could not be evaluated holds a marker.
type bakeTarget map[string][]string

var bakeFlags = map[string]string{
	"args": "build-arg", "labels": "label", "contexts": "build-context",
	"tags": "tag", "platforms": "platform", "output": "output", "target": "target",
}

// A bakery is the targets and groups of Bake's files.
type bakery struct {
	call    *dryrun.Call
	targets map[string]bakeTarget
	groups  map[string][]string
}

// bake follows docker buildx bake as one docker build for each target.
func bake(ctx context.Context, c *dryrun.Call) int {
	line := dryrun.ParseFlags(c.Args[1:], "f file set builder progress metadata-file allow var")
	if line.Has("print", "check", "list") {
		return c.Println(c.Unknown())
	}
	b := bakery{call: c, targets: map[string]bakeTarget{}, groups: map[string][]string{}}
	if err := b.read(line); err != nil {
		if line.Has("push") || line.All("f", "file") != nil && !line.Has("load") {
			c.Opaquef(c.At, "Bake's files are not read, since %v", err)
		}
		return 0
	}
	names := line.Words
	if names == nil {
		names = []string{"default"}
	}
	for _, name := range b.expand(names, 0) {
		if b.targets[name] == nil {
			if line.Has("push") {
				c.Opaquef(c.At, "Bake's target %s was not found", dryrun.Brief(name))
			}
			continue
		}
		target := b.inherit(name, 0)
		if target["dockerfile-inline"] != nil {
			c.Gapf(c.At, "dockerfile-inline of Bake's target %s is not read; assumed its Dockerfile", dryrun.Brief(name))
		}
		target.override(name, line.All("set"))
		args := target.command()
		if line.Has("push") {
			args = append(args, "--push")
		}
		c.Run(ctx, c.Place, args...)
	}
	return 0
}

func (b bakery) read(line dryrun.Flags) error {
	c := b.call
	names := line.All("f", "file")
	if names == nil {
		names = slices.Concat(c.Disk.Glob(c.Abs("docker-bake.hcl")), c.Disk.Glob(c.Abs("docker-bake.override.hcl")))
	}
	if names == nil {
		return errors.New("there is no docker-bake.hcl")
	}
	var bodies []*hclsyntax.Body
	for _, name := range names {
		name = strings.TrimPrefix(name, "cwd://")
		file, found := c.Disk.Read(c.Abs(name))
		if !found || len(file.Text) > maxBakeFile {
			return fmt.Errorf("%s is missing, or larger than the limit of %d KiB", dryrun.Brief(name), maxBakeFile>>10)
		}
		parsed, problems := hclsyntax.ParseConfig([]byte(file.Text), c.Rel(c.Real(name)), hcl.InitialPos)
		if problems.HasErrors() {
			return fmt.Errorf("%s is not HCL (%s)", problems[0].Subject, problems[0].Summary)
		}
		bodies = append(bodies, parsed.Body.(*hclsyntax.Body))
	}
	scope := newBakeScope(bodies, c.Env.With(line.All("var")...))
	addTargets(scope, bodies)
	for _, body := range bodies {
		for _, block := range body.Blocks {
			switch {
			case len(block.Labels) != 1:
			case block.Type == "group":
				b.groups[block.Labels[0]] = b.texts(block.Body.Attributes["targets"], scope)
			case block.Type == "target":
				b.addTarget(block, scope)
			}
		}
	}
	return nil
}

// addTarget adds to the target of that name. One with a matrix becomes a group.
func (b bakery) addTarget(block *hclsyntax.Block, outer *hcl.EvalContext) {
	attributes := block.Body.Attributes
	for _, scope := range matrixScopes(attributes["matrix"], outer) {
		name := block.Labels[0]
		if named := b.texts(attributes["name"], scope); len(named) == 1 && named[0] != name {
			b.groups[name] = append(b.groups[name], named[0])
			name = named[0]
		}
		if b.targets[name] == nil {
			b.targets[name] = bakeTarget{}
		}
		for key, attribute := range attributes {
			b.targets[name].merge(bakeTarget{key: b.texts(attribute, scope)})
		}
	}
}

// texts returns an attribute's value as a list. An entry of a map is NAME=VALUE.
func (b bakery) texts(attribute *hclsyntax.Attribute, scope *hcl.EvalContext) []string {
	if attribute == nil {
		return nil
	}
	at := b.call.At
	at.File, at.Line = attribute.SrcRange.Filename, attribute.SrcRange.Start.Line
	v, _ := attribute.Expr.Value(scope) // what fails is unknown
	return flatten(v, b.call.Unknowns.Mark("Bake's "+attribute.Name+" at "+at.String(), at))
}

func flatten(v cty.Value, unknown string) []string {
	switch {
	case !v.IsKnown():
		return []string{unknown}
	case v.IsNull():
		return nil
	case v.Type().IsPrimitiveType():
		return []string{asText(v)}
	}
	texts := []string{}
	for key, item := range v.Elements() {
		inner := flatten(item, unknown)
		switch {
		case inner == nil:
		case isMapping(v):
			texts = append(texts, key.AsString()+"="+strings.Join(inner, ","))
		default:
			texts = append(texts, strings.Join(inner, ","))
		}
	}
	return texts
}

// expand returns the targets that some targets and groups stand for.
func (b bakery) expand(names []string, depth int) (targets []string) {
	for _, name := range names {
		if members, isGroup := b.groups[name]; isGroup && depth < maxNesting {
			targets = append(targets, b.expand(members, depth+1)...)
		} else {
			targets = append(targets, name)
		}
	}
	return targets
}

func (b bakery) inherit(name string, depth int) bakeTarget {
	whole := bakeTarget{}
	for _, parent := range b.targets[name]["inherits"] {
		if depth < maxNesting {
			whole.merge(b.inherit(parent, depth+1))
		}
	}
	whole.merge(b.targets[name])
	return whole
}

// merge lets another target's maps add to t's, and its other attributes replace them.
func (t bakeTarget) merge(other bakeTarget) {
	for key, values := range other {
		switch {
		case values == nil:
		case key == "args" || key == "labels" || key == "contexts":
			t[key] = slices.Concat(t[key], values)
		default:
			t[key] = values
		}
	}
}

// override applies each --set PATTERN.KEY=VALUE that is about a target.
func (t bakeTarget) override(name string, settings []string) {
	given := bakeTarget{}
	for _, setting := range settings {
		pattern, rest, _ := strings.Cut(setting, ".")
		if matches, _ := path.Match(pattern, name); !matches {
			continue
		}
		key, text, _ := strings.Cut(rest, "=")
		if mapping, entry, isEntry := strings.Cut(key, "."); isEntry {
			key, text = mapping, entry+"="+text
		}
		key, appends := strings.CutSuffix(key, "+")
		switch key {
		case "platform":
			key = "platforms"
		case "push":
			key, text = "output", "type=image,push="+text
		}
		if appends && given[key] == nil {
			given[key] = slices.Clone(t[key])
		}
		given[key] = append(given[key], text)
	}
	t.merge(given)
}

func (t bakeTarget) command() []string {
	dir := cmp.Or(strings.Join(t["context"], ""), ".")
	file := path.Join(dir, cmp.Or(strings.Join(t["dockerfile"], ""), "Dockerfile"))
	args := []string{"docker", "build", dir, "--file=" + file}
	for _, key := range slices.Sorted(maps.Keys(bakeFlags)) {
		args = append(args, flags(bakeFlags[key], t[key]...)...)
	}
	return args
}
