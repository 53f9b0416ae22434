package simulation

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

var (
	firstSeed = flag.Uint64("sim.seed", 1, "the first seed, from which the others count up; 0 picks one")
	runFor    = flag.Duration("sim.time", 3*time.Second, "how long to start new seeds for")
	runOps    = flag.Int("sim.ops", 0, "stop after this many operations, in place of -sim.time")
)

// With this many seeds, an outcome that never came about means that the simulation has lost its way.
const seedsForEveryOutcome = 40

func TestEveryReadKeepsThePromises(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(300)) // a world is small, and all of it is garbage soon
	first := *firstSeed
	if first == 0 {
		first = uint64(rand.Uint32()) + 1
	}
	seen, began, logged := tally{}, time.Now(), time.Now()
	more := func() bool {
		if *runOps > 0 {
			return seen["operations"] < *runOps
		}
		return time.Since(began) < *runFor
	}
	seed := first
	for ; more(); seed++ {
		simulate(t, seed, seen)
		if time.Since(logged) > time.Minute {
			t.Logf("seed %d: %d operations so far", seed, seen["operations"])
			logged = time.Now()
		}
	}
	t.Logf("seeds %d to %d in %v: %v", first, seed-1, time.Since(began).Round(time.Second), seen)
	if seed-first >= seedsForEveryOutcome {
		for outcome, n := range seen {
			assert.Positive(t, n, outcome)
		}
	}
}

// tally counts outcomes by name.
type tally map[string]int

func simulate(t *testing.T, seed uint64, seen tally) {
	rerun := fmt.Sprintf("seed %d failed; to run it again:\n\tgo test ./internal/simulation -sim.seed=%[1]d -sim.ops=1 -count=50 -failfast", seed)
	// A bubble's clock stands still while a goroutine spins or waits for a mutex, so this needs the real one.
	stuck := time.AfterFunc(5*time.Minute, func() {
		debug.SetTraceback("all")
		panic("no progress: " + rerun)
	})
	defer stuck.Stop()
	passed := false
	defer func() { // deferred, for synctest panics when a goroutine is left behind
		if !passed {
			t.Error(rerun)
		}
	}()
	synctest.Test(t, func(t *testing.T) { newWorld(t, seed).run(seen) })
	if passed = !t.Failed(); !passed {
		t.FailNow()
	}
}

// dice is one goroutine's source of choices.
type dice struct{ *rand.Rand }

func newDice(seed, stream uint64) dice { return dice{rand.New(rand.NewPCG(seed, stream))} }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d dice) upTo(limit time.Duration) time.Duration {
	return time.Duration(d.Int64N(int64(limit) + 1))
}

func oneOf[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// weighted is a choice and how often it is made.
type weighted[T any] struct {
	weight int
	choice T
}

// deck returns choices, each as often as its weight times a factor of this world's. Leaving some out and stressing
// others reaches states that an even mix does not, such as an entry that lives through a long partition.
func deck[T any](d dice, choices []weighted[T]) (cards []T) {
	for len(cards) == 0 {
		for _, c := range choices {
			for range c.weight * oneOf(d, 0, 1, 1, 3) {
				cards = append(cards, c.choice)
			}
		}
	}
	return cards
}
