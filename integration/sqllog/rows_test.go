package sqllog_test

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/lib/pq"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/integration/databases"
	"github.com/gencache/gencache/sqllog"
)

// agrees checks that the cache has what the database says now, and returns once that is served from the cache.
func (p *process) agrees(r *read, text string, args ...any) *read {
	p.t.Helper()
	want, err := p.rowsOf(p.t.Context(), p.d.DB, text, args...)
	require.NoError(p.t, err, text)
	return r.is(want)
}

func TestAQueryIsOutdatedOnlyByTheRowsAndColumnsThatItReads(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		p := startReader(t, d)
		// Each of these reads the titles of Ann's entries, and takes her id for every placeholder.
		queries := append([]string{
			`SELECT title FROM entries WHERE user_id = ? ORDER BY id`,
			`SELECT title FROM entries WHERE (user_id IN (?, 7)) AND id BETWEEN 0 AND 99 ORDER BY id`,
			`SELECT e.title FROM users u JOIN entries e ON e.user_id = u.id WHERE u.id = ? ORDER BY e.id`,
			`SELECT e.title FROM users u LEFT JOIN entries e ON e.user_id = u.id WHERE u.id = '1' ORDER BY e.id`,
			`SELECT (SELECT max(title) FROM entries WHERE entries.user_id = users.id) FROM users WHERE id = ?`,
			`SELECT b.title FROM entries a, entries b WHERE a.user_id = ? AND b.user_id = a.user_id ORDER BY a.id, b.id`,
			`WITH e AS (SELECT title FROM entries WHERE user_id = ?) SELECT max(a.title) FROM e a, e b`,
			`WITH RECURSIVE e (n, t) AS (SELECT 1, title FROM entries WHERE user_id = ? UNION SELECT n + 1, t FROM e WHERE n < 2)
				SELECT max(t) FROM e`,
		}, forEngine(d, []string{
			`SELECT max(title) FROM "public"."entries" WHERE "public"."entries"."user_id" = ?::bigint`,
			`SELECT max(title) FROM entries WHERE user_id = ANY (ARRAY[?::int])`,
		}, []string{
			"SELECT max(`title`) FROM `entries` USE INDEX (PRIMARY) WHERE `entries`.`user_id` = CAST(? AS SIGNED)",
		}, []string{
			`SELECT max(title) FROM [Entries] NOT INDEXED WHERE ENTRIES.User_ID == ?1`,
		})...)
		reads := make([]*read, len(queries))
		allAgree := func() {
			for i, query := range queries {
				args := slices.Repeat([]any{1}, strings.Count(query, "?"))
				if reads[i] == nil {
					reads[i] = p.query(query, args...)
				}
				p.agrees(reads[i], query, args...)
			}
		}
		allAgree()
		count := p.query(`SELECT count(*) FROM entries`).is("3")
		p.write(`UPDATE entries SET title = 'd' WHERE user_id = 2`, `UPDATE entries SET title = title`, `UPDATE users SET seen = 1`)
		count.hits()
		p.write(`INSERT INTO entries VALUES (21, 2, 'x')`, `DELETE FROM users WHERE id = 2`)
		for _, r := range reads {
			r.hits()
		}
		for _, write := range []string{
			`UPDATE entries SET title = 'w' WHERE id = 10`, `UPDATE entries SET user_id = 1 WHERE id = 21`,
			`INSERT INTO entries VALUES (12, 1, 'y')`, `DELETE FROM entries WHERE id = 12`, `UPDATE entries SET user_id = 2 WHERE id = 21`,
		} {
			p.write(write)
			allAgree()
		}
	})
}

