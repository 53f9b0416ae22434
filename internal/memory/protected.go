package memory

import (
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/dgraph-io/ristretto/v2"
)

// protected is the region that Ristretto holds. Ristretto decides what is admitted and what is evicted, from the
// uses that it is told of.
//
// Ristretto applies writes on its own goroutine, drops them when its buffer is full, and panics when Close races
// with anything. So Memory.mu is held for every method, and the writes that it has yet to apply are bounded.
type protected struct {
	*store
	region region // of the nodes in this store

	bytes    int64 // of the nodes held or offered
	count    int
	weight   int64 // of those nodes, as Ristretto counts it: see weightOf
	stranded int64 // the part of weight that was in the previous store, and has yet to move into this one
	capacity int64 // for weight

	unapplied int   // offers and removals since the last wait
	owed      int64 // bytes that were offered beyond the capacity, and that Ristretto has yet to let go of
}

// store is one Ristretto cache.
type store struct {
	cache      *ristretto.Cache[uint64, *Node]
	departures departures
}

// departures are the nodes that Ristretto has rejected, evicted or removed.
type departures struct {
	ignored atomic.Bool // the cache is closing
	waiting atomic.Bool // nodes is not empty

	mu    sync.Mutex // never held around a call into Ristretto, whose goroutine takes it
	nodes []*Node
	spare []*Node
}

const (
	// maxUnapplied keeps Ristretto's buffer from overflowing, and a wait for it short.
	maxUnapplied = 1024

	// An entry takes up to 170 bytes in Ristretto's maps, which is more than Overhead pays for. Counting each node as
	// at least minWeight bytes limits how many small ones Ristretto holds, and so keeps the heap near the budget.
	minWeight = 512
)

func weightOf(n *Node) int64 { return max(int64(n.Cost), minWeight) }

// newStore starts a Ristretto cache whose frequency sketch suits the given number of entries.
func newStore(entries int) *store {
	// Ristretto's four rows collide together, so it needs more than the 10 counters per entry that its manual
	// suggests. Each takes 3 bytes, so a large cache gets fewer.
	wanted := max(min(32*entries, 1<<19), 12*entries, 512)
	counters := int64(1) << (bits.Len(uint(wanted)) - 1)
	s := new(store)
	var err error
	s.cache, err = ristretto.NewCache(&ristretto.Config[uint64, *Node]{
		// Ristretto rounds the sketch up to the power of two again, and at 13/16 its doorkeeper takes half the memory.
		NumCounters:            counters / 16 * 13,
		MaxCost:                1, // each offer sets it
		BufferItems:            64,
		IgnoreInternalCost:     true,
		TtlTickerDurationInSec: 3600, // entries keep their own deadlines
		OnExit:                 s.departures.add,
	})
	if err != nil {
		panic(err) // every field above is positive
	}
	return s
}

func (s *store) close() {
	s.departures.ignored.Store(true)
	s.cache.Close()
}

func (d *departures) add(n *Node) {
	if n == nil || d.ignored.Load() { // Ristretto reports nil for a key that it no longer had
		return
	}
	d.mu.Lock()
	d.nodes = append(d.nodes, n)
	d.waiting.Store(true)
	d.mu.Unlock()
}

// report tells the frequency sketch of so many uses of hash.
func (p *protected) report(hash uint64, uses uint8) {
	for range uses {
		p.cache.Get(hash)
	}
}

// offer asks Ristretto to admit n, and to keep the region's weight within limit. A limit that has fallen is
// approached in steps, so that one offer does not evict very many nodes.
func (p *protected) offer(n *Node, limit int64) {
	p.capacity = max(limit, min(p.capacity, p.weight)-2*weightOf(n))
	p.bytes += int64(n.Cost)
	p.count++
	p.weight += weightOf(n)
	if p.weight > p.capacity {
		p.owed += int64(n.Cost)
	}
	p.set(n)
}

// moveIn gives a node of the previous store to this one.
func (p *protected) moveIn(n *Node) {
	p.stranded -= weightOf(n)
	p.capacity = max(p.capacity, p.weight)
	p.set(n)
}

func (p *protected) set(n *Node) {
	n.region = p.region
	p.cache.UpdateMaxCost(max(p.capacity-p.stranded, 1))
	if !p.cache.Set(n.Hash, n, weightOf(n)) {
		p.departures.add(n)
	}
	p.countWrite()
}

func (p *protected) remove(n *Node) {
	if n.region == p.region {
		p.cache.Del(n.Hash)
		p.countWrite()
	} else {
		p.stranded -= weightOf(n)
	}
	p.forget(n)
}

func (p *protected) forget(n *Node) {
	n.region = nowhere
	p.bytes -= int64(n.Cost)
	p.weight -= weightOf(n)
	p.count--
}

func (p *protected) countWrite() {
	p.unapplied++
	if p.unapplied == maxUnapplied {
		p.wait()
	}
}

// wait returns when Ristretto has decided on every offer.
func (p *protected) wait() {
	if p.unapplied > 0 {
		p.cache.Wait()
	}
	p.unapplied, p.owed = 0, 0
}

// collect passes each node that Ristretto has let go of to departed, which must not offer any. It does not wait.
func (p *protected) collect(departed func(*Node)) {
	d := &p.departures
	if !d.waiting.Load() {
		return
	}
	d.mu.Lock()
	nodes := d.nodes
	d.nodes = d.spare
	d.waiting.Store(false)
	d.mu.Unlock()
	for _, n := range nodes {
		if n.region == p.region { // else it was replaced or removed, and has been accounted for
			p.forget(n)
			p.owed = max(p.owed-int64(n.Cost), 0)
			departed(n)
		}
	}
	clear(nodes)
	d.spare = nodes[:0]
}

// replace switches to a new store and returns the old one. The old one's nodes stay in the region, and are stranded
// until moveIn is called for each. No node may be stranded already.
func (p *protected) replace(s *store) (old *store) {
	old, p.store = p.store, s
	p.stranded = p.weight
	if p.region == inProtectedA {
		p.region = inProtectedB
	} else {
		p.region = inProtectedA
	}
	return old
}
