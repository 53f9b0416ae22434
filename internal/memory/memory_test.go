package memory

import (
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/internal/key"
)

const (
	cost = 2048
	room = 1000 // nodes of that cost
)

// rig is a Memory with hooks that a test can watch and steer.
type rig struct {
	*Memory
	obsolete func(n *Node) bool
	asked    int // nodes given to the Obsolete hook
	exits    int
}

func open(t *testing.T) *rig { return openWith(t, room*cost) }

func openWith(t *testing.T, maxBytes int64) *rig {
	r := &rig{obsolete: func(*Node) bool { return false }}
	r.Memory = New(maxBytes, Hooks{
		OnExit:   func(*Node, bool) { r.exits++ },
		Obsolete: each(func(n *Node) bool { r.asked++; return r.obsolete(n) }),
	})
	t.Cleanup(func() {
		assert.NoError(t, r.Check())
		r.Close()
	})
	return r
}

func hashOf(id int) uint64 { return key.Mix(uint64(id)) }

// fetch reports whether id is there, and puts it if not. A load time of 0 is left unknown.
func (r *rig) fetch(id int, cost uint32, loadTime time.Duration) bool {
	if n := r.Current(hashOf(id)); n != nil {
		n.Hit()
		return true
	}
	n := &Node{Hash: hashOf(id), Cost: cost}
	if loadTime > 0 {
		n.SetLoadTime(loadTime)
	}
	r.Put(n)
	return false
}

func (r *rig) read(id int) bool { return r.fetch(id, cost, 0) }

// present counts the ids from first up to end that are there.
func (r *rig) present(first, end int) (count int) {
	for id := first; id < end; id++ {
		if r.Current(hashOf(id)) != nil {
			count++
		}
	}
	return count
}

func TestEachNodeLeavesOnceAndTheLatestWritesStay(t *testing.T) {
	held := map[*Node]bool{}
	random := rand.New(rand.NewPCG(1, 2))
	m := New(room*cost, Hooks{
		OnExit: func(n *Node, _ bool) {
			require.True(t, held[n], "a node left twice")
			delete(held, n)
		},
		Obsolete: each(func(n *Node) bool { return n.region != inWindow && random.IntN(500) == 0 }),
	})
	defer m.Close()
	var written []*Node
	for i := range 30_000 {
		hash := hashOf(random.IntN(1 + random.IntN(20*room)))
		switch n := m.Current(hash); {
		case n != nil && i%10 == 0:
			m.Remove(n)
			written = nil
		case n != nil && i%10 > 3:
			n.Hit()
		default:
			// Small nodes and then large ones, so that the tables are replaced.
			n = &Node{Hash: hash, Version: [2]uint64{random.Uint64N(3)}, Cost: 200 + random.Uint32N(uint32(1+i/2))}
			n.SetLoadTime(1 << random.IntN(32))
			held[n], written = true, append(written, n)
			m.Put(n)
		}
		if i%100 == 0 {
			require.NoError(t, m.Check())
			require.Len(t, held, m.current.count+m.previous.count)
			for j, bytes := len(written)-1, int64(0); j >= 0; j-- {
				if bytes += int64(written[j].Cost); bytes <= m.minWindow {
					require.NotNil(t, m.Current(written[j].Hash), "a recent write is gone")
				}
			}
		}
	}
}

func TestAPutOfTheLimitStaysWholeAfterTheWindowHasShrunk(t *testing.T) {
	r := open(t)
	for i := range 20 * room {
		r.read(i % (2 * room))
	}
	require.Less(t, r.window.bytes, r.Limit()*3/4)
	nodes := make([]*Node, r.Limit()/cost)
	for i := range nodes {
		nodes[i] = &Node{Hash: hashOf(10*room + i), Cost: cost}
	}
	r.Put(nodes...)
	assert.Equal(t, len(nodes), r.present(10*room, 11*room))
}

func TestNothingIsEvictedWhileThereIsRoom(t *testing.T) {
	// The nodes are so small that Ristretto reaches its share long before memory is full.
	const small, count = 256, room * cost / 256 * 95 / 100
	r := open(t)
	for id := range count {
		for range 3 {
			r.fetch(id, small, 0)
		}
	}
	require.NoError(t, r.Check())
	assert.Equal(t, count, r.present(0, count))
	assert.InDelta(t, room*cost*7/8/minWeight, r.protected.count, 50)
}

func TestANewVersionInheritsTheScoreOfItsIdentity(t *testing.T) {
	r := open(t)
	for range 4 {
		r.read(1)
	}
	next := &Node{Hash: hashOf(1), Version: [2]uint64{2}, Cost: cost}
	r.Put(next)
	assert.EqualValues(t, 5, r.score(next))
	assert.NotNil(t, r.Superseded(hashOf(1), [2]uint64{}))
	r.period++
	r.update(next)
	assert.EqualValues(t, 2.5, r.score(next), "a period later")
}

func TestChargesCountAgainstTheBudget(t *testing.T) {
	// Each node brings a charge of a hundred times its cost, as a value with many dependencies does.
	const small, charge = 256, 25_600
	var m *Memory
	m = New(room*cost, Hooks{OnExit: func(*Node, bool) { m.Charge(-charge) }, Obsolete: func([]*Node) uint64 { return 0 }})
	defer m.Close()
	for id := range 2000 {
		m.Charge(charge)
		m.Put(&Node{Hash: hashOf(id), Cost: small})
		require.NotNil(t, m.Current(hashOf(id)))
		require.LessOrEqual(t, m.Bytes(), int64(room*cost))
	}
	assert.Greater(t, m.Bytes(), int64(room*cost*9/10))
}

func TestAReaderNeverMissesANodeWhileTheIndexChangesAroundIt(t *testing.T) {
	r := open(t)
	r.read(0)
	var writer sync.WaitGroup
	done := make(chan struct{})
	writer.Go(func() {
		defer close(done)
		for round := range uint64(50) {
			for id := 1; id < room/2; id++ {
				r.read(id)
				r.Put(&Node{Hash: hashOf(0), Version: [2]uint64{round}, Cost: cost})
			}
			for id := 1; id < room/2; id++ {
				r.Remove(r.Current(hashOf(id)))
			}
		}
	})
	defer writer.Wait()
	for {
		select {
		case <-done:
			return
		default:
			require.NotNil(t, r.Current(hashOf(0)))
		}
	}
}

func TestCloseVisitsNoNodeAndKeepsNothing(t *testing.T) {
	r := open(t)
	for i := range room {
		r.read(i / 2)
	}
	n := r.Current(hashOf(1))
	r.Close()
	r.Remove(n)
	r.read(room)
	assert.Zero(t, r.exits)
	assert.Zero(t, r.present(0, room+1))
	assert.Zero(t, r.Bytes())
}

func TestCheckNoticesAWrongCount(t *testing.T) {
	r := open(t)
	for i := range 4 * room {
		r.read(i / 2)
	}
	p := &r.protected
	for _, count := range []*int64{&r.window.bytes, &r.probation.bytes, &r.superseded.bytes, &p.bytes, &p.weight, &p.stranded} {
		require.NoError(t, r.Check())
		*count++
		assert.Error(t, r.Check())
		*count--
	}
}

// each makes an Obsolete hook of a test for one node.
func each(obsolete func(*Node) bool) func([]*Node) uint64 {
	return func(nodes []*Node) (bits uint64) {
		for i, n := range nodes {
			if obsolete(n) {
				bits |= 1 << i
			}
		}
		return bits
	}
}
