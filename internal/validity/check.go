package validity

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/gencache/gencache/internal/clock"
	"github.com/gencache/gencache/internal/event"
	"github.com/gencache/gencache/internal/validity/feed"
)

// The touch table only knows what has been read from the log. This file says how recently that must have been. A value
// that is not self-versioned is served once a check has ended that began:
//
//	with a database's log    after the call did, or its outermost load
//	in a request             after the request did, with any log
//	with Poll                at most Poll ago
//
// In every case the check began after this process's last write, and at most sharedFor ago.

// sharedFor is the longest that the calls of one request or load go on sharing a check.
const sharedFor = time.Second

// A Request is an HTTP request, whose calls share a check.
type Request struct {
	// Writing says that the request may write back what it reads. Each call then makes its own check, and a fetch takes
	// only the values for which that is proof.
	Writing bool
	// IgnoresPoll says that the client must see all that was committed before the request, whatever Poll is.
	IgnoresPoll bool
	// Socket says that the handler goes on to answer messages, which may come long after the request. Each call then makes
	// its own check.
	Socket bool

	began  feed.Order
	ended  atomic.Bool
	waited atomic.Int64
}

// Begin is called before the handler runs.
func (r *Request) Begin() { r.began = feed.Now() }

// End is called when the handler has returned. What goes on with its context is no longer part of it.
func (r *Request) End() { r.ended.Store(true) }

// Waited returns how long the request's calls have waited for checks.
func (r *Request) Waited() time.Duration { return time.Duration(r.waited.Load()) }

// A Call is where one call of a cache stands with its checks. The zero Call is outside any request or load.
type Call struct {
	request *Request
	began   feed.Order
	begun   bool

	// MustProve says that the call takes only values for which a check is proof.
	MustProve bool
	// SeesOwnWrites says that the caller knows of its own transaction, so that others need not make it miss.
	SeesOwnWrites bool

	touches, schema verdict
	checkedTick     uint64
}

// InRequest reports whether the call is part of a request.
func (c *Call) InRequest() bool { return c.request != nil }

// CheckedTick returns a tick that includes all that the call's checks have brought.
func (c *Call) CheckedTick() uint64 { return c.checkedTick }

// A verdict is the outcome of a call's wait for a check. The call waits only once.
type verdict uint8

const (
	unasked verdict = iota
	passed
	failed
)

// Join makes the call part of a request, which may be nil. loads says that the call has a loader.
func (c *Call) Join(r *Request, loads bool) {
	if r == nil || r.ended.Load() {
		return
	}
	c.request = r
	c.MustProve = r.Writing && loads
	if r.Socket {
		return
	}
	if !r.Writing {
		c.began = r.began
		c.begun = true
	}
}

// Begin fixes the moment after which the call's check must begin, if that is still open.
func (c *Call) Begin() {
	if !c.begun {
		c.began = feed.Now()
		c.begun = true
	}
}

// Nest lets the call share the check of the load around it. outer has begun.
func (c *Call) Nest(outer *Call) {
	if !c.begun {
		c.began = outer.began
		c.begun = true
	}
}

// Checks reports whether the call has to pass its values to Confirm.
func (r *Rules) Checks(c *Call) bool {
	return r.Writers != nil || c.request != nil && (r.Log != nil || c.MustProve)
}

// Confirm is asked about a value that looks valid, before it is served from memory, a remote or another caller's load.
// It waits for the check that the call needs. That may bring touches, so the value must be validated again afterwards.
func (r *Rules) Confirm(ctx context.Context, c *Call, s Subject, expires clock.Time) Result {
	if result := r.Admit(c, s, expires); !result.Valid() || s.SelfVersioned() {
		return result
	}
	if r.Writers != nil && s.Scopes.Tracked() {
		if !r.awaitSchema(ctx, c) || !r.AwaitCheck(ctx, c) {
			return Result{Reason: event.LogUnheard}
		}
		return Result{}
	}
	// Without a check, other values are served for MaxLag, unless the client has asked for one.
	if !r.AwaitCheck(ctx, c) && r.Log != nil && c.request != nil && c.request.IgnoresPoll {
		return Result{Reason: event.LogUnheard}
	}
	return Result{}
}

// Admit is the part of Confirm that no check can change.
func (r *Rules) Admit(c *Call, s Subject, expires clock.Time) Result {
	if c.MustProve && !r.Provable(s, expires) {
		return Result{Reason: event.Bypassed}
	}
	if r.Writers != nil && !c.SeesOwnWrites && r.Writers.Holds(s.Scopes) {
		return Result{Reason: event.OpenTransaction}
	}
	return Result{}
}

// Provable reports whether a check can show that a value is what its loader would give: triggers touch all that it read.
func (r *Rules) Provable(s Subject, expires clock.Time) bool {
	return r.Writers != nil && s.Scopes.OnlyTracked() && expires == clock.Never
}

// AwaitCheck waits for the call's check of the touches, unless it has done so before, and reports whether that passed.
func (r *Rules) AwaitCheck(ctx context.Context, c *Call) bool {
	switch {
	case c.touches != unasked, r.Log == nil:
	case r.Poll > 0 && (c.request == nil || !c.request.Writing && !c.request.IgnoresPoll):
		c.touches = c.judge(r.Log.AwaitWindow(ctx, r.Poll))
		c.checkedTick = r.Touches.Head()
	default:
		c.Begin()
		since := r.Clock.Now().Add(-min(sharedFor, cmp.Or(r.Poll, sharedFor)))
		c.touches = c.judge(r.Log.AwaitCheck(ctx, feed.Need{After: c.began, Since: since}))
		c.checkedTick = r.Touches.Head()
	}
	return c.touches == passed
}

func (r *Rules) awaitSchema(ctx context.Context, c *Call) bool {
	if c.schema == unasked {
		c.Begin() // a comparison ends with a check, which then serves the call too
		c.schema = c.judge(r.Log.AwaitSchema(ctx))
		c.checkedTick = r.Touches.Head()
	}
	return c.schema == passed
}

func (c *Call) judge(waited time.Duration, err error) verdict {
	if c.request != nil && waited > 0 {
		c.request.waited.Add(int64(waited))
	}
	if err != nil {
		return failed
	}
	return passed
}
