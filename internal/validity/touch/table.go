// Package touch remembers when each scope was last touched.
//
// Time here is a tick: a counter of the touches that this process has made or read from the log. A value carries the
// tick at which its load began, and is outdated once a scope that it depends on has a later one. Values from a remote
// carry a position in the shared log instead. No clocks are compared.
//
// A Table has one lock, which comes after every other lock of a store. It is held for a few hundred touches at most.
package touch

import (
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gencache/gencache/internal/api"
)

// Position is a place in the shared log. Without a log, it is a tick in an epoch of this table's own.
type Position = api.Position

// Stamp is a moment, as this process and as the log count it.
type Stamp struct {
	Tick     uint64
	Position Position
}

const (
	filterSize = 1 << 13

	// perLock is how many scopes are handled before the lock is released to let readers in.
	perLock = 256
)

// Table is safe for concurrent use.
type Table struct {
	head       atomic.Uint64 // the latest tick; stored last, so that whoever sees a tick sees its effects
	reset      atomic.Uint64 // the tick at which touches were last found to be lost
	everything atomic.Uint64 // the tick at which Everything was last touched
	filter     [filterSize]atomic.Uint64
	logged     bool
	onDelete   func(identity uint64)

	mu         sync.RWMutex      // guards all below, and writes to the atomic fields
	pages      [pages]page       // the newest first
	cleared    map[uint64]uint64 // the tick of each cache's last Clear, which is never forgotten
	horizon    uint64            // touches up to this tick may be forgotten
	position   Position          // how far the log has been applied
	jumped     uint64            // the tick at which position last crossed a gap, or entered an epoch
	knownAfter uint64            // touches up to this Seq of the epoch may be forgotten or missed
	logHorizon uint64            // values from before this Seq cannot be validated: knownAfter, or a later Reset or Everything
	pending    map[uint64]int    // touches whose position in the log is not known yet, and counts as later than any

	unnumbered map[string]unnumbered // the changes that checks have shown without a position, by their IDs
	incomplete bool                  // the last check could not show them all
}

// NewTable returns a table that knows no touch. logged says whether it will be told of a log.
//
// onDelete is called for each touch of an IdentityScope, with the table locked. It lets the store mark the entry, so
// that forgetting the touch does not bring the entry back.
func NewTable(logged bool, onDelete func(identity uint64)) *Table {
	t := &Table{
		logged:     logged,
		onDelete:   onDelete,
		cleared:    map[uint64]uint64{},
		pending:    map[uint64]int{},
		unnumbered: map[string]unnumbered{},
	}
	if !logged {
		t.position.Epoch = rand.Uint64() | 1
	}
	return t
}

// Head returns the latest tick.
func (t *Table) Head() uint64 { return t.head.Load() }

// ResetAt returns the tick at which the log was last found to have lost touches.
func (t *Table) ResetAt() uint64 { return t.reset.Load() }

// EverythingAt returns the tick at which Everything was last touched.
func (t *Table) EverythingAt() uint64 { return t.everything.Load() }

// Now returns the present moment.
func (t *Table) Now() Stamp {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return Stamp{t.head.Load(), t.position}
}

// Untouched reports, without a lock, that the scope was surely not touched after tick. The filter holds the latest
// tick of all the scopes that share a cell, so false only means that LastTouch has to be asked.
func (t *Table) Untouched(hash, tick uint64) bool { return t.filter[hash%filterSize].Load() <= tick }

// LastTouch returns the tick of the scope's last touch if that came after the given tick, and otherwise 0. When
// forgotten is true, the scope only may have been touched, at the tick returned or before.
func (t *Table) LastTouch(hash, after uint64) (tick uint64, forgotten bool) {
	return t.LastTouchOf(hash, 0, after)
}

// LastTouchOf is LastTouch for the touches that concern one of the given columns.
func (t *Table) LastTouchOf(hash uint64, columns Columns, after uint64) (tick uint64, forgotten bool) {
	if t.Untouched(hash, after) {
		return 0, false
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	known := max(t.find(hash, columns).tick, t.cleared[hash])
	possible := min(t.horizon, t.filter[hash%filterSize].Load())
	switch {
	case known > after:
		return max(known, possible), false
	case possible > after:
		return possible, true
	}
	return 0, false
}

// Generation returns a number that changes whenever the scope is touched, and seldom otherwise.
func (t *Table) Generation(hash uint64) uint64 {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return max(t.find(hash, 0).tick, t.horizon, t.reset.Load())
}

// Touch records touches made by this process. With a log, each is pending until it is passed to Settle. Without one,
// Touch returns their positions.
func (t *Table) Touch(scopes []string) (positions []Position) {
	if !t.logged {
		positions = make([]Position, 0, len(scopes))
	}
	for chunk := range slices.Chunk(scopes, perLock) {
		t.mu.Lock()
		for _, name := range chunk {
			scope := NewScope(name)
			if t.logged {
				t.pending[scope.Hash]++
				t.record(scope, 0)
			} else {
				t.position.Seq++
				t.record(scope, t.position.Seq)
				positions = append(positions, t.position)
			}
		}
		t.mu.Unlock()
	}
	return positions
}

// Outdate records touches that concern only this process, and never go to the log.
func (t *Table) Outdate(scopes []string) {
	t.Touch(scopes)
	if t.logged {
		t.Settle(scopes...)
	}
}

// record gives a touch the next tick. seq is its position in the log, or 0 if it has none yet.
func (t *Table) record(scope Scope, seq uint64) {
	tick := t.head.Load() + 1
	switch scope.Name {
	case Everything:
		t.horizon = tick
		t.logHorizon = t.position.Seq
		t.everything.Store(tick)
		for i := range t.filter {
			t.filter[i].Store(tick)
		}
	case Reset:
		t.logHorizon = t.position.Seq
		t.reset.Store(tick)
	default:
		t.remember(scope, record{tick, seq})
		t.filter[scope.Hash%filterSize].Store(tick)
		if strings.HasPrefix(scope.Name, cachePrefix) {
			t.cleared[scope.Hash] = tick
		} else if IsIdentityScope(scope.Name) {
			t.onDelete(scope.Hash)
		}
	}
	t.head.Store(tick)
}
