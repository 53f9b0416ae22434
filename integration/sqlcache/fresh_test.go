package sqlcache_test

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/sqlcache"
	"github.com/gencache/gencache/sqllog"
)

func TestAWriteFromOutsideShowsAtOnceOnAPoolOfOne(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		db := a.start(sqlcache.Options{})
		db.SetMaxOpenConns(1)
		a.cached("bob", db, nameOf, 2)
		for i := range 5 {
			name := fmt.Sprint("edit ", i)
			a.exec(a.DB, renameTo, name)
			a.cached(name, db, nameOf, 1)
		}
		a.hits("bob", db, nameOf, 2)
	}, append(allClients, viaBouncer)...)
}

func TestOwnWritesShowAtOnceHoweverLongPollIs(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		db := a.start(neverPolls)
		a.cached("ann", db, nameOf, 1)
		a.exec(db, renameTo, "by Exec")
		a.cached("by Exec", db, nameOf, 1)

		tx := a.begin(db.DB, 0)
		a.exec(tx, renameTo, "in a transaction")
		a.cached("by Exec", db, nameOf, 1)
		require.NoError(t, tx.Commit())
		a.cached("in a transaction", db, nameOf, 1)

		stmt, err := db.Prepare(a.Rebind(renameTo))
		require.NoError(t, err)
		defer stmt.Close()
		_, err = stmt.Exec("prepared")
		require.NoError(t, err)
		a.cached("prepared", db, nameOf, 1)

		if !a.IsMySQL() {
			a.uncached("1", db, `UPDATE authors SET name = 'returning' WHERE id = 1 RETURNING id`)
			a.cached("returning", db, nameOf, 1)
		}
		a.cached("a b", db, titlesOf, 1)
		a.exec(db, `DELETE FROM authors WHERE id = 1`)
		a.cached("", db, titlesOf, 1)
	})
}

func TestOwnMigrationsShowAtOnce(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		a.Exec(t, `CREATE VIEW shown AS SELECT title FROM posts WHERE id = 10`)
		db := a.start(neverPolls)
		a.cached("a", db, `SELECT title FROM shown`)
		a.exec(db, `DROP VIEW shown`)
		a.exec(db, `CREATE VIEW shown AS SELECT title FROM posts WHERE id = 20`)
		a.cached("c", db, `SELECT title FROM shown`)
	}, viaPgx, viaMariaDB, viaModernc)
}

func TestPreparedStatementsHit(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		db := a.start(sqlcache.Options{})
		stmt, err := db.Prepare(a.Rebind(nameOf))
		require.NoError(t, err)
		defer stmt.Close()
		for _, want := range []string{"ann", "anne"} {
			eventually(t, "a hit", func() bool {
				return traced(t.Context(), func(ctx context.Context) {
					var name string
					require.NoError(t, stmt.QueryRowContext(ctx, 1).Scan(&name))
					require.Equal(t, want, name)
				})
			})
			a.exec(a.DB, renameTo, "anne")
		}
	})
}

func TestWhatDependsOnMoreThanTablesIsNeverCached(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		queries := []string{`SELECT count(*) FROM authors WHERE id = 1 AND CURRENT_TIMESTAMP IS NOT NULL`}
		switch {
		case a.IsPostgres():
			a.Exec(t, `CREATE SEQUENCE tickets`,
				`CREATE TABLE secrets AS SELECT 1 AS id`, `ALTER TABLE secrets ENABLE ROW LEVEL SECURITY`)
			queries = append(queries,
				`SELECT id FROM authors WHERE id = 1 FOR UPDATE`,
				`SELECT id FROM authors WHERE id = 1 AND pg_try_advisory_xact_lock(7)`,
				`SELECT id FROM authors WHERE id = 1 AND nextval('tickets') > 0`,
				`WITH w AS (UPDATE posts SET views = views + 1 WHERE id = 10 RETURNING author_id) SELECT author_id FROM w`,
				`SELECT id FROM secrets`)
		case a.IsMySQL():
			queries = append(queries,
				`SELECT id FROM authors WHERE id = 1 LOCK IN SHARE MODE`,
				`SELECT id FROM authors WHERE id = 1 AND IS_FREE_LOCK('l')`,
				`SELECT SQL_CALC_FOUND_ROWS id FROM authors ORDER BY id LIMIT 1`)
		}
		o := sqlcache.Options{}
		o.Log.Allow = []string{"secrets", "nextval"}
		db := a.start(o)
		a.cached("ann", db, nameOf, 1)
		for _, query := range queries {
			a.uncached("1", db, query)
		}
	}, viaPgx, viaMariaDB, viaModernc)
}

func TestBypassGoesToTheDatabase(t *testing.T) {
	a := newApp(t, viaModernc)
	db := a.start(sqlcache.Options{})
	a.cached("ann", db, nameOf, 1)
	require.False(t, traced(gencache.Bypass(t.Context()), func(ctx context.Context) {
		name, err := firstColumn(db.QueryContext(ctx, nameOf, 1))
		require.NoError(t, err)
		require.Equal(t, "ann", name)
	}))
	db.Store().SetBypass(true)
	a.uncached("ann", db, nameOf, 1)
	db.Store().SetBypass(false)
	a.hits("ann", db, nameOf, 1)
}

