// Package gocache keeps the Go compiler's cache, and the module files that a build
// reads, in a repository, for CI runners that start with nothing.
//
// The cache travels as a few large packs, the layers of one manifest. Fetching
// entries one by one, as GOCACHEPROG would, costs a round trip for each level
// of the import graph, and a request for each package.
//
// The go command alone decides whether an entry applies, so whatever is
// restored, or is not, the binaries are the same. The cache only saves time, so
// no failure of it is more than a note.
package gocache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"go/version"
	"slices"
	"strings"
	"sync"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/build/gobuild"
	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/console"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/session"
	"github.com/multimage-build/multimage/internal/store/cache"
	"github.com/multimage-build/multimage/internal/store/registry"
	"github.com/multimage-build/multimage/internal/sys/parallel"
)

// A Cache is the compiler's cache for one platform of one project: a tag in the
// repository, and a GOCACHE directory of its own, in which use can be told from
// mere presence. A nil Cache leaves the go command to its usual one.
type Cache struct {
	store
	label  string
	family string // begins the tags of the project's caches for this Go and platform
	images []string
	dir    string
	task   *console.Task

	repo  registry.Repository
	held  *oci.Manifest // by its tag, or else by the nearest
	since time.Time

	mu        sync.Mutex
	packs     []pack // those of held that were restored
	completed bool   // a hollow entry had to be filled
}

// A pack is a layer, and the entries in it.
type pack struct {
	v1.Descriptor
	contents
}

// Restore fetches the cache for the images of p that are being built. platform
// is as in linux/arm64. It returns nil if there is none to use.
func Restore(ctx context.Context, s *session.Session, p *config.Project, tools gobuild.Toolchain, platform string) *Cache {
	if p.CacheRepo.IsZero() {
		return nil
	}
	_, modulePath := config.Module(p.Root)
	release, _, _ := strings.Cut(strings.TrimPrefix(tools.Version, "devel "), " ")
	c := &Cache{store: store{s, p}, label: strings.TrimPrefix(platform, "linux/")}
	if tools.CacheProg != "" {
		s.Console.Notef("CACHE_REPO is not used for %s: GOCACHEPROG has charge of the compiler's cache", c.label)
		return nil
	}
	c.family = fmt.Sprintf("%s-%s-%s", shortHash(modulePath), version.Lang(release), strings.ReplaceAll(platform, "/", "-"))
	c.dir, c.task = c.folder(c.family), s.Console.Task("go-cache", c.label)
	for _, image := range p.Images {
		c.images = append(c.images, image.Name)
	}
	c.task.Step("restoring")
	size, err := c.restore(ctx)
	switch {
	case ctx.Err() != nil:
		return nil
	case errors.Is(err, errDamaged):
		c.noteDamage(err)
	case err != nil:
		c.task.Done("not used")
		s.Console.Notef("compiling without CACHE_REPO: %v", err)
		return nil
	}
	c.task.Done("restored " + console.Size(size))
	return c
}

func (c *Cache) noteDamage(err error) {
	c.session.Console.Notef("compiling without some of %s: %v", c.project.CacheRepo.Tag(c.tag()), err)
}

// env returns the variables that make the go command use c.
func (c *Cache) env() []string {
	if c == nil {
		return nil
	}
	return []string{"GOCACHE=" + c.dir}
}

// tag differs between jobs that run side by side for other images, so that they do not evict each other.
func (c *Cache) tag() string { return c.family + "-" + shortHash(strings.Join(c.images, "\n")) }

// errDamaged means that some packs could not be used. Save replaces them.
var errDamaged = errors.New("part of it is damaged")

// restore fills the directory from the repository, and returns how many bytes that took.
func (c *Cache) restore(ctx context.Context) (downloaded int64, _ error) {
	if err := makeFolders(c.dir); err != nil {
		return 0, err
	}
	tidy(c.dir)
	c.since = time.Now().Add(-time.Minute)
	present := map[string]bool{}
	for _, e := range list(c.dir) {
		present[e.name] = true
		markUnused(e.path(c.dir))
	}
	held, repo, err := c.lookup(ctx, c.tag())
	if held == nil && err == nil {
		held = c.nearest(ctx, repo)
	}
	if held == nil {
		return 0, err
	}
	c.held, c.repo = held, repo
	var missing []v1.Descriptor
	for _, layer := range held.Layers {
		if layer.Annotations[exportsKey] != "" {
			continue
		}
		if known, ok := cache.Load[contents](c.session.Cache, contentsKey(layer)); ok && hasAll(present, known.names()) {
			c.packs = append(c.packs, pack{layer, known})
		} else {
			missing = append(missing, layer)
		}
	}
	fetched, err := c.fetch(ctx, missing)
	for _, p := range fetched {
		if p.Size > 0 {
			c.packs = append(c.packs, p)
			downloaded += p.Size
		}
	}
	return downloaded, err
}

// fetch unpacks layers. The pack of one that fails is zero, and the others go on.
func (c *Cache) fetch(ctx context.Context, layers []v1.Descriptor) ([]pack, error) {
	packs, failures := make([]pack, len(layers)), make([]error, len(layers))
	transfers := parallel.NewLimit(maxTransfers)
	var group sync.WaitGroup
	for i, layer := range layers {
		c.task.Progress(0, layer.Size)
		group.Go(func() {
			defer c.task.Progress(layer.Size, 0)
			failures[i] = transfers.Do(ctx, func() error {
				held, err := unpackEntries(ctx, registry.Blob(c.repo, layer), c.dir)
				if err == nil {
					packs[i] = pack{layer, held}
					cache.Store(c.session.Cache, contentsKey(layer), held)
				}
				return err
			})
		})
	}
	group.Wait()
	if err := cmp.Or(failures...); err != nil {
		return packs, fmt.Errorf("%w: %w", errDamaged, err)
	}
	return packs, nil
}

const (
	imagesKey  = "build.multimage.gocache.images"
	maxNearest = 16 // tags that are looked at
)

// nearest returns the cache of c's family that has most of c's images, and of those the largest. It may return nil.
func (c *Cache) nearest(ctx context.Context, repo registry.Repository) *oci.Manifest {
	tags, _ := repo.Tags(ctx)
	tags = slices.DeleteFunc(tags, func(tag string) bool { return !strings.HasPrefix(tag, c.family+"-") })
	found, _ := parallel.Map(ctx, tags[:min(len(tags), maxNearest)], func(ctx context.Context, tag string) (*oci.Manifest, error) {
		m, _ := registry.Lookup(ctx, repo, tag)
		return m, nil
	})
	found = slices.DeleteFunc(found, func(m *oci.Manifest) bool { return !isCache(m) })
	if len(found) == 0 {
		return nil
	}
	shared := func(m *oci.Manifest) int {
		theirs := strings.Fields(m.Annotations[imagesKey])
		return len(slices.DeleteFunc(theirs, func(image string) bool { return !slices.Contains(c.images, image) }))
	}
	return slices.MaxFunc(found, func(a, b *oci.Manifest) int {
		return cmp.Or(shared(a)-shared(b), cmp.Compare(a.BlobSize(), b.BlobSize()))
	})
}

func contentsKey(layer v1.Descriptor) string { return "entries of a pack\n" + layer.Digest.String() }

func hasAll(set map[string]bool, names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return !set[name] })
}
