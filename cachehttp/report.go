package cachehttp

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/sql/shapes"
)

// How many rows the page has at most.
const (
	shownCaches = 50
	shownScopes = 10
	shownCauses = 2 // for each cache
)

// A report is what the page shows. Its counts are those of the last Window.
type report struct {
	Now    time.Time
	Window time.Duration
	MaxLag time.Duration
	Stats  gencache.Stats // as of now, with counts from the store's start

	Total                   activity // of all caches
	SecondsSaved            float64
	RemoteErrors, LogErrors uint64
	Checks                  checks
	HighestLag              time.Duration
	InDatabase              bool // the log is
	Plots                   struct{ HitRatio, Loading, Memory, Lag, Checks plot }

	Caches     []cacheReport // by name
	MoreCaches int
	Scopes     []bar
	Mismatches []mismatch
}

type cacheReport struct {
	Name             string
	Recent           activity
	Entries          uint64
	Bytes            int64
	SecondsSaved     float64
	Plots            struct{ HitRatio, MeanLoad plot }
	Misses, Unstored []bar
	Causes           []cost // in the database; their time is not known
}

// A bar is one row of a bar chart.
type bar struct {
	Label   string
	Count   uint64
	Percent float64 // of the longest
}

// Lagging reports whether the log is further behind than a quiet one gets.
func (r report) Lagging() bool { return r.Stats.LogLag > r.MaxLag/2 }

func (m *monitor) report() report {
	intervals, mismatches, stats := m.snapshot()
	r := report{
		Now: time.Now(), Window: time.Since(intervals[0].start), MaxLag: m.store.MaxLag(),
		Stats: stats, Mismatches: mismatches, InDatabase: m.shapes != nil,
	}
	causes := map[cacheCause]uint64{}
	recent, reasons, scopes := map[string]activity{}, map[cacheReason]uint64{}, map[string]uint64{}
	for _, in := range intervals {
		r.RemoteErrors += in.remoteErrors
		r.LogErrors += in.logErrors
		r.Checks.add(in.checks)
		r.HighestLag = max(r.HighestLag, in.lag)
		addCounts(causes, in.causes)
		addCounts(reasons, in.reasons)
		addCounts(scopes, in.scopes)
		for name, a := range in.caches {
			sum := recent[name]
			sum.add(a)
			recent[name] = sum
		}
	}
	for name, a := range recent {
		if a.Passed > 0 {
			reasons[cacheReason{name, gencache.EventMiss, "not cached"}] = a.Passed
		}
		r.Total.add(a)
		r.SecondsSaved += a.secondsSaved(stats.Caches[name])
	}
	r.Scopes = largest(scopes, shownScopes)

	r.Plots.HitRatio = newPlot(intervals, 1, formatPercent, func(in interval) float64 { return in.total().HitRatio() })
	r.Plots.Loading = newPlot(intervals, 0, formatSeconds, func(in interval) float64 { return in.total().MeanLoad() })
	r.Plots.Lag = newPlot(intervals, 0, formatSeconds, func(in interval) float64 { return in.lag.Seconds() })
	r.Plots.Checks = newPlot(intervals, 0, formatSeconds, func(in interval) float64 { return in.checks.MeanTime() })
	r.Plots.Memory = newPlot(intervals, float64(stats.MaxBytes), formatBytes, func(in interval) float64 { return float64(in.bytes) })

	// The busiest caches are shown, but by name, so that rows stay in place from one refresh to the next.
	names := slices.SortedFunc(maps.Keys(stats.Caches), func(a, b string) int {
		return cmp.Or(cmp.Compare(recent[b].Reads(), recent[a].Reads()), cmp.Compare(a, b))
	})
	r.MoreCaches = max(len(names)-shownCaches, 0)
	names = names[:len(names)-r.MoreCaches]
	slices.Sort(names)
	for _, name := range names {
		life := stats.Caches[name]
		c := cacheReport{
			Name: name, Recent: recent[name], Entries: uint64(max(life.Entries, 0)), Bytes: life.Bytes,
			SecondsSaved: recent[name].secondsSaved(life),
			Misses:       reasonsOf(reasons, name, gencache.EventMiss),
			Unstored:     reasonsOf(reasons, name, gencache.EventNotStored),
			Causes:       m.explain(causes, name, recent[name].Reads()),
		}
		c.Plots.HitRatio = newPlot(intervals, 1, formatPercent, func(in interval) float64 { return in.caches[name].HitRatio() })
		c.Plots.MeanLoad = newPlot(intervals, 0, formatSeconds, func(in interval) float64 { return in.caches[name].MeanLoad() })
		r.Caches = append(r.Caches, c)
	}
	return r
}

// explain returns the most frequent causes of one cache. Those that are rare among its reads get no advice.
func (m *monitor) explain(causes map[cacheCause]uint64, cache string, reads uint64) (costs []cost) {
	counts := map[shapes.Cause]uint64{}
	for c, n := range causes {
		if c.cache == cache {
			counts[c.cause] = n
		}
	}
	if len(counts) == 0 {
		return nil
	}
	for _, c := range m.shapes.ExplainForLoader(counts, reads) {
		costs = append(costs, cost{gencache.QueryCost(c), quotient(float64(c.Calls), float64(reads))})
	}
	return costs[:min(len(costs), shownCauses)]
}

func (in interval) total() (sum activity) {
	for _, a := range in.caches {
		sum.add(a)
	}
	return sum
}

func addCounts[K comparable](sum, counts map[K]uint64) {
	for k, n := range counts {
		sum[k] += n
	}
}

func reasonsOf(all map[cacheReason]uint64, cache string, kind gencache.EventKind) []bar {
	counts := map[string]uint64{}
	for r, n := range all {
		if r.cache == cache && r.kind == kind {
			counts[string(r.reason)] = n
		}
	}
	return largest(counts, len(counts))
}

// largest returns the n highest counts, in descending order.
func largest(counts map[string]uint64, n int) []bar {
	labels := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
	bars := make([]bar, min(n, len(labels)))
	for i := range bars {
		count := counts[labels[i]]
		bars[i] = bar{labels[i], count, 100 * float64(count) / float64(counts[labels[0]])}
	}
	return bars
}
