// Package peers sets up the other caches, as their manuals advise, behind one interface.
package peers

import (
	"time"

	"github.com/Yiling-J/theine-go"
	"github.com/dgraph-io/ristretto/v2"
	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/maypok86/otter/v2"
	"github.com/viccon/sturdyc"
)

// The names of the contenders.
const (
	Gencache  = "gencache"
	Otter     = "otter"
	Theine    = "theine"
	Sturdyc   = "sturdyc"
	LRU       = "golang-lru"
	Ristretto = "Ristretto"
	Map       = "plain map"
)

// A Cache holds a fixed number of entries.
type Cache[K comparable, V any] interface {
	Get(K) (V, bool)
	// Set returns false if the cache dropped the write without considering it.
	Set(K, V) bool
	// Settle waits until earlier writes, and the evictions that they cause, have been applied.
	Settle()
	Close()
}

// OtterCache is otter, with the rest of its methods in reach.
type OtterCache[K comparable, V any] struct{ *otter.Cache[K, V] }

// NewOtter returns an otter that keeps no statistics, which is its fastest form. A ttl of 0 means none.
func NewOtter[K comparable, V any](room int, ttl time.Duration) OtterCache[K, V] {
	o := &otter.Options[K, V]{MaximumSize: room, InitialCapacity: room}
	if ttl > 0 {
		o.ExpiryCalculator = otter.ExpiryWriting[K, V](ttl)
	}
	return OtterCache[K, V]{otter.Must(o)}
}

// NewInlineOtter returns an otter that does its upkeep on the caller's goroutine, so that its policy sees every read
// however fast they come.
func NewInlineOtter[K comparable, V any](room int) OtterCache[K, V] {
	o := &otter.Options[K, V]{MaximumSize: room, InitialCapacity: room, Executor: func(f func()) { f() }}
	return OtterCache[K, V]{otter.Must(o)}
}

// Get implements [Cache].
func (c OtterCache[K, V]) Get(k K) (V, bool) { return c.GetIfPresent(k) }

// Set implements [Cache].
func (c OtterCache[K, V]) Set(k K, v V) bool { c.Cache.Set(k, v); return true }

// Settle implements [Cache].
func (c OtterCache[K, V]) Settle() { c.CleanUp() }

// Close implements [Cache].
func (c OtterCache[K, V]) Close() { c.StopAllGoroutines() }

type theineCache[K comparable, V any] struct{ *theine.Cache[K, V] }

// NewTheine returns a theine with its defaults. Its manual says that the doorkeeper may lower the hit ratio.
func NewTheine[K comparable, V any](room int) Cache[K, V] {
	return theineCache[K, V]{Must(theine.NewBuilder[K, V](int64(room)).Build())}
}

func (c theineCache[K, V]) Set(k K, v V) bool { return c.Cache.Set(k, v, 1) }
func (c theineCache[K, V]) Settle()           { c.Wait() }

type sturdycCache[V any] struct{ *sturdyc.Client[V] }

// NewSturdyc returns a sturdyc with the shards and eviction share of its README. It needs a TTL, and the goroutine
// that sweeps expired entries cannot be stopped, so that is left out.
func NewSturdyc[V any](room int) Cache[string, V] {
	return sturdycCache[V]{sturdyc.New[V](room, 10, 24*time.Hour, 10, sturdyc.WithNoContinuousEvictions())}
}

func (c sturdycCache[V]) Set(k string, v V) bool { c.Client.Set(k, v); return true }
func (sturdycCache[V]) Settle()                  {}
func (sturdycCache[V]) Close()                   {}

type lruCache[K comparable, V any] struct{ *lru.Cache[K, V] }

// NewLRU returns golang-lru's plain LRU.
func NewLRU[K comparable, V any](room int) Cache[K, V] {
	return lruCache[K, V]{Must(lru.New[K, V](room))}
}

func (c lruCache[K, V]) Set(k K, v V) bool { c.Add(k, v); return true }
func (lruCache[K, V]) Settle()             {}
func (lruCache[K, V]) Close()              {}

type ristrettoCache[K RistrettoKey, V any] struct {
	*ristretto.Cache[K, V]
	ttl time.Duration
}

// RistrettoKey is the keys that Ristretto is given: it takes no structs.
type RistrettoKey interface{ uint64 | string }

// NewRistretto returns a Ristretto with the 10 counters per entry of its manual. A ttl of 0 means none.
func NewRistretto[K RistrettoKey, V any](room int, ttl time.Duration) Cache[K, V] {
	config := &ristretto.Config[K, V]{
		NumCounters: 10 * int64(room), MaxCost: int64(room), BufferItems: 64, IgnoreInternalCost: true,
	}
	return ristrettoCache[K, V]{Must(ristretto.NewCache(config)), ttl}
}

func (c ristrettoCache[K, V]) Set(k K, v V) bool { return c.SetWithTTL(k, v, 1, c.ttl) }
func (c ristrettoCache[K, V]) Settle()           { c.Wait() }

type plainMap[K comparable, V any] map[K]V

// NewMap returns a map with no lock and no bound. It is a limit, not a cache.
func NewMap[K comparable, V any]() Cache[K, V] { return plainMap[K, V]{} }

func (m plainMap[K, V]) Get(k K) (V, bool) { v, ok := m[k]; return v, ok }
func (m plainMap[K, V]) Set(k K, v V) bool { m[k] = v; return true }
func (plainMap[K, V]) Settle()             {}
func (plainMap[K, V]) Close()              {}

// Put sets k, and tries again if the write was dropped.
func Put[K comparable, V any](c Cache[K, V], k K, v V) {
	for !c.Set(k, v) {
		c.Settle()
	}
}
