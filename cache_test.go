package gencache_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
)

// This file has the plainest promises of a cache. Those about time, concurrency and faults are in internal/test.

var keyP, keyQ, keyR = gencache.NewKey("p"), gencache.NewKey("q"), gencache.NewKey("r")

// newCache returns a store and a cache named "main", both with default settings.
func newCache(t *testing.T) (*gencache.Store, *gencache.Cache[string]) {
	store := must(gencache.NewStore(gencache.Config{}))
	t.Cleanup(func() { require.NoError(t, store.Close()) })
	return store, must(gencache.New(store, "main", gencache.Options[string]{}))
}

func set(t *testing.T, cache *gencache.Cache[string], k gencache.Key, v string) {
	t.Helper()
	require.NoError(t, cache.Set(t.Context(), k, v))
}

func wantHit(t *testing.T, cache *gencache.Cache[string], k gencache.Key, want string) {
	t.Helper()
	got, found := cache.Get(t.Context(), k)
	require.True(t, found, "%v misses", k)
	require.Equal(t, want, got)
}

func wantMiss(t *testing.T, cache *gencache.Cache[string], k gencache.Key) {
	t.Helper()
	got, found := cache.Get(t.Context(), k)
	require.False(t, found, "%v holds %q", k, got)
}

func TestTheZeroConfigAndOptionsWork(t *testing.T) {
	store, cache := newCache(t)
	wantMiss(t, cache, keyP)
	set(t, cache, keyP, "P")
	wantHit(t, cache, keyP, "P")
	assert.EqualValues(t, 64<<20, store.Stats().MaxBytes)
}

func TestABadConfigIsAnErrorThatNamesTheField(t *testing.T) {
	for field, config := range map[string]gencache.Config{
		"MaxBytes": {MaxBytes: -1}, "MaxLag": {MaxLag: -1}, "RemoteTimeout": {RemoteTimeout: -1},
	} {
		store, err := gencache.NewStore(config)
		assert.ErrorContains(t, err, "Config."+field+" is negative")
		assert.Nil(t, store)
	}
}

func TestBadOptionsAreAnErrorThatNamesTheCause(t *testing.T) {
	store, _ := newCache(t)
	for says, o := range map[string]gencache.Options[string]{
		"Options.TTL is negative":          {TTL: -1},
		"Options.NotFoundTTL is negative":  {NotFoundTTL: -1},
		"Options.StaleFor is negative":     {StaleFor: -1},
		"Options.StaleIfError is negative": {StaleIfError: -1},
		"Options.LoadTimeout is negative":  {LoadTimeout: -1},
		"StaleFor needs a LoadTimeout":     {TTL: 1, StaleFor: 1},
		"extend a TTL":                     {StaleFor: 1, LoadTimeout: 1},
		"Options.Jitter is negative":       {Jitter: -1},
		"Options.Lease is negative":        {Lease: -1},
		"more than the TTL of 0s":          {Jitter: 1},
		"more than the TTL of 1ns":         {TTL: 1, Jitter: 2},
		"can grant leases":                 {Lease: 1},
		"there is none":                    {StaleIfError: 1},
	} {
		c, err := gencache.New(store, "other", o)
		assert.ErrorContains(t, err, says)
		assert.Nil(t, c)
	}
	must(gencache.New(store, "other", gencache.Options[string]{})) // a refusal does not use the name up
}

func TestACacheNeedsAStoreAndANameOfItsOwn(t *testing.T) {
	store, cache := newCache(t)
	set(t, cache, keyP, "P")
	_, err := gencache.New(nil, "other", gencache.Options[string]{})
	assert.ErrorContains(t, err, "store is nil")
	_, err = gencache.New(store, "", gencache.Options[string]{})
	assert.ErrorContains(t, err, "name is empty")
	_, err = gencache.New(store, "main", gencache.Options[int]{})
	assert.ErrorContains(t, err, `"main" is in use`)
	wantHit(t, cache, keyP, "P")
}

func TestTheLastWriteWins(t *testing.T) {
	_, cache := newCache(t)
	for i := range 1000 {
		k := gencache.RecordKey("row", i)
		set(t, cache, k, "first")
		set(t, cache, k, "second")
		wantHit(t, cache, k, "second")
	}
}

func TestCachesOfOneStoreKeepTheirOwnValues(t *testing.T) {
	store, cache := newCache(t)
	numbers := must(gencache.New(store, "numbers", gencache.Options[int]{}))
	set(t, cache, keyP, "P")
	_, found := numbers.Get(t.Context(), keyP)
	require.False(t, found)

	require.NoError(t, numbers.Set(t.Context(), keyP, 1))
	require.NoError(t, numbers.Delete(t.Context(), keyP))
	require.NoError(t, numbers.Clear(t.Context()))
	wantHit(t, cache, keyP, "P")
}

func TestANewVersionMissesAndDeletesNothing(t *testing.T) {
	_, cache := newCache(t)
	set(t, cache, keyP.Version(1), "one")
	wantMiss(t, cache, keyP.Version(2))
	wantMiss(t, cache, keyP)
	set(t, cache, keyP.Version(2), "two")
	wantHit(t, cache, keyP.Version(1), "one")
	wantHit(t, cache, keyP.Version(2), "two")

	set(t, cache, keyP.Version(1), "one again")
	set(t, cache, keyP.Version(3), "three")
	wantHit(t, cache, keyP.Version(1), "one again")
	wantHit(t, cache, keyP.Version(2), "two")
}

func TestVersionsOfDifferentKindsHaveTheirOwnValues(t *testing.T) {
	_, cache := newCache(t)
	set(t, cache, keyP.Version(0), "counter")
	wantMiss(t, cache, keyP)
	wantMiss(t, cache, keyP.At(time.Unix(0, 0)))
}

func TestDeleteDoesTheValidKeysAndReportsTheOthers(t *testing.T) {
	_, cache := newCache(t)
	set(t, cache, keyP, "P")
	set(t, cache, keyQ, "Q")
	err := cache.Delete(t.Context(), keyP, gencache.Key{}, keyQ, keyR)
	require.ErrorIs(t, err, gencache.ErrInvalidKey)
	require.ErrorContains(t, err, "item 1")
	wantMiss(t, cache, keyP)
	wantMiss(t, cache, keyQ)
}

func TestAValueIsTheCallersOwn(t *testing.T) {
	store, _ := newCache(t)
	posts := must(gencache.New(store, "posts", gencache.Options[*Post]{}))
	given := &Post{Title: "stored"}
	require.NoError(t, posts.Set(t.Context(), keyP, given))
	given.Title = "changed by the writer"
	got, _ := posts.Get(t.Context(), keyP)
	got.Title = "changed by a reader"
	got, _ = posts.Get(t.Context(), keyP)
	require.Equal(t, "stored", got.Title)
}

func TestSharedTurnsCopyingOff(t *testing.T) {
	store, _ := newCache(t)
	posts := must(gencache.New(store, "posts", gencache.Options[*Post]{Shared: true}))
	stored := &Post{}
	require.NoError(t, posts.Set(t.Context(), keyP, stored))
	got, _ := posts.Get(t.Context(), keyP)
	require.Same(t, stored, got)
}
