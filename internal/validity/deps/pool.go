package deps

import (
	"cmp"
	"hash/maphash"
	"slices"
	"sync/atomic"
	"weak"

	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/validity/touch"
)

const (
	// A union of up to this many scopes copies them. A larger one refers to its parts.
	smallSet = 8

	poolCells = 2048
	// A Pool keeps a set alive only if its names take no more than this, because no budget counts what it keeps.
	maxPooledBytes = 128
)

// A Pool makes the sets of one store. It remembers recent ones, so that values with equal scopes usually share a set.
type Pool struct {
	short [poolCells]atomic.Pointer[Set]
	long  [poolCells]atomic.Pointer[weak.Pointer[Set]]
	keys  [poolCells]atomic.Pointer[keySet]
}

type keySet struct {
	generations string
	set         *Set
}

var seed = maphash.MakeSeed()

func (s *Set) small() bool { return len(s.parts) == 0 && len(s.scopes) <= smallSet }

// Short reports whether s takes so little memory that it may be remembered outside the budget.
func (s *Set) Short() bool { return s == nil || s.short }

// OfKey returns the scopes whose generations k holds.
func (p *Pool) OfKey(k *key.Key) *Set {
	generations := k.Gens()
	if generations == "" {
		return nil
	}
	cell := &p.keys[maphash.String(seed, generations)%poolCells]
	if known := cell.Load(); known != nil && known.generations == generations {
		return known.set
	}
	var scopes []touch.Scope
	for name := range key.Generations(generations) {
		scopes = append(scopes, touch.NewScope(name))
	}
	set := p.Of(scopes)
	if len(generations) <= maxPooledBytes {
		cell.Store(&keySet{generations, set})
	}
	return set
}

// Of returns the set of scopes. It reorders the slice, and keeps the names but not the slice.
func (p *Pool) Of(scopes []touch.Scope) *Set {
	if len(scopes) == 0 {
		return nil
	}
	scopes = sortScopes(scopes)
	var hash uint64
	var bytes int
	for _, scope := range scopes {
		hash = key.Mix(hash + scope.Hash + uint64(scope.Columns))
		bytes = bytes + len(scope.Name)
	}
	cell := hash % poolCells
	short := len(scopes) <= smallSet && bytes <= maxPooledBytes
	var set *Set
	if short {
		set = p.short[cell].Load()
	} else if known := p.long[cell].Load(); known != nil {
		set = known.Value()
	}
	if set != nil && slices.Equal(set.scopes, scopes) {
		return set
	}
	set = &Set{scopes: slices.Clone(scopes), short: short}
	for i := range scopes {
		set.add(traitsOf(&scopes[i]))
	}
	if short {
		p.short[cell].Store(set)
	} else {
		known := weak.Make(set)
		p.long[cell].Store(&known)
	}
	return set
}

// Union returns the set of all scopes in sets. Its cost does not depend on how large they are.
func (p *Pool) Union(sets ...*Set) *Set {
	var first *Set
	var scopes int
	var several bool
	allSmall := true
	for _, s := range sets {
		if s == nil || s == first {
			continue
		}
		several = first != nil
		first = cmp.Or(first, s)
		scopes = scopes + len(s.scopes)
		allSmall = allSmall && s.small()
	}
	switch {
	case !several:
		return first
	case allSmall && scopes <= 4*smallSet: // repeats may leave it small
		all := make([]touch.Scope, 0, 4*smallSet)
		for _, s := range distinct(sets) {
			all = append(all, s.scopes...)
		}
		return p.Of(all)
	}
	union := &Set{parts: slices.Clone(distinct(sets))}
	for _, part := range union.parts {
		union.add(part.traits)
	}
	return union
}

// distinct returns sets without nils and repeats.
func distinct(sets []*Set) []*Set {
	kept := make([]*Set, 0, len(sets))
	seen := map[*Set]bool{nil: true}
	for _, s := range sets {
		if !seen[s] {
			kept = append(kept, s)
			seen[s] = true
		}
	}
	return kept
}

// sortScopes orders scopes, and joins the repeats of each into one that has all their columns.
func sortScopes(scopes []touch.Scope) []touch.Scope {
	slices.SortFunc(scopes, func(a, b touch.Scope) int {
		return cmp.Or(cmp.Compare(a.Hash, b.Hash), cmp.Compare(a.Name, b.Name))
	})
	kept := scopes[:0]
	for _, scope := range scopes {
		if last := len(kept) - 1; last >= 0 && kept[last].Name == scope.Name {
			kept[last].Columns = kept[last].Columns.Union(scope.Columns)
		} else {
			kept = append(kept, scope)
		}
	}
	return kept
}

// Merge returns the dependencies of a value that has both a and b.
func (p *Pool) Merge(a, b Deps) Deps {
	a.merge(&b)
	a.Scopes = p.Union(a.Scopes, b.Scopes)
	return a
}
