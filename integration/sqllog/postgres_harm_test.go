package sqllog_test

import (
	"database/sql"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/integration/databases"
	"github.com/gencache/gencache/internal/sql/logparts"
	"github.com/gencache/gencache/sqllog"
)

func TestPostgresWritesGoOnWhenTheLogIsGone(t *testing.T) {
	t.Parallel()
	for _, drop := range []string{`DROP SCHEMA gencache_public CASCADE`, `DROP TABLE gencache_public.gencache_changes`} {
		t.Run(drop, func(t *testing.T) {
			p := startReader(t, newPostgres(t))
			ann := p.titlesOf(1).is("a b")

			// One write is waiting for the outbox at the moment when it goes.
			dropping := begin(t, p.d.DB, drop)
			written := make(chan error, 1)
			go func() {
				_, err := p.d.DB.Exec(`DELETE FROM entries WHERE id = 10`)
				written <- err
			}()
			require.Eventually(t, func() bool {
				return postgresValue(t, p.d.DB, `SELECT count(*) FROM pg_stat_activity
					WHERE datname = current_database() AND wait_event_type = 'Lock' AND query LIKE 'DELETE FROM entries%'`) == "1"
			}, patience, 10*time.Millisecond)
			require.NoError(t, dropping.Commit())
			require.NoError(t, <-written)
			require.Equal(t, "b", ann.fetch().value)

			p.d.Exec(t, `INSERT INTO entries SELECT n, 2, 'x' FROM generate_series(100, 1200) n`, `TRUNCATE users`, `UPDATE entries SET title = 'c'`)
			require.Equal(t, "c", ann.fetch().value)
			p.settle()
			ann.is("c")
		})
	}
}

func TestPostgresLogIsOutOfTheApplicationsSchema(t *testing.T) {
	d := newPostgres(t)
	createReader(t, d)
	log := installOnPostgres(t, d.DB, watch(users))
	require.Equal(t, "entries notes users", postgresValue(t, d.DB,
		`SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind <> 'i' ORDER BY 1`))
	require.NoError(t, log.Uninstall(t.Context()))
	require.Empty(t, postgresValue(t, d.DB, `SELECT to_regnamespace('gencache_public')::text`))
}

func TestPostgresLogStaysInTheHomeIfTheRoleMayNotCreateASchema(t *testing.T) {
	d := newPostgres(t)
	postgresExec(t, d.Admin(t), `REVOKE CREATE ON DATABASE `+d.Name+` FROM `+d.Name)
	p := startReader(t, d)
	ann := p.titlesOf(1).is("a b")

	// It does not move when it could, because running processes would lose it.
	postgresExec(t, d.Admin(t), `GRANT CREATE ON DATABASE `+d.Name+` TO `+d.Name)
	p.settle()
	ann.hits()
	require.Equal(t, "public", postgresValue(t, d.DB, `SELECT schemaname FROM pg_tables WHERE tablename = 'gencache_log'`))

	// A test's set-up empties every table that it finds.
	d.Exec(t, `TRUNCATE users, entries, gencache_changes, gencache_log, gencache_state, gencache_version`)
	ann.is("")
	require.NoError(t, p.log.Check(t.Context()))

	d.Exec(t, `DROP TABLE gencache_changes, gencache_log, gencache_state, gencache_version`, `INSERT INTO entries VALUES (1, 1, 'x')`)
	require.Equal(t, "x", ann.fetch().value)
	require.NoError(t, p.log.Uninstall(t.Context()))
	require.Empty(t, installed(t, d))
}

func TestPostgresLogGetsTheDefaultPrivilegesOfTheHome(t *testing.T) {
	d := newPostgres(t)
	role, dsn := d.NewUser(t)
	d.Exec(t, `ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT SELECT, INSERT, UPDATE, DELETE ON TABLES TO `+role,
		`ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON ROUTINES FROM PUBLIC`)
	createReader(t, d)
	installOnPostgres(t, d.DB, watch(entries))

	p := follow(t, d, installOnPostgres(t, openPlain(t, d, dsn), watch(entries)))
	ann := p.titlesOf(1).is("a b")
	p.write(`DELETE FROM entries WHERE id = 10`)
	ann.is("b")
	require.NoError(t, p.store.Touch(t.Context(), "anything"))
	databases.Run(t, "pg_dump", "--dbname="+dsn)
}

func TestPostgresProcessThatFreezesWhileNumberingStopsNoOther(t *testing.T) {
	t.Parallel()
	for _, isolation := range []string{"read committed", "repeatable read", "serializable"} {
		t.Run(isolation, func(t *testing.T) {
			d := newPostgres(t)
			d.Exec(t, `ALTER DATABASE `+d.Name+` SET default_transaction_isolation = '`+isolation+`'`)
			p := startReader(t, d)
			ann := p.titlesOf(1).is("a b")
			freezer := newPostgresFreezer(t, d)
			victim := installOnPostgres(t, freezer.db, watch(users, entries))
			freezer.during(t, "gencache_advance", func() { _, _ = victim.Append(t.Context(), []gencache.Scope{"last words"}) })

			p.write(`DELETE FROM entries WHERE id = 10`)
			require.NoError(t, p.store.Touch(t.Context(), "anything"))
			ann.is("b")
		})
	}
}

