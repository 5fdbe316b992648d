package cli

import (
	"context"

	"github.com/multimage-build/multimage/internal/console"
	"github.com/multimage-build/multimage/internal/release"
)

var deliverCommands = []Command{
	{"load", "", []string{"into", "image", "json"}, onImages(load)},
	{"dist", "", buildFlags, onProject(dist)},
}

func load(ctx context.Context, c *Call, run *release.Run) error {
	result, err := run.Load(ctx, Value(c.Into))
	if err != nil {
		return err
	}
	var lines []string
	rows := [][]string{{"IMAGE", "ARCH", "DIGEST", "INTO"}}
	for _, img := range result.Images {
		lines, rows = append(lines, img.Reference), append(rows, []string{img.Reference, img.Arch, short(img.Digest), result.Into})
	}
	c.Console.Summary(rows)
	return Print(c, result, lines)
}

func dist(ctx context.Context, c *Call, run *release.Run) error {
	result, err := run.Dist(ctx)
	if err != nil {
		return err
	}
	var lines []string
	rows := [][]string{{"BINARY", "SYSTEM", "DIGEST", "SIZE"}}
	for _, f := range result.Files {
		lines, rows = append(lines, f.Path), append(rows, []string{f.Binary, f.OS + "/" + f.Arch, short("sha256:" + f.SHA256), console.Size(f.Size)})
	}
	c.Console.Summary(rows)
	return Print(c, result, append(lines, result.Checksums))
}
