package sqlite

import (
	"context"
	"database/sql"
	"encoding/hex"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/sqlrun"
)

// createLog makes the log's own tables.
//
// SQLite has one writer at a time, so triggers insert straight into gencache_log, whose rowids have no holes. A scope
// that is text is a trigger's record, and one that is a blob is a single scope. Row 0 has the epoch for its nonce. The
// writers also trim the log, so a process that only reads it takes no write lock.
//
// The same statements migrate version 1. Its gencache_log is the same, so its TouchTx goes on working. Its processes read
// gencache_state at each poll, so they stop at once when that is gone.
var createLog = []string{
	`CREATE TABLE IF NOT EXISTS gencache_log (
	seq INTEGER PRIMARY KEY,
	nonce INTEGER NOT NULL DEFAULT (random()),
	scope BLOB NOT NULL
)`,
	`CREATE TABLE IF NOT EXISTS gencache_catalog (
	retain INTEGER NOT NULL,
	schema_version INTEGER NOT NULL,
	definitions TEXT NOT NULL
)`,
	`DROP TRIGGER IF EXISTS gencache_trim`,
	`CREATE TRIGGER IF NOT EXISTS gencache_retain AFTER INSERT ON gencache_log WHEN NEW.seq % 128 = 0 BEGIN
	DELETE FROM gencache_log WHERE seq BETWEEN 1 AND NEW.seq - (SELECT retain FROM gencache_catalog);
END`,
	`DROP TABLE IF EXISTS gencache_state`,
	`CREATE TABLE IF NOT EXISTS gencache_version (version INTEGER PRIMARY KEY)`,
	`INSERT OR IGNORE INTO gencache_version VALUES (` + strconv.Itoa(catalog.FormatVersion) + `)`,
	`DELETE FROM gencache_version WHERE version < ` + strconv.Itoa(catalog.FormatVersion),
}

// CreateLog implements [install.Dialect]. It also drops the triggers of version 1, whose scopes are no records.
func (Dialect) CreateLog(c *catalog.Catalog) []string {
	var statements []string
	for _, t := range c.Triggers {
		if c.Version == 1 && t.IsObsolete() {
			statements = append(statements, t.Drop)
		}
	}
	return append(statements, createLog...)
}

// DropLog implements [install.Dialect].
func (Dialect) DropLog(c *catalog.Catalog) (statements []string) {
	for _, name := range []string{"gencache_log", "gencache_catalog", "gencache_state", "gencache_version"} {
		if c.HasTables(name) {
			statements = append(statements, `DROP TABLE `+name)
		}
	}
	return statements
}

// ReadVersion implements [journal.Dialect]. A test's clean-up that empties every table leaves the format as it is.
func (Dialect) ReadVersion(ctx context.Context, q sqlrun.Querier) (version int, err error) {
	err = q.QueryRowContext(ctx, `SELECT coalesce(max(version), (SELECT ? FROM sqlite_schema WHERE name = 'gencache_catalog'), 0)
		FROM gencache_version`, catalog.FormatVersion).Scan(&version)
	return version, err
}

// CheckInstall implements [install.Dialect]. CheckServer covers all that SQLite needs.
func (Dialect) CheckInstall(context.Context, sqlrun.Querier, *catalog.Catalog) error { return nil }

// CreateTriggers makes the whole set again. It drops all before it creates any, so that no trigger is ever without its
// view, even where a script runs outside a transaction.
func (Dialect) CreateTriggers(wanted, _ []catalog.Trigger) []string {
	var drops, creates []string
	for _, t := range wanted {
		drops = append(drops, t.Create[0])
		creates = append(creates, t.Body)
	}
	slices.Reverse(drops)
	return append(drops, creates...)
}

// RequireUnchanged returns no statement, because the plan is made under the lock.
func (Dialect) RequireUnchanged(*catalog.Watch) []string { return nil }

// TouchSchema implements [install.Dialect].
func (Dialect) TouchSchema(*catalog.Catalog) string {
	return `INSERT INTO gencache_log (scope) VALUES (x'` + hex.EncodeToString([]byte(catalog.SchemaScope)) + `')`
}

// Enqueue implements [journal.Dialect].
func (Dialect) Enqueue(_ *catalog.Catalog, scopes []string) (statement string, args []any) {
	for _, scope := range scopes {
		args = append(args, []byte(scope))
	}
	// Some drivers send an empty slice as NULL.
	return `INSERT INTO gencache_log (scope) VALUES ` + strings.Repeat(`, (coalesce(?, x''))`, len(scopes))[2:], args
}

// SchemasWithTriggers returns none, because there is only one schema.
func (Dialect) SchemasWithTriggers(context.Context, sqlrun.Querier) ([]string, error) {
	return nil, nil
}

// Run implements [install.Dialect].
func (Dialect) Run(ctx context.Context, q sqlrun.Querier, statements []string) error {
	return sqlrun.ExecAll(ctx, q, statements)
}

// Exclusive takes the write lock at once, because a transaction that has read cannot wait for it. It shortens the
// connection's busy timeout meanwhile, because a context cannot end that wait.
func (d Dialect) Exclusive(ctx context.Context, db *sql.DB, change func(sqlrun.Querier) error) error {
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	var timeout int
	if err := conn.QueryRowContext(ctx, `PRAGMA busy_timeout`).Scan(&timeout); err != nil {
		return errors.Join(err, conn.Close())
	}
	restore := `PRAGMA busy_timeout = ` + strconv.Itoa(timeout)
	if _, err = conn.ExecContext(ctx, `PRAGMA busy_timeout = 200; BEGIN IMMEDIATE`); sqlrun.IsBusy(d, err) {
		return errors.Join(err, sqlrun.Release(ctx, conn, restore))
	}
	if err == nil {
		err = change(conn)
	}
	if err != nil {
		_ = sqlrun.Release(ctx, conn, restore+`; ROLLBACK`) // after some errors SQLite has rolled back by itself
		return err
	}
	return sqlrun.Release(ctx, conn, restore+`; COMMIT`)
}
