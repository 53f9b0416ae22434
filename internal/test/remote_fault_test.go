package test

import (
	"context"
	"errors"
	"maps"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/cachetest"
)

// steadyTraffic fetches n new keys, 100 ms apart, and returns the time that the fetches took.
func steadyTraffic(p *peer, n int) (waited time.Duration) {
	for range n {
		k := gencache.NewKey("secret key", time.Now())
		waited += timeTaken(func() { require.Equal(p.t, "secret value", p.fetch(k, "secret value")) })
		time.Sleep(100 * time.Millisecond)
	}
	return waited
}

func TestRemoteOutageCostsOneTimeoutAndEndsByItself(t *testing.T) {
	inEachOutage(t, func(t *testing.T, f *fleet, o outage) {
		f.start().fetch(fleetRow(1), "shared")
		p := f.start()
		o.set(p.remote, true)
		calls := p.cost(func() { assert.LessOrEqual(t, steadyTraffic(p, 600), fleetTimeout) })
		assert.Less(t, calls.Reads+calls.Writes, 150, "a probe a second at most, for reads and for writes")
		assert.Positive(t, p.store.Stats().RemoteErrors)
		assert.Len(t, p.said("level=WARN"), 1)
		assert.Empty(t, p.said("level=INFO"))

		o.set(p.remote, false)
		time.Sleep(time.Second + fleetTimeout)
		assert.Equal(t, "shared", p.get(fleetRow(1)))
		assert.Equal(t, cachetest.Counts{Reads: 10, Writes: 10}, p.cost(func() { steadyTraffic(p, 10) }))
		assert.Len(t, p.said("level=INFO"), 1)
		assert.Len(t, p.said(""), 2)
		assert.Empty(t, p.said("secret"))
	})
}

func TestRemoteTimeoutHoldsForAClientThatIgnoresItsContext(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		deaf := &tappedRemote{onGet: func(context.Context, []string) error {
			time.Sleep(5 * time.Second)
			return errOutage
		}}
		p := f.start(deaf.install, func(p *peer) { p.config.RemoteTimeout = 40 * time.Millisecond })
		assert.Equal(t, 40*time.Millisecond, steadyTraffic(p, 100))
		assert.LessOrEqual(t, timeTaken(func() { assert.NoError(t, p.store.Close()) }), time.Second)
		time.Sleep(5 * time.Second) // the client's last call outlives the store
	})
}

func TestRemoteTimeoutIsPaidOnceByAllCachesAndBothDirections(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		p := f.start()
		other := peerCache(p, "other", p.options)
		p.remote.SetSilent(true)
		assert.Equal(t, fleetTimeout, timeTaken(func() {
			p.set(fleetRow(1), "v")
			p.fetch(fleetRow(2), "v")
			other.Get(t.Context(), fleetRow(1))
			assert.NoError(t, other.Delete(t.Context(), fleetRow(1)))
		}))
	})
}

func TestRemoteLeavesTheLoaderTimeUnderAShortDeadline(t *testing.T) {
	faults := map[string]func(*cachetest.Remote){
		"silent":                     func(r *cachetest.Remote) { r.SetSilent(true) },
		"slow, but within a timeout": func(r *cachetest.Remote) { r.SetDelay(fleetTimeout - time.Millisecond) },
	}
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			inFleet(t, func(t *testing.T, f *fleet) {
				p := f.start()
				fault(p.remote)
				for id := range 20 {
					ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
					v, err := p.cache.Fetch(ctx, fleetRow(id), func(context.Context) (string, error) {
						time.Sleep(20 * time.Millisecond)
						return "loaded", nil
					})
					require.NoError(t, err)
					assert.NoError(t, ctx.Err(), "the rest of the request has time left")
					assert.Equal(t, "loaded", v)
					cancel()
				}
			})
		})
	}
}

func TestRemoteIsNotBlamedForCallersWhoLeave(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		f.start().fetch(fleetRow(0), "shared")
		p := f.start()
		p.remote.SetDelay(10 * time.Millisecond)
		for id := range 20 {
			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(time.Millisecond, cancel)
			assert.Equal(t, time.Millisecond, timeTaken(func() { p.cache.Get(ctx, fleetRow(1+id)) }))
		}
		assert.Equal(t, "shared", p.get(fleetRow(0)))
		assert.Zero(t, p.store.Stats().RemoteErrors)
	})
}

func TestRemoteStaysInUseAfterAStrayError(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		f.start().fetchRows(idsUpTo(10))
		p := f.start()
		for id := range 10 {
			p.remote.SetError(errOutage)
			assert.Empty(t, p.get(fleetRow(id)))
			p.remote.SetError(nil)
			assert.NotEmpty(t, p.get(fleetRow(id)))
		}
		assert.EqualValues(t, 10, p.store.Stats().RemoteErrors)
		assert.Empty(t, p.said(""))
	})
}

func TestRemoteThatIsFullIsStillRead(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		f.start().fetch(fleetRow(1), "shared")
		roomAt := time.Now().Add(time.Minute)
		full := &tappedRemote{onSet: func(context.Context, []gencache.RemoteItem) error {
			if time.Now().Before(roomAt) {
				return errors.New("out of memory")
			}
			return nil
		}}
		p := f.start(full.install)
		steadyTraffic(p, 100)
		assert.Equal(t, "shared", p.get(fleetRow(1)))
		assert.Len(t, p.said("cannot write to a remote"), 1)

		time.Sleep(time.Minute)
		p.fetch(fleetRow(2), "written")
		assert.Equal(t, "written", f.start().get(fleetRow(2)))
		assert.Len(t, p.said(""), 2)
	})
}

