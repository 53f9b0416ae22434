package test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
)

func TestDependOnTiesAValueToEachScope(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		scopes := []gencache.Scope{"a", "b", "c", "d", "e", "f", "a"}
		for _, scope := range scopes {
			r.wantFetch(keyP, func(ctx context.Context) (string, error) {
				var all sync.WaitGroup
				all.Go(func() { gencache.DependOn(ctx, scopes[:3]...) })
				all.Go(func() { gencache.DependOn(ctx, scopes[3:]...) })
				all.Wait()
				return "P", nil
			}, "P")
			r.touch("unrelated")
			r.wantHit(keyP, "P")
			r.touch(scope)
			r.wantMiss(keyP)
		}
	})
}

// The store has a small table through which entries share their lists of scopes. These overflow it.
func TestThousandsOfValuesEachKeepTheirOwnScopes(t *testing.T) {
	const values = 5000
	own := func(i int) gencache.Scope { return gencache.ScopeOf("own", i) }
	for name, entry := range map[string]func(r *rig, i int) (gencache.Key, textLoader){
		"named by the loader": func(_ *rig, i int) (gencache.Key, textLoader) {
			return gencache.RecordKey("p", i), dependingOn(own(i), "P")
		},
		"in the key": func(r *rig, i int) (gencache.Key, textLoader) {
			return r.under(own(i), "p"), dependingOn("common", "P")
		},
	} {
		t.Run(name, func(t *testing.T) {
			onRigWith(t, gencache.Config{MaxBytes: 64 << 20}, textOptions{}, func(r *rig) {
				for i := range values {
					k, load := entry(r, i)
					r.wantFetch(k, load, "P")
				}
				for i := range values {
					k, _ := entry(r, i)
					r.wantHit(k, "P")
					r.touch(own(i))
					r.wantMiss(k)
				}
			})
		})
	}
}

func TestNoOutdatedKeyReadsAValueThatHasFurtherScopes(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		var outdated []gencache.Key
		for range 300 {
			k := r.under("s", "p")
			r.wantFetch(k, dependingOn("further", "P"), "P")
			r.wantHit(k, "P")
			for _, old := range outdated {
				r.wantMiss(old)
			}
			r.touch("s")
			outdated = append(outdated, k)
		}
	})
}

func TestInABulkLoaderTheCallsCoverTheBatch(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		for _, call := range []textLoader{dependingOn("s", ""), expiringAt(time.Now().Add(time.Minute), ""), withholding("")} {
			r.set(articleKey("r"), "hit")
			r.wantAll(articles("p q r"), func(ctx context.Context, missing []article, put func(article, string)) error {
				_ = inCapitals(ctx, missing, put)
				_, err := call(ctx)
				return err
			}, "P Q hit")
			if r.stats().Loads == 1 {
				r.touch("s")
			} else {
				passTime(time.Minute)
			}
			r.wantAll(articles("p q r"), answering(nil), "- - hit")
		}
	})
}

func TestOutsideALoaderTheCallsDoNothing(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		var finished context.Context
		r.wantFetch(keyP, func(ctx context.Context) (string, error) {
			finished = context.WithoutCancel(ctx)
			return "P", nil
		}, "P")
		for i, ctx := range []context.Context{r.ctx, finished} {
			gencache.DependOn(ctx, "s")
			gencache.ExpireAt(ctx, time.Now())
			gencache.DontStore(ctx)
			r.begin(ctx, keyQ.Version(i), returning("Q")).want("Q")
			r.touch("s")
			r.wantHit(keyP, "P")
			r.wantHit(keyQ.Version(i), "Q")
		}
	})
}

// innerReads are the ways in which a loader can read the key k. If they load, the value depends on the scope "s" and
// expires in a minute.
func innerReads(r *rig, k gencache.Key) map[string]func(context.Context) {
	load := func(ctx context.Context) (string, error) {
		gencache.DependOn(ctx, "s")
		gencache.ExpireAt(ctx, time.Now().Add(time.Minute))
		return "inner", nil
	}
	fetch := func(ctx context.Context) { _, _ = r.cache.Fetch(ctx, k, load) }
	fetchMulti := func(ctx context.Context) {
		_, _ = gencache.FetchMulti(ctx, r.cache, []gencache.Key{k}, gencache.Key.CacheKey,
			func(ctx context.Context, _ []gencache.Key, put func(gencache.Key, string)) error {
				v, err := load(ctx)
				put(k, v)
				return err
			})
	}
	warm := func(read func(context.Context)) func(context.Context) {
		return func(ctx context.Context) {
			fetch(r.ctx)
			read(ctx)
		}
	}
	absent := func(ctx context.Context) (string, error) {
		_, _ = load(ctx)
		return "", gencache.ErrNotFound
	}
	return map[string]func(context.Context){
		"Fetch":          fetch,
		"FetchMulti":     fetchMulti,
		"Fetch hit":      warm(fetch),
		"FetchMulti hit": warm(fetchMulti),
		"Get hit":        warm(func(ctx context.Context) { r.cache.Get(ctx, k) }),
		"GetMulti hit":   warm(func(ctx context.Context) { r.cache.GetMulti(ctx, []gencache.Key{k}) }),
		"not found":      func(ctx context.Context) { _, _ = r.cache.Fetch(ctx, k, absent) },
		"two levels":     func(ctx context.Context) { _, _ = r.cache.Fetch(ctx, keyR, r.enclosing(k, load)) },
		"joined": func(ctx context.Context) {
			r.cache.FetchAsync(r.ctx, k, taking(1, load), nil)
			fetch(ctx)
		},
	}
}

