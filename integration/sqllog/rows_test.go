package sqllog_test

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/integration/databases"
	"github.com/gencache/gencache/sqllog"
)

func TestRowsNeverNarrowsAQuery(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		createReader(t, d)
		d.Exec(t, `CREATE VIEW everything AS SELECT * FROM entries`)
		p := start(t, d, watch(users, entries))
		const count = `SELECT count(*) FROM entries`
		anns := func(query string) *read { return p.narrowed("entries", "user_id", 1, query) }
		inner := p.query(count)
		wide := []*read{
			anns(count),
			anns(`SELECT count(*) FROM entries a, entries b WHERE a.id = 10`),
			anns(`SELECT count(*) FROM everything`),
			anns(`WITH e AS (SELECT * FROM entries) SELECT count(*) FROM e a, e b WHERE a.id = 10`),
			p.narrowed("entries", "title", "a", count), // not in By
			p.narrowed("entries", "user_id", "one", count),
			p.narrowed("entries", "user_id", struct{}{}, count),
			p.narrowed("users", "id", 1, count),
			p.loader("nested", func(ctx context.Context) (string, error) {
				return p.cache.Fetch(p.log.Rows(ctx, "entries", "user_id", 1), inner.key, inner.load)
			}),
			inner,
			p.loader("the outer context", func(ctx context.Context) (string, error) {
				p.log.Rows(ctx, "entries", "user_id", 1)
				return p.rowsOf(ctx, p.app, count)
			}),
		}
		for _, r := range wide {
			r.is("3")
		}
		const joined = `SELECT name FROM entries JOIN users ON users.id = entries.user_id WHERE entries.id = 10`
		half := anns(joined).is("ann")
		both := p.loader("chained", func(ctx context.Context) (string, error) {
			return p.rowsOf(p.log.Rows(p.log.Rows(ctx, "entries", "id", 10), "users", "id", 1), p.app, joined+` AND users.id = 1`)
		}).is("ann")

		p.write(`DELETE FROM entries WHERE id = 20`)
		for _, r := range wide {
			r.is("2")
		}
		half.hits()
		p.write(`UPDATE users SET name = 'ben' WHERE id = 2`)
		require.True(t, half.fetch().loaded)
		both.hits()
		p.write(`UPDATE users SET name = 'amy' WHERE id = 1`)
		both.is("amy")

		p.narrowed("entrys", "id", 1, count).isUntracked(`table "entrys" does not exist`)
		p.narrowed("entries", "userid", 1, count).isUntracked(`no column "userid"`)
		p.narrowed("notes", "id", 1, count).isUntracked(`not in Options.Tables`)
	})
}

type userID int16

type uuid [16]byte

