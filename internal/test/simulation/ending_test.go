package simulation

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/engine"
)

// A miss is always allowed, so a cache that never recovered from a fault would pass the oracle. The checks here
// demand hits, once the faults have healed.

// drainTime is long enough for nested loads that nobody waits for to end, and for a remote to be probed.
const drainTime = 2 * time.Second

func (w *world) recoverAndCheck() {
	for _, h := range w.hosts {
		w.heal(h)
	}
	time.Sleep(drainTime)
	w.markResent()
	for _, h := range w.hosts {
		w.expect(h.process.store.Stats().UnsentTouches == 0, "%s still has unsent touches", h.process.name)
		w.readEverything(h.process)
	}
	rnd := newRandom(w.seed, 3)
	for cache := range numCaches {
		p := oneOf(rnd, w.hosts...).process
		w.checkSharing(p, cache)
		w.checkBatching(p, cache)
		if w.Caches[cache].Lease > 0 {
			w.checkLease(p, cache)
		}
		if w.Caches[cache].Lease == longLease {
			w.checkFailedLease(p, cache)
		}
	}
}

func (w *world) readEverything(p *process) {
	for cache := range numCaches {
		records := make([]record, w.IDs)
		for id := range records {
			records[id] = p.record(w.address(cache, id, false))
		}
		(&read{w: w, process: p, cache: cache}).getMulti(context.Background(), records)
	}
}

// checkSharing expects callers of one new key to share one load, and its value to be a hit wherever it can be.
func (w *world) checkSharing(p *process, cache int) {
	ctx, k, c := context.Background(), gencache.NewKey("new"), p.caches[cache]
	var loads atomic.Int32
	var callers sync.WaitGroup
	for range 3 {
		callers.Go(func() {
			v, err := c.Fetch(ctx, k, func(ctx context.Context) (ref, error) {
				time.Sleep(time.Millisecond)
				if w.Log {
					gencache.DependOn(ctx, scopes[:]...)
				}
				return ref(2*loads.Add(1) - 1), nil // all odd, so verification finds them equal
			})
			w.expect(v == 1 && err == nil, "a caller did not share the first load: %v, %v", v, err)
		})
	}
	callers.Wait()
	for _, h := range w.hosts {
		if w.canShare(cache, p, h.process) {
			v, _ := h.process.caches[cache].Get(ctx, k)
			w.expect(v == 1, "%s misses what %s has just loaded in cache %d", h.process.name, p.name, cache)
		}
	}
	err := c.Set(ctx, k, 2)
	v, _ := c.Get(ctx, k)
	w.expect(v == 2 && err == nil, "a write cannot be read at once: %v, %v", v, err)
}

// checkBatching expects concurrent misses to become one load, and a touch to reload only the key that depends on it.
func (w *world) checkBatching(p *process, cache int) {
	if w.MaxBytes < 32<<10 || w.VerifyRate > 0 { // the two values might not both fit, and a verified call loads alone
		return
	}
	ctx, loaded := context.Background(), make(chan []int, 4)
	key := func(scope int) gencache.Key { return gencache.NewKey("batched", scope) }
	batcher, err := gencache.NewBatcher(p.caches[cache], key, func(ctx context.Context, missing []int, put func(int, ref)) error {
		loaded <- slices.Sorted(slices.Values(missing))
		for _, scope := range missing {
			gencache.DependOn(gencache.ForKey(ctx, key(scope)), scopes[scope])
			put(scope, 1)
		}
		return nil
	}, gencache.BatchOptions{})
	must(err)
	fetchBoth := func(want ...int) {
		var callers sync.WaitGroup
		for scope := range 2 {
			callers.Go(func() {
				v, err := batcher.Fetch(ctx, scope)
				w.expect(v == 1 && err == nil, "a batcher gave %v, %v", v, err)
			})
		}
		callers.Wait()
		w.expect(len(loaded) == 1 && slices.Equal(<-loaded, want), "a batcher did not load just %v, in one call", want)
	}
	fetchBoth(0, 1)
	w.touch(ctx, p, 1)
	fetchBoth(1)
}

