package engine

import (
	"context"

	"github.com/gencache/gencache/internal/engine/flight"
	"github.com/gencache/gencache/internal/event"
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
		w.started, w.outermostStart, w.inherited = true, b.outermostStart, deps.None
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
	r := Reader[V]{cache: c, request: &own.request, loads: true}
	b := r.Begin(own)
	b.outermostStart, b.inherited, b.caller.Parent, b.quiet = w.outermostStart, w.inherited, w, w.Refresh
	b.skipVerification = true
	return b
}

// InRefresh reports whether the batch is a refresh, or nested in one.
func (b *batch) InRefresh() bool { return b.request != nil && b.request.refresh }

// Trace returns the function that the caller's events go to, or nil.
func (b *batch) Trace() func(event.Event) {
	if b.request == nil {
		return nil
	}
	return b.request.trace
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
	b.claimed = Where(b.claimed, func(it *Item[V]) bool { return it.owner })
	return len(b.claimed)
}
