// Package journal keeps the log in a database. It knows epochs, losses and fingerprints, and leaves the SQL to each
// database's [Storage].
package journal

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/sqlrun"
	"github.com/gencache/gencache/internal/validity/touch"
)

// A Journal is a [gencache.Log] that is kept in a database.
type Journal struct {
	dialect  Dialect
	storage  Storage
	monitor  *monitor // nil where the storage itself notices schema changes
	catalogs *catalog.Source
	poll     time.Duration
	verified atomic.Bool // the format and the server's settings were checked after the last error or new epoch

	mu        sync.Mutex
	head      Mark              // the latest head that the database has shown
	polled    time.Time         // when it last showed one
	ended     map[uint64]bool   // the epochs that came before it
	delivered gencache.Position // how far Read and Append have taken their callers
}

// New returns the journal of the database that catalogs reads.
func New(d Dialect, catalogs *catalog.Source, poll time.Duration, retain int) *Journal {
	j := &Journal{dialect: d, storage: d.NewStorage(catalogs.DB, retain), catalogs: catalogs, poll: poll, ended: map[uint64]bool{}}
	if storage, ok := j.storage.(monitored); ok {
		j.monitor = newMonitor(storage, retain)
	}
	return j
}

// Read implements [gencache.Log]. It first numbers the changes that have been committed, so after
// [gencache.Store.Sync] every one of them holds.
func (j *Journal) Read(ctx context.Context, after gencache.Position, wait time.Duration) (gencache.Page, error) {
	for deadline := time.Now().Add(wait); ; {
		if err := sqlrun.Sleep(ctx, min(time.Until(deadline), j.untilPoll(after))); err != nil {
			return gencache.Page{}, err
		}
		page, err := j.readPage(ctx, after)
		if err != nil {
			return gencache.Page{}, j.Failed(err)
		}
		if page.Head != after || !time.Now().Before(deadline) {
			j.deliver(page)
			return page, nil
		}
	}
}

// untilPoll returns how long a reader that can wait should do so before it asks the database. A busy database has new
// touches at every moment, and a reader that asked again at once would take a core from the writers.
func (j *Journal) untilPoll(after gencache.Position) time.Duration {
	j.mu.Lock()
	defer j.mu.Unlock()
	if after != j.head.Position {
		return 0
	}
	return j.poll - time.Since(j.polled)
}

func (j *Journal) readPage(ctx context.Context, after gencache.Position) (gencache.Page, error) {
	for {
		head, err := j.refresh(ctx)
		if err != nil {
			return gencache.Page{}, err
		}
		page := gencache.Page{From: after, Head: head}
		if after.Epoch != head.Epoch || after.Seq > head.Seq {
			page.From = gencache.Position{Epoch: head.Epoch}
		}
		if page.From == head {
			return page, nil
		}
		if page.From.Seq, page.Scopes, err = j.storage.Read(ctx, page.From.Seq, head); err != nil {
			return gencache.Page{}, err
		}
		if len(page.Scopes) == 0 {
			continue // the epoch has just ended, or the head was trimmed
		}
		if after.Epoch != head.Epoch && FollowsLoss(head.Epoch) && page.From.Seq > 0 {
			// The touch that began the epoch was trimmed. A newcomer still needs it, for the values in a remote.
			page.From.Seq--
			page.Scopes = slices.Insert(page.Scopes, 0, touch.Everything)
		}
		return page, nil
	}
}

// Append implements [gencache.Log].
func (j *Journal) Append(ctx context.Context, scopes []gencache.Scope) (gencache.Position, error) {
	head, err := j.advance(ctx, scopes)
	if err != nil {
		return gencache.Position{}, j.Failed(err)
	}
	// A store that was at the head moves past its own touches without reading them.
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.delivered.Epoch == head.Epoch && j.delivered.Seq+uint64(len(scopes)) >= head.Seq {
		j.delivered.Seq = max(j.delivered.Seq, head.Seq)
		if slices.Contains(scopes, catalog.SchemaScope) {
			j.catalogs.Forget()
		}
	}
	return head, nil
}

// refresh returns the head, after it has looked for schema changes if that is due.
func (j *Journal) refresh(ctx context.Context) (gencache.Position, error) {
	for {
		head, err := j.advance(ctx, nil)
		if err != nil || j.monitor == nil {
			return head, err
		}
		if changed, err := j.monitor.check(ctx, j, head); err != nil || !changed {
			return head, err
		}
	}
}

// advance numbers what has been committed, and then scopes. It begins a new epoch first if touches were lost.
func (j *Journal) advance(ctx context.Context, scopes []gencache.Scope) (gencache.Position, error) {
	for {
		if err := j.Verify(ctx); err != nil {
			return gencache.Position{}, err
		}
		j.mu.Lock()
		known := j.head
		j.mu.Unlock()
		head, lost, err := j.storage.Advance(ctx, scopes)
		if err == nil && !lost {
			lost, err = j.wentBack(ctx, known, head)
		}
		switch {
		case err != nil:
		case lost:
			err = j.restart(ctx, head.Epoch)
		default:
			j.remember(known, head)
			return head.Position, nil
		}
		if err != nil {
			return gencache.Position{}, err
		}
	}
}

// Verify checks the format's version and the server's settings, when they may have changed.
func (j *Journal) Verify(ctx context.Context) error {
	if j.verified.Load() {
		return nil
	}
	err := sqlrun.RetryWhileBusy(ctx, j.dialect, func() error {
		if err := j.CheckServer(ctx); err != nil {
			return err
		}
		version, err := catalog.ReadVersion(ctx, j.catalogs.DB)
		if err != nil {
			return err
		}
		return catalog.CheckVersion(version)
	})
	j.verified.Store(err == nil)
	return err
}

