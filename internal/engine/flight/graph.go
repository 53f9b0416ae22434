package flight

import (
	"context"
	"errors"
	"sync"
)

// ErrDeadlock is the error of a wait that would close a cycle. The waiter should do the work itself.
var ErrDeadlock = errors.New("gencache: waiting for this load would deadlock")

// A Caller is a node in the graph of who waits for whom: one read of a cache, which may own calls and join others.
type Caller struct {
	// Parent returns the caller whose running loader made this read, or nil. That caller cannot finish before this one.
	Parent interface{ ParentCaller() *Caller }

	waits map[signal]int // what it and the callers nested in it are blocked on; graphMu guards it
}

// signal is something to wait for, and the caller that has to get there.
type signal struct {
	owner *Caller
	done  chan struct{}
}

func (s signal) fired() bool {
	select {
	case <-s.done:
		return true
	default:
		return false
	}
}

// graphMu guards the graph. Loaders can nest across caches and stores, so there is only one. Only a caller that is
// about to block takes the lock.
var graphMu sync.Mutex

// WaitFor blocks until done is closed, which is up to owner. Its errors are those of Promise.Wait.
func (c *Caller) WaitFor(ctx, stop context.Context, owner *Caller, done chan struct{}) error {
	s := signal{owner, done}
	if s.fired() {
		return nil
	}
	unblock, ok := c.block(s)
	if !ok {
		return ErrDeadlock
	}
	defer unblock()
	return Wait(ctx, stop, done)
}

// Wait is WaitFor for a caller that has no parent and owns no call. Nobody can wait for it, so it is no part of the graph.
func Wait(ctx, stop context.Context, done chan struct{}) error {
	if (signal{done: done}).fired() { // a result that is there wins over a context that has ended
		return nil
	}
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-stop.Done():
		return context.Cause(stop)
	}
}

// Block records that c waits for owner in some way of its own, until unblock is called. It returns false, and records
// nothing, if owner already waits for c.
func (c *Caller) Block(owner *Caller) (unblock func(), ok bool) { return c.block(signal{owner: owner}) }

func (c *Caller) block(s signal) (unblock func(), ok bool) {
	blocked := []*Caller{c} // and every caller around it, since none of them can finish
	for c.Parent != nil {
		if c = c.Parent.ParentCaller(); c == nil {
			break
		}
		blocked = append(blocked, c)
	}

	graphMu.Lock()
	defer graphMu.Unlock()
	needed := neededBy(s.owner)
	for _, c := range blocked {
		if needed[c] {
			return nil, false
		}
	}
	for _, c := range blocked {
		if c.waits == nil {
			c.waits = map[signal]int{}
		}
		c.waits[s]++
	}
	return func() {
		graphMu.Lock()
		defer graphMu.Unlock()
		for _, c := range blocked {
			c.waits[s]--
			if c.waits[s] == 0 {
				delete(c.waits, s)
			}
		}
	}, true
}

// neededBy returns c and every caller that has to go on before c can finish.
func neededBy(c *Caller) map[*Caller]bool {
	needed := map[*Caller]bool{c: true}
	for todo := []*Caller{c}; len(todo) > 0; todo = todo[1:] {
		for s := range todo[0].waits {
			if !s.fired() && !needed[s.owner] {
				needed[s.owner] = true
				todo = append(todo, s.owner)
			}
		}
	}
	return needed
}