func TestScopesAndDeadlinesPropagate(t *testing.T) {
	for name := range innerReads(nil, keyQ) {
		t.Run(name, func(t *testing.T) {
			onBothRigs(t, textOptions{}, func(r *rig) {
				outer := func(ctx context.Context) (string, error) {
					innerReads(r, r.under("key's", "q"))[name](ctx)
					return "outer", nil
				}
				for _, outdate := range []func(){
					func() { r.touch("s") }, func() { r.touch("key's") }, func() { passTime(time.Minute) },
				} {
					r.wantFetch(keyP, outer, "outer")
					r.wantHit(keyP, "outer")
					outdate()
					r.wantMiss(keyP)
				}
			})
		})
	}
}

func TestAFallbackDependsOnTheKeyWhoseLoadFailed(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		for _, load := range []textLoader{failingWith(errOutage), taking(time.Minute, returning("slow"))} {
			r.wantFetch(keyP, func(ctx context.Context) (string, error) {
				ctx, cancel := context.WithTimeout(ctx, time.Second)
				defer cancel()
				_, err := r.cache.Fetch(ctx, r.under("s", "q"), load)
				assert.Error(r, err)
				return "fallback", nil
			}, "fallback")
			r.touch("s")
			r.wantMiss(keyP)
		}
		passTime(time.Minute)
	})
}

func TestScopesPassNeitherInwardNorToSiblings(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		r.wantFetch(r.under("outer", "p"), func(ctx context.Context) (string, error) {
			gencache.DependOn(ctx, "declared")
			gencache.DontStore(ctx)
			_, _ = r.cache.Fetch(ctx, keyQ, dependingOn("sibling", "Q"))
			return r.cache.Fetch(ctx, keyR, returning("R"))
		}, "R")
		r.touch("outer", "declared", "sibling")
		r.wantHit(keyR, "R")
	})
}

func TestVersionsDeleteClearAndSetDoNotPropagate(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		inner := addCache(r, "inner", textOptions{})
		r.wantFetch(keyP, func(ctx context.Context) (string, error) { return inner.Fetch(ctx, keyQ.Version(1), returning("Q")) }, "Q")
		require.NoError(r, inner.Set(r.ctx, keyQ.Version(1), "set"))
		require.NoError(r, inner.Set(r.ctx, keyQ.Version(2), "newer"))
		require.NoError(r, inner.Delete(r.ctx, keyQ))
		require.NoError(r, inner.Clear(r.ctx))
		r.wantHit(keyP, "Q")
	})
}

// The outer loader may have read the data before the touch, and handed it to the inner one.
func TestATouchCountsFromTheStartOfTheOutermostLoad(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		outer := r.begin(r.ctx, keyP, taking(time.Second, func(ctx context.Context) (string, error) {
			return r.cache.Fetch(ctx, r.under("s", "q"), taking(time.Second, returning("old")))
		}))
		r.touch("s")
		outer.want("old")
		r.wantMiss(keyP)
		r.wantMiss(r.under("s", "q"))
	})
}

func TestAnInnerLoadOfAnOutdatedOuterOneIsNotJoined(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		outer := r.begin(r.ctx, keyP, taking(time.Second, r.enclosing(keyQ, taking(time.Minute, dependingOn("s", "old")))))
		r.touch("s")
		passTime(2 * time.Second)
		r.wantFetch(keyQ, returning("new"), "new")
		outer.want("[old]")
	})
}

func TestAValueExpiresAtTheEarliestOfItsDeadlines(t *testing.T) {
	onBothRigs(t, textOptions{TTL: 2 * time.Minute}, func(r *rig) {
		r.wantFetch(keyP, func(ctx context.Context) (string, error) {
			gencache.ExpireAt(ctx, time.Now().Add(time.Minute))
			gencache.ExpireAt(ctx, time.Now().Add(time.Hour))
			return "P", nil
		}, "P")
		r.wantFetch(keyQ, expiringAt(time.Now().Add(time.Hour), "Q"), "Q")
		passTime(time.Minute - 1)
		r.wantHit(keyP, "P")
		passTime(1)
		r.wantMiss(keyP)
		r.wantFetch(keyR, r.enclosing(keyQ, returning("own")), "[Q]")
		passTime(time.Minute)
		r.wantMiss(keyQ)
		r.wantMiss(keyR)
	})
}

func TestAValueThatHasAlreadyExpiredIsNotStored(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		for _, at := range []time.Time{time.Now(), time.Now().Add(-time.Hour), {}} {
			r.wantFetch(keyP, r.enclosing(keyQ, expiringAt(at, "Q")), "[Q]")
			require.Zero(r, r.stats().Entries)
		}
	})
}

func TestAWaiterDoesNotGetAValueThatExpiredBeforeItAsked(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		r.begin(r.ctx, keyP, thenPausing(time.Minute, expiringAt(time.Now().Add(time.Second), "expired")))
		passTime(2 * time.Second)
		r.wantFetch(keyP, returning("new"), "new")
	})
}

func TestAValueThatRestsOnAnotherStoresScopesIsNotStored(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		other := newRig(r.T, gencache.Config{}, textOptions{})
		r.wantFetch(keyP, other.enclosing(keyP, dependingOn("s", "P")), "[P]")
		r.wantMiss(keyP)
		other.wantHit(keyP, "P")
		r.wantFetch(keyQ, other.enclosing(keyQ, returning("Q")), "[Q]")
		r.wantMiss(keyQ) // a Delete in the other store could not reach it
		r.wantFetch(keyR, other.enclosing(keyR.Version(1), returning("R")), "[R]")
		r.wantHit(keyR, "[R]")
	})
}
