package project

import (
	"context"

	"github.com/multimage-build/multimage/internal/build"
	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/publish"
	"github.com/multimage-build/multimage/internal/sys/lists"
	"github.com/multimage-build/multimage/internal/sys/parallel"
)

// Publish holds the options of the methods that write tags.
type Publish struct {
	Only  []string // the names of the images; none means all
	Yes   bool     // publish without asking, as CONFIRM=yes in Options.Env does
	Force bool     // replace a tag that holds something else
}

func (p *Project) policy(options Publish) publish.Policy {
	return publish.Policy{Confirmed: options.Yes || p.host.Confirmed, Force: options.Force, Sign: true}
}

// Release builds, checks and publishes every image with its index. No tag is
// written until all is uploaded, and calling it again finishes an interrupted release.
func (p *Project) Release(ctx context.Context, options Publish) (*Result, error) {
	policy := p.policy(options)
	policy.ArchTags, policy.IndexTags = true, true
	return p.buildAndPublish(ctx, allArchs, options.Only, policy)
}

// Push builds and publishes each architecture's image, and no index. GOARCH narrows it to one.
func (p *Project) Push(ctx context.Context, options Publish) (*Result, error) {
	return p.push(ctx, byGOARCH, options)
}

// PushArch builds and publishes one architecture's image.
func (p *Project) PushArch(ctx context.Context, arch string, options Publish) (*Result, error) {
	return p.push(ctx, oneArch(arch), options)
}

func (p *Project) push(ctx context.Context, choose archChoice, options Publish) (*Result, error) {
	policy := p.policy(options)
	policy.ArchTags = true
	return p.buildAndPublish(ctx, choose, options.Only, policy)
}

func (p *Project) buildAndPublish(ctx context.Context, choose archChoice, only []string, policy publish.Policy) (*Result, error) {
	n := choose.images(only)
	n.publishes = true
	return call(ctx, p, n, func(ctx context.Context, r run) (*Result, error) {
		policy.BeforeTags = r.inputs.Unchanged
		plan, err := r.builder.Plan(ctx, r.arch)
		if err != nil {
			return nil, err
		}
		var ready readyBuild
		var built []build.Image
		prepare := func(ctx context.Context) (err error) {
			ready, err = r.prepare(ctx, plan)
			return err
		}
		produce := func(ctx context.Context) (_ []publish.Image, err error) {
			built, err = ready.images(ctx)
			return contentsOf(built), err
		}
		requests := requestsOf(plan.Images)
		published, err := r.publish(ctx, publish.New(r.Session, policy), requests, prepare, produce)
		if err != nil {
			return nil, err
		}
		result := r.publishedResult(requests, published, policy)
		for i, dir := range r.saveCopies(ctx, requests, published) {
			result.Images[i] = r.withBinaries(result.Images[i], built[i])
			result.Images[i].Layout = dir
		}
		return result, nil
	})
}

// publish is the whole flow: cheap checks, then the question, then costly work. prepare finds what produce will need.
func (r run) publish(ctx context.Context, by *publish.Publisher, requests []publish.Request,
	prepare func(context.Context) error, produce func(context.Context) ([]publish.Image, error),
) ([]publish.Published, error) {
	tags, err := r.planTags(by, requests)
	if err != nil {
		return nil, err
	}
	approved, err := approve(ctx, by, tags, prepare)
	if err != nil {
		return nil, err
	}
	images, err := produce(ctx)
	if err != nil {
		return nil, err
	}
	return by.Publish(ctx, approved, images)
}

func (r run) planTags(by *publish.Publisher, requests []publish.Request) (*publish.Plan, error) {
	tags, err := by.Plan(requests)
	if err != nil {
		return nil, err
	}
	return tags, r.output().CheckRepositories(tags.Repositories())
}

// approve runs prepare beside the approval, or ahead of it if that asks: nobody should agree to what cannot work.
func approve(ctx context.Context, by *publish.Publisher, tags *publish.Plan, prepare func(context.Context) error,
) (approved *publish.Approved, err error) {
	if by.Asks() {
		if err := prepare(ctx); err != nil {
			return nil, err
		}
		return by.Approve(ctx, tags)
	}
	err = parallel.Do(ctx, prepare, func(ctx context.Context) (err error) {
		approved, err = by.Approve(ctx, tags)
		return err
	})
	return approved, err
}

