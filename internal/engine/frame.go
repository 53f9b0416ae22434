package engine

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/touch"
	"github.com/gencache/gencache/internal/work"
)

// Deps is what a value depends on, and so what it passes to the values that are built from it.
type Deps struct {
	scopes   []touch.Scope // without repeats; shared, so never changed
	expires  work.Time
	born     work.Time // when the oldest load that it rests on began
	unstored Reason    // if not empty, why neither it nor what encloses it may be stored
	private  bool      // and it may not go to a waiter either
}

var noDeps = Deps{expires: work.Never, born: work.Never}

// Withhold keeps the value, and what encloses it, out of the cache and away from other callers.
func (d *Deps) Withhold(why Reason) { d.unstored, d.private = why, true }

// join takes on all of o but its scopes.
func (d *Deps) join(o *Deps) {
	d.expires = min(d.expires, o.expires)
	if len(o.scopes) > 0 { // without scopes there is no news that it could have missed
		d.born = min(d.born, o.born)
	}
	d.unstored = cmp.Or(d.unstored, o.unstored)
	d.private = d.private || o.private
}

// union returns the scopes of all lists. Where that is one of the lists it is not copied, which keeps a batch of n
// values that share n scopes linear.
func union(lists ...[]touch.Scope) []touch.Scope {
	var only []touch.Scope
	for _, list := range lists {
		if len(list) > 0 && only != nil && !sameList(list, only) {
			all := slices.Concat(lists...)
			slices.SortFunc(all, func(a, b touch.Scope) int { return cmp.Compare(a.Hash, b.Hash) })
			return slices.Clone(slices.CompactFunc(all, func(a, b touch.Scope) bool { return a.Hash == b.Hash }))
		} else if len(list) > 0 {
			only = list
		}
	}
	return only
}

func sameList(a, b []touch.Scope) bool {
	return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0] || len(a) == 1 && a[0].Hash == b[0].Hash)
}

// Frame collects the dependencies of one load, through the context that its loader is given.
type Frame struct {
	batch  *batch
	keys   []*key.Key // that it loads
	closed atomic.Bool

	mu    sync.Mutex // a loader may fetch from many goroutines
	deps  Deps
	lists [][]touch.Scope // only appended to
}

// NewFrame returns a frame for loading keys.
func (b *batch) NewFrame(keys ...*key.Key) *Frame { return &Frame{batch: b, keys: keys, deps: noDeps} }

// Context returns ctx with f collecting what is done with it.
func (f *Frame) Context(ctx context.Context) context.Context {
	return amend(ctx, func(r *request) { r.frame = f })
}

// running returns f or, if its load has ended and its context lives on, the nearest frame around it that has not.
func (f *Frame) running() *Frame {
	for f != nil && f.closed.Load() {
		f = f.batch.outer
	}
	return f
}

// Add makes the frame's value depend on d.
func (f *Frame) Add(d Deps) {
	if len(d.scopes) == 0 && d.expires == work.Never && d.unstored == "" {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.deps.join(&d)
	if n := len(f.lists); len(d.scopes) > 0 && (n == 0 || !sameList(f.lists[n-1], d.scopes)) {
		f.lists = append(f.lists, d.scopes)
	}
}

// Close ends the load and returns what it depends on.
func (f *Frame) Close() Deps {
	f.closed.Store(true)
	f.mu.Lock()
	defer f.mu.Unlock()
	d := f.deps
	d.scopes = union(f.lists...)
	return d
}

func (f *Frame) scopesSoFar() [][]touch.Scope {
	if f == nil {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.lists
}

// DependOn adds scopes to the frame.
func (f *Frame) DependOn(scopes []touch.Scope) {
	for i := range scopes { // one by one, for they may repeat
		if len(scopes[i].Name) > key.MaxIdentity { // Touch refuses it, so nothing could outdate the value
			f.Withhold(InvalidKey)
		}
		f.Add(Deps{scopes: scopes[i : i+1 : i+1], expires: work.Never, born: work.Never})
	}
}

// ExpireAt adds a deadline to the frame.
func (f *Frame) ExpireAt(t time.Time) {
	f.Add(Deps{expires: f.batch.cache.store.clock.At(t)})
}

// Withhold is Deps.Withhold for the frame's value.
func (f *Frame) Withhold(why Reason) { f.Add(Deps{expires: work.Never, unstored: why, private: true}) }

// passOut gives d to the load, if any, that asked this cache for a value.
func (c *core) passOut(to *Frame, d Deps) {
	if to = to.running(); to == nil {
		return
	}
	if to.batch.cache.store == c.store {
		to.Add(d)
	} else if len(d.scopes) > 0 || d.expires != work.Never || d.unstored != "" {
		to.Withhold(DontStore) // that store cannot see this one's touches or clock
	}
}

// Repeats reports whether a load that encloses b is loading nothing but keys that has accepts, of which there are
// n. Loading those again would recur for ever.
func (b *batch) Repeats(n int, has func(*key.Key) bool) bool {
	for f := b.outer; f != nil; f = f.batch.outer {
		if f.batch.cache == b.cache && len(f.keys) > 0 && len(f.keys) <= n && !f.closed.Load() &&
			!slices.ContainsFunc(f.keys, func(k *key.Key) bool { return !has(k) }) {
			return true
		}
	}
	return false
}
