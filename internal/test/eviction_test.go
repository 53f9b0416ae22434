package test

import (
	"context"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
)

// countLoads fetches keys with loaders that call during, and returns how many were loaded.
func (r *rig) countLoads(c *gencache.Cache[string], keys []gencache.Key, value string, during func(context.Context)) (loads int) {
	for _, k := range keys {
		if _, err := c.Fetch(r.ctx, k, func(ctx context.Context) (string, error) {
			loads++
			during(ctx)
			return value, nil
		}); err != nil {
			r.Fatal(err)
		}
	}
	return loads
}

func justLoad(context.Context) {}

// drawRows returns the keys of n rows drawn at random from so many.
func drawRows(n, from int) []gencache.Key {
	keys, random := make([]gencache.Key, n), rand.New(rand.NewPCG(1, 2))
	for i := range keys {
		keys[i] = rowKey(random.IntN(from))
	}
	return keys
}

func TestEntriesThatCanNeverBeServedMakeRoomForNewOnes(t *testing.T) {
	const room, value = 3000, 1000
	for name, end := range map[string]func(r *rig, old *gencache.Cache[string]){
		"touched": func(r *rig, _ *gencache.Cache[string]) { r.touch("tenant") },
		"cleared": func(r *rig, old *gencache.Cache[string]) { require.NoError(r, old.Clear(r.ctx)) },
		"expired": func(*rig, *gencache.Cache[string]) { time.Sleep(time.Minute) },
	} {
		t.Run(name, func(t *testing.T) {
			onRigWith(t, gencache.Config{MaxBytes: room * (value + 280)}, textOptions{}, func(r *rig) {
				old, text := addCache(r, "old", textOptions{TTL: time.Minute}), strings.Repeat("x", value)
				r.countLoads(old, drawRows(12*room, room), text, func(ctx context.Context) { gencache.DependOn(ctx, "tenant") })
				end(r, old)

				const fits = room * 3 / 4
				assert.LessOrEqual(t, r.countLoads(r.cache, drawRows(14*fits, fits), text, justLoad), fits*5/4)
			})
		})
	}
}

func TestAnExpiredEntryThatMayStillBeServedIsNotSweptAway(t *testing.T) {
	onRig(t, textOptions{TTL: time.Minute, StaleIfError: time.Hour}, func(r *rig) {
		r.set(keyP, "old")
		for range 20 {
			r.wantHit(keyP, "old")
		}
		time.Sleep(2 * time.Minute)
		scan := addCache(r, "scan", textOptions{})
		r.countLoads(scan, drawRows(3000, 1<<30), strings.Repeat("x", 1000), justLoad)
		require.Greater(t, r.store.Stats().Caches["scan"].Evictions, uint64(2000))

		r.wantFetch(keyP, func(context.Context) (string, error) { return "", errOutage }, "old")
	})
}

func TestLargeColdValuesSpareSmallHotOnes(t *testing.T) {
	onRigWith(t, gencache.Config{MaxBytes: 4 << 20}, textOptions{}, func(r *rig) {
		const reads = 80_000
		large := addCache(r, "large", textOptions{})
		small, cold, loads := drawRows(reads, 1250), drawRows(reads/100, 300), 0
		few, many := strings.Repeat("x", 200), strings.Repeat("x", 128<<10)
		for i := range cold {
			loads += r.countLoads(r.cache, small[100*i:][:100], few, justLoad)
			r.countLoads(large, cold[i:i+1], many, justLoad)
		}
		assert.Less(t, loads, reads/20)
	})
}
