package sqlcache_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/sqlcache"
)

// The advice for a query that is not cached is chosen by the text of an error. These tests cause each of those errors.

// explains checks the reason and the advice that a shape has been given.
func (v *view) explains(shape, why, help string) {
	v.t.Helper()
	cost := v.cost(shape, why)
	if help == "" {
		assert.Empty(v.t, cost.Help, shape)
	}
	assert.Contains(v.t, cost.Help, help, shape)
}

// awaitAdvice repeats a query until it has advice for the given reason.
func (v *view) awaitAdvice(text, why string) {
	v.t.Helper()
	eventually(v.t, why, func() bool {
		v.repeat(text)
		for _, cost := range v.shape(text).Costs {
			if cost.Why == why && cost.Help != "" {
				return true
			}
		}
		return false
	})
}

func TestAQueryThatIsNeverCachedGetsItsAdvice(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		a.createDigits()
		o := sqlcache.Options{Except: []string{"digits"}}
		v := a.startView(o)
		random, version := "random", "version"
		switch {
		case a.IsMySQL():
			random = "rand"
		case !a.IsPostgres():
			version = "changes"
		}

		v.repeat(`SELECT current_timestamp AS clock FROM posts`)
		v.explains("clock", "because it reads the clock", "Truncate")
		v.repeat(`SELECT ` + random + `() AS dice FROM posts`)
		v.explains("dice", "`"+random+"` differs each time", "")
		v.repeat(`SELECT ` + version + `() AS server FROM posts`)
		v.explains("server", "`"+version+"` may read tables, the session or the clock", "Pass its value as an argument")
		v.repeat(`SELECT d AS excepted FROM digits`)
		v.explains("excepted", "`Options.Except`", "")
		require.Error(t, v.query(t.Context(), `SELECT no_such AS failing FROM posts`))
		v.explains("failing", "The query failed.", "")

		for i := range often {
			v.call(`SELECT id AS recent FROM posts WHERE title > ?`, time.Date(2020, 1, 1, 0, 0, 1+i, 0, time.UTC).Format(time.DateTime))
		}
		v.explains("recent", "A timestamp is among its arguments", "Truncate")

		if a.IsPostgres() || a.IsMySQL() {
			v.repeat(`SELECT id AS locking FROM posts FOR UPDATE`)
			v.explains("locking", "never cached, because it takes a lock", "")
		}
		if a.IsMySQL() {
			v.repeat(`SELECT @@time_zone AS setting FROM posts`)
			v.explains("setting", "because it reads a variable", "Pass its value")
			v.repeat(`SELECT id AS quoted FROM posts WHERE title = 'it\'s what it\'s'`)
			v.explains("quoted", "unclear where one of its strings ends", "Pass that string as an argument")
		} else {
			v.repeat(`SELECT date(?) AS relative FROM posts`, "now")
			v.explains("relative", "because it reads the clock", "Truncate")
		}

		inside, rollback := v.transaction()
		require.NoError(t, inside(t.Context(), a.Rebind(renameTo), "anne"))
		for range often {
			require.NoError(t, inside(t.Context(), `SELECT id AS inside FROM posts`))
		}
		require.NoError(t, rollback())
		v.explains("inside", "It ran in a transaction", "Read outside")
	}, everyFront...)
}

func TestAQueryThatLacksTriggersIsAdvisedToInstall(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		v := a.openView(sqlcache.Options{})
		advises := func(text, why string) {
			v.awaitAdvice(text, why)
			v.explains(text, why, "Call `Install`")
			v.installAndWait()
			v.awaitHit(text)
		}
		advises(`SELECT id FROM posts`, "Nothing is cached yet, because the database has no triggers.")

		a.Exec(t, `CREATE TABLE later (id integer)`)
		require.NoError(t, v.store.Sync(t.Context()))
		advises(`SELECT id FROM later`, "It is not cached, because `later` has no triggers, or old ones.")

		a.Exec(t, `ALTER TABLE posts ADD added integer`)
		require.NoError(t, v.store.Sync(t.Context()))
		advises(`SELECT added FROM posts`, "It is not cached, because `posts.added` is newer than the table's triggers.")
	}, everyFront...)
}

func TestALoaderIsAdvisedOnThePage(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		a.createDigits()
		a.Exec(t, `ALTER TABLE posts ENABLE ROW LEVEL SECURITY`)
		v := a.startView(sqlcache.Options{Except: []string{"digits"}})
		const allow = "If the key or a TTL covers what it depends on, name it in `Allow`"

		require.NoError(t, v.load("policy", `SELECT id FROM posts`))
		assert.Regexp(t, "because `posts` has a row policy.*What helps: "+allow, v.page())
		require.NoError(t, v.load("clock", `SELECT now()`))
		assert.Regexp(t, "because it reads the clock.*What helps: Pass the time .*"+allow, v.page())
		require.NoError(t, v.load("unwatched", `SELECT d FROM digits`))
		assert.Regexp(t, "because `digits` is not watched.*What helps: Add the table to `Tables`", v.page())
	}, viaPgx, viaPgxcache)
}

func TestALargeResultAndOpenRowsGetTheirAdvice(t *testing.T) {
	t.Parallel()
	a := newApp(t, viaModernc)
	a.createDigits()
	o := sqlcache.Options{}
	o.Store.MaxBytes = 1 << 20
	db := a.start(o)
	conn := a.conn(db.DB)
	v := &view{app: a, store: db.Store(), query: sqlQueries(conn)}
	v.awaitHit(nameOf, 1)

	v.repeat(`SELECT hex(zeroblob(50000)) AS large FROM posts`)
	v.explains("large", "too large to keep", "Select fewer columns")

	open, err := conn.QueryContext(t.Context(), `SELECT random() FROM posts`)
	require.NoError(t, err)
	defer open.Close()
	v.repeat(`SELECT id AS nested FROM posts`)
	v.explains("nested", "still had another query's rows open", "Close those rows")
	require.NoError(t, open.Err())
}

func TestAFailureOfTheCacheIsToldWithoutTheDriversWords(t *testing.T) {
	t.Parallel()
	a := newApp(t, viaPgx)
	db := a.start(sqlcache.Options{})
	conn := a.conn(db.DB)
	a.cached("ann", conn, nameOf, 1)
	a.exec(conn, `SET application_name = 'doomed'`) // its settings have to be read again
	a.Exec(t, `SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE application_name = 'doomed' AND usename = user`)
	require.Error(t, sqlQueries(conn)(t.Context(), `SELECT id AS lost FROM posts`))
	assert.Equal(t, "The cache failed while reading its connection's settings.", shapeOf(t, db.Store(), "lost").Costs[0].Why)
}
