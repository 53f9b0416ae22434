package engine

import (
	"math/bits"
	"slices"

	"github.com/gencache/gencache/internal/key"
)

// Items is a list of items with distinct identities and versions.
type Items[V any] struct {
	List  []*Item[V]
	index map[uint64]int // by AddressHash, plus 1 for each collision; nil while a scan is faster
	spare []Item[V]      // allocated together, and not used yet
}

const scanUpTo = 16

// Find returns the index of k's item, or -1.
func (s *Items[V]) Find(k *key.Key) int {
	if len(s.List) <= scanUpTo {
		for i, it := range s.List {
			if key.SameAddress(&it.Key, k) {
				return i
			}
		}
		return -1
	}
	s.reindex()
	for hash := k.AddressHash(); ; hash++ {
		i, ok := s.index[hash]
		if !ok {
			return -1
		}
		if key.SameAddress(&s.List[i].Key, k) {
			return i
		}
	}
}

// Add returns k's item and its place in the list. The item is new if added is true.
func (s *Items[V]) Add(k *key.Key) (it *Item[V], i int, added bool) {
	if i := s.Find(k); i >= 0 {
		return s.List[i], i, false
	}
	if len(s.spare) == 0 {
		s.spare = make([]Item[V], min(max(len(s.List), 1), 64))
	}
	it, s.spare = &s.spare[0], s.spare[1:]
	it.Key = *k
	s.List = append(s.List, it)
	return it, len(s.List) - 1, true
}

// grow makes room for n more items.
func (s *Items[V]) grow(n int) {
	s.List = slices.Grow(s.List, n)
	if len(s.spare) == 0 {
		s.spare = make([]Item[V], n)
	}
}

// reindex brings the index up to the list.
func (s *Items[V]) reindex() {
	if s.index == nil {
		s.index = make(map[uint64]int, cap(s.List))
	}
	for i := len(s.index); i < len(s.List); i++ {
		hash := s.List[i].Key.AddressHash()
		for _, taken := s.index[hash]; taken; _, taken = s.index[hash] {
			hash++
		}
		s.index[hash] = i
	}
}

// Misses are the keys of a call that memory could not answer. An item's Index is where the call first asked for it.
type Misses[V any] struct {
	Items[V]
	asked []asked
}

// asked says that the key at a position of the call is that of an item in the list.
type asked struct{ position, item int }

// AddAll adds the keys whose bits are set in missed. The call asked for the first of keys at position start.
func (m *Misses[V]) AddAll(keys []key.Key, missed uint64, start int) {
	if missed == 0 {
		return
	}
	m.grow(bits.OnesCount64(missed))
	m.asked = slices.Grow(m.asked, bits.OnesCount64(missed))
	for ; missed != 0; missed &= missed - 1 {
		at := bits.TrailingZeros64(missed)
		it, i, added := m.Add(&keys[at])
		if added {
			it.Index = start + at
		}
		m.asked = append(m.asked, asked{start + at, i})
	}
}

// Fill gives each position that missed the answer of its item.
func Fill[V any, R ~Result[V]](c *Cache[V], m *Misses[V], results []R) {
	for _, a := range m.asked {
		it := m.List[a.item]
		results[a.position] = R(Result[V]{c.ForCaller(it), it.Found})
	}
}

// InState returns those of items that are in state s.
func InState[V any](items []*Item[V], s State) []*Item[V] {
	if len(items) == 1 { // as in a Fetch, which comes here about ten times
		if items[0].State == s {
			return slices.Clip(items)
		}
		return nil
	}
	return Where(items, func(it *Item[V]) bool { return it.State == s })
}

// Where returns the items that keep accepts. It makes no copy if that is all of them.
func Where[V any](items []*Item[V], keep func(*Item[V]) bool) []*Item[V] {
	n := 0
	for n < len(items) && keep(items[n]) {
		n++
	}
	kept := items[:n:n] // the first append copies it
	for _, it := range items[min(n+1, len(items)):] {
		if keep(it) {
			kept = append(kept, it)
		}
	}
	return kept
}

// extend appends items to a list. It makes no copy if the list was empty.
func extend[V any](list *[]*Item[V], items []*Item[V]) {
	if len(*list) == 0 {
		*list = slices.Clip(items)
	} else {
		*list = append(*list, items...)
	}
}

// drain returns a list, and leaves it empty.
func drain[V any](list *[]*Item[V]) (items []*Item[V]) {
	items, *list = *list, nil
	return items
}
