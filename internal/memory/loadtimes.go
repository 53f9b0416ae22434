package memory

import (
	"math"
	"math/bits"
	"time"
)

// loadClass is a load time on a logarithmic scale: 1 is under 16 µs, each further class is twice as slow, and 15
// is over 130 ms. Zero means that the time is not known.
type loadClass uint8

const (
	maxLoadClass = 15

	// Loads within this many classes of the typical one, a factor of about three, count as equal to it.
	loadTolerance = 1.5

	// A load is slow if it is more than this many classes above the typical one.
	slowClasses = 3

	// The quickest load still counts for something, or a node that is read constantly could be evicted.
	minLoadWeight = 0.25

	// No score could show that a load takes more than this many times the typical one.
	maxLoadRatio = float64(maxUseScore) / minLoadWeight
)

// SetLoadTime records how long it took to get n's value, and so what a miss would cost. Call it before Put, if at all.
func (n *Node) SetLoadTime(d time.Duration) {
	n.lastLoad = loadClass(min(bits.Len64(uint64(max(d, 0)>>14))+1, maxLoadClass))
}

// loadTimes tells loads that are slow or quick from those that only seem so. Its fields are moving averages.
type loadTimes struct {
	typical   float64 // the class of a load, or 0 before the first
	meanRatio float64 // the ratio of a load
	slowAgain float64 // the share of slow loads after which the identity's next load was slow too
}

// predictable reports whether a slow load is usually due to its identity, and not to a stall that could hit any.
func (l *loadTimes) predictable() bool { return l.slowAgain > 0.5 }

// observe decides what a load of n is believed to take, given the identity's previous load. One load may be slow by
// chance, so that is the median of this load, the previous one and the typical one. An identity's first load is believed
// to be slow only while loads are predictable.
func (l *loadTimes) observe(n *Node, previous loadClass) {
	loaded := n.lastLoad != 0
	switch {
	case !loaded && previous == 0:
		return
	case !loaded:
		n.lastLoad = previous
	case l.typical == 0:
		l.typical = float64(n.lastLoad)
	default:
		l.typical += (float64(n.lastLoad) - l.typical) / 128
	}
	typical := loadClass(l.typical + 0.5)
	limit := typical + slowClasses
	switch {
	case previous == 0 && l.predictable():
		previous = n.lastLoad
	case previous == 0:
		previous = limit
	case loaded && previous > limit && n.lastLoad >= limit:
		l.slowAgain += (1 - l.slowAgain) / 16
	case loaded && previous > limit:
		l.slowAgain -= l.slowAgain / 16
	}
	n.trustedLoad = median(n.lastLoad, previous, typical)
	l.meanRatio += (l.ratio(n.trustedLoad) - l.meanRatio) / 256
}

func median(a, b, c loadClass) loadClass { return max(min(a, b), min(max(a, b), c)) }

// ratio returns how many times as long as the typical load one of class c takes.
func (l *loadTimes) ratio(c loadClass) float64 {
	distance := float64(c) - l.typical
	if math.Abs(distance) <= loadTolerance {
		return 1
	}
	return min(math.Exp2(distance), maxLoadRatio)
}

// weight returns what a load of class c counts for in a score.
//
// While loads are predictable, that is its time as a multiple of the mean. The quick ones then score less than 1, which
// leaves more of the short range of scores to the slow ones. Otherwise only the part of its distance from the typical
// load counts that is beyond the tolerance.
func (l *loadTimes) weight(c loadClass) float64 {
	if c == 0 {
		return 1
	}
	if l.predictable() {
		return max(l.ratio(c)/max(l.meanRatio, 1), minLoadWeight)
	}
	distance := float64(c) - l.typical
	excess := math.Abs(distance) - loadTolerance
	if excess <= 0 {
		return 1
	}
	return max(math.Exp2(math.Copysign(excess, distance)), minLoadWeight)
}
