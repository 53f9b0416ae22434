package engine

import (
	"context"
	"errors"

	"github.com/gencache/gencache/internal/clock"
	"github.com/gencache/gencache/internal/engine/flight"
	"github.com/gencache/gencache/internal/event"
	"github.com/gencache/gencache/internal/validity"
)

// awaitCalls waits for the calls that items have joined. Each item becomes Done, or Unclaimed if its call had no answer
// for this caller.
func (b *Batch[V]) awaitCalls(items []*Item[V]) {
	c := b.c
	// With Variants, an item may have joined another of this batch. It stays Joined while that one can still finish.
	if others := Where(items, func(it *Item[V]) bool { return !it.waiter.promise.Pending(&b.caller) }); len(others) > 0 {
		items = others
	}
	if b.checks && !items[0].Key.Prefix().Versioned() {
		c.store.rules.AwaitCheck(b.ctx, &b.call) // the results will need it, and the loads run meanwhile
	}
	for _, it := range items {
		result, err := it.waiter.promise.Wait(b.ctx, c.store.tasks.Context(), &b.caller)
		it.State = Unclaimed
		it.waiter.leave()
		switch {
		case errors.Is(err, flight.ErrDeadlock):
			it.loadsAlone = true
		case err != nil:
			it.Fail(err)
		case result == nil:
			// The owner gave up. The first waiter to claim the key takes over.
		case result.imported && b.verify != verifyOff:
			// The value is in memory now, and will be verified as a hit.
		case !result.Private() && !b.accepts(it, result.Value):
			// The value is another variant. The next call will be for this one.
		case b.mayTake(it, result):
			it.State = Done
			it.outcome = *result
			b.countShared(it)
		default:
			// Some keys' values can never be shared, for example because the loader calls DontStore. Waiting again
			// would make their callers load one at a time, so after the second rejected result a caller loads for itself.
			it.rejections++
			it.loadsAlone = it.rejections >= 2
		}
	}
}

func (b *Batch[V]) countShared(it *Item[V]) {
	b.c.counters.SharedLoads.Add(1)
	b.emitItem(it, event.Shared, validity.Result{})
}

// ServeStaleOnError answers a failed item with its expired value, if StaleIfError allows.
func (b *Batch[V]) ServeStaleOnError(it *Item[V]) bool {
	c := b.c
	if c.durations.StaleIfError == 0 || c.bypassed(b.request) || errors.Is(b.ctx.Err(), context.Canceled) {
		return false
	}
	// It is looked up afresh, because a touch or a Set may have come during the load.
	var now clock.Reading
	h, result := b.findConfirmed(&it.Key, true, &now)
	if result.Valid() {
		it.take(h)
		return true
	}
	if result.Reason != event.Expired || meansNotFound(it.Err) || !b.takeStale(it, h, c.durations.StaleIfError, &now) {
		return false
	}
	c.counters.StaleHits.Add(1)
	b.emitItem(it, event.StaleHit, validity.Result{})
	return true
}
