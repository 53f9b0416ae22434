package test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
)

var (
	whileRefreshing = textOptions{TTL: time.Minute, StaleFor: time.Hour, LoadTimeout: 30 * time.Second}
	whileFailing    = textOptions{TTL: time.Minute, StaleIfError: time.Hour}
)

// expire leaves the value "old", which depends on the scope "s", just past its TTL.
func (r *rig) expire(keys ...gencache.Key) {
	r.Helper()
	for _, k := range keys {
		r.wantFetch(k, dependingOn("s", "old"), "old")
	}
	passTime(time.Minute)
}

func TestStaleForServesTheOldValueWhileOneRefreshRuns(t *testing.T) {
	onRig(t, whileRefreshing, func(r *rig) {
		r.expire(keyP)
		for range 10 {
			caller := r.begin(r.cancelledAfter(time.Millisecond), keyP, taking(10*time.Second, returning("new")))
			require.Zero(r, caller.want("old").took)
			passTime(time.Second)
		}
		r.wantHit(keyP, "new")
		require.EqualValues(r, 2, r.stats().Loads)
	})
}

func TestAFailedRefreshLeavesTheOldValueUntilStaleForEnds(t *testing.T) {
	onRig(t, whileRefreshing, func(r *rig) {
		r.expire(keyP)
		r.wantFetch(keyP, failingWith(errOutage), "old")
		passTime(time.Minute)
		r.wantFetch(keyP, panickingLoader, "old")
		passTime(59 * time.Minute)
		require.Contains(r, r.logged.String(), "the loader broke")
		r.wantFetchError(keyP, failingWith(errOutage), errOutage)
	})
}

func TestABatchLoadsItsMissesNowAndRefreshesItsStaleKeysLater(t *testing.T) {
	onRig(t, whileRefreshing, func(r *rig) {
		var calls syncedText
		r.expire(articleKey("p"), articleKey("r"))
		r.wantAll(articles("p q r"), batchTaking(time.Second, &calls), "old Q old")
		passTime(time.Second)
		r.wantAll(articles("p q r"), batchTaking(time.Second, &calls), "P Q R")
		require.Contains(r, []string{"(q)(pr)", "(pr)(q)"}, calls.String())
	})
}

func TestStaleIfErrorServesTheOldValueOnlyWhenTheLoadFails(t *testing.T) {
	onBothRigs(t, whileFailing, func(r *rig) {
		r.expire(keyP, keyQ)
		r.wantFetch(keyQ, returning("new"), "new")
		loader := r.begin(r.ctx, keyP, taking(time.Second, failingWith(errOutage)))
		r.wantFetch(keyP, returning("own"), "old")
		loader.want("old")
		passTime(time.Hour - time.Second)
		r.wantFetchError(keyP, failingWith(errOutage), errOutage)
	})
}

func TestStaleIfErrorAnswersAPassedDeadlineButNotACancellation(t *testing.T) {
	onBothRigs(t, whileFailing, func(r *rig) {
		r.expire(keyP, keyQ)
		slow := taking(time.Minute, returning("new"))
		require.Equal(r, time.Second, r.begin(r.deadlineIn(time.Second), keyP, slow).want("old").took)
		r.begin(r.cancelledAfter(time.Second), keyQ, slow).wantError(context.Canceled)
		passTime(time.Minute)
	})
}

func TestABatchFailsOnlyForKeysThatHaveNoOldValue(t *testing.T) {
	onBothRigs(t, whileFailing, func(r *rig) {
		r.expire(articleKey("p"))
		r.wantAll(articles("p q"), answering(errOutage, articles("q")...), "old q0")
		got, err := r.fetchAll(r.ctx, articles("p r"), answering(errOutage))
		require.ErrorIs(r, err, errOutage)
		require.Equal(r, "old -", got)
	})
}

// onStaleRigs runs test under StaleFor and under StaleIfError. A fetch whose loader fails shows what each would serve.
func onStaleRigs(t *testing.T, test func(*rig)) {
	for name, o := range map[string]textOptions{"StaleFor": whileRefreshing, "StaleIfError": whileFailing} {
		o.NotFoundTTL = time.Second
		t.Run(name, func(t *testing.T) { onRig(t, o, test) })
	}
}

func TestGetAndBypassNeverSeeAStaleValue(t *testing.T) {
	onStaleRigs(t, func(r *rig) {
		r.expire(keyP)
		r.wantMiss(keyP)
		assert.Equal(r, "-", spellResults(r.cache.GetMulti(r.ctx, []gencache.Key{keyP})))
		r.begin(gencache.Bypass(r.ctx), keyP, failingWith(errOutage)).wantError(errOutage)
		r.wantFetch(keyP, failingWith(errOutage), "old")
	})
}

func TestAnOutdatedValueIsNeverServedStale(t *testing.T) {
	for name, outdate := range outdaters {
		t.Run(name, func(t *testing.T) {
			onStaleRigs(t, func(r *rig) {
				r.expire(keyP)
				require.NoError(r, outdate(r, keyP))
				r.wantFetchError(keyP, failingWith(errOutage), errOutage)
			})
			onBothRigs(t, whileFailing, func(r *rig) {
				r.expire(keyP)
				loader := r.begin(r.ctx, keyP, taking(time.Second, failingWith(errOutage)))
				require.NoError(r, outdate(r, keyP))
				loader.wantError(errOutage)
			})
			onRig(t, whileRefreshing, func(r *rig) {
				r.expire(keyP)
				r.wantFetch(keyP, thenPausing(time.Second, dependingOn("s", "refreshed too early")), "old")
				require.NoError(r, outdate(r, keyP))
				passTime(time.Second)
				r.wantMiss(keyP)
			})
		})
	}
}

