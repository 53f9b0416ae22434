package simulation

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/cachetest"
)

// condition is the state of a link.
type condition string

const (
	healthy  condition = "healthy"
	slow     condition = "slow"
	refusing condition = "refusing"
	silent   condition = "silent"
	lossy    condition = "losing replies"
	erratic  condition = "erratic" // calls and replies overtake each other, and arrive after their callers have left
)

var errNetwork = errors.New("the network failed")

// faultyServer is what cachetest's Remote and Log have in common.
type faultyServer interface {
	SetDelay(time.Duration)
	SetError(error)
	SetSilent(bool)
}

// link adds the faults that strike after a call has taken effect, which cachetest does not have.
type link struct {
	w *world

	mu        sync.Mutex // guards the fields below
	random    random
	condition condition
}

func (x *link) set(c condition, server faultyServer) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.condition = c
	var delay time.Duration
	var err error
	switch c {
	case slow:
		delay = x.random.upTo(2 * remoteTimeout)
	case refusing:
		err = errNetwork
	}
	server.SetDelay(delay)
	server.SetError(err)
	server.SetSilent(c == silent)
}

// roundTrip makes a call over x.
func roundTrip[T any](ctx context.Context, x *link, call func(context.Context) (T, error)) (T, error) {
	x.mu.Lock()
	latency := x.w.Latency
	if x.condition == erratic {
		latency, ctx = 2*remoteTimeout>>x.random.IntN(4), context.WithoutCancel(ctx)
	}
	there, back, lost := x.random.upTo(latency), x.random.upTo(latency), x.condition == lossy && x.random.oneIn(2)
	x.mu.Unlock()

	time.Sleep(there)
	reply, err := call(ctx)
	time.Sleep(back)
	if lost {
		var none T
		return none, errNetwork
	}
	return reply, err
}

type logLink struct {
	link
	server *cachetest.Log
}

func (l *logLink) Append(ctx context.Context, scopes []gencache.Scope) (gencache.Position, error) {
	return roundTrip(ctx, &l.link, func(ctx context.Context) (gencache.Position, error) { return l.server.Append(ctx, scopes) })
}

func (l *logLink) Read(ctx context.Context, after gencache.Position, wait time.Duration) (gencache.Page, error) {
	return roundTrip(ctx, &l.link, func(ctx context.Context) (gencache.Page, error) { return l.server.Read(ctx, after, wait) })
}

type remoteLink struct {
	link
	server *cachetest.Remote
}

// AllowsSharedReads has the store gather concurrent reads, as it does for Redis.
func (l *remoteLink) AllowsSharedReads() bool { return true }

func (l *remoteLink) GetMulti(ctx context.Context, keys []string) ([][]byte, error) {
	return roundTrip(ctx, &l.link, func(ctx context.Context) ([][]byte, error) { return l.server.GetMulti(ctx, keys) })
}

func (l *remoteLink) SetMulti(ctx context.Context, items []gencache.RemoteItem) error {
	return l.ReleaseMulti(ctx, items, nil, "")
}

func (l *remoteLink) AcquireMulti(ctx context.Context, keys []string, holder string, ttl time.Duration) ([]gencache.Lease, error) {
	return roundTrip(ctx, &l.link, func(ctx context.Context) ([]gencache.Lease, error) {
		return l.server.AcquireMulti(ctx, keys, holder, ttl)
	})
}

func (l *remoteLink) ReleaseMulti(ctx context.Context, items []gencache.RemoteItem, keys []string, holder string) error {
	for _, item := range items {
		l.w.expect(item.TTL > 0, "a remote write has no TTL")
	}
	return l.write(ctx, func(ctx context.Context) error { return l.server.ReleaseMulti(ctx, items, keys, holder) })
}

func (l *remoteLink) DeleteMulti(ctx context.Context, keys []string) error {
	return l.write(ctx, func(ctx context.Context) error { return l.server.DeleteMulti(ctx, keys) })
}

func (l *remoteLink) write(ctx context.Context, call func(context.Context) error) error {
	_, err := roundTrip(ctx, &l.link, func(ctx context.Context) (struct{}, error) { return struct{}{}, call(ctx) })
	return err
}
