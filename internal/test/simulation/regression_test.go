package simulation

import (
	"context"
	"log/slog"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/cachetest"
)

// Histories that once broke a promise, and that random seeds take long to find.

func newStore(t *testing.T, log gencache.Log) *gencache.Store {
	store, err := gencache.NewStore(gencache.Config{Log: log, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	t.Cleanup(func() { _ = store.Close() }) // some tests end with touches unsent
	return store
}

func newCache(t *testing.T, store *gencache.Store, name string, o gencache.Options[string]) *gencache.Cache[string] {
	cache, err := gencache.New(store, name, o)
	require.NoError(t, err)
	return cache
}

func TestAnswersOfALoaderThatRanOutOfTimeAreNotStored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache := newCache(t, newStore(t, nil), "c", gencache.Options[string]{LoadTimeout: time.Second})
		k := gencache.NewKey("k")
		results, err := gencache.FetchMulti(t.Context(), cache, []gencache.Key{k}, gencache.Key.CacheKey,
			func(ctx context.Context, _ []gencache.Key, put func(gencache.Key, string)) error {
				put(k, "private")
				time.Sleep(2 * time.Second)
				gencache.DontStore(ctx)
				return nil
			})
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, []string{"private"}, results.Values())
		time.Sleep(2 * time.Second)
		_, found := cache.Get(t.Context(), k)
		assert.False(t, found)
	})
}

func TestALoaderThatRanOutOfTimeRefreshesNothingWithItsOldData(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, k := newStore(t, nil), gencache.NewKey("k")
		outer := newCache(t, store, "outer", gencache.Options[string]{LoadTimeout: time.Second})
		inner := newCache(t, store, "inner", gencache.Options[string]{TTL: time.Second, StaleFor: time.Hour, LoadTimeout: time.Second})
		fetchInner := func(ctx context.Context, data string) (string, error) {
			return inner.Fetch(ctx, k, func(ctx context.Context) (string, error) {
				gencache.DependOn(ctx, "data")
				return data, nil
			})
		}
		_, err := outer.Fetch(t.Context(), k, func(ctx context.Context) (string, error) {
			time.Sleep(time.Minute)
			return fetchInner(ctx, "old")
		})
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.NoError(t, store.Touch(t.Context(), "data"))
		_, err = fetchInner(t.Context(), "new")
		require.NoError(t, err)

		time.Sleep(2 * time.Minute)
		v, err := fetchInner(t.Context(), "new")
		require.NoError(t, err)
		assert.Equal(t, "new", v)
	})
}

func TestSyncsDoNotQueueBehindASilentLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := cachetest.NewLog()
		store := newStore(t, log)
		log.SetSilent(true)
		require.Error(t, store.Touch(t.Context(), "unsent"))

		began := time.Now()
		var callers sync.WaitGroup
		for range 1000 {
			callers.Go(func() { assert.Error(t, store.Sync(context.Background())) })
		}
		callers.Wait()
		assert.Less(t, time.Since(began), 5*time.Second)
	})
}

func TestAForgottenDeleteStillKeepsOutTheRemotesValue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, row := t.Context(), gencache.RecordKey("row", 1)
		readersLog, options := cachetest.NewLog(), gencache.Options[string]{Remote: cachetest.NewRemote()}
		writersLog := readersLog.Link()
		reader, writer := newCache(t, newStore(t, readersLog), "c", options), newStore(t, writersLog)
		cache := newCache(t, writer, "c", options)
		require.NoError(t, cache.Set(ctx, row.Version(1), "deleted"))
		writersLog.Flush()

		// The reader gets the Delete only as "everything may have changed".
		writersLog.SetError(errNetwork)
		require.Error(t, cache.Delete(ctx, row))
		require.Error(t, writer.Touch(ctx, longScopes()...))
		writersLog.SetError(nil)
		time.Sleep(time.Minute)

		readersLog.SetSilent(true)
		time.Sleep(time.Minute)
		_, found := reader.Get(ctx, row.Version(1))
		assert.False(t, found)
	})
}

func TestAWaiterHeedsTheNewsThatEndsAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, log, k := t.Context(), cachetest.NewLog(), gencache.RecordKey("row", 1).Version(1)
		cache, other := newCache(t, newStore(t, log), "c", gencache.Options[string]{}), newStore(t, log.Link())
		log.SetError(errNetwork)
		cache.FetchAsync(ctx, k, func(ctx context.Context) (string, error) {
			gencache.DependOn(ctx, "data")
			time.Sleep(time.Minute)
			return "old", nil
		}, nil)
		time.Sleep(time.Second)
		require.NoError(t, other.Touch(ctx, "data"))

		time.Sleep(30 * time.Second)
		time.AfterFunc(time.Second, func() { log.SetError(nil) })
		v, err := cache.Fetch(ctx, k, func(context.Context) (string, error) { return "new", nil })
		require.NoError(t, err)
		assert.Equal(t, "new", v)
	})
}

func TestABatcherGivesNoLaterCallerAValueMadeFromARecordOfBeforeATouch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, store, k := t.Context(), newStore(t, nil), gencache.NewKey("k")
		pages := newCache(t, store, "pages", gencache.Options[string]{})
		batcher, err := gencache.NewBatcher(newCache(t, store, "rows", gencache.Options[string]{}),
			func(string) gencache.Key { return k },
			func(ctx context.Context, records []string, put func(string, string)) error {
				gencache.DependOn(ctx, "data")
				put(records[0], records[0])
				return nil
			}, gencache.BatchOptions{Wait: time.Second})
		require.NoError(t, err)
		pages.FetchAsync(ctx, k, func(ctx context.Context) (string, error) { return batcher.Fetch(ctx, "old") }, nil)
		synctest.Wait()

		require.NoError(t, store.Touch(ctx, "data"))
		v, err := batcher.Fetch(ctx, "new")
		require.NoError(t, err)
		assert.Equal(t, "new", v)
	})
}

func TestGoexitInAVerifyingLoaderLeavesNobodyHanging(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, hit, joined := t.Context(), gencache.NewKey("hit"), gencache.NewKey("joined")
		cache := newCache(t, newStore(t, nil), "c", gencache.Options[string]{LoadTimeout: time.Minute})
		require.NoError(t, cache.Set(ctx, hit, "cached"))
		cache.FetchAsync(ctx, joined, func(context.Context) (string, error) {
			time.Sleep(time.Second)
			return "loaded", nil
		}, nil)

		results, err := gencache.FetchMulti(gencache.Verify(ctx), cache, []gencache.Key{hit, joined}, gencache.Key.CacheKey,
			func(context.Context, []gencache.Key, func(gencache.Key, string)) error {
				runtime.Goexit()
				return nil
			})
		require.NoError(t, err)
		assert.Equal(t, []string{"cached", "loaded"}, results.Values())
	})
}
