package test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/cachetest"
	"github.com/gencache/gencache/tree"
)

const (
	leaseTerm = 10 * time.Second
	leaseLoad = 100 * time.Millisecond // how long a load takes
	leasePoll = 25 * time.Millisecond  // the longest that a waiter takes to notice a change
)

// leasers are the processes of a fleet whose caches take leases.
type leasers struct {
	t     *testing.T
	peers []*peer
	loads atomic.Int32
}

// withLeases runs test on eight processes, with loaders on their callers' goroutines and again with loaders on their
// own. The processes have the options o besides.
func withLeases(t *testing.T, o textOptions, test func(*testing.T, *leasers)) {
	for name, timeout := range map[string]time.Duration{"inline": o.LoadTimeout, "LoadTimeout": time.Hour} {
		t.Run(name, func(t *testing.T) {
			inFleet(t, func(t *testing.T, f *fleet) {
				l := &leasers{t: t}
				for range 8 {
					l.peers = append(l.peers, f.start(func(p *peer) {
						p.options = o
						p.options.Remote, p.options.Lease, p.options.LoadTimeout = p.remote, leaseTerm, timeout
					}))
				}
				test(t, l)
			})
		})
	}
}

// counted is load, counted, and after a delay of leaseLoad.
func (l *leasers) counted(load textLoader) textLoader {
	return func(ctx context.Context) (string, error) {
		l.loads.Add(1)
		return taking(leaseLoad, load)(ctx)
	}
}

// hold returns once the first process is running load for k.
func (l *leasers) hold(ctx context.Context, k gencache.Key, load textLoader) *pendingFetch {
	return (&rig{T: l.t, cache: l.peers[0].cache}).begin(ctx, k, load)
}

// atOnce runs f for all of peers, and returns how long the slowest took.
func atOnce(peers []*peer, f func(*peer)) time.Duration {
	var running sync.WaitGroup
	return timeTaken(func() {
		for _, p := range peers {
			running.Go(func() { f(p) })
		}
		running.Wait()
	})
}

// wanting returns a fetch of k that must give want.
func wanting(k gencache.Key, load textLoader, want string) func(*peer) {
	return func(p *peer) {
		got, err := p.cache.Fetch(p.t.Context(), k, load)
		assert.NoError(p.t, err)
		assert.Equal(p.t, want, got)
	}
}

func TestEightProcessesThatMissTogetherRunOneLoad(t *testing.T) {
	withLeases(t, textOptions{}, func(t *testing.T, l *leasers) {
		for _, current := range []string{"cold", "after a touch"} {
			took := atOnce(l.peers, func(p *peer) {
				var callers sync.WaitGroup
				for range 3 {
					callers.Go(func() { wanting(p.under("menu"), l.counted(returning(current)), current)(p) })
				}
				callers.Wait()
			})
			assert.EqualValues(t, 1, l.loads.Swap(0), current)
			assert.LessOrEqual(t, took, leaseLoad+leasePoll)
			l.peers[0].touch("menu")
			letTouchesTravel()
		}
		var shared uint64
		for _, p := range l.peers {
			shared += p.stats().SharedLoads
		}
		assert.EqualValues(t, 2*(8*3-1), shared)
	})
}

func TestALeaseCostsAHitNothingAndAnUncontendedMissOneRoundTrip(t *testing.T) {
	withLeases(t, textOptions{}, func(t *testing.T, l *leasers) {
		a, b := l.peers[0], l.peers[1]
		for _, ids := range [][]int{{-1}, idsUpTo(100)} {
			assert.Equal(t, cachetest.Counts{Reads: 2, Writes: 1}, a.cost(func() { a.fetchRows(ids) }), "a miss")
			assert.Zero(t, a.cost(func() { a.fetchRows(ids) }), "a hit in memory")
			assert.Equal(t, cachetest.Counts{Reads: 1}, b.cost(func() { b.fetchRows(ids) }), "a hit in the remote")
		}
		assert.Equal(t, cachetest.Counts{Reads: 1}, b.cost(func() { b.get(keyP) }), "Get takes no lease")
		assert.Zero(t, b.cost(func() { _, _ = b.cache.Fetch(gencache.Bypass(t.Context()), keyP, returning("")) }))
	})
}

