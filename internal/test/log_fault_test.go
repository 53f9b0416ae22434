package test

import (
	"context"
	"fmt"
	"math"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/cachetest"
)

func TestLogOutageHidesTouchesForMaxLagAtMost(t *testing.T) {
	forEachInvalidation(t, func(t *testing.T, n invalidation) {
		inEachOutage(t, func(t *testing.T, f *fleet, o outage) {
			a, b := n.warm(f)
			a.remote.SetError(errOutage)
			o.set(b.log, true)
			require.NoError(t, n.send(a))
			time.Sleep(fleetMaxLag - fleetMaxLag/4)
			assert.Equal(t, "old", b.get(n.key(b)), "a short outage costs nothing")
			time.Sleep(fleetMaxLag / 4)
			assert.Equal(t, "new", n.fetch(b, "new"))
			assert.GreaterOrEqual(t, b.store.Stats().LogLag, fleetMaxLag)
		})
	})
}

func TestLogOutageKeepsALoadForMaxLagFromItsStart(t *testing.T) {
	inEachOutage(t, func(t *testing.T, f *fleet, o outage) {
		p := f.start()
		o.set(p.log, true)
		time.Sleep(time.Minute)
		inner, outer := p.under("tenant"), fleetRow(1)
		_, err := p.cache.Fetch(t.Context(), inner, func(context.Context) (string, error) {
			time.Sleep(2 * time.Second)
			return "inner", nil
		})
		require.NoError(t, err)
		time.Sleep(time.Second)
		_, err = p.cache.Fetch(t.Context(), outer, func(ctx context.Context) (string, error) {
			v, _ := p.cache.Get(ctx, inner)
			return "around " + v, nil
		})
		require.NoError(t, err)

		time.Sleep(fleetMaxLag - 3*time.Second - 1)
		assert.Equal(t, "inner", p.get(inner))
		assert.Equal(t, "around inner", p.get(outer))
		time.Sleep(time.Nanosecond)
		var reasons []gencache.Reason
		p.cache.GetMulti(gencache.WithTrace(t.Context(), func(e gencache.Event) {
			if e.Kind != gencache.EventRemoteRead {
				reasons = append(reasons, e.Reason)
			}
		}), []gencache.Key{inner, outer})
		assert.Equal(t, []gencache.Reason{gencache.ReasonLogUnheard, gencache.ReasonLogUnheard}, reasons)
	})
}

func TestLogOutageSparesSelfVersionedEntries(t *testing.T) {
	inEachOutage(t, func(t *testing.T, f *fleet, o outage) {
		a, b := f.start(), f.start()
		b.fetch(fleetRow(1), "in memory")
		b.fetch(b.under("quiet"), "untouched")
		a.fetch(fleetRow(2), "in the remote")
		a.fetch(plainKey(a), "needs the log")
		o.set(b.log, true)
		require.NoError(t, a.cache.Delete(t.Context(), fleetRow(1)))
		time.Sleep(time.Minute)

		assert.Equal(t, "in memory", b.get(fleetRow(1)), "the price: a Delete has to be read from the log")
		assert.Equal(t, "in the remote", b.get(fleetRow(2)))
		assert.Zero(t, b.cost(func() {
			assert.Empty(t, b.get(plainKey(b)))
			assert.Empty(t, b.get(b.under("quiet")))
		}))

		o.set(b.log, false)
		time.Sleep(fleetMaxLag)
		assert.Empty(t, b.get(fleetRow(1)))
		assert.Equal(t, "needs the log", b.get(plainKey(b)))
		assert.Zero(t, b.cost(func() { assert.Equal(t, "untouched", b.get(b.under("quiet"))) }))
	})
}

func TestLogOutageDoesNotLetStaleServingPastMaxLag(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		p := f.start(func(p *peer) { p.options.TTL, p.options.StaleIfError = time.Second, time.Hour })
		p.fetch(p.under("tenant"), "old")
		p.log.SetSilent(true)
		time.Sleep(fleetMaxLag)
		_, err := p.cache.Fetch(t.Context(), p.under("tenant"), failingWith(errOutage))
		assert.ErrorIs(t, err, errOutage)
	})
}

