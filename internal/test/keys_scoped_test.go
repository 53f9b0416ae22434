package test

import (
	"fmt"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/key"
)

// A generation and then a record has a compact form of its own. These tests hold it to the rules of every other key.

// scopedPairs returns pairs of parts on both sides of each condition of the compact form.
func scopedPairs(s *gencache.Store) (pairs [][2]gencache.Key) {
	a, post := s.Generation("a"), gencache.RecordKey("post", 1)
	firsts := []gencache.Key{
		a, s.Generation("b"), s.Generation(""), s.Generation(gencache.Scope(strings.Repeat("a", 2000))),
		a.Identity(), a.At(someNoon), a.Identity().Version(7), gencache.NewKey(a), gencache.NewKey(), post,
	}
	records := []gencache.Key{
		post, gencache.RecordKey("post", 2), gencache.RecordKey("post", -1), gencache.RecordKey("page", 1),
		gencache.RecordKey("post", "1"), gencache.RecordKey("post", ""), gencache.RecordKey("post", [16]byte{7: 1}),
		gencache.RecordKey("post", [16]byte{7: 1, 15: 1}), gencache.NewKey(s.Generation("b"), post), a,
	}
	for _, first := range firsts {
		for _, r := range records {
			// The counter has the bits of the time.
			whole := someNoon.Truncate(1e9)
			for _, second := range []gencache.Key{r, r.At(whole), r.Version(whole.Unix()), r.Version("etag"), r.Version(a)} {
				pairs = append(pairs, [2]gencache.Key{first, second})
			}
		}
	}
	return pairs
}

func TestAPairOfKeysIsOneKeyHoweverItIsSpelled(t *testing.T) {
	for _, p := range scopedPairs(newRig(t, gencache.Config{}, textOptions{}).store) {
		k := gencache.NewKey(p[0], p[1])
		require.NoError(t, k.Err())
		require.Equal(t, k, gencache.NewKey(keyed{p[0]}, &p[1]))
		require.Equal(t, k, gencache.ScopedKey(p[0], p[1]))
		require.Equal(t, k.Identity(), gencache.NewKey(p[0].Identity(), p[1].Identity()))

		// A third part forces the general form, whose encoding must start with the same bytes.
		short, long := key.Key(k.Identity()), key.Key(gencache.NewKey(p[0], p[1], nil).Identity())
		require.Equal(t, strings.TrimSuffix(string(long.AppendAddress(nil)), "ne\x00")+"e\x00", string(short.AppendAddress(nil)))
	}
}

func TestPairsOfKeysNeverShareAnEntry(t *testing.T) {
	r := newRig(t, gencache.Config{}, textOptions{})
	var items []gencache.Item[string]
	add := func(k gencache.Key) {
		items = append(items, gencache.Item[string]{Key: k, Value: fmt.Sprint(len(items), k)})
	}
	for _, p := range scopedPairs(r.store) {
		add(gencache.NewKey(p[0], p[1]))
		add(gencache.NewKey(p[0], []gencache.Key{p[1]}))
		add(gencache.NewKey([]gencache.Key{p[0]}, p[1]))
		add(gencache.NewKey(p[0], p[1]).Version(7))
	}
	for _, it := range items {
		_, found := r.cache.Get(r.ctx, it.Key)
		require.False(t, found, "%v found the entry of an earlier key", it.Key)
		r.set(it.Key, it.Value)
		got, _ := r.cache.Get(r.ctx, it.Key)
		require.Equal(t, it.Value, got)
	}
}

func TestATouchOutdatesARecordUnderItsGeneration(t *testing.T) {
	post := gencache.RecordKey("post", 1)
	for name, version := range map[string]func(gencache.Key) gencache.Key{
		"none":    gencache.Key.CacheKey,
		"time":    func(k gencache.Key) gencache.Key { return k.At(someNoon) },
		"counter": func(k gencache.Key) gencache.Key { return k.Version(7) },
		"text":    func(k gencache.Key) gencache.Key { return k.Version("etag") },
	} {
		r := newRig(t, gencache.Config{}, textOptions{})
		keyOf := func() gencache.Key { return gencache.NewKey(r.store.Generation("tenant"), version(post)) }
		before := keyOf()
		r.set(before, "old")
		r.set(version(before.Identity()), "without the generation")
		r.touch("tenant")
		assert.NotEqual(t, before, keyOf(), name)
		assert.Empty(t, r.cache.GetMulti(r.ctx, []gencache.Key{before, keyOf()}).Values(), name)
	}
}

