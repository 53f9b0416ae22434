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

	// An identity's first load is believed to be at most this many classes slower than the typical one.
	firstLoadTrust = 3

	// The quickest load still counts for something, or a node that is read constantly could be evicted.
	minLoadWeight = 0.25
)

// SetLoadTime records how long it took to get n's value, and so what a miss would cost. Call it before Put, if at all.
func (n *Node) SetLoadTime(d time.Duration) {
	n.lastLoad = loadClass(min(bits.Len64(uint64(max(d, 0)>>14))+1, maxLoadClass))
}

// loadTimes tells loads that are slow or quick from those that only seem so.
type loadTimes struct {
	typical float64 // a moving average of load classes, or 0 before the first load
}

// observe decides what a load of n is believed to take, given the identity's previous load. One load may be slow by
// chance, so that is the median of this load, the previous one and the typical one.
func (l *loadTimes) observe(n *Node, previous loadClass) {
	switch {
	case n.lastLoad == 0 && previous == 0:
		return
	case n.lastLoad == 0:
		n.lastLoad = previous
	case l.typical == 0:
		l.typical = float64(n.lastLoad)
	default:
		l.typical += (float64(n.lastLoad) - l.typical) / 128
	}
	typical := loadClass(l.typical + 0.5)
	if previous == 0 {
		previous = typical + firstLoadTrust
	}
	n.trustedLoad = median(n.lastLoad, previous, typical)
}

func median(a, b, c loadClass) loadClass { return max(min(a, b), min(max(a, b), c)) }

// weight returns what a load of class c costs, as a multiple of the typical load.
func (l *loadTimes) weight(c loadClass) float64 {
	distance := float64(c) - l.typical
	excess := math.Abs(distance) - loadTolerance
	if c == 0 || excess <= 0 {
		return 1
	}
	return max(math.Exp2(math.Copysign(excess, distance)), minLoadWeight)
}
