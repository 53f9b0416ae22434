// Package remote is the store's side of a second level: remote keys, envelopes, and calls that a sick server cannot
// make slow.
package remote

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gencache/gencache/internal/work"
)

// Server is the public Remote interface in this package's types.
type Server interface {
	GetMulti(ctx context.Context, keys []string) ([][]byte, error)
	SetMulti(ctx context.Context, items []Item) error
	DeleteMulti(ctx context.Context, keys []string) error
}

// Item is a value to store.
type Item struct {
	Key   string
	Value []byte
	TTL   time.Duration
}

// The most that goes into one call.
const (
	maxKeys  = 5000
	maxBytes = 8 << 20
)

// probeKeys are many, so that a probe reaches every server of a cluster. The keys of the call that failed would
// not do: their values may be what no call can fetch in time.
var probeKeys = func() (keys []string) {
	for i := range 64 {
		keys = append(keys, fmt.Sprint(keyPrefix, "probe:", i))
	}
	return keys
}()

// Link calls a Server with timeouts and in batches of bounded size.
//
// Reads and writes have a breaker each, because a full server refuses writes and still serves reads.
type Link struct {
	server  Server
	group   *work.Group
	timeout time.Duration
	errors  *atomic.Uint64
	reads   breaker
	writes  breaker
}

// NewLink returns a link that counts failed calls in failures.
func NewLink(s Server, g *work.Group, timeout time.Duration, logger *slog.Logger, failures *atomic.Uint64) *Link {
	l := &Link{server: s, group: g, timeout: timeout, errors: failures}
	l.reads = breaker{group: g, timeout: timeout, probe: l.probeRead, trouble: work.Trouble{
		Logger: logger, Start: "gencache: cannot read from a remote; loading instead", End: "gencache: reading from a remote again",
	}}
	// A write that is refused quickly costs no more than one that works, and only one server of many may refuse it.
	l.writes = breaker{group: g, timeout: timeout, probe: l.probeWrite, onlySlow: true, trouble: work.Trouble{
		Logger: logger, Start: "gencache: cannot write to a remote", End: "gencache: writing to a remote again",
	}}
	return l
}

func (l *Link) probeRead(ctx context.Context) error {
	_, err := l.get(ctx, probeKeys)
	return err
}

func (l *Link) probeWrite(ctx context.Context) error {
	return l.call(ctx, func(ctx context.Context) error {
		return l.server.SetMulti(ctx, []Item{{probeKeys[0], []byte{0}, time.Second}})
	})
}

// Up reports whether a read would be tried.
func (l *Link) Up() bool { return !l.reads.open.Load() }

// Get returns the values of keys, in order. After an error it returns those that it has.
func (l *Link) Get(ctx context.Context, keys []string) ([][]byte, error) {
	return await(ctx, l.group, func() (values [][]byte, err error) {
		for batch := range slices.Chunk(keys, maxKeys) {
			if !l.Up() {
				return values, ErrDown
			}
			began := time.Now()
			got, err := l.get(ctx, batch)
			if l.note(&l.reads, began, err); err != nil {
				return values, err
			}
			values = append(values, got...)
		}
		return values, nil
	})
}

// await waits for f for half of the time that ctx has left, at most. The rest is the loader's: a slow remote must
// not fail a request whose deadline is shorter than the timeout.
func await[T any](ctx context.Context, g *work.Group, f func() (T, error)) (T, error) {
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
	}
	return work.Await(ctx, g, f)
}

func (l *Link) get(ctx context.Context, keys []string) ([][]byte, error) {
	return work.Call(ctx, l.group, l.timeout, func(ctx context.Context) ([][]byte, error) {
		values, err := l.server.GetMulti(ctx, keys)
		if err == nil && len(values) != len(keys) {
			return nil, fmt.Errorf("the Remote returned %d values for %d keys", len(values), len(keys))
		}
		return values, err
	})
}

// Set stores items.
func (l *Link) Set(ctx context.Context, items []Item) error {
	_, err := await(ctx, l.group, func() (_ struct{}, err error) {
		for rest := items; len(rest) > 0 && err == nil; {
			n, bytes := 1, len(rest[0].Value)
			for ; n < min(len(rest), maxKeys) && bytes+len(rest[n].Value) <= maxBytes; n++ {
				bytes += len(rest[n].Value)
			}
			batch := rest[:n]
			err = l.write(ctx, func(ctx context.Context) error { return l.server.SetMulti(ctx, batch) })
			rest = rest[n:]
		}
		return struct{}{}, err
	})
	return err
}

// Delete removes keys.
func (l *Link) Delete(ctx context.Context, keys []string) error {
	_, err := await(ctx, l.group, func() (_ struct{}, err error) {
		for batch := range slices.Chunk(keys, maxKeys) {
			if err = l.write(ctx, func(ctx context.Context) error { return l.server.DeleteMulti(ctx, batch) }); err != nil {
				break
			}
		}
		return struct{}{}, err
	})
	return err
}

func (l *Link) write(ctx context.Context, call func(context.Context) error) error {
	if l.reads.open.Load() || l.writes.open.Load() {
		return ErrDown
	}
	began := time.Now()
	err := l.call(ctx, call)
	if slow := l.note(&l.writes, began, err); slow {
		l.reads.trip() // or the next read would pay the timeout again
	}
	return err
}

func (l *Link) call(ctx context.Context, f func(context.Context) error) error {
	_, err := work.Call(ctx, l.group, l.timeout, func(ctx context.Context) (struct{}, error) { return struct{}{}, f(ctx) })
	return err
}

// note tells b the outcome of a request's call, and reports whether that was a slow failure.
func (l *Link) note(b *breaker, began time.Time, err error) (slow bool) {
	switch {
	case err == nil:
		b.succeeded()
	case !errors.Is(err, work.ErrClosed):
		l.errors.Add(1)
		slow = work.Slow(began, l.timeout)
		b.failed(err, slow)
	}
	return slow
}
