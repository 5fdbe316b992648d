package reader

import (
	"cmp"
	"context"
	"crypto/md5" //nolint:gosec // ko names repositories by it
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/adopt/dryrun"
	"github.com/multimage-build/multimage/internal/adopt/fact"
	"github.com/multimage-build/multimage/internal/sys/lists"
)

const koBase = "cgr.dev/chainguard/static"

// A koImage is what ko is told about one main package.
type koImage struct {
	main, base, user                             string
	flags, platforms, tags, labels, repositories []string
	bare, baseName, wholePath                    bool // how it is named
	push                                         bool
	layouts                                      []string // the folders that it is written to, from where another tool pushes it
}

// readKo follows a .ko.yaml that nothing is seen to use.
func readKo(ctx context.Context, m *dryrun.Machine) {
	p := m.NewPlace(fact.Origin{File: ".ko.yaml"})
	file := load(m, p, ".ko.yaml")
	if !file.exists() {
		return
	}
	var mains []string
	for _, build := range file.at("builds").items() {
		mains = append(mains, "./"+path.Join(build.at("dir").text(), build.at("main").text()))
	}
	if mains == nil {
		mains = []string{".", "./cmd/..."}
	}
	m.Exec(ctx, p, append([]string{"ko", "build", "--base-import-paths", "--tags=" + m.Tag()}, mains...)...)
	m.Gaps = append(m.Gaps, fact.Doubtf(file.origin(), "name",
		"what runs ko was not found; assumed --base-import-paths, and the git tag as the tag"))
}

var (
	koReference = regexp.MustCompile(`ko://([\w./~-]+)`)
	joinedFlags = regexp.MustCompile(`^-[BLPR]+[ft]?$`)
)

// maxManifests ends a walk through folders that link to each other.
const maxManifests = 5_000

// readManifests returns the text of a file, or of those in a folder and, if asked, below it.
func readManifests(disk *dryrun.Disk, name string, recursive bool) string {
	var text strings.Builder
	names := []string{name}
	for i := 0; i < len(names) && i < maxManifests; i++ {
		file, _ := disk.Read(names[i])
		text.WriteString(file.Text)
		if i > 0 && !recursive {
			continue
		}
		for _, entry := range disk.List(names[i]) {
			names = append(names, path.Join(names[i], entry.Name()))
		}
	}
	return text.String()
}

func ko(ctx context.Context, c *dryrun.Call) int {
	var args []string
	for _, word := range c.Args[1:] {
		if joinedFlags.MatchString(word) {
			args = append(args, lists.Map(strings.Split(word[1:], ""), func(letter string) string { return "-" + letter })...)
		} else {
			args = append(args, word)
		}
	}
	line := dryrun.ParseFlags(args, "t tags platform image-label image-annotation image-user image-refs sbom sbom-dir f filename "+
		"j jobs l selector tarball oci-layout-path ldflags")
	if len(line.Words) == 0 || !slices.Contains([]string{"build", "publish", "resolve", "apply", "create"}, line.Words[0]) {
		return 0
	}
	words := line.Words[1:]
	for _, name := range line.All("f", "filename") {
		var manifests string
		if name == "-" {
			manifests = strings.Join(c.Lines(nil), "\n")
		}
		if fact.Marker.MatchString(manifests) {
			c.Opaquef(c.At, "what ko is given on its input is not read")
		}
		manifests += readManifests(c.Disk, c.Abs(name), line.Has("R", "recursive"))
		for _, match := range koReference.FindAllStringSubmatch(manifests, -1) {
			words = append(words, match[1])
		}
	}
	if len(words) == 0 && !line.Has("f", "filename") {
		words = []string{"."}
	}
	name := cmp.Or(c.Env["KO_CONFIG_PATH"], ".")
	if c.Disk.IsDir(c.Abs(name)) {
		name = path.Join(name, ".ko.yaml")
	}
	file := load(c.Machine, c.Place, name)
	before := len(c.Images)
	for _, word := range words {
		for _, main := range c.MainPackages(c.Place, strings.TrimPrefix(word, "ko://")) {
			buildWithKo(ctx, c, file, line, path.Join(c.Root, main))
		}
	}
	if len(words) == 1 && !line.Has("f", "filename") && len(c.Images) > before {
		return c.Println(c.Images[before].Ref + "@sha256:" + c.Unknown())
	}
	return c.Println(c.Unknown())
}

