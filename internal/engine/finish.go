package engine

import (
	"errors"
	"slices"

	"github.com/gencache/gencache/internal/clock"
	"github.com/gencache/gencache/internal/event"
	"github.com/gencache/gencache/internal/memory"
	"github.com/gencache/gencache/internal/validity"
	"github.com/gencache/gencache/internal/validity/deps"
)

// finish makes loaded items Done. It stores those that may be stored, hands them to their waiters, and only then
// writes the remote, once.
//
// Three things keep a stale value from being served. MayStore refuses a value that was touched during its load. A
// value whose call is no longer current, because of a Set or a newer load, is dropped. And an entry carries the tick at
// which its load began, so a touch that comes after these checks still outdates it when it is read.
func (b *Batch[V]) finish(items []*Item[V]) {
	c := b.c
	now := c.store.clock.Now()
	replicaChecks := map[*deps.Set]bool{}
	for _, it := range items {
		it.State = Done
		b.setAge(it, now)
		c.noteScopes(it.Scopes)
		b.checkReplica(it, replicaChecks)
		// Only fragments have Variants, and they take the markers out themselves.
		if it.Found && b.Variants == nil && c.holdsMarker(b.request, it.Value) {
			it.MakePrivate(event.DontStore)
		}
		if b.call.MustProve && !c.store.rules.Provable(c.subject(&it.Key, it.Scopes), it.Expires) {
			it.MakePrivate(event.Bypassed) // the loader may have read inside a transaction that nothing here can see
		}
	}
	loaded := Where(items, func(it *Item[V]) bool { return !it.Verifying() })
	for _, it := range loaded {
		b.chooseKey(it)
		it.entry = b.entryFor(it, now)
	}

	var out changes[V]
	b.publish(loaded, func(it *Item[V], current bool) bool {
		recordIsGone := !it.Found && (it.Err == nil || meansNotFound(it.Err)) && (it.Restriction == nil || it.Restriction == enclosesNotFound)
		switch {
		case current && it.entry != nil:
			shared := out.set(c, change[V]{key: *it.entryKey(), remoteKey: it.remoteKey, entry: it.entry})
			if shared && it.variant.redirect != nil {
				out.list = append(out.list, change[V]{key: it.Key, entry: it.variant.redirect})
			}
		case current && recordIsGone:
			// The old value must not come back, either as a stale value or when the log can be read again.
			if dropped := c.drop(&it.Key); dropped || it.lookup.expired {
				out.remove(c, &it.Key)
			}
		}
		return current
	})
	b.writeRemote(&out, loaded)
	b.verifyAll(items)
}

// setAge gives a loaded item its age and its deadline.
func (b *Batch[V]) setAge(it *Item[V], now clock.Time) {
	it.AsOf = b.outermostStart.Tick
	it.Began = b.outermostStart.Time
	it.ReadSince = min(it.LoadedAt, max(b.readSince, it.Began))
	it.LoadedAt = min(it.LoadedAt, it.Began)
	if b.c.remoteDecides(it.Scopes) {
		it.LoadedAt = now
	}
	it.ReadAt(b.inherited.Replica)
	it.Restrict(b.inherited.Restriction)
	it.hardExpiry = it.Expires
	ttl := b.c.durations.TTL
	if !it.Found {
		ttl = b.c.durations.NotFoundTTL
	}
	if ttl > 0 && it.Err == nil {
		it.Expires = min(it.hardExpiry, now.Add(b.c.jittered(ttl)))
	}
	if ttlOnly(it.Expires, it.Scopes, it.Key.Prefix()) && !it.Verifying() {
		it.NoteTTLOnly()
	}
}

// checkReplica restricts an item whose data came from a replica that had not seen all of its touches.
func (b *Batch[V]) checkReplica(it *Item[V], known map[*deps.Set]bool) {
	if it.Replica == nil {
		return
	}
	// Its data may be older than its load, so a recent load does not excuse it when the log is out of reach.
	it.LoadedAt = clock.LongAgo
	if !b.c.store.rules.ReplicaCovers(b.c.subject(&it.Key, it.Scopes), *it.Replica, known) {
		it.MakePrivate(event.ReplicaBehind)
	}
}

var enclosesNotFound = &deps.Restriction{Reason: event.EnclosesNotFound}

