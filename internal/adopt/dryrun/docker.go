package dryrun

import (
	"cmp"
	"context"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/adopt/fact"
	"github.com/multimage-build/multimage/internal/oci/platform"
)

var (
	isBuildSwitch = named("push load pull no-cache q quiet rm force-rm squash compress layers check debug D pull-always no-push cleanup " +
		"tls-verify provenance sbom all-platforms disable-content-trust reproducible cache single-snapshot use-new-run")
	isRunSwitch = named("i t it ti d rm init privileged interactive tty detach read-only q quiet")
	// outputSetting matches one of --output's, which may have commas between quotes.
	outputSetting = regexp.MustCompile(`(?:"[^"]*"|[^,])+`)
	// operatorMetadata matches the builds that hold an operator's manifests, whose Dockerfiles a tool writes.
	operatorMetadata = regexp.MustCompile(`(?i)bundle|catalog|index\.Dockerfile`)
	copyingTool      = regexp.MustCompile(`\b(skopeo|g?crane|regctl|manifest-tool)\b`)
	startsImage      = regexp.MustCompile(`(?im)^\s*FROM\s`)
)

func (c *Call) docker(ctx context.Context) int {
	words := leadingFlags(c.Args[1:], "config context H host l log-level").Words
	for len(words) > 0 && named("buildx image builder container")(words[0]) {
		words = leadingFlags(words[1:], "builder").Words
	}
	if len(words) == 0 {
		return 0
	}
	flags := ParseFlags(words[1:], "t tag f file arch os variant os-version annotation format builder creds authfile digestfile platform")
	switch words[0] {
	case "build", "bud", "build-using-dockerfile":
		c.build(parseFlags(withSeparateValues(words[1:]), func(name string) bool { return !isBuildSwitch(name) }, false))
	case "run":
		return c.runContainer(ctx, parseFlags(words[1:], func(name string) bool { return !isRunSwitch(name) }, true))
	case "tag":
		if len(flags.Words) == 2 {
			c.copyImage(flags.Words[0], flags.Words[1], false)
		}
	case "save":
		c.save(ParseFlags(words[1:], "o output"))
	case "load":
		for _, image := range c.Disk.Files[c.Real(ParseFlags(words[1:], "i input").Last("i", "input"))].Images {
			c.Publish(image)
		}
	case "push":
		c.push(flags)
	case "manifest", "imagetools":
		return c.manifest(flags)
	case "pull": // this release has not been published yet
		return c.Println("manifest for " + words[len(words)-1] + " not found")
	case "login":
		registry := append(ParseFlags(words[1:], "u username p password").Words, "")[0]
		c.Logins = append(c.Logins, fact.Login{Host: HostOf(strings.TrimPrefix(registry, "https://") + "/"), At: c.At})
	case "bake":
		return c.Run(ctx, c.Place, words...)
	case "compose":
		if slices.Contains(words, "push") || slices.Contains(words, "--push") {
			c.Opaquef(c.At, "`%s` is not read", c)
		}
	case "images", "inspect", "info", "version", "create", "ls":
		return c.Println(c.Unknown())
	}
	return 0
}

// withSeparateValues joins the flags that may or may not take the next word to it.
func withSeparateValues(args []string) []string {
	joined := regexp.MustCompile("--(provenance|sbom)\x00([^-.])").ReplaceAllString(strings.Join(args, "\x00"), "--$1=$2")
	return strings.Split(joined, "\x00")
}

