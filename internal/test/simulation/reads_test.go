package simulation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gencache/gencache"
)

var reads = []weighted[operation]{
	{12, reading((*read).get, 1)},
	{3, reading((*read).getMulti, 6)},
	{12, reading((*read).fetch, 1)},
	{4, reading((*read).fetchMulti, 6)},
	{4, reading((*read).fetchBatched, 3)},
	{2, reading((*read).resolve, 2)},
	{2, reading((*read).render, 2)},
	{1, (*client).fetchAsync},
}

// read is one call that returns values.
type read struct {
	w        *world
	client   *client
	process  *process
	cache    int
	bypass   bool
	verify   bool
	tenant   int   // the partition that it reads, or 0
	outer    *load // that made the call
	depth    int
	seed     uint64 // of its loaders' choices
	keyBuilt int64

	kind       string
	takesStale bool

	// What was known when it started.
	start        moment
	synced       int64
	appliedUntil time.Duration
	afterClose   bool

	loads     uint64
	busyUntil time.Duration // when its goroutine last left a loader
}

func (r *read) String() string {
	return fmt.Sprintf("%s in %v at depth %d, started %v", r.kind, r.process, r.depth, r.start)
}

func (r *read) mayVerify() bool { return r.verify || r.w.VerifyRate > 0 }

type readFunc func(r *read, ctx context.Context, records []record)

// reading returns the operation that reads up to most records with f.
func reading(f readFunc, most int) operation {
	return func(c *client, ctx context.Context, q request) {
		records := c.w.records(c.random, q.process, q.cache, 1+c.IntN(most))
		r := c.newRead(q)
		c.maybePause()
		f(r, ctx, records)
		if q.limit != forever {
			r.checkDelay(max(q.limit, r.start.at))
		}
	}
}

// newRead is called once the keys are built.
func (c *client) newRead(q request) *read {
	return &read{
		w: c.w, client: c, process: q.process, cache: q.cache, bypass: q.bypass, verify: q.verify,
		seed: c.Uint64(), keyBuilt: c.w.now().seq,
	}
}

// begin notes the start of r, and returns the cache to call.
func (r *read) begin(kind string, takesStale bool) *gencache.Cache[ref] {
	r.noteStart(kind, takesStale)
	return r.process.caches[r.cache]
}

// noteStart is the last thing that happens before the call.
func (r *read) noteStart(kind string, takesStale bool) {
	w, p := r.w, r.process
	w.calls.Add(1)
	w.mu.Lock()
	defer w.mu.Unlock()
	r.kind, r.takesStale, r.start = kind, takesStale, w.tick()
	r.synced, r.appliedUntil, r.afterClose = p.synced, p.hasAppliedUntil(r.start.at), p.closed
}

func (r *read) get(ctx context.Context, records []record) {
	if v, ok := r.begin("Get", false).Get(ctx, records[0].key); ok {
		r.checkValue(records[0].address, v)
	}
}

func (r *read) getMulti(ctx context.Context, records []record) {
	keys := keysOf(records)
	r.checkResults(records, r.begin("GetMulti", false).GetMulti(ctx, keys), false)
}

func (r *read) checkResults(records []record, results gencache.Results[ref], complete bool) {
	r.w.expect(len(results) == len(records), "a batch has not one result per request")
	for i, result := range results {
		if result.Found {
			r.checkValue(records[i].address, result.Value)
		} else if complete {
			r.checkNotFound(records[i].address)
		}
	}
}

func (r *read) fetch(ctx context.Context, records []record) {
	v, err := r.begin("Fetch", true).Fetch(ctx, records[0].key, r.loader(records[0].address))
	r.checkFetch(ctx, records[0].address, v, err)
}

func (r *read) checkFetch(ctx context.Context, a address, v ref, err error) {
	switch {
	case err == nil:
		r.checkValue(a, v)
	case errors.Is(err, gencache.ErrNotFound):
		r.checkNotFound(a)
	default:
		r.checkError(ctx, err)
	}
}

func (r *read) fetchMulti(ctx context.Context, records []record) {
	results, err := gencache.FetchMulti(ctx, r.begin("FetchMulti", true), records, record.CacheKey, r.bulkLoader(records))
	r.checkResults(records, results, err == nil)
	if err != nil {
		r.checkError(ctx, err)
	}
}

// fetchAsync asks for one key three times, and expects the answers in that order.
func (c *client) fetchAsync(ctx context.Context, q request) {
	if c.w.SlowDatabase && c.oneIn(8) {
		c.joinLate(ctx, q)
		return
	}
	a := c.w.address(q.cache, c.IntN(c.w.IDs), false)
	var answered sync.WaitGroup
	var order []int
	for i := range 3 {
		rec := q.process.record(a)
		r := c.newRead(q)
		answered.Add(1)
		r.fetchAsync(ctx, rec, r.loader(a), func() {
			order = append(order, i)
			answered.Done()
		})
	}
	answered.Wait()
	c.w.expect(slices.IsSorted(order), "callbacks ran in the order %v", order)
}

func (r *read) fetchAsync(ctx context.Context, rec record, load loader, done func()) {
	r.begin("FetchAsync", true).FetchAsync(ctx, rec.key, load, func(v ref, err error) {
		defer done()
		r.checkFetch(ctx, rec.address, v, err)
	})
	r.w.expect(r.w.clock() == r.start.at, "FetchAsync blocked")
}

// joinLate starts a load that outlasts MaxLag, touches its data from any process, and asks for the key again. Chance
// alone seldom does this, because every client that meets such a load stops to wait for it.
func (c *client) joinLate(ctx context.Context, q request) {
	w, id, scope := c.w, c.IntN(c.w.IDs)|1, c.IntN(numScopes)
	w.newVersion(q.cache, id)
	rec := q.process.record(w.address(q.cache, id, false))
	r := c.newRead(q)
	var answered sync.WaitGroup
	answered.Add(1)
	r.fetchAsync(ctx, rec, func(ctx context.Context) (ref, error) {
		l, _ := r.newLoad(nil)
		defer l.end()
		time.Sleep(2 * maxLag)
		l.dependOn(ctx, scope)
		return l.result(rec.address)
	}, answered.Done)

	time.Sleep(c.upTo(maxLag / 4))
	w.touch(context.Background(), c.newRequest().process, scope)
	time.Sleep(c.upTo(2 * maxLag))
	again := []record{q.process.record(rec.address)}
	defer answered.Wait()
	c.newRead(q).fetch(ctx, again)
}
