package engine

import (
	"sync"

	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/touch"
	"github.com/gencache/gencache/internal/work"
)

// flight is a running load of one key, as its waiters see it.
type flight struct {
	owner *batch
	done  chan struct{}
}

// landing is a flight with its result, which is written once, before done is closed.
type landing[V any] struct {
	flight
	outcome[V]
	answered bool // or else the owner gave up
}

// running returns the load that it may join, or nil. Cache.mu is held unless the batch only peeks.
func (b *Batch[V]) running(it *Item[V]) *Item[V] {
	if b.peeking {
		return nil
	}
	load := b.c.flights[addressHash(&it.Key)]
	if load == nil || !key.SameAddress(&load.Key, &it.Key) {
		return nil
	}
	// This only avoids waiting for a load that is known to be of no use. Await decides, once all is known.
	since := load.owner.since
	if !b.c.touched(&it.Key, it.Deps.scopes, since.Tick).ok() || !b.trusts(it, it.Deps.scopes, since.time) {
		return nil
	}
	if b.c.store.touches.Head() != since.Tick {
		for _, scopes := range load.frame.Load().scopesSoFar() {
			if !b.c.touched(&it.Key, scopes, since.Tick).ok() {
				return nil
			}
		}
	}
	return load
}

func (b *Batch[V]) trusts(it *Item[V], scopes []touch.Scope, born work.Time) bool {
	return exempt(&it.Key, scopes) || b.c.store.feed.Trusts(born, b.began.time)
}

// board returns the landing of the item's load. Cache.mu is held.
func (it *Item[V]) board() *landing[V] {
	if it.landing == nil {
		it.landing = &landing[V]{flight: flight{&it.owner.batch, make(chan struct{})}}
	}
	return it.landing
}

// land ends the load of it, and reports whether that was still the key's current load. c.mu is held.
func (c *Cache[V]) land(it *Item[V], answered bool) (current bool) {
	it.State = Done
	if hash := addressHash(&it.Key); c.flights[hash] == it {
		delete(c.flights, hash)
		current = true
	}
	if l := it.landing; l != nil {
		l.outcome, l.answered, it.landing = it.outcome, answered, nil
		close(l.done)
	}
	return current
}

// Await waits for the loads that items joined. Each becomes Done, or Unclaimed if its load's answer is not for
// this caller or if waiting would deadlock.
func (b *Batch[V]) Await(items []*Item[V]) {
	for _, it := range items {
		l := it.awaited
		it.State, it.awaited = Unclaimed, nil
		switch landed, err := b.wait(&l.flight); {
		case err != nil:
			it.State, it.Err = Done, err
		case !landed:
			it.duplicate = true
		case l.answered && b.accepts(it, &l.outcome, l.owner):
			it.State, it.outcome = Done, l.outcome
			b.c.counters.sharedLoads.Add(1)
			b.traceItem(it, Shared, verdict{})
		case l.answered || l.Deps.private:
			// Twice is a habit. Callers that took turns at a key that is never shared, or always touched, would queue
			// without end.
			it.duplicate, it.refused = it.refused, true
		}
	}
}

// accepts reports whether another caller's outcome is good for a read that began when b did.
func (b *Batch[V]) accepts(it *Item[V], o *outcome[V], from *batch) bool {
	// Touches heard since b began can be ignored only if the value is young enough to need no news. Otherwise it is
	// trusted because the log was heard, and then what was heard counts.
	young := exempt(&it.Key, o.Deps.scopes) || b.c.store.feed.Young(o.Deps.born, b.began.time)
	return !o.Deps.private &&
		(o.Deps.expires > b.began.time || from.since.time >= b.began.time) &&
		(young && o.asOf >= b.began.Tick ||
			b.trusts(it, o.Deps.scopes, o.Deps.born) && b.c.touched(&it.Key, o.Deps.scopes, o.asOf).ok())
}

// wait blocks until f has landed, unless that would deadlock.
func (b *batch) wait(f *flight) (landed bool, err error) {
	if f.landed() {
		return true, nil
	}
	if !b.block(f) {
		return false, nil
	}
	defer b.unblock(f)
	select {
	case <-f.done:
		return true, nil
	case <-b.ctx.Done():
		return false, b.ctx.Err()
	case <-b.cache.store.group.Context().Done():
		return false, work.ErrClosed
	}
}

func (f *flight) landed() bool {
	select {
	case <-f.done:
		return true
	default:
		return false
	}
}

// waitsMu guards the graph of which batch is blocked on which flight. Loaders can nest across caches and stores, so
// there is one graph. Only a caller that is about to block takes the lock.
var waitsMu sync.Mutex

// blocked yields the batches that cannot finish while b waits: itself and those whose loaders it runs in.
func (b *batch) blocked(yield func(*batch) bool) {
	for yield(b) {
		f := b.outer.running()
		if f == nil {
			return
		}
		b = f.batch
	}
}

// block adds b's wait for f to the graph, or returns false if that would close a cycle.
func (b *batch) block(f *flight) bool {
	waitsMu.Lock()
	defer waitsMu.Unlock()
	needs := map[*batch]bool{f.owner: true}
	for todo := []*batch{f.owner}; len(todo) > 0; todo = todo[1:] {
		for next := range todo[0].waits {
			if !next.landed() && !needs[next.owner] {
				needs[next.owner] = true
				todo = append(todo, next.owner)
			}
		}
	}
	for held := range b.blocked {
		if needs[held] {
			return false
		}
	}
	for held := range b.blocked {
		if held.waits == nil {
			held.waits = map[*flight]int{}
		}
		held.waits[f]++
	}
	return true
}

func (b *batch) unblock(f *flight) {
	waitsMu.Lock()
	defer waitsMu.Unlock()
	for held := range b.blocked {
		if held.waits[f] > 1 {
			held.waits[f]--
		} else {
			delete(held.waits, f)
		}
	}
}
