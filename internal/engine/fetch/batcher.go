package fetch

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/gencache/gencache/internal/engine"
	"github.com/gencache/gencache/internal/engine/flight"
	"github.com/gencache/gencache/internal/event"
	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/task"
	"github.com/gencache/gencache/internal/value/clone"
)

// A Batcher gathers the misses of concurrent callers into groups. Each group goes through the load path as one batch,
// on a goroutine of its own, so that it reads the remote once, calls the loader once, and outlives any one caller.
type Batcher[R, V any] struct {
	Wait    time.Duration
	MaxKeys int
	// KeepValues says that a loader sees the values of the context of its group's first caller.
	KeepValues bool

	mu   sync.Mutex // guards open, and the groups in it
	open map[groupName]*group[R, V]
}

// groupName tells which callers may share a group.
type groupName struct {
	partition string
	refresh   bool
}

// group is the keys of one batch. It changes only while it is open, except for waiting.
type group[R, V any] struct {
	name    groupName
	bulk    Bulk[R, V]
	ctx     context.Context
	cancel  context.CancelFunc
	timer   *time.Timer
	work    engine.Background
	items   engine.Items[V]
	records []R // parallel to items.List
	tracers []tracer
	waiting int // callers; the batcher's lock guards it

	err  error         // of the loader, which no item carries if it had answered them all
	done chan struct{} // closed when the items are Done
}

// tracer is the trace function of a caller, and the items that it asked for.
type tracer struct {
	trace  func(event.Event)
	places []place
}

// A share is the part of one caller's items that went into one group.
type share[R, V any] struct {
	group  *group[R, V]
	mine   []*engine.Item[V]
	places []place // of each of mine
}

// place is where a caller's item is in its group.
type place struct {
	at    int
	first bool // this caller was the first to ask for it
}

// One is the Fetch of a batcher.
func (q *Batcher[R, V]) One(ctx context.Context, bulk *Bulk[R, V], record R) (v V, err error) {
	c := bulk.Cache
	k := bulk.Key(record)
	var r engine.Reader[V]
	r.Open(ctx, c)
	if v, found, ok := r.Hit(&k); ok {
		return v, notFoundUnless(found)
	}
	items := []*engine.Item[V]{{Key: k}}
	if err = q.fetch(r.Begin(ctx), bulk, []R{record}, items); err == nil {
		err = notFoundUnless(items[0].Found)
	}
	return c.ForCaller(items[0]), err
}

// fetch brings items to Done, and may replace some of them. Each item's Index is that of its record.
func (q *Batcher[R, V]) fetch(b *engine.Batch[V], bulk *Bulk[R, V], records []R, items []*engine.Item[V]) error {
	bulk.configure(b, records)
	b.ServeStale = servesStale(bulk.Cache, b)
	b.Classify(items)
	if !b.MayDelegate(items) || !b.CheckForRequest() {
		return q.fetchAlone(b, bulk, records, items)
	}
	b.Report(engine.InState(items, engine.Done))
	stale := engine.Where(items, func(it *engine.Item[V]) bool { return it.Stale })
	q.enqueue(b, bulk, groupName{partition: bulk.Partition, refresh: true}, records, stale)
	missed := engine.InState(items, engine.NeedsLoad)
	var loadErr error
	for _, s := range q.enqueue(b, bulk, groupName{partition: bulk.Partition}, records, missed) {
		loadErr = cmp.Or(loadErr, q.await(b, s))
	}
	if slices.ContainsFunc(items, func(it *engine.Item[V]) bool { return it.State != engine.Done }) {
		return q.fetchRest(b, bulk, records, items)
	}
	return returnToCaller(b, items, loadErr)
}

// fetchRest loads for this caller the items that their group could not answer.
func (q *Batcher[R, V]) fetchRest(b *engine.Batch[V], bulk *Bulk[R, V], records []R, items []*engine.Item[V]) error {
	answered := engine.InState(items, engine.Done)
	var rest []*engine.Item[V]
	var places []int
	for i, it := range items {
		if it.State != engine.Done {
			rest = append(rest, it)
			places = append(places, i)
		}
	}
	err := cmp.Or(returnToCaller(b, answered, nil), q.fetchAlone(b, bulk, records, rest))
	for i, it := range rest {
		items[places[i]] = it
	}
	return err
}

// fetchAlone loads items on the caller's own batch. The loader still sees only the values that it would in a group.
func (q *Batcher[R, V]) fetchAlone(b *engine.Batch[V], bulk *Bulk[R, V], records []R, items []*engine.Item[V]) error {
	alone := *bulk
	if !q.KeepValues && !b.Bypassed() { // under Bypass the context may hold the caller's transaction
		load := bulk.Load
		alone.Load = func(ctx context.Context, missing []R, put func(R, V)) error {
			return load(engine.WithoutValues(ctx), missing, put)
		}
	}
	return alone.fetch(b, records, items)
}

