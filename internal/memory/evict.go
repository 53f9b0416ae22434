package memory

// A write spares about this many nodes of probation at most, and leaves the rest to later writes. The slack lasts
// for enough writes to go through all of probation at this pace.
const sparesPerWrite = 256

// drainWindow moves the window's excess on. The bytes written by the running Put stay.
func (m *Memory) drainWindow(written int64) {
	m.widenWindow(written)
	for limit := m.windowLimit(written); m.window.bytes > limit; {
		m.refit()
		n := m.window.pop()
		m.update(n)
		switch {
		case m.promote(n):
		case m.probationOverflows(n):
			m.compete(n)
		default:
			m.probation.push(n)
		}
	}
}

// probationOverflows reports whether Ristretto has no room for n although probation has more than its share. That
// happens when nodes are small: see minWeight.
func (m *Memory) probationOverflows(n *Node) bool {
	surplus := m.window.bytes + m.probation.bytes - m.recent
	return surplus > m.minWindow && !m.probation.empty() && !m.protectedHasRoom(n)
}

// compete adds n to probation, which is then too large to be left to recency. Of n and the oldest node, the one that
// scores less is the next to be reviewed.
func (m *Memory) compete(n *Node) {
	oldest := m.probation.pop()
	m.update(oldest)
	winner, loser := oldest, n
	if m.score(n).clearlyAbove(m.score(oldest)) {
		winner, loser = n, oldest
	}
	m.probation.push(winner)
	m.probation.pushOldest(loser)
}

func (m *Memory) protectedHasRoom(n *Node) bool {
	return m.protected.weight+weightOf(n) <= m.protectedLimit()
}

// promote gives n to Ristretto if n has proved useful, and Ristretto has room for it.
func (m *Memory) promote(n *Node) bool {
	if m.score(n) < provenScore || !m.protectedHasRoom(n) {
		return false
	}
	m.offer(n)
	return true
}

func (m *Memory) offer(n *Node) {
	m.report(n)
	m.protected.offer(n, m.protectedLimit())
}

// full reports whether something has to be evicted, beyond what Ristretto is about to.
func (m *Memory) full() bool { return m.used()-m.protected.owed > m.maxBytes-m.slack }

// makeRoom evicts until the budget holds again, after a write. Its work grows with the size of that write, and not
// with the size of the memory.
func (m *Memory) makeRoom(written *Node) {
	m.protected.collect(m.departed)
	if m.used() <= m.maxBytes-m.slack && m.protected.stranded == 0 {
		return
	}
	for m.full() && m.superseded.bytes > m.maxSuperseded {
		m.dropSuperseded(true)
	}
	size := int(min(float64(written.Cost)/m.meanCost, 1024)) + 1 // in nodes
	m.sweep(size)
	for spares := sparesPerWrite + 8*size; spares > 0 && m.full() && !m.probation.empty(); {
		if spared := m.review(m.probation.pop()); spared {
			spares--
		}
	}
	if m.used() > m.maxBytes {
		m.settle()
		m.enforceBudget()
	}
}

// review decides on the oldest node of probation, and reports whether it was spared without making any room.
func (m *Memory) review(n *Node) (spared bool) {
	read := m.update(n)
	switch {
	case m.promote(n):
		return true
	case read:
		m.report(n)
		m.probation.push(n)
		return true
	case m.score(n).clearlyAbove(m.victimScore):
		// Ristretto admits on a tie, and its sketch lends a cold key the count of any hot one that shares its
		// counter. So it is offered only what is clearly better than its likely victim.
		m.offer(n)
	default:
		m.probationGhosts.add(n.Hash)
		m.evict(n)
	}
	return false
}

// departed takes a node that Ristretto has rejected or evicted.
func (m *Memory) departed(n *Node) {
	m.update(n)
	switch {
	case m.used()+int64(n.Cost) <= m.maxBytes-2*m.slack:
		// Ristretto decided before room was made by other means.
		m.probation.push(n)
	case n.retried:
		// Ristretto prefers nodes that were popular earlier, so recency would have served better.
		m.probationGhosts.add(n.Hash)
		m.evict(n)
	case m.score(n).clearlyAbove(m.victimScore):
		// Ristretto learns of uses late, and loses some when the processors are busy. So n gets one more try.
		n.retried = true
		n.reported = 0
		m.report(n)
		m.probation.push(n)
	default:
		m.protectedGhosts.add(n.Hash)
		m.evict(n)
	}
}

// settle waits for Ristretto's decisions, and applies them.
func (m *Memory) settle() {
	m.protected.wait()
	m.protected.collect(m.departed)
}

// enforceBudget evicts without second chances. It is needed when the slack is used up: by a large write, or because
// the window or the charges have grown while Ristretto had nothing to admit.
func (m *Memory) enforceBudget() {
	for m.used() > m.maxBytes {
		switch {
		case !m.probation.empty():
			n := m.probation.pop()
			m.probationGhosts.add(n.Hash)
			m.evict(n)
		case m.protected.count > 0:
			n := m.sampleVictim()
			m.detach(n)
			m.evict(n)
		case !m.superseded.empty():
			m.dropSuperseded(true)
		default:
			return // the window and the charges take it all
		}
	}
}

// evict lets go of a current node that is in no region any more.
func (m *Memory) evict(n *Node) { m.drop(n, true) }

// drop is evict for a node that may leave while there is room. That is an eviction only if it makes room.
func (m *Memory) drop(n *Node, makesRoom bool) {
	m.update(n)
	m.history.keep(n, m.score(n))
	m.age()
	m.current.remove(n)
	m.hooks.OnExit(n, makesRoom)
}

// dropSuperseded lets go of the oldest superseded node. That is an eviction only if it makes room.
func (m *Memory) dropSuperseded(makesRoom bool) {
	n := m.superseded.pop()
	m.previous.remove(n)
	m.hooks.OnExit(n, makesRoom)
}
