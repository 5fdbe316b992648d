package release

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/atomicfile"
	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/console"
	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/gobuild"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/parallel"
)

const (
	distDir      = "dist"
	checksumFile = "SHA256SUMS"
	// Binaries are compiled to IMAGE/ARCH/FILE below this, and linked into
	// distDir once all have compiled. It also tells which files there are ours.
	distWorkDir = ".dist"
)

// A Distribution is what dist made. It is also the -json document.
type Distribution struct {
	Checksums string     `json:"checksums"`
	Files     []DistFile `json:"files"`
}

// A DistFile is one binary for one system.
type DistFile struct {
	Path    string `json:"path"`
	Image   string `json:"image"`
	Binary  string `json:"binary"`
	Version string `json:"version"`
	OS      string `json:"os"`
	Arch    string `json:"arch"`
	Size    int64  `json:"size"`
	SHA256  string `json:"sha256"`

	compiled string // where it is below distWorkDir
	recipe   string // all that decides its content
}

// Dist compiles binaries for people to download, and writes their checksums.
func (r *Run) Dist(ctx context.Context) (*Distribution, error) {
	files, requests, err := r.planDist()
	if err != nil {
		return nil, err
	}
	r.noteIgnored(requests[0].Target)
	jobs, err := gobuild.Plan(ctx, requests)
	if err != nil {
		return nil, err
	}
	if err := (&build{Run: r, jobs: jobs}).findToolchains(ctx); err != nil {
		return nil, err
	}
	result := &Distribution{Checksums: r.Project.Rel(r.Project.Output(distDir, checksumFile)), Files: files}
	return result, r.WithRunner(ctx, len(jobs), func(runner gobuild.Runner) error {
		turns, tasks := parallel.NewLimit(runner.Budget.Jobs), map[*gobuild.Job]*console.Task{}
		for _, job := range jobs {
			tasks[job] = r.Console.Task(job.Targets[0].Name, job.Settings.Get("GOOS")+"/"+job.Platform.Name)
		}
		err := parallel.Each(ctx, jobs, func(ctx context.Context, job *gobuild.Job) error {
			return turns.Do(ctx, func() error {
				tasks[job].Step("compiling")
				err := blame(ctx, tasks[job], runner.Run(ctx, job))
				if err == nil {
					tasks[job].Done("compiled")
				}
				return err
			})
		})
		if err != nil {
			return err
		}
		return r.placeDist(files)
	})
}

func (r *Run) planDist() (files []DistFile, requests []gobuild.Request, _ error) {
	targets, err := r.Project.DistTargets()
	if err != nil {
		return nil, nil, err
	}
	for _, t := range targets {
		if err := gobuild.CheckSystem(t.OS); err != nil {
			return nil, nil, err
		}
		nameOf := func(b config.Binary) string {
			return b.Name + "-" + t.OS.Value + "-" + t.Platform.Name + gobuild.ExeSuffix(t.OS.Value)
		}
		request := gobuild.Request{Target: t.Target, GOOS: t.OS.Value, Output: func(b config.Binary) string {
			return r.Project.Output(distWorkDir, t.Folder, t.Platform.Name, nameOf(b))
		}}
		requests = append(requests, request)
		for _, b := range t.Binaries {
			command, err := gobuild.NewCommand(t.Target, t.OS.Value, b.Dir)
			if err != nil {
				return nil, nil, err
			}
			file := DistFile{
				Path: r.Project.Rel(r.Project.Output(distDir, nameOf(b))), Image: t.Name, Binary: b.Name, Version: t.Version.Value,
				OS: t.OS.Value, Arch: t.Platform.Name, compiled: request.Output(b), recipe: fmt.Sprintf("%q %q %q", b.Dir, command.Settings, command.Flags),
			}
			switch at := slices.IndexFunc(files, func(f DistFile) bool { return strings.EqualFold(f.Path, file.Path) }); {
			case at < 0:
				files = append(files, file)
			case files[at].recipe != file.recipe:
				return nil, nil, b.Main.Errorf("%s and %s would write different programs to %s", files[at].Image, t.Name, file.Path).
					Hintf("give one of them dist: [], or choose one with -image")
			}
		}
	}
	if len(files) == 0 {
		return nil, nil, fault.Usage.Errorf("there is no binary to distribute").Hintf("dist builds the binaries of each image whose dist key is not empty")
	}
	slices.SortFunc(files, func(a, b DistFile) int { return strings.Compare(a.Path, b.Path) })
	return files, requests, nil
}

// placeDist makes files all that we have in distDir, and measures them.
func (r *Run) placeDist(files []DistFile) error {
	wanted := map[string]bool{}
	for _, f := range files {
		wanted[f.compiled] = true
	}
	if _, err := r.pruneDist(func(_, _, compiled string) bool { return wanted[compiled] }); err != nil {
		return err
	}
	for _, f := range files {
		if err := atomicfile.Link(f.compiled, r.Project.Abs(f.Path)); err != nil {
			return err
		}
	}
	return r.writeChecksums(files)
}

// pruneDist removes the checksums, and each binary that keep turns down. It
// returns those that are left in distDir.
func (r *Run) pruneDist(keep func(folder, arch, compiled string) bool) (left []DistFile, _ error) {
	work := r.Project.Output(distWorkDir)
	names, _ := fs.Glob(os.DirFS(work), "*/*/*")
	if len(names) == 0 {
		return nil, nil
	}
	doomed := []string{r.Project.Output(distDir, checksumFile)}
	for _, name := range names {
		parts, compiled := strings.Split(name, "/"), filepath.Join(work, name)
		placed := r.Project.Output(distDir, parts[2])
		if !keep(parts[0], parts[1], compiled) {
			doomed = append(doomed, placed, compiled)
		} else if _, err := os.Stat(placed); err == nil {
			left = append(left, DistFile{Path: r.Project.Rel(placed)})
		}
	}
	for _, name := range doomed {
		if err := os.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for dir := filepath.Dir(name); dir != r.Project.Output() && os.Remove(dir) == nil; { // only if that left it empty
			dir = filepath.Dir(dir)
		}
	}
	slices.SortFunc(left, func(a, b DistFile) int { return strings.Compare(a.Path, b.Path) })
	left = slices.DeleteFunc(left, func(f DistFile) bool { return slices.Contains(doomed, r.Project.Abs(f.Path)) })
	return slices.Compact(left), nil
}

func (r *Run) writeChecksums(files []DistFile) error {
	return atomicfile.Write(r.Project.Output(distDir, checksumFile), func(w io.Writer) error {
		for i := range files {
			f, err := os.Open(r.Project.Abs(files[i].Path))
			if err != nil {
				return err
			}
			sum := oci.NewDigester()
			_, err = io.Copy(sum, f)
			if err := errors.Join(err, f.Close()); err != nil {
				return err
			}
			files[i].Size, files[i].SHA256 = sum.Size, sum.Digest().Hex
			if _, err := fmt.Fprintf(w, "%s  %s\n", files[i].SHA256, path.Base(files[i].Path)); err != nil {
				return err
			}
		}
		return nil
	})
}

// cleanDist removes the images' binaries for the named architectures.
func (r *Run) cleanDist(archs []string) error {
	left, err := r.pruneDist(func(folder, arch, _ string) bool {
		return !slices.Contains(archs, arch) || !slices.ContainsFunc(r.Project.Images, func(i *config.Image) bool { return i.Folder == folder })
	})
	if err != nil || len(left) == 0 {
		return err
	}
	return r.writeChecksums(left)
}
