// Package touch remembers when scopes were touched, and so decides whether a value is outdated.
//
// Time here is a tick: a counter of the touches that this process has made or heard. A value carries the tick at
// which its load began, and is outdated once a scope that it depends on has a later one. Values from a remote
// carry a position in the shared log instead. No clocks are compared.
package touch

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
)

// Position is a place in the shared log. Without a log, it is a tick in an epoch of this table's own.
type Position struct{ Epoch, Seq uint64 }

// Stamp is a moment, as this process and as the log count it.
type Stamp struct {
	Tick     uint64
	Position Position
}

const (
	filterSize = 1 << 13

	// Forgetting drops the oldest of three pages, so 300,000 touches are always known. A full page takes 7 MiB.
	pages    = 3
	pageSize = 150_000
)

// Table is safe for concurrent use.
type Table struct {
	head   atomic.Uint64 // the latest tick; stored last, so that whoever sees a tick sees its effects
	reset  atomic.Uint64 // the tick at which news was last lost
	filter [filterSize]atomic.Uint64

	mu         sync.RWMutex // guards all below, and writes to the above
	logged     bool
	pages      [pages]page // the newest first
	horizon    uint64      // touches up to this tick may be forgotten
	position   Position    // how far the log has been heard
	jumped     uint64      // the tick at which position last crossed a gap, or entered an epoch
	knownAfter uint64      // touches up to this Seq of the epoch may be forgotten or unheard
	logHorizon uint64      // values from before this Seq cannot be judged: knownAfter, or a later Reset or Everything
	unheard    map[uint64]int
}

type page struct {
	last map[uint64]record
	end  Stamp // when it filled
}

// record is a scope's latest touch. seq is the latest heard from the log, and is void once tick is before a jump.
type record struct{ tick, seq uint64 }

// NewTable returns a table that knows no touch. logged says whether it will be told of a log.
func NewTable(logged bool) *Table {
	t := &Table{logged: logged, unheard: map[uint64]int{}}
	if !logged {
		t.position.Epoch = rand.Uint64() | 1
	}
	return t
}

// Head returns the latest tick.
func (t *Table) Head() uint64 { return t.head.Load() }

// ResetAt returns the tick before which only values that need no news are to be trusted.
func (t *Table) ResetAt() uint64 { return t.reset.Load() }

// Now returns the present moment.
func (t *Table) Now() Stamp {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return Stamp{t.head.Load(), t.position}
}

// Quiet reports, without a lock, that the scope was surely not touched after tick. The filter holds the latest tick
// of all the scopes that share a cell, so false only means that Touched has to be asked.
func (t *Table) Quiet(hash, tick uint64) bool { return t.filter[hash%filterSize].Load() <= tick }

// Touched reports whether the scope was touched after tick. When forgotten is true, it only may have been.
func (t *Table) Touched(hash, tick uint64) (touched, forgotten bool) {
	if t.Quiet(hash, tick) {
		return false, false
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	if t.find(hash).tick > tick {
		return true, false
	}
	return t.horizon > tick, t.horizon > tick
}

// Generation returns a number that changes whenever the scope is touched, and seldom otherwise.
func (t *Table) Generation(hash uint64) uint64 {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return max(t.find(hash).tick, t.horizon, t.reset.Load())
}

func (t *Table) find(hash uint64) record {
	for i := range t.pages {
		if r, ok := t.pages[i].last[hash]; ok {
			if r.tick < t.jumped {
				r.seq = 0
			}
			return r
		}
	}
	return record{}
}

// Touch records touches made by this process, and returns the position of the last. With a log, each stays
// unheard until it is passed to Heard.
func (t *Table) Touch(scopes []string) Position {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, scope := range scopes {
		hash := Hash(scope)
		if t.logged {
			t.unheard[hash]++
			t.record(hash, t.find(hash).seq)
		} else {
			t.position.Seq++
			t.record(hash, t.position.Seq)
		}
	}
	return t.position
}

func (t *Table) record(hash, seq uint64) {
	tick := t.head.Load() + 1
	switch hash {
	case everythingHash:
		t.horizon, t.logHorizon = tick, t.position.Seq
		for i := range t.filter {
			t.filter[i].Store(tick)
		}
	case resetHash:
		t.logHorizon = t.position.Seq
		t.reset.Store(tick)
	default:
		if len(t.pages[0].last) == pageSize {
			t.turnPage()
		}
		if t.pages[0].last == nil {
			t.pages[0].last = map[uint64]record{}
		}
		t.pages[0].last[hash] = record{tick, seq}
		t.filter[hash%filterSize].Store(tick)
	}
	t.head.Store(tick)
}

func (t *Table) turnPage() {
	forgotten := t.pages[pages-1].end
	t.horizon = max(t.horizon, forgotten.Tick)
	if forgotten.Position.Epoch == t.position.Epoch {
		t.knownAfter = max(t.knownAfter, forgotten.Position.Seq)
		t.logHorizon = max(t.logHorizon, t.knownAfter)
	}
	t.pages[0].end = Stamp{t.head.Load(), t.position}
	copy(t.pages[1:], t.pages[:])
	t.pages[0] = page{}
}