func TestAHolderThatDiesCostsAtMostTheLease(t *testing.T) {
	withLeases(t, textOptions{}, func(t *testing.T, l *leasers) {
		holder := l.hold(t.Context(), keyP, returningWhenCutOff(l.peers[0]))
		holder.want("lost")

		took := atOnce(l.peers[1:], wanting(keyP, l.counted(returning("v")), "v"))

		assert.Equal(t, leaseTerm+leaseLoad, took)
	})
}

// returningWhenCutOff loads a value that p can neither share nor give up its lease for.
func returningWhenCutOff(p *peer) textLoader {
	return func(context.Context) (string, error) {
		p.remote.SetError(errOutage)
		return "lost", nil
	}
}

func TestWhenADeadHoldersLeaseEndsOneWaiterTakesOver(t *testing.T) {
	withLeases(t, textOptions{}, func(t *testing.T, l *leasers) {
		l.hold(t.Context(), keyP, returningWhenCutOff(l.peers[0])).want("lost")
		time.Sleep(leaseTerm / 2)

		took := atOnce(l.peers[1:], wanting(keyP, l.counted(returning("v")), "v"))

		assert.LessOrEqual(t, took, leaseTerm/2+leaseLoad+2*leasePoll)
		assert.EqualValues(t, 1, l.loads.Load())
	})
}

func TestAHolderThatFailsFreesItsWaitersAtOnce(t *testing.T) {
	for name, load := range map[string]textLoader{
		"an error": failingWith(errOutage), "a panic": panickingLoader, "not found": failingWith(gencache.ErrNotFound),
		"DontStore": withholding("private"),
	} {
		t.Run(name, func(t *testing.T) {
			withLeases(t, textOptions{}, func(t *testing.T, l *leasers) {
				l.hold(t.Context(), keyP, taking(time.Second, load))

				took := atOnce(l.peers[1:], wanting(keyP, l.counted(returning("v")), "v"))

				assert.LessOrEqual(t, took, time.Second+leaseLoad+2*leasePoll)
				assert.EqualValues(t, 1, l.loads.Load(), "one of them takes over")
			})
		})
	}
}

func TestAHolderWhoseCallerLeavesFreesItsWaiters(t *testing.T) {
	withLeases(t, textOptions{}, func(t *testing.T, l *leasers) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		l.hold(ctx, keyP, taking(2*time.Second, returning("v"))) // under LoadTimeout the load goes on

		assert.LessOrEqual(t, atOnce(l.peers[1:], wanting(keyP, returning("v"), "v")), 2*time.Second+leasePoll)
	})
}

func TestProcessesDoNotTakeTurnsAtAValueThatIsNeverShared(t *testing.T) {
	withLeases(t, textOptions{}, func(t *testing.T, l *leasers) {
		took := atOnce(l.peers, wanting(keyP, l.counted(withholding("v")), "v"))

		assert.EqualValues(t, 8, l.loads.Load())
		assert.LessOrEqual(t, took, 3*(leaseLoad+leasePoll))
	})
}

func TestWaitersLoadAtOnceWhenATouchOutdatesTheHolder(t *testing.T) {
	withLeases(t, textOptions{}, func(t *testing.T, l *leasers) {
		holder := l.hold(t.Context(), l.peers[0].under("menu"), taking(leaseTerm/2, returning("old")))
		time.AfterFunc(time.Second, func() { l.peers[0].touch("menu") })

		took := atOnce(l.peers[1:], func(p *peer) { wanting(p.under("menu"), l.counted(returning("new")), "new")(p) })

		assert.LessOrEqual(t, took, time.Second+leaseLoad+leasePoll)
		holder.want("old")
	})
}

