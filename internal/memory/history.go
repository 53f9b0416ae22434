package memory

// history remembers the scores and load times of identities that have left, so that one that keeps coming back earns
// a place. It is lossy: identities compete for its cells.
type history struct {
	cells []historyCell
	hand  int // the next cell to halve
}

// historyCell has a fingerprint in its top byte, then four bits of load class, then four bits of score.
type historyCell uint16

const historyCellsPerEntry = 8

func newHistory(entries int) history {
	return history{cells: make([]historyCell, historyCellsPerEntry*entries+1)}
}

func newHistoryCell(fingerprint uint8, load loadClass, score uint8) historyCell {
	return historyCell(fingerprint)<<8 | historyCell(load)<<4 | historyCell(score)
}

func (c historyCell) fingerprint() uint8 { return uint8(c >> 8) }
func (c historyCell) load() loadClass    { return loadClass(c >> 4 & 15) }
func (c historyCell) score() uint8       { return uint8(c & 15) }

func (h *history) cell(hash uint64) *historyCell { return &h.cells[scale(hash, len(h.cells))] }

// keep remembers n and its score, unless its cell holds an identity with a higher one.
func (h *history) keep(n *Node, s score) {
	if cell := h.cell(n.Hash); cell.score() <= s.rounded() {
		*cell = newHistoryCell(uint8(n.Hash), n.lastLoad, s.rounded())
	}
}

// take returns what is remembered of hash, or zeros, and forgets it.
func (h *history) take(hash uint64) (score, loadClass) {
	cell := h.cell(hash)
	kept := *cell
	if kept.fingerprint() != uint8(hash) {
		return 0, 0
	}
	*cell = 0
	return score(kept.score()), kept.load()
}

// halveNext halves the score in one cell, and reports whether that was the last cell.
func (h *history) halveNext() (wrapped bool) {
	cell := &h.cells[h.hand]
	*cell = newHistoryCell(cell.fingerprint(), cell.load(), cell.score()/2)
	h.hand++
	if h.hand == len(h.cells) {
		h.hand = 0
	}
	return h.hand == 0
}

// ghosts remembers, roughly, the last len(ghosts) hashes that were added. A slot has the low half of a hash, made odd
// so that 0 means an empty one.
type ghosts []uint32

func (g ghosts) slot(hash uint64) *uint32 { return &g[scale(hash, len(g))] }

func (g ghosts) add(hash uint64) { *g.slot(hash) = uint32(hash) | 1 }

// take reports whether hash is remembered, and forgets it.
func (g ghosts) take(hash uint64) bool {
	slot := g.slot(hash)
	if *slot != uint32(hash)|1 {
		return false
	}
	*slot = 0
	return true
}
