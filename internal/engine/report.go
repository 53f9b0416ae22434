package engine

import (
	"context"
	"time"

	"github.com/gencache/gencache/internal/clock"
	"github.com/gencache/gencache/internal/event"
	"github.com/gencache/gencache/internal/validity"
	"github.com/gencache/gencache/internal/validity/touch"
)

// Nothing in this file may be called under a lock, because it runs users' functions.

// trace gives e to the request's trace function.
func (c *core) trace(r *request, e event.Event) {
	if r != nil && r.trace != nil {
		e.Cache = c.name
		_ = c.guard("a trace function", func() { r.trace(e) })
	}
}

// emit gives e to the request's trace function, and to the store's observers.
func (c *core) emit(ctx context.Context, r *request, e event.Event) {
	c.trace(r, e)
	c.notify(ctx, c.store.observers.List(), e)
}

func (c *core) notify(ctx context.Context, observers []*event.Observer, e event.Event) {
	e.Cache = c.name
	for _, o := range observers {
		if o.Event != nil {
			_ = c.guard("an Observer", func() { o.Event(ctx, e) })
		}
	}
}

// A span is a call of a loader or a remote, which observers are told of before it starts and after it ends.
type span struct {
	ctx   context.Context // for the call
	cache *core
	kind  event.Kind
	keys  int
	began clock.Time
	// observers are those that there were at its start. Each is told of its end, even if it has been stopped since.
	observers []*event.Observer
}

func (c *core) startSpan(ctx context.Context, e event.Event) span {
	e.Cache = c.name
	observers := c.store.observers.List()
	for _, o := range observers {
		if o.Start != nil {
			_ = c.guard("an Observer", func() {
				if derived := o.Start(ctx, e); derived != nil {
					ctx = derived
				}
			})
		}
	}
	return span{ctx: ctx, cache: c, kind: e.Kind, keys: e.Keys, began: c.store.clock.Now(), observers: observers}
}

func (s *span) end(r *request, err error) (took time.Duration) {
	took = time.Duration(s.cache.store.clock.Now() - s.began)
	if r != nil || len(s.observers) > 0 {
		e := event.Event{Kind: s.kind, Keys: s.keys, Duration: took, Err: err}
		s.cache.trace(r, e)
		s.cache.notify(s.ctx, s.observers, e)
	}
	return took
}

// Report counts and traces how the read of each item went. That happens once, however often an item is claimed.
func (b *Batch[V]) Report(items []*Item[V]) {
	counters := &b.c.counters
	for _, it := range items {
		if it.lookup.reported || b.quiet {
			continue
		}
		it.lookup.reported = true
		switch {
		case it.Stale:
			counters.StaleHits.Add(1)
			b.emitItem(it, event.StaleHit, validity.Result{})
		case it.imported:
			counters.RemoteHits.Add(1)
			b.emitItem(it, event.RemoteHit, validity.Result{})
		case it.lookup.miss.Valid():
			counters.Hits.Add(1)
			if b.Trace() != nil { // observers are not told of hits in memory
				b.c.trace(b.request, b.eventOf(it, event.Hit))
			}
		default:
			counters.Misses.Add(1)
			b.emitItem(it, event.Miss, it.lookup.miss)
		}
	}
}

// watched reports whether anybody would be given an event.
func (b *batch) watched() bool { return b.Trace() != nil || len(b.cache.store.observers.List()) > 0 }

func (b *Batch[V]) emitItem(it *Item[V], kind event.Kind, why validity.Result) {
	if !b.watched() {
		return
	}
	e := b.eventOf(it, kind)
	e.Reason, e.Scope = why.Reason, why.Scope
	switch why.Reason {
	case event.Untracked:
		e.Err = it.Restriction.Cause
	case event.Touched:
		e.Columns = b.c.store.touches.LastColumns(touch.Hash(why.Scope), why.Columns)
	}
	b.c.emit(b.ctx, b.request, e)
}

func (b *Batch[V]) eventOf(it *Item[V], kind event.Kind) event.Event {
	e := event.Event{Kind: kind, Key: it.Key}
	if b.Label != nil {
		e.Partial, e.Key = b.Label(it)
	}
	return e
}
