package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/work"
)

// load calls the loader for items, which are Mine, and commits what comes of it. A panic passes through.
func (f fetch[V]) load(items []*Item[V]) error {
	if len(items) == 0 {
		return nil
	}
	a := &answers[V]{items: items, given: make([]answer[V], len(items))}
	if err := f.Err(); err != nil && !f.detached {
		f.settle(a, noDeps, err)
		return err
	}
	if f.Repeats(len(items), func(k *key.Key) bool { return a.find(k) >= 0 }) {
		f.settle(a, noDeps, ErrCycle)
		return ErrCycle
	}

	keys := make([]*key.Key, len(items))
	frame := f.NewFrame(keys...)
	for i, it := range items {
		keys[i] = &it.Key
		it.Watch(frame)
	}
	began, err := time.Now(), errLoaderCrashed
	// Deferred, so that waiters hear of a panic or a Goexit while it goes on its way.
	defer func() {
		f.CountLoad(len(items), time.Since(began), err)
		f.settle(a, frame.Close(), err)
	}()
	if f.detached {
		err = f.callDetached(frame, a)
	} else {
		err = f.loader(frame.Context(f.ctx), a)
	}
	if unasked := a.close(); err == nil {
		err = unasked
	}
	return err
}

// settle turns the answers of a load that ended with err into outcomes.
func (f fetch[V]) settle(a *answers[V], deps Deps, err error) {
	_ = a.close()
	// When the caller has left, an error is most likely its doing, and a missing answer proves nothing.
	gaveUp := !f.detached && f.ctx.Err() != nil
	if gaveUp && err == nil {
		err = f.ctx.Err()
	}
	crashed := errors.Is(err, errLoaderCrashed)
	for i, it := range a.items {
		it.Depend(deps)
		given := &a.given[i]
		if given.match == ambiguous || given.match == otherVersion {
			it.Deps.Withhold(OtherVersion)
		}
		if given.match >= otherVersion && !crashed {
			it.Value, it.Found = given.value, true
			if a.cutShort { // the loader may have been about to call DependOn, ExpireAt or DontStore
				it.Deps.Withhold(DontStore)
			}
		} else {
			it.Err = err
		}
	}
	if gaveUp {
		f.release(where(a.items, func(it *Item[V]) bool { return it.Err != nil }))
	}
	f.Commit(inState(a.items, Mine))
}

// answers collects what a loader gives. It is safe for concurrent use, and ignores what comes after the load.
type answers[V any] struct {
	items []*Item[V] // of which only Key and position are read

	cutShort bool // the load ended before its loader returned; for the goroutine that settles it

	mu      sync.Mutex
	given   []answer[V]
	next    int      // where the next answer goes if they come in order
	index   Items[V] // of items, made when they do not
	unasked error
	closed  bool
}

type answer[V any] struct {
	value V
	match match
}

// match is how well an answer fits its item. A better one replaces a worse one.
type match uint8

const (
	unanswered   match = iota
	ambiguous          // the record exists, at a version that could be meant for several items
	otherVersion       // returned, but not stored
	exact
)

func (a *answers[V]) set(i int, v V, m match) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.closed && m >= a.given[i].match {
		a.given[i] = answer[V]{v, m}
	}
}

// find returns the index of k's item, or -1.
func (a *answers[V]) find(k *key.Key) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.next < len(a.items) && key.SameAddress(&a.items[a.next].Key, k) {
		a.next++
		return a.next - 1
	}
	a.index.List = a.items
	a.index.reindex()
	return a.index.Find(k)
}

func (a *answers[V]) fail(err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.unasked == nil {
		a.unasked = err
	}
}

// close returns the error of the first answer that nobody had asked for.
func (a *answers[V]) close() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closed = true
	return a.unasked
}

// bulkLoader adapts the loader of FetchMulti, matching its answers to items by key.
func bulkLoader[R, V any](records []R, keyOf func(R) key.Key, load func(context.Context, []R, func(R, V)) error) loader[V] {
	return func(ctx context.Context, a *answers[V]) error {
		missing := make([]R, len(a.items))
		for i, it := range a.items {
			missing[i] = records[it.position]
		}
		asked := sync.OnceValue(func() map[key.Key]*asking { return askings(records, keyOf, a.items) })
		return load(ctx, missing, func(r R, v V) {
			k := keyOf(r)
			if i := a.find(&k); i >= 0 {
				a.set(i, v, exact)
			} else if !k.Valid() {
				a.fail(fmt.Errorf("the loader's answer: %w", k.Err()))
			} else if ask := asked()[k.Identity()]; ask == nil {
				a.fail(fmt.Errorf("gencache: the loader answered %s, which nobody asked for", k.String()))
			} else {
				for _, i := range ask.items {
					a.set(i, v, ask.match)
				}
			}
		})
	}
}

// asking is how a call asked for one identity.
type asking struct {
	first key.Key
	items []int // that are being loaded
	match match // of an answer at none of their versions
}

func askings[R, V any](records []R, keyOf func(R) key.Key, items []*Item[V]) map[key.Key]*asking {
	asked := map[key.Key]*asking{}
	note := func(k *key.Key) *asking {
		ask := asked[k.Identity()]
		if ask == nil {
			ask = &asking{first: *k, match: otherVersion}
			asked[k.Identity()] = ask
		} else if !key.SameAddress(&ask.first, k) {
			ask.match = ambiguous
		}
		return ask
	}
	loading := map[int]bool{}
	for i, it := range items {
		ask := note(&it.Key)
		ask.items, loading[it.position] = append(ask.items, i), true
	}
	for position, r := range records {
		if !loading[position] { // the loader may have refreshed the others in place
			k := keyOf(r)
			note(&k)
		}
	}
	return asked
}

// callDetached runs the loader on its own goroutine, for LoadTimeout at most. Its panic goes on in this one.
func (f fetch[V]) callDetached(frame *Frame, a *answers[V]) error {
	result, err := work.Call(frame.Context(f.ctx), f.c.store.group, f.c.LoadTimeout, func(ctx context.Context) (error, error) {
		if err := f.loader(ctx, a); err != nil {
			return err, nil
		}
		return ctx.Err(), nil // a loader that ran out of time may have stopped early without saying so
	})
	a.cutShort = err != nil
	var p *work.Panic
	switch {
	case errors.As(err, &p):
		panic(p)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("gencache: cache %q: the load ran past LoadTimeout: %w", f.c.name, err)
	case err != nil:
		return err
	}
	return result
}
