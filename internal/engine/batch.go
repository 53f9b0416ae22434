package engine

import (
	"context"

	"github.com/gencache/gencache/internal/engine/flight"
	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/validity"
	"github.com/gencache/gencache/internal/validity/deps"
	"github.com/gencache/gencache/internal/value/size"
)

// A Loader is the user's code as Run sees it. An error from any method ends the run.
type Loader[V any] interface {
	// Load is given the items that neither the cache nor another caller answers. It calls the user's code through
	// Batch.CallLoader, and may add the items that these need to the batch.
	Load(missed []*Item[V]) error
	// Completed returns the items given to Load that now have their value or their error, each once.
	Completed() ([]*Item[V], error)
	// Answered is told of items that are Done, whatever answered them.
	Answered(items []*Item[V]) error
}

// Run takes the batch's items through the load path until all are Done. It is the only function that does, for
// fetches, refreshes, batchers, trees and fragments alike.
//
// Each round takes the first step that has work. So a batch waits for others only once it has finished all that it
// can, which matters because they may be waiting for it.
func (b *Batch[V]) Run(l Loader[V]) error {
	defer b.abandon() // after an error or a panic, waiters take over what this batch had claimed
	for {
		b.Claim()
		items, err := drain(&b.claimed), error(nil)
		if len(items) > 0 {
			b.readRemote(items)
			b.acquireLeases(items)
			b.Report(items)
		} else if items, err = l.Completed(); len(items) > 0 {
			b.finish(items)
		} else if err != nil {
			return err
		} else if items = drain(&b.leasedElsewhere); len(items) > 0 {
			b.awaitLeases(items)
		} else if items = drain(&b.joined); len(items) > 0 {
			b.awaitCalls(items)
		} else {
			return nil
		}
		if err == nil {
			err = b.route(items, l)
		}
		if err != nil {
			return err
		}
	}
}

// route passes each item on to the step that its state calls for.
func (b *Batch[V]) route(items []*Item[V], l Loader[V]) error {
	inState := byState(items)
	extend(&b.unclaimed, inState[Unclaimed])
	extend(&b.joined, inState[Joined])
	extend(&b.leasedElsewhere, inState[LeasedElsewhere])
	if err := l.Answered(inState[Done]); err != nil {
		return err
	}
	if missed := inState[NeedsLoad]; len(missed) > 0 {
		return l.Load(missed)
	}
	return nil
}

// Batch is one call's way through the load path. One goroutine uses it at a time.
type Batch[V any] struct {
	batch
	c *Cache[V]

	ServeStale bool        // an expired value answers an item, within StaleFor
	Detached   bool        // remote calls go on when the context ends
	Source     size.Source // of the values that it loads
	// Label returns the partial and the key by which the user knows an item. It is nil if that is the item's Key.
	Label func(*Item[V]) (partial string, k key.Key)
	// Variants is nil if every value is stored under its item's Key.
	Variants Variants[V]

	readOnly         bool // it loads nothing, as in a Get
	quiet            bool // it is a refresh, whose reads count as neither hits nor misses
	skipVerification bool

	// The items that wait for a step of Run.
	unclaimed, claimed, joined, leasedElsewhere []*Item[V]

	owned  []*Item[V] // all whose calls it has started
	leases leases
}

// batch is the part of a Batch that does not depend on its value type.
type batch struct {
	cache   *core
	ctx     context.Context
	request *request
	verify  verifyMode

	outer  *request // of the load that made this call, or nil
	depth  int      // how many loads enclose it
	caller flight.Caller
	// otherProcesses stands for the holders of leases in the graph of who waits for whom. Nested loads use that of the
	// outermost load's store, so that they agree on it across stores.
	otherProcesses *flight.Caller

	// readStart is when this call began. It must see every touch from before then.
	readStart validity.Moment
	// outermostStart is when the outermost load began. That load may have read data then and handed it down, so everything that
	// is loaded here counts as that old.
	outermostStart validity.Moment
	// inherited has the position of a replica from which such data came.
	inherited deps.Deps
}

// Begin starts a batch for what r could not answer. Touches count from this moment, or from the start of the load
// around it.
func (r *Reader[V]) Begin(ctx context.Context) *Batch[V] {
	c := r.cache
	b := &Batch[V]{c: c, readOnly: !r.loads}
	b.cache, b.ctx, b.request, b.verify = &c.core, ctx, r.request, r.verify
	b.readStart, b.otherProcesses = c.store.rules.Now(), &c.store.otherProcesses
	b.outermostStart, b.inherited = b.readStart, deps.None
	if b.outer = r.request.running(); b.outer == nil {
		return b
	}
	outer := b.outer.load.batch
	b.depth, b.caller.Parent, b.otherProcesses = outer.depth+1, &b.batch, outer.otherProcesses
	if outer.cache.store == c.store {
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

// Err says why the batch cannot load.
func (b *batch) Err() error {
	if err := b.cache.store.Err(); err != nil {
		return err
	}
	return b.ctx.Err()
}

// Propagate makes the load around the batch, if any, depend on an item.
func (b *Batch[V]) Propagate(it *Item[V]) { b.c.propagate(b.outer, it.Deps) }
