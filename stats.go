package gencache

import (
	"time"

	"github.com/gencache/gencache/internal/sql/shapes"
)

// Stats is a snapshot of a store's counters. Counts run from the store's start.
type Stats struct {
	Bytes    int64 // in memory, overhead included
	MaxBytes int64

	RemoteErrors uint64 // calls to a Remote that failed or timed out
	LogErrors    uint64 // the same for the Log

	// LogLag is how long ago the last complete read of the Log began. Up to half of MaxLag is normal in an idle
	// process. It is not the age of a hit that has waited for a check. Without a Log it is 0.
	LogLag time.Duration
	// UnsentTouches is how many scopes are waiting to be sent to the Log again.
	UnsentTouches int

	Checks CheckStats

	Caches map[string]CacheStats // by name

	// Queries has the queries of package sqlcache or pgxcache by their shape, with the one that is most worth mending
	// first. It has at most 1,000 shapes: those that are seldom called make room, and start again from 0.
	Queries []QueryStats
}

// CheckStats is what checks have cost. A check is a read of the Log that brings every touch committed before it began.
type CheckStats struct {
	Count uint64        // checks that were made, those of an idle process included
	Time  time.Duration // of all checks together

	Callers  uint64        // calls that needed a check; Callers/Count is how many shared one
	WaitTime time.Duration // that calls have spent waiting for checks, and for comparisons of a database's catalog
}

// QueryStats is the counters of one shape of query. It holds none of the query's arguments or literals.
type QueryStats struct {
	Shape string // the text without its comments, and with ? for each value

	Calls      uint64
	Hits       uint64 // calls that the database did not have to answer
	Passed     uint64 // calls that went straight to the database, and that no CacheStats counts
	Mismatches uint64 // hits that verification found to be wrong

	// Saved is how much sooner the hits returned than their results' loads did. It is negative if they were slower.
	Saved time.Duration
	// MissTime is how long the other calls took. One that was passed counts until the driver returns its rows.
	MissTime time.Duration
	// Avoidable is the time of the Costs that have a Help.
	Avoidable time.Duration

	// LeftAlone says that the shape has hit so seldom that most of its calls are passed. Costs shares those calls among
	// the causes of the misses.
	LeftAlone bool
	// Costs says why calls missed, or why hits were slow, with the longest time first.
	Costs []QueryCost
}

// A QueryCost is the calls of one shape that were slow for one reason. Why and Help are sentences for people, with code
// between backticks. Their words may change in any release.
type QueryCost struct {
	Calls uint64
	Time  time.Duration // of those calls together

	Why  string
	Help string // empty if nothing is known to help, or if the reason is rare or has not come up for ten minutes

	Table   string   // whose writes outdated the results, if that is the reason
	Columns []string // those that were updated and that the query reads; empty for inserts and deletes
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
	Evictions   uint64 // entries that were dropped to make room
	Entries     int64  // in memory, outdated ones included until they are evicted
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
	checks := store.CheckCost()
	stats.Checks = CheckStats{
		Count: uint64(checks.Checks.Load()), Time: time.Duration(checks.Time.Load()),
		Callers: checks.Callers.Load(), WaitTime: time.Duration(checks.Waited.Load()),
	}
	if table := shapes.Of(store.Log()); table != nil {
		conditions := shapes.Conditions{Polls: store.Poll() > 0, Evicts: stats.Caches[shapes.CacheName].Evictions > 0}
		for _, shape := range table.Stats(conditions) {
			stats.Queries = append(stats.Queries, publicQueryStats(&shape))
		}
	}
	return stats
}

func publicQueryStats(s *shapes.Stats) QueryStats {
	q := QueryStats{
		Shape: s.Shape, Calls: s.Calls, Hits: s.Hits, Passed: s.Passed, Mismatches: s.Mismatches,
		Saved: s.Saved, MissTime: s.MissTime, Avoidable: s.Avoidable, LeftAlone: s.LeftAlone,
	}
	for _, cost := range s.Costs {
		q.Costs = append(q.Costs, QueryCost(cost))
	}
	return q
}