func TestAWaiterRefusesAValueThatATouchHasOutdated(t *testing.T) {
	withLeases(t, textOptions{}, func(t *testing.T, l *leasers) {
		l.peers[0].log.SetSilent(true) // so the holder stores its value
		defer l.peers[0].log.SetSilent(false)
		time.Sleep(fleetMaxLag / 5) // its waiting read ends
		l.hold(t.Context(), keyP, taking(time.Second, dependingOn("menu", "old")))
		l.peers[1].touch("menu")
		letTouchesTravel()

		atOnce(l.peers[1:], wanting(keyP, l.counted(dependingOn("menu", "new")), "new"))

		assert.Equal(t, "old", l.peers[0].get(keyP))
		assert.EqualValues(t, 1, l.loads.Load())
	})
}

func TestALoadThatCannotBeStoredTakesNoLease(t *testing.T) {
	withLeases(t, textOptions{}, func(t *testing.T, l *leasers) {
		a := l.peers[0]
		outer := l.hold(t.Context(), keyP, func(ctx context.Context) (string, error) {
			a.touch("menu") // what is loaded from here on may rest on data from before
			return a.cache.Fetch(ctx, a.under("menu"), taking(time.Second, returning("old")))
		})
		letTouchesTravel()

		took := atOnce(l.peers[1:], func(p *peer) { wanting(p.under("menu"), l.counted(returning("new")), "new")(p) })

		assert.LessOrEqual(t, took, leaseLoad+leasePoll)
		outer.want("old")
	})
}

func TestWithStaleForOneProcessRefreshes(t *testing.T) {
	withLeases(t, textOptions{TTL: time.Minute, StaleFor: time.Hour, LoadTimeout: time.Minute}, func(t *testing.T, l *leasers) {
		atOnce(l.peers[:4], wanting(keyP, returning("old"), "old")) // the others find it in the remote
		time.Sleep(time.Minute)

		assert.Zero(t, atOnce(l.peers, wanting(keyP, l.counted(returning("new")), "old")))
		passTime(leaseLoad + leasePoll)

		for _, p := range l.peers {
			assert.Zero(t, p.cost(func() { wanting(keyP, failingWith(errOutage), "new")(p) }))
		}
		assert.EqualValues(t, 1, l.loads.Load())
	})
}

func TestWaitersWithStaleIfErrorGetTheNewValue(t *testing.T) {
	withLeases(t, textOptions{TTL: time.Minute, StaleIfError: time.Hour}, func(t *testing.T, l *leasers) {
		l.peers[0].fetch(keyP, "old")
		time.Sleep(time.Minute)

		atOnce(l.peers, wanting(keyP, l.counted(returning("new")), "new"))

		assert.EqualValues(t, 1, l.loads.Load())
	})
}

func TestWaitersShareANotFoundThatIsRemembered(t *testing.T) {
	withLeases(t, textOptions{NotFoundTTL: time.Minute}, func(t *testing.T, l *leasers) {
		atOnce(l.peers, func(p *peer) {
			_, err := p.cache.Fetch(t.Context(), keyP, l.counted(failingWith(gencache.ErrNotFound)))
			assert.ErrorIs(t, err, gencache.ErrNotFound)
		})
		assert.EqualValues(t, 1, l.loads.Load())
	})
}

func TestOverlappingBatchesLoadEachKeyOnce(t *testing.T) {
	load := func(l *leasers) func(context.Context, []int, func(int, string)) error {
		return func(_ context.Context, missing []int, put func(int, string)) error {
			l.loads.Add(int32(len(missing)))
			time.Sleep(leaseLoad)
			for _, id := range missing {
				put(id, fmt.Sprint("row ", id))
			}
			return nil
		}
	}
	for name, fetch := range map[string]func(*leasers, *peer, []int) (gencache.Results[string], error){
		"FetchMulti": func(l *leasers, p *peer, ids []int) (gencache.Results[string], error) {
			return gencache.FetchMulti(p.t.Context(), p.cache, ids, fleetRow, load(l))
		},
		"Batcher": func(l *leasers, p *peer, ids []int) (gencache.Results[string], error) {
			b, err := gencache.NewBatcher(p.cache, fleetRow, load(l), gencache.BatchOptions{Wait: time.Millisecond})
			require.NoError(p.t, err)
			return b.FetchMulti(p.t.Context(), ids)
		},
	} {
		t.Run(name, func(t *testing.T) {
			withLeases(t, textOptions{}, func(t *testing.T, l *leasers) {
				took := atOnce(l.peers, func(p *peer) {
					ids := idsUpTo(90)[10*slices.Index(l.peers, p):][:20]
					results, err := fetch(l, p, ids)
					assert.NoError(t, err)
					for i, id := range ids {
						assert.Equal(t, fmt.Sprint("row ", id), results[i].Value)
					}
				})
				assert.EqualValues(t, 90, l.loads.Load())
				assert.LessOrEqual(t, took, leaseLoad+leasePoll+time.Millisecond)
			})
		})
	}
}

