package sqllog_test

import (
	"context"
	"database/sql"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/integration/databases"
	"github.com/gencache/gencache/sqllog"
)

// forEngine returns the list for the database's dialect.
func forEngine[T any](d *databases.Database, onPostgres, onMySQL, onSQLite T) T {
	return map[sqllog.Dialect]T{sqllog.Postgres: onPostgres, sqllog.MySQL: onMySQL, sqllog.SQLite: onSQLite}[dialectOf(d)]
}

func TestAQueryDependsOnEveryTableThatItReads(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		createReader(t, d)
		d.Exec(t, `CREATE VIEW titled AS SELECT u.name, e.title FROM users u JOIN entries e ON e.user_id = u.id`,
			`CREATE VIEW counted AS SELECT count(*) AS n FROM titled`)
		p := start(t, d, watch(users, entries))
		// Each of these counts the entries.
		queries := append([]string{
			"-- name: CountEntries :one\nSELECT count(*) FROM entries;",
			`/* from notes */ select COUNT(*) from entries where title <> 'from notes, now()'`,
			`SELECT count(*) FROM users, entries WHERE users.id = entries.user_id`,
			`SELECT count(*) FROM users a JOIN users b ON a.id = b.id, entries e WHERE e.user_id = a.id`,
			`SELECT count(*) FROM (users u JOIN entries e ON (e.user_id = u.id))`,
			`SELECT (SELECT count(*) AS notes FROM entries) FROM users WHERE id = 1`,
			`WITH e (id) AS (SELECT id FROM entries), f AS (SELECT * FROM e) SELECT count(*) FROM f`,
			`SELECT count(*) FROM (SELECT id FROM users WHERE id < 0 UNION ALL SELECT id FROM entries) s`,
			`SELECT count(*) OVER w FROM entries WINDOW v AS (), w AS () LIMIT 1`,
			`SELECT coalesce(sum(CASE WHEN lower(title) IN ('') THEN 0 ELSE abs(1) END), 0) FROM entries`,
			`SELECT n FROM counted`,
		}, forEngine(d, []string{
			`SELECT count(*) FROM ONLY PUBLIC."entries" WHERE title IS DISTINCT FROM $x$ ' $x$`,
			`SELECT count(*) FROM users u, LATERAL (TABLE Entries) e WHERE e.user_id = u.id`,
			`SELECT count(*) FILTER (WHERE extract(year FROM to_timestamp(id)) > 0) FROM entries WHERE title::varchar(9) <> E'\''`,
		}, []string{
			"SELECT count(*) FROM `" + d.Name + "`.`entries` FORCE INDEX (PRIMARY) WHERE title <> 'it\\'s' # notes",
			`SELECT count(*) FROM users STRAIGHT_JOIN entries ON user_id = users.id`,
		}, []string{
			`SELECT count(*) FROM main.[ENTRIES] WHERE date(id) IS NOT NULL`,
			`SELECT count(*) FROM 'entries'`,
		})...)
		var reads []*read
		for _, query := range queries {
			reads = append(reads, p.query(query).is("3"))
		}
		p.write(`INSERT INTO notes VALUES (1)`)
		for _, r := range reads {
			r.hits()
		}
		p.write(`DELETE FROM entries WHERE id = 10`)
		for _, r := range reads {
			r.is("2")
		}
	})
}

func TestEveryWayToRunAQueryIsTracked(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		p := startReader(t, d)
		const query = `SELECT name FROM users WHERE id = 1`
		prepared, err := p.app.Prepare(d.Rebind(`SELECT name FROM users WHERE id = ?`))
		require.NoError(t, err)
		defer prepared.Close()
		conn, err := p.app.Conn(t.Context())
		require.NoError(t, err)
		defer conn.Close()
		reads := []*read{
			p.query(`SELECT name FROM users WHERE id = ?`, 1),
			p.loader("prepared earlier", func(ctx context.Context) (string, error) { return scanAll(prepared.QueryContext(ctx, 1)) }),
			p.loader("on one connection", func(ctx context.Context) (string, error) { return p.rowsOf(ctx, conn, query) }),
			p.nested(p.query(query)),
		}
		for _, name := range []string{"ann", "amy"} {
			p.write(`UPDATE users SET name = '` + name + `'`)
			for _, r := range reads {
				r.is(name)
			}
		}
	})
}

// nested returns a read whose loader fetches another.
func (p *process) nested(inner *read) *read {
	return p.loader("around "+inner.name, func(ctx context.Context) (string, error) { return p.cache.Fetch(ctx, inner.key, inner.load) })
}

