package reader

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/adopt/dryrun"
	"github.com/multimage-build/multimage/internal/adopt/fact"
)

// contextOf returns a place whose folder stands for an image's context, which has only the extra files and the binaries.
func (r *releaser) contextOf(entry node) dryrun.Place {
	p := r.placeAt(entry)
	p.Disk = p.Disk.Clone()
	for _, b := range r.binaries {
		delete(p.Disk.Files, p.Disk.Real(b.path))
	}
	kept := append([]string{"*"}, r.each(entry.at("extra_files"))...)
	if slices.ContainsFunc(kept, func(name string) bool { return path.Clean(name) == "." }) {
		kept = nil
	}
	p.Disk.Write(p.Abs(".dockerignore"), fact.File{Text: strings.Join(kept, "\n!")})
	return p
}

// place puts the binaries of an architecture where a Dockerfile finds them.
func (r *releaser) place(p dryrun.Place, entry node, arch, dir string) {
	ids := entry.at("ids").or(entry.at("builds")).texts()
	if !slices.ContainsFunc(r.binaries, func(b binary) bool { return b.arch == arch }) && arch == "amd64" {
		arch = dryrun.ArchOf(arch, "", r.builds[0].at("goamd64").texts("v1")[0])
	}
	for _, b := range r.binaries {
		if b.arch == arch && (ids == nil || slices.Contains(ids, b.id)) {
			file := r.call.Disk.Files[p.Disk.Real(b.path)]
			p.Disk.Write(path.Join(p.Dir, dir, b.name), file)
			p.Disk.Write(path.Join(p.Dir, dir, path.Base(b.name)), file)
		}
	}
}

func (r *releaser) pushes(entry node) bool {
	return r.publish && r.fill(entry.at("skip_push")) != "true" && r.fill(entry.at("disable")) != "true"
}

func (r *releaser) buildImages(ctx context.Context) {
	build := func(p dryrun.Place, entry node, args []string) {
		if r.pushes(entry) {
			args = append(args, "--push")
		}
		dockerfile := r.each(entry.at("dockerfile"), "Dockerfile")
		r.call.Run(ctx, p, slices.Concat([]string{"docker", "build"}, flags("file", dockerfile...), args, []string{"."})...)
	}
	for _, entry := range r.file.at("dockers").items() {
		p := r.contextOf(entry)
		p.Arch = dryrun.ArchOf(entry.at("goarch").texts("amd64")[0], entry.at("goarm").texts("6")[0], entry.at("goamd64").text())
		r.place(p, entry, p.Arch, ".")
		args := slices.Concat(r.each(entry.at("build_flag_templates")), flags("tag", r.each(entry.at("image_templates"))...))
		if cmp.Or(entry.at("goos").text(), "linux") == "linux" {
			build(p, entry, args)
		}
	}
	for _, entry := range r.file.at("dockers_v2").items() {
		p := r.contextOf(entry)
		platforms := r.each(entry.at("platforms"), "linux/amd64", "linux/arm64")
		for _, name := range platforms {
			parts := append(strings.Split(name, "/"), "", "")
			r.place(p, entry, dryrun.ArchOf(parts[1], cmp.Or(strings.TrimPrefix(parts[2], "v"), "7"), parts[2]), name)
		}
		refs := references(r.each(entry.at("images")), r.each(entry.at("tags"), "{{.Tag}}"))
		build(p, entry, slices.Concat(flags("platform", platforms...), flags("tag", refs...), r.each(entry.at("flags")),
			flags("build-arg", r.pairs(entry.at("build_args"))...), flags("label", r.pairs(entry.at("labels"))...)))
	}
	for _, entry := range r.file.at("docker_manifests").items() {
		if name := r.fill(entry.at("name_template")); name != "" && r.pushes(entry) {
			r.call.Run(ctx, r.placeAt(entry), append([]string{"docker", "imagetools", "create", "-t", name},
				r.each(entry.at("image_templates"))...)...)
		}
	}
}

func references(repositories, tags []string) (refs []string) {
	for _, repository := range repositories {
		for _, tag := range tags {
			refs = append(refs, repository+":"+tag)
		}
	}
	return refs
}

// ko follows an entry of kos, which takes what it lacks from an entry of builds.
func (r *releaser) ko(ctx context.Context, entry node) {
	build := r.builds[0]
	for _, other := range r.builds {
		if r.idOf(other) == cmp.Or(entry.at("build").text(), entry.at("id").text()) {
			build = other
		}
	}
	setting := func(key string) node { return entry.at(key).or(build.at(key)) }
	t := r.withEnv(setting("env"))
	p := t.placeAt(entry)
	p.Dir = p.Abs(cmp.Or(entry.at("working_dir").text(), build.at("dir").text(), "."))
	image := koImage{
		main: t.each(setting("main"), ".")[0], base: t.fill(entry.at("base_image")), user: entry.at("user").text(), push: r.pushes(entry),
		platforms: t.each(entry.at("platforms")), tags: t.each(entry.at("tags")), labels: t.pairs(entry.at("labels")),
		repositories: t.each(entry.at("repositories").or(entry.at("repository"))),
		flags:        append(t.each(setting("flags")), "-ldflags="+strings.Join(t.each(setting("ldflags"), defaultLinkerFlags), " ")),
		bare:         entry.at("bare").text() == "true", baseName: entry.at("base_import_paths").text() == "true",
		wholePath: entry.at("preserve_import_paths").text() == "true",
	}
	image.publish(ctx, r.call, p)
}
