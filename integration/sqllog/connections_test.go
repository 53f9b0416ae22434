package sqllog_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	_ "github.com/lib/pq"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/integration/databases"
	"github.com/gencache/gencache/pgxcache"
	"github.com/gencache/gencache/sqllog"
)

const firstUsersName = `SELECT name FROM users WHERE id = 1`

// startSlowReader starts a process that notices nothing but its own writes.
func startSlowReader(t *testing.T, d *databases.Database) *process {
	createReader(t, d)
	o := watch(users, entries)
	o.Poll = time.Hour
	return start(t, d, o)
}

// on returns the same cached value, with a loader that queries db.
func (r *read) on(db querier) *read {
	return &read{r.process, r.name, r.key, func(ctx context.Context) (string, error) { return r.rowsOf(ctx, db, r.name) }}
}

func takeConn(t *testing.T, db *sql.DB, statements ...string) *sql.Conn {
	t.Helper()
	conn, err := db.Conn(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	for _, statement := range statements {
		_, err := conn.ExecContext(t.Context(), statement)
		require.NoError(t, err, statement)
	}
	return conn
}

func TestAJobReadsWhatItHasJustWritten(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		p := startSlowReader(t, d)
		seen := p.query(`SELECT seen FROM users WHERE id = 1`)
		for i := range 5 {
			seen.is(fmt.Sprint(i))
			_, err := p.app.Exec(`UPDATE users SET seen = seen + 1 WHERE id = 1`)
			require.NoError(t, err)
		}
	})
}

func TestACachedGetterSeesItsTransactionsWrites(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		d.Exec(t, `CREATE TABLE groups_of (id integer PRIMARY KEY)`, `INSERT INTO groups_of VALUES (1)`,
			`CREATE TABLE members (id integer, FOREIGN KEY (id) REFERENCES groups_of (id) ON DELETE CASCADE)`,
			`INSERT INTO members VALUES (1)`)
		createReader(t, d)
		p := start(t, d, watch(users, entries, sqllog.Table{Name: "members"}, sqllog.Table{Name: "groups_of"}))
		name := p.query(firstUsersName).is("ann")
		members := p.query(`SELECT count(*) FROM members`).is("1")
		title := p.query(`SELECT title FROM entries WHERE id = 10`).is("a")

		tx := begin(t, p.app, `UPDATE users SET name = lower('UNCOMMITTED') WHERE id = 1`, `DELETE FROM groups_of`)
		require.Equal(t, "uncommitted", name.on(tx).fetch().value)
		require.Equal(t, "0", members.on(tx).fetch().value)
		require.Equal(t, "ann", name.fetch().value)
		title.hits()
		require.NoError(t, tx.Rollback())
		name.is("ann")
		members.is("1")
	})
}

func TestAUsersTriggerMayHaveWrittenAnyTable(t *testing.T) {
	t.Parallel()
	d := databases.New(t, sqlite)
	createReader(t, d)
	d.Exec(t, `CREATE TRIGGER noted AFTER INSERT ON notes BEGIN UPDATE users SET name = 'noted'; END`)
	p := start(t, d, watch(users))
	name := p.query(firstUsersName).is("ann")
	require.Equal(t, "noted", name.on(begin(t, p.app, `INSERT INTO notes VALUES (1)`)).fetch().value)
}

func TestAVersionThatWasRolledBackMayBeUsedAgain(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		p := startReader(t, d)
		p.query(firstUsersName).is("ann")
		label := func(db querier) string {
			row, err := p.rowsOf(t.Context(), db, `SELECT seen FROM users WHERE id = 1`)
			require.NoError(t, err)
			name, err := p.rowsOf(t.Context(), db, firstUsersName)
			require.NoError(t, err)
			key := gencache.RecordKey("user", 1).Version(row)
			label, err := p.cache.Fetch(t.Context(), key, func(context.Context) (string, error) { return name, nil })
			require.NoError(t, err)
			return label
		}
		const edit = `UPDATE users SET seen = seen + 1, name = '%s' WHERE id = 1`
		for way, undo := range map[string]func(*sql.Conn) error{
			"rollback": func(conn *sql.Conn) error {
				_, err := conn.ExecContext(t.Context(), `ROLLBACK`)
				return err
			},
			"savepoint": func(conn *sql.Conn) error {
				_, err := conn.ExecContext(t.Context(), `ROLLBACK TO SAVEPOINT s`)
				require.NoError(t, err)
				_, err = conn.ExecContext(t.Context(), `COMMIT`)
				return err
			},
			"lost connection": func(conn *sql.Conn) error {
				require.ErrorIs(t, conn.Raw(func(any) error { return driver.ErrBadConn }), driver.ErrBadConn)
				return nil
			},
		} {
			conn := takeConn(t, p.app, `BEGIN`, `SAVEPOINT s`, fmt.Sprintf(edit, "undone"))
			require.Equal(t, "undone", label(conn))
			require.NoError(t, undo(conn))
			p.write(fmt.Sprintf(edit, way))
			require.Equal(t, way, label(p.app))
		}
	})
}

