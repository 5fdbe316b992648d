package main

import (
	"context"
	"os"
	"os/exec"
	"slices"

	"github.com/multimage-build/multimage/internal/adopt"
	"github.com/multimage-build/multimage/internal/cli"
	"github.com/multimage-build/multimage/internal/cli/manual"
	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/fault"
)

var initCommand = ownCommand{
	cli.Command{Name: "init", Flags: []string{"from"}, Run: initProject},
	`Init writes the magefiles, and an image.yaml for each image that the project publishes.

It reads Dockerfiles, Makefiles, scripts, and the files of CI systems, GoReleaser, ko,
promu, Bake and Task, and runs none of them. What it cannot establish goes into
review, which holds publishing back.

The magefiles are a module of their own, so the project's go.mod does not change.
No file is replaced.
`,
	[]manual.Param{{Name: "from", Type: "*string", Comment: "a checkout of multimage to import, in place of this program's release"}},
}

func initProject(ctx context.Context, c *cli.Call) error {
	library, err := chooseLibrary(cli.Value(c.From))
	if err != nil {
		return err
	}
	root, err := os.Getwd()
	if err != nil {
		return err
	}
	host, err := config.LoadHost(c.Env)
	if err != nil {
		return err
	}
	report, err := adopt.Init(ctx, host, root, library)
	if err != nil {
		return err
	}
	var lines []string
	for _, file := range report.Files {
		lines = append(lines, file.Verb+" "+file.Name)
	}
	if err := c.Lines(lines...); err != nil {
		return err
	}
	for _, note := range report.Notes {
		c.Console.Notef("%s", note)
	}
	for _, item := range report.Review {
		c.Console.Notef("to review in %s", item)
	}
	if _, err := exec.LookPath("mage"); err != nil {
		report.Next = slices.Insert(report.Next, len(report.Next)-1, "go -C magefiles install github.com/magefile/mage")
	}
	lines = []string{"Next:"}
	for _, command := range slices.Concat(report.Next, report.Diffs) {
		lines = append(lines, "  "+command)
	}
	return c.Lines(lines...)
}

func chooseLibrary(checkout string) (adopt.Library, error) {
	if checkout != "" {
		return adopt.Checkout(checkout)
	}
	if release := releasedAs(); release != "" {
		return adopt.Release(release), nil
	}
	return adopt.Library{}, fault.Usage.Errorf("this multimage is a development build, so it has no version for the magefiles to require").
		Hintf("name its checkout: multimage init -from=DIR")
}
