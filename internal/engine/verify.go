package engine

import (
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"
	"weak"

	"github.com/gencache/gencache/internal/api"
	"github.com/gencache/gencache/internal/clock"
	"github.com/gencache/gencache/internal/event"
	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/value/compare"
)

// Verification sends a hit through the load path as if it had missed, and compares the two values at the end.

// verifyMode says whether a call verifies its hits. The fetches nested in its loads inherit it.
type verifyMode uint8

const (
	verifyOff     verifyMode = iota
	verifySampled            // by VerifyRate: a difference must outlast MaxLag to count
	verifyAlways             // by Verify: a difference counts at once
)

func (s *Store) chooseVerification(r *request) verifyMode {
	switch {
	case r != nil && r.verify != verifyOff:
		return r.verify
	case s.suspects != nil && rand.Float64() < s.config.VerifyRate:
		return verifySampled
	}
	return verifyOff
}

// Unverified returns a new batch for the same call, which serves its hits as they are.
func (b *Batch[V]) Unverified() *Batch[V] {
	r := Reader[V]{cache: b.c, request: b.request, loads: true}
	again := r.Begin(b.ctx)
	again.outermostStart = b.outermostStart
	again.inherited = b.inherited
	again.skipVerification = true
	return again
}

// chooseHitsToVerify turns the hits among items back into NeedsLoad items, if they are to be verified.
func (b *Batch[V]) chooseHitsToVerify(items []*Item[V]) {
	s := b.c.store
	if b.readOnly || b.skipVerification || b.verify == verifyOff && s.suspects == nil {
		return
	}
	for _, it := range items {
		// A stale value, and one that only a TTL keeps fresh, may differ by design.
		if it.State != Done || it.lookup.hit == nil || it.Stale || it.lookup.hit.ttlOnly() {
			continue
		}
		if b.verify == verifyOff && s.suspects.due(it.lookup.hit, s) {
			b.verify = verifySampled
		}
		if b.verify != verifyOff && b.Err() == nil {
			cached := it.outcome
			it.reset()
			it.State = NeedsLoad
			it.lookup.cached = &cached
			it.Scopes = s.sets.OfKey(&it.Key)
			it.imported = cached.imported
		}
	}
}

// A difference is a verified hit whose loader gave something else.
type difference[V any] struct {
	*Item[V]
	was  *outcome[V]
	path string
}

// verifyAll compares loaded items with their hits. An item keeps the loaded value only if that differs.
func (b *Batch[V]) verifyAll(items []*Item[V]) {
	var differences []difference[V]
	for _, it := range items {
		cached := it.lookup.cached
		it.lookup.cached = nil
		if it.Err != nil {
			it.outcome = *cached
			continue
		}
		b.c.counters.Verified.Add(1)
		path, differ := b.c.diff(cached, &it.outcome)
		if !differ {
			it.outcome = *cached
			b.c.store.suspects.clear(it.lookup.hit)
			continue
		}
		// The cached value is not to blame if the loader's could not have been stored, or if it was built from a part
		// that only a TTL keeps fresh and that has been loaded again since.
		restricted := it.Restriction != nil
		if !restricted && it.NewestTTLOnly <= cached.LoadedAt {
			differences = append(differences, difference[V]{it, cached, path})
		} else {
			it.Differed = true
		}
	}
	if len(differences) > 0 {
		b.confirm(differences)
	}
}

// diff compares two outcomes, and returns the path of the first difference.
func (c *Cache[V]) diff(a, b *outcome[V]) (path string, differ bool) {
	if !a.Found || !b.Found {
		return "", a.Found != b.Found
	}
	if c.equal == nil {
		return compare.Diff(a.Value, b.Value)
	}
	_ = c.guard("Options.Equal", func() { differ = !c.equal(a.Value, b.Value) })
	return "", differ // the user's Equal may ignore the very field that a deep comparison would name
}

