package dryrun

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/adopt/fact"
)

var (
	// mentionsPublishing matches the text of a program that may push an image.
	mentionsPublishing = regexp.MustCompile(`(?i)(docker|podman|buildah|crane|skopeo)\W+((image|manifest)\W+)?(push|copy)\b|--push\b|` +
		`\bbuildx\b|\bko\W+(build|publish|resolve)|\.publish\(|(oci|container)_push|semantic-release-docker|\bbuildImage\b`)

	// ruleFiles holds, for each program that follows rules which are not read, the files that it takes them from.
	ruleFiles = map[string]string{
		"mage": "mage*.go Mage*.go magefiles/*.go magefiles/*/*.go", "just": "justfile Justfile .justfile *.just", "earthly": "Earthfile",
		"inv": "tasks.py tasks/*.py", "invoke": "tasks.py tasks/*.py", "mise": "mise.toml .mise.toml .mise/*.toml", "rake": "Rakefile",
		"nix": "*.nix", "semantic-release": ".releaserc* release.config.*", "npx": ".releaserc* release.config.*",
	}
	// publishesImages lists the programs whose purpose that is.
	publishesImages = named("apko dagger pack skaffold werf kaniko buildctl earthly depot")
	// releaseCommand captures a command in the settings of semantic-release.
	releaseCommand = regexp.MustCompile(`(?:publish|success)Cmd["']?: *"((?:\\.|[^"\\])*)"`)
	nextRelease    = regexp.MustCompile(`\$\{\w+\.[\w.]+\}`)
	// startsWorkflow matches a command that starts another workflow, which may publish.
	startsWorkflow = regexp.MustCompile(`(?i)^gh workflow run \S*(docker|image|container)|/(\S*releases?|\S*images?)/dispatches\b`)
	// usesImages lists the common programs that are given references, and publish no image under them.
	usesImages    = named("k3d kind minikube kubectl helm opm operator-sdk trivy grype syft")
	variableName  = regexp.MustCompile(`^[A-Z][A-Z_]+$`)
	asksToPublish = regexp.MustCompile(`(?i)push|publish|release|deploy|image|docker|container|\bci\b|\ball\b`)
)

// foreign answers a command of which nothing is known. If it may publish an image, it is recorded as unread.
func (c *Call) foreign(ctx context.Context) int {
	if c.Disk.Files[c.Real(c.Args[0])].Program != nil {
		return c.Println(c.Unknown())
	}
	if variableName.MatchString(c.Args[0]) { // $(NAME), which was meant for make
		return 127
	}
	if c.asksForLatestRelease() {
		return c.Println(c.latestRelease())
	}
	if !c.captured {
		c.Foreign = append(c.Foreign, c.Command)
		c.noteRewrites()
	}
	name := path.Base(c.Args[0])
	isAsked := asksToPublish.MatchString(strings.Join(c.Args, " "))
	code := c.ownCode()
	switch {
	case slices.Contains(c.Args, "--push") && ParseFlags(c.Args, "").Has("t", "tag", "platform"),
		publishesImages(name) && len(c.Args) > 1 && !c.captured,
		strings.HasPrefix(name, "bazel") && isAsked,
		startsWorkflow.MatchString(strings.Join(c.Args, " ")),
		!c.captured && !usesImages(name) && slices.ContainsFunc(c.Args[1:], c.namesNewTag):
		c.Opaquef(c.At, "`%s` is not read", c)
	case ruleFiles[name] != "" && !isAsked:
	case slices.Contains(c.Args, "semantic-release") && releaseCommand.MatchString(code) && !strings.Contains(code, "-docker"):
		known := strings.NewReplacer(`\"`, `"`, "${nextRelease.version}", fact.Version, "${nextRelease.gitTag}", c.Tag())
		for _, match := range releaseCommand.FindAllStringSubmatch(code, -1) {
			c.Shell(ctx, c.Place, nextRelease.ReplaceAllString(known.Replace(match[1]), c.Unknown()))
		}
		return 0
	case mentionsPublishing.MatchString(code):
		c.Unread(c.At, "`"+c.String()+"`", code)
	case strings.Contains(strings.ToLower(code), "goreleaser") && slices.ContainsFunc(c.Args[1:], isRelease.MatchString):
		return c.Run(ctx, c.Place, "goreleaser", "release")
	}
	return c.Println(c.Unknown())
}

