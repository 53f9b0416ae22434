package task

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"time"
)

// Call runs f on its own goroutine, and returns its result unless timeout passes or the group stops first. So it
// holds even when f ignores its context, which has the values of ctx but not its end. A panic is a *Panic error.
func Call[T any](ctx context.Context, g *Group, timeout time.Duration, f func(context.Context) (T, error)) (T, error) {
	return start(ctx, g, timeout, f).wait(nil)
}

// Try is Call for a caller that stops waiting when ctx ends. The call then goes on. Either way its error is passed to
// ended, so a timeout is seen even if it lies beyond the deadline of every caller. A caller that stays gets the error
// that ended returns.
func Try[T any](ctx context.Context, g *Group, timeout time.Duration, f func(context.Context) (T, error), ended func(error) error) (T, error) {
	c := start(ctx, g, timeout, f)
	value, err := c.wait(ctx.Done())
	if err != errLeft { //nolint:errorlint // it is never wrapped
		return value, ended(err)
	}
	g.Go(func() {
		_, err := c.wait(nil)
		_ = ended(err)
	})
	return value, ctx.Err()
}

// Inline is Call on the caller's goroutine, for an f that returns by its context's deadline. Neither the end of ctx nor
// that of the group interrupts it.
func Inline[T any](ctx context.Context, g *Group, timeout time.Duration, f func(context.Context) (T, error)) (value T, err error) {
	if g.ctx.Err() != nil {
		return value, ErrClosed
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	if p := Catch(func() { value, err = f(ctx) }); p != nil {
		err = p
	}
	if err != nil && g.ctx.Err() != nil {
		err = ErrClosed
	}
	return value, err
}

var errLeft = errors.New("the caller has left")

// A call is a function that runs on its own goroutine.
type call[T any] struct {
	group  *Group
	ctx    context.Context
	cancel context.CancelFunc

	done  chan struct{} // closed once the fields below are written
	value T
	err   error
}

func start[T any](ctx context.Context, g *Group, timeout time.Duration, f func(context.Context) (T, error)) *call[T] {
	c := &call[T]{group: g, done: make(chan struct{}), err: ErrGoexit}
	c.ctx, c.cancel = context.WithTimeout(context.WithoutCancel(ctx), timeout)
	if g.ctx.Err() != nil {
		return c
	}
	g.Go(func() {
		defer close(c.done)
		growStack()
		if p := Catch(func() { c.value, c.err = f(c.ctx) }); p != nil {
			c.err = p
		}
	})
	return c
}

// wait returns the result of the call, or errLeft if leave is closed first. It can then be called again.
func (c *call[T]) wait(leave <-chan struct{}) (value T, err error) {
	select {
	case <-c.done:
		value, err = c.value, c.err
	case <-c.ctx.Done():
		err = c.ctx.Err()
	case <-c.group.ctx.Done():
		err = ErrClosed
	case <-leave:
		return value, errLeft
	}
	c.cancel()
	return value, err
}

// growStack makes room on a new goroutine's stack while that is still empty. The stack would otherwise be copied
// several times on the way down into a network client, which takes longer than the client's own work.
//
//go:noinline
func growStack() {
	var room [8 << 10]byte
	runtime.KeepAlive(&room)
}

// Await runs f on a goroutine of g, and waits for it unless ctx ends first. f then finishes unobserved, which
// lets it see a timeout that lies beyond the deadline of every caller.
func Await[T any](ctx context.Context, g *Group, f func() (T, error)) (T, error) {
	if ctx.Done() == nil {
		return f()
	}
	var value, zero T
	done := make(chan error, 1)
	g.Go(func() {
		var err error
		value, err = f()
		done <- err
	})
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return zero, ctx.Err()
	}
}

// ErrGoexit stands for a function that ended its goroutine.
var ErrGoexit = errors.New("gencache: runtime.Goexit was called")

// Panic is a recovered panic.
type Panic struct {
	Value any
	Stack []byte
}

func (p *Panic) Error() string { return fmt.Sprintf("panic: %v", p.Value) }

// Catch calls f and returns its panic, if any. A Panic that f raised again keeps its first stack.
func Catch(f func()) (p *Panic) {
	defer func() {
		switch value := recover().(type) {
		case nil:
		case *Panic:
			p = value
		default:
			p = &Panic{value, debug.Stack()}
		}
	}()
	f()
	return nil
}
