package fetch

import (
	"context"

	"github.com/gencache/gencache/internal/engine"
	"github.com/gencache/gencache/internal/task"
)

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
		b.Source, b.Label = f.batch.Source, f.batch.Label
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