func TestACommitThatFailsCountsAsARollback(t *testing.T) {
	t.Parallel()
	d := databases.New(t, pg)
	p := startReader(t, d)
	d.Exec(t, `ALTER TABLE entries ADD FOREIGN KEY (user_id) REFERENCES users DEFERRABLE INITIALLY DEFERRED`)
	name := p.query(firstUsersName).is("ann")
	key := gencache.RecordKey("user", 1).Version(2)
	for _, last := range []string{`DELETE FROM users WHERE id = 2`, `SELECT 1 / 0`} {
		tx := begin(t, p.app, `UPDATE users SET name = 'undone' WHERE id = 1`)
		require.NoError(t, p.cache.Set(t.Context(), key, "undone"))
		_, _ = tx.Exec(last)
		require.Error(t, tx.Commit())
		_, found := p.cache.Get(t.Context(), key)
		require.False(t, found, last)
		name.is("ann")
	}
}

func TestAPgxConnectionThatIsClosedInATransactionEndsIt(t *testing.T) {
	t.Parallel()
	d := databases.New(t, pg)
	p := startReader(t, d)
	name := p.query(firstUsersName).is("ann")
	config, err := pgx.ParseConfig(d.DSN)
	require.NoError(t, err)
	config.Tracer = pgxcache.NewTracer(p.log)
	conn, err := pgx.ConnectConfig(t.Context(), config)
	require.NoError(t, err)
	_, err = conn.Exec(t.Context(), `BEGIN; UPDATE users SET name = 'undone'`)
	require.NoError(t, err)
	require.True(t, name.fetch().loaded)
	require.True(t, name.fetch().loaded)
	require.NoError(t, conn.Close(t.Context()))
	name.is("ann")
}

func TestAQueryWithoutItsLoadersContextIsTracked(t *testing.T) {
	t.Parallel()
	p := startReader(t, databases.New(t, sqlite))
	name := p.loader("lost", func(context.Context) (string, error) { return scanAll(p.app.Query(firstUsersName)) }).is("ann")
	p.write(`UPDATE users SET name = 'anne' WHERE id = 1`)
	name.is("anne")
}

func TestACopyOfTheDatabaseIsNoReplica(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		p := startReader(t, d)
		p.query(firstUsersName).is("ann")
		copied := strings.Replace(d.DSN, "test.db", "copy.db", 1)
		if d.IsPostgres() {
			other := databases.New(t, pg)
			createReader(t, other)
			require.NoError(t, newLog(t, other, watch(users, entries)).Install(t.Context()))
			copied = other.DSN
		} else {
			d.Exec(t, `VACUUM INTO '`+strings.Replace(d.Name, "test.db", "copy.db", 1)+`'`)
		}
		p.query(firstUsersName).on(p.open(copied)).isUntracked("says it is a replica")
	}, pg, sqlite)
}

func TestOpenSQLiteRowsHoldASnapshot(t *testing.T) {
	t.Parallel()
	p := startReader(t, databases.New(t, sqlite))
	name := p.query(firstUsersName).is("ann")
	conn := takeConn(t, p.app)
	rows, err := conn.QueryContext(t.Context(), `SELECT id FROM entries`)
	require.NoError(t, err)
	require.True(t, rows.Next())
	p.write(`UPDATE users SET name = 'anne' WHERE id = 1`)
	require.Equal(t, "ann", name.on(conn).fetch().value)
	require.NoError(t, rows.Err())
	require.NoError(t, rows.Close())
	name.on(conn).is("anne")
}

