package test

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
)

func TestFetchLoadsOnAMissOnly(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		r.wantFetch(keyP, returning("first"), "first")
		r.wantFetch(keyP, returning("second"), "first")
	})
}

func TestANilLoaderIsAnErrorEvenOnAHit(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		r.set(keyP, "P")
		for _, k := range []gencache.Key{keyP, keyQ} {
			_, err := r.cache.Fetch(r.ctx, k, nil)
			assert.ErrorContains(r, err, "loader is nil")
		}
	})
}

func TestErrorsAreNeverCached(t *testing.T) {
	onBothRigs(t, textOptions{NotFoundTTL: time.Hour}, func(r *rig) {
		r.wantFetchError(keyP, func(context.Context) (string, error) { return "half", errOutage }, errOutage)
		r.wantFetch(keyP, returning("P"), "P")
	})
}

func TestNotFoundIsRememberedOnlyWithANotFoundTTL(t *testing.T) {
	absent := failingWith(fmt.Errorf("row 9: %w", gencache.ErrNotFound))
	onRig(t, textOptions{TTL: time.Hour}, func(r *rig) {
		r.wantFetchError(keyP, absent, gencache.ErrNotFound)
		r.wantFetch(keyP, returning("P"), "P")
	})
	onRig(t, textOptions{NotFoundTTL: time.Hour}, func(r *rig) {
		r.wantFetchError(keyP, absent, gencache.ErrNotFound)
		r.wantFetchError(keyP, returning("P"), gencache.ErrNotFound)
		r.wantMiss(keyP)
		r.set(keyP, "created")
		r.wantFetch(keyP, absent, "created")
	})
}

func TestWaitersShareWhatTheLoaderReturns(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		for _, err := range []error{errOutage, gencache.ErrNotFound, context.DeadlineExceeded} {
			loader := r.begin(r.ctx, keyP, taking(time.Second, failingWith(err)))
			r.wantFetchError(keyP, returning("own"), err)
			loader.wantError(err)
		}
		r.begin(r.ctx, keyP, taking(time.Second, returning("shared")))
		r.wantFetch(keyP, returning("own"), "shared")

		huge := strings.Repeat("x", 1<<20)
		r.begin(r.ctx, keyQ, taking(time.Second, returning(huge)))
		r.wantFetch(keyQ, returning("own"), huge)
	})
}

func TestLoadsOfOtherKeysVersionsAndCachesAreNotJoined(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		slow := r.begin(r.ctx, keyP.Version(1), taking(time.Second, returning("slow")))
		r.wantFetch(keyP.Version(2), returning("two"), "two")
		r.wantFetch(keyQ.Version(1), returning("Q"), "Q")
		r.wantMiss(keyP.Version(1)) // Get does not wait
		got, err := addCache(r, "other", textOptions{}).Fetch(r.ctx, keyP.Version(1), returning("other"))
		require.NoError(r, err)
		require.Equal(r, "other", got)
		slow.want("slow")
		r.wantHit(keyP.Version(2), "two")
	})
}

func TestCallersThatRaceTheEndOfALoadDoNotLoadAgain(t *testing.T) {
	r := newRig(t, gencache.Config{}, textOptions{})
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			for i := range 3000 {
				got, err := r.cache.Fetch(r.ctx, gencache.RecordKey("row", i), returning(fmt.Sprint(i)))
				assert.NoError(t, err)
				assert.Equal(t, fmt.Sprint(i), got)
			}
		})
	}
	all.Wait()
	assert.EqualValues(t, 3000, r.stats().Loads)
}

type requestID struct{}

func TestALoaderRunsOnItsCallersGoroutineAndContext(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		ctx := context.WithValue(r.deadlineIn(time.Minute), requestID{}, "id")
		r.begin(ctx, keyP, func(ctx context.Context) (string, error) {
			deadline, _ := ctx.Deadline()
			assert.Equal(r, time.Minute, time.Until(deadline))
			assert.Contains(r, string(debug.Stack()), "(*rig).begin")
			return ctx.Value(requestID{}).(string), nil
		}).want("id")
	})
}

func TestAnEndedContextStillGetsHitsAndStartsNoLoad(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		r.set(keyP, "P")
		r.ctx = r.deadlineIn(0)
		r.wantFetch(keyP, returning("own"), "P")
		r.wantFetchError(keyQ, returning("Q"), context.DeadlineExceeded)
		passTime(time.Second)
		require.Zero(r, r.stats().Loads)
	})
}

func TestAWaiterTakesOverWhenTheLoadingCallerGivesUp(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		x := r.begin(r.cancelledAfter(time.Second), keyP, taking(time.Hour, returning("x")))
		y := r.begin(r.ctx, keyP, taking(time.Minute, returning("y")))
		require.Equal(r, time.Second, x.wantError(context.Canceled).took)
		passTime(time.Second)
		r.wantFetch(keyP, returning("z"), "y")
		y.want("y")
	})
}

