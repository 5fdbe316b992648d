package config

import (
	"cmp"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/oci/platform"
	"github.com/multimage-build/multimage/internal/sys/lists"
)

// ChecksumFile lists the downloads, for sha256sum -c.
const ChecksumFile = "SHA256SUMS"

// FormatZip is the one format of archive that is not a tar packed with gzip.
const FormatZip = "zip"

// A Download is one file that dist writes: a binary, or an archive.
type Download struct {
	Name     Text
	Binaries []Binary
	Archive  *Archive // nil for a bare binary
}

// An Archive is distArchive for one system, with all substitutions made.
type Archive struct {
	Format string // also its extension
	Folder string // "" for none
	Files  []Copy // each has only From and Exclude
}

// ExeSuffix returns how the names of programs end on a system.
func ExeSuffix(goos string) string {
	if goos == "windows" {
		return ".exe"
	}
	return ""
}

// Downloads returns the files that dist writes for c.
func (c Compilation) Downloads() ([]Download, error) {
	var binaries []Binary // an image may hold one program at two paths
	for _, b := range c.Binaries {
		if !slices.ContainsFunc(binaries, func(other Binary) bool { return other.Dir == b.Dir }) {
			binaries = append(binaries, b)
		}
	}
	if c.File.DistArchive != nil {
		download, err := c.archiveOf(binaries)
		return []Download{download}, err
	}
	var list []Download
	for _, b := range binaries {
		name := c.Repository
		if len(binaries) > 1 {
			name = path.Base(b.Path)
		}
		x := c.distSubstituter(name)
		usual := Text{Value: b.Name + "-${OS}-${ARCH}${EXT}", Origin: c.Dist.Origin}
		list = append(list, Download{Name: x.fileName(c.File.DistName.or(usual)), Binaries: []Binary{b}})
		if x.err != nil {
			return nil, x.err
		}
	}
	return list, nil
}

func (c Compilation) archiveOf(binaries []Binary) (Download, error) {
	keys, x := c.File.DistArchive, c.distSubstituter(c.Repository)
	archive := &Archive{Format: "tar.gz", Folder: strings.TrimSuffix(x.strict(keys.Folder).Value, "/")}
	if c.GOOS == "windows" {
		archive.Format = FormatZip
	}
	archive.Format = cmp.Or(keys.Format.Value, archive.Format)
	if archive.Folder != "" && (!filepath.IsLocal(archive.Folder) || strings.Contains(archive.Folder, `\`)) {
		x.fail(keys.Folder.Errorf("%q is not a folder inside the archive", archive.Folder).
			Hintf("write a name, such as ${NAME}-${VERSION}"))
	}
	for _, from := range lists.Map(keys.Files, x.from) {
		if from.Value == "" {
			x.fail(from.Errorf("an item of files is empty").Hintf("name a file or a folder, or remove it"))
		}
		archive.Files = append(archive.Files, Copy{Origin: from.Origin, From: from, Exclude: lists.Map(keys.Exclude, x.strict)})
	}
	usual := Text{Value: path.Base(c.Repository) + "-${OS}-${ARCH}", Origin: c.Dist.Origin}
	name := x.fileName(c.File.DistName.or(usual))
	if slices.Contains([]string{".gz", ".tgz", ".zip"}, path.Ext(name.Value)) {
		x.fail(name.Errorf("%s would get a second extension", name.Value).Hintf("leave it out of distName; distArchive.format chooses it"))
	}
	name.Value += "." + archive.Format
	return Download{Name: name, Binaries: binaries, Archive: archive}, x.err
}

// ArchiveFiles returns the files that are packed with the binaries. They are no input of an image.
func (c Compilation) ArchiveFiles() []Copy {
	if !c.Dist.IsSet() && !c.DistOnly || c.File.DistArchive == nil {
		return nil
	}
	download, _ := c.archiveOf(nil) // Downloads reports any mistake
	return download.Archive.Files
}

func (c Compilation) distSubstituter(name string) *substituter {
	x := c.substituter(c.Platform.Name)
	x.values["NAME"] = name
	x.values["OS"] = c.GOOS
	x.values["EXT"] = ExeSuffix(c.GOOS)
	x.values["BARE_VERSION"] = c.Version.Value
	if versionLike.MatchString(c.Version.Value) {
		x.values["BARE_VERSION"] = strings.TrimPrefix(c.Version.Value, "v")
	}
	for _, word := range slices.Sorted(maps.Keys(c.File.DistSpelling)) {
		spelling := c.File.DistSpelling[word]
		arch, err := platform.Parse(word)
		system := systemCalled(word)
		switch {
		case system == c.GOOS:
			x.values["OS"] = spelling.Value
		case arch == c.Platform:
			x.values["ARCH"] = spelling.Value
		case err != nil && !slices.Contains(systems, system):
			known := append(platform.Names(platform.All()), systems...)
			x.fail(spelling.Errorf("distSpelling: %q is no system or architecture", word).
				Hintf("did you mean %s? Go's name comes first, as in darwin: Darwin", fault.Nearest(word, known)))
		}
	}
	return x
}

func (x *substituter) fileName(t Text) Text {
	t = x.strict(t)
	switch {
	case strings.ContainsAny(t.Value, `/\`):
		x.fail(t.Errorf("the name %q has a slash", t.Value).Hintf("all downloads go in one folder: write distName without one"))
	case strings.Trim(t.Value, ". ") == "" || strings.ContainsFunc(t.Value, unicode.IsControl) || strings.EqualFold(t.Value, ChecksumFile):
		x.fail(t.Errorf("a download cannot be called %q", t.Value).Hintf("write distName like ${NAME}-${OS}-${ARCH}${EXT}"))
	}
	return t
}
