// Package journal keeps the log in a database. A [Journal] is what every database shares. Beneath it is the database's
// own [Storage], which on a server is [NewServer] over that server's [Outbox].
package journal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/sqlrun"
	"github.com/gencache/gencache/internal/validity/touch"
	"github.com/gencache/gencache/internal/validity/writers"
)

// A Journal is the log of one database, as a store uses it. It starts no goroutine and no timer of its own.
type Journal struct {
	dialect  Dialect
	storage  Storage
	catalogs *catalog.Source
	poll     time.Duration
	writers  writers.Registry
	appends  appendQueue
	verified atomic.Bool // the format and the server's settings were checked after the last error or new epoch

	maxChecks int

	mu        sync.Mutex
	delivered touch.Position  // how far the journal has taken its callers
	ended     map[uint64]bool // the epochs before that one
	announced map[string]bool // the IDs of unnumbered changes for which the catalog was forgotten already
	reading   readState
}

// New returns the journal of the database that catalogs reads.
func New(d Dialect, catalogs *catalog.Source, poll time.Duration, retain int) *Journal {
	j := &Journal{dialect: d, catalogs: catalogs, poll: poll, ended: map[uint64]bool{}, announced: map[string]bool{}}
	j.appends.turn = sqlrun.NewMutex()
	j.storage = d.NewStorage(Env{DB: catalogs.DB, Retain: retain, Catalogs: catalogs, Writers: &j.writers})
	return j
}

// Poll implements [feed.Checker].
func (j *Journal) Poll() time.Duration { return j.poll }

// Writers implements [feed.Checker].
func (j *Journal) Writers() *writers.Registry { return &j.writers }

// MaxChecks implements [feed.Checker].
func (j *Journal) MaxChecks() int { return max(j.maxChecks, 1) }

// SetMaxChecks lets checks overlap, where the log has a pool of its own that keeps enough connections. It must be called
// before a store uses the log.
func (j *Journal) SetMaxChecks(n int) { j.maxChecks = n }

// SingleWriter implements [feed.Checker].
func (j *Journal) SingleWriter() bool { return j.dialect.Traits().SingleWriter }

// Check implements [feed.Checker].
func (j *Journal) Check(ctx context.Context, after touch.Position, cursor string) (touch.Check, error) {
	if err := j.Verify(ctx); err != nil {
		return touch.Check{}, err
	}
	c, err := j.storage.Check(ctx, after, cursor)
	if err != nil {
		return touch.Check{}, j.failed(err)
	}
	if after.Epoch != c.Head.Epoch && FollowsLoss(c.Head.Epoch) && c.From.Seq > 0 {
		// The touch that began the epoch was trimmed. A newcomer still needs it, for the values in a remote.
		c.From.Seq--
		c.Numbered = slices.Insert(c.Numbered, 0, touch.Change{Scopes: []touch.Scope{touch.NewScope(touch.Everything)}})
	}
	j.deliver(&c)
	return c, nil
}

// Number implements [feed.Checker].
func (j *Journal) Number(ctx context.Context) error {
	if err := j.Verify(ctx); err != nil {
		return err
	}
	return j.failed(j.storage.Number(ctx))
}

// Compare implements [feed.Checker].
func (j *Journal) Compare(ctx context.Context) (changed bool, err error) {
	if err := j.Verify(ctx); err != nil {
		return false, err
	}
	changed, err = j.storage.Compare(ctx)
	return changed, j.failed(err)
}

// CatalogChanges implements [feed.Checker].
func (j *Journal) CatalogChanges() uint64 { return j.catalogs.TimesForgotten() }

// deliver notes that c is about to reach a store. If the schema may have changed, the catalog is forgotten first, so
// that no load that begins after the schema's touch is tracked with the old one.
func (j *Journal) deliver(c *touch.Check) {
	j.mu.Lock()
	defer j.mu.Unlock()
	forget := c.Incomplete
	if c.From.Epoch != j.delivered.Epoch && j.delivered.Epoch != 0 {
		j.ended[j.delivered.Epoch] = true
		j.verified.Store(false)
	}
	if c.From.Epoch != j.delivered.Epoch || c.From.Seq > j.delivered.Seq {
		forget = true
		j.delivered = c.From
		clear(j.announced)
	}
	for _, change := range c.Numbered[min(j.delivered.Seq-c.From.Seq, uint64(len(c.Numbered))):] {
		j.delivered.Seq++
		if mayChangeSchema(change) {
			forget = forget || !j.announced[change.ID]
			delete(j.announced, change.ID)
		}
	}
	for _, change := range c.Unnumbered {
		if mayChangeSchema(change) && !j.announced[change.ID] {
			forget = true
			j.announced[change.ID] = true
		}
	}
	if forget {
		j.catalogs.Forget()
	}
}

func mayChangeSchema(change touch.Change) bool {
	return slices.ContainsFunc(change.Scopes, func(s touch.Scope) bool {
		return s.Name == catalog.SchemaScope || s.Name == touch.Reset || s.Name == touch.Everything
	})
}

// CheckFollowed fails unless a load that began at a position did so in a store that reads this journal.
func (j *Journal) CheckFollowed(began touch.Position) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	switch {
	case began.Epoch != j.delivered.Epoch && j.ended[began.Epoch]:
		return errEpochEnded
	case began.Epoch == 0, began.Epoch != j.delivered.Epoch, began.Seq > j.delivered.Seq:
		return errNotFollowed
	}
	return nil
}

var (
	errEpochEnded  = errors.New("the database was restarted or restored during the load")
	errNotFollowed = errors.New("the store has not read this Log; it must be the store's Config.Log, and be installed")
)

// HeadQuery returns a query that gives the epoch and the last number of the log, with a space between them.
func (j *Journal) HeadQuery(c *catalog.Catalog) string { return j.dialect.HeadQuery(c) }

// Verify checks the format's version and the server's settings, when they may have changed.
func (j *Journal) Verify(ctx context.Context) error {
	if j.verified.Load() {
		return nil
	}
	err := sqlrun.RetryWhileBusy(ctx, j.dialect, func() error {
		if err := j.CheckServer(ctx); err != nil {
			return err
		}
		version, err := j.dialect.ReadVersion(ctx, j.catalogs.DB)
		if err != nil {
			return err
		}
		return catalog.CheckVersion(version)
	})
	j.verified.Store(err == nil)
	return j.failed(err)
}

// CheckServer fails if the pool's settings or privileges would make the log miss changes.
func (j *Journal) CheckServer(ctx context.Context) error {
	err := j.dialect.CheckServer(ctx, j.catalogs.DB)
	if j.dialect.Classify(err) == sqlrun.Foreign {
		return fmt.Errorf("the database is not of the Dialect that was given to New: %w", err)
	}
	return err
}

// failed returns an error of the storage for the caller. The server may have changed, so it is verified again.
func (j *Journal) failed(err error) error {
	if err == nil {
		return nil
	}
	j.verified.Store(false)
	return fmt.Errorf("sqllog: %w", catalog.Explain(j.dialect, err))
}
