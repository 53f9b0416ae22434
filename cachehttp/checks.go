package cachehttp

import "github.com/gencache/gencache"

// checks is how far the counters of [gencache.CheckStats] moved in some time.
type checks gencache.CheckStats

func checksBetween(before, after gencache.CheckStats) checks {
	return checks{
		Count: after.Count - before.Count, Time: after.Time - before.Time,
		Callers: after.Callers - before.Callers, WaitTime: after.WaitTime - before.WaitTime,
	}
}

func (c *checks) add(other checks) {
	c.Count += other.Count
	c.Time += other.Time
	c.Callers += other.Callers
	c.WaitTime += other.WaitTime
}

// MeanTime returns the seconds that one check took, or NaN if there was none.
func (c checks) MeanTime() float64 { return quotient(c.Time.Seconds(), float64(c.Count)) }

// MeanWait returns the seconds that one caller waited, or NaN if there was none.
func (c checks) MeanWait() float64 { return quotient(c.WaitTime.Seconds(), float64(c.Callers)) }

// Sharing returns how many callers there were to one check.
func (c checks) Sharing() float64 { return float64(c.Callers) / float64(max(c.Count, 1)) }
