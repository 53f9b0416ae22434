package cachehttp

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/engine"
	"github.com/gencache/gencache/internal/event"
	"github.com/gencache/gencache/internal/sql/shapes"
)

// The bounds on what a monitor keeps.
const (
	intervalLength    = 10 * time.Second
	keptIntervals     = 60
	itemsPerInterval  = 64
	keptMismatches    = 20
	scopesPerMismatch = 8
	maxTextBytes      = 200
)

// A monitor keeps the last minutes of a store, as a row of intervals.
type monitor struct {
	store  *gencache.Store
	shapes *shapes.Table // nil unless the store's log is in a database

	// mu guards the fields below. It is never held during a call to the store, which may be delivering an event.
	mu         sync.Mutex
	past       []interval     // oldest first; they no longer change
	current    interval       // only its start and its events are filled in
	baseline   gencache.Stats // at the start of current
	mismatches []mismatch     // newest first
}

// An interval is what happened in up to intervalLength.
type interval struct {
	start time.Time

	// These come from events.
	reasons map[cacheReason]uint64
	scopes  map[string]uint64     // see countFrequent
	causes  map[cacheCause]uint64 // the same

	// These come from the store's counters.
	caches                  map[string]activity // those that had any
	remoteErrors, logErrors uint64
	checks                  checks
	lag                     time.Duration // at the end
	bytes                   int64         // at the end
}

// A cacheReason is why keys of one cache missed, or why their values were not stored.
type cacheReason struct {
	cache  string
	kind   gencache.EventKind
	reason gencache.Reason
}

// A cacheCause is something in the database that kept a cache's loaders from being spared.
type cacheCause struct {
	cache string
	cause shapes.Cause
}

// A mismatch is an EventMismatch as text.
type mismatch struct {
	At               time.Time
	Cache, Key, Path string
	Age              time.Duration
	Scopes           []string
	MoreScopes       int
}

// startMonitor watches store until it is closed.
func startMonitor(store *gencache.Store) *monitor {
	inner := (*engine.Store)(store)
	m := &monitor{store: store, shapes: shapes.Of(inner.Log()), current: newInterval(), baseline: store.Stats()}
	stop := inner.Observe(event.Observer{Event: m.record})
	go func() {
		defer stop()
		ticker := time.NewTicker(intervalLength)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				m.rotate()
			case <-inner.Done():
				return
			}
		}
	}()
	return m
}

func newInterval() interval {
	return interval{start: time.Now(), reasons: map[cacheReason]uint64{}, scopes: map[string]uint64{}, causes: map[cacheCause]uint64{}}
}

// isQueryCache reports whether a cache is that of package sqlcache or pgxcache, whose shapes explain it.
func (m *monitor) isQueryCache(name string) bool { return m.shapes != nil && name == shapes.CacheName }

// record leaves out a loader's error, whose text may hold a value, and the values in a database's scopes.
func (m *monitor) record(_ context.Context, e event.Event) {
	switch e.Kind {
	case gencache.EventMiss, gencache.EventNotStored:
		m.mu.Lock()
		defer m.mu.Unlock()
		m.current.reasons[cacheReason{e.Cache, e.Kind, e.Reason}]++
		if e.Kind == gencache.EventMiss && e.Scope != "" {
			countFrequent(m.current.scopes, shorten(shapes.WithoutValue(e.Scope)))
		}
		// A value that is touched during its load has been counted as a miss.
		countsTwice := e.Kind == gencache.EventNotStored && e.Reason == gencache.ReasonTouched
		if m.shapes != nil && !m.isQueryCache(e.Cache) && !countsTwice {
			if cause := shapes.CauseOf(&e); cause.OfDatabase() {
				countFrequent(m.current.causes, cacheCause{e.Cache, cause})
			}
		}
	case gencache.EventMismatch:
		latest := describeMismatch(e)
		if m.isQueryCache(e.Cache) {
			latest.Key = "" // it is a hash of the arguments
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		m.mismatches = append([]mismatch{latest}, m.mismatches[:min(len(m.mismatches), keptMismatches-1)]...)
	}
}

// countFrequent finds the most frequent items in bounded memory, by the algorithm of Misra and Gries. A count is never
// too high, and is too low by at most one for each itemsPerInterval calls.
func countFrequent[K comparable](counts map[K]uint64, item K) {
	if counts[item] > 0 || len(counts) < itemsPerInterval {
		counts[item]++
		return
	}
	for other := range counts {
		if counts[other]--; counts[other] == 0 {
			delete(counts, other)
		}
	}
}

func describeMismatch(e event.Event) mismatch {
	var all []string
	for _, scope := range e.Mismatch.Scopes {
		all = append(all, shapes.WithoutValue(string(scope)))
	}
	slices.Sort(all)
	all = slices.Compact(all)
	scopes := all[:min(len(all), scopesPerMismatch)]
	d := mismatch{
		At: time.Now(), Cache: e.Cache, Key: shorten(strings.TrimSpace(e.Partial + " " + e.Key.String())),
		Path: shorten(e.Mismatch.Path), Age: e.Mismatch.Age, MoreScopes: len(all) - len(scopes),
	}
	for _, scope := range scopes {
		d.Scopes = append(d.Scopes, shorten(scope))
	}
	return d
}

// shorten cuts a long text, into a new string so that the long one can be freed.
func shorten(text string) string {
	if len(text) <= maxTextBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxTextBytes], "") + "…"
}

// printable returns text as it is, or quoted if a reader could not see all that is in it.
func printable(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return text
	}
	return strconv.Quote(text)
}

// rotate ends the current interval and starts the next.
func (m *monitor) rotate() {
	stats := m.store.Stats()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.past = append(m.past, m.current.withCounters(m.baseline, stats))
	if len(m.past) > keptIntervals {
		m.past = slices.Delete(m.past, 0, 1)
	}
	m.current, m.baseline = newInterval(), stats
}

// snapshot returns the intervals up to this moment, the recent mismatches and the store's counters.
func (m *monitor) snapshot() ([]interval, []mismatch, gencache.Stats) {
	m.mu.Lock()
	past, current, baseline, mismatches := slices.Clone(m.past), m.current, m.baseline, m.mismatches
	current.reasons = maps.Clone(current.reasons)
	current.scopes = maps.Clone(current.scopes)
	current.causes = maps.Clone(current.causes)
	m.mu.Unlock()
	stats := m.store.Stats() // after the baseline, so that no counter runs backwards
	return append(past, current.withCounters(baseline, stats)), mismatches, stats
}

func (in interval) withCounters(before, after gencache.Stats) interval {
	in.remoteErrors, in.logErrors = after.RemoteErrors-before.RemoteErrors, after.LogErrors-before.LogErrors
	in.lag, in.bytes, in.caches = after.LogLag, after.Bytes, map[string]activity{}
	in.checks = checksBetween(before.Checks, after.Checks)
	for name, c := range after.Caches {
		a := activityBetween(before.Caches[name], c)
		if name == shapes.CacheName {
			a.add(queriesBetween(before.Queries, after.Queries))
		}
		if a != (activity{}) {
			in.caches[name] = a
		}
	}
	return in
}
