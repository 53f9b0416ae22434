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
func (q *Batcher[R, V]) One(ctx context.Context, bulk *Bulk[R, V], partition string, record R) (v V, err error) {
	c, k := bulk.Cache, bulk.Key(record)
	var r engine.Reader[V]
	r.Open(ctx, c)
	if v, found, ok := r.Hit(&k); ok {
		return v, notFoundUnless(found)
	}
	items := engine.OneItem[V](&k)
	if err = q.fetch(r.Begin(ctx), bulk, partition, []R{record}, items); err == nil {
		err = notFoundUnless(items[0].Found)
	}
	return c.ForCaller(items[0].Value, items[0].Found), err
}

// Batched is Multi through a batcher.
func Batched[R, V any, Result ~engine.Result[V]](ctx context.Context, q *Batcher[R, V], bulk *Bulk[R, V], partition string, records []R, results []Result) error {
	var r engine.Reader[V]
	r.Open(ctx, bulk.Cache)
	misses, err := readMemory(&r, bulk, records, results)
	if err != nil || len(misses.List) == 0 {
		return err
	}
	err = q.fetch(r.Begin(ctx), bulk, partition, records, misses.List)
	engine.Fill(bulk.Cache, &misses, results)
	return err
}

// fetch brings items to Done, and may replace some of them. Each item's Index is that of its record.
func (q *Batcher[R, V]) fetch(b *engine.Batch[V], bulk *Bulk[R, V], partition string, records []R, items []*engine.Item[V]) error {
	bulk.configure(b, records)
	b.ServeStale = servesStale(bulk.Cache, b)
	b.Classify(items)
	if !b.MayDelegate(items) {
		return q.fetchAlone(b, bulk, records, items)
	}
	answered, missed := engine.InState(items, engine.Done), engine.InState(items, engine.NeedsLoad)
	b.Report(answered)
	q.enqueue(b, bulk, groupName{partition, true}, records, engine.Where(answered, func(it *engine.Item[V]) bool { return it.Stale }))
	var loadErr error
	for _, s := range q.enqueue(b, bulk, groupName{partition, false}, records, missed) {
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
			rest, places = append(rest, it), append(places, i)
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
		alone.Load = func(ctx context.Context, missing []R, put func(R, V)) error {
			return bulk.Load(engine.WithoutValues(ctx), missing, put)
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
				theirs.Key, theirs.Index, g.records = it.Key.Clone(), at, append(g.records, records[it.Index])
				detach(&g.records[at]) // the group may outlive the caller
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
		shares, items = append(shares, share[R, V]{g, items[:len(places)], places}), items[len(places):]
	}
	return shares
}

// openGroup needs the lock held.
func (q *Batcher[R, V]) openGroup(ctx context.Context, bulk *Bulk[R, V], name groupName) *group[R, V] {
	g := &group[R, V]{name: name, bulk: *bulk, done: make(chan struct{})}
	if ctx = context.WithoutCancel(ctx); !q.KeepValues {
		ctx = context.Background()
	}
	g.ctx, g.cancel = context.WithCancel(ctx)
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
				it.State, it.Err = engine.Done, cmp.Or(it.Err, err, engine.ErrCrashed)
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
		case errors.Is(err, flight.ErrDeadlock):
		case err != nil:
			it.State, it.Err = engine.Done, err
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
	if g.waiting--; g.waiting > 0 {
		return
	}
	g.cancel()
	if q.open[g.name] == g {
		delete(q.open, g.name)
		g.timer.Stop()
	}
}
