package sqllog

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/validity/touch"
)

// A journal is the numbered touches, as one kind of database keeps them.
type journal interface {
	// advance numbers every touch that was committed before the call, and then scopes. It returns the head. If it
	// finds that touches may have been lost, it numbers nothing and says so.
	advance(ctx context.Context, scopes []gencache.Scope) (head mark, lost bool, err error)
	// restart begins an epoch with the given scopes, unless the current one is no longer old.
	restart(ctx context.Context, old, epoch uint64, scopes []gencache.Scope) error
	// nonceAt returns the nonce of the last row up to id. It returns sql.ErrNoRows if all of those were trimmed.
	nonceAt(ctx context.Context, id int64) (int64, error)
	// read returns the first touches that are kept after a number, and the number before the first of them.
	read(ctx context.Context, after uint64, head gencache.Position) (from uint64, scopes []gencache.Scope, err error)
}

// A mark is a row of the log. It is zero if the log has never begun an epoch.
type mark struct {
	gencache.Position
	id    int64 // grows with each row
	nonce int64 // tells the row from one that took its place after a restore
}

// A page ends soon after either limit.
const (
	pageTouches = 10_000
	pageBytes   = 2 << 20
)

// Read implements [gencache.Log]. It first numbers the changes that have been committed, so after
// [gencache.Store.Sync] every one of them holds.
func (l *Log) Read(ctx context.Context, after gencache.Position, wait time.Duration) (gencache.Page, error) {
	for deadline := time.Now().Add(wait); ; {
		if err := sleep(ctx, min(time.Until(deadline), l.untilPoll(after))); err != nil {
			return gencache.Page{}, err
		}
		page, err := l.readPage(ctx, after)
		if err != nil {
			return gencache.Page{}, l.failed(err)
		}
		if page.Head != after || !time.Now().Before(deadline) {
			l.deliver(page)
			return page, nil
		}
	}
}

// untilPoll returns how long a reader that can wait should do so before it asks the database. A busy database has new
// touches at every moment, and a reader that asked again at once would take a core from the writers.
func (l *Log) untilPoll(after gencache.Position) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if after != l.head.Position {
		return 0
	}
	return l.options.Poll - time.Since(l.polled)
}

func (l *Log) readPage(ctx context.Context, after gencache.Position) (gencache.Page, error) {
	for {
		head, err := l.refresh(ctx)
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
		if page.From.Seq, page.Scopes, err = l.journal.read(ctx, page.From.Seq, head); err != nil {
			return gencache.Page{}, err
		}
		if len(page.Scopes) == 0 {
			continue // the epoch has just ended, or the head was trimmed
		}
		if after.Epoch != head.Epoch && followsLoss(head.Epoch) && page.From.Seq > 0 {
			// The touch that began the epoch was trimmed. A newcomer still needs it, for the values in a remote.
			page.From.Seq--
			page.Scopes = slices.Insert(page.Scopes, 0, touch.Everything)
		}
		return page, nil
	}
}

// Append implements [gencache.Log].
func (l *Log) Append(ctx context.Context, scopes []gencache.Scope) (gencache.Position, error) {
	head, err := l.advance(ctx, scopes)
	if err != nil {
		return gencache.Position{}, l.failed(err)
	}
	// A store that was at the head moves past its own touches without reading them.
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.delivered.Epoch == head.Epoch && l.delivered.Seq+uint64(len(scopes)) >= head.Seq {
		l.delivered.Seq = max(l.delivered.Seq, head.Seq)
		if slices.Contains(scopes, schemaScope) {
			l.catalogs.forget()
		}
	}
	return head, nil
}

// A Tx is an open transaction, such as a [*sql.Tx], a *sqlx.Tx, or GORM's Statement.ConnPool.
type Tx interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

// TouchTx touches scopes when tx commits, and not if it rolls back. The transaction must be on the log's database.
// Like any other change, the touch holds after [gencache.Store.Sync], or within about [Options.Poll].
func (l *Log) TouchTx(ctx context.Context, tx Tx, scopes ...gencache.Scope) error {
	if tx == nil || tx == (*sql.Tx)(nil) {
		return errors.New("sqllog: TouchTx needs a transaction, and got nil")
	}
	for _, scope := range scopes {
		if len(scope) > key.MaxIdentity {
			return fmt.Errorf("sqllog: %w: a scope has %d bytes, and the limit is %d",
				gencache.ErrInvalidKey, len(scope), key.MaxIdentity)
		}
	}
	// A hundred of the longest scopes fit in MariaDB's default packet.
	for batch := range slices.Chunk(scopes, 100) {
		statement, args := l.dialect.enqueue(l.catalogs.home(), batch)
		if _, err := tx.ExecContext(ctx, statement, args...); err != nil {
			return l.failed(err)
		}
	}
	return nil
}

// refresh returns the head, after it has looked for schema changes if that is due.
func (l *Log) refresh(ctx context.Context) (gencache.Position, error) {
	for {
		head, err := l.advance(ctx, nil)
		if err != nil || l.monitor == nil {
			return head, err
		}
		if changed, err := l.monitor.check(ctx, l, head); err != nil || !changed {
			return head, err
		}
	}
}

