package audit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/console"
	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/judge/inspect"
	"github.com/multimage-build/multimage/internal/kube"
	"github.com/multimage-build/multimage/internal/sys/lists"
)

// A Report is the result of audit, and its -json document.
type Report struct {
	Arch       []string          `json:"arch"`
	Deep       bool              `json:"deep"`
	Summary    Summary           `json:"summary"`
	Containers []*Finding        `json:"containers"`
	Unreadable []kube.Unreadable `json:"unreadable"`
}

// A Summary counts the distinct images, and the findings of each status.
type Summary struct {
	Images    int `json:"images"`
	OK        int `json:"ok"`
	Pinned    int `json:"pinned"`
	Unchecked int `json:"unchecked"`
	Unknown   int `json:"unknown"`
	Broken    int `json:"broken"`
}

// A Finding is a container, or some other mention of an image, with a result
// for each wanted architecture.
type Finding struct {
	File     string         `json:"file"`
	Line     int            `json:"line"` // of the image
	Workload kube.Workload  `json:"workload"`
	Name     string         `json:"container"`      // empty if the image is not a container's
	Path     string         `json:"path,omitempty"` // only then: the field that holds it
	Image    string         `json:"image"`          // as it is written
	Status   inspect.Status `json:"status"`         // the worst of its results
	Results  []Result       `json:"results"`

	mention kube.Mention
}

// A Result is a finding on one architecture.
type Result struct {
	Arch   string `json:"arch"`
	Digest string `json:"digest,omitempty"` // of the image that a node would pull
	inspect.Verdict
}

func (r Result) isOpen() bool { return r.Status == "" }

// settle gives v to every open result.
func (f *Finding) settle(v inspect.Verdict) {
	for i, result := range f.Results {
		if result.isOpen() {
			f.Results[i].Verdict = v
		}
	}
}

func (r *Report) sum() {
	s := &r.Summary
	counts := map[inspect.Status]*int{
		inspect.OK: &s.OK, inspect.Pinned: &s.Pinned, inspect.Unchecked: &s.Unchecked,
		inspect.Unknown: &s.Unknown, inspect.Broken: &s.Broken,
	}
	for _, f := range r.Containers {
		for _, result := range f.Results {
			f.Status = f.Status.Worse(result.Status)
		}
		*counts[f.Status]++
	}
}

// Lines returns the report as people read it: all that is not ok, then the sums.
func (r *Report) Lines() (lines []string) {
	var rows [][]string
	for _, f := range r.Containers {
		rows = append(rows, f.rows()...)
	}
	if len(rows) > 0 {
		header := []string{"WHERE", "WORKLOAD", "CONTAINER", "IMAGE", "ARCH", "RESULT"}
		lines = append(console.Table(slices.Insert(rows, 0, header)), "")
	}
	for _, file := range r.Unreadable {
		lines = append(lines, "unreadable: "+file.Reason)
	}
	s := r.Summary
	lines = append(lines, fmt.Sprintf("%s with %s on %s: %d ok, %d pinned, %d unchecked, %d unknown, %d broken",
		countFindings(r.Containers), count(s.Images, "image"), strings.Join(r.Arch, ", "),
		s.OK, s.Pinned, s.Unchecked, s.Unknown, s.Broken))
	if !r.Deep {
		lines = append(lines, "Only manifests and configs were read; -deep also checks the programs in the layers.")
	}
	return lines
}

// rows gives architectures with the same result one row.
func (f *Finding) rows() (rows [][]string) {
	const archColumn, resultColumn = 4, 5
	for _, result := range f.Results {
		said := string(result.Status) + ": " + result.Reason
		at := slices.IndexFunc(rows, func(row []string) bool { return row[resultColumn] == said })
		if at >= 0 {
			rows[at][archColumn] += "," + result.Arch
		} else if result.Status != inspect.OK {
			workload, container := cmp.Or(f.Workload.String(), "-"), cmp.Or(f.Name, f.field(), "-")
			rows = append(rows, []string{f.where(), workload, container, cmp.Or(f.Image, "-"), result.Arch, said})
		}
	}
	return rows
}

func (f *Finding) where() string { return fmt.Sprintf("%s:%d", f.File, f.Line) }

// field returns the end of the path, which is enough beside the line.
func (f *Finding) field() string {
	keys := strings.Split(f.Path, ".")
	return strings.Join(keys[max(0, len(keys)-2):], ".")
}

// countFindings tells containers from the other mentions.
func countFindings(findings []*Finding) string {
	others := len(lists.Filter(findings, func(f *Finding) bool { return f.mention.Container == nil }))
	switch others {
	case 0:
		return count(len(findings), "container")
	case len(findings):
		return count(others, "mention")
	}
	return count(len(findings)-others, "container") + " and " + count(others, "other mention")
}

func (r *Report) withStatus(status inspect.Status) []*Finding {
	return lists.Filter(r.Containers, func(f *Finding) bool { return f.Status == status })
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// mend returns the hint for a broken finding. An image that lacks an architecture has none of its own.
func (f *Finding) mend() string {
	for _, result := range f.Results {
		if result.Status == inspect.Broken && result.Hint != "" {
			return result.Hint
		}
	}
	return "choose images that do, or pin those workloads with a nodeSelector on kubernetes.io/arch"
}

// Err returns the error with which the report ends the run, or nil.
func (r *Report) Err() error {
	if r.Summary.Broken > 0 {
		broken := r.withStatus(inspect.Broken)
		return fault.Unfit.Errorf("%s will not run on every wanted architecture", countFindings(broken)).Hintf("%s", broken[0].mend())
	}
	if n := len(r.Unreadable); n > 0 {
		first := r.Unreadable[0]
		return fault.Usage.Errorf("%s could not be read, beginning with %s", count(n, "file"), first.Reason).Hintf("%s", first.Hint)
	}
	for _, f := range r.Containers {
		for _, result := range f.Results {
			if err := result.Err(f.where()); err != nil {
				unknown := countFindings(r.withStatus(inspect.Unknown))
				return fmt.Errorf("the image of %s could not be checked, beginning with %w", unknown, err)
			}
		}
	}
	return nil
}
