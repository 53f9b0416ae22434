// Package validity is the one place that decides whether a value may be served, joined, taken from another caller,
// stored or imported from a remote. It knows nothing of memory or loads.
//
// A value is valid while all of these hold:
//
//   - Nothing that it depends on has been touched since its load began. Delete and Clear are touches too.
//   - The log has been read within MaxLag, or the value is younger than that, or it is self-versioned.
//   - Its deadline has not passed.
//   - The call has had the check that it needs, and no open transaction has written what the value read (check.go).
//
// The package has no lock of its own. It takes that of the touch table, for reading.
package validity

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"github.com/gencache/gencache/internal/clock"
	"github.com/gencache/gencache/internal/event"
	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/validity/deps"
	"github.com/gencache/gencache/internal/validity/feed"
	"github.com/gencache/gencache/internal/validity/touch"
	"github.com/gencache/gencache/internal/validity/writers"
)

// Rules are the checks of one store.
type Rules struct {
	Touches *touch.Table
	Clock   *clock.Clock
	Log     Log // nil if the store has none
	MaxLag  time.Duration
	// Unheard is set once the store has a remote and no log. There are other processes then, whose touches never arrive,
	// so the rules are those for a log that is away.
	Unheard atomic.Bool

	// These are set if the log is in a database.
	Writers *writers.Registry
	Poll    time.Duration
}

// Log tells how well the touch table keeps up with other processes.
type Log interface {
	// CaughtUpAt returns a time before which every touch in the log has been applied to the table.
	CaughtUpAt() clock.Time
	// Lagging is false while that is surely less than MaxLag ago.
	Lagging() bool

	// These wait for a check, as package feed describes.
	AwaitCheck(context.Context, feed.Need) (waited time.Duration, err error)
	AwaitWindow(context.Context, time.Duration) (waited time.Duration, err error)
	AwaitSchema(context.Context) (waited time.Duration, err error)
}

// Subject is all that can outdate a value.
type Subject struct {
	Identity  uint64    // the hash of the scope that Delete touches
	Cache     uint64    // the hash of the scope that Clear touches
	Scopes    *deps.Set // those of its key, and those that its load declared
	Versioned bool      // its key has a record version
}

// SelfVersioned reports whether the value needs no log, because a change to its record changes its key.
func (s Subject) SelfVersioned() bool { return s.Versioned && s.Scopes == nil }

// Result says why a value is not valid. The zero Result says that it is.
type Result struct {
	Reason  event.Reason
	Scope   string
	Columns touch.Columns // those of Scope that the value read
}

// Valid reports whether nothing was found against the value.
func (r Result) Valid() bool { return r.Reason == "" }

// Moment is a point in time, by the clock and by the touches.
type Moment struct {
	touch.Stamp
	Time clock.Time
}

// Now returns the present moment.
func (r *Rules) Now() Moment { return Moment{Time: r.Clock.Now(), Stamp: r.Touches.Now()} }

// Entry is the part of a stored value that the rules read. Only its tick changes once it is stored.
type Entry struct {
	asOf     atomic.Uint64 // no touch up to this tick outdates the value
	Expires  clock.Time
	LoadedAt clock.Time // when the oldest load in it began
}

// deleted is an asOf that marks the entry as deleted for good.
const deleted = math.MaxUint64

// SetAsOf records, before the entry is stored, the tick at which its load began.
func (e *Entry) SetAsOf(tick uint64) { e.asOf.Store(tick) }

// MarkDeleted records a touch of the entry's identity in the entry, where it cannot be forgotten.
func (e *Entry) MarkDeleted() { e.asOf.Store(deleted) }

// Stored is called once an entry is the newest of its identity. A Delete that came just before could not mark it.
func (r *Rules) Stored(identity uint64, e *Entry) {
	if tick, _ := r.Touches.LastTouch(identity, e.asOf.Load()); tick > 0 {
		e.MarkDeleted()
	}
}

// Serve decides whether a stored value may be served. Expired is checked last, so it means that nothing else is wrong.
// newest says that the entry is the newest of its identity, so that any Delete has marked it.
func (r *Rules) Serve(s Subject, e *Entry, newest bool, now *clock.Reading) Result {
	// The lag is checked before the touches. A read of the log applies its touches first and ends the lag afterwards.
	// In the other order, this could miss those touches and still see the lag as ended.
	lagged := r.lagging() && !r.withinLag(s, e.LoadedAt, r.Clock.Read(now))
	if e.asOf.Load() != r.Touches.Head() {
		if result := r.Outdated(s, e, newest); !result.Valid() {
			return result
		}
	}
	if lagged {
		return Result{Reason: event.LogUnheard}
	}
	if e.Expires != clock.Never && r.Clock.Read(now) >= e.Expires {
		return Result{Reason: event.Expired}
	}
	return Result{}
}

