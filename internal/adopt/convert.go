package adopt

import (
	"context"
	"reflect"
	"slices"

	"github.com/multimage-build/multimage/internal/adopt/dockerfile"
	"github.com/multimage-build/multimage/internal/adopt/dryrun"
	"github.com/multimage-build/multimage/internal/adopt/fact"
	"github.com/multimage-build/multimage/internal/adopt/reader"
	"github.com/multimage-build/multimage/internal/config"
)

// convert reads the Dockerfile for each architecture.
func (p *project) convert(ctx context.Context, m *dryrun.Machine, release reader.Release, r *recipe) error {
	compiled := map[string][]*fact.Program{}
	project := dockerfile.Project{Machine: m, Ignored: p.ignored, Ignores: p.ignores, Programs: release.Programs, InCI: release.InCI}
	project.Compiled = func(ctx context.Context, name string) []*fact.Program {
		name = fact.PlainName(name)
		if _, asked := compiled[name]; !asked {
			compiled[name] = reader.Compiled(ctx, m, name)
		}
		return compiled[name]
	}
	m.Record = dryrun.Record{}
	for _, b := range r.builds {
		result, err := dockerfile.Convert(ctx, project, b)
		if err != nil {
			return err
		}
		r.results, r.notes = append(r.results, result), append(r.notes, result.Notes...)
		for _, doubt := range slices.Concat(b.Doubts, result.Doubts) {
			isSaid := func(other fact.Doubt) bool {
				return other.Key == doubt.Key && (other.At == doubt.At || other.Text == doubt.Text)
			}
			if b == r.builds[0] || !slices.ContainsFunc(r.doubts, isSaid) {
				r.doubts = append(r.doubts, doubt)
			}
		}
	}
	r.described, r.read = release.Described || m.Described, slices.Concat(release.Read, m.Read)
	return r.compareBuilds(ctx, project)
}

// compareBuilds doubts a reference that was taken for one more name of the image, and whose own build gives another.
func (r *recipe) compareBuilds(ctx context.Context, project dockerfile.Project) error {
	compared := slices.Clone(r.builds)
	for _, image := range r.refs {
		b := image.Builds[0]
		i := slices.Index(r.arches(), b.Arch)
		if slices.Contains(compared, b) || i < 0 {
			continue
		}
		compared = append(compared, b)
		result, err := dockerfile.Convert(ctx, project, b)
		if err != nil {
			return err
		}
		if content(result) != content(r.results[i]) {
			r.doubtf(b.At, "binaries", "%s is built with other programs, files or settings; assumed to be as at %s",
				image.Ref, r.builds[i].At)
		}
	}
	return nil
}

// content spells what an image holds, without what only says which release it is.
func content(result *dockerfile.Result) string {
	keys := result.Keys
	held := config.File{Binaries: keys.Binaries, Files: keys.Files, Entrypoint: keys.Entrypoint, User: keys.User}
	held.Build.Tags, held.Build.Env = keys.Build.Tags, keys.Build.Env
	if result.Base == "" {
		held.Base = keys.Base
	}
	return format(encode(reflect.ValueOf(held))) + result.Base
}
