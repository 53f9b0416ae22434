package postgres

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/install"
	"github.com/gencache/gencache/internal/sql/journal"
	"github.com/gencache/gencache/internal/sql/sqlrun"
)

// createSchema asks first, because IF NOT EXISTS would need the privilege to create a schema even where it exists.
const createSchema = `
BEGIN
	IF to_regnamespace({schemaName}) IS NULL THEN
		CREATE SCHEMA {schema};
		GRANT USAGE ON SCHEMA {schema} TO PUBLIC;
	END IF;
END
`

// createTables makes the log's tables, of which gencache_changes is the outbox.
//
// They are unlogged. That keeps them out of every publication and saves writers the WAL, and a crash or a promotion
// empties them, which ends the epoch. They have no unique index, so a restore cannot collide with what a running
// process has written meanwhile.
//
// The function gencache_home marks the home. A restore of that schema alone gives it a new oid.
var createTables = []string{
	`CREATE UNLOGGED TABLE IF NOT EXISTS {schema}.gencache_changes (
	xid bigint NOT NULL DEFAULT pg_current_xact_id()::text::bigint,
	record text NOT NULL
) WITH (vacuum_truncate = false, autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000)`,
	`CREATE INDEX IF NOT EXISTS gencache_changes_xid ON {schema}.gencache_changes (xid)`,
	`CREATE UNLOGGED TABLE IF NOT EXISTS {schema}.gencache_log (
	id bigint NOT NULL,
	epoch bigint NOT NULL,
	seq bigint NOT NULL,
	size integer NOT NULL,
	trimmed bigint NOT NULL,
	server text NOT NULL,
	snapshot text NOT NULL,
	records text NOT NULL
) WITH (vacuum_truncate = false)`,
	`CREATE INDEX IF NOT EXISTS gencache_log_id ON {schema}.gencache_log (id)`,
	`CREATE INDEX IF NOT EXISTS gencache_log_seq ON {schema}.gencache_log (epoch, seq)`,
	`CREATE UNLOGGED TABLE IF NOT EXISTS {schema}.gencache_state (
	epoch bigint NOT NULL,
	backlog boolean NOT NULL,
	fingerprint text NOT NULL
)`,
	`CREATE UNLOGGED TABLE IF NOT EXISTS {schema}.gencache_version (version integer NOT NULL)`,
	`INSERT INTO {schema}.gencache_version SELECT {version} WHERE NOT EXISTS (SELECT FROM {schema}.gencache_version)`,
	`CREATE SEQUENCE IF NOT EXISTS {schema}.gencache_epoch MINVALUE 0`,
	`CREATE SEQUENCE IF NOT EXISTS {schema}.gencache_head MINVALUE 0`,
	`GRANT SELECT ON SEQUENCE {schema}.gencache_epoch, {schema}.gencache_head TO PUBLIC`,
	`CREATE OR REPLACE FUNCTION {home}.gencache_home() RETURNS integer LANGUAGE sql AS 'SELECT {version}'`,
}

// logRelations names all that createTables puts in pg_class.
var logRelations = []string{
	"gencache_changes", "gencache_changes_xid", "gencache_log", "gencache_log_id", "gencache_log_seq",
	"gencache_state", "gencache_version", "gencache_epoch", "gencache_head",
}

// copyPrivileges gives the log's tables the privileges that they would have in the home: those of version 1's tables,
// or else the schema's defaults. So the roles that run the application, or back it up, need no new grant.
const copyPrivileges = `
DECLARE
	granted record;
BEGIN
	FOR granted IN
		SELECT t.name, a.privilege_type AS privilege, CASE WHEN a.grantee = 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END AS grantee
		FROM (VALUES ('gencache_changes', 'gencache_outbox'), ('gencache_log', 'gencache_version'),
			('gencache_state', 'gencache_version'), ('gencache_version', 'gencache_version')) t(name, model),
		aclexplode(coalesce(
			(SELECT coalesce(relacl, acldefault('r', relowner)) FROM pg_class WHERE relname = t.model AND relnamespace = to_regnamespace({homeName})),
			(SELECT defaclacl FROM pg_default_acl WHERE defaclobjtype = 'r' AND defaclnamespace = to_regnamespace({homeName})
				AND defaclrole = (SELECT oid FROM pg_roles WHERE rolname = current_user)))) a
		WHERE a.privilege_type IN ('SELECT', 'INSERT', 'UPDATE', 'DELETE')
	LOOP
		EXECUTE format('GRANT %s ON %s.%I TO %s', granted.privilege, {schemaName}, granted.name, granted.grantee);
		IF granted.name = 'gencache_log' AND granted.privilege = 'INSERT' THEN
			EXECUTE format('GRANT UPDATE ON SEQUENCE %s, %s TO %s', {epochName}, {headName}, granted.grantee);
		END IF;
	END LOOP;
END
`

