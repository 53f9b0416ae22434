package remote

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/gencache/gencache/internal/work"
)

const (
	// A failure opens a breaker if it was slow, or the last of this many in a row.
	maxFailures = 3

	// The pause before a probe doubles from the one to the other.
	firstPause = 50 * time.Millisecond
	maxPause   = time.Second
)

// ErrDown is returned in place of a call while a breaker is open.
var ErrDown = errors.New("the remote is not answering")

// A breaker keeps requests away from a server that has failed, until a probe in the background succeeds.
type breaker struct {
	probe    func(context.Context) error
	trouble  work.Trouble
	failures atomic.Int32 // in a row
	open     atomic.Bool

	// These belong to the goroutine that probes, of which there is one while open is set.
	pause    time.Duration
	closedAt time.Time
}

func (b *breaker) succeeded() {
	b.failures.Store(0)
	if !b.open.Load() { // or this is the late reply to a call from before
		b.trouble.Report(nil)
	}
}

func (b *breaker) failed(g *work.Group, err error, slow bool) {
	if b.failures.Add(1) >= maxFailures || slow {
		b.trouble.Report(err)
		b.trip(g)
	}
}

func (b *breaker) trip(g *work.Group) {
	if b.open.Swap(true) {
		return
	}
	g.Go(func() {
		// An overloaded server passes probes and fails requests, so one good probe does not shorten the pause.
		if time.Since(b.closedAt) >= work.Calm {
			b.pause = firstPause
		}
		for g.Sleep(b.pause) {
			b.pause = min(2*b.pause, maxPause)
			if b.probe(g.Context()) == nil {
				b.closedAt = time.Now()
				b.failures.Store(0)
				b.trouble.Report(nil)
				b.open.Store(false)
				return
			}
		}
	})
}