func TestLogGetsTouchesThatFailedOnceTheNetworkReturns(t *testing.T) {
	forEachInvalidation(t, func(t *testing.T, n invalidation) {
		inEachOutage(t, func(t *testing.T, f *fleet, o outage) {
			a, b := n.warm(f)
			cut := func(down bool) {
				for _, l := range []faultyLink{a.log, a.remote, b.log, b.remote} {
					o.set(l, down)
				}
			}
			cut(true)
			assert.Error(t, n.send(a))
			assert.NotEqual(t, "old", a.get(n.key(a)))
			time.Sleep(time.Minute)
			assert.Equal(t, 1, a.store.Stats().UnsentTouches)

			cut(false)
			time.Sleep(fleetMaxLag)
			for _, p := range []*peer{b, a, f.start()} {
				assert.Equal(t, "new", n.fetch(p, "new"))
			}
			assert.Zero(t, a.store.Stats().UnsentTouches)
			assert.NoError(t, a.store.Close())
		})
	})
}

func TestLogThatRefusesATouchDoesNotLetTheRemoteUndoIt(t *testing.T) {
	forEachInvalidation(t, func(t *testing.T, n invalidation) {
		inFleet(t, func(t *testing.T, f *fleet) {
			appends := f.log.Link()
			appends.SetError(errOutage)
			a, b := f.start(appendingVia(appends)), f.start()
			assert.ErrorIs(t, n.send(a), errOutage)
			n.fetch(b, "old")
			time.Sleep(time.Minute)
			assert.NotEqual(t, "old", a.get(n.key(a)))
		})
	})
}

func TestLogThatTakesATouchButCannotBeReadDoesNotLetTheRemoteUndoIt(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		a, b := f.start(appendingVia(f.log)), f.start()
		a.log.SetError(errOutage)
		b.touch("unread by a")
		b.fetch(b.under("tenant"), "old")
		b.fetch(fleetRow(1), "shared")
		a.touch("tenant")
		assert.Empty(t, a.get(a.under("tenant")))

		a.log.SetError(nil)
		time.Sleep(time.Second)
		assert.Empty(t, a.get(a.under("tenant")))
		assert.Equal(t, "shared", a.get(fleetRow(1)))
	})
}

func TestLogGetsATouchWhoseCallerLeft(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		a, b := invalidations[0].warm(f)
		a.log.SetDelay(time.Millisecond)
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		assert.ErrorIs(t, a.store.Touch(ctx, "tenant"), context.Canceled)
		letTouchesTravel()
		assert.Empty(t, b.get(b.under("tenant")))
	})
}

func TestLogThatIsSilentCostsTouchesAFewTimeouts(t *testing.T) {
	for name, wrap := range map[string]func(*cachetest.Log) gencache.Log{
		"the store's timeout": func(l *cachetest.Log) gencache.Log { return l },
		"the client's own": func(l *cachetest.Log) gencache.Log {
			return tappedLog{Log: l, append: func(ctx context.Context, scopes []gencache.Scope) (gencache.Position, error) {
				ctx, cancel := context.WithTimeout(ctx, fleetTimeout/2)
				defer cancel()
				last, err := l.Append(ctx, scopes)
				if err != nil {
					err = os.ErrDeadlineExceeded
				}
				return last, err
			}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			inFleet(t, func(t *testing.T, f *fleet) {
				p := f.start(func(p *peer) { p.config.Log = wrap(p.log) })
				p.log.SetSilent(true)
				assert.LessOrEqual(t, timeTaken(func() {
					for range 100 {
						assert.Error(t, p.store.Touch(t.Context(), "tenant", "other"))
					}
				}), 3*fleetTimeout)

				p.log.SetSilent(false)
				time.Sleep(time.Second)
				assert.Subset(t, f.logged(), []gencache.Scope{"tenant", "other"})
				p.touch("tenant")
			})
		})
	}
}

func TestLogGetsUnsentTouchesOncePerScopeAndInBatches(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		p, scopes := f.start(), numberedScopes("tenant", 1001)
		p.log.SetError(errOutage)
		for range 3 {
			assert.Error(t, p.store.Touch(t.Context(), scopes...))
		}
		assert.Equal(t, len(scopes), p.store.Stats().UnsentTouches)
		before := p.log.Counts().Writes
		p.log.SetError(nil)
		time.Sleep(time.Second)
		assert.ElementsMatch(t, scopes, f.logged())
		assert.Equal(t, 2, p.log.Counts().Writes-before)
	})
}

