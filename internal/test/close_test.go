package test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
)

func TestAfterCloseReadsMissAndEverythingElseFails(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		r.set(keyP, "P")
		require.NoError(r, r.store.Close())
		require.NoError(r, r.store.Close())

		r.wantMiss(keyP)
		assert.Equal(r, "-", spellResults(r.cache.GetMulti(r.ctx, []gencache.Key{keyP})))
		assert.Zero(r, r.store.Stats().Bytes)
		assert.NoError(r, r.store.Generation("s").Err())
		for name, call := range everyCall(r, keyP) {
			if err := call(); name != "reads" {
				assert.ErrorIs(r, err, gencache.ErrClosed, name)
			}
		}
		_, err := gencache.New(r.store, "late", textOptions{})
		assert.ErrorIs(r, err, gencache.ErrClosed)
		assert.Zero(r, r.stats().Loads)
	})
}

func everyCall(r *rig, k gencache.Key) map[string]func() error {
	return map[string]func() error{
		"Set":      func() error { return r.cache.Set(r.ctx, k, "v") },
		"SetMulti": func() error { return r.cache.SetMulti(r.ctx, []gencache.Item[string]{{Key: k}, {Key: keyQ}}) },
		"Delete":   func() error { return r.cache.Delete(r.ctx, k) },
		"Clear":    func() error { return r.cache.Clear(r.ctx) },
		"Touch":    func() error { return r.store.Touch(r.ctx, "s") },
		"Sync":     func() error { return r.store.Sync(r.ctx) },
		"Fetch": func() error {
			_, err := r.cache.Fetch(r.ctx, k, r.enclosing(r.under("s", "q"), returning("Q")))
			return err
		},
		"FetchMulti": func() error {
			_, err := r.fetchAll(r.ctx, articles("p q"), inCapitals)
			return err
		},
		"FetchAsync": func() error {
			done := make(chan error)
			r.cache.FetchAsync(r.ctx, k, returning("v"), func(_ string, err error) { done <- err })
			return <-done
		},
		"reads": func() error {
			r.cache.Get(r.ctx, k)
			r.cache.GetMulti(r.ctx, []gencache.Key{k, keyQ})
			r.store.Stats()
			return nil
		},
	}
}

// The bubble fails the test if a call hangs or a goroutine is left.
func TestCloseIsSafeWhileEveryMethodRuns(t *testing.T) {
	for round := range 20 {
		onRigWith(t, gencache.Config{MaxBytes: 16 << 10}, textOptions{LoadTimeout: time.Duration(round%2) * time.Minute}, func(r *rig) {
			var all sync.WaitGroup
			for worker := range 8 {
				all.Go(func() {
					for i := range 15 {
						if worker < 2 && i == round/2 {
							assert.NoError(r, r.store.Close())
						}
						for name, call := range everyCall(r, rowKey(i*worker)) {
							if err := call(); !errors.Is(err, gencache.ErrClosed) {
								assert.NoError(r, err, name)
							}
						}
					}
				})
			}
			all.Wait()
			assert.Zero(r, r.stats().Entries)
		})
	}
}

func TestCloseReleasesWaitersAndKeepsNothingOfARunningLoad(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		loader := r.begin(r.ctx, keyP, taking(time.Hour, returning("P")))
		waiter := r.begin(r.ctx, keyP, returning("own"))
		require.NoError(r, r.store.Close())
		require.Zero(r, waiter.wantError(gencache.ErrClosed).took)
		loader.want("P")
		r.wantMiss(keyP)
	})
}

func TestCloseCancelsTheLoadsThatItOwnsAndWaitsForThem(t *testing.T) {
	onRig(t, whileRefreshing, func(r *rig) {
		var ended syncedText
		load := func(ctx context.Context) (string, error) {
			<-ctx.Done()
			time.Sleep(time.Millisecond)
			_, _ = ended.Write([]byte("."))
			return "", ctx.Err()
		}
		r.expire(keyP)
		r.wantFetch(keyP, load, "old")
		caller := r.begin(r.ctx, keyQ, load)
		r.cache.FetchAsync(r.ctx, keyR, load, nil)
		synctest.Wait()
		require.NoError(r, r.store.Close())
		require.Equal(r, "...", ended.String())
		caller.wantError(gencache.ErrClosed)
	})
}

func TestCloseWaitsOneSecondForALoaderThatIsStuck(t *testing.T) {
	onRig(t, textOptions{LoadTimeout: time.Hour}, func(r *rig) {
		caller := r.begin(r.ctx, keyP, thenPausing(time.Minute, returning("P")))
		began := time.Now()
		require.NoError(r, r.store.Close())
		require.Equal(r, time.Second, time.Since(began))
		require.Zero(r, caller.wantError(gencache.ErrClosed).took)
		passTime(time.Minute)
	})
}

func TestALoaderOrACallbackMayCloseTheStore(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		r.begin(r.ctx, keyP, func(context.Context) (string, error) { return "P", r.store.Close() }).wait()
		r.wantFetchError(keyP, returning("P"), gencache.ErrClosed)
		passTime(time.Second)
	})
	onRig(t, textOptions{}, func(r *rig) {
		closed := make(chan error)
		r.cache.FetchAsync(r.ctx, keyP, returning("P"), func(string, error) { closed <- r.store.Close() })
		require.NoError(r, <-closed)
	})
}

func TestCloseLetsATouchThatIsOnItsWayArrive(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		p := f.start()
		p.log.SetDelay(2 * time.Millisecond)
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		require.Error(t, p.store.Touch(ctx, "prices"))
		require.NoError(t, p.store.Close())
		page, err := f.log.Read(t.Context(), gencache.Position{}, 0)
		require.NoError(t, err)
		assert.Equal(t, []gencache.Scope{"prices"}, page.Scopes)
	})
}
