package inspect

import (
	"cmp"
	"context"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/console"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/oci/platform"
	"github.com/multimage-build/multimage/internal/sys/lists"
	"github.com/multimage-build/multimage/internal/sys/parallel"
)

// A Report is the result of inspect, and its -json document.
type Report struct {
	Reference string   `json:"reference"`
	Digest    string   `json:"digest"`
	MediaType string   `json:"mediaType"`
	Status    Status   `json:"status"` // the worst of the rows; broken if one is missing
	Platforms []Row    `json:"platforms"`
	Missing   []string `json:"missing"` // wanted architectures that no entry runs on
}

// A Row is one image of an index.
type Row struct {
	Platform string  `json:"platform"` // as it is listed
	Arch     string  `json:"arch"`
	Digest   v1.Hash `json:"digest"`
	Size     int64   `json:"size,omitempty"`   // of the config and the packed layers
	Config   string  `json:"config,omitempty"` // the platform that the config states
	Verdict
}

// Inspect checks every platform of ref, and that each of wanted is among them.
func (j *Judge) Inspect(ctx context.Context, ref oci.Ref, wanted []platform.Platform) (*Report, error) {
	pub, err := j.Open(ctx, ref)
	if err != nil {
		return nil, err
	}
	r := &Report{
		Reference: ref.String(), Digest: pub.Manifest.Digest.String(), MediaType: string(pub.Manifest.MediaType),
		Status: OK, Missing: []string{},
	}
	r.Platforms, err = pub.Rows(ctx, nil)
	if err != nil {
		return nil, err
	}
	for _, row := range r.Platforms {
		r.Status = r.Status.Worse(row.Status)
	}
	for _, p := range wanted {
		if p.Choose(pub.Entries) < 0 {
			r.Status = Broken
			r.Missing = append(r.Missing, p.Name)
		}
	}
	return r, nil
}

// Rows judges each entry in full. The programs at the paths that others gives
// for a platform are checked too; the lack of one leaves an entry unchecked.
func (pub *Published) Rows(ctx context.Context, others map[platform.Platform][]string) ([]Row, error) {
	return parallel.MapAtMost(ctx, maxConfigs, pub.Entries, func(ctx context.Context, entry v1.Descriptor) (Row, error) {
		row := pub.row(ctx, entry, others)
		return row, context.Cause(ctx)
	})
}

func (pub *Published) row(ctx context.Context, entry v1.Descriptor, others map[platform.Platform][]string) Row {
	c := pub.Read(ctx, entry)
	row := Row{Platform: spell(*entry.Platform), Arch: platform.Describe(*entry.Platform), Digest: entry.Digest, Verdict: c.Verdict}
	if c.Image == nil {
		return row
	}
	row.Size, row.Config = c.Image.BlobSize(), spell(c.Image.Platform())
	row.Verdict = c.judgeAll(ctx, others[c.platform])
	if note := c.platform.UnmatchedAmong(pub.platforms()); note != "" && row.Status == OK {
		row.Status, row.Reason = Unchecked, note
	}
	return row
}

// platforms returns the known ones among the entries.
func (pub *Published) platforms() []platform.Platform {
	var list []platform.Platform
	for _, entry := range pub.Entries {
		if p, ok := platform.FromOCI(*entry.Platform); ok {
			list = append(list, p)
		}
	}
	return list
}

func spell(p v1.Platform) string { return cmp.Or(p.String(), "unstated") }

// Lines returns the report as people read it.
func (r *Report) Lines() []string {
	lines := append([]string{strings.TrimSuffix(r.Reference, "@"+r.Digest) + "@" + r.Digest}, Table(r.Platforms)...)
	if len(r.Missing) > 0 {
		lines = append(lines, "missing: "+strings.Join(r.Missing, ", "))
	}
	return lines
}

// Table returns a heading, and a line for each row.
func Table(rows []Row) []string {
	cells := [][]string{{"PLATFORM", "DIGEST", "SIZE", "CONFIG", "PROGRAM", "RESULT"}}
	for _, row := range rows {
		size, program, result := "-", cmp.Or(row.Program, "-"), string(row.Status)
		if row.Size > 0 {
			size = console.Size(row.Size)
		}
		if row.ProgramArch != "" {
			program += " (" + row.ProgramArch + ")"
		}
		if row.Reason != "" {
			result += ": " + row.Reason
		}
		cells = append(cells, []string{row.Platform, oci.Short(row.Digest), size, cmp.Or(row.Config, "-"), program, result})
	}
	return console.Table(cells)
}

// Err returns the error with which the report ends the run, or nil.
func (r *Report) Err() error {
	if len(r.Missing) > 0 {
		has := lists.Map(r.Platforms, func(row Row) string { return row.Arch })
		return platform.MissingNamed(r.Reference, strings.Join(r.Missing, " or "), strings.Join(has, ", ")).
			Hintf("choose a tag that has one, or keep this image to machines that it runs on")
	}
	for _, row := range r.Platforms {
		if row.Status == r.Status {
			return row.Err(r.Reference + " on " + row.Arch)
		}
	}
	return nil
}
