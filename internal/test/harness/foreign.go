package harness

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"encoding/binary"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// This file makes other people's images, and reads ours, with
// go-containerregistry: none of multimage's own code takes part.

// Must returns value, and panics if setting a test up has failed.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// ELF returns the start of an executable for amd64, arm64 or s390x, which needs
// loader unless that is "". It is enough to be judged, not to be run.
func ELF(arch, loader string) string {
	order, data := binary.ByteOrder(binary.LittleEndian), elf.ELFDATA2LSB
	if arch == "s390x" {
		order, data = binary.BigEndian, elf.ELFDATA2MSB
	}
	machine := map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64, "s390x": elf.EM_S390}[arch]
	header := elf.Header64{Type: uint16(elf.ET_EXEC), Machine: uint16(machine), Version: 1, Phoff: 64, Ehsize: 64, Phentsize: 56, Phnum: 1}
	copy(header.Ident[:], elf.ELFMAG+string([]byte{byte(elf.ELFCLASS64), byte(data), 1}))
	segment := elf.Prog64{Type: uint32(elf.PT_LOAD)}
	if loader != "" {
		segment = elf.Prog64{Type: uint32(elf.PT_INTERP), Off: 64 + 56, Filesz: uint64(len(loader) + 1)}
	}
	return string(Must(binary.Append(Must(binary.Append(nil, order, header)), order, segment))) + loader + "\x00"
}

// A File is a member of a layer. A name that ends in a slash is a directory.
type File struct {
	Name, Content     string
	Symlink, HardLink string
	Mode              int64 // 0755 if zero
	UID               int
	ModTime           time.Time
	Capabilities      string // as setcap writes them
}

// Tar returns the archive of the files, in the order given.
func Tar(files ...File) []byte {
	var b bytes.Buffer
	archive := tar.NewWriter(&b)
	for _, f := range files {
		h := &tar.Header{Typeflag: tar.TypeReg, Name: f.Name, Mode: f.Mode, Uid: f.UID, Size: int64(len(f.Content)), ModTime: f.ModTime}
		h.Linkname = f.Symlink + f.HardLink
		if f.Capabilities != "" {
			h.PAXRecords = map[string]string{"SCHILY.xattr.security.capability": f.Capabilities}
		}
		switch {
		case strings.HasSuffix(f.Name, "/"):
			h.Typeflag = tar.TypeDir
		case f.Symlink != "":
			h.Typeflag = tar.TypeSymlink
		case f.HardLink != "":
			h.Typeflag = tar.TypeLink
		}
		if h.Mode == 0 {
			h.Mode = 0o755
		}
		Must(0, archive.WriteHeader(h))
		Must(io.WriteString(archive, f.Content))
	}
	return Must(&b, archive.Close()).Bytes()
}

// Layer returns a gzip layer with Docker's media type.
func Layer(files ...File) v1.Layer {
	data := Tar(files...)
	return Must(tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }))
}

// Image returns an image with Docker's media types, whose config states a
// platform such as linux/arm/v7.
func Image(platform string, config v1.Config, layers ...v1.Layer) v1.Image {
	image := Must(mutate.AppendLayers(empty.Image, layers...))
	file, p := Must(image.ConfigFile()).DeepCopy(), Must(v1.ParsePlatform(platform))
	file.OS, file.Architecture, file.Variant, file.Config = p.OS, p.Architecture, p.Variant, config
	return Must(mutate.ConfigFile(image, file))
}

// Entry lists image under a platform, whatever its config says.
func Entry(platform string, image v1.Image) mutate.IndexAddendum {
	return mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: Must(v1.ParsePlatform(platform))}}
}

// Index returns an OCI index.
func Index(entries ...mutate.IndexAddendum) v1.ImageIndex {
	return mutate.AppendManifests(empty.Index, entries...)
}

// Push publishes an image or an index, and returns its digest.
func Push(t testing.TB, ref string, what remote.Taggable) string {
	t.Helper()
	if err := remote.Push(Must(name.ParseReference(ref)), what); err != nil {
		t.Fatal(err)
	}
	return Get(t, ref).Digest.String()
}

// Get reads what a reference holds.
func Get(t testing.TB, ref string) *remote.Descriptor {
	t.Helper()
	desc, err := remote.Get(Must(name.ParseReference(ref)))
	if err != nil {
		t.Fatal(err)
	}
	return desc
}

// A Member is an entry of an image's file system.
type Member struct {
	tar.Header
	Content string
}

// Unpack returns an image's file system, by absolute path.
func Unpack(t testing.TB, image v1.Image) map[string]Member {
	t.Helper()
	stream := mutate.Extract(image)
	defer stream.Close()
	members := map[string]Member{}
	for archive := tar.NewReader(stream); ; {
		h, err := archive.Next()
		if err == io.EOF {
			return members
		} else if err != nil {
			t.Fatal(err)
		}
		members["/"+strings.Trim(h.Name, "/")] = Member{*h, string(Must(io.ReadAll(archive)))}
	}
}
