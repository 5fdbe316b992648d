package output

import (
	"context"
	"io/fs"
	"os"
	"slices"

	"github.com/multimage-build/multimage/internal/build/disk"
	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/oci"
)

// A Checksum describes a file of dist.
type Checksum struct {
	Name, SHA256 string
	Size         int64
}

func (c Checksum) line() string { return c.SHA256 + "  " + c.Name + "\n" }

func lines(list []Checksum) []byte {
	var text []byte
	for _, c := range list {
		text = append(text, c.line()...)
	}
	return text
}

func checksumOfList(text []byte) Checksum {
	return Checksum{Name: config.ChecksumFile, SHA256: oci.DigestOf(text).Hex}
}

func hasName(list []Checksum, name string) bool {
	return slices.ContainsFunc(list, func(c Checksum) bool { return c.Name == name })
}

// A hashed file is known again by its identity, size and time.
type hashed struct {
	info fs.FileInfo
	sum  Checksum
}

// checksumOf reads a file only once, though it is asked for where it was made and where it was put.
func (d Dir) checksumOf(ctx context.Context, file string) (Checksum, error) {
	info, err := os.Stat(file)
	if err != nil {
		return Checksum{}, err
	}
	if found, ok := d.hashed.Load(info.Name()); ok {
		earlier := found.(hashed)
		if os.SameFile(earlier.info, info) && earlier.sum.Size == info.Size() && earlier.info.ModTime().Equal(info.ModTime()) {
			return earlier.sum, nil
		}
	}
	read, err := disk.SumOf(ctx, file)
	if err != nil {
		return Checksum{}, err
	}
	sum := Checksum{Name: info.Name(), SHA256: read.Digest.Hex, Size: read.Size}
	d.hashed.Store(sum.Name, hashed{info, sum})
	return sum, nil
}