func TestLogGetsOneTouchOfEverythingInPlaceOfTooMany(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		a, b := f.start(), f.start()
		b.fetch(fleetRow(1), "old")
		a.log.SetError(errOutage)
		assert.Error(t, a.cache.Delete(t.Context(), fleetRow(1).Identity()))
		assert.Error(t, a.store.Touch(t.Context(), numberedScopes(strings.Repeat("x", 10<<10), 300)...))
		assert.Equal(t, 1, a.store.Stats().UnsentTouches)
		assert.Empty(t, a.get(fleetRow(1)))

		a.log.SetError(nil)
		time.Sleep(time.Second)
		assert.Len(t, f.logged(), 1)
		for _, p := range []*peer{a, b, f.start()} {
			assert.Empty(t, p.get(fleetRow(1)))
		}
		b.fetch(fleetRow(1), "new")
		assert.Equal(t, "new", a.get(fleetRow(1)))
	})
}

func TestLogGetsALastTryAtCloseWhichReportsWhatNeverArrived(t *testing.T) {
	inEachOutage(t, func(t *testing.T, f *fleet, o outage) {
		lucky, unlucky := f.start(), f.start()
		o.set(lucky.log, true)
		o.set(unlucky.log, true)
		assert.Error(t, unlucky.store.Touch(t.Context(), "secret/1", "secret/2"))
		assert.Error(t, lucky.store.Touch(t.Context(), "arrives"))

		o.set(lucky.log, false)
		assert.NoError(t, lucky.store.Close())
		var err error
		assert.LessOrEqual(t, timeTaken(func() { err = unlucky.store.Close() }), time.Second)
		require.ErrorContains(t, err, "2 unsent touches")
		assert.NotContains(t, err.Error(), "secret")
		assert.Equal(t, []gencache.Scope{"arrives"}, f.logged())
	})
}

func TestLogLossBringsNoOldEntryBack(t *testing.T) {
	losses := map[string]func(*cachetest.Log){
		"flushed":     (*cachetest.Log).Flush,
		"failed over": func(l *cachetest.Log) { l.Failover(1) },
		"trimmed":     func(l *cachetest.Log) { l.Trim(0) },
	}
	forEachInvalidation(t, func(t *testing.T, n invalidation) {
		for name, lose := range losses {
			t.Run(name, func(t *testing.T) {
				inFleet(t, func(t *testing.T, f *fleet) {
					a, deaf := n.warm(f)
					hearing := f.start()
					a.remote.SetError(errOutage)
					deaf.log.SetError(errOutage)
					require.NoError(t, n.send(a))
					letTouchesTravel()
					require.NoError(t, a.store.Close()) // so nobody is left who could repeat the touch
					lose(f.log)
					hearing.touch(numberedScopes("takes the lost number", 2)...)
					deaf.log.SetError(nil)
					time.Sleep(time.Second)

					late := f.start()
					for _, p := range []*peer{hearing, deaf, late} {
						assert.Empty(t, p.get(n.key(p)))
					}
					n.fetch(deaf, "new")
					assert.Equal(t, "new", n.fetch(late, "not shared"))
				})
			})
		}
	})
}

func TestLogLossSparesSelfVersionedEntriesInMemory(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		p := f.start()
		p.touch("tenant")
		p.fetch(fleetRow(1), "self-versioned")
		p.fetch(plainKey(p), "needs the log")
		before := p.store.Generation("tenant")
		f.log.Flush()
		letTouchesTravel()
		assert.Equal(t, "self-versioned", p.get(fleetRow(1)))
		assert.Empty(t, p.get(plainKey(p)))
		assert.NotEqual(t, before, p.store.Generation("tenant"))
		assert.Empty(t, f.start().get(fleetRow(1)), "a Delete of it may have been lost")
	})
}

