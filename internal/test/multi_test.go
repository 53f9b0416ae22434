package test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/cachetest"
)

func TestResultsListTheirValuesAndWhatIsMissing(t *testing.T) {
	results := gencache.Results[int]{{Value: 3, Found: true}, {}, {Found: true}, {}}
	assert.Equal(t, []int{3, 0}, results.Values())
	assert.Equal(t, []int{1, 3}, results.Missing())
	assert.Equal(t, []int{}, gencache.Results[int](nil).Values())
	assert.Empty(t, results[:1].Missing())
}

func TestGetMultiAnswersEachRequestInOrder(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		var keys []gencache.Key
		var want gencache.Results[string]
		for i := range 1000 {
			k, result := gencache.RecordKey("row", i%300).Version(1), gencache.Result[string]{}
			if i%3 > 0 {
				result = gencache.Result[string]{Value: fmt.Sprint(i % 300), Found: true}
				r.set(k, result.Value)
			}
			keys, want = append(keys, k), append(want, result)
		}
		r.set(keys[1].Version("newer"), "displaces the second")
		keys, want = append(keys, gencache.Key{}), append(want, gencache.Result[string]{})
		require.Equal(r, want, r.cache.GetMulti(r.ctx, keys))
		require.Equal(r, want, r.cache.GetMulti(gencache.WithTrace(r.ctx, func(gencache.Event) {}), keys))
	})
}

func TestSetMultiStoresTheValidItemsAndReportsTheOthers(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		err := r.cache.SetMulti(r.ctx, []gencache.Item[string]{
			{Key: keyP, Value: "first"},
			{Value: "no key"},
			{Key: keyQ, Value: strings.Repeat("x", 1<<20)},
			{Key: keyR, Value: "R", TTL: -time.Second},
			{Key: keyP, Value: "last"},
		})
		require.ErrorIs(r, err, gencache.ErrInvalidKey)
		require.ErrorIs(r, err, gencache.ErrTooLarge)
		require.Regexp(r, "^item 1: .*\nitem 2: .*\nitem 3: .*negative TTL -1s$", err.Error())
		require.Equal(r, "last - -", spellResults(r.cache.GetMulti(r.ctx, []gencache.Key{keyP, keyQ, keyR})))
	})
}

func TestAnItemsTTLReplacesTheCaches(t *testing.T) {
	onRig(t, textOptions{TTL: 2 * time.Second}, func(r *rig) {
		require.NoError(r, r.cache.SetMulti(r.ctx, []gencache.Item[string]{
			{Key: keyP, Value: "P", TTL: time.Second}, {Key: keyQ, Value: "Q"}, {Key: keyR, Value: "R", TTL: 3 * time.Second},
		}))
		for _, want := range []string{"P Q R", "- Q R", "- - R", "- - -"} {
			require.Equal(r, want, spellResults(r.cache.GetMulti(r.ctx, []gencache.Key{keyP, keyQ, keyR})))
			passTime(time.Second)
		}
	})
}

func TestFetchMultiLoadsOnlyTheMissesAndKeepsRequestOrder(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		var calls syncedText
		r.set(articleKey("d"), "cached-d")
		r.set(articleKey("b"), "cached-b")
		for range 2 {
			r.wantAll(articles("e d c b a"), batchTaking(0, &calls), "E cached-d C cached-b A")
		}
		require.Equal(r, "(eca)", calls.String())
	})
}

func TestARepeatedKeyIsLoadedOnceAndAnsweredEachTime(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		var calls syncedText
		for range 2 {
			r.wantAll(articles("p q p p"), batchTaking(0, &calls), "P Q P P")
		}
		long := strings.Repeat("a b c d e f g h i j k l m n o r s t u v ", 3) + "a"
		r.wantAll(articles(long), batchTaking(0, &calls), strings.ToUpper(long))
		require.Equal(r, "(pq)(abcdefghijklmnorstuv)", calls.String())
	})
}

func TestANilOrEmptyValueIsAHit(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		lists := addCache(r, "lists", gencache.Options[[]int]{})
		require.NoError(r, lists.SetMulti(r.ctx, []gencache.Item[[]int]{{Key: keyP}, {Key: keyR, Value: []int{}}}))
		results, err := gencache.FetchMulti(r.ctx, lists, []gencache.Key{keyP, keyQ, keyR}, gencache.Key.CacheKey,
			func(_ context.Context, missing []gencache.Key, put func(gencache.Key, []int)) error {
				assert.Equal(r, []gencache.Key{keyQ}, missing)
				put(keyQ, nil)
				return nil
			})
		require.NoError(r, err)
		require.Equal(r, [][]int{nil, nil, {}}, results.Values())
		require.Empty(r, lists.GetMulti(r.ctx, []gencache.Key{keyQ}).Missing())
	})
}

