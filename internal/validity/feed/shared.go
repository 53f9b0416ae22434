package feed

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gencache/gencache/internal/clock"
	"github.com/gencache/gencache/internal/task"
)

// callsBegun counts the shared calls of all stores. It puts them in order with the reads that need them, which a clock
// cannot do when it shows one time for both.
var callsBegun atomic.Uint64

// An Order is a moment, as the shared calls of this process count it.
type Order uint64

// Now returns the present. A call that has not begun yet comes after it.
func Now() Order { return Order(callsBegun.Load()) }

// A Need says which calls are recent enough for a reader. The zero Need is met by any that has succeeded.
type Need struct {
	After Order      // the call began after this
	Since clock.Time // and not before this

	writes uint64 // and after so many of this process's own writes
}

// start is what stood when a call began.
type start struct {
	order  Order
	time   clock.Time
	writes uint64
}

func (s *start) meets(n Need) bool {
	return s.order > n.After && s.time >= n.Since && s.writes >= n.writes
}

type call struct {
	start               // set when it begins, under the lock
	done  chan struct{} // closed once err is written
	err   error
}

// A sharedCall makes one kind of call to the log for all the callers that are waiting. Those that arrive while a call is
// running share the next, so a thousand concurrent callers cost a few.
type sharedCall struct {
	feed   *Feed
	run    func(context.Context) error
	writes func() uint64 // counts this process's own writes, of the kind that this call brings
	limit  int           // how many calls may run at once

	succeeded atomic.Pointer[call] // of those that did, the one that began last
	attempted atomic.Uint64        // the count of writes when the latest call began
	slow      atomic.Int32         // how many in a row kept their callers waiting for too long
	wanted    atomic.Bool          // a call is running, or is about to
	wake      chan struct{}
	interval  *time.Timer // wakes a goroutine when an overlapping call is due

	mu       sync.Mutex // guards the fields below
	running  []*call    // in the order in which they began
	next     *call
	quickest time.Duration // the least that a successful call has taken, or 0
}

// share returns a shared call, and starts the goroutines that make it.
func (f *Feed) share(run func(context.Context) error, writes func() uint64, limit int) *sharedCall {
	s := &sharedCall{feed: f, run: run, writes: writes, limit: limit, wake: make(chan struct{}, 1)}
	s.interval = time.AfterFunc(time.Hour, func() { notify(s.wake) })
	s.interval.Stop()
	for range limit {
		f.Group.Go(s.serve)
	}
	return s
}

// serve makes calls until the store closes.
func (s *sharedCall) serve() {
	group := s.feed.Group
	for {
		select {
		case <-s.wake:
		case <-group.Context().Done():
			return
		}
		s.makeNext()
		// Readers have stopped waiting, so somebody else has to find out when the log is quick again.
		for s.silent() && group.Sleep(s.feed.retryAfter()) {
			s.join(Need{After: Now()})
			s.makeNext()
		}
	}
}

func (s *sharedCall) makeNext() {
	f := s.feed
	c := s.takeNext()
	if c == nil {
		return
	}
	c.err = s.run(f.Group.Context())
	took := time.Duration(f.Clock.Now() - c.time)
	if took >= f.Timeout || c.err != nil && took >= f.Timeout/4 {
		s.slow.Add(1)
	} else {
		s.slow.Store(0)
	}
	s.end(c, took)
	close(c.done)
}

// end records the outcome of a call, and lets the next one begin.
func (s *sharedCall) end(c *call, took time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.err == nil {
		s.quickest = min(cmp.Or(s.quickest, took), took)
		if !s.hasMet(Need{After: c.order}) {
			s.succeeded.Store(c)
		}
	}
	s.running = slices.DeleteFunc(s.running, func(other *call) bool { return other == c })
	s.wanted.Store(s.next != nil || len(s.running) > 0)
	if s.next != nil && s.isDue() {
		notify(s.wake)
	}
}

// hasMet reports whether a call that meets n has succeeded.
func (s *sharedCall) hasMet(n Need) bool {
	last := s.succeeded.Load()
	return last != nil && last.meets(n)
}

func (s *sharedCall) silent() bool { return s.slow.Load() >= maxTimeouts }

// join returns a call that meets n. It also reports whether the log is taking too long over a running one.
func (s *sharedCall) join(n Need) (c *call, overdue bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	overdue = len(s.running) > 0 && time.Duration(s.feed.Clock.Now()-s.running[0].time) >= s.feed.Timeout
	for _, running := range s.running {
		if running.meets(n) {
			return running, overdue
		}
	}
	if s.next == nil {
		s.next = &call{done: make(chan struct{})}
		s.wanted.Store(true)
		if s.isDue() {
			notify(s.wake)
		}
	}
	return s.next, overdue
}

// runAhead starts a call that nobody waits for, unless one has begun since the given time.
func (s *sharedCall) runAhead(since clock.Time) {
	if !s.hasMet(Need{Since: since}) && !s.wanted.Load() {
		s.join(Need{Since: since})
	}
}

var errSlow = errors.New("it is taking too long")

// await returns nil once a call that meets n, and that began after this process's last write, has succeeded. A miss is
// an answer too, so it waits for Timeout at most and for half of the caller's time, and not at all for a slow log.
func (s *sharedCall) await(ctx context.Context, n Need) (waited time.Duration, err error) {
	n.writes = s.writes()
	if s.hasMet(n) {
		return 0, nil
	}
	if s.silent() {
		return 0, errSilent
	}
	c, overdue := s.join(n)
	if overdue {
		return 0, errSlow
	}
	began := time.Now()
	patience := s.feed.Timeout
	if deadline, ok := ctx.Deadline(); ok {
		patience = min(patience, deadline.Sub(began)/2)
	}
	timer := time.NewTimer(patience)
	defer timer.Stop()
	err = s.wait(ctx, c, timer.C)
	return time.Since(began), err
}

// awaitNew waits for a call that has not begun, for as long as that takes.
func (s *sharedCall) awaitNew(ctx context.Context) error {
	c, _ := s.join(Need{After: Now()})
	return s.wait(ctx, c, nil)
}

func (s *sharedCall) wait(ctx context.Context, c *call, timeout <-chan time.Time) error {
	select {
	case <-c.done:
		return c.err
	case <-timeout:
		return errSlow
	case <-ctx.Done():
		return ctx.Err()
	case <-s.feed.Group.Context().Done():
		return task.ErrClosed
	}
}
