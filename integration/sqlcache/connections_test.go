package sqlcache_test

import (
	"context"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/integration/databases"
	"github.com/gencache/gencache/sqlcache"
)

// closeIdleConnections makes the server close the application's connections after three seconds of silence. The log is
// installed first, since that may take longer.
func (a *app) closeIdleConnections() {
	require.NoError(a.t, a.start(sqlcache.Options{}).Close())
	if a.IsMySQL() {
		a.dsn += "&wait_timeout=3"
	} else {
		a.dsn += "&idle_session_timeout=3s&idle_in_transaction_session_timeout=3s"
	}
}

// outlastIdleTimeout calls read until the server would have closed a silent connection.
func outlastIdleTimeout(t *testing.T, read func() (hit bool)) {
	var hits int
	for start := time.Now(); time.Since(start) < 3500*time.Millisecond; time.Sleep(100 * time.Millisecond) {
		if read() {
			hits++
		}
	}
	require.Positive(t, hits)
}

func TestAWriteAfterALongRunOfHitsFindsItsConnectionOpen(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		a.closeIdleConnections()
		db := a.open(sqlcache.Options{})
		a.cached("ann", db, nameOf, 1)
		tx, conn := a.begin(db.DB, 0), a.conn(db.DB)
		require.NoError(t, conn.PingContext(t.Context()))
		require.NoError(t, db.Ping())
		users := []querier{db, conn, tx}
		outlastIdleTimeout(t, func() (anyHit bool) {
			for _, q := range users {
				_, hit := a.read(q, nameOf, 1)
				anyHit = anyHit || hit
			}
			return anyHit
		})
		for _, q := range users {
			a.exec(q, `UPDATE posts SET views = views + 1 WHERE id = 10`)
		}
		require.NoError(t, tx.Commit())
	}, viaPgx, viaPq, viaMariaDB)
}

func TestAPgxTransactionOutlivesALongRunOfHits(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		a.closeIdleConnections()
		tx, err := a.startPgx(sqlcache.Options{}).Begin(t.Context())
		require.NoError(t, err)
		defer tx.Rollback(t.Context()) //nolint:errcheck // it fails after the commit
		outlastIdleTimeout(t, func() bool {
			_, hit := a.readPgx(tx, nameOf, 1)
			return hit
		})
		require.NoError(t, tx.Commit(t.Context()))
	}, viaPgx)
}

func TestTheHolderOfALockLearnsThatItsConnectionIsGone(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		conn := a.conn(a.start(sqlcache.Options{}).DB)
		process, _ := a.read(conn, `SELECT pg_backend_pid() FROM pg_advisory_lock(1)`)
		a.cached("ann", conn, nameOf, 1)
		a.uncached("1", conn, `SELECT 1`)
		a.exec(a.DB, `SELECT pg_terminate_backend(?, 15000)`, process)
		_, err := firstColumn(conn.QueryContext(t.Context(), `SELECT 1`))
		require.Error(t, err)
	}, viaPgx)
}

func TestAContextThatHasEndedGetsTheDriversErrorAndNoHit(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		conn := a.conn(a.start(neverPolls).DB)
		a.cached("ann", conn, nameOf, 1)
		plain := a.conn(a.plain())
		a.read(plain, nameOf, 1) // pgx has another error for a query that it has yet to prepare
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		_, want := firstColumn(plain.QueryContext(ctx, a.Rebind(nameOf), 1))
		_, got := firstColumn(conn.QueryContext(ctx, a.Rebind(nameOf), 1))
		require.EqualError(t, got, want.Error())
	}, viaPgx, viaMariaDB)
}

