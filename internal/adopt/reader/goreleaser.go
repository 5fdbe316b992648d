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

var goreleaserNames = []string{
	".config/goreleaser.yml", ".config/goreleaser.yaml", ".goreleaser.yml", ".goreleaser.yaml", "goreleaser.yml", "goreleaser.yaml",
}

// readGoReleaser follows a GoReleaser file that no CI system is seen to use.
func readGoReleaser(ctx context.Context, m *dryrun.Machine) {
	for _, name := range find(m, append(goreleaserNames, "*goreleaser*.y*ml", "*/*goreleaser*.y*ml", "*/*/*goreleaser*.y*ml")...) {
		if !strings.Contains(name, "/workflows/") && !strings.HasPrefix(name, "vendor/") && len(m.Images) == 0 {
			m.Exec(ctx, m.NewPlace(fact.Origin{File: name}), "goreleaser", "release", "--config", name)
		}
	}
}

// A releaser is one run of GoReleaser.
type releaser struct {
	templates
	file     node
	builds   []node
	binaries []binary
	publish  bool
}

// A binary is what one entry of builds gives for one architecture.
type binary struct{ id, name, arch, path string }

func goreleaser(ctx context.Context, c *dryrun.Call) int {
	flags := dryrun.ParseFlags(c.Args[1:], "f config skip timeout p parallelism release-notes release-header release-footer id o output")
	verb := append(flags.Words, "release")[0]
	if verb != "release" && verb != "build" {
		return 0
	}
	r := releaser{templates: newTemplates(c)}
	for _, name := range append(flags.All("f", "config"), goreleaserNames...) {
		if !r.file.exists() {
			r.file = load(c.Machine, c.Place, name)
		}
	}
	skipped := strings.Join(flags.All("skip"), ",")
	r.publish = verb == "release" && !flags.Has("snapshot", "skip-publish") && !strings.Contains(skipped, "publish")
	r.include()
	name := cmp.Or(r.file.at("project_name").text(), r.file.at("release", "github", "name").text(), path.Base(cmp.Or(c.Slug, c.Root)))
	variables := map[string]string(dryrun.Env{}.With(r.pairs(r.file.at("variables"))...))
	r.templates = r.with("ProjectName", name).with("Var", variables).withEnv(r.file.at("env"))
	if dir := r.file.at("monorepo", "dir"); dir.exists() {
		c.Gapf(dir.origin(), "monorepo.dir is not read; assumed that paths start where GoReleaser does")
	}
	r.runHooks(ctx, r.file.at("before", "hooks"))
	r.builds = r.file.at("builds").or(r.file.at("build")).items()
	if r.builds == nil {
		r.builds = []node{{file: cmp.Or(r.file.file, c.At.File)}}
	}
	for _, build := range r.builds {
		if ids := dryrun.Split(flags.All("id")...); len(ids) == 0 || slices.Contains(ids, r.idOf(build)) {
			r.compile(ctx, build)
		}
	}
	if verb == "release" && !strings.Contains(skipped, "docker") {
		r.buildImages(ctx)
	}
	if verb == "release" && !slices.Contains(dryrun.Split(skipped), "ko") {
		for _, entry := range r.file.at("kos").items() {
			r.ko(ctx, entry)
		}
	}
	if r.publish {
		r.runHooks(ctx, r.file.at("publishers"))
		r.runHooks(ctx, r.file.at("after", "hooks"))
	}
	return 0
}

// runHooks follows a list of commands, each alone or with a folder and variables of its own.
func (t templates) runHooks(ctx context.Context, hooks node) {
	for _, hook := range hooks.items() {
		own := t.withEnv(hook.at("env"))
		p := own.placeAt(hook)
		p.Dir = p.Abs(own.fill(hook.at("dir")))
		t.call.Shell(ctx, p, own.fill(hook.at("cmd").or(hook)))
	}
}

// include adds the files that the configuration includes.
func (r *releaser) include() {
	c := r.call
	for _, entry := range r.file.at("includes").items() {
		included := load(c.Machine, c.Place, entry.at("from_file", "path").text())
		if !included.exists() {
			c.Opaquef(r.file.at("includes").origin(), "what GoReleaser includes from outside the project is not read")
			continue
		}
		r.file = r.file.over(included)
	}
}

func (t templates) placeAt(n node) dryrun.Place {
	p := t.call.Place
	p.At, p.Env = n.origin(), t.env
	return p
}

func (r *releaser) idOf(build node) string {
	return cmp.Or(build.at("id").text(), r.fill(scalar("{{.ProjectName}}", build)))
}

const defaultLinkerFlags = "-s -w -X main.version={{.Version}} -X main.commit={{.Commit}} -X main.date={{.Date}} -X main.builtBy=goreleaser"