// Each server's own answer shows that the query does read rows which its condition seems to leave out.
func TestAConditionThatOnlyLooksLikeAProofDoesNotNarrow(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		p := startReader(t, d)
		queries := append([]string{
			`entries WHERE user_id = 1 IS NOT TRUE`,
			`entries WHERE -1 + user_id = 1`,
			`entries WHERE user_id = 1 AND id > 0 OR id > 0`,
			`entries WHERE CASE WHEN id > 0 AND user_id = 1 AND id > 0 THEN 0 ELSE 1 END = 1`,
			`entries e LEFT JOIN users u ON e.user_id = 1 AND u.id = e.user_id`,
			`users u RIGHT JOIN entries e ON e.user_id = 1 AND u.id = e.user_id`,
			`entries e WHERE NOT EXISTS (SELECT 1 FROM users WHERE e.user_id = 1)`,
			`entries a, entries b WHERE a.id = 10`,
			`users e WHERE e.id = 1 AND EXISTS (SELECT 1 FROM entries, users e WHERE user_id = e.id AND title = 'c')`,
		}, forEngine(d, []string{
			`entries e FULL JOIN users u ON u.id = e.user_id AND e.user_id = 1 WHERE e.id > 0`,
		}, []string{
			`entries WHERE user_id = 1 AND id > 0 || id > 0`,
			`entries WHERE user_id = 1 AND id > 0 XOR id > 0`,
			`entries WHERE "user_id" = 0`,
			`entries WHERE user_id = '2nd'`,
			`entries WHERE 0 BETWEEN 0 AND user_id = 1 IS NOT NULL`,
		}, []string{
			`entries WHERE 0 BETWEEN 0 AND user_id = 1`,
			`entries WHERE user_id = 1 = 0`,
		})...)
		var reads []*read
		var before []string
		for i := range queries {
			queries[i] = `SELECT count(*) FROM ` + queries[i]
			reads = append(reads, p.agrees(p.query(queries[i]), queries[i]))
			before = append(before, reads[i].fetch().value)
		}
		p.write(`DELETE FROM entries WHERE user_id = 2`)
		for i, r := range reads {
			require.NotEqual(t, before[i], p.agrees(r, queries[i]).fetch().value, queries[i])
		}
	})
}

func TestAQueryThatTakesAWholeRowDependsOnEveryColumn(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		createReader(t, d)
		d.Exec(t, `CREATE VIEW visits AS SELECT id, seen AS n FROM users`,
			`CREATE TABLE prices (id integer PRIMARY KEY, net integer, note integer, gross integer GENERATED ALWAYS AS (2 * net) `+
				forEngine(d, `STORED)`, `VIRTUAL)`, `VIRTUAL)`), `INSERT INTO prices (id, net) VALUES (1, 1)`)
		p := start(t, d, watch(users, sqllog.Table{Name: "prices"}))
		queries := append([]string{
			`SELECT max(n) FROM visits`,
			`SELECT count(*) FROM users NATURAL JOIN (SELECT 0 AS seen) z`,
			`WITH w (a, b, c) AS (SELECT * FROM users) SELECT max(c) FROM w`,
		}, forEngine(d, []string{
			`SELECT u::text FROM users u WHERE id = 1`,
			`SELECT u.to_jsonb FROM users u WHERE id = 1`,
			`SELECT max(c) FROM users u (a, b, c)`,
			`SELECT j::text FROM (users CROSS JOIN (SELECT 1) s) j WHERE id = 1`,
		}, nil, []string{`SELECT (1, 'ann', 0) IN users`})...)
		var reads []*read
		for _, query := range queries {
			reads = append(reads, p.agrees(p.query(query), query))
		}
		gross := p.query(`SELECT gross FROM prices WHERE id = 1`).is("2")
		p.write(`UPDATE users SET seen = 5`, `UPDATE prices SET note = 1`)
		for i, r := range reads {
			require.True(t, r.fetch().loaded, r.name)
			p.agrees(r, queries[i])
		}
		gross.hits()
		p.write(`UPDATE prices SET net = 2`)
		gross.is("4")
	})
}

