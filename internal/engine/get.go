package engine

import (
	"context"
	"math/bits"

	"github.com/gencache/gencache/internal/key"
)

// Get reads one key from memory, then from the remote.
func (c *Cache[V]) Get(ctx context.Context, k *key.Key) (V, bool) {
	var r Reader[V]
	r.open(ctx, c)
	v, found, ok := r.Hit(k)
	if ok {
		return v, found
	}
	if r.missEndsHere() {
		c.counters.Misses.Add(1)
		return v, false
	}
	it := &Item[V]{Key: *k}
	r.peek(ctx, []*Item[V]{it})
	return c.ForCaller(it), it.Found
}

// GetMulti is Get for one key per result, with one remote read.
func GetMulti[V any, R ~Result[V]](ctx context.Context, c *Cache[V], keyAt func(i int) *key.Key, results []R) {
	var r Reader[V]
	r.open(ctx, c)
	var misses Misses[V]
	var buffer [ChunkSize]key.Key
	for start := 0; start < len(results); start += ChunkSize {
		keys := buffer[:min(ChunkSize, len(results)-start)]
		for i := range keys {
			keys[i] = *keyAt(start + i)
		}
		if missed := Hits(&r, keys, results[start:]); r.missEndsHere() {
			c.counters.Misses.Add(uint64(bits.OnesCount64(missed)))
		} else {
			misses.AddAll(keys, missed, start)
		}
	}
	if len(misses.List) > 0 {
		r.peek(ctx, misses.List)
		Fill(c, &misses, results)
	}
}

// missEndsHere reports whether a miss of Get needs no more than counting: there is no remote to ask, and nobody to tell.
func (r *Reader[V]) missEndsHere() bool {
	return r.request == nil && r.cache.link == nil && len(r.cache.store.observers.List()) == 0
}

// peek answers items from memory or the remote, and neither starts nor joins a load.
func (r *Reader[V]) peek(ctx context.Context, items []*Item[V]) {
	b := r.Begin(ctx)
	b.claim(items)
	b.readRemote(items)
	b.Report(items)
	for _, it := range items {
		b.Propagate(it)
	}
}
