package sqlcache_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/sqlcache"
	"github.com/gencache/gencache/sqllog"
)

func TestEachSessionHasItsOwnResults(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		type change struct{ statement, query, before, after string }
		const temporary = `CREATE TEMPORARY TABLE authors AS SELECT 1 AS id, 'temporary' AS name`
		changes := []change{{temporary, `SELECT lower(name) FROM authors WHERE id = 1`, "ann", "temporary"}}
		switch {
		case a.IsPostgres():
			a.Exec(t, `CREATE TABLE events AS SELECT timestamptz '2020-06-01 12:00Z' AS at`,
				`CREATE FUNCTION travel() RETURNS void LANGUAGE plpgsql AS $$ BEGIN SET TIME ZONE 'Asia/Tokyo'; END $$`,
				`ALTER DATABASE `+a.Name+` SET TIME ZONE 'UTC'`)
			const hour = `SELECT to_char(at, 'HH24') FROM events`
			changes = append(changes,
				change{`SET TIME ZONE 'Asia/Tokyo'`, hour, "12", "21"},
				change{`SELECT set_config('TimeZone', 'Asia/Tokyo', false)`, hour, "12", "21"},
				change{`SELECT travel()`, hour, "12", "21"},
				change{`DO $$ BEGIN EXECUTE 'CREATE TEMP TABLE auth' || 'ors AS SELECT 2 AS id, ''hidden'' AS name'; END $$`,
					`SELECT lower(name) FROM authors WHERE id = 2`, "bob", "hidden"})
		case a.IsMySQL():
			changes = append(changes,
				change{`SET div_precision_increment = 1`, `SELECT id / 3 FROM authors WHERE id = 1`, "0.3333", "0.3"},
				change{`SET sql_select_limit = 1`, `SELECT name FROM authors ORDER BY id`, "ann bob", "ann"})
		default:
			changes = append(changes,
				change{`PRAGMA case_sensitive_like = 1`, `SELECT count(*) FROM authors WHERE name LIKE 'ANN'`, "1", "0"})
		}
		db := a.start(sqlcache.Options{})
		for _, c := range changes {
			a.cached(c.before, db, c.query)
			conn := a.conn(db.DB)
			a.exec(conn, c.statement)
			for range 2 {
				got, _ := a.read(conn, c.query)
				require.Equal(t, c.after, got, c.statement)
			}
			a.cached(c.before, db, c.query)
		}
	})
}

func TestARoleIsNotServedWhatAnotherHasRead(t *testing.T) {
	a := newApp(t, viaPgx)
	guest, _ := a.NewUser(t)
	a.exec(a.Admin(t), `GRANT `+guest+` TO `+a.Name)
	db := a.start(sqlcache.Options{})
	a.cached("ann", db, nameOf, 1)

	tx := a.begin(db.DB, 0)
	a.hits("ann", tx, nameOf, 1)
	a.exec(tx, `SET LOCAL ROLE `+guest)
	_, err := firstColumn(tx.Query(a.Rebind(nameOf), 1))
	require.ErrorContains(t, err, "permission denied")
	require.NoError(t, tx.Rollback())
	a.hits("ann", db, nameOf, 1)
}

func (a *app) createTenants() sqlcache.Options {
	a.Exec(a.t,
		`CREATE SCHEMA north`, `CREATE TABLE north.plans AS SELECT 'n' AS name`,
		`CREATE SCHEMA south`, `CREATE TABLE south.plans AS SELECT 's' AS name`)
	return sqlcache.Options{Log: sqllog.Options{Tables: []sqllog.Table{{Name: "north.plans"}, {Name: "south.plans"}}}}
}

type tenantKey struct{}

// useTenant is a pool's hook that sets the search path to the tenant of the request.
func useTenant(ctx context.Context, conn *pgx.Conn) error {
	tenant, ok := ctx.Value(tenantKey{}).(string)
	if !ok {
		tenant = "public"
	}
	return conn.PgConn().Exec(ctx, `SET search_path = `+tenant).Close()
}

// requireTenantsApart reads each tenant's plan in turn, before and after a change.
func (a *app) requireTenantsApart(plan func(context.Context) string) {
	for _, plans := range []map[string]string{{"north": "n", "south": "s"}, {"north": "n", "south": "changed"}} {
		for range 2 {
			for tenant, want := range plans {
				eventually(a.t, "a hit for "+tenant, func() bool {
					ctx := context.WithValue(a.t.Context(), tenantKey{}, tenant)
					return traced(ctx, func(ctx context.Context) { require.Equal(a.t, want, plan(ctx)) })
				})
			}
		}
		a.Exec(a.t, `UPDATE south.plans SET name = 'changed'`)
	}
}

