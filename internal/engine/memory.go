package engine

import (
	"github.com/gencache/gencache/internal/clock"
	"github.com/gencache/gencache/internal/memory"
)

// put adds entries to memory. The lock of the cache's calls is held.
func (c *core) put(nodes []*memory.Node) {
	if len(nodes) == 0 {
		return
	}
	var bytes int64
	for _, n := range nodes {
		bytes += int64(n.Cost - headerOf(n).meta.scopeBytes) // the scopes count themselves, for as long as any entry holds them
	}
	c.counters.Bytes.Add(bytes)
	c.counters.Entries.Add(int64(len(nodes)))
	c.store.memory.Put(nodes...)
	for _, n := range nodes {
		c.store.rules.Stored(n.Hash, &headerOf(n).Entry)
	}
}

// discard gives up an entry's hold on its scopes. Those that it paid for and that others still hold stay charged to the
// budget, until the last holder gives them back.
func (h *header) discard() {
	if h.meta.scopes != nil {
		h.meta.cache.store.memory.Charge(int64(h.meta.scopeBytes) - h.meta.scopes.Release())
	}
}

func onExit(n *memory.Node, evicted bool) {
	h := headerOf(n)
	counters := &h.meta.cache.counters
	counters.Bytes.Add(-int64(n.Cost - h.meta.scopeBytes))
	counters.Entries.Add(-1)
	if evicted {
		counters.Evictions.Add(1)
	}
	h.discard()
}

// obsolete tells which of some entries, each the newest of its identity, can never be served again, not even as stale
// values.
func (s *Store) obsolete(nodes []*memory.Node) (bits uint64) {
	// Most of the time goes to misses of the processor's cache. This loop reads both ends of each header and does
	// nothing else, so that they overlap.
	for _, n := range nodes {
		if h := headerOf(n); h.Cost == 0 || h.meta == nil {
			panic("gencache: an entry is incomplete")
		}
	}
	var now clock.Reading
	for i, n := range nodes {
		h := headerOf(n)
		expired := h.Expires != clock.Never && s.clock.Read(&now) >= h.staleUntil(h.meta.cache.grace())
		if expired || !s.rules.Outdated(h.subject(), &h.Entry, true).Valid() {
			bits |= 1 << i
		}
	}
	return bits
}

func (s *Store) markDeleted(identity uint64) {
	if n := s.memory.Current(identity); n != nil {
		headerOf(n).MarkDeleted()
	}
}
