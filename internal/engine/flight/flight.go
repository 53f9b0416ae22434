// Package flight runs one call per key at a time, like singleflight, and lets other callers wait for its result. It
// works on batches, a waiter can take over from a caller that gives up, and waiting never deadlocks. It does not know
// what a call does, or why a waiter might refuse its result.
//
// A Group's lock is held by its user, who may take other locks under it. The lock of the wait graph is never held
// together with another.
package flight

import (
	"context"
	"sync"

	"github.com/gencache/gencache/internal/key"
)

// Group is the running calls of one cache. S is what a call shows to callers that consider joining it, and R is its
// result. Every method needs the lock held. It is exported so that its user can store a result and finish the call in
// one step.
type Group[S, R any] struct {
	sync.Mutex
	calls map[uint64]*Call[S, R] // by the hash of the key's identity and version
	peak  int                    // the most calls that the map has held
}

// Call is one running load of one key. Its user provides the memory, and fills in the exported fields before Start.
type Call[S, R any] struct {
	Key   *key.Key
	Owner *Caller
	State S

	promise *Promise[R] // made by the first caller to join; the group's lock guards it
}

// Promise is the result of a call, as its waiters see it.
type Promise[R any] struct {
	signal
	result *R // written before done is closed; nil if the owner gave up
}

// Running returns the call of k, or nil.
func (g *Group[S, R]) Running(k *key.Key) *Call[S, R] {
	if c := g.calls[k.AddressHash()]; c != nil && key.SameAddress(c.Key, k) {
		return c
	}
	return nil
}

// Start makes c the call of its key. An earlier call goes on for its own waiters, but is no longer current.
func (g *Group[S, R]) Start(c *Call[S, R]) {
	if g.calls == nil {
		g.calls = map[uint64]*Call[S, R]{}
	}
	g.calls[c.Key.AddressHash()] = c
	g.peak = max(g.peak, len(g.calls))
}

// Join returns the promise of a running call.
func (g *Group[S, R]) Join(c *Call[S, R]) *Promise[R] {
	if c.promise == nil {
		c.promise = &Promise[R]{signal: signal{c.Owner, make(chan struct{})}}
	}
	return c.promise
}

// Forget makes the call of k, if there is one, no longer current.
func (g *Group[S, R]) Forget(k *key.Key) {
	if c := g.Running(k); c != nil {
		g.remove(c)
	}
}

// Finish ends c, and reports whether it was still the current call of its key. Its owner must then resolve the
// promise, which is nil if nobody has joined.
func (g *Group[S, R]) Finish(c *Call[S, R]) (p *Promise[R], current bool) {
	p, c.promise = c.promise, nil
	return p, g.remove(c)
}

func (g *Group[S, R]) remove(c *Call[S, R]) bool {
	hash := c.Key.AddressHash()
	if g.calls[hash] != c {
		return false
	}
	delete(g.calls, hash)
	shrink(&g.calls, &g.peak)
	return true
}

// Len returns the number of current calls.
func (g *Group[S, R]) Len() int { return len(g.calls) }

// Resolve wakes the waiters. A nil result tells them that the owner gave up, and that one of them should take over.
func (p *Promise[R]) Resolve(result *R) {
	p.result = result
	close(p.done)
}

// Pending reports whether the call is c's, and has not been resolved.
func (p *Promise[R]) Pending(c *Caller) bool { return p.owner == c && !p.fired() }

// Wait returns the call's result. It fails with ErrDeadlock if the call cannot finish while waiter waits, and with
// the cause if ctx or stop ends first.
func (p *Promise[R]) Wait(ctx, stop context.Context, waiter *Caller) (*R, error) {
	if err := waiter.WaitFor(ctx, stop, p.owner, p.done); err != nil {
		return nil, err
	}
	return p.result, nil
}
