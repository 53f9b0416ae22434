package postgres

import (
	"context"
	"database/sql"
	"encoding/hex"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/journal"
	"github.com/gencache/gencache/internal/sql/sqlrun"
	"github.com/gencache/gencache/internal/validity/touch"
)

// tables creates the log's tables. gencache_state is unlogged, so a crash or a promotion empties it, and that
// ends the epoch. The replica identities let the tables be in a publication FOR ALL TABLES.
var tables = []string{
	`CREATE TABLE IF NOT EXISTS {schema}.gencache_outbox (
	xid xid8 NOT NULL DEFAULT pg_current_xact_id(),
	scopes bytea[] NOT NULL
) WITH (vacuum_truncate = false, autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000)`,
	`ALTER TABLE {schema}.gencache_outbox REPLICA IDENTITY FULL`,
	`CREATE INDEX IF NOT EXISTS gencache_outbox_xid ON {schema}.gencache_outbox (xid)`,
	`CREATE TABLE IF NOT EXISTS {schema}.gencache_log (
	id bigint PRIMARY KEY,
	epoch bigint NOT NULL,
	seq bigint NOT NULL,
	nonce bigint NOT NULL DEFAULT pg_current_xact_id()::text::bigint,
	size integer NOT NULL,
	scopes bytea NOT NULL,
	snapshot pg_snapshot NOT NULL,
	UNIQUE (epoch, seq)
) WITH (vacuum_truncate = false)`,
	`CREATE UNLOGGED TABLE IF NOT EXISTS {schema}.gencache_state (
	id integer PRIMARY KEY,
	server text NOT NULL,
	backlog bigint,
	fingerprint text NOT NULL
)`,
	`CREATE SEQUENCE IF NOT EXISTS {schema}.gencache_checks`,
	`CREATE TABLE IF NOT EXISTS {schema}.gencache_version (version integer PRIMARY KEY)`,
}

// createAdvance numbers the rows of the outbox whose transactions the last batch's snapshot did not see. If ended is
// not null, it begins the epoch next_epoch instead. It is one statement for the client, so that a process that
// freezes cannot keep the lock.
//
// The nonce is the transaction that wrote the row. A row whose xmin differs was reloaded from a dump, and its snapshot
// means nothing here.
const createAdvance = `CREATE OR REPLACE FUNCTION {schema}.gencache_advance(extra bytea, extra_count integer, ended bigint, next_epoch bigint,
	OUT head_id bigint, OUT head_epoch bigint, OUT head_seq bigint, OUT head_nonce bigint, OUT lost boolean)
LANGUAGE plpgsql SET search_path = pg_catalog, {schema}, pg_temp
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS {body}`

const advanceBody = `
DECLARE
	started pg_snapshot := pg_current_snapshot();
	here text := concat_ws('/', extract(epoch FROM pg_postmaster_start_time()),
		(SELECT oid FROM pg_database WHERE datname = current_database()), pg_relation_filenode('gencache_outbox'));
	locked boolean;
	pending boolean;
	previous pg_snapshot;
	taken pg_snapshot;
	taken_rows integer;
	touches integer;
	encoded bytea;
BEGIN
	FOREACH locked IN ARRAY ARRAY[false, true] LOOP
		IF locked THEN
			IF current_setting('transaction_isolation') <> 'read committed' THEN
				RAISE 'gencache_advance needs READ COMMITTED';
			END IF;
			PERFORM set_config('synchronous_commit', 'local', true), pg_advisory_xact_lock({lock}, 'gencache_log'::regclass::oid::integer);
		END IF;
		SELECT l.id, l.epoch, l.seq, l.nonce, l.snapshot,
			l.xmin::text::bigint <> l.nonce % 4294967296 OR NOT EXISTS (SELECT FROM gencache_state WHERE id = 1 AND server = here),
			EXISTS (SELECT FROM gencache_outbox WHERE xid >= pg_snapshot_xmax(l.snapshot))
				OR EXISTS (SELECT FROM gencache_outbox WHERE xid = ANY (ARRAY(SELECT pg_snapshot_xip(l.snapshot))))
		INTO head_id, head_epoch, head_seq, head_nonce, previous, lost, pending
		FROM gencache_log l ORDER BY l.id DESC LIMIT 1;
		IF NOT FOUND THEN
			head_id := 0; head_epoch := 0; head_seq := 0; head_nonce := 0; lost := true;
		END IF;
		IF ended IS NOT NULL THEN
			IF head_epoch <> ended THEN RETURN; END IF;
		ELSIF lost OR extra_count = 0 AND (NOT pending OR pg_snapshot_xmax(previous) > pg_snapshot_xmax(started)) THEN
			RETURN;
		END IF;
	END LOOP;

	IF ended IS NOT NULL THEN
		INSERT INTO gencache_state VALUES (1, here, head_id + 1, '{}') ON CONFLICT (id) DO UPDATE SET server = here, backlog = head_id + 1;
		head_epoch := next_epoch; head_seq := 0; lost := false;
		taken := pg_current_snapshot(); touches := 0; encoded := '';
	ELSE
		WITH moved AS (
			DELETE FROM gencache_outbox WHERE ctid = ANY (ARRAY(
				SELECT ctid FROM gencache_outbox WHERE xid >= pg_snapshot_xmax(previous)
				UNION ALL
				SELECT ctid FROM gencache_outbox WHERE xid = ANY (ARRAY(SELECT pg_snapshot_xip(previous)))
				LIMIT {maxRows} + 1))
			RETURNING scopes
		)
		SELECT pg_current_snapshot(), (SELECT count(*) FROM moved), count(*), coalesce(string_agg(int4send(length(scope)) || scope, ''), '')
		INTO taken, taken_rows, touches, encoded
		FROM (SELECT DISTINCT unnest(scopes) AS scope FROM moved) s;
		IF taken_rows > {maxRows} OR length(encoded) > {maxBytes} THEN
			touches := 1; encoded := decode('{reset}', 'hex');
			UPDATE gencache_state SET backlog = head_id + 1 WHERE id = 1;
		END IF;
		IF touches + extra_count = 0 THEN RETURN; END IF;
	END IF;
	head_id := head_id + 1; head_seq := head_seq + touches + extra_count; encoded := encoded || extra;
	INSERT INTO gencache_log (id, epoch, seq, size, scopes, snapshot)
	VALUES (head_id, head_epoch, head_seq, length(encoded), encoded, taken) RETURNING nonce INTO head_nonce;
END
`

