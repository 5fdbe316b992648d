package check

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/oci/capability"
	"github.com/multimage-build/multimage/internal/oci/platform"
	"github.com/multimage-build/multimage/internal/oci/rootfs"
)

// DefaultPath is what runtimes search when an image sets no PATH.
const DefaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// A runtime starts one program in an image, as runc and the kernel would.
type runtime struct {
	platform    platform.Platform
	pod         *Pod
	files       *rootfs.View
	mounts      []string // the real paths of the pod's volumes
	workdir     rootfs.File
	search      string // PATH
	libraryPath string // LD_LIBRARY_PATH
	user        rootfs.Identity
	effective   capability.Set
	launches    int // of one program by another, so far
	found       Start
}

// newRuntime does what a runtime does before it looks for the program.
func newRuntime(ctx context.Context, p platform.Platform, c Container, files rootfs.FS) (*runtime, error) {
	if err := c.validate(); err != nil {
		return nil, err
	}
	made := rootfs.NewListing()
	r := &runtime{platform: p, pod: c.Pod, files: files.With(rootfs.Known(made)).View(), search: DefaultPath}
	for _, entry := range c.Config.Env {
		r.setenv(entry)
	}
	var err error
	r.user, err = c.identity(ctx, r.files)
	if err != nil {
		return nil, err
	}
	// Any other user holds only what was asked for by name.
	r.effective = c.Pod.capabilities(0)
	if r.user.UID == 0 {
		r.effective = c.Pod.capabilities(everyRuntime)
	}
	if err := r.mount(ctx, made, c); err != nil {
		return nil, err
	}
	return r, r.enter(ctx, made, cmp.Or(c.Config.WorkingDir, "/"))
}

// enter sets the working directory. The runtime creates one that is missing,
// but not the target of a link.
func (r *runtime) enter(ctx context.Context, made *rootfs.Listing, workdir string) error {
	const hint = "set workdir to the full path of a directory"
	if !path.IsAbs(workdir) {
		return fault.Unfit.Errorf("its working directory %.300q is not an absolute path", workdir).Hintf(hint)
	}
	dir := rootfs.File{Path: "/"}
	for part := range strings.SplitSeq(path.Clean(workdir), "/") {
		name := path.Join(dir.Path, part)
		next, err := r.files.Resolve(ctx, name)
		if err == nil && next.Node == nil && next.Path != name {
			return fault.Unfit.Errorf("its working directory %.300s leads through a link to nothing", workdir).Hintf(hint)
		}
		dir, err = r.makeDir(ctx, made, "its working directory", name)
		if err != nil {
			return err
		}
	}
	r.workdir = dir
	return nil
}

func (r *runtime) setenv(entry string) {
	name, value, _ := strings.Cut(entry, "=")
	switch name {
	case "PATH":
		r.search = value
	case "LD_LIBRARY_PATH":
		r.libraryPath = value
	}
}

// mount makes the places for what every runtime mounts, and for the volumes.
func (r *runtime) mount(ctx context.Context, made *rootfs.Listing, c Container) error {
	for _, name := range []string{"/proc", "/sys", "/dev"} {
		dir, err := r.makeDir(ctx, made, "the mount point", name)
		if err != nil {
			return err
		}
		made.Emptied[dir.Path] = true
	}
	if _, err := r.makeDir(ctx, made, "the place for hosts and resolv.conf,", "/etc"); err != nil {
		return err
	}
	if c.Pod == nil {
		for _, name := range slices.Sorted(maps.Keys(c.Config.Volumes)) {
			if _, err := r.makeDir(ctx, made, "its volume", name); err != nil {
				return err
			}
		}
		return nil
	}
	for _, name := range c.Pod.Mounts {
		file, err := r.files.Find(ctx, name)
		if err != nil {
			return err
		}
		if file.Path != "" {
			r.mounts = append(r.mounts, file.Path)
		}
	}
	return nil
}

// makeDir returns a directory that the runtime needs, and adds it to made if the
// image lacks it. The runtime is root, so no permission stands in its way.
func (r *runtime) makeDir(ctx context.Context, made *rootfs.Listing, what, name string) (rootfs.File, error) {
	dir, err := r.files.Resolve(ctx, path.Join("/", name))
	switch {
	case rootfs.LeadsNowhere(err) || dir.Node != nil && dir.Kind != rootfs.Directory:
		return dir, fault.Unfit.Errorf("%s %.300s is not a directory", what, name).
			Hintf("choose another path, or remove what the image has there")
	case err != nil || dir.Node != nil:
		return dir, err
	}
	if err := made.Add(&tar.Header{Typeflag: tar.TypeDir, Name: dir.Path, Mode: 0o755}, nil); err != nil {
		return dir, err
	}
	return r.files.Resolve(ctx, dir.Path)
}

// An inVolume ends the check where a path leads into a pod's volume, whose
// content is not known.
type inVolume struct{ mount string }

func (e inVolume) Error() string {
	return fmt.Sprintf("what it starts may come from the volume at %.300s", e.mount)
}

func isInVolume(err error) bool {
	_, ok := errors.AsType[inVolume](err)
	return ok
}

func (r *runtime) outsideVolumes(name string) error {
	for _, mount := range r.mounts {
		if name == mount || strings.HasPrefix(name, mount+"/") {
			return inVolume{mount}
		}
	}
	return nil
}

// open follows a path from the working directory, as the user. A path that leads
// nowhere gives a file with no node.
func (r *runtime) open(ctx context.Context, name string) (rootfs.File, error) {
	file, err := r.files.Walk(ctx, r.workdir, name, func(dir rootfs.File) error {
		if err := r.outsideVolumes(dir.Path); err != nil {
			return err
		}
		return r.maySearch(dir, name)
	})
	switch {
	case rootfs.LeadsNowhere(err):
		return rootfs.File{}, nil
	case err != nil:
		return file, err
	}
	return file, r.outsideVolumes(file.Path)
}
