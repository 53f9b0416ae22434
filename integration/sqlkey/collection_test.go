package sqlkey_test

import (
	"context"
	"database/sql"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/sqlkey"
)

const allPosts = "SELECT id, updated_at FROM posts ORDER BY id"

// touch moves a post's time on by a microsecond.
func touch(id int) string {
	return fmt.Sprint("UPDATE posts SET updated_at = '2026-03-01 12:00:00.000001' WHERE id = ", id)
}

func TestEveryChangeToTheRowsChangesTheVersion(t *testing.T) {
	eachDialect(t, allEngines, func(t *testing.T, db *database) {
		db.fill(5)
		for _, c := range []struct{ change, statement string }{
			{"a row is added", "INSERT INTO posts VALUES (6, 6, '2020-01-01 00:00:00')"},
			{"a row is removed", "DELETE FROM posts WHERE id = 3"},
			{"a row is replaced by one of the same time", "UPDATE posts SET id = 3 WHERE id = 4"},
			{"a row is updated by a microsecond", touch(1)},
			{"a row is updated below the newest time", "UPDATE posts SET updated_at = '2021-01-01 00:00:00' WHERE id = 6"},
			{"a version becomes NULL", "UPDATE posts SET updated_at = NULL WHERE id = 2"},
			{"a row with a NULL version is added", "INSERT INTO posts VALUES (7, 7, NULL)"},
			{"a row with a NULL version is replaced", "UPDATE posts SET id = 8 WHERE id = 7"},
			{"a row beside NULL versions is updated", touch(5)},
			{"the last row goes", "DELETE FROM posts"},
			{"the first row comes", "INSERT INTO posts VALUES (1, 1, NULL)"},
		} {
			assert.True(t, db.changes(c.statement, allPosts), c.change)
		}
	})
}

func TestTwoEditsInOneSecondDoNotShareAValue(t *testing.T) {
	eachDialect(t, allEngines, func(t *testing.T, db *database) {
		store, err := gencache.NewStore(gencache.Config{})
		require.NoError(t, err)
		defer store.Close()
		cache, err := gencache.New(store, "lists", gencache.Options[string]{})
		require.NoError(t, err)
		fetch := func(text string) string {
			got, err := cache.Fetch(t.Context(), db.key(allPosts), func(context.Context) (string, error) { return text, nil })
			require.NoError(t, err)
			return got
		}
		db.exec("INSERT INTO posts VALUES (1, 1, '2020-01-01 00:00:00')")
		fetch("old")
		assert.Equal(t, "old", fetch("other"), "an old second is stored")

		now := "CURRENT_TIMESTAMP"
		if db.engine.dialect == sqlkey.Postgres {
			now += "(0)"
		}
		// A busy machine may let the second pass, and then the value may be stored.
		for id := 2; ; id++ {
			began := time.Now()
			db.exec(fmt.Sprintf("INSERT INTO posts VALUES (%d, 2, %s)", id, now))
			fetch("first edit")
			got := fetch("second edit")
			if time.Since(began) < time.Second {
				assert.Equal(t, "second edit", got)
				return
			}
		}
	})
}

func TestTheSameRowsGiveTheSameKey(t *testing.T) {
	eachDialect(t, allEngines, func(t *testing.T, db *database) {
		empty := db.key(allPosts)
		assert.NotEqual(t, empty.Identity(), empty, "an empty result has a version")
		db.fill(5)
		assert.False(t, db.changes("UPDATE posts SET score = 0 WHERE id = 1", allPosts), "a column that is not selected")
		db.exec("DELETE FROM posts")
		assert.Equal(t, empty, db.key(allPosts))
	})
}

func TestResultsThatLookAlikeHaveDifferentVersions(t *testing.T) {
	eachDialect(t, allEngines, func(t *testing.T, db *database) {
		db.exec("CREATE TABLE pairs (a VARCHAR(20), b VARCHAR(20))")
		seen := map[gencache.Key]string{}
		for _, values := range []string{
			"('1', '23')", "('12', '3')", "('1,2', '3')", "('1', '2,3')", "('1''''2', '3')", "('1', '2''''3')",
			"('1', NULL)", "(NULL, '1')", "('1', '')", "('1', 'NULL')", "(NULL, NULL)", "(NULL, NULL), (NULL, NULL)",
			"('1', 'e')", "('1', 'E')", "('1', 'é')", "('1', 'e ')", "('1', '🙂')", "('1', '🙃')",
			"('1', 'a'), ('2', 'b')", "('1', 'b'), ('2', 'a')",
			"('1', 'a'), ('1', 'a')", "('2', 'b'), ('2', 'b')",
		} {
			db.exec("DELETE FROM pairs")
			db.exec("INSERT INTO pairs VALUES " + values)
			key := db.key("SELECT a, b FROM pairs ORDER BY a")
			assert.NotContains(t, seen, key, "%s has the key of %s", values, seen[key])
			seen[key] = values
		}
	})
}

