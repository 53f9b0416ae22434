package feed

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/gencache/gencache/internal/task"
	"github.com/gencache/gencache/internal/validity/touch"
)

const (
	maxOutboxBytes = 2 << 20
	outboxOverhead = 96 // per scope, here and in the table
)

// outbox holds the touches that the log has yet to take, once per scope.
type outbox struct {
	scopes   map[string]struct{}
	bytes    int
	inFlight int // taken out by a flush that has not ended
}

func (o *outbox) len() int { return len(o.scopes) + o.inFlight }

func (o *outbox) has(scope string) bool {
	_, ok := o.scopes[scope]
	return ok
}

func (o *outbox) add(scope string) {
	if o.scopes == nil {
		o.scopes = map[string]struct{}{}
	}
	o.scopes[scope] = struct{}{}
	o.bytes += len(scope) + outboxOverhead
}

func (o *outbox) take() []string {
	scopes := slices.Collect(maps.Keys(o.scopes))
	o.scopes, o.bytes = nil, 0
	return scopes
}

// queue puts pending scopes in the outbox. When that overflows, one touch of everything replaces them all.
func (f *Feed) queue(scopes []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, scope := range scopes {
		if f.outbox.has(scope) || f.outbox.has(touch.Everything) {
			f.Table.Settle(scope) // the copy in the outbox stays pending for both
			continue
		}
		f.outbox.add(scope)
		if f.outbox.bytes > maxOutboxBytes {
			f.Table.PendEverything()
			f.Table.Settle(f.outbox.take()...)
			f.outbox.add(touch.Everything)
		}
	}
	notify(f.wake)
}

// queueReset outdates all that needs the log, here at once and in other processes soon.
func (f *Feed) queueReset() {
	f.Table.Touch([]string{touch.Reset})
	f.queue([]string{touch.Reset})
}

func (f *Feed) hasUnsent() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.outbox.len() > 0
}

// resend empties the outbox until the store closes.
func (f *Feed) resend() {
	ctx := f.Group.Context()
	for {
		select {
		case <-f.wake:
		case <-ctx.Done():
		}
		if !f.Group.Sleep(f.retryAfter()) {
			return
		}
		f.flush(ctx) // a failure refills the outbox, which wakes this loop
	}
}

// flush returns once all that is in the outbox has been tried again.
func (f *Feed) flush(ctx context.Context) {
	before := f.flushes.Load()
	f.flushing <- struct{}{}
	defer func() { <-f.flushing }()
	// One that began meanwhile has done that. Callers that took turns at a silent log would queue without end.
	if !f.flushes.CompareAndSwap(before, before+1) {
		return
	}
	f.mu.Lock()
	scopes := f.outbox.take()
	f.outbox.inFlight = len(scopes)
	f.mu.Unlock()
	_, _ = f.send(ctx, scopes)
	f.mu.Lock()
	f.outbox.inFlight = 0
	f.mu.Unlock()
}

// Flush waits for the touches that are on their way, and makes one more try at those that have failed. It returns
// early if ctx ends. It is called once, as the store closes.
func (f *Feed) Flush(ctx context.Context) {
	if f.Log == nil {
		return
	}
	drained := make(chan struct{})
	f.addUnderway(1)
	f.mu.Lock()
	f.drained = drained
	f.mu.Unlock()
	f.addUnderway(-1)
	_, _ = task.Await(ctx, f.Group, func() (struct{}, error) {
		<-drained
		f.flush(ctx)
		return struct{}{}, nil
	})
}

// Unsent returns an error if any touch has not reached the log.
func (f *Feed) Unsent() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch n := f.outbox.len() + f.underway; {
	case f.outbox.has(touch.Everything):
		return errors.New("gencache: more touches than can be kept never reached the log; other processes may serve old values")
	case n > 0:
		return fmt.Errorf("gencache: %d unsent touches never reached the log; other processes may serve old values", n)
	}
	return nil
}