func (c *Call) build(flags Flags) {
	words := slices.DeleteFunc(flags.Words, func(word string) bool { return word == "" })
	folder := append(slices.DeleteFunc(slices.Clone(words), fact.IsMarker), ".")[0]
	dir := c.Abs(strings.TrimPrefix(cmp.Or(flags.Last("context"), folder), "dir://"))
	if path.Base(dir) == "-" { // an archive on the input, which is not read
		dir = c.Dir
	}
	b := fact.Build{Context: c.Disk.Real(dir), Target: flags.Last("target"), Args: Env{}, At: c.At}
	b.Labels = Env{}.With(flags.All("label")...)
	for _, arg := range flags.All("build-arg") {
		if name, value, given := strings.Cut(arg, "="); given {
			b.Args[name] = value
		} else if value, set := c.Env[arg]; set {
			b.Args[arg] = value
		}
	}
	b.Dockerfile, b.Doubts = c.readDockerfile(flags.Last("f", "file", "dockerfile"), dir)
	b.Doubts = append(b.Doubts, c.doubtWords(words, "release")...)
	if flags.Has("build-context") {
		b.Doubts = append(b.Doubts, fact.Doubtf(c.At, "base",
			"--build-context is not carried over; assumed that the image needs nothing of it"))
	}
	refs := flags.All("t", "tag", "destination", "manifest")
	output := strings.Join(flags.All("o", "output"), ",")
	settings := Env{}
	for _, setting := range outputSetting.FindAllString(output, -1) {
		settings = settings.With(strings.TrimSpace(strings.ReplaceAll(setting, `"`, "")))
	}
	if refs == nil || settings["push-by-digest"] == "true" {
		refs = append(refs, Split(settings["name"])...)
	}
	if archive := settings["dest"]; archive != "" && refs == nil { // another tool pushes it
		refs = []string{settings["type"] + "-archive:" + archive}
	}
	if unknown, ok := c.Unknowns.In(output); ok && settings["type"] == "" {
		settings["type"] = "registry"
		b.Doubts = append(b.Doubts, fact.Doubtf(c.At, "registry", "the output comes from %s; assumed a push", unknown.What))
	}
	platforms := Split(flags.All("platform", "arch", "custom-platform")...)
	if platforms == nil {
		platforms = Split(c.Env["DOCKER_DEFAULT_PLATFORM"])
	}
	if output != "" && !named("image registry docker oci")(settings["type"]) {
		gaps := c.Gaps // files for other systems are nothing to an image
		c.exports = append(c.exports, c.ForPlatforms(b, platforms)...)
		c.Gaps = gaps
		return
	}
	builds := c.ForPlatforms(b, platforms)
	pushed := flags.Has("push", "destination") || settings["push"] == "true" || settings["type"] == "registry"
	for _, ref := range refs {
		switch image := c.image(ref); {
		case settings["push-by-digest"] == "true":
			c.byDigest = append(c.byDigest, &fact.Image{Ref: ref, Builds: builds})
		case image != nil && ref == flags.Last("manifest"):
			image.Builds = append(image.Builds, builds...)
		default:
			c.Publish(fact.Image{Ref: ref, Builds: builds, Pushed: pushed, Unsupported: len(builds) == 0, At: c.At})
		}
	}
}

// readDockerfile returns the file that -f names. One that the release makes goes
// by the name of the template that it was made from.
func (c *Call) readDockerfile(name, context string) (fact.Dockerfile, []fact.Doubt) {
	full := c.Abs(cmp.Or(name, context+"/Dockerfile"))
	if name == "" && !c.Disk.Exists(full) {
		full = context + "/Containerfile"
	}
	file, _ := c.Disk.Read(full)
	if name == "-" {
		file.Text = c.input()
	}
	template := file.Source
	for _, earlier := range c.Read {
		if file.Source == "" && strings.Contains(strings.ToLower(path.Base(earlier)), "dockerfile") {
			template = path.Join(c.Root, earlier)
		}
	}
	if !startsImage.MatchString(file.Text) && (file.Source == "" || file.Edited) {
		for _, nearby := range []string{template, path.Join(path.Dir(full), "Dockerfile"), c.Abs("Dockerfile")} {
			if original, ok := c.Disk.Read(nearby); ok && startsImage.MatchString(original.Text) {
				return fact.Dockerfile{Name: c.Rel(original.Source), Text: original.Text}, []fact.Doubt{
					fact.Doubtf(c.At, "base", "%s is made in a way that is not read; assumed to be as %s", Brief(path.Base(full)),
						c.Rel(original.Source)),
				}
			}
		}
		return fact.Dockerfile{}, nil
	}
	if template == "" {
		return fact.Dockerfile{Name: c.At.File, Text: file.Text, Implied: true}, nil
	}
	return fact.Dockerfile{Name: c.Rel(template), Text: file.Text}, nil
}