func TestEightProcessesBuildATreeOnce(t *testing.T) {
	withLeases(t, textOptions{}, func(t *testing.T, l *leasers) {
		names := tree.Tree[string, string]{
			Key: func(name string) gencache.Key { return gencache.NewKey(name) },
			Children: func(_ context.Context, missed []string) ([][]string, error) {
				time.Sleep(leaseLoad)
				children := make([][]string, len(missed))
				for i, name := range missed {
					if len(name) < 3 {
						children[i] = []string{name + "a", name + "b"}
					}
				}
				return children, nil
			},
			Build: func(_ context.Context, name string, children []string) (string, error) {
				l.loads.Add(1)
				return name + "(" + strings.Join(children, "") + ")", nil
			},
		}
		atOnce(l.peers, func(p *peer) {
			got, err := names.Resolve(t.Context(), p.cache, "r")
			assert.NoError(t, err)
			assert.Equal(t, []string{"r(ra(raa()rab())rb(rba()rbb()))"}, got)
		})
		assert.EqualValues(t, 7, l.loads.Load())
	})
}

func TestTwoProcessesNeverWaitForEachOther(t *testing.T) {
	// Each process holds one key's lease, and its loader needs the other key.
	for name, need := range map[string]func(p *peer, k gencache.Key) textLoader{
		"in a nested fetch": func(p *peer, k gencache.Key) textLoader {
			return func(ctx context.Context) (string, error) { return p.cache.Fetch(ctx, k, returning("v")) }
		},
		"through another caller, who is waiting for its lease": func(p *peer, k gencache.Key) textLoader {
			return func(ctx context.Context) (string, error) {
				p.cache.FetchAsync(p.t.Context(), k, returning("v"), nil)
				time.Sleep(leaseLoad)
				return p.cache.Fetch(ctx, k, returning("v"))
			}
		},
		"through a batcher": func(p *peer, k gencache.Key) textLoader {
			b, err := gencache.NewBatcher(p.cache, func(k gencache.Key) gencache.Key { return k },
				func(_ context.Context, missing []gencache.Key, put func(gencache.Key, string)) error {
					put(missing[0], "v")
					return nil
				}, gencache.BatchOptions{})
			require.NoError(p.t, err)
			return func(ctx context.Context) (string, error) { return b.Fetch(ctx, k) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			withLeases(t, textOptions{}, func(t *testing.T, l *leasers) {
				keys := []gencache.Key{keyP, keyQ}
				took := atOnce(l.peers[:2], func(p *peer) {
					i := slices.Index(l.peers, p)
					wanting(keys[i], taking(leaseLoad, need(p, keys[1-i])), "v")(p)
				})
				assert.LessOrEqual(t, took, 2*leaseLoad+leasePoll)
				passTime(leasePoll)
			})
		})
	}
}

func TestTwoProcessesWithTwoStoresNeverWaitForEachOther(t *testing.T) {
	withLeases(t, textOptions{}, func(t *testing.T, l *leasers) {
		keys := []gencache.Key{keyP, keyQ}
		took := atOnce(l.peers[:2], func(p *peer) {
			i := slices.Index(l.peers, p)
			wanting(keys[i], taking(leaseLoad, func(ctx context.Context) (string, error) {
				return l.peers[2+i].cache.Fetch(ctx, keys[1-i], returning("v"))
			}), "v")(p)
		})
		assert.LessOrEqual(t, took, leaseLoad+leasePoll)
	})
}

