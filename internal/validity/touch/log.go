package touch

import (
	"slices"

	"github.com/gencache/gencache/internal/api"
)

// Page is a run of touches from the log: Scopes[i] is at From.Seq+1+i.
type Page = api.Page

// Apply records a page that was read after the position asked, and returns how far the log is now known.
//
// Several goroutines read the log at once, so a page may repeat what is known or come from an epoch that has since
// ended. Only an answer to the present position can prove a gap or a new epoch. Any other that does not fit is
// ignored.
func (t *Table) Apply(asked Position, p Page) Position {
	t.mu.Lock()
	defer t.mu.Unlock()
	if asked == t.position && p.From != asked {
		t.jumpTo(p.From)
	}
	for applied := 1; t.within(&p); applied++ {
		next := p.Scopes[t.position.Seq-p.From.Seq]
		t.position.Seq++
		t.record(NewScope(string(next)), t.position.Seq)
		if applied%perLock == 0 {
			t.mu.Unlock()
			t.mu.Lock() // the gap lets waiting readers in
		}
	}
	return t.position
}

// jumpTo moves the table across a gap in the log, or into another epoch.
func (t *Table) jumpTo(p Position) {
	t.position = p
	t.dropUnnumbered()
	t.record(NewScope(Reset), 0)
	t.jumped = t.head.Load()
	t.knownAfter = p.Seq
}

// within reports whether p holds the touch that follows the table's position.
func (t *Table) within(p *Page) bool {
	return p.From.Epoch == t.position.Epoch && p.From.Seq <= t.position.Seq &&
		t.position.Seq-p.From.Seq < uint64(len(p.Scopes))
}

// Settle ends the pending state of touches that were given to Touch.
func (t *Table) Settle(scopes ...string) {
	for chunk := range slices.Chunk(scopes, perLock) {
		t.mu.Lock()
		for _, scope := range chunk {
			t.settle(Hash(scope))
		}
		if len(t.pending) == 0 && len(scopes) > 1 {
			t.pending = map[uint64]int{} // gives back the memory of a large batch
		}
		t.mu.Unlock()
	}
}

func (t *Table) settle(hash uint64) {
	t.pending[hash]--
	if t.pending[hash] == 0 {
		delete(t.pending, hash)
	}
}

// PendEverything makes Covers refuse every position until Everything is passed to Settle.
func (t *Table) PendEverything() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.pending[everythingHash]++
}

// Covers reports whether data from the given position in the log includes every touch of scopes that this process
// knows of. If not, it returns the index of a scope that was touched later, or -1 if the table cannot tell.
//
// A position in another epoch cannot be compared. With lenient, it passes unless one of the scopes is known to have
// been touched at all.
func (t *Table) Covers(at Position, lenient bool, scopes []Scope) (touched int, ok bool) {
	for start := 0; start == 0 || start < len(scopes); start += perLock {
		if i, ok := t.covers(at, lenient, scopes[start:min(start+perLock, len(scopes))]); !ok && i < 0 {
			return -1, false
		} else if !ok {
			return start + i, false
		}
	}
	return 0, true
}

func (t *Table) covers(at Position, lenient bool, scopes []Scope) (touched int, ok bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	sameEpoch := at.Epoch == t.position.Epoch
	// Once the table has forgotten touches from a log, a Delete of this value may be among them.
	lenient = lenient && (!t.logged || t.horizon == 0)
	switch {
	case t.incomplete, t.pending[everythingHash] > 0, t.pending[resetHash] > 0:
		return -1, false
	case sameEpoch && at.Seq < t.logHorizon, !sameEpoch && !lenient:
		return -1, false
	}
	for i, scope := range scopes {
		last := t.find(scope.Hash, scope.Columns)
		later := last.seq > at.Seq
		if !sameEpoch {
			later = last.tick > 0
		}
		if later || t.pending[scope.Hash] > 0 {
			return i, false
		}
	}
	return 0, true
}

// Latest reports whether the touch at the given position is the last of its scope that is known. A later Reset or
// Everything does not count: it orders no writes, and the write that finds a new epoch is followed by its own Reset.
func (t *Table) Latest(hash uint64, at Position) bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return at.Epoch == t.position.Epoch && at.Seq >= t.knownAfter && t.findWhole(hash).seq <= at.Seq
}
