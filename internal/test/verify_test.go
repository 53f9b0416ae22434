package test

import (
	"context"
	"database/sql"
	"math"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
)

// observe returns a function that lists the store's events of one kind since this call.
func observe(s *gencache.Store, kind gencache.EventKind) func() []gencache.Event {
	var mu sync.Mutex
	var events []gencache.Event
	s.Observe(gencache.Observer{Event: func(_ context.Context, e gencache.Event) {
		mu.Lock()
		defer mu.Unlock()
		if e.Kind == kind {
			events = append(events, e)
		}
	}})
	return func() []gencache.Event {
		mu.Lock()
		defer mu.Unlock()
		return events
	}
}

// verifying turns Verify on for the rest of the test, and returns a function that lists the keys of the mismatches.
func (r *rig) verifying() func() []gencache.Key {
	r.ctx = gencache.Verify(r.ctx)
	events := observe(r.store, gencache.EventMismatch)
	return func() (keys []gencache.Key) {
		for _, e := range events() {
			keys = append(keys, e.Key)
		}
		return keys
	}
}

func TestVerifyRunsTheLoaderOnAHitAndKeepsARightValue(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		r.set(keyP, "same")
		mismatches := r.verifying()
		r.wantFetch(keyP, returning("same"), "same")
		r.wantHit(keyP, "same")
		assert.Empty(r, mismatches())
		stats := r.stats()
		assert.Equal(r, [4]uint64{1, 0, 2, 0}, [4]uint64{stats.Verified, stats.Mismatches, stats.Hits, stats.Misses})
	})
}

func TestAMismatchIsReportedWithoutItsValuesAndRemoved(t *testing.T) {
	type author struct{ Name string }
	type post struct{ Author *author }
	onRig(t, textOptions{}, func(r *rig) {
		posts, events := addCache(r, "posts", gencache.Options[post]{}), observe(r.store, gencache.EventMismatch)
		fetch := func(ctx context.Context, k gencache.Key, name string) string {
			p, err := posts.Fetch(ctx, k, func(ctx context.Context) (post, error) {
				gencache.DependOn(ctx, gencache.Scope(k.String()))
				return post{&author{name}}, nil
			})
			require.NoError(r, err)
			return p.Author.Name
		}
		for _, k := range []gencache.Key{keyP, keyQ} {
			fetch(r.ctx, k, "secret before")
			passTime(time.Minute)
			assert.Equal(r, "secret after", fetch(gencache.Verify(r.ctx), k, "secret after"))
			_, found := posts.Get(r.ctx, k)
			assert.False(r, found)
		}

		require.Len(r, events(), 2)
		assert.Equal(r, gencache.Event{
			Kind: gencache.EventMismatch, Cache: "posts", Key: keyP,
			Mismatch: &gencache.Mismatch{Age: time.Minute, Scopes: []gencache.Scope{gencache.Scope(keyP.String())}, Path: ".Author.Name"},
		}, events()[0])
		assert.EqualValues(r, 2, r.store.Stats().Caches["posts"].Mismatches)
		assert.Equal(r, 1, strings.Count(r.logged.String(), "\n"), "one line for each cache")
		assert.Contains(r, r.logged.String(), ".Author.Name")
		assert.NotContains(r, r.logged.String(), "secret")
	})
}

func TestVerifyFindsACallerThatChangedASharedValue(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		lists, mismatches := addCache(r, "lists", gencache.Options[[]int]{Shared: true}), r.verifying()
		for range 2 {
			list, err := lists.Fetch(r.ctx, keyP, func(context.Context) ([]int, error) { return []int{1, 2}, nil })
			require.NoError(r, err)
			assert.Equal(r, []int{1, 2}, list)
			list[0] = 9
		}
		assert.Equal(r, []gencache.Key{keyP}, mismatches())
	})
}

func TestTheHitStandsWhenItsLoaderFails(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		r.wantAll(articles("a"), inCapitals, "A")
		mismatches := r.verifying()
		r.wantFetch(articleKey("a"), failingWith(errOutage), "A")
		r.wantAll(articles("a"), func(context.Context, []article, func(article, string)) error { return errOutage }, "A")
		assert.Empty(r, mismatches())
		assert.Zero(r, r.stats().Verified)
	})
}

func TestABatchIsVerifiedAndLoadedInOneCall(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		r.set(articleKey("a"), "A")
		r.set(articleKey("b"), "wrong")
		var calls syncedText
		mismatches := r.verifying()
		r.wantAll(articles("a b c b"), batchTaking(0, &calls), "A B C B")
		assert.Equal(r, "(abc)", calls.String())
		assert.Equal(r, []gencache.Key{articleKey("b")}, mismatches())
		r.wantHit(articleKey("c"), "C")
	})
}

func TestFetchAsyncAndABatcherAreVerified(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		r.set(keyP, "wrong")
		r.set(articleKey("a"), "wrong")
		mismatches, got := r.verifying(), make(chan string)
		r.cache.FetchAsync(r.ctx, keyP, returning("right"), func(v string, _ error) { got <- v })
		assert.Equal(r, "right", <-got)
		r.beginBatched(r.ctx, r.batcher(inCapitals, gencache.BatchOptions{}), "a").want("A")
		assert.Equal(r, []gencache.Key{keyP, articleKey("a")}, mismatches())
	})
}

