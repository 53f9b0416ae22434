package test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/cachetest"
)

// eventsOf runs calls with a trace in r.ctx, and returns the events.
func (r *rig) eventsOf(calls func()) (events []gencache.Event) {
	var mu sync.Mutex
	plain := r.ctx
	r.ctx = gencache.WithTrace(plain, func(e gencache.Event) {
		mu.Lock()
		defer mu.Unlock()
		events = append(events, e)
	})
	calls()
	synctest.Wait()
	r.ctx = plain
	return events
}

// traceOf is eventsOf as text.
func (r *rig) traceOf(calls func()) string {
	var steps []string
	for _, e := range r.eventsOf(calls) {
		steps = append(steps, strings.TrimRight(fmt.Sprintf("%s: %s %s", e.Kind, e.Reason, e.Scope), ": "))
	}
	return strings.Join(steps, ", ")
}

func TestATraceSaysWhyAReadMissed(t *testing.T) {
	type setUp = func(*rig) gencache.Key
	for want, prepare := range map[gencache.Event]setUp{
		{Reason: gencache.ReasonAbsent}:       func(*rig) gencache.Key { return keyQ },
		{Reason: gencache.ReasonOtherVersion}: func(*rig) gencache.Key { return keyP.Version(2) },
		{Reason: gencache.ReasonInvalidKey}:   func(*rig) gencache.Key { return gencache.Key{} },
		{Reason: gencache.ReasonTouched, Scope: "s"}: func(r *rig) gencache.Key {
			r.touch("s")
			return keyP
		},
		{Reason: gencache.ReasonTouched, Scope: "in the key"}: func(r *rig) gencache.Key {
			r.set(r.under("in the key", "q"), "Q")
			r.touch("in the key")
			return r.under("in the key", "q")
		},
		{Reason: gencache.ReasonOutdatedKey, Scope: "s"}: func(r *rig) gencache.Key {
			defer r.touch("s")
			return r.under("s", "q")
		},
		{Reason: gencache.ReasonDeleted}: func(r *rig) gencache.Key {
			r.set(keyP.Version(2), "displaces the first")
			require.NoError(r, r.cache.Delete(r.ctx, keyP))
			return keyP
		},
		{Reason: gencache.ReasonCleared}: func(r *rig) gencache.Key {
			require.NoError(r, r.cache.Clear(r.ctx))
			return keyP
		},
		{Reason: gencache.ReasonExpired}: func(*rig) gencache.Key {
			passTime(time.Hour)
			return keyP
		},
		{Reason: gencache.ReasonTooLarge}: func(r *rig) gencache.Key {
			require.Error(r, r.cache.Set(r.ctx, keyP, strings.Repeat("x", 1<<20)))
			return keyP
		},
		{Reason: gencache.ReasonBypassed}: func(r *rig) gencache.Key {
			r.ctx = gencache.Bypass(r.ctx)
			return keyP
		},
	} {
		t.Run(string(want.Reason), func(t *testing.T) {
			onBothRigs(t, textOptions{TTL: time.Hour}, func(r *rig) {
				r.wantFetch(keyP, dependingOn("s", "P"), "P")
				want.Kind, want.Cache, want.Key = gencache.EventMiss, "main", prepare(r)
				events := r.eventsOf(func() {
					r.wantMiss(want.Key)
					r.cache.GetMulti(r.ctx, []gencache.Key{want.Key})
					_, _ = r.cache.Fetch(r.ctx, want.Key, returning("v"))
				})
				require.Equal(r, []gencache.Event{want, want, want}, events[:3])
			})
		})
	}
}

func TestATraceSaysWhenTheLogIsUnheard(t *testing.T) {
	log := cachetest.NewLog()
	onRigWith(t, gencache.Config{Log: log}, textOptions{}, func(r *rig) {
		r.set(keyP, "P")
		log.SetError(errOutage)
		passTime(time.Minute)
		require.Equal(r, gencache.ReasonLogUnheard, r.eventsOf(func() { r.wantMiss(keyP) })[0].Reason)
	})
}

