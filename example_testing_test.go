package gencache_test

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/cachetest"
)

// A test as a user of the library would write it, for docs/operating.md.
func TestAPriceChangeShowsThoughTheLogIsAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, touches, price := t.Context(), cachetest.NewLog(), 10
		store, err := gencache.NewStore(gencache.Config{Log: touches, Logger: slog.New(slog.DiscardHandler)})
		require.NoError(t, err)
		defer store.Close()
		prices, err := gencache.New(store, "prices", gencache.Options[int]{Remote: cachetest.NewRemote()})
		require.NoError(t, err)
		shown := func() int {
			v, err := prices.Fetch(ctx, store.Generation("prices"), func(context.Context) (int, error) { return price, nil })
			require.NoError(t, err)
			return v
		}
		require.Equal(t, 10, shown())

		touches.SetError(errors.New("connection refused"))
		price = 12 // in another process, whose touch cannot be heard
		require.Equal(t, 10, shown())

		time.Sleep(5 * time.Second) // MaxLag, which takes no real time
		require.Equal(t, 12, shown())
	})
}
