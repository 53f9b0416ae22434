package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gencache/gencache/internal/clock"
	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/memory"
	"github.com/gencache/gencache/internal/validity/deps"
	"github.com/gencache/gencache/internal/validity/touch"
)

// Write is one value for Set.
type Write[V any] struct {
	Key   key.Key
	Value V
	TTL   time.Duration

	valid    bool
	entry    *entry[V]      // nil if there is no room even to note that the value was too large
	position touch.Position // of the touch that announced it, if that was read back
}

// Set stores the valid writes, and reports the others.
func (c *Cache[V]) Set(ctx context.Context, writes []Write[V]) error {
	s := c.store
	if err := s.Err(); err != nil {
		return err
	}
	// No write to the database would reach a value that was Set in place of a tracked one.
	if c.bypassed(requestOf(ctx)) || c.tracked.Load() {
		deleted := slices.Clone(writes) // or every Set would have its writes on the heap
		return c.Delete(ctx, len(deleted), func(i int) *key.Key { return &deleted[i].Key })
	}
	var errs errorList
	now := s.clock.Now()
	for i := range writes {
		errs.add(Numbered(c.prepare(requestOf(ctx), &writes[i], now), i, len(writes)))
	}
	var out changes[V]
	var err error
	announces := c.announces()
	if announces {
		out.replaces, err = c.announce(ctx, writes)
		errs.add(err)
	}

	// The stamp comes before the checks, so a touch either fails them or outdates the entry.
	stamp := s.touches.Now()
	for start := 0; start < len(writes); start += perLock { // slices.Chunk would move writes to the heap
		c.apply(writes[start:min(start+perLock, len(writes))], stamp.Tick, &out)
	}
	if !announces && c.announces() {
		return c.Set(ctx, writes) // the first loader to read from this cache has just come, and may have got an old value
	}
	if c.tracked.Load() {
		return c.Set(ctx, writes) // the first tracked value has just come, so this has to delete after all
	}
	if err == nil {
		errs.add(c.send(ctx, &out, stamp.Position))
	}
	return append(errs, out.errs...).join()
}

// noteScopes is told of the scopes of each value that is loaded, here or in another process.
func (c *core) noteScopes(scopes *deps.Set) {
	if !scopes.Tracked() || c.tracked.Load() || c.tracked.Swap(true) {
		return
	}
	// This is the cache's first tracked value. What it holds may have been Set, and then no write would reach that.
	if !c.loadsOnly && c.counters.Entries.Load() > 0 {
		c.store.touches.Outdate([]string{c.scopeName})
	}
}

// prepare checks a write and makes its entry. A key with an outdated generation or a recent version is left out, and is
// no error.
func (c *Cache[V]) prepare(r *request, w *Write[V], now clock.Time) (err error) {
	switch {
	case !w.Key.Valid():
		return w.Key.Err()
	case w.TTL < 0:
		return fmt.Errorf("gencache: negative TTL %v", w.TTL)
	case c.holdsMarker(r, w.Value):
		return errHoldsMarker
	case !c.store.rules.Key(&w.Key).Valid(), c.store.recentVersion(&w.Key, now):
		return nil
	}
	o := outcome[V]{Value: w.Value, Found: true, hardExpiry: clock.Never}
	o.Deps = deps.Deps{Scopes: c.store.sets.OfKey(&w.Key), Expires: clock.Never, LoadedAt: now}
	if ttl := cmp.Or(w.TTL, c.durations.TTL); ttl > 0 {
		o.Expires = now.Add(c.jittered(ttl))
	}
	c.noteVersion(&w.Key)
	w.valid = true
	w.entry, err = c.newEntry(&w.Key, &o)
	return err
}

// announces reports whether an old value may live on outside its entry: in another process, in the remote, or in a value
// that was built from it. If not, a Set is spared the cost of a touch.
func (c *core) announces() bool {
	return c.store.feed.Log != nil || c.store.rules.Unheard.Load() || c.readAsParts.Load()
}