func TestRemoteWithOneServerDownIsStillWrittenTo(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		// The adapter waits for the server once, and then reports its share of each batch at once.
		wait := sync.OnceFunc(func() { time.Sleep(fleetTimeout / 2) })
		p := f.start((&tappedRemote{onSet: func(ctx context.Context, items []gencache.RemoteItem) error {
			wait()
			return errors.Join(f.remote.SetMulti(ctx, items[1:]), errOutage)
		}}).install)
		p.fetchRows([]int{-1})
		time.Sleep(time.Second)
		ids := idsUpTo(100)
		for batch := range slices.Chunk(ids, 10) {
			p.fetchRows(batch)
		}
		assert.Len(t, f.start().fetchRows(ids), 10)
		assert.Len(t, p.said(""), 1)
	})
}

func TestRemoteThatPassesProbesButNotRequestsIsKeptAway(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		overloaded := &tappedRemote{onGet: func(ctx context.Context, keys []string) error {
			if len(keys) == 5 { // too few to blame the size of the read
				<-ctx.Done()
			}
			return ctx.Err()
		}}
		p, timeouts := f.start(overloaded.install), 0
		keys := make([]gencache.Key, 5)
		for i := range keys {
			keys[i] = fleetRow(i)
		}
		for range 200 {
			if timeTaken(func() { p.cache.GetMulti(t.Context(), keys) }) > 0 {
				timeouts++
			}
			p.get(fleetRow(0))
			time.Sleep(100 * time.Millisecond)
		}
		assert.Less(t, timeouts, 30, "about one a second")
		assert.Len(t, p.said(""), 3, "it starts, seems to end, and starts again")

		steadyTraffic(p, 150)
		assert.Len(t, p.said(""), 4)
	})
}

func TestRemoteComesBackThoughOneValueCanNeverBeRead(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		a := f.start()
		a.fetch(fleetRow(1), "too large for the network")
		stuck := f.remote.Values()
		a.fetch(fleetRow(2), "shared")
		p := f.start((&tappedRemote{onGet: func(ctx context.Context, keys []string) error {
			if stuck[keys[0]] != nil {
				<-ctx.Done()
			}
			return ctx.Err()
		}}).install)
		assert.Empty(t, p.get(fleetRow(1)))
		time.Sleep(time.Second)
		assert.Equal(t, "shared", p.get(fleetRow(2)))
	})
}

// miscountingRemote answers with one value too few.
type miscountingRemote struct{ gencache.Remote }

func (r miscountingRemote) GetMulti(ctx context.Context, keys []string) ([][]byte, error) {
	return r.Remote.GetMulti(ctx, keys[1:])
}

func TestRemoteAdapterBugsCostMisses(t *testing.T) {
	crashing := func(crash func()) func(*peer) {
		return (&tappedRemote{
			onGet: func(context.Context, []string) error { crash(); return nil },
			onSet: func(context.Context, []gencache.RemoteItem) error { crash(); return nil },
		}).install
	}
	for name, setup := range map[string]func(*peer){
		"too few values": func(p *peer) { p.options.Remote = miscountingRemote{p.remote} },
		"panic":          crashing(func() { panic("bug") }),
		"Goexit":         crashing(runtime.Goexit),
	} {
		t.Run(name, func(t *testing.T) {
			inFleet(t, func(t *testing.T, f *fleet) {
				f.start().fetchRows(idsUpTo(3))
				p := f.start(setup)
				assert.Equal(t, idsUpTo(3), p.fetchRows(idsUpTo(3)))
				assert.Positive(t, p.store.Stats().RemoteErrors)
			})
		})
	}
}

func TestRemoteValuesThatAreDamagedMissAndTheRestHit(t *testing.T) {
	damages := map[string]func(value, neighbour []byte) []byte{
		"truncated":       func(v, _ []byte) []byte { return v[:len(v)-1] },
		"cut to a byte":   func(v, _ []byte) []byte { return v[:1] },
		"empty":           func(v, _ []byte) []byte { return v[:0] },
		"extended":        func(v, _ []byte) []byte { return append(v, 0) },
		"one bit changed": func(v, _ []byte) []byte { v[len(v)-9] ^= 1; return v },
		"swapped":         func(_, neighbour []byte) []byte { return neighbour },
		"a later format":  func(v, _ []byte) []byte { v[0]++; return v },
		"foreign":         func(_, _ []byte) []byte { return []byte(`{"written by": "another program that shares the server"}`) },
	}
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) {
			inFleet(t, func(t *testing.T, f *fleet) {
				a := f.start()
				a.fetchRows([]int{0, 1, 3, 4})
				sound := f.remote.Values()
				a.fetchRows([]int{2})
				f.remote.Corrupt(func(key string, value []byte) []byte {
					if sound[key] != nil {
						return value
					}
					return damage(value, slices.Collect(maps.Values(sound))[0])
				})

				b := f.start()
				assert.Equal(t, []int{2}, b.fetchRows(idsUpTo(5)))
				assert.EqualValues(t, 1, b.stats().CodecErrors)
				assert.Empty(t, f.start().fetchRows(idsUpTo(5)), "the load has repaired it")
			})
		})
	}
}

func TestRemoteThatIsFlushedCostsMissesAndFillsAgain(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		a, ids := f.start(), idsUpTo(5)
		a.fetchRows(ids)
		f.remote.Flush()
		assert.Empty(t, a.fetchRows(ids))
		assert.Equal(t, ids, f.start().fetchRows(ids))
		assert.Empty(t, f.start().fetchRows(ids))
	})
}
