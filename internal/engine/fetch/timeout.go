package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/gencache/gencache/internal/engine"
	"github.com/gencache/gencache/internal/task"
)

// runDetached runs the batch on another goroutine, and waits for it. If the caller leaves first, the batch goes on with
// its items, and the caller gets other ones: failures, or the cached values of hits that were being verified.
func (f *operation[V]) runDetached() error {
	ctx := f.batch.Context()
	answered := f.batch.TakeAnswered()
	_ = f.Answered(answered)
	fallbacks := map[int]*engine.Item[V]{}
	for i, it := range f.items {
		if it.State != engine.Done {
			fallbacks[i] = it.AsHit()
		}
	}

	type result struct {
		panic *task.Panic
		err   error
	}
	f.inBackground = true
	done, left := make(chan result), make(chan struct{})
	f.cache.Store().Tasks().Go(func() {
		var r result
		r.panic = task.Catch(func() { r.err = f.run() })
		select {
		case done <- r:
		case <-left:
			if r.panic != nil {
				_ = f.crashed("a load that nobody waits for", r.panic)
			}
		}
	})
	select {
	case r := <-done:
		if r.panic != nil {
			panic(r.panic.Value)
		}
		return r.err
	case <-ctx.Done():
	}
	close(left)
	for i, hit := range fallbacks {
		f.items[i] = cmp.Or(hit, engine.NewFailedItem[V](&f.items[i].Key, ctx.Err()))
	}
	return nil
}

// loadDetached runs the loader on its own goroutine, for LoadTimeout at most. A panic goes on in this goroutine. Its
// stack cannot, so that is logged.
func (f *operation[V]) loadDetached(ctx context.Context, load *engine.Load, a *answers[V]) error {
	c := f.cache
	loadErr, err := task.Call(ctx, c.Store().Tasks(), c.Durations().LoadTimeout, func(ctx context.Context) (loadErr, crash error) {
		if p := c.Guard("a loader", func() { loadErr = f.runLoader(ctx, load, a) }); p != nil {
			return nil, p
		}
		// A loader that ran out of time may have stopped early without saying so.
		return cmp.Or(loadErr, ctx.Err()), nil
	})
	if err == nil {
		return loadErr
	}
	if p := (*task.Panic)(nil); errors.As(err, &p) {
		f.panicLogged = true
		panic(p)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return c.Wrap(fmt.Errorf("the load ran past LoadTimeout: %w", err))
	}
	return err
}
