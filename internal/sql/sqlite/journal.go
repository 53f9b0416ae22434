package sqlite

import (
	"context"
	"database/sql"
	"strconv"
	"strings"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/journal"
	"github.com/gencache/gencache/internal/sql/sqlrun"
)

// SQLite has one writer at a time, so triggers insert straight into the log, whose rowids have no holes. Row 0 holds
// the epoch. The writers also trim the log, so a process that only reads it takes no write lock.
var tables = []string{
	`CREATE TABLE IF NOT EXISTS gencache_log (
	seq INTEGER PRIMARY KEY,
	nonce INTEGER NOT NULL DEFAULT (random()),
	scope BLOB NOT NULL
)`,
	`CREATE TABLE IF NOT EXISTS gencache_state (
	id INTEGER PRIMARY KEY,
	schema_version INTEGER NOT NULL,
	retain INTEGER NOT NULL
)`,
	`CREATE TRIGGER IF NOT EXISTS gencache_trim AFTER INSERT ON gencache_log WHEN NEW.seq % 128 = 0 BEGIN
	DELETE FROM gencache_log WHERE seq BETWEEN 1 AND NEW.seq - (SELECT retain FROM gencache_state);
END`,
	`CREATE TABLE IF NOT EXISTS gencache_version (version INTEGER PRIMARY KEY)`,
	`INSERT OR IGNORE INTO gencache_version VALUES (` + strconv.Itoa(catalog.FormatVersion) + `)`,
}

// CreateLog implements [install.Dialect].
func (Dialect) CreateLog(*catalog.Catalog) []string { return append([]string(nil), tables...) }

// DropLog implements [install.Dialect].
func (Dialect) DropLog(*catalog.Catalog) []string {
	return []string{`DROP TABLE IF EXISTS gencache_log`, `DROP TABLE IF EXISTS gencache_state`, `DROP TABLE IF EXISTS gencache_version`}
}

// Enqueue implements [journal.Dialect].
func (Dialect) Enqueue(_ string, scopes []gencache.Scope) (string, []any) {
	args := make([]any, len(scopes))
	for i, scope := range scopes {
		args[i] = []byte(scope)
	}
	// Some drivers send an empty slice as NULL.
	return `INSERT INTO gencache_log (scope) VALUES ` + strings.Repeat(`, (coalesce(?, x''))`, len(scopes))[2:], args
}

// HeadQuery implements [journal.Dialect].
func (Dialect) HeadQuery(string) string {
	return `SELECT (SELECT nonce FROM gencache_log WHERE seq = 0) || ' ' || max(seq) FROM gencache_log`
}

// A storage takes every change of the schema for a loss. SQLite counts a restore as one, and keeps nothing that
// tells the two apart.
type storage struct {
	db     *sql.DB
	retain int
}

// NewStorage implements [journal.Dialect].
func (Dialect) NewStorage(db *sql.DB, retain int) journal.Storage { return &storage{db, retain} }

func (*storage) head(ctx context.Context, q sqlrun.Querier) (head journal.Mark, lost bool, err error) {
	err = q.QueryRowContext(ctx, `SELECT coalesce((SELECT nonce FROM gencache_log WHERE seq = 0), 0),
		coalesce((SELECT max(seq) FROM gencache_log), 0),
		coalesce((SELECT nonce FROM gencache_log ORDER BY seq DESC LIMIT 1), 0),
		(SELECT schema_version FROM gencache_state) IS NOT (SELECT schema_version FROM pragma_schema_version)`,
	).Scan(&head.Epoch, &head.Seq, &head.Nonce, &lost)
	head.ID = int64(head.Seq)
	return head, lost || head.Epoch == 0, err
}

