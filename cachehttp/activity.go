package cachehttp

import (
	"math"
	"time"

	"github.com/gencache/gencache"
)

// activity is how far the counters of [gencache.CacheStats] moved in some time.
type activity struct {
	Hits, RemoteHits, StaleHits, Misses uint64
	Loads, LoadErrors, SharedLoads      uint64
	CodecErrors, Evictions              uint64
	Verified, Mismatches                uint64
	LoadTime                            time.Duration

	// Only the cache of queries has these. See [gencache.QueryStats].
	Passed uint64
	Saved  time.Duration
}

func activityBetween(before, after gencache.CacheStats) activity {
	return activity{
		Hits: after.Hits - before.Hits, RemoteHits: after.RemoteHits - before.RemoteHits,
		StaleHits: after.StaleHits - before.StaleHits, Misses: after.Misses - before.Misses,
		Loads: after.Loads - before.Loads, LoadErrors: after.LoadErrors - before.LoadErrors,
		SharedLoads: after.SharedLoads - before.SharedLoads, CodecErrors: after.CodecErrors - before.CodecErrors,
		Evictions: after.Evictions - before.Evictions, Verified: after.Verified - before.Verified,
		Mismatches: after.Mismatches - before.Mismatches, LoadTime: after.LoadTime - before.LoadTime,
	}
}

func (a *activity) add(b activity) {
	a.Hits += b.Hits
	a.RemoteHits += b.RemoteHits
	a.StaleHits += b.StaleHits
	a.Misses += b.Misses
	a.Loads += b.Loads
	a.LoadErrors += b.LoadErrors
	a.SharedLoads += b.SharedLoads
	a.CodecErrors += b.CodecErrors
	a.Evictions += b.Evictions
	a.Verified += b.Verified
	a.Mismatches += b.Mismatches
	a.LoadTime += b.LoadTime
	a.Passed += b.Passed
	a.Saved += b.Saved
}

// Reads returns how many keys were read, and how many queries were passed.
func (a activity) Reads() uint64 { return a.Hits + a.RemoteHits + a.StaleHits + a.Misses + a.Passed }

// HitRatio is NaN if nothing was read.
func (a activity) HitRatio() float64 {
	return quotient(float64(a.Hits+a.RemoteHits+a.StaleHits), float64(a.Reads()))
}

// MeanLoad returns the seconds that one load took, or NaN if there was none.
func (a activity) MeanLoad() float64 { return quotient(a.LoadTime.Seconds(), float64(a.Loads)) }

// secondsSaved estimates how long loaders would have run for the keys that a answered without them. A key's cost is
// taken from the cache's whole life, because a well-warmed cache may have loaded nothing lately.
func (a activity) secondsSaved(life gencache.CacheStats) float64 {
	if a.Saved != 0 { // queries need no estimate
		return a.Saved.Seconds()
	}
	loadedKeys := float64(life.Misses) - float64(life.SharedLoads) + float64(life.Verified)
	if loadedKeys <= 0 {
		return 0
	}
	spared := float64(a.Hits+a.RemoteHits+a.SharedLoads) - float64(a.Verified) // a verified hit ran its loader
	return max(spared, 0) * life.LoadTime.Seconds() / loadedKeys
}

func quotient(a, b float64) float64 {
	if b == 0 {
		return math.NaN()
	}
	return a / b
}
