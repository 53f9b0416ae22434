package engine

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/gencache/gencache/internal/api"
	"github.com/gencache/gencache/internal/clock"
	"github.com/gencache/gencache/internal/event"
	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/validity"
	"github.com/gencache/gencache/internal/validity/touch"
	"github.com/gencache/gencache/internal/value/compare"
)

// Verification sends a hit through the load path as if it had missed, and compares the two values at the end.

// verifyMode says whether a call verifies its hits. The fetches nested in its loads inherit it.
type verifyMode uint8

const (
	verifyOff     verifyMode = iota
	verifySampled            // by VerifyRate: a difference in a value that is touched by hand must outlast MaxLag to count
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
		if it.State != Done || it.lookup.hit == nil || it.Stale {
			continue
		}
		// A value that only a TTL keeps fresh may differ by design. A test still runs its loader, to see whether that
		// makes a query which should have been tracked.
		if it.lookup.hit.ttlOnly() {
			if b.verify != verifyAlways || s.rules.Writers == nil {
				continue
			}
			b.uncounted = s.rules.Writers.Uncounted()
		}
		if b.verify == verifyOff && s.suspects.wanted(it.lookup.hit, s) {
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
	was       *outcome[V]
	path      string
	innermost bool // none of its parts differed
}

// verifyAll compares with their hits those of a load's items that are being verified. An item keeps the loaded value
// only if that differs.
func (b *Batch[V]) verifyAll(items []*Item[V]) {
	var differences []difference[V]
	for _, it := range Where(items, (*Item[V]).Verifying) {
		cached := it.lookup.cached
		it.lookup.cached = nil
		// The error of a batch does not say which of its records is missing.
		failed := it.Err != nil && (len(items) > 1 || !meansNotFound(it.Err))
		if failed || it.lookup.hit.ttlOnly() && !b.shouldBeTracked(it) {
			it.outcome = *cached
			continue
		}
		b.c.counters.Verified.Add(1)
		path, differ := b.c.diff(cached, &it.outcome)
		switch {
		case !differ:
			it.outcome = *cached
			b.c.store.suspects.agreed(it.lookup.hit, b.c.store)
		case it.Restriction != nil, it.NewestTTLOnly > cached.LoadedAt:
			// The cached value is not to blame if the loader's could not have been stored, or if it was built from a part
			// that only a TTL keeps fresh and that has been loaded again since.
			it.Differed = true
		default:
			differences = append(differences, difference[V]{it, cached, path, !it.Differed})
			it.Differed = true
		}
	}
	if len(differences) > 0 {
		b.confirm(differences)
	}
}

// shouldBeTracked reports whether the loader of a value that only a TTL keeps fresh has just queried a tracked pool.
func (b *Batch[V]) shouldBeTracked(it *Item[V]) bool {
	return it.Scopes.Tracked() || b.c.store.rules.Writers.Uncounted() != b.uncounted
}

// diff compares a cached outcome with a loaded one, and returns the path of the first difference.
func (c *Cache[V]) diff(a, b *outcome[V]) (path string, differ bool) {
	if !a.Found || !b.Found {
		return "", a.Found != b.Found
	}
	if c.equal == nil && b.Unordered {
		return compare.DiffUnordered(a.Value, b.Value)
	}
	if c.equal == nil {
		return compare.Diff(a.Value, b.Value)
	}
	_ = c.guard("Options.Equal", func() { differ = !c.equal(a.Value, b.Value) })
	return "", differ // the user's Equal may ignore the very field that a deep comparison would name
}

// confirm reports the differences that are mismatches. It deletes their entries, which outdates what was built from them
// and nothing else.
func (b *Batch[V]) confirm(differences []difference[V]) {
	var keys []key.Key
	for _, d := range b.withoutRaces(differences) {
		keys = append(keys, *d.entryKey())
		if d.innermost {
			b.reportMismatch(d)
		}
	}
	// All are checked before any is deleted, which might hide the next. An error means only that the touches will be sent
	// again, or are still being sent after the caller's context has ended.
	if len(keys) > 0 {
		_ = b.c.Delete(b.ctx, len(keys), func(i int) *key.Key { return &keys[i] })
	}
}

// withoutRaces drops the differences that a writer may have caused. It drops all if the log cannot be read.
func (b *Batch[V]) withoutRaces(differences []difference[V]) []difference[V] {
	s := b.c.store
	began := s.clock.Now()
	decides := slices.ContainsFunc(differences, func(d difference[V]) bool {
		return b.countsAtOnce(d) || s.suspects.due(d.lookup.hit, s)
	})
	// The touch of a write that the loader saw may still be in the log.
	switch {
	case decides && s.feed.Checker != nil:
		differences = b.untouchedInDatabase(differences)
	case decides && s.Sync(b.ctx) != nil:
		return nil
	default:
		differences = slices.DeleteFunc(differences, b.touchExplains)
	}
	return slices.DeleteFunc(differences, func(d difference[V]) bool {
		return !b.countsAtOnce(d) && !s.suspects.differsTwice(d.lookup.hit, s, began)
	})
}

// untouchedInDatabase returns the differences for which a database's log has no touch, or none if it cannot be read.
//
// It asks in two steps. A check brings the touches of the writes that the loader may have seen. The slower comparison
// of the catalog then finds changes that fire no trigger. A busy table is always written again during that comparison,
// so a touch that comes with it counts only if it may be of a change that came before the check.
func (b *Batch[V]) untouchedInDatabase(differences []difference[V]) []difference[V] {
	s := b.c.store
	catalogChanges := s.feed.Checker.CatalogChanges()
	if s.feed.CheckNow(b.ctx) != nil {
		return nil
	}
	differences = slices.DeleteFunc(differences, b.touchExplains)
	if len(differences) == 0 || s.Sync(b.ctx) != nil {
		return nil
	}
	catalogChanged := s.feed.Checker.CatalogChanges() != catalogChanges
	return slices.DeleteFunc(differences, func(d difference[V]) bool {
		// A synchronous replica can show a commit before the primary does.
		touchMayBeLate := catalogChanged || !d.onlyTracked() || d.Replica != nil
		return touchMayBeLate && b.touchExplains(d)
	})
}

// countsAtOnce reports whether a difference is a mismatch as soon as the log shows no touch.
func (b *Batch[V]) countsAtOnce(d difference[V]) bool {
	return b.verify == verifyAlways || b.c.store.rules.Writers != nil && d.onlyTracked()
}

// onlyTracked reports whether triggers watch all that both values read. Their touches commit with the data, while a touch
// by hand comes some time after.
func (d difference[V]) onlyTracked() bool {
	return d.was.Scopes.OnlyTracked() && d.Scopes.OnlyTracked()
}

// touchExplains reports whether a write may have come between the two values of a difference.
func (b *Batch[V]) touchExplains(d difference[V]) bool {
	c := b.c
	var now clock.Reading
	h, result := c.findValid(d.entryKey(), &now)
	if h != d.lookup.hit || !result.Valid() {
		return true
	}
	// The loaded value may be the older one, if an outer load has handed it data.
	if !c.store.rules.Touched(c.subject(d.entryKey(), d.Scopes), d.AsOf).Valid() {
		return true
	}
	return h.meta.scopes.Has(unproven) && c.store.ignoredWrite(h.meta)
}

var unproven = touch.Hash(touch.Unproven)

// unprovenSince returns the loadTick of a value that may have read ignored columns. It is 0 for other values, and if the
// value or one of its parts was loaded at a tick that is not known.
func unprovenSince(l *validity.Loaded) uint64 {
	if l.Scopes.Tracked() && !l.Scopes.OnlyTracked() && l.LoadedAt >= l.Began && l.Scopes.Has(unproven) {
		return l.AsOf + 1
	}
	return 0
}

// ignoredWrite reports whether any column of the rows that a valid entry read may have been written since its load.
func (s *Store) ignoredWrite(m *metadata) bool {
	scopes, _, _ := m.scopes.List(math.MaxInt)
	return m.loadTick == 0 || slices.ContainsFunc(scopes, func(scope touch.Scope) bool {
		tick, _ := s.touches.LastTouch(scope.Hash, m.loadTick-1)
		return tick > 0
	})
}

func (b *Batch[V]) reportMismatch(d difference[V]) {
	c := b.c
	scopes := slices.DeleteFunc(d.was.Scopes.AllNames(), touch.IsOwn)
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
