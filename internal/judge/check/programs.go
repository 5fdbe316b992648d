package check

import (
	"context"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/oci/platform"
	"github.com/multimage-build/multimage/internal/oci/rootfs"
)

// Added checks every program and library in a layer that we add. Code for
// processors that Linux images never run on, such as firmware, is data.
func Added(listed platform.Platform, layer *rootfs.Listing) error {
	for _, name := range slices.Sorted(maps.Keys(layer.Nodes)) {
		if p := layer.Nodes[name].Program; p != nil && p.ELF.Known() {
			if err := builtFor(listed, name, p); err != nil {
				return err.Hintf("add the file that was built for %s; from: can hold ${ARCH}", listed.Name)
			}
		}
	}
	return nil
}

// builtFor checks the processor of an ELF file, and the level of a Go program.
// amd64v2 passes for amd64: it is the default of some distributions' toolchains,
// and their whole images ask for it under that name.
func builtFor(listed platform.Platform, name string, p *rootfs.Program) *fault.Error {
	if p.ELF != listed.ELF {
		return fault.Unfit.Errorf("%s is built for %s, not for %s", name, p.ELF, listed.Name)
	}
	if needs := listed.AtLevel(p.Level); !listed.Runs(needs) && needs.Name != "amd64v2" {
		return fault.Unfit.Errorf("%s is built with %s, which %s does not run", name, p.Level, listed.Name)
	}
	return nil
}

var (
	libraryName = regexp.MustCompile(`\.(so|node)(\.|$)`)
	// The files by which one processor runs the programs of another.
	emulators = []string{"qemu-*-static", "qemu-x86_64", "qemu-i386", "qemu-aarch64", "qemu-arm", "box64", "box86", "FEXInterpreter"}
)

// Programs refuses an image to which programs for another processor were added
// in place of its own, whether or not it starts them.
//
// An image does not say where its base ends, and a base may rightly hold foreign
// code: a compiler's libraries, firmware, test data. Such code comes in a layer
// with programs that do run here, and stays out of the directories for commands.
// So a foreign program counts if it is among the commands, or if nothing in its
// layer runs here.
func Programs(ctx context.Context, listed platform.Platform, config v1.Config, files rootfs.FS) error {
	s := &survey{listed: listed, files: files.View(), commandDirs: []string{"/"}, native: map[string]bool{}}
	for _, entry := range config.Env {
		if dirs, ok := strings.CutPrefix(entry, "PATH="); ok {
			s.commandDirs = append(s.commandDirs, strings.Split(dirs, ":")...)
		}
	}
	var layers []layerPrograms
	for _, layer := range files {
		l, err := layer(ctx)
		if err != nil {
			return err
		}
		layers = append(layers, s.classify(l))
	}
	for _, layer := range layers {
		for _, program := range layer.foreign {
			if s.isMeant(layer, program) {
				continue
			}
			now, err := s.files.Find(ctx, program.Path)
			if err != nil {
				return err
			}
			if now.Node == program.Node { // no later layer has replaced or removed it
				return s.refuse(ctx, program)
			}
		}
	}
	return nil
}

// A survey looks at all the programs of an image.
type survey struct {
	listed      platform.Platform
	files       *rootfs.View
	commandDirs []string
	native      map[string]bool // the paths of programs that run here, without the names of architectures
}

// layerPrograms is what one layer holds.
type layerPrograms struct {
	foreign   []rootfs.File
	hasNative bool
	libraries map[platform.ELF]bool
}

func (s *survey) classify(l *rootfs.Listing) layerPrograms {
	found := layerPrograms{libraries: map[platform.ELF]bool{}}
	for name, node := range l.Nodes {
		file := rootfs.File{Path: name, Node: node}
		p := node.Program
		switch {
		case p == nil || !p.ELF.Known():
		case libraryName.MatchString(path.Base(name)):
			found.libraries[p.ELF] = true
		case !isExecutable(file):
		case builtFor(s.listed, name, p) == nil:
			found.hasNative = true
			s.native[platform.WithoutNames(name)] = true
		default:
			found.foreign = append(found.foreign, file)
		}
	}
	slices.SortFunc(found.foreign, func(a, b rootfs.File) int { return strings.Compare(a.Path, b.Path) })
	return found
}

// refuse returns the error for a foreign program, or nil if the image has an emulator.
func (s *survey) refuse(ctx context.Context, program rootfs.File) error {
	for _, pattern := range emulators {
		found, err := s.files.FilesCalled(ctx, pattern)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(found, func(f rootfs.File) bool { return f.Program.ELF == s.listed.ELF }) {
			return nil
		}
	}
	return builtFor(s.listed, program.Path, program.Program).Hintf("build the image again with programs for %s", s.listed)
}

// isMeant reports whether a foreign program looks to be there on purpose.
func (s *survey) isMeant(layer layerPrograms, program rootfs.File) bool {
	dir, processor := path.Dir(program.Path), program.Program.ELF
	neutral := platform.WithoutNames(program.Path)
	switch {
	case strings.HasPrefix(path.Base(program.Path), "qemu-"): // it ran the RUN steps of a cross build
		return true
	case strings.Contains(program.Path, "/testdata/"):
		return true
	case neutral != program.Path && (layer.hasNative || s.native[neutral]): // one of a set, named by architecture
		return true
	case s.listed.ELF.Widens(processor) && (layer.hasNative || layer.libraries[processor]): // multi-lib
		return true
	}
	isCommand := slices.Contains(s.commandDirs, dir) || path.Base(dir) == "bin" || path.Base(dir) == "sbin"
	return layer.hasNative && !isCommand
}
