package gocache

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/klauspost/compress/zstd"

	"github.com/multimage-build/multimage/internal/build/gobuild"
	"github.com/multimage-build/multimage/internal/build/gocache/modcache"
	"github.com/multimage-build/multimage/internal/console"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/store/registry"
)

func (m *modules) missed(c gobuild.Command, mains []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	tag := modulesTag(c)
	m.misses[tag] = append(m.misses[tag], miss{c, mains})
}

func (m *modules) saveAll(ctx context.Context) {
	m.mu.Lock()
	all := maps.Clone(m.misses) // listing them adds more
	m.mu.Unlock()
	for tag, misses := range all {
		if err := m.save(ctx, tag, misses); err != nil {
			m.session.Console.Notef("the modules were not saved to CACHE_REPO: %v", err)
		}
	}
}

// save adds what the misses needed to the tag's pack, and drops the modules that go.sum no longer has.
func (m *modules) save(ctx context.Context, tag string, misses []miss) error {
	tools, err := misses[0].command.Toolchain(ctx)
	if err != nil || tools.CacheProg != "" {
		return err
	}
	restored := m.restore(ctx, tag)
	if !restored.known {
		return nil
	}
	repo, err := m.writer(ctx)
	if err != nil {
		return err
	}
	selection := modcache.Selection{Whole: tools.ModCache, Kept: restored.dir, Replaced: map[string]string{}}
	if err := selectPackages(ctx, &selection, misses); err != nil {
		return err
	}
	files, err := selection.Files()
	if err != nil || len(files) == 0 || restored.dir != "" && !slices.ContainsFunc(files, isMissingFrom(restored.dir)) {
		return err
	}
	if err := m.checkSource(ctx, tools, files); err != nil {
		return err
	}
	scratch, err := m.scratch()
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	blob, err := packFiles(ctx, scratch, files)
	if err != nil {
		return err
	}
	if err := repo.PutBlob(ctx, blob); err != nil {
		return err
	}
	if err := point(ctx, repo, tag, restored.held, oci.Body{Layers: []v1.Descriptor{blob.Descriptor}}); err != nil {
		return err
	}
	m.session.Console.Task("go-cache", "modules").Done("saved " + console.Size(blob.Size))
	return nil
}

// checkSource keeps a private module's source out of a public repository, which a public image may have.
func (m *modules) checkSource(ctx context.Context, tools gobuild.Toolchain, files []modcache.File) error {
	first := slices.IndexFunc(files, func(f modcache.File) bool { return tools.IsPrivate(f.ModulePath()) })
	var reason string
	switch {
	case first >= 0:
		reason = files[first].ModulePath() + " is a private module"
	case tools.HasOwnProxy() && m.session.Registry.HasLogins(ctx, m.project.CacheRepo): // with none, its network is trusted
		reason = "GOPROXY may serve private modules"
	default:
		return nil
	}
	err := m.session.Registry.CheckPrivate(ctx, m.project.CacheRepo)
	if errors.Is(err, registry.ErrExposed) {
		return fmt.Errorf("%w, and %s; make the repository private", err, reason)
	}
	return err
}

func isMissingFrom(dir string) func(modcache.File) bool {
	return func(f modcache.File) bool { return !f.IsIn(dir) }
}

// selectPackages adds to s the packages that the misses import, and the go.sum files that apply to them.
func selectPackages(ctx context.Context, s *modcache.Selection, misses []miss) error {
	sumFiles := map[string]bool{}
	for _, miss := range misses {
		packages, err := miss.command.ListMains(ctx, miss.mains)
		if err != nil {
			return err
		}
		for _, file := range miss.command.SumFiles() {
			sumFiles[file] = true
		}
		for _, p := range packages {
			if p.Module == nil {
				continue
			}
			s.Imports = append(s.Imports, p.ImportPath)
			if by := p.Module.Replace; by != nil {
				s.Replaced[by.Path+"@"+by.Version] = p.Module.Path
			}
		}
	}
	for file := range sumFiles {
		text, _ := os.ReadFile(file)
		s.GoSum += string(text) + "\n"
	}
	return nil
}

func packFiles(ctx context.Context, scratch string, files []modcache.File) (oci.Blob, error) {
	w, err := newPackWriter(ctx, scratch, zstd.SpeedBetterCompression)
	if err != nil {
		return oci.Blob{}, err
	}
	defer w.file.Close()
	for _, f := range files {
		data, err := f.Read()
		if err != nil {
			return oci.Blob{}, err
		}
		if err := w.add(f.Name, data); err != nil {
			return oci.Blob{}, err
		}
	}
	return w.finish()
}
