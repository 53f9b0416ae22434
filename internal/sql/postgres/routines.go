package postgres

// The log's routines run in the server. Each call is one statement, so a process that freezes holds no lock, and
// their plans are kept by the session even behind PgBouncer. They run as their caller.
//
// A row of gencache_log is a batch: the changes of the transactions that its snapshot sees, and that of the batch
// before it did not. Its id is the transaction that wrote it.

const (
	// lockKey is the first key of this package's advisory locks: "genc" in ASCII.
	lockKey = "1734700643"
	// routineLockTimeout is below the default deadlock_timeout, so a restore or a migration never loses to a routine.
	routineLockTimeout = "400ms"

	// maxMoved is how many rows of the outbox one batch takes.
	maxMoved = 50_000
	// maxTableChanges is how many changes of one table a batch names.
	maxTableChanges = 10_000
	// maxSweep is how many rows of a backlog one call deletes.
	maxSweep = 25_000
	// maxUnnumberedLength is the length of the longest record that a check reads from the outbox.
	maxUnnumberedLength = 4096
	// trimEvery is by how many records the log grows between two trims, at most.
	trimEvery = 1000
	// maxTrim is how many records one call trims.
	maxTrim = 50_000
)

// serverIdentity changes when the server restarts, the database is copied, the outbox is truncated or made again, or
// the home schema is restored. Each of these may lose changes.
const serverIdentity = `concat_ws('/', extract(epoch FROM pg_postmaster_start_time()),
		pg_relation_filepath({outboxName}), to_regprocedure({markerName})::oid)`

// activity stays the same for as long as no transaction of the server ends.
const activity = `concat(pg_current_snapshot(), ' ', pg_postmaster_start_time())`

// headOfLog reads the last batch. One whose xmin is not its id was loaded from a dump.
const headOfLog = `SELECT l.id, l.epoch, l.seq, l.trimmed, l.snapshot, l.server, l.xmin::text::bigint <> l.id % 4294967296 AS reloaded
	INTO head FROM {schema}.gencache_log l ORDER BY l.id DESC LIMIT 1`

// newChanges selects the outbox's rows that the snapshot named seen did not see. It looks only at transactions that
// have ended since, so its cost does not grow with the deleted rows that an old snapshot keeps, or with the rows of an
// open transaction.
const newChanges = `(
			SELECT c.ctid, c.xid, c.record FROM {schema}.gencache_changes c
			WHERE c.xid >= pg_snapshot_xmax(seen)::text::bigint AND c.xid < pg_snapshot_xmax(pg_current_snapshot())::text::bigint
			UNION ALL
			SELECT c.ctid, c.xid, c.record FROM {schema}.gencache_changes c
			WHERE c.xid = ANY (ARRAY(
				SELECT x::text::bigint FROM pg_snapshot_xip(seen) x WHERE pg_visible_in_snapshot(x, pg_current_snapshot())))
		)`

// lineOfChange is the line of the outbox's row c. It is one line whatever was written there.
const lineOfChange = `concat(c.xid, ' ', replace(c.record, chr(10), ' '), chr(10))`

// readCommitted starts a procedure. A procedure can end the transaction that it was called in, which is the only way
// for one statement to choose its level of isolation.
const readCommitted = `IF current_setting('transaction_isolation') <> 'read committed' THEN
		COMMIT;
		SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
	END IF`

// A routine is a function or a procedure in the log's schema. Its texts are templates.
type routine struct {
	kind       string
	name       string
	definition string // what stands between the name and the body
	body       string
}

var routines = []routine{checkRoutine, recheckRoutine, advanceRoutine, fingerprintRoutine}

const checkParameters = `after_epoch bigint, after_seq bigint, since text, OUT outcome text,
	OUT head_id bigint, OUT head_epoch bigint, OUT head_seq bigint, OUT reached bigint, OUT numbered text, OUT unnumbered text`