func (j *storage) Advance(ctx context.Context, scopes []gencache.Scope) (head journal.Mark, lost bool, err error) {
	if len(scopes) == 0 {
		err = sqlrun.RetryWhileBusy(ctx, Dialect{}, func() (err error) {
			head, lost, err = j.head(ctx, j.db)
			return err
		})
		return head, lost, err
	}
	err = j.write(ctx, func(q sqlrun.Querier) (err error) {
		if head, lost, err = j.head(ctx, q); err != nil || lost {
			return err
		}
		if err := j.insert(ctx, q, scopes); err != nil {
			return err
		}
		head, lost, err = j.head(ctx, q)
		return err
	})
	return head, lost, err
}

func (j *storage) Restart(ctx context.Context, old, epoch uint64, scopes []gencache.Scope) error {
	return j.write(ctx, func(q sqlrun.Querier) error {
		if head, _, err := j.head(ctx, q); err != nil || head.Epoch != old {
			return err
		}
		for _, statement := range []string{
			`DELETE FROM gencache_log`,
			`INSERT INTO gencache_log VALUES (0, ` + strconv.FormatUint(epoch, 10) + `, x'')`,
			`REPLACE INTO gencache_state SELECT 1, schema_version, ` + strconv.Itoa(j.retain) + ` FROM pragma_schema_version`,
		} {
			if _, err := q.ExecContext(ctx, statement); err != nil {
				return err
			}
		}
		return j.insert(ctx, q, scopes)
	})
}

// StoreOptions tells the trigger that trims the log of a new Options.Retain.
func (j *storage) StoreOptions(ctx context.Context) error {
	var same bool
	err := sqlrun.RetryWhileBusy(ctx, Dialect{}, func() error {
		return j.db.QueryRowContext(ctx, `SELECT NOT EXISTS (SELECT 1 FROM gencache_state WHERE retain <> ?)`, j.retain).Scan(&same)
	})
	if err != nil || same {
		return err
	}
	return j.write(ctx, func(q sqlrun.Querier) error {
		_, err := q.ExecContext(ctx, `UPDATE gencache_state SET retain = ?`, j.retain)
		return err
	})
}

func (j *storage) write(ctx context.Context, change func(sqlrun.Querier) error) error {
	return sqlrun.RetryWhileBusy(ctx, Dialect{}, func() error { return Dialect{}.Exclusive(ctx, j.db, change) })
}

func (*storage) insert(ctx context.Context, q sqlrun.Querier, scopes []gencache.Scope) error {
	if len(scopes) == 0 {
		return nil
	}
	statement, args := Dialect{}.Enqueue("", scopes)
	_, err := q.ExecContext(ctx, statement, args...)
	return err
}

func (j *storage) NonceAt(ctx context.Context, id int64) (nonce int64, err error) {
	err = sqlrun.RetryWhileBusy(ctx, Dialect{}, func() error {
		return j.db.QueryRowContext(ctx, `SELECT nonce FROM gencache_log WHERE seq = ?`, id).Scan(&nonce)
	})
	return nonce, err
}

func (j *storage) Read(ctx context.Context, after uint64, head gencache.Position) (from uint64, scopes []gencache.Scope, err error) {
	err = sqlrun.RetryWhileBusy(ctx, Dialect{}, func() error {
		var seq uint64
		var scope []byte
		size := 0
		scopes = nil
		return sqlrun.ForEachRow(ctx, j.db, `SELECT seq, scope FROM gencache_log
			WHERE seq > ? AND seq <= ? AND (SELECT nonce FROM gencache_log WHERE seq = 0) = ? ORDER BY seq`,
			[]any{int64(after), int64(head.Seq), int64(head.Epoch)}, []any{&seq, &scope}, func() error {
				if len(scopes) == 0 {
					from = seq - 1
				}
				if seq != from+uint64(len(scopes))+1 || len(scopes) == journal.PageTouches || size > journal.PageBytes {
					return sqlrun.ErrStop
				}
				scopes = append(scopes, gencache.Scope(scope))
				size += len(scope)
				return nil
			})
	})
	return from, scopes, err
}
