package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/gencache/gencache/internal/clock"
	"github.com/gencache/gencache/internal/event"
	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/validity"
	"github.com/gencache/gencache/internal/validity/deps"
)

// perLock is the most items that are handled while a cache's lock is held. Within it, a batch claims all its keys in
// one step, so two batches of the same keys in different orders cannot each get half.
const perLock = 4096

// Claim makes each item that was added Done from memory, Joined or NeedsLoad. It waits for nothing but the call's check.
// Run begins with it, and a caller may call it earlier to take its place among the callers of its keys.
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
	needCall := Where(items, func(it *Item[V]) bool {
		return it.State == NeedsLoad && !it.lookup.uncacheable && !it.loadsAlone
	})
	for _, it := range needCall {
		it.owner.call.Key = b.callKey(it)
		b.c.noteVersion(&it.Key)
	}
	for chunk := range slices.Chunk(needCall, perLock) {
		for len(chunk) > 0 { // what has joined a call of no use goes round again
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
	batchErr := b.Err()
	bypassed := b.c.bypassed(b.request)
	for _, it := range items {
		it.reset()
		it.State = NeedsLoad
		it.lookup.made = true
		it.lookup.uncacheable = b.rulesOutCache(it, bypassed)
		if !it.lookup.uncacheable && b.answerFromMemory(it, &now) {
			continue
		}
		// The key's scopes are propagated at once, so that a caller who considers joining the load around this one can
		// see that a touch has outdated it.
		it.Scopes = b.c.store.sets.OfKey(&it.Key)
		if outer := b.outer.running(); outer != nil && it.Constrains() {
			b.c.giveTo(outer.collector, outer, &it.Key, it.Deps)
		}
		if it.Err = cmp.Or(it.Key.Err(), batchErr); it.Err != nil {
			it.State = Done
		}
	}
}

// rulesOutCache reports whether an item's key or its caller keeps it from being read or stored, and notes why.
func (b *Batch[V]) rulesOutCache(it *Item[V], bypassed bool) bool {
	it.lookup.miss = b.c.store.rules.Key(&it.Key)
	switch {
	case !it.lookup.miss.Valid():
		it.MakePrivate(event.OutdatedKey)
	case !it.Key.Valid():
		it.lookup.miss.Reason = event.InvalidKey
	case bypassed:
		it.lookup.miss.Reason = event.Bypassed
		if !b.Bypassed() { // SetBypass came on while the load around this one was running
			it.MakePrivate(event.Bypassed)
		}
	case b.c.store.recentVersion(&it.Key, b.outermostStart.Time):
		it.lookup.miss.Reason = event.RecentVersion
	}
	return !it.lookup.miss.Valid()
}

// recentFor is how near to the present a version of whole seconds must be for another edit to get the same one. It
// allows for a server that rounds, and for a small difference between clocks.
const recentFor = 2 * time.Second

// recentVersion reports whether k's version may stand for two edits, at some time from since until now.
func (s *Store) recentVersion(k *key.Key, since clock.Time) bool {
	second := k.WholeSecond()
	if second < firstTimestamp {
		return false
	}
	at := s.clock.FromWall(time.Unix(second, 0))
	return at > since.Add(-recentFor) && at < s.clock.Now().Add(recentFor)
}

// firstTimestamp is a Unix time in 1987. It spares keys with ordinary counters a look at the clock.
const firstTimestamp = 1 << 29

// answerFromMemory answers an item from memory if it can.
func (b *Batch[V]) answerFromMemory(it *Item[V], now *clock.Reading) bool {
	h, result := b.findConfirmed(&it.Key, b.ServeStale, now)
	it.lookup.miss = result
	it.lookup.expired = result.Reason == event.Expired
	it.variant.key = nil
	if result.Valid() {
		it.take(h)
		return true
	}
	if b.Variants != nil {
		return b.answerFromSecondary(it, now)
	}
	return it.lookup.expired && b.ServeStale && b.takeStale(it, h, b.c.durations.StaleFor, now)
}

// take answers an item with an entry.
func (it *Item[V]) take(h *header) {
	h.Hit()
	it.outcome = outcome[V]{Value: entryOf[V](h).value, Found: h.found(), Loaded: validity.Loaded{Deps: h.deps()}}
	it.shape = h.meta.shape
	it.State = Done
	it.lookup.hit = h
}

var enclosesStale = &deps.Restriction{Reason: event.EnclosesStale}

// takeStale answers an item with the expired entry h, if that is within grace.
func (b *Batch[V]) takeStale(it *Item[V], h *header, grace time.Duration, now *clock.Reading) bool {
	until := h.staleUntil(grace)
	if b.c.store.clock.Read(now) >= until {
		return false
	}
	it.take(h)
	it.Stale = true
	it.Expires = until
	it.Restriction = enclosesStale
	return true
}

// startOrJoin joins each item to the running call of its key, or starts one. An item that comes back after mayJoin
// refused its call starts a new one in that call's place.
func (b *Batch[V]) startOrJoin(items []*Item[V]) {
	joins := b.mayWaitForOthers()
	calls := &b.c.calls
	calls.Lock()
	for _, it := range items {
		running := calls.Running(it.owner.call.Key)
		if running != nil && !joins && running.Owner != &b.caller {
			it.loadsAlone = true
			continue
		}
		if running != nil && running != it.waiter.call {
			it.State = Joined
			it.waiter.call = running
			it.waiter.promise = calls.Join(running)
			continue
		}
		it.State = NeedsLoad
		it.waiter.leave()
		it.owner.progress.outermostStart = &b.outermostStart
		it.owner.call.Owner = &b.caller
		it.owner.call.State = &it.owner.progress
		calls.Start(&it.owner.call)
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
	c := b.c
	load := it.waiter.call.State
	began := *load.outermostStart
	if c.remoteDecides(it.Scopes) {
		began.Time = b.readStart.Time
	}
	if !c.store.rules.MayJoin(c.subject(&it.Key, it.Scopes), began, b.readStart.Time) {
		return false
	}
	collector := load.collector.Load()
	if collector == nil || c.store.touches.Head() == load.outermostStart.Tick {
		return true
	}
	return c.store.rules.MayJoin(c.subject(&it.Key, collector.SoFar().Scopes), began, b.readStart.Time)
}