func (a *app) pgxConnector(options ...stdlib.OptionOpenDB) driver.Connector {
	config, err := pgx.ParseConfig(a.dsn)
	require.NoError(a.t, err)
	return stdlib.GetConnector(*config, options...)
}

func TestASearchPathThatAHookSetsIsInTheKey(t *testing.T) {
	a := newApp(t, viaPgx)
	connector := a.pgxConnector(stdlib.OptionAfterConnect(useTenant), stdlib.OptionResetSession(useTenant))
	db, err := sqlcache.OpenDB(connector, a.options(a.createTenants()))
	require.NoError(t, err)
	defer db.Close()
	require.NoError(t, db.Install(t.Context()))
	db.SetMaxOpenConns(1)
	a.requireTenantsApart(func(ctx context.Context) string {
		name, err := firstColumn(db.QueryContext(ctx, `SELECT name FROM plans`))
		require.NoError(t, err)
		return name
	})
}

// A countingConnector counts the connections that are made for a request.
type countingConnector struct {
	driver.Connector
	made atomic.Int32
}

func (c *countingConnector) Connect(ctx context.Context) (driver.Conn, error) {
	if ctx.Value(tenantKey{}) != nil {
		c.made.Add(1)
	}
	return c.Connector.Connect(ctx)
}

func TestAHitNeedsNoConnection(t *testing.T) {
	a := newApp(t, viaPgx)
	connector := &countingConnector{Connector: a.pgxConnector()}
	db, err := sqlcache.OpenDB(connector, a.options(sqlcache.Options{NoHooks: true}))
	require.NoError(t, err)
	defer db.Close()
	require.NoError(t, db.Install(t.Context()))
	db.SetMaxIdleConns(0)
	a.cached("ann", db, nameOf, 1)

	ctx := context.WithValue(t.Context(), tenantKey{}, "any")
	for _, id := range []int{1, 1, 2, 1, 2} {
		_, err := firstColumn(db.QueryContext(ctx, a.Rebind(nameOf), id))
		require.NoError(t, err)
	}
	require.EqualValues(t, 1, connector.made.Load(), "only the second author's first query has missed")
}

func TestWhatIsDoneOnTheDriversOwnConnectionIsAllowedFor(t *testing.T) {
	a := newApp(t, viaPgx)
	db := a.start(neverPolls)
	a.cached("a b", db, titlesOf, 1)
	conn := a.conn(db.DB)
	require.NoError(t, conn.Raw(func(wrapper any) error {
		own := wrapper.(interface{ Unwrap() driver.Conn }).Unwrap().(*stdlib.Conn).Conn()
		_, err := own.CopyFrom(t.Context(), pgx.Identifier{"posts"}, []string{"id", "author_id", "title"},
			pgx.CopyFromRows([][]any{{12, 1, "copied"}}))
		return err
	}))
	require.NoError(t, conn.Close())
	a.cached("a b copied", db, titlesOf, 1)
}

func TestPgxOptionsAmongTheArgumentsAreUnderstood(t *testing.T) {
	a := newApp(t, viaPgx)
	db := a.start(sqlcache.Options{})
	for _, name := range []string{"ann", "anne"} {
		a.cached(name, db, nameOf, pgx.QueryExecModeExec, 1)
		a.cached("bob", db, nameOf, pgx.QueryExecModeExec, 2)
		a.cached(name, db, `SELECT name FROM authors WHERE id = @id`, pgx.NamedArgs{"id": 1})
		a.cached("bob", db, `SELECT name FROM authors WHERE id = @id`, pgx.NamedArgs{"id": 2})
		a.cached(name+" bob", db, `SELECT name FROM authors WHERE id = ANY (?) ORDER BY id`, []int64{1, 2})
		a.uncached(name, db, `SELECT 'rewritten'`, replaceText(`SELECT name FROM authors WHERE id = 1`))
		a.exec(a.DB, renameTo, "anne")
	}
}

type replaceText string

func (text replaceText) RewriteQuery(context.Context, *pgx.Conn, string, []any) (string, []any, error) {
	return string(text), nil, nil
}

