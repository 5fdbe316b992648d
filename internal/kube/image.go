package kube

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/multimage-build/multimage/internal/text/yamltree"
)

// An imageField is the key by which a mapping as a whole names an image.
type imageField struct {
	key     string
	mention Mention
}

// imageIn returns nil unless the mapping is a container, an image volume, or an
// image with its tag apart.
func imageIn(fields yamltree.Fields, p place) *imageField {
	if found := joinedImage(fields, p); found != nil {
		return found
	}
	if isContainer(fields, p) {
		image := clip(fields.Text("image"))
		m := Mention{Image: image, Doubt: containerDoubt(image, p), Container: containerOf(fields, p), Placement: p.pod.placement()}
		return &imageField{"image", m}
	}
	if image := clip(fields.Text("reference")); p.key == "image" && image != "" {
		m := Mention{Image: image, Doubt: containerDoubt(image, p), Role: RoleVolume, Placement: p.pod.placement()}
		return &imageField{"reference", m}
	}
	return nil
}

var (
	containerLists = []string{"containers", "initcontainers", "ephemeralcontainers"}
	// stepKeys hold containers in Tekton and Argo, and in many an operator's resource.
	stepKeys = []string{"steps", "sidecars", "steptemplate", "container", "script", "extracontainers", "sidecarcontainers"}
)

// isContainer is false for one with no image: a patch, or one that an operator completes.
func isContainer(fields yamltree.Fields, p place) bool {
	if slices.Contains(containerLists, p.key) && !p.custom {
		return fields["image"] != nil
	}
	if !yamltree.Is(fields["image"], yaml.ScalarNode) {
		return false
	}
	isStepAction := p.key == "spec" && p.workload.Kind == "StepAction"
	return slices.Contains(containerLists, p.key) || (isStepAction || slices.Contains(stepKeys, p.key)) && fields.Text("image") != ""
}

// containerDoubt is empty for whatever Kubernetes would be given as it is, even
// if that is no reference, since such a pod does not start.
func containerDoubt(image string, p place) string {
	switch {
	case image == "auto":
		return "Istio replaces it when the pod is made"
	case !p.custom:
		return ""
	case HasPlaceholder(image):
		return doubtPlaceholder
	case image == "":
		return "it is left for an operator to fill in"
	}
	return ""
}

// joinedImage reads an image whose registry, repository, tag and digest are
// values of their own, as charts, operators and kustomizations write them.
func joinedImage(fields yamltree.Fields, p place) *imageField {
	key := firstKey(fields, "newname", "image", "imagename", "repository", "repo", "name")
	if key == "" || slices.Contains(containerLists, p.key) && !p.custom {
		return nil
	}
	tagKey := firstKey(fields, "newtag", "tag", "imagetag", "version")
	written := clip(fields.Text(key))
	inImage := namesImage(p.name)
	if !inImage && key == "name" {
		return nil
	}
	image := join(fields, key, tagKey)
	s := shapeOf(image)
	joined := image != written
	m := Mention{Image: image, Role: RoleSetting, Placement: p.pod.placementOfField(p.below(key))}
	m.inParts = joined || !s.tagged && !strings.HasPrefix(image, KoPrefix)
	switch {
	case !joined && (!inImage || namesImage(key)):
		return nil // one value, which is read as any other
	case !inImage && !namesImage(key):
		if !s.tagged || tagKey == "version" && !s.hosted {
			return nil
		}
		m.Doubt = doubtUnnamed
	case !s.valid && !HasPlaceholder(image):
		return nil
	case joined && tagKey == "version" && !inImage:
		m.Doubt = "its tag is a guess from the version beside it"
	case joined && s.tagged && !s.hosted:
		m.Doubt = "it has no registry, which may be set elsewhere"
	default:
		m.Doubt = settingDoubt(p.name, image)
	}
	return &imageField{key, m}
}

// join adds to the name under key whatever it lacks of the values beside it.
func join(fields yamltree.Fields, key, tagKey string) string {
	image := clip(fields.Text(key))
	s := shapeOf(image)
	registryKey := firstKey(fields, "registry", "imageregistry", "hub")
	if registryKey == "" && namesImage(key) {
		registryKey = firstKey(fields, "repository", "repo")
	}
	if registryKey != "" && !s.hosted {
		image = strings.TrimSuffix(clip(fields.Text(registryKey)), "/") + "/" + image
	}
	if s.tagged {
		return image
	}
	tag := clip(fields.Text(tagKey))
	switch {
	case strings.HasPrefix(tag, "sha256:"):
		return image + "@" + tag
	case tagKey != "":
		image += ":" + tag
	}
	if digestKey := firstKey(fields, "digest", "sha"); digestKey != "" {
		image += "@sha256:" + strings.TrimPrefix(clip(fields.Text(digestKey)), "sha256:")
	}
	return image
}

var pipelineKinds = []string{
	"Task", "ClusterTask", "TaskRun", "Pipeline", "PipelineRun", "StepAction", "TriggerTemplate", "TriggerBinding",
	"Workflow", "WorkflowTemplate", "ClusterWorkflowTemplate", "CronWorkflow",
}

// mayBeOutput reports whether a setting may name what is pushed, and not what is pulled.
func mayBeOutput(p place) bool {
	words := wordsOf(string(p.path[max(0, len(p.path)-maxWordLength):]) + " " + p.name)
	isOutput := func(word string) bool { return word == "output" || word == "destination" || word == "dest" }
	return slices.Contains(pipelineKinds, p.workload.Kind) || slices.ContainsFunc(words, isOutput)
}

// firstKey returns the first of keys that has text, or "".
func firstKey(fields yamltree.Fields, keys ...string) string {
	for _, key := range keys {
		if yamltree.Text(fields[key]) != "" {
			return key
		}
	}
	return ""
}
