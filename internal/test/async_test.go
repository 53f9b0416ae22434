package test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
)

// noting returns a FetchAsync callback that writes down its label and what it gets.
func noting(notes *syncedText, label any) func(string, error) {
	return func(v string, err error) { fmt.Fprintf(notes, "%v:%s:%v ", label, v, err) }
}

func TestFetchAsyncReturnsBeforeItsLoaderAndItsCallback(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		var notes syncedText
		r.set(keyQ, "Q")
		began := time.Now()
		for _, k := range []gencache.Key{keyP, keyQ} {
			r.cache.FetchAsync(r.ctx, k, taking(time.Second, returning("P")), func(v string, err error) {
				time.Sleep(time.Second)
				noting(&notes, time.Since(began))(v, err)
			})
		}
		require.Zero(r, time.Since(began))
		passTime(time.Minute)
		require.Equal(r, "1s:Q:<nil> 2s:P:<nil> ", notes.String())
	})
}

func TestCallbacksKeepTheirOrderWhenALaterCallFinishesFirst(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		var notes syncedText
		r.cache.FetchAsync(r.ctx, keyP, taking(time.Minute, returning("slow")), noting(&notes, 1))
		r.cache.FetchAsync(r.cancelledAfter(time.Second), keyP, returning("own"), noting(&notes, 2))
		r.set(keyP, "set")
		r.cache.FetchAsync(r.ctx, keyP, returning("own"), noting(&notes, 3))
		passTime(time.Hour)
		require.Equal(r, "1:slow:<nil> 2::context canceled 3:set:<nil> ", notes.String())
	})
}

func TestACallbackMayCallTheCache(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		var notes syncedText
		r.cache.FetchAsync(r.ctx, keyP, returning("P"), func(string, error) {
			r.cache.FetchAsync(r.ctx, keyP, returning("own"), noting(&notes, 2))
			noting(&notes, 1)(r.cache.Fetch(r.ctx, keyP, returning("own")))
		})
		passTime(time.Second)
		require.Equal(r, "1:P:<nil> 2:P:<nil> ", notes.String())
	})
}

func TestFetchAsyncWithoutACallbackWarmsTheCache(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		r.cache.FetchAsync(r.ctx, keyP, taking(time.Second, returning("P")), nil)
		r.wantFetch(keyP, returning("own"), "P")
		passTime(time.Second)
		require.Empty(r, r.logged.String())
	})
}

func TestEveryFailureOfFetchAsyncReachesItsCallback(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		for _, c := range []struct {
			key  gencache.Key
			load textLoader
			says string
		}{
			{gencache.Key{}, returning("v"), "invalid key"},
			{keyP, nil, "loader is nil"},
			{keyP, failingWith(errOutage), errOutage.Error()},
			{keyP, failingWith(gencache.ErrNotFound), "not found"},
			{keyP, panickingLoader, "the loader broke"},
			{keyP, exitingLoader, "gencache:"},
		} {
			failed := make(chan error)
			r.cache.FetchAsync(r.ctx, c.key, c.load, func(_ string, err error) { failed <- err })
			assert.ErrorContains(r, <-failed, c.says)
		}
	})
}

func TestACallbackThatPanicsOrExitsDoesNotHoldUpTheNext(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		var notes syncedText
		r.cache.FetchAsync(r.ctx, keyP, returning("P"), func(string, error) { panic("the callback broke") })
		r.cache.FetchAsync(r.ctx, keyP, returning("P"), func(string, error) { _, _ = exitingLoader(r.ctx) })
		r.cache.FetchAsync(r.ctx, keyP, returning("P"), noting(&notes, 3))
		passTime(time.Second)
		require.Equal(r, "3:P:<nil> ", notes.String())
		require.Contains(r, r.logged.String(), "the callback broke")
	})
}

func TestALoaderThatWaitsForFetchAsyncInheritsItsScopes(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		r.wantFetch(keyP, func(ctx context.Context) (string, error) {
			inner := make(chan string)
			r.cache.FetchAsync(ctx, keyQ, dependingOn("s", "Q"), func(v string, _ error) { inner <- v })
			return <-inner, nil
		}, "Q")
		r.wantHit(keyP, "Q")
		r.touch("s")
		r.wantMiss(keyP)
	})
}
