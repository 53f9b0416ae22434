package speed

import (
	"context"

	"github.com/maypok86/otter/v2"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/bench/internal/peers"
	"github.com/gencache/gencache/bench/internal/timing"
)

const batch = 100

// A row is one job.
type row struct {
	name     string
	title    string
	writes   bool    // so it makes garbage, and needs rounds long enough to include its collection
	noLoader bool    // so it has no dependOn variant
	misses   float64 // keys per call that are meant to miss

	entrants func(*fixture) []entrant      // gencache and otter
	rival    func(rival, *fixture) entrant // optional: the job of the other peers, which run only in the first setting
}

// firstHits has no entrants, since each of its rounds needs new caches.
var firstHits = &row{name: "first", title: "the same, first three hits"}

// Rows that write come after those that read the same caches.
var rows = []*row{
	{name: "get", title: "one hit", entrants: get, rival: rival.get},
	{name: "key+get", title: "a key and a hit", entrants: keyAndGet},
	firstHits,
	{name: "fetch", title: "a hit with a loader", entrants: fetch},
	{name: "getmulti", title: "100 hits", entrants: getMulti, rival: rival.getEach},
	{name: "fetchmulti", title: "90 hits, 10 loads", writes: true, misses: batchMisses, entrants: fetchMulti},
	{name: "miss", title: "an evicting load", writes: true, misses: 1, entrants: miss},
	{name: "set", title: "evicting write", writes: true, noLoader: true, entrants: set, rival: rival.set},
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
		c := f.warmOurs()
		return timing.Contender{Name: peers.Gencache, NewOp: func() timing.Op { return newOp(c) }}
	}}
}

type structOtter = otter.Cache[structKey, *post]

func unwrapOtter(c peers.Cache[structKey, *post]) *structOtter {
	return c.(peers.OtterCache[structKey, *post]).Cache
}

func (f *fixture) withOtter(newOp func(c *structOtter, keys []structKey) timing.Op) entrant {
	return entrant{peers.Otter, func() timing.Contender {
		c := f.otter().warm(f)
		inner := unwrapOtter(c.Cache)
		return timing.Contender{Name: peers.Otter, NewOp: func() timing.Op { return newOp(inner, c.keys) }}
	}}
}

func batchOf[T any](all []T, i int) []T { return all[i*batch%(len(all)-batch):][:batch] }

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
		f.withOurs(f.oursWithKey),
		f.withOtter(func(c *structOtter, _ []structKey) timing.Op { return f.otterWithKey(c) }),
	}
}

func (f *fixture) oursWithKey(c *ours) timing.Op {
	return func(i int) int {
		_, ok := c.Get(ctx, c.key(f.requests[i&f.mask]))
		return missed(ok)
	}
}

func (f *fixture) otterWithKey(c *structOtter) timing.Op {
	return func(i int) int {
		_, ok := c.GetIfPresent(f.structKey(f.requests[i&f.mask]))
		return missed(ok)
	}
}

func notFound(context.Context) (*post, error) { return nil, gencache.ErrNotFound }

// fetch has loaders that capture nothing and fail, so that a miss shows.
func fetch(f *fixture) []entrant {
	return []entrant{
		f.withOurs(func(c *ours) timing.Op {
			return func(i int) int {
				_, err := c.Fetch(ctx, c.keys[i&f.mask], notFound)
				return missed(err == nil)
			}
		}),
		f.withOtter(func(c *structOtter, keys []structKey) timing.Op {
			load := otter.LoaderFunc[structKey, *post](func(context.Context, structKey) (*post, error) {
				return nil, otter.ErrNotFound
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
			// A loop is quicker than BulkGet, which builds a map.
			return func(i int) int {
				values := make([]*post, 0, batch)
				for _, k := range batchOf(keys, i) {
					if v, ok := c.GetIfPresent(k); ok {
						values = append(values, v)
					}
				}
				return batch - len(values)
			}
		}),
	}
}

const batchMisses = 10

// batches returns a source of batches, each with batchMisses records that are new to the caches.
func (f *fixture) batches() func(i int) []record {
	records, next := make([]record, batch), f.newRecords()
	return func(i int) []record {
		copy(records, batchOf(f.requests, i))
		for j := range batchMisses {
			records[j*batch/batchMisses] = next()
		}
		return records
	}
}

func fetchMulti(f *fixture) []entrant {
	return []entrant{
		f.withOurs(func(c *ours) timing.Op {
			records, loaded := f.batches(), 0
			load := func(ctx context.Context, missing []record, put func(record, *post)) error {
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
			records := f.batches()
			return func(i int) int { return f.otterFetchMulti(c, records(i)) }
		}),
	}
}

// otterFetchMulti reads in a loop, and gives BulkGet only the misses. It returns how many there were.
func (f *fixture) otterFetchMulti(c *structOtter, records []record) int {
	values := make([]*post, len(records))
	var missing []structKey
	for i, r := range records {
		k := f.structKey(r)
		if values[i], _ = c.GetIfPresent(k); values[i] == nil {
			missing = append(missing, k)
		}
	}
	loaded := peers.Must(c.BulkGet(ctx, missing, otter.BulkLoaderFunc[structKey, *post](loadAll)))
	for i, r := range records {
		if values[i] == nil {
			values[i] = loaded[f.structKey(r)]
		}
	}
	return len(missing)
}

func loadAll(_ context.Context, keys []structKey) (map[structKey]*post, error) {
	values := make(map[structKey]*post, len(keys))
	for _, k := range keys {
		values[k] = value
	}
	return values, nil
}

// miss fetches new records into a full cache, with a loader that does nothing.
func miss(f *fixture) []entrant {
	return []entrant{
		f.withFullOurs(func(c *ours, r record) (loads int) {
			peers.Must(c.Fetch(ctx, c.key(r), func(ctx context.Context) (*post, error) {
				loads++
				return f.load(ctx, r), nil
			}))
			return loads
		}),
		f.otter().withFull(f, func(c peers.Cache[structKey, *post], r record) (loads int) {
			load := func(context.Context, structKey) (*post, error) {
				loads++
				return value, nil
			}
			peers.Must(unwrapOtter(c).Get(ctx, f.structKey(r), otter.LoaderFunc[structKey, *post](load)))
			return loads
		}),
	}
}

func set(f *fixture) []entrant { return []entrant{f.withFullOurs((*ours).set), f.otter().set(f)} }

// withFullOurs calls write with new records and a full cache.
func (f *fixture) withFullOurs(write func(*ours, record) int) entrant {
	return entrant{peers.Gencache, func() timing.Contender {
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
				return func(int) int { return write(c, next()) }
			},
		}
	}}
}
