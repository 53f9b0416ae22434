package simulation

import (
	"math/rand/v2"
	"time"
)

// random is one goroutine's source of choices. Each stream of a seed is independent of the others.
type random struct{ *rand.Rand }

func newRandom(seed, stream uint64) random { return random{rand.New(rand.NewPCG(seed, stream))} }

func (rnd random) oneIn(n int) bool { return rnd.IntN(n) == 0 }

func (rnd random) upTo(limit time.Duration) time.Duration {
	return time.Duration(rnd.Int64N(int64(limit) + 1))
}

func oneOf[T any](rnd random, choices ...T) T { return choices[rnd.IntN(len(choices))] }

// weighted is a choice and how often it is made.
type weighted[T any] struct {
	weight int
	choice T
}

// weightedMix repeats each choice by its weight times a random factor, which may be 0. Leaving some choices out and
// stressing others reaches states that an even mix does not, such as an entry that lives through a long partition.
func weightedMix[T any](rnd random, choices []weighted[T]) (mix []T) {
	for len(mix) == 0 {
		for _, c := range choices {
			for range c.weight * oneOf(rnd, 0, 1, 1, 3) {
				mix = append(mix, c.choice)
			}
		}
	}
	return mix
}
