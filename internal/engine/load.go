package engine

import (
	"context"
	"math/bits"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gencache/gencache/internal/event"
	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/validity/deps"
	"github.com/gencache/gencache/internal/validity/touch"
)

// A Load is one run of the user's code for some keys. Its Collector gathers what that code depends on.
type Load struct {
	Collector deps.Collector

	batch   *batch
	keys    []*key.Key
	oneKey  [1]*key.Key     // spares most loads an allocation for keys
	verify  verifyMode      // for the fetches nested in it
	replica *touch.Position // of the data that was handed down to it

	lacksPart atomic.Bool // a fetch in it found no record, and its cache does not remember that
}

// NewLoad returns a load of items. Callers that consider joining an item watch the first load that it is part of.
func (b *Batch[V]) NewLoad(items ...*Item[V]) *Load {
	l := &Load{batch: &b.batch, verify: b.verify, replica: b.inherited.Replica}
	l.Collector.Open(&b.c.store.sets, b.outermostStart.Position)
	if b.c.store.rules.Writers != nil {
		b.noteLoad(l)
	}
	l.keys = slices.Grow(l.oneKey[:0], len(items))
	for _, it := range items {
		l.keys = append(l.keys, &it.Key)
		it.owner.progress.collector.CompareAndSwap(nil, &l.Collector)
	}
	return l
}

// noteLoad records what only a store with tracked queries needs to know of a new load.
func (b *batch) noteLoad(l *Load) {
	l.Collector.Checked = true
	if b.readSince == 0 {
		b.readSince = b.cache.store.clock.Now()
	}
	if b.outer != nil {
		l.Collector.Depth = b.outer.load.Collector.Depth
	}
	if !b.cache.queries {
		l.Collector.Depth++
	}
}

// Run calls the user's code for the load on this goroutine. That lets a query find the load without its context.
func (l *Load) Run(code func()) {
	c := l.batch.cache
	if w := c.store.rules.Writers; w != nil && !c.queries {
		w.RunLoader(&l.Collector, c.store.config.Logger, code)
	} else {
		code()
	}
}

// Context returns ctx with the load collecting what is done with it.
func (l *Load) Context(ctx context.Context) context.Context {
	c := amend(ctx)
	c.load = l
	c.collector = &l.Collector
	c.verify = max(c.verify, l.verify)
	return c
}

// CloseLoad ends a load of items, and calls give with what each depends on.
func (b *Batch[V]) CloseLoad(l *Load, items []*Item[V], give func(i int, d deps.Deps)) {
	usersKey := func(i int) *key.Key {
		if b.Label == nil {
			return &items[i].Key
		}
		_, k := b.Label(items[i])
		return &k
	}
	l.Collector.CloseBatch(len(items), usersKey, func(i int, d deps.Deps) {
		b.inherited.ReadAt(d.Replica) // in a tree, this load's data goes on to the next level
		give(i, d)
	})
}

// Depend adds what an item's load depended on to what its key does.
func (b *Batch[V]) Depend(it *Item[V], d deps.Deps) { it.Deps = b.c.store.sets.Merge(it.Deps, d) }

// CallLoader calls load, which runs the user's code for items, and counts, times and traces that as one load. It
// returns ErrCycle instead if a load around this one is loading the same keys. A panic passes through.
func (b *Batch[V]) CallLoader(items []*Item[V], load func(context.Context) error) (err error) {
	if b.repeats(items) {
		return ErrCycle
	}
	start := event.Event{Kind: event.Load}
	if len(items) == 1 && b.watched() {
		start = b.eventOf(items[0], event.Load)
	}
	start.Keys = len(items)
	span := b.c.startSpan(b.ctx, start)
	err = ErrCrashed // until load returns
	defer func() {
		took := span.end(b.request, err)
		b.countLoad(took, err)
		for _, it := range items {
			it.LoadTime = took / time.Duration(len(items))
		}
	}()
	return load(span.ctx)
}

// CountFailure records an error of the user's code that CallLoader did not see.
func (b *batch) CountFailure(err error) {
	span := b.cache.startSpan(b.ctx, event.Event{Kind: event.Load, Keys: 1})
	b.countLoad(span.end(b.request, err), err)
}

func (b *batch) countLoad(took time.Duration, err error) {
	counters := &b.cache.counters
	counters.Loads.Add(1)
	counters.LoadTime.Add(int64(took))
	if err != nil {
		counters.LoadErrors.Add(1)
	}
}

// repeats reports whether a load around b is loading nothing but keys among items. Loading those again would recur
// for ever.
func (b *Batch[V]) repeats(items []*Item[V]) bool {
	// Looking at every enclosing load at every depth would take quadratic time. A cycle only gets deeper, so beyond
	// the first levels it is enough to look at powers of two.
	if b.depth > 64 && bits.OnesCount(uint(b.depth)) != 1 {
		return false
	}
	mine := Items[V]{List: items}
	notMine := func(k *key.Key) bool { return mine.Find(k) < 0 }
	for r := b.outer.running(); r != nil; r = r.load.batch.outer.running() {
		if l := r.load; l.batch.cache == b.cache && len(l.keys) <= len(items) && !slices.ContainsFunc(l.keys, notMine) {
			return true
		}
	}
	return false
}
