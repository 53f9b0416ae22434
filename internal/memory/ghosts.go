package memory

import "math/bits"

// ghosts remembers, roughly, the last len(ghosts) hashes that were added.
type ghosts []uint32

func (g ghosts) slot(hash uint64) *uint32 {
	i, _ := bits.Mul64(hash, uint64(len(g)))
	return &g[i]
}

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
