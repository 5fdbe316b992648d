package kube

import (
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/multimage-build/multimage/internal/judge/check"
	"github.com/multimage-build/multimage/internal/text/yamltree"
)

// A Container is what a manifest changes about how its image starts.
type Container struct {
	Name          string
	Command, Args []string
	WorkingDir    string
	Env           []string  // NAME=VALUE, of those that decide what is loaded
	Pod           check.Pod // its securityContext over its pod's, and its mounts
	// Variable means that Env or WorkingDir is only known when it runs.
	Variable bool
}

// A pod holds the settings that its containers share.
type pod struct {
	pinned   Placement
	security check.Pod
	depth    int // the length of the path to the mapping that has them
}

// podAt returns the settings for pods in and below a mapping. A pod spec has
// only its own. The steps of a pipeline take those of the nearest mapping above.
func podAt(fields yamltree.Fields, p place) *pod {
	if template := yamltree.FieldsOf(fields["podtemplate"]); template["spec"] == nil && len(template) > 0 {
		fields = template // as Tekton has it
	}
	isSpec := p.key != "containerset" && yamltree.Is(fields["containers"], yaml.SequenceNode)
	places := fields["nodeselector"] != nil || fields["affinity"] != nil || fields["os"] != nil
	secures := fields["securitycontext"] != nil && !isContainer(fields, p)
	if !isSpec && !places && !secures {
		return p.pod
	}
	settings := &pod{depth: len(p.path)}
	if p.pod != nil && !isSpec {
		settings.pinned, settings.security = p.pod.pinned, p.pod.security
	}
	if places {
		settings.pinned = placementOf(fields)
	}
	if secures || isSpec {
		settings.security = secured(check.Pod{}, fields["securitycontext"])
	}
	return settings
}

func (p *pod) placement() Placement {
	if p == nil {
		return nil
	}
	return p.pinned
}

// placementOfField applies a nodeSelector only to the image beside it. Any other
// may be for pods of its own.
func (p *pod) placementOfField(at place) Placement {
	if p == nil {
		return nil
	}
	rest := strings.TrimPrefix(strings.ToLower(string(at.path[p.depth:])), ".")
	if key, _, _ := strings.Cut(rest, "."); key != "image" {
		return nil
	}
	return p.pinned
}

// secured returns s with the keys of a securityContext applied.
func secured(s check.Pod, context *yaml.Node) check.Pod {
	fields := yamltree.FieldsOf(context)
	if id, err := strconv.Atoi(fields.Text("runAsUser")); err == nil {
		s.RunAsUser = &id
	}
	if id, err := strconv.Atoi(fields.Text("runAsGroup")); err == nil {
		s.RunAsGroup = &id
	}
	var groups []int
	for _, group := range append(yamltree.Texts(fields.At("supplementalGroups")), fields.Text("fsGroup")) {
		if id, err := strconv.Atoi(group); err == nil {
			groups = append(groups, id)
		}
	}
	if groups != nil {
		s.Groups = groups
	}
	if value := fields.Text("runAsNonRoot"); value != "" {
		s.RunAsNonRoot = isTrue(value)
	}
	if value := fields.Text("allowPrivilegeEscalation"); value != "" {
		s.NoEscalation = !isTrue(value)
	}
	s.Privileged = isTrue(fields.Text("privileged"))
	s.Add = yamltree.Texts(fields.At("capabilities", "add"))
	s.Drop = yamltree.Texts(fields.At("capabilities", "drop"))
	return s
}

// isTrue reads YAML 1.1, as Kubernetes does.
func isTrue(value string) bool {
	return slices.Contains([]string{"true", "yes", "on", "y"}, strings.ToLower(value))
}

func containerOf(fields yamltree.Fields, p place) *Container {
	c := &Container{
		Name:       clip(fields.Text("name")),
		Command:    yamltree.Texts(fields["command"]),
		Args:       yamltree.Texts(fields["args"]),
		WorkingDir: fields.Text("workingDir"),
	}
	if p.pod != nil {
		c.Pod = p.pod.security
	}
	c.Pod = secured(c.Pod, fields["securitycontext"])
	if script := fields.Text("script"); script != "" && c.Command == nil {
		c.Command = interpreterOf(script)
	}
	for _, item := range yamltree.Items(fields["env"]) {
		variable := yamltree.FieldsOf(item)
		if name := variable.Text("name"); name == "PATH" || name == "LD_LIBRARY_PATH" {
			c.Env = append(c.Env, name+"="+variable.Text("value"))
			c.Variable = c.Variable || variable["valuefrom"] != nil
		}
	}
	for _, item := range yamltree.Items(fields["volumemounts"]) {
		if path := yamltree.FieldsOf(item).Text("mountPath"); path != "" {
			c.Pod.Mounts = append(c.Pod.Mounts, path)
		}
	}
	if p.key == "steps" {
		c.Pod.Mounts = append(c.Pod.Mounts, "/workspace", "/tekton") // Tekton mounts these in every step
	}
	c.Variable = c.Variable || slices.ContainsFunc(c.Env, HasPlaceholder) || HasPlaceholder(c.WorkingDir)
	return c
}

// interpreterOf returns the program to which Tekton gives a step's script.
func interpreterOf(script string) []string {
	line, _, _ := strings.Cut(strings.TrimSpace(script), "\n")
	if interpreter, ok := strings.CutPrefix(line, "#!"); ok {
		return strings.Fields(interpreter)
	}
	return []string{"/bin/sh"}
}