func TestEmptyBatchesDoNothing(t *testing.T) {
	remote := cachetest.NewRemote()
	onRig(t, textOptions{Remote: remote}, func(r *rig) {
		assert.Empty(r, r.cache.GetMulti(r.ctx, nil))
		assert.NoError(r, r.cache.SetMulti(r.ctx, nil))
		assert.NoError(r, r.cache.Delete(r.ctx))
		r.touch()
		r.wantAll(nil, inCapitals, "")
		assert.Zero(r, r.stats())
		assert.Zero(r, remote.Counts())
	})
}

// answering puts the given articles, whatever is missing, and returns err.
func answering(err error, answers ...article) articleLoader {
	return func(_ context.Context, _ []article, put func(article, string)) error {
		for _, a := range answers {
			put(a, fmt.Sprint(a.name, a.version))
		}
		return err
	}
}

func TestAnswersAreMatchedByKeyAndNoAnswerIsNotFound(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		r.wantAll(articles("p q r"), answering(nil, articles("r p")...), "p0 - r0")
		r.wantAll(articles("p q r"), inCapitals, "p0 Q r0")
	})
}

func TestNotFoundIsRememberedAcrossFetchAndFetchMulti(t *testing.T) {
	onBothRigs(t, textOptions{NotFoundTTL: time.Minute}, func(r *rig) {
		r.wantAll(articles("p"), answering(nil), "-")
		r.wantFetchError(articleKey("q"), failingWith(gencache.ErrNotFound), gencache.ErrNotFound)
		passTime(time.Minute - 1)
		r.wantFetchError(articleKey("p"), returning("P"), gencache.ErrNotFound)
		r.wantAll(articles("p q r"), inCapitals, "- - R")
		passTime(1)
		r.wantAll(articles("p q r"), inCapitals, "P Q R")
	})
}

func TestAnAnswerThatNobodyAskedForIsAnErrorAndIsNotStored(t *testing.T) {
	onBothRigs(t, textOptions{NotFoundTTL: time.Hour}, func(r *rig) {
		got, err := r.fetchAll(r.ctx, articles("p"), answering(nil, articles("z")...))
		require.ErrorContains(r, err, `("article", "z")@0, which nobody asked for`)
		require.Equal(r, "-", got)

		got, err = r.fetchAll(r.ctx, articles("q"), answering(nil, articles("q z")...))
		require.ErrorContains(r, err, "nobody asked for")
		require.Equal(r, "q0", got)

		_, err = r.fetchAll(r.ctx, articles("p"), answering(nil, article{name: strings.Repeat("x", 65<<10)}))
		require.ErrorIs(r, err, gencache.ErrInvalidKey)
		r.wantAll(articles("p z"), inCapitals, "P Z")
	})
}

func TestAnAnswerForAKeyThatWasAHitIsIgnored(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		r.set(articleKey("p"), "cached")
		r.wantAll(articles("p q"), answering(nil, articles("p q")...), "cached q0")
		r.wantHit(articleKey("p"), "cached")
	})
}

func TestTwoVersionsOfARecordInOneCallGetTheirOwnAnswers(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		both := []article{{"p", 1}, {"p", 2}}
		r.wantAll(both, answering(nil, both[1], both[0]), "p1 p2")
		r.wantAll(both, inCapitals, "p1 p2")
	})
}

func TestAnAnswerAtAnotherVersionIsReturnedButNotStored(t *testing.T) {
	onBothRigs(t, textOptions{NotFoundTTL: time.Hour}, func(r *rig) {
		asked, lagging := []article{{"p", 2}, {"q", 1}, {"p", 2}}, answering(nil, article{"p", 1}, article{"q", 1})
		r.wantFetch(keyR, func(ctx context.Context) (string, error) { return r.fetchAll(ctx, asked, lagging) }, "p1 q1 p1")
		r.wantMiss(keyR)
		r.wantMiss(article{"p", 1}.CacheKey())
		r.wantAll(asked, inCapitals, "P q1 P")
	})
}