// Until a connection's settings have been read, a query takes its connection first. Afterwards a load begins without one.
func TestAPgxQueryThatHoldsTheLastConnectionWaitsForNoLoadThatNeedsIt(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		pool := a.startPgx(sqlcache.Options{})
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		var callers sync.WaitGroup
		defer callers.Wait()
		queueUp := func() {
			callers.Go(func() {
				var name string
				assert.NoError(t, pool.QueryRow(ctx, a.Rebind(nameOf), 1).Scan(&name))
				assert.Equal(t, "ann", name)
			})
			time.Sleep(200 * time.Millisecond) // pgx does not show who is waiting for a connection
		}

		tx, err := pool.Begin(ctx)
		require.NoError(t, err)
		defer tx.Rollback(t.Context()) //nolint:errcheck // it fails after the commit
		queueUp()
		a.cachedPgx("bob", tx, nameOf, 2)
		queueUp()
		require.NoError(t, tx.Commit(ctx))
	}, viaPgx)
}

func TestAStatementThatWasPreparedInAnotherDatabaseGivesNobodyElseItsRows(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		other := databases.New(t, a.Engine)
		other.Exec(t, `CREATE TABLE authors AS SELECT 1 AS id, 'other' AS name`, `GRANT SELECT ON `+other.Name+`.* TO `+a.Name)
		db := a.start(sqlcache.Options{})
		a.cached("ann", db, nameOf, 1)

		conn := a.conn(db.DB)
		a.exec(conn, `USE `+other.Name)
		there, err := conn.PrepareContext(t.Context(), nameOf)
		require.NoError(t, err)
		defer there.Close()
		a.exec(conn, `USE `+a.Name)
		here, err := db.Prepare(nameOf)
		require.NoError(t, err)
		defer here.Close()
		for range 2 {
			require.Equal(t, "other", must(firstColumn(there.Query(1))))
			require.Equal(t, "ann", must(firstColumn(here.Query(1))))
		}
	}, viaMariaDB, viaMySQL)
}

func TestAConnectionThatWasMadeUnderNewDefaultsHasItsOwnResults(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		const hour = `SELECT to_char(at, 'HH24') FROM events`
		a.Exec(t, `CREATE TABLE events AS SELECT timestamptz '2020-06-01 12:00Z' AS at`, `ALTER DATABASE `+a.Name+` SET TimeZone = 'UTC'`)
		db := a.start(neverPolls)
		db.SetMaxIdleConns(0)
		a.cached("12", db, hour)
		a.Exec(t, `ALTER DATABASE `+a.Name+` SET TimeZone = 'Asia/Tokyo'`)
		conn := a.conn(db.DB)
		require.NoError(t, conn.PingContext(t.Context()))
		a.cached("21", conn, hour)
		a.cached("21", db, hour)
	}, viaPgx)
}

func TestAnSQLiteDatabaseThatTheLogWouldLockGoesOnUncached(t *testing.T) {
	t.Parallel()
	// Each driver opens files of its own, so the two copies of SQLite do not meet.
	for _, c := range []struct{ driver, parameters, advice string }{
		{"sqlite3", "cache=shared&_sync=0", "remove cache=shared"},
		{"sqlite", "cache=shared&_pragma=journal_mode(wal)&_pragma=synchronous(0)", "remove cache=shared"},
		{"sqlite3", "_locking_mode=EXCLUSIVE&_sync=0", "use the mode NORMAL"},
		{"sqlite3", "_locking_mode=EXCLUSIVE&_journal_mode=WAL&_sync=0", "use the mode NORMAL"},
		{"sqlite", "_pragma=locking_mode(exclusive)&_pragma=synchronous(0)", "use the mode NORMAL"},
	} {
		t.Run(c.driver+" "+c.parameters, func(t *testing.T) {
			db, err := sqlcache.Open(c.driver, "file:"+filepath.Join(t.TempDir(), "app.db")+"?"+c.parameters, sqlcache.Options{})
			require.NoError(t, err)
			defer db.Close()
			db.SetMaxOpenConns(1)
			require.ErrorContains(t, db.Install(t.Context()), c.advice)
			_, err = db.Exec(`CREATE TABLE notes AS SELECT 'x' AS body`)
			require.NoError(t, err)
			require.Equal(t, "x", must(firstColumn(db.Query(`SELECT body FROM notes`))))
		})
	}
}
