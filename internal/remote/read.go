package remote

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/gencache/gencache/internal/task"
)

// Get returns the values of keys, in order. After an error it returns those that it has.
func (l *Link) Get(ctx context.Context, keys []string, sizes *Sizes) ([][]byte, error) {
	r := reader[[]byte]{l, sizes, l.server.GetMulti, func(value []byte) []byte { return value }}
	if l.gatherer == nil || !sizes.small(len(keys)) {
		return r.readAll(ctx, keys)
	}
	ctx, cancel := impatient(ctx)
	defer cancel()
	values, err := l.gatherer.get(ctx, keys)
	r.noteSizes(values)
	return values, err
}

// Acquire is Get that first tries to take each key's lease. The server must be a Leaser.
func (l *Link) Acquire(ctx context.Context, keys []string, sizes *Sizes, holder string, ttl time.Duration) ([]Lease, error) {
	acquire := func(ctx context.Context, keys []string) ([]Lease, error) {
		return l.server.(Leaser).AcquireMulti(ctx, keys, holder, ttl)
	}
	r := reader[Lease]{l, sizes, acquire, func(lease Lease) []byte { return lease.Value }}
	return r.readAll(ctx, keys)
}

// A query is a method of the server that gives one answer for each key.
type query[T any] func(ctx context.Context, keys []string) ([]T, error)

func ask[T any](ctx context.Context, keys []string, q query[T]) ([]T, error) {
	answers, err := q(ctx, keys)
	if err == nil && len(answers) != len(keys) {
		return nil, fmt.Errorf("the Remote returned %d values for %d keys", len(answers), len(keys))
	}
	return answers, err
}

// A reader puts one query to the server for the keys of one cache.
type reader[T any] struct {
	link    *Link
	sizes   *Sizes
	query   query[T]
	valueOf func(T) []byte
}

// errTooLarge stands for the timeout of a call during which the server answered a smaller one.
var errTooLarge = errors.New("the read was too large")

// readAll reads keys in as many calls as their values need.
func (r *reader[T]) readAll(ctx context.Context, keys []string) (answers []T, err error) {
	ctx, cancel := impatient(ctx)
	defer cancel()
	for sampled := false; len(answers) < len(keys); {
		if !r.link.Up() {
			return answers, ErrDown
		}
		rest := keys[len(answers):]
		got, err := r.read(ctx, rest[:r.sizes.nextRead(len(rest), sampled)])
		switch sampled = err == nil; {
		case errors.Is(err, errTooLarge): // sizes allows fewer keys now
		case err != nil:
			return answers, err
		case answers == nil:
			answers = got[:len(got):len(got)]
		default:
			answers = append(answers, got...)
		}
	}
	return answers, nil
}

// read makes one call, and tells the breaker and sizes how it went.
func (r *reader[T]) read(ctx context.Context, keys []string) ([]T, error) {
	l := r.link
	began := time.Now()
	var probe *lateProbe
	if len(keys) > sampleKeys {
		probe = l.probeIfLate()
	}
	answers, err := task.Try(ctx, l.group, l.timeout, func(ctx context.Context) ([]T, error) {
		return ask(ctx, keys, r.query)
	}, func(err error) error {
		if probe != nil {
			late := !probe.timer.Stop()
			if late && err != nil {
				r.sizes.timedOut(len(keys))
			}
			// The breaker is shared by all caches, so one cache's large values must not open it.
			if err != nil && probe.answered.Load() {
				l.errors.Add(1)
				return errTooLarge
			}
		}
		l.note(&l.reads, began, err)
		return err
	})
	r.noteSizes(answers)
	return answers, err
}

func (r *reader[T]) noteSizes(answers []T) {
	var found, bytes int
	for _, answer := range answers {
		if value := r.valueOf(answer); value != nil {
			found = found + 1
			bytes = bytes + len(value)
		}
	}
	r.sizes.note(found, bytes)
}

// A lateProbe runs beside a call that has used half of its time. It tells a large read from a dead server, without
// making the caller wait for a second timeout.
type lateProbe struct {
	timer    *time.Timer
	answered atomic.Bool
}

func (l *Link) probeIfLate() *lateProbe {
	p := new(lateProbe)
	p.timer = time.AfterFunc(l.timeout/2, func() { p.answered.Store(l.probeRead(l.group.Context()) == nil) })
	return p
}