// entryFor returns the entry to store for a loaded item, or nil. It reports why a value was refused.
func (b *Batch[V]) entryFor(it *Item[V], now clock.Time) (e *entry[V]) {
	c := b.c
	// An untracked query under Bypass deserves no warning, since nothing would have been stored anyway.
	untracked := it.Restriction != nil && it.Restriction.Cause != nil
	if it.Err != nil || untracked && it.lookup.miss.Reason == event.Bypassed {
		return nil
	}
	notRemembered := !it.Found && c.durations.NotFoundTTL == 0
	if it.Restriction == nil && (notRemembered || !it.owner.running()) {
		// The caller knows a version of this record, so it exists, and a lagging replica may only lack it yet. Nothing
		// would outdate a page with that gap, so the page may be kept only as long as the not-found is.
		if notRemembered && it.Key.Prefix().Versioned() {
			it.Restrict(enclosesNotFound)
		}
		return nil
	}

	result := c.store.rules.MayStore(c.subject(it.entryKey(), it.Scopes), &it.Loaded, it.hardExpiry, now)
	if result.Valid() {
		var err error
		if e, err = c.newEntry(it.entryKey(), &it.outcome); e != nil {
			e.SetLoadTime(it.LoadTime)
		}
		if err == nil {
			return e
		}
		if !errors.Is(err, ErrTooLarge) {
			c.warnNotStored("its size is unknown", err)
		}
		result = validity.Result{Reason: event.TooLarge}
	} else if it.Found && !it.Private() {
		_, _ = c.adopt(&it.outcome) // waiters may read it after its loader has reused it
	}
	if result.Reason == event.Untracked {
		c.warnNotStored("one of its queries cannot be tracked", it.Restriction.Cause)
	}
	b.emitItem(it, event.NotStored, result)
	return e
}

// warnNotStored logs, once for each cause, a refusal that the user can mend.
func (c *core) warnNotStored(why string, cause error) {
	if c.store.warned.First(cause.Error()) {
		c.store.config.Logger.Warn("gencache: a value is not stored, because "+why, "cache", c.name, "cause", cause)
	}
}

// publish ends the calls of those items that are Done, puts in memory the entries that keep accepts, and wakes the
// waiters. keep runs under the cache's lock, and is told whether the item's call was still the key's current one.
func (b *Batch[V]) publish(items []*Item[V], keep func(it *Item[V], current bool) bool) {
	c := b.c
	for chunk := range slices.Chunk(items, perLock) {
		nodes := make([]*memory.Node, 0, len(chunk))
		var wakes []func()
		c.calls.Lock()
		for _, it := range chunk {
			var current bool
			if it.owner.running() && it.State == Done {
				it.owner.call.Owner = nil
				promise, wasCurrent := c.calls.Finish(&it.owner.call)
				current = wasCurrent
				if promise != nil {
					wakes = append(wakes, func() { promise.Resolve(it.forWaiters()) })
				}
			}
			if keep(it, current) && it.entry != nil {
				nodes = append(nodes, &it.entry.Node)
			} else {
				it.entry.discard()
			}
			it.entry = nil
		}
		c.put(nodes)
		c.calls.Unlock()
		for _, wake := range wakes {
			wake()
		}
	}
}

// forWaiters returns the result of an item's call, or nil if its waiters should claim the key again.
func (it *Item[V]) forWaiters() *outcome[V] {
	if it.lookup.hit != nil && !it.imported || it.Stale {
		return nil // memory has answered the item, and will answer the waiters too
	}
	// Waiters do get a private result, even an abandoned one. They refuse it, and so learn that the key's values are
	// never shared, and are better loaded side by side.
	if it.Abandoned && !it.Private() {
		return nil
	}
	result := it.outcome
	return &result
}

// release ends the calls of items that are Done without a load.
func (b *Batch[V]) release(items []*Item[V]) {
	b.publish(items, func(*Item[V], bool) bool { return false })
}

// abandon ends the calls that the batch has not finished. Waiters get the item's error if the loader has given it one,
// and otherwise take over.
func (b *Batch[V]) abandon() {
	unfinished := Where(drain(&b.owned), func(it *Item[V]) bool { return it.owner.running() })
	if len(unfinished) == 0 {
		return
	}
	now := b.c.store.clock.Now()
	for _, it := range unfinished {
		it.State = Done
		it.Abandoned = it.Abandoned || it.Err == nil
		b.setAge(it, now)
	}
	b.release(unfinished)
	b.writeRemote(&changes[V]{}, unfinished)
}
