// Package parallel runs work side by side, with results in a stable order.
package parallel

import (
	"context"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// Each calls f on every item at once. The first error cancels the rest.
func Each[T any](ctx context.Context, items []T, f func(context.Context, T) error) error {
	return EachAtMost(ctx, len(items), items, f)
}

// EachAtMost is Each with no more than n calls at once.
func EachAtMost[T any](ctx context.Context, n int, items []T, f func(context.Context, T) error) error {
	_, err := MapAtMost(ctx, n, items, func(ctx context.Context, item T) (struct{}, error) { return struct{}{}, f(ctx, item) })
	return err
}

// Do calls every step at once. The first error cancels the rest.
func Do(ctx context.Context, steps ...func(context.Context) error) error {
	return Each(ctx, steps, func(ctx context.Context, step func(context.Context) error) error { return step(ctx) })
}

// Map is Each with results, in the order of items.
func Map[T, R any](ctx context.Context, items []T, f func(context.Context, T) (R, error)) ([]R, error) {
	return MapAtMost(ctx, len(items), items, f)
}

// MapAtMost is Map with no more than n calls at once. An item that has had to
// wait for its turn is not begun once the context has ended.
func MapAtMost[T, R any](ctx context.Context, n int, items []T, f func(context.Context, T) (R, error)) ([]R, error) {
	results := make([]R, len(items))
	var started atomic.Int64
	started.Store(int64(n))
	g, ctx := errgroup.WithContext(ctx)
	for first := range min(n, len(items)) {
		g.Go(func() (err error) {
			for i := first; i < len(items); i = int(started.Add(1)) - 1 {
				if i != first && ctx.Err() != nil {
					return context.Cause(ctx)
				}
				results[i], err = f(ctx, items[i])
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	return results, g.Wait()
}

// A Limit bounds how many goroutines do something at once.
type Limit chan struct{}

// NewLimit returns a Limit of n.
func NewLimit(n int) Limit { return make(Limit, n) }

// Do waits for a turn and calls f.
func (l Limit) Do(ctx context.Context, f func() error) error {
	select {
	case l <- struct{}{}:
		defer func() { <-l }()
		return f()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// A Memo computes each key's value once, however many goroutines ask. The zero
// Memo is ready for use.
type Memo[K comparable, V any] struct {
	mu    sync.Mutex
	calls map[K]*call[V]
}

type call[V any] struct {
	done      chan struct{}
	value     V
	err       error
	abandoned bool
}

// Get returns what compute gave for key, errors included. If the caller that
// was computing is cancelled, another takes its place.
func (m *Memo[K, V]) Get(ctx context.Context, key K, compute func() (V, error)) (V, error) {
	for {
		c, mine := m.claim(key)
		if mine {
			c.value, c.err = compute()
			c.abandoned = c.err != nil && ctx.Err() != nil
			if c.abandoned {
				m.Forget(key)
			}
			close(c.done)
			return c.value, c.err
		}
		select {
		case <-c.done:
			if !c.abandoned {
				return c.value, c.err
			}
		case <-ctx.Done():
			var none V
			return none, context.Cause(ctx)
		}
	}
}

func (m *Memo[K, V]) claim(key K) (c *call[V], mine bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if c, ok := m.calls[key]; ok {
		return c, false
	}
	if m.calls == nil {
		m.calls = map[K]*call[V]{}
	}
	c = &call[V]{done: make(chan struct{})}
	m.calls[key] = c
	return c, true
}

// Forget makes the next Get of key compute it afresh.
func (m *Memo[K, V]) Forget(key K) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.calls, key)
}
