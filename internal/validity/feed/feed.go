// Package feed connects a touch table to the log that processes share. It sends this process's touches, follows
// everybody's, and knows when it was last sure to have read them all.
//
// A plain Log is followed by a read that waits for touches (follow.go). A Checker is looked at when a reader needs that
// (checker.go). For either, readers can wait for a check that began after they did (await.go), and share it (shared.go).
//
// Lock order: Feed.flushing, Feed.mu or Feed.applying, then the table's lock. Only flushing is held during a call to the log.
package feed

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gencache/gencache/internal/api"
	"github.com/gencache/gencache/internal/clock"
	"github.com/gencache/gencache/internal/event/outage"
	"github.com/gencache/gencache/internal/task"
	"github.com/gencache/gencache/internal/validity/touch"
	"github.com/gencache/gencache/internal/validity/writers"
)

// Log is what a Feed needs of a gencache.Log.
type Log interface {
	Append(ctx context.Context, scopes []api.Scope) (touch.Position, error)
	Read(ctx context.Context, after touch.Position, wait time.Duration) (touch.Page, error)
}

// Config is what a Feed works with. With a nil Log, touches stay in this process.
type Config struct {
	Log     Log
	Table   *touch.Table
	Group   *task.Group
	Clock   *clock.Clock
	MaxLag  time.Duration
	Timeout time.Duration // of an Append
	Logger  *slog.Logger

	Checker Checker       // nil unless Log has one
	Reads   func() uint64 // with a Checker, returns a number that changes when the store is read
}

// Feed is safe for concurrent use.
type Feed struct {
	Config
	Cost Cost

	caughtUpAt  atomic.Int64 // when the latest read that reached the log's head began
	lagging     atomic.Bool  // caughtUpAt is old enough that readers must look at the clock
	errors      atomic.Uint64
	reading     outage.Monitor
	sending     outage.Monitor
	slowReads   timeouts
	slowAppends timeouts
	resetting   atomic.Bool   // a Reset is being sent
	wake        chan struct{} // the outbox has something
	flushing    chan struct{} // a lock, as a channel so that waiting for it is durable in testing/synctest
	flushes     atomic.Uint64 // how many have begun

	checks *sharedCall

	// These are set with a Checker.
	Writers         *writers.Registry
	comparisons     *sharedCall
	numbering       *sharedCall
	comparing       outage.Monitor
	numberingOutage outage.Monitor
	sawUnnumbered   chan struct{}

	comparedIn atomic.Uint64 // the epoch for which a check last had the catalog compared
	passedOver int           // how often in a row numbering has left out a change; only numbering uses it

	applying sync.Mutex // guards progress, and is held while a check is applied to the table
	progress progress

	mu       sync.Mutex  // guards all below
	alarm    *time.Timer // sets lagging
	outbox   outbox
	underway int           // touches whose first attempt has not ended
	drained  chan struct{} // made by Flush, and closed when underway falls to 0
	ackedIn  []uint64      // the epochs in which the log has acknowledged a touch
	unplaced int           // how often touches were acknowledged, but could not be read back
	placed   int           // how many of those times a later read has covered
}

const startWait = 2 * time.Second

// Start returns once the log has been replayed, has failed, or has taken too long.
func Start(c Config) *Feed {
	f := &Feed{Config: c}
	if c.Log == nil {
		return f
	}
	f.caughtUpAt.Store(int64(clock.LongAgo))
	f.lagging.Store(true)
	f.reading = outage.Monitor{
		Logger: c.Logger,
		Start:  "gencache: cannot read the touch log; entries that need it are served for MaxLag at most",
		End:    "gencache: reading the touch log again",
	}
	f.sending = outage.Monitor{
		Logger: c.Logger,
		Start:  "gencache: cannot write to the touch log; touches hold here and will be sent again",
		End:    "gencache: writing to the touch log again",
	}
	f.wake = make(chan struct{}, 1)
	f.flushing = make(chan struct{}, 1)
	f.alarm = time.AfterFunc(c.MaxLag, func() { f.lagging.Store(true) })

	tried := make(chan struct{})
	noteTried := sync.OnceFunc(func() { close(tried) })
	if c.Checker == nil {
		f.checks = f.share(func(ctx context.Context) error { return f.catchUp(ctx, 0) }, noWrites, 1)
		c.Group.Go(func() { f.follow(noteTried) })
	} else {
		f.startChecker()
		c.Group.Go(func() { f.checkWhenIdle(noteTried) })
	}
	c.Group.Go(f.resend)
	select {
	case <-tried:
	case <-time.After(startWait):
	}
	return f
}

func (f *Feed) startChecker() {
	f.comparing = outage.Monitor{
		Logger: f.Logger,
		Start:  "gencache: cannot compare the database's catalog; tracked values are not served",
		End:    "gencache: comparing the database's catalog again",
	}
	f.numberingOutage = outage.Monitor{
		Logger: f.Logger,
		Start:  "gencache: cannot number the database's changes; its outbox grows, and fewer values are shared",
		End:    "gencache: numbering the database's changes again",
	}
	f.Writers = f.Checker.Writers()
	f.sawUnnumbered = make(chan struct{}, 1)
	f.checks = f.share(f.check, f.Writers.Writes, f.Checker.MaxChecks())
	f.comparisons = f.share(f.compareAndCheck, f.Writers.SchemaChanges, 1)
	f.numbering = f.share(f.number, noWrites, 1)
	f.Group.Go(f.numberSoon)
}

// noWrites is the count of own writes for a call that they do not concern.
func noWrites() uint64 { return 0 }

// notify wakes the goroutine that waits on c, which has room for one element.
func notify(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Lagging is false while CaughtUpAt is surely less than MaxLag ago. That spares a hit a look at the clock.
func (f *Feed) Lagging() bool { return f.lagging.Load() }

// CaughtUpAt returns a time before which every touch in the log has been applied to the table.
func (f *Feed) CaughtUpAt() clock.Time { return clock.Time(f.caughtUpAt.Load()) }

// Stats returns how old a touch that has not been read can be, how many calls failed, and how many touches wait to
// be sent again.
func (f *Feed) Stats() (lag time.Duration, failures uint64, unsent int) {
	if f.Log == nil {
		return 0, 0, 0
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return time.Duration(f.Clock.Now() - max(f.CaughtUpAt(), 0)), f.errors.Load(), f.outbox.len()
}

// report notes the outcome of a call to the log. One that Close has interrupted fails with whatever error its driver
// chooses, which says nothing about the log.
func (f *Feed) report(m *outage.Monitor, err error) {
	if err != nil {
		if f.Group.Context().Err() != nil {
			return
		}
		f.errors.Add(1)
	}
	m.Report(err)
}

func (f *Feed) retryAfter() time.Duration {
	return max(min(f.MaxLag/8, 200*time.Millisecond), time.Millisecond)
}

// timeouts counts the calls in a row that failed slowly. After a few, requests stop waiting for the log, and only the
// feed's own goroutines go on trying.
type timeouts struct{ inARow atomic.Int32 }

const maxTimeouts = 3

var errSilent = errors.New("it has stopped answering")

func (t *timeouts) note(err error, began time.Time, timeout time.Duration) {
	if err != nil && outage.Slow(began, timeout) {
		t.inARow.Add(1)
	} else {
		t.inARow.Store(0)
	}
}

func (t *timeouts) silent() bool { return t.inARow.Load() >= maxTimeouts }
