// Package drill runs several stores over one set of records while a test breaks the servers between them.
//
// Every store reads every record all the time. A read fails the test if it returns an error, a value that the record
// never had, or one that was replaced longer ago than the store may lag.
package drill

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	// MaxLag is that of every store in a drill.
	MaxLag = time.Second

	// Patience is how long a recovery may take. It is generous, for loaded machines.
	Patience = time.Minute

	// records is enough for each Change to have its own, so that no later touch can make up for a lost one.
	records = 8
)

// A Drill is the records, and the processes that cache them. Its methods are for the test's goroutine.
type Drill struct {
	t         *testing.T
	processes []*Process
	probes    int

	mu      sync.Mutex // guards changes and what they point to
	changes []*change  // by record; a record is at version 1 if it has one, and else at 0
}

type change struct {
	by       *Process
	returned bool      // from then on it holds in that process
	sent     time.Time // when the log was known to have it; from MaxLag later it holds in all
}

// New returns a drill with no processes.
func New(t *testing.T) *Drill { return &Drill{t: t} }

// A row is a cached value.
type row struct{ Record, Version int }

func (d *Drill) current(record int) row {
	d.mu.Lock()
	defer d.mu.Unlock()
	if record < len(d.changes) {
		return row{record, 1}
	}
	return row{record, 0}
}

// due returns the oldest version of each record that a read which p starts now may return.
func (d *Drill) due(p *Process) (versions [records]int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for record, c := range d.changes {
		if c.by == p && c.returned || !c.sent.IsZero() && time.Since(c.sent) > MaxLag {
			versions[record] = 1
		}
	}
	return versions
}

// Change updates a record and has p announce that with a Touch, a Delete and a Set. It returns their errors.
func (d *Drill) Change(p *Process) error {
	c := &change{by: p}
	d.mu.Lock()
	record := len(d.changes)
	d.changes = append(d.changes, c)
	d.mu.Unlock()
	require.Less(d.t, record, records, "too many changes")

	err := p.announce(d.t.Context(), d.current(record))

	d.mu.Lock()
	defer d.mu.Unlock()
	if c.returned = true; err == nil {
		c.sent = time.Now()
	}
	return err
}

// MustChange is Change, and then waits until the log has acknowledged it.
func (d *Drill) MustChange(p *Process) {
	d.t.Helper()
	if d.Change(p) != nil { // a timeout, on a loaded machine
		d.awaitSent(p)
	}
}

func (d *Drill) awaitSent(p *Process) {
	d.t.Helper()
	d.Eventually("send every touch", func(context.Context) error {
		if n := p.Store.Stats().UnsentTouches; n > 0 {
			return fmt.Errorf("%d are unsent", n)
		}
		return nil
	})
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, c := range d.changes {
		if c.by == p && c.sent.IsZero() {
			c.sent = time.Now()
		}
	}
}

// Outlast waits for MaxLag, and then has every process read every record. No change that the log has acknowledged
// may be missing by then.
func (d *Drill) Outlast() {
	d.t.Helper()
	time.Sleep(MaxLag)
	for _, p := range d.processes {
		require.NoError(d.t, p.readAll(d.t.Context()))
	}
}

// Recover waits until every process sends, hears and shares again, and then outlasts the changes made so far.
func (d *Drill) Recover() {
	d.t.Helper()
	for _, p := range d.processes {
		d.awaitSent(p)
	}
	d.AwaitSharing()
	d.Outlast()
}

// AwaitSharing waits until each process's values and touches reach the next one.
func (d *Drill) AwaitSharing() {
	d.t.Helper()
	for i, from := range d.processes {
		to := d.processes[(i+1)%len(d.processes)]
		d.Eventually("share a value and a touch", func(ctx context.Context) error {
			d.probes++
			return from.reaches(ctx, to, d.probes)
		})
	}
}

// Eventually repeats try until it succeeds, and fails the test after Patience.
func (d *Drill) Eventually(what string, try func(context.Context) error) {
	d.t.Helper()
	for began := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		err := try(d.t.Context())
		if err == nil {
			return
		}
		if time.Since(began) > Patience {
			d.t.Fatalf("could not %s: %v", what, err)
		}
	}
}
