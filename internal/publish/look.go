package publish

import (
	"cmp"
	"context"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/publish/cosign"
	"github.com/multimage-build/multimage/internal/store/registry"
	"github.com/multimage-build/multimage/internal/sys/lists"
	"github.com/multimage-build/multimage/internal/sys/parallel"
)

// A state is a tag, with what it held at the last look.
type state struct {
	tag
	held     *oci.Manifest // nil if the tag is absent
	floating floatingState // for a floating or extra tag that holds something
}

// look reads the tag again, from repo.
func (s state) look(ctx context.Context, repo registry.Repository) (state, error) {
	held, err := registry.Identify(ctx, repo, s.ref.Tag)
	if err != nil {
		return s, err
	}
	return s.holding(ctx, repo, held)
}

// lookToWrite is look with the right to push. What a tag holds need not be known if it may be replaced whatever that is.
func (p *Publisher) lookToWrite(ctx context.Context, s state) (state, error) {
	now, err := s.look(ctx, s.repo)
	if registry.IsWithheld(err) && p.forecast(s).replacesAnything() {
		return state{tag: s.tag}, nil
	}
	return now, err
}

// isBarred reports whether the digest is all that the registry tells of what the tag holds.
func (s state) isBarred() bool { return s.held != nil && s.held.Raw == nil }

// holding returns the state of the tag, now that it has been seen to hold held.
func (s state) holding(ctx context.Context, repo registry.Repository, held *oci.Manifest) (state, error) {
	if held != nil && s.held != nil && held.Digest == s.held.Digest {
		return s, nil
	}
	now := state{tag: s.tag, held: held}
	var err error
	switch {
	case held == nil || now.isBarred():
	case s.kind == floatingTag:
		now.floating, err = readFloating(ctx, repo, s.tag, held)
	case s.extra:
		now.floating, err = readExtra(ctx, repo, s.tag, held)
	}
	return now, err
}

// facts returns the facts about giving the tag to want, which is zero if that is not built yet.
func (p *Publisher) facts(s state, want v1.Hash) facts {
	f := facts{
		kind: s.kind, movable: s.movable, extra: s.extra, force: p.policy.Force,
		want:         summary{digest: want, version: s.request.Version, revision: s.request.Revision},
		heldUnderOwn: s.floating.isOwnTag, heldAsFloating: s.floating.isFloating, lost: s.floating.lost, barred: s.isBarred(),
	}
	if s.held != nil {
		f.held = summary{digest: s.held.Digest, version: s.floating.version, revision: s.held.Annotations[oci.KeyRevision]}
	}
	return f
}

// forecast returns the facts that are known before anything is built.
func (p *Publisher) forecast(s state) facts { return p.facts(s, s.request.digests[s.platform]) }

// Approved is a plan that the user has agreed to, and that no guard has refused so far.
type Approved struct {
	*Plan
	states  []state
	signers []*cosign.Signer // for each request; nil if it is not signed
}

// Asks reports whether Approve will ask the user.
func (p *Publisher) Asks() bool { return !p.policy.Confirmed }

// Approve asks once for all destinations, unless the policy is confirmed. It
// then finds what would make building vain: a tag that is taken, a missing right
// to push, or a signing key that does not open.
func (p *Publisher) Approve(ctx context.Context, plan *Plan) (*Approved, error) {
	signers, err := p.findSigners(plan.requests)
	if err != nil {
		return nil, err
	}
	states := lists.Map(plan.tags, func(t tag) state { return state{tag: t} })
	if p.Asks() { // the right to push is not even asked for until the user agrees
		if err := p.confirm(ctx, states); err != nil {
			return nil, err
		}
	}
	states, err = p.lookAsWriter(ctx, states)
	if err != nil {
		return nil, err
	}
	return &Approved{Plan: plan, states: states, signers: signers}, openKeys(ctx, signers)
}

// prompts lets one run ask at a time, so that an answer cannot reach another's question.
var prompts = parallel.NewLimit(1)

func (p *Publisher) confirm(ctx context.Context, states []state) error {
	rows, err := parallel.Map(ctx, states, func(ctx context.Context, s state) ([]string, error) {
		s, err := s.look(ctx, p.session.Registry.Reader(s.ref.Repo))
		switch {
		case registry.IsDenied(err) || registry.IsWithheld(err) && p.forecast(s).replacesAnything():
			return []string{s.ref.String(), "to be looked up with the right to push"}, nil
		case err != nil:
			return nil, err
		}
		forecast := p.forecast(s)
		return []string{s.ref.String(), forecast.outlook()}, refusal(s, forecast)
	})
	if err != nil {
		return err
	}
	return prompts.Do(ctx, func() error { return p.session.Console.Confirm(ctx, "About to publish:", rows) })
}

// lookAsWriter reads every tag. Wherever one may be written, it tries the right to push and checks who can read there.
func (p *Publisher) lookAsWriter(ctx context.Context, states []state) ([]state, error) {
	var tried parallel.Memo[oci.Location, struct{}]
	return parallel.Map(ctx, states, func(ctx context.Context, s state) (state, error) {
		p.session.Registry.WillPublish(s.ownRepository())
		s, err := p.lookToWrite(ctx, s)
		if err != nil {
			return s, err
		}
		forecast := p.forecast(s)
		if err := refusal(s, forecast); err != nil {
			return s, err
		}
		if !decide(forecast).writes() && !p.policy.Force {
			return s, nil
		}
		var exposed error // a missing right to push explains more
		checkPush := func(ctx context.Context) error {
			_, err := tried.Get(ctx, s.ref.Repo, func() (struct{}, error) { return struct{}{}, s.repo.CheckPush(ctx) })
			return err
		}
		checkPrivacy := func(ctx context.Context) error {
			if s.held == nil || forecast.held.revision != forecast.want.revision { // else it may be unchanged, and upload checks if not
				exposed = p.checkPrivacy(ctx, s.tag)
			}
			return nil
		}
		err = parallel.Do(ctx, checkPush, checkPrivacy)
		return s, cmp.Or(err, exposed)
	})
}

// A TagState is what a destination holds now.
type TagState struct {
	Reference string `json:"reference"`
	State     string `json:"state"` // absent, present or unknown
	Digest    string `json:"digest,omitempty"`
	Commit    string `json:"commit,omitempty"`
	Outlook   string `json:"outlook"` // what release would do, in words
}

// Survey looks up the tags of each request, with the right to pull alone. If a
// lookup fails, it returns all the states and that error.
func (p *Publisher) Survey(ctx context.Context, plan *Plan) ([][]TagState, error) {
	type answer struct {
		state
		err error
	}
	answers, failure := parallel.Map(ctx, plan.tags, func(ctx context.Context, t tag) (answer, error) {
		s, err := state{tag: t}.look(ctx, p.session.Registry.Reader(t.ref.Repo))
		return answer{s, err}, nil
	})
	byRequest := make([][]TagState, len(plan.requests))
	for _, a := range answers {
		forecast := p.forecast(a.state)
		found := TagState{Reference: a.ref.String(), State: "absent", Outlook: forecast.outlook()}
		switch {
		case a.err != nil:
			found.State, found.Outlook = "unknown", a.err.Error()
		case a.held != nil:
			found.State, found.Digest, found.Commit = "present", a.held.Digest.String(), forecast.held.revision
		}
		byRequest[a.image] = append(byRequest[a.image], found)
		failure = cmp.Or(failure, a.err)
	}
	return byRequest, failure
}
