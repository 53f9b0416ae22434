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

const (
	maxKeys  = 5000
	maxBytes = 8 << 20

	// A failure opens a breaker if it was slow, or the last of this many in a row.
	maxFailures = 3

	probeKey  = keyPrefix + "probe"
	probeKeys = 16
)

// ErrDown is returned in place of a call while a breaker is open.
var ErrDown = errors.New("the remote is not answering")

// Link calls a Server with timeouts and in batches of bounded size.
//
// Once the server fails, a breaker keeps requests away from it, and a probe in the background finds out when it is
// back. Reads and writes have a breaker each, because a full server refuses writes and still serves reads.
type Link struct {
	server  Server
	group   *work.Group
	timeout time.Duration
	errors  *atomic.Uint64
	reads   breaker
	writes  breaker
}

type breaker struct {
	open     atomic.Bool
	failures atomic.Int32
	trouble  work.Trouble
}

// NewLink returns a link that counts failed calls in failures.
func NewLink(s Server, g *work.Group, timeout time.Duration, logger *slog.Logger, failures *atomic.Uint64) *Link {
	l := &Link{server: s, group: g, timeout: timeout, errors: failures}
	l.reads.trouble = work.Trouble{
		Logger: logger, Start: "gencache: cannot read from a remote; loading instead", End: "gencache: reading from a remote again",
	}
	l.writes.trouble = work.Trouble{
		Logger: logger, Start: "gencache: cannot write to a remote", End: "gencache: writing to a remote again",
	}
	return l
}

// Up reports whether a read would be tried.
func (l *Link) Up() bool { return !l.reads.open.Load() }

// Get returns the values of keys, in order. After an error it returns those that it has.
func (l *Link) Get(ctx context.Context, keys []string) ([][]byte, error) {
	return work.Await(ctx, l.group, func() (values [][]byte, err error) {
		for batch := range slices.Chunk(keys, maxKeys) {
			if !l.Up() {
				return values, ErrDown
			}
			began := time.Now()
			got, err := l.get(ctx, batch)
			if l.trips(&l.reads, began, err) {
				l.openReads(batch)
			}
			if err != nil {
				return values, err
			}
			values = append(values, got...)
		}
		return values, nil
	})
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
	_, err := work.Await(ctx, l.group, func() (_ struct{}, err error) {
		for rest := items; len(rest) > 0 && err == nil; {
			n, bytes := 1, len(rest[0].Value)
			for ; n < min(len(rest), maxKeys) && bytes+len(rest[n].Value) <= maxBytes; n++ {
				bytes += len(rest[n].Value)
			}
			batch := rest[:n]
			err = l.write(ctx, batch[0].Key, func(ctx context.Context) error { return l.server.SetMulti(ctx, batch) })
			rest = rest[n:]
		}
		return struct{}{}, err
	})
	return err
}

// Delete removes keys.
func (l *Link) Delete(ctx context.Context, keys []string) error {
	_, err := work.Await(ctx, l.group, func() (_ struct{}, err error) {
		for batch := range slices.Chunk(keys, maxKeys) {
			err = l.write(ctx, batch[0], func(ctx context.Context) error { return l.server.DeleteMulti(ctx, batch) })
			if err != nil {
				break
			}
		}
		return struct{}{}, err
	})
	return err
}

func (l *Link) write(ctx context.Context, firstKey string, call func(context.Context) error) error {
	if l.reads.open.Load() || l.writes.open.Load() {
		return ErrDown
	}
	began := time.Now()
	err := l.call(ctx, call)
	if !l.trips(&l.writes, began, err) {
		return err
	}
	l.open(&l.writes, func(ctx context.Context) error {
		return l.call(ctx, func(ctx context.Context) error {
			return l.server.SetMulti(ctx, []Item{{probeKey, []byte{0}, time.Second}})
		})
	})
	if errors.Is(err, context.DeadlineExceeded) {
		l.openReads([]string{firstKey}) // or the next read would pay the timeout again
	}
	return err
}

func (l *Link) call(ctx context.Context, f func(context.Context) error) error {
	_, err := work.Call(ctx, l.group, l.timeout, func(ctx context.Context) (struct{}, error) { return struct{}{}, f(ctx) })
	return err
}

// trips notes the outcome of a request's call, and reports whether b should open.
func (l *Link) trips(b *breaker, began time.Time, err error) bool {
	if errors.Is(err, work.ErrClosed) {
		return false
	}
	if err == nil {
		b.failures.Store(0)
		return false
	}
	l.errors.Add(1)
	if b.failures.Add(1) < maxFailures && time.Since(began) < l.timeout/4 {
		return false
	}
	b.trouble.Report(err)
	return true
}

// openReads probes with keys that failed, since other keys may live on a server that is well.
func (l *Link) openReads(failed []string) {
	keys := slices.Clone(failed[:min(len(failed), probeKeys)])
	l.open(&l.reads, func(ctx context.Context) error {
		_, err := l.get(ctx, keys)
		return err
	})
}

func (l *Link) open(b *breaker, probe func(context.Context) error) {
	if b.open.Swap(true) {
		return
	}
	l.group.Go(func() {
		for pause := 50 * time.Millisecond; l.group.Sleep(pause); pause = min(2*pause, time.Second) {
			if probe(l.group.Context()) == nil {
				b.failures.Store(0)
				b.trouble.Report(nil)
				b.open.Store(false)
				return
			}
		}
	})
}
