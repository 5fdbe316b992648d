package diff

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/console"
	"github.com/multimage-build/multimage/internal/fault"
)

// A Kind is what a difference is in.
type Kind string

// The kinds, in the order of a report.
const (
	Platforms Kind = "platforms"
	Settings  Kind = "settings"
	Programs  Kind = "programs"
	Paths     Kind = "paths"
)

var kinds = []Kind{Platforms, Settings, Programs, Paths}

// A Difference is one thing that is not the same. A side that lacks it is "".
type Difference struct {
	Kind      Kind     `json:"kind"`
	Subject   string   `json:"subject"`          // a setting or a path
	Aspect    string   `json:"aspect,omitempty"` // such as mode or -tags
	Published string   `json:"published"`
	Here      string   `json:"here"`
	Platforms []string `json:"platforms,omitempty"`
}

// A Report is the result of diff. It is also the -json document.
type Report struct {
	Image       string       `json:"image"`
	Reference   string       `json:"reference"`
	Same        bool         `json:"same"`     // but for Expected
	Compared    []string     `json:"compared"` // the platforms that both have
	Differences []Difference `json:"differences"`
	Expected    []Difference `json:"expected"`  // those of version and time, of a program's bytes, and of root's own write bit
	Unchecked   []string     `json:"unchecked"` // what the published image does not tell
}

func sorted(list []Difference) []Difference {
	list = append([]Difference{}, list...)
	slices.SortStableFunc(list, func(a, b Difference) int {
		return cmp.Or(cmp.Compare(slices.Index(kinds, a.Kind), slices.Index(kinds, b.Kind)), cmp.Compare(a.Subject, b.Subject))
	})
	return list
}

// Err returns an error if the images differ in more than version and time.
func (r *Report) Err() error {
	if r.Same {
		return nil
	}
	return fault.Failed.Errorf("%s differs from %s in more than version and time", r.Image, r.Reference).
		Hintf("change image.yaml for each difference that is not meant")
}

// Lines returns the report as text, whose length is bounded.
func (r *Report) Lines() []string {
	var lines []string
	if !r.Same {
		lines = append(r.table("DIFFERENCE", r.Differences), "")
	}
	if len(r.Expected) > 0 {
		lines = slices.Concat(lines, r.table("EXPECTED OF ANOTHER BUILD", r.Expected), []string{""})
	}
	for _, why := range r.Unchecked {
		lines = append(lines, "unchecked: "+why)
	}
	if r.Same {
		lines = append(lines, fmt.Sprintf("%s is %s on %s, but for version and time", r.Image, r.Reference, strings.Join(r.Compared, ", ")))
	}
	return lines
}

const (
	maxRows   = 200
	maxCell   = 100
	maxPerDir = 8
)

func (r *Report) table(heading string, list []Difference) []string {
	shown := grouped(list)
	rows := [][]string{{heading, "PUBLISHED", "HERE", "ON"}}
	for _, d := range shown[:min(len(shown), maxRows)] {
		on := strings.Join(d.Platforms, ", ")
		if len(d.Platforms) == len(r.Compared) {
			on = "all"
		}
		published, here := d.cells()
		rows = append(rows, []string{d.what(), published, here, on})
	}
	lines := console.Table(rows)
	if len(shown) > maxRows {
		lines = append(lines, fmt.Sprintf("and %d more; -json lists all", len(shown)-maxRows))
	}
	return lines
}

func (d Difference) what() string { return strings.TrimSpace(clip(d.Subject) + " " + d.Aspect) }

// cells cuts long values, from a little before where they part.
func (d Difference) cells() (published, here string) {
	a, b := []rune(cmp.Or(d.Published, "none")), []rune(cmp.Or(d.Here, "none"))
	common := 0
	for common < min(len(a), len(b)) && a[common] == b[common] {
		common++
	}
	if from := common - maxCell/4; from > 0 && max(len(a), len(b)) > maxCell {
		return clip("..." + string(a[from:])), clip("..." + string(b[from:]))
	}
	return clip(string(a)), clip(string(b))
}

func (d Difference) line() string {
	published, here := d.cells()
	return fmt.Sprintf("%s: published %s, here %s", d.what(), published, here)
}

func clip(text string) string {
	if letters := []rune(text); len(letters) > maxCell {
		return string(letters[:maxCell]) + "..."
	}
	return text
}

// grouped sorts list, and gives one row to a directory in which much differs, as a
// base's do. Such a directory is at most three deep.
func grouped(list []Difference) []Difference {
	list = sorted(list)
	byDir := map[string][]Difference{}
	for _, d := range list {
		if d.Kind == Paths {
			byDir[dirOf(d.Subject)] = append(byDir[dirOf(d.Subject)], d)
		}
	}
	var rows []Difference
	summed := map[string]bool{}
	for _, d := range list {
		dir := dirOf(d.Subject)
		switch {
		case d.Kind != Paths || dir == "/" || len(byDir[dir]) <= maxPerDir:
			rows = append(rows, d)
		case !summed[dir]:
			summed[dir] = true
			rows = append(rows, summary(dir, byDir[dir]))
		}
	}
	return rows
}

func dirOf(name string) string {
	parts := strings.Split(name, "/")
	return strings.Join(parts[:min(len(parts)-1, 4)], "/") + "/"
}

func summary(dir string, list []Difference) Difference {
	published, here, platforms := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, d := range list {
		if d.Published != "" || d.Aspect != "" {
			published[d.Subject] = true
		}
		if d.Here != "" || d.Aspect != "" {
			here[d.Subject] = true
		}
		for _, name := range d.Platforms {
			platforms[name] = true
		}
	}
	count := func(paths map[string]bool) string { return fmt.Sprintf("%d that differ", len(paths)) }
	return Difference{
		Kind: Paths, Subject: dir, Aspect: "paths",
		Published: count(published), Here: count(here), Platforms: keysOf(platforms, nil),
	}
}
