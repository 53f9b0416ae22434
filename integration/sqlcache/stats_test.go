package sqlcache_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/sqlcache"
	"github.com/gencache/gencache/sqllog"
)

// readBetween reads a query after each of some writes from outside.
func (v *view) readBetween(query string, writes ...string) {
	v.awaitHit(query)
	for range often {
		v.Exec(v.t, writes...)
		v.call(query)
	}
}

func TestStatsCountEachCallOnce(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		v := a.startView(sqlcache.Options{})
		for _, author := range []int{1, 1, 1, 2, 2} {
			v.call(`SELECT title AS counted FROM posts WHERE author_id = ?`, author)
		}
		v.call(`SELECT title AS counted FROM posts WHERE author_id = 3`)
		stats := v.shape("counted")
		assert.Equal(t, `SELECT title AS counted FROM posts WHERE author_id = ?`, stats.Shape)
		assert.EqualValues(t, 6, stats.Calls)
		assert.EqualValues(t, 3, stats.Hits)
		assert.Zero(t, stats.Passed)
		assert.EqualValues(t, 3, v.cost("counted", "Its arguments were new").Calls)
		assert.Regexp(t, `counted FROM posts WHERE author_id = \?\s+Calls6\s+Hit ratio50`, v.page())

		v.repeat(`SELECT current_timestamp AS passed FROM posts WHERE id = ?`, 10)
		stats = v.shape("passed")
		assert.EqualValues(t, often, stats.Calls)
		assert.EqualValues(t, often, stats.Passed)
		assert.Positive(t, stats.MissTime)
	}, append(allClients, viaPgxcache)...)
}

func TestStatsNameTheColumnThatOutdatesAQueryAndIgnoreMendsIt(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		const query = `SELECT views FROM posts WHERE author_id = 1`
		const count = `UPDATE posts SET views = views + 1 WHERE id = 10`
		v := a.startView(sqlcache.Options{})
		v.readBetween(query, count)
		for range often {
			v.call(count)
			v.call(query)
		}
		cost := v.cost("posts", "Updates of `posts.views` outdate it, in the rows that it selects by `author_id`")
		assert.EqualValues(t, 2*often, cost.Calls, "the pool's own writes count like any other's")
		assert.Equal(t, "posts", cost.Table)
		assert.Equal(t, []string{"views"}, cost.Columns)
		assert.Contains(t, cost.Help, `{Name: "posts", Ignore: []string{"views"}}`)
		assert.Contains(t, v.page(), cost.Why)
		assert.Contains(t, v.page(), cost.Help)

		mended := a.startView(sqlcache.Options{Log: sqllog.Options{Tables: []sqllog.Table{{Name: "posts", Ignore: []string{"views"}}}}})
		mended.readBetween(query, count)
		assert.Greater(t, mended.shape("posts").Hits, uint64(often))
	}, everyFront...)
}

func TestStatsDoNotBlameAColumnThatTheQueryDoesNotRead(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		v := a.startView(sqlcache.Options{})
		v.readBetween(`SELECT title FROM posts WHERE id = 10`,
			`UPDATE posts SET title = views, views = views + 1 WHERE id = 10`,
			`UPDATE posts SET views = views + 1 WHERE id = 10`)
		assert.Equal(t, []string{"title"}, v.cost("posts", "Updates").Columns)
	}, everyFront...)
}

func TestStatsNameTheTableThatACascadeWrites(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		const query = `SELECT count(*) FROM posts`
		v := a.startView(sqlcache.Options{})
		v.awaitHit(query)
		a.Exec(t, `DELETE FROM authors WHERE id = 2`)
		v.call(query)
		assert.Equal(t, "posts", v.cost("posts", "outdate it").Table)
	}, everyFront...)
}

func TestStatsNameTheIndexThatAQueryLacksAndThatMendsIt(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		const query = `SELECT id FROM posts WHERE title = 'a'`
		others := []string{`INSERT INTO posts VALUES (30, 2, 'other', 0)`, `DELETE FROM posts WHERE id = 30`}
		v := a.startView(sqlcache.Options{})
		v.readBetween(query, others...)
		cost := v.cost("posts", "Inserts or deletes in `posts` outdate it, whichever row")
		assert.Contains(t, cost.Help, "Create an index on `posts (title)`, and call `Install`")
		assert.NotContains(t, cost.Help, "Ignore")

		a.Exec(t, `CREATE INDEX by_title ON posts (title)`)
		v.installAndWait()
		v.readBetween(query, others...)
		assert.Greater(t, v.shape("posts").Hits, uint64(often))
		assert.Empty(t, v.cost("posts", "Inserts or deletes").Help)
	}, everyFront...)
}

func TestATableThatIsMadeAgainIsAChangeOfTheSchema(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		v := a.startView(sqlcache.Options{})
		a.Exec(t, `DROP TABLE posts`, `CREATE TABLE posts (id integer PRIMARY KEY)`)
		v.installAndWait()
		require.NotContains(t, fmt.Sprint(v.shape("authors").Costs), "lost")
	}, everyFront...)
}