// announce touches the identities of unversioned keys, and reports whether there were any. A version names one value.
func (c *Cache[V]) announce(ctx context.Context, writes []Write[V]) (announced bool, err error) {
	var scopes []string
	var indexes []int
	for i := range writes {
		k := &writes[i].Key
		if writes[i].valid && !k.Prefix().Versioned() {
			scopes = append(scopes, c.IdentityScope(k))
			indexes = append(indexes, i)
		}
	}
	positions, err := c.store.feed.Touch(ctx, scopes)
	for i, position := range positions {
		writes[indexes[i]].position = position
	}
	return len(scopes) > 0, err
}

// apply puts writes in memory, in place of any running loads of their keys, and notes what the remote needs.
func (c *Cache[V]) apply(writes []Write[V], tick uint64, out *changes[V]) {
	nodes := make([]*memory.Node, 0, 1)
	c.calls.Lock()
	defer c.calls.Unlock()
	for i := range writes {
		w := &writes[i]
		// This is checked under the lock, so that a write that has lost cannot replace the one that beat it.
		if !w.valid || c.outdated(w, tick) {
			w.entry.discard()
			continue
		}
		c.calls.Forget(&w.Key)
		if w.entry == nil {
			c.drop(&w.Key)
		} else {
			w.entry.SetAsOf(tick)
			nodes = append(nodes, &w.entry.Node)
		}
		if w.entry == nil || w.entry.meta.kind == tooLargeMarker {
			out.remove(c, &w.Key)
		} else {
			out.set(c, change[V]{key: w.Key, entry: w.entry, ownTTL: w.TTL > 0})
		}
	}
	c.put(nodes)
}

// outdated reports whether something that came after a write has outdated it.
func (c *Cache[V]) outdated(w *Write[V], tick uint64) bool {
	s := c.store
	k := &w.Key
	if w.position != (touch.Position{}) && !s.touches.Latest(c.slot(k), w.position) {
		return true
	}
	return !s.rules.Key(k).Valid() || !s.rules.Touched(c.subject(k, nil), tick).Valid()
}

// drop frees the entry for k, and reports whether there was one.
func (c *core) drop(k *key.Key) bool {
	h, _ := c.find(c.newest(k), k)
	if h != nil {
		c.store.memory.Remove(&h.Node)
	}
	return h != nil
}

// IdentityScope returns the scope that deleting k touches.
func (c *Cache[V]) IdentityScope(k *key.Key) string { return touch.IdentityScope(c.slot(k)) }

// Delete outdates every version of the identities of n keys, and reports those that are invalid.
func (c *Cache[V]) Delete(ctx context.Context, n int, keyAt func(i int) *key.Key) error {
	s := c.store
	if err := s.Err(); err != nil {
		return err
	}
	var errs errorList
	var out changes[V]
	var scopes []string
	for i := range n {
		k := keyAt(i)
		if !k.Valid() {
			errs.add(Numbered(k.Err(), i, n))
			continue
		}
		// The touch is what deletes. This only frees the memory sooner.
		if node := s.memory.Current(c.slot(k)); node != nil {
			s.memory.Remove(node)
		}
		scopes = append(scopes, c.IdentityScope(k))
		out.remove(c, k)
	}
	_, err := s.feed.Touch(ctx, scopes)
	errs.add(err)
	errs.add(c.send(ctx, &out, touch.Position{}))
	return errs.join()
}

// Clear outdates every entry of the cache.
func (c *Cache[V]) Clear(ctx context.Context) error {
	if err := c.store.Err(); err != nil {
		return err
	}
	if c.link != nil && c.store.feed.Log == nil {
		return c.wrap(fmt.Errorf("clearing a Remote needs Config.Log: %w", errors.ErrUnsupported))
	}
	_, err := c.store.feed.Touch(ctx, []string{c.scopeName})
	return err
}