func TestAValueIsNotStoredWhenItsTablesAreNotEnough(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		createReader(t, d)
		d.Exec(t, `CREATE VIEW noted AS SELECT id FROM notes`, `CREATE VIEW dated AS SELECT CURRENT_TIMESTAMP AS t FROM users`)
		d.Exec(t, forEngine(d, []string{
			`CREATE FUNCTION total() RETURNS bigint STABLE LANGUAGE sql AS 'SELECT count(*) FROM notes'`,
			`CREATE FUNCTION mislabelled() RETURNS bigint IMMUTABLE LANGUAGE sql AS 'SELECT count(*) FROM notes'`,
			`CREATE FUNCTION score(users) RETURNS bigint STABLE LANGUAGE sql AS 'SELECT total()'`,
			`CREATE FUNCTION twice(n integer) RETURNS integer IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN 2 * n; END'`,
			`CREATE MATERIALIZED VIEW frozen AS SELECT id FROM users`,
			`ALTER TABLE entries ENABLE ROW LEVEL SECURITY`,
		}, []string{`CREATE FUNCTION total() RETURNS bigint DETERMINISTIC RETURN (SELECT count(*) FROM notes)`}, nil)...)
		p := start(t, d, watch(users, entries))

		causes := forEngine(d, map[string]string{
			`SELECT total()`:                       `"total"`,
			`SELECT mislabelled()`:                 `"mislabelled"`,
			`SELECT u.score FROM users u`:          `"score"`,
			`SELECT id FROM frozen`:                `"frozen"`,
			`SELECT id FROM entries`:               `row policy`,
			`SELECT now()`:                         `"now"`,
			`SELECT 'today'::date`:                 `"today"`,
			`SELECT age(timestamp '2001-01-01')`:   `"age"`,
			`SELECT current_user`:                  `"current_user"`,
			`SELECT current_setting('TimeZone')`:   `"current_setting"`,
			`SELECT relname FROM pg_class LIMIT 1`: `"pg_class"`,

			`WITH d AS (DELETE FROM users WHERE id < 0 RETURNING id) SELECT id FROM d`: "not a plain query",
		}, map[string]string{
			`SELECT total()`:                 `"total"`,
			`SELECT NOW()`:                   `"NOW"`,
			`SELECT unix_timestamp()`:        `"unix_timestamp"`,
			`SELECT @tenant`:                 `"@tenant"`,
			`SELECT 1 /*!50000 FROM notes*/`: `comment`,
		}, map[string]string{
			`SELECT random()`:                `"random"`,
			`SELECT date('now')`:             `"now"`,
			`SELECT unixepoch()`:             `"unixepoch"`,
			`SELECT 1 IN notes`:              `"notes"`,
			`SELECT name FROM sqlite_schema`: `"sqlite_schema"`,
		})
		causes[`SELECT u.id FROM users u JOIN notes n ON n.id = u.id`] = `"notes", which is not in Options.Tables`
		causes[`SELECT id FROM noted`] = `view "noted"`
		causes[`SELECT t FROM dated`] = `view "dated"`
		causes[`SELECT CURRENT_DATE`] = `Options.Allow`
		causes[`UPDATE users SET seen = 1 WHERE id < 0`] = "not a plain query"
		for query, cause := range causes {
			p.query(query).isUntracked(cause)
		}
		p.nested(p.query(`SELECT id FROM notes`)).isUntracked("notes")

		if d.IsPostgres() {
			p.query(`SELECT twice(id) FROM users WHERE id = 2`).is("4")
		}
		o := watch(users, entries)
		o.Allow = []string{"Total()", "public.entries", "current_date"}
		query := `SELECT count(*) ` + forEngine(d, `+ total()`, `+ total()`, ``) + ` FROM entries WHERE CURRENT_DATE IS NOT NULL`
		if d.Engine != sqlite {
			start(t, d, o).query(query).isUntracked(`"notes", which is not in Options.Tables`)
		}
		o.Tables = append(o.Tables, sqllog.Table{Name: "notes"})
		vouching := start(t, d, o)
		count := vouching.query(query).is("3")
		vouching.write(`DELETE FROM entries WHERE id = 10`)
		count.is("2")
		vouching.write(`INSERT INTO notes VALUES (1)`)
		count.is(forEngine(d, "3", "3", "2"))
	})
}

