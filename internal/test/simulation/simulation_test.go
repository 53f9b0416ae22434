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
	runSeeds  = flag.Uint64("sim.seeds", seedsForEveryOutcome, "how many seeds to run")
	runFor    = flag.Duration("sim.time", 0, "start new seeds for this long, in place of -sim.seeds")
	runOps    = flag.Int("sim.ops", 0, "stop after this many operations, in place of -sim.seeds")
)

// With this many seeds, an outcome that never came about means that the simulation no longer exercises it.
const seedsForEveryOutcome = 40

func TestEveryReadKeepsThePromises(t *testing.T) {
	forSeeds(t, func(t *testing.T, seed uint64, seen tally) {
		newWorld(t, seed, newSettings(newRandom(seed, 0))).run(seen)
	})
}

func TestVerificationFindsAForgottenTouchAndNothingElse(t *testing.T) {
	forSeeds(t, func(t *testing.T, seed uint64, seen tally) {
		runShop(newWorld(t, seed, shopSettings(newRandom(seed, 0))), seen)
	})
}

func TestNoReadMissesACommitThatItsCheckPromises(t *testing.T) { forSeeds(t, runSite) }

// A scenario runs one seed, inside a bubble.
type scenario func(t *testing.T, seed uint64, seen tally)

// forSeeds runs one seed after another, for as long as the flags say.
func forSeeds(t *testing.T, run scenario) {
	defer debug.SetGCPercent(debug.SetGCPercent(300)) // a world is small, and all of it is garbage soon
	first := *firstSeed
	if first == 0 {
		first = uint64(rand.Uint32()) + 1
	}
	seen, began, logged := tally{}, time.Now(), time.Now()
	seed := first
	more := func() bool {
		switch {
		case *runOps > 0:
			return seen["operations"] < *runOps
		case *runFor > 0:
			return time.Since(began) < *runFor
		}
		return seed-first < *runSeeds
	}
	for ; more(); seed++ {
		simulate(t, seed, seen, run)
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

func simulate(t *testing.T, seed uint64, seen tally, run scenario) {
	rerun := fmt.Sprintf("seed %d failed; to run it again:\n\tgo test ./internal/test/simulation -run=%s -sim.seed=%[1]d -sim.ops=1 -count=50 -failfast",
		seed, t.Name())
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
	synctest.Test(t, func(t *testing.T) { run(t, seed, seen) })
	if passed = !t.Failed(); !passed {
		t.FailNow()
	}
}
