package test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
)

// An invalidation is one way to outdate a value in every process.
type invalidation struct {
	name string
	key  func(*peer) gencache.Key
	send func(*peer) error
}

func plainKey(*peer) gencache.Key { return gencache.NewKey("plain") }

// Every value here also depends on the scope "hidden"; see invalidation.fetch.
var invalidations = []invalidation{
	{"Touch", func(p *peer) gencache.Key { return p.under("tenant") }, func(p *peer) error { return p.store.Touch(p.t.Context(), "tenant") }},
	{"Touch of a dependency", func(*peer) gencache.Key { return fleetRow(1) }, func(p *peer) error { return p.store.Touch(p.t.Context(), "hidden") }},
	{"Delete", plainKey, func(p *peer) error { return p.cache.Delete(p.t.Context(), plainKey(p).Version(7)) }},
	{"Clear", plainKey, func(p *peer) error { return p.cache.Clear(p.t.Context()) }},
	{"Set", plainKey, func(p *peer) error { return p.cache.Set(p.t.Context(), plainKey(p), "new") }},
}

func (n invalidation) fetch(p *peer, current string) string {
	p.t.Helper()
	v, err := p.cache.Fetch(p.t.Context(), n.key(p), dependingOn("hidden", current))
	require.NoError(p.t, err)
	return v
}

// warm starts two peers that hold "old" in memory, as does the remote.
func (n invalidation) warm(f *fleet) (a, b *peer) {
	a, b = f.start(), f.start()
	n.fetch(a, "old")
	require.Equal(f.t, "old", n.fetch(b, "not shared"))
	return a, b
}

func forEachInvalidation(t *testing.T, test func(*testing.T, invalidation)) {
	for _, n := range invalidations {
		t.Run(n.name, func(t *testing.T) { test(t, n) })
	}
}

// tappedLog is a Log whose methods a test can replace.
type tappedLog struct {
	gencache.Log
	append func(context.Context, []gencache.Scope) (gencache.Position, error)
	read   func(context.Context, gencache.Position, time.Duration) (gencache.Page, error)
}

func (l tappedLog) Append(ctx context.Context, scopes []gencache.Scope) (gencache.Position, error) {
	if l.append != nil {
		return l.append(ctx, scopes)
	}
	return l.Log.Append(ctx, scopes)
}

func (l tappedLog) Read(ctx context.Context, after gencache.Position, wait time.Duration) (gencache.Page, error) {
	if l.read != nil {
		return l.read(ctx, after, wait)
	}
	return l.Log.Read(ctx, after, wait)
}

// appendingVia is a setup that keeps p.log for reads only.
func appendingVia(l gencache.Log) func(*peer) {
	return func(p *peer) { p.config.Log = tappedLog{Log: p.log, append: l.Append} }
}

// neverWoken is a setup whose reads sit out their wait, as on a server that was flushed under them.
func neverWoken(p *peer) {
	p.config.Log = tappedLog{Log: p.log, read: func(ctx context.Context, after gencache.Position, wait time.Duration) (gencache.Page, error) {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
		return p.log.Read(ctx, after, 0)
	}}
}

func (f *fleet) logged() (scopes []gencache.Scope) {
	for at := (gencache.Position{}); ; {
		page, err := f.log.Read(f.t.Context(), at, 0)
		require.NoError(f.t, err)
		if len(page.Scopes) == 0 {
			return scopes
		}
		scopes, at = append(scopes, page.Scopes...), page.From
		at.Seq += uint64(len(page.Scopes))
	}
}

func numberedScopes(prefix string, n int) []gencache.Scope {
	scopes := make([]gencache.Scope, n)
	for i := range scopes {
		scopes[i] = gencache.ScopeOf(prefix, i)
	}
	return scopes
}

func TestLogCarriesTouchesToEveryProcessWithinMilliseconds(t *testing.T) {
	forEachInvalidation(t, func(t *testing.T, n invalidation) {
		inFleet(t, func(t *testing.T, f *fleet) {
			a, b := n.warm(f)
			a.remote.SetError(errOutage) // so the old value stays there
			require.NoError(t, n.send(a))
			assert.NotEqual(t, "old", a.get(n.key(a)))
			letTouchesTravel()
			late := f.start()
			assert.Empty(t, late.get(n.key(late)))
			assert.Equal(t, "new", n.fetch(b, "new"))
			assert.Equal(t, "new", n.fetch(late, "not shared"))
		})
	})
}

