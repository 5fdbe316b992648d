package publish

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/session"
	"github.com/multimage-build/multimage/internal/store/registry"
	"github.com/multimage-build/multimage/internal/sys/parallel"
)

// writeTags writes one kind of tag after another, and returns what was done. It
// looks at the tags again just before each kind, and reads them back afterwards.
func (p *Publisher) writeTags(ctx context.Context, moves []move) ([]move, error) {
	unlock, err := lockRepositories(ctx, moves)
	defer unlock()
	if err != nil {
		return nil, err
	}
	if p.policy.BeforeTags != nil && slices.ContainsFunc(moves, func(m move) bool { return m.action == Written }) {
		if err := p.policy.BeforeTags(ctx); err != nil {
			return nil, err
		}
	}
	for k := range kinds {
		if !slices.ContainsFunc(moves, func(m move) bool { return m.kind == k && m.action == Written }) {
			continue
		}
		moves, err = p.lookAgain(ctx, moves, k)
		if err != nil {
			return nil, err
		}
		moves, err = p.writeKind(ctx, moves, k)
		if err != nil {
			return nil, err
		}
	}
	return moves, nil
}

// lockRepositories locks those in which a tag is to be written. The caller defers unlock, even after an error.
func lockRepositories(ctx context.Context, moves []move) (unlock func(), _ error) {
	repos := map[string]registry.Repository{}
	for _, m := range moves {
		if m.action == Written {
			repos[m.ref.Repo.String()] = m.repo
		}
	}
	var held []func()
	unlock = func() {
		for _, release := range held {
			release()
		}
	}
	for _, name := range slices.Sorted(maps.Keys(repos)) { // always in this order, so two runs cannot deadlock
		release, err := repos[name].Lock(ctx)
		if err != nil {
			return unlock, err
		}
		held = append(held, release)
	}
	return unlock, nil
}

// lookAgain guards the tags of kind k once more, and the later ones too: one that was taken meanwhile stops all.
func (p *Publisher) lookAgain(ctx context.Context, moves []move, k kind) ([]move, error) {
	return parallel.Map(ctx, moves, func(ctx context.Context, m move) (move, error) {
		if m.kind < k || m.action != Written {
			return m, nil
		}
		now, err := p.lookToWrite(ctx, m.state)
		if err != nil {
			return m, err
		}
		return p.settle(ctx, now, m.want)
	})
}

func (p *Publisher) writeKind(ctx context.Context, moves []move, k kind) ([]move, error) {
	var onDisk sync.Mutex // tags in a folder may share an index.json
	return parallel.Map(ctx, moves, func(ctx context.Context, m move) (move, error) {
		if m.kind != k || m.action != Written {
			return m, nil
		}
		if m.ref.Repo.Dir != "" {
			onDisk.Lock()
			defer onDisk.Unlock()
		}
		return p.write(ctx, m)
	})
}

// write judges by what the tag holds afterwards: registries word their
// refusals in too many ways, and one may refuse what it has already stored.
func (p *Publisher) write(ctx context.Context, m move) (move, error) {
	held, err := m.repo.MoveTag(ctx, m.ref.Tag, m.held, m.want.Manifest)
	refused, moved := registry.IsRefusal(err), errors.Is(err, registry.ErrMoved)
	if refused || moved {
		var unread error
		held, unread = registry.Identify(ctx, m.repo, m.ref.Tag)
		moved = moved && unread == nil
	}
	if held != nil && held.Digest == m.want.Digest {
		return m, nil
	}
	if moved || err == nil && m.kind == floatingTag { // somebody else's write, which the guard must see
		now, err := m.holding(ctx, m.repo, held)
		if err != nil {
			return m, err
		}
		m, err = p.settle(ctx, now, m.want)
		if err != nil || m.action != Written {
			return m, err
		}
	}
	switch {
	case moved:
		return p.write(ctx, m)
	case refused && held != nil:
		err = fault.TagTaken.Errorf("%s still holds %s: %w", m.ref, held.Digest, err).
			Hintf("the registry keeps this tag immutable: publish under another tag, or let this one move in the registry's settings")
	case err == nil && m.extra: // it follows whatever was published last
		m.action, m.held = Kept, held
	case err == nil:
		err = fault.TagTaken.Errorf("%s was written as %s, and now holds %s", m.ref, m.want.Digest, held.Digest).
			Hintf("another job is publishing the same tag; let only one run at a time, or make tags immutable in the registry")
	}
	return m, session.Blame(ctx, m.task, err)
}
