package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/gencache/gencache/internal/key"
)

// Fetch returns the value for k, loading it if need be. It is a batch of one.
func (c *Cache[V]) Fetch(ctx context.Context, k *key.Key, load func(context.Context) (V, error)) (V, error) {
	if load != nil {
		if h := c.hit(requestOf(ctx), k); h != nil {
			return entryOf[V](h).value, notFoundUnless(h.terms.kind == holdsValue)
		}
	}
	return c.startOne(ctx, k, load)()
}

func notFoundUnless(found bool) error {
	if found {
		return nil
	}
	return ErrNotFound
}

// startOne claims k without waiting for anything, and returns the rest of the fetch.
func (c *Cache[V]) startOne(ctx context.Context, k *key.Key, load func(context.Context) (V, error)) func() (V, error) {
	if load == nil {
		return func() (zero V, err error) { return zero, errNilLoader }
	}
	items := []*Item[V]{{Key: *k}}
	f := c.startFetch(ctx, items, func(ctx context.Context, a *answers[V]) error {
		v, err := load(ctx)
		if err == nil {
			a.set(0, v, exact)
		} else if errors.Is(err, ErrNotFound) {
			return nil
		}
		return err
	})
	return func() (V, error) {
		err := f.finish(items)
		if err == nil {
			err = notFoundUnless(items[0].Found)
		}
		return items[0].Value, err
	}
}

// FetchMulti returns a result for each record, loading the misses together.
func FetchMulti[R, V any](ctx context.Context, c *Cache[V], records []R, keyOf func(R) key.Key,
	load func(context.Context, []R, func(R, V)) error,
) ([]Result[V], error) {
	r, results := requestOf(ctx), make([]Result[V], len(records))
	if load == nil {
		return results, errNilLoader
	}
	if err := c.store.err(); err != nil {
		return results, err
	}
	var missed misses[V]
	var keys [stride]key.Key
	var found [stride]*header
	var now instant
	for start := 0; start < len(records); start += stride {
		part := keys[:min(stride, len(records)-start)]
		for i := range part {
			if part[i] = keyOf(records[start+i]); !part[i].Valid() {
				return results, numbered(part[i].Err(), start+i, len(records))
			}
		}
		c.hits(r, part, &found, &now)
		for i := range part {
			if found[i] != nil {
				results[start+i] = resultOf[V](found[i])
			} else {
				missed.add(&part[i], start+i)
			}
		}
	}
	if len(missed.List) == 0 {
		return results, nil
	}
	if c.life.LoadTimeout > 0 {
		records = slices.Clone(records) // the load may outlive this call
	}
	err := c.startFetch(ctx, missed.List, bulkLoader(records, keyOf, load)).finish(missed.List)
	missed.fill(results)
	return results, err
}

// fetch takes items through a Batch with one loader.
type fetch[V any] struct {
	*Batch[V]
	loader loader[V]
}

// loader gives answers for a.items.
type loader[V any] func(ctx context.Context, a *answers[V]) error

func (c *Cache[V]) startFetch(ctx context.Context, items []*Item[V], l loader[V]) fetch[V] {
	f := fetch[V]{c.Begin(ctx), l}
	f.serveStale, f.detached = c.life.StaleFor > 0, c.life.LoadTimeout > 0
	f.claimLocally(items)
	return f
}

// finish brings every item to Done. It may replace elements of items.
func (f fetch[V]) finish(items []*Item[V]) error {
	var loadErr error
	if f.detached {
		loadErr = f.runDetached(items)
	} else {
		loadErr = f.run(items)
	}
	var firstErr error
	for _, it := range items {
		if it.Err != nil && f.rescue(it) {
			loadErr = nil
		}
		if firstErr == nil {
			firstErr = it.Err
		}
		f.PassOut(it)
	}
	if firstErr != nil {
		return firstErr
	}
	return loadErr
}

// run goes on from claimLocally. It loads its own claims before it waits for those of others, who may need them.
// It returns a loader's error, which no item carries if the loader had answered them all.
func (f fetch[V]) run(items []*Item[V]) (loadErr error) {
	defer f.End()
	for len(items) > 0 {
		f.askRemote(items)
		f.refresh(items)
		if err := f.load(inState(items, Mine)); loadErr == nil {
			loadErr = err
		}
		f.Await(inState(items, Waiting))
		if items = inState(items, Unclaimed); len(items) > 0 {
			f.claimLocally(items)
		}
	}
	return loadErr
}

// rescue answers a failed item with its expired value, if StaleIfError allows.
func (f fetch[V]) rescue(it *Item[V]) bool {
	c := f.c
	if c.life.StaleIfError == 0 || f.request.bypassed() || errors.Is(f.ctx.Err(), context.Canceled) {
		return false
	}
	// It is looked up afresh, because a touch may have come during the load.
	var now instant
	h, v := c.lookup(&it.Key, &now)
	if v.reason != Expired || !c.takeStale(it, h, c.life.StaleIfError, &now) {
		return false
	}
	c.counters.staleHits.Add(1)
	f.traceItem(it, StaleHit, verdict{})
	return true
}
