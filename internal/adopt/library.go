package adopt

import (
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/mod/modfile"

	"github.com/multimage-build/multimage"
	"github.com/multimage-build/multimage/internal/fault"
)

const (
	modulePath  = "github.com/multimage-build/multimage"
	targetsPath = modulePath + "/targets"
	mageModule  = "github.com/magefile/mage"
)

// A Library is the copy of multimage that the magefiles will import.
type Library struct {
	version string
	dir     string // a checkout, as the user wrote it; "" for a release
	files   fs.FS
}

// Release returns this program's own source, which was published as version.
func Release(version string) Library { return Library{version: version, files: multimage.Files} }

// Checkout returns the source in dir.
func Checkout(dir string) (Library, error) {
	if !isCheckout(dir) {
		return Library{}, fault.Usage.Errorf("%s is not a checkout of multimage", dir).
			Hintf("give -from the folder whose go.mod says module %s", modulePath)
	}
	return Library{version: "v0.0.0", dir: dir, files: os.DirFS(dir)}, nil
}

func isCheckout(dir string) bool {
	data, _ := os.ReadFile(filepath.Join(dir, "go.mod"))
	return modfile.ModulePath(data) == modulePath
}

// fromMageDir returns how a go.mod in the magefiles folder names dir, which is
// absolute or relative to the project root.
func fromMageDir(dir string) string {
	if filepath.IsAbs(dir) {
		return filepath.Clean(dir)
	}
	return filepath.ToSlash(filepath.Join("..", dir))
}
