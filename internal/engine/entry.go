package engine

import (
	"fmt"
	"hash/maphash"
	"strings"
	"sync/atomic"
	"unsafe"

	"github.com/gencache/gencache/internal/clock"
	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/memory"
	"github.com/gencache/gencache/internal/validity"
	"github.com/gencache/gencache/internal/validity/deps"
	"github.com/gencache/gencache/internal/value/clone"
	"github.com/gencache/gencache/internal/value/size"
)

// entry is a value in memory.
type entry[V any] struct {
	header
	value V
}

// header is the part of an entry that does not depend on its value type. With a value of two words, such as a string,
// an entry fills two cache lines exactly.
type header struct {
	memory.Node
	num  uint64 // with text and its key group, the key's identity
	text string
	validity.Entry
	meta *metadata
}

// Each of the three types starts with the one before, and every node in memory is part of an entry. entryOf is
// right once meta.cache has been compared, since a cache has one value type.
func headerOf(n *memory.Node) *header    { return (*header)(unsafe.Pointer(n)) }
func entryOf[V any](h *header) *entry[V] { return (*entry[V])(unsafe.Pointer(h)) }

func (h *header) found() bool { return h.meta.kind == holdsValue }

func (h *header) subject() validity.Subject {
	m := h.meta
	return validity.Subject{Identity: h.Hash, Cache: m.cache.scope, Scopes: m.scopes, Versioned: m.prefix.Versioned()}
}

// ttlOnly reports whether a deadline is all that keeps a value fresh.
func ttlOnly(expires clock.Time, scopes *deps.Set, prefix *key.Prefix) bool {
	return expires != clock.Never && !scopes.FollowsData() && !prefix.Versioned()
}

func (h *header) ttlOnly() bool { return ttlOnly(h.Expires, h.meta.scopes, &h.meta.prefix) }

// deps returns what a value inherits if it is built from this one.
func (h *header) deps() deps.Deps {
	d := deps.None
	d.Scopes = h.meta.scopes
	d.Expires = h.Expires
	d.LoadedAt = h.LoadedAt
	if h.ttlOnly() {
		d.NoteTTLOnly()
	}
	return d
}

// newEntry returns the entry for an outcome, whose value it replaces with the copy that is kept. The entry must be
// given to put or to discard.
//
// If the value cannot be kept, it returns why, and an entry that holds nothing, or nil if even that is too large.
func (c *Cache[V]) newEntry(k *key.Key, o *outcome[V]) (e *entry[V], err error) {
	s := c.store
	e = new(entry[V])
	e.Expires = o.Expires
	e.LoadedAt = o.LoadedAt
	e.SetAsOf(o.AsOf)
	group, groupBytes := c.keyGroupOf(k)
	emptyBytes := memory.Overhead + size.Alloc(int64(unsafe.Sizeof(*e))) + groupBytes + c.setKey(&e.header, k)

	meta := metadata{keyGroup: group, generations: k.Gens(), scopes: o.Scopes, hardExpiry: o.hardExpiry, kind: holdsNotFound}
	meta.loadTick = unprovenSince(&o.Loaded)
	var valueBytes, metaBytes int64
	if o.Found {
		meta.kind = holdsValue
		valueBytes, err = c.adopt(o)
		e.value = o.Value
		meta.shape = o.shape
	}
	scopeBytes := o.Scopes.Retain(&c.counters.Bytes)
	meta.scopeBytes = uint32(min(scopeBytes, memory.MaxCost))
	e.meta, metaBytes = s.share(meta)

	limit := s.memory.Limit()
	overhead := emptyBytes + metaBytes + scopeBytes
	if err == nil && valueBytes > limit-overhead {
		err = fmt.Errorf("%w: %d bytes and %d of overhead, over the limit of %d (MaxBytes/8)", ErrTooLarge, valueBytes, overhead, limit)
	}
	if err == nil {
		e.Cost = uint32(valueBytes + overhead)
		return e, nil
	}

	// The entry becomes a marker, which holds neither the value nor its scopes.
	s.memory.Charge(scopeBytes - o.Scopes.Release())
	e.meta, metaBytes = s.share(metadata{keyGroup: group, hardExpiry: clock.Never, kind: tooLargeMarker})
	if emptyBytes+metaBytes > limit {
		return nil, err
	}
	e.value = *new(V)
	e.Cost = uint32(emptyBytes + metaBytes)
	return e, err
}

// setKey gives h the identity and version of k, and returns the bytes that this took.
func (c *core) setKey(h *header, k *key.Key) (bytes int64) {
	h.Hash = c.slot(k)
	h.Version = k.Version()
	h.num, h.text = k.ID()
	if k.HasTextID() {
		h.text = strings.Clone(h.text) // an id may be a piece of a whole request
	}
	return size.Alloc(int64(len(h.text)))
}

