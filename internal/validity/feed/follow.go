package feed

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/gencache/gencache/internal/clock"
	"github.com/gencache/gencache/internal/task"
	"github.com/gencache/gencache/internal/validity/touch"
)

// follow reads the log until the store closes.
func (f *Feed) follow(tried func()) {
	defer f.alarm.Stop()
	var wait time.Duration
	for {
		before := f.Table.Head()
		err := f.catchUp(f.Group.Context(), wait)
		tried()
		// Two waits pass between the start of one read and the end of the next, well before the alarm.
		wait = f.MaxLag / 8
		switch {
		case err != nil:
			wait = 0
			if !f.Group.Sleep(f.retryAfter()) {
				return
			}
		case f.Table.Head() == before:
			f.Group.Sleep(time.Millisecond) // a Log that does not wait must not be read in a spin
		}
	}
}

// A round is one read of the log: what stood when it began, and the head that it was told.
type round struct {
	began    clock.Time
	unplaced int
	ackedIn  []uint64
	head     touch.Position
}

func (f *Feed) beginRound() round {
	f.mu.Lock()
	defer f.mu.Unlock()
	return round{began: f.Clock.Now(), unplaced: f.unplaced, ackedIn: slices.Clone(f.ackedIn)}
}

func (f *Feed) readTimeout() time.Duration { return max(f.Timeout, f.MaxLag/4) }

// catchUp reads to where the head of the log was when it began, at least. On a busy log the head itself may
// always be a page ahead.
func (f *Feed) catchUp(ctx context.Context, wait time.Duration) error {
	if wait == 0 { // a read that waits for touches is no check
		defer f.Cost.countCheck(time.Now())
	}
	var goal round
	for ; ; wait = 0 {
		r, at, err := f.read(ctx, wait)
		f.report(&f.reading, err)
		if err != nil {
			return err
		}
		if r.head.Epoch != goal.head.Epoch || reached(at, r.head) {
			goal = r
		}
		if reached(at, goal.head) {
			f.caughtUp(goal)
			f.resetIfLost(ctx, goal)
			return nil
		}
	}
}

func (f *Feed) read(ctx context.Context, wait time.Duration) (r round, at touch.Position, err error) {
	r = f.beginRound()
	asked := f.Table.Now().Position
	began := time.Now()
	timeout := f.readTimeout()
	page, err := task.Call(ctx, f.Group, min(timeout, math.MaxInt64-wait)+wait, func(ctx context.Context) (touch.Page, error) {
		return f.Log.Read(ctx, asked, wait)
	})
	f.slowReads.note(err, began, timeout)
	if err != nil {
		return r, at, err
	}
	stuck := len(page.Scopes) == 0 && page.From.Seq < page.Head.Seq
	if stuck || page.From.Epoch == 0 || page.From.Epoch != page.Head.Epoch {
		return r, at, fmt.Errorf("the Log returned an impossible page: %d scopes from %v, head %v",
			len(page.Scopes), page.From, page.Head)
	}
	r.head = page.Head
	return r, f.Table.Apply(asked, page), nil
}

func reached(at, goal touch.Position) bool { return at.Epoch == goal.Epoch && at.Seq >= goal.Seq }

// caughtUp notes that the table has reached the head that r was told.
func (f *Feed) caughtUp(r round) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for ; f.placed < r.unplaced; f.placed++ {
		f.Table.Settle(touch.Everything)
	}
	if r.began < f.CaughtUpAt() {
		return
	}
	f.caughtUpAt.Store(int64(r.began))
	// The alarm comes half of MaxLag early, so that a late timer does no harm.
	if left := time.Duration(r.began.Add(f.MaxLag/2) - f.Clock.Now()); left > 0 {
		f.lagging.Store(false)
		f.alarm.Reset(left)
	}
}

// resetIfLost sends a Reset if r has shown that an epoch with acknowledged touches is over. Others may have moved to
// the new one first, and loaded values that those touches should have outdated.
func (f *Feed) resetIfLost(ctx context.Context, r round) {
	// Reading the Reset back may find yet another epoch. That is left to the next read, or it might never end.
	if f.resetting.Swap(true) {
		return
	}
	defer f.resetting.Store(false)
	if f.hasLostEpoch(r) {
		_, _ = f.Touch(context.WithoutCancel(ctx), []string{touch.Reset}) // a failure leaves it in the outbox
	}
}

// hasLostEpoch drops from ackedIn the epochs that r has shown to be over, and reports whether there were any.
func (f *Feed) hasLostEpoch(r round) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	before := len(f.ackedIn)
	f.ackedIn = slices.DeleteFunc(f.ackedIn, func(e uint64) bool { return e != r.head.Epoch && slices.Contains(r.ackedIn, e) })
	return len(f.ackedIn) < before
}
