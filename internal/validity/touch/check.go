package touch

import "slices"

// A Change is the touches of one committed write. A database's log gives it one position.
type Change struct {
	// ID is the same before and after the change is numbered. It may be empty if the change is never shown unnumbered.
	ID     string
	Scopes []Scope
}

// A Check is what one look at a database's log has found: every change that was committed before it began.
type Check struct {
	From, Head Position
	// Numbered[i] is at From.Seq+1+i. If they end before Head, the fields below mean nothing.
	Numbered []Change
	// Unnumbered has the changes that have no position yet. Those that an earlier check showed may be left out.
	Unnumbered []Change
	// Incomplete says that there were too many of those to read.
	Incomplete bool
	// Cursor is handed to the next check, so that it can leave out what this one has shown.
	Cursor string
	// SchemaMoved says that the definitions have changed since the last check. It only explains a loss of touches.
	SchemaMoved bool
}

// unnumbered is a change that has been recorded, and whose scopes are pending until it has a position.
type unnumbered struct {
	tick   uint64
	scopes []Scope
}

// maxUnnumbered bounds the memory for such changes while nobody numbers them.
const maxUnnumbered = 20_000

// ApplyCheck records what a check has found, and returns how far the log is now known. complete says that the table
// knows every unnumbered change too, so that the check's cursor may be used. Calls must not overlap, and each check must
// have been made from the position that the last call returned.
func (t *Table) ApplyCheck(c *Check) (at Position, complete bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if c.SchemaMoved && (c.Incomplete || c.From != t.position) {
		t.record(NewScope(trackedPrefix), 0)
	}
	if c.From != t.position {
		t.jumpTo(c.From)
	}
	for i, change := range c.Numbered {
		t.position.Seq++
		t.applyNumbered(change)
		t.yieldAfter(i)
	}
	if t.position != c.Head {
		return t.position, false
	}
	if c.Incomplete || len(t.unnumbered) > maxUnnumbered {
		// Anything may have changed, and no position includes those changes yet.
		t.dropUnnumbered()
		t.record(NewScope(Reset), 0)
		t.incomplete = true
		return t.position, false
	}
	for i, change := range c.Unnumbered {
		t.applyUnnumbered(change)
		t.yieldAfter(i)
	}
	t.incomplete = false
	return t.position, true
}

// yieldAfter lets waiting readers in now and then, while the changes of a check are applied. A change has a few scopes.
func (t *Table) yieldAfter(i int) {
	if (i+1)%(perLock/8) == 0 {
		t.mu.Unlock()
		t.mu.Lock()
	}
}

// applyNumbered records the change at the table's position.
func (t *Table) applyNumbered(change Change) {
	known, seen := t.unnumbered[change.ID]
	isLoss := slices.ContainsFunc(change.Scopes, standsForLostTouches)
	if isLoss {
		t.dropUnnumbered()
	}
	if !seen || isLoss {
		for _, scope := range change.Scopes {
			t.record(scope, t.position.Seq)
		}
		return
	}
	// It keeps its tick, or it would outdate the values that were loaded since it was first seen.
	delete(t.unnumbered, change.ID)
	for _, scope := range known.scopes {
		t.remember(scope, record{tick: known.tick, seq: t.position.Seq})
		t.settle(scope.Hash)
	}
}

func standsForLostTouches(s Scope) bool { return s.Hash == resetHash || s.Hash == everythingHash }

func (t *Table) applyUnnumbered(change Change) {
	if _, seen := t.unnumbered[change.ID]; seen {
		return
	}
	for _, scope := range change.Scopes {
		t.record(scope, 0)
		t.pending[scope.Hash]++
	}
	t.unnumbered[change.ID] = unnumbered{t.head.Load(), change.Scopes}
}

// dropUnnumbered forgets the unnumbered changes, when the log has said that touches were lost. Those may never get a
// position. They were committed before the log said so, so every value from a later position includes them.
func (t *Table) dropUnnumbered() {
	for _, change := range t.unnumbered {
		for _, scope := range change.scopes {
			t.settle(scope.Hash)
		}
	}
	t.unnumbered = map[string]unnumbered{}
}

// Unnumbered returns how many changes are known to wait for a position.
func (t *Table) Unnumbered() int {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if t.incomplete {
		return maxUnnumbered
	}
	return len(t.unnumbered)
}

// UnnumberedAt reports whether a change that was known at the given tick still waits for a position.
func (t *Table) UnnumberedAt(tick uint64) bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, change := range t.unnumbered {
		if change.tick <= tick {
			return true
		}
	}
	return false
}
