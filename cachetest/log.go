package cachetest

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/gencache/gencache"
)

const pageSize = 1000

// A Log is a [gencache.Log] in memory, which forgets nothing until it is told to. It is safe for concurrent use.
// Faults apply to Append and Read only.
type Log struct {
	link
	data *logData
}

type logData struct {
	mu     sync.Mutex
	start  gencache.Position // scopes[0] follows it
	scopes []gencache.Scope
	moved  signal // the head moved
}

// NewLog returns an empty Log.
func NewLog() *Log {
	return &Log{data: &logData{start: gencache.Position{Epoch: newEpoch()}}}
}

// newEpoch is random, so that no test comes to rely on an order of epochs.
func newEpoch() uint64 { return rand.Uint64() | 1 }

// Link returns another process's view of l: the same touches, with faults and counts of its own.
func (l *Log) Link() *Log { return &Log{data: l.data} }

// Append implements [gencache.Log].
func (l *Log) Append(ctx context.Context, scopes []gencache.Scope) (gencache.Position, error) {
	l.count(&l.counts.Writes)
	if err := l.cross(ctx); err != nil {
		return gencache.Position{}, err
	}
	d := l.data
	d.mu.Lock()
	defer d.mu.Unlock()
	d.scopes = append(d.scopes, scopes...)
	d.moved.fire()
	return d.head(), nil
}

// Read implements [gencache.Log]. A page holds up to 1,000 touches.
func (l *Log) Read(ctx context.Context, after gencache.Position, wait time.Duration) (gencache.Page, error) {
	l.count(&l.counts.Reads)
	// The link is crossed after the wait, so that a fault also holds back touches from a Read that began before it.
	if wait > 0 {
		l.awaitTouch(ctx, after, wait)
	}
	if err := l.cross(ctx); err != nil {
		return gencache.Page{}, err
	}
	d := l.data
	d.mu.Lock()
	defer d.mu.Unlock()
	head := d.head()
	if after.Epoch != head.Epoch || after.Seq < d.start.Seq || after.Seq > head.Seq {
		after = d.start
	}
	rest := d.scopes[after.Seq-d.start.Seq:]
	return gencache.Page{From: after, Head: head, Scopes: slices.Clone(rest[:min(len(rest), pageSize)])}, nil
}

// awaitTouch returns when after is not the head, the link fails, or time is up.
func (l *Log) awaitTouch(ctx context.Context, after gencache.Position, wait time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	for ctx.Err() == nil {
		l.data.mu.Lock()
		head := l.data.head()
		moved := l.data.moved.next()
		l.data.mu.Unlock()
		_, changed, err := l.state()
		if head != after || err != nil {
			return
		}
		select {
		case <-moved:
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// Flush drops every touch and starts a new epoch.
func (l *Log) Flush() {
	d := l.data
	d.mu.Lock()
	defer d.mu.Unlock()
	d.start = gencache.Position{Epoch: newEpoch()}
	d.scopes = nil
	d.moved.fire()
}

// Trim forgets all but the latest keep touches. The epoch stays, so a reader that is further behind finds a gap.
func (l *Log) Trim(keep int) {
	d := l.data
	d.mu.Lock()
	defer d.mu.Unlock()
	drop := max(len(d.scopes)-max(keep, 0), 0)
	d.start.Seq += uint64(drop)
	d.scopes = slices.Delete(d.scopes, 0, drop)
}

// Failover loses the latest lose touches and starts a new epoch, as when a replica that lagged takes over. The
// other touches keep their numbers, and the lost numbers are given out again.
func (l *Log) Failover(lose int) {
	d := l.data
	d.mu.Lock()
	defer d.mu.Unlock()
	d.start.Epoch = newEpoch()
	d.scopes = d.scopes[:max(len(d.scopes)-max(lose, 0), 0)]
	d.moved.fire()
}

func (d *logData) head() gencache.Position {
	return gencache.Position{Epoch: d.start.Epoch, Seq: d.start.Seq + uint64(len(d.scopes))}
}
