//go:build !race

// The race detector would report that the cache reads the length of the map.

package test

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
)

// Iterating such a map would end the process.
func TestAValueMayPointToAMapThatChangesElsewhere(t *testing.T) {
	r := newRig(t, gencache.Config{}, textOptions{})
	pages := addCache(r, "pages", gencache.Options[themedPage]{})
	settings := &siteSettings{Names: map[int]string{}}

	var stop atomic.Bool
	var writes atomic.Int64
	var writer sync.WaitGroup
	writer.Go(func() {
		for !stop.Load() {
			settings.Names[int(writes.Add(1)%1000)] = "name"
		}
	})
	defer writer.Wait()
	defer stop.Store(true)

	for sets := 0; sets < 10_000 || writes.Load() < 1_000_000; sets++ {
		require.NoError(t, pages.Set(r.ctx, keyP, themedPage{"t", settings}))
	}
	got, _ := pages.Get(r.ctx, keyP)
	require.True(t, got.Settings == settings, "the settings are shared")
}
