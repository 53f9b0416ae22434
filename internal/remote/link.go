// Package remote is the store's side of a second level: remote keys, envelopes, the codec, leases, and calls that a sick
// server cannot make slow. It knows nothing of memory or touches, and holds no lock during a call.
package remote

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/gencache/gencache/internal/api"
	"github.com/gencache/gencache/internal/event/outage"
	"github.com/gencache/gencache/internal/task"
)

// Server is what a Link needs of a gencache.Remote.
type Server interface {
	GetMulti(ctx context.Context, keys []string) ([][]byte, error)
	SetMulti(ctx context.Context, items []Item) error
	DeleteMulti(ctx context.Context, keys []string) error
}

// Leaser is what it needs of a gencache.Leaser.
type Leaser interface {
	Server
	AcquireMulti(ctx context.Context, keys []string, holder string, ttl time.Duration) ([]Lease, error)
	ReleaseMulti(ctx context.Context, items []Item, keys []string, holder string) error
}

// Lease is who holds a key's lease, and the key's value.
type Lease = api.Lease

// Item is a value to store.
type Item = api.RemoteItem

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
	group   *task.Group
	timeout time.Duration
	errors  *atomic.Uint64
	reads   breaker
	writes  breaker

	gatherer  *gatherer // nil if the server does not allow shared reads
	undeleted undeleted
}

// NewLink returns a link that counts failed calls in failures.
func NewLink(s Server, g *task.Group, timeout time.Duration, logger *slog.Logger, failures *atomic.Uint64) *Link {
	l := &Link{server: s, group: g, timeout: timeout, errors: failures}
	l.reads = breaker{group: g, timeout: timeout, probe: l.probeRead, outage: outage.Monitor{
		Logger: logger, Start: "gencache: cannot read from a remote; loading instead", End: "gencache: reading from a remote again",
	}}
	// A write that is refused quickly costs no more than one that works, and only one server of many may refuse it.
	l.writes = breaker{group: g, timeout: timeout, probe: l.probeWrite, onlySlow: true, outage: outage.Monitor{
		Logger: logger, Start: "gencache: cannot write to a remote", End: "gencache: writing to a remote again",
	}}
	l.gatherer = newGatherer(l)
	return l
}

func (l *Link) probeRead(ctx context.Context) error {
	_, err := task.Call(ctx, l.group, l.timeout, func(ctx context.Context) ([][]byte, error) {
		return ask(ctx, probeKeys, l.server.GetMulti)
	})
	return err
}

func (l *Link) probeWrite(ctx context.Context) error {
	_, err := task.Call(ctx, l.group, l.timeout, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, l.server.SetMulti(ctx, []Item{{Key: probeKeys[0], Value: []byte{0}, TTL: time.Second}})
	})
	return err
}

// Up reports whether a read would be tried.
func (l *Link) Up() bool { return !l.reads.open.Load() }

// Writable reports whether a write would be tried.
func (l *Link) Writable() bool { return l.Up() && !l.writes.open.Load() }

// impatient returns a context that ends after half of the time that ctx has left. The rest is the loader's: a slow
// remote must not fail a request whose deadline is shorter than the timeout.
func impatient(ctx context.Context) (context.Context, context.CancelFunc) {
	if deadline, ok := ctx.Deadline(); ok {
		return context.WithTimeout(ctx, time.Until(deadline)/2)
	}
	return ctx, func() {}
}

// note tells b the outcome of a request's call, and reports whether that was a slow failure.
func (l *Link) note(b *breaker, began time.Time, err error) (slow bool) {
	switch {
	case err == nil:
		b.succeeded()
	case !errors.Is(err, task.ErrClosed):
		l.errors.Add(1)
		slow = outage.Slow(began, l.timeout)
		b.failed(err, slow)
	}
	return slow
}
