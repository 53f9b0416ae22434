package shapes

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gencache/gencache/internal/event"
)

// Stats is what has been counted for one shape. Package gencache documents the fields, as QueryStats.
type Stats struct {
	Shape                           string
	Calls, Hits, Passed, Mismatches uint64
	Saved, MissTime, Avoidable      time.Duration
	LeftAlone                       bool
	Costs                           []Cost
}

// A Cost is the calls that one cause has made slow. Package gencache documents the fields, as QueryCost.
type Cost struct {
	Calls   uint64
	Time    time.Duration
	Why     string
	Help    string
	Table   string
	Columns []string
}

// Conditions are the facts about a store that advice depends on.
type Conditions struct {
	Polls  bool // its hits wait for no check
	Evicts bool // it has dropped results to make room
}

// Advice is for a cause that is more than chance: one that has had at least fewestCalls, and one in adviceShare of all.
const (
	fewestCalls = 10
	adviceShare = 10
)

// adviceLasts is how long after its last call a cause still gets advice.
const adviceLasts = 10 * time.Minute

// isOver reports whether a cause whose last call ended then may have been mended since.
func (t *Table) isOver(last time.Time) bool {
	installed := t.installedAt.Load()
	return time.Since(last) > adviceLasts || installed != nil && last.Before(*installed)
}

// Stats returns what has been counted for each shape, with the one that is most worth mending first.
func (t *Table) Stats(c Conditions) (all []Stats) {
	for _, s := range t.all() {
		all = append(all, t.statsOf(s, c))
	}
	slices.SortFunc(all, func(a, b Stats) int {
		return cmp.Or(cmp.Compare(b.Avoidable, a.Avoidable), cmp.Compare(b.Calls, a.Calls), cmp.Compare(a.Shape, b.Shape))
	})
	return all
}

func (t *Table) statsOf(s *Shape, c Conditions) Stats {
	s.mu.Lock()
	stats := Stats{Passed: s.passed, MissTime: s.misses.time}
	causes := maps.Clone(s.causes)
	unkeyed := s.unkeyed
	s.mu.Unlock()

	hitTime := time.Duration(s.hitTime.Load())
	stats.Shape = strings.ToValidUTF8(s.text, "")
	stats.Hits = s.hits.Load()
	stats.Calls = s.calls.Load() // last, so that it includes all that has been counted above
	stats.Mismatches = s.Mismatches.Load()
	stats.Saved = time.Duration(s.replaced.Load()) - hitTime
	stats.LeftAlone = s.credit.Load() == 0

	spreadLeftAlone(causes)
	for cause, n := range causes {
		cost := t.explain(cause, subject{unkeyed: unkeyed, evicts: c.Evicts})
		cost.Calls = n.calls
		cost.Time = n.time
		if t.isOver(n.last) {
			cost.Help = ""
		}
		stats.Costs = add(stats.Costs, cost)
	}
	if !c.Polls && stats.Hits >= fewestCalls && hitTime > stats.Saved {
		stats.Costs = append(stats.Costs, Cost{Calls: stats.Hits, Time: hitTime, Why: slowHits.why, Help: slowHits.help})
	}
	rank(stats.Costs, stats.Calls)
	for _, cost := range stats.Costs {
		if cost.Help != "" {
			stats.Avoidable += cost.Time
		}
	}
	return stats
}

// ExplainForLoader says why the values of a cache with tracked queries missed in some reads, and what would help.
func (t *Table) ExplainForLoader(causes map[Cause]uint64, reads uint64) (costs []Cost) {
	for cause, calls := range causes {
		cost := t.explain(cause, subject{loader: true})
		cost.Calls = calls
		costs = add(costs, cost)
	}
	rank(costs, reads)
	return costs
}

// rank puts the largest cost first, and takes the advice from those that are rare among all calls.
func rank(costs []Cost, calls uint64) {
	for i := range costs {
		if costs[i].Calls < max(fewestCalls, calls/adviceShare) {
			costs[i].Help = ""
		}
	}
	slices.SortFunc(costs, func(a, b Cost) int {
		return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(b.Calls, a.Calls), cmp.Compare(a.Why, b.Why))
	})
}

// add adds a cost to a list, in which two causes that read alike are one.
func add(costs []Cost, cost Cost) []Cost {
	i := slices.IndexFunc(costs, func(other Cost) bool { return other.Why == cost.Why })
	if i < 0 {
		return append(costs, cost)
	}
	costs[i].Help = max(costs[i].Help, cost.Help) // one of them may be over
	costs[i].Calls += cost.Calls
	costs[i].Time += cost.Time
	return costs
}

// spreadLeftAlone shares the calls that were left alone among the causes that the shape lost its credit by.
func spreadLeftAlone(causes map[Cause]tally) {
	leftAlone := Refusal(ErrLeftAlone)
	spread := causes[leftAlone]
	var blamed float64
	for cause, n := range causes {
		if cause.isToBlame() {
			blamed += float64(n.calls)
		}
	}
	if blamed == 0 {
		return
	}
	delete(causes, leftAlone)
	for cause, n := range causes {
		if cause.isToBlame() {
			share := float64(n.calls) / blamed
			causes[cause] = n.plus(tally{calls: uint64(share * float64(spread.calls)), time: time.Duration(share * float64(spread.time))})
		}
	}
}

// isToBlame reports whether the cause is one that makes a shape seldom hit.
func (c Cause) isToBlame() bool {
	return c.reason == event.Absent || c.reason == event.Touched || c.is(errTimestamp) || c.is(ErrTooLarge) || c.is(ErrTooSlow) || c.is(ErrFailed)
}
