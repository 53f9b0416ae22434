package simulation

import (
	"context"
	"runtime/debug"
	"time"

	"github.com/gencache/gencache"
)

// client makes one call after another, each to any of the processes.
type client struct {
	w *world
	random
	operations []operation
	left       int
	done       func()
}

type operation func(c *client, ctx context.Context, q request)

// request is what a client has chosen for one call.
type request struct {
	process *process
	cache   int
	bypass  bool
	verify  bool
	limit   time.Duration // when its context ends
}

// run makes the client's calls. If a loader ends this goroutine, it goes on in a new one.
func (c *client) run() {
	defer func() {
		if c.left > 0 && !c.w.failed.Load() {
			go c.run()
		} else {
			c.done()
		}
	}()
	defer c.recoverOwnPanic()
	for c.left > 0 && !c.w.failed.Load() {
		c.left--
		if c.oneIn(3) {
			time.Sleep(c.upTo(12 * time.Millisecond))
		}
		c.call()
	}
}

// recoverOwnPanic is deferred, and recovers the panics of the client's own loaders.
func (c *client) recoverOwnPanic() {
	if p := recover(); p != nil {
		own, ok := p.(crash)
		c.w.expect(ok && own.client == c, "a panic that is not of this caller's loader: %v\n%s", p, debug.Stack())
	}
}

func (c *client) newRequest() request {
	c.w.mu.Lock()
	defer c.w.mu.Unlock()
	return request{process: oneOf(c.random, c.w.hosts...).process, cache: c.IntN(numCaches), limit: forever}
}

func (c *client) call() {
	w, ctx, q := c.w, context.Background(), c.newRequest()
	if c.oneIn(8) {
		var cancel context.CancelFunc
		timeout := c.upTo(oneOf(c.random, 0, 3*time.Millisecond, 3*time.Millisecond, 40*time.Millisecond))
		if q.limit = w.clock() + timeout; c.oneIn(2) {
			ctx, cancel = context.WithTimeout(ctx, timeout)
		} else {
			ctx, cancel = context.WithCancel(ctx)
			defer time.AfterFunc(timeout, cancel).Stop()
		}
		defer cancel()
	}
	if q.bypass = c.oneIn(40); q.bypass {
		ctx = gencache.Bypass(ctx)
	}
	if q.verify = c.oneIn(40); q.verify {
		ctx = gencache.Verify(ctx)
	}
	oneOf(c.random, c.operations...)(c, ctx, q)
}

// maybePause sometimes lets time pass between building keys and using them.
func (c *client) maybePause() {
	if c.oneIn(16) {
		time.Sleep(c.upTo(10 * time.Millisecond))
	}
}
