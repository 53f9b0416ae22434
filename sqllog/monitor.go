package sqllog

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/validity/touch"
)

// checkEvery is how often the catalog is compared with its stored fingerprint. If the process that does so stops,
// another takes over within twice this time.
const checkEvery = 300 * time.Millisecond

// A fingerprint sums up the state that can change without firing a trigger. It is stored as JSON in gencache_state.
type fingerprint struct {
	Epoch   uint64                      `json:"epoch"`
	Server  string                      `json:"server,omitempty"` // changes when the log may have lost touches
	Schemas map[string]string           `json:"schemas"`          // a digest of each schema's definitions
	Tables  map[string]tableFingerprint `json:"tables"`           // by the scope of all of the table's rows
}

type tableFingerprint struct {
	Storage  string `json:"storage"`  // changes when the table is truncated, rewritten or made again
	Triggers string `json:"triggers"` // changes when they are made again or switched off
}

// touchesSince returns the scopes that outdate whatever may have changed since an older fingerprint.
func (f fingerprint) touchesSince(old fingerprint) (scopes []gencache.Scope) {
	if !maps.Equal(f.Schemas, old.Schemas) {
		scopes = append(scopes, schemaScope)
	}
	for _, scope := range slices.Sorted(maps.Keys(old.Tables)) {
		was, is := old.Tables[scope], f.Tables[scope]
		switch {
		case was.Storage == is.Storage:
		case was.Triggers == is.Triggers:
			scopes = append(scopes, gencache.Scope(scope))
		default: // the table was replaced, as by a restore, so its record versions may be given out again
			return []gencache.Scope{schemaScope, touch.Everything}
		}
	}
	return scopes
}

// monitored is a journal whose database needs a monitor.
type monitored interface {
	// countChecks returns a counter that all processes share, and addCheck adds to it.
	countChecks(ctx context.Context) (int64, error)
	addCheck(ctx context.Context) error
	// takeFingerprint looks at the same schemas as dialect.readCatalog.
	takeFingerprint(ctx context.Context, schemas []string) (fingerprint, error)
	// storedFingerprint returns the fingerprint's text, and the current epoch. The text is empty if its row is gone.
	storedFingerprint(ctx context.Context) (text string, epoch uint64, err error)
	// storeFingerprint replaces the text if it is still old.
	storeFingerprint(ctx context.Context, old, text string) (stored bool, err error)
	// sweep deletes some of the outbox's rows that will never be numbered.
	sweep(ctx context.Context) error
	// trim deletes some of the batches that are no longer needed, and reports whether there are more.
	trim(ctx context.Context, head gencache.Position, retain int) (more bool, err error)
}

// A monitor finds the changes that triggers cannot see, and trims the log. That costs milliseconds, so one process
// does it for all: it adds to a shared counter each time, and any process that sees the counter stand still takes over.
type monitor struct {
	journal monitored
	retain  int

	busy    chan struct{} // a lock that can be waited for with a context; it guards all below
	epoch   uint64        // the epoch in which this process has completed a check; zero if one is owed
	looked  time.Time     // when it last read the counter
	checks  int64         // what the counter was then
	trimmed gencache.Position
}

func newMonitor(j monitored, retain int) *monitor {
	return &monitor{journal: j, retain: retain, busy: make(chan struct{}, 1)}
}

func (m *monitor) lock(ctx context.Context) error {
	select {
	case m.busy <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (m *monitor) unlock() { <-m.busy }

// demand makes the next check happen, whoever's turn it is.
func (m *monitor) demand(ctx context.Context) error {
	if err := m.lock(ctx); err != nil {
		return err
	}
	defer m.unlock()
	m.epoch = 0
	return nil
}

// check does the monitor's work if that is due. It reports whether head may be out of date as a result.
//
// A process checks before its first read in each epoch, so no value is ever loaded before the epoch has a fingerprint.
// A check that fails is owed, and fails every read until it succeeds.
func (m *monitor) check(ctx context.Context, l *Log, head gencache.Position) (changed bool, err error) {
	if err := m.lock(ctx); err != nil {
		return false, err
	}
	defer m.unlock()
	if m.epoch == head.Epoch {
		if due, err := m.isDue(ctx); err != nil || !due {
			return false, err
		}
	}
	m.epoch = 0
	if err := m.journal.addCheck(ctx); err != nil {
		return false, err
	}
	m.checks++
	changed, done, err := m.compare(ctx, l, head.Epoch)
	if err != nil || !done {
		return true, err
	}
	m.epoch = head.Epoch
	if err := errors.Join(m.journal.sweep(ctx), m.trim(ctx, head)); !isBusy(err) {
		return changed, err
	}
	return changed, nil
}

// isDue reports whether a check is due, and no other process has made one since this one last looked.
func (m *monitor) isDue(ctx context.Context) (bool, error) {
	if time.Since(m.looked) < checkEvery {
		return false, nil
	}
	checks, err := m.journal.countChecks(ctx)
	if err != nil {
		return false, err
	}
	// On its first look a process cannot tell whether anybody else is checking.
	mine := checks == m.checks || m.looked.IsZero()
	m.looked, m.checks = time.Now(), checks
	return mine, nil
}

// compare touches what has changed since the stored fingerprint, and then stores the new one. A crash between the two
// only repeats the touches. It is not done if the epoch has ended, or if another process stored a fingerprint first.
func (m *monitor) compare(ctx context.Context, l *Log, epoch uint64) (touched, done bool, err error) {
	oldText, current, err := m.journal.storedFingerprint(ctx)
	if err != nil || current != epoch {
		return false, false, err
	}
	var old fingerprint
	if json.Unmarshal([]byte(oldText), &old) != nil {
		return false, false, l.restart(ctx, epoch)
	}
	// The stored schemas include those that only other builds watch.
	now, err := m.journal.takeFingerprint(ctx, slices.AppendSeq(l.namedSchemas(), maps.Keys(old.Schemas)))
	if err != nil {
		return false, false, err
	}
	now.Epoch = epoch
	if old.Epoch == epoch {
		if old.Server != now.Server {
			return false, false, l.restart(ctx, epoch)
		}
		if scopes := now.touchesSince(old); len(scopes) > 0 {
			if _, err := l.advance(ctx, scopes); err != nil {
				return false, false, err
			}
			touched = true
		}
	}
	text, err := json.Marshal(now)
	if err != nil || string(text) == oldText {
		return touched, true, err
	}
	done, err = m.journal.storeFingerprint(ctx, oldText, string(text))
	return touched, done, err
}

func (m *monitor) trim(ctx context.Context, head gencache.Position) error {
	if head.Epoch == m.trimmed.Epoch && head.Seq <= m.trimmed.Seq+uint64(min(m.retain/8, 1000)) {
		return nil
	}
	more, err := m.journal.trim(ctx, head, m.retain)
	if err == nil && !more {
		m.trimmed = head
	}
	return err
}
