package image

import (
	"context"
	"fmt"
	"io/fs"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/build/disk"
	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/oci/rootfs"
	"github.com/multimage-build/multimage/internal/sys/lists"
)

// A Tree is an item of files, with what its from: gives.
type Tree struct {
	Copy    config.Copy
	Sources []Source
}

// A Source is a file, or a folder with its members, each after its own folder.
type Source struct {
	File
	Members []File
}

// A File is a file, a folder or a link of the project.
type File struct {
	Name    string      // with slashes; a member's starts below its Source
	Mode    fs.FileMode // the type, with 0644 or 0755
	Link    string
	Content *disk.File // nil unless it is a regular file
}

// DigestOf names some files, with their modes and their content.
func DigestOf(ctx context.Context, files []File) (v1.Hash, error) {
	contents, err := disk.Keys(ctx, lists.Map(files, func(f File) *disk.File { return f.Content }))
	sum := oci.NewDigester()
	for i, f := range files {
		_, _ = fmt.Fprintf(sum, "%q %s %q\n", f.Name, f.Mode, f.Link+contents[i])
	}
	return sum.Digest(), err
}

func (f File) entry() entry {
	switch f.Mode.Type() {
	case fs.ModeDir:
		return entry{kind: rootfs.Directory, mode: 0o755}
	case fs.ModeSymlink:
		return entry{kind: rootfs.Symlink, mode: 0o777, link: f.Link}
	}
	return entry{kind: rootfs.Regular, mode: int64(f.Mode.Perm()), source: f.Content}
}
