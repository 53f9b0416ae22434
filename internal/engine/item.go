package engine

import (
	"sync/atomic"

	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/work"
)

// State is where an Item stands in its Batch.
type State uint8

// An Item starts Unclaimed. Claim moves it to one of the others, and Await may move it back.
const (
	Unclaimed State = iota
	Mine            // the batch must load it, and Commit it
	Waiting         // another batch is loading it
	Done
)

// Item is one distinct key of a Batch, and what became of it.
type Item[V any] struct {
	Key   key.Key
	Label *Label // what a trace shows in place of Key
	outcome[V]
	State State

	position  int     // of its first request
	why       verdict // memory did not answer
	reported  bool    // counted and traced, which happens once however often it is claimed
	unshared  bool    // neither the remote nor another caller may answer it
	duplicate bool    // it is loaded beside the key's running load, and not stored
	refused   bool    // a load that it waited for gave an answer that it could not take
	stale     bool
	old       bool // an expired value for it is kept somewhere

	owner   *Batch[V]             // set once it enters Cache.flights
	frame   atomic.Pointer[Frame] // of its load, for callers that consider joining
	landing *landing[V]           // made by the first to join; guarded by Cache.mu
	awaited *landing[V]           // of the load that it joined
}

// Label names a fragment as its user knows it.
type Label struct {
	Partial string
	Key     key.Key
}

// outcome is an answer to a key.
type outcome[V any] struct {
	Value V
	Found bool
	Err   error
	Deps  Deps

	hard work.Time // Deps.expires without the cache's own TTL
	asOf uint64
}

// Watch tells callers that consider joining the item's load where its dependencies are being collected.
func (it *Item[V]) Watch(f *Frame) { it.frame.Store(f) }

// Items is a list of items with distinct identities and versions.
type Items[V any] struct {
	List  []*Item[V]
	index map[uint64]int // by addressHash, plus 1 for each collision; nil while a scan is faster
	spare []Item[V]
}

const scanUpTo = 16

// Find returns the index of k's item, or -1.
func (s *Items[V]) Find(k *key.Key) int {
	if s.index == nil {
		for i, it := range s.List {
			if key.SameAddress(&it.Key, k) {
				return i
			}
		}
		return -1
	}
	for hash := addressHash(k); ; hash++ {
		if i, ok := s.index[hash]; !ok {
			return -1
		} else if key.SameAddress(&s.List[i].Key, k) {
			return i
		}
	}
}

// Add returns the index of k's item, which is new if added is true.
func (s *Items[V]) Add(k *key.Key) (i int, added bool) {
	if i := s.Find(k); i >= 0 {
		return i, false
	}
	if len(s.spare) == 0 {
		s.spare = make([]Item[V], min(max(len(s.List), 2), 64))
	}
	it := &s.spare[0]
	it.Key, s.spare = *k, s.spare[1:]
	s.List = append(s.List, it)
	s.reindex()
	return len(s.List) - 1, true
}

// reindex brings the index up to the list.
func (s *Items[V]) reindex() {
	if len(s.List) <= scanUpTo {
		return
	}
	if s.index == nil {
		s.index = map[uint64]int{}
	}
	for i := len(s.index); i < len(s.List); i++ {
		hash := addressHash(&s.List[i].Key)
		for _, taken := s.index[hash]; taken; _, taken = s.index[hash] {
			hash++
		}
		s.index[hash] = i
	}
}

// inState returns those of items that are in state s.
func inState[V any](items []*Item[V], s State) []*Item[V] {
	return where(items, func(it *Item[V]) bool { return it.State == s })
}

// where returns the items that keep accepts. That is items itself if it accepts them all.
func where[V any](items []*Item[V], keep func(*Item[V]) bool) []*Item[V] {
	n := 0
	for n < len(items) && keep(items[n]) {
		n++
	}
	kept := items[:n:n]
	for _, it := range items[min(n+1, len(items)):] {
		if keep(it) {
			kept = append(kept, it)
		}
	}
	return kept
}
