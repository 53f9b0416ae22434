package journal

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/sqlrun"
	"github.com/gencache/gencache/internal/validity/touch"
)

// checkEvery is how often the catalog is compared with its stored fingerprint. If the process that does so stops,
// another takes over within twice this time.
const checkEvery = 300 * time.Millisecond

// A Fingerprint sums up the state that can change without firing a trigger. It is stored as JSON in gencache_state.
type Fingerprint struct {
	Epoch   uint64                      `json:"epoch"`
	Server  string                      `json:"server,omitempty"` // changes when the log may have lost touches
	Schemas map[string]string           `json:"schemas"`          // a digest of each schema's definitions
	Tables  map[string]TableFingerprint `json:"tables"`           // by the scope of all of the table's rows
}

// A TableFingerprint is one table's part of a [Fingerprint].
type TableFingerprint struct {
	Storage  string `json:"storage"`  // changes when the table is truncated, rewritten or made again
	Triggers string `json:"triggers"` // changes when they are made again or switched off
}

// touchesSince returns the scopes that outdate whatever may have changed since an older fingerprint.
func (f Fingerprint) touchesSince(old Fingerprint) (scopes []gencache.Scope) {
	if !maps.Equal(f.Schemas, old.Schemas) {
		scopes = append(scopes, catalog.SchemaScope)
	}
	for _, scope := range slices.Sorted(maps.Keys(old.Tables)) {
		was, is := old.Tables[scope], f.Tables[scope]
		switch {
		case was.Storage == is.Storage:
		case was.Triggers == is.Triggers:
			scopes = append(scopes, gencache.Scope(scope))
		default: // the table was replaced, as by a restore, so its record versions may be given out again
			return []gencache.Scope{catalog.SchemaScope, touch.Everything}
		}
	}
	return scopes
}

// monitored is a Storage whose database needs a monitor.
type monitored interface {
	// CountChecks returns a counter that all processes share, and addCheck adds to it.
	CountChecks(ctx context.Context) (int64, error)
	AddCheck(ctx context.Context) error
	// TakeFingerprint looks at the same schemas as dialect.readCatalog.
	TakeFingerprint(ctx context.Context, schemas []string) (Fingerprint, error)
	// StoredFingerprint returns the fingerprint's text, and the current epoch. The text is empty if its row is gone.
	StoredFingerprint(ctx context.Context) (text string, epoch uint64, err error)
	// StoreFingerprint replaces the text if it is still old.
	StoreFingerprint(ctx context.Context, old, text string) (stored bool, err error)
	// Sweep deletes some of the outbox's rows that will never be numbered.
	Sweep(ctx context.Context) error
	// Trim deletes some of the batches that are no longer needed, and reports whether there are more.
	Trim(ctx context.Context, head gencache.Position, retain int) (more bool, err error)
}

// A monitor finds the changes that triggers cannot see, and trims the log. That costs milliseconds, so one process
// does it for all: it adds to a shared counter each time, and any process that sees the counter stand still takes over.
type monitor struct {
	storage monitored
	retain  int

	busy    chan struct{} // a lock that can be waited for with a context; it guards all below
	epoch   uint64        // the epoch in which this process has completed a check; zero if one is owed
	looked  time.Time     // when it last read the counter
	checks  int64         // what the counter was then
	trimmed gencache.Position
}

func newMonitor(storage monitored, retain int) *monitor {
	return &monitor{storage: storage, retain: retain, busy: make(chan struct{}, 1)}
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
func (m *monitor) check(ctx context.Context, j *Journal, head gencache.Position) (changed bool, err error) {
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
	if err := m.storage.AddCheck(ctx); err != nil {
		return false, err
	}
	m.checks++
	changed, done, err := m.compare(ctx, j, head.Epoch)
	if err != nil || !done {
		return true, err
	}
	m.epoch = head.Epoch
	if err := errors.Join(m.storage.Sweep(ctx), m.trim(ctx, head)); !sqlrun.IsBusy(j.dialect, err) {
		return changed, err
	}
	return changed, nil
}

// isDue reports whether a check is due, and no other process has made one since this one last looked.
func (m *monitor) isDue(ctx context.Context) (bool, error) {
	if time.Since(m.looked) < checkEvery {
		return false, nil
	}
	checks, err := m.storage.CountChecks(ctx)
	if err != nil {
		return false, err
	}
	// On its first look a process cannot tell whether anybody else is checking.
	mine := checks == m.checks || m.looked.IsZero()
	m.looked = time.Now()
	m.checks = checks
	return mine, nil
}

// compare touches what has changed since the stored fingerprint, and then stores the new one. A crash between the two
// only repeats the touches. It is not done if the epoch has ended, or if another process stored a fingerprint first.
func (m *monitor) compare(ctx context.Context, j *Journal, epoch uint64) (touched, done bool, err error) {
	oldText, current, err := m.storage.StoredFingerprint(ctx)
	if err != nil || current != epoch {
		return false, false, err
	}
	var old Fingerprint
	if json.Unmarshal([]byte(oldText), &old) != nil {
		return false, false, j.restart(ctx, epoch)
	}
	// The stored schemas include those that only other builds watch.
	now, err := m.storage.TakeFingerprint(ctx, slices.AppendSeq(j.catalogs.NamedSchemas(), maps.Keys(old.Schemas)))
	if err != nil {
		return false, false, err
	}
	now.Epoch = epoch
	if old.Epoch == epoch {
		if old.Server != now.Server {
			return false, false, j.restart(ctx, epoch)
		}
		if scopes := now.touchesSince(old); len(scopes) > 0 {
			if _, err := j.advance(ctx, scopes); err != nil {
				return false, false, err
			}
			touched = true
		}
	}
	text, err := json.Marshal(now)
	if err != nil || string(text) == oldText {
		return touched, true, err
	}
	done, err = m.storage.StoreFingerprint(ctx, oldText, string(text))
	return touched, done, err
}

func (m *monitor) trim(ctx context.Context, head gencache.Position) error {
	if head.Epoch == m.trimmed.Epoch && head.Seq <= m.trimmed.Seq+uint64(min(m.retain/8, 1000)) {
		return nil
	}
	more, err := m.storage.Trim(ctx, head, m.retain)
	if err == nil && !more {
		m.trimmed = head
	}
	return err
}