// checkRoutine returns a page of the batches after a position and, if that reaches the head, the changes that have no
// number yet. It is STABLE, so all of its queries see one snapshot. The argument since is empty, or the snapshot of a
// check that ended at the position.
//
// It reads nothing in a serializable transaction, because its predicate locks could make a writer's commit fail.
var checkRoutine = routine{
	kind: "FUNCTION",
	name: "gencache_check",
	definition: `(` + checkParameters + `)
LANGUAGE plpgsql STABLE SET lock_timeout = '{lockTimeout}'
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan`,
	body: `
DECLARE
	head record;
	batch record;
	seen pg_snapshot;
	began bigint;
	bytes bigint;
	parts text[];
BEGIN
	IF current_setting('transaction_isolation') = 'serializable' THEN
		outcome := 'serializable';
		RETURN;
	END IF;
	` + headOfLog + `;
	IF NOT FOUND THEN
		outcome := 'lost';
		head_epoch := (SELECT last_value FROM {schema}.gencache_epoch);
		RETURN;
	END IF;
	head_id := head.id;
	head_epoch := head.epoch;
	head_seq := head.seq;

	IF after_epoch = head_epoch AND after_seq = head_seq AND since <> '' THEN
		seen := since;
	ELSE
		seen := head.snapshot;
		FOR batch IN
			SELECT l.seq - l.size AS before, l.seq, l.records FROM {schema}.gencache_log l
			WHERE l.epoch = head_epoch AND l.seq > greatest(head.trimmed, CASE WHEN after_epoch = head_epoch THEN after_seq END)
			ORDER BY l.seq
		LOOP
			EXIT WHEN batch.before <> reached OR reached - began >= {pageRecords} OR bytes >= {pageBytes};
			parts := array_append(parts, batch.records);
			began := coalesce(began, batch.before);
			bytes := coalesce(bytes, 0) + octet_length(batch.records);
			reached := batch.seq;
		END LOOP;
		numbered := array_to_string(parts, '');
	END IF;

	IF reached < head_seq THEN
		outcome := 'more';
	ELSE
		parts := ARRAY(
			SELECT CASE WHEN octet_length(c.record) <= {maxUnnumberedLength} THEN ` + lineOfChange + ` END
			FROM ` + newChanges + ` c LIMIT {maxUnnumbered} + 1);
		IF parts = '{}' THEN
			outcome := 'complete';
		ELSIF cardinality(parts) > {maxUnnumbered} OR array_position(parts, NULL) IS NOT NULL THEN
			outcome := 'incomplete';
		ELSE
			outcome := 'complete';
			unnumbered := array_to_string(parts, '');
		END IF;
	END IF;
	IF head.reloaded OR head.server <> ` + serverIdentity + ` THEN
		outcome := 'lost';
	END IF;
END
`,
}

// recheckRoutine is [checkRoutine] for a pool whose transactions are serializable by default.
var recheckRoutine = routine{
	kind: "PROCEDURE",
	name: "gencache_recheck",
	definition: `(` + checkParameters + `, OUT activity text)
LANGUAGE plpgsql`,
	body: `
BEGIN
	` + readCommitted + `;
	SELECT c.*, ` + activity + `
	INTO outcome, head_id, head_epoch, head_seq, reached, numbered, unnumbered, activity
	FROM {schema}.gencache_check(after_epoch, after_seq, since) c;
END
`,
}