func TestTheLastDigitOfAFloatCounts(t *testing.T) {
	eachEngine(t, allEngines, func(t *testing.T, db *database) {
		db.exec("CREATE TABLE readings (id INT, narrow FLOAT4, wide FLOAT8)")
		db.exec("INSERT INTO readings VALUES (1, 1000001, 0.3)")
		assert.True(t, db.changes("UPDATE readings SET narrow = 1000002", "SELECT id, narrow FROM readings"))
		assert.True(t, db.changes("UPDATE readings SET wide = 0.30000000000000004", "SELECT id, wide FROM readings"))
	})
}

func TestAnOlderRowSlidingIntoTheTopThreeChangesTheVersion(t *testing.T) {
	eachDialect(t, allEngines, func(t *testing.T, db *database) {
		db.fill(4)
		db.exec(touch(4))
		assert.True(t, db.changes("DELETE FROM posts WHERE id = 3", "SELECT id, updated_at FROM posts ORDER BY score DESC LIMIT 3"))
	})
}

func TestAPageChangesWithItsOwnRowsOnly(t *testing.T) {
	eachDialect(t, allEngines, func(t *testing.T, db *database) {
		db.fill(9)
		const page = allPosts + " LIMIT ? OFFSET ?"
		assert.False(t, db.changes(touch(3), page, 3, 3), "the row before it")
		assert.False(t, db.changes(touch(7), page, 3, 3), "the row after it")
		assert.True(t, db.changes(touch(4), page, 3, 3), "its first row")
		assert.True(t, db.changes(touch(6), page, 3, 3), "its last row")
		assert.True(t, db.changes("DELETE FROM posts WHERE id = 1", page, 3, 3), "its rows shift")
		assert.NotEqual(t, db.key(page, 3, 30).Identity(), db.key(page, 3, 60).Identity(), "two empty pages")
	})
}

func TestOneRowInAHundredThousandChangesTheVersion(t *testing.T) {
	eachEngine(t, allEngines, func(t *testing.T, db *database) {
		db.fill(100_000)
		seen := map[gencache.Key]bool{db.key(allPosts): true}
		assert.Contains(t, seen, db.key(allPosts))
		for _, id := range []int{1, 40_000, 100_000} {
			db.exec(touch(id))
			seen[db.key(allPosts)] = true
		}
		assert.Len(t, seen, 4)
	})
}

func TestOrderCountsExceptInTheMySQLDialect(t *testing.T) {
	eachDialect(t, allEngines, func(t *testing.T, db *database) {
		db.fill(3)
		for _, limit := range []string{"", " LIMIT 10"} {
			changed := db.changes("UPDATE posts SET score = -score", "SELECT id, updated_at FROM posts ORDER BY score"+limit)
			assert.Equal(t, db.dialect != sqlkey.MySQL, changed)
		}
	})
}

func TestAPositionInTheIDMakesOrderCountInTheMySQLDialect(t *testing.T) {
	const ranked = `
		SELECT CONCAT(ROW_NUMBER() OVER (ORDER BY score DESC, id), ':', id), updated_at
		FROM posts ORDER BY score DESC, id LIMIT 20`
	eachEngine(t, mysqlFamily, func(t *testing.T, db *database) {
		db.fill(3)
		assert.True(t, db.changes("UPDATE posts SET score = -score", ranked))
		assert.False(t, db.changes("UPDATE posts SET score = 2 * score", ranked))
	})
}

func TestOrdinaryQueriesWork(t *testing.T) {
	eachDialect(t, allEngines, func(t *testing.T, db *database) {
		db.fill(3)
		db.exec("CREATE TABLE q (id INT)")
		db.exec("INSERT INTO q VALUES (2)")
		queries := []string{
			allPosts + ";",
			allPosts + " ;\n\t",
			allPosts + " -- all of them",
			allPosts + "; -- that's all",
			allPosts + "; /* done */",
			"-- first; a comment\n" + allPosts,
			"SELECT id, updated_at FROM posts WHERE '100%s' <> '; --'",
			"SELECT id AS x, updated_at AS x FROM posts",
			"SELECT id AS version, updated_at AS id FROM posts",
			`SELECT id AS q, updated_at AS "odd name; 100%" FROM posts`,
			"SELECT posts.id, updated_at FROM posts JOIN q ON q.id = posts.id",
			"SELECT COUNT(*), MAX(updated_at) FROM posts",
			"SELECT DISTINCT NULL, updated_at FROM posts",
			"WITH q AS (SELECT * FROM posts) SELECT id, updated_at FROM q",
			`WITH RECURSIVE up (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < 2)
				SELECT id, updated_at FROM posts JOIN up ON n = id`,
			"SELECT id, updated_at FROM posts WHERE id = 1 UNION ALL SELECT id, updated_at FROM posts WHERE id = 2 ORDER BY 1",
		}
		switch db.engine.dialect {
		case sqlkey.Postgres:
			queries = append(queries,
				allPosts+" FOR SHARE",
				"SELECT ROW(id, score), to_json(updated_at) FROM posts",
				"SELECT id % 2, array_agg(updated_at ORDER BY id) FROM posts GROUP BY 1 ORDER BY 1",
				"SELECT id, xmin FROM posts ORDER BY id")
		case sqlkey.MySQL:
			queries = append(queries, allPosts+" # all of them", "SELECT id, JSON_ARRAY(updated_at) FROM posts")
		}
		for i, query := range queries {
			edit := fmt.Sprintf("UPDATE posts SET updated_at = '2026-04-01 00:00:%02d' WHERE id = 2", i)
			assert.True(t, db.changes(edit, query), query)
		}
	})
}