func TestARecordThatCameOrWentIsAMismatch(t *testing.T) {
	onRig(t, textOptions{NotFoundTTL: time.Hour}, func(r *rig) {
		r.wantFetchError(articleKey("came"), failingWith(gencache.ErrNotFound), gencache.ErrNotFound)
		r.set(articleKey("went"), "v")
		mismatches := r.verifying()
		r.wantFetch(articleKey("came"), returning("v"), "v")
		r.wantFetchError(articleKey("went"), failingWith(gencache.ErrNotFound), gencache.ErrNotFound)
		assert.Equal(r, []gencache.Key{articleKey("came"), articleKey("went")}, mismatches())
	})
}

func TestOnlyTheInnermostWrongValueIsNamed(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		r.wantFetch(keyP, r.enclosing(keyQ, dependingOn("s", "old")), "[old]")
		r.wantFetch(keyR, r.enclosing(keyQ, panickingLoader), "[old]")
		mismatches := r.verifying()
		r.wantFetch(keyP, r.enclosing(keyQ, dependingOn("s", "new")), "[new]")
		assert.Equal(r, []gencache.Key{keyQ}, mismatches())
		r.wantMiss(keyP)
		r.wantMiss(keyR)
	})
}

func TestATreeIsVerifiedToItsLeaves(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		fetch := func(value func(string) string) []string {
			values, err := lettersTree(func(context.Context, string) {}, value).Resolve(r.ctx, r.cache, "x", "y")
			require.NoError(r, err)
			return values
		}
		fetch(strings.ToUpper)
		mismatches := r.verifying()
		changed := strings.NewReplacer("yb", "changed", "x", "X", "y", "Y", "a", "A", "b", "B").Replace
		assert.Equal(r, []string{"X XA XB", "Y YA changed"}, fetch(changed))
		assert.Equal(r, []gencache.Key{articleKey("yb")}, mismatches())
		r.wantMiss(articleKey("y"))
		r.wantHit(articleKey("x"), "X XA XB")
	})
}

func TestATreesHitsStandWhenItsLoaderFails(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		spec := lettersTree(func(context.Context, string) {}, strings.ToUpper)
		_, err := spec.Resolve(r.ctx, r.cache, "x")
		require.NoError(r, err)
		spec.Children = func(context.Context, []string) ([][]string, error) { return nil, errOutage }
		values, err := spec.Resolve(gencache.Verify(r.ctx), r.cache, "x")
		require.NoError(r, err)
		assert.Equal(r, []string{"X XA XB"}, values)
	})
}

func TestAValueThatOnlyATTLKeepsFreshIsSkipped(t *testing.T) {
	onRig(t, textOptions{TTL: time.Hour}, func(r *rig) {
		loads := 0
		partitioned := r.batcher(func(_ context.Context, missing []article, put func(article, string)) error {
			loads++
			put(missing[0], strings.Repeat("v", loads))
			return nil
		}, gencache.BatchOptions{Partition: tenantOf}, func(a article) gencache.Key { return gencache.NewKey(a.name) })
		r.set(keyP, "old")
		r.beginBatched(r.ctx, partitioned, "a").want("v")

		mismatches := r.verifying()
		r.wantFetch(keyP, panickingLoader, "old")
		r.beginBatched(r.ctx, partitioned, "a").want("v")
		assert.Empty(r, mismatches())
	})
}

func TestEqualDecidesAndTheDefaultTakesTimesByTheirInstant(t *testing.T) {
	onRig(t, textOptions{Equal: strings.EqualFold}, func(r *rig) {
		times, mismatches := addCache(r, "times", gencache.Options[time.Time]{}), r.verifying()
		for _, zone := range []*time.Location{time.UTC, time.FixedZone("east", 3600)} {
			_, err := times.Fetch(r.ctx, keyP, func(context.Context) (time.Time, error) { return time.Now().In(zone), nil })
			require.NoError(r, err)
		}
		r.set(keyP, "text")
		r.wantFetch(keyP, returning("TEXT"), "text")
		assert.Empty(r, mismatches())
		r.wantFetch(keyP, returning("other"), "other")
		assert.Len(r, mismatches(), 1)
	})
}

func TestADifferenceThatATouchExplainsIsNoMismatch(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		reader, writer := f.start(withoutRemote), f.start(withoutRemote)
		reader.fetch(reader.under("s"), "old")
		reader.log.SetDelay(100 * time.Millisecond)
		writer.touch("s")
		v, err := reader.cache.Fetch(gencache.Verify(t.Context()), reader.under("s"), returning("new"))
		require.NoError(t, err)
		assert.Equal(t, "new", v)
		assert.Equal(t, [2]uint64{1, 0}, [2]uint64{reader.stats().Verified, reader.stats().Mismatches})
	})
}