func TestEqualValuesNameTheSameRows(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		d.Exec(t, forEngine(d, []string{
			`CREATE COLLATION nocase (provider = icu, locale = 'und-u-ks-level2', deterministic = false)`,
			`CREATE DOMAIN number AS bigint`,
			`CREATE TABLE things (n number, code varchar(300) COLLATE nocase, padded char(9), uid uuid)`,
		}, []string{
			`CREATE TABLE things (n bigint ZEROFILL, code varchar(300) COLLATE utf8mb4_unicode_ci, padded char(9), uid binary(16))`,
		}, []string{
			`CREATE TABLE things (n bigint, code text COLLATE NOCASE, padded text COLLATE RTRIM, uid uuid)`,
		})...)
		p := start(t, d, watch(sqllog.Table{Name: "things", By: []string{"n", "code", "padded", "uid"}}))
		id, answer := uuid{0xAB, 15: 1}, 42
		const dashed = "AB000000-0000-0000-0000-000000000001"
		long := strings.Repeat("x", 250)
		for _, c := range []struct {
			column string
			row    any
			equal  []any
		}{
			{"n", 42, []any{42, "42", " 042", uint8(42), userID(42), 42.0, &answer, []byte("42"), sql.NullInt64{Int64: 42, Valid: true},
				[]int{41, 42}, []string{"42"}, []any{[]int64{42}}}},
			{"n", nil, []any{nil, (*int)(nil), sql.NullInt64{}}},
			{"code", "Alice", []any{"alice", "ALICE", []byte("Alice")}},
			{"code", "42", []any{42}},
			{"code", `it's "%\`, []any{`it's "%\`}},
			{"code", long, []any{long}},
			{"padded", "a ", []any{"a", "a  "}},
			{"uid", forEngine[any](d, dashed, id[:], dashed), []any{dashed, strings.ToLower(dashed), id, id[:], []uuid{id}}},
		} {
			var reads []*read
			for _, value := range c.equal {
				reads = append(reads, p.narrowed("things", c.column, value, `SELECT 1`).is("1"))
			}
			insert := func(values ...any) {
				_, err := d.DB.Exec(d.Rebind(`INSERT INTO things (n, code, padded, uid) VALUES (?, ?, ?, ?)`), values...)
				require.NoError(t, err)
				p.sync()
			}
			insert(7, "other", "other", nil)
			for _, r := range reads {
				r.hits()
			}
			row := map[string]any{"n": 7, "code": "other", "padded": "other", c.column: c.row}
			insert(row["n"], row["code"], row["padded"], row["uid"])
			for _, r := range reads {
				require.True(t, r.fetch().loaded, r.name)
			}
		}

		// A collation may take text with accents for equal to text without.
		plain, accented := p.narrowed("things", "code", "zoe", `SELECT 1`).is("1"), p.narrowed("things", "code", "Zoë", `SELECT 1`).is("1")
		none := p.narrowed("things", "n", []int{}, `SELECT 1`).is("1")
		p.write(`INSERT INTO things (code) VALUES ('zoë')`)
		require.True(t, accented.fetch().loaded)
		require.Equal(t, d.Engine != sqlite, plain.fetch().loaded)
		none.hits()
	})
}

func TestEachKeyOfABulkLoadDependsOnItsOwnRows(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		p := startReader(t, d)
		p.query(`SELECT 1`).is("1")
		keyOf := func(id int) gencache.Key { return gencache.NewKey("user", id) }
		names, err := gencache.New(p.store, "names", gencache.Options[string]{NotFoundTTL: patience})
		require.NoError(t, err)
		fetch := func() (loaded []int) {
			_, err := gencache.FetchMulti(t.Context(), names, []int{1, 2, 3}, keyOf, func(ctx context.Context, ids []int, put func(int, string)) error {
				loaded = ids
				theirs := sqllog.RowsFor(ctx, p.log, "users", "id", ids, func(id int) (gencache.Key, any) { return keyOf(id), id })
				for _, id := range ids {
					if name, err := p.rowsOf(theirs, p.app, fmt.Sprint(`SELECT name FROM users WHERE id = `, id)); err != nil {
						return err
					} else if name != "" {
						put(id, name)
					}
				}
				return nil
			})
			require.NoError(t, err)
			return loaded
		}
		require.Equal(t, []int{1, 2, 3}, fetch())
		require.Empty(t, fetch())
		p.write(`UPDATE users SET name = 'ben' WHERE id = 2`)
		require.Equal(t, []int{2}, fetch())
		p.write(`INSERT INTO users VALUES (3, 'cy', 0)`)
		require.Equal(t, []int{3}, fetch())
	}, pg, sqlite)
}

func TestRowsOfOneKeyDoNotNarrowAnothersQuery(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		p := startReader(t, d)
		other := gencache.NewKey("other")
		var count *read
		count = p.loader("count", func(ctx context.Context) (string, error) {
			theirs := p.log.Rows(gencache.ForKey(ctx, other), "entries", "user_id", 1)
			return p.rowsOf(gencache.ForKey(theirs, count.key), p.app, `SELECT count(*) FROM entries`)
		})
		fetch := func() string {
			values, err := gencache.FetchMulti(t.Context(), p.cache, []gencache.Key{count.key, other}, func(k gencache.Key) gencache.Key { return k },
				func(ctx context.Context, keys []gencache.Key, put func(gencache.Key, string)) error {
					n, err := count.load(ctx)
					for _, k := range keys {
						put(k, n)
					}
					return err
				})
			require.NoError(t, err)
			return fmt.Sprint(values)
		}
		require.Contains(t, fetch(), "3")
		p.write(`DELETE FROM entries WHERE id = 20`)
		require.Equal(t, "2", count.fetch().value)
	}, sqlite)
}