// CheckInstall implements [install.Dialect]. No setting of a primary is in the log's way.
// It looks only for a privilege whose lack would otherwise show at the first numbering.
func (d Dialect) CheckInstall(ctx context.Context, q sqlrun.Querier, c *catalog.Catalog) error {
	if !c.Complete || c.Version != catalog.FormatVersion {
		return nil
	}
	var may bool
	err := q.QueryRowContext(ctx, `SELECT has_sequence_privilege($1::text || '.gencache_epoch', 'UPDATE')
		AND has_sequence_privilege($1::text || '.gencache_head', 'UPDATE')`, quote(c.LogSchema)).Scan(&may)
	if err == nil && !may {
		return errors.New("the role needs " + d.Traits().LogPrivileges)
	}
	return err
}

// CreateLog implements [install.Dialect]. It always includes the migration, because a script may be made on one database
// and run on another.
func (Dialect) CreateLog(c *catalog.Catalog) (statements []string) {
	at := locationOf(c)
	if at.schema != at.home {
		statements = append(statements, do(at.fill(createSchema)))
	}
	statements = append(statements, at.retireVersion1())
	for _, statement := range createTables {
		statements = append(statements, at.fill(statement))
	}
	for _, r := range routines {
		name := quote(at.schema) + "." + r.name
		statements = append(statements,
			"CREATE OR REPLACE "+r.kind+" "+name+at.fill(r.definition)+" AS "+dollarQuote(at.fill(r.body)),
			"GRANT EXECUTE ON "+r.kind+" "+name+" TO PUBLIC")
	}
	return append(statements, do(at.fill(copyPrivileges)))
}

// dropSchema leaves the log's schema if somebody has put something else in it.
const dropSchema = `
BEGIN
	DROP SCHEMA IF EXISTS {schema};
EXCEPTION WHEN dependent_objects_still_exist OR insufficient_privilege THEN
END
`

// DropLog implements [install.Dialect].
func (Dialect) DropLog(c *catalog.Catalog) (statements []string) {
	if c.Version == 0 && c.Functions["gencache_home"] == nil {
		return nil
	}
	at := locationOf(c)
	templates := slices.Concat(dropVersion1, []string{
		`DROP FUNCTION IF EXISTS {home}.gencache_home`,
		`DROP TABLE IF EXISTS {schema}.gencache_changes, {schema}.gencache_log, {schema}.gencache_state, {schema}.gencache_version`,
		`DROP SEQUENCE IF EXISTS {schema}.gencache_epoch, {schema}.gencache_head`,
	})
	for _, r := range routines {
		templates = append(templates, "DROP "+r.kind+" IF EXISTS {schema}."+r.name)
	}
	for _, template := range templates {
		statements = append(statements, at.fill(template))
	}
	if at.schema != at.home {
		statements = append(statements, do(at.fill(dropSchema)))
	}
	return statements
}

// CreateTriggers implements [install.Dialect].
func (Dialect) CreateTriggers(_, missing []catalog.Trigger) []string {
	return install.Statements(missing)
}

// requireFunction raises the error of a lock that was not to be had, so that the installer plans again.
const requireFunction = `
BEGIN
	IF (SELECT coalesce(max(prosrc), '') FROM pg_proc WHERE proname = {name} AND pronamespace = to_regnamespace({home})) <> {body} THEN
		RAISE lock_not_available USING MESSAGE = {message};
	END IF;
END
`

// RequireUnchanged implements [install.Dialect]. A step is planned before it has the lock, and would otherwise drop the
// keys that another build has added since. The triggers' function names those keys.
func (Dialect) RequireUnchanged(w *catalog.Watch) []string {
	var body string
	for _, t := range w.Triggers {
		if t.Name == w.Name() {
			body = t.Body
		}
	}
	return []string{do(sqlrun.Fill(requireFunction,
		"name", literal(w.Name()),
		"home", literal(quote(w.Home)),
		"body", literal(body),
		"message", literal(sqlrun.ErrInstalling.Error())))}
}

// TouchSchema implements [install.Dialect].
func (Dialect) TouchSchema(c *catalog.Catalog) string {
	return `INSERT INTO ` + quote(c.LogSchema) + `.gencache_changes (record) VALUES ('` + journal.ScopeRecord(catalog.SchemaScope) + `')`
}

// SchemasWithTriggers returns none, because a trigger goes with its function.
func (Dialect) SchemasWithTriggers(context.Context, sqlrun.Querier) ([]string, error) {
	return nil, nil
}

// Exclusive implements [install.Dialect]. Run takes the lock, and every step can be repeated.
func (Dialect) Exclusive(_ context.Context, db *sql.DB, change func(sqlrun.Querier) error) error {
	return change(db)
}

// beginStep waits for another installer's step, and then makes all waits short, because writers queue behind them.
const beginStep = `SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
SET LOCAL lock_timeout = '2s';
SELECT pg_advisory_xact_lock(` + lockKey + `, 0);
SET LOCAL lock_timeout = '200ms';
`

// Run implements [install.Dialect]. Drivers send a text without arguments as one message, which the server runs as one
// transaction. So no lock outlasts a process that freezes, however far away it is.
func (Dialect) Run(ctx context.Context, q sqlrun.Querier, statements []string) error {
	_, err := q.ExecContext(ctx, beginStep+strings.Join(statements, ";\n"))
	return err
}