func TestPostgresProcessThatFreezesInInstallStopsNoWriter(t *testing.T) {
	d := newPostgres(t)
	createReader(t, d)
	freezer := newPostgresFreezer(t, d)
	victim, err := sqllog.New(freezer.db, sqllog.Postgres, watch(users))
	require.NoError(t, err)
	freezer.during(t, `_rows AFTER INSERT`, func() { _ = victim.Install(t.Context()) })
	require.Eventually(t, func() bool {
		return postgresValue(t, d.DB, `SELECT count(*) FROM pg_trigger WHERE tgrelid = 'users'::regclass`) == "2"
	}, patience, 10*time.Millisecond)
	d.Exec(t, `SET LOCAL lock_timeout = '5s'; UPDATE users SET name = 'amy'`)
	installOnPostgres(t, d.DB, watch(users, entries))
}

// Writers wait for as long as the table is locked, which must not depend on the distance to the server.
func TestPostgresInstallTakesNoRoundTripForAPartition(t *testing.T) {
	d := newPostgres(t)
	d.Exec(t, `CREATE TABLE few (n integer) PARTITION BY LIST (n)`, `CREATE TABLE many (n integer) PARTITION BY LIST (n)`,
		`DO $$ BEGIN FOR i IN 1..60 LOOP EXECUTE format('CREATE TABLE many%s PARTITION OF many FOR VALUES IN (%1$s)', i); END LOOP; END $$`)
	db, statements := d.OpenCounted(t)
	installOnPostgres(t, db, watchNamed())
	statements.Store(0)
	installOnPostgres(t, db, watchNamed("few"))
	few := statements.Swap(0)
	installOnPostgres(t, db, watchNamed("many"))
	require.Less(t, statements.Load(), few+60)
}

// A read in a serializable transaction leaves predicate locks, which can make a writer's commit fail.
func TestPostgresChecksTakeNoPredicateLocks(t *testing.T) {
	d := newPostgres(t)
	createReader(t, d)
	d.Exec(t, `ALTER DATABASE `+d.Name+` SET default_transaction_isolation = 'serializable'`)
	p := start(t, d, watch(users, entries))
	ann := p.titlesOf(1).is("a b")

	// The locks of a transaction are kept while one that overlaps it is open.
	writer, err := d.DB.BeginTx(t.Context(), &sql.TxOptions{Isolation: sql.LevelSerializable})
	require.NoError(t, err)
	defer writer.Rollback() //nolint:errcheck // it never commits
	_, err = writer.Exec(`UPDATE users SET seen = 1`)
	require.NoError(t, err)
	p.write(`DELETE FROM entries WHERE id = 10`)
	ann.is("b")
	require.Equal(t, "0", postgresValue(t, d.DB, `SELECT count(*) FROM pg_locks l JOIN pg_class c ON c.oid = l.relation
		WHERE l.mode = 'SIReadLock' AND c.relname LIKE 'gencache_changes%'
		AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database())`))
}

func TestPostgresCatalogIsReadBesideAMigration(t *testing.T) {
	d := newPostgres(t)
	createReader(t, d)
	d.Exec(t, `CREATE TABLE x (n integer)`, `CREATE TABLE y (n integer)`,
		`CREATE VIEW of_x AS TABLE x`, `CREATE VIEW of_y AS TABLE y`, `CREATE VIEW names AS SELECT name FROM users WHERE id = 1`,
		`CREATE POLICY known ON x USING (n IN (TABLE y))`, `ALTER TABLE x ENABLE ROW LEVEL SECURITY`)
	installOnPostgres(t, d.DB, watchNamed("users", "y"))

	migration := begin(t, d.DB, `ALTER TABLE y ADD c integer`)
	p := follow(t, d, newLog(t, d, watchNamed("users", "y")))
	p.query(`SELECT name FROM names`).is("ann")
	_, err := migration.Exec(`SET LOCAL lock_timeout = '5s'; ALTER TABLE x ADD c integer`)
	require.NoError(t, err)

	// Nothing in the database tells of a rollback, and the view's text is read all the same.
	require.NoError(t, migration.Rollback())
	count := p.query(`SELECT count(*) FROM of_y`)
	require.Eventually(t, func() bool { return !count.fetch().loaded }, patience, 50*time.Millisecond)
}