// advanceRoutine moves what has been committed from the outbox into a batch, adds the extra lines, and trims. If ended
// is not null, it begins the epoch next_epoch instead, unless another caller has done so.
//
// A table with too many changes in one batch gets one change of all its rows. If the batch is still too large, it
// becomes the one record that outdates every scope, and the rest of the outbox is a backlog that later calls delete.
//
// A replica cannot read unlogged tables, so the head is copied to two sequences: the number first, as a replica reads
// it last. Sequences do not roll back. If they disagree with the last batch, a replica may have shown a position that
// does not exist, and the epoch has to end.
var advanceRoutine = routine{
	kind: "PROCEDURE",
	name: "gencache_advance",
	definition: `(extra text, extra_count bigint, retain bigint, ended bigint, next_epoch bigint,
	OUT head_id bigint, OUT head_epoch bigint, OUT head_seq bigint, OUT lost boolean, OUT has_backlog boolean)
LANGUAGE plpgsql`,
	body: `
DECLARE
	head record;
	seen pg_snapshot;
	taken pg_snapshot;
	overflows boolean;
	line_count bigint := 0;
	batch text;
	trimmed_to bigint := 0;
	swept bigint;
BEGIN
	` + readCommitted + `;
	PERFORM pg_advisory_xact_lock({lockKey}, hashtext({outboxName}));
	PERFORM set_config('lock_timeout', '{lockTimeout}', true), set_config('synchronous_commit', 'local', true),
		set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
		set_config('jit', 'off', true), set_config('plan_cache_mode', 'force_generic_plan', true);
	LOCK TABLE {schema}.gencache_changes IN ROW EXCLUSIVE MODE;

	` + headOfLog + `;
	SELECT e.last_value, h.last_value, (SELECT bool_or(s.backlog) FROM {schema}.gencache_state s WHERE s.epoch = head.epoch)
	INTO head_epoch, head_seq, has_backlog FROM {schema}.gencache_epoch e, {schema}.gencache_head h;
	lost := has_backlog IS NULL OR head.reloaded OR head.epoch <> head_epoch OR head.seq <> head_seq
		OR head.server <> ` + serverIdentity + `;
	head_id := coalesce(head.id, 0);
	head_epoch := coalesce(head.epoch, head_epoch);
	has_backlog := has_backlog AND NOT lost;

	IF ended IS NULL AND lost OR ended <> head_epoch THEN
		RETURN;
	ELSIF ended IS NOT NULL THEN
		DELETE FROM {schema}.gencache_log;
		DELETE FROM {schema}.gencache_state;
		INSERT INTO {schema}.gencache_state (epoch, backlog, fingerprint) VALUES (next_epoch, true, '{}');
		head_epoch := next_epoch;
		head_seq := 0;
		lost := false;
		taken := pg_current_snapshot();
	ELSE
		seen := head.snapshot;
		trimmed_to := head.trimmed;
		IF has_backlog THEN
			DELETE FROM {schema}.gencache_changes WHERE ctid = ANY (ARRAY(
				SELECT c.ctid FROM {schema}.gencache_changes c
				WHERE c.xid < pg_snapshot_xmax(seen)::text::bigint AND pg_visible_in_snapshot(c.xid::text::xid8, seen) LIMIT {maxSweep}));
			GET DIAGNOSTICS swept = ROW_COUNT;
			has_backlog := swept = {maxSweep};
		END IF;

		WITH moved AS (
			DELETE FROM {schema}.gencache_changes c
			WHERE c.ctid = ANY (ARRAY(SELECT n.ctid FROM ` + newChanges + ` n LIMIT {maxMoved} + 1))
			RETURNING c.xid, c.record, split_part(replace(c.record, chr(10), ' '), ' ', 1) COLLATE "C" AS scope
		), lines AS (
			SELECT DISTINCT CASE WHEN count(*) OVER (PARTITION BY c.scope) > {maxTableChanges} AND c.scope LIKE 'sql:%'
				THEN concat(pg_current_xact_id(), ' ', c.scope, ' 0 *', chr(10))
				ELSE ` + lineOfChange + ` END COLLATE "C" AS line
			FROM moved c
		), totals AS (
			SELECT count(*) AS n, (SELECT count(*) FROM moved) > {maxMoved} OR coalesce(sum(octet_length(line)), 0) > {maxBatchBytes} AS too_many
			FROM lines
		)
		SELECT pg_current_snapshot(), t.n, t.too_many, CASE WHEN NOT t.too_many THEN (SELECT string_agg(line, '') FROM lines) END
		INTO taken, line_count, overflows, batch FROM totals t;
		IF overflows THEN
			line_count := 1;
			batch := concat(pg_current_xact_id(), ' {reset}', chr(10));
			has_backlog := true;
		END IF;
		IF overflows OR swept IS NOT NULL THEN
			UPDATE {schema}.gencache_state s SET backlog = has_backlog WHERE s.epoch = head_epoch;
		END IF;
		IF line_count + extra_count = 0 THEN
			RETURN;
		END IF;
	END IF;

	head_id := pg_current_xact_id()::text::bigint;
	head_seq := head_seq + line_count + extra_count;
	IF head_seq - retain - trimmed_to > least(retain / 8, {trimEvery}) THEN
		DELETE FROM {schema}.gencache_log l
		WHERE l.epoch = head_epoch AND l.seq BETWEEN trimmed_to AND least(head_seq - retain, trimmed_to + {maxTrim});
		trimmed_to := least(head_seq - retain, trimmed_to + {maxTrim});
	END IF;
	INSERT INTO {schema}.gencache_log (id, epoch, seq, size, trimmed, server, snapshot, records)
	VALUES (head_id, head_epoch, head_seq, line_count + extra_count, trimmed_to, ` + serverIdentity + `,
		taken, concat(batch, extra));
	PERFORM setval({headName}, head_seq);
	IF ended IS NOT NULL THEN
		PERFORM setval({epochName}, head_epoch);
	END IF;
END
`,
}
