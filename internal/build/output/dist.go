package output

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/oci/platform"
	"github.com/multimage-build/multimage/internal/sys/atomicfile"
	"github.com/multimage-build/multimage/internal/sys/lists"
	"github.com/multimage-build/multimage/internal/sys/parallel"
)

const (
	distDir = "dist"
	// Files are made as IMAGE/ARCH/FILE below this, and linked into distDir once all are made.
	distWorkDir = ".dist"
	// This file in distWorkDir has the checksum of each file that was put in distDir.
	distRecord = "placed"
)

// DistPath returns where people find the file called name.
func (d Dir) DistPath(name string) string { return d.project.Output(distDir, name) }

// MadeForDist returns where to compile or pack the file called name.
func (d Dir) MadeForDist(t *config.Target, name string) string {
	return d.project.Output(distWorkDir, t.Folder, t.Platform.Name, name)
}

func (d Dir) recordPath() string { return d.project.Output(distWorkDir, distRecord) }

// allMade lists the files that earlier runs have made for dist.
func (d Dir) allMade() (files []string) {
	names, _ := fs.Glob(os.DirFS(d.project.Output(distWorkDir)), "*/*/*")
	for _, name := range names {
		files = append(files, d.project.Output(distWorkDir, name))
	}
	return files
}

// ownFiles returns the files in distDir that are as multimage left them, by name.
func (d Dir) ownFiles(ctx context.Context) (own []Checksum) {
	ctx = context.WithoutCancel(ctx) // a file that was not read would be disowned
	compiled := map[string][]string{}
	for _, file := range d.allMade() {
		compiled[filepath.Base(file)] = append(compiled[filepath.Base(file)], file)
	}
	record, _ := os.ReadFile(d.recordPath())
	recorded := slices.Collect(strings.Lines(string(record)))
	entries, _ := os.ReadDir(d.project.Output(distDir))
	for _, entry := range entries {
		name := entry.Name()
		if !entry.Type().IsRegular() || compiled[name] == nil && name != config.ChecksumFile {
			continue
		}
		sum, err := d.checksumOf(ctx, d.DistPath(name))
		isCopyOf := func(file string) bool {
			made, _ := d.checksumOf(ctx, file)
			return made == sum
		}
		if err == nil && (slices.Contains(recorded, sum.line()) || slices.ContainsFunc(compiled[name], isCopyOf)) {
			own = append(own, sum)
		}
	}
	// Checksums of exactly our binaries are ours, whatever the record says.
	sums, err := d.checksumOf(ctx, d.DistPath(config.ChecksumFile))
	if err == nil && len(own) > 0 && sums.SHA256 == checksumOfList(lines(own)).SHA256 {
		own = append(own, sums)
	}
	return own
}

// refuseForeign fails if placing the made files would replace one that is not among own.
func (d Dir) refuseForeign(made []string, own []Checksum) error {
	for _, file := range append([]string{config.ChecksumFile}, made...) {
		name := filepath.Base(file)
		if _, err := os.Lstat(d.DistPath(name)); err == nil && !hasName(own, name) {
			return fault.Usage.Errorf("dist would replace %s, which multimage did not write", d.project.Rel(d.DistPath(name))).
				Hintf("move that file away, or remove it")
		}
	}
	return nil
}

// ClaimDist fails if somebody else's file has a name that dist needs. It records
// which are ours, since compiling will replace what they are copies of.
func (d Dir) ClaimDist(ctx context.Context, made []string) error {
	return d.withLock(ctx, func() error {
		own := d.ownFiles(ctx)
		if err := d.refuseForeign(made, own); err != nil {
			return err
		}
		return atomicfile.WriteFile(d.recordPath(), lines(own))
	})
}

// PlaceDist leaves the made files as all that we have in distDir, and returns their
// checksums. It keeps the compiled ones for the next run. The caller is inside WithScratch.
func (d Dir) PlaceDist(ctx context.Context, made, compiled []string) ([]Checksum, error) {
	own := d.ownFiles(ctx)
	if err := d.refuseForeign(made, own); err != nil {
		return nil, err
	}
	sums, err := parallel.MapAtMost(ctx, runtime.GOMAXPROCS(0), made, d.checksumOf)
	if err != nil {
		return nil, err
	}
	if err := d.prune(own, sums, slices.Concat(made, compiled)); err != nil {
		return nil, err
	}
	for _, file := range made {
		if err := atomicfile.Link(file, d.DistPath(filepath.Base(file))); err != nil {
			return nil, err
		}
	}
	return sums, atomicfile.WriteFile(d.DistPath(config.ChecksumFile), lines(sums))
}

// prune removes those of own that next does not name, and what was compiled and
// is not among kept. It records next first, so that a killed run disowns nothing.
func (d Dir) prune(own, next []Checksum, kept []string) error {
	record := slices.Concat(own, next, []Checksum{checksumOfList(lines(next))})
	if err := atomicfile.WriteFile(d.recordPath(), lines(record)); err != nil {
		return err
	}
	var stale []string
	for _, c := range own {
		if !hasName(next, c.Name) {
			stale = append(stale, d.DistPath(c.Name))
		}
	}
	unwanted := slices.DeleteFunc(d.allMade(), func(file string) bool { return slices.Contains(kept, file) })
	return d.remove(append(stale, unwanted...)...)
}

// cleanDist removes the images' binaries for the platforms, and their checksums.
func (d Dir) cleanDist(ctx context.Context, platforms []platform.Platform) error {
	cleaned := map[string]bool{}
	for _, img := range d.project.Images {
		for _, p := range platforms {
			cleaned[d.project.Output(distWorkDir, img.Folder, p.Name)] = true
		}
	}
	kept := slices.DeleteFunc(d.allMade(), func(file string) bool { return cleaned[filepath.Dir(file)] })
	own := d.ownFiles(ctx)
	left := lists.Filter(own, func(c Checksum) bool {
		return slices.ContainsFunc(kept, func(file string) bool { return filepath.Base(file) == c.Name })
	})
	if err := d.prune(own, left, kept); err != nil {
		return err
	}
	switch {
	case len(kept) == 0:
		return d.remove(d.recordPath())
	case len(left) == 0 || !hasName(own, config.ChecksumFile):
		return nil
	}
	return atomicfile.WriteFile(d.DistPath(config.ChecksumFile), lines(left))
}
