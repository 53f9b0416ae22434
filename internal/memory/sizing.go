package memory

import "sync"

// sizing divides the budget between the regions.
type sizing struct {
	maxBytes      int64
	slack         int64 // eviction starts this far below maxBytes, so that a write seldom has to wait for it
	maxSuperseded int64
	minWindow     int64
	maxWindow     int64

	// recent is the share of the window and probation together. It grows when recency predicts reads better than
	// frequency does. Probation also takes whatever the protected region leaves unused.
	recent int64

	refitting
}

func newSizing(maxBytes int64) sizing {
	return sizing{
		maxBytes:      maxBytes,
		slack:         maxBytes / 256,
		maxSuperseded: maxBytes / 128,
		minWindow:     maxBytes / 16,
		maxWindow:     maxBytes / 8,
		recent:        maxBytes / 8,
	}
}

// widenWindow restores the window's full size during a Put that has written many bytes, so that the writes of other
// goroutines do not push them out before the caller can read them.
func (m *Memory) widenWindow(written int64) {
	if written > m.minWindow/4 {
		m.recent = max(m.recent, m.maxWindow)
	}
}

// windowLimit returns the window's size, during a Put that has written so many bytes.
func (m *Memory) windowLimit(written int64) int64 {
	return max(m.lessCharges(min(m.recent, m.maxWindow)), min(written, m.maxWindow))
}

func (m *Memory) protectedLimit() int64 {
	return m.lessCharges(m.maxBytes-m.slack-m.recent) - m.superseded.bytes
}

// lessCharges returns what is left of a region's share once it has borne its part of the charges.
func (m *Memory) lessCharges(share int64) int64 {
	return share - int64(float64(share)/float64(m.maxBytes)*float64(m.charged.Load()))
}

// adapt moves the border towards the region that would have kept n, whose identity was absent.
func (m *Memory) adapt(n *Node) {
	var nodes float64
	switch {
	case m.probationGhosts.take(n.Hash):
		nodes = 6
		if m.useScore(n) >= 4 {
			// Probation treats all nodes alike. Only the protected region can favour small ones, or slow loads.
			nodes = -6
		}
	case m.protectedGhosts.take(n.Hash):
		nodes = -6
	case n.uses > 0 && m.recent <= m.maxWindow:
		// The identity came back long after the window let go of it, as in a loop. Only frequency can keep it.
		nodes = -1.0 / 8
	default:
		return
	}
	// The step follows what the lost hit was worth, so a large value does not move the border by its own size.
	step := int64(nodes * m.meanCost * float64(m.useScore(n)))
	m.recent = min(max(m.recent+step, m.minWindow), m.maxBytes-m.minWindow)
}

// tables are the structures whose size follows the number of entries that fit. That number depends on the size of
// the values, which nobody knows in advance. Ristretto's sketch cannot be resized and its maps never shrink, so a
// Memory changes to new tables when the old ones no longer suit it.
type tables struct {
	sizedFor        int // the entries that they suit
	history         history
	probationGhosts ghosts // would have stayed if recent were larger
	protectedGhosts ghosts // would have stayed if it were smaller
}

// replacement is new tables, with a Ristretto of the same size.
type replacement struct {
	tables tables
	store  *store
}

func newReplacement(entries int) replacement {
	return replacement{store: newStore(entries), tables: tables{
		sizedFor: entries, history: newHistory(entries),
		probationGhosts: make(ghosts, entries/16+1), protectedGhosts: make(ghosts, entries/16+1),
	}}
}

// refitting is the state of a change of tables. Tables are allocated and freed in the background, and the
// sweep moves the nodes a few at a time, so no write waits for any of it.
type refitting struct {
	peakProtected int              // the most nodes that Ristretto's maps have had to hold
	nextTables    chan replacement // not nil while new tables are being made
	background    sync.WaitGroup
}

// refit starts or completes a change of tables, if one is due.
func (m *Memory) refit() {
	m.peakProtected = max(m.peakProtected, m.protected.count)
	if m.nextTables != nil {
		if len(m.nextTables) > 0 {
			m.settle()
			m.install(<-m.nextTables)
		}
		return
	}
	if m.protected.stranded > 0 {
		return
	}
	entries := int(float64(m.maxBytes) / float64(m.currentBytes()) * float64(m.current.count))
	sketchSuits := entries <= 2*m.sizedFor && 2*entries >= m.sizedFor
	mapsSuit := m.peakProtected <= entries+entries/3
	if sketchSuits && mapsSuit {
		return
	}
	next := make(chan replacement, 1)
	m.nextTables = next
	m.background.Go(func() { next <- newReplacement(entries) })
}

func (m *Memory) install(t replacement) {
	if old := m.protected.replace(t.store); old != nil {
		m.background.Go(old.close)
	}
	m.tables = t.tables
	m.peakProtected = 0
	m.nextTables = nil
}

func (m *Memory) closeTables() {
	if m.nextTables != nil {
		(<-m.nextTables).store.close()
	}
	m.protected.close()
	m.background.Wait()
	m.protected = protected{}
	m.tables = tables{}
}
