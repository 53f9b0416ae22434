package test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
)

func TestUnderBypassReadsMissAndNothingIsStored(t *testing.T) {
	onBothRigs(t, textOptions{NotFoundTTL: time.Hour}, func(r *rig) {
		r.set(keyP, "cached")
		r.set(articleKey("a"), "cached")
		plain := r.ctx
		r.ctx = gencache.Bypass(plain)
		r.wantMiss(keyP)
		require.Equal(r, "-", spellResults(r.cache.GetMulti(r.ctx, []gencache.Key{keyP})))
		r.wantFetch(keyP, r.enclosing(keyQ, returning("Q")), "[Q]")
		r.wantFetchError(keyR, failingWith(gencache.ErrNotFound), gencache.ErrNotFound)
		r.wantAll(articles("a b"), inCapitals, "A B")

		r.ctx = plain
		r.wantHit(keyP, "cached")
		r.wantHit(articleKey("a"), "cached")
		require.EqualValues(r, 2, r.stats().Entries)
	})
}

func TestUnderBypassLoadsAreNotShared(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		before := r.begin(gencache.Bypass(r.ctx), keyP, taking(3*time.Second, returning("before")))
		plain := r.begin(r.ctx, keyP, taking(time.Second, returning("plain")))
		after := r.begin(gencache.Bypass(r.ctx), keyP, taking(2*time.Second, returning("after")))
		before.want("before")
		plain.want("plain")
		after.want("after")
		r.wantHit(keyP, "plain")
	})
}

func TestUnderBypassWritesStillInvalidate(t *testing.T) {
	for name, write := range map[string]func(context.Context, *rig) error{
		"Set": func(ctx context.Context, r *rig) error { return r.cache.Set(ctx, keyP, "uncommitted") },
		"SetMulti": func(ctx context.Context, r *rig) error {
			return r.cache.SetMulti(ctx, []gencache.Item[string]{{Key: keyP, Value: "uncommitted"}})
		},
		"Delete": func(ctx context.Context, r *rig) error { return r.cache.Delete(ctx, keyP) },
		"Clear":  func(ctx context.Context, r *rig) error { return r.cache.Clear(ctx) },
		"Touch":  func(ctx context.Context, r *rig) error { return r.store.Touch(ctx, "s") },
	} {
		t.Run(name, func(t *testing.T) {
			onRig(t, textOptions{}, func(r *rig) {
				r.wantFetch(keyP, dependingOn("s", "P"), "P")
				require.NoError(r, write(gencache.Bypass(r.ctx), r))
				r.wantMiss(keyP)
			})
		})
	}
}
