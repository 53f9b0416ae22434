package fetch

import (
	"cmp"
	"context"
	"slices"

	"github.com/gencache/gencache/internal/engine"
	"github.com/gencache/gencache/internal/event"
	"github.com/gencache/gencache/internal/task"
	"github.com/gencache/gencache/internal/validity/deps"
)

// A loader runs the user's function, and gives its answers for a.items.
type loader[V any] func(ctx context.Context, a *answers[V]) error

// operation is one fetch of some items. It is the engine.Loader of their batch.
type operation[V any] struct {
	cache  *engine.Cache[V]
	batch  *engine.Batch[V]
	items  []*engine.Item[V]
	loader loader[V]

	loaded       []*engine.Item[V] // not yet returned by Completed
	loadErr      error             // no item carries it if the loader had answered them all
	panicLogged  bool
	inBackground bool // run is on a goroutine that the caller waits for, and that a loader must not end
}

// start claims items, and waits for nothing but the call's check.
func start[V any](c *engine.Cache[V], b *engine.Batch[V], items []*engine.Item[V], l loader[V]) *operation[V] {
	b.ServeStale = servesStale(c, b)
	b.Detached = c.Durations().LoadTimeout > 0
	if b.Detached {
		b.Add(slices.Clone(items)...) // the batch may go on while the caller replaces some of its items
	} else {
		b.Add(items...)
	}
	if !b.ClaimsLater {
		b.Claim()
	}
	return &operation[V]{cache: c, batch: b, items: items, loader: l}
}

// servesStale reports whether b takes stale values. The fetches in a refresh do not. Its result could not be stored,
// and two values whose loaders fetch each other would refresh each other for ever.
func servesStale[V any](c *engine.Cache[V], b *engine.Batch[V]) bool {
	return c.Durations().StaleFor > 0 && !b.InRefresh()
}

// finish brings every item to Done, and returns the first error. It may replace elements of f.items.
func (f *operation[V]) finish() error {
	if f.batch.Detached && slices.ContainsFunc(f.items, missed) {
		return returnToCaller(f.batch, f.items, f.runDetached())
	}
	return returnToCaller(f.batch, f.items, f.run())
}

// missed reports whether the caller has to wait for an item. A hit that is being verified is no miss.
func missed[V any](it *engine.Item[V]) bool { return it.State != engine.Done && !it.Verifying() }

// returnToCaller replaces errors with stale values where it may, and propagates the items' dependencies.
func returnToCaller[V any](b *engine.Batch[V], items []*engine.Item[V], loadErr error) error {
	var firstErr error
	for _, it := range items {
		if it.Err != nil && b.ServeStaleOnError(it) {
			loadErr = nil
		}
		firstErr = cmp.Or(firstErr, it.Err)
		b.Propagate(it)
	}
	return cmp.Or(firstErr, loadErr)
}

func (f *operation[V]) run() error {
	_ = f.batch.Run(f) // the errors of a flat list go to its items, and never end the run
	return f.loadErr
}

// Load calls the user's loader, and gives each item its value or its error. A panic passes through.
func (f *operation[V]) Load(items []*engine.Item[V]) error {
	b := f.batch
	a := newAnswers(items)
	load := b.NewLoad(items...)
	anyMissed := slices.ContainsFunc(items, missed)
	err := engine.ErrCrashed
	returned := false
	// This is deferred, so that waiters learn of a panic or a Goexit while it goes on its way.
	defer func() {
		_ = a.close() // if the loader returned, err has this error already
		if !returned {
			clear(a.given)
		}
		f.settle(a, load, err)
	}()
	if ended := b.Err(); ended != nil && !b.Detached {
		err = ended
	} else {
		err = b.CallLoader(items, func(ctx context.Context) error {
			return cmp.Or(f.callLoader(load.Context(ctx), load, a, anyMissed), a.close())
		})
	}
	returned = true
	if anyMissed {
		f.loadErr = cmp.Or(f.loadErr, err)
	}
	return nil
}

// callLoader runs the user's loader, within LoadTimeout if the cache has one.
func (f *operation[V]) callLoader(ctx context.Context, load *engine.Load, a *answers[V], anyMissed bool) error {
	if !f.batch.Detached {
		return f.runLoader(ctx, load, a)
	}
	if anyMissed || f.inBackground {
		return f.loadDetached(ctx, load, a)
	}
	// Verification stays on the caller's goroutine.
	ctx, cancel := context.WithTimeout(ctx, f.cache.Durations().LoadTimeout)
	defer cancel()
	return cmp.Or(f.runLoader(ctx, load, a), ctx.Err())
}

func (f *operation[V]) runLoader(ctx context.Context, load *engine.Load, a *answers[V]) (err error) {
	load.Run(func() { err = f.loader(ctx, a) })
	return err
}

// settle turns the answers of a load that ended with err into the outcomes of its items.
func (f *operation[V]) settle(a *answers[V], load *engine.Load, err error) {
	b := f.batch
	// When the caller has left, an error is most likely its doing, and a missing answer proves nothing.
	canceled := !b.Detached && b.Context().Err() != nil
	// A loader that stopped early may have been about to say what its answers depend on.
	stoppedEarly := err != nil || canceled && slices.ContainsFunc(a.given, func(g answer[V]) bool { return g.match == unanswered })
	if canceled {
		err = cmp.Or(err, b.Context().Err())
	}
	b.CloseLoad(load, a.items, func(i int, d deps.Deps) {
		it, given := a.items[i], &a.given[i]
		b.Depend(it, d)
		if given.match != unanswered && (given.match != exact || f.cache.OtherVersion(&it.Key, given.value)) {
			it.MakePrivate(event.OtherVersion)
		}
		if given.match >= otherVersion {
			it.Value, it.Found = given.value, true
		} else {
			it.Err = err
			it.Abandoned = canceled
		}
		if stoppedEarly && it.Err == nil {
			it.MakePrivate(event.DontStore)
		}
		if !it.Found && it.Err == nil {
			b.NotFound(load, it)
		}
	})
	f.loaded = a.items
}

// HasCompleted reports whether a load has ended since the last call of Completed.
func (f *operation[V]) HasCompleted() bool { return len(f.loaded) > 0 }

// Completed returns the items of the last load.
func (f *operation[V]) Completed() (items []*engine.Item[V], err error) {
	items, f.loaded = f.loaded, nil
	return items, nil
}

// Answered starts a refresh of the items that were answered with stale values.
func (f *operation[V]) Answered(items []*engine.Item[V]) error {
	var stale []*engine.Item[V]
	for _, it := range items {
		if it.Stale {
			stale = append(stale, &engine.Item[V]{Key: it.Key, Index: it.Index})
		}
	}
	// The context has ended if this fetch comes from a loader that has run past its LoadTimeout. The age of that loader's
	// data is no longer known, so nothing may be stored from it.
	if ctx := f.batch.Context(); len(stale) > 0 && ctx.Err() == nil {
		w := &engine.Background{Refresh: true}
		f.batch.AddCaller(w)
		b := f.cache.BeginBackground(context.WithoutCancel(ctx), w)
		b.Label = f.batch.Label
		start(f.cache, b, stale, f.loader).refresh()
	}
	return nil
}

// refresh loads in the background those of the items that nobody else is loading.
func (f *operation[V]) refresh() {
	if f.batch.KeepOwned() == 0 {
		return
	}
	f.cache.Store().Tasks().Go(func() {
		if p := task.Catch(func() { _ = f.run() }); p != nil {
			_ = f.crashed("a refresh", p)
		}
	})
}
