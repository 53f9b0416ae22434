package test

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
)

type articleBatcher = gencache.Batcher[article, string]

// batcher returns a batcher for the rig's cache. Its keys are those of the articles, unless key is given.
func (r *rig) batcher(load articleLoader, o gencache.BatchOptions, key ...func(article) gencache.Key) *articleBatcher {
	r.Helper()
	b, err := gencache.NewBatcher(r.cache, append(key, article.CacheKey)[0], load, o)
	require.NoError(r, err)
	return b
}

// beginBatched starts a Fetch of one name, or a FetchMulti of several.
func (r *rig) beginBatched(ctx context.Context, b *articleBatcher, names string) *pendingFetch {
	return r.beginCall(func() (string, error) {
		list := articles(names)
		if len(list) == 1 {
			return b.Fetch(ctx, list[0])
		}
		results, err := b.FetchMulti(ctx, list)
		return spellResults(results), err
	})
}

type tenantKey struct{}

func asTenant(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, tenantKey{}, name)
}

func tenantOf(ctx context.Context) string {
	name, _ := ctx.Value(tenantKey{}).(string)
	return name
}

// withTenant answers each article with its name and the tenant that the loader sees.
func withTenant(calls *syncedText) articleLoader {
	return func(ctx context.Context, missing []article, put func(article, string)) error {
		return batchTaking(0, calls)(ctx, missing, func(a article, v string) { put(a, v+tenantOf(ctx)) })
	}
}

var waitASecond = gencache.BatchOptions{Wait: time.Second}

func TestABatcherLoadsConcurrentMissesTogetherAndAHitDoesNotWait(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		var calls syncedText
		b := r.batcher(batchTaking(0, &calls), waitASecond)
		r.set(articleKey("h"), "hit")
		first, again, many := r.beginBatched(r.ctx, b, "a"), r.beginBatched(r.ctx, b, "a"), r.beginBatched(r.ctx, b, "b h a b")
		assert.Zero(r, r.beginBatched(r.ctx, b, "h").want("hit").took)
		assert.Equal(r, time.Second, first.want("A").took)
		again.want("A")
		many.want("B hit A B")
		assert.Zero(r, r.beginBatched(r.ctx, b, "a b").want("A B").took)
		assert.Zero(r, r.beginBatched(r.ctx, b, "").want("").took)
		assert.Equal(r, "(ab)", calls.String())
		stats := r.stats()
		assert.Equal(r, [4]uint64{4, 4, 2, 1}, [4]uint64{stats.Hits, stats.Misses, stats.SharedLoads, stats.Loads})
	})
}

func TestAFullBatchStartsAtOnce(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		var calls syncedText
		b := r.batcher(batchTaking(0, &calls), gencache.BatchOptions{Wait: time.Second, MaxKeys: 2})
		first, rest := r.beginBatched(r.ctx, b, "a"), r.beginBatched(r.ctx, b, "b c")
		assert.Zero(r, first.want("A").took)
		assert.Equal(r, time.Second, rest.want("B C").took)
		r.beginBatched(gencache.Bypass(r.ctx), b, "d e f").want("D E F")
		assert.Equal(r, "(ab)(c)(de)(f)", calls.String())
	})
}

func TestABatchersMissJoinsARunningLoadUnlessThatWasTouched(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		loads := 0
		b := r.batcher(func(ctx context.Context, missing []article, put func(article, string)) error {
			loads++
			put(missing[0], fmt.Sprint("load ", loads))
			time.Sleep(time.Minute)
			gencache.DependOn(ctx, "s")
			return nil
		}, waitASecond)
		first := r.beginBatched(r.ctx, b, "a")
		passTime(2 * time.Second)
		joiner := r.beginBatched(r.ctx, b, "a")
		passTime(2 * time.Second)
		r.touch("s")
		late := r.beginBatched(r.ctx, b, "a")
		first.want("load 1")
		joiner.want("load 1")
		late.want("load 2")
	})
}

