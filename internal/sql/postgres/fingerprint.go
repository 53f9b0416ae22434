package postgres

import (
	"context"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/journal"
	"github.com/gencache/gencache/internal/sql/sqlrun"
)

// ownTrigger is the condition that the row t of pg_trigger belongs to this log.
const ownTrigger = `t.tgfoid = ANY (ARRAY(
		SELECT oid FROM pg_proc WHERE proname ~ '^gencache_v2_' AND pronamespace = to_regnamespace({homeName})))`

// fingerprintRoutine gives a row for each schema, one for each watched table, and one without names for the rest. A row
// of the catalog gets a new xmin whenever it is changed, so this also shows a change that was undone, such as a trigger
// that was off for a while. It takes no lock on any user's table.
//
// A table that is not watched counts only where it can change what a query means: if it inherits from a watched one,
// or has the name of a watched table or a view. Roles belong to the whole server. One counts only if it is a superuser,
// owns or was granted something in this database, or is a member of one that counts.
var fingerprintRoutine = routine{
	kind: "FUNCTION",
	name: "gencache_fingerprint",
	definition: `(text,
	OUT schema_name text, OUT table_name text, OUT summary text, OUT trigger_summary text, OUT needs_repair boolean) RETURNS SETOF record
LANGUAGE plpgsql STABLE SET jit = off SET plan_cache_mode = force_generic_plan`,
	body: `
BEGIN
RETURN QUERY ` + withSchemas + `, watched AS (
	SELECT t.tgrelid AS oid, string_agg(concat(t.oid, '/', t.xmin, t.tgenabled), ',' ORDER BY t.oid) AS state,
		bool_or(t.tgtype = ` + rowType + ` AND t.tgparentid = 0) AS is_root, bool_or(t.tgtype = ` + truncateType + `) AS sees_truncate,
		bool_or(t.tgenabled = 'O') AS is_weakened
	FROM pg_trigger t WHERE ` + ownTrigger + `
	GROUP BY t.tgrelid
), followed AS (
	SELECT c.oid, c.relname::text, c.relnamespace, c.relkind, c.relowner, c.relacl, c.reloptions, c.relfilenode,
		c.relrowsecurity, c.relforcerowsecurity, w.state, w.is_root, w.sees_truncate, w.is_weakened
	FROM pg_class c LEFT JOIN watched w ON w.oid = c.oid
	WHERE c.oid = ANY (ARRAY(
		SELECT oid FROM watched
		UNION SELECT oid FROM relations WHERE relkind IN ('v', 'c')
		UNION SELECT inhrelid FROM pg_inherits WHERE inhparent IN (SELECT oid FROM watched)))
), roles(oid) AS (
	SELECT refobjid FROM pg_shdepend
	WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database()) AND refclassid = 'pg_authid'::regclass
	UNION SELECT datdba FROM pg_database WHERE datname = current_database()
	UNION SELECT oid FROM pg_roles WHERE rolsuper OR rolname = 'pg_read_all_data'
	UNION SELECT m.member FROM roles r JOIN pg_auth_members m ON m.roleid = r.oid
), facts(namespace, fact) AS (
	SELECT oid, concat_ws('/', nspowner, coalesce(nspacl, acldefault('n', nspowner))) FROM pg_namespace WHERE oid IN (SELECT oid FROM schemas)
	UNION ALL
	SELECT f.relnamespace, concat_ws('/', f.oid, f.relname, f.relowner, f.relacl, f.relrowsecurity, f.relforcerowsecurity, f.state,
		CASE WHEN f.relkind = 'v' THEN f.reloptions END,
		CASE WHEN f.sees_truncate IS NOT TRUE THEN f.relfilenode END,
		(SELECT string_agg(concat(inhparent, '/', xmin), ',' ORDER BY inhseqno) FROM pg_inherits WHERE inhrelid = f.oid),
		(SELECT sum(xmin::text::bigint) FROM pg_rewrite WHERE ev_class = f.oid),
		(SELECT sum(xmin::text::bigint) FROM pg_attribute WHERE attrelid = f.oid AND attnum > 0),
		(SELECT sum(xmin::text::bigint) FROM pg_policy WHERE polrelid = f.oid))
	FROM followed f
	UNION ALL
	SELECT relnamespace, concat(oid, '/', relname) FROM relations WHERE relname IN (SELECT relname FROM followed)
	UNION ALL
	SELECT pronamespace, concat(oid, '/', xmin) FROM pg_proc WHERE oid >= 16384
	UNION ALL
	SELECT oprnamespace, concat(oid, '/', xmin) FROM pg_operator WHERE oid >= 16384
	UNION ALL
	SELECT (SELECT typnamespace FROM pg_type WHERE oid = e.enumtypid), concat(e.oid, '/', e.xmin) FROM pg_enum e
	UNION ALL
	SELECT to_regnamespace({homeName})::oid, concat_ws('/', c.oid, c.xmin, (SELECT xmin FROM pg_proc WHERE oid = c.castfunc))
	FROM pg_cast c WHERE c.oid >= 16384
	UNION ALL
	SELECT to_regnamespace({homeName})::oid, concat_ws('/', r.oid, r.rolname, r.rolsuper, r.rolinherit, r.rolbypassrls,
		(SELECT sum(m.xmin::text::bigint + m.member::bigint) FROM pg_auth_members m WHERE m.roleid = r.oid))
	FROM pg_roles r WHERE r.oid IN (SELECT oid FROM roles)
)
SELECT s.nspname, '', sum(hashtextextended(f.fact, 0))::text, '', false FROM facts f JOIN schemas s ON s.oid = f.namespace GROUP BY s.nspname
UNION ALL
SELECT (SELECT nspname::text FROM pg_namespace WHERE oid = f.relnamespace), f.relname, concat(f.oid, '/', f.relfilenode), left(md5(f.state), 12), false
FROM followed f WHERE f.is_root
UNION ALL
SELECT '', '', concat_ws('/',
		(SELECT sum(hashtextextended(relname, oid::bigint)) FROM relations),
		(SELECT sum(oid::bigint) FROM pg_trigger WHERE oid >= 16384),
		(SELECT sum(oid::bigint) FROM pg_rewrite WHERE oid >= 16384 AND rulename <> '_RETURN')),
	'', EXISTS (SELECT FROM followed WHERE is_weakened AND pg_has_role(relowner, 'USAGE'));
END
`,
}