func TestAnExactAnswerBeatsOneAtAnotherVersion(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		r.wantAll([]article{{"p", 2}}, answering(nil, article{"p", 1}, article{"p", 2}, article{"p", 3}), "p2")
		r.wantHit(article{"p", 2}.CacheKey(), "p2")
	})
}

func TestAnAnswerThatFitsNeitherOfTwoVersionsAnswersNone(t *testing.T) {
	onRig(t, textOptions{NotFoundTTL: time.Hour}, func(r *rig) {
		both := []article{{"p", 1}, {"p", 2}}
		r.wantAll(both, answering(nil, article{"p", 3}), "- -")
		r.wantAll(both, inCapitals, "P P")
	})
}

func TestAWaiterDoesNotGetAnAnswerAtAnotherVersion(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		first := r.beginAll(r.ctx, articles("p"), func(ctx context.Context, missing []article, put func(article, string)) error {
			time.Sleep(time.Second)
			return answering(nil, article{"p", -1})(ctx, missing, put)
		})
		r.wantAll(articles("p"), inCapitals, "P")
		first.want("p-1")
	})
}

func TestALoaderMayRefreshItsRecordsInPlace(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		results, err := gencache.FetchMulti(r.ctx, r.cache, []*article{{"p", 1}}, (*article).CacheKey,
			func(_ context.Context, missing []*article, put func(*article, string)) error {
				missing[0].version = 2
				put(missing[0], "p2")
				return nil
			})
		require.NoError(r, err)
		require.Equal(r, "p2", spellResults(results))
		r.wantMiss(article{"p", 1}.CacheKey())
	})
}

func TestALoaderMayReorderWhatIsMissing(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		asked := articles("p q r")
		r.wantAll(asked, func(ctx context.Context, missing []article, put func(article, string)) error {
			slices.Reverse(missing)
			return inCapitals(ctx, missing, put)
		}, "P Q R")
		require.Equal(r, articles("p q r"), asked)
	})
}

func TestAFailedBatchReturnsItsAnswersAndRemembersNothing(t *testing.T) {
	onBothRigs(t, textOptions{NotFoundTTL: time.Hour}, func(r *rig) {
		r.set(articleKey("r"), "cached")
		got, err := r.fetchAll(r.ctx, articles("p q r"), answering(errOutage, articles("p")...))
		require.ErrorIs(r, err, errOutage)
		require.Equal(r, "p0 - cached", got)
		r.wantAll(articles("p q r"), inCapitals, "P Q cached")

		got, err = r.fetchAll(r.ctx, articles("s"), answering(errOutage, articles("s")...))
		require.ErrorIs(r, err, errOutage)
		require.Equal(r, "s0", got)
	})
}

func TestABatchThatPassesOnTheErrorOfAnotherLoadersPanicKeepsItsAnswers(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		r.begin(r.ctx, keyR, taking(time.Second, panickingLoader))
		got, err := r.fetchAll(r.ctx, articles("p q"), func(ctx context.Context, missing []article, put func(article, string)) error {
			put(missing[0], "P")
			_, err := r.cache.Fetch(ctx, keyR, returning("R"))
			return err
		})
		require.ErrorContains(r, err, "panicked")
		require.Equal(r, "P -", got)
	})
}

func TestABatchCutShortByItsContextRemembersNoNotFound(t *testing.T) {
	quitting := func(ctx context.Context, missing []article, put func(article, string)) error {
		put(missing[0], "early")
		<-ctx.Done()
		return nil // as a loop over rows does that forgets to check their error
	}
	onBothRigs(t, textOptions{NotFoundTTL: 24 * time.Hour}, func(r *rig) {
		r.beginAll(r.deadlineIn(time.Second), articles("p q"), quitting).wantError(context.DeadlineExceeded)
		passTime(2 * time.Hour)
		r.wantAll(articles("q"), inCapitals, "Q")
	})
}

// A loader that is still running may be about to call DependOn or DontStore.
func TestAnswersOfALoaderThatRunsPastLoadTimeoutAreReturnedButNotStored(t *testing.T) {
	onRig(t, textOptions{LoadTimeout: time.Second}, func(r *rig) {
		got, err := r.fetchAll(r.ctx, articles("p q"), func(_ context.Context, missing []article, put func(article, string)) error {
			put(missing[0], "early")
			time.Sleep(time.Minute)
			put(missing[1], "late")
			return nil
		})
		require.ErrorIs(r, err, context.DeadlineExceeded)
		require.Equal(r, "early -", got)
		passTime(time.Hour)
		r.wantAll(articles("p q"), inCapitals, "P Q")
	})
}