func TestALoaderDependsOnItsQueriesHoweverTheyAreAnswered(t *testing.T) {
	a := newApp(t, viaModernc)
	a.createDigits()
	o := sqlcache.Options{}
	o.Store.MaxBytes = 1 << 20
	db := a.start(o)
	pages, err := gencache.New(db.Store(), "pages", gencache.Options[string]{})
	require.NoError(t, err)

	const small = `SELECT name FROM authors WHERE id = 1`
	large := `SELECT name FROM authors, (` + numbers(4) + `) WHERE id = 1`
	for _, c := range []struct {
		name, query string
		warm, lost  bool
	}{
		{name: "miss", query: small},
		{name: "hit", query: small, warm: true},
		{name: "too large", query: large},
		{name: "miss without the context", query: small, lost: true},
		{name: "hit without the context", query: small, warm: true, lost: true},
		{name: "too large without the context", query: large, lost: true},
	} {
		fetch := func() (first string, loaded bool) {
			first, err := pages.Fetch(t.Context(), gencache.NewKey(c.name), func(ctx context.Context) (first string, err error) {
				loaded = true
				if c.lost {
					ctx = context.Background()
				}
				err = db.QueryRowContext(ctx, c.query).Scan(&first)
				return first, err
			})
			require.NoError(t, err)
			return first, loaded
		}
		a.exec(a.DB, renameTo, "before")
		require.NoError(t, db.Store().Sync(t.Context()))
		if c.warm {
			a.cached("before", db, small)
		}
		eventually(t, c.name+" is stored", func() bool {
			_, loaded := fetch()
			return !loaded
		})
		a.exec(a.DB, renameTo, "after")
		got, _ := fetch()
		require.Equal(t, "after", got, c.name)
	}
}

// Each reader knows how far the writer had come before it asked, and must see at least that.
func TestNoReadIsOlderThanACommitThatCameBeforeIt(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		db := a.start(sqlcache.Options{})
		const query = `SELECT views FROM posts WHERE id = 10`
		a.cached("0", db, query)
		var committed atomic.Int64
		var done atomic.Bool
		var readers sync.WaitGroup
		for range 4 {
			readers.Go(func() {
				for !done.Load() {
					floor := committed.Load()
					var views int64
					if !assert.NoError(t, db.QueryRow(query).Scan(&views)) || !assert.GreaterOrEqual(t, views, floor) {
						return
					}
				}
			})
		}
		for i := int64(1); i <= 40; i++ {
			writer := []querier{a.DB, db}[i%2]
			if _, err := writer.ExecContext(t.Context(), `UPDATE posts SET views = `+strconv.FormatInt(i, 10)+` WHERE id = 10`); !assert.NoError(t, err) {
				break
			}
			committed.Store(i)
		}
		done.Store(true)
		readers.Wait()
	})
}

func TestVerificationFindsAWriteThatTheLogHasMissed(t *testing.T) {
	a := newApp(t, viaModernc)
	db := a.start(sqlcache.Options{})
	verify := func() string {
		name, err := firstColumn(db.QueryContext(gencache.Verify(t.Context()), a.Rebind(nameOf), 1))
		require.NoError(t, err)
		return name
	}
	a.cached("ann", db, nameOf, 1)
	require.Equal(t, "ann", verify())
	require.NotContains(t, a.logged.String(), "differs")

	// This write takes its own record out of the log again.
	tx := a.begin(a.DB, 0)
	a.exec(tx, renameTo, "unseen")
	a.exec(tx, `DELETE FROM gencache_log WHERE rowid = (SELECT max(rowid) FROM gencache_log)`)
	require.NoError(t, tx.Commit())
	a.hits("ann", db, nameOf, 1)
	require.Equal(t, "unseen", verify())
	require.Contains(t, a.logged.String(), "differs")
}

func TestRowsForGivesEachKeyOfABulkLoadItsOwnRows(t *testing.T) {
	a := newApp(t, viaPgx)
	db := a.start(sqlcache.Options{})
	titles, err := gencache.New(db.Store(), "titles", gencache.Options[string]{})
	require.NoError(t, err)
	const query = `SELECT title FROM posts WHERE author_id = ANY($1) ORDER BY id`
	a.cached("a b c", db, query, []int{1, 2}) // a hit on this would give both keys both authors' rows

	keyOf := func(id int) gencache.Key { return gencache.NewKey(id) }
	fetch := func() (loaded []int) {
		_, err := gencache.FetchMulti(t.Context(), titles, []int{1, 2}, keyOf, func(ctx context.Context, ids []int, put func(int, string)) error {
			loaded = ids
			ctx = sqllog.RowsFor(ctx, db.Log(), "posts", "author_id", ids, func(id int) (gencache.Key, any) { return keyOf(id), id })
			all, err := firstColumn(db.QueryContext(ctx, query, ids))
			for _, id := range ids {
				put(id, all)
			}
			return err
		})
		require.NoError(t, err)
		return loaded
	}
	eventually(t, "both keys are stored", func() bool { return fetch() == nil })
	a.exec(a.DB, `UPDATE posts SET title = 'new' WHERE id = 20`)
	require.Equal(t, []int{2}, fetch())
}
