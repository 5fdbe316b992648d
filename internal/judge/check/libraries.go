package check

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/oci/rootfs"
)

var (
	// A GPU runtime mounts its driver's libraries when the container starts.
	driverLibrary = regexp.MustCompile(`^lib(cuda\.|nvidia-|nvcuvid\.)`)
	// musl's loader stands in for these itself, also behind gcompat.
	muslLibrary = regexp.MustCompile(`^(lib(c|pthread|rt|m|dl|util|xnet)\.|ld-linux)`)
)

// A linker finds shared libraries as a loader does. It looks wherever any loader
// would, so it refuses only what none of them finds.
type linker struct {
	*runtime
	isMusl bool
	dirs   []string
	cached []string // the paths in ld.so.cache
}

// link checks that the loader finds each shared library that a program asks for,
// and each that those ask for.
func (r *runtime) link(ctx context.Context, program, loader rootfs.File) error {
	if len(program.Program.Libraries) == 0 {
		return nil
	}
	l, err := r.newLinker(ctx, loader)
	if err != nil {
		return err
	}
	seen := map[string]bool{path.Base(program.Program.Interpreter): true}
	for queue := []rootfs.File{program}; len(queue) > 0; queue = queue[1:] {
		needer := queue[0]
		l.addRunPath(needer)
		for _, name := range needer.Program.Libraries {
			if seen[name] || l.isMusl && muslLibrary.MatchString(name) {
				continue
			}
			seen[name] = true
			library, err := l.find(ctx, needer, name)
			if err != nil {
				return err
			}
			if library.Node != nil {
				queue = append(queue, library)
			}
		}
	}
	return nil
}

func (r *runtime) newLinker(ctx context.Context, loader rootfs.File) (*linker, error) {
	home := strings.TrimPrefix(path.Dir(loader.Path), "/usr")
	l := &linker{runtime: r, dirs: []string{home, "/usr" + home, "/lib", "/usr/lib", "/lib64", "/usr/lib64"}}
	if r.libraryPath != "" {
		l.dirs = append(strings.Split(r.libraryPath, ":"), l.dirs...)
	}
	var err error
	l.cached, err = r.pathsIn(ctx, "/etc/ld.so.cache")
	if err != nil {
		return nil, err
	}
	musls, err := r.files.FilesCalled(ctx, "ld-musl-*")
	if err != nil || len(musls) == 0 {
		return l, err
	}
	l.isMusl = true
	configured, err := r.pathsIn(ctx, "/etc/"+strings.TrimSuffix(path.Base(loader.Path), ".so.1")+".path")
	l.dirs = slices.Concat(l.dirs, []string{"/usr/local/lib"}, configured)
	return l, err
}

// pathsIn returns what one of the loaders' own files lists.
func (r *runtime) pathsIn(ctx context.Context, name string) ([]string, error) {
	file, err := r.files.Find(ctx, name)
	if err != nil || file.Node == nil {
		return nil, err
	}
	return strings.Fields(file.Text), nil
}

func (l *linker) addRunPath(file rootfs.File) {
	if file.Program.RunPath == "" {
		return
	}
	origin := path.Dir(file.Path)
	expanded := strings.NewReplacer("$ORIGIN", origin, "${ORIGIN}", origin).Replace(file.Program.RunPath)
	l.dirs = append(strings.Split(expanded, ":"), l.dirs...)
}

// find returns the library under the path by which it was found, or a file with
// no node if it may come from outside the image.
func (l *linker) find(ctx context.Context, needer rootfs.File, name string) (rootfs.File, error) {
	var unknown string
	for _, place := range l.places(name) {
		file, err := l.open(ctx, place)
		switch {
		case isInVolume(err) || strings.Contains(place, "$"):
			unknown = place
		case err != nil && fault.CodeOf(err) != fault.Unfit:
			return file, err
		case err == nil && file.Is(rootfs.Regular) && file.Program != nil && file.Program.ELF == l.platform.ELF && l.mayRead(file):
			return rootfs.File{Path: place, Node: file.Node}, nil
		}
	}
	lack := fmt.Sprintf("%s needs the library %s, which is not in the image", needer.Path, name)
	hint := "choose a base that has it, add it with files, or link statically; if a volume brings it, set LD_LIBRARY_PATH in env"
	elsewhere, err := l.files.FilesCalled(ctx, name)
	if err != nil {
		return rootfs.File{}, err
	}
	if len(elsewhere) > 0 {
		lack = fmt.Sprintf("%s needs the library %s, but its loader does not find or cannot use %s", needer.Path, name, elsewhere[0].Path)
		hint = "put a readable one for this architecture in /usr/lib, or name its directory in LD_LIBRARY_PATH"
	}
	switch {
	case driverLibrary.MatchString(name):
		l.found.Doubt = lack + ", so a GPU runtime must bring it"
	case unknown != "":
		l.found.Doubt = fmt.Sprintf("%s, unless it is at %.300s", lack, unknown)
	case l.libraryPath != "" && len(elsewhere) == 0:
		l.found.Doubt = lack + ", so a volume on its LD_LIBRARY_PATH must bring it"
	default:
		return rootfs.File{}, fault.Unfit.Errorf("%s", lack).Hintf("%s", hint)
	}
	return rootfs.File{}, nil
}

// places lists the paths at which a library is looked for.
func (l *linker) places(name string) []string {
	if strings.Contains(name, "/") {
		return []string{name}
	}
	var places []string
	for _, dir := range l.dirs {
		places = append(places, cmp.Or(dir, ".")+"/"+name)
	}
	for _, cached := range l.cached {
		if path.Base(cached) == name {
			places = append(places, cached)
		}
	}
	return places
}
