package sqlcache_test

import (
	"database/sql"
	"database/sql/driver"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/sql/logparts"
	"github.com/gencache/gencache/internal/sql/wrap"
	"github.com/gencache/gencache/sqlcache"
)

func TestQueriesPassThroughWithOneWarningUntilInstall(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		db := a.open(sqlcache.Options{Except: []string{"posts"}})
		warnings := func() int { return strings.Count(a.logged.String(), "level=WARN") }
		eventually(t, "a warning", func() bool {
			a.uncached("ann", db, nameOf, 1)
			return warnings() > 0
		})
		require.Equal(t, 1, warnings(), a.logged.String())
		require.NoError(t, db.Install(t.Context()))
		a.cached("ann", db, nameOf, 1)
		a.uncached("a b", db, titlesOf, 1)
		require.Equal(t, 1, warnings(), "a table in Except deserves none: %s", &a.logged)

		a.exec(db, `CREATE TABLE later (id integer)`)
		eventually(t, "a second warning", func() bool {
			a.cached("ann", db, nameOf, 1)
			a.uncached("0", db, `SELECT count(*) FROM later`)
			return warnings() > 1
		})
		require.Equal(t, 2, warnings(), a.logged.String())
		require.NoError(t, db.Install(t.Context()))
		a.cached("0", db, `SELECT count(*) FROM later`)
	}, viaPgx, viaMariaDB, viaModernc)
}

func TestNoQueryAfterInstallWaitsForTheCatalog(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		db := a.start(sqlcache.Options{})
		require.NotNil(t, logparts.Of(db.Log()).Catalogs.Ready())
		a.read(db, nameOf, 1)
		a.hits("ann", db, nameOf, 1)
	})
}

func TestAProcessCachesOnceAnotherHasInstalled(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		db := a.open(sqlcache.Options{})
		a.uncached("ann", db, nameOf, 1)
		a.start(sqlcache.Options{})
		a.cached("ann", db, nameOf, 1)
	}, viaPgx, viaMariaDB, viaModernc)
}

func TestWithoutPrivilegesInstallFailsAndTheApplicationGoesOn(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		var user string
		user, a.dsn = a.NewUser(t)
		a.exec(a.Admin(t), `GRANT SELECT ON authors TO `+user)
		db := a.open(sqlcache.Options{})
		require.ErrorContains(t, db.Install(t.Context()), "needs")
		a.uncached("ann", db, nameOf, 1)
	}, viaPgx, viaMariaDB)
}

func TestAnSQLiteDatabaseInMemoryGoesOnUncached(t *testing.T) {
	for _, name := range []string{"sqlite", "sqlite3"} {
		for _, dsn := range []string{":memory:", "file:shared?mode=memory&cache=shared"} {
			db, err := sqlcache.Open(name, dsn, sqlcache.Options{})
			require.NoError(t, err)
			db.SetMaxOpenConns(1)
			_, err = db.Exec(`CREATE TABLE t AS SELECT 'x' AS v`)
			require.NoError(t, err)
			require.ErrorContains(t, db.Install(t.Context()), "use a file")
			got, err := firstColumn(db.Query(`SELECT v FROM t`))
			require.NoError(t, err)
			require.Equal(t, "x", got)
			require.NotNil(t, db.Store())
			require.NoError(t, db.Close())
		}
	}
}

// Such a file has a rollback journal, in which a reader and a writer exclude each other, and no busy timeout.
func TestAnSQLiteFileWithDefaultSettingsNeverFailsAWrite(t *testing.T) {
	t.Parallel()
	quiet := gencache.Config{Logger: slog.New(slog.DiscardHandler)}
	db, err := sqlcache.Open("sqlite", filepath.Join(t.TempDir(), "plain.db"), sqlcache.Options{Store: quiet})
	require.NoError(t, err)
	defer db.Close()
	_, err = db.Exec(`CREATE TABLE counters AS SELECT 0 AS n`)
	require.NoError(t, err)
	require.NoError(t, db.Install(t.Context()))
	for i := 1; i <= 30; i++ {
		_, err := db.Exec(`UPDATE counters SET n = n + 1`)
		require.NoError(t, err)
		for range 2 {
			var n int
			require.NoError(t, db.QueryRow(`SELECT n FROM counters`).Scan(&n))
			require.Equal(t, i, n)
		}
	}
}

