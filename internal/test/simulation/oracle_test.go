package simulation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/engine"
)

// checkValue checks a value that r was given for a, and makes the load around r, if any, depend on it.
func (r *read) checkValue(a address, got ref) { r.checkValueFor(r.outer, a, got) }

func (r *read) checkValueFor(user *load, a address, got ref) {
	w := r.w
	w.mu.Lock()
	defer w.mu.Unlock()
	if v := r.valueOf(got); v != nil {
		r.requireValid(a, v)
		r.inherit(user, v)
	}
}

// valueOf returns the record of a value. If there is none, it fails the run and returns nil. w.mu is held.
func (r *read) valueOf(got ref) *value {
	if got == 0 || int(got) >= len(r.w.values) {
		r.w.fail("%v got %d, which nobody made", r, got)
		return nil
	}
	return r.w.values[got]
}

// requireValid fails the run if giving v to r for a breaks a promise. w.mu is held.
func (r *read) requireValid(a address, v *value) {
	if why := r.violation(a, v); why != "" {
		r.w.fail("%s\nread: %v of %+v\nvalue: %v", why, r, a, v)
	}
}

// checkNotFound checks that r was told "no such record". That answer names no load, so any that gave it will do.
func (r *read) checkNotFound(a address) {
	w := r.w
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, v := range slices.Backward(w.notFounds[a]) {
		if r.violation(a, v) != "" {
			continue
		}
		if v.read == r && !r.mayVerify() { // a verified hit stands, with its own dependencies
			r.inherit(r.outer, v)
		} else if s, ok := a.scope(); ok && r.outer != nil {
			r.outer.noteRead(s, r.start.seq)
		}
		return
	}
	last := "none"
	if all := w.notFounds[a]; len(all) > 0 {
		last = fmt.Sprintf("%s: %v", r.violation(a, all[len(all)-1]), all[len(all)-1])
	}
	w.fail("a not-found that no valid load gave\nread: %v of %+v\nthe last one: %s", r, a, last)
}

// violation returns the promise that giving v to r for a would break, or "" if there is none.
//
// Clock skew may change one thing. A deadline is a time on the wall clock of the process that set it, and each process
// compares it with its own wall clock. So a deadline from another process, whether a value's own or an inherited one,
// moves by exactly the difference between the two clocks. Skew changes nothing else: not a deadline in the process
// that set it, even after a trip through the remote, and no Touch, Delete, Clear, Set, Sync or MaxLag.
func (r *read) violation(a address, v *value) string {
	w, b := r.w, v.allDependencies()
	switch {
	case v.address != a:
		return "a value of another key"
	case v.tenant() != r.tenant:
		return "a value of another partition"
	case r.afterClose:
		return "a value from a closed store"
	case v.read == r:
		return "" // what went into it was checked when it was fetched
	case r.bypass:
		return "a hit under Bypass"
	case b.private || v.read != nil && v.read.bypass:
		return "a value that was for another caller only"
	case v.by != r.process && (!w.Caches[a.cache].Remote || !w.Log && b.scoped()):
		return "a value that must not leave its process"
	case (b.unstored || v.notFound && v.ttl == 0) && r.start.at > v.ended+commitTime:
		return "a value that must not be stored"
	case r.process.wall(r.start.at) >= r.usableUntil(v) && r.start.at > v.began.at:
		return "an expired value"
	}

	selfVersioned := a.versioned() && !b.scoped() && len(b.parts) == 0
	missed := func(what string, changes []*change, since int64) string {
		for i := len(changes) - 1; i >= 0 && changes[i].committed.seq > since; i-- {
			if c := changes[i]; r.mustReflect(c, v, b.oldestLoad, selfVersioned) {
				return fmt.Sprintf("a value from before a %s by %s: committed %v, returned %v, in the log %v",
					what, c.by.name, c.committed, c.returned, c.logged)
			}
		}
		return ""
	}
	for scope, seq := range b.readAt {
		if seq == 0 {
			continue
		}
		if why := missed("Touch", w.touches[scope], seq); why != "" {
			return why
		}
	}
	var why string
	for _, p := range append([]part{v.asPart()}, b.parts...) {
		why += missed("Delete", w.deletes[p.cache][p.id], p.outermost) + missed("Clear", w.clears[p.cache], p.outermost)
		if p.tenant == 0 { // Set does not write a partition's entry
			why += missed("Set", w.sets[p.address], p.began)
		}
	}
	return why
}

