package remote

import (
	"context"
	"slices"
	"time"

	"github.com/gencache/gencache/internal/task"
)

// Set stores items, and then releases the leases that holder has on the keys in release. Either list may be empty.
func (l *Link) Set(ctx context.Context, items []Item, release []string, holder string) error {
	stored := items
	asOf := l.undeleted.failures()
	var calls []func(context.Context) error
	for len(items)+len(release) > 0 {
		batch := firstBatch(items)
		var keys []string
		if items = items[len(batch):]; len(items) == 0 { // a waiter that finds a lease released must find the value
			keys = release[:min(len(release), maxKeys)]
			release = release[len(keys):]
		}
		calls = append(calls, func(ctx context.Context) error {
			if len(keys) == 0 {
				return l.server.SetMulti(ctx, batch)
			}
			return l.server.(Leaser).ReleaseMulti(ctx, batch, keys, holder)
		})
	}
	err := l.writeAll(ctx, calls)
	if err == nil {
		l.undeleted.forget(asOf, len(stored), func(i int) string { return stored[i].Key })
	}
	return err
}

// firstBatch returns as many of items as go into one call.
func firstBatch(items []Item) []Item {
	var bytes int
	for i, item := range items {
		if bytes += len(item.Value); i == maxKeys || i > 0 && bytes > maxBytes {
			return items[:i]
		}
	}
	return items
}

// Delete removes keys.
func (l *Link) Delete(ctx context.Context, keys []string) error {
	var calls []func(context.Context) error
	for batch := range slices.Chunk(keys, maxKeys) {
		calls = append(calls, func(ctx context.Context) error { return l.server.DeleteMulti(ctx, batch) })
	}
	return l.writeAll(ctx, calls)
}

// writeAll makes calls in order, up to the first that fails. They go on if the caller leaves.
func (l *Link) writeAll(ctx context.Context, calls []func(context.Context) error) error {
	ctx, cancel := impatient(ctx)
	defer cancel()
	if len(calls) == 1 {
		return l.write(ctx, calls[0])
	}
	_, err := task.Await(ctx, l.group, func() (struct{}, error) {
		for _, call := range calls {
			if err := l.write(context.WithoutCancel(ctx), call); err != nil {
				return struct{}{}, err
			}
		}
		return struct{}{}, nil
	})
	return err
}

func (l *Link) write(ctx context.Context, call func(context.Context) error) error {
	if !l.Writable() {
		return ErrDown
	}
	began := time.Now()
	_, err := task.Try(ctx, l.group, l.timeout, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, call(ctx)
	}, func(err error) error {
		if slow := l.note(&l.writes, began, err); slow {
			l.reads.trip() // or the next read would pay the timeout again
		}
		return err
	})
	return err
}
