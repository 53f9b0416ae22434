package remote

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/internal/task"
)

const roundTrip = 100 * time.Microsecond

// sharedServer allows shared reads. It reads its values at the start of a call, and then takes its time.
type sharedServer struct {
	punctual bool

	mu     sync.Mutex // guards all below
	values map[string][]byte
	reads  []int // the keys in each
	delay  time.Duration
	fault  func() error // ends each read, if it is set
}

func (s *sharedServer) AllowsSharedReads() bool { return true }
func (s *sharedServer) HonorsDeadlines() bool   { return s.punctual }

func (s *sharedServer) GetMulti(ctx context.Context, keys []string) ([][]byte, error) {
	s.mu.Lock()
	values := make([][]byte, len(keys))
	for i, key := range keys {
		values[i] = s.values[key]
	}
	s.reads = append(s.reads, len(keys))
	delay, fault := s.delay, s.fault
	s.mu.Unlock()
	if !s.punctual {
		ctx = context.Background()
	}
	select {
	case <-time.After(delay):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if fault != nil {
		return nil, fault()
	}
	return values, nil
}

func (s *sharedServer) SetMulti(_ context.Context, items []Item) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, item := range items {
		s.values[item.Key] = item.Value
	}
	return nil
}

func (s *sharedServer) DeleteMulti(_ context.Context, keys []string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, key := range keys {
		delete(s.values, key)
	}
	return nil
}

type sharedLink struct {
	*Link
	server *sharedServer
}

// onSharedLinks runs a test with a server that honors deadlines, and with one that ignores its context.
func onSharedLinks(t *testing.T, test func(*testing.T, sharedLink)) {
	for _, punctual := range []bool{false, true} {
		t.Run(fmt.Sprint("punctual=", punctual), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g := task.NewGroup()
				defer g.Wait(context.Background())
				defer g.Stop()
				s := &sharedServer{punctual: punctual, values: map[string][]byte{}, delay: roundTrip}
				test(t, sharedLink{NewLink(s, g, readTimeout, slog.New(slog.DiscardHandler), new(atomic.Uint64)), s})
			})
		})
	}
}

// get reads keys whose values are known to be small.
func (l sharedLink) get(ctx context.Context, keys ...string) ([][]byte, error) {
	return l.Get(ctx, keys, sizesOf(100))
}

// together calls f for each of n callers at once, and returns how long the slowest took.
func together(n int, f func(caller int)) time.Duration {
	began := time.Now()
	var callers sync.WaitGroup
	for caller := range n {
		callers.Go(func() { f(caller) })
	}
	callers.Wait()
	return time.Since(began)
}

// occupy starts as many reads as may run before others are gathered.
func (l sharedLink) occupy() {
	for range maxRunning {
		l.group.Go(func() { _, _ = l.get(context.Background(), someKey) })
		synctest.Wait()
	}
}

func TestALoneReadDoesNotWait(t *testing.T) {
	onSharedLinks(t, func(t *testing.T, l sharedLink) {
		for range 2 * maxRunning {
			assert.Equal(t, roundTrip, together(1, func(int) { _, _ = l.get(t.Context(), someKey) }))
		}
	})
}

func TestConcurrentReadsShareACallAndEachGetsItsOwnValues(t *testing.T) {
	onSharedLinks(t, func(t *testing.T, l sharedLink) {
		const callers = maxGathered + 10
		for caller := range callers {
			key := fmt.Sprint(caller)
			require.NoError(t, l.Set(t.Context(), []Item{{Key: key, Value: []byte(key)}}, nil, ""))
		}
		l.occupy()
		took := together(callers, func(caller int) {
			key := fmt.Sprint(caller)
			values, err := l.get(t.Context(), "absent", key)
			assert.NoError(t, err)
			assert.Equal(t, [][]byte{nil, []byte(key)}, values)
		})
		assert.Equal(t, 2*roundTrip, took)
		assert.ElementsMatch(t, []int{2 * maxGathered, 2 * 10}, l.server.reads[maxRunning:])
	})
}

func TestAGatheredReadSeesItsCallersEarlierWrites(t *testing.T) {
	onSharedLinks(t, func(t *testing.T, l sharedLink) {
		const callers, rounds = 32, 40
		together(callers, func(caller int) {
			own, neighbours := fmt.Sprint(caller), fmt.Sprint((caller+1)%callers)
			for round := range rounds {
				time.Sleep(rand.N(roundTrip))
				var want []byte
				if round%2 == 0 {
					want = fmt.Append(nil, round)
					assert.NoError(t, l.Set(t.Context(), []Item{{Key: own, Value: want}}, nil, ""))
				} else {
					assert.NoError(t, l.Delete(t.Context(), []string{own}))
				}
				// A neighbour's read of the same key, from before the write, is often still running.
				values, err := l.get(t.Context(), own, neighbours)
				if assert.NoError(t, err) {
					assert.Equal(t, want, values[0])
				}
			}
		})
		assert.Less(t, len(l.server.reads), callers*rounds/2, "most reads were gathered")
	})
}