// advance numbers what has been committed, and then scopes. It begins a new epoch first if touches were lost.
func (l *Log) advance(ctx context.Context, scopes []gencache.Scope) (gencache.Position, error) {
	for {
		if err := l.verify(ctx); err != nil {
			return gencache.Position{}, err
		}
		l.mu.Lock()
		known := l.head
		l.mu.Unlock()
		head, lost, err := l.journal.advance(ctx, scopes)
		if err == nil && !lost {
			lost, err = l.wentBack(ctx, known, head)
		}
		switch {
		case err != nil:
		case lost:
			err = l.restart(ctx, head.Epoch)
		default:
			l.remember(known, head)
			return head.Position, nil
		}
		if err != nil {
			return gencache.Position{}, err
		}
	}
}

// verify checks the format's version and the server's settings, when they may have changed.
func (l *Log) verify(ctx context.Context) error {
	if l.verified.Load() {
		return nil
	}
	err := retryWhileBusy(ctx, func() error {
		if err := l.checkServer(ctx); err != nil {
			return err
		}
		version, err := readVersion(ctx, l.db)
		if err != nil {
			return err
		}
		return checkVersion(version)
	})
	l.verified.Store(err == nil)
	return err
}

func (l *Log) checkServer(ctx context.Context) error {
	err := l.dialect.checkServer(ctx, l.db)
	if mentions(err, "syntax", "unrecognized token", "sqlite_version") {
		return fmt.Errorf("the database is not of the Dialect that was given to New: %w", err)
	}
	return err
}

func readVersion(ctx context.Context, q querier) (version int, err error) {
	err = q.QueryRowContext(ctx, `SELECT coalesce(max(version), 0) FROM gencache_version`).Scan(&version)
	return version, err
}

func checkVersion(version int) error {
	switch version {
	case formatVersion:
		return nil
	case 0:
		return errNotInstalled
	}
	return fmt.Errorf("the database has format version %d, and this build knows only version %d", version, formatVersion)
}

// wentBack reports whether the log that ends at head lacks what this process saw before, as it does after a restore.
func (l *Log) wentBack(ctx context.Context, known, head mark) (bool, error) {
	switch {
	case known.Epoch == 0, known == head:
		return false, nil
	case known.Epoch != head.Epoch:
		// A first epoch that follows another means that the database was replaced, and the log installed anew.
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.ended[head.Epoch] || !followsLoss(head.Epoch), nil
	case head.id <= known.id:
		return true, nil
	}
	nonce, err := l.journal.nonceAt(ctx, known.id)
	if errors.Is(err, sql.ErrNoRows) {
		return false, nil
	}
	return nonce != known.nonce, err
}

// remember keeps head for the next call of wentBack, unless a concurrent call has seen a later one.
func (l *Log) remember(known, head mark) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.polled = time.Now()
	switch {
	case head.Epoch == l.head.Epoch && head.id > l.head.id:
		l.head = head
	case head.Epoch != l.head.Epoch && known.Epoch == l.head.Epoch:
		if l.head.Epoch != 0 {
			l.ended[l.head.Epoch] = true
			l.verified.Store(false)
		}
		l.head = head
	}
}

// followsLoss reports whether an epoch replaced another. Only the first epoch of a log is even.
func followsLoss(epoch uint64) bool { return epoch%2 == 1 }

// restart ends the old epoch. What was lost may have been a restore or a failover, after which the database gives
// out the same record versions again. So the new epoch begins by outdating everything, self-versioned entries too.
func (l *Log) restart(ctx context.Context, old uint64) error {
	l.mu.Lock()
	first := old == 0 && l.head.Epoch == 0
	l.mu.Unlock()
	epoch := 2 * (1 + rand.Uint64N(1<<61))
	if first {
		return l.journal.restart(ctx, old, epoch, nil)
	}
	return l.journal.restart(ctx, old, epoch+1, []gencache.Scope{touch.Everything})
}

// deliver notes that page is about to reach a store. If the schema may have changed, the catalog is forgotten first,
// so that no load that begins after the schema's touch is tracked with the old one.
func (l *Log) deliver(page gencache.Page) {
	l.mu.Lock()
	defer l.mu.Unlock()
	end := gencache.Position{Epoch: page.From.Epoch, Seq: page.From.Seq + uint64(len(page.Scopes))}
	switch {
	case end.Epoch != l.delivered.Epoch, page.From.Seq > l.delivered.Seq:
		l.catalogs.forget()
	case end.Seq <= l.delivered.Seq:
		return
	case slices.Contains(page.Scopes[l.delivered.Seq-page.From.Seq:], schemaScope):
		l.catalogs.forget()
	}
	l.delivered = end
}

// failed returns an error of the journal for the caller. The server may have changed, so it is verified again.
func (l *Log) failed(err error) error {
	l.verified.Store(false)
	return fmt.Errorf("sqllog: %w", explain(err))
}