func TestAWrongValueFromTheRemoteIsRemovedEverywhere(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		first, second := f.start(), f.start()
		first.fetch(fleetRow(1), "old")
		v, err := second.cache.Fetch(gencache.Verify(t.Context()), fleetRow(1), returning("new"))
		require.NoError(t, err)
		assert.Equal(t, "new", v)
		assert.Equal(t, [2]uint64{1, 1}, [2]uint64{second.stats().RemoteHits, second.stats().Mismatches})
		letTouchesTravel()
		assert.Empty(t, first.get(fleetRow(1)))
		assert.Empty(t, f.remote.Values())
	})
}

func sampling(rate float64) gencache.Config {
	return gencache.Config{VerifyRate: rate, MaxLag: time.Second}
}

func TestASampledDifferenceIsAMismatchOnlyAfterMaxLag(t *testing.T) {
	onRigWith(t, sampling(1), textOptions{}, func(r *rig) {
		r.wantFetch(keyP, dependingOn("forgotten", "old"), "old")
		r.wantFetch(keyQ, dependingOn("late", "old"), "old")
		for range 2 {
			r.wantFetch(keyP, dependingOn("forgotten", "new"), "new")
			r.wantFetch(keyQ, dependingOn("late", "new"), "new")
			passTime(time.Second / 2)
		}
		assert.Zero(r, r.stats().Mismatches)

		r.touch("late")
		r.wantFetch(keyQ, dependingOn("late", "new"), "new")
		r.wantFetch(keyQ, dependingOn("late", "newer"), "newer")
		assert.Zero(r, r.stats().Mismatches, "another entry under the same key starts afresh")
		r.wantFetch(keyP, dependingOn("forgotten", "new"), "new")
		assert.EqualValues(r, 1, r.stats().Mismatches)
	})
}

func TestVerifyRateIsAShareOfHitsAndASuspectIsAlwaysCheckedAgain(t *testing.T) {
	onRigWith(t, sampling(0.05), textOptions{}, func(r *rig) {
		r.set(keyP, "v")
		for range 4000 {
			r.wantFetch(keyP, returning("v"), "v")
		}
		assert.InDelta(r, 200, r.stats().Verified, 90)

		for v := "v"; v == "v"; {
			v, _ = r.cache.Fetch(r.ctx, keyP, returning("changed"))
		}
		passTime(time.Second)
		r.wantFetch(keyP, returning("changed"), "changed")
		assert.EqualValues(r, 1, r.stats().Mismatches)
	})
}

func TestAKeyThatLacksTheUserIsFoundThoughItsFirstUserKeepsComingBack(t *testing.T) {
	onRigWith(t, sampling(0.05), textOptions{}, func(r *rig) {
		r.set(keyP, "ann")
		for v := "ann"; v == "ann"; {
			v, _ = r.cache.Fetch(r.ctx, keyP, returning("bob"))
		}
		for range 15 {
			r.wantFetch(keyP, returning("ann"), "ann")
			passTime(time.Second / 10)
		}
		r.wantFetch(keyP, returning("bob"), "bob")
		assert.EqualValues(r, 1, r.stats().Mismatches)
	})
}

func TestASuspectThatKeepsAgreeingGoesBackToBeingSampled(t *testing.T) {
	onRigWith(t, sampling(0.01), textOptions{}, func(r *rig) {
		r.set(keyP, "v")
		for v := "v"; v == "v"; {
			v, _ = r.cache.Fetch(r.ctx, keyP, returning("rolled back"))
		}
		passTime(time.Second)
		for range 1000 {
			r.wantFetch(keyP, returning("v"), "v")
		}
		assert.Less(r, r.stats().Verified, uint64(100))
		assert.Zero(r, r.stats().Mismatches)
	})
}

func TestALoaderThatFindsNoRowForAHitIsAMismatch(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		r.set(keyP, "another user's")
		mismatches := r.verifying()
		r.wantFetchError(keyP, failingWith(sql.ErrNoRows), sql.ErrNoRows)
		assert.Equal(r, []gencache.Key{keyP}, mismatches())
	})
}

func TestVerifyRateMustBeAShare(t *testing.T) {
	for _, rate := range []float64{-0.1, 1.1, math.NaN()} {
		_, err := gencache.NewStore(sampling(rate))
		assert.ErrorContains(t, err, "VerifyRate")
	}
}

func TestSetBypassTurnsTheStoreOffWhileTouchesGoOn(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		r.wantFetch(keyP, dependingOn("s", "old"), "old")
		r.set(keyQ, "kept")
		r.set(keyR, "replaced")
		r.store.SetBypass(true)
		r.wantMiss(keyQ)
		r.wantFetch(keyQ, returning("loaded"), "loaded")
		r.wantAll(articles("a"), inCapitals, "A")
		r.touch("s")
		r.set(keyR, "not stored")

		r.store.SetBypass(false)
		r.wantHit(keyQ, "kept")
		for _, k := range []gencache.Key{keyP, keyR, articleKey("a")} {
			r.wantMiss(k)
		}
	})
}
