// Package shapes counts what a query cache does for each shape of query, which is its text without the literals. It also
// decides which shapes are worth caching. Its memory is bounded, and it holds no argument and no literal.
//
// No other lock is taken while a Table's or a Shape's is held.
package shapes

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gencache/gencache/internal/validity/touch"
)

const (
	maxShapes = 1000
	// maxText is how much of a shape is kept. Shapes that begin with the same maxText bytes count as one.
	maxText = 4096
	// maxCauses bounds each of a shape's lists of causes.
	maxCauses = 12
)

// A Table has the shapes that are in use. It is safe for concurrent use. The zero Table works.
type Table struct {
	mu     sync.RWMutex
	shapes map[string]*Shape
}

// Get returns the record of a shape, and makes one if there is none.
func (t *Table) Get(text string) *Shape {
	text = text[:min(len(text), maxText)]
	t.mu.RLock()
	s := t.shapes[text]
	t.mu.RUnlock()
	if s != nil {
		return s
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if s = t.shapes[text]; s != nil {
		return s
	}
	if t.shapes == nil {
		t.shapes = map[string]*Shape{}
	}
	if len(t.shapes) == maxShapes {
		t.makeRoom()
	}
	s = &Shape{text: strings.Clone(text)}
	s.credit.Store(firstCredit)
	t.shapes[s.text] = s
	return s
}

// makeRoom drops the quarter of the shapes that has been called least of late.
func (t *Table) makeRoom() {
	all := slices.Collect(maps.Values(t.shapes))
	for _, s := range all {
		calls := s.calls.Load()
		s.recent = s.recent/2 + calls - s.counted
		s.counted = calls
	}
	slices.SortFunc(all, func(a, b *Shape) int { return cmp.Compare(a.recent, b.recent) })
	for _, s := range all[:len(all)/4] {
		delete(t.shapes, s.text)
	}
}

// Stats returns what has been counted for each shape, with the most called first.
func (t *Table) Stats() []Stats {
	t.mu.RLock()
	shapes := slices.Collect(maps.Values(t.shapes))
	t.mu.RUnlock()
	all := make([]Stats, len(shapes))
	for i, s := range shapes {
		all[i] = s.stats()
	}
	slices.SortFunc(all, func(a, b Stats) int { return cmp.Or(cmp.Compare(b.Calls, a.Calls), cmp.Compare(a.Shape, b.Shape)) })
	return all
}

// Stats is what has been counted for one shape.
type Stats struct {
	Shape string
	Calls uint64
	Hits  uint64 // calls that the database did not have to answer
	// Saved is how much sooner the hits returned than their results' loads did. It is negative if they were slower.
	Saved time.Duration
	// LeftAlone says that the shape has hit so seldom that most of its calls go straight to the database.
	LeftAlone bool

	Passed    map[string]uint64 // calls that went straight to the database, by the reason
	Missed    map[string]uint64 // misses, by the reason
	NotStored map[string]uint64 // misses whose result was not kept, by the reason
	Touches   map[Touch]uint64  // misses that a write caused
}

// A Touch is a kind of write that has outdated results.
type Touch struct {
	Scope   string        // without its value, as in sql:entries/user_id=
	Columns touch.Columns // that the write changed
}

// A shape earns credit by its hits, and pays for its misses. One hit in nine calls keeps it in credit.
const (
	firstCredit = 256
	maxCredit   = 1024
	hitCredit   = 8
	// wasteCost is what a result costs that was read ahead in vain.
	wasteCost = 64
)

// A Shape is the record of one shape. It is safe for concurrent use.
type Shape struct {
	text string

	calls  atomic.Uint64
	hits   atomic.Uint64
	saved  atomic.Int64
	credit atomic.Int64 // races may lose an update, which does no harm

	// LoadTime is how long its last load took, as a [time.Duration].
	LoadTime atomic.Int64
	// ReadToEnd says that a caller has been seen to read all rows of a slow result.
	ReadToEnd atomic.Bool

	// These are guarded by the table's lock.
	recent  uint64 // its calls, of which the older count less
	counted uint64 // calls, when recent was last brought up to date

	mu        sync.Mutex // guards the fields below
	passed    causes[string]
	missed    causes[string]
	notStored causes[string]
	touches   causes[Touch]
}

// Call counts a call.
func (s *Shape) Call() { s.calls.Add(1) }

// Worth reports whether a call should go through the cache. keyHash is any byte of its key's hash.
//
// A shape without credit is sampled in two ways. A fixed part of its keys always goes through, which shows whether keys
// repeat, however many there are. And any call may, so that a shape with only a few keys gets its chance too.
func (s *Shape) Worth(keyHash byte) bool {
	return s.credit.Load() > 0 || keyHash%32 == 0 || rand.N(64) == 0
}

// Hit counts a call that the cache has answered.
func (s *Shape) Hit(saved time.Duration) {
	s.hits.Add(1)
	s.saved.Add(int64(saved))
	s.earn(hitCredit)
}

// Pass counts a call that went straight to the database.
func (s *Shape) Pass(reason string) { count(s, &s.passed, reason) }

// Miss counts a miss. It costs no credit if the cache as a whole was to blame.
func (s *Shape) Miss(reason string, blameless bool) {
	count(s, &s.missed, reason)
	if !blameless {
		s.earn(-1)
	}
}

// NotStored counts a result that was loaded and not kept.
func (s *Shape) NotStored(reason string) { count(s, &s.notStored, reason) }

// Wasted is NotStored for a result that took much work to give up.
func (s *Shape) Wasted(reason string) {
	s.NotStored(reason)
	s.earn(-wasteCost)
}

// Touched counts a miss that a touch of scope has caused.
func (s *Shape) Touched(scope string, columns touch.Columns) {
	if i := strings.IndexByte(scope, '='); i >= 0 {
		scope = scope[:i+1]
	}
	count(s, &s.touches, Touch{strings.Clone(scope), columns})
}

func (s *Shape) earn(amount int64) {
	old := s.credit.Load()
	if credit := min(max(old+amount, 0), maxCredit); credit != old {
		s.credit.Store(credit)
	}
}

func (s *Shape) stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	return Stats{
		Shape:     s.text,
		Calls:     s.calls.Load(),
		Hits:      s.hits.Load(),
		Saved:     time.Duration(s.saved.Load()),
		LeftAlone: s.credit.Load() == 0,
		Passed:    maps.Clone(s.passed),
		Missed:    maps.Clone(s.missed),
		NotStored: maps.Clone(s.notStored),
		Touches:   maps.Clone(s.touches),
	}
}

// causes counts the most frequent causes of something.
type causes[K comparable] map[K]uint64

// count adds one to a cause. A new cause takes the place of the rarest, if there is no room.
func count[K comparable](s *Shape, list *causes[K], cause K) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if *list == nil {
		*list = causes[K]{}
	}
	c := *list
	if c[cause] == 0 && len(c) == maxCauses {
		rarest := slices.MinFunc(slices.Collect(maps.Keys(c)), func(a, b K) int { return cmp.Compare(c[a], c[b]) })
		delete(c, rarest)
	}
	c[cause]++
}