// addsToProgram matches a command that puts files, or another loader, into a compiled program.
var addsToProgram = regexp.MustCompile(`(?i)stuff|append|embed|inject|patch|objcopy`)

// noteRewrites tells each program that the command is given that it may be changed.
func (c *Call) noteRewrites() {
	for _, word := range c.Args[1:] {
		program := c.Disk.Files[c.Real(word[strings.LastIndex(word, "=")+1:])].Program
		if program != nil && addsToProgram.MatchString(path.Base(c.Args[0])+" "+c.Args[1]) {
			program.Rewrites = append(program.Rewrites, Steps([]Command{c.Command})...)
		}
	}
}

var isRelease = regexp.MustCompile(`^(ci.)?(release|publish)$`)

// asksForLatestRelease reports whether a command asks GitHub for the project's newest release, which is the one that is followed.
func (c *Call) asksForLatestRelease() bool {
	line := strings.ToLower(strings.Join(c.Args, " "))
	return strings.Contains(line, strings.ToLower(c.Slug)+"/releases/latest") && c.Slug != "" && !strings.Contains(line, "/download") ||
		c.Is("gh", "release") && strings.Contains(line, ".tagname") && !strings.Contains(line, "[1")
}

func (c *Call) latestRelease() string {
	if c.Is("gh") && ParseFlags(c.Args, "").Has("q", "jq") {
		return c.Tag()
	}
	return fmt.Sprintf("{\n  \"tag_name\": %q\n}", c.Tag())
}

// Unread records code in a language that is not followed, if it may publish an image.
func (m *Machine) Unread(at fact.Origin, what, code string) {
	if mentionsPublishing.MatchString(code) {
		m.Opaquef(at, "%s is not read", what)
	}
}

// ownCode returns the text of the project's files that a command runs.
func (c *Call) ownCode() string {
	patterns := strings.Fields(ruleFiles[path.Base(c.Args[0])])
	switch words := leadingFlags(c.Args[1:], "C").Words; {
	case strings.Contains(c.Args[0], "/"):
		if file, _ := c.Disk.Read(c.Abs(c.Args[0])); strings.HasPrefix(file.Text, "#!") {
			return file.Text
		}
	case len(words) == 0:
	case c.Is("go") && len(words) > 1:
		run := leadingFlags(words[1:], GoFlags)
		folder := path.Join(run.Last("C"), append(run.Words, ".")[0])
		patterns = append(patterns, folder, folder+"/*.go")
	case named("python python3 node ruby perl pwsh deno")(c.Args[0]):
		patterns = append(patterns, words[0])
	}
	var code strings.Builder
	for _, pattern := range patterns {
		for _, name := range c.Disk.Glob(c.Abs(pattern)) {
			file, _ := c.Disk.Read(name)
			code.WriteString(file.Text)
		}
	}
	return code.String()
}

// CopyOf returns the command that copies a folder which the dry run does not have. from is a real path.
func CopyOf(p Place, from, to string) Command {
	return Command{p, []string{"cp", strings.TrimSuffix(from, "/*"), p.Real(to)}}
}

var forFrontEnd = regexp.MustCompile(`^(VITE|REACT_APP|NEXT_PUBLIC|VUE_APP|PUBLIC)_`)

// Steps returns commands as facts.
func Steps(commands []Command) (steps []fact.Step) {
	for _, c := range commands {
		dir := c.Real(".")
		if manifest := c.Real("package.json"); c.Disk.machine.InRepository(manifest) { // it may have been copied alone
			dir = path.Dir(manifest)
		}
		env := slices.DeleteFunc(c.Env.List(), func(pair string) bool { return !forFrontEnd.MatchString(pair) })
		steps = append(steps, fact.Step{Args: c.Args, Dir: dir, Env: env, At: c.At})
	}
	return steps
}