func TestLogOutdatesNothingElse(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		a, b := f.start(), f.start()
		b.fetch(b.under("other tenant"), "kept")
		b.fetch(gencache.NewKey("other key"), "kept")
		a.touch("tenant")
		a.set(plainKey(a), "v")
		require.NoError(t, a.cache.Delete(t.Context(), fleetRow(1)))
		require.NoError(t, peerCache(a, "other cache", a.options).Clear(t.Context()))
		time.Sleep(time.Minute)
		for _, p := range []*peer{a, b, f.start()} {
			assert.Equal(t, "kept", p.get(p.under("other tenant")))
			assert.Equal(t, "kept", p.get(gencache.NewKey("other key")))
			assert.Equal(t, "v", p.get(plainKey(p)))
		}
		assert.Zero(t, b.log.Counts().Writes)
	})
}

func TestLogReachesCachesWithoutARemote(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		a, b := f.start(withoutRemote), f.start(withoutRemote)
		a.set(plainKey(a), "in a")
		b.set(plainKey(b), "in b")
		letTouchesTravel()
		assert.Empty(t, a.get(plainKey(a)))
		assert.Equal(t, "in b", b.get(plainKey(b)))
		require.NoError(t, a.cache.Delete(t.Context(), plainKey(a)))
		letTouchesTravel()
		assert.Empty(t, b.get(plainKey(b)))
	})
}

func TestLogTakesTouchesFromOtherProgramsAndOfAnyText(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		p := f.start()
		for _, scope := range []gencache.Scope{"building/42", "", "\x00\xff \r\n", "gencache:key:not hex"} {
			p.fetch(p.under(scope), "old")
			_, err := f.log.Append(t.Context(), []gencache.Scope{scope})
			require.NoError(t, err)
			letTouchesTravel()
			assert.Empty(t, p.get(p.under(scope)), "%q", scope)
		}
	})
}

func TestLogIsNotCalledByAHitOrByGeneration(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		p := f.start()
		synctest.Wait()
		before := p.log.Counts()
		for range 10 {
			p.fetch(p.under("tenant"), "v")
		}
		assert.Equal(t, before, p.log.Counts())

		time.Sleep(time.Minute)
		assert.Less(t, p.log.Counts().Reads, 100, "a quiet log is asked every eighth of MaxLag")
		assert.LessOrEqual(t, p.store.Stats().LogLag, fleetMaxLag/4+5*time.Millisecond)
		assert.Zero(t, p.cost(func() { assert.Equal(t, "v", p.get(p.under("tenant"))) }))
	})
}

func TestLogEchoSparesWhatWasStoredAfterTheTouch(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		p, other := f.start(neverWoken), f.start()
		for _, interleaved := range []bool{false, true} {
			if interleaved {
				other.touch("unrelated")
			}
			p.touch("tenant")
			k := p.under("tenant")
			p.fetch(k, "loaded")
			p.set(plainKey(p), "set")
			time.Sleep(fleetMaxLag)
			assert.Zero(t, p.cost(func() {
				assert.Equal(t, "loaded", p.get(k))
				assert.Equal(t, "set", p.get(plainKey(p)))
			}))
		}
	})
}

func TestLogBeatsALoadThatIsRunningElsewhere(t *testing.T) {
	forEachInvalidation(t, func(t *testing.T, n invalidation) {
		for name, reads := range map[string]bool{"which reads it": true, "which does not": false} {
			t.Run(name, func(t *testing.T) {
				inFleet(t, func(t *testing.T, f *fleet) {
					slow, writer := f.start(), f.start()
					slow.log.SetSilent(!reads)
					_, err := slow.cache.Fetch(t.Context(), n.key(slow), func(ctx context.Context) (string, error) {
						require.NoError(t, n.send(writer))
						letTouchesTravel()
						gencache.DependOn(ctx, "hidden")
						return "old", nil
					})
					require.NoError(t, err)
					slow.log.SetSilent(false)
					letTouchesTravel()
					for _, p := range []*peer{writer, f.start(), slow} {
						assert.NotEqual(t, "old", p.get(n.key(p)))
					}
				})
			})
		}
	})
}

func TestLogBeatsALoadThatHasEndedButIsNotYetInTheRemote(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		writer := f.start()
		slow := f.start(func(p *peer) {
			p.options.Size = func(string) int64 {
				writer.touch("tenant")
				letTouchesTravel()
				return 1
			}
		})
		slow.fetch(slow.under("tenant"), "old")
		assert.Empty(t, writer.get(writer.under("tenant")))
	})
}

