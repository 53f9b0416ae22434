package memory

import (
	"iter"
	"math/bits"
	"math/rand/v2"
	"sync/atomic"
)

// index is a hash table of nodes with lock-free reads and one writer at a time. A node never moves within a
// table, so a reader cannot miss one that is present throughout its search.
//
// It is split into shards that are resized one at a time, so that no write has to copy the whole index.
type index struct {
	shards    []atomic.Pointer[table]
	seed      uint64 // random and odd, so that nobody can aim keys at one bucket
	byVersion bool   // holds many versions of a Hash, not one

	_      [64]byte // keeps what the writer changes out of the readers' cache line
	counts []int32  // of each shard's nodes
	count  int
}

type table struct{ buckets []bucket }

// bucket fills one cache line. The low seven bytes of meta are the tags of the slots, 0 for an empty one. The top
// byte counts the nodes that found this bucket full and lie further on; it sticks at 255.
type bucket struct {
	meta  atomic.Uint64
	slots [bucketSlots]atomic.Pointer[Node]
}

const (
	bucketSlots = 7
	maxLoad     = 5                  // nodes per bucket, on average
	spilled     = 1 << 56            // one in the top byte of meta
	lowBits     = 0x0001010101010101 // the lowest bit of each tag
	highBits    = 0x0080808080808080 // the top bit of each tag, which is set while the slot is used

	bytesPerShard = 1 << 20 // so a shard has about 4,000 nodes at most
	maxShards     = 1 << 13
)

// emptyTable stands for every shard that has no table yet. It is never written.
var emptyTable = &table{make([]bucket, 1)}

// init makes an index for nodes that cost maxBytes together.
func (x *index) init(maxBytes int64, byVersion bool) {
	shards := min(maxBytes/bytesPerShard+1, maxShards)
	*x = index{
		shards: make([]atomic.Pointer[table], shards), counts: make([]int32, shards),
		seed: rand.Uint64() | 1, byVersion: byVersion,
	}
	x.clear()
}

func (x *index) clear() {
	for i := range x.shards {
		x.shards[i].Store(emptyTable)
	}
	clear(x.counts)
	x.count = 0
}

// address is where a node belongs in an index.
type address struct {
	shard    int
	fraction uint64 // how far through the shard's table, as a share of 2^64
	tag      uint64 // has the top bit of its byte set
}

func (x *index) address(hash uint64) address {
	shard, fraction := bits.Mul64(hash*x.seed, uint64(len(x.shards)))
	return address{int(shard), fraction, hash&0x7f | 0x80}
}

func (x *index) addressOf(n *Node) address {
	if x.byVersion {
		return x.address(hashWithVersion(n.Hash, n.Version))
	}
	return x.address(n.Hash)
}

func hashWithVersion(hash uint64, version [2]uint64) uint64 {
	hi, lo := bits.Mul64(version[0]^0x9e3779b97f4a7c15, version[1]^0xbf58476d1ce4e5b9)
	return hash ^ hi ^ lo
}

// scale maps a hash evenly to a number below n, without a division.
func scale(hash uint64, n int) int {
	i, _ := bits.Mul64(hash, uint64(n))
	return int(i)
}

// home returns the first bucket in which to look for a.
func (t *table) home(a address) int { return scale(a.fraction, len(t.buckets)) }

func (t *table) after(i int) int {
	if i+1 == len(t.buckets) {
		return 0
	}
	return i + 1
}

// matches has the top bit set in each byte of meta that may equal tag.
func matches(meta, tag uint64) uint64 {
	x := meta ^ tag*lowBits              // the bytes that equal tag become 0
	return (x - lowBits) &^ x & highBits // subtracting 1 sets the top bit of those
}

func (b *bucket) first(matches uint64) *Node { return b.slots[bits.TrailingZeros64(matches)/8].Load() }

// guess returns what is most likely the node at a, without looking at any node.
func (x *index) guess(a address) *Node {
	t := x.shards[a.shard].Load()
	b := &t.buckets[t.home(a)]
	if found := matches(b.meta.Load(), a.tag); found != 0 {
		return b.first(found)
	}
	return nil
}

