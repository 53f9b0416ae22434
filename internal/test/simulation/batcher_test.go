package simulation

import (
	"context"
	"fmt"
	"slices"

	"github.com/gencache/gencache"
)

// batchers are those of one cache. They share its entries and its running loads with all other calls.
type batchers struct {
	plain, partitioned *gencache.Batcher[record, ref]
}

// tenantKey is the context key of a caller's partition.
type tenantKey struct{}

func tenantOf(ctx context.Context) int {
	tenant, _ := ctx.Value(tenantKey{}).(int)
	return tenant
}

func (w *world) newBatchers(c *gencache.Cache[ref]) batchers {
	o := w.Batch
	plain, err := gencache.NewBatcher(c, record.CacheKey, w.loadBatch, o)
	must(err)
	o.Partition = func(ctx context.Context) string { return fmt.Sprint(tenantOf(ctx)) }
	partitioned, err := gencache.NewBatcher(c, record.CacheKey, w.loadBatch, o)
	must(err)
	return batchers{plain, partitioned}
}

// fetchBatched reads through one of the batchers.
func (r *read) fetchBatched(ctx context.Context, records []record) {
	batcher := r.process.batchers[r.cache].plain
	if r.seed%3 == 0 {
		batcher, r.tenant = r.process.batchers[r.cache].partitioned, 1+int(r.seed%2)
	}
	ctx = context.WithValue(ctx, tenantKey{}, r.tenant)
	for i := range records {
		records[i].asker = r
	}
	r.noteStart("Batcher", true)
	if len(records) == 1 {
		v, err := batcher.Fetch(ctx, records[0])
		r.checkFetch(ctx, records[0].address, v, err)
		return
	}
	results, err := batcher.FetchMulti(ctx, records)
	r.checkResults(records, results, err == nil)
	if err != nil {
		r.checkError(ctx, err)
	}
}

// loadBatch is the loader of every batcher. Each answer is made for the read whose record it is.
func (w *world) loadBatch(ctx context.Context, missing []record, put func(record, ref)) error {
	// The loader reads the database itself, so the load as a whole is nested in nothing.
	first := missing[0].asker
	l, rnd := first.newLoadWithin(nil, nil)
	defer l.end()
	w.expect(len(missing) <= w.Batch.MaxKeys && onceEachInOrder(missing, missing),
		"a batcher's loader was given too many keys, or one twice: %v", missing)
	w.expect(!slices.ContainsFunc(missing, func(rec record) bool { return rec.asker.tenant != tenantOf(ctx) }),
		"a batch mixes partitions")
	return l.answerEach(ctx, rnd, missing, func(rec record) {
		part := l.newPart(rec.asker)
		part.workForKey(ctx, rnd, rec.key)
		if v, found := part.answer(rec.address, false); found {
			put(rec, v)
		}
	})
}
