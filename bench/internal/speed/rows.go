package speed

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/bench/internal/peers"
	"github.com/gencache/gencache/bench/internal/timing"
)

const (
	batch          = 100
	untouched      = "gencache, no touches"
	lossyRistretto = "Ristretto, dropping writes"
)

// A row is one job, with gencache's target as a multiple of the baseline's time.
type row struct {
	name     string
	title    string
	baseline string
	target   float64
	noAlloc  bool
	noLoader bool    // so it has no dependOn variant
	misses   float64 // keys per call that are meant to miss

	entrants func(*fixture) []entrant // gencache and the baseline
	others   func(*fixture) []entrant // optional; only in the first fixture
}

// rows that write come after those that read the same caches.
var rows = []row{
	{name: "get", title: "`Get` of a built key", baseline: peers.Otter, target: 1, noAlloc: true,
		entrants: get, others: otherReaders(rival.get)},
	{name: "key+get", title: "building the key and `Get` (otter: `fmt.Sprintf`)", baseline: peers.Otter, target: 0.5,
		noAlloc: true, entrants: keyAndGet},
	{name: "fetch", title: "`Fetch` that hits (otter: `Get` with a loader)", baseline: peers.Otter, target: 1.2,
		entrants: fetch},
	{name: "getmulti", title: "`GetMulti`, 100 hits (otter: `BulkGet`)", baseline: peers.Otter, target: 0.6,
		entrants: getMulti, others: otherReaders(rival.getEach)},
	{name: "touched", title: "`Get` under 1,000 unrelated touches a second", baseline: untouched, target: 1.1,
		entrants: touched},
	{name: "fetchmulti", title: "`FetchMulti`, 100 hits, keys built", baseline: peers.Otter, target: 1,
		entrants: fetchMulti(0)},
	{name: "fetchmulti-miss", title: "`FetchMulti`, 10 misses in 100, keys built", baseline: peers.Otter, target: 1,
		misses: 10, entrants: fetchMulti(10)},
	{name: "set", title: "evicting `Set`", baseline: peers.Ristretto, target: 1.5, noLoader: true,
		entrants: set, others: otherWriters},
}

// An entrant is a contender whose cache has not been made yet.
type entrant struct {
	name  string
	build func() timing.Contender
}

func shared(name string, build func() timing.Op) entrant {
	return entrant{name, func() timing.Contender { return timing.Shared(name, build()) }}
}

// withOurs and withOtter call the caches' own methods, with no interface between.
func (f *fixture) withOurs(newOp func(*ours) timing.Op) entrant {
	return entrant{peers.Gencache, func() timing.Contender {
		c := f.warmOurs(peers.Gencache)
		return timing.Contender{Name: peers.Gencache, NewOp: func() timing.Op { return newOp(c) }}
	}}
}

type structOtter = otter.Cache[structKey, string]

func (f *fixture) withOtter(newOp func(c *structOtter, keys []structKey) timing.Op) entrant {
	return entrant{peers.Otter, func() timing.Contender {
		c := warm(f, peers.Otter, otterBy(f, f.structKey))
		inner := c.Cache.(peers.OtterCache[structKey, string]).Cache
		return timing.Contender{Name: peers.Otter, NewOp: func() timing.Op { return newOp(inner, c.keys) }}
	}}
}

func batchOf[T any](all []T, i int) []T { return all[i*batch%(len(all)-batch):][:batch] }

func otherReaders(read func(rival, *fixture) entrant) func(*fixture) []entrant {
	return func(f *fixture) (all []entrant) {
		for _, r := range f.readers() {
			all = append(all, read(r, f))
		}
		return all
	}
}

func otherWriters(f *fixture) []entrant {
	all := []entrant{f.ristretto().setOrDrop(f), otterBy(f, f.structKey).set(f)}
	for _, r := range f.bounded() {
		all = append(all, r.set(f))
	}
	return all
}

func get(f *fixture) []entrant {
	return []entrant{
		f.withOurs(func(c *ours) timing.Op {
			return func(i int) int {
				_, ok := c.Get(ctx, c.keys[i&f.mask])
				return missed(ok)
			}
		}),
		f.withOtter(func(c *structOtter, keys []structKey) timing.Op {
			return func(i int) int {
				_, ok := c.GetIfPresent(keys[i&f.mask])
				return missed(ok)
			}
		}),
	}
}

func keyAndGet(f *fixture) []entrant {
	return []entrant{
		f.withOurs(func(c *ours) timing.Op {
			return func(i int) int {
				_, ok := c.Get(ctx, c.key(f.requests[i&f.mask]))
				return missed(ok)
			}
		}),
		shared(peers.Otter, func() timing.Op {
			c := warm(f, "otter by string", otterBy(f, f.stringKey))
			return func(i int) int {
				_, ok := c.Get(f.stringKey(f.requests[i&f.mask]))
				return missed(ok)
			}
		}),
	}
}

