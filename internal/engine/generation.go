package engine

import (
	"sync/atomic"

	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/touch"
)

// A store keeps the generations and terms that it made lately. Keys and entries then share their strings, which
// compare without being read. Long ones are not kept, because no budget counts them.
const (
	recentCells = 2048
	recentBytes = 128
)

// generation is a scope's key and counter, which were current at the tick asOf.
type generation struct {
	counter uint64
	asOf    atomic.Uint64
	key     key.Key
}

// Generation returns the key of scope as it is now, which the caller must not change.
func (s *Store) Generation(scope string) *key.Key {
	hash, head := touch.Hash(scope), s.touches.Head()
	cell := &s.generations[hash%recentCells]
	g := cell.Load()
	if g != nil && !g.key.IsGenerationOf(scope) {
		g = nil
	}
	if g != nil && g.asOf.Load() == head {
		return &g.key
	}
	if counter := s.touches.Generation(hash); g == nil || g.counter != counter {
		g = &generation{counter: counter, key: key.Generation(scope, counter)}
	}
	g.asOf.Store(head)
	if len(scope) <= recentBytes {
		cell.Store(g)
	}
	return &g.key
}

// outdated returns a scope whose generation has moved on since k was built.
func (s *Store) outdated(k *key.Key) (scope string, found bool) {
	for scope, counter := range key.Generations(k.Gens()) {
		if s.touches.Generation(touch.Hash(scope)) != counter {
			return scope, true
		}
	}
	return "", false
}