// mustReflect reports whether c had to be in effect in r's process when r started. A self-versioned value has a version
// in its key and no scopes, so MaxLag does not apply to it.
func (r *read) mustReflect(c *change, v *value, oldestLoad time.Duration, selfVersioned bool) bool {
	if c.by == r.process {
		return c.returned.seq < r.start.seq
	}
	if c.unlogged {
		return !selfVersioned && max(c.returned.at, oldestLoad)+maxLag+2*r.w.MaxSkew <= r.start.at
	}
	if c.logged.seq > r.start.seq {
		return false
	}
	applied := c.logged.seq < r.synced || c.logged.at <= r.appliedUntil
	if selfVersioned {
		return applied && r.w.lastLoss < v.outermost.seq
	}
	return applied || max(c.logged.at, oldestLoad)+maxLag <= r.start.at
}

// usableUntil is the wall time at which v stops being an answer to reads like r.
func (r *read) usableUntil(v *value) time.Duration {
	if !r.takesStale || v.notFound {
		return v.expires()
	}
	c := &r.w.Caches[v.cache]
	return min(v.expires()+max(c.StaleFor, c.StaleIfError), v.withWhole().deadline)
}

// inherit makes user depend on v.
func (r *read) inherit(user *load, v *value) {
	if user == nil {
		return
	}
	b := v.allDependencies()
	switch now := r.process.wall(r.w.clock()); {
	case v.expires() <= now:
		b.deadline, b.unstored = r.usableUntil(v), true
	case v.by.skew > r.process.skew, r.w.Caches[v.cache].Jitter > 0:
		// The TTL may have ended sooner than the oracle can know, and then this was a stale hit.
		b.deadline = r.usableUntil(v)
	default:
		b.deadline = v.expires()
	}
	if !v.versioned() && v.cache != fragments {
		b.addPart(v.asPart(), b.oldestLoad)
	}
	user.join(&b)
}

// checkError checks that r had a reason to fail.
func (r *read) checkError(ctx context.Context, err error) {
	w := r.w
	w.mu.Lock()
	defer w.mu.Unlock()
	var f failure
	var ok bool
	switch {
	case r.afterClose:
		ok = errors.Is(err, gencache.ErrClosed)
	case r.process.closing, ctx.Err() != nil && errors.Is(err, ctx.Err()):
		ok = true
	case errors.As(err, &f):
		ok = f.read == r || f.by == r.process && r.start.at <= f.ended+commitTime // errors are shared, never cached
	case errors.Is(err, context.Canceled):
	case errors.Is(err, context.DeadlineExceeded):
		ok = w.Caches[r.cache].LoadTimeout > 0
	case errors.Is(err, engine.ErrCycle):
		ok = true // loaders fetch at random, so some do fetch their own keys
	case errors.Is(err, gencache.ErrNotFound):
		ok = r.kind == "Resolve"
	default:
		ok = r.start.at <= w.lastCrash+commitTime
	}
	if !ok {
		w.fail("%v failed for no reason of its own: %v", r, err)
	}
}

// checkDelay checks that only its own loader kept r beyond the end of its context.
func (r *read) checkDelay(limit time.Duration) {
	w := r.w
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.clock() > max(limit, r.busyUntil)+commitTime {
		w.fail("%v went on after its context had ended at %v", r, limit)
	}
}
