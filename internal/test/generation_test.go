package test

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
)

func TestScopeOfSpellsAnIDAsText(t *testing.T) {
	type (
		id   uint8
		slug string
		uuid [16]byte
	)
	for _, scope := range []gencache.Scope{
		gencache.ScopeOf("building", 42), gencache.ScopeOf("building", "42"),
		gencache.ScopeOf("building", id(42)), gencache.ScopeOf("building", slug("42")),
	} {
		assert.EqualValues(t, "building/42", scope)
	}
	assert.EqualValues(t, "a/-1", gencache.ScopeOf("a", int8(-1)))
	assert.EqualValues(t, "a/18446744073709551615", gencache.ScopeOf("a", ^uint64(0)))
	assert.EqualValues(t, "user/00010203-0405-0607-0809-0a0b0c0d0e0f",
		gencache.ScopeOf("user", uuid{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}))
}

func TestTouchChangesTheGenerationOfItsScopesOnly(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		for _, scope := range []gencache.Scope{"s", "", "with space\n\xff"} {
			before, other := r.under(scope, "p"), r.under("other", "p")
			r.set(before, "old")
			r.set(other, "other")
			require.Equal(r, before, r.under(scope, "p"))
			r.touch("unrelated", scope)
			after := r.under(scope, "p")
			require.NotEqual(r, before, after)
			require.Equal(r, before.Identity(), after.Identity())
			r.wantMiss(before)
			r.wantMiss(after)
			require.Equal(r, other, r.under("other", "p"))
			r.wantHit(other, "other")
		}
		require.NoError(r, r.store.Sync(r.ctx))
	})
}

func TestAGenerationCountsWhereverItStandsInAKey(t *testing.T) {
	for name, keyOf := range map[string]func(gencache.Key) gencache.Key{
		"alone":        func(g gencache.Key) gencache.Key { return g },
		"with a time":  func(g gencache.Key) gencache.Key { return gencache.NewKey(g, 1).At(someNoon).Version(2) },
		"nested":       func(g gencache.Key) gencache.Key { return gencache.NewKey(map[int]any{1: []any{keyed{g}}}) },
		"in a version": func(g gencache.Key) gencache.Key { return keyP.Version(g) },
		"as a member":  func(g gencache.Key) gencache.Key { return gencache.CollectionKey(keyP, []gencache.Key{keyQ, g}) },
		"as an owner":  func(g gencache.Key) gencache.Key { return gencache.CollectionKey(g, articles("a")) },
	} {
		t.Run(name, func(t *testing.T) {
			onRig(t, textOptions{}, func(r *rig) {
				for _, scope := range []gencache.Scope{"a", "b"} {
					current := func() []gencache.Key {
						a, b := keyOf(r.store.Generation("a")), keyOf(r.store.Generation("b"))
						return []gencache.Key{keyOf(r.store.Generation(scope)), gencache.NewKey(b, a)}
					}
					for _, k := range current() {
						r.set(k, "old")
					}
					require.Equal(r, "old old", spellResults(r.cache.GetMulti(r.ctx, current())))
					r.touch(scope)
					require.Equal(r, "- -", spellResults(r.cache.GetMulti(r.ctx, current())))
				}
			})
		})
	}
}

func TestTwoScopesNeverShareAnEntry(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		a, b := r.store.Generation("tenant/a"), r.store.Generation("tenant/b")
		assertAllDiffer(r.T, a.Identity(), b.Identity(), gencache.NewKey("tenant/a"))
		r.set(gencache.NewKey(a, "settings"), "A")
		r.set(keyP.Version(a), "A")
		r.wantMiss(gencache.NewKey(b, "settings"))
		r.wantMiss(keyP.Version(b))
		r.wantMiss(gencache.NewKey(a, "settings").Identity())
	})
}

func TestAnOutdatedKeyNeitherReadsNorWrites(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		old := r.under("s", "p")
		r.touch("s")
		r.set(old, "old")
		r.wantMiss(r.under("s", "p"))

		late := r.begin(r.ctx, old, taking(time.Second, returning("old")))
		r.wantFetch(r.under("s", "p"), returning("new"), "new")
		late.want("old")
		r.set(old, "old")
		r.wantMiss(old)
		r.wantHit(r.under("s", "p"), "new")

		r.wantFetch(keyQ, r.enclosing(old, returning("old")), "[old]")
		r.wantMiss(keyQ)
	})
}