// ForPlatforms returns a build for each platform of Linux, with what the release has made so far.
func (c *Call) ForPlatforms(b fact.Build, platforms []string) (builds []*fact.Build) {
	b.Files, b.Programs, b.Exports = maps.Clone(c.Disk.Files), slices.Clone(c.Programs), slices.Clone(c.exports)
	b.Steps = Steps(c.Foreign)
	if b.Dockerfile.Text == "" {
		if !operatorMetadata.MatchString(strings.Join(c.Args, " ")) {
			c.Opaquef(c.At, "the Dockerfile of `%s` is not in the project", c)
		}
		return nil
	}
	if len(platforms) == 0 || len(platforms) == 1 && named("linux local")(platforms[0]) {
		if arch, err := platform.Parse(cmp.Or(b.Args["TARGETARCH"], b.Args["GOARCH"], b.Args["ARCH"], c.Arch)); err == nil {
			b.Arch = arch.Name
		}
		return []*fact.Build{&b}
	}
	for _, name := range platforms {
		one := b
		arch, err := platform.Parse(strings.TrimSuffix(name, "/"))
		unknown, isUnknown := c.Unknowns.In(name)
		switch {
		case isUnknown:
			one.Doubts = append(slices.Clip(b.Doubts), fact.Doubtf(c.At, "arch", "the platforms come from %s; assumed amd64", unknown.What))
		case err != nil:
			c.Gaps = append(c.Gaps, fact.Doubtf(c.At, "arch", "multimage cannot publish for %s; assumed that it is not needed", name))
			continue
		}
		one.Arch = arch.Name
		builds = append(builds, &one)
	}
	return builds
}

// runContainer follows a command that is given the project's files.
func (c *Call) runContainer(ctx context.Context, flags Flags) int {
	if len(flags.Words) == 0 {
		return 0
	}
	p := Place{Disk: &Disk{Files: c.Disk.Files, machine: c.Machine}, Dir: cmp.Or(flags.Last("w", "workdir"), "/"), At: c.At}
	p.Env = Env{"PATH": "/usr/bin:/bin"}
	for _, volume := range flags.All("v", "volume") {
		parts := strings.Split(volume, ":")
		if len(parts) < 2 || !strings.ContainsAny(parts[0], "/.") {
			continue
		}
		p.Disk.Mount(c.Real(parts[0]), path.Clean(parts[1]))
		if p.Dir == "/" && c.Real(parts[0]) == c.Root { // the image's own WORKDIR is not known
			p.Dir = path.Clean(parts[1])
		}
	}
	for _, variable := range flags.All("e", "env") {
		if value, set := c.Env[variable]; set {
			variable += "=" + value
		}
		p.Env = p.Env.With(variable)
	}
	args := slices.Concat(flags.All("entrypoint"), flags.Words[1:])
	if strings.Contains(flags.Words[0], "goreleaser") && !flags.Has("entrypoint") {
		args = slices.Insert(args, 0, "goreleaser")
	}
	if tool := copyingTool.FindString(flags.Words[0]); tool != "" && !flags.Has("entrypoint") {
		return c.Run(ctx, p, append([]string{tool}, args...)...)
	}
	if len(p.Disk.mounts) == 0 || len(args) == 0 {
		return c.Println(c.Unknown())
	}
	return c.Run(ctx, p, args...)
}
