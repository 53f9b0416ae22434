package test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/cachetest"
)

func TestRemoteWithoutALogSharesOnlyEntriesWithoutGenerations(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		a, b := f.start(withoutLog), f.start(withoutLog)
		assert.Zero(t, a.cost(func() {
			a.fetch(a.under("tenant"), "v")
			a.set(a.under("other"), "v")
		}))
		inheriting := func(ctx context.Context) (string, error) {
			v, _ := a.cache.Get(ctx, a.under("tenant"))
			return v, nil
		}
		_, err := a.cache.Fetch(t.Context(), fleetRow(1), inheriting)
		require.NoError(t, err)
		assert.Equal(t, "v", a.get(fleetRow(1)))
		assert.Empty(t, f.remote.Values())

		a.fetch(fleetRow(2), "versioned")
		a.set(gencache.NewKey("plain"), "plain")
		assert.Equal(t, "versioned", b.get(fleetRow(2)))
		assert.Equal(t, "plain", b.get(gencache.NewKey("plain")))

		_, err = f.start().cache.Fetch(t.Context(), fleetRow(3), dependingOn("tenant", "from a process with a log"))
		require.NoError(t, err)
		assert.Empty(t, b.get(fleetRow(3)))
	})
}

func TestRemoteWithoutALogDeletesExactKeysAndCannotClear(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		a, warm := f.start(withoutLog), f.start(withoutLog)
		post := gencache.RecordKey("post", 1)
		a.fetch(post.Version(1), "first")
		warm.fetch(post.Version(2), "second")
		require.Equal(t, "first", warm.get(post.Version(1)))

		assert.ErrorIs(t, a.cache.Clear(t.Context()), errors.ErrUnsupported)
		assert.Equal(t, "first", a.get(post.Version(1)))

		require.NoError(t, a.cache.Delete(t.Context(), post.Version(1)))
		assert.Empty(t, a.get(post.Version(1)))
		assert.Empty(t, a.get(post.Version(2)), "the process that deleted takes no version back")
		assert.Equal(t, "first", warm.get(post.Version(1)))
		cold := f.start(withoutLog)
		assert.Empty(t, cold.get(post.Version(1)))
		assert.Equal(t, "second", cold.get(post.Version(2)))
	})
}

func TestRemoteWithoutALogReportsAFailedWriteAndDeletesTheOldValueLater(t *testing.T) {
	inEachOutage(t, func(t *testing.T, f *fleet, o outage) {
		p, replaced, deleted := f.start(withoutLog), gencache.NewKey("replaced"), gencache.NewKey("deleted")
		p.set(replaced, "old")
		p.set(deleted, "old")
		o.set(p.remote, true)
		assert.Error(t, p.cache.Set(t.Context(), replaced, "new"))
		assert.Error(t, p.cache.Delete(t.Context(), deleted))
		p.set(fleetRow(1), "a version names one value")

		assert.Equal(t, "new", p.get(replaced))
		assert.Empty(t, p.get(deleted))

		time.Sleep(time.Minute)
		o.set(p.remote, false)
		time.Sleep(2 * time.Second)
		later := f.start(withoutLog)
		assert.Empty(t, later.get(replaced))
		assert.Empty(t, later.get(deleted))
		assert.NoError(t, p.store.Close())
	})
}

func TestADeleteThatIsSentAgainSparesALaterSet(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		p := f.start(withoutLog)
		p.remote.SetError(errOutage)
		require.Error(t, p.cache.Delete(t.Context(), keyP))
		p.remote.SetError(nil)
		p.set(keyP, "new")
		time.Sleep(time.Minute)
		assert.Equal(t, "new", f.start(withoutLog).get(keyP))
	})
}

func TestCloseSendsADeleteOnceMoreAndReportsItIfThatFails(t *testing.T) {
	for _, healed := range []bool{false, true} {
		inFleet(t, func(t *testing.T, f *fleet) {
			p := f.start(withoutLog)
			p.set(keyP, "old")
			p.remote.SetError(errOutage)
			require.Error(t, p.cache.Delete(t.Context(), keyP))
			if healed {
				p.remote.SetError(nil)
				assert.NoError(t, p.store.Close())
				assert.Empty(t, f.remote.Values())
			} else {
				assert.ErrorContains(t, p.store.Close(), "may still hold 1 values")
			}
		})
	}
}

