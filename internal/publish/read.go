package publish

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/judge/check"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/oci/platform"
	"github.com/multimage-build/multimage/internal/session"
	"github.com/multimage-build/multimage/internal/store/registry"
	"github.com/multimage-build/multimage/internal/sys/parallel"
)

// Found is an image that a registry has, with the request to publish it. Its
// destinations are the image's own registries.
type Found struct {
	Request Request
	Image   Image
}

// found judges an image by what it says of itself, whatever the checkout says.
func found(img *config.Image, content Image) Found {
	r := Request{
		Config:       img,
		Destinations: img.Registries,
		Version:      cmp.Or(statedVersion(img, content.Index.Manifest), img.Version.Value),
		digests:      map[platform.Platform]v1.Hash{{}: content.Index.Digest},
	}
	for _, arch := range content.Archs {
		r.Platforms = append(r.Platforms, arch.Platform)
		r.digests[arch.Platform] = arch.Digest
		r.Date = arch.ConfigFile.Created.UTC()
		if !strings.HasSuffix(r.Revision, config.DirtySuffix) {
			r.Revision = arch.image().Fact(oci.KeyRevision)
		}
	}
	return Found{Request: r, Image: content}
}

func (c Content) image() *oci.Image {
	return &oci.Image{Artifact: c.Artifact, ConfigFile: c.ConfigFile}
}

// read reads the image that an entry of the manifest at ref points to.
func (p *Publisher) read(ctx context.Context, ref oci.Ref, listed platform.Platform, entry v1.Descriptor) (Content, error) {
	pulled, err := registry.Image(ctx, p.session.Registry.Reader(ref.Repo), entry)
	if err != nil {
		return Content{}, err
	}
	for i, blob := range pulled.Blobs {
		if ref.Repo.Dir == "" { // read for the check, it may have to be sent on
			pulled.Blobs[i] = p.session.Cache.Through(blob)
		}
	}
	return Content{Artifact: pulled.Artifact, Platform: listed, ConfigFile: pulled.ConfigFile, origin: ref}, nil
}

// join returns archs with their index.
func join(archs []Content) (Image, error) {
	children := map[platform.Platform]*oci.Artifact{}
	for _, arch := range archs {
		children[arch.Platform] = arch.Artifact
	}
	index, err := platform.Index(children)
	return Image{Index: Content{Artifact: index}, Archs: archs}, err
}

// checkCopies checks the images that were not built here like our own, whoever pushed them.
func (p *Publisher) checkCopies(ctx context.Context, requests []Request, images []Image) error {
	var checks []func(context.Context) error
	for i, img := range images {
		for _, c := range img.Archs {
			if c.origin.Repo.IsZero() {
				continue
			}
			task := p.session.Task(requests[i].Config.Name, c.Platform)
			checks = append(checks, func(ctx context.Context) error {
				task.Step("checking")
				if err := check.Image(ctx, c.Platform, c.image(), p.session.Layers.FS(c.image().LayerBlobs())); err != nil {
					return session.Blame(ctx, task, fmt.Errorf("%s: %w", c.origin, err))
				}
				return nil
			})
		}
	}
	return parallel.Do(ctx, checks...)
}

// ReadArchImages finds img's per-architecture images, and joins them. Each of its registries must have the same ones.
func (p *Publisher) ReadArchImages(ctx context.Context, img *config.Image) (Found, error) {
	if img.Naming == config.NamingNone {
		return Found{}, noArchTags(img)
	}
	all, err := parallel.Map(ctx, img.Registries, func(ctx context.Context, from oci.Location) (Found, error) {
		return p.joinArchImages(ctx, img, from)
	})
	if err != nil {
		return Found{}, err
	}
	for _, other := range all[1:] {
		for i, arch := range other.Image.Archs {
			if first := all[0].Image.Archs[i]; first.Digest != arch.Digest {
				return Found{}, fault.Failed.Errorf("no index is written, since %s and %s hold different images",
					first.origin, arch.origin).
					Hintf("run pushArch %s again, with all the registries", arch.Platform.Name)
			}
		}
	}
	return all[0], nil
}