func TestAWaiterIsSparedAnyErrorOfACallerThatLeft(t *testing.T) {
	onRig(t, textOptions{NotFoundTTL: time.Hour}, func(r *rig) {
		for i, err := range []error{errOutage, gencache.ErrNotFound} {
			r.begin(r.cancelledAfter(time.Second), keyP.Version(i), thenPausing(time.Minute, failingWith(err)))
			r.wantFetch(keyP.Version(i), returning("own"), "own")
		}
	})
}

func TestAWaiterFollowsItsOwnDeadline(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		loader := r.begin(r.ctx, keyP, taking(time.Minute, returning("P")))
		waiter := r.begin(r.deadlineIn(10*time.Millisecond), keyP, returning("own"))
		require.Equal(r, 10*time.Millisecond, waiter.wantError(context.DeadlineExceeded).took)
		loader.want("P")
	})
}

func TestWithALoadTimeoutALoadOutlivesItsCallers(t *testing.T) {
	onRig(t, textOptions{LoadTimeout: time.Minute}, func(r *rig) {
		ctx := context.WithValue(r.cancelledAfter(time.Second), requestID{}, "id")
		load := taking(5*time.Second, func(ctx context.Context) (string, error) { return ctx.Value(requestID{}).(string), nil })
		require.Equal(r, time.Second, r.begin(ctx, keyP, load).wantError(context.Canceled).took)
		require.Equal(r, 4*time.Second, r.begin(r.ctx, keyP, returning("own")).want("id").took)
		r.wantHit(keyP, "id")
	})
}

func TestLoadTimeoutEndsEvenALoadThatIgnoresItsContext(t *testing.T) {
	onRig(t, textOptions{LoadTimeout: time.Second}, func(r *rig) {
		stuck := r.begin(r.ctx, keyP, thenPausing(time.Minute, returning("late")))
		r.wantFetchError(keyP, returning("own"), context.DeadlineExceeded)
		require.Equal(r, time.Second, stuck.wantError(context.DeadlineExceeded).took)
		require.ErrorContains(r, stuck.err, "LoadTimeout")
		r.wantFetch(keyP, returning("next"), "next")
		passTime(time.Hour)
		r.wantHit(keyP, "next")
	})
}

func TestACallerMayReuseItsRecordsWhileItsLoadGoesOn(t *testing.T) {
	onRig(t, textOptions{LoadTimeout: time.Minute}, func(r *rig) {
		asked := articles("p q")
		r.beginAll(r.cancelledAfter(time.Second), asked, batchTaking(2*time.Second, &syncedText{})).wantError(context.Canceled)
		clear(asked)
		passTime(time.Minute)
		r.wantAll(articles("p q"), answering(errOutage), "P Q")
	})
}

func TestAPanicReachesTheCallerThatRanTheLoaderAndFailsItsWaiters(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		loader := r.begin(r.ctx, keyP, taking(time.Second, panickingLoader))
		waiter := r.begin(r.ctx, keyP, returning("own"))
		require.Equal(r, "the loader broke", loader.wait().panicked)
		require.ErrorContains(r, waiter.wait().err, "panicked")
		r.wantFetch(keyP, returning("again"), "again")
	})
}

func TestABatchThatPanicsStoresNothing(t *testing.T) {
	onBothRigs(t, textOptions{NotFoundTTL: time.Hour}, func(r *rig) {
		require.PanicsWithValue(r, "halfway", func() {
			_, _ = r.fetchAll(r.ctx, articles("p q"), func(_ context.Context, missing []article, put func(article, string)) error {
				put(missing[0], "unfinished")
				panic("halfway")
			})
		})
		r.wantAll(articles("p q"), inCapitals, "P Q")
	})
}

func exitingLoader(context.Context) (string, error) {
	runtime.Goexit()
	return "", nil
}

func TestGoexitInALoaderLeavesNobodyHanging(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		loader := r.begin(r.ctx, keyP, taking(time.Second, exitingLoader))
		waiter := r.begin(r.ctx, keyP, returning("own"))
		require.Error(r, waiter.wait().err)
		require.Equal(r, time.Second, loader.wait().took)
		r.wantFetch(keyP, returning("again"), "again")
	})
}

func TestAPanicInALoadThatNobodyWaitsForIsLogged(t *testing.T) {
	onRig(t, textOptions{LoadTimeout: time.Minute}, func(r *rig) {
		r.begin(r.cancelledAfter(time.Second), keyP, taking(2*time.Second, panickingLoader)).wantError(context.Canceled)
		passTime(time.Minute)
		require.Contains(r, r.logged.String(), "the loader broke")
		require.Contains(r, r.logged.String(), "panickingLoader", "with the loader's stack")
		r.wantFetch(keyP, returning("again"), "again")
	})
}

func TestAPanicAfterLoadTimeoutIsLogged(t *testing.T) {
	onRig(t, textOptions{LoadTimeout: time.Second}, func(r *rig) {
		r.wantFetchError(keyP, thenPausing(time.Minute, panickingLoader), context.DeadlineExceeded)
		passTime(time.Hour)
		require.Contains(r, r.logged.String(), "the loader broke")
	})
}