// targets returns an entry's architectures of Linux, each with its level or "".
func targets(build node) (list [][2]string) {
	if named := build.at("targets"); named.exists() && !strings.Contains(named.text()+strings.Join(named.texts(), ""), "first_class") {
		for _, target := range named.texts() {
			if parts := append(strings.Split(target, "_"), "", ""); parts[0] == "linux" {
				list = append(list, [2]string{parts[1], parts[2]})
			}
		}
		return list
	}
	if !slices.Contains(build.at("goos").texts("linux"), "linux") {
		return nil
	}
	for _, arch := range build.at("goarch").texts("386", "amd64", "arm64") {
		levels := map[string][]string{"arm": build.at("goarm").texts("6"), "amd64": build.at("goamd64").texts("v1")}[arch]
		for _, level := range append(levels, "")[:max(len(levels), 1)] {
			if !slices.ContainsFunc(build.at("ignore").items(), func(rule node) bool { return selects(rule, arch, level) }) {
				list = append(list, [2]string{arch, level})
			}
		}
	}
	return list
}

// selects reports whether an entry of ignore or overrides is about an architecture.
func selects(rule node, arch, level string) bool {
	return cmp.Or(rule.at("goos").text(), "linux") == "linux" && cmp.Or(rule.at("goarch").text(), arch) == arch &&
		cmp.Or(rule.at("goarm").text(), rule.at("goamd64").text(), level) == level
}

func (r *releaser) compile(ctx context.Context, build node) {
	if r.fill(build.at("skip")) == "true" || cmp.Or(build.at("builder").text(), "go") != "go" {
		return
	}
	for _, target := range targets(build) {
		arch, level := target[0], target[1]
		setting := func(key string) node {
			for _, rule := range build.at("overrides").items() {
				if selects(rule, arch, level) && rule.at(key).exists() {
					return rule.at(key)
				}
			}
			return build.at(key)
		}
		t := r.with("Arch", arch).with("Arm", strings.TrimPrefix(level, "v1")).with("Amd64",
			level).withEnv(build.at("env")).withEnv(setting("env"))
		t.env = t.env.With("GOOS=linux", "GOARCH="+arch, "GO"+strings.ToUpper(arch)+"="+level)
		b := binary{id: r.idOf(build), name: t.each(build.at("binary"), "{{.ProjectName}}")[0], arch: dryrun.ArchOf(arch, level, level)}
		b.path = r.call.Abs(path.Join("dist", strings.TrimSuffix(b.id+"_linux_"+arch+"_"+r.levelInPath(arch, level), "_"), b.name))
		if r.fill(build.at("no_unique_dist_dir").or(r.file.at("no_unique_dist_dir"))) == "true" {
			b.path = r.call.Abs(path.Join("dist", b.name))
		}
		t = t.with("Binary", b.name)
		p := t.placeAt(setting("ldflags").or(build))
		p.Dir = p.Abs(cmp.Or(build.at("dir").text(), "."))
		main := t.each(build.at("main"), ".")[0]
		args := []string{"go", "build", "-o", b.path, "-ldflags=" + strings.Join(t.each(setting("ldflags"), defaultLinkerFlags), " ")}
		args = slices.Concat(args, flags("tags", strings.Join(t.each(setting("tags")), ",")),
			flags("gcflags", t.each(setting("gcflags"))...),
			flags("asmflags", t.each(setting("asmflags"))...), flags("buildmode", setting("buildmode").text()), t.each(setting("flags")))
		t.runHooks(ctx, build.at("hooks", "pre"))
		r.call.Run(ctx, p, append(args, main)...)
		t.with("Path", b.path).with("Name", b.name).followPostHooks(ctx, build, b)
		r.binaries = append(r.binaries, b)
	}
}

// followPostHooks notes what the hooks may do to a binary. A make among them would compile it again here, which is undone.
func (t templates) followPostHooks(ctx context.Context, build node, b binary) {
	disk := t.call.Disk
	compiled := disk.Files[disk.Real(b.path)]
	t.runHooks(ctx, build.at("hooks", "post"))
	if after := disk.Files[disk.Real(b.path)].Program; after != nil && compiled.Program != nil {
		compiled.Program.Rewrites = after.Rewrites
		disk.Write(b.path, compiled)
	}
}

// defaultLevels holds what the folders in dist end in, since version 2.
var defaultLevels = map[string]string{"386": "sse2", "arm64": "v8.0", "ppc64": "power8", "ppc64le": "power8", "riscv64": "rva20u64"}

func (r *releaser) levelInPath(arch, level string) string {
	if r.file.at("version").text() == "2" {
		return cmp.Or(level, defaultLevels[arch])
	}
	return level
}