// fetch has loaders that capture nothing and fail, so that a miss shows.
func fetch(f *fixture) []entrant {
	return []entrant{
		f.withOurs(func(c *ours) timing.Op {
			load := func(context.Context) (string, error) { return "", gencache.ErrNotFound }
			return func(i int) int {
				_, err := c.Fetch(ctx, c.keys[i&f.mask], load)
				return missed(err == nil)
			}
		}),
		f.withOtter(func(c *structOtter, keys []structKey) timing.Op {
			load := otter.LoaderFunc[structKey, string](func(context.Context, structKey) (string, error) {
				return "", otter.ErrNotFound
			})
			return func(i int) int {
				_, err := c.Get(ctx, keys[i&f.mask], load)
				return missed(err == nil)
			}
		}),
	}
}

func getMulti(f *fixture) []entrant {
	return []entrant{
		f.withOurs(func(c *ours) timing.Op {
			return func(i int) int { return len(c.GetMulti(ctx, batchOf(c.keys, i)).Missing()) }
		}),
		f.withOtter(func(c *structOtter, keys []structKey) timing.Op {
			loader := new(bulkLoader)
			return func(i int) int { return loader.bulkGet(c, batchOf(keys, i)) }
		}),
	}
}

// fetchMulti starts from records, of which the given number are new to the cache.
func fetchMulti(misses int) func(*fixture) []entrant {
	return func(f *fixture) []entrant {
		batches := func() func(i int) []record {
			records, next := make([]record, batch), f.newRecords()
			return func(i int) []record {
				copy(records, batchOf(f.requests, i))
				for j := range misses {
					records[j*batch/misses] = next()
				}
				return records
			}
		}
		return []entrant{
			f.withOurs(func(c *ours) timing.Op {
				records, loaded := batches(), 0
				load := func(ctx context.Context, missing []record, put func(record, string)) error {
					loaded += len(missing)
					for _, r := range missing {
						put(r, f.load(ctx, r))
					}
					return nil
				}
				return func(i int) int {
					loaded = 0
					peers.Must(gencache.FetchMulti(ctx, c.Cache, records(i), c.key, load))
					return loaded
				}
			}),
			f.withOtter(func(c *structOtter, _ []structKey) timing.Op {
				records, loader := batches(), new(bulkLoader)
				return func(i int) int { return loader.bulkGet(c, keysOf(records(i), f.structKey)) }
			}),
		}
	}
}

// bulkLoader answers every key, and counts them.
type bulkLoader struct{ loaded int }

func (l *bulkLoader) bulkGet(c *structOtter, keys []structKey) (missed int) {
	l.loaded = 0
	peers.Must(c.BulkGet(ctx, keys, l))
	return l.loaded
}

func (l *bulkLoader) BulkLoad(_ context.Context, keys []structKey) (map[structKey]string, error) {
	l.loaded += len(keys)
	values := make(map[structKey]string, len(keys))
	for _, k := range keys {
		values[k] = value
	}
	return values, nil
}

func (l *bulkLoader) BulkReload(ctx context.Context, keys []structKey, _ []string) (map[structKey]string, error) {
	return l.BulkLoad(ctx, keys)
}

// touched reads two stores alike, and touches one of them. The readers make the touches, because a goroutine on a
// timer would fall behind when they hold every core. Neither store is that of the other rows, which is warmer.
func touched(f *fixture) []entrant {
	reader := func(name, store string, touch bool) entrant {
		return shared(name, func() timing.Op {
			c, start := f.warmOurs(store), time.Now()
			var last atomic.Int64 // the millisecond of the latest touch
			return func(i int) int {
				if i%512 == 0 {
					if now := time.Since(start).Milliseconds(); last.Swap(now) != now && touch {
						peers.Check(c.store.Touch(ctx, gencache.ScopeOf("unrelated", now)))
					}
				}
				_, ok := c.Get(ctx, c.keys[i&f.mask])
				return missed(ok)
			}
		})
	}
	return []entrant{reader(peers.Gencache, "touched gencache", true), reader(untouched, "untouched gencache", false)}
}

func set(f *fixture) []entrant {
	build := func() timing.Contender {
		c := once(f, "full gencache", func() *ours {
			c, next := f.newOurs(f.entries), f.newRecords()
			for c.store.Stats().Caches["posts"].Evictions < uint64(f.entries/10) {
				for range f.entries / 10 {
					c.set(next())
				}
			}
			return c
		})
		return timing.Contender{
			Name:   peers.Gencache,
			Settle: func() { c.store.Stats() }, // waits for the evictions under way
			NewOp: func() timing.Op {
				next := f.newRecords()
				return func(int) int { return c.set(next()) }
			},
		}
	}
	return []entrant{{peers.Gencache, build}, f.ristretto().set(f)}
}