func TestRemoteWithoutALogHoldsWritesEverywhereWithinMaxLag(t *testing.T) {
	writes := map[string]func(*peer, *gencache.Cache[string]) error{
		"Delete": func(p *peer, c *gencache.Cache[string]) error { return c.Delete(p.t.Context(), keyP) },
		"Set":    func(p *peer, c *gencache.Cache[string]) error { return c.Set(p.t.Context(), keyP, "new") },
		"Touch":  func(p *peer, _ *gencache.Cache[string]) error { return p.store.Touch(p.t.Context(), "s") },
	}
	for name, write := range writes {
		for _, where := range []string{"shared", "local"} {
			t.Run(name+" in a "+where+" cache", func(t *testing.T) {
				inFleet(t, func(t *testing.T, f *fleet) {
					writer, reader := f.start(withoutLog), f.start(withoutLog)
					written, read := writer.cache, reader.cache
					if where == "local" {
						written, read = peerCache(writer, where, textOptions{}), peerCache(reader, where, textOptions{})
					}
					fetch := func(current string) string {
						load := returning(current)
						if name == "Touch" {
							load = dependingOn("s", current)
						}
						v, err := read.Fetch(t.Context(), keyP, load)
						require.NoError(t, err)
						return v
					}
					fetch("old")
					require.NoError(t, write(writer, written))
					time.Sleep(fleetMaxLag - 1)
					assert.Equal(t, "old", fetch("new"), "it is cached until then")
					time.Sleep(time.Nanosecond)
					assert.Equal(t, "new", fetch("new"))
				})
			})
		}
	}
}

func TestRemoteWithoutALogIsAskedAgainOncePerMaxLag(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		p := f.start(withoutLog)
		p.set(keyP, "P")
		p.fetch(fleetRow(1), "self-versioned")
		cost := p.cost(func() {
			for range 50 {
				time.Sleep(fleetMaxLag / 5)
				require.Equal(t, "P", p.get(keyP))
				require.Equal(t, "self-versioned", p.get(fleetRow(1)))
			}
		})
		assert.Equal(t, cachetest.Counts{Reads: 10}, cost)
	})
}

func TestRemoteWithoutALogKeepsAValueWhoseLoadOutlastsMaxLag(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		p := f.start(withoutLog)
		var callers sync.WaitGroup
		for range 5 {
			callers.Go(func() { _, _ = p.cache.Fetch(t.Context(), keyP, taking(3*fleetMaxLag, returning("slow"))) })
			time.Sleep(fleetMaxLag / 2)
		}
		callers.Wait()
		assert.EqualValues(t, 1, p.stats().Loads)
		assert.Equal(t, "slow", f.start(withoutLog).get(keyP))
	})
}

func TestRemoteWithoutALogSharesAValueWithPartsForMaxLag(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		page := func(p *peer, name string) string {
			v, err := p.cache.Fetch(t.Context(), fleetRow(1), func(ctx context.Context) (string, error) {
				return p.cache.Fetch(ctx, keyP, returning(name))
			})
			require.NoError(t, err)
			return v
		}
		writer, reader := f.start(withoutLog), f.start(withoutLog)
		page(writer, "old")
		time.Sleep(fleetMaxLag / 2)
		assert.Equal(t, "old", reader.get(fleetRow(1)))

		require.NoError(t, writer.cache.Delete(t.Context(), keyP))
		assert.Empty(t, writer.get(fleetRow(1)))
		time.Sleep(fleetMaxLag / 2)
		assert.Equal(t, "new", page(reader, "new"))

		page(f.start(), "from a process with a log")
		time.Sleep(fleetMaxLag)
		page(f.start(), "from a process with a log")
		assert.Empty(t, f.start(withoutLog).get(fleetRow(1)))
	})
}
