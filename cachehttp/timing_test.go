package cachehttp_test

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/cachehttp"
	"github.com/gencache/gencache/cachetest"
)

func TestServerTimingIsOffByDefault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startProcess(t, newDatabase(), cachehttp.Options{})
		assert.Empty(t, p.serve("POST", "", p.showTitle).Header().Values("Server-Timing"))
	})
}

func TestServerTimingHasNumbersAndNoUsersText(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const text = "secret\", x;desc=\"\r\n"
		p := startProcess(t, newDatabase(), cachehttp.Options{ServerTiming: true})
		remote := cachetest.NewRemote()
		remote.SetDelay(2 * time.Millisecond)
		p.log.SetDelay(time.Millisecond)
		cache := newCache(t, p.store, text, gencache.Options[string]{Remote: remote})
		w := p.serve("GET", "", func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Server-Timing", "app;dur=1")
			_, _ = cache.Fetch(r.Context(), gencache.NewKey(text), func(context.Context) (string, error) {
				time.Sleep(30 * time.Millisecond)
				return "", errors.New(text)
			})
			p.showTitle(w, r)
		})
		assert.Equal(t, []string{
			"app;dur=1", `cache;desc="hits=1 misses=1", cache-sync;dur=1.00, cache-remote;dur=2.00, cache-load;dur=30.00`,
		}, w.Header().Values("Server-Timing"))
		assert.Contains(t, p.serve("POST", "", p.showTitle).Header().Get("Server-Timing"), `cache;desc="hits=0 misses=1"`)
	})
}

func TestServerTimingCountsNestedAndConcurrentLoadsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startProcess(t, newDatabase(), cachehttp.Options{ServerTiming: true})
		fetch := func(ctx context.Context, key string, then func(context.Context)) {
			_, err := p.titles.Fetch(ctx, gencache.NewKey(key), func(ctx context.Context) (string, error) {
				time.Sleep(10 * time.Millisecond)
				then(ctx)
				return "", nil
			})
			assert.NoError(t, err)
		}
		nothing := func(context.Context) {}
		w := p.serve("GET", "", func(_ http.ResponseWriter, r *http.Request) {
			fetch(r.Context(), "outer", func(ctx context.Context) { fetch(ctx, "inner", nothing) }) // 20 ms
			time.Sleep(time.Second)
			var both sync.WaitGroup // 15 ms
			both.Go(func() { fetch(r.Context(), "first", nothing) })
			time.Sleep(5 * time.Millisecond)
			both.Go(func() { fetch(r.Context(), "second", nothing) })
			both.Wait()
		})
		assert.Equal(t, `cache;desc="hits=0 misses=4", cache-load;dur=35.00`, w.Header().Get("Server-Timing"))
	})
}
