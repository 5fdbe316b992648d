package dockerfile

import (
	"cmp"
	"encoding/json"
	"fmt"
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

var (
	parserDirective = regexp.MustCompile(`(?i)^#\s*(syntax|escape|check)\s*=`)
	inStatic        = regexp.MustCompile(`^(/etc/ssl/certs(/ca-certificates\.crt)?|/usr/share/zoneinfo|/tmp)$`)
	numberedStage   = regexp.MustCompile(`(--from=|[=,]from=)(\d+)\b`)
)

// readBase sets the base key, and accounts for every stage.
func (c *converter) readBase() {
	lineage := c.final.lineage()
	needed := map[*stage]bool{}
	c.dropped = c.compilingSteps()
	for s := range c.inBase {
		c.need(s, needed)
	}
	switch {
	case c.static:
		c.file.Base = &config.BaseKeys[config.Text]{Ref: config.Text{Value: config.BaseStatic}}
		c.file.User.Value = cmp.Or(c.file.User.Value, "0") // as on scratch
	case len(c.inBase) > 0:
		c.writeBase(lineage, needed)
	default:
		c.referToBase(lineage[0])
	}
	for _, s := range c.stages {
		switch {
		case !needed[s] && s != lineage[0]:
		case c.project.InCI && fact.Transient.MatchString(s.image): // a person's own registry may last
			c.doubtf(s.from, "base", "the base is built on %s, which only the old release makes; assumed that it is still made", s.image)
		case strings.Contains(s.image, fact.Version):
			c.doubtf(s.from, "base", "the base is built on %s, of the same release; assumed that this is published first", s.image)
		}
		if needed[s] && c.replaced[s] && slices.ContainsFunc(s.steps, func(s *step) bool { return compilesGo(s) && !c.dropped[s] }) {
			c.notef(s.from, "the base copies other files from this stage, so the engine compiles in it too. Take the compiling "+
				"out of the base")
		}
	}
}

func compilesGo(s *step) bool { return slices.ContainsFunc(s.commands, compiles) }

func compiles(c dryrun.Command) bool {
	return c.Is("go", "build") || c.Is("go", "install") || c.Is("xx-go", "build")
}

// staticWillDo reports whether the image is scratch, and needs an engine only to
// copy certificates, time zones and /tmp to their usual places.
func (c *converter) staticWillDo(steps []*step, copies map[*step]copying) bool {
	return c.final.lineage()[0].image == config.BaseScratch && !slices.ContainsFunc(steps, func(s *step) bool {
		cp, isCopy := asCopy(s.Command)
		if !isCopy || !copies[s].needsEngine {
			return s.isRun()
		}
		return cp.From == "" || !inStatic.MatchString(below(s.dir, cp.DestPath)) ||
			slices.ContainsFunc(cp.SourcePaths, func(name string) bool { return !inStatic.MatchString(below("/", name)) })
	})
}

func (c *converter) referToBase(first *stage) {
	if _, err := oci.ParseRef(first.image); err != nil || len(first.from.unknown) > 0 || fact.Marker.MatchString(first.image) {
		c.doubtf(first.from, "base", "nothing says which image `%s` means; assumed static", dryrun.Brief(first.from.code))
		return
	}
	if first.image == config.BaseStatic { // Docker Hub's, not ours
		first.image = "docker.io/library/static"
	}
	c.file.Base = &config.BaseKeys[config.Text]{Ref: config.Text{Value: first.image}}
}

// need marks the stages that s copies or mounts from, and theirs in turn.
func (c *converter) need(s *step, needed map[*stage]bool) {
	var names []string
	switch command := s.Command.(type) {
	case *instructions.CopyCommand:
		names = []string{command.From}
	case *instructions.RunCommand:
		for _, mount := range instructions.GetMounts(command) {
			names = append(names, mount.From)
		}
	}
	for _, name := range names {
		for _, source := range c.source(name).lineage() {
			if !needed[source] {
				needed[source] = true
				for _, s := range source.steps {
					if !c.dropped[s] {
						c.need(s, needed)
					}
				}
			}
		}
	}
}

// writeBase makes a Dockerfile of the steps that an engine must run, as they
// were written and with their comments.
func (c *converter) writeBase(lineage []*stage, needed map[*stage]bool) {
	var b strings.Builder
	for _, line := range c.lines {
		if !parserDirective.MatchString(line) {
			break
		}
		b.WriteString(line + "\n")
	}
	fmt.Fprintf(&b, "# The steps of %s that need a container engine. image.yaml adds the rest.\n", c.name)
	kept := slices.Clone(c.globals)
	for _, s := range c.globals {
		b.WriteString(c.text(s))
	}
	for i, stage := range c.stages {
		if !needed[stage] && !slices.Contains(lineage, stage) {
			continue
		}
		from := c.text(stage.from)
		if stage.name == "" && stage != c.final { // its number may change
			from = fmt.Sprintf("%s AS stage%d\n", strings.TrimSpace(from), i)
		}
		b.WriteString("\n" + from)
		for _, s := range stage.steps {
			sources, inBase := c.inBase[s]
			if !inBase && !needed[stage] || c.dropped[s] {
				continue
			}
			text := c.text(s)
			if !needed[stage] && len(sources) < len(s.written)-1 {
				text = c.copyOf(s, sources)
			}
			for _, name := range slices.Compact(slices.Sorted(slices.Values(s.standIns))) {
				fmt.Fprintf(&b, "# A stand-in for the next step. The binary replaces it.\nRUN mkdir -p %q && touch %q\n", path.Dir(name),
					name)
			}
			b.WriteString(c.nameStages(text))
			kept = append(kept, s)
		}
	}
	c.base = b.String()
	c.file.Base = &config.BaseKeys[config.Text]{Context: config.Text{Value: c.baseContext(kept)}, Args: c.baseArgs(kept)}
}

// baseContext returns the build's context, and doubts what only the old release put there.
func (c *converter) baseContext(steps []*step) string {
	for _, s := range steps {
		cp, isCopy := asCopy(s.Command)
		if !isCopy || cp.From != "" || fetchesOrUnpacks(s) {
			continue
		}
		for i, source := range cp.SourcePaths {
			kept, inFinal := c.inBase[s]
			name := path.Join(c.build.Context, below("/", source))
			isOptional := !inFinal && strings.HasSuffix(name, "*") || path.Base(name) == "go.sum"
			if (!inFinal || slices.Contains(kept, i)) && c.machine.NewDisk(nil).Glob(name) == nil && !isOptional {
				c.doubtf(s, "base", "the base copies %s, which is not in the project; assumed that it is made before mage runs",
					c.machine.Rel(name))
			}
		}
	}
	if !c.machine.NewDisk(nil).IsDir(c.build.Context) {
		return "."
	}
	return c.machine.Rel(c.build.Context)
}

// baseArgs returns the build's arguments that the base uses. A needless version would defeat the cache.
func (c *converter) baseArgs(steps []*step) (args config.TextMap) {
	for _, s := range steps {
		command, ok := s.Command.(*instructions.ArgCommand)
		if !ok {
			continue
		}
		for _, arg := range command.Args {
			value, given := c.build.Args[arg.Key]
			isUsed := regexp.MustCompile(`\$\{?` + regexp.QuoteMeta(arg.Key) + `\b`).MatchString(c.base)
			if given && (isUsed || !strings.Contains(value, fact.Major) && !strings.Contains(value, fact.Commit[:7]) &&
				slices.ContainsFunc(steps, compilesGo)) {
				args = with(args, arg.Key, value)
			}
		}
	}
	return args
}

// text returns an instruction's lines, and the comment above them.
func (d *dockerfile) text(s *step) string {
	first := s.first - 1
	for first > 0 && strings.HasPrefix(d.lines[first-1], "#") && !parserDirective.MatchString(d.lines[first-1]) {
		first--
	}
	return strings.Join(d.lines[first:min(s.last, len(d.lines))], "\n") + "\n"
}

// copyOf returns a COPY with only some of its sources.
func (d *dockerfile) copyOf(s *step, sources []int) string {
	words := strings.Fields(s.code)
	end := 1
	for strings.HasPrefix(words[end], "--") {
		end++
	}
	var paths []string
	for _, i := range sources {
		paths = append(paths, s.written[i])
	}
	list, _ := json.Marshal(append(paths, strings.TrimSuffix(s.written[len(s.written)-1], "/")+"/"))
	return fmt.Sprintf("%s %s\n", strings.Join(words[:end], " "), list)
}

// nameStages replaces the numbers of stages with their names.
func (d *dockerfile) nameStages(text string) string {
	return numberedStage.ReplaceAllStringFunc(text, func(flag string) string {
		match := numberedStage.FindStringSubmatch(flag)
		switch s := d.source(match[2]); {
		case s == nil:
			return flag
		case s.name != "":
			return match[1] + s.name
		}
		return match[1] + "stage" + match[2]
	})
}
