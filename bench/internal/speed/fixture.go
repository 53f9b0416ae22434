package speed

import (
	"context"
	"fmt"
	"math/bits"
	"math/rand/v2"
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

	warmingPasses = 8 // over the requests before any is timed, the same for every cache
)

// post is the value of every entry. Caches are given a pointer, which they share between callers.
type post struct{ Body [64]byte }

var (
	ctx   = context.Background()
	value = new(post)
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
	copied     bool // gencache copies values, as it does by default; the peers still share them
	touched    bool // gencache's store gets 1,000 unrelated touches a second
}

var (
	plain          = variant{name: "plain"}
	withCopies     = variant{name: "copied", copied: true}
	withTTL        = variant{name: "ttl", ttl: time.Hour}
	withGeneration = variant{name: "gen", generation: true}
	withDependOn   = variant{name: "dependon", generation: true, dependOn: true}
	zipfReads      = variant{name: "zipf", zipf: true}
	underTouches   = variant{name: "touched", touched: true}
)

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
}

func newFixture(entries int, v variant) *fixture {
	f := &fixture{variant: v, entries: entries, mask: 1<<bits.Len(uint(entries)) - 1, made: map[string]any{}}
	for i := range f.scopes {
		f.scopes[i] = gencache.ScopeOf("tenant", i)
		f.generations.Store(f.scopes[i], new(atomic.Uint64))
	}
	random := rand.New(rand.NewPCG(1, 1))
	shuffled, zipf := random.Perm(entries), workload.NewZipf(entries, workload.Exponent)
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
		f.made[name] = build()
	}
	return f.made[name].(T)
}

func (f *fixture) close() {
	for _, closer := range f.closers {
		closer()
	}
	f.closers = nil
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
	*gencache.Cache[*post]
	store *gencache.Store
	key   func(record) gencache.Key
	keys  []gencache.Key // of the requests
}

func (f *fixture) newOurs(room int) *ours {
	store := peers.Must(gencache.NewStore(gencache.Config{MaxBytes: int64(room) * entryBytes}))
	f.closers = append(f.closers, func() { _ = store.Close() })
	options := gencache.Options[*post]{TTL: f.ttl, Shared: !f.copied}
	c := &ours{Cache: peers.Must(gencache.New(store, "posts", options)), store: store}
	c.key = func(r record) gencache.Key { return gencache.RecordKey("post", r.id).At(r.updated) }
	if f.generation && !f.dependOn {
		c.key = func(r record) gencache.Key {
			tenant := store.Generation(f.scopes[r.id%tenants])
			return gencache.ScopedKey(tenant, gencache.RecordKey("post", r.id).At(r.updated))
		}
	}
	return c
}

// load is what gencache's loaders do for one record.
func (f *fixture) load(ctx context.Context, r record) *post {
	if f.dependOn {
		gencache.DependOn(ctx, f.scopes[r.id%tenants])
	}
	return value
}

// set returns 1 if the write failed.
func (c *ours) set(r record) int { return missed(c.Set(ctx, c.key(r), value) == nil) }

// filledOurs returns a gencache that holds every record, with room for as many again.
func (f *fixture) filledOurs() *ours {
	c := f.newOurs(2 * f.entries)
	for id := range int64(f.entries) {
		r := recordOf(id)
		peers.Must(c.Fetch(ctx, c.key(r), func(ctx context.Context) (*post, error) { return f.load(ctx, r), nil }))
	}
	c.store.Stats() // waits for Ristretto
	if f.touched {
		f.keepTouching(c.store)
	}
	return c
}

func (f *fixture) keepTouching(store *gencache.Store) {
	ticker, stop := time.NewTicker(time.Millisecond), make(chan struct{})
	f.closers = append(f.closers, func() { ticker.Stop(); close(stop) })
	go func() {
		for i := 0; ; i++ {
			select {
			case <-ticker.C:
				_ = store.Touch(ctx, gencache.ScopeOf("unrelated", i)) // fails only once the store is closed
			case <-stop:
				return
			}
		}
	}()
}

func (f *fixture) warmOurs() *ours {
	return once(f, peers.Gencache, func() *ours {
		c := f.filledOurs()
		c.keys = keysOf(f.requests, c.key)
		for range warmingPasses {
			for _, k := range c.keys {
				c.Get(ctx, k)
			}
		}
		return c
	})
}

// theirs is a peer.
type theirs[K comparable] struct {
	peers.Cache[K, *post]
	keys []K // of the requests
}

// filled returns a peer that holds every record, with room for as many again.
func (p peer[K]) filled(f *fixture) peers.Cache[K, *post] {
	c := p.open(2 * f.entries)
	f.closers = append(f.closers, c.Close)
	for id := range int64(f.entries) {
		peers.Put(c, p.key(recordOf(id)), value)
	}
	c.Settle()
	return c
}

func (p peer[K]) warm(f *fixture) theirs[K] {
	return once(f, p.name, func() theirs[K] {
		c := theirs[K]{p.filled(f), keysOf(f.requests, p.key)}
		for range warmingPasses {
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
