package deps

import (
	"cmp"
	"math"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/gencache/gencache/internal/validity/touch"
	"github.com/gencache/gencache/internal/value/size"
)

// A Set is some scopes of its own and those of other sets. It belongs to one store. The nil Set is empty.
type Set struct {
	scopes []touch.Scope // sorted, without repeats
	parts  []*Set
	traits

	// The result of the last check against the store's touches, which all values with this set share.
	checked   atomic.Uint64               // the tick up to which touches have been looked at
	lastTouch atomic.Uint64               // the latest tick that was found
	touched   atomic.Pointer[touch.Scope] // the scope of that touch, or nil if the table had forgotten it

	refs  atomic.Int32                 // entries and other sets that retain it
	short bool                         // it has few scopes, with short names
	payer atomic.Pointer[atomic.Int64] // the byte count of the cache that first retained it
}

// traits sum up the scopes of a Set, and those of its parts.
type traits struct {
	tables  uint32 // a bit for each table that was read, chosen by its hash
	data    bool   // some scope stands for data, and not only for a key that may be deleted
	tracked bool   // some scope is touched by a database's triggers
	byHand  bool   // some scope is not, other than those of a key and of a cache
}

func traitsOf(scope *touch.Scope) traits {
	if touch.IsIdentityScope(scope.Name) || touch.IsCacheScope(scope.Name) {
		return traits{}
	}
	t := traits{data: !touch.IsOwn(scope.Name), tracked: scope.Tracked(), byHand: !scope.Tracked()}
	if scope.IsTable() {
		t.tables = tableBit(scope.Hash)
	}
	return t
}

func tableBit(hash uint64) uint32 { return 1 << (hash % 32) }

func (t *traits) add(other traits) {
	t.tables |= other.tables
	t.data = t.data || other.data
	t.tracked = t.tracked || other.tracked
	t.byHand = t.byHand || other.byHand
}

// Tracked reports whether the value rests on a tracked query.
func (s *Set) Tracked() bool { return s != nil && s.tracked }

// OnlyTracked reports whether s has scopes, and a database's triggers touch them all.
func (s *Set) OnlyTracked() bool { return s.Tracked() && !s.byHand }

// ReadsTable reports whether s has the scope, of all of a table's rows, that has this hash.
func (s *Set) ReadsTable(hash uint64) bool {
	return s != nil && s.tables&tableBit(hash) != 0 && s.Has(hash)
}

// Has reports whether s has the scope with this hash.
func (s *Set) Has(hash uint64) bool {
	return !s.Every(s.newMemo(), func(scopes []touch.Scope) bool {
		_, found := slices.BinarySearchFunc(scopes, hash, func(s touch.Scope, hash uint64) int { return cmp.Compare(s.Hash, hash) })
		return !found
	})
}

// newMemo returns the map that one call of Every needs.
func (s *Set) newMemo() map[*Set]bool {
	if s == nil || len(s.parts) == 0 {
		return nil
	}
	return map[*Set]bool{}
}

// FollowsData reports whether a change to some data is meant to touch a scope of s.
func (s *Set) FollowsData() bool { return s != nil && s.data }

// Untouched reports that no scope of s was touched after tick, if a few reads and no write can show that.
func (s *Set) Untouched(t *touch.Table, tick uint64) bool {
	if s == nil {
		return true
	}
	if !s.small() {
		return false
	}
	for i := range s.scopes {
		if !t.Untouched(s.scopes[i].Hash, tick) {
			return false
		}
	}
	return true
}

// TouchedAfter reports whether a scope of s was touched after tick, and returns it. A nil scope means that the table
// has forgotten, and that one only may have been. Touches after head may be overlooked.
func (s *Set) TouchedAfter(t *touch.Table, tick, head uint64) (scope *touch.Scope, touched bool) {
	if s == nil {
		return nil, false
	}
	s.check(t, head)
	return s.touched.Load(), s.lastTouch.Load() > tick
}

// check brings lastTouch up to head. Goroutines may do so at once, since both ticks only grow, and checked is written
// last.
func (s *Set) check(t *touch.Table, head uint64) {
	checked := s.checked.Load()
	if checked >= head {
		return
	}
	for i := range s.scopes {
		if tick, forgotten := t.LastTouchOf(s.scopes[i].Hash, s.scopes[i].Columns, checked); forgotten {
			s.noteTouch(tick, nil)
		} else {
			s.noteTouch(tick, &s.scopes[i])
		}
	}
	for _, part := range s.parts {
		part.check(t, head)
		s.noteTouch(part.lastTouch.Load(), part.touched.Load())
	}
	raise(&s.checked, head)
}

func (s *Set) noteTouch(tick uint64, scope *touch.Scope) {
	if tick > s.lastTouch.Load() {
		s.touched.Store(scope)
		raise(&s.lastTouch, tick)
	}
}

func raise(n *atomic.Uint64, to uint64) {
	for old := n.Load(); old < to && !n.CompareAndSwap(old, to); {
		old = n.Load()
	}
}

// Every reports whether ok holds for the scopes of s and of each set in it. It notes its answers in known, so calls
// that share that map look at a shared set once. The map may be nil if s has no parts.
func (s *Set) Every(known map[*Set]bool, ok func([]touch.Scope) bool) bool {
	if s == nil {
		return true
	}
	if s.small() {
		return ok(s.scopes)
	}
	answer, found := known[s]
	if found {
		return answer
	}
	answer = ok(s.scopes)
	for _, part := range s.parts {
		answer = answer && part.Every(known, ok)
	}
	if known != nil {
		known[s] = answer
	}
	return answer
}

// List returns each scope of s once, and how many it looked at. It gives up, and returns false, after limit.
func (s *Set) List(limit int) (all []touch.Scope, visited int, ok bool) {
	if !s.Every(s.newMemo(), func(scopes []touch.Scope) bool {
		if visited += max(len(scopes), 1); visited > limit {
			return false
		}
		all = append(all, scopes...)
		return true
	}) {
		return nil, min(visited, limit), false
	}
	return sortScopes(all), visited, true
}

// AllNames returns each scope of s once.
func (s *Set) AllNames() (names []string) {
	all, _, _ := s.List(math.MaxInt)
	for _, scope := range all {
		names = append(names, scope.Name)
	}
	return names
}

// Retain notes that an entry holds s, and returns the bytes that nothing held before. They are added to the count of
// the first cache that ever retained them.
func (s *Set) Retain(cacheBytes *atomic.Int64) (bytes int64) {
	if s == nil || s.refs.Add(1) > 1 {
		return 0
	}
	s.payer.CompareAndSwap(nil, cacheBytes)
	bytes = s.ownBytes()
	s.payer.Load().Add(bytes)
	for _, part := range s.parts {
		bytes += part.Retain(cacheBytes)
	}
	return bytes
}

// Release undoes a Retain, and returns the bytes that nothing holds any more.
func (s *Set) Release() (bytes int64) {
	if s == nil || s.refs.Add(-1) > 0 {
		return 0
	}
	bytes = s.ownBytes()
	s.payer.Load().Add(-bytes)
	for _, part := range s.parts {
		bytes += part.Release()
	}
	return bytes
}

func (s *Set) ownBytes() int64 {
	bytes := size.Alloc(int64(unsafe.Sizeof(*s))) +
		size.Alloc(int64(cap(s.scopes))*int64(unsafe.Sizeof(touch.Scope{}))) +
		size.Alloc(int64(cap(s.parts))*int64(unsafe.Sizeof(s)))
	for _, scope := range s.scopes {
		bytes += size.Alloc(int64(len(scope.Name)))
	}
	return bytes
}
