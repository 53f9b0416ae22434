package test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/validity/deps"
)

// These tests tell a load's collector what package sqllog would.

// onReplica is load, whose data comes from a replica that has reached the given position.
func onReplica(at gencache.Position, load textLoader) textLoader {
	return func(ctx context.Context) (string, error) {
		deps.From(ctx).ReadAt(at)
		return load(ctx)
	}
}

func (f *fleet) head() gencache.Position {
	page, err := f.log.Read(f.t.Context(), gencache.Position{}, 0)
	require.NoError(f.t, err)
	return page.Head
}

func TestDataFromAReplicaIsStoredOnlyIfItHadSeenItsTouches(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		p := f.start()
		behind := f.head()
		p.touch("s")
		enclosing := func(load textLoader) textLoader {
			return func(ctx context.Context) (string, error) { return p.cache.Fetch(ctx, keyQ, load) }
		}
		for name, c := range map[string]struct {
			load   textLoader
			stored bool
		}{
			"caught up":           {onReplica(f.head(), dependingOn("s", "v")), true},
			"behind on another":   {onReplica(behind, dependingOn("other", "v")), true},
			"behind":              {onReplica(behind, dependingOn("s", "v")), false},
			"another epoch":       {onReplica(gencache.Position{Epoch: 2, Seq: 9}, dependingOn("other", "v")), false},
			"behind, inside":      {enclosing(onReplica(behind, dependingOn("s", "v"))), false},
			"behind, handed down": {onReplica(behind, enclosing(dependingOn("s", "v"))), false},
		} {
			_, err := p.cache.Fetch(t.Context(), gencache.NewKey(name), c.load)
			require.NoError(t, err)
			assert.Equal(t, c.stored, p.get(gencache.NewKey(name)) == "v", name)
			assert.Equal(t, c.stored, f.start().get(gencache.NewKey(name)) == "v", name)
			assert.Empty(t, p.get(keyQ), name)
		}
	})
}

func TestAnUntrackedQueryKeepsItsValueOutAndIsLoggedOnce(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		cause, events := errors.New("the table is not watched"), observe(r.store, gencache.EventNotStored)
		for range 2 {
			r.wantFetch(keyP, func(ctx context.Context) (string, error) {
				deps.From(ctx).Untracked(cause)
				return "v", nil
			}, "v")
		}
		require.Len(r, events(), 2)
		assert.Equal(r, gencache.ReasonUntracked, events()[0].Reason)
		assert.Equal(r, cause, events()[0].Err)
		assert.Equal(r, 1, strings.Count(r.logged.String(), cause.Error()))
	})
}
