package test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/cachetest"
	"github.com/gencache/gencache/internal/test/fakedb"
	"github.com/gencache/gencache/internal/validity/deps"
	"github.com/gencache/gencache/internal/validity/touch"
)

// A notesRig is a rig whose log is in a database with one table.
type notesRig struct {
	*rig
	db  *fakedb.Database
	log *fakedb.Log
}

func onNotes(t *testing.T, config gencache.Config, o textOptions, test func(notesRig)) {
	t.Helper()
	db := fakedb.New()
	log := db.NewLog(fakedb.Options{})
	config.Log = log
	onRigWith(t, config, o, func(r *rig) { test(notesRig{r, db, log}) })
}

// querying loads v by a tracked query of the column title.
func (r notesRig) querying(v string) textLoader {
	return func(ctx context.Context) (string, error) {
		r.log.Track(ctx, fakedb.Scope("sql:notes", touch.Rows|titleColumn))
		return v, nil
	}
}

func (r notesRig) update(columns touch.Columns) { r.db.Commit(fakedb.Scope("sql:notes", columns)) }

func TestSetActsAsDeleteOnceACacheHasMadeTrackedQueries(t *testing.T) {
	onNotes(t, gencache.Config{}, textOptions{}, func(r notesRig) {
		r.wantFetch(keyP, r.querying("loaded"), "loaded")
		r.wantHit(keyP, "loaded")
		r.set(keyP, "no write would outdate this")
		r.wantMiss(keyP)

		codes := addCache(r.rig, "codes", textOptions{})
		require.NoError(r, codes.Set(r.ctx, keyP, "1234"))
		passTime(time.Minute)
		code, _ := codes.Get(r.ctx, keyP)
		assert.Equal(r, "1234", code)
	})
}

func TestTheFirstTrackedQueryOfACacheOutdatesWhatWasSetBeforeIt(t *testing.T) {
	onNotes(t, gencache.Config{}, textOptions{}, func(r notesRig) {
		r.set(keyP, "no write would outdate this")
		r.wantFetch(keyQ, r.querying("loaded"), "loaded")
		r.wantFetch(keyP, r.querying("loaded"), "loaded")
		r.wantFetch(keyQ, r.querying("loaded"), "loaded")
		r.wantHit(keyP, "loaded")
		r.wantHit(keyQ, "loaded")
	})
}

func TestATrackedCacheImportsNothingThatWasSetElsewhere(t *testing.T) {
	remote := cachetest.NewRemote()
	onNotes(t, gencache.Config{}, textOptions{Remote: remote}, func(r notesRig) {
		r.wantFetch(keyP, r.querying("loaded"), "loaded")
		newcomer := newRig(r.T, gencache.Config{Log: r.db.NewLog(fakedb.Options{})}, textOptions{Remote: remote})
		newcomer.set(keyP, "no write would outdate this")
		r.wantMiss(keyP)
	})
}

func TestASampledDifferenceInATrackedValueIsAMismatchAtOnce(t *testing.T) {
	onNotes(t, sampling(1), textOptions{}, func(r notesRig) {
		r.wantFetch(keyP, r.querying("for ann"), "for ann")
		r.wantFetch(keyP, r.querying("for bob"), "for bob")
		assert.EqualValues(r, 1, r.stats().Mismatches)
	})
}

func TestACommitDuringTheReloadOfATrackedValueIsNoMismatch(t *testing.T) {
	onNotes(t, sampling(1), textOptions{}, func(r notesRig) {
		r.wantFetch(keyP, r.querying("old"), "old")
		r.wantFetch(keyP, func(ctx context.Context) (string, error) {
			r.update(titleColumn)
			return r.querying("new")(ctx)
		}, "new")
		assert.Equal(r, [2]uint64{1, 0}, [2]uint64{r.stats().Verified, r.stats().Mismatches})
	})
}

func TestAWriteWhileTheCatalogIsComparedExplainsADifferenceOnlyIfItsTouchMayBeLate(t *testing.T) {
	for name, c := range map[string]struct {
		also       func(context.Context)
		mismatches uint64
	}{
		"tracked":         {func(context.Context) {}, 1},
		"touched by hand": {func(ctx context.Context) { gencache.DependOn(ctx, "by hand") }, 0},
		"from a replica":  {func(ctx context.Context) { deps.From(ctx).ReadAt(touch.Position{Epoch: 1}) }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			db := fakedb.New()
			var log *fakedb.Log
			var isBusy atomic.Bool
			var comparisons atomic.Int64
			log = db.NewLog(fakedb.Options{Link: func(_ context.Context, statement func()) error {
				n := log.Comparisons.Load()
				if isComparison := comparisons.Swap(n) != n; isComparison && isBusy.Load() {
					db.Commit(fakedb.Scope("sql:notes", titleColumn))
				}
				statement()
				return nil
			}})
			onRigWith(t, gencache.Config{Log: log}, textOptions{}, func(rig *rig) {
				r := notesRig{rig, db, log}
				require.NoError(r, r.store.Sync(r.ctx))
				r.wantFetch(keyP, r.querying("for ann"), "for ann")
				isBusy.Store(true)
				r.begin(gencache.Verify(r.ctx), keyP, func(ctx context.Context) (string, error) {
					c.also(ctx)
					return r.querying("for bob")(ctx)
				}).want("for bob")
				assert.Equal(r, [2]uint64{1, c.mismatches}, [2]uint64{r.stats().Verified, r.stats().Mismatches})
			})
		})
	}
}