func buildWithKo(ctx context.Context, c *dryrun.Call, file node, line dryrun.Flags, dir string) {
	var build node
	for _, entry := range file.at("builds").items() {
		named := c.Real(path.Join(entry.at("dir").text(), entry.at("main").text()))
		if named == dir || path.Dir(named) == dir && path.Ext(named) == ".go" {
			build = entry
		}
	}
	t := newTemplates(c).withEnv(build.at("env").or(file.at("defaultEnv")))
	image := koImage{
		main: dir, base: cmp.Or(c.Env["KO_DEFAULTBASEIMAGE"], file.at("defaultBaseImage").text()), user: line.Last("image-user"),
		flags:     t.each(build.at("flags").or(file.at("defaultFlags"))),
		platforms: dryrun.Split(cmp.Or(strings.Join(line.All("platform"), ","), c.Env["KO_DEFAULTPLATFORMS"])),
		tags:      dryrun.Split(line.All("t", "tags")...), labels: line.All("image-label"),
		bare: line.Has("bare"), baseName: line.Has("B", "base-import-paths"), wholePath: line.Has("P", "preserve-import-paths"),
		push: line.Last("push") != "false" && !line.Has("L", "local"), layouts: line.All("oci-layout-path", "tarball"),
	}
	for _, override := range file.at("baseImageOverrides").pairs() {
		if strings.EqualFold(override.name, dryrun.ImportPath(dir)) {
			image.base = override.text()
		}
	}
	if len(image.platforms) == 0 {
		image.platforms = file.at("defaultPlatforms").texts()
	}
	linker := line.All("ldflags")
	if linker == nil {
		linker = t.each(build.at("ldflags").or(file.at("defaultLdflags")))
	}
	image.flags = append(image.flags, flags("ldflags", strings.Join(linker, " "))...)
	p := c.Place
	p.Env = t.env
	image.publish(ctx, c, p)
}

// publish records the image, with a Dockerfile that gives the paths that ko does.
func (k koImage) publish(ctx context.Context, c *dryrun.Call, p dryrun.Place) {
	mains := c.MainPackages(p, k.main)
	if len(mains) != 1 {
		return
	}
	dir := path.Join(c.Root, mains[0])
	importPath := dryrun.ImportPath(dir)
	name := path.Base(importPath)
	output := c.Root + "/.ko/" + name
	p.Env = dryrun.Env{"CGO_ENABLED": "0"}.With(p.Env.List()...).With("GOOS=linux", "GOARCH=")
	c.Run(ctx, p, slices.Concat([]string{"go", "build", "-o", output}, k.flags, []string{dir})...)

	text := fmt.Sprintf("FROM %s\nCOPY .ko/%s /ko-app/%[2]s\n", strings.TrimSuffix(cmp.Or(k.base, koBase), ":latest"), name)
	if c.Disk.IsDir(dir + "/kodata") {
		text += fmt.Sprintf("COPY --chmod=0555 %s /var/run/ko\n", path.Join(mains[0], "kodata"))
	}
	if k.user != "" {
		text += "USER " + k.user + "\n"
	}
	text += fmt.Sprintf("ENV KO_DATA_PATH=/var/run/ko PATH=$PATH:/ko-app\nENTRYPOINT [\"/ko-app/%s\"]\n", name)
	b := fact.Build{Dockerfile: fact.Dockerfile{Name: p.At.File, Text: text, Implied: true}, Context: c.Root, At: p.At}
	b.Labels = dryrun.Env{}.With(k.labels...)
	if slices.Contains(k.platforms, "all") {
		k.platforms = []string{"amd64", "arm64"}
		b.Doubts = append(b.Doubts, fact.Doubtf(p.At, "arch", "ko builds for every platform that the base has; assumed amd64 and arm64"))
	}
	if len(k.platforms) == 0 {
		k.platforms = []string{cmp.Or(c.Env["GOARCH"], "amd64")}
	}
	builds := c.ForPlatforms(b, k.platforms)
	if k.tags == nil {
		k.tags = []string{"latest"}
	}
	if k.repositories == nil || p.Env["KO_DOCKER_REPO"] != "" {
		k.repositories = []string{p.Env["KO_DOCKER_REPO"]}
	}
	for _, repository := range k.repositories {
		switch {
		case k.wholePath:
			repository += "/" + importPath
		case k.baseName:
			repository += "/" + name
		case !k.bare:
			repository += fmt.Sprintf("/%s-%x", name, md5.Sum([]byte(importPath))) //nolint:gosec // as above
		}
		for _, ref := range append(references([]string{strings.ToLower(repository)}, k.tags), k.layouts...) {
			c.Publish(fact.Image{Ref: ref, Builds: builds, Pushed: k.push && !slices.Contains(k.layouts, ref), At: p.At})
		}
	}
}

// kustomize prints the files that a build starts from, which is enough to find ko's references.
func kustomize(_ context.Context, c *dryrun.Call) int {
	if !c.Is(path.Base(c.Args[0]), "build") {
		return 0
	}
	names := []string{c.Abs(append(dryrun.ParseFlags(c.Args[2:], "o output load-restrictor").Words, ".")[0])}
	for i := 0; i < len(names); i++ {
		name := names[i]
		if c.Disk.IsDir(name) {
			name += "/kustomization.yaml"
			var list node
			if file, _ := c.Disk.Read(name); !fact.Marker.MatchString(file.Text) { // else the marker is printed
				list = load(c.Machine, c.Place, name)
			}
			for _, resource := range slices.Concat(list.at("resources").texts(), list.at("bases").texts()) {
				if full := path.Join(names[i], resource); !slices.Contains(names, full) {
					names = append(names, full)
				}
			}
		}
		file, found := c.Disk.Read(name)
		if !found {
			file.Text = c.Unknown()
		}
		c.Println(file.Text)
	}
	return 0
}
