package memory

import "math/bits"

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

func (c historyCell) fingerprint() uint8 { return uint8(c >> 8) }
func (c historyCell) load() loadClass    { return loadClass(c >> 4 & 15) }
func (c historyCell) score() uint8       { return uint8(c & 15) }

func (h *history) cell(hash uint64) *historyCell {
	i, _ := bits.Mul64(hash, uint64(len(h.cells)))
	return &h.cells[i]
}

// keep remembers n and its score, unless its cell holds an identity with a higher one.
func (h *history) keep(n *Node, s score) {
	if cell := h.cell(n.Hash); cell.score() <= s.rounded() {
		*cell = historyCell(n.Hash)<<8 | historyCell(n.lastLoad)<<4 | historyCell(s.rounded())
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
	*cell = *cell&^15 | *cell&15/2
	if h.hand++; h.hand == len(h.cells) {
		h.hand = 0
	}
	return h.hand == 0
}