// confirm tells mismatches from races with a writer, reports them, and removes their entries.
func (b *Batch[V]) confirm(differences []difference[V]) {
	c := b.c
	s := c.store
	// The touch of a write that the loader saw may still be in the log. If that cannot be read, nothing is certain.
	decides := b.verify == verifyAlways ||
		s.suspects != nil && slices.ContainsFunc(differences, func(d difference[V]) bool { return s.suspects.due(d.lookup.hit, s) })
	synced := !decides || s.Sync(b.ctx) == nil
	var keys []key.Key
	var scopes []string
	for _, d := range differences {
		innermost := !d.Differed
		d.Differed = true
		var now clock.Reading
		if h, result := c.findValid(d.entryKey(), &now); !synced || h != d.lookup.hit || !result.Valid() {
			continue
		}
		if b.verify == verifySampled && !s.suspects.differsTwice(d.lookup.hit, s) {
			continue
		}
		names := d.was.Scopes.AllNames()
		keys = append(keys, *d.entryKey())
		scopes = append(scopes, names...)
		if innermost {
			b.reportMismatch(d, names)
		}
	}
	// All are checked before any is removed, or touching one's scopes would hide the next. Errors here mean only that
	// the touches will be sent again, or are still being sent after the caller's context has ended.
	if len(keys) > 0 {
		_ = c.Delete(b.ctx, len(keys), func(i int) *key.Key { return &keys[i] })
		_ = s.Touch(b.ctx, api.Scopes(scopes))
	}
}

func (b *Batch[V]) reportMismatch(d difference[V], scopes []string) {
	c := b.c
	e := b.eventOf(d.Item, event.Mismatch)
	e.Mismatch = &api.Mismatch{Scopes: api.Scopes(scopes), Path: d.path}
	if d.was.LoadedAt != clock.LongAgo {
		e.Mismatch.Age = time.Duration(c.store.clock.Now() - d.was.LoadedAt)
	}
	c.counters.Mismatches.Add(1)
	if !c.mismatchLogged.Swap(true) {
		c.store.config.Logger.Error(
			"gencache: a cached value differs from its loader's: its key lacks something, a touch is missing, or a caller changed it",
			"cache", c.name, "key", e.Key.String(), "age", e.Mismatch.Age, "scopes", scopes[:min(len(scopes), 16)], "path", d.path)
	}
	c.emit(b.ctx, b.request, e)
}

// suspects are the entries that have differed once, by the hash of their identity. A writer may have committed and not
// yet touched, so only a second difference, after MaxLag, is a mismatch.
type suspects [1024]atomic.Pointer[suspect]

type suspect struct {
	entry weak.Pointer[header] // it must not keep an evicted value alive
	hash  uint64
	since clock.Time
}

func (s *suspects) cell(h *header) *atomic.Pointer[suspect] { return &s[h.Hash%uint64(len(s))] }

func (s *suspect) is(h *header) bool { return s != nil && s.hash == h.Hash && s.entry.Value() == h }

// due reports whether h has been a suspect for MaxLag. Its next hit is then verified, whatever the rate.
func (s *suspects) due(h *header, store *Store) bool {
	known := s.cell(h).Load()
	return known.is(h) && store.clock.Now() >= known.since.Add(store.config.MaxLag)
}

// differsTwice notes that h differs, and reports whether it also did MaxLag ago.
func (s *suspects) differsTwice(h *header, store *Store) bool {
	if s == nil { // the mode was inherited from a load of another store
		return false
	}
	cell := s.cell(h)
	now := store.clock.Now()
	maxLag := store.config.MaxLag
	known := cell.Load()
	if known.is(h) {
		return now >= known.since.Add(maxLag) && cell.CompareAndSwap(known, nil)
	}
	// Another suspect keeps the cell until it has had its chance, or many wrong entries would hide each other for ever.
	if known == nil || known.hash == h.Hash || now >= known.since.Add(maxLag).Add(maxLag) {
		cell.Store(&suspect{weak.Make(h), h.Hash, now})
	}
	return false
}

// clear ends the suspicion of an entry that has been found right.
func (s *suspects) clear(h *header) {
	if s != nil {
		if known := s.cell(h).Load(); known.is(h) {
			s.cell(h).CompareAndSwap(known, nil)
		}
	}
}