func TestAQueryThatReadsTheClockInAnyFormIsNotStored(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		d.Exec(t, `CREATE TABLE shops (id integer PRIMARY KEY, opens time, founded date)`, `INSERT INTO shops VALUES (1, '09:00', '2001-02-03')`)
		var queries []string
		switch d.Engine {
		case pg:
			d.Exec(t, `CREATE FUNCTION years(d date, until date DEFAULT current_date) RETURNS integer IMMUTABLE RETURN (until - d) / 365`)
			queries = []string{
				`SELECT founded < 'NOW()' FROM shops`, `SELECT founded <@ '[now,)'::daterange FROM shops`, `SELECT 'today UTC'::timestamptz`,
				`SELECT 'tomorrow 9:00 am'::timestamp`, `SELECT '{2001-01-01,yesterday}'::date[]`, `SELECT years(founded) FROM shops`,
				`SELECT opens::timetz FROM shops`,
			}
		case mariaDB:
			d.Exec(t, `ALTER TABLE shops ADD is_old bool AS (founded < NOW()) VIRTUAL, ADD is_new bool AS (NOT is_old) VIRTUAL,
				ADD next_id integer AS (id + 1) VIRTUAL, ADD seen datetime DEFAULT NOW()`)
			queries = []string{`SELECT is_old FROM shops`, `SELECT count(*) FROM shops WHERE is_new`, `SELECT DEFAULT(seen) FROM shops`}
			fallthrough
		case mySQL:
			d.Exec(t, `CREATE VIEW hours AS SELECT opens AS o FROM shops`)
			queries = append(queries, `SELECT UNIX_TIMESTAMP(opens) FROM shops`, `SELECT CAST(opens AS DATETIME) FROM shops`,
				`SELECT opens > founded FROM shops`, `SELECT opens FROM shops UNION SELECT founded FROM shops`, `SELECT DATE(o) FROM hours`,
				`SELECT YEAR(TIME '09:00')`, `SELECT DATE(MAKETIME(9, 0, 0))`, `SELECT opens AS o FROM shops GROUP BY opens, founded HAVING o > founded`)
		default:
			queries = []string{`SELECT date("now")`, `SELECT unixepoch('subsec')`, `SELECT strftime('%Y')`}
		}
		p := start(t, d, watch(sqllog.Table{Name: "shops"}))
		for _, query := range queries {
			p.query(query).isUntracked("clock")
		}
		if !d.IsMySQL() {
			day := forEngine(d, `SELECT ?::text::date::text`, ``, `SELECT date(?)`)
			p.query(day, "Now").isUntracked("present time")
			p.query(day, "2001-02-03").is("2001-02-03")
		}
		if d.IsPostgres() {
			p.query(`SELECT ?::text[]::date[]::text`, []string{"today"}).isUntracked("present time")
		}
		if d.IsMySQL() {
			p.query(`SELECT SEC_TO_TIME(id) AS t FROM shops WHERE founded < '2002-01-01'`).is("00:00:01")
		}
		if d.Engine == mariaDB {
			p.query(`SELECT next_id FROM shops`).is("2")
		}
		p.query(`SELECT opens FROM shops WHERE opens < '10:00' ORDER BY founded`).is(forEngine(d, "09:00:00", "09:00:00", "09:00"))
	})
}

func TestAQueryThatLocksOrDrawsFromASequenceIsNeverStored(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		createReader(t, d)
		o := watch(users)
		o.Allow = []string{"nextval", "get_lock", "pg_try_advisory_xact_lock"}
		p := start(t, d, o)
		causes := forEngine(d, map[string]string{
			`SELECT id FROM users FOR KEY SHARE`:  "locks",
			`SELECT pg_try_advisory_xact_lock(1)`: "lock",
			`SELECT xmin FROM users`:              "system column",
		}, map[string]string{
			`SELECT id FROM users LOCK IN SHARE MODE`:  "locks",
			`SELECT GET_LOCK(DATABASE(), 0)`:           "lock",
			`SELECT SQL_CALC_FOUND_ROWS id FROM users`: "not a plain query",
		}, nil)
		causes[`SELECT id FROM users FOR UPDATE`] = "locks"
		for query, cause := range causes {
			p.query(query).isUntracked(cause)
		}
		if d.Engine == mariaDB {
			d.Exec(t, `CREATE SEQUENCE s`)
			p.query(`SELECT NEXT VALUE FOR s`).isUntracked("nextval")
			oracle := p.open(d.DSN + "&sql_mode=ORACLE")
			p.loader("Oracle's form", func(ctx context.Context) (string, error) { return p.rowsOf(ctx, oracle, `SELECT s.nextval`) }).isUntracked("nextval")
		}
	}, pg, mariaDB, mySQL)
}

