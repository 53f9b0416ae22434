//go:build !race

// The race detector changes what is allocated: under it, sync.Pool drops items at random.

package test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
)

func TestAHitAllocatesNothing(t *testing.T) {
	r := newRig(t, gencache.Config{}, textOptions{TTL: time.Hour})
	load := func(context.Context) (string, error) { return "loaded", nil }
	id, slug, uuid, withGeneration := 123456, "a-slug-that-is-longer-than-thirty-two-bytes", [16]byte{1}, r.under("s", "p")
	for name, keyOf := range map[string]func() gencache.Key{
		"an integer": func() gencache.Key { return gencache.RecordKey("post", id).At(someNoon) },
		"a string":   func() gencache.Key { return gencache.RecordKey("post", slug).At(someNoon) },
		"a UUID":     func() gencache.Key { return gencache.RecordKey("post", uuid).At(someNoon) },
		"two times":  func() gencache.Key { return gencache.RecordKey("post", -id).At(someNoon).At(someNoon) },
		"a scope":    func() gencache.Key { return withGeneration },
	} {
		r.set(keyOf(), "stored")
		r.touch("unrelated")
		hits := r.stats().Hits
		// Ristretto takes a buffer now and then for the hits that it is told of, which the average rounds away.
		assert.Zero(t, testing.AllocsPerRun(999, func() { r.cache.Get(r.ctx, keyOf()) }), "Get by %s", name)
		assert.Zero(t, testing.AllocsPerRun(999, func() { _, _ = r.cache.Fetch(r.ctx, keyOf(), load) }), "Fetch by %s", name)
		require.Equal(t, hits+2000, r.stats().Hits)
	}
}

func TestABatchOfHitsDoesNotAllocatePerKey(t *testing.T) {
	r := newRig(t, gencache.Config{}, textOptions{})
	keys := make([]gencache.Key, 100)
	for i := range keys {
		keys[i] = rowKey(i).At(someNoon)
		r.set(keys[i], "v")
	}
	load := func(context.Context, []gencache.Key, func(gencache.Key, string)) error { return errOutage }
	assert.EqualValues(t, 1, testing.AllocsPerRun(200, func() { r.cache.GetMulti(r.ctx, keys) }), "the results")
	assert.EqualValues(t, 2, testing.AllocsPerRun(200, func() {
		_, _ = gencache.FetchMulti(r.ctx, r.cache, keys, gencache.Key.CacheKey, load)
	}), "the results, and the function that converts keys")
	require.Zero(t, r.stats().Misses)
}

func TestAllocationsOfAWriteAndOfAMiss(t *testing.T) {
	r := newRig(t, gencache.Config{}, textOptions{})
	load := returning("loaded")
	var id int
	newKey := func() gencache.Key {
		id++
		return rowKey(id)
	}
	assert.EqualValues(t, 0, testing.AllocsPerRun(999, func() { r.cache.Get(r.ctx, newKey()) }), "Get")
	assert.EqualValues(t, 2, testing.AllocsPerRun(999, func() { r.set(newKey(), "v") }), "Set")
	assert.EqualValues(t, 10, testing.AllocsPerRun(999, func() { _, _ = r.cache.Fetch(r.ctx, newKey(), load) }), "Fetch")
}

func TestUsualKeysWithAGenerationAllocateOnlyToPassTheirParts(t *testing.T) {
	s, id := newBareStore(t), 123456
	var k gencache.Key
	for name, c := range map[string]struct {
		build func()
		most  float64
	}{
		"ScopedKey":        {func() { k = gencache.ScopedKey(s.Generation("a"), gencache.RecordKey("post", id).At(someNoon)) }, 0},
		"ScopeOf a number": {func() { k = gencache.ScopedKey(s.Generation(gencache.ScopeOf("tenant", id)), rowKey(id)) }, 0},
		"ScopeOf a UUID":   {func() { k = s.Generation(gencache.ScopeOf("tenant", ticket{1, 2})) }, 0},
		"ScopeOf a text":   {func() { k = s.Generation(gencache.ScopeOf("tenant", t.Name()[:20])) }, 0},
		"a record":         {func() { k = gencache.NewKey(s.Generation("a"), gencache.RecordKey("post", id).At(someNoon)) }, 2},
		"an id":            {func() { k = gencache.NewKey(s.Generation("a"), id) }, 3},
		"a version":        {func() { k = gencache.RecordKey("post", id).At(someNoon).Version(s.Generation("a")) }, 1},
	} {
		assert.LessOrEqual(t, testing.AllocsPerRun(100, c.build), c.most, name)
		assert.NoError(t, k.Err())
	}
}