// find returns the node at a that has the given hash, and the given version unless that is nil.
func (x *index) find(a address, hash uint64, version *[2]uint64) *Node {
	t := x.shards[a.shard].Load()
	i := t.home(a)
	for range t.buckets {
		b := &t.buckets[i]
		meta := b.meta.Load()
		for m := matches(meta, a.tag); m != 0; m &= m - 1 {
			if n := b.first(m); n != nil && n.Hash == hash && (version == nil || n.Version == *version) {
				return n
			}
		}
		if meta < spilled {
			break
		}
		i = t.after(i)
	}
	return nil
}

func (x *index) add(n *Node) {
	a := x.addressOf(n)
	x.count++
	x.counts[a.shard]++
	t := x.shards[a.shard].Load()
	if t == emptyTable || int(x.counts[a.shard]) > maxLoad*len(t.buckets) {
		t = x.resize(a.shard)
	}
	t.add(a, n)
}

func (t *table) add(a address, n *Node) {
	for i := t.home(a); ; i = t.after(i) {
		b := &t.buckets[i]
		meta := b.meta.Load()
		if free := ^meta & highBits; free != 0 {
			slot := bits.TrailingZeros64(free) / 8
			b.slots[slot].Store(n)
			b.meta.Store(meta | a.tag<<(8*slot))
			return
		}
		if meta/spilled < 255 {
			b.meta.Store(meta + spilled)
		}
	}
}

// seek returns the bucket and the slot of n, which must be present.
func (t *table) seek(a address, n *Node) (at, slot int) {
	for at = t.home(a); ; at = t.after(at) {
		for slot := range bucketSlots {
			if t.buckets[at].slots[slot].Load() == n {
				return at, slot
			}
		}
	}
}

// replace puts n in the place of old in one step, so that readers see one or the other.
func (x *index) replace(old, n *Node) {
	a := x.addressOf(old)
	t := x.shards[a.shard].Load()
	at, slot := t.seek(a, old)
	t.buckets[at].slots[slot].Store(n)
}

func (x *index) remove(n *Node) {
	a := x.addressOf(n)
	t := x.shards[a.shard].Load()
	at, slot := t.seek(a, n)
	b := &t.buckets[at]
	b.meta.Store(b.meta.Load() &^ (0xff << (8 * slot)))
	b.slots[slot].Store(nil)
	for i := t.home(a); i != at; i = t.after(i) {
		if meta := t.buckets[i].meta.Load(); meta/spilled < 255 {
			t.buckets[i].meta.Store(meta - spilled)
		}
	}
	x.count--
	x.counts[a.shard]--
	if len(t.buckets) > 1 && int(x.counts[a.shard]) < len(t.buckets) {
		x.resize(a.shard)
	}
}

// resize gives a shard a new table, with three nodes to a bucket.
func (x *index) resize(shard int) *table {
	t := &table{make([]bucket, x.counts[shard]/3+1)}
	for n := range x.shards[shard].Load().all() {
		t.add(x.addressOf(n), n)
	}
	x.shards[shard].Store(t)
	return t
}

func (t *table) all() iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		for i := range t.buckets {
			for slot := range bucketSlots {
				if n := t.buckets[i].slots[slot].Load(); n != nil && !yield(n) {
					return
				}
			}
		}
	}
}

// cursor goes round and round an index.
type cursor struct {
	shard, bucket int
	buckets       int // in the shard's table, when the cursor last saw it
}

// next appends the nodes of the next buckets until there are at least count. The index must not be empty.
func (x *index) next(c *cursor, count int, nodes []*Node) []*Node {
	for len(nodes) < count {
		t := x.shards[c.shard].Load()
		if c.buckets != len(t.buckets) { // a resized table keeps its nodes in about the same order
			c.bucket = c.bucket * len(t.buckets) / max(c.buckets, 1)
			c.buckets = len(t.buckets)
		}
		if c.bucket == len(t.buckets) {
			*c = cursor{shard: (c.shard + 1) % len(x.shards)}
			continue
		}
		b := &t.buckets[c.bucket]
		for used := b.meta.Load() & highBits; used != 0; used &= used - 1 {
			nodes = append(nodes, b.first(used))
		}
		c.bucket++
	}
	return nodes
}