// SurelyValid is the usual way to learn that Serve would find nothing. It takes no lock and writes nothing, and makes
// its checks in Serve's order. False only means that Serve has to be asked.
func (r *Rules) SurelyValid(s Subject, e *Entry, now *clock.Reading) bool {
	if r.lagging() {
		return false
	}
	if asOf := e.asOf.Load(); asOf != r.Touches.Head() && (asOf == deleted || !r.surelyUntouched(s, asOf)) {
		return false
	}
	return e.Expires == clock.Never || r.Clock.Read(now) < e.Expires
}

// Outdated says whether a touch has made a stored value invalid for good.
func (r *Rules) Outdated(s Subject, e *Entry, newest bool) Result {
	asOf := e.asOf.Load()
	head := r.Touches.Head()
	if asOf == deleted {
		return Result{Reason: event.Deleted}
	}
	if r.surelyUntouched(s, asOf) {
		return Result{}
	}
	result := r.touchedAfter(s, asOf, head, newest)
	if result.Valid() && !e.asOf.CompareAndSwap(asOf, head) && e.asOf.Load() == deleted {
		return Result{Reason: event.Deleted}
	}
	return result
}

// surelyUntouched is the usual way past touches that concern other entries. It takes no lock and writes nothing.
func (r *Rules) surelyUntouched(s Subject, asOf uint64) bool {
	t := r.Touches
	return t.ResetAt() <= asOf && t.Untouched(s.Identity, asOf) && t.Untouched(s.Cache, asOf) && s.Scopes.Untouched(t, asOf)
}

// Touched says whether a value that is not stored yet has been outdated since the given tick.
func (r *Rules) Touched(s Subject, tick uint64) Result {
	if head := r.Touches.Head(); head != tick && !r.surelyUntouched(s, tick) {
		return r.touchedAfter(s, tick, head, false)
	}
	return Result{}
}

// touchedAfter looks at the touches from tick to head. marked says that a Delete would have marked the entry, so it
// does not matter if the table has forgotten it.
func (r *Rules) touchedAfter(s Subject, tick, head uint64, marked bool) Result {
	t := r.Touches
	if scope, touched := s.Scopes.TouchedAfter(t, tick, head); touched {
		// A change of the schema may bring any other touch with it, such as that of everything.
		if at, forgotten := t.LastTouch(touch.SchemaHash, tick); at > 0 && !forgotten && s.Scopes.Tracked() {
			return Result{Reason: event.SchemaChanged}
		}
		return touchOf(scope)
	}
	if at, forgotten := t.LastTouch(s.Identity, tick); at > 0 && !forgotten {
		return Result{Reason: event.Deleted}
	} else if forgotten && !marked {
		return Result{Reason: event.Forgotten}
	}
	if at, forgotten := t.LastTouch(s.Cache, tick); at > 0 && !forgotten { // the table never forgets a Clear
		return Result{Reason: event.Cleared}
	}
	if t.EverythingAt() > tick || t.ResetAt() > tick && !s.SelfVersioned() {
		return Result{Reason: event.Forgotten}
	}
	return Result{}
}

// touchOf explains a touch of one of a value's scopes, which may be that of a part's key or cache. It is nil if the
// table has forgotten which.
func touchOf(scope *touch.Scope) Result {
	switch {
	case scope == nil:
		return Result{Reason: event.Forgotten}
	case scope.Hash == touch.SchemaHash:
		return Result{Reason: event.SchemaChanged}
	case touch.IsIdentityScope(scope.Name):
		return Result{Reason: event.Deleted}
	case touch.IsCacheScope(scope.Name):
		return Result{Reason: event.Cleared}
	}
	return Result{Reason: event.Touched, Scope: scope.Name, Columns: scope.Columns}
}

// Key says whether k holds a generation that has moved on since k was built.
func (r *Rules) Key(k *key.Key) Result {
	for scope, counter := range key.Generations(k.Gens()) {
		if r.Touches.Generation(touch.Hash(scope)) != counter {
			return Result{Reason: event.OutdatedKey, Scope: scope}
		}
	}
	return Result{}
}

// lagging is false while withinLag surely holds for every value.
func (r *Rules) lagging() bool {
	if r.Log == nil {
		return r.Unheard.Load()
	}
	return r.Log.Lagging()
}

// withinLag reports whether, at now, every touch that the value may have missed is less than MaxLag old.
func (r *Rules) withinLag(s Subject, loadedAt, now clock.Time) bool {
	return r.young(s, loadedAt, now) || r.Log != nil && now < r.Log.CaughtUpAt().Add(r.MaxLag)
}

// young reports whether withinLag would hold even if the log had never been read.
func (r *Rules) young(s Subject, loadedAt, now clock.Time) bool {
	return r.Log == nil && !r.Unheard.Load() || s.SelfVersioned() || now < loadedAt.Add(r.MaxLag)
}

// StaleUntil returns how long an expired value may be served, given a grace period. That extends the cache's own TTL,
// and never the hard deadline that the value was given or has inherited.
func StaleUntil(expires, hard clock.Time, grace time.Duration) clock.Time {
	return min(expires.Add(grace), hard)
}
