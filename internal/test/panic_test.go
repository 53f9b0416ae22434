package test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/cachetest"
)

func TestAPanicInSizeCostsOnlyThatValue(t *testing.T) {
	size := func(v string) int64 {
		if strings.EqualFold(v, "bad") {
			panic("Size broke")
		}
		return 1
	}
	onBothRigs(t, textOptions{Size: size}, func(r *rig) {
		r.set(keyP, "previous")
		err := r.cache.SetMulti(r.ctx, []gencache.Item[string]{{Key: keyP, Value: "bad"}, {Key: keyQ, Value: "Q"}})
		require.ErrorContains(r, err, "Options.Size: panic: Size broke")
		require.Contains(r, r.logged.String(), "Size broke")
		r.wantMiss(keyP)
		r.wantHit(keyQ, "Q")

		loader := r.beginAll(r.ctx, articles("bad good"), batchTaking(time.Second, &syncedText{}))
		r.wantFetch(articleKey("bad"), returning("own"), "BAD")
		loader.want("BAD GOOD")
		r.wantMiss(articleKey("bad"))
		r.wantHit(articleKey("good"), "GOOD")
	})
}

func TestAPanicInATraceFunctionChangesNoResult(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		r.ctx = gencache.WithTrace(r.ctx, func(gencache.Event) { panic("the trace broke") })
		loader := r.begin(r.ctx, keyP, taking(time.Second, returning("P")))
		r.wantFetch(keyP, returning("own"), "P")
		loader.want("P")
		r.wantHit(keyP, "P")
		r.wantFetch(keyQ, withholding("Q"), "Q")
		r.wantAll(articles("p q"), inCapitals, "P Q")
		require.Contains(r, r.logged.String(), "the trace broke")
	})
}

// touchyCodec panics when it is to encode "unwritable" or to decode "unreadable".
type touchyCodec struct{}

func (touchyCodec) Marshal(v string) ([]byte, error) {
	if v == "unwritable" {
		panic("cannot encode " + v)
	}
	return []byte(v), nil
}

func (touchyCodec) Unmarshal(b []byte) (string, error) {
	if string(b) == "unreadable" {
		panic("cannot decode " + string(b))
	}
	return string(b), nil
}

func TestAPanicInACodecOnlyKeepsThatValueFromBeingShared(t *testing.T) {
	o := textOptions{Remote: cachetest.NewRemote(), Codec: touchyCodec{}}
	onRig(t, o, func(r *rig) {
		r.wantFetch(keyP, returning("unwritable"), "unwritable")
		r.wantFetch(keyQ, returning("unreadable"), "unreadable")
		r.set(keyR, "previous")
		require.ErrorContains(r, r.cache.Set(r.ctx, keyR, "unwritable"), "Codec.Marshal: panic")
		r.set(articleKey("a"), "A")
		keys := []gencache.Key{keyP, keyQ, keyR, articleKey("a")}
		assert.Empty(r, r.cache.GetMulti(r.ctx, keys).Missing())
		assert.EqualValues(r, 2, r.stats().CodecErrors)

		other := newRig(r.T, gencache.Config{}, o)
		assert.Equal(r, "- - - A", spellResults(other.cache.GetMulti(r.ctx, keys)))
		assert.EqualValues(r, 1, other.stats().CodecErrors)
		other.wantFetch(keyQ, returning("Q"), "Q")

		logged := r.logged.String() + other.logged.String()
		assert.Equal(r, 2, strings.Count(logged, "panicked=true"), "once for each cache")
		assert.NotRegexp(r, "unwritable|unreadable", logged)
	})
}

func TestALoadersStackIsLoggedWhenItPanicsOnAnotherGoroutine(t *testing.T) {
	onRig(t, textOptions{LoadTimeout: time.Second}, func(r *rig) {
		assert.Equal(r, "the loader broke", r.begin(r.ctx, keyP, panickingLoader).wait().panicked)
		assert.Equal(r, 1, strings.Count(r.logged.String(), "panickingLoader"))
	})
}
