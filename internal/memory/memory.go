// Package memory keeps entries in memory within a budget of bytes. It knows nothing of keys, loads or remotes.
//
// The policy is a variant of W-TinyLFU, and the regions have that paper's names:
//
//   - The window is a queue of the latest writes. Nothing in it is evicted, so a write can be read at once.
//   - Probation is a queue of nodes that have left the window. They stay while there is room, or while they are read.
//   - The protected region is a Ristretto cache. It is offered the nodes that prove useful, and decides which it
//     admits and which it evicts.
//
// An identity has one slot. A new version takes the slot with the score that the identity has earned, and the
// superseded version stays readable in a short queue of its own.
//
// Reads go through a lock-free index and only count themselves in the node. Writes do the upkeep, each a small share:
// once memory is full they sweep the index, to remove obsolete nodes and to pass the counts on to Ristretto.
//
// Lock order: the caller's locks, Memory.mu, Ristretto's locks, then departures.mu. The hooks run under Memory.mu.
package memory

import (
	"sync"
	"sync/atomic"
)

// Overhead is what to charge for a node beyond its own size. It pays for the index, the history and Ristretto's maps.
const Overhead = 128

// Hooks connect a Memory to the entries around its nodes. They run under its lock, and may call only Charge.
type Hooks struct {
	// OnExit is told of each node that leaves before Close. Evicted is true only if it left to make room.
	OnExit func(n *Node, evicted bool)
	// Obsolete is given at most 64 current nodes, and sets bit i if nodes[i] can never be served again. Such nodes are
	// evicted first.
	Obsolete func(nodes []*Node) (bits uint64)
}

// Memory is safe for concurrent use.
type Memory struct {
	current  index        // the newest node of each Hash
	previous index        // the superseded nodes
	charged  atomic.Int64 // bytes that belong to no single node

	mu         sync.Mutex // guards all below, and writes to the indexes
	closed     bool
	hooks      Hooks
	window     queue
	probation  queue
	superseded queue
	protected  protected
	tables
	sizing
	scoring
	sweeper
}

// New returns a Memory of maxBytes.
func New(maxBytes int64, hooks Hooks) *Memory {
	m := &Memory{hooks: hooks, sizing: newSizing(maxBytes)}
	m.sinceObsolete = obsoleteGap
	m.current.init(maxBytes, false)
	m.previous.init(maxBytes/8, true)
	m.resetQueues()
	m.install(newReplacement(int(min(maxBytes/2048, 1<<12)))) // a guess, corrected when the window first fills
	return m
}

func (m *Memory) resetQueues() {
	m.window.reset(inWindow)
	m.probation.reset(inProbation)
	m.superseded.reset(inSuperseded)
}

// Limit is the most that one node may cost. The nodes of one Put are all there afterwards if they cost no more.
func (m *Memory) Limit() int64 { return min(m.maxWindow, MaxCost) }

// Current returns the newest node of hash, or nil.
func (m *Memory) Current(hash uint64) *Node {
	return m.current.find(m.current.address(hash), hash, nil)
}

// Superseded returns the node of hash and version if another version has taken its slot, or nil.
func (m *Memory) Superseded(hash uint64, version [2]uint64) *Node {
	return m.previous.find(m.previous.address(hashWithVersion(hash, version)), hash, &version)
}

// Guess sets nodes[i] to what is most likely Current(hashes[i]), without looking at any node. Its loads do not
// depend on each other, so the processor overlaps their cache misses.
func (m *Memory) Guess(hashes []uint64, nodes []*Node) {
	for i, hash := range hashes {
		nodes[i] = m.current.guess(m.current.address(hash))
	}
}

// Put adds nodes, each of at most Limit bytes, in order.
func (m *Memory) Put(nodes ...*Node) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return
	}
	var written, superseded int64
	for _, n := range nodes {
		written += int64(n.Cost)
		superseded += m.insert(n)
		// While there is room, the versions that this call superseded stay, even beyond the queue's share.
		for m.superseded.bytes > max(m.maxSuperseded, min(superseded, m.maxWindow)) {
			m.dropSuperseded(false)
		}
		m.drainWindow(written)
		m.makeRoom(n)
	}
}

// insert gives n its slot, and returns the bytes that it superseded.
func (m *Memory) insert(n *Node) (superseded int64) {
	old := m.Current(n.Hash)
	m.countWrite(n, old)
	m.window.push(n)
	switch {
	case old == nil:
		m.current.add(n)
	case old.Version == n.Version:
		m.detach(old)
		m.current.replace(old, n)
		m.hooks.OnExit(old, false)
	default:
		m.detach(old)
		m.superseded.push(old)
		m.previous.add(old) // first, so that a reader finds old in one index or the other
		m.current.replace(old, n)
		superseded = int64(old.Cost)
	}
	if twin := m.Superseded(n.Hash, n.Version); twin != nil {
		m.remove(twin)
	}
	return superseded
}

// Remove takes n out, if it is still there.
func (m *Memory) Remove(n *Node) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.closed && n.region != nowhere {
		m.remove(n)
	}
}

func (m *Memory) remove(n *Node) {
	if n.region == inSuperseded {
		m.previous.remove(n)
	} else {
		m.current.remove(n)
	}
	m.detach(n)
	m.hooks.OnExit(n, false)
}

// detach takes n out of its region.
func (m *Memory) detach(n *Node) {
	switch n.region {
	case inWindow:
		m.window.remove(n)
	case inProbation:
		m.probation.remove(n)
	case inSuperseded:
		m.superseded.remove(n)
	default:
		m.protected.remove(n)
	}
}

// Charge counts bytes that several nodes share against the budget, or gives them back if delta is negative. The next
// Put makes room for them. It takes no lock.
func (m *Memory) Charge(delta int64) { m.charged.Add(delta) }

// Bytes returns the cost of all nodes and charges, once Ristretto has decided on the nodes that it was offered.
func (m *Memory) Bytes() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return 0
	}
	m.settle()
	return m.used()
}

func (m *Memory) currentBytes() int64 { return m.window.bytes + m.probation.bytes + m.protected.bytes }

func (m *Memory) used() int64 { return m.currentBytes() + m.superseded.bytes + m.charged.Load() }

// Close drops every node and stops Ristretto. It does not visit the nodes, so OnExit is not told of them.
// Afterwards reads find nothing and Put keeps nothing.
func (m *Memory) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return
	}
	m.closed = true
	m.current.clear()
	m.previous.clear()
	m.resetQueues()
	m.closeTables()
}
