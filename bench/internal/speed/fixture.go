package speed

import (
	"context"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/bench/internal/peers"
	"github.com/gencache/gencache/bench/internal/workload"
)

const (
	tenants    = 100 // scopes that the records are spread over
	entryBytes = 400 // of gencache's budget, for each entry that a peer has room for

	// Passes over the requests before any is timed, enough for each cache's hits to cost what they will from then on.
	// gencache tells its policy of an entry's first few hits, and of no more until many writes have aged the count.
	ourPasses   = 7
	theirPasses = 2
)

var (
	ctx   = context.Background()
	value = strings.Repeat("v", 64)
)

type record struct {
	id      int64
	updated time.Time
}

func recordOf(id int64) record { return record{id, peers.UpdatedAt(id)} }

// structKey is the fastest key that a peer's user can write.
type structKey struct {
	id, version int64
	generation  uint64
}

// A variant is the features in use, and how reads are spread.
type variant struct {
	name       string
	ttl        time.Duration
	generation bool
	dependOn   bool // gencache's loader names the scope, and its key does not
	zipf       bool
}

var variants = []variant{
	{name: "plain"},
	{name: "ttl", ttl: time.Hour},
	{name: "gen", generation: true},
	{name: "ttl+gen", ttl: time.Hour, generation: true},
	{name: "dependon", generation: true, dependOn: true},
	{name: "zipf", zipf: true},
}

// A fixture is the records and caches of one size and variant. Caches are made when a row first asks for them.
type fixture struct {
	variant
	entries  int
	requests []record // a power of two of them, read in order so that fetching the next costs nothing
	mask     int

	scopes      [tenants]gencache.Scope
	generations sync.Map // the peers' stand-in for Store.Generation: from a scope to an *atomic.Uint64
	blocks      atomic.Int64

	made    map[string]any
	closers []func()
	garbage bool // something was made since the last collection
}

func newFixture(entries int, v variant) *fixture {
	f := &fixture{variant: v, entries: entries, mask: 1<<bits.Len(uint(entries)) - 1, made: map[string]any{}}
	for i := range f.scopes {
		f.scopes[i] = gencache.ScopeOf("tenant", i)
		f.generations.Store(f.scopes[i], new(atomic.Uint64))
	}
	random := rand.New(rand.NewPCG(1, 1))
	shuffled, zipf := random.Perm(entries), workload.NewZipf(entries)
	for i := range f.mask + 1 {
		rank := i % entries
		if v.zipf {
			rank = zipf.Draw(random)
		}
		f.requests = append(f.requests, recordOf(int64(shuffled[rank])))
	}
	return f
}

// once returns what build made under name.
func once[T any](f *fixture, name string, build func() T) T {
	if _, ok := f.made[name]; !ok {
		f.made[name], f.garbage = build(), true
	}
	return f.made[name].(T)
}

// collect keeps the garbage of setting up from being collected in a timed round.
func (f *fixture) collect() {
	if f.garbage {
		runtime.GC()
		f.garbage = false
	}
}

func (f *fixture) close() {
	for _, closer := range f.closers {
		closer()
	}
}

// newRecords returns a source of records that nothing has seen before, for one goroutine.
func (f *fixture) newRecords() func() record {
	id := f.blocks.Add(1) << 32
	return func() record { id++; return recordOf(id) }
}

func (f *fixture) generationOf(r record) uint64 {
	counter, _ := f.generations.Load(f.scopes[r.id%tenants])
	return counter.(*atomic.Uint64).Load()
}

func (f *fixture) structKey(r record) structKey {
	k := structKey{id: r.id, version: r.updated.UnixNano()}
	if f.generation {
		k.generation = f.generationOf(r)
	}
	return k
}

func (f *fixture) stringKey(r record) string {
	if f.generation {
		return fmt.Sprintf("post/%d/%d/%d", r.id, r.updated.UnixNano(), f.generationOf(r))
	}
	return fmt.Sprintf("post/%d/%d", r.id, r.updated.UnixNano())
}

// numberKey is Ristretto's fastest key. It uses the number as the hash, so the number has to be well mixed.
func (f *fixture) numberKey(r record) uint64 {
	const odd = 0x9e3779b97f4a7c15
	k := f.structKey(r)
	h := (uint64(k.id)*odd + uint64(k.version) + k.generation) * odd
	return h ^ h>>32
}

func keysOf[K any](records []record, key func(record) K) []K {
	keys := make([]K, len(records))
	for i, r := range records {
		keys[i] = key(r)
	}
	return keys
}

// ours is a store with one cache.
type ours struct {
	*gencache.Cache[string]
	store *gencache.Store
	key   func(record) gencache.Key
	keys  []gencache.Key // of the requests
}

func (f *fixture) newOurs(room int) *ours {
	store := peers.Must(gencache.NewStore(gencache.Config{MaxBytes: int64(room) * entryBytes}))
	f.closers = append(f.closers, func() { _ = store.Close() })
	c := &ours{Cache: peers.Must(gencache.New(store, "posts", gencache.Options[string]{TTL: f.ttl})), store: store}
	c.key = func(r record) gencache.Key { return gencache.RecordKey("post", r.id).At(r.updated) }
	if f.generation && !f.dependOn {
		c.key = func(r record) gencache.Key {
			tenant := store.Generation(f.scopes[r.id%tenants])
			return gencache.NewKey(tenant, gencache.RecordKey("post", r.id).At(r.updated))
		}
	}
	return c
}

// load is what gencache's loaders do for one record.
func (f *fixture) load(ctx context.Context, r record) string {
	if f.dependOn {
		gencache.DependOn(ctx, f.scopes[r.id%tenants])
	}
	return value
}

// set returns 1 if the write failed.
func (c *ours) set(r record) int { return missed(c.Set(ctx, c.key(r), value) == nil) }

// warmOurs returns a gencache that holds every record, with room for as many again.
func (f *fixture) warmOurs(name string) *ours {
	return once(f, name, func() *ours {
		c := f.newOurs(2 * f.entries)
		for id := range int64(f.entries) {
			r := recordOf(id)
			peers.Must(c.Fetch(ctx, c.key(r), func(ctx context.Context) (string, error) { return f.load(ctx, r), nil }))
		}
		c.keys = keysOf(f.requests, c.key)
		for range ourPasses {
			for keys := range slices.Chunk(c.keys, batch) {
				c.GetMulti(ctx, keys)
			}
		}
		return c
	})
}

// theirs is a peer.
type theirs[K comparable] struct {
	peers.Cache[K, string]
	key  func(record) K
	keys []K // of the requests
}

// warm returns a peer that holds every record, with room for as many again.
func warm[K comparable](f *fixture, name string, p peer[K]) theirs[K] {
	return once(f, name, func() theirs[K] {
		c := theirs[K]{p.open(2 * f.entries), p.key, keysOf(f.requests, p.key)}
		f.closers = append(f.closers, c.Close)
		for id := range int64(f.entries) {
			peers.Put(c.Cache, c.key(recordOf(id)), value)
		}
		c.Settle()
		for range theirPasses {
			for _, k := range c.keys {
				c.Get(k)
			}
		}
		return c
	})
}

func missed(found bool) int {
	if found {
		return 0
	}
	return 1
}
