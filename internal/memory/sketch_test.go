//go:build !race

// These tests need Ristretto's frequency sketch. Ristretto gathers reads for it in a sync.Pool, which drops items at
// random under the race detector, so that hardly any arrive. They wait for Ristretto's goroutines after each step, so
// that a busy machine does not change their results.

package memory

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// hitRatio is that of the second half of the reads.
func hitRatio(reads int, read func(i int) (hit bool)) float64 {
	hits := 0
	for i := range reads {
		if read(i) && i >= reads/2 {
			hits++
		}
		synctest.Wait()
	}
	return float64(hits) / float64(reads/2)
}

// zipf returns a source of ids by a Zipf distribution with exponent 0.8, over ten times as many as fit.
func zipf() func() int {
	random, cumulative, sum := rand.New(rand.NewPCG(1, 2)), make([]float64, 10*room), 0.0
	for i := range cumulative {
		sum += math.Pow(float64(i+1), -0.8)
		cumulative[i] = sum
	}
	return func() int {
		id, _ := slices.BinarySearch(cumulative, random.Float64()*sum)
		return id
	}
}

func TestPopularNodesAreKeptByRistretto(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, next := open(t), zipf()
		// Recency alone gives 0.44, and the best possible is 0.57.
		assert.Greater(t, hitRatio(100*room, func(int) bool { return r.read(next()) }), 0.50)
		require.NoError(t, r.Check())
		held := 0
		r.protected.cache.IterValues(func(*Node) bool { held++; return false })
		assert.Greater(t, held, room/2)
	})
}

func TestALoopLargerThanMemoryKeepsAPartOfItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// Recency alone gives 0, and admitting on a tie about 0.4. A window of an eighth would allow 0.58 at best.
		r := open(t)
		assert.Greater(t, hitRatio(60*room, func(i int) bool { return r.read(i % (room * 3 / 2)) }), 0.54)
	})
}

func TestProbationGrowsWhenNewRecordsAreReadMost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, random := open(t), rand.New(rand.NewPCG(1, 2))
		assert.Greater(t, hitRatio(200*room, func(i int) bool { return r.read(i/8 - int(random.ExpFloat64()*room/5)) }), 0.85)
		assert.Greater(t, r.recent, r.maxBytes/2)
	})
}

func TestLargeColdNodesSpareSmallHotOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const small, large = 450, 1 << 20
		for _, largeFirst := range []bool{false, true} {
			r, random := openWith(t, 32<<20), rand.New(rand.NewPCG(1, 2))
			for i := 0; largeFirst && i < 10_000; i++ {
				r.fetch(1e6+random.IntN(40), large, 0)
			}
			ratio := hitRatio(200_000, func(i int) bool {
				if i%100 == 0 {
					r.fetch(1e6+random.IntN(300), large, 0)
				}
				return r.fetch(random.IntN(10_000), small, 0)
			})
			assert.Greater(t, ratio, 0.97, "large ones first: %v", largeFirst)
		}
	})
}

func TestALargeNodeThatIsReadConstantlyStays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, next := open(t), zipf()
		ratio := hitRatio(50*room, func(int) bool {
			r.read(next())
			return r.fetch(-1, 50*cost, 0)
		})
		assert.Equal(t, 1.0, ratio)
	})
}

func TestNoiseInEqualLoadTimesCostsNoHits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(3, 4))
		hitsWith := func(loadTime func() time.Duration) float64 {
			r, next := open(t), zipf()
			return hitRatio(100*room, func(int) bool { return r.fetch(next(), cost, loadTime()) })
		}
		steady := hitsWith(func() time.Duration { return time.Millisecond })
		assert.Greater(t, hitsWith(func() time.Duration {
			return time.Duration(1e6 * math.Exp(random.NormFloat64()))
		}), steady-0.02, "jitter")
		assert.Greater(t, hitsWith(func() time.Duration {
			if random.IntN(20) == 0 {
				return time.Second
			}
			return time.Millisecond
		}), steady-0.02, "one load in twenty stalls")
	})
}

func TestPopularNodesAreKeptWhenTheyAreTooSmallForRistrettoToHoldThemAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const small = minWeight / 2
		r := openWith(t, room*small)
		// Ristretto's part alone gives 0.31.
		assert.Greater(t, hitRatio(60*room, func(i int) bool { return r.fetch(i%(room*3/2), small, 0) }), 0.42)
	})
}

func TestRistrettoEvictsTheNodesWhoseUsesItWasNotToldOf(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := open(t)
		for id := range room {
			n := &Node{Hash: hashOf(id), Cost: cost}
			if id%2 == 0 {
				r.protected.report(n.Hash, 4)
			}
			r.protected.offer(n, room/2*cost)
			r.protected.wait()
			synctest.Wait()
		}
		reported := map[uint64]bool{}
		for id := 0; id < room; id += 2 {
			reported[hashOf(id)] = true
		}
		lost := map[bool]int{}
		r.protected.collect(func(n *Node) { lost[reported[n.Hash]]++ })
		assert.Equal(t, room/2, lost[true]+lost[false])
		assert.Greater(t, lost[false], lost[true])
		r.Close()
	})
}

func TestNodesThatAreSlowToLoadAreKeptLonger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		timeLoading := func(timed bool) (total time.Duration) {
			r, next := open(t), zipf()
			for i := range 100 * room {
				id, took, told := next(), time.Millisecond, time.Duration(0)
				if id%10 == 5 {
					took *= 50
				}
				if timed {
					told = took
				}
				if !r.fetch(id, cost, told) && i >= 50*room {
					total += took
				}
				synctest.Wait()
			}
			return total
		}
		assert.Less(t, float64(timeLoading(true))/float64(timeLoading(false)), 0.55)
	})
}
