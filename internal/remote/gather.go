package remote

import (
	"context"
	"sync"
	"time"

	"github.com/gencache/gencache/internal/task"
)

// A gatherable Server may be sent the keys of several callers in one GetMulti. Not every server may: one might choose
// its database by a value in the context.
type gatherable interface {
	AllowsSharedReads() bool
}

// A punctual Server returns by its context's deadline, so no goroutine is needed to enforce the timeout.
type punctual interface {
	HonorsDeadlines() bool
}

const (
	// A read is small if it has at most sampleKeys keys, and its values are expected to have at most this many bytes.
	// Most of its time then goes to the round trip itself.
	smallBytes = 16 << 10

	// maxRunning small reads may be under way before further ones are gathered.
	maxRunning = 2

	// maxGathered small reads fit in maxBytes.
	maxGathered = maxBytes / smallBytes

	// maxGatherWait is how long gathered reads wait for a running one to end. So a distant or slow server costs them
	// little more than it costs a lone read.
	maxGatherWait = time.Millisecond
)

// A gatherer sends small reads at once while few are running, and otherwise in batches.
//
// A read joins only a batch that has not been sent. So the server reads its keys after it was asked for, and it sees
// every write that its caller had made or seen by then.
type gatherer struct {
	link    *Link
	inline  bool          // the server is punctual
	running chan struct{} // has an element for each running call that did not give up waiting for room

	mu   sync.Mutex // guards open, and its keys and reads
	open *batch     // nil if no read is waiting
}

// A batch is small reads that share one call.
type batch struct {
	keys  []string
	reads int

	done   chan struct{} // closed once the fields below are written
	values [][]byte
	err    error
}

// newGatherer returns nil if the link's server does not allow shared reads.
func newGatherer(l *Link) *gatherer {
	if s, ok := l.server.(gatherable); !ok || !s.AllowsSharedReads() {
		return nil
	}
	s, ok := l.server.(punctual)
	return &gatherer{link: l, inline: ok && s.HonorsDeadlines(), running: make(chan struct{}, maxRunning)}
}

// get returns the values of a small read.
func (g *gatherer) get(ctx context.Context, keys []string) ([][]byte, error) {
	select {
	case g.running <- struct{}{}:
		defer func() { <-g.running }()
		return g.call(ctx, keys, g.link.timeout)
	default:
	}
	b, start := g.join(ctx, keys)
	select {
	case <-b.done:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if b.err != nil {
		return nil, b.err
	}
	end := start + len(keys)
	return b.values[start:end:end], nil
}

// join adds keys to the open batch, and returns where they start in it. A new batch gets the values of ctx.
func (g *gatherer) join(ctx context.Context, keys []string) (b *batch, start int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.open == nil || g.open.reads == maxGathered {
		opened := &batch{done: make(chan struct{}), err: task.ErrGoexit}
		g.open = opened
		g.link.group.Go(func() { g.send(context.WithoutCancel(ctx), opened) })
	}
	b = g.open
	start = len(b.keys)
	b.keys = append(b.keys, keys...)
	b.reads++
	return b, start
}

// send waits for a running call to end, and then closes b to further reads and makes its call.
func (g *gatherer) send(ctx context.Context, b *batch) {
	defer close(b.done)
	wait := min(maxGatherWait, g.link.timeout/8)
	select {
	case g.running <- struct{}{}:
		defer func() { <-g.running }()
	case <-time.After(wait):
	}
	g.mu.Lock()
	if g.open == b {
		g.open = nil
	}
	g.mu.Unlock()
	b.values, b.err = g.call(ctx, b.keys, g.link.timeout-wait)
}

// call makes one call, and tells the breaker how it went.
func (g *gatherer) call(ctx context.Context, keys []string, timeout time.Duration) ([][]byte, error) {
	l := g.link
	if !l.Up() {
		return nil, ErrDown
	}
	began := time.Now()
	read := func(ctx context.Context) ([][]byte, error) { return ask(ctx, keys, l.server.GetMulti) }
	ended := func(err error) error {
		l.note(&l.reads, began, err)
		return err
	}
	// A caller that cannot stay for the whole timeout needs a goroutine that does, or the breaker would never open.
	deadline, hasDeadline := ctx.Deadline()
	if !g.inline || ctx.Err() != nil || hasDeadline && deadline.Sub(began) < timeout {
		return task.Try(ctx, l.group, timeout, read, ended)
	}
	values, err := task.Inline(ctx, l.group, timeout, read)
	return values, ended(err)
}
