package remote

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gencache/gencache/internal/event/outage"
	"github.com/gencache/gencache/internal/task"
)

var errRefused = errors.New("refused")

// server answers each call as a function of its number of keys says.
type server func(keys int) error

func (s server) GetMulti(_ context.Context, keys []string) ([][]byte, error) {
	return make([][]byte, len(keys)), s(len(keys))
}
func (s server) SetMulti(_ context.Context, items []Item) error     { return s(len(items)) }
func (s server) DeleteMulti(_ context.Context, keys []string) error { return s(len(keys)) }

func newLink(t *testing.T, s server) *Link {
	g := task.NewGroup()
	t.Cleanup(g.Stop)
	return NewLink(s, g, time.Second, slog.New(slog.DiscardHandler), new(atomic.Uint64))
}

// sizesOf returns what a cache knows that has met one value.
func sizesOf(bytes int) *Sizes {
	s := new(Sizes)
	s.note(1, bytes)
	return s
}

func TestASplitCallStopsAtItsFirstFailureAndKeepsWhatItHas(t *testing.T) {
	var calls int
	l := newLink(t, func(int) error {
		if calls++; calls%2 == 0 {
			return errRefused
		}
		return nil
	})
	values, err := l.Get(t.Context(), make([]string, 3*maxKeys), sizesOf(1))
	assert.ErrorIs(t, err, errRefused)
	assert.Len(t, values, maxKeys)
	assert.ErrorIs(t, l.Set(t.Context(), make([]Item, 3*maxKeys), nil, ""), errRefused)
	assert.ErrorIs(t, l.Delete(t.Context(), make([]string, 3*maxKeys)), errRefused)
	assert.Equal(t, 6, calls)
}

func TestAValueOverTheBatchLimitGoesAlone(t *testing.T) {
	var batches []int
	l := newLink(t, func(keys int) error { batches = append(batches, keys); return nil })
	small, huge := Item{Value: []byte{1}}, Item{Value: make([]byte, maxBytes+1)}
	assert.NoError(t, l.Set(t.Context(), []Item{small, small, huge, small}, nil, ""))
	assert.Equal(t, []int{2, 1, 1}, batches)
}

func TestProbesBackOffAndStartAfreshAfterACalm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		probes := make(chan time.Time)
		var well atomic.Bool
		l := newLink(t, func(keys int) error {
			if well.Load() {
				return nil
			}
			if keys == len(probeKeys) {
				probes <- time.Now()
			}
			return errRefused
		})
		for range 2 {
			well.Store(false)
			for range maxFailures {
				assert.True(t, l.Up())
				_, _ = l.Get(t.Context(), []string{someKey}, new(Sizes))
			}
			assert.ErrorIs(t, l.Delete(t.Context(), []string{someKey}), ErrDown)
			for _, ms := range []int64{50, 100, 200, 400, 800, 1000, 1000} {
				last := time.Now()
				assert.Equal(t, ms, (<-probes).Sub(last).Milliseconds())
			}
			well.Store(true)
			time.Sleep(maxPause + outage.Stable)
		}
	})
}

func TestClosingIsNoFailure(t *testing.T) {
	l := newLink(t, func(int) error { return nil })
	l.group.Stop()
	for range maxFailures {
		_, err := l.Get(t.Context(), []string{someKey}, new(Sizes))
		assert.ErrorIs(t, err, task.ErrClosed)
	}
	assert.Zero(t, l.errors.Load())
}
