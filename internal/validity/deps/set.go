package deps

import (
	"math"
	"sync/atomic"
	"unsafe"

	"github.com/gencache/gencache/internal/validity/touch"
	"github.com/gencache/gencache/internal/value/size"
)

// A Set is some scopes of its own and those of other sets. It belongs to one store. The nil Set is empty.
type Set struct {
	scopes []touch.Scope // sorted, without repeats
	parts  []*Set

	// The result of the last check against the store's touches, which all values with this set share.
	checked   atomic.Uint64               // the tick up to which touches have been looked at
	lastTouch atomic.Uint64               // the latest tick that was found
	touched   atomic.Pointer[touch.Scope] // the scope of that touch, or nil if the table had forgotten it

	refs  atomic.Int32                 // entries and other sets that retain it
	short bool                         // it has few scopes, with short names
	data  bool                         // some scope stands for data, and not only for a key that may be deleted
	payer atomic.Pointer[atomic.Int64] // the byte count of the cache that first retained it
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
		if tick, forgotten := t.LastTouch(s.scopes[i].Hash, checked); forgotten {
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

// Names returns each scope of s once, and how many it looked at. It gives up, and returns false, after limit.
func (s *Set) Names(limit int) (names []string, visited int, ok bool) {
	var all []touch.Scope
	var known map[*Set]bool
	if s != nil && len(s.parts) > 0 {
		known = map[*Set]bool{}
	}
	if !s.Every(known, func(scopes []touch.Scope) bool {
		if visited += max(len(scopes), 1); visited > limit {
			return false
		}
		all = append(all, scopes...)
		return true
	}) {
		return nil, min(visited, limit), false
	}
	for _, scope := range sortScopes(all) {
		names = append(names, scope.Name)
	}
	return names, visited, true
}

// AllNames returns each scope of s once.
func (s *Set) AllNames() []string {
	names, _, _ := s.Names(math.MaxInt)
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
