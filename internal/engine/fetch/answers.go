package fetch

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/gencache/gencache/internal/engine"
	"github.com/gencache/gencache/internal/key"
)

// answers collects what a loader gives. It is safe for concurrent use, and ignores what comes after the load has ended.
type answers[V any] struct {
	items []*engine.Item[V] // the loader's goroutines read only Key and Index

	mu      sync.Mutex // guards all below, until closed is set
	given   []answer[V]
	one     [1]answer[V]    // spares most loads an allocation for given
	next    int             // where the next answer goes if they come in order
	index   engine.Items[V] // finds the others
	unasked error           // about the first answer that fits no item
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

func newAnswers[V any](items []*engine.Item[V]) *answers[V] {
	a := &answers[V]{items: items, index: engine.Items[V]{List: items}}
	a.given = slices.Grow(a.one[:0], len(items))[:len(items)]
	return a
}

// whileOpen calls change under the lock, unless the load has ended.
func (a *answers[V]) whileOpen(change func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.closed {
		change()
	}
}

func (a *answers[V]) set(i int, v V, m match) {
	a.whileOpen(func() {
		if m >= a.given[i].match {
			a.given[i] = answer[V]{v, m}
		}
	})
}

func (a *answers[V]) fail(err error) {
	a.whileOpen(func() { a.unasked = cmp.Or(a.unasked, err) })
}

// setExact gives v to the item of k, and reports whether there is one.
func (a *answers[V]) setExact(k *key.Key, v V) (asked bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	i := a.next
	if i < len(a.items) && key.SameAddress(&a.items[i].Key, k) {
		a.next++
	} else if i = a.index.Find(k); i < 0 {
		return false
	}
	if !a.closed {
		a.given[i] = answer[V]{v, exact}
	}
	return true
}

// close ends the load, and returns the error of the first answer that nobody had asked for.
func (a *answers[V]) close() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closed = true
	return a.unasked
}

// loader adapts the user's bulk loader, and matches its answers to items by key.
func (bulk Bulk[R, V]) loader(records []R) loader[V] {
	return func(ctx context.Context, a *answers[V]) error {
		missing := make([]R, len(a.items))
		for i, it := range a.items {
			missing[i] = records[it.Index]
		}
		requests := sync.OnceValue(func() map[key.Key]*request { return bulk.requests(records, a.items) })
		return bulk.Load(ctx, missing, func(r R, v V) {
			k := bulk.Key(r)
			if a.setExact(&k, v) {
				return
			}
			if !k.Valid() {
				a.fail(fmt.Errorf("the loader's answer: %w", k.Err()))
				return
			}
			asked := requests()[k.Identity()]
			if asked == nil {
				a.fail(fmt.Errorf("gencache: the loader answered %s, which nobody asked for", k.String()))
				return
			}
			for _, i := range asked.items {
				a.set(i, v, asked.match)
			}
		})
	}
}

// request is how a call asked for one identity.
type request struct {
	first key.Key
	items []int // that are being loaded
	match match // how well the best answer fits, if it has none of the requested versions
}

// requests returns the call's requests by identity. Only an answer that matches no key exactly needs them.
func (bulk Bulk[R, V]) requests(records []R, items []*engine.Item[V]) map[key.Key]*request {
	requests := map[key.Key]*request{}
	note := func(k *key.Key) *request {
		asked := requests[k.Identity()]
		if asked == nil {
			asked = &request{first: *k, match: otherVersion}
			requests[k.Identity()] = asked
		} else if !key.SameAddress(&asked.first, k) {
			asked.match = ambiguous
		}
		return asked
	}
	loading := map[int]bool{}
	for i, it := range items {
		asked := note(&it.Key)
		asked.items = append(asked.items, i)
		loading[it.Index] = true
	}
	for index, r := range records {
		if !loading[index] { // the loader may have refreshed the others in place
			k := bulk.Key(r)
			note(&k)
		}
	}
	return requests
}