func TestAKeyIsOutdatedAsSoonAsOneOfItsPartsIs(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		old := r.store.Generation("s")
		r.touch("s")
		now := r.store.Generation("s")
		r.set(gencache.NewKey(old, now), "old")
		r.set(gencache.NewKey(now, old), "old")
		r.wantMiss(gencache.NewKey(now, now))
	})
}

// A key function that takes the generation itself gives another key when put calls it after a touch.
func TestATouchDuringABatchDoesNotSpoilTheMatchingOfItsAnswers(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		keyOf := func(a article) gencache.Key { return r.under("s", a.name) }
		results, err := gencache.FetchMulti(r.ctx, r.cache, articles("p q"), keyOf,
			func(ctx context.Context, missing []article, put func(article, string)) error {
				assert.NoError(r, r.store.Touch(ctx, "s"))
				return inCapitals(ctx, missing, put)
			})
		require.NoError(r, err)
		require.Equal(r, "P Q", spellResults(results))
		r.wantMiss(r.under("s", "p"))
	})
}

func TestAScopeThatIsTooLongIsAnError(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		long := gencache.Scope(strings.Repeat("x", 64<<10+1))
		r.set(r.under("s", "p"), "P")
		require.ErrorIs(r, r.store.Generation(long).Err(), gencache.ErrInvalidKey)
		require.ErrorIs(r, r.store.Touch(r.ctx, long, "s"), gencache.ErrInvalidKey)
		r.wantMiss(r.under("s", "p"))

		r.wantFetch(keyP, dependingOn(long, "P"), "P")
		r.wantMiss(keyP) // for no touch could ever reach it
	})
}

func TestInvalidationHoldsWithAnEndedContext(t *testing.T) {
	for _, outdate := range outdaters {
		onRig(t, textOptions{}, func(r *rig) {
			r.wantFetch(keyP, dependingOn("s", "old"), "old")
			r.ctx = r.deadlineIn(0)
			require.NoError(r, outdate(r, keyP))
			r.wantMiss(keyP)
		})
	}
}

// outdaters are the ways to outdate the value of a key that depends on the scope "s".
var outdaters = map[string]func(*rig, gencache.Key) error{
	"Touch":  func(r *rig, _ gencache.Key) error { return r.store.Touch(r.ctx, "s") },
	"Delete": func(r *rig, k gencache.Key) error { return r.cache.Delete(r.ctx, k.Identity()) },
	"Clear":  func(r *rig, _ gencache.Key) error { return r.cache.Clear(r.ctx) },
}

func TestInvalidationBeatsARunningLoad(t *testing.T) {
	for name, outdate := range outdaters {
		for when, pause := range map[string]func(time.Duration, textLoader) textLoader{"early": thenPausing, "late": taking} {
			old := pause(time.Minute, dependingOn("s", "old"))
			t.Run(name+"/DependOn "+when, func(t *testing.T) {
				onBothRigs(t, textOptions{}, func(r *rig) {
					first := r.begin(r.ctx, keyP, old)
					require.NoError(r, outdate(r, keyP))
					first.want("old")
					r.wantMiss(keyP)

					first = r.begin(r.ctx, keyP, old)
					require.NoError(r, outdate(r, keyP))
					r.wantFetch(keyP, returning("new"), "new")
					first.want("old")
					r.wantHit(keyP, "new")
				})
			})
		}
	}
}

func TestInvalidationBeatsARunningBatch(t *testing.T) {
	for name, outdate := range outdaters {
		t.Run(name, func(t *testing.T) {
			onBothRigs(t, textOptions{NotFoundTTL: time.Hour}, func(r *rig) {
				first := r.beginAll(r.ctx, articles("p q"), func(ctx context.Context, missing []article, put func(article, string)) error {
					gencache.DependOn(ctx, "s")
					put(missing[0], "old")
					time.Sleep(time.Second)
					return nil
				})
				require.NoError(r, outdate(r, articleKey("p")))
				require.NoError(r, outdate(r, articleKey("q")))
				first.want("old -")
				r.wantAll(articles("p q"), inCapitals, "P Q")
			})
		})
	}
}

func TestCallersAfterATouchShareOneNewLoadWithoutWaitingForTheOld(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		old := r.begin(r.ctx, r.under("s", "p"), taking(time.Minute, returning("old")))
		r.touch("s")
		fresh := r.begin(r.ctx, r.under("s", "p"), taking(time.Second, returning("new")))
		r.wantFetch(r.under("s", "p"), returning("own"), "new")
		require.Equal(r, time.Second, fresh.want("new").took)
		old.want("old")
		r.wantHit(r.under("s", "p"), "new")
	})
}