// enqueue adds items to the open group of that name, and to new ones whenever that is full.
func (q *Batcher[R, V]) enqueue(b *engine.Batch[V], bulk *Bulk[R, V], name groupName, records []R, items []*engine.Item[V]) (shares []share[R, V]) {
	for len(items) > 0 && b.Context().Err() == nil {
		q.mu.Lock()
		g := q.open[name]
		if g == nil {
			g = q.openGroup(b.Context(), bulk, name)
		}
		var places []place
		for len(places) < len(items) && len(g.records) < q.MaxKeys {
			it := items[len(places)]
			theirs, at, first := g.items.Add(&it.Key)
			if first {
				theirs.Key = it.Key.Clone()
				theirs.Index = at
				g.records = append(g.records, records[it.Index])
				clone.Detach(&g.records[at]) // the group may outlive the caller
			}
			places = append(places, place{at, first})
		}
		b.AddCaller(&g.work)
		g.waiting++
		if trace := b.Trace(); trace != nil && !name.refresh {
			g.tracers = append(g.tracers, tracer{trace, places})
		}
		if len(g.records) == q.MaxKeys {
			q.dispatch(g)
		}
		q.mu.Unlock()
		shares = append(shares, share[R, V]{group: g, mine: items[:len(places)], places: places})
		items = items[len(places):]
	}
	return shares
}

// openGroup needs the lock held.
func (q *Batcher[R, V]) openGroup(ctx context.Context, bulk *Bulk[R, V], name groupName) *group[R, V] {
	g := &group[R, V]{name: name, bulk: *bulk, done: make(chan struct{})}
	if !q.KeepValues {
		ctx = context.Background()
	}
	g.ctx, g.cancel = context.WithCancel(context.WithoutCancel(ctx))
	g.work.Refresh = name.refresh
	g.timer = time.AfterFunc(q.Wait, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		if q.open[name] == g {
			q.dispatch(g)
		}
	})
	if q.open == nil {
		q.open = map[groupName]*group[R, V]{}
	}
	q.open[name] = g
	return g
}

// dispatch closes a group to further callers, and starts it. It needs the lock held.
func (q *Batcher[R, V]) dispatch(g *group[R, V]) {
	delete(q.open, g.name)
	g.timer.Stop()
	g.bulk.Cache.Store().Tasks().Go(g.run)
}

func (g *group[R, V]) run() {
	// A refresh that this batch starts has a context of its own, which this does not cancel.
	defer g.cancel()
	err := engine.ErrCrashed // until the batch returns
	defer func() {
		for _, it := range g.items.List {
			if it.State != engine.Done || it.Abandoned {
				it.Fail(cmp.Or(it.Err, err, engine.ErrCrashed))
			} else if it.Err == engine.ErrCrashed { //nolint:errorlint // only the bare error lacks the panic
				it.Err = cmp.Or(err, it.Err)
			}
		}
		g.err = err
		close(g.done)
	}()
	if len(g.tracers) > 0 {
		g.work.Trace = g.traceToCallers()
	}
	f := g.bulk.start(g.bulk.Cache.BeginBackground(g.ctx, &g.work), g.records, g.items.List)
	if g.name.refresh {
		f.batch.KeepOwned()
	}
	if p := task.Catch(func() { err = f.run() }); p != nil {
		err = f.crashed("the loader of a Batcher", p)
	}
}

// traceToCallers returns a trace function that tells each caller of its own keys, and all of them of the rest.
func (g *group[R, V]) traceToCallers() func(event.Event) {
	askers := map[key.Key][]func(event.Event){}
	for _, t := range g.tracers {
		for _, p := range t.places {
			k := g.items.List[p.at].Key
			if g.bulk.Label != nil {
				k = g.bulk.Label(g.records[p.at])
			}
			askers[k] = append(askers[k], t.trace)
		}
	}
	return func(e event.Event) {
		if traces, ours := askers[e.Key]; ours && e.Cache == g.bulk.Cache.Name() {
			for _, trace := range traces {
				trace(e)
			}
			return
		}
		for _, t := range g.tracers {
			t.trace(e)
		}
	}
}

// await gives a caller's items the answers of their group. It leaves NeedsLoad those that the caller must load itself.
func (q *Batcher[R, V]) await(b *engine.Batch[V], s share[R, V]) (loadErr error) {
	g := s.group
	err := b.Await(&g.work, g.done)
	if err != nil {
		q.leave(g)
	}
	for i, it := range s.mine {
		switch {
		case errors.Is(err, flight.ErrDeadlock): // the item stays NeedsLoad
		case err != nil:
			it.Fail(err)
		default:
			b.CopyResult(it, g.items.List[s.places[i].at], !s.places[i].first)
			loadErr = g.err
		}
	}
	return loadErr
}

// leave cancels a group when its last caller has stopped waiting.
func (q *Batcher[R, V]) leave(g *group[R, V]) {
	q.mu.Lock()
	defer q.mu.Unlock()
	g.waiting--
	if g.waiting > 0 {
		return
	}
	g.cancel()
	if q.open[g.name] == g {
		delete(q.open, g.name)
		g.timer.Stop()
	}
}
