package engine

import (
	"errors"
	"slices"
	"time"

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
	c, now := b.c, b.c.store.clock.Now()
	var replicaChecks map[*deps.Set]bool
	for _, it := range items {
		it.State = Done
		b.setAge(it, now)
		if it.Replica != nil && replicaChecks == nil {
			replicaChecks = map[*deps.Set]bool{}
		}
		b.checkReplica(it, replicaChecks)
	}
	loaded := Where(items, func(it *Item[V]) bool { return !it.Verifying() })
	for _, it := range loaded {
		b.chooseKey(it)
		it.entry = b.entryFor(it, now)
	}

	var out changes[V]
	b.publish(loaded, func(it *Item[V], current bool) bool {
		recordIsGone := it.Err == nil && !it.Found && (it.Restriction == nil || it.Restriction == enclosesNotFound)
		switch {
		case current && it.entry != nil:
			if out.set(c, it.entryKey(), it.remoteKey, it.entry) != nil && it.redirect != nil {
				out.list = append(out.list, change[V]{key: &it.Key, entry: it.redirect})
			}
		case current && recordIsGone:
			// The old value must not come back, either as a stale value or when the log can be read again.
			if dropped := c.drop(&it.Key); dropped || it.expired {
				out.remove(c, &it.Key)
			}
		}
		return current
	})
	b.writeRemote(&out, loaded)
	b.verifyAll(Where(items, (*Item[V]).Verifying))
}

// setAge gives a loaded item its age and its deadline.
func (b *Batch[V]) setAge(it *Item[V], now clock.Time) {
	it.AsOf, it.Began, it.LoadedAt = b.outermostStart.Tick, b.outermostStart.Time, min(it.LoadedAt, b.outermostStart.Time)
	it.ReadAt(b.inherited.Replica)
	it.Restrict(b.inherited.Restriction)
	it.hardExpiry = it.Expires
	if ttl := b.ttlOf(it); ttl > 0 && it.Err == nil {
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
	if it.Err != nil || it.miss.Reason == event.Bypassed && it.Restriction != nil && it.Restriction.Cause != nil {
		return nil
	}
	notRemembered := !it.Found && c.durations.NotFoundTTL == 0
	if it.Restriction == nil && (notRemembered || !it.owner) {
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
		if e, err = c.newEntry(it.entryKey(), &it.outcome, b.Source); e != nil {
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
		_, _ = c.adopt(&it.Value, b.Source) // waiters may still share it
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
		c.calls.Lock()
		for _, it := range chunk {
			var current bool
			if it.owner && it.State == Done {
				it.promise, current = c.calls.Finish(&it.call)
				it.owner = false
			}
			if kept := keep(it, current); it.entry != nil && kept {
				nodes = append(nodes, &it.entry.Node)
			} else if it.entry != nil {
				it.entry.discard()
			}
			it.entry = nil
		}
		c.put(nodes)
		c.calls.Unlock()

		for _, it := range chunk {
			if it.promise != nil {
				it.promise.Resolve(it.forWaiters())
				it.promise = nil
			}
		}
	}
}

// forWaiters returns the result of an item's call, or nil if its waiters should claim the key again.
func (it *Item[V]) forWaiters() *outcome[V] {
	// If memory answered the item, it will answer the waiters too. They do get a private result, even an abandoned one.
	// They refuse it, and so learn to load side by side a key whose values are never shared.
	if it.hit != nil && !it.imported || it.Stale || it.Abandoned && !it.Private() {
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
	unfinished := Where(drain(&b.owned), func(it *Item[V]) bool { return it.owner })
	if len(unfinished) == 0 {
		return
	}
	now := b.c.store.clock.Now()
	for _, it := range unfinished {
		it.State, it.Abandoned = Done, it.Abandoned || it.Err == nil
		b.setAge(it, now)
	}
	b.release(unfinished)
	b.writeRemote(&changes[V]{}, unfinished)
}

func (b *Batch[V]) ttlOf(it *Item[V]) time.Duration {
	if it.Found {
		return b.c.durations.TTL
	}
	return b.c.durations.NotFoundTTL
}