func TestAWaiterFollowsItsOwnContext(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		lease := func(p *peer) { p.options.Lease = leaseTerm }
		l := &leasers{t: t, peers: []*peer{f.start(lease)}}
		holder := l.hold(t.Context(), keyP, taking(leaseTerm, returning("slow")))
		waiter := &rig{T: t, ctx: t.Context(), cache: f.start(lease).cache}

		cancelled := waiter.begin(waiter.cancelledAfter(time.Second), keyP, returning("own"))
		assert.Equal(t, time.Second, cancelled.wantError(context.Canceled).took)

		hurried := waiter.begin(waiter.deadlineIn(2*time.Second), keyP, returning("own"))
		assert.Equal(t, time.Second, hurried.want("own").took, "half of its time is left for loading")
		holder.want("slow")
	})
}

func TestAWaiterLoadsWhenItLosesTheRemote(t *testing.T) {
	inEachOutage(t, func(t *testing.T, f *fleet, o outage) {
		lease := func(p *peer) { p.options.Lease = leaseTerm }
		l := &leasers{t: t, peers: []*peer{f.start(lease), f.start(lease)}}
		holder := l.hold(t.Context(), keyP, taking(leaseTerm, returning("slow")))
		time.AfterFunc(time.Second, func() { o.set(l.peers[1].remote, true) })

		assert.LessOrEqual(t, atOnce(l.peers[1:], wanting(keyP, returning("own"), "own")), time.Second+leasePoll+fleetTimeout)
		holder.want("slow")
	})
}

func TestCloseEndsAWaitForALease(t *testing.T) {
	withLeases(t, textOptions{}, func(t *testing.T, l *leasers) {
		holder := l.hold(t.Context(), keyP, taking(leaseTerm, returning("slow")))
		waiter := (&rig{T: t, cache: l.peers[1].cache}).begin(t.Context(), keyP, returning("own"))

		require.NoError(t, l.peers[1].store.Close())

		assert.Zero(t, waiter.wantError(gencache.ErrClosed).took)
		holder.want("slow")
	})
}

// A bubble may not look at the channels of another, so the wait graph must not connect their stores.
func TestLeasesWorkInParallelBubbles(t *testing.T) {
	blocked, done := make(chan struct{}), make(chan struct{})
	lease := func(p *peer) { p.options.Lease = leaseTerm }
	var bubbles sync.WaitGroup
	bubbles.Go(func() {
		inFleet(t, func(t *testing.T, f *fleet) {
			l := &leasers{t: t, peers: []*peer{f.start(lease)}}
			l.hold(t.Context(), keyQ, taking(time.Second, returning("v")))
			holder := l.hold(t.Context(), keyP, func(ctx context.Context) (string, error) {
				return l.peers[0].cache.Fetch(ctx, keyQ, returning("v"))
			})
			close(blocked)
			<-done
			holder.want("v")
		})
	})
	<-blocked
	inFleet(t, func(t *testing.T, f *fleet) {
		defer close(done)
		l := &leasers{t: t, peers: []*peer{f.start(lease), f.start(lease)}}
		atOnce(l.peers, wanting(keyP, l.counted(returning("v")), "v"))
	})
	bubbles.Wait()
}

func TestALeaseNeedsARemoteThatGrantsIt(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		store := f.start().store
		for says, o := range map[string]textOptions{
			"needs a Remote": {Lease: time.Second},
			"is no Leaser":   {Lease: time.Second, Remote: struct{ gencache.Remote }{f.remote}},
			"negative":       {Lease: -time.Second, Remote: f.remote},
		} {
			_, err := gencache.New(store, "leased", o)
			assert.ErrorContains(t, err, "Options.Lease")
			assert.ErrorContains(t, err, says)
		}
	})
}
