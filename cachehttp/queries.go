package cachehttp

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/gencache/gencache"
)

// How much the page shows of the queries, at most.
const (
	shownToMend  = 5
	shownQueries = 25
	shownCosts   = 3
)

// A queriesReport is the queries of a store by their shape. Its counts run from the store's start.
type queriesReport struct {
	Total  query
	ToMend []query // the most avoidable time first
	Others []query // the most time first, whether saved or spent
	More   int
}

type query struct {
	gencache.QueryStats
	Shown []cost
}

type cost struct {
	gencache.QueryCost
	Share float64 // of the shape's calls
}

// HitRatio is NaN if there was no call.
func (q query) HitRatio() float64 { return quotient(float64(q.Hits), float64(q.Calls)) }

// HitPercent is the length of its bar.
func (q query) HitPercent() float64 { return 100 * float64(q.Hits) / float64(max(q.Calls, 1)) }

// reportQueries takes the shapes in the order of [gencache.Stats]. Unless whole is set, it cuts long ones short.
func reportQueries(all []gencache.QueryStats, whole bool) (r queriesReport) {
	for _, stats := range all {
		r.Total.Calls += stats.Calls
		r.Total.Hits += stats.Hits
		r.Total.Saved += stats.Saved
		r.Total.MissTime += stats.MissTime

		q := query{QueryStats: stats, Shown: costsToShow(stats)}
		if !whole {
			q.Shape = abridge(q.Shape)
		}
		if q.Avoidable > 0 && len(r.ToMend) < shownToMend {
			r.ToMend = append(r.ToMend, q)
		} else {
			r.Others = append(r.Others, q)
		}
	}
	weight := func(q query) time.Duration { return q.Saved.Abs() + q.MissTime }
	slices.SortStableFunc(r.Others, func(a, b query) int {
		return cmp.Or(cmp.Compare(b.Mismatches, a.Mismatches), cmp.Compare(weight(b), weight(a)))
	})
	r.More = max(len(r.Others)-shownQueries, 0)
	r.Others = r.Others[:len(r.Others)-r.More]
	return r
}

// costsToShow returns the costs that can be mended, and then those of at least one call in twenty.
func costsToShow(q gencache.QueryStats) []cost {
	var mendable, others []cost
	for _, c := range q.Costs {
		share := quotient(float64(c.Calls), float64(q.Calls))
		switch {
		case c.Help != "":
			mendable = append(mendable, cost{c, share})
		case share >= 0.05:
			others = append(others, cost{c, share})
		}
	}
	all := append(mendable, others...)
	return all[:min(len(all), shownCosts)]
}

// abridge cuts a long query short. An ORM's list of columns goes first, since the rest says more.
func abridge(shape string) string {
	const longest, ofColumns = 400, 80
	if from := strings.Index(shape, " FROM "); len(shape) > longest && from > ofColumns {
		shape = shape[:ofColumns] + " …" + shape[from:]
	}
	if len(shape) > longest {
		shape = shape[:longest] + " …"
	}
	return strings.ToValidUTF8(shape, "")
}

// A phrase is a part of a sentence, which may be code.
type phrase struct {
	Text   string
	IsCode bool
}

// phrases splits a sentence that has its code between backticks.
func phrases(sentence string) (all []phrase) {
	for i, text := range strings.Split(sentence, "`") {
		all = append(all, phrase{text, i%2 == 1})
	}
	return all
}

// queriesBetween returns what the counters of the shapes add to those of their cache.
func queriesBetween(before, after []gencache.QueryStats) (a activity) {
	earlier := make(map[string]*gencache.QueryStats, len(before))
	for i := range before {
		earlier[before[i].Shape] = &before[i]
	}
	for _, q := range after {
		a.Passed += q.Passed
		a.Saved += q.Saved
		if was := earlier[q.Shape]; was != nil && was.Calls <= q.Calls && was.Passed <= q.Passed { // or it has started again
			a.Passed -= was.Passed
			a.Saved -= was.Saved
		}
	}
	return a
}
