package engine

import (
	"slices"
	"time"

	"github.com/gencache/gencache/internal/clock"
	"github.com/gencache/gencache/internal/event"
	"github.com/gencache/gencache/internal/validity"
	"github.com/gencache/gencache/internal/validity/deps"
)

// perLock is the most items that are handled while a cache's lock is held. Within it, a batch claims all its keys in
// one step, so two batches of the same keys in different orders cannot each get half.
const perLock = 4096

// Claim makes each item that was added Done from memory, Joined or NeedsLoad. It never waits. Run begins with it, and a
// caller may call it earlier to take its place among the callers of its keys.
func (b *Batch[V]) Claim() {
	if len(b.unclaimed) > 0 {
		items := drain(&b.unclaimed)
		b.claim(items)
		extend(&b.claimed, items)
	}
}

func (b *Batch[V]) claim(items []*Item[V]) {
	b.Classify(items)
	if b.readOnly {
		return
	}
	needCall := Where(items, func(it *Item[V]) bool { return it.State == NeedsLoad && !it.uncacheable && !it.loadAlone })
	for _, it := range needCall {
		it.call.Key = b.callKey(it)
	}
	for chunk := range slices.Chunk(needCall, perLock) {
		for len(chunk) > 0 {
			b.startOrJoin(chunk)
			b.recheckMemory(InState(chunk, NeedsLoad))
			chunk = Where(chunk, func(it *Item[V]) bool { return it.State == Joined && !b.mayJoin(it) })
		}
	}
	b.chooseHitsToVerify(items)
}

// Classify makes each item Done if memory answers it or it cannot be loaded, and NeedsLoad otherwise.
func (b *Batch[V]) Classify(items []*Item[V]) {
	var now clock.Reading
	c, batchErr, bypassed := b.c, b.Err(), b.cache.bypassed(b.request)
	for _, it := range items {
		k, err := &it.Key, batchErr
		it.reset()
		it.State, it.looked, it.uncacheable = NeedsLoad, true, true
		switch it.miss = c.store.rules.Key(k); {
		case !it.miss.Valid():
			it.MakePrivate(event.OutdatedKey)
		case !k.Valid():
			it.miss.Reason, err = event.InvalidKey, k.Err()
		case bypassed:
			it.miss.Reason = event.Bypassed
			if b.request == nil || !b.request.bypass { // SetBypass came on while the load around this one was running
				it.MakePrivate(event.Bypassed)
			}
		default:
			it.uncacheable = false
			if b.answerFromMemory(it, &now) {
				continue
			}
		}
		// The key's scopes are propagated at once, so that a caller who considers joining the load around this one can
		// see that a touch has outdated it.
		it.Scopes = c.store.sets.OfKey(k)
		b.Propagate(it)
		if err != nil {
			it.State, it.Err = Done, err
		}
	}
}

// answerFromMemory answers an item from memory if it can.
func (b *Batch[V]) answerFromMemory(it *Item[V], now *clock.Reading) bool {
	h, result := b.c.findValid(&it.Key, now)
	it.miss, it.expired, it.secondary = result, result.Reason == event.Expired, nil
	if result.Valid() {
		it.take(h)
		return true
	}
	if b.Variants != nil {
		return b.answerFromSecondary(it, now)
	}
	return it.expired && b.ServeStale && b.takeStale(it, h, b.c.durations.StaleFor, now)
}

func (it *Item[V]) take(h *header) {
	h.Hit()
	it.outcome = outcome[V]{Value: entryOf[V](h).value, Found: h.found(), Loaded: validity.Loaded{Deps: h.deps()}}
	it.State, it.hit = Done, h
}

var enclosesStale = &deps.Restriction{Reason: event.EnclosesStale}

// takeStale answers an item with the expired entry h, if that is within grace.
func (b *Batch[V]) takeStale(it *Item[V], h *header, grace time.Duration, now *clock.Reading) bool {
	until := h.staleUntil(grace)
	if b.c.store.clock.Read(now) >= until {
		return false
	}
	it.take(h)
	it.Stale, it.Expires, it.Restriction = true, until, enclosesStale
	return true
}

// startOrJoin joins each item to the running call of its key, or starts one. An item that comes back after mayJoin
// refused its call starts a new one in that call's place.
func (b *Batch[V]) startOrJoin(items []*Item[V]) {
	calls := &b.c.calls
	calls.Lock()
	for _, it := range items {
		if running := calls.Running(it.call.Key); running != nil && running != it.joined {
			it.State, it.joined, it.promise = Joined, running, calls.Join(running)
			continue
		}
		it.State, it.owner, it.joined, it.promise = NeedsLoad, true, nil, nil
		it.progress.outermostStart = &b.outermostStart
		it.call.Owner, it.call.State = &b.caller, &it.progress
		calls.Start(&it.call)
	}
	calls.Unlock()
	extend(&b.owned, InState(items, NeedsLoad))
}

// recheckMemory catches a call that finished, and stored its value, between the lookup and the start of this one.
func (b *Batch[V]) recheckMemory(started []*Item[V]) {
	var now clock.Reading
	var answered []*Item[V]
	for _, it := range started {
		if b.answerFromMemory(it, &now) {
			answered = append(answered, it)
		}
	}
	b.release(answered)
}

// mayJoin reports whether the call that an item has joined is still of use, as far as that is known yet.
func (b *Batch[V]) mayJoin(it *Item[V]) bool {
	c, load := b.c, it.joined.State
	if !c.store.rules.MayJoin(c.subject(&it.Key, it.Scopes), *load.outermostStart, b.readStart.Time) {
		return false
	}
	collector := load.collector.Load()
	if collector == nil || c.store.touches.Head() == load.outermostStart.Tick {
		return true
	}
	return c.store.rules.MayJoin(c.subject(&it.Key, collector.SoFar().Scopes), *load.outermostStart, b.readStart.Time)
}
