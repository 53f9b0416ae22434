package feed

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gencache/gencache/internal/api"
	"github.com/gencache/gencache/internal/task"
	"github.com/gencache/gencache/internal/validity/touch"
)

// The most that goes into one call of Append. A Log takes no more scopes, and more bytes would hold up its server, or
// not arrive within the timeout however often they were sent.
const (
	maxAppend      = 1000
	maxAppendBytes = 1 << 20
)

// Touch applies scopes here, and then appends them to the log. It reads them back if it can, so that nothing stored
// afterwards is outdated by their echo. It returns their positions, unless the table may not have reached their
// epoch. After an error they are sent again later. Touch keeps the slice.
func (f *Feed) Touch(ctx context.Context, scopes []string) ([]touch.Position, error) {
	if f.Log == nil || len(scopes) == 0 {
		return f.Table.Touch(scopes), nil
	}
	for i, scope := range scopes {
		scopes[i] = strings.Clone(scope) // sending may outlive the call, and the caller may reuse its buffer
	}
	if f.mustDeferWrites() {
		f.Table.Touch(scopes)
		f.queue(scopes)
		return nil, nil
	}
	f.addUnderway(len(scopes))
	f.Table.Touch(scopes)
	positions, err := task.Await(ctx, f.Group, func() ([]touch.Position, error) {
		defer f.addUnderway(-len(scopes))
		if f.slowAppends.silent() {
			f.queue(scopes)
			return nil, errSilent
		}
		return f.send(ctx, scopes)
	})
	if err != nil {
		return nil, fmt.Errorf("gencache: the change holds in this process, and will be sent to the log again: %w", err)
	}
	return positions, nil
}

func (f *Feed) addUnderway(n int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.underway += n; f.underway == 0 && f.drained != nil {
		close(f.drained)
		f.drained = nil
	}
}

func appendPositions(to []touch.Position, last touch.Position, n int) []touch.Position {
	for i := n - 1; i >= 0; i-- {
		to = append(to, touch.Position{Epoch: last.Epoch, Seq: last.Seq - uint64(i)})
	}
	return to
}

// send appends scopes, which are pending in the table. Those that it cannot append go to the outbox.
func (f *Feed) send(ctx context.Context, scopes []string) (positions []touch.Position, err error) {
	placed := true
	for len(scopes) > 0 {
		batch := firstBatch(scopes)
		last, err := f.append(ctx, batch)
		if err != nil {
			f.queue(scopes)
			return nil, err
		}
		placed = f.readBack(ctx, batch, last) && placed
		positions = appendPositions(positions, last, len(batch))
		scopes = scopes[len(batch):]
	}
	if !placed {
		return nil, nil
	}
	return positions, nil
}

// firstBatch returns as many of scopes as go into one call.
func firstBatch(scopes []string) []string {
	var bytes int
	for i, scope := range scopes {
		if bytes += len(scope); i == maxAppend || i > 0 && bytes > maxAppendBytes {
			return scopes[:i]
		}
	}
	return scopes
}

func (f *Feed) append(ctx context.Context, scopes []string) (last touch.Position, err error) {
	err = f.withoutTransactions(ctx, func() error {
		began := time.Now()
		last, err = task.Call(ctx, f.Group, f.Timeout, func(ctx context.Context) (touch.Position, error) {
			return f.Log.Append(ctx, api.Scopes(scopes))
		})
		f.slowAppends.note(err, began, f.Timeout)
		return err
	})
	f.report(&f.sending, err)
	if err == nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		if !slices.Contains(f.ackedIn, last.Epoch) {
			f.ackedIn = append(f.ackedIn, last.Epoch)
		}
	}
	return last, err
}

// readTo reports whether it could bring the table up to the scopes that were appended, which end at last.
func (f *Feed) readTo(ctx context.Context, scopes []string, last touch.Position) bool {
	if f.Checker != nil {
		return !f.reading.Failing() && f.checks.awaitNew(context.WithoutCancel(ctx)) == nil
	}
	// If nobody else has touched anything in between, there is nothing to read.
	from := touch.Position{Epoch: last.Epoch, Seq: last.Seq - uint64(len(scopes))}
	if reached(f.Table.Apply(from, touch.Page{From: from, Scopes: api.Scopes(scopes)}), last) {
		return true
	}
	return !f.reading.Failing() && f.catchUp(ctx, 0) == nil
}

// readBack brings the table up to the appended scopes if it can. It reports whether the table is in their epoch, or
// past it.
func (f *Feed) readBack(ctx context.Context, scopes []string, last touch.Position) bool {
	defer f.Table.Settle(scopes...)
	if f.readTo(ctx, scopes, last) {
		return true
	}
	// The table cannot tell which remote values these touches outdate until it has read on.
	f.mu.Lock()
	defer f.mu.Unlock()
	f.unplaced++
	f.Table.PendEverything()
	return f.Table.Now().Position.Epoch == last.Epoch
}
