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

// judge checks a value that r was given for a, and makes the load around r, if any, rest on it.
func (r *read) judge(a address, got ref) { r.judgeFor(r.outer, a, got) }

func (r *read) judgeFor(user *load, a address, got ref) {
	w := r.w
	w.mu.Lock()
	defer w.mu.Unlock()
	if got == 0 || int(got) >= len(w.values) {
		w.fail("%v got %d for %+v, which nobody made", r, got, a)
		return
	}
	v := w.values[got]
	if why := r.objection(a, v); why != "" {
		w.fail("%s\nread: %v of %+v\nvalue: %v", why, r, a, v)
	}
	r.inherit(user, v)
}

// judgeNotFound checks that r was told "no such record". That answer names no load, so any that gave it will do.
func (r *read) judgeNotFound(a address) {
	w := r.w
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, v := range slices.Backward(w.notFounds[a]) {
		if r.objection(a, v) != "" {
			continue
		}
		if v.read == r {
			r.inherit(r.outer, v)
		} else if s, ok := a.scope(); ok && r.outer != nil {
			r.outer.see(s, r.start.seq)
		}
		return
	}
	w.fail("%v was told that %+v does not exist, and no load that may answer it said so", r, a)
}

// objection returns the promise that giving v to r for a would break.
func (r *read) objection(a address, v *value) string {
	w, b := r.w, v.rests()
	switch {
	case v.address != a:
		return "a value of another key"
	case r.afterClose:
		return "a value from a closed store"
	case v.read == r:
		return "" // what went into it was judged when it was fetched
	case r.bypass:
		return "a hit under Bypass"
	case b.private || v.read != nil && v.read.bypass:
		return "a value that was for another caller only"
	case v.by != r.process && (!w.Caches[a.cache].Remote || !w.Log && b.scoped()):
		return "a value that must not leave its process"
	case (b.unstored || v.notFound && v.ttl == 0) && r.start.at > v.ended+slack:
		return "a value that must not be stored"
	case r.start.at >= r.usableUntil(v) && r.start.at > v.began.at:
		return "an expired value"
	}

	exempt := a.versioned() && !b.scoped()
	missed := func(what string, changes []*change, since int64) string {
		for i := len(changes) - 1; i >= 0 && changes[i].from.seq > since; i-- {
			if c := changes[i]; r.mustKnow(c, v, b.born, exempt) {
				return fmt.Sprintf("a value from before a %s by %s: committed %v, returned %v, in the log %v",
					what, c.by.name, c.from, c.returned, c.arrived)
			}
		}
		return ""
	}
	for scope, seq := range b.saw {
		if seq == 0 {
			continue
		}
		if why := missed("Touch", w.touches[scope], seq); why != "" {
			return why
		}
	}
	return missed("Delete", w.deletes[a.cache][a.id], v.outermost.seq) +
		missed("Clear", w.clears[a.cache], v.outermost.seq) +
		missed("Set", w.sets[a], v.began.seq)
}

// mustKnow reports whether c held in r's process when r started.
func (r *read) mustKnow(c *change, v *value, born time.Duration, exempt bool) bool {
	if c.by == r.process {
		return c.returned.seq < r.start.seq
	}
	if c.arrived.seq > r.start.seq {
		return false
	}
	heard := c.arrived.seq < r.synced || c.arrived.at <= r.heardUntil
	if exempt {
		return heard && r.w.lastLoss < v.outermost.seq
	}
	return heard || max(c.arrived.at, born)+maxLag <= r.start.at
}

// usableUntil is when v stops being an answer to reads like r.
func (r *read) usableUntil(v *value) time.Duration {
	if !r.takesStale || v.notFound {
		return v.expires()
	}
	c := &r.w.Caches[v.cache]
	return min(v.expires()+max(c.StaleFor, c.StaleIfError), v.deadline)
}

// inherit makes user rest on v.
func (r *read) inherit(user *load, v *value) {
	if user == nil {
		return
	}
	b := v.rests()
	if b.deadline = v.expires(); b.deadline <= r.w.clock() {
		b.deadline, b.unstored = r.usableUntil(v), true
	}
	user.join(&b)
}

// judgeError checks that r had a reason to fail.
func (r *read) judgeError(ctx context.Context, err error) {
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
		ok = f.read == r || f.by == r.process && r.start.at <= f.ended+slack // errors are shared, never cached
	case errors.Is(err, context.Canceled):
	case errors.Is(err, context.DeadlineExceeded):
		ok = w.Caches[r.cache].LoadTimeout > 0
	case errors.Is(err, engine.ErrCycle):
		ok = true // loaders fetch at random, so some do fetch their own keys
	case errors.Is(err, gencache.ErrNotFound):
		ok = r.kind == "Resolve"
	default:
		ok = r.start.at <= w.lastCrash+slack
	}
	if !ok {
		w.fail("%v failed for no reason of its own: %v", r, err)
	}
}

// judgeDelay checks that only its own loader kept r beyond the end of its context.
func (r *read) judgeDelay(limit time.Duration) {
	w := r.w
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.clock() > max(limit, r.busyUntil)+slack {
		w.fail("%v went on after its context had ended at %v", r, limit)
	}
}
