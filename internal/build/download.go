package build

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/build/disk"
	"github.com/multimage-build/multimage/internal/build/gobuild"
	"github.com/multimage-build/multimage/internal/build/image"
	"github.com/multimage-build/multimage/internal/build/output"
	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/sys/lists"
)

// A download is a file of dist that has yet to be made.
type download struct {
	config.Download
	target  config.Compilation
	made    string                // where it waits until all are made
	outputs map[string]*disk.File // where each binary is compiled to, by its folder
	archive *output.Archive       // nil for a bare binary
	recipe  string                // all that decides its content
}

// planDownloads plans every file of dist, sorted by name. Two images may share one that is the same.
func (b *Builder) planDownloads(ctx context.Context) ([]download, error) {
	targets, err := b.project.DistCompilations()
	if err != nil {
		return nil, err
	}
	if err := b.inputs.Complete(); err != nil {
		return nil, err
	}
	byName := map[string]download{} // in lower case, for the file systems that ignore it
	for _, t := range targets {
		if err := b.inputs.CheckEmbedded(t.Image); err != nil {
			return nil, err
		}
		described, err := t.Downloads()
		if err != nil {
			return nil, err
		}
		for _, one := range described {
			d, err := b.planDownload(ctx, t, one)
			if err != nil {
				return nil, err
			}
			name := strings.ToLower(d.Name.Value)
			other, taken := byName[name]
			if !taken {
				byName[name] = d
			} else if other.recipe != d.recipe {
				return nil, b.clash(other, d)
			}
		}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b download) int { return strings.Compare(a.Name.Value, b.Name.Value) }), nil
}

func (b *Builder) clash(first, second download) error {
	file := b.project.Rel(b.output.DistPath(second.Name.Value))
	if first.target.Image != second.target.Image {
		at := second.Name
		if at.Origin.File == "" {
			at.Origin = second.target.Origin
		}
		return at.Errorf("%s and %s would write different programs to %s", first.target.Name, second.target.Name, file).
			Hintf("give one of them another distName or dist: [], or choose one with -image")
	}
	return second.Name.Errorf("both %s for %s and %s for %s would be written to %s",
		first.Binaries[0].Name, first.target.System(), second.Binaries[0].Name, second.target.System(), file).
		Hintf("tell them apart in distName with ${NAME}, ${OS} and ${ARCH}")
}

func (b *Builder) planDownload(ctx context.Context, t config.Compilation, described config.Download) (download, error) {
	d := download{Download: described, target: t, outputs: map[string]*disk.File{}}
	d.made = b.output.MadeForDist(t.Target, d.Name.Value)
	for _, binary := range d.Binaries {
		command, err := gobuild.NewCommand(t.Target, t.GOOS, binary.Dir)
		if err != nil {
			return d, err
		}
		d.recipe += fmt.Sprintf("%q %q %q %q\n", t.System(), binary.Dir, command.Settings, command.Flags)
		path := d.made
		if d.Archive != nil {
			path = b.output.MadeForDist(t.Target, "."+binary.Name+"-"+t.GOOS)
		}
		d.outputs[binary.Dir] = &disk.File{Path: path}
	}
	if d.Archive == nil {
		return d, nil
	}
	members, err := b.archiveMembers(ctx, d)
	d.archive = &output.Archive{Format: d.Archive.Format, Time: b.project.Date, Members: members}
	d.recipe += fmt.Sprintf("%q", namesOf(members))
	return d, err
}

func namesOf(members []image.File) []string {
	return lists.Map(members, func(member image.File) string { return member.Name })
}

// archiveMembers lists the binaries, the files and the folders that hold them, sorted by name.
func (b *Builder) archiveMembers(ctx context.Context, d download) ([]image.File, error) {
	trees, err := b.inputs.ArchiveFiles(ctx, d.target.Target, d.Archive.Files)
	if err != nil {
		return nil, err
	}
	all := members{}
	for _, binary := range d.Binaries {
		name := path.Base(binary.Path) + config.ExeSuffix(d.target.GOOS)
		if err := all.add(binary.Main, d.Archive.Folder, image.File{Name: name, Mode: 0o755, Content: d.outputs[binary.Dir]}); err != nil {
			return nil, err
		}
	}
	for _, tree := range trees {
		for _, source := range tree.Sources {
			if err := all.add(tree.Copy.From, d.Archive.Folder, source.File); err != nil {
				return nil, err
			}
			if err := all.add(tree.Copy.From, path.Join(d.Archive.Folder, source.Name), source.Members...); err != nil {
				return nil, err
			}
		}
	}
	return slices.SortedFunc(maps.Values(all), func(a, b image.File) int { return strings.Compare(a.Name, b.Name) }), nil
}

// members are those of an archive, by name.
type members map[string]image.File

// add puts files in a folder. at is the setting that asks for them.
func (m members) add(at config.Text, folder string, files ...image.File) error {
	for _, file := range files {
		file.Name = path.Join(".", folder, file.Name)
		for file.Name != "." {
			old, taken := m[file.Name]
			if taken && old != file && (!old.Mode.IsDir() || !file.Mode.IsDir()) {
				return at.Errorf("two things in the archive would be called %s", file.Name).
					Hintf("leave one out, or give the binary another path")
			}
			m[file.Name] = file
			file = image.File{Name: path.Dir(file.Name), Mode: fs.ModeDir}
		}
	}
	return nil
}
