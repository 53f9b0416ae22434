package postgres

import (
	"context"
	"errors"
	"strconv"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/journal"
	"github.com/gencache/gencache/internal/sql/sqlrun"
	"github.com/gencache/gencache/internal/validity/touch"
)

// A location says where a log is, or would be created.
type location struct {
	home   string // the application's schema, which has the triggers' functions
	schema string // that of the log's tables and routines
}

func locationOf(c *catalog.Catalog) location { return location{c.Home, c.LogSchema} }

// locationQuery finds the home, which is the first schema of the search path that has a log of either version, or else
// the current one. The log stays where it is. A new one gets a schema of its own if the role may have one.
const locationQuery = `WITH home(name) AS (
	SELECT coalesce((
		SELECT p.name FROM unnest(current_schemas(false)) WITH ORDINALITY p(name, rank) JOIN pg_namespace n ON n.nspname = p.name
		WHERE EXISTS (SELECT FROM pg_proc WHERE pronamespace = n.oid AND proname IN ('gencache_home', 'gencache_advance') AND prokind = 'f')
		ORDER BY p.rank LIMIT 1), current_schema(), '')::text
), own(name) AS (
	SELECT 'gencache_' || CASE WHEN octet_length(name) <= 54 THEN name ELSE md5(name) END FROM home
), logs(name) AS (
	SELECT n.nspname::text FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.relname = 'gencache_changes'
	UNION ALL
	SELECT n.nspname::text FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace WHERE p.proname = 'gencache_check'
)
SELECT home.name, CASE
	WHEN own.name IN (SELECT name FROM logs) THEN own.name
	WHEN home.name IN (SELECT name FROM logs) THEN home.name
	WHEN coalesce((SELECT has_schema_privilege(oid, 'CREATE') FROM pg_namespace WHERE nspname = own.name),
		has_database_privilege(current_database(), 'CREATE')) THEN own.name
	ELSE home.name END
FROM home, own`

func locate(ctx context.Context, q sqlrun.Querier) (at location, err error) {
	err = q.QueryRowContext(ctx, locationQuery).Scan(&at.home, &at.schema)
	if err == nil && at.home == "" {
		err = errors.New("the search path has no schema on which the role has the USAGE privilege")
	}
	return at, err
}

// ReadVersion implements [journal.Dialect].
func (Dialect) ReadVersion(ctx context.Context, q sqlrun.Querier) (int, error) {
	at, err := locate(ctx, q)
	if err != nil {
		return 0, err
	}
	return at.readVersion(ctx, q)
}

// readVersion returns the highest version that the log's schema or the home states. The table of version 2 is
// unlogged, so it is empty after a crash.
func (at location) readVersion(ctx context.Context, q sqlrun.Querier) (version int, err error) {
	var schemas []string
	var schema string
	var unlogged bool
	err = sqlrun.ForEachRow(ctx, q, `SELECT n.nspname::text, c.relpersistence = 'u' FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE c.relname = 'gencache_version' AND n.nspname IN ($1, $2)`,
		[]any{at.home, at.schema}, []any{&schema, &unlogged}, func() error {
			schemas = append(schemas, schema)
			if unlogged {
				version = 2
			}
			return nil
		})
	if err != nil {
		return 0, err
	}
	for _, schema := range schemas {
		var stated int
		err := q.QueryRowContext(ctx, `SELECT coalesce(max(version), 0) FROM `+qualify(schema, "gencache_version")).Scan(&stated)
		if err != nil {
			return 0, err
		}
		version = max(version, stated)
	}
	return version, nil
}

// fill completes an SQL template with the names of this location, the limits, and more names and values.
func (at location) fill(template string, more ...string) string {
	return sqlrun.Fill(template, append(more,
		"home", quote(at.home),
		"schema", quote(at.schema),
		"homeName", literal(quote(at.home)),
		"schemaName", literal(quote(at.schema)),
		"markerName", literal(quote(at.home)+".gencache_home()"),
		"outboxName", literal(quote(at.schema)+".gencache_changes"),
		"epochName", literal(quote(at.schema)+".gencache_epoch"),
		"headName", literal(quote(at.schema)+".gencache_head"),
		"version", strconv.Itoa(catalog.FormatVersion),
		"reset", journal.ScopeRecord(touch.Reset),
		"lockKey", lockKey,
		"lockTimeout", routineLockTimeout,
		"pageRecords", strconv.Itoa(journal.PageRecords),
		"pageBytes", strconv.Itoa(journal.PageBytes),
		"maxBatchBytes", strconv.Itoa(journal.MaxBatchBytes),
		"maxUnnumbered", strconv.Itoa(journal.MaxBatchRows),
		"maxUnnumberedLength", strconv.Itoa(maxUnnumberedLength),
		"maxMoved", strconv.Itoa(maxMoved),
		"maxTableChanges", strconv.Itoa(maxTableChanges),
		"maxSweep", strconv.Itoa(maxSweep),
		"maxTrim", strconv.Itoa(maxTrim),
		"trimEvery", strconv.Itoa(trimEvery),
	)...)
}