func TestSetBeatsARunningLoad(t *testing.T) {
	onBothRigs(t, textOptions{NotFoundTTL: time.Hour}, func(r *rig) {
		for i, load := range []textLoader{returning("old"), failingWith(gencache.ErrNotFound)} {
			first := r.begin(r.ctx, keyP.Version(i), taking(time.Second, load))
			r.set(keyP.Version(i), "new")
			r.wantFetch(keyP.Version(i), returning("own"), "new")
			first.wait()
			r.wantHit(keyP.Version(i), "new")
		}

		first := r.begin(r.ctx, keyQ, taking(time.Second, returning("old")))
		require.ErrorIs(r, r.cache.Set(r.ctx, keyQ, strings.Repeat("x", 1<<20)), gencache.ErrTooLarge)
		first.want("old")
		r.wantMiss(keyQ)
	})
}

func TestALoadDuringATouchOfAnotherScopeIsStoredAndShared(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		r.begin(r.ctx, keyP, thenPausing(time.Second, dependingOn("s", "P")))
		r.touch("other")
		require.NoError(r, r.cache.Delete(r.ctx, keyQ))
		r.wantFetch(keyP, returning("own"), "P")
		r.wantHit(keyP, "P")
	})
}

func TestFetchesEndWhileTouchesKeepComing(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		var callers []*pendingFetch
		for range 100 {
			callers = append(callers, r.begin(r.ctx, keyP, taking(time.Second, dependingOn("s", "P"))))
			r.touch("s")
			passTime(time.Millisecond)
		}
		for _, caller := range callers {
			require.LessOrEqual(r, caller.want("P").took, 3*time.Second)
		}
	})
}

func TestNoReadThatStartsAfterATouchGetsAnOlderValue(t *testing.T) {
	r := newRig(t, gencache.Config{}, textOptions{})
	var written, touched atomic.Int64
	inner, outer := addCache(r, "inner", gencache.Options[int64]{}), addCache(r, "outer", gencache.Options[int64]{LoadTimeout: time.Hour})
	read := func(ctx context.Context) (int64, error) {
		return inner.Fetch(ctx, r.under("s", "p"), func(context.Context) (int64, error) {
			defer runtime.Gosched()
			return written.Load(), nil
		})
	}
	var readers sync.WaitGroup
	var writing sync.Mutex
	for range 6 {
		readers.Go(func() {
			for i := range 2000 {
				if i%10 == 0 {
					writing.Lock()
					n := written.Add(1)
					assert.NoError(t, r.store.Touch(r.ctx, "s"))
					touched.Store(n)
					writing.Unlock()
				}
				least := touched.Load()
				got, err := outer.Fetch(r.ctx, keyP, read)
				if !assert.NoError(t, err) || !assert.GreaterOrEqual(t, got, least) {
					return
				}
			}
		})
	}
	readers.Wait()
}

func (r *rig) touchOthers(from, to int) {
	r.Helper()
	scopes := make([]gencache.Scope, 0, to-from)
	for i := from; i < to; i++ {
		scopes = append(scopes, gencache.Scope(fmt.Sprint(i)))
	}
	r.touch(scopes...)
}

func TestForgettingTouchesCostsOnlyMissesAndNoneForAnEntryInUse(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		r.wantFetch(keyP, dependingOn("s", "touched"), "touched")
		r.set(keyQ.Version(1), "deleted")
		r.set(keyQ.Version(2), "deleted")
		oldKey := r.under("s", "p")
		slow := r.begin(r.ctx, keyR, taking(time.Second, dependingOn("s", "running")))
		r.touch("s")
		require.NoError(r, r.cache.Delete(r.ctx, keyQ))

		r.set(r.under("quiet", "p"), "in use")
		for i := range 3 {
			r.set(articleKey("unread"), "unread")
			r.touchOthers(i*250_000, (i+1)*250_000)
			r.wantHit(articleKey("unread"), "unread")
			r.wantHit(r.under("quiet", "p"), "in use")
		}

		slow.want("running")
		r.set(oldKey, "outdated")
		for _, k := range []gencache.Key{keyP, keyQ.Version(1), keyR, r.under("s", "p")} {
			r.wantMiss(k)
		}
		require.Equal(r, "miss: touches forgotten", r.traceOf(func() { r.wantMiss(keyP) }))
	})
}
