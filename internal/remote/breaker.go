package remote

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/gencache/gencache/internal/event/outage"
	"github.com/gencache/gencache/internal/task"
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
	group    *task.Group
	timeout  time.Duration
	probe    func(context.Context) error
	onlySlow bool // quick failures are logged, but neither open it nor keep it open
	outage   outage.Monitor
	failures atomic.Int32 // in a row
	open     atomic.Bool

	// These belong to the goroutine that probes, of which there is one while open is set.
	pause    time.Duration
	closedAt time.Time
}

func (b *breaker) succeeded() {
	b.failures.Store(0)
	if !b.open.Load() { // or this is the late reply to a call from before
		b.outage.Report(nil)
	}
}

func (b *breaker) failed(err error, slow bool) {
	if b.failures.Add(1) < maxFailures && !slow {
		return
	}
	b.outage.Report(err)
	if slow || !b.onlySlow {
		b.trip()
	}
}

func (b *breaker) trip() {
	if !b.open.Swap(true) {
		b.group.Go(b.awaitRecovery)
	}
}

func (b *breaker) awaitRecovery() {
	// An overloaded server passes probes and fails requests, so one good probe does not shorten the pause.
	if time.Since(b.closedAt) >= outage.Stable {
		b.pause = firstPause
	}
	for b.group.Sleep(b.pause) {
		b.pause = min(2*b.pause, maxPause)
		began := time.Now()
		if err := b.probe(b.group.Context()); err == nil {
			b.outage.Report(nil)
		} else if !b.onlySlow || outage.Slow(began, b.timeout) {
			continue
		}
		b.closedAt = time.Now()
		b.failures.Store(0)
		b.open.Store(false)
		return
	}
}