func TestPostgresUnwatchedTablesComeAndGoWithoutOutdatingAnything(t *testing.T) {
	p := startReader(t, newPostgres(t))
	ann := p.titlesOf(1).is("a b")
	role, _ := p.d.NewUser(t)
	for _, statement := range []string{
		`CREATE TABLE scratch (id serial PRIMARY KEY, user_id integer REFERENCES users, body text)`,
		`CREATE TABLE days (day integer) PARTITION BY LIST (day)`,
		`CREATE TABLE first_day PARTITION OF days FOR VALUES IN (1)`,
		`CREATE MATERIALIZED VIEW summary AS SELECT count(*) FROM entries`,
		`REFRESH MATERIALIZED VIEW summary`,
		`TRUNCATE days, scratch`,
		`VACUUM FULL first_day`,
		`ALTER TABLE scratch ADD c integer`,
		`ALTER TABLE scratch RENAME TO renamed`,
		`DROP TABLE renamed, days`,
		`CREATE INDEX ON entries (title)`,
	} {
		p.write(statement)
		require.False(t, ann.fetch().loaded, statement)
	}
	postgresExec(t, p.d.Admin(t), `ALTER ROLE `+role+` NOINHERIT`) // it has nothing to do with this database
	p.sync()
	ann.hits()
}

func TestPostgresTableThatHidesAWatchedOneIsNoticed(t *testing.T) {
	d := newPostgres(t)
	createReader(t, d)
	d.Exec(t, `CREATE SCHEMA ahead`)
	installOnPostgres(t, d.DB, watch(users))
	behind := *d
	behind.DSN += "&search_path=ahead,public"
	p := start(t, &behind, watchNamed("public.users"))
	count := p.query(`SELECT count(*) FROM users`).is("2")
	p.write(`CREATE TABLE ahead.users (id integer)`)
	count.isUntracked("not")
}

func TestPostgresAccessEndsWithItsPrivilege(t *testing.T) {
	d := newPostgres(t)
	p := startReader(t, d)
	outer, _ := d.NewUser(t)
	inner, _ := d.NewUser(t)
	reader, dsn := d.NewUser(t)
	admin, db := d.Admin(t), p.open(dsn)
	postgresExec(t, admin, `CREATE VIEW names AS SELECT name FROM users WHERE id = 1`, `REVOKE ALL ON SCHEMA public FROM PUBLIC`,
		`GRANT ALL ON SCHEMA public TO `+d.Name)
	const table, view = `SELECT name FROM public.users WHERE id = 1`, `SELECT name FROM public.names`
	usage := `GRANT USAGE ON SCHEMA public TO ` + reader + `;`
	for _, c := range []struct{ query, grant, revoke string }{
		{table, `GRANT SELECT ON users TO ` + reader, `REVOKE SELECT ON users FROM ` + reader},
		{table, `GRANT SELECT (id, name) ON users TO ` + reader, `REVOKE SELECT (name) ON users FROM ` + reader},
		{view, `GRANT SELECT ON names TO ` + reader, `REVOKE USAGE ON SCHEMA public FROM ` + reader},
		{view, ``, `REVOKE SELECT ON names FROM ` + reader},
		{table, `GRANT SELECT ON users TO ` + outer + `; GRANT ` + outer + ` TO ` + inner + `; GRANT ` + inner + ` TO ` + reader, `REVOKE ` + inner + ` FROM ` + reader},
	} {
		postgresExec(t, admin, usage+c.grant)
		p.sync()
		r := p.query(c.query).on(db).is("ann")
		postgresExec(t, admin, c.revoke)
		p.sync()
		_, err := p.cache.Fetch(t.Context(), r.key, r.load)
		require.ErrorContains(t, err, "permission denied", c.revoke)
	}
}

// The server counts the index entries that a transaction has read, so this measures work and not time.
func TestPostgresCheckReadsNoDeadRowsBehindAnOldSnapshot(t *testing.T) {
	d := newPostgres(t)
	createReader(t, d)
	log := installOnPostgres(t, d.DB, watch(entries))
	begin(t, d.DB, `SET TRANSACTION ISOLATION LEVEL REPEATABLE READ`, `SELECT count(*) FROM entries`)
	begin(t, d.DB, `INSERT INTO entries SELECT generate_series(2000, 2900)`)
	for range 5 {
		d.Exec(t, `INSERT INTO entries SELECT generate_series(100, 500); DELETE FROM entries WHERE id >= 100`)
		require.NoError(t, logparts.Of(log).Journal.Number(t.Context()))
	}
	d.Exec(t, `UPDATE entries SET title = 'x' WHERE id = 10`)
	head := postgresValue(t, d.DB, `SELECT concat(epoch, ', ', seq) FROM gencache_public.gencache_log ORDER BY id DESC LIMIT 1`)

	tx := begin(t, d.Open(t))
	require.Contains(t, postgresValue(t, tx, `SELECT unnumbered FROM gencache_public.gencache_check(`+head+`, '')`), "id=10")
	require.Equal(t, "true", postgresValue(t, tx, `SELECT sum(pg_stat_get_xact_tuples_returned(oid)) BETWEEN 1 AND 20
		FROM pg_class WHERE relnamespace = 'gencache_public'::regnamespace`))
}