func TestATraceSaysWhyAValueWasNotStored(t *testing.T) {
	onBothRigs(t, whileFailing, func(r *rig) {
		r.expire(keyQ)
		after := func(change func(*rig, gencache.Key) error, k gencache.Key) textLoader {
			return func(ctx context.Context) (string, error) {
				gencache.DependOn(ctx, "s")
				return "v", change(r, k)
			}
		}
		for i, c := range []struct {
			load textLoader
			want gencache.Reason
		}{
			{r.enclosing(keyQ, failingWith(errOutage)), gencache.ReasonEnclosesStale},
			{withholding("v"), gencache.ReasonDontStore},
			{returning(strings.Repeat("x", 1<<20)), gencache.ReasonTooLarge},
			{expiringAt(time.Now(), "v"), gencache.ReasonExpired},
			{after(outdaters["Touch"], keyP), gencache.ReasonTouched},
			{after(outdaters["Delete"], keyP), gencache.ReasonDeleted},
			{after(outdaters["Clear"], keyP), gencache.ReasonCleared},
			{func(ctx context.Context) (string, error) {
				return r.fetchAll(ctx, articles("a"), answering(nil, article{"a", 1}))
			}, gencache.ReasonOtherVersion},
		} {
			events := r.eventsOf(func() { r.begin(r.ctx, keyP.Version(i), c.load) })
			last := events[len(events)-1]
			last.Scope = ""
			assert.Equal(r, gencache.Event{Kind: gencache.EventNotStored, Cache: "main", Key: keyP.Version(i), Reason: c.want}, last)
		}
	})
}

func TestATraceFollowsEachKindOfRead(t *testing.T) {
	onBothRigs(t, whileFailing, func(r *rig) {
		fetch := func(load textLoader) string {
			return r.traceOf(func() { _, _ = r.cache.Fetch(r.ctx, keyP, load) })
		}
		assert.Equal(r, "miss: absent, miss: absent, load, load", fetch(r.enclosing(keyQ, returning("Q"))))
		assert.Equal(r, "hit", fetch(returning("P")))
		r.set(keyP, "P")
		passTime(time.Minute)
		assert.Equal(r, "miss: expired, load, stale hit", fetch(failingWith(errOutage)))
		r.begin(r.ctx, keyP, taking(time.Second, returning("P")))
		assert.Equal(r, "miss: expired, shared", fetch(returning("own")))
	})
	onRig(t, whileRefreshing, func(r *rig) {
		r.expire(keyP)
		assert.Equal(r, "stale hit", r.traceOf(func() { r.wantFetch(keyP, returning("new"), "old") }))
	})
}

func TestATraceHasAnEventPerKeyAndOnePerLoad(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		r.set(articleKey("p"), "P")
		assert.Equal(r, []gencache.Event{
			{Kind: gencache.EventHit, Cache: "main", Key: articleKey("p")},
			{Kind: gencache.EventMiss, Cache: "main", Key: articleKey("q"), Reason: gencache.ReasonAbsent},
			{Kind: gencache.EventMiss, Cache: "main", Key: articleKey("r"), Reason: gencache.ReasonAbsent},
			{Kind: gencache.EventLoad, Cache: "main", Keys: 2, Duration: time.Second, Err: errOutage},
		}, r.eventsOf(func() {
			_, _ = r.fetchAll(r.ctx, articles("p q r"), func(context.Context, []article, func(article, string)) error {
				time.Sleep(time.Second)
				return errOutage
			})
		}))
	})
}

func TestEnclosingTracesAreStillTold(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		var inner string
		outer := r.traceOf(func() {
			r.ctx = gencache.WithTrace(r.ctx, nil)
			inner = r.traceOf(func() { r.wantMiss(keyP) })
		})
		assert.Equal(r, "miss: absent", inner)
		assert.Equal(r, "miss: absent", outer)
	})
}

func TestATraceFunctionMayCallTheCache(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		plain := r.ctx
		r.ctx = gencache.WithTrace(plain, func(e gencache.Event) {
			assert.NoError(r, r.cache.Set(plain, keyQ, string(e.Kind)))
			r.store.Stats()
		})
		r.wantFetch(keyP, withholding("P"), "P")
		r.ctx = plain
		r.wantHit(keyQ, "not stored")
	})
}

func TestAnObserverSeesAllButHitsAndCanWrapALoad(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		p := f.start()
		var seen []string
		stop := p.store.Observe(gencache.Observer{
			Start: func(ctx context.Context, e gencache.Event) context.Context {
				return asTenant(ctx, "in "+string(e.Kind))
			},
			Event: func(ctx context.Context, e gencache.Event) { seen = append(seen, string(e.Kind)+"/"+tenantOf(ctx)) },
		})
		for range 2 {
			v, err := p.cache.Fetch(t.Context(), fleetRow(1), func(ctx context.Context) (string, error) { return tenantOf(ctx), nil })
			require.NoError(t, err)
			assert.Equal(t, "in load", v)
		}
		stop()
		p.fetch(fleetRow(2), "unseen")
		assert.Equal(t, []string{"remote read/in remote read", "miss/", "load/in load", "remote write/in remote write"}, seen)
	})
}

func TestAPanicInAnObserverChangesNoResult(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		r.store.Observe(gencache.Observer{
			Start: func(context.Context, gencache.Event) context.Context { panic("start") },
			Event: func(context.Context, gencache.Event) { panic("event") },
		})
		r.wantFetch(keyP, returning("v"), "v")
		r.wantHit(keyP, "v")
		assert.Contains(r, r.logged.String(), "panic in an Observer")
	})
}