func TestLogFailoverThatLosesAnAcknowledgedTouchIsRepaired(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		// b is on the new primary, while a still talks to the old one.
		var moved atomic.Bool
		old := cachetest.NewLog()
		primary := func() gencache.Log { return map[bool]gencache.Log{false: old, true: f.log}[moved.Load()] }
		b, a := f.start(), f.start(func(p *peer) {
			p.config.Log = tappedLog{
				append: func(ctx context.Context, scopes []gencache.Scope) (gencache.Position, error) {
					return primary().Append(ctx, scopes)
				},
				read: func(ctx context.Context, after gencache.Position, wait time.Duration) (gencache.Page, error) {
					return primary().Read(ctx, after, wait)
				},
			}
		})
		b.fetch(b.under("tenant"), "old")
		a.touch("tenant")
		moved.Store(true)
		time.Sleep(fleetMaxLag)
		assert.Empty(t, b.get(b.under("tenant")))
		assert.Len(t, f.logged(), 1)
	})
}

func TestLogLossThatASetDiscoversDoesNotLoseThatSet(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		p := f.start(neverWoken)
		p.set(plainKey(p), "before")
		f.log.Flush()
		p.set(plainKey(p), "after")
		assert.Equal(t, "after", p.get(plainKey(p)))
		time.Sleep(fleetMaxLag)
		assert.Equal(t, "after", f.start().get(plainKey(p)))
	})
}

func TestLogThatIsLostAfterEveryAppendHoldsNobodyUp(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		evicting := tappedLog{append: func(ctx context.Context, scopes []gencache.Scope) (gencache.Position, error) {
			time.Sleep(time.Millisecond)
			f.log.Flush()
			defer f.log.Flush()
			return f.log.Append(ctx, scopes)
		}}
		p := f.start(neverWoken, func(p *peer) { p.config.Log = tappedLog{Log: p.config.Log, append: evicting.Append} })
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		assert.NoError(t, p.store.Touch(ctx, "tenant"))
	})
}

func TestLogIsReplayedByNewStoreSoThatTheRemoteIsWarm(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		a := f.start()
		a.touch("untouched since")
		f.log.Trim(0)
		a.fetch(a.under("untouched since"), "warm")
		a.fetch(a.under("tenant/2499"), "old")
		a.touch(numberedScopes("tenant", 2500)...)

		deployed := f.start(func(p *peer) { p.log.SetDelay(100 * time.Millisecond) })
		assert.Equal(t, "warm", deployed.get(deployed.under("untouched since")))
		assert.Empty(t, deployed.get(deployed.under("tenant/2499")))
	})
}

func TestLogReplayThatIsSlowIsNeitherAwaitedNorTrusted(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		a := f.start()
		a.fetch(a.under("untouched"), "warm")
		a.fetch(a.under("tenant/3999"), "old")
		a.touch(numberedScopes("tenant", 4000)...)

		var p *peer
		assert.Equal(t, 2*time.Second, timeTaken(func() { p = f.start(func(p *peer) { p.log.SetDelay(900 * time.Millisecond) }) }))
		assert.Empty(t, p.get(p.under("tenant/3999")))
		time.Sleep(2 * time.Second)
		assert.Equal(t, "warm", p.get(p.under("untouched")))
	})
}

func TestLogThatIsAwayDoesNotStopAStoreFromStarting(t *testing.T) {
	inEachOutage(t, func(t *testing.T, f *fleet, o outage) {
		a := f.start()
		a.fetch(fleetRow(1), "self-versioned")
		a.fetch(a.under("quiet"), "needs the log")

		var p *peer
		assert.LessOrEqual(t, timeTaken(func() { p = f.start(func(p *peer) { o.set(p.log, true) }) }), 2*time.Second)
		assert.Equal(t, "self-versioned", p.get(fleetRow(1)))
		assert.Empty(t, p.get(p.under("quiet")))
		p.fetch(p.under("tenant"), "old")
		assert.Equal(t, "old", p.get(p.under("tenant")))
		a.touch("tenant")
		assert.Empty(t, a.get(a.under("tenant")))

		o.set(p.log, false)
		time.Sleep(2 * time.Second)
		assert.Empty(t, p.get(p.under("tenant")))
		assert.Equal(t, "needs the log", p.get(p.under("quiet")))
	})
}

