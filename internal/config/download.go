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

// Downloads returns the files that dist writes for the target.
func (t DistTarget) Downloads() ([]Download, error) {
	var binaries []Binary // an image may hold one program at two paths
	for _, b := range t.Binaries {
		if !slices.ContainsFunc(binaries, func(other Binary) bool { return other.Dir == b.Dir }) {
			binaries = append(binaries, b)
		}
	}
	if t.File.DistArchive != nil {
		download, err := t.archiveOf(binaries)
		return []Download{download}, err
	}
	var list []Download
	for _, b := range binaries {
		name := t.Repository
		if len(binaries) > 1 {
			name = path.Base(b.Path)
		}
		x := t.distSubstituter(name)
		usual := Text{Value: b.Name + "-${OS}-${ARCH}${EXT}", Origin: t.OS.Origin}
		list = append(list, Download{Name: x.fileName(t.File.DistName.or(usual)), Binaries: []Binary{b}})
		if x.err != nil {
			return nil, x.err
		}
	}
	return list, nil
}

func (t DistTarget) archiveOf(binaries []Binary) (Download, error) {
	keys, x := t.File.DistArchive, t.distSubstituter(t.Repository)
	archive := &Archive{Format: "tar.gz", Folder: strings.TrimSuffix(x.strict(keys.Folder).Value, "/")}
	if t.OS.Value == "windows" {
		archive.Format = FormatZip
	}
	archive.Format = cmp.Or(keys.Format.Value, archive.Format)
	if archive.Folder != "" && (!filepath.IsLocal(archive.Folder) || strings.Contains(archive.Folder, `\`)) {
		x.fail(keys.Folder.Errorf("%q is not a folder inside the archive", archive.Folder).
			Hintf("write a name, such as ${NAME}-${VERSION}"))
	}
	for _, from := range lists.Map(keys.Files, x.strict) {
		if from.Value == "" {
			x.fail(from.Errorf("an item of files is empty").Hintf("name a file or a folder, or remove it"))
		}
		archive.Files = append(archive.Files, Copy{Origin: from.Origin, From: from, Exclude: lists.Map(keys.Exclude, x.strict)})
	}
	usual := Text{Value: path.Base(t.Repository) + "-${OS}-${ARCH}", Origin: t.OS.Origin}
	name := x.fileName(t.File.DistName.or(usual))
	name.Value += "." + archive.Format
	return Download{Name: name, Binaries: binaries, Archive: archive}, x.err
}

// ArchiveFiles returns the files that are packed with the binaries. They are no input of an image.
func (c Compilation) ArchiveFiles() []Copy {
	if !c.Dist && !c.DistOnly || c.File.DistArchive == nil {
		return nil
	}
	download, _ := DistTarget{Target: c.Target, OS: byDefault(c.GOOS)}.archiveOf(nil) // Downloads reports any mistake
	return download.Archive.Files
}

func (t DistTarget) distSubstituter(name string) *substituter {
	x := t.substituter(t.Platform.Name)
	x.values["NAME"] = name
	x.values["OS"] = t.OS.Value
	x.values["EXT"] = ExeSuffix(t.OS.Value)
	x.values["BARE_VERSION"] = t.Version.Value
	if versionLike.MatchString(t.Version.Value) {
		x.values["BARE_VERSION"] = strings.TrimPrefix(t.Version.Value, "v")
	}
	for _, word := range slices.Sorted(maps.Keys(t.File.DistSpelling)) {
		spelling := t.File.DistSpelling[word]
		arch, err := platform.Parse(word)
		switch system := systemCalled(word); {
		case system == t.OS.Value:
			x.values["OS"] = spelling.Value
		case arch == t.Platform:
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
