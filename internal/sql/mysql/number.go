package mysql

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/gencache/gencache/internal/sql/journal"
	"github.com/gencache/gencache/internal/sql/sqlrun"
	"github.com/gencache/gencache/internal/validity/touch"
)

// Number implements [journal.Outbox].
//
// A batch takes the next id, so of two processes that build one on the same head, only one succeeds. Its writer then
// deletes its rows from the outbox, and whoever finds them still there does so before writing another batch. Every row
// is therefore numbered once, wherever a process dies.
//
// A large backlog is numbered in several batches, and keeps its lines. The extra lines do not wait for all of them.
func (o *outbox) Number(ctx context.Context, extra string, count int) (_ journal.Mark, lost bool, err error) {
	if err := o.numbering.Lock(ctx); err != nil {
		return journal.Mark{}, false, err
	}
	defer o.numbering.Unlock()
	for {
		head, leftovers, err := o.head(ctx)
		if err != nil {
			return journal.Mark{}, false, err
		}
		if lost, err := o.isLost(ctx, head); lost || err != nil {
			return head.Mark, lost, err
		}
		if err := o.deleteRows(ctx, idsOf(leftovers)); err != nil {
			return journal.Mark{}, false, err
		}
		next, done, err := o.numberAfter(ctx, head, extra, count)
		if done || err != nil {
			return next, false, err
		}
	}
}

// The window is narrowed when the counter is this far past its floor. An Append waits for the longer lag, because its
// caller does not want to pay for a survey.
const (
	shortLag = maxDelay + 200
	longLag  = 10 * maxDelay
)

// numberAfter writes the batch that follows head. It is not done if another process was faster, or if rows are left.
func (o *outbox) numberAfter(ctx context.Context, head batch, extra string, count int) (_ journal.Mark, done bool, err error) {
	lag := head.unnumbered.lag(head.counter)
	narrows := (lag > longLag || lag > shortLag && count == 0) && !o.knownServer().isCluster
	var s survey
	if narrows {
		if s, err = o.takeSurvey(ctx, head.unnumbered); err != nil {
			return journal.Mark{}, false, err
		}
	}
	lines, firstLeft, err := o.readChanges(ctx, head.unnumbered)
	if err != nil {
		return journal.Mark{}, false, err
	}
	ids := idsOf(lines)

	next := head
	if narrows {
		if next.unnumbered, err = o.windowAfter(ctx, s, ids); err != nil {
			return journal.Mark{}, false, err
		}
	}
	next.unnumbered = next.unnumbered.lowerTo(firstLeft)
	if len(ids)+count == 0 {
		return o.keepHead(ctx, next, narrows)
	}
	next.ID++
	next.Seq += uint64(len(ids) + count)
	next.Nonce = rand.Int64()
	if written, err := o.insert(ctx, head.Mark, next, lines+extra); err != nil || !written {
		return journal.Mark{}, false, err
	}
	return next.Mark, firstLeft == "" || count > 0, o.deleteRows(ctx, ids)
}

// windowAfter returns the window that is left of a survey when rows have been numbered.
func (o *outbox) windowAfter(ctx context.Context, s survey, numbered []string) (window, error) {
	w := s.without(numbered)
	if len(w.open) == 0 {
		return w, nil
	}
	usesXA, err := o.hasUsedXA(ctx)
	if usesXA {
		w = w.lowerTo(w.open[0])
	}
	return w, err
}

// keepHead ends a numbering that has found nothing. It stores the head's narrower window, if there is one.
//
// Another process may have written a batch and deleted its rows since head was read. The window that was found then
// lacks those rows, and is right only for that later batch. But only the last batch's window is ever used.
func (o *outbox) keepHead(ctx context.Context, head batch, narrowed bool) (_ journal.Mark, done bool, err error) {
	if narrowed {
		_, err = o.db.ExecContext(ctx, fmt.Sprintf(`UPDATE gencache_log SET unnumbered = %s WHERE id = %d AND nonce = %d`,
			bytesLiteral(head.unnumbered.String()), head.ID, head.Nonce))
	}
	return head.Mark, true, err
}

// readChanges returns the lines of the committed rows in a window, as many as fit in a batch. If there are more, it also
// returns the id of the next.
func (o *outbox) readChanges(ctx context.Context, w window) (_, firstLeft string, err error) {
	var lines strings.Builder
	var idAndJoined, scopes string
	var count int
	query := `SELECT ` + changeColumns + ` FROM gencache_outbox WHERE id >= ` + w.start() + ` ORDER BY id LIMIT ` + strconv.Itoa(journal.MaxBatchRows+1)
	err = sqlrun.ForEachRow(ctx, o.db, query, nil, []any{&idAndJoined, &scopes}, func() error {
		line := changeLine(idAndJoined, scopes)
		if count == journal.MaxBatchRows || count > 0 && lines.Len()+len(line) > journal.MaxBatchBytes {
			firstLeft = line[:idLength]
			return sqlrun.ErrStop
		}
		lines.WriteString(line)
		count++
		return nil
	})
	return lines.String(), firstLeft, err
}

