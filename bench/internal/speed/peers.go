package speed

import (
	"github.com/gencache/gencache/bench/internal/peers"
	"github.com/gencache/gencache/bench/internal/timing"
)

// A peer is another cache, with the kind of key that it is given.
type peer[K comparable] struct {
	name string
	key  func(record) K
	open func(room int) peers.Cache[K, string]
}

// rival is a peer of any key type.
type rival interface {
	get(*fixture) entrant
	getEach(*fixture) entrant
	set(*fixture) entrant
}

func otterBy[K comparable](f *fixture, key func(record) K) peer[K] {
	return peer[K]{peers.Otter, key, func(room int) peers.Cache[K, string] {
		return peers.NewOtter[K, string](room, f.ttl)
	}}
}

func (f *fixture) ristretto() peer[uint64] {
	return peer[uint64]{peers.Ristretto, f.numberKey, func(room int) peers.Cache[uint64, string] {
		return peers.NewRistretto[uint64, string](room, f.ttl)
	}}
}

// bounded returns the peers that no target names.
func (f *fixture) bounded() []rival {
	return []rival{
		peer[structKey]{peers.Theine, f.structKey, peers.NewTheine[structKey, string]},
		peer[string]{peers.Sturdyc, f.stringKey, peers.NewSturdyc[string]},
		peer[structKey]{peers.LRU, f.structKey, peers.NewLRU[structKey, string]},
	}
}

// readers returns all that are timed on reads besides gencache and otter.
func (f *fixture) readers() []rival {
	plain := func(int) peers.Cache[structKey, string] { return peers.NewMap[structKey, string]() }
	return append(f.bounded(), f.ristretto(), peer[structKey]{peers.Map, f.structKey, plain})
}

func (p peer[K]) get(f *fixture) entrant {
	return shared(p.name, func() timing.Op {
		c := warm(f, p.name, p)
		return func(i int) int {
			_, ok := c.Get(c.keys[i&f.mask])
			return missed(ok)
		}
	})
}

// getEach reads a batch in a loop, which is the fastest way in a cache whose batch call builds a map or is missing.
func (p peer[K]) getEach(f *fixture) entrant {
	return shared(p.name, func() timing.Op {
		c := warm(f, p.name, p)
		return func(i int) int {
			values := make([]string, 0, batch)
			for _, k := range batchOf(c.keys, i) {
				if v, ok := c.Get(k); ok {
					values = append(values, v)
				}
			}
			return batch - len(values)
		}
	})
}

// set writes new records to a full cache. Its time includes the evictions, wherever they run.
func (p peer[K]) set(f *fixture) entrant {
	return p.writer(f, p.name, func(c peers.Cache[K, string], k K) int {
		peers.Put(c, k, value)
		return 0
	})
}

// setOrDrop is set for a caller that does not mind dropped writes.
func (p peer[K]) setOrDrop(f *fixture) entrant {
	return p.writer(f, lossyRistretto, func(c peers.Cache[K, string], k K) int { return missed(c.Set(k, value)) })
}

func (p peer[K]) writer(f *fixture, name string, write func(peers.Cache[K, string], K) int) entrant {
	return entrant{name, func() timing.Contender {
		c := once(f, "full "+p.name, func() peers.Cache[K, string] {
			c, next := p.open(f.entries), f.newRecords()
			f.closers = append(f.closers, c.Close)
			for range f.entries + f.entries/10 {
				peers.Put(c, p.key(next()), value)
			}
			c.Settle()
			return c
		})
		return timing.Contender{Name: name, Settle: c.Settle, NewOp: func() timing.Op {
			next := f.newRecords()
			return func(int) int { return write(c, p.key(next())) }
		}}
	}}
}