func TestAnotherVersionIsNeverServedStale(t *testing.T) {
	onStaleRigs(t, func(r *rig) {
		r.expire(keyP.Version(1))
		r.wantFetchError(keyP.Version(2), failingWith(errOutage), errOutage)
	})
}

func TestNotFoundIsNeverServedStale(t *testing.T) {
	onStaleRigs(t, func(r *rig) {
		r.wantFetchError(keyP, failingWith(gencache.ErrNotFound), gencache.ErrNotFound)
		passTime(time.Second)
		r.wantFetchError(keyP, failingWith(errOutage), errOutage)
	})
}

func TestARecordThatIsGoneStopsBeingServedStale(t *testing.T) {
	for _, o := range []textOptions{whileRefreshing, whileFailing} {
		for _, o.NotFoundTTL = range []time.Duration{0, time.Second} {
			onRig(t, o, func(r *rig) {
				r.expire(keyP)
				_, _ = r.cache.Fetch(r.ctx, keyP, failingWith(gencache.ErrNotFound))
				passTime(time.Second)
				r.wantFetchError(keyP, failingWith(errOutage), errOutage)
			})
		}
	}
}

func TestAValueThatGrewTooLargeStopsBeingServedStale(t *testing.T) {
	onStaleRigs(t, func(r *rig) {
		r.expire(keyP)
		_, _ = r.cache.Fetch(r.ctx, keyP, returning(strings.Repeat("x", 1<<20)))
		passTime(time.Second)
		r.wantFetchError(keyP, failingWith(errOutage), errOutage)
	})
}

func TestStalenessExtendsNeitherExpireAtNorAnInheritedDeadline(t *testing.T) {
	onStaleRigs(t, func(r *rig) {
		inner := addCache(r, "inner", textOptions{TTL: 2 * time.Minute})
		r.wantFetch(keyP, expiringAt(time.Now().Add(2*time.Minute), "old"), "old")
		r.wantFetch(keyQ, func(ctx context.Context) (string, error) { return inner.Fetch(ctx, keyQ, returning("old")) }, "old")
		passTime(2*time.Minute - 1)
		r.wantFetch(keyP, failingWith(errOutage), "old")
		r.wantFetch(keyQ, failingWith(errOutage), "old")
		passTime(1)
		r.wantFetchError(keyP, failingWith(errOutage), errOutage)
		r.wantFetchError(keyQ, failingWith(errOutage), errOutage)
	})
}

func TestWhatEnclosesAStaleValueIsNotStored(t *testing.T) {
	onStaleRigs(t, func(r *rig) {
		r.expire(keyR)
		r.wantFetch(keyP, r.enclosing(keyQ, r.enclosing(keyR, failingWith(errOutage))), "[[old]]")
		r.wantMiss(keyP)
		r.wantMiss(keyQ)
	})
}

func TestAWaiterDoesNotGetWhatEnclosesAStaleValueThatWasTouched(t *testing.T) {
	onStaleRigs(t, func(r *rig) {
		r.expire(keyQ)
		r.begin(r.ctx, keyP, thenPausing(time.Second, r.enclosing(keyQ, failingWith(errOutage))))
		r.touch("s")
		r.wantFetch(keyP, returning("new"), "new")
		passTime(time.Second)
	})
}

func TestStaleValuesThatFetchEachOtherDoNotRefreshForEver(t *testing.T) {
	onRig(t, textOptions{TTL: time.Second, StaleFor: time.Hour, LoadTimeout: time.Second}, func(r *rig) {
		var load func(id int) textLoader
		load = func(id int) textLoader {
			return taking(time.Millisecond, func(ctx context.Context) (string, error) {
				return r.cache.Fetch(ctx, rowKey(1-id), load(1-id))
			})
		}
		r.set(rowKey(0), "old")
		r.set(rowKey(1), "old")
		passTime(time.Second)
		r.wantFetch(rowKey(0), load(0), "old")
		passTime(time.Minute)
		assert.Equal(r, [2]uint64{2, 2}, [2]uint64{r.stats().Loads, r.stats().LoadErrors})
	})
}

func TestStaleIfErrorServesAValueThatWasSetDuringTheFailedLoad(t *testing.T) {
	onBothRigs(t, whileFailing, func(r *rig) {
		r.expire(keyP)
		loader := r.begin(r.ctx, keyP, taking(time.Second, failingWith(errOutage)))
		r.set(keyP, "set")
		loader.want("set")
	})
}

func TestARecordThatIsGoneIsNotServedAsAStaleValue(t *testing.T) {
	for _, gone := range []error{sql.ErrNoRows, fmt.Errorf("user 1: %w", sql.ErrNoRows), errors.New("record not found")} {
		onBothRigs(t, textOptions{TTL: time.Minute, StaleIfError: time.Hour}, func(r *rig) {
			r.set(keyP, "deleted")
			passTime(time.Minute)
			r.wantFetchError(keyP, failingWith(gone), gone)
			r.wantFetchError(keyP, failingWith(errOutage), errOutage)
		})
		onRig(t, textOptions{TTL: time.Minute, StaleFor: time.Hour, LoadTimeout: time.Minute}, func(r *rig) {
			r.set(keyP, "deleted")
			passTime(time.Minute)
			r.wantFetch(keyP, failingWith(gone), "deleted")
			passTime(time.Second) // the refresh finds it gone
			r.wantFetchError(keyP, failingWith(gone), gone)
		})
	}
}