func TestARecordUnderAGenerationHasTheLimitOfAnyIdentity(t *testing.T) {
	r := newRig(t, gencache.Config{}, textOptions{})
	half := strings.Repeat("x", 33<<10)
	k := gencache.NewKey(r.store.Generation(gencache.Scope(half)), gencache.RecordKey(half, 1))
	assert.ErrorIs(t, k.Err(), gencache.ErrInvalidKey)
}

func TestKeysWithAGenerationAreOneKeyHoweverTheyAreSpelled(t *testing.T) {
	r := newRig(t, gencache.Config{}, textOptions{})
	a, b, post := r.store.Generation("a"), r.store.Generation("b"), gencache.RecordKey("post", 1)
	assert.Equal(t, gencache.NewKey(a, 300), gencache.NewKey(keyed{a}, uint16(300)))
	assert.Equal(t, gencache.NewKey(a, 300).Identity(), gencache.NewKey(a.Identity(), 300))
	assert.Equal(t, gencache.NewKey(a, 300).Identity(), gencache.NewKey(a.At(someNoon), 300).Identity())
	assert.Equal(t, post.Version(a), post.Version(keyed{a}))
	assert.Equal(t, post, post.At(someNoon).Version(a).Identity())

	for _, k := range []gencache.Key{
		gencache.NewKey(a, 1), gencache.NewKey(a, 2), gencache.NewKey(b, 1), gencache.NewKey(a.Identity(), 1), gencache.NewKey(a, 1).Version(0),
		post, post.Version(0), post.Version(a), post.Version(b), post.Version(0).Version(a), post.At(time.Unix(0, 0)).Version(a),
		post.Version(a).Version(b), gencache.NewKey(a, post),
	} {
		_, found := r.cache.Get(r.ctx, k)
		require.False(t, found, "%v found the entry of an earlier key", k)
		r.set(k, k.String())
		r.wantHit(k, k.String())
	}
}

func TestATouchOfAnyGenerationInALongChainOutdatesTheKey(t *testing.T) {
	r := newRig(t, gencache.Config{}, textOptions{})
	chain := func() gencache.Key {
		k := keyP
		for i := range 100 {
			k = k.Version(r.store.Generation(gencache.ScopeOf("tenant", i*7%60))) // out of order, and with repeats
		}
		return k
	}
	for _, i := range []int{0, 31, 59} {
		before := chain()
		left, right := before.Version(r.store.Generation("left")), before.Version(r.store.Generation("right"))
		require.Equal(t, chain().Version(r.store.Generation("left")), left, "a chain may fork")
		require.Equal(t, chain().Version(r.store.Generation("right")), right)
		r.set(before, "old")
		r.wantHit(chain(), "old")
		r.touch(gencache.ScopeOf("tenant", i))
		assert.Empty(t, r.cache.GetMulti(r.ctx, []gencache.Key{before, chain()}).Values())
	}
}

func TestACloneSharesNoStringWithTheCaller(t *testing.T) {
	s := newBareStore(t)
	for _, keyOf := range []func(string) gencache.Key{
		func(text string) gencache.Key { return gencache.RecordKey(text, 1) },
		func(text string) gencache.Key { return gencache.RecordKey(text, text).At(someNoon) },
		func(text string) gencache.Key { return gencache.NewKey(text, text, text) },
		func(text string) gencache.Key {
			return gencache.ScopedKey(s.Generation(gencache.Scope(text)), gencache.RecordKey(text, 1))
		},
	} {
		buffer := []byte("before")
		k := key.Key(keyOf(unsafe.String(&buffer[0], len(buffer))))
		clone := k.Clone()
		copy(buffer, "after!")
		assert.Equal(t, keyOf("before"), gencache.Key(clone))
	}
}
