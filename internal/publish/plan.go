package publish

import (
	"regexp"
	"slices"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/console"
	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/oci/platform"
	"github.com/multimage-build/multimage/internal/store/registry"
	"github.com/multimage-build/multimage/internal/sys/lists"
)

// A Request asks for one image to be published. It holds what is known before the image is built.
type Request struct {
	Config       *config.Image
	Destinations []oci.Location
	Platforms    []platform.Platform
	Version      string // what the image says of itself
	Revision     string
	Date         time.Time

	digests map[platform.Platform]v1.Hash // of an image that exists already; the index has the zero platform
}

// commitPattern tells a commit from whatever else labels may have put in a revision.
var commitPattern = regexp.MustCompile(`^[0-9a-f]{40,64}(-dirty)?$`)

// release returns what the image's tags are made from.
func (r *Request) release() config.Release {
	release := config.Release{Version: r.Version, Revision: r.Revision, Date: r.Date}
	if r.Config.File.Labels[oci.KeyRevision].IsSet() && !commitPattern.MatchString(r.Revision) {
		release.Revision = r.Config.Project.Git.Commit
		if strings.HasSuffix(r.Revision, config.DirtySuffix) {
			release.Revision += config.DirtySuffix
		}
	}
	return release
}

// Tags are written kind by kind, in this order, so that none promises more than is there.
type kind int

const (
	archTag     kind = iota // of one architecture's image
	indexTag                // the release's own
	extraTag                // follows whatever was published last
	floatingTag             // follows the newest release
	kinds
)

// follows reports whether a tag of this kind is one more name for the index.
func (k kind) follows() bool { return k == extraTag || k == floatingTag }

// A tag is one name in one destination.
type tag struct {
	request  *Request
	image    int               // the position of its request, and so of its image
	platform platform.Platform // zero if it names the index
	kind     kind
	movable  bool // it may be given to any other content, as dev may
	extra    bool // it is among the extra tags, so it may move unless it is a release's own
	ref      oci.Ref
	repo     registry.Repository // with the right to push
	task     *console.Task

	destination oci.Location // of the request
}

// A Plan is every tag of a run.
type Plan struct {
	requests []Request
	tags     []tag
}

// Plan names the tags and checks the names. It does not touch the network.
func (p *Publisher) Plan(requests []Request) (*Plan, error) {
	plan := &Plan{requests: requests}
	for i := range requests {
		tags, err := p.tagsOf(&requests[i], i)
		if err != nil {
			return nil, err
		}
		plan.tags = append(plan.tags, tags...)
	}
	owners := map[oci.Ref]*Request{}
	for _, t := range plan.tags {
		if err := t.ref.Repo.Check(); err != nil {
			return nil, err
		}
		if err := oci.CheckTag(t.ref.Tag); err != nil {
			return nil, t.request.Config.Tag.Errorf("%w", err)
		}
		if other, taken := owners[t.ref]; taken {
			return nil, fault.Usage.Errorf("%s would be written twice, for %s and for %s",
				t.ref, other.Config.Origin, t.request.Config.Origin).
				Hintf("name each registry once, and give each image tags of its own")
		}
		owners[t.ref] = t.request
	}
	return plan, nil
}

// Repositories returns the repository of each tag.
func (plan *Plan) Repositories() []oci.Location {
	return lists.Map(plan.tags, func(t tag) oci.Location { return t.ref.Repo })
}

func (p *Publisher) tagsOf(r *Request, position int) (tags []tag, _ error) {
	img := r.Config
	if !p.policy.IndexTags && img.Naming == config.NamingNone {
		return nil, noArchTags(img)
	}
	for _, sentence := range platform.Unmatched(r.Platforms) {
		if p.policy.IndexTags {
			p.session.Console.Notef("%s: %s", img.Name, sentence)
		}
	}
	floating, err := p.floatingNames(r)
	if err != nil {
		return nil, err
	}
	extra, err := p.extraNames(r, floating)
	if err != nil {
		return nil, err
	}
	ownIsExtra := img.TagIsExtra(r.release())
	for _, to := range r.Destinations {
		add := func(k kind, of platform.Platform, ref oci.Ref) {
			tags = append(tags, tag{
				request: r, image: position, platform: of, kind: k, destination: to,
				movable: !k.follows() && img.Movable(), extra: k == extraTag || !k.follows() && ownIsExtra,
				ref: ref, repo: p.session.Registry.Writer(ref.Repo), task: p.session.Task(img.Name, of),
			})
		}
		if p.policy.ArchTags && img.Naming != config.NamingNone {
			for _, arch := range r.Platforms {
				add(archTag, arch, img.ArchRef(to, arch))
			}
		}
		if p.policy.IndexTags {
			add(indexTag, platform.Platform{}, img.IndexRef(to))
		}
		for _, name := range extra {
			add(extraTag, platform.Platform{}, img.IndexRef(to).Repo.Tag(name))
		}
		for _, name := range floating {
			add(floatingTag, platform.Platform{}, img.IndexRef(to).Repo.Tag(name))
		}
	}
	return tags, nil
}

// extraNames returns the extra tags of r. One that is also a floating tag keeps the stricter rules of that.
func (p *Publisher) extraNames(r *Request, floating []string) ([]string, error) {
	if !p.policy.IndexTags {
		return nil, nil
	}
	names, err := r.Config.ExtraTags(r.release())
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(floating, name) }), err
}

// floatingNames returns the floating tags that r may move, and says why if there are none.
func (p *Publisher) floatingNames(r *Request) ([]string, error) {
	if !p.policy.IndexTags || len(r.Config.File.FloatingTags) == 0 {
		return nil, nil
	}
	names, err := r.Config.FloatingTags(r.release())
	reason := "they follow only a final version, published under its own name"
	if r.release().Dirty() {
		reason = "the image differs from its commit"
	}
	if err == nil && len(names) == 0 {
		p.session.Console.Notef("%s:%s: floating tags stay as they are: %s", r.Config.Name, r.Config.Tag.Value, reason)
	}
	return names, err
}

func noArchTags(img *config.Image) error {
	return img.File.ArchNaming.Errorf("with archNaming: none, %s has no per-architecture tags to push or to join", img.Name).
		Hintf("use release, or set archNaming to repo or tag")
}

// A placement is an index, or one architecture's image, in one repository.
// Referrers belong to a repository, so an image that is in two needs them in both.
type placement struct {
	image    int
	platform platform.Platform
	repo     oci.Location
}

// placements lists every repository that the tags put each image in.
func (plan *Plan) placements() (list []placement) {
	listed := map[placement]bool{}
	for _, t := range plan.tags {
		for _, of := range t.covers() {
			at := placement{image: t.image, platform: of, repo: t.ref.Repo}
			if !listed[at] {
				listed[at] = true
				list = append(list, at)
			}
		}
	}
	return list
}

// covers returns the platform of each manifest that t needs in its repository.
func (t tag) covers() []platform.Platform {
	if t.kind == archTag {
		return []platform.Platform{t.platform}
	}
	return append([]platform.Platform{t.platform}, t.request.Platforms...)
}
