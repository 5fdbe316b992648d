package licenses

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/sys/paths"
)

const maxFileSize = 8 << 20

var (
	licenceName = regexp.MustCompile(`(?i)(^|[-_./])((un)?licen[cs]es?|copying\d?|copyleft|copyright)($|[-_./])`)
	noticeName  = regexp.MustCompile(`(?i)(^|[-_.])notices?($|[-_.])|^(patents|legal|authors)($|\.)`)
	// Such as license.go, update-licenses.sh and .licenserc.yaml.
	notText = regexp.MustCompile(`(?i)^\.|\.(go|[chs]|cc|cpp|proto|sh|bash|py|js|ts|bzl|mk|json|ya?ml|toml|tmpl|tpl|png|svg|exe)$`)
)

// IsDocument reports whether a file has a name that Collect looks for.
func IsDocument(file string) bool {
	name := filepath.Base(file)
	inFolder := FolderOf(file) != filepath.Dir(file)
	return !notText.MatchString(name) && (inFolder || licenceName.MatchString(name) || noticeName.MatchString(name))
}

// FolderOf returns the folder whose code a document applies to.
func FolderOf(file string) string {
	dir := filepath.Dir(file)
	if filepath.Base(dir) == "LICENSES" {
		return filepath.Dir(dir)
	}
	return dir
}

func hasLicence(files map[string][]byte) bool {
	for name := range files {
		if top, _, _ := strings.Cut(name, "/"); licenceName.MatchString(top) {
			return true
		}
	}
	return false
}

// files returns the module's files by their path in it. One that has no licence
// of its own, and lies in a repository, has that of the nearest folder above.
func (m *module) files(p *config.Project, overlay map[string]string) (map[string][]byte, error) {
	top := m.dir
	switch {
	case m.local && paths.Within(p.Boundary(), m.dir):
		top = p.Boundary()
	case m.local:
		top = cmp.Or(paths.FindUp(m.dir, ".git"), m.dir)
	}
	c := collector{project: p, top: top, overlay: overlay, files: map[string][]byte{}}
	for folder := range m.folders {
		if err := c.read(filepath.Join(m.dir, folder), filepath.ToSlash(folder)); err != nil {
			return nil, err
		}
	}
	if m.path == goName && !hasLicence(c.files) { // packagers move it out of GOROOT
		for _, dir := range []string{filepath.Dir(m.dir), "/usr/share/licenses/golang", "/usr/share/licenses/go"} {
			if data, err := os.ReadFile(filepath.Join(dir, "LICENSE")); err == nil && strings.Contains(string(data), "The Go Authors") {
				c.files["LICENSE"] = data
				break
			}
		}
	}
	for dir := m.dir; !hasLicence(c.files) && dir != top && dir != filepath.Dir(dir); {
		dir = filepath.Dir(dir)
		if err := c.read(dir, "."); err != nil {
			return nil, err
		}
	}
	return c.files, nil
}

// A collector reads files that lie below top.
type collector struct {
	project *config.Project
	top     string
	overlay map[string]string
	files   map[string][]byte
}

// read adds the documents of dir under prefix.
func (c collector) read(dir, prefix string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name, full := path.Join(prefix, entry.Name()), filepath.Join(dir, entry.Name())
		_, taken := c.files[name]
		switch {
		case c.project.Ignores(full) && !c.project.Ignores(dir): // such as license.key: not in the commit, and perhaps a secret
		case entry.IsDir() && entry.Name() == "LICENSES": // as the REUSE specification has it
			err = c.read(full, name)
		case !taken && IsDocument(full):
			err = c.add(full, name, entry.Type())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c collector) add(full, name string, kind fs.FileMode) error {
	target, err := filepath.EvalSymlinks(full)
	if kind == fs.ModeSymlink {
		top, _ := filepath.EvalSymlinks(c.top)
		if err != nil || !paths.Within(top, target) {
			return errors.New(name + " is a link that leads nowhere, or out of its repository")
		}
	}
	if info, err := os.Stat(full); err != nil || !info.Mode().IsRegular() {
		return err
	}
	f, err := os.Open(cmp.Or(c.overlay[target], full))
	if err != nil {
		return err
	}
	defer f.Close()
	c.files[name], err = oci.ReadAtMost(f, maxFileSize, name)
	return err
}
