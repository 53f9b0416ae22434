package sqlcache_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/sqlcache"
	"github.com/gencache/gencache/sqllog"
)

// often is enough calls for a cause to get advice.
const often = 12

// costOf returns the cost of a shape whose reason contains why.
func costOf(t testing.TB, db *sqlcache.DB, shape, why string) gencache.QueryCost {
	t.Helper()
	costs := shapeOf(t, db.Store(), shape).Costs
	i := slices.IndexFunc(costs, func(c gencache.QueryCost) bool { return strings.Contains(c.Why, why) })
	require.GreaterOrEqual(t, i, 0, "%q is not among %+v", why, costs)
	return costs[i]
}

// readBetween reads a query after each of some writes from outside.
func (a *app) readBetween(db *sqlcache.DB, query string, writes ...string) {
	eventually(a.t, "a hit on "+query, func() bool {
		_, hit := a.read(db, query)
		return hit
	})
	for range often {
		a.Exec(a.t, writes...)
		a.read(db, query)
	}
}

func TestStatsNameTheColumnThatOutdatesAQueryAndIgnoreMendsIt(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		const query = `SELECT views FROM posts WHERE author_id = 1`
		const view = `UPDATE posts SET views = views + 1 WHERE id = 10`
		db := a.start(sqlcache.Options{})
		a.readBetween(db, query, view)
		cost := costOf(t, db, "posts", "Updates of `posts.views` outdate it, in the rows that it selects by `author_id`")
		assert.EqualValues(t, often, cost.Calls)
		assert.Equal(t, "posts", cost.Table)
		assert.Equal(t, []string{"views"}, cost.Columns)
		assert.Contains(t, cost.Help, `{Name: "posts", Ignore: []string{"views"}}`)

		mended := a.start(sqlcache.Options{Log: sqllog.Options{Tables: []sqllog.Table{{Name: "posts", Ignore: []string{"views"}}}}})
		a.readBetween(mended, query, view)
		assert.Greater(t, shapeOf(t, mended.Store(), "posts").Hits, uint64(often))
	}, viaPgx, viaMariaDB, viaModernc)
}

func TestStatsDoNotBlameAColumnThatTheQueryDoesNotRead(t *testing.T) {
	a := newApp(t, viaModernc)
	db := a.start(sqlcache.Options{})
	a.readBetween(db, `SELECT title FROM posts WHERE id = 10`,
		`UPDATE posts SET title = title || '.', views = views + 1 WHERE id = 10`,
		`UPDATE posts SET views = views + 1 WHERE id = 10`)
	assert.Equal(t, []string{"title"}, costOf(t, db, "posts", "Updates").Columns)
}

func TestStatsNameTheIndexThatAQueryLacksAndThatMendsIt(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		const query = `SELECT id FROM posts WHERE title = 'a'`
		others := []string{`INSERT INTO posts VALUES (30, 2, 'other', 0)`, `DELETE FROM posts WHERE id = 30`}
		db := a.start(sqlcache.Options{})
		a.readBetween(db, query, others...)
		cost := costOf(t, db, "posts", "Inserts or deletes in `posts` outdate it, whichever row")
		assert.Contains(t, cost.Help, "Create an index on `posts (title)`, and call `Install`")
		assert.NotContains(t, cost.Help, "Ignore")

		a.Exec(t, `CREATE INDEX by_title ON posts (title)`)
		require.NoError(t, db.Install(t.Context()))
		a.readBetween(db, query, others...)
		assert.Greater(t, shapeOf(t, db.Store(), "posts").Hits, uint64(often))
		assert.Empty(t, costOf(t, db, "posts", "Inserts or deletes").Help)
	}, viaPgx, viaMariaDB, viaModernc)
}

func TestStatsSayWhyAQueryIsNotCachedAndShowNoValue(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		db := a.open(sqlcache.Options{})
		repeat := func(q querier, text string, args func(i int) []any) {
			for i := range often {
				a.read(q, text, args(i)...)
			}
		}
		none := func(int) []any { return nil }
		eventually(t, "the catalog is read", func() bool {
			repeat(db, `SELECT id AS early FROM posts`, none)
			return shapeOf(t, db.Store(), "early").Avoidable > 0
		})
		assert.Contains(t, costOf(t, db, "early", "no triggers").Help, "`Install`")
		require.NoError(t, db.Install(t.Context()))
		a.cached("ann", db, nameOf, 1)

		repeat(db, `SELECT current_timestamp AS clock /* secret */ FROM posts WHERE title <> 'secret'`, none)
		assert.Contains(t, costOf(t, db, "clock", "reads the clock").Help, "Truncate")

		repeat(db, `SELECT id AS recent FROM posts WHERE title > ?`, func(i int) []any {
			return []any{time.Date(2020, 1, 1, 0, 0, 1+i, 0, time.UTC).Format(time.DateTime)}
		})
		assert.Contains(t, costOf(t, db, "recent", "timestamp is among its arguments").Help, "Truncate")

		tx := a.begin(db.DB, 0)
		a.exec(tx, renameTo, "secret")
		repeat(tx, `SELECT id AS inside FROM posts`, none)
		require.NoError(t, tx.Rollback())
		assert.Contains(t, costOf(t, db, "inside", "in a transaction").Help, "outside")
		inside := shapeOf(t, db.Store(), "inside")
		assert.EqualValues(t, often, inside.Passed)
		assert.Positive(t, inside.MissTime)

		_, err := firstColumn(db.Query(a.Rebind(`SELECT no_such AS failing FROM posts WHERE title = ?`), "secret"))
		require.Error(t, err)
		costOf(t, db, "failing", "The query failed.")

		a.Exec(t, `CREATE TABLE later (id integer)`)
		require.NoError(t, db.Store().Sync(t.Context()))
		eventually(t, "the new table is known", func() bool {
			repeat(db, `SELECT id FROM later`, none)
			return shapeOf(t, db.Store(), "later").Avoidable > 0
		})
		assert.Contains(t, costOf(t, db, "later", "`later` has no triggers").Help, "`Install`")

		assert.NotContains(t, fmt.Sprint(db.Store().Stats().Queries), "secret")
	}, viaPgx, viaMariaDB, viaModernc)
}

func TestATableThatIsMadeAgainIsAChangeOfTheSchema(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		db := a.start(sqlcache.Options{})
		a.cached("ann", db, nameOf, 1)
		a.Exec(t, `DROP TABLE posts`, `CREATE TABLE posts (id integer PRIMARY KEY)`)
		require.NoError(t, db.Install(t.Context()))
		a.cached("ann", db, nameOf, 1)
		assert.NotContains(t, fmt.Sprint(shapeOf(t, db.Store(), "authors").Costs), "lost")
	}, viaPgx, viaMariaDB, viaModernc)
}
