package rediscache_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/integration/faulttest"
	"github.com/gencache/gencache/integration/servers"
)

func TestConcurrentCallersReadTheirOwnWritesAndDeletes(t *testing.T) {
	t.Parallel()
	server := servers.Start(t, servers.Redis)
	for _, withDeadlines := range []bool{false, true} {
		c := closing(t, redis.NewClient(&redis.Options{Addr: server.Addr, ContextTimeoutEnabled: withDeadlines}))
		require.NoError(t, c.ConfigResetStat(t.Context()).Err())
		writer := newCache[int](t, newStore(t, patient(nil)), newRemote(c))
		reader := newCache[int](t, newStore(t, patient(nil)), newRemote(c))
		var callers sync.WaitGroup
		for caller := range 64 {
			callers.Go(func() {
				for round := range 10 {
					key := gencache.NewKey(withDeadlines, caller, round)
					want := 100*caller + round + 1
					assert.NoError(t, writer.Set(t.Context(), key, want))
					if round%2 == 1 {
						assert.NoError(t, writer.Delete(t.Context(), key))
						want = 0
					}
					got, _ := reader.Get(t.Context(), key)
					assert.Equal(t, want, got)
				}
			})
		}
		callers.Wait()
		assert.Contains(t, c.Info(t.Context(), "commandstats").Val(), "cmdstat_mget", "some reads were gathered")
	}
}

// The clients' own timeouts are off or far longer than the test, so a read ends only if the store's timeout holds.
func TestTheTimeoutHoldsWhateverTheClientDoesWithDeadlines(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]redis.Options{
		"ignores them":            {ReadTimeout: -1},
		"honors them":             {ReadTimeout: -1, ContextTimeoutEnabled: true},
		"has no socket deadlines": {ReadTimeout: -2, ContextTimeoutEnabled: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			link := servers.StartProxy(t, servers.Start(t, servers.Redis))
			options.Addr = link.Addr
			c := closing(t, redis.NewClient(&options))
			store := newStore(t, gencache.Config{})
			cache := newCache[int](t, store, newRemote(c))
			require.NoError(t, c.Ping(t.Context()).Err())
			stored := func() bool { return cache.Set(t.Context(), gencache.NewKey("shows that values are small"), 1) == nil }
			require.Eventually(t, stored, faulttest.Patience, 10*time.Millisecond)

			link.SetSilent(true)
			ended := make(chan error, 1)
			ctx := gencache.WithTrace(t.Context(), func(e gencache.Event) {
				if e.Kind == gencache.EventRemoteRead {
					ended <- e.Err
				}
			})
			go cache.Get(ctx, gencache.NewKey("absent"))
			patience, cancel := context.WithTimeout(t.Context(), faulttest.Patience)
			defer cancel()
			select {
			case err := <-ended:
				assert.Error(t, err)
			case <-patience.Done():
				t.Error("the read did not end")
			}
			link.SetSilent(false)
		})
	}
}
