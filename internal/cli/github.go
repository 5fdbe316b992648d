package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/multimage-build/multimage/internal/release"
)

// tellGitHub gives a GitHub Actions step its outputs and its summary. Names,
// tags and digests hold nothing that either format would read as syntax.
func (c *Call) tellGitHub(result *release.Result, rows [][]string) error {
	if result.Images[0].Platforms[0].Digest == "" {
		return nil
	}
	document, err := json.Marshal(result)
	if err != nil {
		return err
	}
	var outputs, table strings.Builder
	fmt.Fprintf(&outputs, "result=%s\n", document)
	for _, img := range result.Images {
		name := strings.ReplaceAll(img.Name, ".", "_") // an expression cannot name an output with a dot
		for _, p := range img.Platforms {
			fmt.Fprintf(&outputs, "%s-%s-digest=%s\n", name, p.Arch, p.Digest)
		}
		prefixes := []string{name + "-"}
		if len(result.Images) == 1 {
			prefixes = append(prefixes, "")
		}
		for _, prefix := range prefixes {
			if img.Digest != "" {
				fmt.Fprintf(&outputs, "%sdigest=%s\n", prefix, img.Digest)
			}
			if img.Reference != "" {
				fmt.Fprintf(&outputs, "%sreference=%s@%s\n", prefix, img.Reference, img.Digest)
			}
		}
	}
	fmt.Fprintf(&table, "### multimage %s\n\n", c.Target)
	for i, row := range rows {
		if fmt.Fprintf(&table, "| %s |\n", strings.ReplaceAll(strings.Join(row, " | "), "_", `\_`)); i == 0 {
			fmt.Fprintln(&table, strings.Repeat("|---", len(row))+"|")
		}
	}
	return errors.Join(appendTo(c.Host.GitHubOutput, outputs.String()), appendTo(c.Host.GitHubSummary, table.String()+"\n"))
}

func appendTo(path, text string) error {
	if path == "" {
		return nil
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, f.Close())
}
