package build

import (
	"context"
	"maps"
	"runtime"

	"github.com/multimage-build/multimage/internal/build/disk"
	"github.com/multimage-build/multimage/internal/build/gobuild"
	"github.com/multimage-build/multimage/internal/build/output"
	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/sys/lists"
	"github.com/multimage-build/multimage/internal/sys/parallel"
)

// A DistFile is one download: a binary or an archive, for one system.
type DistFile struct {
	Path    string   `json:"path"` // from the project's root
	Image   string   `json:"image"`
	Binary  string   `json:"binary"`            // the first, if an archive has several
	Members []string `json:"members,omitempty"` // of an archive
	Version string   `json:"version"`
	OS      string   `json:"os"`
	Arch    string   `json:"arch"`
	Size    int64    `json:"size,omitempty"` // like SHA256, not known in a plan
	SHA256  string   `json:"sha256,omitempty"`
}

// PlanDist returns the files that Dist would write. It compiles nothing.
func (b *Builder) PlanDist(ctx context.Context) ([]DistFile, error) {
	downloads, err := b.planDownloads(ctx)
	return b.distFiles(downloads), err
}

func (b *Builder) distFiles(downloads []download) (files []DistFile) {
	for _, d := range downloads {
		t := d.target
		file := DistFile{
			Path:  b.project.Rel(b.output.DistPath(d.Name.Value)),
			Image: t.Name, Binary: d.Binaries[0].Name, Version: t.Version.Value, OS: t.GOOS, Arch: t.Platform.Name,
		}
		if d.archive != nil {
			file.Members = namesOf(d.archive.Members)
		}
		files = append(files, file)
	}
	return files
}

// Dist makes the files for people to download, and writes their checksums.
// The folder changes only once all are made.
func (b *Builder) Dist(ctx context.Context) ([]DistFile, error) {
	downloads, err := b.planDownloads(ctx)
	if err != nil {
		return nil, err
	}
	if len(downloads) == 0 {
		return nil, fault.Usage.Errorf("there is no binary to distribute").
			Hintf("dist builds the binaries of each image whose dist key is not empty")
	}
	c, err := b.newCompilation(ctx, b.compiledFor(downloads))
	if err != nil {
		return nil, err
	}
	if err := b.findToolchains(ctx, c); err != nil {
		return nil, err
	}
	var made, compiled []string
	for _, d := range downloads {
		made = append(made, d.made)
		for _, binary := range d.outputs {
			compiled = append(compiled, binary.Path)
		}
	}
	if err := b.output.ClaimDist(ctx, made); err != nil {
		return nil, err
	}
	var placed []output.Checksum
	err = b.compile(ctx, c, func(ctx context.Context, r *running) (err error) {
		if err := c.waitForAll(ctx, r); err != nil {
			return err
		}
		if err := b.packArchives(ctx, downloads, c.jobs); err != nil {
			return err
		}
		if err := b.inputs.Unchanged(ctx); err != nil {
			return err
		}
		placed, err = b.output.PlaceDist(ctx, made, compiled)
		return err
	})
	if err != nil {
		return nil, err
	}
	files := b.distFiles(downloads)
	for i, sum := range placed {
		files[i].Size, files[i].SHA256 = sum.Size, sum.SHA256
	}
	return files, nil
}

// compiledFor returns each target that has a download, image by image.
func (b *Builder) compiledFor(downloads []download) (list []compiledTarget) {
	outputs := map[*config.Target]map[string]*disk.File{}
	for _, img := range b.project.Images {
		for _, d := range downloads {
			t := d.target
			if t.Image != img {
				continue
			}
			if outputs[t.Target] == nil {
				outputs[t.Target] = map[string]*disk.File{}
				task := b.session.Console.Task(t.Name, t.System())
				list = append(list, compiledTarget{Target: t.Target, request: gobuild.Request{GOOS: t.GOOS}, task: task})
			}
			maps.Copy(outputs[t.Target], d.outputs)
		}
	}
	for i, c := range list {
		own, narrowed := outputs[c.Target], *c.Target
		// Another image may have the download of some of its binaries.
		narrowed.Binaries = lists.Filter(c.Binaries, func(binary config.Binary) bool { return own[binary.Dir] != nil })
		list[i].Target, list[i].request.Target = &narrowed, &narrowed
		list[i].request.Output = func(binary config.Binary) string { return own[binary.Dir].Path }
	}
	return list
}

func (b *Builder) packArchives(ctx context.Context, downloads []download, jobs []*gobuild.Job) error {
	return parallel.EachAtMost(ctx, runtime.GOMAXPROCS(0), downloads, func(ctx context.Context, d download) error {
		if d.archive == nil {
			return nil
		}
		for _, binary := range d.outputs {
			binary.Fingerprint = gobuild.Fingerprint(jobs, binary.Path)
		}
		return b.output.Pack(ctx, *d.archive, d.made)
	})
}
