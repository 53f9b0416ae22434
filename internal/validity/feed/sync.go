package feed

import (
	"context"
	"fmt"
)

// syncCall is one read of the log, shared by the callers of Sync that arrived before it began.
type syncCall struct {
	done chan struct{}
	err  error // written before done is closed
}

// Sync returns once every touch that the log acknowledged before the call has been applied.
func (f *Feed) Sync(ctx context.Context) error {
	if f.Log == nil {
		return nil
	}
	call := f.joinNextSync()
	var err error
	select {
	case <-call.done:
		err = call.err
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return fmt.Errorf("gencache: reading the touch log: %w", err)
	}
	return nil
}

// joinNextSync returns a read that has not begun. One that is under way may have missed the caller's own write.
func (f *Feed) joinNextSync() *syncCall {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.slowReads.silent() {
		failed := &syncCall{done: make(chan struct{}), err: errSilent}
		close(failed.done)
		return failed
	}
	if f.nextSync == nil {
		f.nextSync = &syncCall{done: make(chan struct{})}
	}
	if !f.syncing {
		f.syncing = true
		f.Group.Go(f.runSyncs)
	}
	return f.nextSync
}

// runSyncs makes one read after another, for as long as callers are waiting.
func (f *Feed) runSyncs() {
	ctx := f.Group.Context()
	for {
		f.mu.Lock()
		call, unsent := f.nextSync, f.outbox.len() > 0
		f.nextSync, f.syncing = nil, call != nil
		f.mu.Unlock()
		if call == nil {
			return
		}
		if unsent && !f.slowAppends.silent() {
			f.flush(ctx) // unsent touches hold here already, and this is only a good moment to send them
		}
		call.err = f.catchUp(ctx, 0)
		close(call.done)
	}
}
