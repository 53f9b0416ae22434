package unfold_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/cachetest"
)

func TestConcurrentCallsForOneTreeBuildItOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, f front) {
		s, remote := newBlog(5, 3), cachetest.NewRemote()
		remote.SetDelay(time.Millisecond)
		p := f.start(t, s, setup{remote: remote})
		var wg sync.WaitGroup
		for range 40 {
			wg.Go(func() { p.assertShows(t, "site") })
		}
		wg.Wait()
		assert.Len(t, s.rebuilt(), 21)
		assert.Equal(t, cachetest.Counts{Reads: 3, Writes: 3}, remote.Counts())
	})
}

func (p *process) assertShows(t *testing.T, roots ...string) {
	out, err := p.show(t.Context(), roots...)
	assert.NoError(t, err)
	assert.Equal(t, p.plain(nil, roots...), out)
}

func TestFortyCallsForOverlappingTreesAllFinish(t *testing.T) {
	for seed := range uint64(15) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			onBoth(t, func(t *testing.T, f front) {
				random := rand.New(rand.NewPCG(seed, 0))
				s, names := randomSite(random, 60)
				// Pauses of different lengths interleave the calls, so that each holds nodes that others need.
				pauses := map[string]time.Duration{}
				for _, name := range names {
					pauses[name] = time.Duration(random.IntN(5)) * time.Millisecond
				}
				s.onChildren = func(_ context.Context, _ *process, missed []string) error {
					time.Sleep(pauses[missed[0]])
					return nil
				}
				p := f.start(t, s, setup{remote: cachetest.NewRemote()})
				var wg sync.WaitGroup
				for range 40 {
					roots := pick(random, names, 1+random.IntN(3))
					wg.Go(func() { p.assertShows(t, roots...) })
				}
				wg.Wait()
				assert.NotZero(t, p.store.Stats().Caches["nodes"].SharedLoads)
			})
		})
	}
}

// meet makes two calls claim their roots before either goes deeper.
func meet(context.Context, *process, []string) error {
	time.Sleep(time.Second)
	return nil
}

func TestCallsThatHoldEachOthersChildrenBothFinish(t *testing.T) {
	onBoth(t, func(t *testing.T, f front) {
		// Each call has a node that waits for the other's, and that the other's second root waits for.
		s := newSite("a1: b2", "b1: a2", "a2: b3", "b2: a3", "a3: b4", "b3: a4")
		s.onChildren = meet
		p := f.start(t, s, setup{})
		var wg sync.WaitGroup
		wg.Go(func() { p.assertShows(t, "a1", "a2", "a3", "a4") })
		wg.Go(func() { p.assertShows(t, "b1", "b2", "b3", "b4") })
		wg.Wait()
	})
}

func TestACycleSplitBetweenTwoCallsFailsBoth(t *testing.T) {
	onBoth(t, func(t *testing.T, f front) {
		s := newSite("a: b", "b: a")
		s.onChildren = meet
		p := f.start(t, s, setup{})
		var wg sync.WaitGroup
		for _, root := range []string{"a", "b"} {
			wg.Go(func() {
				_, err := p.show(t.Context(), root)
				assert.ErrorContains(t, err, "cycle")
			})
		}
		wg.Wait()
	})
}

func TestAWaiterTakesOverFromACallThatFails(t *testing.T) {
	ends := map[string]func(cancel func()) error{
		"error":  func(func()) error { return errBroken },
		"panic":  func(func()) error { panic(errBroken) },
		"Goexit": func(func()) error { runtime.Goexit(); return nil },
		"cancel": func(cancel func()) error { cancel(); return context.Canceled },
	}
	for place, plant := range failures {
		for name, end := range ends {
			t.Run(name+" in "+place, func(t *testing.T) {
				onBoth(t, func(t *testing.T, f front) {
					s := newBlog(2, 2)
					ctx, cancel := context.WithCancel(t.Context())
					defer cancel()
					var failed atomic.Bool
					plant(s, func() error {
						if failed.Swap(true) {
							return nil
						}
						time.Sleep(time.Second)
						return end(cancel)
					})
					p := f.start(t, s, setup{})
					go func() {
						defer func() { _ = recover() }()
						_, err := p.show(ctx, "site")
						assert.Error(t, err)
					}()
					synctest.Wait()
					p.assertShows(t, "p1", "site")
				})
			})
		}
	}
}

func TestAWaiterFollowsItsOwnDeadline(t *testing.T) {
	onBoth(t, func(t *testing.T, f front) {
		s := newSite("a: slow", "b: slow")
		s.onBuild = at("slow", func(context.Context, *process) error { time.Sleep(time.Hour); return nil })
		p := f.start(t, s, setup{})
		go p.assertShows(t, "a")
		synctest.Wait()

		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		defer cancel()
		began := time.Now()
		_, err := p.show(ctx, "b")
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, 10*time.Millisecond, time.Since(began))
		p.assertShows(t, "b", "a")
	})
}

func TestAPrivateNodeNeverReachesAWaiter(t *testing.T) {
	type userKey struct{}
	onBoth(t, func(t *testing.T, f front) {
		s := newSite("a: b", "b: greeting")
		s.onChildren = meet
		s.onBuild = func(ctx context.Context, _ *process, name string) (string, error) {
			if name != "greeting" {
				return "", nil
			}
			gencache.DontStore(ctx)
			return fmt.Sprint("/", ctx.Value(userKey{})), nil
		}
		p := f.start(t, s, setup{})
		var wg sync.WaitGroup
		for user := range 10 {
			wg.Go(func() {
				out, err := p.show(context.WithValue(t.Context(), userKey{}, user), "a")
				assert.NoError(t, err)
				assert.Equal(t, fmt.Sprintf("a@0(b@0(greeting@0/%d()))", user), out)
			})
		}
		wg.Wait()
	})
}

func TestACallAfterATouchDoesNotGetWhatARunningOneReadBefore(t *testing.T) {
	onBoth(t, func(t *testing.T, f front) {
		s := newSite("a: b", "b: c")
		var author atomic.Int64
		s.onBuild = func(ctx context.Context, _ *process, name string) (string, error) {
			if name != "c" {
				return "", nil
			}
			read := author.Load()
			time.Sleep(time.Second)
			gencache.DependOn(ctx, "author")
			return fmt.Sprint("/", read), nil
		}
		p := f.start(t, s, setup{})
		go func() { _, _ = p.show(t.Context(), "a") }()
		synctest.Wait()

		author.Add(1)
		require.NoError(t, p.store.Touch(t.Context(), "author"))
		assert.Equal(t, "a@0(b@0(c@0/1()))", p.mustShow(t, "a"))
	})
}

// randomSite returns a graph without cycles: a node's children come after it in names.
func randomSite(random *rand.Rand, n int) (s *site, names []string) {
	s = newSite()
	for i := range n {
		names = append(names, fmt.Sprint("n", i))
	}
	for i, name := range names {
		s.children[name] = pick(random, names[i+1:], random.IntN(4))
	}
	return s, names
}

// pick returns n of names, which may repeat, or none if there are none.
func pick(random *rand.Rand, names []string, n int) (picked []string) {
	for range min(n, len(names)) {
		picked = append(picked, names[random.IntN(len(names))])
	}
	return picked
}
