// Package shapes counts what a query cache does for each shape of query, which is its text without the literals. It
// decides which shapes are worth caching, and explains the rest (explain.go). Its memory is bounded, and it holds no
// argument and no literal.
//
// A hit takes no lock. No other lock is taken while a Table's or a Shape's is held.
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
)

// CacheName is the name of the cache of queries in its store.
const CacheName = "sql"

const (
	maxShapes = 1000
	// maxText is how much of a shape is kept. Shapes that begin with the same maxText bytes count as one.
	maxText = 4096
	// maxCauses bounds a shape's list of causes.
	maxCauses = 12
)

// A Table has the shapes that are in use. It is safe for concurrent use. The zero Table works.
type Table struct {
	// Describe names what a touch has written. It is set before the table is used, and may be nil.
	Describe Describer

	shapes      sync.Map // of *Shape, by its text
	installedAt atomic.Pointer[time.Time]

	mu   sync.Mutex // guards size, and changes to shapes
	size int
}

// A Holder is embedded in a database's log, and lets a store find the log's Table. It adds no method that users can see.
type Holder struct{ table *Table }

// NewHolder returns what a log embeds.
func NewHolder(t *Table) Holder { return Holder{t} }

func (h Holder) shapeTable() *Table { return h.table }

// Of returns the Table of a log that embeds a Holder, and nil for any other.
func Of(log any) *Table {
	if h, ok := log.(interface{ shapeTable() *Table }); ok {
		return h.shapeTable()
	}
	return nil
}

// Get returns the record of a shape, and makes one if there is none.
func (t *Table) Get(text string) *Shape {
	text = text[:min(len(text), maxText)]
	if s, ok := t.shapes.Load(text); ok {
		return s.(*Shape)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if s, ok := t.shapes.Load(text); ok {
		return s.(*Shape)
	}
	if t.size == maxShapes {
		t.makeRoom()
	}
	s := &Shape{text: strings.Clone(text)}
	s.credit.Store(firstCredit)
	t.shapes.Store(s.text, s)
	t.size++
	return s
}

// Installed is called after Install, which may have mended some causes. They get advice again if they recur.
func (t *Table) Installed() {
	now := time.Now()
	t.installedAt.Store(&now)
}

func (t *Table) all() (all []*Shape) {
	for _, s := range t.shapes.Range {
		all = append(all, s.(*Shape))
	}
	return all
}

// makeRoom drops the quarter of the shapes that has been called least of late.
func (t *Table) makeRoom() {
	all := t.all()
	for _, s := range all {
		calls := s.calls.Load()
		s.recent = s.recent/2 + calls - s.counted
		s.counted = calls
	}
	slices.SortFunc(all, func(a, b *Shape) int { return cmp.Compare(a.recent, b.recent) })
	for _, s := range all[:len(all)/4] {
		t.shapes.Delete(s.text)
		t.size--
	}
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

	calls    atomic.Uint64
	hits     atomic.Uint64
	hitTime  atomic.Int64
	replaced atomic.Int64 // how long the loads of the hits' results took
	credit   atomic.Int64 // races may lose an update, which does no harm

	// LoadTime is how long its last load took, as a [time.Duration].
	LoadTime atomic.Int64
	// ReadToEnd says that a caller has been seen to read all rows of a slow result.
	ReadToEnd atomic.Bool
	// Mismatches counts the hits that verification found to be wrong.
	Mismatches atomic.Uint64

	// These are guarded by the table's lock.
	recent  uint64 // its calls, of which the older count less
	counted uint64 // calls, when recent was last brought up to date

	mu      sync.Mutex // guards the fields below
	misses  tally      // all calls that the database has answered
	passed  uint64     // how many of those went straight there
	causes  map[Cause]tally
	unkeyed []string
}

// A tally is some calls, and how long they took.
type tally struct {
	calls uint64
	time  time.Duration
	last  time.Time // when the latest ended
}

func (t tally) plus(other tally) tally {
	t.calls += other.calls
	t.time += other.time
	if other.last.After(t.last) {
		t.last = other.last
	}
	return t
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

// Hit counts a call that the cache has answered, with a result whose load took loadTime.
func (s *Shape) Hit(took, loadTime time.Duration) {
	s.hits.Add(1)
	s.hitTime.Add(int64(took))
	s.replaced.Add(int64(loadTime))
	s.earn(hitCredit)
}

// Miss counts a call that went through the cache, and that the database has answered.
func (s *Shape) Miss(cause Cause, took time.Duration) {
	s.earn(-cause.cost())
	s.mu.Lock()
	defer s.mu.Unlock()
	s.count(cause, took)
}

// Pass counts a call that went straight to the database.
func (s *Shape) Pass(cause Cause, took time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.passed++
	s.count(cause, took)
}

// SetUnkeyed notes the columns that would narrow the shape to some rows if triggers named their values. Each is given as
// the start of its scopes. The list is not changed afterwards.
func (s *Shape) SetUnkeyed(scopes []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unkeyed = scopes
}

// count adds a call to its cause. A new cause takes the place of the rarest, if there is no room. s.mu is held.
func (s *Shape) count(cause Cause, took time.Duration) {
	call := tally{calls: 1, time: took, last: time.Now()}
	s.misses = s.misses.plus(call)
	if s.causes == nil {
		s.causes = map[Cause]tally{}
	}
	if _, known := s.causes[cause]; !known && len(s.causes) == maxCauses {
		rarer := func(a, b Cause) int { return cmp.Compare(s.causes[a].calls, s.causes[b].calls) }
		delete(s.causes, slices.MinFunc(slices.Collect(maps.Keys(s.causes)), rarer))
	}
	s.causes[cause] = s.causes[cause].plus(call)
}

func (s *Shape) earn(amount int64) {
	old := s.credit.Load()
	if credit := min(max(old+amount, 0), maxCredit); credit != old {
		s.credit.Store(credit)
	}
}