func TestListsAndNamedArgumentsNarrow(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		p := startReader(t, d)
		const count = `SELECT count(*) FROM entries WHERE user_id = `
		reads := forEngine(d, []*read{
			p.query(count+`ANY (?)`, []int{1, 7}),
			p.query(count+`ANY (?::int[])`, pq.Array([]int64{1, 7})),
			p.query(count+`?`, pgx.QueryExecModeSimpleProtocol, 1),
			p.query(count+`?`, pgtype.Int8{Int64: 1, Valid: true}),
			p.query(`SELECT count(*) FROM users u JOIN users v ON u.id = @group AND v.id = u.id, entries WHERE user_id = @user`,
				pgx.NamedArgs{"group": 1, "user": 1}),
		}, nil, []*read{
			p.query(count+`:user AND id > @least`, sql.Named("least", 2), sql.Named("user", 1)),
			p.query(count+`$1 AND id > $2`, 1, 2),
		})
		for _, r := range reads {
			r.is("2")
		}
		p.write(`INSERT INTO entries VALUES (21, 2, 'x')`)
		for _, r := range reads {
			r.hits()
		}
		p.write(`INSERT INTO entries VALUES (12, 1, 'x')`)
		for _, r := range reads {
			r.is("3")
		}
	}, pg, sqlite)
}

func TestANumberDoesNotNarrowAnEnumOrAText(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		d.Exec(t, `CREATE TABLE jobs (state enum('new', 'done'), code varchar(9), KEY (state), KEY (code))`)
		p := start(t, d, watch(sqllog.Table{Name: "jobs"}))
		const count = `SELECT count(*) FROM jobs WHERE `
		reads := []*read{p.query(count+`state = ?`, 2), p.query(count + `state = 'DONE'`), p.query(count+`code = ?`, 7)}
		for _, r := range reads {
			r.is("0")
		}
		fresh := p.query(count + `state = 'new'`).is("0")
		p.write(`INSERT INTO jobs VALUES (2, '007')`)
		for _, r := range reads {
			r.is("1")
		}
		fresh.hits()
	}, mariaDB, mySQL)
}

func TestRowsAddsADependencyAndNeverNarrows(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		p := startReader(t, d)
		const count = `SELECT count(*) FROM entries`
		all := p.narrowed("entries", "user_id", 1, count).is("3")
		bobs := p.narrowed("entries", "id", 2, count+` WHERE user_id = 2`).is("1")
		elsewhere := func(column string, value any) *read {
			return p.loader(column, func(ctx context.Context) (string, error) {
				return p.rowsOf(p.log.Rows(ctx, "entries", column, value), d.DB, `SELECT title FROM entries WHERE id = 10`)
			}).is("a")
		}
		byKey := elsewhere("user_id", 1)
		whole := []*read{elsewhere("title", "a"), elsewhere("user_id", "one"), elsewhere("user_id", struct{}{})}

		p.write(`INSERT INTO entries VALUES (21, 2, 'x')`)
		all.is("4")
		bobs.is("2")
		byKey.hits()
		p.write(`UPDATE entries SET title = 'z' WHERE id = 10`)
		for _, r := range append(whole, byKey) {
			r.is("z")
		}

		p.narrowed("entrys", "id", 1, count).isUntracked(`table "entrys" does not exist`)
		p.narrowed("entries", "userid", 1, count).isUntracked(`no column "userid"`)
		p.narrowed("notes", "id", 1, count).isUntracked(`not in Options.Tables`)
	})
}