func TestAFailureReachesOnlyItsBatchAndIsNotCached(t *testing.T) {
	for name, c := range map[string]struct {
		fail func() error
		says string
	}{
		"an error": {func() error { return errOutage }, errOutage.Error()},
		"a panic":  {func() error { panic("the loader broke") }, "the loader broke"},
		"Goexit":   {func() error { runtime.Goexit(); return nil }, "goroutine|Goexit"},
	} {
		t.Run(name, func(t *testing.T) {
			onBothRigs(t, textOptions{NotFoundTTL: time.Hour}, func(r *rig) {
				b := r.batcher(func(ctx context.Context, missing []article, put func(article, string)) error {
					if missing[0].name == "bad" {
						return c.fail()
					}
					return inCapitals(ctx, missing, put)
				}, gencache.BatchOptions{MaxKeys: 2})
				bad, beside, next := r.beginBatched(r.ctx, b, "bad"), r.beginBatched(r.ctx, b, "a"), r.beginBatched(r.ctx, b, "b")
				for _, p := range []*pendingFetch{bad, beside} {
					assert.Nil(r, p.wait().panicked)
					assert.Regexp(r, c.says, p.err)
				}
				next.want("B")
				r.beginBatched(r.ctx, b, "a").want("A")
				assert.Equal(r, name == "a panic", strings.Contains(r.logged.String(), "batcher_test.go"), "the stack is logged")
			})
		})
	}
}

func TestAnAnswerIsReturnedWithItsBatchsErrorAndNotStored(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		b := r.batcher(func(_ context.Context, missing []article, put func(article, string)) error {
			put(missing[0], "A")
			return errOutage
		}, waitASecond)
		answered, failed := r.beginBatched(r.ctx, b, "a"), r.beginBatched(r.ctx, b, "b")
		assert.Equal(r, "A", answered.wantError(errOutage).value)
		r.wantMiss(articleKey("a"))
		failed.wantError(errOutage)
	})
}

func TestARecordWithoutAnAnswerIsNotFound(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		b := r.batcher(func(context.Context, []article, func(article, string)) error { return nil }, waitASecond)
		one, many := r.beginBatched(r.ctx, b, "a"), r.beginBatched(r.ctx, b, "a b")
		one.wantError(gencache.ErrNotFound)
		many.want("- -")
	})
}

func TestEachCallerOfABatchFollowsItsOwnContext(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		b := r.batcher(batchTaking(time.Minute, &syncedText{}), waitASecond)
		leaves, stays := r.beginBatched(r.cancelledAfter(2*time.Second), b, "a"), r.beginBatched(r.ctx, b, "b")
		assert.Equal(r, 2*time.Second, leaves.wantError(context.Canceled).took)
		stays.want("B")
		r.wantHit(articleKey("a"), "A")

		r.beginBatched(r.deadlineIn(2*time.Second), b, "c").wantError(context.DeadlineExceeded)
		passTime(time.Hour)
		r.wantMiss(articleKey("c")) // its batch was cancelled when the last caller left

		r.beginBatched(r.deadlineIn(0), b, "d").wantError(context.DeadlineExceeded)
		r.beginBatched(r.deadlineIn(time.Second/2), b, "d").wantError(context.DeadlineExceeded)
		r.beginBatched(r.ctx, b, "d").want("D")
	})
}

func TestACallerInheritsOnlyWhatItsOwnKeyDependsOn(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		var calls syncedText
		b := r.batcher(forEachArticle(&calls, onItsName), waitASecond)
		page := func(name string) textLoader {
			return func(ctx context.Context) (string, error) { return b.Fetch(ctx, article{name: name}) }
		}
		p, q := r.begin(r.ctx, keyP, page("a")), r.begin(r.ctx, keyQ, page("b"))
		p.want("A")
		q.want("B")
		assert.Equal(r, "(ab)", calls.String())
		r.touch("b")
		r.wantHit(keyP, "A")
		r.wantMiss(keyQ)
	})
}

func TestABatchersLoaderSeesCallersValuesOnlyInAPartition(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		var calls syncedText
		r.beginBatched(asTenant(r.ctx, "1"), r.batcher(withTenant(&calls), waitASecond), "z").want("Z")

		b := r.batcher(withTenant(&calls), gencache.BatchOptions{Wait: time.Second, Partition: tenantOf})
		for range 2 {
			a1, b1 := r.beginBatched(asTenant(r.ctx, "1"), b, "a"), r.beginBatched(asTenant(r.ctx, "1"), b, "b")
			passTime(time.Millisecond)
			r.beginBatched(asTenant(r.ctx, "2"), b, "a").want("A2")
			a1.want("A1")
			b1.want("B1")
		}
		assert.Equal(r, "(z)(ab)(a)", calls.String())
		r.wantMiss(articleKey("a"))

		require.NoError(r, r.cache.Delete(r.ctx, articleKey("a")))
		r.beginBatched(asTenant(r.ctx, "1"), b, "a b").want("A1 B1")
		r.beginBatched(asTenant(r.ctx, "2"), b, "a").want("A2")
		assert.Equal(r, "(z)(ab)(a)(a)(a)", calls.String())
	})
}

