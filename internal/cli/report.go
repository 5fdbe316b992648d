package cli

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/console"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/project"
)

// printResult writes a target's result: the document with -json, else the lines.
func printResult[T any](c *Call, document T, lines []string) error {
	if Value(c.JSON) {
		return console.WriteJSON(os.Stdout, document)
	}
	return c.Lines(lines...)
}

// Lines writes results to standard output.
func (c *Call) Lines(lines ...string) error { return console.WriteLines(os.Stdout, lines...) }

// A judgement is the report of verify, diff, inspect or audit.
type judgement interface {
	comparable
	Lines() []string
}

// printReport prints a report whatever it says. err then decides the exit code.
func printReport[J judgement](c *Call, report J, err error) error {
	var none J
	if report == none {
		return err
	}
	return cmp.Or(printResult(c, report, report.Lines()), err)
}

// report shows the result of a target that builds or publishes.
func (c *Call) report(result *project.Result, err error) error {
	if err != nil {
		return err
	}
	var lines []string
	for _, img := range result.Images {
		for _, tag := range img.Tags {
			if tag.Action != project.Kept {
				lines = append(lines, tag.Reference+"@"+tag.Digest)
			}
		}
		switch {
		case len(img.Tags) > 0:
		case img.Layout != "":
			lines = append(lines, fmt.Sprintf("oci:%s:%s@%s", img.Layout, img.Tag, img.Digest))
		default:
			for _, p := range img.Platforms {
				lines = append(lines, p.Binaries...)
			}
		}
	}
	rows := summary(result)
	c.Console.Summary(rows)
	if err := printResult(c, result, lines); err != nil {
		return err
	}
	return c.tellGitHub(result, rows)
}

func summary(result *project.Result) [][]string {
	rows := [][]string{{"IMAGE", "ARCH", "DIGEST", "SIZE", "TIME"}}
	for _, img := range result.Images {
		name := img.Name + ":" + img.Tag
		for _, p := range img.Platforms {
			size := "-"
			if p.Size > 0 {
				size = console.Size(p.Size)
			}
			took := console.Seconds(time.Duration(p.Seconds * float64(time.Second)))
			rows = append(rows, []string{name, p.Arch, digestCell(p.Digest), size, took})
		}
		if img.Digest != "" {
			rows = append(rows, []string{name, "index", digestCell(img.Digest), "", ""})
		}
	}
	return rows
}

func digestCell(digest string) string {
	hash, err := v1.NewHash(digest)
	if err != nil {
		return "-"
	}
	return oci.Short(hash)
}

func (c *Call) reportValidation(valid []project.Validation, err error) error {
	if err != nil {
		return err
	}
	var lines []string
	for _, v := range valid {
		lines = append(lines, fmt.Sprintf("%s %s is git tag %s at %s", v.Name, v.Version, v.GitTag, v.Commit))
	}
	return printResult(c, struct {
		Images []project.Validation `json:"images"`
	}{valid}, lines)
}

func (c *Call) reportPins(pins []project.Pin, err error) error {
	if err != nil {
		return err
	}
	var lines []string
	for _, pin := range pins {
		state := "unchanged"
		if pin.Changed {
			state = "pinned"
		}
		lines = append(lines, fmt.Sprintf("%s:%d: %s %s", pin.File, pin.Line, state, pin.Base))
	}
	return printResult(c, struct {
		Bases []project.Pin `json:"bases"`
	}{pins}, lines)
}

func (c *Call) reportPlan(plan *project.Plan, err error) error {
	if plan == nil {
		return err
	}
	lines := append([]string{"project"}, settingLines(plan.Settings)...)
	for _, login := range plan.Logins {
		lines = append(lines, "  login for "+login.Registry+": "+login.Source)
	}
	for _, img := range plan.Images {
		var rows [][]string
		for _, tag := range img.Tags {
			rows = append(rows, []string{"  " + tag.Reference, tag.State, tag.Outlook})
		}
		for _, file := range img.Downloads {
			rows = append(rows, []string{"  " + file.Path, "download", file.OS + "/" + file.Arch})
		}
		lines = slices.Concat(lines, []string{"", "image " + img.Name}, settingLines(img.Settings))
		if len(rows) > 0 {
			lines = slices.Concat(lines, []string{""}, console.Table(rows))
		}
	}
	return cmp.Or(printResult(c, plan, lines), err)
}

func settingLines(settings []project.Setting) []string {
	var rows [][]string
	for _, s := range settings {
		rows = append(rows, []string{"  " + s.Name, s.Value, "(" + s.Origin + ")"})
	}
	return console.Table(rows)
}

func (c *Call) reportLoading(result *project.Loading, err error) error {
	if err != nil {
		return err
	}
	var lines []string
	rows := [][]string{{"IMAGE", "ARCH", "DIGEST", "INTO"}}
	for _, img := range result.Images {
		lines = append(lines, img.Reference)
		rows = append(rows, []string{img.Reference, img.Arch, digestCell(img.Digest), result.Into})
	}
	c.Console.Summary(rows)
	return printResult(c, result, lines)
}

func (c *Call) reportDist(result *project.Distribution, err error) error {
	if err != nil {
		return err
	}
	var lines []string
	rows := [][]string{{"BINARY", "SYSTEM", "DIGEST", "SIZE"}}
	for _, f := range result.Files {
		lines = append(lines, f.Path)
		rows = append(rows, []string{f.Binary, f.OS + "/" + f.Arch, digestCell("sha256:" + f.SHA256), console.Size(f.Size)})
	}
	c.Console.Summary(rows)
	return printResult(c, result, append(lines, result.Checksums))
}

// reportRendering prints the manifests byte for byte.
func (c *Call) reportRendering(result *project.Rendering, err error) error {
	if err != nil {
		return err
	}
	_, err = os.Stdout.Write(result.Manifests)
	return err
}