// contend calls lead in p and, once that holds the key's lease, follow in the other processes that can share its value.
func (w *world) contend(p *process, cache int, lead func(), follow func(*process)) {
	var callers sync.WaitGroup
	callers.Go(lead)
	time.Sleep(2 * time.Millisecond)
	for _, h := range w.hosts {
		if h.process != p && w.canShare(cache, p, h.process) {
			callers.Go(func() { follow(h.process) })
		}
	}
	callers.Wait()
}

// loadAfter returns a loader that takes some time.
func loadAfter(d time.Duration, v ref, err error) loader {
	return func(context.Context) (ref, error) {
		time.Sleep(d)
		return v, err
	}
}

// checkLease expects processes that miss together to get the value of one load.
func (w *world) checkLease(p *process, cache int) {
	ctx, k := context.Background(), gencache.NewKey("leased")
	w.contend(p, cache, func() { _, _ = p.caches[cache].Fetch(ctx, k, loadAfter(3*time.Millisecond, 1, nil)) }, func(other *process) {
		v, err := other.caches[cache].Fetch(ctx, k, loadAfter(0, 3, nil)) // sameParity takes the two for equal
		w.expect(v == 1 && err == nil, "%s did not wait for the holder of the lease: %v, %v", other.name, v, err)
	})
}

// checkFailedLease expects a holder whose load fails to free the others long before its lease would end.
func (w *world) checkFailedLease(p *process, cache int) {
	ctx, k, began := context.Background(), gencache.NewKey("failing"), w.clock()
	w.contend(p, cache, func() { _, _ = p.caches[cache].Fetch(ctx, k, loadAfter(3*time.Millisecond, 0, errNetwork)) }, func(other *process) {
		_, err := other.caches[cache].Fetch(ctx, k, loadAfter(0, 1, nil))
		took := w.clock() - began
		w.expect(err == nil && took < longLease/2, "%s waited %v for a holder that had failed: %v", other.name, took, err)
	})
}

// canShare reports whether a value that one process has just loaded must be a hit in another. If the reader's clock is
// far enough ahead, the value has expired when it arrives.
func (w *world) canShare(cache int, writer, reader *process) bool {
	c := w.Caches[cache]
	return reader == writer || c.Remote && (c.TTL == 0 || reader.skew-writer.skew < c.TTL/2)
}

// closeAndCheck checks the internals of every store there has been. The bubble then checks that no goroutine is left.
func (w *world) closeAndCheck(seen tally) {
	time.Sleep(drainTime) // a stale hit in the last checks may have started a refresh
	for _, p := range w.processes {
		for _, c := range p.caches {
			err := (*engine.Cache[ref])(c).Check()
			w.expect(err == nil, "%s: %v", p.name, err)
		}
		seen.add(p.store.Stats())
	}
	for _, h := range w.hosts {
		w.close(h.process)
		w.readEverything(h.process)
	}
	seen["operations"] += int(w.calls.Load())
	seen["faults"] += len(w.faults)
	seen["restarts"] += len(w.processes) - len(w.hosts)
}

func (t tally) add(s gencache.Stats) {
	t["fragment hits"] += int(s.Caches["fragments"].Hits)
	t["fragment remote hits"] += int(s.Caches["fragments"].RemoteHits)
	t["remote errors"] += int(s.RemoteErrors)
	t["log errors"] += int(s.LogErrors)
	for _, c := range s.Caches {
		t["hits"] += int(c.Hits)
		t["remote hits"] += int(c.RemoteHits)
		t["stale hits"] += int(c.StaleHits)
		t["loads"] += int(c.Loads)
		t["load errors"] += int(c.LoadErrors)
		t["shared loads"] += int(c.SharedLoads)
		t["damaged values"] += int(c.CodecErrors)
		t["evictions"] += int(c.Evictions)
		t["verified hits"] += int(c.Verified)
	}
}
