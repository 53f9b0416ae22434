package journal

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"sync"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/sqlrun"
	"github.com/gencache/gencache/internal/validity/touch"
)

// An appendQueue lets concurrent calls of Append share one write. The log takes one write at a time anyway, and each
// caller would otherwise hold a connection while it waited.
type appendQueue struct {
	turn sqlrun.Mutex // held by the caller that writes for all

	mu      sync.Mutex
	waiting []*appendCall
}

type appendCall struct {
	scopes []string
	done   chan struct{}

	// These are set before done is closed.
	last touch.Position
	err  error
}

// A shared write takes further calls up to these limits, so that it fits in one statement and in one batch.
const (
	maxSharedScopes = 1000
	maxSharedBytes  = MaxBatchBytes / 4
)

// Append gives the scopes consecutive positions, and returns the last.
func (j *Journal) Append(ctx context.Context, scopes []string) (touch.Position, error) {
	call := &appendCall{scopes: scopes, done: make(chan struct{})}
	j.appends.add(call)
	for {
		select {
		case <-call.done:
			return call.last, call.err
		case <-ctx.Done():
			j.appends.remove(call)
			return touch.Position{}, fmt.Errorf("sqllog: %w", ctx.Err())
		case j.appends.turn <- struct{}{}:
			j.takeTurn(ctx, call)
		}
	}
}

// takeTurn writes the calls that have waited longest, unless own was written meanwhile.
func (j *Journal) takeTurn(ctx context.Context, own *appendCall) {
	defer j.appends.turn.Unlock()
	calls := j.appends.first(own)
	if len(calls) == 0 {
		return
	}
	var scopes []string
	for _, call := range calls {
		scopes = append(scopes, call.scopes...)
	}
	last, err := j.write(ctx, scopes)
	if err != nil && ctx.Err() != nil {
		return // the others have contexts of their own, and one of them tries again
	}
	j.appends.remove(calls...)
	for _, call := range slices.Backward(calls) {
		if call.err = err; err == nil {
			call.last = last
			last.Seq -= uint64(len(call.scopes))
		}
		close(call.done)
	}
}

func (j *Journal) write(ctx context.Context, scopes []string) (touch.Position, error) {
	if err := j.Verify(ctx); err != nil {
		return touch.Position{}, err
	}
	last, err := j.storage.Append(ctx, scopes)
	if err != nil {
		return touch.Position{}, j.failed(err)
	}
	// A store that was at the head moves past its own touches without reading them.
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.delivered.Epoch == last.Epoch && j.delivered.Seq+uint64(len(scopes)) >= last.Seq {
		j.delivered.Seq = max(j.delivered.Seq, last.Seq)
		if slices.Contains(scopes, catalog.SchemaScope) {
			j.catalogs.Forget()
		}
	}
	return last, nil
}

func (q *appendQueue) add(call *appendCall) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting, call)
}

func (q *appendQueue) remove(calls ...*appendCall) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = slices.DeleteFunc(q.waiting, func(call *appendCall) bool { return slices.Contains(calls, call) })
}

// first returns the calls for one write, or none if own is no longer waiting.
func (q *appendQueue) first(own *appendCall) (calls []*appendCall) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !slices.Contains(q.waiting, own) {
		return nil
	}
	var scopes, bytes int
	for _, call := range q.waiting {
		scopes += len(call.scopes)
		for _, scope := range call.scopes {
			bytes += len(scope)
		}
		if len(calls) > 0 && (scopes > maxSharedScopes || bytes > maxSharedBytes) {
			break
		}
		calls = append(calls, call)
	}
	return calls
}

// Enqueue touches scopes when the transaction in which exec runs commits.
func (j *Journal) Enqueue(ctx context.Context, exec func(context.Context, string, ...any) (sql.Result, error), scopes []string) error {
	c := j.catalogs.Last()
	if j.dialect.Traits().LogHasOwnSchema && (c == nil || !c.Complete) {
		var err error
		if c, err = j.catalogs.ReadPatiently(ctx, nil); err != nil {
			return j.failed(err)
		}
	}
	// A hundred of the longest scopes fit in a packet of 16 MiB.
	for some := range slices.Chunk(scopes, 100) {
		statement, args := j.dialect.Enqueue(c, some)
		if _, err := exec(ctx, statement, args...); err != nil {
			return j.failed(err)
		}
	}
	return nil
}
