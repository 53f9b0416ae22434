package engine

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/work"
)

// catch runs f, and returns its panic apart from its error.
func catch(f func() error) (p *work.Panic, err error) {
	if errors.As(work.Protect(func() error { err = f(); return nil }), &p) {
		if inner, ok := p.Value.(*work.Panic); ok { // from the loader's own goroutine, with its stack
			p = inner
		}
	}
	return p, err
}

// runDetached is run on another goroutine, which goes on if the caller leaves. The items that it was working on
// are then replaced by failed ones.
func (f fetch[V]) runDetached(items []*Item[V]) error {
	var open []int
	for i, it := range items {
		if it.State != Done {
			open = append(open, i)
		}
	}
	if len(open) == 0 {
		return f.run(items)
	}
	settled := inState(items, Done)
	theirs := slices.Clone(where(items, func(it *Item[V]) bool { return it.State != Done }))
	type result struct {
		panic *work.Panic
		err   error
	}
	done, left := make(chan result), make(chan struct{})
	f.reportAll(settled)
	f.refresh(settled)
	f.c.store.group.Go(func() {
		p, err := catch(func() error { return f.run(theirs) })
		select {
		case done <- result{p, err}:
		case <-left:
			if p != nil {
				f.c.store.logPanic("a load that nobody waits for", f.c.name, p)
			}
		}
	})
	select {
	case r := <-done:
		if r.panic != nil {
			panic(r.panic.Value)
		}
		return r.err
	case <-f.ctx.Done():
	}
	close(left)
	for _, i := range open {
		items[i] = &Item[V]{Key: items[i].Key, State: Done, outcome: outcome[V]{Err: f.ctx.Err(), Deps: noDeps}}
	}
	return nil
}

// refresh starts one background load for those of items that were served stale and are not being loaded.
func (f fetch[V]) refresh(items []*Item[V]) {
	var again []*Item[V]
	for _, it := range items {
		if it.stale {
			again = append(again, &Item[V]{Key: it.Key, position: it.position, reported: true})
		}
	}
	// A loader that has run past its LoadTimeout has no frame any more, so since does not say how old its data is.
	if len(again) == 0 || f.ctx.Err() != nil {
		return
	}
	// No load encloses it and no request waits for it, but the loader may hold data as old as the caller's.
	ctx := amend(context.WithoutCancel(f.ctx), func(r *request) { *r = request{} })
	bg := fetch[V]{f.c.Begin(ctx), f.loader}
	bg.since, bg.detached = f.since, true
	bg.claimLocally(again)
	if again = inState(again, Mine); len(again) > 0 {
		f.c.store.group.Go(func() {
			if p, _ := catch(func() error { return bg.run(again) }); p != nil {
				f.c.store.logPanic("a refresh", f.c.name, p)
			}
		})
	}
}

// FetchAsync is Fetch on another goroutine. It takes its place among the key's callers before it returns.
func (c *Cache[V]) FetchAsync(ctx context.Context, k *key.Key, load func(context.Context) (V, error), done func(V, error)) {
	address := k.Address()
	c.callbacks.mu.Lock()
	before, mine := c.callbacks.join(address)
	finish := c.startOne(ctx, k, load)
	c.callbacks.mu.Unlock()

	c.store.group.Go(func() {
		defer c.callbacks.leave(address, mine)
		var v V
		err := errLoaderCrashed
		defer func() { // deferred, for the loader may end this goroutine
			if before != nil {
				<-before
			}
			if done != nil {
				_ = c.protect("a FetchAsync callback", func() error { done(v, err); return nil })
			}
		}()
		var p *work.Panic
		if p, err = catch(func() (err error) { v, err = finish(); return err }); p != nil {
			c.store.logPanic("the loader of FetchAsync", c.name, p)
			err = errors.Join(errLoaderCrashed, p)
		}
	})
}

// callbackOrder chains the FetchAsync calls of each key: a callback runs when the channel before its own is closed.
type callbackOrder struct {
	mu   sync.Mutex
	last map[key.Key]chan struct{}
}

// join needs mu held.
func (o *callbackOrder) join(k key.Key) (before, mine chan struct{}) {
	if o.last == nil {
		o.last = map[key.Key]chan struct{}{}
	}
	before, mine = o.last[k], make(chan struct{})
	o.last[k] = mine
	return before, mine
}

func (o *callbackOrder) leave(k key.Key, mine chan struct{}) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.last[k] == mine {
		delete(o.last, k)
	}
	close(mine)
}
