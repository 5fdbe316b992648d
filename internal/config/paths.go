package config

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/oci/platform"
	"github.com/multimage-build/multimage/internal/sys/paths"
)

// OutputDir holds everything that a build leaves in the project.
const OutputDir = "_output"

// Output returns a path inside the output directory.
func (p *Project) Output(parts ...string) string {
	return filepath.Join(append([]string{p.Root, OutputDir}, parts...)...)
}

// Rel returns path as the user would type it.
func (p *Project) Rel(path string) string {
	if rel, err := filepath.Rel(p.Root, path); err == nil {
		return filepath.ToSlash(rel)
	}
	return path
}

// Abs returns the file that a path in image.yaml names.
func (p *Project) Abs(path string) string { return paths.From(p.Root, filepath.FromSlash(path)) }

// ReadText returns the file that a path in image.yaml names, as UTF-8.
func (p *Project) ReadText(path string) (string, error) { return ReadText(p.Root, p.Rel(p.Abs(path))) }

// Boundary returns the directory that added files must stay inside.
func (p *Project) Boundary() string { return cmp.Or(p.Git.Top, p.Root) }

// OutputFolders lists the folders that releasing the image writes to.
func (i *Image) OutputFolders() []string {
	folders := []string{i.Project.Output()}
	for _, at := range append(slices.Clip(i.Registries), i.Project.CacheRepo) {
		if at.Dir != "" {
			folders = append(folders, i.Project.Abs(at.Dir))
		}
	}
	return folders
}

// IsBuilt reports whether path is where one of our targets leaves a result. Other
// tools may keep files of their own in the output directory.
func (p *Project) IsBuilt(path string) bool {
	rest, inside := strings.CutPrefix(path, p.Output()+string(filepath.Separator))
	if !inside {
		return false
	}
	parts := strings.Split(filepath.ToSlash(rest), "/")
	isForArch := func(name string) bool {
		return slices.ContainsFunc(platform.All(), func(arch platform.Platform) bool {
			return strings.HasSuffix(strings.TrimSuffix(name, ".exe"), "-"+arch.Name)
		})
	}
	isImage := slices.ContainsFunc(p.all, func(i *Image) bool { return strings.HasPrefix(parts[0]+"-", strings.ToLower(i.Folder)+"-") })
	switch {
	case len(parts) < 2:
		return false
	case parts[0] == "dist":
		made, _ := fs.Glob(os.DirFS(p.Output(".dist")), "*/*/"+parts[1]) // distName can give any name
		return isForArch(parts[1]) || parts[1] == ChecksumFile || len(made) > 0
	}
	return parts[0] == ".dist" || isImage && (parts[1] == "oci" || len(parts) == 2 && isForArch(parts[1]))
}
