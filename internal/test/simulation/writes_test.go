package simulation

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gencache/gencache"
)

var writes = []weighted[operation]{
	{3, (*client).touch},
	{2, (*client).update},
	{2, (*client).delete},
	{3, (*client).set},
	{1, (*client).sync},
	{1, func(c *client, ctx context.Context, q request) {
		if c.oneIn(4) {
			c.clear(ctx, q)
		}
	}},
}

// commit starts a change by p. It calls file, with w.mu held, to add the change to the lists that it belongs in.
func (w *world) commit(p *process, file func(*change)) *change {
	w.calls.Add(1)
	w.mu.Lock()
	defer w.mu.Unlock()
	c := &change{by: p, committed: w.tick(), returned: never, logged: never}
	file(c)
	return c
}

// returned notes how the call that announced c ended. With shared, it is meant to reach other processes.
func (w *world) returned(c *change, shared bool, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if errors.Is(err, gencache.ErrClosed) || errors.Is(err, errors.ErrUnsupported) {
		return
	}
	c.returned = w.tick()
	switch {
	case !shared || !w.Log:
	case err == nil:
		c.logged = c.returned
	case !c.by.closing:
		c.by.unsent = append(c.by.unsent, c)
	}
}

// withoutLog notes that c, a change of this cache or a touch, holds everywhere within MaxLag even if there is no log. A
// change of a cache with a remote may not, since the remote's faults can bring back what it held.
func (w *world) withoutLog(c *change, cache int) {
	hasRemote := slices.ContainsFunc(w.Caches[:], func(c cacheSettings) bool { return c.Remote })
	c.unlogged = !w.Log && hasRemote && (cache == noCache || !w.Caches[cache].Remote)
}

const noCache = -1

func (c *client) touch(ctx context.Context, q request) {
	chosen := []int{c.IntN(numScopes)}
	for c.oneIn(4) {
		chosen = append(chosen, c.IntN(numScopes))
	}
	c.w.touch(ctx, q.process, chosen...)
}

func (w *world) touch(ctx context.Context, p *process, chosen ...int) {
	var names []gencache.Scope
	change := w.commit(p, func(change *change) {
		w.withoutLog(change, noCache)
		for _, s := range chosen {
			names, w.touches[s] = append(names, scopes[s]), append(w.touches[s], change)
		}
	})
	w.returned(change, true, p.store.Touch(ctx, names...))
}

func (c *client) update(context.Context, request) {
	c.w.newVersion(c.IntN(len(c.w.rows)), c.IntN(c.w.IDs)|1)
}

// newVersion changes a row that has versions. No cache is told.
func (w *world) newVersion(cache, id int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.rows[cache][id].version++
}

// delete removes rows or brings them back.
func (c *client) delete(ctx context.Context, q request) {
	w := c.w
	records := w.records(c.random, q.process, q.cache, 1+c.IntN(2))
	change := w.commit(q.process, func(change *change) {
		w.withoutLog(change, q.cache)
		for _, r := range records {
			w.rows[r.cache][r.id].gone = c.oneIn(5)
			w.deletes[r.cache][r.id] = append(w.deletes[r.cache][r.id], change)
		}
	})
	w.returned(change, true, q.process.caches[q.cache].Delete(ctx, keysOf(records)...))
}

func (c *client) clear(ctx context.Context, q request) {
	w := c.w
	change := w.commit(q.process, func(change *change) {
		w.withoutLog(change, q.cache)
		w.clears[q.cache] = append(w.clears[q.cache], change)
	})
	w.returned(change, true, q.process.caches[q.cache].Clear(ctx))
}

func (c *client) sync(ctx context.Context, q request) {
	w, p := c.w, q.process
	w.calls.Add(1)
	called := w.now()
	if p.store.Sync(ctx) == nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		p.synced = max(p.synced, called.seq)
	}
}

func (c *client) set(ctx context.Context, q request) {
	w, p, options := c.w, q.process, c.w.Caches[q.cache]
	records := w.records(c.random, p, q.cache, oneOf(c.random, 1, 1, 3))
	keyBuilt := w.now().seq
	c.maybePause()

	l := &load{by: p, began: never, outermost: never, ended: w.clock(), dependencies: dependencies{oldestLoad: w.clock(), deadline: forever}}
	items, changes := make([]gencache.Item[ref], len(records)), make([]*change, len(records))
	ttl := oneOf(c.random, 0, 0, 0, 10*time.Millisecond)
	w.calls.Add(1 - int64(len(records))) // commit counts each
	for i, r := range records {
		changes[i] = w.commit(p, func(change *change) {
			v := &value{address: r.address, load: l, keyBuilt: keyBuilt, ttl: cmp.Or(ttl, options.TTL)}
			items[i] = gencache.Item[ref]{Key: r.key, Value: w.add(v), TTL: ttl}
			if !r.versioned() {
				w.withoutLog(change, q.cache)
			}
			if q.bypass {
				l.private = true
				w.deletes[r.cache][r.id] = append(w.deletes[r.cache][r.id], change)
			} else {
				w.sets[r.address] = append(w.sets[r.address], change)
			}
		})
	}
	var err error
	if len(items) == 1 && ttl == 0 {
		err = p.caches[q.cache].Set(ctx, items[0].Key, items[0].Value)
	} else {
		err = p.caches[q.cache].SetMulti(ctx, items)
	}
	w.mu.Lock()
	l.began = w.tick()
	l.outermost = l.began
	w.mu.Unlock()

	for i, r := range records {
		_, scoped := r.scope()
		inRemote := options.Remote && (w.Log || !scoped)
		switch {
		case q.bypass:
			w.returned(changes[i], true, err)
		case p.record(r.address).key != r.key: // it may have found its key outdated, and done nothing
		case inRemote && r.versioned(): // the remote does not order two values of one version
		default:
			w.returned(changes[i], !r.versioned(), err)
		}
	}
}