// lockKey is the first key of this package's advisory locks: "genc" in ASCII.
const lockKey = "1734700643"

// CreateLog implements [install.Dialect].
func (Dialect) CreateLog(c *catalog.Catalog) (statements []string) {
	schema := sqlrun.Quote(`"`, c.Home)
	for _, statement := range tables {
		statements = append(statements, sqlrun.Fill(statement, "schema", schema))
	}
	body := sqlrun.Fill(advanceBody, "lock", lockKey, "maxRows", strconv.Itoa(journal.MaxBatchRows), "maxBytes", strconv.Itoa(journal.MaxBatchBytes),
		"reset", hex.EncodeToString(journal.EncodeScopes([]gencache.Scope{touch.Reset})))
	return append(statements,
		sqlrun.Fill(createAdvance, "schema", schema, "body", dollarQuote(body)),
		sqlrun.Fill(`INSERT INTO {schema}.gencache_version VALUES ({version}) ON CONFLICT DO NOTHING`, "schema", schema, "version", strconv.Itoa(catalog.FormatVersion)))
}

// DropLog implements [install.Dialect].
func (Dialect) DropLog(c *catalog.Catalog) []string {
	schema := sqlrun.Quote(`"`, c.Home)
	return []string{
		sqlrun.Fill(`DROP FUNCTION IF EXISTS {schema}.gencache_advance`, "schema", schema),
		sqlrun.Fill(`DROP SEQUENCE IF EXISTS {schema}.gencache_checks`, "schema", schema),
		sqlrun.Fill(`DROP TABLE IF EXISTS {schema}.gencache_log, {schema}.gencache_state, {schema}.gencache_outbox, {schema}.gencache_version`, "schema", schema),
	}
}

// Enqueue implements [journal.Dialect].
func (Dialect) Enqueue(schema string, scopes []gencache.Scope) (string, []any) {
	// The scopes go as one text, because drivers share no way to send an array.
	var list strings.Builder
	for _, scope := range scopes {
		list.WriteString(`,"\\x` + hex.EncodeToString([]byte(scope)) + `"`)
	}
	return `INSERT INTO ` + sqlrun.Qualify(`"`, schema, "gencache_outbox") + ` (scopes) VALUES ($1::text::bytea[])`,
		[]any{"{" + list.String()[1:] + "}"}
}

// HeadQuery implements [journal.Dialect].
func (Dialect) HeadQuery(schema string) string {
	return `SELECT epoch || ' ' || seq FROM ` + sqlrun.Qualify(`"`, schema, "gencache_log") + ` ORDER BY id DESC LIMIT 1`
}

type storage struct {
	journal.Batches
	quiet  atomic.Pointer[quietHead]
	strict atomic.Bool // the pool's default isolation is above READ COMMITTED
}

// A quietHead is the head of the log for as long as no transaction of the server ends.
type quietHead struct {
	activity string
	head     journal.Mark
}

// NewStorage implements [journal.Dialect].
func (Dialect) NewStorage(db *sql.DB, _ int) journal.Storage {
	return &storage{Batches: journal.Batches{DB: db, Bind: bind}}
}

func bind(query string, args ...int64) (string, []any) {
	bound := make([]any, len(args))
	for i, arg := range args {
		query = strings.Replace(query, "?", "$"+strconv.Itoa(i+1), 1)
		bound[i] = arg
	}
	return query, bound
}