// keyGroup is what the keys of many entries have in common.
type keyGroup struct {
	cache  *core
	prefix key.Prefix
	plain  metadata // of its entries that hold a value, and depend on nothing but their key and a TTL
}

// metadata is what entries often have in common. They share it where they can, which spares a hit a read of main
// memory, so it never changes.
type metadata struct {
	*keyGroup
	generations string     // of the key that the entry was stored under
	scopes      *deps.Set  // all that it depends on
	hardExpiry  clock.Time // the deadline that StaleFor and StaleIfError do not extend
	// loadTick is the tick at which the load began, plus 1. It is set only where verification needs it: see unprovenSince.
	loadTick   uint64
	scopeBytes uint32 // the part of the entry's cost that is for scopes which no other entry held before
	kind       entryKind
	shape      clone.Shape // of the value
}

type entryKind uint8

const (
	holdsValue entryKind = iota
	holdsNotFound
	tooLargeMarker // stands for a value that was too large, to replace its predecessor and to explain the misses
)

var seed = maphash.MakeSeed()

// keyGroupOf returns the group of k, and the bytes that it took if it is new.
func (c *core) keyGroupOf(k *key.Key) (group *keyGroup, bytes int64) {
	// A group has two cells, so that two busy groups seldom push each other out.
	prefix := *k.Prefix()
	hash := maphash.Comparable(seed, prefix)
	cells := uint64(len(c.keyGroups))
	first, second := &c.keyGroups[hash%cells], &c.keyGroups[hash>>32%cells]
	for _, cell := range [...]*atomic.Pointer[keyGroup]{first, second} {
		if group := cell.Load(); group != nil && group.prefix == prefix {
			return group, 0
		}
	}
	prefix.Kind = strings.Clone(prefix.Kind)
	group = &keyGroup{cache: c, prefix: prefix}
	group.plain = metadata{keyGroup: group, hardExpiry: clock.Never, shape: clone.Tree}
	if !first.CompareAndSwap(nil, group) {
		second.Store(group)
	}
	return group, size.Alloc(int64(unsafe.Sizeof(keyGroup{}))) + size.Alloc(int64(len(prefix.Kind)))
}

// share returns metadata that equals m, and the bytes that it took if it is new.
func (s *Store) share(m metadata) (shared *metadata, bytes int64) {
	if m == m.plain {
		return &m.plain, 0
	}
	// What a cell holds is outside the budget, so it may only be small.
	small := len(m.generations)+len(m.prefix.Kind) <= recentBytes && m.scopes.Short()
	worthSharing := small && m.scopeBytes == 0 && m.hardExpiry == clock.Never
	var cell *atomic.Pointer[metadata]
	if worthSharing {
		cell = &s.metadata[maphash.Comparable(seed, m)%recentCells]
		if known := cell.Load(); known != nil && *known == m {
			return known, 0
		}
	}
	shared = new(metadata)
	*shared = m
	if worthSharing {
		cell.Store(shared)
	}
	return shared, size.Alloc(int64(unsafe.Sizeof(m))) + size.Alloc(int64(len(m.generations)))
}

// put adds entries to memory. The lock of the cache's calls is held.
func (c *core) put(nodes []*memory.Node) {
	if len(nodes) == 0 {
		return
	}
	var bytes int64
	for _, n := range nodes {
		// The scopes count themselves, for as long as any entry holds them.
		bytes += int64(n.Cost - headerOf(n).meta.scopeBytes)
	}
	c.counters.Bytes.Add(bytes)
	c.counters.Entries.Add(int64(len(nodes)))
	c.store.memory.Put(nodes...)
	for _, n := range nodes {
		c.store.rules.Stored(n.Hash, &headerOf(n).Entry)
	}
}

// discard gives up an entry, which may be nil, that does not go to memory after all.
func (e *entry[V]) discard() {
	if e != nil {
		e.releaseScopes()
	}
}

// releaseScopes ends an entry's hold on its scopes. Those that it paid for and that others still hold stay charged to
// the budget, until the last holder gives them back.
func (h *header) releaseScopes() {
	if h.meta.scopes != nil {
		h.meta.cache.store.memory.Charge(int64(h.meta.scopeBytes) - h.meta.scopes.Release())
	}
}

// onExit counts out an entry that has left memory.
func onExit(n *memory.Node, evicted bool) {
	h := headerOf(n)
	counters := &h.meta.cache.counters
	counters.Bytes.Add(-int64(n.Cost - h.meta.scopeBytes))
	counters.Entries.Add(-1)
	if evicted {
		counters.Evictions.Add(1)
	}
	h.releaseScopes()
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