func TestTheFunctionsOfCastsAndOperatorsCount(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		createReader(t, d)
		d.Exec(t, `CREATE TYPE label AS (text text)`, `CREATE SCHEMA elsewhere`,
			`CREATE FUNCTION elsewhere.label_of(n integer) RETURNS label STABLE LANGUAGE sql AS 'SELECT name::text FROM users WHERE id = n'`,
			`CREATE CAST (integer AS label) WITH FUNCTION elsewhere.label_of(integer)`,
			`CREATE FUNCTION owns(u integer, e integer) RETURNS boolean STABLE RETURN EXISTS (SELECT FROM entries WHERE id = e AND user_id = u)`,
			`CREATE OPERATOR ==> (LEFTARG = integer, RIGHTARG = integer, FUNCTION = owns)`,
			`CREATE FUNCTION is_near(text, text) RETURNS boolean STABLE RETURN current_setting('work_mem') <> ''`,
			`CREATE OPERATOR % (LEFTARG = text, RIGHTARG = text, FUNCTION = is_near)`)
		o := watch(users, entries)
		p := start(t, d, o)
		p.query(`SELECT (1::label).text`).isUntracked("label_of")
		p.query(`SELECT 1==>10`).isUntracked("owns")
		p.query(`SELECT name % 'x' FROM users`).isUntracked("is_near")
		p.query(`SELECT 'users'::regclass::oid`).isUntracked("regclass")
		p.query(`SELECT id::text FROM users WHERE name LIKE 'a%'`).is("1")

		o.Allow = []string{"label_of", "owns"}
		p = start(t, d, o)
		label := p.query(`SELECT (CAST(1 AS label)).text`).is("ann")
		owns := p.query(`SELECT 1 ==> 10`).is("true")
		p.write(`UPDATE users SET name = 'amy'`, `DELETE FROM entries`)
		label.is("amy")
		owns.is("false")
	}, pg)
}

func TestTheTablesThatAnAllowedRowPolicyReadsAreFollowed(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		createReader(t, d)
		d.Exec(t, `CREATE SCHEMA private`,
			`CREATE FUNCTION private.is_shown(n integer) RETURNS boolean STABLE SET search_path = public LANGUAGE plpgsql
				AS 'BEGIN RETURN NOT EXISTS (SELECT FROM notes WHERE id = n); END'`,
			`CREATE POLICY own ON entries USING (user_id IN (SELECT id FROM users WHERE name <> current_user) AND private.is_shown(id))`)
		o := watch(users, entries, sqllog.Table{Name: "notes"})
		o.Allow = []string{"entries"}
		d.Exec(t, `ALTER TABLE entries ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY`)
		p := start(t, d, o)
		count := p.query(`SELECT count(*) FROM entries`).is("3")
		p.write(`DELETE FROM users WHERE id = 2`)
		count.is("2")
		p.write(`INSERT INTO notes VALUES (10)`)
		count.is("1")
	}, pg)
}

func TestQueriesThatOnlyLookUnsafeAreStored(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		p := startReader(t, d)
		for _, query := range forEngine(d, []string{
			`SELECT id FROM (SELECT id AS from, name AS to, seen AS update, id FROM users) s ORDER BY 1`,
			`SELECT trim(both (name) from name), 1 AS user FROM users WHERE false`,
			`SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY id) FROM users`,
			`WITH notes AS (SELECT id FROM users) SELECT count(*) FROM notes`,
			`SELECT count(*) FROM users, jsonb_to_recordset('[{"a":1}]') AS r (a numeric(3, 1))`,
			`SELECT count(*) FROM users u JOIN (VALUES (1)) v (id) USING (id) LEFT JOIN LATERAL (SELECT 1) l ON (true)`,
		}, []string{
			`SELECT ST_AsWKT(ST_Centroid(ST_PolyFromText('POLYGON((0 0,2 0,2 2,0 2,0 0))')))`,
			`SELECT i FROM users, JSON_TABLE('[1]', '$[*]' COLUMNS (i int(11) PATH '$', t varchar(9) PATH '$')) j`,
			`SELECT TRIM(LEADING (name) FROM name) FROM users`,
			`SELECT CONVERT(id, DECIMAL(3, 1)) FROM users WHERE name NOT IN ('now') ORDER BY (id)`,
		}, []string{
			`SELECT count(*) FROM users, json_each('[1, 2]')`,
			`SELECT rowid FROM users ORDER BY 1`,
		}) {
			p.agrees(p.query(query), query)
		}
	})
}