// CheckServer fails if the pool's settings or privileges would make the log miss changes.
func (j *Journal) CheckServer(ctx context.Context) error {
	err := j.dialect.CheckServer(ctx, j.catalogs.DB)
	if j.dialect.Classify(err) == sqlrun.Foreign {
		return fmt.Errorf("the database is not of the Dialect that was given to New: %w", err)
	}
	return err
}

// wentBack reports whether the log that ends at head lacks what this process saw before, as it does after a restore.
func (j *Journal) wentBack(ctx context.Context, known, head Mark) (bool, error) {
	switch {
	case known.Epoch == 0, known == head:
		return false, nil
	case known.Epoch != head.Epoch:
		// A first epoch that follows another means that the database was replaced, and the log installed anew.
		j.mu.Lock()
		defer j.mu.Unlock()
		return j.ended[head.Epoch] || !FollowsLoss(head.Epoch), nil
	case head.ID <= known.ID:
		return true, nil
	}
	nonce, err := j.storage.NonceAt(ctx, known.ID)
	if errors.Is(err, sql.ErrNoRows) {
		return false, nil
	}
	return nonce != known.Nonce, err
}

// remember keeps head for the next call of wentBack, unless a concurrent call has seen a later one.
func (j *Journal) remember(known, head Mark) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.polled = time.Now()
	switch {
	case head.Epoch == j.head.Epoch && head.ID > j.head.ID:
		j.head = head
	case head.Epoch != j.head.Epoch && known.Epoch == j.head.Epoch:
		if j.head.Epoch != 0 {
			j.ended[j.head.Epoch] = true
			j.verified.Store(false)
		}
		j.head = head
	}
}

// FollowsLoss reports whether an epoch replaced another. Only the first epoch of a log is even.
func FollowsLoss(epoch uint64) bool { return epoch%2 == 1 }

// restart ends the old epoch. What was lost may have been a restore or a failover, after which the database gives
// out the same record versions again. So the new epoch begins by outdating everything, self-versioned entries too.
func (j *Journal) restart(ctx context.Context, old uint64) error {
	j.mu.Lock()
	first := old == 0 && j.head.Epoch == 0
	j.mu.Unlock()
	epoch := 2 * (1 + rand.Uint64N(1<<61))
	if first {
		return j.storage.Restart(ctx, old, epoch, nil)
	}
	return j.storage.Restart(ctx, old, epoch+1, []gencache.Scope{touch.Everything})
}

// deliver notes that page is about to reach a store. If the schema may have changed, the catalog is forgotten first,
// so that no load that begins after the schema's touch is tracked with the old one.
func (j *Journal) deliver(page gencache.Page) {
	j.mu.Lock()
	defer j.mu.Unlock()
	end := gencache.Position{Epoch: page.From.Epoch, Seq: page.From.Seq + uint64(len(page.Scopes))}
	switch {
	case end.Epoch != j.delivered.Epoch, page.From.Seq > j.delivered.Seq:
		j.catalogs.Forget()
	case end.Seq <= j.delivered.Seq:
		return
	case slices.Contains(page.Scopes[j.delivered.Seq-page.From.Seq:], catalog.SchemaScope):
		j.catalogs.Forget()
	}
	j.delivered = end
}

// Failed returns an error of the journal for the caller. The server may have changed, so it is verified again.
func (j *Journal) Failed(err error) error {
	j.verified.Store(false)
	return fmt.Errorf("sqllog: %w", catalog.Explain(j.dialect, err))
}

// Announce logs the schema's changes now, rather than at the monitor's next turn. It also shows that the log works.
func (j *Journal) Announce(ctx context.Context) error {
	if j.monitor != nil {
		if err := j.monitor.demand(ctx); err != nil {
			return j.Failed(err)
		}
	}
	if _, err := j.refresh(ctx); err != nil {
		return j.Failed(err)
	}
	return nil
}

// StoreOptions tells the database of the options that its triggers need.
func (j *Journal) StoreOptions(ctx context.Context) error { return j.storage.StoreOptions(ctx) }

// HeadQuery returns a query that gives the epoch and the last number of the log, with a space between them.
func (j *Journal) HeadQuery(c *catalog.Catalog) string { return j.dialect.HeadQuery(c.Home) }

// Enqueue touches scopes when the transaction in which exec runs commits.
func (j *Journal) Enqueue(ctx context.Context, exec func(context.Context, string, ...any) (sql.Result, error), scopes []gencache.Scope) error {
	// A hundred of the longest scopes fit in MariaDB's default packet.
	for batch := range slices.Chunk(scopes, 100) {
		statement, args := j.dialect.Enqueue(j.catalogs.Home(), batch)
		if _, err := exec(ctx, statement, args...); err != nil {
			return j.Failed(err)
		}
	}
	return nil
}

// CheckFollowed fails unless a load that began at a position did so in a store that reads this journal.
func (j *Journal) CheckFollowed(began touch.Position) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	switch {
	case began.Epoch != j.delivered.Epoch && j.ended[began.Epoch]:
		return errors.New("the database was restarted or restored during the load")
	case began.Epoch == 0, began.Epoch != j.delivered.Epoch, began.Seq > j.delivered.Seq:
		return errors.New("the store has not read this Log; it must be the store's Config.Log, and be installed")
	}
	return nil
}
