// Package deps is what a cached value depends on: scopes, a deadline, and any reason not to store it. It knows nothing
// of values or caches.
//
// A Set of scopes never changes. A value that is built from others refers to their sets, so each set is held, charged
// and checked once however many values depend on it. A Collector gathers the dependencies of a running load.
//
// The only lock is that of a Collector, and no other is taken while it is held.
package deps

import (
	"cmp"

	"github.com/gencache/gencache/internal/clock"
	"github.com/gencache/gencache/internal/event"
	"github.com/gencache/gencache/internal/validity/touch"
)

// Deps is what a value depends on, and so what it propagates to the values that are built from it.
type Deps struct {
	Scopes      *Set // nil without any
	Expires     clock.Time
	LoadedAt    clock.Time      // when the oldest load that it rests on began
	Restriction *Restriction    // nil if it may be stored
	Replica     *touch.Position // how far behind the log its data may be, if any came from a replica

	// These tell verification whether a difference is this value's own fault.
	NewestTTLOnly clock.Time // the latest LoadedAt of the values in it that only a TTL keeps fresh
	Differed      bool       // a cached value in it differed from its loader's
	Unordered     bool       // one of its queries left the order of its rows to the database
}

// None is the dependencies of a value that depends on nothing.
var None = Deps{Expires: clock.Never, LoadedAt: clock.Never, NewestTTLOnly: clock.LongAgo}

// A Restriction keeps a value out of the cache, and with it every value that is built from it.
type Restriction struct {
	Reason  event.Reason
	Cause   error // for event.Untracked
	Private bool  // callers that wait for the value may not have it either
}

// Private reports whether the value is for the caller that loaded it alone.
func (d *Deps) Private() bool { return d.Restriction != nil && d.Restriction.Private }

// Restrict adds r, which may be nil. The first reason is kept, unless r is the first that is private.
func (d *Deps) Restrict(r *Restriction) {
	if d.Restriction == nil || r != nil && r.Private && !d.Private() {
		d.Restriction = r
	}
}

// MakePrivate keeps the value out of the cache and away from other callers.
func (d *Deps) MakePrivate(why event.Reason) { d.Restrict(&Restriction{Reason: why, Private: true}) }

// Constrains reports whether a value that is built from this one must respect anything.
func (d *Deps) Constrains() bool {
	return d.Scopes != nil || d.Expires != clock.Never || d.Restriction != nil
}

// merge takes on all of other but its scopes.
func (d *Deps) merge(other *Deps) {
	d.Expires = min(d.Expires, other.Expires)
	if other.Scopes != nil { // a value without scopes cannot have missed a touch, however old it is
		d.LoadedAt = min(d.LoadedAt, other.LoadedAt)
	}
	d.Restrict(other.Restriction)
	d.ReadAt(other.Replica)
	d.NewestTTLOnly = max(d.NewestTTLOnly, other.NewestTTLOnly)
	d.Differed = d.Differed || other.Differed
	d.Unordered = d.Unordered || other.Unordered
}

// ReadAt notes that some of the data came from a replica at the given position, which may be nil.
func (d *Deps) ReadAt(at *touch.Position) {
	switch {
	case at == nil || d.Replica == nil:
		d.Replica = cmp.Or(d.Replica, at)
	case at.Epoch != d.Replica.Epoch:
		d.MakePrivate(event.ReplicaBehind)
	case at.Seq < d.Replica.Seq:
		d.Replica = at
	}
}

// NoteTTLOnly records that a deadline is all that keeps the value fresh.
func (d *Deps) NoteTTLOnly() {
	if d.LoadedAt == clock.LongAgo { // it came from a remote, and may have been loaded at any time
		d.NewestTTLOnly = clock.Never
	} else {
		d.NewestTTLOnly = max(d.NewestTTLOnly, d.LoadedAt)
	}
}