func TestLogAdapterBugsAreTreatedAsAnOutage(t *testing.T) {
	pages := map[string]func() gencache.Page{
		"panic":    func() gencache.Page { panic("bug") },
		"no epoch": func() gencache.Page { return gencache.Page{} },
		"two epochs": func() gencache.Page {
			return gencache.Page{From: gencache.Position{Epoch: 1}, Head: gencache.Position{Epoch: 2}}
		},
		"withholds touches": func() gencache.Page {
			return gencache.Page{From: gencache.Position{Epoch: 1}, Head: gencache.Position{Epoch: 1, Seq: 1}}
		},
	}
	for name, page := range pages {
		t.Run(name, func(t *testing.T) {
			inFleet(t, func(t *testing.T, f *fleet) {
				p := f.start(func(p *peer) {
					p.config.Log = tappedLog{Log: p.log, read: func(context.Context, gencache.Position, time.Duration) (gencache.Page, error) {
						return page(), nil
					}}
				})
				p.fetch(p.under("tenant"), "old")
				time.Sleep(fleetMaxLag)
				assert.Empty(t, p.get(p.under("tenant")))
				assert.Len(t, p.said("cannot read the touch log"), 1)
			})
		})
	}
}

func TestLogOutageIsToldWhenItStartsAndEnds(t *testing.T) {
	inEachOutage(t, func(t *testing.T, f *fleet, o outage) {
		p := f.start()
		for round := 1; round <= 2; round++ {
			o.set(p.log, true)
			for i := range 100 {
				assert.Error(t, p.store.Touch(t.Context(), gencache.ScopeOf("secret", i)))
				p.fetch(p.under("secret"), "secret")
				time.Sleep(100 * time.Millisecond)
			}
			assert.Len(t, p.said("cannot read the touch log"), round)
			assert.Len(t, p.said("cannot write to the touch log"), round)
			assert.Len(t, p.said("level=INFO"), 2*round-2)

			o.set(p.log, false)
			time.Sleep(time.Minute)
			assert.Len(t, p.said("level=INFO"), 2*round)
		}
		assert.Positive(t, p.store.Stats().LogErrors)
		require.NoError(t, p.store.Close())
		assert.Len(t, p.said(""), 8)
		assert.Empty(t, p.said("secret"))
	})
}

func TestLogOutageThatComesAndGoesIsNotToldPerRequest(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		p := f.start()
		for i := range 100 {
			outages[0].set(p.log, i%2 == 0)
			_ = p.store.Touch(t.Context(), gencache.Scope(fmt.Sprint(i)))
			time.Sleep(300 * time.Millisecond)
		}
		assert.LessOrEqual(t, len(p.said("")), 6)
	})
}

func TestSyncFailsAtOnceAfterAFewTimeoutsAndRecovers(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		p := f.start()
		p.log.SetSilent(true)
		for range 3 {
			require.Error(t, p.store.Sync(t.Context()))
		}
		assert.Zero(t, timeTaken(func() { require.ErrorContains(t, p.store.Sync(t.Context()), "stopped answering") }))

		p.log.SetSilent(false)
		time.Sleep(fleetMaxLag)
		assert.NoError(t, p.store.Sync(t.Context()))
	})
}

func TestTheLongestTimeoutsWorkWithAHealthyLogAndRemote(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		patient := func(p *peer) { p.config.RemoteTimeout, p.config.MaxLag = math.MaxInt64, math.MaxInt64 }
		writer, reader := f.start(patient), f.start(patient)
		writer.touch("s")
		writer.fetch(writer.under("s"), "shared")
		time.Sleep(time.Minute)
		require.NoError(t, reader.store.Sync(t.Context()))
		assert.Equal(t, "shared", reader.get(reader.under("s")))
		assert.Empty(t, writer.logged.String()+reader.logged.String())
	})
}

func TestARecordFoundGoneDuringALogOutageStaysGone(t *testing.T) {
	inEachOutage(t, func(t *testing.T, f *fleet, o outage) {
		p := f.start(withoutRemote)
		p.fetch(keyP, "old")
		o.set(p.log, true)
		time.Sleep(time.Minute)
		_, err := p.cache.Fetch(t.Context(), keyP, failingWith(gencache.ErrNotFound))
		require.ErrorIs(t, err, gencache.ErrNotFound)
		o.set(p.log, false)
		time.Sleep(fleetMaxLag)
		assert.Empty(t, p.get(keyP))
	})
}
