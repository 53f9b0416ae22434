package feed

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gencache/gencache/internal/touch"
	"github.com/gencache/gencache/internal/work"
)

const (
	maxAppend = 1000

	// After this many timeouts in a row, only the resender waits for the log.
	maxTimeouts = 3

	maxOutboxBytes = 2 << 20
	outboxOverhead = 96 // per scope, here and in the table
)

var errSilent = errors.New("it has stopped answering")

// Touch applies scopes here, and then appends them to the log. It hears them back if it can, so that nothing stored
// afterwards is outdated by their echo, and returns their positions, unless the table may not have reached their
// epoch. After an error they are sent again later.
func (f *Feed) Touch(ctx context.Context, scopes []string) ([]touch.Position, error) {
	last := f.Table.Touch(scopes)
	if f.Log == nil || len(scopes) == 0 {
		return appendPositions(nil, last, len(scopes)), nil
	}
	positions, err := work.Await(ctx, f.Group, func() ([]touch.Position, error) {
		if f.timeouts.Load() >= maxTimeouts {
			f.owe(scopes)
			return nil, errSilent
		}
		return f.send(ctx, scopes)
	})
	if err != nil {
		return nil, fmt.Errorf("gencache: the change holds in this process, and will be sent to the log again: %w", err)
	}
	return positions, nil
}

func appendPositions(to []touch.Position, last touch.Position, n int) []touch.Position {
	for i := n - 1; i >= 0; i-- {
		to = append(to, touch.Position{Epoch: last.Epoch, Seq: last.Seq - uint64(i)})
	}
	return to
}

// send appends scopes, which are unheard in the table. Those that it cannot append go to the outbox.
func (f *Feed) send(ctx context.Context, scopes []string) (positions []touch.Position, err error) {
	placed := true
	for len(scopes) > 0 {
		batch := scopes[:min(len(scopes), maxAppend)]
		last, err := f.append(ctx, batch)
		if err != nil {
			f.owe(scopes)
			return nil, err
		}
		placed = f.hearBack(ctx, batch, last) && placed
		positions, scopes = appendPositions(positions, last, len(batch)), scopes[len(batch):]
	}
	if !placed {
		return nil, nil
	}
	return positions, nil
}

func (f *Feed) append(ctx context.Context, scopes []string) (touch.Position, error) {
	began := time.Now()
	last, err := work.Call(ctx, f.Group, f.Timeout, func(ctx context.Context) (touch.Position, error) {
		return f.Log.Append(ctx, scopes)
	})
	f.report(&f.sending, err)
	if err != nil && work.Slow(began, f.Timeout) {
		f.timeouts.Add(1)
	} else {
		f.timeouts.Store(0)
	}
	if err == nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		if !slices.Contains(f.ackedIn, last.Epoch) {
			f.ackedIn = append(f.ackedIn, last.Epoch)
		}
	}
	return last, err
}

// hearBack brings the table up to the appended scopes if it can. It reports whether the table is in their epoch, or
// past it.
func (f *Feed) hearBack(ctx context.Context, scopes []string, last touch.Position) bool {
	defer f.Table.Heard(scopes...)
	// If nobody else has touched anything in between, there is nothing to read.
	from := touch.Position{Epoch: last.Epoch, Seq: last.Seq - uint64(len(scopes))}
	if reached(f.Table.Hear(from, touch.Page{From: from, Scopes: scopes}), last) {
		return true
	}
	if !f.reading.Active() && f.catchUp(ctx, 0) == nil {
		return true
	}
	// The table cannot tell which remote values these touches outdate until it has read on.
	f.mu.Lock()
	defer f.mu.Unlock()
	f.doubts++
	f.Table.Doubt()
	return f.Table.Now().Position.Epoch == last.Epoch
}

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

func (f *Feed) owe(scopes []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, scope := range scopes {
		if f.outbox.has(scope) || f.outbox.has(touch.Everything) {
			f.Table.Heard(scope) // the copy in the outbox stays unheard for both
			continue
		}
		f.outbox.add(scope)
		if f.outbox.bytes > maxOutboxBytes {
			f.Table.Doubt()
			f.Table.Heard(f.outbox.take()...)
			f.outbox.add(touch.Everything)
		}
	}
	select {
	case f.wake <- struct{}{}:
	default:
	}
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

// Flush makes one more try at the unsent touches, for as long as ctx lasts.
func (f *Feed) Flush(ctx context.Context) {
	if f.Log != nil {
		_, _ = work.Await(ctx, f.Group, func() (struct{}, error) {
			f.flush(ctx)
			return struct{}{}, nil
		})
	}
}

// Unsent returns an error if any touch has not reached the log.
func (f *Feed) Unsent() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch n := f.outbox.len(); {
	case f.outbox.has(touch.Everything):
		return errors.New("gencache: more touches than can be kept never reached the log; other processes may serve old values")
	case n > 0:
		return fmt.Errorf("gencache: %d unsent touches never reached the log; other processes may serve old values", n)
	}
	return nil
}
