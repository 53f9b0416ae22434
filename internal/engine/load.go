package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/work"
)

// load calls the loader for items, which are Mine, and commits what comes of it. A panic passes through.
func (f fetch[V]) load(items []*Item[V]) error {
	if len(items) == 0 {
		return nil
	}
	a := &answers[V]{items: items, given: make([]answer[V], len(items))}
	if err := f.Err(); err != nil && !f.detached {
		f.settle(a, noDeps, err)
		return err
	}
	if f.Repeats(len(items), func(k *key.Key) bool { return a.find(k) >= 0 }) {
		f.settle(a, noDeps, ErrCycle)
		return ErrCycle
	}

	keys := make([]*key.Key, len(items))
	frame := f.NewFrame(keys...)
	for i, it := range items {
		keys[i] = &it.Key
		it.Watch(frame)
	}
	began, err, crashed := time.Now(), errLoaderCrashed, true
	// Deferred, so that waiters hear of a panic or a Goexit while it goes on its way.
	defer func() {
		f.CountLoad(len(items), time.Since(began), err)
		if crashed {
			_ = a.close()
			clear(a.given)
		}
		f.settle(a, frame.Close(), err)
	}()
	if f.detached {
		err = f.callDetached(frame, a)
	} else {
		err = f.loader(frame.Context(f.ctx), a)
	}
	crashed = false
	if unasked := a.close(); err == nil {
		err = unasked
	}
	return err
}

// settle turns the answers of a load that ended with err into outcomes.
func (f fetch[V]) settle(a *answers[V], deps Deps, err error) {
	_ = a.close()
	// When the caller has left, an error is most likely its doing, and a missing answer proves nothing.
	gaveUp := !f.detached && f.ctx.Err() != nil
	if gaveUp && err == nil {
		err = f.ctx.Err()
	}
	for i, it := range a.items {
		it.Depend(deps)
		given := &a.given[i]
		if given.match == ambiguous || given.match == otherVersion {
			it.Deps.Withhold(OtherVersion)
		}
		if given.match >= otherVersion {
			it.Value, it.Found = given.value, true
			if a.cutShort { // the loader may have been about to call DependOn, ExpireAt or DontStore
				it.Deps.Withhold(DontStore)
			}
		} else {
			it.Err = err
		}
	}
	if gaveUp {
		f.release(where(a.items, func(it *Item[V]) bool { return it.Err != nil }))
	}
	f.Commit(inState(a.items, Mine))
}

// callDetached runs the loader on its own goroutine, for LoadTimeout at most. Its panic goes on in this one.
func (f fetch[V]) callDetached(frame *Frame, a *answers[V]) error {
	result, err := work.Call(frame.Context(f.ctx), f.c.store.group, f.c.life.LoadTimeout, func(ctx context.Context) (error, error) {
		switch p, err := catch(func() error { return f.loader(ctx, a) }); {
		case p != nil && ctx.Err() != nil:
			f.c.store.logPanic("a load that nobody waits for", f.c.name, p)
		case p != nil:
			return nil, p
		case err != nil:
			return err, nil
		}
		return ctx.Err(), nil // a loader that ran out of time may have stopped early without saying so
	})
	a.cutShort = err != nil
	var p *work.Panic
	switch {
	case errors.As(err, &p):
		panic(p)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("gencache: cache %q: the load ran past LoadTimeout: %w", f.c.name, err)
	case err != nil:
		return err
	}
	return result
}