func TestAnIgnoredColumnIsLeftOutByItsReadersAlone(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		strict := startReader(t, d)
		lenient := start(t, d, watch(sqllog.Table{Name: "users", Ignore: []string{"seen"}}))
		const query = `SELECT seen FROM users WHERE id = 1 AND name <> ''`
		exact := strict.query(query).is("0")
		loose := lenient.query(query).is("0")
		lenient.write(`UPDATE users SET seen = 1`)
		exact.is("1")
		loose.is("0")
		lenient.write(`UPDATE users SET name = 'amy'`)
		loose.is("1")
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
			{"n", 42, []any{42, "42", " 042", uint8(42), userID(42), 42.0, &answer, sql.NullInt64{Int64: 42, Valid: true},
				[]int{41, 42}, []string{"42"}, []any{[]int64{42}}}},
			{"n", nil, []any{nil, (*int)(nil), sql.NullInt64{}}},
			{"code", "Alice", []any{"alice", "ALICE"}},
			{"code", "42", []any{forEngine[any](d, 42, "42", 42)}},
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

// titles returns a function that fetches the titles of three users' entries in one batch, and says whose it loaded.
func (p *process) titles(name, query string) func() []int {
	keyOf := func(id int) gencache.Key { return gencache.NewKey("user", id) }
	cache, err := gencache.New(p.store, name, gencache.Options[string]{})
	require.NoError(p.t, err)
	return func() (loaded []int) {
		_, err := gencache.FetchMulti(p.t.Context(), cache, []int{1, 2, 3}, keyOf, func(ctx context.Context, ids []int, put func(int, string)) error {
			loaded = ids
			ctx = sqllog.RowsFor(ctx, p.log, "entries", "user_id", ids, func(id int) (gencache.Key, any) { return keyOf(id), id })
			list := strings.Trim(strings.ReplaceAll(fmt.Sprint(ids), " ", ", "), "[]")
			titles, err := p.rowsOf(ctx, p.app, strings.ReplaceAll(query, "...", list))
			for _, id := range ids {
				put(id, titles)
			}
			return err
		})
		require.NoError(p.t, err)
		return loaded
	}
}

func TestEachKeyOfABulkLoadGetsItsShareOfWhatIsProven(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		p := startReader(t, d)
		p.query(`SELECT 1`).is("1")
		const theirs = `SELECT title FROM entries WHERE user_id IN (...)`
		everybody := []int{1, 2, 3}
		own := p.titles("own", theirs)
		joined := p.titles("joined", `SELECT name FROM users u JOIN entries e ON e.user_id = u.id WHERE u.id IN (...) AND title <> ''`)
		undivided := []func() []int{
			p.titles("no proof", theirs+` OR user_id IS NULL`),
			p.titles("limit", theirs+` ORDER BY title LIMIT 2`),
			p.titles("window", `SELECT rank() OVER (ORDER BY title) FROM entries WHERE user_id IN (...)`),
			p.titles("two lists", theirs+` AND title < (SELECT max(title) FROM entries WHERE user_id = 2)`),
		}
		unclaimed := p.titles("unclaimed", `SELECT title FROM entries WHERE user_id IN (..., 4)`)
		for _, fetch := range append(undivided, own, joined, unclaimed) {
			require.Equal(t, everybody, fetch())
			require.Empty(t, fetch())
		}

		p.write(`UPDATE entries SET title = 'x' WHERE user_id = 2`)
		for _, fetch := range undivided {
			require.Equal(t, everybody, fetch())
		}
		for _, fetch := range []func() []int{own, joined, unclaimed} {
			require.Equal(t, []int{2}, fetch())
		}
		p.write(`INSERT INTO entries VALUES (30, 3, 'x'), (40, 4, 'x')`, `UPDATE users SET name = 'amy' WHERE id = 1`)
		require.Equal(t, []int{3}, own())
		require.Equal(t, []int{1, 3}, joined())
		require.Equal(t, everybody, unclaimed())
	}, pg, sqlite)
}

func TestTheSharesOfABulkLoadDoNotReachALoaderInsideIt(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		p := startReader(t, d)
		inner := p.query(`SELECT count(*) FROM entries WHERE user_id IN (1, 2)`)
		var outer *read
		outer = p.loader("outer", func(ctx context.Context) (string, error) {
			ctx = sqllog.RowsFor(ctx, p.log, "entries", "user_id", []int{2}, func(id int) (gencache.Key, any) { return outer.key, id })
			return p.cache.Fetch(ctx, inner.key, inner.load)
		})
		outer.is("3")
		p.write(`DELETE FROM entries WHERE user_id = 1`)
		inner.is("1")
		outer.is("1")
	}, sqlite)
}
