// Package memory keeps nodes within a budget of bytes. It knows nothing of keys, loads or generations.
//
// A new node enters a window, and is offered to Ristretto when it leaves it. The window is what makes a write
// readable at once, and it grows when recency predicts reads better than frequency. An identity has one slot: a
// new version takes it, with the frequency that the slot has earned, and the old version waits out a short queue.
// A lock-free index over the window and Ristretto serves the reads.
package memory

import (
	"math/rand/v2"
	"sync"
)

// Overhead is the heap that a node costs beyond itself, in Ristretto's maps and sketch and in the index.
const Overhead = 192

// Memory is safe for concurrent use.
type Memory struct {
	current  index // the newest node of each Hash
	previous index // the nodes in displaced
	_        [64]byte

	mu        sync.Mutex // guards all below, and writes to the indexes
	closed    bool
	onExit    func(n *Node, evicted bool)
	window    queue
	displaced queue
	main      region
	sizing
}

// New returns a Memory of maxBytes. onExit is told of each node that leaves, under a lock that it must not re-enter.
func New(maxBytes int64, onExit func(n *Node, evicted bool)) *Memory {
	m := &Memory{onExit: onExit, sizing: newSizing(maxBytes)}
	m.previous.byVersion = true
	m.empty()
	m.fit(int(min(maxBytes/2048, 1<<14))) // a guess, corrected when the window first fills
	return m
}

func (m *Memory) empty() {
	m.current.reset()
	m.previous.reset()
	m.window.reset()
	m.displaced.reset()
}

// Limit is the most that one node may cost. The last Limit bytes that were put are always there.
func (m *Memory) Limit() int64 { return min(m.minWindow, MaxCost) }

// Current returns the newest node of hash, or nil.
func (m *Memory) Current(hash uint64) *Node { return m.current.find(hash, nil) }

// Displaced returns the node of hash and version if another version has taken its slot, or nil.
func (m *Memory) Displaced(hash uint64, version [2]uint64) *Node {
	return m.previous.find(hash, &version)
}

// Guess sets nodes[i] to what is most likely Current(hashes[i]), without looking at any node. Its loads do not
// depend on each other, so the processor overlaps their cache misses.
func (m *Memory) Guess(hashes []uint64, nodes []*Node) {
	t := m.current.table.Load()
	for i, hash := range hashes {
		home, tag := t.locate(hash)
		b := &t.buckets[home]
		nodes[i] = nil
		if found := matches(b.meta.Load(), tag); found != 0 {
			nodes[i] = b.first(found)
		}
	}
}

// A call into Ristretto costs more than the rest of a hit. Its counters stop at 15, so it is told of a node's first
// hits and then of a sample.
const (
	eagerHits  = 4
	sampleHits = 16
)

// Hit records that n was read.
func (m *Memory) Hit(n *Node) {
	if n.hits.Load() < eagerHits {
		n.hits.Add(1)
	} else if rand.Uint32()%sampleHits != 0 {
		return
	}
	m.main.count(n.Hash)
}

// Put adds nodes, each of at most Limit bytes, in order.
func (m *Memory) Put(nodes ...*Node) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var kept int64 // what this call displaced stays readable, even if it is more than the queue's share
	for _, n := range nodes {
		if m.closed {
			m.onExit(n, false)
			continue
		}
		kept = min(kept+m.insert(n), m.minWindow)
		for m.displaced.bytes > max(m.maxDisplaced, kept) {
			m.removeDisplaced(m.displaced.oldest(), true)
		}
		m.settle()
	}
}

// insert gives n its slot, and returns the bytes that it displaced.
func (m *Memory) insert(n *Node) (displaced int64) {
	m.main.count(n.Hash)
	m.window.push(n)
	switch old := m.Current(n.Hash); {
	case old == nil:
		m.adapt(n)
		m.current.add(n)
	case old.Version == n.Version:
		m.detach(old)
		m.current.replace(old, n)
		m.onExit(old, false)
	default:
		m.detach(old)
		m.displaced.push(old)
		m.previous.add(old) // first, so that a reader finds old in one index or the other
		m.current.replace(old, n)
		displaced = int64(old.Cost)
	}
	if twin := m.Displaced(n.Hash, n.Version); twin != nil {
		m.removeDisplaced(twin, false)
	}
	return displaced
}

// detach takes a current node out of its region.
func (m *Memory) detach(n *Node) {
	if n.next != nil {
		m.window.remove(n)
	} else {
		m.main.remove(n)
	}
}

func (m *Memory) removeDisplaced(n *Node, evicted bool) {
	m.displaced.remove(n)
	m.previous.remove(n)
	m.onExit(n, evicted)
}

// Remove takes n out, if it is still there.
func (m *Memory) Remove(n *Node) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch n {
	case m.Current(n.Hash):
		m.detach(n)
		m.current.remove(n)
		m.onExit(n, false)
	case m.Displaced(n.Hash, n.Version):
		m.removeDisplaced(n, false)
	}
}

// Bytes returns the cost of all nodes, once Ristretto has decided on those it was offered.
func (m *Memory) Bytes() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.collect()
	return m.used()
}

func (m *Memory) used() int64 { return m.window.bytes + m.main.bytes + m.displaced.bytes }

// Close drops every node and stops Ristretto. Afterwards reads find nothing and Put keeps nothing.
func (m *Memory) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed = true
	for _, x := range []*index{&m.current, &m.previous} {
		for n := range x.all() {
			m.onExit(n, false)
		}
	}
	m.empty()
	m.main.swap(nil)
}
