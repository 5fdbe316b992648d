// Package output keeps the project's output directory: its lock, the images'
// layouts and the files of dist. The directory may also hold an oci: registry or
// another tool's files, so only what multimage made is replaced or removed.
package output

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/multimage-build/multimage/internal/build/gobuild"
	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/oci/platform"
	"github.com/multimage-build/multimage/internal/session"
	"github.com/multimage-build/multimage/internal/sys/atomicfile"
)

const scratchDir = ".tmp"

// A Dir is the output directory of a project.
type Dir struct {
	session *session.Session
	project *config.Project
	hashed  *sync.Map // the files of dist, by name
}

// New returns p's output directory, which is made by the first write.
func New(s *session.Session, p *config.Project) Dir {
	return Dir{session: s, project: p, hashed: &sync.Map{}}
}

// withLock makes the directory, and keeps other runs out of it while use runs.
func (d Dir) withLock(ctx context.Context, use func() error) error {
	if err := atomicfile.IgnoreInGit(d.project.Output()); err != nil {
		return err
	}
	unlock, err := atomicfile.Lock(ctx, d.project.Output(".lock"), func() {
		d.session.Console.Notef("waiting for another run in this checkout")
	})
	if err != nil {
		return err
	}
	defer unlock()
	return use()
}

// WithScratch calls use with an empty folder, while no other run can touch the directory.
func (d Dir) WithScratch(ctx context.Context, use func(scratch string) error) error {
	return d.withLock(ctx, func() error {
		scratch := d.project.Output(scratchDir)
		_ = os.RemoveAll(scratch) // a killed run leaves its files behind
		if err := os.MkdirAll(scratch, 0o777); err != nil {
			return err
		}
		defer os.RemoveAll(scratch)
		return use(scratch)
	})
}

// binariesOf returns every file that compiling img for the platforms may leave.
func binariesOf(img *config.Image, platforms []platform.Platform) (files []string, _ error) {
	for _, p := range platforms {
		t, err := img.On(p)
		if err != nil {
			return nil, err
		}
		for _, binary := range t.Binaries {
			files = append(files, gobuild.ForImage(t, "linux").Output(binary), gobuild.ForImage(t, "windows").Output(binary))
		}
	}
	return files, nil
}

func isFolder(name string) bool {
	info, err := os.Lstat(name)
	return err == nil && info.IsDir()
}

// CheckBinary refuses to compile to a name that a folder has.
func (d Dir) CheckBinary(file string) error {
	if !isFolder(file) {
		return nil
	}
	return fault.Usage.Errorf("a binary is to be compiled to %s, which is a folder", d.project.Rel(file)).
		Hintf("move that folder away; if it is part of an oci: registry, keep the registry elsewhere, as in oci:%s", d.spareFolder())
}

// CheckRepositories refuses a repository on disk where building leaves its own files.
func (d Dir) CheckRepositories(repos []oci.Location) error {
	owners := map[string]*config.Image{}
	for _, img := range d.project.Images {
		files, err := binariesOf(img, img.Arch)
		if err != nil {
			return err
		}
		for _, name := range append(files, d.layoutOf(img).Dir) {
			owners[name] = img
		}
	}
	for _, repo := range repos {
		if repo.Dir == "" {
			continue
		}
		for dir := d.project.Abs(repo.Dir); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if img, taken := owners[dir]; taken {
				return fault.Usage.Errorf("cannot publish to %s, since building the image %s writes %s",
					repo, img.Name, d.project.Rel(dir)).
					Hintf("publish to another folder, as in oci:%s", d.spareFolder())
			}
		}
	}
	return nil
}

// spareFolder returns a folder that no image can have: no name begins with an underscore.
func (d Dir) spareFolder() string { return d.project.Rel(d.project.Output("_registry")) }

// Clean removes what was built for the platforms.
func (d Dir) Clean(ctx context.Context, platforms []platform.Platform) error {
	if _, err := os.Stat(d.project.Output()); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return d.withLock(ctx, func() error {
		err := errors.Join(os.RemoveAll(d.project.Output(scratchDir)), d.cleanDist(ctx, platforms))
		for _, img := range d.project.Images {
			err = errors.Join(err, d.cleanImage(ctx, img, platforms))
		}
		return err
	})
}

func (d Dir) cleanImage(ctx context.Context, img *config.Image, platforms []platform.Platform) error {
	files, err := binariesOf(img, platforms)
	if err != nil {
		return err
	}
	if err := d.cleanLayout(ctx, img, platforms); err != nil {
		return err
	}
	return d.remove(slices.DeleteFunc(files, isFolder)...)
}

// remove removes those of the files that exist, and the folders that this leaves empty.
func (d Dir) remove(files ...string) error {
	for _, name := range files {
		if err := os.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		dir := filepath.Dir(name)
		for dir != d.project.Output() && isFolder(dir) && os.Remove(dir) == nil {
			dir = filepath.Dir(dir)
		}
	}
	return nil
}