func (p *Publisher) joinArchImages(ctx context.Context, img *config.Image, from oci.Location) (Found, error) {
	archs, err := parallel.Map(ctx, img.Arch, func(ctx context.Context, arch platform.Platform) (Content, error) {
		return p.readArchImage(ctx, img.ArchRef(from, arch), arch)
	})
	if err != nil {
		return Found{}, err
	}
	var missing, commands []string
	for i, arch := range img.Arch {
		if archs[i].Artifact == nil {
			missing = append(missing, img.ArchRef(from, arch).String())
			commands = append(commands, "pushArch "+arch.Name)
		}
	}
	if len(missing) > 0 {
		return Found{}, fault.Failed.Errorf("no index is written, since these images are not published:%s", fault.List(missing)).
			Hintf("run %s first, or shorten %s", strings.Join(commands, " and "), img.ArchSetting())
	}
	if err := checkOneBuild(img.Name, archs); err != nil {
		return Found{}, err
	}
	joined, err := join(archs)
	if err != nil {
		return Found{}, err
	}
	return found(img, joined), nil
}

// readArchImage returns no content if the tag is absent.
func (p *Publisher) readArchImage(ctx context.Context, ref oci.Ref, arch platform.Platform) (Content, error) {
	repo := p.session.Registry.Reader(ref.Repo)
	m, err := registry.Lookup(ctx, repo, ref.Tag)
	if registry.IsDenied(err) {
		err = fmt.Errorf("%w; has pushArch %s been run?", err, arch.Name)
	}
	if m == nil {
		return Content{}, err
	}
	entries, err := registry.Entries(ctx, repo, m)
	if err != nil {
		return Content{}, err
	}
	// With buildx's provenance, the tag is an index around the image.
	at := slices.IndexFunc(entries, func(entry v1.Descriptor) bool { return check.Config(arch, *entry.Platform) == nil })
	if at < 0 {
		return Content{}, platform.Missing(ref.String(), arch, entries).Hintf("build and push it again for %s", arch)
	}
	return p.read(ctx, ref, arch, entries[at])
}

// ReadRelease finds img's index in its first registry. The architectures are those that it lists.
func (p *Publisher) ReadRelease(ctx context.Context, img *config.Image) (Found, error) {
	from := img.Registries[0]
	ref := img.IndexRef(from)
	repo := p.session.Registry.Reader(ref.Repo)
	m, err := registry.Lookup(ctx, repo, ref.Tag)
	if err != nil {
		return Found{}, err
	}
	if m == nil || !m.IsIndex() {
		return Found{}, fault.Failed.Errorf("%s is not a published release", ref).Hintf("set REGISTRY and TAG to one, or run release first")
	}
	entries, err := registry.Entries(ctx, repo, m)
	if err != nil {
		return Found{}, err
	}
	if err := checkEntries(ref, entries); err != nil {
		return Found{}, err
	}
	release := Image{Index: Content{origin: ref}}
	pullIndex := func(ctx context.Context) (err error) {
		release.Index.Artifact, err = registry.Pull(ctx, repo, m)
		return err
	}
	readArchs := func(ctx context.Context) (err error) {
		release.Archs, err = parallel.Map(ctx, entries, func(ctx context.Context, entry v1.Descriptor) (Content, error) {
			listed, _ := platform.FromOCI(*entry.Platform)
			c, err := p.read(ctx, ref.At(entry.Digest), listed, entry)
			c.archRepo = img.ArchRef(from, listed).Repo
			return c, err
		})
		return err
	}
	if err := parallel.Do(ctx, pullIndex, readArchs); err != nil {
		return Found{}, err
	}
	return found(img, release), nil
}

func checkEntries(ref oci.Ref, entries []v1.Descriptor) error {
	if len(entries) == 0 {
		return fault.Unfit.Errorf("%s lists no image", ref).Hintf("release it again")
	}
	var seen []platform.Platform
	for _, entry := range entries {
		listed, ok := platform.FromOCI(*entry.Platform)
		if !ok || slices.Contains(seen, listed) || !slices.Contains(platform.All(), listed) {
			return fault.Unfit.Errorf("%s has an entry for %s that cannot be checked, or has it twice", ref, entry.Platform).
				Hintf("promote copies Linux images, one to an architecture; copy others with skopeo or crane")
		}
		seen = append(seen, listed)
	}
	return nil
}