func TestAServerThatIsAwayGivesTheDriversOwnError(t *testing.T) {
	t.Parallel()
	empty := t.TempDir() // no server has its socket here
	for name, dsn := range map[string]string{
		"pgx":      "user=nobody sslmode=disable host=" + empty,
		"postgres": "user=nobody sslmode=disable host=" + empty,
		"mysql":    "nobody@unix(" + filepath.Join(empty, "socket") + ")/none",
	} {
		a := &app{t: t, driver: name, dsn: dsn}
		db, plain := a.open(sqlcache.Options{}), a.plain()
		require.EqualError(t, db.Ping(), plain.Ping().Error())
		require.Equal(t, dump(plain.Query(`SELECT 1`)), dump(db.Query(`SELECT 1`)))
		require.Error(t, db.Install(t.Context()))
	}
}

// A disguised connector has a driver of a type that sqlcache does not know, as one for tracing has.
type disguised struct{ driver.Connector }

func (d disguised) Driver() driver.Driver { return struct{ driver.Driver }{d.Connector.Driver()} }

func TestTheServerIsAskedWhatItIs(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		connector, err := wrap.NamedConnector(a.driver, a.dsn)
		require.NoError(t, err)
		db, err := sqlcache.OpenDB(disguised{connector}, a.options(sqlcache.Options{}))
		require.NoError(t, err)
		defer db.Close()
		require.NoError(t, db.Install(t.Context()))
		a.cached("ann", db, nameOf, 1)
	}, viaPq, viaMariaDB, viaMySQL, viaModernc)
}

func TestClosingTheEmbeddedPoolClosesEverything(t *testing.T) {
	a := newApp(t, viaPgx)
	db := a.start(sqlcache.Options{})
	a.cached("ann", db, nameOf, 1)
	embedded := db.DB // as an ORM holds it
	require.NoError(t, embedded.Close())
	require.NoError(t, db.Close())
	require.ErrorIs(t, db.Store().Touch(t.Context(), "any"), gencache.ErrClosed)
	a.DB.SetMaxIdleConns(1)
	eventually(t, "the connections end", func() bool {
		n, _ := a.read(a.DB, `SELECT count(*) FROM pg_stat_activity WHERE usename = current_user`)
		return n == "1"
	})
}

func TestCopyByLibPQWorksAndIsSeenAtOnce(t *testing.T) {
	a := newApp(t, viaPq)
	db := a.start(neverPolls)
	a.cached("c", db, titlesOf, 2)
	tx := a.begin(db.DB, sql.LevelDefault)
	stmt, err := tx.Prepare(`COPY "posts" ("id", "author_id", "title") FROM STDIN`)
	require.NoError(t, err)
	_, err = stmt.Exec(21, 2, "copied")
	require.NoError(t, err)
	_, err = stmt.Exec()
	require.NoError(t, err)
	require.NoError(t, stmt.Close())
	a.uncached("c copied", tx, titlesOf, 2)
	require.NoError(t, tx.Commit())
	a.cached("c copied", db, titlesOf, 2)
}

func TestAShapeThatSeldomHitsIsLeftAloneUntilItRepeats(t *testing.T) {
	a := newApp(t, viaModernc)
	db := a.start(sqlcache.Options{})
	a.cached("ann", db, nameOf, 1)
	const query = `SELECT count(*) FROM posts WHERE views < ?`
	const calls = 1500
	for i := range calls {
		a.read(db, query, i+1)
	}
	stats := shapeOf(t, db.Store(), "views")
	require.True(t, stats.LeftAlone)
	require.EqualValues(t, calls, stats.Calls)
	require.Less(t, db.Store().Stats().Caches["sql"].Entries, int64(calls/3))
	a.hits("ann", db, nameOf, 1)

	for range calls {
		a.read(db, query, 0)
	}
	a.hits("0", db, query, 0)
	require.False(t, shapeOf(t, db.Store(), "views").LeftAlone)
}
