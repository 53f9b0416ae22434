package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/journal"
	"github.com/gencache/gencache/internal/validity/touch"
)

// NewStorage implements [journal.Dialect].
func (Dialect) NewStorage(env journal.Env) journal.Storage {
	return journal.NewServer(env, &outbox{db: env.DB, retain: env.Retain})
}

// Enqueue implements [journal.Dialect]. The records go as one text, because drivers share no way to send an array.
func (Dialect) Enqueue(c *catalog.Catalog, scopes []string) (statement string, args []any) {
	return `INSERT INTO ` + quote(c.LogSchema) + `.gencache_changes (record) SELECT string_to_table($1::text, ' ')`,
		[]any{strings.Join(journal.ScopeRecords(scopes), " ")}
}

// HeadQuery implements [journal.Dialect]. Sequences have no snapshot, so the answer holds only for queries whose
// snapshot is taken afterwards.
func (Dialect) HeadQuery(c *catalog.Catalog) string {
	schema := quote(c.LogSchema)
	return `SELECT concat((SELECT last_value FROM ` + schema + `.gencache_epoch), ' ', (SELECT last_value FROM ` + schema + `.gencache_head))`
}

// An outbox is the [journal.Outbox] of PostgreSQL. The work is done by the log's routines.
type outbox struct {
	db     *sql.DB
	retain int

	found        atomic.Pointer[calls] // nil before the log was located, and after an error
	serializable atomic.Bool           // the pool's transactions are, by default
}

// calls has the statements for a log in one location.
type calls struct {
	location
	check, recheck, advance, fingerprint string
}

func (at location) calls() *calls {
	return &calls{
		location: at,
		// The condition is tested first. While no transaction has ended, the statement reads no table and gives no row.
		check: at.fill(`SELECT c.*, ` + activity + ` FROM {schema}.gencache_check($1, $2, $3) c WHERE ` + activity + ` <> $4`),

		recheck:     at.fill(`CALL {schema}.gencache_recheck($1, $2, $3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)`),
		advance:     at.fill(`CALL {schema}.gencache_advance($1, $2, $3, $4, $5, NULL, NULL, NULL, NULL, NULL)`),
		fingerprint: at.fill(`SELECT * FROM {schema}.gencache_fingerprint($1)`),
	}
}

// with calls use with the log's statements. After an error the log is located again, because it may have moved.
func (o *outbox) with(ctx context.Context, use func(*calls) error) error {
	found := o.found.Load()
	if found == nil {
		at, err := locate(ctx, o.db)
		if err != nil {
			return err
		}
		found = at.calls()
		o.found.Store(found)
	}
	err := use(found)
	if err != nil {
		o.found.Store(nil)
	}
	return err
}

// A cursor is what a complete look has seen.
type cursor struct {
	head     journal.Mark
	activity string
}

func (c cursor) String() string {
	return fmt.Sprintf("%d %d %d|%s", c.head.ID, c.head.Epoch, c.head.Seq, c.activity)
}

// parseCursor returns the zero cursor, unless text is one that ended at the position.
func parseCursor(text string, at touch.Position) (c cursor) {
	head, activity, _ := strings.Cut(text, "|")
	if _, err := fmt.Sscan(head, &c.head.ID, &c.head.Epoch, &c.head.Seq); err != nil || c.head.Position != at {
		return cursor{}
	}
	c.activity = activity
	return c
}

func (c cursor) snapshot() string {
	snapshot, _, _ := strings.Cut(c.activity, " ")
	return snapshot
}

// Look implements [journal.Outbox]. It gives no nonce, because the routine itself notices a restore.
func (o *outbox) Look(ctx context.Context, q journal.Question) (a journal.Answer, err error) {
	last := parseCursor(q.Cursor, q.After)
	var outcome, activity string
	var id, epoch, seq, reached sql.NullInt64
	var numbered, unnumbered sql.NullString
	dest := []any{&outcome, &id, &epoch, &seq, &reached, &numbered, &unnumbered, &activity}
	args := []any{int64(q.After.Epoch), int64(q.After.Seq), last.snapshot()}
	quiet := false
	err = o.with(ctx, func(c *calls) error {
		if !o.serializable.Load() {
			err := o.db.QueryRowContext(ctx, c.check, append(args, last.activity)...).Scan(dest...)
			if quiet = errors.Is(err, sql.ErrNoRows); quiet {
				return nil
			}
			if err != nil || outcome != "serializable" {
				return err
			}
			o.serializable.Store(true)
		}
		return o.db.QueryRowContext(ctx, c.recheck, args...).Scan(dest...)
	})
	switch {
	case err != nil:
		return a, err
	case quiet:
		return journal.Answer{Head: last.head, Cursor: q.Cursor}, nil
	}

	a.Head.ID = id.Int64
	a.Head.Position = touch.Position{Epoch: uint64(epoch.Int64), Seq: uint64(seq.Int64)}
	a.Lost = outcome == "lost"
	a.Incomplete = outcome == "incomplete"
	a.Unnumbered = unnumbered.String
	if reached.Valid {
		a.Batches = []journal.Batch{{Seq: uint64(reached.Int64), Lines: numbered.String}}
	}
	if outcome == "complete" {
		a.Cursor = cursor{a.Head, activity}.String()
	}
	return a, nil
}

// sweepFor is how long one numbering goes on deleting a backlog. The next ones delete the rest.
const sweepFor = 200 * time.Millisecond

// Number implements [journal.Outbox].
func (o *outbox) Number(ctx context.Context, extra string, count int) (head journal.Mark, lost bool, err error) {
	for deadline := time.Now().Add(sweepFor); ; {
		step, err := o.advance(ctx, extra, count, sql.NullInt64{}, 0)
		if err != nil || count > 0 || !step.hasBacklog || time.Now().After(deadline) {
			return step.head, step.lost, err
		}
	}
}

// Restart implements [journal.Outbox].
func (o *outbox) Restart(ctx context.Context, old, epoch uint64, lines string, count int) error {
	_, err := o.advance(ctx, lines, count, sql.NullInt64{Int64: int64(old), Valid: true}, epoch)
	return err
}

// An advance is the result of [advanceRoutine].
type advance struct {
	head       journal.Mark
	lost       bool
	hasBacklog bool
}

func (o *outbox) advance(ctx context.Context, extra string, count int, ended sql.NullInt64, epoch uint64) (a advance, err error) {
	err = o.with(ctx, func(c *calls) error {
		return o.db.QueryRowContext(ctx, c.advance, extra, count, o.retain, ended, int64(epoch)).
			Scan(&a.head.ID, &a.head.Epoch, &a.head.Seq, &a.lost, &a.hasBacklog)
	})
	return a, err
}

// Trim implements [journal.Outbox]. It has nothing to do, because each numbering trims.
func (*outbox) Trim(context.Context, touch.Position, int) (more bool, err error) { return false, nil }
