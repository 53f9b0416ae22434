package test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
)

// counted returns the counters of the rig's cache, without those of its memory.
func (r *rig) counted() gencache.CacheStats {
	stats := r.stats()
	stats.Entries, stats.Bytes = 0, 0
	return stats
}

func TestStatsCountEachKeyThatIsRead(t *testing.T) {
	for _, trace := range []func(gencache.Event){nil, func(gencache.Event) {}} {
		onBothRigs(t, textOptions{NotFoundTTL: time.Hour}, func(r *rig) {
			r.ctx = gencache.WithTrace(r.ctx, trace)
			r.set(articleKey("p"), "P")
			r.wantHit(articleKey("p"), "P")
			r.wantMiss(keyQ)
			r.cache.GetMulti(r.ctx, []gencache.Key{articleKey("p"), keyQ, {}})
			require.Equal(r, gencache.CacheStats{Hits: 2, Misses: 3}, r.counted())

			r.wantAll(articles("p q r"), batchTaking(time.Second, &syncedText{}), "P Q R")
			require.Equal(r, gencache.CacheStats{Hits: 3, Misses: 5, Loads: 1, LoadTime: time.Second}, r.counted())

			for range 2 {
				r.wantFetchError(keyP, failingWith(gencache.ErrNotFound), gencache.ErrNotFound)
			}
			require.Equal(r, gencache.CacheStats{Hits: 4, Misses: 6, Loads: 2, LoadTime: time.Second}, r.counted())
		})
	}
}

func TestStatsCountLoadsThatFailAndLoadsThatAreShared(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		r.wantFetchError(keyP, taking(time.Second, failingWith(errOutage)), errOutage)
		r.begin(r.ctx, keyP, taking(time.Second, panickingLoader)).wait()
		r.begin(r.ctx, keyP, taking(time.Second, returning("P")))
		r.begin(r.ctx, keyP, returning("own"))
		r.wantFetch(keyP, returning("own"), "P")
		passTime(0)
		require.Equal(r, gencache.CacheStats{Misses: 5, Loads: 3, LoadErrors: 2, SharedLoads: 2, LoadTime: 3 * time.Second}, r.counted())
	})
}

func TestStatsCountAMissOnceWhenItsCallerTakesOver(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		r.begin(r.cancelledAfter(time.Second), keyP, taking(time.Hour, returning("P")))
		r.wantFetch(keyP, returning("own"), "own")
		require.Equal(r, gencache.CacheStats{Misses: 2, Loads: 2, LoadErrors: 1, LoadTime: time.Second}, r.counted())
	})
}

func TestStatsCountStaleHits(t *testing.T) {
	onRig(t, whileRefreshing, func(r *rig) {
		r.expire(keyP)
		r.wantFetch(keyP, returning("new"), "old")
		passTime(0)
		require.Equal(r, gencache.CacheStats{Misses: 1, StaleHits: 1, Loads: 2}, r.counted())
	})
	onRig(t, whileFailing, func(r *rig) {
		r.expire(keyP)
		r.wantFetch(keyP, failingWith(errOutage), "old")
		require.Equal(r, gencache.CacheStats{Misses: 2, StaleHits: 1, Loads: 2, LoadErrors: 1}, r.counted())
	})
}

func TestStatsFollowEntriesAndBytesPerCache(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		other := addCache(r, "other", textOptions{})
		require.NoError(r, other.Set(r.ctx, keyP, strings.Repeat("x", 50_000)))
		r.set(keyP, "first")
		r.set(keyP, strings.Repeat("x", 1000))
		stats := r.store.Stats()
		assert.EqualValues(r, 1, stats.Caches["main"].Entries)
		assert.InDelta(r, 1500, stats.Caches["main"].Bytes, 500)
		assert.Greater(r, stats.Caches["other"].Bytes, int64(50_000))
		assert.Equal(r, gencache.Stats{
			Bytes: stats.Caches["main"].Bytes + stats.Caches["other"].Bytes, MaxBytes: 1 << 20, Caches: stats.Caches,
		}, stats)

		require.NoError(r, r.cache.Delete(r.ctx, keyP))
		assert.Zero(r, r.stats(), "neither replacing nor deleting is an eviction")
		for i := range 10_000 {
			r.set(rowKey(i), "v")
		}
		assert.Positive(r, r.stats().Evictions)
		assert.EqualValues(r, 10_000, r.stats().Evictions+uint64(r.stats().Entries))
	})
}
