package feed

import "time"

// A reader that arrives during a check needs the next one. With one check at a time it waits for up to two round trips,
// where its own query would have taken one. So checks of a distant database overlap, at even intervals. Those of a
// database nearby do not, because the wait is short there, and more readers then share each check.

// nearby is the time of a round trip up to which calls do not overlap.
const nearby = 300 * time.Microsecond

// takeNext begins the call that callers are waiting for. It returns nil if there is none, or if it is not due yet.
func (s *sharedCall) takeNext() *call {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.next
	if c == nil || !s.isDue() {
		return nil
	}
	c.start = start{order: Order(callsBegun.Add(1)), time: s.feed.Clock.Now(), writes: s.writes()}
	s.attempted.Store(c.writes)
	s.running = append(s.running, c)
	s.next = nil
	return c
}

// isDue reports whether the next call may begin now. If not, it is tried again when a running call ends, or when its
// interval has passed. s.mu is held.
func (s *sharedCall) isDue() bool {
	if len(s.running) == 0 {
		return true
	}
	if s.quickest <= nearby {
		return false
	}
	latest := s.running[len(s.running)-1]
	wait := s.quickest/time.Duration(s.limit) - time.Duration(s.feed.Clock.Now()-latest.time)
	if wait > 0 {
		s.interval.Reset(wait)
	}
	return wait <= 0
}