func TestLogOutdatesWhatWasBuiltOnARemoteValue(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		a, b, c := f.start(), f.start(), f.start()
		inner := invalidations[1]
		inner.fetch(a, "inner")
		_, err := b.cache.Fetch(t.Context(), fleetRow(2), func(ctx context.Context) (string, error) {
			v, _ := b.cache.Get(ctx, inner.key(b))
			return "around " + v, nil
		})
		require.NoError(t, err)
		require.Equal(t, "around inner", c.get(fleetRow(2)))
		require.NoError(t, inner.send(a))
		letTouchesTravel()
		for _, p := range []*peer{a, b, c} {
			assert.Empty(t, p.get(fleetRow(2)))
		}
	})
}

func TestLogOrdersSetsOfOneKey(t *testing.T) {
	// The first Set is in the log at once, and gets its reply only after the second has ended.
	for name, hangs := range map[string]bool{"plainly": false, "when the first cannot read its own touch back": true} {
		t.Run(name, func(t *testing.T) {
			inFleet(t, func(t *testing.T, f *fleet) {
				lateReply := tappedLog{append: func(ctx context.Context, scopes []gencache.Scope) (gencache.Position, error) {
					defer time.Sleep(100 * time.Millisecond)
					return f.log.Append(ctx, scopes)
				}}
				var hanging atomic.Bool
				second, first := f.start(), f.start(neverWoken, func(p *peer) {
					lateReply.Log = p.config.Log
					p.config.Log = tappedLog{Log: lateReply, read: func(ctx context.Context, after gencache.Position, wait time.Duration) (gencache.Page, error) {
						if wait == 0 && hanging.Load() {
							<-ctx.Done()
						}
						return lateReply.Read(ctx, after, wait)
					}}
				})
				second.touch("unread by the first")
				hanging.Store(hangs)
				go func() { assert.NoError(t, first.cache.Set(t.Context(), plainKey(first), "first")) }()
				letTouchesTravel()
				second.set(plainKey(second), "second")
				time.Sleep(fleetMaxLag)
				for _, p := range []*peer{first, second, f.start()} {
					assert.Equal(t, "second", p.get(plainKey(p)))
				}
			})
		})
	}
}

func TestLogSyncBringsAProcessUpToDate(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		a, b := f.start(), f.start(neverWoken)
		b.fetch(b.under("last/2499"), "old")
		a.touch(numberedScopes("last", 2500)...)
		require.Equal(t, "old", b.get(b.under("last/2499")))
		require.NoError(t, b.store.Sync(t.Context()))
		assert.Empty(t, b.get(b.under("last/2499")))

		b.log.SetError(errOutage)
		assert.ErrorIs(t, b.store.Sync(t.Context()), errOutage)
		b.log.SetError(nil)
		b.log.SetSilent(true)
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		assert.Equal(t, time.Millisecond, timeTaken(func() { assert.ErrorIs(t, b.store.Sync(ctx), context.DeadlineExceeded) }))

		assert.NoError(t, f.start(withoutLog).store.Sync(t.Context()))
		require.NoError(t, a.store.Close())
		assert.ErrorIs(t, a.store.Sync(t.Context()), gencache.ErrClosed)
	})
}

func TestLogSyncEndsThoughTheHeadKeepsMoving(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		var busy atomic.Bool
		p := f.start(func(p *peer) {
			p.config.Log = tappedLog{Log: p.log, read: func(ctx context.Context, after gencache.Position, wait time.Duration) (gencache.Page, error) {
				if busy.Load() {
					_, _ = f.log.Append(ctx, []gencache.Scope{"busy"})
				}
				page, err := p.log.Read(ctx, after, wait)
				page.Scopes = page.Scopes[:min(len(page.Scopes), 1)]
				return page, err
			}}
		})
		p.fetch(p.under("tenant"), "kept")
		p.log.SetDelay(10 * time.Millisecond)
		busy.Store(true)
		f.start().touch(numberedScopes("backlog", 5)...)

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		assert.NoError(t, p.store.Sync(ctx))
		time.Sleep(2 * fleetMaxLag)
		assert.Equal(t, "kept", p.get(p.under("tenant")), "a few pages behind is not out of touch")
	})
}