func (j *storage) Advance(ctx context.Context, scopes []gencache.Scope) (journal.Mark, bool, error) {
	if len(scopes) > 0 {
		return j.call(ctx, scopes, sql.NullInt64{}, 0)
	}
	// Most polls end here. This query touches no table, and costs the server a fraction of the function.
	var activity string
	err := j.DB.QueryRowContext(ctx, `SELECT concat(pg_current_snapshot(), pg_postmaster_start_time())`).Scan(&activity)
	if err != nil {
		j.quiet.Store(nil)
		return journal.Mark{}, false, err
	}
	if quiet := j.quiet.Load(); quiet != nil && quiet.activity == activity {
		return quiet.head, false, nil
	}
	head, lost, err := j.call(ctx, nil, sql.NullInt64{}, 0)
	if err == nil && !lost {
		j.quiet.Store(&quietHead{activity, head})
	}
	return head, lost, err
}

func (j *storage) Restart(ctx context.Context, old, epoch uint64, scopes []gencache.Scope) error {
	_, _, err := j.call(ctx, scopes, sql.NullInt64{Int64: int64(old), Valid: true}, epoch)
	j.quiet.Store(nil)
	return err
}

func (j *storage) call(ctx context.Context, scopes []gencache.Scope, ended sql.NullInt64, epoch uint64) (head journal.Mark, lost bool, err error) {
	err = j.readCommitted(ctx, func(q sqlrun.Querier) error {
		return q.QueryRowContext(ctx, `SELECT * FROM gencache_advance(decode($1, 'hex'), $2, $3, $4)`,
			hex.EncodeToString(journal.EncodeScopes(scopes)), len(scopes), ended, int64(epoch),
		).Scan(&head.ID, &head.Epoch, &head.Seq, &head.Nonce, &lost)
	})
	return head, lost, err
}

// readCommitted runs a write at that level of isolation. It spends a transaction on that only if it has to.
func (j *storage) readCommitted(ctx context.Context, write func(sqlrun.Querier) error) error {
	if !j.strict.Load() {
		if err := write(j.DB); !sqlrun.Mentions(err, "needs READ COMMITTED", "could not serialize") {
			return err
		}
		j.strict.Store(true)
	}
	tx, err := j.DB.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it does nothing after Commit
	if err := write(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// The counter is a sequence, which leaves no dead rows behind. Like the log's other writes, a change of it does not
// wait for a synchronous replica.
const localCommit = `set_config('synchronous_commit', 'local', true) IS NOT NULL`

func (j *storage) CountChecks(ctx context.Context) (n int64, err error) {
	err = j.DB.QueryRowContext(ctx, `SELECT coalesce(pg_sequence_last_value('gencache_checks'), 0)`).Scan(&n)
	return n, err
}

func (j *storage) AddCheck(ctx context.Context) error {
	_, err := j.DB.ExecContext(ctx, `SELECT nextval('gencache_checks') WHERE `+localCommit)
	return err
}

func (j *storage) StoredFingerprint(ctx context.Context) (text string, epoch uint64, err error) {
	err = j.DB.QueryRowContext(ctx, `SELECT coalesce((SELECT fingerprint FROM gencache_state), ''),
		coalesce((SELECT epoch FROM gencache_log ORDER BY id DESC LIMIT 1), 0)`).Scan(&text, &epoch)
	if text == "" {
		j.quiet.Store(nil) // a crash empties the table without ending any transaction
	}
	return text, epoch, err
}

func (j *storage) StoreFingerprint(ctx context.Context, old, text string) (bool, error) {
	n, err := j.change(ctx, `UPDATE gencache_state SET fingerprint = $1 WHERE fingerprint = $2 AND `+localCommit, text, old)
	return n > 0, err
}

func (j *storage) Trim(ctx context.Context, head gencache.Position, retain int) (more bool, err error) {
	err = j.readCommitted(ctx, func(q sqlrun.Querier) (err error) {
		more, err = j.TrimLog(ctx, q, head, retain, localCommit)
		return err
	})
	return more, err
}

// Sweep deletes the rows that a batch has passed over, because it began an epoch or they were too many to number. Such
// a batch leaves its id in the column backlog. Looking for them at other times would be slow behind an old snapshot,
// which keeps the outbox's deleted rows in its index.
func (j *storage) Sweep(ctx context.Context) error {
	var backlog sql.NullInt64
	if err := j.DB.QueryRowContext(ctx, `SELECT max(backlog) FROM gencache_state`).Scan(&backlog); err != nil || !backlog.Valid {
		return err
	}
	swept, err := j.change(ctx, `WITH head AS (SELECT snapshot FROM gencache_log ORDER BY id DESC LIMIT 1)
		DELETE FROM gencache_outbox WHERE ctid = ANY (ARRAY(
			SELECT ctid FROM gencache_outbox WHERE pg_visible_in_snapshot(xid, (SELECT snapshot FROM head)) LIMIT $1
		)) AND `+localCommit, maxSweepRows)
	if err == nil && swept < maxSweepRows {
		_, err = j.change(ctx, `UPDATE gencache_state SET backlog = NULL WHERE backlog = $1 AND `+localCommit, backlog)
	}
	return err
}

const maxSweepRows = 25_000

func (j *storage) change(ctx context.Context, statement string, args ...any) (rows int64, err error) {
	err = j.readCommitted(ctx, func(q sqlrun.Querier) (err error) {
		rows, err = sqlrun.Affected(q.ExecContext(ctx, statement, args...))
		return err
	})
	return rows, err
}