func TestACallerUnderBypassLoadsAlone(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		var calls syncedText
		b := r.batcher(withTenant(&calls), waitASecond)
		other := r.beginBatched(r.ctx, b, "a")
		assert.Zero(r, r.beginBatched(gencache.Bypass(asTenant(r.ctx, "1")), b, "a b").want("A1 B1").took)
		other.want("A")
		r.wantMiss(articleKey("b"))
	})
}

func TestABatcherRefreshesStaleValuesTogether(t *testing.T) {
	onRig(t, textOptions{TTL: time.Minute, StaleFor: time.Hour, LoadTimeout: time.Hour}, func(r *rig) {
		var calls syncedText
		b := r.batcher(batchTaking(time.Second, &calls), waitASecond)
		r.set(articleKey("a"), "old")
		r.set(articleKey("b"), "old")
		passTime(time.Minute)
		for range 4 {
			assert.Zero(r, r.beginBatched(r.ctx, b, "a").want("old").took)
			assert.Zero(r, r.beginBatched(r.ctx, b, "b").want("old").took)
			passTime(time.Second * 2 / 5)
		}
		passTime(5 * time.Second)
		r.beginBatched(r.ctx, b, "a b").want("A B")
		assert.Equal(r, "(ab)", calls.String())
	})
}

func TestABatchersLoaderMayUseTheBatcher(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		var b *articleBatcher
		parents := map[string]string{"a": "b", "b": "c", "x": "y", "y": "x"}
		b = r.batcher(func(ctx context.Context, missing []article, put func(article, string)) (err error) {
			for _, a := range missing {
				var above string
				if parent := parents[a.name]; parent != "" {
					if above, err = b.Fetch(ctx, article{name: parent}); err != nil {
						return err
					}
				}
				put(a, a.name+above)
			}
			return nil
		}, waitASecond)
		r.beginBatched(r.ctx, b, "a b").want("abc bc")
		assert.ErrorContains(r, r.beginBatched(r.ctx, b, "x").wait().err, "cycle")
	})
}

func TestABatchReadsAndWritesTheRemoteOnce(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		p := f.start()
		b, err := gencache.NewBatcher(p.cache, article.CacheKey, inCapitals, gencache.BatchOptions{})
		require.NoError(t, err)
		cost := p.cost(func() {
			for _, a := range articles("a b c") {
				go func() { _, _ = b.Fetch(t.Context(), a) }()
			}
			time.Sleep(time.Second)
		})
		assert.Equal(t, [2]int{1, 1}, [2]int{cost.Reads, cost.Writes})
		assert.Equal(t, "C", f.start().get(articleKey("c")))
	})
}

func TestCloseEndsTheWaitForABatch(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		b := r.batcher(inCapitals, gencache.BatchOptions{Wait: time.Hour})
		waiting := r.beginBatched(r.ctx, b, "a")
		require.NoError(r, r.store.Close())
		assert.Zero(r, waiting.wantError(gencache.ErrClosed).took)
		r.beginBatched(r.ctx, b, "b").wantError(gencache.ErrClosed)
	})
}

func TestNewBatcherNamesWhatIsWrong(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		_, err := gencache.NewBatcher(r.cache, article.CacheKey, inCapitals, gencache.BatchOptions{Wait: -1, MaxKeys: -1})
		assert.Regexp(r, `(?s)Wait is negative.*MaxKeys is negative`, err)
		_, err = gencache.NewBatcher(r.cache, article.CacheKey, nil, gencache.BatchOptions{})
		assert.ErrorContains(r, err, "nil")
		_, err = r.batcher(inCapitals, waitASecond, func(article) gencache.Key { return gencache.Key{} }).Fetch(r.ctx, article{})
		assert.ErrorIs(r, err, gencache.ErrInvalidKey)
	})
}
