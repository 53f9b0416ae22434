package speed

import (
	"github.com/gencache/gencache/bench/internal/peers"
	"github.com/gencache/gencache/bench/internal/timing"
)

// A peer is another cache, with the kind of key that it is given.
type peer[K comparable] struct {
	name string
	key  func(record) K
	open func(room int) peers.Cache[K, *post]
}

// rival is a peer of any key type.
type rival interface {
	get(*fixture) entrant
	getEach(*fixture) entrant
	set(*fixture) entrant
}

func (f *fixture) otter() peer[structKey] {
	return peer[structKey]{peers.Otter, f.structKey, func(room int) peers.Cache[structKey, *post] {
		return peers.NewOtter[structKey, *post](room, f.ttl)
	}}
}

// rivals returns the peers other than otter, which every row has.
func (f *fixture) rivals() []rival {
	return []rival{
		peer[structKey]{peers.Theine, f.structKey, peers.NewTheine[structKey, *post]},
		peer[string]{peers.Sturdyc, f.stringKey, peers.NewSturdyc[*post]},
		peer[structKey]{peers.LRU, f.structKey, peers.NewLRU[structKey, *post]},
		peer[uint64]{peers.Ristretto, f.numberKey, func(room int) peers.Cache[uint64, *post] {
			return peers.NewRistretto[uint64, *post](room, f.ttl)
		}},
	}
}

func (p peer[K]) get(f *fixture) entrant {
	return shared(p.name, func() timing.Op {
		c := p.warm(f)
		return func(i int) int {
			_, ok := c.Get(c.keys[i&f.mask])
			return missed(ok)
		}
	})
}

// getEach reads a batch in a loop, which is the fastest way in a cache whose batch call builds a map or is missing.
func (p peer[K]) getEach(f *fixture) entrant {
	return shared(p.name, func() timing.Op {
		c := p.warm(f)
		return func(i int) int {
			values := make([]*post, 0, batch)
			for _, k := range batchOf(c.keys, i) {
				if v, ok := c.Get(k); ok {
					values = append(values, v)
				}
			}
			return batch - len(values)
		}
	})
}

// set writes new records to a full cache. Its time includes the repeats of writes that the cache dropped.
func (p peer[K]) set(f *fixture) entrant {
	return p.withFull(f, func(c peers.Cache[K, *post], r record) int {
		peers.Put(c, p.key(r), value)
		return 0
	})
}

// withFull calls write with new records and a full cache. Its time includes the evictions, wherever they run.
func (p peer[K]) withFull(f *fixture, write func(peers.Cache[K, *post], record) int) entrant {
	return entrant{p.name, func() timing.Contender {
		c := once(f, "full "+p.name, func() peers.Cache[K, *post] {
			c, next := p.open(f.entries), f.newRecords()
			f.closers = append(f.closers, c.Close)
			for range f.entries + f.entries/10 {
				peers.Put(c, p.key(next()), value)
			}
			c.Settle()
			return c
		})
		return timing.Contender{Name: p.name, Settle: c.Settle, NewOp: func() timing.Op {
			next := f.newRecords()
			return func(int) int { return write(c, next()) }
		}}
	}}
}
