package feed

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/internal/api"
	"github.com/gencache/gencache/internal/clock"
	"github.com/gencache/gencache/internal/task"
	"github.com/gencache/gencache/internal/validity/touch"
)

const maxLag = time.Second

var errRefused = errors.New("refused")

// listLog is a Log that never waits for touches. Each call passes one of the hooks first.
type listLog struct {
	mu                   sync.Mutex
	scopes               []string
	reads                int
	appendHook, readHook func() error
}

func (l *listLog) change(f func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	f()
}

func (l *listLog) pass(hook *func() error) error {
	var f func() error
	if l.change(func() { f = *hook }); f == nil {
		return nil
	}
	return f()
}

func (l *listLog) Append(_ context.Context, scopes []api.Scope) (last touch.Position, err error) {
	if err = l.pass(&l.appendHook); err == nil {
		l.change(func() {
			for _, scope := range scopes {
				l.scopes = append(l.scopes, string(scope))
			}
			last = touch.Position{Epoch: 1, Seq: uint64(len(l.scopes))}
		})
	}
	return last, err
}

func (l *listLog) Read(_ context.Context, after touch.Position, _ time.Duration) (p touch.Page, err error) {
	err = l.pass(&l.readHook)
	l.change(func() {
		l.reads++
		p.From, p.Head = touch.Position{Epoch: 1, Seq: after.Seq}, touch.Position{Epoch: 1, Seq: uint64(len(l.scopes))}
		p.Scopes = api.Scopes(l.scopes[after.Seq:])
	})
	return p, err
}

func refuse() error { return errRefused }

func onFeed(t *testing.T, log *listLog, test func(*testing.T, *Feed)) {
	synctest.Test(t, func(t *testing.T) {
		group := task.NewGroup()
		defer group.Wait(context.Background())
		defer group.Stop()
		test(t, Start(Config{
			Log: log, Table: touch.NewTable(true, func(uint64) {}), Group: group, Clock: clock.New(),
			MaxLag: maxLag, Timeout: maxLag, Logger: slog.New(slog.DiscardHandler),
		}))
	})
}

func numbered(n int) (scopes []string) {
	for i := range n {
		scopes = append(scopes, strconv.Itoa(i))
	}
	return scopes
}

// nonePending reports whether no touch of scopes is waiting to be read back.
func nonePending(f *Feed, scopes []string) bool {
	var hashed []touch.Scope
	for _, scope := range scopes {
		hashed = append(hashed, touch.NewScope(scope))
	}
	_, ok := f.Table.Covers(f.Table.Now().Position, false, hashed)
	return ok
}

func TestTouchReturnsThePositionOfEachScope(t *testing.T) {
	log := &listLog{}
	log.appendHook = func() error {
		log.change(func() { log.scopes = append(log.scopes, "from elsewhere") })
		return nil
	}
	onFeed(t, log, func(t *testing.T, f *Feed) {
		scopes := numbered(maxAppend + 2)
		positions, err := f.Touch(t.Context(), scopes)
		require.NoError(t, err)
		require.Len(t, positions, len(scopes))
		for i, p := range positions {
			require.Equal(t, scopes[i], log.scopes[p.Seq-1])
		}
		assert.Equal(t, positions[len(scopes)-1], f.Table.Now().Position)
	})
}

func TestAppendsAreBoundedInBytes(t *testing.T) {
	log := &listLog{}
	var before []int // how many scopes the log had at each append
	log.appendHook = func() error {
		log.change(func() { before = append(before, len(log.scopes)) })
		return nil
	}
	onFeed(t, log, func(t *testing.T, f *Feed) {
		scopes := slices.Repeat([]string{strings.Repeat("x", maxAppendBytes/16)}, 40)
		positions, err := f.Touch(t.Context(), scopes)
		require.NoError(t, err)
		assert.Equal(t, []int{0, 16, 32}, before)
		assert.Equal(t, touch.Position{Epoch: 1, Seq: 40}, positions[39])
	})
}

func TestTouchReturnsNoPositionsOfAnEpochThatTheTableHasNotReached(t *testing.T) {
	onFeed(t, &listLog{readHook: refuse}, func(t *testing.T, f *Feed) {
		positions, err := f.Touch(t.Context(), []string{"a"})
		assert.NoError(t, err)
		assert.Empty(t, positions)
	})
}

func TestOnlyTheBatchesThatFailedAreSentAgain(t *testing.T) {
	log := &listLog{}
	log.appendHook = func() error {
		log.change(func() { log.appendHook = refuse })
		return nil
	}
	onFeed(t, log, func(t *testing.T, f *Feed) {
		scopes := numbered(maxAppend + 2)
		_, err := f.Touch(t.Context(), scopes)
		require.ErrorIs(t, err, errRefused)
		assert.ErrorContains(t, f.Unsent(), "2 unsent")
		assert.True(t, nonePending(f, scopes[:maxAppend]))
		assert.False(t, nonePending(f, scopes[maxAppend:]))

		log.change(func() { log.appendHook = nil })
		f.Flush(t.Context())
		assert.NoError(t, f.Unsent())
		assert.Len(t, log.scopes, len(scopes))
	})
}

func TestNothingStaysPendingAfterTouchesThatMetAFailingResend(t *testing.T) {
	for name, n := range map[string]int{"kept": 10, "too many to keep": maxOutboxBytes / outboxOverhead} {
		t.Run(name, func(t *testing.T) {
			log := &listLog{appendHook: func() error {
				time.Sleep(maxLag / 5)
				return errRefused
			}}
			onFeed(t, log, func(t *testing.T, f *Feed) {
				scopes := numbered(n)
				for range 4 {
					_, err := f.Touch(t.Context(), scopes)
					require.Error(t, err)
					assert.False(t, nonePending(f, scopes[:1]))
					assert.Error(t, f.Unsent())
				}
				log.change(func() { log.appendHook = nil })
				time.Sleep(maxLag)
				assert.True(t, nonePending(f, scopes))
				assert.NoError(t, f.Unsent())
			})
		})
	}
}

func TestTheLagCountsFromWhenAReadBeganAndIsFlaggedEarly(t *testing.T) {
	log := &listLog{}
	log.readHook = func() error {
		time.Sleep(maxLag / 4)
		log.change(func() { log.readHook = refuse })
		return nil
	}
	onFeed(t, log, func(t *testing.T, f *Feed) {
		assert.False(t, f.Lagging())
		assert.Zero(t, f.CaughtUpAt())
		time.Sleep(maxLag / 2)
		assert.True(t, f.Lagging())

		log.change(func() { log.readHook = nil })
		time.Sleep(maxLag / 4)
		assert.False(t, f.Lagging())
	})
}

func TestALogThatDoesNotWaitIsNotReadInASpin(t *testing.T) {
	log := &listLog{}
	onFeed(t, log, func(t *testing.T, _ *Feed) {
		time.Sleep(100 * time.Millisecond)
		log.change(func() { assert.InDelta(t, 100, log.reads, 2) })
	})
}
