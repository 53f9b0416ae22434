package validity

import (
	"github.com/gencache/gencache/internal/clock"
	"github.com/gencache/gencache/internal/event"
	"github.com/gencache/gencache/internal/validity/deps"
	"github.com/gencache/gencache/internal/validity/touch"
)

// MayJoin reports whether a caller that began at now should wait for a load that began earlier. s has the scopes that
// the load has declared so far. This only avoids waiting for a load that is known to be of no use. MayTake decides.
func (r *Rules) MayJoin(s Subject, loadBegan Moment, now clock.Time) bool {
	return r.withinLag(s, loadBegan.Time, now) && r.Touched(s, loadBegan.Tick).Valid()
}

// Loaded is what the rules need to know of a finished load.
type Loaded struct {
	deps.Deps
	AsOf  uint64     // no touch up to this tick outdates the value
	Began clock.Time // when the load, or the read of the remote, began
	// ReadSince is a time before which no query in the value was made. It is later than Began if the loader's caller
	// first waited for another load.
	ReadSince clock.Time
}

// MayTake reports whether the result of another caller's load is good for a read that began at the given moment.
func (r *Rules) MayTake(s Subject, l *Loaded, read Moment) bool {
	if l.Private() {
		return false
	}
	// A load that began after the read is as fresh as the reader's own would be, even if its deadline has passed.
	if l.Expires <= read.Time && l.Began < read.Time {
		return false
	}
	// Touches that were applied after the read began may be ignored, but only if the value is young enough to need no
	// log. An older one is valid because the log has been read, and then all that was read counts.
	if l.AsOf >= read.Tick && r.young(s, l.LoadedAt, read.Time) {
		return true
	}
	return r.withinLag(s, l.LoadedAt, read.Time) && r.Touched(s, l.AsOf).Valid()
}

// MayStore decides whether a loaded value may be stored. hard is its deadline without the cache's own TTL.
func (r *Rules) MayStore(s Subject, l *Loaded, hard, now clock.Time) Result {
	switch {
	case l.Restriction != nil:
		return Result{Reason: l.Restriction.Reason}
	case hard <= now:
		return Result{Reason: event.Expired}
	}
	return r.Touched(s, l.AsOf)
}

// Shareable reports whether a value may go to a remote, or come from one. Without a log, no other process would learn
// that its data was touched.
func (r *Rules) Shareable(s Subject) bool { return r.Log != nil || !s.Scopes.FollowsData() }

// SharedUntil returns the deadline of a value's copy in a remote. Without a log, nobody would remove that copy when a
// part of the value is deleted.
func (r *Rules) SharedUntil(s Subject, loadedAt clock.Time) clock.Time {
	if r.Log == nil && s.Scopes != nil {
		return loadedAt.Add(r.MaxLag)
	}
	return clock.Never
}

// Importable reports whether a value from a remote could be validated now. Its age is unknown, so a log
// must have been read lately.
func (r *Rules) Importable(s Subject, now clock.Time) bool {
	return r.Shareable(s) && (r.Log == nil || r.withinLag(s, clock.LongAgo, now))
}

// MayImport decides whether a value that another process loaded at the given position is still valid. If so, it is
// valid as of the tick returned.
func (r *Rules) MayImport(s Subject, at touch.Position, now clock.Time) (asOf uint64, result Result) {
	// The lag is read once, and before the touches, for the reason given in Serve.
	caughtUp := r.Log != nil && r.withinLag(Subject{}, clock.LongAgo, now)
	if !r.Shareable(s) || r.Log != nil && !caughtUp && !s.SelfVersioned() {
		return 0, Result{Reason: event.LogUnheard}
	}
	// The tick comes before the check, so a touch either fails the check or outdates the entry. Only a process that
	// follows the log can insist on a position that it can compare.
	asOf = r.Touches.Head()
	return asOf, r.covers(s, at, !caughtUp, nil)
}

// ReplicaCovers reports whether a replica at the given position had every change that is known to concern the value.
// Calls for one batch share known, so that a set of scopes that its values share is looked at once.
func (r *Rules) ReplicaCovers(s Subject, at touch.Position, known map[*deps.Set]bool) bool {
	return r.covers(s, at, false, known).Valid()
}

func (r *Rules) covers(s Subject, at touch.Position, lenient bool, known map[*deps.Set]bool) (result Result) {
	switch i, ok := r.Touches.Covers(at, lenient, []touch.Scope{{Hash: s.Identity}, {Hash: s.Cache}}); {
	case ok:
	case i < 0:
		return Result{Reason: event.Forgotten}
	default:
		return Result{Reason: []event.Reason{event.Deleted, event.Cleared}[i]}
	}
	result.Reason = event.Forgotten
	if s.Scopes.Every(known, func(scopes []touch.Scope) bool {
		i, ok := r.Touches.Covers(at, lenient, scopes)
		if !ok && i >= 0 {
			result = touchOf(&scopes[i])
		}
		return ok
	}) {
		return Result{}
	}
	return result
}