func TestAReadCommittedTransactionIsCachedUntilItWritesLocksOrFails(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		db := a.start(sqlcache.Options{})
		tx := a.begin(db.DB, 0)
		a.cached("ann", tx, nameOf, 1)
		a.hits("ann", db, nameOf, 1)
		a.exec(a.DB, renameTo, "anne")
		a.cached("anne", tx, nameOf, 1)
		a.exec(tx, renameTo, "uncommitted")
		a.uncached("uncommitted", tx, nameOf, 1)
		a.hits("anne", db, nameOf, 1)
		require.NoError(t, tx.Rollback())

		for _, statement := range []string{
			`SELECT 1 FROM posts FOR SHARE`, `LOCK posts`, `SELECT pg_advisory_xact_lock(1)`,
			`SET TRANSACTION ISOLATION LEVEL REPEATABLE READ`,
		} {
			tx = a.begin(db.DB, 0)
			a.exec(tx, statement)
			a.uncached("anne", tx, nameOf, 1)
			require.NoError(t, tx.Rollback())
		}

		for _, fail := range []func(*sql.Tx) error{
			func(tx *sql.Tx) error { return tx.QueryRow(`SELECT 1 / (id - 1) FROM authors`).Scan(new(int)) },
			func(tx *sql.Tx) error {
				_, err := tx.Prepare(`SELECT missing`)
				return err
			},
		} {
			tx = a.begin(db.DB, sql.LevelReadCommitted)
			a.hits("anne", tx, nameOf, 1)
			require.Error(t, fail(tx))
			require.ErrorContains(t, tx.QueryRow(a.Rebind(nameOf), 1).Scan(new(string)), "aborted")
			require.NoError(t, tx.Rollback())
		}
	}, viaPgx, viaPq)
}

func TestATransactionWithASnapshotGoesToTheDatabase(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		db := a.start(sqlcache.Options{})
		begin := []string{`BEGIN`, `SELECT 1; BEGIN`, `SAVEPOINT s`}
		if a.IsPostgres() {
			begin = []string{`BEGIN ISOLATION LEVEL REPEATABLE READ`, `SET default_transaction_isolation = 'serializable'|BEGIN`,
				`BEGIN; SET TRANSACTION ISOLATION LEVEL REPEATABLE READ`, `BEGIN ISOLATION LEVEL SERIALIZABLE|COMMIT AND CHAIN`}
		} else if a.IsMySQL() {
			a.Exec(t, `CREATE PROCEDURE open_one() START TRANSACTION`)
			require.NoError(t, db.Install(t.Context()))
			begin = []string{`BEGIN`, `CALL open_one()`, `SET autocommit = 0`, `BEGIN|COMMIT AND CHAIN`,
				`SET completion_type = 'CHAIN'|BEGIN|COMMIT|SET completion_type = 'NO_CHAIN'`}
		}
		for _, statements := range begin {
			a.exec(a.DB, renameTo, "old")
			a.cached("old", db, nameOf, 1)
			conn := a.conn(db.DB)
			for statement := range strings.SplitSeq(statements, "|") {
				a.exec(conn, statement)
			}
			a.uncached("old", conn, nameOf, 1)
			a.exec(a.DB, renameTo, "new")
			a.uncached("old", conn, nameOf, 1)
			a.cached("new", db, nameOf, 1)
			a.uncached("old", conn, nameOf, 1)
			a.exec(conn, `ROLLBACK`)
		}
	})
}

// The other caller's load waits for the transaction's lock. If the transaction waited for that load, neither would end.
func TestATransactionNeverWaitsForAnothersLoad(t *testing.T) {
	a := newApp(t, viaPgx)
	db := a.start(sqlcache.Options{})
	a.cached("ann", db, nameOf, 1)
	tx := a.begin(db.DB, 0)
	a.cached("a b", tx, titlesOf, 1)
	a.read(tx, `SELECT count(*) FROM posts`) // it now holds a lock that a migration has to wait for

	waiting := func(n string) {
		eventually(t, n+" waiting", func() bool {
			got, _ := a.read(a.DB, `SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 'posts'::regclass
				AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`)
			return got == n
		})
	}
	done := make(chan error, 2)
	go func() {
		_, err := a.DB.Exec(`DO $$ BEGIN LOCK posts; END $$`)
		done <- err
	}()
	waiting("1")
	go func() {
		_, err := firstColumn(db.Query(a.Rebind(titlesOf), 2))
		done <- err
	}()
	waiting("2")

	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	titles, err := firstColumn(tx.QueryContext(ctx, a.Rebind(titlesOf), 2))
	require.NoError(t, err)
	require.Equal(t, "c", titles)
	require.NoError(t, tx.Commit())
	require.NoError(t, <-done)
	require.NoError(t, <-done)
}
