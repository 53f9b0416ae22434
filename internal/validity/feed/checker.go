package feed

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gencache/gencache/internal/validity/touch"
	"github.com/gencache/gencache/internal/validity/writers"
)

// A Checker is a log that is kept in the application's database. Triggers write to it in the writer's own transaction,
// so one look at it shows every change that has been committed. The feed decides when to look, and never calls the
// Read of such a log.
type Checker interface {
	// Check is one read-only statement. cursor is that of the last complete check, or empty.
	Check(ctx context.Context, after touch.Position, cursor string) (touch.Check, error)
	// Number gives positions to the changes that have been committed, and trims the log.
	Number(ctx context.Context) error
	// Compare looks for changes of the catalog, which no trigger sees. If it finds any, the next check has their touches.
	Compare(ctx context.Context) (changed bool, err error)
	// CatalogChanges counts the times that this process has learned that the catalog may have changed. A change that
	// Compare finds is counted once its touches are in the log.
	CatalogChanges() uint64

	// Writers returns what this process is doing on the database's tracked pools.
	Writers() *writers.Registry
	// Poll is how old a check may be when a value is served. With 0 each read needs a new one.
	Poll() time.Duration
	// MaxChecks is how many checks may run at once, each on a connection of its own.
	MaxChecks() int
	// SingleWriter reports whether a write to the log can make an open transaction fail, as in SQLite.
	SingleWriter() bool
}

// Checked is embedded in a public log, and lets a store find the log's Checker. It adds no method that users can see.
type Checked struct{ inner Checker }

// NewChecked returns what a public log embeds.
func NewChecked(c Checker) Checked { return Checked{c} }

func (c Checked) checker() Checker { return c.inner }

// CheckerOf returns the Checker of a log that embeds Checked, and nil for any other.
func CheckerOf(log Log) Checker {
	if c, ok := log.(interface{ checker() Checker }); ok {
		return c.checker()
	}
	return nil
}

const (
	// idleCheck is the time between checks while nothing is read or written. They let a Delete or a restore reach
	// self-versioned entries, which wait for no check.
	idleCheck = 2 * time.Second
	// numberDelay is how long changes are left to gather, because numbering costs several times as much as a check.
	numberDelay = 200 * time.Millisecond
	// numberAtOnce is how many changes are not left to wait, since each check may have to read them again.
	numberAtOnce = 500
	// compareTimeout is generous, because no reader waits that long, and a large catalog takes time.
	compareTimeout = 10 * time.Second
)

// check brings the table up to every change that was committed before the call. Only f.checks calls it.
func (f *Feed) check(ctx context.Context) error {
	defer f.Cost.countCheck(time.Now())
	r := f.beginRound()
	began := time.Now()
	err := f.checkToHead(ctx, &r)
	if errors.Is(err, errOvertaken) {
		return nil
	}
	f.slowReads.note(err, began, f.readTimeout())
	f.report(&f.reading, err)
	if err != nil {
		return err
	}
	f.caughtUp(r)
	if f.hasLostEpoch(r) {
		f.queueReset()
	}
	if f.Table.Unnumbered() > 0 {
		notify(f.sawUnnumbered)
	}
	return nil
}

// progress is how far checks have read the log.
type progress struct {
	position touch.Position
	cursor   string // of a complete check that ended at position, or empty
	moves    uint64 // how often a check has changed position, or could not read all
}

// errOvertaken ends a check whose pages were dropped, once one that began later has succeeded. That one has brought all
// that this one's readers need, so it counts as success.
var errOvertaken = errors.New("a later check has done this one's work")

// checkToHead reads pages until it has reached the head of the log, and notes that head in r.
func (f *Feed) checkToHead(ctx context.Context, r *round) error {
	later := Need{After: Now()}
	for {
		if f.checks.hasMet(later) {
			return errOvertaken
		}
		f.applying.Lock()
		from := f.progress
		f.applying.Unlock()
		found, err := f.checkOnce(ctx, from)
		if err != nil {
			return err
		}
		if found.Head.Epoch != f.comparedIn.Load() {
			// An epoch gets its fingerprint before any value is loaded in it, or a change in between would go unseen.
			changed, err := f.compare(ctx)
			if err != nil {
				return err
			}
			f.comparedIn.Store(found.Head.Epoch)
			if changed {
				continue
			}
		}
		if f.apply(from, &found) {
			r.head = found.Head
			return nil
		}
	}
}

// apply records what a check has found, and reports whether the table now has all that was committed before it. If an
// overlapping check has moved the table on, this one is dropped. Checks from one position can be applied in any order.
func (f *Feed) apply(from progress, found *touch.Check) bool {
	f.applying.Lock()
	defer f.applying.Unlock()
	if f.progress.moves != from.moves {
		return false
	}
	at, complete := f.Table.ApplyCheck(found)
	f.progress.position = at
	f.progress.cursor = ""
	if complete {
		f.progress.cursor = found.Cursor
	}
	if at != from.position || !complete {
		f.progress.moves++
	}
	return at == found.Head
}

