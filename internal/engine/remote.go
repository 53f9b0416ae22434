package engine

import (
	"context"
	"time"

	"github.com/gencache/gencache/internal/clock"
	"github.com/gencache/gencache/internal/event"
	"github.com/gencache/gencache/internal/validity/deps"
)

// readRemote asks the remote, in one call, for the items that the batch would otherwise load.
func (b *Batch[V]) readRemote(items []*Item[V]) {
	if items = b.importable(items); len(items) == 0 {
		return
	}
	if b.Variants != nil {
		b.readRemoteVariants(items)
		return
	}
	values, took := b.getRemote(b.remoteKeys(items))
	b.importAll(items, values, took)
}

// getRemote makes one traced read. If that fails, it returns fewer values than keys.
func (b *Batch[V]) getRemote(keys []string) (values [][]byte, took time.Duration) {
	span := b.c.startSpan(b.remoteContext(), event.Event{Kind: event.RemoteRead, Keys: len(keys)})
	values, err := b.c.link.Get(span.ctx, keys, &b.c.format.Sizes)
	return values, span.end(b.request, err)
}

// importable returns the NeedsLoad items that a value from the remote could answer.
func (b *Batch[V]) importable(items []*Item[V]) []*Item[V] {
	c := b.c
	if c.link == nil || !c.link.Up() || b.call.MustProve || b.request != nil && b.request.withoutRemote {
		return nil
	}
	now := c.store.clock.Now()
	return Where(items, func(it *Item[V]) bool {
		return it.State == NeedsLoad && !it.lookup.uncacheable && !it.Verifying() &&
			c.store.rules.Importable(c.subject(&it.Key, it.Scopes), now)
	})
}

// remoteDecides reports whether a value with these scopes is valid for as long as the remote holds it. That is so without
// a log, where Delete and Set change the remote's copy. Memory then keeps a value for MaxLag from when it went to the
// remote or came from there, however long its load took.
func (c *core) remoteDecides(scopes *deps.Set) bool {
	return c.link != nil && c.store.feed.Log == nil && scopes == nil
}

func (b *Batch[V]) remoteContext() context.Context {
	if b.Detached {
		return context.WithoutCancel(b.ctx)
	}
	return b.ctx
}

func (b *Batch[V]) remoteKeys(items []*Item[V]) []string {
	keys := make([]string, len(items))
	for i, it := range items {
		if it.remoteKey == "" {
			it.remoteKey = b.c.format.Key(&it.Key)
		}
		keys[i] = it.remoteKey
	}
	return keys
}

// importAll stores the valid ones of the remote's values, and answers their items. values[i] is for items[i].
func (b *Batch[V]) importAll(items []*Item[V], values [][]byte, took time.Duration) {
	var now clock.Reading
	for i, value := range values {
		if value != nil {
			items[i].LoadTime = took / time.Duration(len(items))
			b.importOne(items[i], value, &now)
		}
	}
	b.publishImported(items)
}

// publishImported stores what importOne has given to items, and hands it to their waiters.
func (b *Batch[V]) publishImported(items []*Item[V]) {
	var now clock.Reading
	items = Where(items, func(it *Item[V]) bool { return it.entry != nil || it.State == Done })
	b.publish(items, func(it *Item[V], _ bool) bool {
		if it.entry == nil {
			return false
		}
		// A Set may have come while the remote was being read, and then it stays, even if its value was too large to keep.
		h, result := b.c.findValid(it.entryKey(), &now)
		if result.Reason == event.Expired {
			return h.Expires < it.entry.Expires
		}
		return !result.Valid() && result.Reason != event.TooLarge
	})
	b.chooseHitsToVerify(items)
}

// importOne gives an item the entry for a remote value, if that is valid. The value answers the item too, unless it has
// expired and is only kept for StaleIfError.
func (b *Batch[V]) importOne(it *Item[V], value []byte, now *clock.Reading) {
	c := b.c
	s := c.store
	record, ok := c.format.Open(it.remoteKey, value, s.clock.Read(now))
	if !ok {
		return
	}
	o := outcome[V]{Found: record.Found, hardExpiry: record.Hard, imported: true}
	o.Deps = deps.None
	o.Scopes = s.sets.Of(record.Scopes)
	o.Expires = record.Expires
	o.LoadedAt = clock.LongAgo // another process loaded it, at a time that is not known
	o.Began = b.outermostStart.Time
	if s.feed.Log == nil {
		o.LoadedAt = o.Began // the remote has just vouched for it, by holding it
	}
	subject := c.subject(it.entryKey(), o.Scopes)
	c.noteScopes(o.Scopes)
	if record.Hard > s.rules.SharedUntil(subject, s.clock.Read(now)) {
		return // its writer relies on a log, which this process lacks
	}
	if c.tracked.Load() && o.Scopes == nil && !subject.Versioned && !c.loadsOnly {
		return // it may be from a Set in a process that had yet to make a tracked query
	}
	if b.checks && !c.confirm(b.ctx, &b.call, subject, o.Expires).Valid() {
		return
	}
	asOf, result := s.rules.MayImport(subject, record.AsOf, s.clock.Read(now))
	if result.Reason == event.Touched && it.lookup.miss.Reason == event.Absent {
		it.lookup.miss = result
	}
	if !result.Valid() || !c.format.Decode(&record) || !b.accepts(it, record.Value) {
		return
	}
	o.Value = record.Value
	o.AsOf = asOf
	// A value that is too large to keep still answers the item, unless there is no room even for its marker.
	if it.entry, _ = c.newEntry(it.entryKey(), &o); it.entry == nil {
		return
	}
	h := &it.entry.header
	h.SetLoadTime(it.LoadTime)
	if s.clock.Read(now) >= o.Expires {
		it.lookup.expired = true
		if b.ServeStale {
			b.takeStale(it, h, c.durations.StaleFor, now)
		}
		return
	}
	if h.ttlOnly() {
		o.NoteTTLOnly()
	}
	it.State = Done
	it.outcome = o
	it.lookup.hit = h
}
