package engine

import (
	"context"

	"github.com/gencache/gencache/internal/clock"
	"github.com/gencache/gencache/internal/engine/flight"
	"github.com/gencache/gencache/internal/event"
	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/validity"
	"github.com/gencache/gencache/internal/validity/deps"
)

// A Loader is the user's code as Run sees it. An error from any method ends the run.
type Loader[V any] interface {
	// Load is given the items that neither the cache nor another caller answers. It calls the user's code through
	// Batch.CallLoader, and may add the items that these need to the batch.
	Load(missed []*Item[V]) error
	// HasCompleted reports whether Completed has work to do.
	HasCompleted() bool
	// Completed returns the items given to Load that now have their value or their error, each once.
	Completed() ([]*Item[V], error)
	// Answered is told of items that are Done, whatever answered them.
	Answered(items []*Item[V]) error
}

// Run takes the batch's items through steps 3 to 7 of a read, until all are Done. It is the only function that does,
// for fetches, refreshes, batchers, trees and fragments alike.
//
// Each round takes the first step that has work. Waiting for others comes last, because they may be waiting for this
// batch.
func (b *Batch[V]) Run(l Loader[V]) error {
	defer b.abandon() // after an error or a panic, waiters take over what this batch had claimed
	for {
		var handled []*Item[V]
		var err error
		switch {
		case len(b.unclaimed) > 0:
			b.Claim()
		case len(b.claimed) > 0:
			handled = drain(&b.claimed)
			b.readRemote(handled)
			b.acquireLeases(handled)
			b.Report(handled)
		case len(b.missed) > 0:
			err = l.Load(drain(&b.missed))
		case l.HasCompleted():
			handled, err = l.Completed()
			b.finish(handled)
		case len(b.leasedElsewhere) > 0:
			handled = drain(&b.leasedElsewhere)
			b.awaitLeases(handled)
		case len(b.joined) > 0:
			handled = drain(&b.joined)
			b.awaitCalls(handled)
		default:
			return nil
		}
		if err == nil && len(handled) > 0 {
			err = b.route(handled, l)
		}
		if err != nil {
			return err
		}
	}
}

// route queues each item for the step that its state calls for, and gives the loader those that are Done.
func (b *Batch[V]) route(items []*Item[V], l Loader[V]) error {
	done := InState(items, Done)
	if len(done) < len(items) {
		extend(&b.unclaimed, InState(items, Unclaimed))
		extend(&b.missed, InState(items, NeedsLoad))
		extend(&b.leasedElsewhere, InState(items, LeasedElsewhere))
		extend(&b.joined, InState(items, Joined))
	}
	return l.Answered(done)
}

// Batch is one call's way through the load path. One goroutine uses it at a time.
type Batch[V any] struct {
	batch
	c *Cache[V]

	ServeStale  bool // an expired value answers an item, within StaleFor
	Detached    bool // remote calls go on when the context ends
	ClaimsLater bool // its caller cannot wait for a check, so claiming is left to Run
	// Label returns the partial and the key by which the user knows an item. It is nil if that is the item's Key.
	Label func(*Item[V]) (partial string, k key.Key)
	// Variants is nil if every value is stored under its item's Key.
	Variants Variants[V]

	readOnly         bool // it loads nothing, as in a Get
	quiet            bool // it is a refresh, whose reads count as neither hits nor misses
	skipVerification bool
	uncounted        uint64 // the store's uncounted queries, when a hit was last chosen to be verified

	// The items that wait for a step of Run.
	unclaimed, claimed, missed, leasedElsewhere, joined []*Item[V]

	owned  []*Item[V] // all whose calls it has started
	leases leases
}

// batch is the part of a Batch that does not depend on its value type.
type batch struct {
	cache   *core
	ctx     context.Context
	request *request
	verify  verifyMode
	checks  bool // a value has to be confirmed before it is served
	call    validity.Call

	outer  *request // of the load that made this call, or nil
	depth  int      // how many loads enclose it
	caller flight.Caller
	// otherProcesses stands for the holders of leases in the graph of who waits for whom. Nested loads use that of the
	// outermost load's store, so that they agree on it across stores.
	otherProcesses *flight.Caller

	// readStart is when this call began. It must see every touch from before then.
	readStart validity.Moment
	// outermostStart is when the outermost load began. That load may have read data then and handed it down, so
	// everything that is loaded here counts as that old.
	outermostStart validity.Moment
	// readSince is when the first loader was called, and zero before. Where an outer load may hand data down, it is LongAgo.
	readSince clock.Time
	// inherited has the position of a replica from which such data came.
	inherited deps.Deps
}

// Begin starts a batch for what r could not answer. Touches count from this moment, or from the start of the load
// around it.
func (r *Reader[V]) Begin(ctx context.Context) *Batch[V] {
	c := r.cache
	r.awaitOwnWrites()
	r.call.Begin()
	now := c.store.rules.Now()
	b := &Batch[V]{c: c, readOnly: !r.loads, batch: batch{
		cache: &c.core, ctx: ctx, request: r.request, verify: r.verify, outer: r.request.running(),
		checks: r.checks, call: r.call,
		otherProcesses: &c.store.otherProcesses, readStart: now, outermostStart: now, inherited: deps.None,
	}}
	if b.outer == nil {
		return b
	}
	outer := b.outer.load.batch
	b.depth = outer.depth + 1
	b.readSince = clock.LongAgo
	b.caller.Parent = &b.batch
	b.otherProcesses = outer.otherProcesses
	if outer.cache.store == c.store { // another store's ticks and positions mean nothing here
		b.outermostStart = outer.outermostStart
		b.inherited.ReadAt(b.outer.load.replica)
		b.inherited.ReadAt(b.outer.collector.Replica())
		b.inherited.ReadAt(b.outer.collector.Load().Replica())
	}
	return b
}

// ParentCaller returns the caller that cannot finish before b does.
func (b *batch) ParentCaller() *flight.Caller {
	if r := b.outer.running(); r != nil {
		return &r.load.batch.caller
	}
	return nil
}

// Add gives the batch more items.
func (b *Batch[V]) Add(items ...*Item[V]) { extend(&b.unclaimed, items) }

// Context returns the caller's context.
func (b *batch) Context() context.Context { return b.ctx }

// Bypassed reports whether the caller's context is under Bypass.
func (b *batch) Bypassed() bool { return b.request != nil && b.request.bypass }

// InRefresh reports whether the batch is a refresh, or nested in one.
func (b *batch) InRefresh() bool { return b.request != nil && b.request.refresh }

// Trace returns the function that the caller's events go to, or nil.
func (b *batch) Trace() func(event.Event) {
	if b.request == nil {
		return nil
	}
	return b.request.trace
}

// Err says why the batch cannot load.
func (b *batch) Err() error {
	if err := b.cache.store.Err(); err != nil {
		return err
	}
	return b.ctx.Err()
}
