package touch

// Page is a run of touches from the log: Scopes[i] is at From.Seq+1+i.
type Page struct {
	From, Head Position
	Scopes     []string
}

// Hear applies a page that was read after the position asked, and returns how far the log is now known.
//
// Several goroutines read the log at once, so a page may repeat what is known or come from an epoch that has since
// ended. Only an answer to the present position can prove a gap or a new epoch; any other that does not fit is
// ignored.
func (t *Table) Hear(asked Position, p Page) Position {
	t.mu.Lock()
	defer t.mu.Unlock()
	if asked == t.position && p.From != asked {
		t.position = p.From
		t.record(resetHash, 0)
		t.jumped, t.knownAfter = t.head.Load(), p.From.Seq
	}
	if p.From.Epoch == t.position.Epoch && p.From.Seq <= t.position.Seq {
		for _, scope := range p.Scopes[min(t.position.Seq-p.From.Seq, uint64(len(p.Scopes))):] {
			t.position.Seq++
			t.record(Hash(scope), t.position.Seq)
		}
	}
	return t.position
}

// Heard ends the wait for touches that were given to Touch.
func (t *Table) Heard(scopes ...string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, scope := range scopes {
		hash := Hash(scope)
		if t.unheard[hash]--; t.unheard[hash] == 0 {
			delete(t.unheard, hash)
		}
	}
	if len(t.unheard) == 0 {
		t.unheard = map[uint64]int{} // gives back the memory of a large batch
	}
}

// Doubt makes Admit refuse everything until Everything is passed to Heard.
func (t *Table) Doubt() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.unheard[everythingHash]++
}

// Admit reports whether a value that another process loaded at the given position is still current, given the
// scopes that it depends on. If so, it is current as of the tick returned.
//
// A position in another epoch cannot be compared. With lenient, such a value passes unless one of its scopes is
// known to have been touched at all.
func (t *Table) Admit(at Position, lenient bool, hashes ...uint64) (tick uint64, ok bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	sameEpoch := at.Epoch == t.position.Epoch
	lenient = lenient && (!t.logged || t.horizon == 0) // or else its Delete may have been heard, and forgotten
	if t.unheard[everythingHash] > 0 || sameEpoch && at.Seq < t.logHorizon || !sameEpoch && !lenient {
		return 0, false
	}
	for _, hash := range hashes {
		r := t.find(hash)
		if t.unheard[hash] > 0 || sameEpoch && r.seq > at.Seq || !sameEpoch && r.tick > 0 {
			return 0, false
		}
	}
	return t.head.Load(), true
}

// Latest reports whether the touch at the given position is the last of its scope that is known. A later Reset or
// Everything does not count: it orders no writes, and the write that finds a new epoch is followed by its own Reset.
func (t *Table) Latest(hash uint64, at Position) bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return at.Epoch == t.position.Epoch && at.Seq >= t.knownAfter && t.find(hash).seq <= at.Seq
}
