package mysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/install"
	"github.com/gencache/gencache/internal/sql/sqlrun"
)

const outboxTable = "gencache_outbox"

// logTables are the tables of this format.
var logTables = []string{outboxTable, "gencache_state", "gencache_log", "gencache_version"}

// The outbox has three kinds of rows. A trigger's has a [changeID], and its record in scopes. That of TouchTx has a
// UUID and one scope, and joined is false. A trigger of version 1 writes a UUID, and scopes joined by zero bytes. The
// columns are those of version 1, so its triggers and its TouchTx work while the log is migrated.
//
// There is no AUTO_INCREMENT column. An UPDATE whose trigger inserted into it would lock the counter until that
// statement ended, and hold up every other writer.
const createOutbox = `CREATE TABLE IF NOT EXISTS gencache_outbox (
	id BINARY(36) NOT NULL PRIMARY KEY,
	joined BOOLEAN NOT NULL,
	scopes MEDIUMBLOB NOT NULL
) ENGINE = InnoDB`

// See [batch] for the columns.
const createBatches = `CREATE TABLE IF NOT EXISTS gencache_log (
	id BIGINT NOT NULL PRIMARY KEY,
	epoch BIGINT NOT NULL,
	seq BIGINT NOT NULL,
	nonce BIGINT NOT NULL,
	server VARBINARY(16) NOT NULL,
	unnumbered BLOB NOT NULL,
	first_taken BINARY(36),
	changes LONGBLOB NOT NULL,
	UNIQUE (epoch, seq)
) ENGINE = InnoDB`

// batchesHave returns the condition that gencache_log has a column. It tells the versions of that table apart.
func batchesHave(column string) string {
	return `EXISTS (SELECT 1 FROM information_schema.columns
	WHERE table_schema = DATABASE() AND table_name = 'gencache_log' AND column_name = '` + column + `')`
}

// CreateLog implements [install.Dialect].
//
// Processes of version 1 fail to read the log once its table is dropped, and do not install it again once the version
// is raised. The statements look for that table themselves, because a script is often made on another database than
// those that run it. Those that need a privilege which version 1 did not come first, so that a refusal leaves it whole.
//
// The first epoch begins here. A process that finds the log empty can then take it for a restore's: see [restoreWait].
func (Dialect) CreateLog(c *catalog.Catalog) (statements []string) {
	if f := flavorOf(c.Product); f.isMariaDB {
		statements = append(statements, `CREATE PROCEDURE IF NOT EXISTS `+writeProcedure+`() MODIFIES SQL DATA SQL SECURITY INVOKER
	`+f.writeTo(outboxTable))
	}
	version := strconv.Itoa(catalog.FormatVersion)
	return append(statements,
		`SET @gencache_migration = IF(`+batchesHave("taken")+`,
	'DROP TABLE IF EXISTS gencache_log, gencache_checks', 'DO 0')`,
		`PREPARE gencache_migration FROM @gencache_migration`,
		`EXECUTE gencache_migration`,
		`DEALLOCATE PREPARE gencache_migration`,
		`CREATE TABLE IF NOT EXISTS gencache_version (version INT NOT NULL PRIMARY KEY) ENGINE = InnoDB`,
		`INSERT IGNORE INTO gencache_version VALUES (`+version+`)`,
		`DELETE FROM gencache_version WHERE version < `+version,
		createOutbox,
		`CREATE TABLE IF NOT EXISTS gencache_state (id INT NOT NULL PRIMARY KEY, fingerprint MEDIUMBLOB NOT NULL) ENGINE = InnoDB`,
		`INSERT IGNORE INTO gencache_state SELECT 1, '{}' FROM DUAL WHERE NOT EXISTS (SELECT 1 FROM gencache_state)`,
		createBatches,
		`SET @gencache_server = `+serverIdentity+`,
	@gencache_epoch = 2 + 2 * CAST(CONV(LEFT(SHA2(UUID(), 256), 15), 16, 10) AS SIGNED)`,
		`INSERT IGNORE INTO gencache_log SELECT 1, @gencache_epoch, 0, @gencache_epoch, @gencache_server, '0', NULL, SPACE(0)
	FROM DUAL WHERE NOT EXISTS (SELECT 1 FROM gencache_log)`)
}

// DropLog implements [install.Dialect].
func (Dialect) DropLog(c *catalog.Catalog) []string {
	tables := append(slices.Clone(logTables), "gencache_checks")
	if !slices.ContainsFunc(tables, func(name string) bool { return c.HasTables(name) }) {
		return nil
	}
	var statements []string
	if flavorOf(c.Product).isMariaDB {
		statements = append(statements, `DROP PROCEDURE IF EXISTS `+writeProcedure)
	}
	return append(statements, `DROP TABLE IF EXISTS `+strings.Join(tables, ", "))
}