func (f *Feed) checkOnce(ctx context.Context, from progress) (touch.Check, error) {
	ctx, cancel := context.WithTimeout(ctx, f.readTimeout())
	defer cancel()
	c, err := f.Checker.Check(ctx, from.position, from.cursor)
	if err != nil {
		return c, err
	}
	if end := c.From.Seq + uint64(len(c.Numbered)); c.From.Epoch != c.Head.Epoch || end > c.Head.Seq || end == c.From.Seq && end < c.Head.Seq {
		return c, fmt.Errorf("the log gave an impossible check: %d changes from %v, head %v", len(c.Numbered), c.From, c.Head)
	}
	return c, nil
}

func (f *Feed) compare(ctx context.Context) (changed bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, compareTimeout)
	defer cancel()
	return f.Checker.Compare(ctx)
}

// compareAndCheck returns once the table has the touches of every change to the catalog. It checks even if nothing has
// changed since the last comparison, which may have been somebody else's.
func (f *Feed) compareAndCheck(ctx context.Context) error {
	_, err := f.compare(ctx)
	f.report(&f.comparing, err)
	if err != nil {
		return err
	}
	return f.checks.awaitNew(ctx)
}

// number has the committed changes numbered, and reads their positions.
func (f *Feed) number(ctx context.Context) error {
	known := f.Table.Head()
	err := f.withoutTransactions(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, compareTimeout)
		defer cancel()
		return f.Checker.Number(ctx)
	})
	f.report(&f.numberingOutage, err)
	if err == nil {
		err = f.checks.awaitNew(ctx)
	}
	if err != nil {
		return err
	}
	if !f.Table.UnnumberedAt(known) {
		f.passedOver = 0
		return nil
	}
	// A change that is never numbered has been deleted from the outbox, and other processes may not have seen it.
	f.passedOver++
	if f.passedOver == maxPassedOver {
		f.passedOver = 0
		f.queueReset()
	}
	return nil
}

// maxPassedOver is how often in a row a change is left unnumbered before it counts as lost. Once may mean that another
// process was about to number it.
const maxPassedOver = 10

// numberSoon has the changes that checks find numbered, until the store closes.
func (f *Feed) numberSoon() {
	ctx := f.Group.Context()
	for {
		select {
		case <-f.sawUnnumbered:
		case <-ctx.Done():
		}
		delay := numberDelay
		if f.Table.Unnumbered() >= numberAtOnce {
			delay = time.Millisecond
		}
		if !f.Group.Sleep(delay) {
			return
		}
		if f.Table.Unnumbered() > 0 && f.numbering.awaitNew(ctx) != nil {
			f.Group.Sleep(f.idleInterval())
		}
	}
}

func (f *Feed) idleInterval() time.Duration {
	return max(min(idleCheck, f.MaxLag/5*2), time.Millisecond)
}

// checkWhenIdle makes the checks and comparisons that no read asks for, until the store closes.
func (f *Feed) checkWhenIdle(tried func()) {
	defer f.alarm.Stop()
	ctx := f.Group.Context()
	retry := f.retryAfter()
	var reads uint64
	for {
		var pause time.Duration
		if last := f.checks.succeeded.Load(); last != nil {
			pause = time.Duration(last.time.Add(f.idleInterval()) - f.Clock.Now())
		}
		if pause <= 0 {
			pause = f.idleInterval()
			if f.checks.awaitNew(ctx) == nil {
				retry = f.retryAfter()
			} else {
				pause = min(retry, pause)
				retry = 2 * pause
			}
		}
		tried()
		// A table that is restored alone shows only in the catalog, and it outdates self-versioned entries too.
		if now := f.Reads(); now != reads {
			reads = now
			f.comparisons.runAhead(f.Clock.Now().Add(-idleCheck))
		}
		if !f.Group.Sleep(pause) {
			return
		}
	}
}

// mustDeferWrites reports whether a write to the log now could make one of the application's transactions fail.
func (f *Feed) mustDeferWrites() bool {
	return f.Checker != nil && f.Checker.SingleWriter() && f.Writers.InTransaction()
}

// withoutTransactions calls write when it can make no transaction of this process fail, or else after MaxLag.
func (f *Feed) withoutTransactions(ctx context.Context, write func() error) error {
	if f.Checker != nil && f.Checker.SingleWriter() {
		ctx, cancel := context.WithTimeout(ctx, f.MaxLag)
		defer cancel()
		defer f.Writers.Pause(ctx)()
	}
	return write()
}
