package test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
)

func TestAVersionOfWholeSecondsIsNotStoredWhileAnotherEditMayShareIt(t *testing.T) {
	post := gencache.RecordKey("post", 1)
	for name, keyAt := range map[string]func(*rig, time.Time) gencache.Key{
		"At":          func(_ *rig, at time.Time) gencache.Key { return post.At(at) },
		"Version":     func(_ *rig, at time.Time) gencache.Key { return post.Version("draft", &at) },
		"a Unix time": func(_ *rig, at time.Time) gencache.Key { return post.Version(at.Unix()) },
		"extended":    func(_ *rig, at time.Time) gencache.Key { return post.At(at).Version("en").At(at.Add(-time.Hour)) },
		"nested":      func(_ *rig, at time.Time) gencache.Key { return gencache.NewKey("card", post.At(at)) },
		"a collection": func(_ *rig, at time.Time) gencache.Key {
			return gencache.CollectionKey(keyP, []gencache.Key{post.At(at), keyQ})
		},
		"scoped": func(r *rig, at time.Time) gencache.Key {
			return gencache.ScopedKey(r.store.Generation("s"), post.At(at))
		},
	} {
		t.Run(name, func(t *testing.T) {
			onRig(t, textOptions{}, func(r *rig) {
				k := keyAt(r, time.Now().Add(time.Second)) // as a server that rounds would give it
				first := r.begin(r.ctx, k, taking(time.Millisecond, returning("first edit")))
				r.wantFetch(k, returning("second edit"), "second edit")
				first.want("first edit")
				r.set(k, "third edit")
				r.wantFetch(k, taking(time.Minute, returning("slow")), "slow")
				r.wantMiss(k)

				r.wantFetch(k, returning("settled"), "settled")
				r.wantHit(k, "settled")
			})
		})
	}
}

func TestOtherTimesInAKeyAreStoredAtOnce(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		now := time.Now()
		for _, k := range []gencache.Key{
			keyP.At(now.Add(time.Microsecond)), keyP.At(now.Add(-2 * time.Second)), keyP.At(now.Add(time.Hour)),
			gencache.NewKey("day", now), gencache.NewKey("day", now).Version(1, 2), gencache.NewKey(keyP.At(now), 1).Identity(),
		} {
			r.wantFetch(k, returning("v"), "v")
			r.wantHit(k, "v")
		}
	})
}

func TestARecordThatIsLoadedAtAnotherVersionIsReturnedAndNotStored(t *testing.T) {
	type row struct{ article }
	old, current := article{"a", 1}, article{"a", 2}
	onRig(t, textOptions{}, func(r *rig) {
		assert.False(r, fetchStores(r, current.CacheKey(), old))
		assert.False(r, fetchStores(r, current.CacheKey(), &old))
		assert.False(r, fetchStores[any](r, current.CacheKey(), old))
		assert.False(r, fetchStores(r, current.CacheKey(), row{old}))
		assert.False(r, fetchStores(r, gencache.ScopedKey(r.store.Generation("s"), numbered{2}.CacheKey()), numbered{1}))

		assert.True(r, fetchStores(r, current.CacheKey(), current))
		assert.True(r, fetchStores(r, current.CacheKey().Version("en"), current), "the key adds to the record's version")
		assert.True(r, fetchStores(r, current.CacheKey().Identity(), current), "the key has no version")
		assert.True(r, fetchStores(r, current.CacheKey(), article{"b", 1}), "the value is another record")
		assert.True(r, fetchStores[*article](r, current.CacheKey(), nil))
	})
}

// numbered is a record whose id is a number.
type numbered struct{ version int }

func (n numbered) CacheKey() gencache.Key {
	return gencache.RecordKey("numbered", 1).Version(n.version)
}

// fetchStores fetches v under k in a new cache, and reports whether it was stored.
func fetchStores[V any](r *rig, k gencache.Key, v V) bool {
	c := addCache(r, fmt.Sprint("cache ", len(r.checks)), gencache.Options[V]{})
	got, err := c.Fetch(r.ctx, k, func(context.Context) (V, error) { return v, nil })
	require.NoError(r, err)
	require.Equal(r, v, got)
	_, stored := c.Get(r.ctx, k)
	return stored
}

func TestAVersionThatANewOneReplacesIsNoEviction(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		for version := range 500 {
			r.set(keyP.Version(version), strings.Repeat("x", 1000))
		}
		require.Less(r, r.stats().Entries, int64(100))
		assert.Zero(r, r.stats().Evictions)
	})
}