func TestPutIsSafeFromManyGoroutines(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		names := "a b c d e f g h i j k l m n o p q r s t u v w x y z"
		r.wantAll(articles(names), func(_ context.Context, missing []article, put func(article, string)) error {
			var all sync.WaitGroup
			for _, a := range missing {
				all.Go(func() {
					put(article{a.name, 1}, "another version")
					put(a, a.name)
				})
			}
			all.Wait()
			return nil
		}, names)
	})
}

func TestPutAfterTheLoaderHasReturnedDoesNothing(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		r.wantAll(articles("p"), func(_ context.Context, missing []article, put func(article, string)) error {
			time.AfterFunc(time.Second, func() { put(missing[0], "late") })
			return nil
		}, "-")
		passTime(time.Minute)
		r.wantMiss(articleKey("p"))
	})
}

func TestFetchMultiWithBadInputLoadsNothing(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		got, err := r.fetchAll(r.ctx, articles("p "+strings.Repeat("x", 65<<10)), inCapitals)
		assert.ErrorIs(r, err, gencache.ErrInvalidKey)
		assert.ErrorContains(r, err, "item 1")
		assert.Equal(r, "- -", got)

		_, err = r.fetchAll(r.ctx, articles("p"), nil)
		assert.ErrorContains(r, err, "loader is nil")
		_, err = gencache.FetchMulti(r.ctx, r.cache, articles("p"), nil, inCapitals)
		assert.ErrorContains(r, err, "key function is nil")
		_, err = gencache.FetchMulti(r.ctx, nil, articles("p"), article.CacheKey, inCapitals)
		assert.ErrorContains(r, err, "the cache")
		assert.Zero(r, r.stats().Loads)
	})
}

func TestAPanicInTheKeyFunctionLeavesNoLoadBehind(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		require.Panics(r, func() {
			_, _ = gencache.FetchMulti(r.ctx, r.cache, []*article{{name: "p"}}, (*article).CacheKey,
				func(_ context.Context, _ []*article, put func(*article, string)) error {
					put(nil, "no record")
					return nil
				})
		})
		r.wantAll(articles("p"), inCapitals, "P")
	})
}

func TestOverlappingCallsLoadEachKeyOnce(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		var calls syncedText
		one := r.begin(r.ctx, articleKey("a"), taking(time.Second, returning("single")))
		first := r.beginAll(r.ctx, articles("a b c"), batchTaking(time.Second, &calls))
		second := r.beginAll(r.ctx, articles("d c b e"), batchTaking(time.Second, &calls))
		r.wantFetch(articleKey("e"), returning("twice"), "E")
		one.want("single")
		first.want("single B C")
		require.Equal(r, time.Second, second.want("D C B E").took, "its own load runs while it waits for the others")
		require.Equal(r, "(bc)(de)", calls.String())
	})
}

func TestBatchesOfTheSameKeysInOppositeOrdersBothFinish(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		for range 500 {
			var calls syncedText
			var both sync.WaitGroup
			for _, names := range []string{"p q", "q p"} {
				both.Go(func() {
					got, err := r.fetchAll(r.ctx, articles(names), batchTaking(0, &calls))
					assert.NoError(r, err)
					assert.Equal(r, strings.ToUpper(names), got)
				})
			}
			both.Wait()
			require.Equal(r, 1, strings.Count(calls.String(), "p"))
			require.Equal(r, 1, strings.Count(calls.String(), "q"))
			require.NoError(r, r.cache.Clear(r.ctx))
		}
	})
}

func TestAWaitingBatchTakesOverFromOneThatStoppedEarly(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		var calls syncedText
		leaver := r.beginAll(r.cancelledAfter(time.Second), articles("p q"),
			func(ctx context.Context, missing []article, put func(article, string)) error {
				put(missing[0], "early")
				<-ctx.Done()
				return ctx.Err()
			})
		r.wantAll(articles("p q r"), batchTaking(0, &calls), "P Q R")
		leaver.wantError(context.Canceled)
		require.Equal(r, "(r)(pq)", calls.String())
	})
}
