package dryrun

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/adopt/fact"
)

var (
	assignment  = regexp.MustCompile(`^[A-Za-z_]\w*=`)
	shellScript = regexp.MustCompile(`^#!.*\b(ba|da|z|k|a)?sh\b`)
	// A tool is often kept with its version, as in bin/ko-v0.17.1.
	toolVersion = regexp.MustCompile(`[-_@]v?\d[\w.-]*$`)
	// capabilities matches what setcap is given for a program that starts with them.
	capabilities = regexp.MustCompile(`^([\w,]+)(?:=\+|[=+])i?(?:ei?p|pi?e?)i?$`)

	isSilent = named("true : sleep rmdir sync chown chgrp tar gzip zip unzip apk apt apt-get yum dnf microdnf update-ca-certificates")
)

// Run answers another command as a part of this one.
func (c *Call) Run(ctx context.Context, p Place, args ...string) int {
	if len(args) == 0 {
		return 0
	}
	inner := &Call{Command: Command{p, args}, Machine: c.Machine, input: c.input, captured: c.captured, depth: c.depth}
	status := inner.answer(ctx)
	c.output.WriteString(inner.output.String())
	return status
}

// Shell follows a line of shell code as a part of this command.
func (c *Call) Shell(ctx context.Context, p Place, line string) { c.shell(ctx, p, script{text: line}) }

// Capture follows a line of shell code for what it prints.
func (c *Call) Capture(ctx context.Context, p Place, line string) string {
	inner := &Call{Command: Command{Place: p}, Machine: c.Machine, input: c.input, captured: true, depth: c.depth}
	inner.Shell(ctx, p, line)
	return inner.output.String()
}

func (c *Call) answer(ctx context.Context) int {
	c.depth++
	if c.depth > maxDepth {
		c.calls = maxCalls
		c.Gapf(c.At, "%s calls itself without end; assumed that it does nothing to the image", c)
		return 1
	}
	c.Commands = append(c.Commands, c.Command)
	name := toolVersion.ReplaceAllString(path.Base(c.Args[0]), "")
	if file, ok := c.findScript(); ok {
		return c.runScript(ctx, file, c.Args)
	}
	if tool := c.Tools[name]; tool != nil {
		return tool(ctx, c)
	}
	if filter := filters[name]; filter != nil {
		return filter(c)
	}
	switch name {
	case "sh", "bash", "dash", "ash", "zsh":
		return c.startShell(ctx)
	case "env", "sudo", "time", "nice", "nohup", "retry":
		return c.wrap(ctx, leadingFlags(c.Args[1:], "u").Words)
	case "devbox", "mise", "nix", "flox", "hermit":
		if i := slices.IndexFunc(c.Args, named("-- -c --command")); i > 0 { // it only provides the tools
			return c.wrap(ctx, c.Args[i+1:])
		}
	case "timeout":
		return c.wrap(ctx, c.Args[min(2, len(c.Args)):])
	case "xargs":
		return c.xargs(ctx)
	case "make", "gmake":
		return c.make(ctx)
	case "go", "xx-go":
		return c.goCommand(ctx)
	case "gox":
		return c.gox(ctx)
	case "gotestsum":
		c.Tests = append(c.Tests, c.Args[slices.Index(c.Args, "--")+1:])
		return 0
	case "go-licenses":
		return c.saveLicenses()
	case "git":
		return c.git(ctx)
	case "docker", "podman", "buildah", "nerdctl", "docker-buildx", "buildx", "buildx-entrypoint":
		return c.docker(ctx)
	case "manifest-tool", "crane", "gcrane", "skopeo", "regctl", "executor":
		return c.registryTool(name)
	case "cosign", "oras":
		if len(c.Args) > 1 && named("copy cp tag")(c.Args[1]) {
			return c.registryTool(name)
		}
	case "gcloud":
		return c.gcloud(ctx)
	case "cp", "mv", "rm", "install", "ln", "mkdir", "touch", "chmod", "setcap":
		return c.editFiles(ctx, name)
	}
	return c.describeMachine(ctx, name)
}

// findScript returns the project's shell script that the command names.
func (c *Call) findScript() (fact.File, bool) {
	candidates := []string{c.Abs(c.Args[0])}
	if !strings.Contains(c.Args[0], "/") {
		candidates = []string{"/usr/local/bin/" + c.Args[0], "/usr/bin/" + c.Args[0]}
	}
	for _, name := range candidates {
		if file, ok := c.Disk.Read(name); ok && (shellScript.MatchString(file.Text) || path.Ext(name) == ".sh") {
			return file, true
		}
	}
	return fact.File{}, false
}

func (c *Call) runScript(ctx context.Context, file fact.File, args []string) int {
	p := c.Place
	if file.Source != "" {
		p.At = fact.Origin{File: c.Rel(file.Source), Line: 1}
	}
	return c.shell(ctx, p, script{text: file.Text, args: args, numbered: file.Source != ""})
}

func (c *Call) startShell(ctx context.Context) int {
	flags := leadingFlags(c.Args[1:], "o eo euo exo euxo")
	switch {
	case len(flags.Words) == 0:
		return c.shell(ctx, c.Place, script{text: c.input()})
	case slices.ContainsFunc(flags.List, func(f Flag) bool { return len(f.Name) < 6 && strings.Contains(f.Name, "c") }):
		return c.shell(ctx, c.Place, script{text: flags.Words[0], args: flags.Words[1:]})
	}
	if file, ok := c.Disk.Read(c.Abs(flags.Words[0])); ok {
		return c.runScript(ctx, file, flags.Words)
	}
	return c.foreign(ctx)
}

// wrap answers a command such as env, which starts another.
func (c *Call) wrap(ctx context.Context, words []string) int {
	p := c.Place
	for ; len(words) > 0 && assignment.MatchString(words[0]); words = words[1:] {
		p.Env = p.Env.With(words[0])
	}
	return c.Run(ctx, p, words...)
}

func (c *Call) xargs(ctx context.Context) int {
	flags := leadingFlags(c.Args[1:], "I n P L d")
	input := c.input()
	placeholder := flags.Last("I")
	if slices.Contains(c.Args, "-I{}") {
		placeholder = "{}"
	}
	switch {
	case len(flags.Words) == 0:
		return c.Println(strings.Join(strings.Fields(input), " "))
	case placeholder == "" && flags.Last("n") != "1" && !flags.Has("n1"):
		return c.Run(ctx, c.Place, append(flags.Words, strings.Fields(input)...)...)
	case placeholder == "":
		placeholder = "{}"
		flags.Words = append(flags.Words, placeholder)
	}
	for item := range strings.FieldsSeq(input) {
		c.Run(ctx, c.Place, strings.Split(strings.ReplaceAll(strings.Join(flags.Words, "\x00"), placeholder, item), "\x00")...)
	}
	return 0
}