// insert writes the batch next if head is still the last.
func (o *outbox) insert(ctx context.Context, head journal.Mark, next batch, lines string) (written bool, err error) {
	// A process that was frozen for long must not fill the place of a batch that has been trimmed since.
	condition := fmt.Sprintf(`EXISTS (SELECT 1 FROM gencache_log WHERE id = %d AND nonce = %d)`, head.ID, head.Nonce)
	if head.Epoch == 0 {
		condition = `NOT EXISTS (SELECT 1 FROM gencache_log)`
	}
	firstTaken := "NULL"
	if strings.IndexByte(lines, ' ') == idLength {
		firstTaken = bytesLiteral(lines[:idLength])
	}
	n, err := sqlrun.Affected(o.db.ExecContext(ctx, fmt.Sprintf(`INSERT INTO gencache_log SELECT %d, %d, %d, %d, %s, %s, %s, %s FROM DUAL WHERE %s`,
		next.ID, next.Epoch, next.Seq, next.Nonce, bytesLiteral(next.server), bytesLiteral(next.unnumbered.String()),
		firstTaken, bytesLiteral(lines), condition)))
	if sqlrun.Mentions(err, "Error 1062", "Error 1213") { // a duplicate key, or a deadlock over one
		return false, nil
	}
	return n > 0, err
}

// deleteRows finds each row by its key. With a plain IN list the server may scan the outbox instead, and then waits for
// every open transaction that has written to it.
func (o *outbox) deleteRows(ctx context.Context, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	// MariaDB's safe update mode refuses to scan the list of ids.
	statement := `/*M! SET STATEMENT sql_safe_updates = 0 FOR */
		DELETE o FROM JSON_TABLE(CONVERT(` + bytesLiteral(sqlrun.JSONList(ids)) + ` USING utf8mb4), '$[*]' COLUMNS (id CHAR(36) PATH '$')) j
		STRAIGHT_JOIN gencache_outbox o FORCE INDEX (PRIMARY) ON o.id = CAST(j.id AS BINARY(36))`
	return sqlrun.RetryWhileBusy(ctx, Dialect{}, func() error {
		_, err := o.db.ExecContext(ctx, statement)
		return err
	})
}

// Restart implements [journal.Outbox].
func (o *outbox) Restart(ctx context.Context, old, epoch uint64, lines string, count int) error {
	if old == 0 {
		if err := o.awaitRestore(ctx); err != nil {
			return err
		}
		// The first epoch begins with the table, so a log without rows has lost them, whatever this process has seen.
		epoch = journal.NewEpoch(true)
		lines = journal.Lines(touch.Everything)
		count = 1
	}
	// The row's id is random, so that it does not collide with the one that a restore may be about to write.
	_, err := o.db.ExecContext(ctx, fmt.Sprintf(`INSERT IGNORE INTO gencache_state SELECT %d, '{}' FROM DUAL
		WHERE NOT EXISTS (SELECT 1 FROM gencache_state)`, 2+rand.N(1<<30)))
	if err != nil && !sqlrun.IsBusy(Dialect{}, err) {
		return err
	}
	for {
		head, _, err := o.head(ctx)
		if err != nil || head.Epoch != old {
			return err
		}
		s, err := o.identify(ctx)
		if err != nil {
			return err
		}
		next := batch{server: s.identity}
		next.Mark = journal.Mark{Position: touch.Position{Epoch: epoch, Seq: uint64(count)}, ID: head.ID + 1, Nonce: rand.Int64()}
		if written, err := o.insert(ctx, head.Mark, next, lines); err != nil || written {
			return err
		}
	}
}

// restoreWait is how long a log that has become empty is left so. A restore creates each table just before it fills it,
// and a batch that was written in between would end the whole restore with a duplicate key.
const restoreWait = 500 * time.Millisecond

// awaitRestore returns when the log has a batch, or has had none for restoreWait. The wait outlasts a call that is
// cancelled.
func (o *outbox) awaitRestore(ctx context.Context) error {
	o.mu.Lock()
	if o.emptySince.IsZero() {
		o.emptySince = time.Now()
	}
	deadline := o.emptySince.Add(restoreWait)
	o.mu.Unlock()
	for time.Now().Before(deadline) {
		var hasBatch bool
		if err := o.db.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM gencache_log)`).Scan(&hasBatch); err != nil || hasBatch {
			return err
		}
		if err := sqlrun.Sleep(ctx, restoreWait/20); err != nil {
			return err
		}
	}
	return nil
}

// Trim implements [journal.Outbox].
func (o *outbox) Trim(ctx context.Context, head touch.Position, retain int) (more bool, err error) {
	var oldest, keep int64
	err = o.db.QueryRowContext(ctx, fmt.Sprintf(`SELECT COALESCE((SELECT MIN(id) FROM gencache_log), 0),
		COALESCE((SELECT id FROM gencache_log WHERE epoch = %d AND seq > %d ORDER BY seq LIMIT 1), 0)`,
		head.Epoch, int64(head.Seq)-int64(retain))).Scan(&oldest, &keep)
	if err != nil || oldest >= keep {
		return false, err
	}
	end := min(keep, oldest+journal.MaxTrimRows)
	_, err = o.db.ExecContext(ctx, fmt.Sprintf(`DELETE FROM gencache_log WHERE id >= %d AND id < %d`, oldest, end))
	return end < keep, err
}
