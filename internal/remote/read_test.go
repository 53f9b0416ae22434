package remote

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/internal/event/outage"
	"github.com/gencache/gencache/internal/task"
)

const readTimeout = 250 * time.Millisecond

// gigabitServer has, for each key of valuesOf, a value of that size. It sends 125 bytes in a microsecond.
type gigabitServer struct {
	server
	mu    sync.Mutex
	reads []int // the keys in each, without the probes
	dead  atomic.Bool
}

var (
	zeros = make([]byte, 1<<20)
	marks = strings.Repeat("v", len(zeros))
)

func valuesOf(n, size int) []string { return slices.Repeat([]string{marks[:size]}, n) }

func (s *gigabitServer) GetMulti(ctx context.Context, keys []string) ([][]byte, error) {
	values, took := make([][]byte, len(keys)), time.Duration(0)
	if keys[0] != probeKeys[0] {
		s.mu.Lock()
		s.reads = append(s.reads, len(keys))
		s.mu.Unlock()
		for i, key := range keys {
			if key != "" {
				values[i], took = zeros[:len(key)], took+time.Duration(8*len(key))
			}
		}
	}
	if s.dead.Load() {
		took = time.Hour
	}
	select {
	case <-time.After(took):
		return values, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// A gigabitLink is the link of one cache to a gigabitServer.
type gigabitLink struct {
	*Link
	server gigabitServer
	sizes  Sizes
}

func onGigabitLink(t *testing.T, test func(*testing.T, *gigabitLink)) {
	synctest.Test(t, func(t *testing.T) {
		g, l := task.NewGroup(), new(gigabitLink)
		defer g.Wait(context.Background())
		defer g.Stop()
		l.Link = NewLink(&l.server, g, readTimeout, slog.New(slog.DiscardHandler), new(atomic.Uint64))
		test(t, l)
	})
}

// read requires every value of keys and a closed breaker. It returns the number of keys in each call.
func (l *gigabitLink) read(t *testing.T, keys []string) (calls []int) {
	values, err := l.Get(t.Context(), keys, &l.sizes)
	require.NoError(t, err)
	require.Len(t, values, len(keys))
	for i, value := range values {
		require.Equal(t, len(keys[i]), len(value))
	}
	require.True(t, l.Up())
	l.server.mu.Lock()
	defer l.server.mu.Unlock()
	calls, l.server.reads = l.server.reads, nil
	return calls
}

func TestSmallValuesTakeOneCall(t *testing.T) {
	onGigabitLink(t, func(t *testing.T, l *gigabitLink) {
		assert.Equal(t, []int{blindKeys}, l.read(t, valuesOf(blindKeys, 1000)))
		assert.Equal(t, []int{maxKeys}, l.read(t, valuesOf(maxKeys, 1000)))
		l.read(t, valuesOf(1, 1<<20))
		assert.Equal(t, []int{100}, l.read(t, valuesOf(100, 1000)), "after a single large one")
	})
}

func TestALongFirstBatchBeginsWithASampleAndNeverTimesOut(t *testing.T) {
	onGigabitLink(t, func(t *testing.T, l *gigabitLink) {
		assert.Equal(t, []int{sampleKeys, 2000 - sampleKeys}, l.read(t, valuesOf(2000, 0)), "misses")
		assert.Equal(t, []int{sampleKeys, 83, 83}, l.read(t, valuesOf(2000, 100_000))[:3])
		assert.Equal(t, []int{83, 83}, l.read(t, valuesOf(2000, 100_000))[:2])
		assert.Zero(t, l.errors.Load())
	})
}

func TestValuesLargerThanExpectedCostOneTimeoutAndAllArrive(t *testing.T) {
	for name, batches := range map[string][][]string{
		"a short first batch": {valuesOf(200, 1<<20)},
		"after small ones":    {valuesOf(100, 10), valuesOf(2000, 100_000)},
		"behind small ones":   {append(valuesOf(100, 10), valuesOf(900, 100_000)...)},
	} {
		t.Run(name, func(t *testing.T) {
			onGigabitLink(t, func(t *testing.T, l *gigabitLink) {
				for _, keys := range batches {
					l.read(t, keys)
				}
				assert.EqualValues(t, 1, l.errors.Load())

				time.Sleep(outage.Stable)
				l.read(t, valuesOf(maxKeys, 10))
				assert.Equal(t, []int{1000}, l.read(t, valuesOf(1000, 10)), "reads grow again")
			})
		})
	}
}

func TestALongReadOfADeadServerCostsOneTimeout(t *testing.T) {
	onGigabitLink(t, func(t *testing.T, l *gigabitLink) {
		l.server.dead.Store(true)
		began := time.Now()
		_, err := l.Get(t.Context(), valuesOf(500, 10), &l.sizes)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, readTimeout, time.Since(began))
		assert.False(t, l.Up())
	})
}

func TestAReadThatItsCallerLeftStillTeachesTheNext(t *testing.T) {
	onGigabitLink(t, func(t *testing.T, l *gigabitLink) {
		ctx, cancel := context.WithTimeout(t.Context(), readTimeout/10)
		defer cancel()
		_, err := l.Get(ctx, valuesOf(200, 1<<20), &l.sizes)
		require.Error(t, err)
		time.Sleep(readTimeout)
		assert.Equal(t, []int{200, sampleKeys, 8}, l.read(t, valuesOf(200, 1<<20))[:3])
	})
}
