package gencache

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/gencache/gencache/internal/engine/fetch"
	"github.com/gencache/gencache/internal/key"
)

// BatchOptions is the settings of a [Batcher]. The zero value works.
type BatchOptions struct {
	// Wait is how long the first miss of a batch waits for others. The default is 2 ms.
	Wait time.Duration
	// MaxKeys is the most records in one call of the loader. A batch that is full starts at once. The default is 1,000.
	MaxKeys int
	// Partition names the callers that may share a batch and its values, such as those of one tenant. The loader then
	// sees the values of one such caller's context. Without Partition it sees none.
	//
	// Each partition has its own entry for a key, which only this batcher reads. [Cache.Delete] reaches them all,
	// and so does a [Cache.Set] of a key without a version.
	Partition func(context.Context) string
}

// A Batcher gathers the misses of concurrent callers into one load, like a dataloader. It suits GraphQL resolvers and
// templates, which ask for one record at a time. Make one for the whole process. It is safe for concurrent use.
//
// A hit returns at once. Each caller follows its own context, and inherits only what its own key depends on. A batch's
// context ends when all its callers have left. A caller under [Bypass] loads alone, with its own context.
type Batcher[R, V any] struct {
	bulk      fetch.Bulk[R, V]
	partition func(context.Context) string
	groups    fetch.Batcher[R, V]
}

// NewBatcher returns a batcher for c. key and load are as for [FetchMulti], except that a panic in load is logged, and
// is an error for the callers of that batch.
func NewBatcher[R, V any](c *Cache[V], key func(R) Key, load func(ctx context.Context, missing []R, put func(R, V)) error,
	o BatchOptions,
) (*Batcher[R, V], error) {
	if c == nil || key == nil || load == nil {
		return nil, errors.New("gencache: NewBatcher: the cache, the key function or the loader is nil")
	}
	if err := errors.Join(notNegative("BatchOptions.Wait", o.Wait), notNegative("BatchOptions.MaxKeys", int64(o.MaxKeys))); err != nil {
		return nil, err
	}
	b := &Batcher[R, V]{partition: o.Partition}
	b.groups.Wait = cmp.Or(o.Wait, 2*time.Millisecond)
	b.groups.MaxKeys = cmp.Or(o.MaxKeys, 1000)
	b.groups.KeepValues = o.Partition != nil
	b.bulk = fetch.Bulk[R, V]{Cache: c.inner(), Key: innerKeys(key), Batcher: &b.groups}
	if b.partition != nil {
		c.inner().NoteParts() // so that a Set reaches every partition too
	}
	b.bulk.Load = func(ctx context.Context, missing []R, put func(R, V)) error {
		if b.partition != nil { // so that deleting the plain key outdates every partition's entry
			for _, r := range missing {
				k := key(r)
				DependOn(ForKey(ctx, k), Scope(c.inner().IdentityScope(k.inner())))
			}
		}
		for part := range slices.Chunk(missing, b.groups.MaxKeys) { // only a caller that loads alone can have more
			if err := load(ctx, part, put); err != nil {
				return err
			}
		}
		return nil
	}
	return b, nil
}

// Fetch returns the value for one record, or [ErrNotFound] if the loader gave none.
func (b *Batcher[R, V]) Fetch(ctx context.Context, record R) (V, error) {
	return b.groups.One(ctx, b.bulkFor(ctx), record)
}

// FetchMulti returns a result for each record. Its misses join those of other callers.
func (b *Batcher[R, V]) FetchMulti(ctx context.Context, records []R) (Results[V], error) {
	results := make(Results[V], len(records))
	return results, fetch.Multi(ctx, b.bulkFor(ctx), records, results)
}

// bulkFor returns the keys and the loader of the caller's partition.
//
// The partition joins the key's identity. As part of the version, partitions would push each other out of memory, and
// an unversioned key would pass for one that needs no log.
func (b *Batcher[R, V]) bulkFor(ctx context.Context) *fetch.Bulk[R, V] {
	if b.partition == nil {
		return &b.bulk
	}
	partition := strings.Clone(b.partition(ctx))
	bulk := b.bulk
	bulk.Partition = partition
	bulk.Label = b.bulk.Key
	bulk.Key = func(r R) key.Key { return key.Key(NewKey(Key(b.bulk.Key(r)), "gencache:partition", partition)) }
	return &bulk
}