func TestMySQLTransactionsThatNoBeginShowsAreFound(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		d.Exec(t, `CREATE PROCEDURE open_one() START TRANSACTION`, `CREATE PROCEDURE nothing() DO 1`)
		p := startReader(t, d)
		for i, statements := range [][]string{
			{`SET completion_type = 'CHAIN'`, `BEGIN`, `COMMIT`},
			{`BEGIN`, `COMMIT AND CHAIN`},
			{`CALL open_one()`},
		} {
			// The connection goes back to its pool in between, with the transaction open.
			pool := p.open(d.DSN)
			pool.SetMaxOpenConns(1)
			require.NoError(t, takeConn(t, pool, append(statements, `SELECT * FROM users`)...).Close())
			want := fmt.Sprint("edit ", i)
			p.write(`UPDATE users SET name = '` + want + `' WHERE id = 1`)
			name := p.query(firstUsersName)
			require.NotEqual(t, want, name.on(pool).fetch().value, "it has the old snapshot")
			require.NoError(t, pool.Close())
			name.is(want)
		}

		p.app.SetMaxOpenConns(1)
		_, err := p.app.Exec(`CALL nothing()`)
		require.NoError(t, err)
		p.query(`SELECT title FROM entries WHERE id = 10`).is("a")
	}, mariaDB, mySQL)
}

func TestCopyByLibPQWorksOnATrackedPool(t *testing.T) {
	t.Parallel()
	d := databases.New(t, pg)
	p := startSlowReader(t, d)
	count := p.query(`SELECT count(*) FROM users`).is("2")
	db, err := p.log.Open("postgres", d.DSN)
	require.NoError(t, err)
	defer db.Close()
	tx := begin(t, db)
	stmt, err := tx.Prepare(`COPY users (id) FROM STDIN`)
	require.NoError(t, err)
	_, err = stmt.Exec(3)
	require.NoError(t, err)
	_, err = stmt.Exec()
	require.NoError(t, err)
	require.NoError(t, stmt.Close())
	require.NoError(t, tx.Commit())
	count.is("3")
}

type schemaKey struct{}

func TestTheSearchPathThatAHookSetsDecidesWhichTableIsRead(t *testing.T) {
	t.Parallel()
	d := databases.New(t, pg)
	d.Exec(t, `CREATE SCHEMA north`, `CREATE TABLE north.plans AS SELECT 'old' AS name`,
		`CREATE SCHEMA south`, `CREATE TABLE south.plans AS SELECT 'old' AS name`)
	p := start(t, d, watch(sqllog.Table{Name: "north.plans"}, sqllog.Table{Name: "south.plans"}))
	use := func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, `SET search_path = `+ctx.Value(schemaKey{}).(string))
		return err
	}
	config, err := pgxpool.ParseConfig(d.DSN)
	require.NoError(t, err)
	db := p.log.OpenDB(stdlib.GetConnector(*config.ConnConfig.Copy(), stdlib.OptionAfterConnect(use), stdlib.OptionResetSession(use)))
	defer db.Close()
	db.SetMaxOpenConns(1)
	config.MaxConns = 1
	config.ConnConfig.Tracer = pgxcache.NewTracer(p.log)
	config.PrepareConn = func(ctx context.Context, conn *pgx.Conn) (bool, error) { return true, use(ctx, conn) }
	pool, err := pgxpool.NewWithConfig(t.Context(), config)
	require.NoError(t, err)
	defer pool.Close()

	const query = `SELECT name FROM plans`
	for way, load := range map[string]func(context.Context) (string, error){
		"database/sql": func(ctx context.Context) (string, error) { return p.rowsOf(ctx, db, query) },
		"pgxpool": func(ctx context.Context) (name string, err error) {
			err = pool.QueryRow(ctx, query).Scan(&name)
			return name, err
		},
	} {
		planOf := func(schema string) *read {
			return p.loader(way, func(ctx context.Context) (string, error) { return load(context.WithValue(ctx, schemaKey{}, schema)) })
		}
		p.write(`UPDATE south.plans SET name = 'old'`)
		north := planOf("north").is("old")
		south := planOf("south").is("old")
		p.write(`UPDATE south.plans SET name = 'new'`)
		south.is("new")
		north.hits()
	}
}
