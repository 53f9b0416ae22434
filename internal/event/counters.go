package event

import (
	"sync/atomic"
	"unsafe"
)

// Counters are the running totals of one cache.
type Counters struct {
	Hits Striped

	RemoteHits, StaleHits, Misses  atomic.Uint64
	Loads, LoadErrors, SharedLoads atomic.Uint64
	CodecErrors, Evictions         atomic.Uint64
	Verified, Mismatches           atomic.Uint64
	LoadTime, Bytes, Entries       atomic.Int64
}

// Striped is a counter that goroutines can add to without sharing a cache line, most of the time. Its stripes take
// 4 KiB, so it is a single number until it has counted enough to show that it is busy.
type Striped struct {
	first   atomic.Uint64
	stripes atomic.Pointer[stripes]
}

const stripeFrom = 1 << 12

type stripes [64]struct {
	_ [56]byte
	atomic.Uint64
}

// Add adds n.
func (s *Striped) Add(n uint64) {
	if all := s.stripes.Load(); all != nil {
		// Goroutines have no number that a program can read, but each has its own stack.
		var here byte
		stack := uint64(uintptr(unsafe.Pointer(&here)) >> 11) // the smallest stack has 2 KiB
		all[stack*0x9e3779b97f4a7c15>>58].Add(n)              // the top six bits of a multiplicative hash
	} else if s.first.Add(n) >= stripeFrom {
		s.stripes.CompareAndSwap(nil, new(stripes))
	}
}

// Load returns the sum.
func (s *Striped) Load() uint64 {
	n := s.first.Load()
	if all := s.stripes.Load(); all != nil {
		for i := range all {
			n += all[i].Load()
		}
	}
	return n
}
