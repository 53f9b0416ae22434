package gencache

import "time"

// Stats is a snapshot of a store's counters. Counts run from the store's start.
type Stats struct {
	Bytes    int64 // in memory, overhead included
	MaxBytes int64

	RemoteErrors uint64 // calls to a Remote that failed or timed out
	LogErrors    uint64 // the same for the Log

	// LogLag is the most by which this process can be behind the Log. A quiet log is asked again every eighth of
	// MaxLag, so up to a quarter of MaxLag is normal. Without a Log it is 0.
	LogLag time.Duration
	// UnsentTouches is how many scopes are waiting to be sent to the Log again.
	UnsentTouches int

	Caches map[string]CacheStats // by name
}

// CacheStats is the counters of one [Cache]. A key that is read counts as one of Hits, RemoteHits, StaleHits and
// Misses. A miss that StaleIfError answers counts as a stale hit too.
type CacheStats struct {
	Hits       uint64 // answered from memory, remembered not-founds included
	RemoteHits uint64
	StaleHits  uint64
	Misses     uint64

	Loads       uint64        // calls of a loader; for a tree or a page, levels that were expanded
	LoadErrors  uint64        // loads that failed, timed out or panicked; ErrNotFound is no failure
	LoadTime    time.Duration // of all loads together
	SharedLoads uint64        // misses that another caller's load answered

	CodecErrors uint64 // values that could not be encoded for the Remote, or came back damaged
	Evictions   uint64
	Entries     int64 // in memory, outdated ones included until they are evicted
	Bytes       int64

	Verified   uint64 // hits that were compared with their loader's result
	Mismatches uint64 // those that were wrong
}

// Stats returns the counters of the store and its caches.
func (s *Store) Stats() Stats {
	store := s.inner()
	stats := Stats{RemoteErrors: store.RemoteErrors(), Caches: map[string]CacheStats{}}
	stats.Bytes, stats.MaxBytes = store.Bytes()
	stats.LogLag, stats.LogErrors, stats.UnsentTouches = store.LogStats()
	for name, c := range store.Counters() {
		cache := CacheStats{
			Hits: c.Hits.Load(), RemoteHits: c.RemoteHits.Load(), StaleHits: c.StaleHits.Load(), Misses: c.Misses.Load(),
			Loads: c.Loads.Load(), LoadErrors: c.LoadErrors.Load(), LoadTime: time.Duration(c.LoadTime.Load()),
			SharedLoads: c.SharedLoads.Load(), CodecErrors: c.CodecErrors.Load(), Evictions: c.Evictions.Load(),
			Verified: c.Verified.Load(), Mismatches: c.Mismatches.Load(),
		}
		if store.Err() == nil { // Close drops the entries without counting them out
			cache.Entries = c.Entries.Load()
			cache.Bytes = c.Bytes.Load()
		}
		stats.Caches[name] = cache
	}
	return stats
}