// repairTriggers undoes a side effect of ENABLE TRIGGER ALL, which loaders of fixtures run. That leaves the triggers off
// for sessions in the replica role, so their tables are not cached. It never waits: a table that is in use is tried
// again at the next comparison. A trigger that is disabled stays so.
const repairTriggers = `
DECLARE
	weakened record;
BEGIN
	FOR weakened IN SELECT t.tgrelid::regclass AS relation, t.tgname FROM pg_trigger t WHERE t.tgenabled = 'O' AND ` + ownTrigger + ` LOOP
		BEGIN
			EXECUTE format('LOCK TABLE %s IN SHARE ROW EXCLUSIVE MODE NOWAIT', weakened.relation);
			EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER %I', weakened.relation, weakened.tgname);
		EXCEPTION WHEN OTHERS THEN
		END;
	END LOOP;
END
`

// Fingerprint implements [journal.Outbox].
func (o *outbox) Fingerprint(ctx context.Context, schemas []string) (f journal.Fingerprint, err error) {
	err = o.with(ctx, func(c *calls) error {
		var needsRepair bool
		if f, needsRepair, err = o.takeFingerprint(ctx, c, schemas); err != nil || !needsRepair {
			return err
		}
		if _, err := o.db.ExecContext(ctx, do(c.fill(repairTriggers))); err != nil {
			return err
		}
		f, _, err = o.takeFingerprint(ctx, c, schemas)
		return err
	})
	return f, err
}

func (o *outbox) takeFingerprint(ctx context.Context, c *calls, schemas []string) (f journal.Fingerprint, needsRepair bool, err error) {
	f.Schemas = map[string]string{}
	f.Tables = map[string]journal.TableFingerprint{}
	var name catalog.TableName
	var summary, triggers string
	var repair bool
	err = sqlrun.ForEachRow(ctx, o.db, c.fingerprint, []any{sqlrun.JSONList(schemas)},
		[]any{&name.Schema, &name.Name, &summary, &triggers, &repair}, func() error {
			switch {
			case name.Schema == "":
				f.Rest = summary
				needsRepair = repair
			case name.Name == "":
				f.Schemas[name.Schema] = summary
			default:
				f.Tables[catalog.AllRowsScope(c.home, name)] = journal.TableFingerprint{Storage: summary, Triggers: triggers}
			}
			return nil
		})
	return f, needsRepair, err
}

// currentEpoch is the epoch as the log's routines see it.
const currentEpoch = `coalesce((SELECT epoch FROM {schema}.gencache_log ORDER BY id DESC LIMIT 1), (SELECT last_value FROM {schema}.gencache_epoch))`

// StoredFingerprint implements [journal.Outbox].
func (o *outbox) StoredFingerprint(ctx context.Context) (text string, epoch uint64, err error) {
	err = o.with(ctx, func(c *calls) error {
		return o.db.QueryRowContext(ctx, c.fill(`SELECT coalesce((SELECT min(s.fingerprint) FROM {schema}.gencache_state s WHERE s.epoch = e.epoch), ''), e.epoch
			FROM (SELECT `+currentEpoch+`) e(epoch)`)).Scan(&text, &epoch)
	})
	return text, epoch, err
}

// StoreFingerprint implements [journal.Outbox]. Like the log's other writes, it does not wait for a synchronous replica.
func (o *outbox) StoreFingerprint(ctx context.Context, old, text string) (stored bool, err error) {
	err = o.with(ctx, func(c *calls) error {
		n, err := sqlrun.Affected(o.db.ExecContext(ctx, c.fill(`UPDATE {schema}.gencache_state SET fingerprint = $1
			WHERE fingerprint = $2 AND set_config('synchronous_commit', 'local', true) IS NOT NULL`), text, old))
		stored = n > 0
		return err
	})
	if sqlrun.Mentions(err, "40001", "could not serialize") { // above READ COMMITTED, this is how the loser of a race learns of it
		return false, nil
	}
	return stored, err
}
