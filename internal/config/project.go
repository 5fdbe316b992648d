// Package config turns image.yaml, variables and git into one resolved
// description of what to build. Nothing changes it afterwards.
//
// A flag beats a variable, a variable beats image.yaml, and that beats
// images/defaults.yaml.
package config

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/multimage-build/multimage/internal/config/git"
	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/oci/platform"
	"github.com/multimage-build/multimage/internal/sys/lists"
	"github.com/multimage-build/multimage/internal/sys/paths"
)

// OutputDir holds everything that a build leaves in the project.
const OutputDir = "_output"

// A Project is the working directory and the images that it describes.
type Project struct {
	Host          *Host
	Root          string
	Git           git.Head
	Date          time.Time    // SOURCE_DATE_EPOCH, else the commit's, else 1970
	Source        string       // the URL that the module path implies, or ""
	GOOS          Text         // for build and buildArch
	CacheRepo     oci.Location // zero when off
	Images        []*Image
	BeforeStarted time.Time // as in Options

	all       []*Image               // kept or not
	described map[string]description // by tagPrefix
	ignores   func(path string) bool
}

// Options say which project to load.
type Options struct {
	Dir    string                  // absolute
	Only   []string                // the images to keep, by name; none means all
	Images map[string]Keys[string] // each stands for an images/NAME/image.yaml
	// BeforePending lets an image lack the main package that its before may generate.
	BeforePending bool
	// BeforeStarted is when the before commands started, if they have run.
	BeforeStarted time.Time
}

// Load describes a project.
func Load(ctx context.Context, host *Host, options Options) (*Project, error) {
	dir, err := filepath.EvalSymlinks(options.Dir)
	if err != nil {
		return nil, err
	}
	root, sources, own, err := findProject(dir, options, host.Env.text("BUILD_TAGS"))
	if err != nil {
		return nil, err
	}
	p := &Project{Host: host, Root: root, GOOS: host.Env.text("GOOS").or(byDefault("linux")), Source: sourceURL(root)}
	p.BeforeStarted = options.BeforeStarted
	p.Git, err = git.ReadHead(ctx, paths.FindUp(root, ".git"), host.Env)
	if err != nil {
		return nil, err
	}
	p.Date = cmp.Or(p.Git.Time, time.Unix(0, 0).UTC())
	if epoch := host.Env.text("SOURCE_DATE_EPOCH"); epoch.IsSet() {
		seconds, err := strconv.ParseUint(epoch.Value, 10, 36)
		if err != nil {
			return nil, epoch.Errorf("%q is not a time", epoch.Value).
				Hintf("give whole seconds since 1970, as git log -1 --format=%%ct does")
		}
		p.Date = time.Unix(int64(seconds), 0).UTC()
	}
	if repo := host.Env.text("CACHE_REPO"); repo.IsSet() {
		p.CacheRepo, err = oci.ParseLocation(repo.Value)
		if err != nil {
			return nil, repo.Errorf("%w", err)
		}
		if p.CacheRepo.Path+p.CacheRepo.Dir == "" {
			return nil, repo.Errorf("%s names no repository", p.CacheRepo).Hintf("add one, as in %s/go-cache", p.CacheRepo)
		}
	}
	p.described = p.describe(ctx, sources)
	for _, source := range sources {
		image, err := p.resolve(source, Inputs{})
		if err != nil {
			return nil, err
		}
		p.Images = append(p.Images, image)
	}
	p.all = p.Images
	if err := p.checkNames(); err != nil {
		return nil, err
	}
	if err := p.keepOnly(own); err != nil {
		return nil, err
	}
	return p, p.keepOnly(options.Only)
}

func (p *Project) keepOnly(names []string) error {
	if len(names) == 0 {
		return nil
	}
	var folders []string
	for _, image := range p.Images {
		folders = append(folders, image.Folder)
	}
	for _, name := range names {
		if !slices.ContainsFunc(p.Images, func(i *Image) bool { return i.chosenBy([]string{name}) }) {
			return fault.Usage.Errorf("there is no image %q", name).Hintf("the images are %s", strings.Join(folders, ", "))
		}
	}
	p.Images = lists.Filter(p.Images, func(i *Image) bool { return i.chosenBy(names) })
	return nil
}

// NeedImages fails if the project describes no image.
func (p *Project) NeedImages() error {
	if len(p.Images) > 0 {
		return nil
	}
	return fault.Usage.Errorf("there is nothing to build in %s", p.Root).
		Hintf("run this at the root of a project with images/NAME/image.yaml, or with a main package there or under cmd/")
}

// WithoutDistOnly returns the project as the targets that make images see it.
func (p *Project) WithoutDistOnly() (*Project, error) {
	rest := *p
	rest.Images = lists.Filter(p.Images, func(i *Image) bool { return !i.DistOnly })
	if len(rest.Images) == 0 {
		return nil, p.Images[0].Origin.Errorf("arch is empty, so %s is no image", p.Images[0].Name).
			Hintf("run dist for its binaries, or list architectures")
	}
	return &rest, nil
}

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

// ArchFor returns the least demanding level of goarch that an image lists, or
// else goarch itself.
func (p *Project) ArchFor(goarch string) string {
	for _, arch := range platform.All() {
		if arch.GoArch == goarch && slices.ContainsFunc(p.Images, func(i *Image) bool { return slices.Contains(i.Arch, arch) }) {
			return arch.Name
		}
	}
	return goarch
}

// Boundary returns the directory that added files must stay inside.
func (p *Project) Boundary() string { return cmp.Or(p.Git.Top, p.Root) }

// Narrowed returns the architecture that GOARCH names, or "" for all.
func (p *Project) Narrowed() (string, error) {
	goarch := p.Host.Env.text("GOARCH")
	if !goarch.IsSet() {
		return "", nil
	}
	arch, err := platform.Parse(goarch.Value)
	if err != nil {
		return "", goarch.Errorf("%w", err)
	}
	// GOARCH=arm means armv6 in a project that has no other arm.
	var kin []platform.Platform
	for _, image := range p.Images {
		kin = append(kin, lists.Filter(image.Arch, func(a platform.Platform) bool { return a.GoArch == arch.Name })...)
	}
	for _, level := range kin { // GOARM=6 chooses among them
		if name, value, _ := strings.Cut(level.GoLevel, "="); value != "" && p.Host.GoSetting(name).Value == value {
			return level.Name, nil
		}
	}
	if len(kin) > 0 && !slices.Contains(kin, arch) {
		arch = platform.Sorted(kin)[0]
	}
	return arch.Name, nil
}

// Targets returns each image on each of its architectures. Given one
// architecture, it returns the images that list it; if none does, all of them,
// as Make's pattern rules would.
func (p *Project) Targets(arch string) ([]*Target, error) {
	wanted := func(image *Image) []platform.Platform { return image.Arch }
	if arch != "" {
		one, err := platform.Parse(arch)
		if err != nil {
			return nil, err
		}
		lists := func(image *Image) bool { return !image.DistOnly && slices.Contains(image.Arch, one) }
		listed := slices.ContainsFunc(p.Images, lists)
		wanted = func(image *Image) []platform.Platform {
			if listed && !lists(image) {
				return nil
			}
			return []platform.Platform{one}
		}
	}
	var targets []*Target
	for _, image := range p.Images {
		if image.DistOnly {
			continue
		}
		for _, arch := range wanted(image) {
			target, err := image.On(arch)
			if err != nil {
				return nil, err
			}
			targets = append(targets, target)
		}
	}
	return targets, nil
}
