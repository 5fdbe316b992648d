package dockerfile

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"

	"github.com/multimage-build/multimage/internal/adopt/dryrun"
	"github.com/multimage-build/multimage/internal/adopt/fact"
	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/oci"
)

// carry puts an instruction other than COPY in the keys.
func (c *converter) carry(s *step) {
	f := &c.file
	switch command := s.Command.(type) {
	case *instructions.ArgCommand, *instructions.ShellCommand: // they act through other instructions
	case *instructions.EnvCommand:
		for _, pair := range command.Env {
			f.Env = with(f.Env, pair.Key, pair.Value)
		}
	case *instructions.LabelCommand:
		for _, pair := range command.Labels {
			f.Labels = with(f.Labels, pair.Key, pair.Value)
		}
	case *instructions.MaintainerCommand:
		f.Labels = with(f.Labels, oci.KeyPrefix+"authors", command.Maintainer)
		c.notef(s, "this becomes the label %sauthors", oci.KeyPrefix)
	case *instructions.UserCommand:
		f.User.Value = command.User
	case *instructions.WorkdirCommand:
		f.Workdir.Value, c.workdirs = below(s.dir, command.Path), append(c.workdirs, s)
		c.checkRelative(s, command.Path)
	case *instructions.ExposeCommand:
		f.Ports = append(f.Ports, Texts(command.Ports)...)
	case *instructions.VolumeCommand:
		f.Volumes = append(f.Volumes, Texts(command.Volumes)...)
	case *instructions.StopSignalCommand:
		f.StopSignal.Value = command.Signal
	case *instructions.EntrypointCommand:
		f.Entrypoint = c.startLine(s)
		if !c.cmdInStageOf(s) {
			f.Cmd = nil
		}
	case *instructions.CmdCommand:
		f.Cmd = c.startLine(s)
	case *instructions.HealthCheckCommand:
		c.notef(s, "not carried over: OCI images have no health check. Use a probe where the image is deployed")
	default:
		c.doubtf(s, "base", "image.yaml has nothing like `%s`; left out", dryrun.Brief(s.code))
	}
}

// substitution matches what image.yaml replaces.
var substitution = regexp.MustCompile(`\$\{(` + config.Substitutions + `)\}`)

func commandLine(s *step) instructions.ShellDependantCmdLine {
	switch command := s.Command.(type) {
	case *instructions.EntrypointCommand:
		return command.ShellDependantCmdLine
	case *instructions.CmdCommand:
		return command.ShellDependantCmdLine
	}
	return instructions.ShellDependantCmdLine{}
}

func (c *converter) startLine(s *step) []config.Text {
	line := commandLine(s)
	words := line.CmdLine
	if name := substitution.FindString(strings.Join(words, " ")); name != "" {
		c.doubtf(s, strings.ToLower(s.Name()), "image.yaml replaces %s when it builds; if the container's variable is meant, "+
			"drop the braces", name)
	}
	if line.PrependShell {
		words = append(slices.Clone(c.shell), strings.Join(words, " "))
	}
	return Texts(words)
}

// cmdInStageOf reports whether the stage of an ENTRYPOINT has a CMD. One that
// comes from an earlier stage is cleared.
func (c *converter) cmdInStageOf(entrypoint *step) bool {
	return slices.ContainsFunc(c.stages, func(s *stage) bool {
		return slices.Contains(s.steps, entrypoint) &&
			slices.ContainsFunc(s.steps, func(s *step) bool { return strings.EqualFold(s.Name(), "cmd") })
	})
}

// explainDefaults tells the user where image.yaml means more, or less, than the
// instructions that it was made from.
func (c *converter) explainDefaults() {
	f, base := &c.file, c.final.lineage()[0].image
	switch {
	case len(f.Binaries) == 0:
		c.doubtMissedProgram()
	case f.Entrypoint != nil || f.Cmd != nil || len(f.Binaries) > 1:
	case plainBase.MatchString(base) || goBase.MatchString(base): // it has no entrypoint, so a user's command replaces this
		f.Cmd = Texts([]string{f.Binaries[0].Path.Value})
		c.notef(c.final.from, "there is no ENTRYPOINT or CMD, so cmd starts %s", f.Cmd[0].Value)
	default:
		c.doubtf(c.final.from, "entrypoint", "there is no ENTRYPOINT or CMD; assumed %s, and not what the base starts",
			f.Binaries[0].Path.Value)
	}
	paths := []string{f.Workdir.Value}
	for _, b := range f.Binaries {
		paths = append(paths, b.Path.Value)
	}
	for _, file := range f.Files {
		paths = append(paths, file.To.Value)
	}
	c.doubtLostEntrypoint(paths[1:])
	for _, s := range c.workdirs {
		dir := below(s.dir, s.Command.(*instructions.WorkdirCommand).Path)
		if dir != "/" && !slices.ContainsFunc(paths, func(name string) bool { return strings.HasPrefix(name+"/", dir+"/") }) {
			f.Files = append(f.Files, config.FileKeys[config.Text]{To: config.Text{Value: dir}})
		}
	}
}

var hasNoPrograms = regexp.MustCompile(`^scratch$|distroless/(static|base)[\w-]*(:(latest|nonroot))?(@|$)|chainguard/static`)

// doubtLostEntrypoint doubts an entrypoint that neither the base nor any of the image's paths can hold.
func (c *converter) doubtLostEntrypoint(paths []string) {
	if len(c.file.Entrypoint) == 0 || len(c.inBase) > 0 || !hasNoPrograms.MatchString(c.final.lineage()[0].image) {
		return
	}
	program := c.file.Entrypoint[0].Value
	holdsIt := func(name string) bool {
		_, inside := dryrun.Below(name, program)
		return inside
	}
	if path.IsAbs(program) && !slices.ContainsFunc(paths, holdsIt) {
		c.doubtf(c.final.from, "entrypoint", "nothing is seen to put %s in the image", program)
	}
}

// doubtMissedProgram doubts an image with no binaries that starts a file named as one of the project's programs.
func (c *converter) doubtMissedProgram() {
	isSaid := func(doubt fact.Doubt) bool { return doubt.Key == "binaries" }
	for _, word := range slices.Concat(c.file.Entrypoint, c.file.Cmd) {
		name := path.Base(word.Value)
		if c.mainCalled(name) != "" && len(c.inBase) > 0 && !slices.ContainsFunc(c.doubts, isSaid) {
			c.doubtf(c.final.from, "binaries", "the image starts %s, and is not seen to get it from this source; left to the base", name)
		}
	}
}
