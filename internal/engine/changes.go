package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/gencache/gencache/internal/event"
	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/remote"
	"github.com/gencache/gencache/internal/validity/touch"
	"github.com/gencache/gencache/internal/validity/writers"
	"github.com/gencache/gencache/internal/value/codec"
)

// An envelope lists every scope of its value, so a batch of n values that share n scopes would send n² of them. Each
// value may have scopesPerValue, and the values of one write share spareScopes more. The rest are not shared.
const (
	scopesPerValue = 32
	spareScopes    = 8192
)

// changes is what one call has to tell the remote.
type changes[V any] struct {
	list     []change[V]
	release  []string // the keys whose leases end afterwards
	holder   string
	replaces bool      // the remote may hold other values under the keys of the entries
	errs     errorList // of the values that could not be encoded
}

// change stores an entry under a key, or removes the key if the entry is nil.
type change[V any] struct {
	key       key.Key
	remoteKey string // empty until it is needed
	entry     *entry[V]
	ownTTL    bool
}

// set adds a change that stores an entry, and reports whether the entry may go to the remote.
func (o *changes[V]) set(c *Cache[V], ch change[V]) bool {
	if c.link == nil || ch.entry.meta.kind == tooLargeMarker || !c.store.rules.Shareable(ch.entry.subject()) {
		return false
	}
	if c.local != nil && ch.entry.found() && c.local(ch.entry.value) {
		return false
	}
	o.list = append(o.list, ch)
	return true
}

func (o *changes[V]) remove(c *Cache[V], k *key.Key) {
	if c.link != nil {
		o.list = append(o.list, change[V]{key: *k})
	}
}

// writeRemote sends the changes of a load, and gives up the leases of its items.
func (b *Batch[V]) writeRemote(out *changes[V], items []*Item[V]) {
	if b.c.link != nil {
		out.release = b.endLeases(items)
		out.holder = b.leases.holder
		_ = b.c.send(b.remoteContext(), out, b.outermostStart.Position) // a lost write costs only a miss
	}
}

// send writes changes to the remote. Their values are valid as of the given position. It fails only if an old
// value may come back from there.
func (c *Cache[V]) send(ctx context.Context, out *changes[V], asOf touch.Position) error {
	if w := c.store.rules.Writers; w != nil {
		c.holdBackVersions(ctx, w, out, asOf)
	}
	return c.sendNow(ctx, out, asOf)
}

// commitWait is how long a value waits for open transactions before it is left out of the remote.
const commitWait = 250 * time.Millisecond

// holdBackVersions takes out the values whose record version may belong to an open transaction. A rollback frees that
// version for another value, and could not take this one back from other processes. They are sent after the commit.
func (c *Cache[V]) holdBackVersions(ctx context.Context, w *writers.Registry, out *changes[V], asOf touch.Position) {
	isVersioned := func(ch change[V]) bool { return ch.entry != nil && ch.key.Prefix().Versioned() }
	// A rollback outdates its entries before its transaction counts as ended.
	isUndone := func(ch change[V]) bool {
		return isVersioned(ch) && !c.store.rules.Outdated(c.subject(&ch.key, nil), &ch.entry.Entry, false).Valid()
	}
	if !w.Writing() {
		out.list = slices.DeleteFunc(out.list, isUndone)
		return
	}
	var held changes[V]
	for _, ch := range out.list {
		if isVersioned(ch) {
			ch.key = ch.key.Clone() // the caller may reuse the buffer under its text
			held.list = append(held.list, ch)
		}
	}
	if len(held.list) == 0 {
		return
	}
	out.list = slices.DeleteFunc(out.list, isVersioned)
	c.store.tasks.Go(func() {
		waiting, cancel := context.WithTimeout(c.store.tasks.Context(), commitWait)
		defer cancel()
		if w.AwaitWriting(waiting) == nil {
			held.list = slices.DeleteFunc(held.list, isUndone)
			_ = c.sendNow(context.WithoutCancel(ctx), &held, asOf) // a lost write costs only a miss
		}
	})
}

func (c *Cache[V]) sendNow(ctx context.Context, out *changes[V], asOf touch.Position) error {
	sets, removals := c.seal(out, asOf)
	var deleteErr, setErr error
	if len(removals) > 0 {
		deleteErr = c.write(ctx, len(removals), func(ctx context.Context) error { return c.link.Delete(ctx, removals) })
	}
	if n := max(len(sets), len(out.release)); n > 0 {
		setErr = c.write(ctx, n, func(ctx context.Context) error { return c.link.Set(ctx, sets, out.release, out.holder) })
	}
	if c.store.feed.Log != nil {
		return nil // a touch has outdated what the remote still holds
	}
	var undeleted []string
	var errs errorList
	if deleteErr != nil {
		undeleted = slices.Clone(removals)
		errs.add(deleteErr)
	}
	if setErr != nil && out.replaces {
		for _, item := range sets {
			undeleted = append(undeleted, item.Key)
		}
		errs.add(setErr)
	}
	if len(undeleted) > 0 {
		c.link.DeleteLater(undeleted)
	}
	return errs.join()
}

// seal returns the values to store, and the keys to remove. A value that cannot be encoded removes its key.
func (c *Cache[V]) seal(out *changes[V], asOf touch.Position) (sets []remote.Item, removals []string) {
	if len(out.list) == 0 {
		return nil, nil
	}
	now := c.store.clock.Now()
	spare := spareScopes
	seen := map[string]bool{}
	for _, ch := range slices.Backward(out.list) { // the last change to a key wins
		if ch.remoteKey == "" {
			ch.remoteKey = c.format.Key(&ch.key)
		}
		if seen[ch.remoteKey] {
			continue
		}
		seen[ch.remoteKey] = true
		e := ch.entry
		if e == nil {
			removals = append(removals, ch.remoteKey)
			continue
		}
		scopes, visited, fits := e.meta.scopes.List(scopesPerValue + spare)
		spare -= max(visited-scopesPerValue, 0)
		until := c.store.rules.SharedUntil(c.subject(&ch.key, e.meta.scopes), e.LoadedAt)
		if !fits || until <= now {
			continue
		}
		item, err := c.format.Seal(ch.remoteKey, &remote.Record[V]{
			Value: e.value, Found: e.found(), AsOf: asOf, Expires: min(e.Expires, until), Hard: min(e.meta.hardExpiry, until),
			OwnTTL: ch.ownTTL, Scopes: scopes,
		}, now)
		if err != nil {
			if !codec.IsLossy(err) { // such a value is ordinary, so it gets a warning and fails no Set
				out.errs.add(c.wrap(err))
			}
			removals = append(removals, ch.remoteKey)
			continue
		}
		sets = append(sets, item)
	}
	return sets, removals
}

// write makes one traced call to the remote, unless the breaker is open.
func (c *core) write(ctx context.Context, keys int, call func(context.Context) error) error {
	err := remote.ErrDown
	if c.link.Writable() {
		span := c.startSpan(ctx, event.Event{Kind: event.RemoteWrite, Keys: keys})
		err = call(span.ctx)
		span.end(requestOf(ctx), err)
	}
	if err != nil {
		return c.wrap(fmt.Errorf("the remote may still hold the old value, which will be deleted when it answers: %w", err))
	}
	return nil
}