// ReadVersion implements [journal.Dialect]. A test's clean-up may have emptied every table, and the columns decide then.
func (Dialect) ReadVersion(ctx context.Context, q sqlrun.Querier) (version int, err error) {
	err = q.QueryRowContext(ctx, `SELECT COALESCE(MAX(version), IF(`+batchesHave("unnumbered")+`, 2, 0)) FROM gencache_version`).Scan(&version)
	return version, err
}

// Enqueue implements [journal.Dialect].
func (Dialect) Enqueue(c *catalog.Catalog, scopes []string) (statement string, args []any) {
	var schema string
	if c != nil {
		schema = c.LogSchema
	}
	rows := make([]string, len(scopes))
	for i, scope := range scopes {
		rows[i] = `(UUID(), FALSE, ?)`
		args = append(args, []byte(scope))
	}
	return `INSERT INTO ` + qualify(schema, outboxTable) + ` VALUES ` + strings.Join(rows, ", "), args
}

// TouchSchema implements [install.Dialect].
func (Dialect) TouchSchema(*catalog.Catalog) string {
	return `INSERT INTO gencache_outbox VALUES (UUID(), FALSE, '` + catalog.SchemaScope + `')`
}

// CreateTriggers implements [install.Dialect].
func (Dialect) CreateTriggers(_, missing []catalog.Trigger) []string {
	return install.Statements(missing)
}

// RequireUnchanged returns no statement, because the plan is made under the lock.
func (Dialect) RequireUnchanged(*catalog.Watch) []string { return nil }

// CheckInstall implements [install.Dialect].
func (Dialect) CheckInstall(ctx context.Context, q sqlrun.Querier, _ *catalog.Catalog) error {
	var logsStatements bool
	err := q.QueryRowContext(ctx, `SELECT @@log_bin AND 'STATEMENT' IN (@@global.binlog_format, @@session.binlog_format)`).Scan(&logsStatements)
	if err == nil && logsStatements {
		return errors.New("binlog_format is STATEMENT, so a replica would run the triggers again, " +
			"and its gencache_outbox would grow without end; set it to ROW or MIXED")
	}
	return err
}

// SchemasWithTriggers implements [install.Dialect].
func (Dialect) SchemasWithTriggers(ctx context.Context, q sqlrun.Querier) (schemas []string, err error) {
	const query = `SELECT DISTINCT trigger_schema FROM information_schema.triggers WHERE trigger_name LIKE 'gencache%'
		AND INSTR(action_statement, CONCAT(REPLACE(DATABASE(), '` + "`', '``'), '`.`gencache_" + `')) > 0`
	var schema string
	err = sqlrun.ForEachRow(ctx, q, query, nil, []any{&schema}, func() error {
		schemas = append(schemas, schema)
		return nil
	})
	return schemas, err
}

// Exclusive implements [install.Dialect]. It shortens the wait for a table to a second, the least that MySQL allows.
// The server closes the connection of a process that freezes, which frees the lock.
func (Dialect) Exclusive(ctx context.Context, db *sql.DB, change func(sqlrun.Querier) error) error {
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	const lock = `CONCAT('gencache_', LEFT(SHA2(DATABASE(), 256), 32))`
	var locked sql.NullBool
	_, err = conn.ExecContext(ctx, `SET @gencache_wait = @@lock_wait_timeout, @gencache_idle = @@wait_timeout,
		SESSION lock_wait_timeout = 1, SESSION wait_timeout = 4`)
	if err == nil {
		err = conn.QueryRowContext(ctx, `SELECT GET_LOCK(`+lock+`, 0)`).Scan(&locked)
	}
	if err == nil && !locked.Bool {
		err = sqlrun.ErrInstalling
	}
	if err == nil {
		err = change(conn)
	}
	return errors.Join(err, sqlrun.Release(ctx, conn, `SET SESSION lock_wait_timeout = @gencache_wait,
		SESSION wait_timeout = @gencache_idle, @gencache_wait = RELEASE_LOCK(`+lock+`)`))
}

// Run implements [install.Dialect].
func (d Dialect) Run(ctx context.Context, q sqlrun.Querier, statements []string) error {
	for _, statement := range statements {
		_, err := q.ExecContext(ctx, statement)
		switch isDenied := d.Classify(err) == sqlrun.Denied; {
		case isDenied && strings.HasPrefix(statement, "CREATE PROCEDURE"):
			return fmt.Errorf("on MariaDB also CREATE ROUTINE, or EXECUTE on %s if that exists: %w", writeProcedure, err)
		case isDenied && strings.Contains(statement, "gencache_migration"):
			return fmt.Errorf("also DROP, to migrate format version 1: %w", err)
		case err != nil:
			return err
		}
	}
	return nil
}
