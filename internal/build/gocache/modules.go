package gocache

import (
	"archive/tar"
	"context"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"github.com/multimage-build/multimage/internal/build/gobuild"
	"github.com/multimage-build/multimage/internal/build/gocache/modcache"
	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/console"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/session"
	"github.com/multimage-build/multimage/internal/store/cache"
	"github.com/multimage-build/multimage/internal/store/registry"
	"github.com/multimage-build/multimage/internal/sys/atomicfile"
	"github.com/multimage-build/multimage/internal/sys/parallel"
	"github.com/multimage-build/multimage/internal/sys/paths"
)

// modules are the files of downloaded modules that a project's builds read. Each
// of its own modules has a tag with one pack, for all platforms and images.
type modules struct {
	store
	restored parallel.Memo[string, restoredModules] // by tag
	envs     parallel.Memo[string, []string]

	mu     sync.Mutex
	misses map[string][]miss // by tag
}

type restoredModules struct {
	held  *oci.Manifest
	dir   string // "" if there are none
	known bool   // the repository has answered
}

// A miss is main packages that were loaded with the go command's own module cache.
type miss struct {
	command gobuild.Command
	mains   []string
}

// WithModules returns a context under which go commands take their modules from
// CACHE_REPO where they can. save stores those that they had to take from elsewhere.
func WithModules(ctx context.Context, s *session.Session, p *config.Project) (_ context.Context, save func()) {
	if p.CacheRepo.IsZero() {
		return ctx, func() {}
	}
	m := &modules{store: store{s, p}, misses: map[string][]miss{}}
	ctx = gobuild.WithKeptModules(ctx, gobuild.KeptModules{Env: m.env, Missed: m.missed})
	return ctx, func() { m.saveAll(ctx) }
}

func modulesTag(c gobuild.Command) string {
	_, modulePath := config.Module(c.Dir)
	return shortHash(modulePath) + "-modules"
}

func (m *modules) env(ctx context.Context, c gobuild.Command) []string {
	env, _ := m.envs.Get(ctx, c.Dir+"\n"+c.Settings.Get("GOTOOLCHAIN"), func() ([]string, error) {
		tools, err := c.Toolchain(ctx)
		if err != nil || tools.CacheProg != "" {
			return nil, err
		}
		restored := m.restore(ctx, modulesTag(c))
		if restored.dir == "" {
			return nil, ctx.Err()
		}
		env := []string{"GOMODCACHE=" + restored.dir, "GOPROXY=off", "GONOPROXY=none"}
		if paths.Within(tools.ModCache, tools.Root) {
			env = append(env, "PATH="+m.offer(tools)+string(filepath.ListSeparator)+m.session.Host.Env.Get("PATH"))
		}
		return env, nil
	})
	return env
}

// offer returns a folder for PATH in which the go command finds a toolchain that it
// has downloaded to its own module cache. It looks there before it downloads one.
func (m *modules) offer(tools gobuild.Toolchain) string {
	dir := m.folder("toolchain-" + shortHash(tools.Root))
	name, _, _ := strings.Cut(tools.Version, " ")
	exe := config.ExeSuffix(runtime.GOOS)
	_ = os.MkdirAll(dir, 0o777)
	_ = os.Symlink(filepath.Join(tools.Root, "bin", "go"+exe), filepath.Join(dir, name+exe))
	tidy(dir)
	return dir
}

func (m *modules) restore(ctx context.Context, tag string) restoredModules {
	restored, _ := m.restored.Get(ctx, tag, func() (restoredModules, error) {
		held, repo, err := m.lookup(ctx, tag)
		if held == nil || len(held.Layers) != 1 {
			return restoredModules{known: err == nil}, err // restoring the compiler's cache reports it
		}
		// The go command indexes a module by its folder, so other files need another folder.
		dir := m.folder("modules-" + held.Layers[0].Digest.Hex[:24])
		if !m.isIntact(dir) {
			task := m.session.Console.Task("go-cache", "modules")
			if err := m.unpack(ctx, registry.Blob(repo, held.Layers[0]), dir); err != nil {
				if ctx.Err() == nil {
					m.session.Console.Notef("not using %s, which is damaged: %v", m.project.CacheRepo.Tag(tag), err)
				}
				return restoredModules{held: held, known: true}, err
			}
			task.Done("restored " + console.Size(held.Layers[0].Size))
		}
		tidy(dir)
		return restoredModules{held: held, dir: dir, known: true}, nil
	})
	return restored
}

func sizesKey(dir string) string { return "sizes of module files\n" + dir }

// isIntact reports whether dir still has each file that was unpacked there. A cleaner of old files may have taken some.
func (m *modules) isIntact(dir string) bool {
	sizes, ok := cache.Load[map[string]int64](m.session.Cache, sizesKey(dir))
	for name, size := range sizes {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Size() != size {
			return false
		}
	}
	return ok
}

// unpack makes dir appear whole, or not at all.
func (m *modules) unpack(ctx context.Context, blob oci.Blob, dir string) error {
	stage, err := m.scratch()
	if err != nil {
		return err
	}
	defer os.RemoveAll(stage)
	u := modcache.NewUnpacker(stage)
	addFile := func(h *tar.Header, content io.Reader, _ *buffer) error { return u.Add(h.Name, content) }
	if err := readPack(ctx, blob, addFile); err != nil {
		return err
	}
	sizes, err := u.Finish()
	if err != nil {
		return err
	}
	cache.Store(m.session.Cache, sizesKey(dir), sizes)
	if m.isIntact(dir) { // another run has made it meanwhile, and may be reading it
		return nil
	}
	_ = os.RemoveAll(dir)
	if err := os.Rename(stage, dir); err != nil && !m.isIntact(dir) {
		return err
	}
	return nil
}

func (m *modules) scratch() (string, error) {
	if err := os.MkdirAll(m.folder(""), 0o777); err != nil {
		return "", err
	}
	return os.MkdirTemp(m.folder(""), atomicfile.TempPrefix)
}
