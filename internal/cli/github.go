package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/project"
)

// tellGitHub gives a GitHub Actions step its outputs and its summary. Names,
// references and digests hold no line break, which would end an output.
func (c *Call) tellGitHub(result *project.Result, rows [][]string) error {
	if result.Images[0].Platforms[0].Digest == "" {
		return nil
	}
	document, err := json.Marshal(result)
	if err != nil {
		return err
	}
	var outputs strings.Builder
	tags := [][]string{{"TAG", "DIGEST", "ACTION"}}
	fmt.Fprintf(&outputs, "result=%s\n", document)
	for _, img := range result.Images {
		var prefixes []string
		for _, name := range outputNames(img, result.Images) {
			prefixes = append(prefixes, name+"-")
			for _, p := range img.Platforms {
				fmt.Fprintf(&outputs, "%s-%s-digest=%s\n", name, p.Arch, p.Digest)
			}
		}
		for _, tag := range img.Tags {
			tags = append(tags, []string{tag.Reference, tag.Digest, string(tag.Action)})
		}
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
	summary := "### multimage " + c.Target + "\n\n" + markdown(rows)
	if len(tags) > 1 {
		summary += markdown(tags)
	}
	err = errors.Join(appendTo(c.Env.Get("GITHUB_OUTPUT"), outputs.String()), appendTo(c.Env.Get("GITHUB_STEP_SUMMARY"), summary))
	if err != nil {
		return fault.Failed.Errorf("%s is done, but its result did not reach GitHub Actions: %w", c.Target, err).
			Hintf("GITHUB_OUTPUT and GITHUB_STEP_SUMMARY must name files that can be written; in a container, mount them or unset them")
	}
	return nil
}

// outputNames returns an image's folder, and its published name if that means no other image.
func outputNames(img project.ImageResult, all []project.ImageResult) []string {
	legal := strings.NewReplacer(".", "_", "/", "_") // an expression cannot name an output with these
	names := []string{legal.Replace(img.Folder)}
	shares := func(other project.ImageResult) bool {
		return other.Folder == img.Name || other.Name == img.Name && other.Folder != img.Folder
	}
	if !slices.ContainsFunc(all, shares) {
		names = append(names, legal.Replace(img.Name))
	}
	return names
}

var markdownSyntax = regexp.MustCompile("[\\\\`*_~|<\\[&$]")

// markdown returns a table whose first row is its heading.
func markdown(rows [][]string) string {
	var table strings.Builder
	for i, row := range rows {
		for _, cell := range row {
			table.WriteString("| " + markdownSyntax.ReplaceAllString(cell, `\$0`) + " ")
		}
		table.WriteString("|\n")
		if i == 0 {
			table.WriteString(strings.Repeat("|---", len(row)) + "|\n")
		}
	}
	return table.String() + "\n"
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
