package engine

import (
	"context"
	"slices"
	"time"

	"github.com/gencache/gencache/internal/event"
	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/validity"
	"github.com/gencache/gencache/internal/validity/deps"
)

// request is all that the engine keeps in a context, so that a hit looks for one value. It never changes, and is
// nil for a plain context.
type request struct {
	load      *Load           // whose loader was given the context
	collector *deps.Collector // that of load, or of one of its keys
	trace     func(event.Event)
	bypass    bool
	verify    verifyMode
	refresh   bool // the context is that of a refresh, or of a load nested in one

	http          *validity.Request // set by the middleware
	withoutJoin   bool
	withoutRemote bool
	markers       []string // texts that mean something only to the page that is being rendered
}

// requestContext carries a request.
type requestContext struct {
	context.Context
	request
}

type requestKey struct{}

func (c *requestContext) Value(key any) any {
	switch key.(type) {
	case requestKey:
		return &c.request
	case deps.ContextKey:
		if r := c.running(); r != nil {
			return r.collector
		}
		return nil
	}
	return c.Context.Value(key)
}

func requestOf(ctx context.Context) *request {
	r, _ := ctx.Value(requestKey{}).(*request)
	return r
}

// amend returns ctx with a copy of its request, for the caller to change.
func amend(ctx context.Context) *requestContext {
	// Replacing the outer layer, and not wrapping it, keeps Done and Err quick in deeply nested loads.
	if outer, ok := ctx.(*requestContext); ok {
		return &requestContext{outer.Context, outer.request}
	}
	c := &requestContext{Context: ctx}
	if r := requestOf(ctx); r != nil {
		c.request = *r
	}
	return c
}

// running returns r if its load is still running. A context can outlive its load, so otherwise it returns the request
// of the nearest load around that one which is, or nil.
func (r *request) running() *request {
	for r != nil && r.load != nil {
		if !r.collector.Closed() {
			return r
		}
		r = r.load.batch.outer
	}
	return nil
}

func (c *core) bypassed(r *request) bool { return r != nil && r.bypass || c.store.bypass.Load() }

// Bypassed reports whether a call with ctx would leave the cache out.
func (c *Cache[V]) Bypassed(ctx context.Context) bool { return c.bypassed(requestOf(ctx)) }

// WithRequest returns a context whose calls are part of an HTTP request.
func WithRequest(ctx context.Context, r *validity.Request) context.Context {
	c := amend(ctx)
	c.http = r
	return c
}

// WithoutJoining returns a context in which a miss never waits for another caller's load. That load might be waiting
// for a lock that this caller holds.
func WithoutJoining(ctx context.Context) context.Context {
	c := amend(ctx)
	c.withoutJoin = true
	return c
}

// WithoutRemote returns a context in which a miss does not read the remote.
func WithoutRemote(ctx context.Context) context.Context {
	c := amend(ctx)
	c.withoutRemote = true
	return c
}

// WithMarker returns a context in which a value that holds text is neither stored nor shared.
func WithMarker(ctx context.Context, text string) context.Context {
	c := amend(ctx)
	c.markers = append(slices.Clip(c.markers), text)
	return c
}

// Bypass returns a context in which reads miss and nothing is stored or shared.
func Bypass(ctx context.Context) context.Context {
	c := amend(ctx)
	c.bypass = true
	return c
}

// Verify returns a context in which every hit of a fetch is compared with its loader's result.
func Verify(ctx context.Context) context.Context {
	c := amend(ctx)
	c.verify = verifyAlways
	return c
}

// WithTrace returns a context that reports to f, after any function that it reported to before.
func WithTrace(ctx context.Context, f func(event.Event)) context.Context {
	c := amend(ctx)
	if outer := c.trace; outer == nil {
		c.trace = f
	} else {
		c.trace = func(e event.Event) {
			outer(e)
			f(e)
		}
	}
	return c
}

// ForKey returns a context in which what a loader declares or reads counts for k alone.
func ForKey(ctx context.Context, k *key.Key) context.Context {
	r := requestOf(ctx).running()
	if r == nil {
		return ctx
	}
	c := amend(ctx)
	c.load = r.load
	c.collector = r.collector.ForKey(k)
	return c
}

// WithoutValues returns a context that ends with ctx, and has none of its values but the engine's.
func WithoutValues(ctx context.Context) context.Context { return WithRequestOf(valueless{ctx}, ctx) }

type valueless struct{ context.Context }

func (valueless) Value(any) any { return nil }

// WithRequestOf returns a context with the values of ctx, in which caches behave as they do in from.
func WithRequestOf(ctx, from context.Context) context.Context {
	c := amend(from)
	c.Context = ctx
	return c
}

// ExpireAt gives the value that is being loaded a deadline.
func ExpireAt(ctx context.Context, t time.Time) {
	if r := requestOf(ctx).running(); r != nil {
		r.collector.ExpireAt(r.load.batch.cache.store.clock.At(t))
	}
}

// ContextState is what a context tells a cache: which load collects the dependencies, and whether to bypass the cache.
// Work that was asked for in one state must not be done in another.
type ContextState struct {
	collector *deps.Collector
	bypass    bool
}

// ContextStateOf returns the state of ctx.
func ContextStateOf(ctx context.Context) ContextState {
	if r := requestOf(ctx); r != nil {
		return ContextState{r.collector, r.bypass}
	}
	return ContextState{}
}

// WithoutForKey returns the state that s was derived from by ForKey, or else s.
func (s ContextState) WithoutForKey() ContextState {
	if s.collector != nil {
		s.collector = s.collector.Load()
	}
	return s
}