// saveCopies saves what was published as layouts, and returns their folders. The tags are written, so it cannot fail the call.
func (r run) saveCopies(ctx context.Context, requests []publish.Request, published []publish.Published) []string {
	dirs := make([]string, len(published))
	saved, err := r.saveLayouts(ctx, requests, lists.Map(published, func(p publish.Published) publish.Image { return p.Image }))
	if err != nil {
		r.Console.Notef("the release is published, but its local copy was not saved: %v", err)
	}
	for i, s := range saved {
		dirs[i] = s.Dir
	}
	return dirs
}

// PushManifest joins the published per-architecture images into an index. It
// compiles nothing, and asks only with Force.
func (p *Project) PushManifest(ctx context.Context, options Publish) (*Result, error) {
	policy := p.policy(options)
	policy.IndexTags = true
	policy.Confirmed = policy.Confirmed || !policy.Force
	return call(ctx, p, needs{only: options.Only, inputs: true, publishes: true}, func(ctx context.Context, r run) (*Result, error) {
		publisher := publish.New(r.Session, policy)
		requests, images, err := r.readPublished(ctx, publisher.ReadArchImages, nil)
		if err != nil {
			return nil, err
		}
		var test smokeTest
		prepare := func(ctx context.Context) (err error) {
			test, err = r.prepareSmoke(ctx, requests)
			return err
		}
		produce := func(ctx context.Context) ([]publish.Image, error) { return images, test.run(ctx, images) }
		published, err := r.publish(ctx, publisher, requests, prepare, produce)
		if err != nil {
			return nil, err
		}
		return r.publishedResult(requests, published, policy), nil
	})
}

// Promote copies the release in the first registry to destination, with its digests
// unchanged. That is host/path or oci:DIR, or several with commas. Signatures and
// attestations come along, and none is added.
func (p *Project) Promote(ctx context.Context, destination string, options Publish) (*Result, error) {
	policy := p.policy(options)
	policy.ArchTags, policy.IndexTags, policy.Sign = true, true, false
	return call(ctx, p, needs{only: options.Only, inputs: true, publishes: true}, func(ctx context.Context, r run) (*Result, error) {
		to, err := r.promotedTo(destination)
		if err != nil {
			return nil, err
		}
		publisher := publish.New(r.Session, policy)
		requests, images, err := r.readPublished(ctx, publisher.ReadRelease, to)
		if err != nil {
			return nil, err
		}
		prepare := func(context.Context) error { return nil }
		produce := func(context.Context) ([]publish.Image, error) { return images, nil }
		published, err := r.publish(ctx, publisher, requests, prepare, produce)
		if err != nil {
			return nil, err
		}
		return r.publishedResult(requests, published, policy), nil
	})
}

func (r run) promotedTo(destination string) ([]oci.Location, error) {
	list := config.Text{Value: destination, Origin: config.Origin{Other: "the destination"}}
	all, err := r.project.ParseRegistries(list)
	if err == nil && len(all) == 0 {
		err = list.Errorf("it names no registry").Hintf("write host/path, or oci:DIR")
	}
	for _, to := range all {
		for _, img := range r.project.Images {
			if len(img.Registries) > 0 && r.project.SamePlace(img.Registries[0], to) {
				return nil, fault.Usage.Errorf("%s is both where the release is and where it is to go", to).
					Hintf("set REGISTRY to where it is, and give promote the destination")
			}
		}
	}
	return all, err
}

// readPublished reads each image from its own registries, and asks for it to be published to others, or there if those are nil.
func (r run) readPublished(ctx context.Context, read func(context.Context, *config.Image) (publish.Found, error), to []oci.Location,
) (requests []publish.Request, images []publish.Image, _ error) {
	all, err := parallel.Map(ctx, r.project.Images, read)
	if err != nil {
		return nil, nil, err
	}
	for _, found := range all {
		if to != nil {
			found.Request.Destinations = to
		}
		requests = append(requests, found.Request)
		images = append(images, found.Image)
	}
	return requests, images, nil
}