func TestASlowReadHoldsUpOthersOnlyBriefly(t *testing.T) {
	onSharedLinks(t, func(t *testing.T, l sharedLink) {
		l.server.delay = readTimeout / 2
		l.occupy()
		l.server.delay = roundTrip
		assert.Equal(t, maxGatherWait+roundTrip, together(10, func(int) {
			_, err := l.get(t.Context(), someKey)
			assert.NoError(t, err)
		}))
	})
}

func TestTheTimeoutHoldsForLoneAndGatheredReads(t *testing.T) {
	onSharedLinks(t, func(t *testing.T, l sharedLink) {
		l.server.delay = time.Hour
		assert.Equal(t, readTimeout, together(20, func(int) {
			_, err := l.get(t.Context(), someKey)
			assert.ErrorIs(t, err, context.DeadlineExceeded)
		}))
		_, err := l.get(t.Context(), someKey)
		assert.ErrorIs(t, err, ErrDown)
	})
}

func TestACallerWithAShortDeadlineLeavesAndTheBreakerStillOpens(t *testing.T) {
	onSharedLinks(t, func(t *testing.T, l sharedLink) {
		l.server.delay = time.Hour
		ctx, cancel := context.WithTimeout(t.Context(), readTimeout/5)
		defer cancel()
		assert.Equal(t, readTimeout/10, together(20, func(int) {
			_, err := l.get(ctx, someKey)
			assert.ErrorIs(t, err, context.DeadlineExceeded)
		}))
		assert.True(t, l.Up())
		time.Sleep(readTimeout)
		assert.False(t, l.Up())
	})
}

func TestABatchOutlivesTheCallerThatOpenedIt(t *testing.T) {
	onSharedLinks(t, func(t *testing.T, l sharedLink) {
		l.occupy()
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(roundTrip/2, cancel)
		_, err := l.get(ctx, "first")
		require.ErrorIs(t, err, context.Canceled)
		_, err = l.get(t.Context(), "second")
		require.NoError(t, err)
		assert.Equal(t, []int{2}, l.server.reads[maxRunning:])
		assert.Zero(t, l.errors.Load())
	})
}

func TestAFailedBatchFailsEachOfItsReadsAndCountsOnce(t *testing.T) {
	for want, fault := range map[string]func() error{
		"refused":     func() error { return errRefused },
		"panic: oops": func() error { panic("oops") },
	} {
		onSharedLinks(t, func(t *testing.T, l sharedLink) {
			l.occupy()
			l.server.fault = fault
			together(10, func(int) {
				_, err := l.get(t.Context(), someKey)
				assert.EqualError(t, err, want)
			})
			assert.EqualValues(t, 1, l.errors.Load())
		})
	}
}

func TestClosingReleasesGatheredReads(t *testing.T) {
	onSharedLinks(t, func(t *testing.T, l sharedLink) {
		l.server.delay = time.Hour
		l.occupy()
		time.AfterFunc(maxGatherWait/2, l.group.Stop)
		took := together(10, func(int) {
			_, err := l.get(t.Context(), someKey)
			assert.ErrorIs(t, err, task.ErrClosed)
		})
		assert.LessOrEqual(t, took, maxGatherWait)
		l.group.Wait(t.Context())
		assert.Zero(t, l.errors.Load())
	})
}

func TestOnlyAPunctualServerIsReadOnTheCallersGoroutine(t *testing.T) {
	onSharedLinks(t, func(t *testing.T, l sharedLink) {
		l.server.fault = func() error { return fmt.Errorf("%s", debug.Stack()) }
		_, stack := l.get(t.Context(), someKey)
		assert.Equal(t, l.server.punctual, strings.Contains(stack.Error(), "(*Link).Get("))
	})
}

func TestLargeReadsAndThoseOfOtherServersAreNotGathered(t *testing.T) {
	onSharedLinks(t, func(t *testing.T, l sharedLink) {
		l.occupy()
		plain := NewLink(struct{ Server }{l.server}, l.group, readTimeout, slog.New(slog.DiscardHandler), l.errors)
		assert.Equal(t, roundTrip, together(10, func(int) { _, _ = plain.Get(t.Context(), []string{someKey}, sizesOf(100)) }))
		assert.Equal(t, roundTrip, together(10, func(int) { _, _ = l.Get(t.Context(), []string{someKey}, sizesOf(1<<20)) }))
		assert.Equal(t, roundTrip, together(10, func(int) { _, _ = l.Get(t.Context(), []string{someKey}, new(Sizes)) }))
	})
}
