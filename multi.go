package gencache

import (
	"context"
	"errors"
	"time"

	"github.com/gencache/gencache/internal/engine"
	"github.com/gencache/gencache/internal/engine/fetch"
	"github.com/gencache/gencache/internal/key"
)

// An Item is one value for [Cache.SetMulti].
type Item[V any] struct {
	Key   Key
	Value V
	TTL   time.Duration // 0: the cache's
}

// A Result is the answer to one key.
type Result[V any] struct {
	Value V
	Found bool
}

// Results has one [Result] per request, in request order, duplicates included.
type Results[V any] []Result[V]

// Values returns the values that were found, in order. It is never nil.
func (r Results[V]) Values() []V {
	values := make([]V, 0, len(r))
	for _, result := range r {
		if result.Found {
			values = append(values, result.Value)
		}
	}
	return values
}

// Missing returns the positions of the requests that were not found.
func (r Results[V]) Missing() []int {
	var missing []int
	for i, result := range r {
		if !result.Found {
			missing = append(missing, i)
		}
	}
	return missing
}

// GetMulti is [Cache.Get] for many keys, with one remote read for those that memory lacks.
func (c *Cache[V]) GetMulti(ctx context.Context, keys []Key) Results[V] {
	results := make(Results[V], len(keys))
	engine.GetMulti(ctx, c.inner(), func(i int) *key.Key { return keys[i].inner() }, results)
	return results
}

// SetMulti is [Cache.Set] for many items, with one remote write. It stores the valid items and reports the others.
func (c *Cache[V]) SetMulti(ctx context.Context, items []Item[V]) error {
	writes := make([]engine.Write[V], len(items))
	for i, item := range items {
		writes[i] = engine.Write[V]{Key: key.Key(item.Key), Value: item.Value, TTL: item.TTL}
	}
	return c.inner().Set(ctx, writes)
}

// FetchMulti returns a value for each record. It reads all their keys at once, calls load once for those that
// are missing, and stores its answers. Keys that another caller is loading are waited for, not loaded again.
//
// load gets each missing record once, in request order, and answers with put, in any order and from any goroutine.
// Answers are matched by key:
//
//   - A record without an answer is not found.
//   - An answer at another version, from a lagging replica or a newer row, is returned but not stored. Pass put the
//     record as the query returned it, so that this can be seen.
//   - An answer for a record that nobody asked for is an error.
//
// What load depends on counts for all its answers, unless it uses [ForKey].
//
// If load fails, the answers that it gave are returned with its error, and not stored. If a key is invalid, nothing is
// loaded.
func FetchMulti[R, V any](ctx context.Context, c *Cache[V], records []R, key func(R) Key,
	load func(ctx context.Context, missing []R, put func(R, V)) error,
) (Results[V], error) {
	results := make(Results[V], len(records))
	if c == nil || key == nil {
		return results, errors.New("gencache: FetchMulti: the cache or the key function is nil")
	}
	return results, fetch.Multi(ctx, &fetch.Bulk[R, V]{Cache: c.inner(), Key: innerKeys(key), Load: load}, records, results)
}

func innerKeys[R any](of func(R) Key) func(R) key.Key {
	return func(r R) key.Key { return key.Key(of(r)) }
}
