package postgres

import (
	"slices"

	"github.com/gencache/gencache/internal/sql/catalog"
)

// Version 1 of the format had its tables in the home schema. Its processes may still run while it is migrated.
//
// They fail to read the log once their function gencache_advance is gone. Two of their tables stay. The table
// gencache_version says 2, so they refuse to install anything. The table gencache_outbox stays empty, and hands what
// their TouchTx inserts to the new outbox.

// migration does nothing unless version 1 is installed. It empties the old triggers' functions, which takes no lock on
// their tables. The installer drops them later, one table at a time.
const migration = `
DECLARE
	old regprocedure;
BEGIN
	IF NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = to_regclass({oldOutboxName}) AND attname = 'xid') THEN
		RETURN;
	END IF;
	LOCK TABLE {home}.gencache_outbox;
	DROP FUNCTION IF EXISTS {home}.gencache_advance(bytea, integer, bigint, bigint);
	DROP SEQUENCE IF EXISTS {home}.gencache_checks;
	DROP TABLE IF EXISTS {home}.gencache_log, {home}.gencache_state;
	UPDATE {home}.gencache_version SET version = {version};

	TRUNCATE {home}.gencache_outbox;
	ALTER TABLE {home}.gencache_outbox DROP COLUMN xid;
	CREATE OR REPLACE FUNCTION {home}.gencache_forward() RETURNS trigger
	LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS {forward};
	REVOKE EXECUTE ON FUNCTION {home}.gencache_forward() FROM PUBLIC;
	CREATE OR REPLACE TRIGGER gencache_forward BEFORE INSERT ON {home}.gencache_outbox
	FOR EACH ROW EXECUTE FUNCTION {home}.gencache_forward();

	FOR old IN SELECT oid FROM pg_proc WHERE pronamespace = to_regnamespace({homeName}) AND proname ~ '^gencache_[0-9a-f]{12}$' LOOP
		EXECUTE format('CREATE OR REPLACE FUNCTION %s RETURNS trigger LANGUAGE plpgsql AS %L', old, 'BEGIN RETURN NULL; END');
	END LOOP;
END
`

const forwardBody = `
	BEGIN
		IF to_regclass({outboxName}) IS NOT NULL THEN
			INSERT INTO {schema}.gencache_changes (record) SELECT 'x' || encode(scope, 'hex') FROM unnest(NEW.scopes) scope;
		END IF;
		RETURN NULL;
	END
	`

// retireVersion1 returns the statement that migrates version 1. It comes before the new tables are made, which may take
// the old ones' names.
func (at location) retireVersion1() string {
	return do(at.fill(migration,
		"oldOutboxName", literal(quote(at.home)+".gencache_outbox"),
		"forward", dollarQuote(at.fill(forwardBody))))
}

// dropVersion1 removes version 1, migrated or not.
var dropVersion1 = []string{
	`DROP TABLE IF EXISTS {home}.gencache_outbox, {home}.gencache_log, {home}.gencache_state, {home}.gencache_version`,
	`DROP SEQUENCE IF EXISTS {home}.gencache_checks`,
	`DROP FUNCTION IF EXISTS {home}.gencache_advance(bytea, integer, bigint, bigint), {home}.gencache_forward()`,
}

// hasVersion1 reports whether version 1 is installed and not migrated, by the same sign as [migration].
func hasVersion1(c *catalog.Catalog) bool {
	old := c.Table(c.Home, "gencache_outbox")
	return old != nil && slices.ContainsFunc(old.Columns, func(col catalog.Column) bool { return col.Name == "xid" })
}
