package memory

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAScanSparesNodesThatWereReadAfterTheyLeftTheWindow(t *testing.T) {
	const hot = room * 8 / 10
	r := open(t)
	for i := range 4 * hot {
		r.read(i % hot)
	}
	for id := range 3 * room {
		r.read(room + id)
	}
	assert.Equal(t, hot, r.present(0, hot))
}

func TestObsoleteNodesGoBeforeLiveOnes(t *testing.T) {
	const count = 10 * room
	for _, every := range []int{1, 2, 10} {
		t.Run(fmt.Sprint("one in ", every), func(t *testing.T) {
			r, dead := openWith(t, count*cost), map[uint64]bool{}
			filled := count * 99 / 100
			for id := range filled {
				r.read(id)
				if id%every == 0 {
					dead[hashOf(id)] = true
					for range 5 { // popularity does not save them
						r.read(id)
					}
				}
			}
			r.obsolete = func(n *Node) bool { return dead[n.Hash] }
			for id := range len(dead) {
				r.read(count + id)
			}
			live := r.present(count, count+len(dead))
			for id := range filled {
				if id%every != 0 {
					live += r.present(id, id+1)
				}
			}
			// The sweep stops searching once obsolete nodes are about one in fifty: see obsoleteGap.
			assert.GreaterOrEqual(t, live, filled*49/50)
		})
	}
}

func TestObsoleteNodesThatGoWhileThereIsRoomAreNoEvictions(t *testing.T) {
	var exits, evictions int
	m := New(100*room*cost, Hooks{
		OnExit: func(_ *Node, evicted bool) {
			if exits++; evicted {
				evictions++
			}
		},
		Obsolete: each(func(*Node) bool { return true }),
	})
	defer m.Close()
	// Large nodes and then small ones, all of them read, so that the tables are replaced and the sweep has to run.
	for id := range 20 * room {
		n := &Node{Hash: hashOf(id), Cost: cost / 8}
		if id < room {
			n.Cost = 40 * cost
		}
		m.Put(n)
		n.Hit()
		n.Hit()
		m.background.Wait()
	}
	assert.NotZero(t, exits)
	assert.Zero(t, evictions)
}

func TestTheWorkOfAWriteDoesNotGrowWithTheMemory(t *testing.T) {
	const count, small = 100_000, 256
	r, dead := openWith(t, count*small), false
	r.obsolete = func(n *Node) bool { return dead && n.Cost == small }
	sizes := map[int]bool{}
	write := func(id int, cost uint32) {
		work := r.asked + r.exits
		for range 2 {
			r.fetch(id, cost, 0)
		}
		if work = r.asked + r.exits - work; work > 2*maxUnapplied {
			t.Fatalf("write %d visited or evicted %d nodes", id, work)
		}
		sizes[r.sizedFor] = true
	}
	for id := range count * 3 / 2 {
		write(id, small)
	}
	for id := range count / 10 {
		dead = id > count/50
		write(2*count+id, 16*small)
	}
	assert.Greater(t, len(sizes), 2, "the tables should have been replaced as the memory filled and the values grew")
	for i := range r.current.shards {
		assert.Less(t, int(r.current.counts[i]), 5000)
	}
}
