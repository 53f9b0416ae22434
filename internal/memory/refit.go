package memory

import "sync"

// tables are the structures whose size follows the number of entries that fit. That number depends on the size of
// the values, which nobody knows in advance. Ristretto's sketch cannot be resized and its maps never shrink, so a
// Memory changes to new tables when the old ones no longer suit it.
type tables struct {
	entries                          int
	store                            *store
	history                          history
	probationGhosts, protectedGhosts ghosts
}

func newTables(entries int) *tables {
	return &tables{
		entries:         entries,
		store:           newStore(entries),
		history:         newHistory(entries),
		probationGhosts: make(ghosts, entries/16+1),
		protectedGhosts: make(ghosts, entries/16+1),
	}
}

// refitting is the state of that change. Tables are allocated and freed in the background, and the sweep moves the
// nodes a few at a time, so no write waits for any of it.
type refitting struct {
	sizedFor      int          // the entries that the tables suit
	peakProtected int          // the most nodes that Ristretto's maps have had to hold
	nextTables    chan *tables // not nil while new tables are being made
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
	next := make(chan *tables, 1)
	m.nextTables = next
	m.background.Go(func() { next <- newTables(entries) })
}

func (m *Memory) install(t *tables) {
	if old := m.protected.replace(t.store); old != nil {
		m.background.Go(old.close)
	}
	m.history, m.probationGhosts, m.protectedGhosts = t.history, t.probationGhosts, t.protectedGhosts
	m.sizedFor, m.peakProtected, m.nextTables = t.entries, 0, nil
}

func (m *Memory) closeTables() {
	if m.nextTables != nil {
		(<-m.nextTables).store.close()
	}
	m.protected.close()
	m.background.Wait()
	m.protected, m.history, m.probationGhosts, m.protectedGhosts = protected{}, history{}, nil, nil
}