func TestAChangeOfTheCatalogDuringTheReloadIsNoMismatch(t *testing.T) {
	onNotes(t, sampling(1), textOptions{}, func(r notesRig) {
		r.wantFetch(keyP, r.querying("old"), "old")
		r.wantFetch(keyP, func(ctx context.Context) (string, error) {
			r.db.ChangeSchema()
			return r.querying("new")(ctx)
		}, "new")
		assert.Equal(r, [2]uint64{1, 0}, [2]uint64{r.stats().Verified, r.stats().Mismatches})
	})
}

func TestAReloadFromOlderDataIsNoMismatch(t *testing.T) {
	onNotes(t, sampling(1), textOptions{}, func(r notesRig) {
		slow := r.begin(r.ctx, keyQ, taking(time.Second, r.enclosing(keyP, r.querying("handed down"))))
		r.update(titleColumn)
		require.NoError(r, r.store.Sync(r.ctx))
		r.wantFetch(keyP, r.querying("new"), "new")
		slow.wait()
		assert.Equal(r, [2]uint64{1, 0}, [2]uint64{r.stats().Verified, r.stats().Mismatches})
	})
}

func TestATrackedValueWithAPartThatIsDeletedByHandWaitsForMaxLag(t *testing.T) {
	onNotes(t, sampling(1), textOptions{}, func(r notesRig) {
		settings := addCache(r.rig, "settings", textOptions{})
		page := func(setting string) textLoader {
			return func(ctx context.Context) (string, error) {
				_, _ = r.querying("")(ctx)
				_, _ = settings.Get(ctx, keyP)
				return setting, nil
			}
		}
		r.wantFetch(keyP, page("old"), "old")
		r.wantFetch(keyP, page("committed, and not yet deleted"), "committed, and not yet deleted")
		assert.Zero(r, r.stats().Mismatches)
	})
}

func TestAMismatchRemovesItsEntryAndWhatWasBuiltFromItAndNoOther(t *testing.T) {
	for _, wrong := range []gencache.Key{keyP, keyP.Version(1)} {
		onNotes(t, sampling(1e-9), textOptions{}, func(r notesRig) {
			r.wantFetch(keyQ, r.enclosing(wrong, r.querying("for ann")), "[for ann]")
			r.wantFetch(keyR, r.querying("innocent"), "innocent")
			r.begin(gencache.Verify(r.ctx), wrong, r.querying("for bob")).want("for bob")
			require.EqualValues(r, 1, r.stats().Mismatches)
			r.wantMiss(wrong)
			r.wantMiss(keyQ)
			r.wantHit(keyR, "innocent")
		})
	}
}

func TestOnlyAWriteToAnIgnoredColumnExplainsADifferenceInIt(t *testing.T) {
	onNotes(t, gencache.Config{}, textOptions{}, func(r notesRig) {
		ignoring := func(v string) textLoader {
			return func(ctx context.Context) (string, error) {
				deps.From(ctx).Unproven()
				return r.querying(v)(ctx)
			}
		}
		r.update(seenColumn)
		require.NoError(r, r.store.Sync(r.ctx))
		r.wantFetch(keyP, ignoring("for ann"), "for ann")
		r.wantFetch(keyQ, ignoring("seen once"), "seen once")
		mismatches := r.verifying()
		r.wantFetch(keyP, ignoring("for bob"), "for bob")

		r.update(seenColumn)
		r.wantFetch(keyQ, ignoring("seen twice"), "seen twice")
		assert.Equal(r, []gencache.Key{keyP}, mismatches())
		r.wantHit(keyQ, "seen once")
	})
}

func TestVerifyFindsAQueryThatATTLHides(t *testing.T) {
	onNotes(t, gencache.Config{}, textOptions{TTL: time.Hour}, func(r notesRig) {
		withoutContext := func(v string) textLoader {
			return func(context.Context) (string, error) {
				var queries sync.WaitGroup
				queries.Go(func() { _, _ = r.querying(v)(context.Background()) })
				queries.Wait()
				return v, nil
			}
		}
		r.wantFetch(keyP, withoutContext("old"), "old")
		r.wantFetch(keyQ, returning("sunny"), "sunny")
		r.update(titleColumn)
		mismatches := r.verifying()
		r.wantFetch(keyP, withoutContext("new"), "new")
		r.wantFetch(keyQ, returning("rainy"), "sunny")
		assert.Equal(r, []gencache.Key{keyP}, mismatches())
	})
}
