package engine

import (
	"hash/maphash"
	"slices"
	"strings"
	"unsafe"

	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/size"
	"github.com/gencache/gencache/internal/touch"
	"github.com/gencache/gencache/internal/work"
)

// terms are the conditions that few entries have. Entries share them where they can, which spares a hit a read of
// main memory, so they never change.
type terms struct {
	gens   string        // of the key that the entry was stored under
	scopes []touch.Scope // all that it depends on
	hard   work.Time     // the deadline that StaleFor and StaleIfError do not extend
	kind   entryKind
}

type entryKind uint8

const (
	holdsValue entryKind = iota
	holdsNotFound
	holdsNothing // stands for a value that was too large, to replace its predecessor and to explain the misses
)

var (
	noTerms       = &terms{hard: work.Never}
	tooLargeTerms = &terms{hard: work.Never, kind: holdsNothing}
)

// termsOf returns the terms of an entry that depends on k's generations and nothing else.
func (c *core) termsOf(k *key.Key) *terms {
	gens := k.Gens()
	if gens == "" {
		return noTerms
	}
	cell := &c.store.keyTerms[maphash.String(seed, gens)%recentCells]
	if t := cell.Load(); t != nil && t.gens == gens {
		return t
	}
	t := &terms{gens: gens, hard: work.Never}
	for scope := range key.Generations(gens) {
		t.scopes = append(t.scopes, touch.NewScope(scope))
	}
	if len(gens) <= recentBytes {
		cell.Store(t)
	}
	return t
}

// termsWith returns the terms of an entry under k that depends on scopes, which include those of k.
func (c *core) termsWith(k *key.Key, scopes []touch.Scope) *terms {
	if t := c.termsOf(k); sameList(scopes, t.scopes) {
		return t
	}
	gens := k.Gens()
	hash, bytes := maphash.String(seed, gens), len(gens)
	for _, scope := range scopes {
		hash += scope.Hash
		if bytes += len(scope.Name) + int(unsafe.Sizeof(scope)); bytes > recentBytes {
			return &terms{gens: gens, scopes: scopes, hard: work.Never}
		}
	}
	cell := &c.store.loadTerms[hash%recentCells]
	t := cell.Load()
	if t == nil || t.gens != gens || !slices.Equal(t.scopes, scopes) {
		t = &terms{gens: gens, scopes: slices.Clone(scopes), hard: work.Never}
		for i := range t.scopes { // the cell must not hold on to what the list or a name is a piece of
			t.scopes[i].Name = strings.Clone(t.scopes[i].Name)
		}
		cell.Store(t)
	}
	return t
}

func (t *terms) cost() int64 {
	if t == noTerms {
		return 0
	}
	bytes := size.Alloc(int64(unsafe.Sizeof(*t))) + size.Alloc(int64(len(t.gens)))
	bytes += size.Alloc(int64(cap(t.scopes)) * int64(unsafe.Sizeof(touch.Scope{})))
	for _, scope := range t.scopes {
		bytes += int64(len(scope.Name))
	}
	return bytes
}