func TestAHundredLoadersEachFetchTheNextKey(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		load := returning("end")
		for i := range 100 {
			load = r.enclosing(gencache.RecordKey("link", i), load)
		}
		r.wantFetch(keyP, load, strings.Repeat("[", 100)+"end"+strings.Repeat("]", 100))
		r.wantHit(gencache.RecordKey("link", 1), "[end]")
	})
}

func TestALoadThatNeedsItselfIsAnError(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		for _, ctx := range []context.Context{r.ctx, gencache.Bypass(r.ctx)} {
			for _, load := range []textLoader{
				r.enclosing(keyP, returning("P")),
				r.enclosing(keyQ, r.enclosing(keyP, returning("P"))),
			} {
				_, err := r.cache.Fetch(ctx, keyP, load)
				require.ErrorContains(r, err, "cycle")
			}
		}
		_, err := r.fetchAll(r.ctx, articles("p q"), func(ctx context.Context, _ []article, _ func(article, string)) error {
			_, err := r.fetchAll(ctx, articles("q r p"), inCapitals)
			return err
		})
		require.ErrorContains(r, err, "cycle")
		r.wantFetch(keyP, returning("P"), "P")
	})
}

func TestACycleEnteredFromBothEndsIsAnErrorForBoth(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		var loadP, loadQ textLoader
		loadP = taking(time.Second, func(ctx context.Context) (string, error) { return r.cache.Fetch(ctx, keyQ, loadQ) })
		loadQ = taking(time.Second, func(ctx context.Context) (string, error) { return r.cache.Fetch(ctx, keyP, loadP) })
		p, q := r.begin(r.ctx, keyP, loadP), r.begin(r.ctx, keyQ, loadQ)
		require.ErrorContains(r, p.wait().err, "cycle")
		require.ErrorContains(r, q.wait().err, "cycle")
	})
}

func TestALoaderMayFetchItsOwnKeyFromAnotherCache(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		other := addCache(r, "other", textOptions{})
		r.wantFetch(keyP, func(ctx context.Context) (string, error) { return other.Fetch(ctx, keyP, returning("P")) }, "P")
	})
}

// needing is inCapitals after a second, in which the article name also holds the value of the article other.
func (r *rig) needing(name, other string) articleLoader {
	return func(ctx context.Context, missing []article, put func(article, string)) error {
		time.Sleep(time.Second)
		inner, err := r.fetchAll(ctx, articles(other), inCapitals)
		_ = inCapitals(ctx, missing, put)
		put(article{name: name}, name+"+"+inner)
		return err
	}
}

func TestANestedFetchOfPartOfTheEnclosingBatchLoadsADuplicate(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		r.wantAll(articles("child parent"), r.needing("child", "parent"), "child+PARENT PARENT")
		r.wantAll(articles("child parent"), answering(errOutage), "child+PARENT PARENT")
	})
}

func TestBatchesThatNeedEachOthersKeysBothFinish(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		a := r.beginAll(r.ctx, articles("a1 a2"), r.needing("a1", "b1"))
		b := r.beginAll(r.ctx, articles("b1 b2"), r.needing("b2", "a2"))
		c := r.beginAll(r.ctx, articles("a1 b2"), answering(errOutage))
		a.want("a1+B1 A2")
		b.want("B1 b2+A2")
		c.want("a1+B1 b2+A2")
	})
}

func TestADontStoreValueReachesNeitherAWaiterNorTheCache(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		x := r.begin(r.ctx, keyP, taking(time.Second, withholding("x")))
		r.wantFetch(keyP, withholding("y"), "y")
		x.want("x")
		r.wantMiss(keyP)
	})
}

func TestWhatEnclosesADontStoreValueIsPrivateToo(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		x := r.begin(r.ctx, keyP, r.enclosing(keyQ, r.enclosing(keyR, taking(time.Second, withholding("x")))))
		r.wantFetch(keyP, withholding("y"), "y")
		x.want("[[x]]")
		require.Zero(r, r.stats().Entries)
	})
}

func TestAnErrorOrANotFoundUnderDontStoreIsPrivateToo(t *testing.T) {
	onBothRigs(t, textOptions{NotFoundTTL: time.Hour}, func(r *rig) {
		for i, err := range []error{errOutage, gencache.ErrNotFound} {
			r.begin(r.ctx, keyP.Version(i), taking(time.Second, func(ctx context.Context) (string, error) {
				gencache.DontStore(ctx)
				return "", err
			}))
			r.wantFetch(keyP.Version(i), returning("own"), "own")
		}
	})
}

func TestCallersOfAKeyThatIsAlwaysPrivateDoNotQueueUp(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		var callers []*pendingFetch
		for i := range 50 {
			callers = append(callers, r.begin(r.ctx, keyP, taking(time.Second, withholding(fmt.Sprint(i)))))
		}
		for i, caller := range callers {
			require.LessOrEqual(r, caller.want(fmt.Sprint(i)).took, 3*time.Second)
		}
	})
}
