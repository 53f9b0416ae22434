package work

import (
	"math"
	"time"
)

// Time is nanoseconds on a Clock. It is monotonic, and a third of the size of a time.Time.
type Time int64

// The ends of Time.
const (
	Never   Time = math.MaxInt64
	LongAgo Time = math.MinInt64 / 2
)

// Add returns t+d, or Never if that is out of range.
func (t Time) Add(d time.Duration) Time {
	if t == Never || d > 0 && t > Never-Time(d) {
		return Never
	}
	return t + Time(d)
}

// Clock counts from its creation.
type Clock struct{ start time.Time }

// NewClock starts a clock.
func NewClock() Clock { return Clock{time.Now()} }

// Now returns the present.
func (c *Clock) Now() Time { return Time(time.Since(c.start)) }

// At converts a wall time.
func (c *Clock) At(t time.Time) Time {
	now := time.Now()
	return Time(now.Sub(c.start)).Add(t.Sub(now))
}

// Wall converts t to a wall time. It reads the clock once, as At does, or a pause would move the deadline.
func (c *Clock) Wall(t Time) time.Time {
	now := time.Now()
	return now.Add(time.Duration(t) - now.Sub(c.start))
}
