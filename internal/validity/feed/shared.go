package feed

import (
	"context"
	"errors"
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

// A sharedCall makes one kind of call to the log, one at a time, for all the callers that are waiting. Those that arrive
// while a call is running share the next, so a thousand concurrent callers cost two.
type sharedCall struct {
	feed   *Feed
	run    func(context.Context) error
	writes func() uint64 // counts this process's own writes, of the kind that this call brings

	succeeded atomic.Pointer[call] // the latest that did
	attempted atomic.Uint64        // the count of writes when the latest call began
	slow      atomic.Int32         // how many in a row kept their callers waiting for too long
	wanted    atomic.Bool          // a call is running, or is about to
	wake      chan struct{}

	mu      sync.Mutex // guards the fields below
	running *call
	next    *call
}

func (f *Feed) share(run func(context.Context) error, writes func() uint64) *sharedCall {
	return &sharedCall{feed: f, run: run, writes: writes, wake: make(chan struct{}, 1)}
}

// serve makes the calls until the store closes.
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
	s.mu.Lock()
	c := s.next
	if c == nil {
		s.mu.Unlock()
		return
	}
	c.start = start{order: Order(callsBegun.Add(1)), time: f.Clock.Now(), writes: s.writes()}
	s.running = c
	s.next = nil
	s.mu.Unlock()
	s.attempted.Store(c.writes)

	c.err = s.run(f.Group.Context())
	if c.err == nil {
		s.succeeded.Store(c)
	}
	if took := time.Duration(f.Clock.Now() - c.time); took >= f.Timeout || c.err != nil && took >= f.Timeout/4 {
		s.slow.Add(1)
	} else {
		s.slow.Store(0)
	}

	s.mu.Lock()
	s.running = nil
	s.wanted.Store(s.next != nil)
	s.mu.Unlock()
	close(c.done)
}

func (s *sharedCall) silent() bool { return s.slow.Load() >= maxTimeouts }

// join returns a call that meets n. It also reports whether the log is taking too long over the running one.
func (s *sharedCall) join(n Need) (c *call, overdue bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running != nil {
		overdue = time.Duration(s.feed.Clock.Now()-s.running.time) >= s.feed.Timeout
		if s.running.meets(n) {
			return s.running, overdue
		}
	}
	if s.next == nil {
		s.next = &call{done: make(chan struct{})}
		s.wanted.Store(true)
		notify(s.wake)
	}
	return s.next, overdue
}

// runAhead starts a call that nobody waits for, unless one has begun since the given time.
func (s *sharedCall) runAhead(since clock.Time) {
	if last := s.succeeded.Load(); (last == nil || last.time < since) && !s.wanted.Load() {
		s.join(Need{Since: since})
	}
}

var errSlow = errors.New("it is taking too long")

// await returns nil once a call that meets n, and that began after this process's last write, has succeeded. A miss is
// an answer too, so it waits for Timeout at most and for half of the caller's time, and not at all for a slow log.
func (s *sharedCall) await(ctx context.Context, n Need) (waited time.Duration, err error) {
	n.writes = s.writes()
	if last := s.succeeded.Load(); last != nil && last.meets(n) {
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
