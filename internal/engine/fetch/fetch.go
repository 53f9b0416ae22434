// Package fetch loads flat lists of keys on the engine's load path: Fetch, FetchMulti, FetchAsync and the Batcher. It
// matches a loader's answers to keys, runs loaders under LoadTimeout, and refreshes stale values.
//
// Its locks guard one load's answers and a batcher's open batches. While one is held, only the task
// group's lock may be taken.
package fetch

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gencache/gencache/internal/engine"
	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/task"
	"github.com/gencache/gencache/internal/value/clone"
)

var errNilLoader = errors.New("gencache: the loader is nil")

// One returns the value for k, and loads it on a miss.
func One[V any](ctx context.Context, c *engine.Cache[V], k *key.Key, load func(context.Context) (V, error)) (v V, err error) {
	if load == nil {
		return v, errNilLoader
	}
	var r engine.Reader[V]
	r.Open(ctx, c)
	if v, found, ok := r.Hit(k); ok {
		return v, notFoundUnless(found)
	}
	return startOne(c, r.Begin(ctx), k, load, c.Durations().LoadTimeout > 0).finishOne()
}

func notFoundUnless(found bool) error {
	if found {
		return nil
	}
	return engine.ErrNotFound
}

// startOne claims a batch of one key. outlives says that the load may go on after the caller has returned.
func startOne[V any](c *engine.Cache[V], b *engine.Batch[V], k *key.Key, load func(context.Context) (V, error), outlives bool) *operation[V] {
	items := []*engine.Item[V]{{Key: *k}}
	if outlives {
		items[0].Key = k.Clone() // the caller may reuse the buffer under its text
	}
	return start(c, b, items, func(ctx context.Context, a *answers[V]) error {
		v, err := load(ctx)
		if err == nil {
			a.set(0, v, exact)
		} else if errors.Is(err, engine.ErrNotFound) {
			return nil
		}
		return err
	})
}

func (f *operation[V]) finishOne() (V, error) {
	err := f.finish()
	it := f.items[0]
	if err == nil {
		err = notFoundUnless(it.Found)
	}
	return f.cache.ForCaller(it), err
}

// Async is One on another goroutine. It takes its place among the key's callers before it returns.
func Async[V any](ctx context.Context, c *engine.Cache[V], k *key.Key, load func(context.Context) (V, error), done func(V, error)) {
	var f *operation[V]
	turn := c.Callbacks().Enter(k, func() {
		if load != nil {
			r := engine.Reader[V]{Async: true}
			r.Open(ctx, c)
			b := r.Begin(ctx)
			b.ClaimsLater = b.Checks()
			f = startOne(c, b, k, load, true)
		}
	})
	c.Store().Tasks().Go(func() {
		var v V
		err := engine.ErrCrashed
		defer turn.Run(func() { // deferred, because the loader may end this goroutine
			if done != nil {
				_ = c.Guard("a FetchAsync callback", func() { done(v, err) })
			}
		})
		if f == nil {
			err = errNilLoader
		} else if p := task.Catch(func() { v, err = f.finishOne() }); p != nil {
			err = f.crashed("the loader of FetchAsync", p)
		}
	})
}

// Bulk is what FetchMulti and a Batcher are given.
type Bulk[R, V any] struct {
	Cache *engine.Cache[V]
	Key   func(R) key.Key
	Load  func(ctx context.Context, missing []R, put func(R, V)) error
	// Label returns the key by which the user knows a record. It is nil if that is Key.
	Label func(R) key.Key
	// Batcher, unless it is nil, loads the misses together with those of other callers in the same Partition.
	Batcher   *Batcher[R, V]
	Partition string
}

// Multi sets a result for each record, and loads the misses together.
func Multi[R, V any, Result ~engine.Result[V]](ctx context.Context, bulk *Bulk[R, V], records []R, results []Result) error {
	if bulk.Load == nil {
		return errNilLoader
	}
	if err := bulk.Cache.Store().Err(); err != nil {
		return err
	}
	var r engine.Reader[V]
	r.Open(ctx, bulk.Cache)
	var misses engine.Misses[V]
	var buffer [engine.ChunkSize]key.Key
	for start := 0; start < len(records); start += engine.ChunkSize {
		keys := buffer[:min(engine.ChunkSize, len(records)-start)]
		for i := range keys {
			if keys[i] = bulk.Key(records[start+i]); !keys[i].Valid() {
				return engine.Numbered(keys[i].Err(), start+i, len(records))
			}
		}
		misses.AddAll(keys, engine.Hits(&r, keys, results[start:]), start)
	}
	if len(misses.List) == 0 {
		return nil
	}
	var err error
	if bulk.Batcher != nil {
		err = bulk.Batcher.fetch(r.Begin(ctx), bulk, records, misses.List)
	} else {
		err = bulk.fetch(r.Begin(ctx), records, misses.List)
	}
	engine.Fill(bulk.Cache, &misses, results)
	return err
}

// fetch brings items to Done, and may replace some of them. Each item's Index is that of its record.
func (bulk Bulk[R, V]) fetch(b *engine.Batch[V], records []R, items []*engine.Item[V]) error {
	if bulk.Cache.Durations().LoadTimeout > 0 { // the load may outlive this call
		records = slices.Clone(records)
		for _, it := range items {
			it.Key = it.Key.Clone()
			clone.Detach(&records[it.Index])
		}
	}
	return bulk.start(b, records, items).finish()
}

func (bulk Bulk[R, V]) start(b *engine.Batch[V], records []R, items []*engine.Item[V]) *operation[V] {
	bulk.configure(b, records)
	return start(bulk.Cache, b, items, bulk.loader(records))
}

func (bulk Bulk[R, V]) configure(b *engine.Batch[V], records []R) {
	if bulk.Label != nil {
		b.Label = func(it *engine.Item[V]) (string, key.Key) { return "", bulk.Label(records[it.Index]) }
	}
}

// crashed logs a panic that no caller can be given, unless that has been done, and returns it as an error.
func (f *operation[V]) crashed(where string, p *task.Panic) error {
	if !f.panicLogged {
		f.cache.LogPanic(where, p)
	}
	return fmt.Errorf("%w: %w", engine.ErrCrashed, p)
}
