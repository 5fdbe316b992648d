package reader

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/adopt/dryrun"
)

// drone follows Drone's and Woodpecker's pipelines.
func (p *pipeline) drone(ctx context.Context) {
	event, ref := "push", "refs/heads/"+p.Branch
	if p.tag != "" {
		event, ref = "tag", "refs/tags/"+p.tag
	}
	allows := func(filter node, name string) bool {
		included := filter.at("include").or(filter)
		return (included.pairs() != nil || !included.exists() || matchesFilter(included, name)) &&
			!matchesFilter(filter.at("exclude"), name)
	}
	holds := func(when node) bool {
		return !when.exists() || slices.ContainsFunc(when.items(), func(one node) bool {
			return allows(one.at("event"), event) && allows(one.at("ref"), ref) && (p.tag != "" || allows(one.at("branch"), p.Branch))
		})
	}
	for _, document := range loadAll(p.Machine, p.place, p.place.At.File) {
		if !holds(document.at("trigger").or(document.at("when"))) || cmp.Or(document.at("platform", "os").text(), "linux") != "linux" {
			continue
		}
		list := document.at("steps").or(document.at("pipeline"))
		steps := list.items()
		for _, named := range list.pairs() {
			steps = append(steps, named.node)
		}
		for _, step := range slices.DeleteFunc(steps, func(step node) bool { return !holds(step.at("when")) }) {
			place := p.withVariables(ctx, p.withVariables(ctx, p.place, document.at("environment")), step.at("environment"))
			place.Arch, place.At = document.at("platform", "arch").text(), step.origin()
			p.droneStep(ctx, place, step)
		}
	}
}

var dockerPlugin = regexp.MustCompile(`(plugins/|plugin-|drone-)(docker|buildx|docker-buildx|kaniko)(:|$)`)

func (p *pipeline) droneStep(ctx context.Context, place dryrun.Place, step node) {
	image := step.at("image").text()
	switch {
	case step.at("commands").exists():
		p.runLines(ctx, place, step.at("commands"))
	case dockerPlugin.MatchString(image):
		settings := dryrun.Env{}
		for _, setting := range step.at("settings").or(step).pairs() {
			var texts []string
			for _, item := range setting.items() {
				if item.pairs() == nil || item.at("from_secret").exists() {
					texts = append(texts, p.expand(ctx, place, item))
					continue
				}
				for _, entry := range item.pairs() {
					texts = append(texts, entry.name+"="+p.expand(ctx, place, entry.node))
				}
			}
			settings[setting.name] = strings.Join(texts, ",")
		}
		followKnown(ctx, p.Machine, place, "plugins/docker", settings)
	case publishing.MatchString(image) && !aboutOthers.MatchString(image) || strings.Contains(image, "manifest"):
		p.Opaquef(place.At, "the plugin %s is not read", image)
	}
}
