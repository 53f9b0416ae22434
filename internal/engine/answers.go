package engine

import (
	"context"
	"fmt"
	"sync"

	"github.com/gencache/gencache/internal/key"
)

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
