package publish

import (
	"context"
	"io"
	"slices"

	"github.com/multimage-build/multimage/internal/console"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/session"
	"github.com/multimage-build/multimage/internal/sys/lists"
	"github.com/multimage-build/multimage/internal/sys/parallel"
)

// upload stores by digest whatever a tag is about to point to. With -force it
// also goes over the tags that are done, which mends a damaged repository.
func (p *Publisher) upload(ctx context.Context, moves []move, images []Image) error {
	pending := lists.Filter(moves, func(m move) bool {
		return !m.kind.follows() && (m.action == Written || p.policy.Force)
	})
	// Every repository passes before any gets content.
	if err := parallel.Each(ctx, pending, func(ctx context.Context, m move) error { return p.checkPrivacy(ctx, m.tag) }); err != nil {
		return err
	}
	for _, m := range pending {
		if m.kind == indexTag { // it has a manifest more to take after the blobs, so the others do the mounting
			p.session.Registry.WillUpload(m.ref.Repo, m.want)
		}
	}
	shown := map[*console.Task]bool{}
	for _, m := range pending {
		for _, of := range m.covers() {
			task := p.session.Task(m.request.Config.Name, of)
			if !shown[task] {
				shown[task] = true
				task.Step("uploading")
			}
		}
	}
	return parallel.Each(ctx, pending, func(ctx context.Context, m move) error {
		watched := p.withProgress(m.want, m.request.Config.Name, images[m.image])
		return session.Blame(ctx, m.task, p.session.Registry.Upload(ctx, m.repo, watched))
	})
}

// withProgress returns a copy of a that counts the bytes read from the blobs of
// img. One that is mounted, or is there already, is never opened.
func (p *Publisher) withProgress(a *oci.Artifact, name string, img Image) *oci.Artifact {
	watched := &oci.Artifact{Manifest: a.Manifest, Blobs: a.Blobs}
	for _, child := range a.Children {
		watched.Children = append(watched.Children, p.withProgress(child, name, img))
	}
	at := slices.IndexFunc(img.Archs, func(c Content) bool { return c.Digest == a.Digest })
	if at < 0 {
		return watched
	}
	task := p.session.Task(name, img.Archs[at].Platform)
	watched.Blobs = slices.Clone(img.Archs[at].Blobs)
	for i, blob := range watched.Blobs {
		watched.Blobs[i].Open = func(ctx context.Context) (io.ReadCloser, error) {
			r, err := blob.Open(ctx)
			if err != nil {
				return nil, err
			}
			task.Progress(0, blob.Size)
			return oci.Watched(r, func(n int) { task.Progress(int64(n), 0) }), nil
		}
	}
	return watched
}
