// Package feed connects a touch table to the log that processes share. It sends this process's touches, follows
// everybody's, and knows how long ago it was last sure to have heard them all.
package feed

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gencache/gencache/internal/touch"
	"github.com/gencache/gencache/internal/work"
)

// Log is the public Log interface in this package's types.
type Log interface {
	Append(ctx context.Context, scopes []string) (touch.Position, error)
	Read(ctx context.Context, after touch.Position, wait time.Duration) (touch.Page, error)
}

// Config is what a Feed works with. With a nil Log, touches stay in this process.
type Config struct {
	Log     Log
	Table   *touch.Table
	Group   *work.Group
	Clock   *work.Clock
	MaxLag  time.Duration
	Timeout time.Duration // of an Append
	Logger  *slog.Logger
}

// Feed is safe for concurrent use.
type Feed struct {
	Config
	heardAt   atomic.Int64 // when the latest read that reached the log's head began
	doubtful  atomic.Bool  // heardAt is old enough that readers must look at the clock
	errors    atomic.Uint64
	reading   work.Trouble
	sending   work.Trouble
	timeouts  atomic.Int32  // appends in a row that failed slowly
	resetting atomic.Bool   // a Reset is being sent
	wake      chan struct{} // the outbox has something
	flushing  chan struct{} // a lock, as a channel so that waiting for it is durable in testing/synctest
	flushes   atomic.Uint64 // how many have begun

	mu       sync.Mutex  // guards all below
	alarm    *time.Timer // sets doubtful
	outbox   outbox
	ackedIn  []uint64 // the epochs in which the log has acknowledged a touch
	doubts   int      // touches that were acknowledged but not heard back, ever
	resolved int      // how many of those a later read has covered
}

const startWait = 2 * time.Second

// Start returns once the log has been replayed, has failed, or has taken too long.
func Start(c Config) *Feed {
	f := &Feed{Config: c}
	if c.Log == nil {
		return f
	}
	f.heardAt.Store(int64(work.LongAgo))
	f.doubtful.Store(true)
	f.reading = work.Trouble{
		Logger: c.Logger,
		Start:  "gencache: cannot read the touch log; entries that need it are served for MaxLag at most",
		End:    "gencache: reading the touch log again",
	}
	f.sending = work.Trouble{
		Logger: c.Logger,
		Start:  "gencache: cannot write to the touch log; touches hold here and will be sent again",
		End:    "gencache: writing to the touch log again",
	}
	f.wake, f.flushing = make(chan struct{}, 1), make(chan struct{}, 1)
	f.alarm = time.AfterFunc(c.MaxLag, func() { f.doubtful.Store(true) })

	tried := make(chan struct{})
	c.Group.Go(func() { f.follow(sync.OnceFunc(func() { close(tried) })) })
	c.Group.Go(f.resend)
	select {
	case <-tried:
	case <-time.After(startWait):
	}
	return f
}

// Doubtful reports whether Trusts may return false. While the log is heard it spares a hit the clock.
func (f *Feed) Doubtful() bool { return f.doubtful.Load() }

// Trusts reports whether, at now, a value that needs news may be served, given when its oldest load began.
func (f *Feed) Trusts(born, now work.Time) bool {
	return f.Log == nil || now < max(work.Time(f.heardAt.Load()), born).Add(f.MaxLag)
}

// Young reports whether Trusts would hold even if the log had never been heard.
func (f *Feed) Young(born, now work.Time) bool { return f.Log == nil || now < born.Add(f.MaxLag) }

// Stats returns how old an unheard touch can be, how many calls failed, and how many touches await sending.
func (f *Feed) Stats() (lag time.Duration, failures uint64, unsent int) {
	if f.Log == nil {
		return 0, 0, 0
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return time.Duration(f.Clock.Now() - max(work.Time(f.heardAt.Load()), 0)), f.errors.Load(), f.outbox.len()
}

func (f *Feed) report(t *work.Trouble, err error) {
	if err != nil && !errors.Is(err, work.ErrClosed) {
		f.errors.Add(1)
	}
	t.Report(err)
}

func (f *Feed) retryAfter() time.Duration {
	return max(min(f.MaxLag/8, 200*time.Millisecond), time.Millisecond)
}
