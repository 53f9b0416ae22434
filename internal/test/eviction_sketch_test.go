//go:build !race

// This test needs Ristretto's frequency sketch, which hears of hardly any reads under the race detector.

package test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestValuesThatAreSlowToLoadAreKeptInPreferenceToQuickOnes(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		// Both caches are read alike, and there is room for a fifth of their rows.
		slow, text := addCache(r, "slow", textOptions{}), strings.Repeat("x", 1000)
		quickKeys, slowKeys := drawRows(36_000, 3600), drawRows(4000, 400)
		var quickLoads, slowLoads int
		for i := range slowKeys {
			quickLoads += r.countLoads(r.cache, quickKeys[9*i:][:9], text, func(context.Context) { time.Sleep(time.Millisecond) })
			slowLoads += r.countLoads(slow, slowKeys[i:i+1], text, func(context.Context) { time.Sleep(50 * time.Millisecond) })
		}
		assert.Less(t, 9*slowLoads, quickLoads/2)
	})
}
