package engine

import (
	"hash/maphash"
	"strings"
	"sync/atomic"
	"unsafe"

	"github.com/gencache/gencache/internal/clock"
	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/validity/deps"
	"github.com/gencache/gencache/internal/value/size"
)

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
	scopeBytes  uint32     // the part of the entry's cost that is for scopes which no other entry held before
	kind        entryKind
}

type entryKind uint8

const (
	holdsValue entryKind = iota
	holdsNotFound
	tooLargeMarker // stands for a value that was too large, to replace its predecessor and to explain the misses
)

// keyGroupOf returns the group of k, and the bytes that it took if it is new.
func (c *core) keyGroupOf(k *key.Key) (f *keyGroup, bytes int64) {
	// A group has two cells, so that two busy groups seldom push each other out.
	prefix := *k.Prefix()
	hash, cells := maphash.Comparable(seed, prefix), uint64(len(c.keyGroups))
	first, second := &c.keyGroups[hash%cells], &c.keyGroups[hash>>32%cells]
	for _, cell := range [...]*atomic.Pointer[keyGroup]{first, second} {
		if f := cell.Load(); f != nil && f.prefix == prefix {
			return f, 0
		}
	}
	prefix.Kind = strings.Clone(prefix.Kind)
	f = &keyGroup{cache: c, prefix: prefix}
	f.plain = metadata{keyGroup: f, hardExpiry: clock.Never}
	if !first.CompareAndSwap(nil, f) {
		second.Store(f)
	}
	return f, size.Alloc(int64(unsafe.Sizeof(keyGroup{}))) + size.Alloc(int64(len(prefix.Kind)))
}

// share returns metadata that equals m, and the bytes that it took if it is new.
func (s *Store) share(m metadata) (shared *metadata, bytes int64) {
	if m == m.plain {
		return &m.plain, 0
	}
	// What a cell holds is outside the budget, so it may only be small.
	worthSharing := m.scopeBytes == 0 && m.hardExpiry == clock.Never && len(m.generations)+len(m.prefix.Kind) <= recentBytes && m.scopes.Short()
	var cell *atomic.Pointer[metadata]
	if worthSharing {
		cell = &s.metadata[maphash.Comparable(seed, m)%recentCells]
		if known := cell.Load(); known != nil && *known == m {
			return known, 0
		}
	}
	shared = new(metadata)
	if *shared = m; worthSharing {
		cell.Store(shared)
	}
	return shared, size.Alloc(int64(unsafe.Sizeof(m))) + size.Alloc(int64(len(m.generations)))
}
