package test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
)

func TestRemoteWithoutALogSharesOnlyEntriesWithoutGenerations(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		a, b := f.start(withoutLog), f.start(withoutLog)
		assert.Zero(t, a.cost(func() {
			a.fetch(a.under("tenant"), "v")
			a.set(a.under("other"), "v")
		}))
		inheriting := func(ctx context.Context) (string, error) {
			v, _ := a.cache.Get(ctx, a.under("tenant"))
			return v, nil
		}
		_, err := a.cache.Fetch(t.Context(), fleetRow(1), inheriting)
		require.NoError(t, err)
		assert.Equal(t, "v", a.get(fleetRow(1)))
		assert.Empty(t, f.remote.Values())

		a.fetch(fleetRow(2), "versioned")
		a.set(gencache.NewKey("plain"), "plain")
		assert.Equal(t, "versioned", b.get(fleetRow(2)))
		assert.Equal(t, "plain", b.get(gencache.NewKey("plain")))

		_, err = f.start().cache.Fetch(t.Context(), fleetRow(3), dependingOn("tenant", "from a process with a log"))
		require.NoError(t, err)
		assert.Empty(t, b.get(fleetRow(3)))
	})
}

func TestRemoteWithoutALogDeletesExactKeysAndCannotClear(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		a, warm := f.start(withoutLog), f.start(withoutLog)
		post := gencache.RecordKey("post", 1)
		a.fetch(post.Version(1), "first")
		warm.fetch(post.Version(2), "second")
		require.Equal(t, "first", warm.get(post.Version(1)))

		assert.ErrorIs(t, a.cache.Clear(t.Context()), errors.ErrUnsupported)
		assert.Equal(t, "first", a.get(post.Version(1)))

		require.NoError(t, a.cache.Delete(t.Context(), post.Version(1)))
		assert.Empty(t, a.get(post.Version(1)))
		assert.Empty(t, a.get(post.Version(2)), "the process that deleted takes no version back")
		assert.Equal(t, "first", warm.get(post.Version(1)))
		cold := f.start(withoutLog)
		assert.Empty(t, cold.get(post.Version(1)))
		assert.Equal(t, "second", cold.get(post.Version(2)))
	})
}

func TestRemoteWithoutALogReportsWritesThatLeaveAnOldValue(t *testing.T) {
	inEachOutage(t, func(t *testing.T, f *fleet, o outage) {
		p, replaced, deleted := f.start(withoutLog), gencache.NewKey("replaced"), gencache.NewKey("deleted")
		p.set(replaced, "old")
		p.set(deleted, "old")
		o.set(p.remote, true)
		assert.Error(t, p.cache.Set(t.Context(), replaced, "new"))
		assert.Error(t, p.cache.Delete(t.Context(), deleted))
		p.set(fleetRow(1), "a version names one value")

		o.set(p.remote, false)
		time.Sleep(fleetMaxLag)
		assert.Equal(t, "new", p.get(replaced))
		assert.Empty(t, p.get(deleted))
	})
}
