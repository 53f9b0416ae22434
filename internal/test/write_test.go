package test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
)

func TestTheLongestDurationsDoNotOverflow(t *testing.T) {
	const ever = time.Duration(math.MaxInt64)
	onRig(t, textOptions{TTL: ever, NotFoundTTL: ever, StaleFor: ever, StaleIfError: ever, LoadTimeout: ever}, func(r *rig) {
		passTime(time.Hour)
		r.set(keyP, "P")
		r.wantFetch(keyQ, expiringAt(time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC), "Q"), "Q")
		require.NoError(r, r.cache.SetMulti(r.ctx, []gencache.Item[string]{{Key: keyR, Value: "R", TTL: time.Second}}))
		passTime(time.Hour)
		r.wantHit(keyP, "P")
		r.wantHit(keyQ, "Q")
		r.wantFetch(keyR, returning("new"), "R")
	})
}

func TestAValueThatIsTooLargeIsRefusedAndTakesThePreviousOneWithIt(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		huge := strings.Repeat("x", 1<<20/8)
		r.set(keyP, "small")
		r.set(keyQ, "Q")
		err := r.cache.Set(r.ctx, keyP, huge)
		require.ErrorIs(r, err, gencache.ErrTooLarge)
		require.ErrorContains(r, err, fmt.Sprint(len(huge)))
		r.wantMiss(keyP)

		r.wantFetch(keyP, returning(huge), huge)
		r.wantMiss(keyP)
		r.wantFetch(keyP, returning("small again"), "small again")
		r.wantHit(keyP, "small again")
		r.wantHit(keyQ, "Q")
	})
}

func TestAValueThatIsTooLargeReplacesASupersededOne(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		r.set(keyP.Version(1), "one")
		r.set(keyP.Version(2), "two")
		require.ErrorIs(r, r.cache.Set(r.ctx, keyP.Version(1), strings.Repeat("x", 1<<20)), gencache.ErrTooLarge)
		r.wantMiss(keyP.Version(1))
		r.wantHit(keyP.Version(2), "two")
	})
}

func TestAValueLivesForItsTTLHoweverOftenItIsRead(t *testing.T) {
	onBothRigs(t, textOptions{TTL: time.Minute}, func(r *rig) {
		r.wantFetch(keyQ, taking(time.Second, returning("Q")), "Q")
		r.set(keyP, "P")
		for _, step := range []time.Duration{time.Second, time.Minute - time.Second - 1} {
			passTime(step)
			r.wantHit(keyP, "P")
			r.wantHit(keyQ, "Q")
		}
		passTime(1)
		r.wantMiss(keyP)
		r.wantFetch(keyQ, returning("new"), "new")
	})
}

func TestClearOutdatesEveryEntry(t *testing.T) {
	onRig(t, textOptions{NotFoundTTL: time.Hour}, func(r *rig) {
		keys := []gencache.Key{keyP, keyQ.Version(1), keyQ.Version(2), r.under("s", "p")}
		for _, k := range keys {
			r.set(k, "old")
		}
		r.wantFetchError(keyR, failingWith(gencache.ErrNotFound), gencache.ErrNotFound)
		require.NoError(r, r.cache.Clear(r.ctx))
		for _, k := range append(keys, keyR) {
			r.wantFetch(k, returning("new"), "new")
			r.wantHit(k, "new")
		}
	})
}

func TestDeleteRemovesEveryVersionOfAnIdentity(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		r.set(keyQ, "Q")
		for i := range 500 {
			r.set(keyP.Version(i), "old")
			r.set(keyP.Version(i+1), "new")
			require.NoError(r, r.cache.Delete(r.ctx, keyP.Version("any")))
			r.wantMiss(keyP.Version(i))
			r.wantMiss(keyP.Version(i + 1))
		}
		passTime(time.Second)
		r.wantMiss(keyP.Version(500))
		r.wantHit(keyQ, "Q")
		r.set(keyP, "back")
		r.wantHit(keyP, "back")
	})
}

func TestAValueWithoutATTLStays(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		r.set(keyP, "P")
		passTime(48 * time.Hour)
		r.wantHit(keyP, "P")
	})
}
