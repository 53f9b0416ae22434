package engine

import (
	"context"
	"slices"

	"github.com/gencache/gencache/internal/clock"
	"github.com/gencache/gencache/internal/engine/flight"
	"github.com/gencache/gencache/internal/event"
	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/validity"
	"github.com/gencache/gencache/internal/validity/deps"
)

// Background is work that is done for some callers, and is part of none of their loads: a refresh, or the shared load
// of a batcher. Their records may be as old as their outermost loads, and so is all that it loads.
type Background struct {
	Refresh bool
	Trace   func(event.Event)

	started        bool
	outermostStart validity.Moment
	inherited      deps.Deps
	caller         flight.Caller
}

// ParentCaller returns the node that stands for the work in the graph of who waits for whom.
func (w *Background) ParentCaller() *flight.Caller { return &w.caller }

// AddCaller makes b one of the callers of w, which has not begun.
func (b *batch) AddCaller(w *Background) {
	if !w.started {
		w.started = true
		w.outermostStart = b.outermostStart
		w.inherited = deps.None
	}
	w.outermostStart.Time = min(w.outermostStart.Time, b.outermostStart.Time)
	if b.outermostStart.Tick < w.outermostStart.Tick {
		w.outermostStart.Stamp = b.outermostStart.Stamp
	}
	w.inherited.ReadAt(b.inherited.Replica)
	w.inherited.Restrict(b.inherited.Restriction)
}

// Await waits until w closes done. It returns flight.ErrDeadlock if w is waiting for b.
func (b *Batch[V]) Await(w *Background, done chan struct{}) error {
	stop := b.cache.store.tasks.Context()
	if b.caller.Parent == nil && len(b.owned) == 0 {
		return flight.Wait(b.ctx, stop, done)
	}
	return b.caller.WaitFor(b.ctx, stop, &w.caller, done)
}

// BeginBackground starts the batch of w. Whatever ctx says about caching is dropped.
func (c *Cache[V]) BeginBackground(ctx context.Context, w *Background) *Batch[V] {
	own := amend(ctx)
	own.request = request{refresh: w.Refresh, trace: w.Trace}
	r := Reader[V]{loads: true, Async: true}
	r.open(own, c)
	b := r.Begin(own)
	b.readSince = clock.LongAgo
	b.outermostStart = w.outermostStart
	b.inherited = w.inherited
	b.caller.Parent = w
	b.quiet = w.Refresh
	b.skipVerification = true
	return b
}

// TakeAnswered reports and returns the items that Claim has answered, and leaves Run only the others. Run can then go
// on in another goroutine.
func (b *Batch[V]) TakeAnswered() (answered []*Item[V]) {
	answered = InState(b.claimed, Done)
	b.claimed = Where(b.claimed, func(it *Item[V]) bool { return it.State != Done })
	b.Report(answered)
	return answered
}

// KeepOwned leaves Run only the items whose calls the batch owns, and returns how many those are.
func (b *Batch[V]) KeepOwned() int {
	b.claimed = Where(b.claimed, func(it *Item[V]) bool { return it.owner.running() })
	return len(b.claimed)
}

// MayDelegate reports whether a background batch may load, for this caller, the items that Classify has left NeedsLoad.
func (b *Batch[V]) MayDelegate(items []*Item[V]) bool {
	return b.verify == verifyOff && !b.call.MustProve && !slices.ContainsFunc(items, func(it *Item[V]) bool {
		// A load that needs a key which is being loaded may be needing itself. Only the caller's own batch can see that.
		return it.State == NeedsLoad && (it.lookup.uncacheable || b.outer != nil && b.c.loading(&it.Key))
	})
}

func (c *Cache[V]) loading(k *key.Key) bool {
	c.calls.Lock()
	defer c.calls.Unlock()
	return c.calls.Running(k) != nil
}

// CopyResult gives an item the answer that a background batch got for it. shared says that another caller had asked
// for it first. The value was then loaded from that caller's record, which may be older than a touch that this caller
// must see. So it is checked like any other caller's result, and the item stays as it is if that fails.
func (b *Batch[V]) CopyResult(it, from *Item[V], shared bool) {
	loaded := from.lookup.hit == nil
	if shared && loaded && !b.c.store.rules.MayTake(b.c.subject(&it.Key, from.Scopes), &from.Loaded, b.readStart) {
		return
	}
	it.State = Done
	it.outcome = from.outcome
	if shared {
		b.c.counters.Misses.Add(1)
		b.c.counters.SharedLoads.Add(1)
	}
}
