package memory

import (
	"math"
	"sync/atomic"
)

// MaxCost is the largest cost that a Node can record.
const MaxCost = math.MaxUint32

// Node is what Memory knows of an entry. The user of this package embeds it, fills in the exported fields before
// Put, and never changes them afterwards.
type Node struct {
	Hash    uint64    // of the identity: the slot that the node competes for
	Version [2]uint64 // tells the nodes of one slot apart
	Cost    uint32    // in bytes, Overhead included

	hits atomic.Uint32 // reads that have not been added to uses yet

	// Memory.mu guards the rest.
	prev, next  *Node // neighbours in a queue
	uses        useCount
	reported    uint8     // the score that Ristretto has been told of
	period      uint8     // the aging period in which uses was last brought up to date
	lastLoad    loadClass // how long this value took to load
	trustedLoad loadClass // how long a load of this identity is believed to take
	region      region
	retried     bool // Ristretto let go of the node once, and it has not been read since
}

// Hit records a read. It stops writing to the node after a few reads, so that processors can share a popular entry.
// A large value needs more reads to earn its place, so more are recorded for it.
func (n *Node) Hit() {
	if n.hits.Load() < 7+n.Cost/1024 {
		n.hits.Add(1)
	}
}

// region says where a node is kept.
type region uint8

const (
	nowhere region = iota
	inWindow
	inProbation
	inSuperseded

	// Each new Ristretto takes the other of these two, which tells its nodes from those that have yet to move in.
	inProtectedA
	inProtectedB
)

func (r region) protected() bool { return r >= inProtectedA }

// queue is a first-in, first-out list of nodes.
type queue struct {
	root  Node // root.next is the oldest, and root.region is the queue's
	bytes int64
}

func (q *queue) reset(r region) {
	*q = queue{root: Node{prev: &q.root, next: &q.root, region: r}}
}

func (q *queue) empty() bool { return q.root.next == &q.root }

func (q *queue) push(n *Node)       { q.insertAfter(q.root.prev, n) }
func (q *queue) pushOldest(n *Node) { q.insertAfter(&q.root, n) }

func (q *queue) insertAfter(at, n *Node) {
	n.prev, n.next = at, at.next
	n.prev.next, n.next.prev = n, n
	n.region = q.root.region
	q.bytes += int64(n.Cost)
}

// pop removes and returns the oldest node. The queue must not be empty.
func (q *queue) pop() *Node {
	n := q.root.next
	q.remove(n)
	return n
}

func (q *queue) remove(n *Node) {
	n.prev.next, n.next.prev = n.next, n.prev
	n.prev, n.next = nil, nil
	n.region = nowhere
	q.bytes -= int64(n.Cost)
}
