package sqllog_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/integration/databases"
	"github.com/gencache/gencache/internal/sql/sqltext"
)

// sqliteKeywords are those that can stand in a query. SQLite has no table of them.
const sqliteKeywords = `all and as asc between by case cast collate cross current desc distinct else end escape except exclude
	exists fetch filter first following for from full glob group groups having in indexed inner intersect into is isnull join key
	last lateral left like limit match materialized natural no not notnull null nulls of offset on only or order others outer over
	partition range recursive regexp replace right row rows select table then ties union using values when where window with`

// Each server allows many of its keywords as names. Wherever it does, one must hide no table, column or OR.
func TestAKeywordThatIsANameHidesNothing(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		createReader(t, d)
		syntax := forEngine(d, sqltext.Postgres, sqltext.MySQL, sqltext.SQLite)
		keywords, err := scanAll(d.DB.Query(forEngine(d, `SELECT word FROM pg_get_keywords()`,
			`SELECT word FROM information_schema.keywords WHERE word REGEXP '^[A-Z_]+$'`, `SELECT '`+sqliteKeywords+`'`)))
		require.NoError(t, err)
		readsUsers := func(q *sqltext.Query) bool {
			return slices.ContainsFunc(q.Tables, func(m sqltext.Mention) bool { return m.Name.Name == "users" })
		}
		readsWholeRow := func(q *sqltext.Query) bool { return len(q.Tables) > 0 && q.Tables[0].AllColumns }
		provesNothing := func(q *sqltext.Query) bool {
			return !slices.ContainsFunc(q.Blocks, func(b *sqltext.Block) bool { return len(b.Equalities) > 0 })
		}
		named := forEngine(d, `(SELECT true AS "#") k`, "(SELECT true AS `#`) k", `(SELECT true AS "#") k`)
		safe := 0
		for template, holds := range map[string]func(*sqltext.Query) bool{
			`SELECT 1 # FROM users`:                                          readsUsers,
			`SELECT 1 FROM entries #, users`:                                 readsUsers,
			`SELECT 1 FROM entries JOIN ` + named + ` ON #, users`:           readsUsers,
			`SELECT #.* FROM users #`:                                        readsWholeRow,
			`SELECT 1 FROM users, ` + named + ` WHERE id = 1 AND # OR true`:  provesNothing,
			`SELECT 1 FROM users JOIN ` + named + ` ON id = 1 AND # OR true`: provesNothing,
		} {
			for keyword := range strings.FieldsSeq(strings.ToLower(keywords)) {
				text := strings.ReplaceAll(template, "#", keyword)
				if q, err := sqltext.Parse(text, syntax); err != nil || holds(q) {
					safe++
					continue
				}
				_, err := scanAll(d.DB.Query(text))
				assert.Error(t, err, "the server accepts %s", text)
			}
		}
		require.Greater(t, safe, 400)
	})
}