func TestAQueryInATransactionIsNotStored(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		p := startReader(t, d)
		const query = `SELECT name FROM users WHERE id = 1`
		conn, err := p.app.Conn(t.Context())
		require.NoError(t, err)
		defer conn.Close()
		on := func(db querier) *read {
			return p.loader(query, func(ctx context.Context) (string, error) { return p.rowsOf(ctx, db, query) })
		}

		tx, err := conn.BeginTx(t.Context(), nil)
		require.NoError(t, err)
		on(tx).isUntracked("transaction")
		require.NoError(t, tx.Rollback())
		on(conn).is("ann")

		for _, c := range append([][3]string{
			{"/* by hand */ begin;", "transaction", "ROLLBACK"},
		}, forEngine(d, nil, [][3]string{
			{"SET autocommit = 0", "autocommit", "SET autocommit = 1"},
			{"SET SESSION TRANSACTION ISOLATION LEVEL READ UNCOMMITTED", "UNCOMMITTED", "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED"},
		}, [][3]string{
			{"SAVEPOINT s", "transaction", "RELEASE s"},
		})...) {
			_, err = conn.ExecContext(t.Context(), c[0])
			require.NoError(t, err)
			on(conn).isUntracked(c[1])
			_, err = conn.ExecContext(t.Context(), c[2])
			require.NoError(t, err)
			on(conn).is("ann")
		}

		p.loader("a transaction whose query has no context", func(ctx context.Context) (string, error) {
			tx, err := p.app.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
			if err != nil {
				return "", err
			}
			defer tx.Rollback() //nolint:errcheck // it has only read
			return scanAll(tx.Query(query))
		}).isUntracked("transaction")

		if d.Engine != bouncer {
			_, err = conn.ExecContext(t.Context(), `CREATE TEMPORARY TABLE users (id integer, name varchar(50))`)
			require.NoError(t, err)
			on(conn).isUntracked("temporary table")
		}
	}, databases.All...)
}

func TestANameMeansTheTableInItsConnectionsSchema(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		createReader(t, d)
		d.Exec(t, `CREATE SCHEMA one`, `CREATE TABLE one.users AS SELECT 1 AS id, 'uno' AS name`,
			`CREATE SCHEMA two`, `CREATE TABLE two.users AS SELECT 1 AS id, 'due' AS name`)
		p := start(t, d, watch(users, sqllog.Table{Name: "one.users", By: []string{"id"}}))
		in := func(schema string) *read {
			db := p.open(d.DSN + "&search_path=" + schema)
			return p.loader(schema, func(ctx context.Context) (string, error) {
				return p.rowsOf(ctx, db, `SELECT name FROM users WHERE id = 1`)
			})
		}
		one := in("one").is("uno")
		p.write(`UPDATE one.users SET name = 'eins'`)
		one.is("eins")
		in("two").isUntracked(`schema "two"`)
	}, pg)
}

type lines chan string

func (l lines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

func TestOneWarningSaysWhyValuesAreNotStored(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		createReader(t, d)
		log, logged := newLog(t, d, watch(users)), make(lines, 100)
		require.NoError(t, log.Install(t.Context()))
		p := followWith(t, d, log, gencache.Config{Logger: slog.New(slog.NewTextHandler(logged, nil))})
		for id := range 3 {
			p.query(`SELECT id FROM notes WHERE id = ? AND 'secret' <> ''`, id).isUntracked("notes")
		}
		var warnings []string
		for len(logged) > 0 {
			if line := <-logged; strings.Contains(line, "notes") {
				warnings = append(warnings, line)
			}
		}
		require.Len(t, warnings, 1)
		require.Contains(t, warnings[0], "Options.Tables")
		require.NotContains(t, warnings[0], "secret")
	}, sqlite)
}

func TestAFailingLogFailsNoRead(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		createReader(t, d)
		db := d.Open(t)
		log, err := sqllog.New(db, dialectOf(d), watch(users))
		require.NoError(t, err)
		p := follow(t, d, log)
		name := p.query(`SELECT name FROM users WHERE id = 1`)
		require.ErrorContains(t, p.store.Sync(t.Context()), "call Install")
		name.isUntracked("installed")

		p.settle()
		name.is("ann")
		require.NoError(t, db.Close())
		require.Error(t, p.store.Sync(t.Context()))
		require.Equal(t, "bob", p.query(`SELECT name FROM users WHERE id = 2`).fetch().value)
	})
}

func TestAStoreThatFollowsAnotherLogStoresNothing(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		p := startReader(t, d)
		store, err := gencache.NewStore(gencache.Config{Logger: slog.New(slog.DiscardHandler)})
		require.NoError(t, err)
		defer store.Close()
		p.cache, err = gencache.New(store, "queries", gencache.Options[string]{})
		require.NoError(t, err)
		p.query(`SELECT name FROM users`).isUntracked("Config.Log")
	}, sqlite)
}