func TestAnyOtherNumberOfColumnsIsAnErrorThatSaysSo(t *testing.T) {
	eachDialect(t, allEngines, func(t *testing.T, db *database) {
		db.fill(3)
		for _, query := range []string{
			"SELECT updated_at FROM posts", "SELECT updated_at FROM posts WHERE id < 0",
			"SELECT * FROM posts", "SELECT * FROM posts WHERE id < 0",
		} {
			key, err := sqlkey.Collection(t.Context(), db.conn, db.dialect, query)
			assert.ErrorContains(t, err, "two columns", query)
			assert.Error(t, key.Err())
		}
	})
}

func TestArgumentsOfAnotherWidthOrZoneGiveTheSameKey(t *testing.T) {
	eachDialect(t, allEngines, func(t *testing.T, db *database) {
		db.fill(3)
		const query = "SELECT id, updated_at FROM posts WHERE id > ? AND updated_at > ? ORDER BY id"
		since := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
		assert.Equal(t, db.key(query, 1, since), db.key(query, uint8(1), since.In(time.FixedZone("JST", 9*3600))))
		assert.True(t, db.changes(touch(2), query, 1, since))
	})
}

func TestAZoneThatSelectsOtherRowsGivesAnotherVersion(t *testing.T) {
	// SQLite compares times as text, so one instant in two zones is two arguments.
	eachEngine(t, []engine{sqlite}, func(t *testing.T, db *database) {
		db.fill(3)
		const query = "SELECT id, updated_at FROM posts WHERE updated_at > ?"
		since := time.Date(2026, 3, 1, 11, 0, 0, 0, time.UTC)
		assert.NotEqual(t, db.key(query, since), db.key(query, since.In(time.FixedZone("JST", 9*3600))))
	})
}

func TestNamedArgumentsWork(t *testing.T) {
	eachEngine(t, []engine{sqlite}, func(t *testing.T, db *database) {
		db.fill(3)
		const query = "SELECT id, updated_at FROM posts WHERE id = :id"
		assert.False(t, db.changes(touch(1), query, sql.Named("id", 2)))
		assert.True(t, db.changes(touch(2), query, sql.Named("id", 2)))
	})
}

func TestAPoolAConnectionAndATransactionAgree(t *testing.T) {
	eachDialect(t, allEngines, func(t *testing.T, db *database) {
		db.fill(3)
		keyOn := func(q sqlkey.Querier) gencache.Key {
			key, err := sqlkey.Collection(t.Context(), q, db.dialect, allPosts)
			require.NoError(t, err)
			return key
		}
		before := keyOn(db.conn)
		assert.Equal(t, before, keyOn(db.pool))

		tx, err := db.pool.BeginTx(t.Context(), nil)
		require.NoError(t, err)
		assert.Equal(t, before, keyOn(tx))
		_, err = tx.ExecContext(t.Context(), touch(1))
		require.NoError(t, err)
		assert.NotEqual(t, before, keyOn(tx), "a transaction sees its own write")
		require.NoError(t, tx.Rollback())
		assert.Equal(t, before, keyOn(db.pool))
	})
}

func BenchmarkCollection(b *testing.B) {
	for _, rows := range []int{50, 100_000} {
		for _, e := range allEngines {
			if e.absent() {
				continue
			}
			for name, d := range e.dialects() {
				b.Run(fmt.Sprint(rows, "/", name), func(b *testing.B) {
					db := newDatabase(b, e, d)
					db.fill(rows)
					if e.dialect == sqlkey.Postgres {
						db.exec("ANALYZE posts") // plan as for a table that has been there a while
					}
					for b.Loop() {
						db.key(allPosts)
					}
				})
			}
		}
	}
}
