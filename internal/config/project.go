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
	"strconv"
	"time"

	"github.com/multimage-build/multimage/internal/config/git"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/sys/paths"
)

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
	if err := checkMisplaced(root, sources); err != nil {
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
